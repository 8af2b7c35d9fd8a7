"""The types of arguments, and their conversion to the fields of a request."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, tzinfo
from numbers import Integral, Number, Real
from typing import Any, Literal, Protocol, TypeAlias, cast

from daybook import _daybook
from daybook.errors import UsageError


class ArrowStream(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or any other that Arrow can stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Location: TypeAlias = str | os.PathLike[str]
"""A path or an address."""
Locations: TypeAlias = Location | Iterable[Location]
Names: TypeAlias = str | Iterable[str]
"""One name, or several."""
Day: TypeAlias = str | date
"""A date, a commit id, `HEAD` or `HEAD~3`, optionally followed by `@REV`."""
Period: TypeAlias = str | date | int
"""A year, a month such as `"1950-06"`, or a date. Both ends of a span are included."""
Revision: TypeAlias = str | date
"""A branch, a tag, an id, `main~2`, or the date or time (UTC unless it says) at which it stood."""
Years: TypeAlias = str | int | range
"""`2023`, `range(1901, 1906)`, `"1901-1905"`, or `"2025-"` for that year and all to come."""
Size: TypeAlias = str | int
"""Bytes, or a size such as `"500M"`."""
Side: TypeAlias = Literal["ours", "theirs"]
Data: TypeAlias = Location | Sequence[Location] | ArrowStream


def to_location(location: Location, *, allow_credentials: bool = False) -> str:
    """Returns a URL unchanged, or a path with `~` expanded.

    Credentials in it are a `UsageError`, since a path is printed and stored unchanged. A caller
    that opens an HTTP URL sets `allow_credentials`.
    """
    name = os.path.expanduser(location)
    _daybook.check_location(name, allow_credentials)
    return name


def to_absolute_location(location: Location) -> str:
    """Returns a location that does not depend on the working directory."""
    name = to_location(location, allow_credentials=True)
    return name if "://" in name else os.path.abspath(name)


def to_remote(remote: Location) -> str:
    """A string may be a remote's name. A `Path` is a directory even if it has no slash."""
    if isinstance(remote, str):
        return to_location(remote, allow_credentials=True)
    return to_absolute_location(remote)


def to_paths(locations: Locations, *, allow_credentials: bool = False) -> list[bytes]:
    items = [locations] if isinstance(locations, str | os.PathLike) else locations
    paths = [to_location(item, allow_credentials=allow_credentials) for item in items]
    return [os.fsencode(path) for path in _check_not_empty("paths", paths)]


def to_names(parameter: str, value: object) -> list[str]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return _check_not_empty(parameter, [format_value(item) for item in items])


def _check_not_empty(parameter: str, items: list[str]) -> list[str]:
    # In a request, an empty list selects everything.
    if not items:
        raise UsageError(f"{parameter} is empty")
    return items


def check_keywords(keywords: Iterable[str], options: type) -> None:
    """Raises `TypeError` for a keyword that the `TypedDict` `options` lacks."""
    for name in keywords:
        if name not in options.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")


def format_day(value: Day | Period) -> str:
    """Formats a day or a period. The time of a datetime is ignored."""
    if isinstance(value, str):
        return value
    if isinstance(value, date):
        return value.isoformat().partition("T")[0]
    if isinstance(value, Integral):
        return str(value)
    if type(value).__name__ == "datetime64":
        return str(value).partition("T")[0]
    raise TypeError(f"expected a date, a year or a string, not {value!r}")


def format_revision(value: Revision) -> str:
    if type(value).__name__ == "datetime64":
        return str(value)
    return value.isoformat() if isinstance(value, datetime) else format_day(value)


def format_years(value: Years) -> str:
    if not isinstance(value, range):
        return str(value)
    if value.step != 1 or not value:
        raise UsageError(f"years must be a non-empty range with step 1, not {value!r}")
    return f"{value[0]}-{value[-1]}"


def format_size(value: Size) -> str:
    return value if isinstance(value, str) else f"{value}B"


def format_time_zone(zone: str | tzinfo) -> str:
    # A fixed offset prints as UTC-06:00.
    return str(zone).removeprefix("UTC") or "UTC" if isinstance(zone, tzinfo) else zone


def format_value(value: object) -> str:
    """Formats a value in real units. None, NaN and pandas' missing values are empty."""
    is_missing = value is None or type(value).__name__ in ("NAType", "NaTType")
    if is_missing or (isinstance(value, Real) and value != value):
        return ""
    text = value.isoformat() if isinstance(value, date) else str(value)
    if isinstance(value, Number) and "e" in text.lower() and not isinstance(value, bool):
        from decimal import Decimal

        return format(Decimal(text), "f")
    return text


def to_table_data(data: Data) -> object:
    """Returns a list of paths, or the capsule of an Arrow stream."""
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return _check_not_empty("data", [to_location(cast(Location, path)) for path in paths])
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    frame: Any = data
    if pandas and isinstance(frame, pandas.DataFrame):
        # An index without a name only numbers the rows.
        named = [name for name in frame.index.names if name not in (None, *frame.columns)]
        frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    if polars and isinstance(frame, polars.DataFrame):
        # Polars exports a column of nothing but None in a form that Arrow rejects.
        frame = frame.cast({polars.Null: polars.Int64})
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"expected a path, or a table of pandas, Polars or Arrow, not {type(data).__name__}"
        )
    return frame.__arrow_c_stream__()
