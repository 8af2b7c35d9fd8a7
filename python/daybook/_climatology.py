"""A repository's series, normals, trends and records, and their plots."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import tzinfo
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from daybook import _arguments as convert
from daybook import _daybook
from daybook._arguments import Location, Names, Period, Revision
from daybook._calls import RepositoryBase, call
from daybook._results import Results, import_library
from daybook.errors import warn

if TYPE_CHECKING:
    import xarray

# A number, or text with a unit such as "90F".
Quantity = float | str
# A first and a last year, or text such as "1991-2020".
YearRange = tuple[int, int] | str


class Sampling(TypedDict, total=False):
    """Which values to read, and how they become days and months."""

    station: Names | None
    from_: Period | None
    to: Period | None
    column: str | None
    stat: Literal["mean", "sum", "min", "max", "count", "direction"] | None
    above: Quantity | None
    below: Quantity | None
    at_least: Quantity | None
    at_most: Quantity | None
    base: Quantity | None
    base_period: YearRange | None
    input: Mapping[str, str] | None
    tz: str | tzinfo | None
    units: Literal["metric", "us"]
    include_flagged: bool
    splice: bool
    min_hours: int | None
    max_missing: int | None
    max_gap: int


class Plot:
    """The figure of a series, normals, trends or records. A notebook shows it."""

    def __init__(self, figure: _daybook.LazyFigure) -> None:
        self._figure = figure

    def svg(self) -> str:
        """Returns the figure as an SVG document."""
        return self._figure.to_svg()

    def write(self, path: Location) -> None:
        """Draws it as FILE.svg or FILE.png."""
        self._figure.write(convert.to_location(path))

    _repr_svg_ = svg


class PlottableResults(Results):
    """Results with a figure. Their `notes` give the rules that made the values."""

    def __init__(self, rows: _daybook.Rows, figure: _daybook.LazyFigure) -> None:
        super().__init__(rows)
        self._figure = figure

    def plot(self) -> Plot:
        """The figure that the command's `--plot` draws."""
        return Plot(self._figure)


class SeriesResults(PlottableResults):
    """A series, which also has the form of a CF time series."""

    def __init__(
        self, rows: _daybook.Rows, figure: _daybook.LazyFigure, dataset: _daybook.LazyDataset
    ) -> None:
        super().__init__(rows, figure)
        self._dataset = dataset

    def to_xarray(self) -> xarray.Dataset:
        """Arrays over `station` and `time`, with coordinates, CF attributes and the revision."""
        library, numpy = import_library("xarray"), import_library("numpy")
        global_attributes, arrays = self._dataset.build()
        variables = {}
        for name, dimensions, attributes, data_type, values in arrays:
            names, shape = zip(*dimensions, strict=True)
            array = numpy.frombuffer(values, data_type).reshape(shape).copy()
            variables[name] = library.Variable(names, array, dict(attributes))
        dataset: xarray.Dataset = library.decode_cf(
            library.Dataset(variables, attrs=dict(global_attributes))
        )
        return dataset.load()

    def write(
        self,
        path: Location,
        format: Literal["table", "csv", "json", "parquet"] | None = None,
        *,
        verbatim: bool = False,
    ) -> int:
        """As for any results; a file that ends in `.nc` gets `to_xarray()` as NetCDF."""
        location = convert.to_location(path)
        if format is None and PurePath(location).suffix.lower() == ".nc":
            return self._dataset.write(location)
        return super().write(path, format, verbatim=verbatim)


