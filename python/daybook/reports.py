"""The results of calls that return no rows. Ids are unabbreviated, and sizes are in bytes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from daybook import _daybook
    from daybook._results import Results


# Not dataclasses, whose import would take longer than all the rest of `import daybook`.
class _Report:
    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    @classmethod
    def _decode(cls, response: Mapping[str, Any]) -> Self:
        return cls(**_decode_fields(cls, response))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class Counts(_Report):
    """How many rows, or days, were added, changed and removed."""

    added: int
    changed: int
    removed: int


class Status(_Report):
    """What a repository holds. `revision` is the id to cite, which `at` reads again."""

    location: str
    branch: str
    revision: str | None
    tags: list[str]
    first_day: date | None
    head_day: date | None
    head_commit: str | None
    checked_out: date | None
    """The day that `HEAD` means, unless it follows the latest."""
    days: int
    tables: list[str]
    rows: int
    size: int
    index_size: int
    """The size of the station index, which `size` does not include."""
    partial: str | None
    """What a partial clone holds."""


class Outcome(_Report):
    """What a write did, or in a dry run would do. It shows as the command's summary."""

    revision: str | None
    """The new revision. There is none if nothing changed, or in a dry run."""
    head_day: date | None
    head_commit: str | None
    days: Counts
    summary: str

    def __repr__(self) -> str:
        return self.summary


class Imported(Outcome):
    """What an import did. Of a download of several years, `revision` is the last."""

    rows: Counts
    """In all daily tables, or in your own table."""
    tables: dict[str, Counts]
    left_out: dict[str, int]
    """How much was read but not stored, by reason, such as `flagged` or `bad_lines`."""
    unstored_variables: list[str]
    """The hourly variables that were not selected, or that have no table."""
    overruled: list[str]
    """The corrected values that the source has changed. Their corrections stay."""


class Revised(Outcome):
    """What a correction, a revert or a rewind did."""

    rows: int
    """How many rows were corrected, or ceased to be."""
    _changes: _daybook.Rows | None

    @property
    def changes(self) -> Results | None:
        """After a dry run of `correct`, the rows that would change."""
        from daybook._results import Results

        return None if self._changes is None else Results(self._changes)


class Merged(_Report):
    """What a merge did to the current branch, which is now at `revision`."""

    kind: Literal["up to date", "fast-forward", "merge"]
    revision: str | None
    head_day: date | None
    head_commit: str | None
    arrivals: list[str]
    """The revisions that were merged, newest first."""
    new_days: list[date]
    changed_days: list[date]
    removed_days: list[date]
    former_head: str | None
    """The tag that keeps the revisions from before, if the remote has dropped some history."""
    lost_checkout: date | None
    """The day that was checked out, if it was removed. `HEAD` then follows the latest day."""
    dry_run: bool
    """Whether nothing was changed. `revision` is then None, if the merge would make one."""


class Fetched(_Report):
    """What a fetch received."""

    bytes: int
    branches: dict[str, str]
    """The revision of each "REMOTE/BRANCH" that is new or has moved."""
    tags: list[str]
    clashing_tags: list[str]


class Pulled(Merged):
    """The result of a pull, with the other branches and tags that it updated."""

    bytes: int
    branches: list[str]
    tags: list[str]
    clashing_tags: list[str]
    """Those left out because the two sides use their names differently."""
    former_clone: Path | None
    """A copy of the partial clone, if widening it left out revisions that the remote dropped."""


class Pushed(_Report):
    """What a push sent."""

    revisions: int
    bytes: int
    tags: list[str]
    clashing_tags: list[str]


class Verified(_Report):
    """How much was verified."""

    packs: int
    revisions: int
    nodes: int


class Collected(_Report):
    """What `gc` did, or would do."""

    garbage: int
    revisions_dropped: int
    revisions_unpushed: int
    """Those that were old enough, but were kept because a remote may lack them."""
    packs_merged: int
    size_before: int
    size_after: int


class Repaired(_Report):
    """What `repair` did. `actions` is empty if the repository was intact."""

    actions: list[str]
    branches: dict[str, str]
    """The branches that were created or moved, with their revisions."""
    fetched_object_count: int
    quarantined_files: list[str]


class SplitInput(_Report):
    """The result of one input. In a dry run, `written` has the form of its outputs' names."""

    input: str
    written: list[str]
    kept: list[str]
    """The outputs that were up to date."""
    warnings: list[str]
    error: str | None


class SplitReport(_Report):
    """The result of each input, in order of name."""

    inputs: list[SplitInput]

    @property
    def written(self) -> list[str]:
        """The outputs that were written."""
        return [name for item in self.inputs for name in item.written]

    @property
    def kept(self) -> list[str]:
        """The outputs that were up to date."""
        return [name for item in self.inputs for name in item.kept]


# By annotation. A response has dates and paths as strings, and reports as dicts.
_DECODERS: dict[str, Callable[[Any], object]] = {
    "date": date.fromisoformat,
    "Path": Path,
    "Counts": Counts._decode,
    "list[date]": lambda days: [date.fromisoformat(day) for day in days],
    "list[SplitInput]": lambda inputs: [SplitInput._decode(item) for item in inputs],
    "dict[str, Counts]": lambda tables: {name: Counts._decode(tables[name]) for name in tables},
    "list[tuple[str, date | None, str, str, str]]": lambda rows: [
        (table, day and date.fromisoformat(day), *values) for table, day, *values in rows
    ],
}


@cache
def _get_decoders(cls: type) -> dict[str, Callable[[Any], object] | None]:
    return {
        name: _DECODERS.get(annotation.removesuffix(" | None"))
        for base in cls.__mro__
        for name, annotation in getattr(base, "__annotations__", {}).items()
    }


def _decode_fields(cls: type, response: Mapping[str, Any]) -> dict[str, object]:
    """Returns the fields of `response` that `cls` declares, with their declared types."""
    decoders = _get_decoders(cls)
    return {
        name: decode(value) if (decode := decoders[name]) and value is not None else value
        for name, value in response.items()
        if name in decoders
    }
