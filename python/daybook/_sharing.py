"""A repository's methods that move revisions between repositories and branches."""

from __future__ import annotations

from typing import cast

from daybook._arguments import Location, Names, Period, Revision, Side
from daybook._calls import RepositoryBase
from daybook.reports import Fetched, Merged, Pulled, Pushed


class SharingMethods(RepositoryBase):
    def fetch(self, remote: Location | None = None) -> Fetched:
        """Fetches a remote's new revisions as "REMOTE/BRANCH", and changes no local branch."""
        return Fetched._decode(self._call("fetch", locals()))

    def pull(
        self,
        remote: Location | None = None,
        branch: str | None = None,
        *,
        from_: Period | None = None,
        to: Period | None = None,
        tables: Names | None = None,
        depth: int | None = None,
        all: bool = False,
        prefer: Side | None = None,
        allow_unrelated_histories: bool = False,
    ) -> Pulled:
        """Fetches a remote's new revisions, and fast-forwards or merges.

        `remote` is a name, a path or an address; by default `origin`. `from_`, `to`, `tables` and
        `depth` add to what a partial or shallow clone holds, and `all` makes it whole. A row that
        both sides have changed is a `ConflictError`, unless you `prefer` "ours" or "theirs".
        Histories without a common ancestor are a `RefusedError`, unless you pass
        `allow_unrelated_histories`. `branch` is the remote's branch to merge, if it has another
        name than the current one.
        """
        return Pulled._decode(self._call("pull", locals()))

    def push(self, remote: Location | None = None, branch: str | None = None) -> Pushed:
        """Sends a branch and its tags to a remote; by default the current one, to `origin`."""
        return Pushed._decode(self._call("push", locals()))

    def remotes(self) -> dict[str, str]:
        """Each remote's location, by name."""
        return cast("dict[str, str]", self._call("remotes", locals()))

    def add_remote(self, name: str, url: Location) -> str:
        """Adds a remote, and returns its stored location, which has no password or query."""
        return cast(str, self._call("add_remote", locals()))

    def remove_remote(self, name: str) -> None:
        """Forgets a remote."""
        self._call("remove_remote", locals())

    def branches(self) -> dict[str, str]:
        """The id of each branch's latest revision, by name."""
        return cast("dict[str, str]", self._call("branches", locals()))

    def branch(self, name: str, start: Revision = "HEAD") -> str:
        """Starts a branch, and returns the id of the revision at which it stands."""
        return cast(str, self._call("branch", locals()))

    def delete_branch(self, name: str, *, force: bool = False) -> str:
        """Deletes a branch; without `force`, only if another branch or a tag has its revisions."""
        return cast(str, self._call("delete_branch", locals()))

    def switch(self, name: str) -> None:
        """Reads and writes another branch from now on, as every program that opens this will."""
        self._call("switch", locals())

    def merge(
        self,
        name: str,
        *,
        prefer: Side | None = None,
        allow_unrelated_histories: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Merged:
        """Brings another branch's revisions into the current one. The options are as for `pull`.

        `dry_run` gives the same report or `ConflictError`, and changes nothing.
        """
        return Merged._decode(self._call("merge", locals()))
