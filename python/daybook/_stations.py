"""Finding stations, in a repository or in NOAA's lists."""

from __future__ import annotations

from typing import TypedDict, Unpack

from daybook import _arguments as convert
from daybook._arguments import Locations, Names, Period, Revision
from daybook._calls import RepositoryBase, call
from daybook._results import Results, create_results


class Conditions(TypedDict, total=False):
    """What the stations found must all meet."""

    name: str | None
    code: str | None
    country: str | None
    state: str | None
    station: Names | None
    near: tuple[float, float] | str | None
    within: float | None
    n: int | None
    has: str | None
    from_: Period | None
    to: Period | None
    min_coverage: float | None


class StationMethods(RepositoryBase):
    def stations(self, *, at: Revision | None = None, **conditions: Unpack[Conditions]) -> Results:
        """Finds the repository's stations. `daybook.stations` searches NOAA's lists.

        Args:
            name: Words in their name, in any letter case and with any accents.
            code: An ICAO code or a WMO number.
            country: A name, or NOAA's FIPS code.
            state: The code of a state or province.
            station: Only these ids.
            near, within: Nearest first to a latitude and longitude, a station id or a code, and at
                most so many km off.
            n: The most to give: by default all, or 10 with `near` and no `within`.
            has, from_, to: Only those with values in this table then, and the days they cover.
            min_coverage: The least share of those days, in percent.
        """
        convert.check_keywords(conditions, Conditions)
        return create_results(self._call("stations", {**conditions, "at": at}))


def stations(
    *,
    archive: Names | None = None,
    source: Locations | None = None,
    refresh: bool = False,
    **conditions: Unpack[Conditions],
) -> Results:
    """Finds stations in NOAA's lists. Coverage is an upper bound, since they show no gaps.

    Args:
        archive: Only `isd`, `ghcn` or `ghcnh`, or several.
        source: Lists, or directories that hold them, on disk or on a web server; by default NOAA's.
        refresh: Ask the server for changes, even if the cached lists are under a day old.
        conditions: As for `Repository.stations`.
    """
    convert.check_keywords(conditions, Conditions)
    archives = [] if archive is None else convert.to_names("archive", archive)
    paths = [] if source is None else convert.to_paths(source, allow_credentials=True)
    arguments = {"archives": archives, "source": paths, "refresh": refresh}
    return create_results(call("search_catalog", arguments | {"conditions": conditions}))
