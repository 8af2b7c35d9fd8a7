"""A repository's methods that revise history, tag it, and maintain it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from typing import SupportsFloat, cast

from daybook._arguments import Data, Day, Names, Period, Revision, Side
from daybook._calls import RepositoryBase
from daybook.errors import DamageError
from daybook.reports import Collected, Revised, Verified


class RevisionMethods(RepositoryBase):
    def correct(
        self,
        table: str | None = None,
        fixes: Data | None = None,
        *,
        station: Names | None = None,
        key: Iterable[object] | None = None,
        where: str | None = None,
        day: Day | None = None,
        from_: Period | None = None,
        to: Period | None = None,
        set: Mapping[str, object] | None = None,
        scale: SupportsFloat | str | None = None,
        offset: SupportsFloat | str | None = None,
        columns: Names | None = None,
        delete: bool = False,
        add: bool = False,
        force: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Revised:
        """Corrects rows and replays the later days on top, as one revision that outlasts imports.

        Args:
            fixes: A file or a data frame with the columns `date`, `station`, and those to set. An
                empty cell keeps its value. It replaces the arguments up to `delete`. Or the
                result of `check`, which needs no `table`.
            station, key: The stations whose rows to correct; or one row's key, a value a column.
            where: A SQL condition that the rows must meet, on their columns and `date`.
            day, from_, to: Their day, or span of days.
            set: New values by column, in real units. None empties one.
            scale, offset: Multiply by this, such as 0.1 or "5/9", then add that.
            columns: Those to scale or offset, if not every hour and both extremes, or `value`.
            delete: Remove the rows.
            add: Allow new rows for an unknown station, outside the stored days, or in a reference
                table.
            force: Scale or offset even rows that already have a correction with the same `scale`
                and `offset`. Otherwise that is a `RefusedError`.
            message: Why. Only a dry run needs none.
            dry_run: Change nothing, and give the rows that would change as `changes`.
        """
        return Revised._decode(self._call("correct", locals()))

    def drop_corrections(
        self,
        revision: Revision,
        *,
        prefer: Side | None = None,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Revised:
        """Drops all corrections that a revision made, so that the source's values show again.

        A later scale or offset of the same cells is recomputed. If it cannot be, that is a
        `ConflictError`, unless you `prefer` "ours", which keeps its values, or "theirs", which
        drops it too.
        """
        return Revised._decode(self._call("drop_corrections", locals()))

    def revert(
        self,
        revision: Revision,
        *,
        prefer: Side | None = None,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Revised:
        """Makes a new revision that undoes an earlier one, and keeps what has happened since.

        A row that has changed again since is a `ConflictError`, unless you `prefer` "ours", which
        keeps it as it is, or "theirs", which puts back what it was before.
        """
        return Revised._decode(self._call("revert", locals()))

    def rewind(self, day: Day, *, message: str | None = None, dry_run: bool = False) -> Revised:
        """Makes a new revision without the days after `day`. Earlier revisions keep them."""
        return Revised._decode(self._call("rewind", locals()))

    def checkout(self, day: Day) -> date:
        """Moves `HEAD` to a day, and returns that day. After "latest", it follows the newest."""
        return date.fromisoformat(self._call("checkout", locals())["day"])

    def tag(self, name: str, revision: Revision = "HEAD", *, force: bool = False) -> str:
        """Names a revision permanently, so that it can be cited, and returns its id.

        Without `force`, the name of a deleted tag cannot be given to another revision.
        """
        return cast(str, self._call("tag", locals()))

    def delete_tag(self, name: str, *, force: bool = False) -> str:
        """Removes a tag, and returns the id of the revision that it named.

        Without `force`, a branch or another tag must have that revision.
        """
        return cast(str, self._call("delete_tag", locals()))

    def verify(self) -> Verified:
        """Checks every pack, address, summary and commit id, and raises `DamageError` if bad."""
        response = self._call("verify", {})
        if problems := response["problems"]:
            count = f"{len(problems):,} problem{'s' * (len(problems) != 1)}"
            hint = "daybook.repair(path, remote) restores a corrupted repository"
            raise DamageError(f"found {count}, such as {problems[0]}; {hint}", problems=problems)
        return Verified._decode(response)

    def gc(self, *, keep_since: Period | None = None, dry_run: bool = False) -> Collected:
        """Frees what no branch or tag reaches, and any unnamed revision before `keep_since`."""
        return Collected._decode(self._call("gc", locals()))
