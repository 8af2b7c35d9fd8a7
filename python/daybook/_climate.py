"""A repository's methods that rank values."""

from __future__ import annotations

from datetime import tzinfo
from typing import Literal

from daybook._arguments import Location, Names, Period, Revision
from daybook._calls import RepositoryBase
from daybook._results import Results, create_results


class RankingMethods(RepositoryBase):
    def top(
        self,
        table: str,
        *,
        column: str | None = None,
        n: int = 10,
        lowest: bool = False,
        per_station: bool = False,
        from_: Period | None = None,
        to: Period | None = None,
        country: str | None = None,
        station: Names | None = None,
        near: tuple[float, float] | str | None = None,
        radius: float | None = None,
        units: Literal["metric", "us"] = "metric",
        tz: str | tzinfo | None = None,
        at: Revision | None = None,
    ) -> Results:
        """A daily table's highest or lowest values, with their stations' names and positions.

        `column` is by default `value`; on hourly tables `max`, or `min` for the lowest. `country`
        is a name or NOAA's FIPS code, and the result's `notes` say which was understood. `radius`
        is in kilometres around `near`. An hourly table's days are in UTC, or in the zone `tz`.
        """
        return create_results(self._call("top", locals()))

    def rainiest(
        self,
        *,
        n: int = 500,
        from_: Period | None = None,
        to: Period | None = None,
        country: str | None = None,
        station: Names | None = None,
        near: tuple[float, float] | str | None = None,
        radius: float | None = None,
        units: Literal["metric", "us"] = "metric",
        out: Location | None = None,
        at: Revision | None = None,
    ) -> Results:
        """The rainiest days of GHCN-Daily that have no quality flag.

        The directory `out` also gets each station's best day, statistics by decade, and a map.
        """
        return create_results(self._call("rainiest", locals()))
