"""Opening, making and cloning repositories."""

from __future__ import annotations

import os
from collections.abc import Callable

from daybook import _arguments as convert
from daybook import _daybook
from daybook._arguments import Location, Names, Period, Revision
from daybook._calls import call
from daybook._checking import CheckMethods
from daybook._climate import RankingMethods
from daybook._climatology import ClimateMethods
from daybook._importing import ImportMethods
from daybook._reading import ReadMethods
from daybook._revising import RevisionMethods
from daybook._serving import ServerMethods
from daybook._sharing import SharingMethods
from daybook._stations import StationMethods
from daybook._tables import TableMethods
from daybook.errors import DamageError, RepositoryExistsError
from daybook.reports import Repaired


class Repository(
    ReadMethods,
    StationMethods,
    TableMethods,
    RankingMethods,
    ClimateMethods,
    ImportMethods,
    CheckMethods,
    RevisionMethods,
    SharingMethods,
    ServerMethods,
):
    """A dataset with all its revisions, from `open`, `init` or `clone`.

    Its methods are the commands, and their arguments the options: `--from` is `from_`. Each read
    sees the latest revision, unless `at` names another. Threads may share a repository, and it
    pickles as its location.
    """

    def __init__(self, handle: _daybook.Handle, address: str | None = None) -> None:
        self._handle = handle
        # As it was given, since `location` lacks any password or query.
        self._address = address or handle.location

    @property
    def location(self) -> str:
        """Its `.daybook` directory or its address, without credentials."""
        return self._handle.location

    def at(self, revision: Revision) -> Repository:
        """The same repository, read-only, as it stood at a revision."""
        return Repository(self._get_handle(revision), self._address)

    def refresh(self) -> None:
        """Looks for revisions that an address has gained since it was opened.

        A repository in a directory is reread by every call.
        """
        self._handle.refresh()

    def __reduce__(self) -> tuple[Callable[..., Repository], tuple[str, str | None]]:
        return open, (self._address, self._handle.pinned_revision)

    def __repr__(self) -> str:
        at = f", at={self._handle.pinned_revision[:12]!r}" if self._handle.pinned_revision else ""
        return f"daybook.open({self.location!r}{at})"


def open(path_or_url: Location | None = None, at: Revision | None = None) -> Repository:
    """Opens the repository in a directory, or at an http, https, s3 or gs address.

    By default it is the nearest one at or above the current directory. With `at`, it is read-only,
    and stays at that revision.
    """
    address = None if path_or_url is None else convert.to_absolute_location(path_or_url)
    repository = Repository(_daybook.open(address), address)
    return repository if at is None else repository.at(at)


def init(path: Location = ".", *, exist_ok: bool = False) -> Repository:
    """Makes an empty repository in a directory; or with `exist_ok`, opens the one that is there."""
    try:
        return Repository(_daybook.init(convert.to_absolute_location(path)))
    except RepositoryExistsError:
        if not exist_ok:
            raise
    return open(path)


def repair(
    path: Location | None = None,
    remote: Location | None = None,
    *,
    accept_loss: bool = False,
    head: str | None = None,
) -> Repaired:
    """Repairs the repository in a directory or bucket, which need not be possible to open.

    It rebuilds a lost root file, and fetches corrupted objects from `remote`, by default the
    configured one. If rows stay lost it raises `DamageError`, whose `problems` name their tables
    and days. With `accept_loss` it continues without them. Open the repository again afterwards.

    `head` is the id of the latest revision of the current branch, if that has to be inferred.
    """
    location = None if path is None else os.fsencode(convert.to_absolute_location(path))
    arguments = {"remote": remote, "accept_loss": accept_loss, "head": head}
    response = call("repair", arguments, path=location)
    if losses := response["losses"]:
        hint = "import those days again, or pass accept_loss=True"
        raise DamageError(f"lost: {'; '.join(losses)}; {hint}", problems=losses)
    return Repaired._decode(response)


def clone(
    url: Location,
    path: Location | None = None,
    *,
    from_: Period | None = None,
    to: Period | None = None,
    tables: Names | None = None,
    depth: int | None = None,
) -> Repository:
    """Copies a repository from a directory, a web server or a bucket, or resumes a copy.

    `path` is by default the last part of `url`. `from_`, `to` and `tables` take only some days and
    daily tables, and `depth` only the latest revisions of each branch.
    """
    return Repository(_daybook.open(os.path.abspath(call("clone", locals()))))