class ClimateMethods(RepositoryBase):
    def variables(self) -> Results:
        """The climate indices and other variables that stand for a table in `series`."""
        return Results(call("variables", {}))

    def cite(self, *, bibtex: bool = False, at: Revision | None = None) -> str:
        """References for the data's sources and for the revision, as text or as BibTeX."""
        text: str = self._call("cite", locals())["text"]
        return text

    def series(
        self,
        tables: Names,
        *,
        by: Literal["hour", "day", "month", "season", "year"] | None = None,
        anomaly: YearRange | None = None,
        regional_mean: bool = False,
        min_months: int | None = None,
        min_years: int | None = None,
        stripes: bool = False,
        title: str | None = None,
        plot: Location | None = None,
        at: Revision | None = None,
        **sampling: Unpack[Sampling],
    ) -> SeriesResults:
        """A row for each station and step of time, with explicit gaps, and a column a table.

        Args:
            tables: Daily tables, their columns such as `air_temp.max`, or `variables`.
            by: The step: by default a day, and a year for indices. Hours and days need `station`.
            anomaly: Give deviations from the means of these years, which need `min_years` (80%).
            regional_mean: Give the area-weighted mean of the stations' anomalies.
            min_months: The months that a year needs (12).
            plot, title, stripes: Also draw it, as FILE.svg or FILE.png, or as warming stripes.
            column: The one to read, if not `value`, or on hourly tables the mean of the hours.
            stat: By default sums of rain and snowfall, mean directions of wind, and else means.
            above, below, at_least, at_most: Count such days: `30`, `"90F"` or `"1in"`.
            base, base_period: The base of degree days, and the years of percentiles (1961-1990).
            input: The columns to compute variables from: `{"tmin": "roof.low"}`.
            tz: Make hourly tables' times and days local: `"America/Chicago"`, or `"-06:00"`.
            units: `"us"` gives °F, inches, feet, miles, mph and inHg.
            include_flagged: Also use the values that failed NOAA's quality checks.
            min_hours: The hours that a day of an hourly or timestamped table needs.
            splice: Fill each station's gaps from the other ids of its site.
            max_missing, max_gap: The days that a month may lack (10 for a mean, else 0), and
                may lack in a row (4).
        """
        return SeriesResults(*self._compute("series", locals()))

    def normals(
        self,
        table: str,
        *,
        min_years: int | None = None,
        title: str | None = None,
        plot: Location | None = None,
        at: Revision | None = None,
        **sampling: Unpack[Sampling],
    ) -> PlottableResults:
        """Each calendar month's normal, for 1991 to 2020 or the years `from_` and `to`.

        Either of those alone means 30 years. A normal needs `min_years`, by default 80% of the
        period's. The other arguments are those of `series`.
        """
        return PlottableResults(*self._compute("normals", locals())[:2])

    def trend(
        self,
        table: str,
        *,
        min_years: int | None = None,
        min_coverage: float | None = None,
        keep_sparse: bool = False,
        regional_mean: bool = False,
        title: str | None = None,
        plot: Location | None = None,
        map: Location | None = None,
        at: Revision | None = None,
        **sampling: Unpack[Sampling],
    ) -> PlottableResults:
        """Each station's change per decade, fitted to its monthly anomalies.

        Args:
            min_years, min_coverage: The years in which a station needs a usable month, and the
                percentage of all months that it needs. The result's `notes` list the thresholds.
            keep_sparse: List the stations with too little data too, without a trend.
            map: Also draw the changes on a world map, as FILE.html.
            regional_mean, title, plot, sampling: As for `series`.
        """
        return PlottableResults(*self._compute("trend", locals())[:2])

    def records(
        self,
        table: str,
        *,
        day: str | None = None,
        year: int | None = None,
        title: str | None = None,
        plot: Location | None = None,
        at: Revision | None = None,
        **sampling: Unpack[Sampling],
    ) -> PlottableResults:
        """Each calendar day's highest and lowest value at `station`, or those of `day="07-04"`.

        The plot shows `year`, by default the latest, against the normal and the records. The other
        arguments are those of `series`.
        """
        return PlottableResults(*self._compute("records", locals())[:2])

    def _compute(self, operation: str, arguments: Mapping[str, Any]) -> Any:
        """Returns the rows, the figure and any dataset, and writes the requested plot."""
        convert.check_keywords(arguments["sampling"], Sampling)
        arguments = _format_options(
            {**arguments, "sampling": _format_options(arguments["sampling"])}
        )
        rows, figure, dataset = self._call(operation, arguments)
        warn(rows.warnings)
        if arguments.get("plot") is not None:
            Plot(figure).write(arguments["plot"])
        return rows, figure, dataset


def _format_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Converts quantities, year ranges and input columns to the text that the command takes."""
    formatted = {name: value for name, value in options.items() if value is not None}
    for name in formatted.keys() & {"above", "below", "at_least", "at_most", "base"}:
        formatted[name] = str(formatted[name])
    for name in formatted.keys() & {"anomaly", "base_period"}:
        if isinstance(years := formatted[name], tuple | list):
            formatted[name] = "-".join(map(str, years))
    if "input" in formatted:
        formatted["inputs"] = [
            f"{name}={column}" for name, column in formatted.pop("input").items()
        ]
    return formatted
