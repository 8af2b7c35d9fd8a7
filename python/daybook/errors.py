"""The exception types. Every exception is a `DaybookError`, and pickles with its attributes."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from daybook.reports import Imported, SplitReport, _decode_fields


class DaybookWarning(UserWarning):
    """The result may be misleading, as when a commit has been superseded."""


class DaybookError(Exception):
    """A call has failed. A write that fails leaves the repository as it was."""

    def __init__(self, message: str, **attributes: object) -> None:
        super().__init__(message)
        vars(self).update(attributes)


class UsageError(DaybookError, ValueError):
    """An argument is invalid, or some arguments conflict."""


class RefusedError(DaybookError):
    """The request is well formed, but cannot be applied to this repository."""


class NotFoundError(DaybookError, LookupError):
    """The requested object is not in the repository."""


class UnknownNameError(NotFoundError):
    """No object of `kind`, such as a table, column or station, has this `name`."""

    kind: str
    name: str
    nearest: list[str]


class NoCommitError(NotFoundError):
    """There is no commit on `day`. The nearest are `before` and `after`."""

    day: date
    before: date | None
    after: date | None


class NotHeldError(DaybookError):
    """This partial or shallow clone lacks the required data; `pull(all=True)` fetches it."""


class InputError(DaybookError, ValueError):
    """Data to import is malformed, or does not fit its table."""

    file: str | None = None
    line: int | None = None


class QueryError(DaybookError):
    """A query cannot be parsed, planned or executed."""


class ConflictError(DaybookError):
    """Both sides have changed `count` rows; `prefer` resolves the conflicts.

    `rows` has the first hundred, as table, day, key, our values and theirs.
    """

    count: int
    rows: list[tuple[str, date | None, str, str, str]]


class RemoteAheadError(DaybookError):
    """The remote has revisions that are not here: pull, and push again."""


class DamageError(DaybookError):
    """Stored data is corrupted. `verify` lists all `problems`."""

    problems: Sequence[str] = ()


class StorageError(DaybookError, OSError):
    """A disk, a server or a bucket has failed or rejected a request."""


class MissingFileError(StorageError, FileNotFoundError):
    """A file or directory does not exist."""


class NoRepositoryError(MissingFileError):
    """There is no repository at that location."""


class RepositoryExistsError(StorageError, FileExistsError):
    """There already is a repository at that location."""


class DownloadError(DaybookError):
    """Some years or stations were not committed; the same call retries them.

    `failures` has each with its cause, and `landed` reports the committed ones.
    """

    failures: list[tuple[str, str]]
    landed: Imported


class SplitError(DaybookError):
    """Some inputs could not be split. `report` has the result of every input."""

    report: SplitReport


class ClusterError(DaybookError):
    """A cluster has failed, or cannot be used, as when a worker has another version of Daybook."""


def _create_error(
    class_name: str, message: str, kind: Mapping[str, object], hint: str | None
) -> DaybookError:
    """Creates the exception for an error of the native module. `kind` has its attributes."""
    cls: type[DaybookError] = globals()[class_name]
    if hint and cls is DamageError:
        return cls(f"{message}; {hint}")
    error = cls(message, **_decode_fields(cls, kind))
    if hint:
        error.add_note(f"hint: {hint}")
    return error


def warn(messages: Iterable[str]) -> None:
    """Issues each message as a `DaybookWarning`, from the line that called this package."""
    for message in messages:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(message, DaybookWarning, stacklevel=level)
