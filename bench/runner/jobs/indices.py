"""Climate indices of one station and of all, beside xclim with its data already in memory."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

from runner.context import BenchmarkContext, job
from runner.fingerprints import Shape, require_equal
from runner.jobs.python import measure_python_call
from runner.measure import JobError, Measurement, run_command, run_in_subprocess, time_function
from runner.report import ReportRow, check_speedup
from runner.workloads import Workload

_MIN_SPEEDUP = 20
_BASE_PERIOD = slice("1961", "1990")
# One index of each kind: xclim's indicator, its input, and the options for the same definition.
_INDICATORS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "summer_days": ("tx_days_above", "tmax", {"thresh": "25 degC"}),
    "txx": ("tx_max", "tmax", {}),
    "frost_days": ("frost_days", "tmin", {}),
    "heating_degree_days": ("heating_degree_days", "tmean", {"thresh": "18 degC"}),
    "growing_season_length": ("growing_season_length", "tmean", {"window": 6}),
    "rx5day": ("max_n_day_precipitation_amount", "prcp", {"window": 5}),
    "consecutive_dry_days": ("maximum_consecutive_dry_days", "prcp", {}),
    "wsdi": ("warm_spell_duration_index", "tmax", {}),
    "tx90p": ("tx90p", "tmax", {"bootstrap": True}),
}
_PERCENTILE_INDICES = ("wsdi", "tx90p")
# The others need other tables, or more memory for xclim's percentiles than a machine may have.
_ARCHIVE_INDICES = ("summer_days", "txx")


@job("deep", "archive", on_request=True)
def indices(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    all_names = _ARCHIVE_INDICES if workload.name == "archive" else tuple(_INDICATORS)
    for label, stations in (("one station", [workload.station]), ("all stations", [])):
        # xclim's bootstrap holds 145 copies of the base period.
        names = [name for name in all_names if stations or name != "tx90p"]
        runs = []
        for name in names:
            python, command, xclim = _measure_index(context, workload, name, stations)
            runs.append((python, command, xclim))
            yield check_speedup(python, [xclim], _MIN_SPEEDUP, f"{name}, {label}")
        python, command, xclim = (
            Measurement(column[0].label, sum(run.seconds for run in column))
            for column in zip(*runs, strict=True)
        )
        metric = f"{len(names)} indices, {label}"
        yield check_speedup(python, [xclim], _MIN_SPEEDUP, f"{metric}, Python")
        yield check_speedup(command, [xclim], _MIN_SPEEDUP, f"{metric}, command line")


def _measure_index(
    context: BenchmarkContext, workload: Workload, name: str, stations: list[str]
) -> tuple[Measurement, Measurement, Measurement]:
    """Returns the times through Python, through the command line, and of xclim."""
    repository, shape = context.daybook.get_repository(workload), Shape(("station", "time", name))
    first, last = workload.years[0], workload.years[-1]
    call = methodcaller("series", name, station=stations or None, from_=first, to=last, by="year")
    python = measure_python_call(context, repository, call, shape)
    period = ["--from", str(first), "--to", str(last)]
    arguments = [
        "series",
        name,
        "--by",
        "year",
        *period,
        *(["--station", *stations] if stations else []),
    ]
    command = context.daybook.measure_commands(repository, [arguments], shape)
    require_equal([python, command])

    directory = context.daybook.create_empty_directory("xclim")
    daybook: list[str | Path] = [context.daybook.binary, "-C", repository]
    run_command([*daybook, *arguments, "-o", directory / "index.nc"])
    input_name = _INDICATORS[name][1]
    tables = "tmax,tmin" if input_name == "tmean" else input_name
    ids = ",".join(stations or _read_station_ids(directory / "index.nc"))
    run_command(
        [*daybook, "series", tables, *period, "--station", ids, "-o", directory / "days.nc"]
    )
    repeats = 1 if name in _PERCENTILE_INDICES else context.daybook.repeats
    return python, command, run_in_subprocess(partial(_measure_xclim, directory, name, repeats))


def _read_station_ids(path: Path) -> list[str]:
    import xarray

    return list(xarray.load_dataset(path).station.values)


def _measure_xclim(directory: Path, name: str, repeats: int) -> Measurement:
    """Times xclim on `days.nc`, and checks its result against `index.nc`."""
    import xarray
    import xclim
    from xclim.core.calendar import percentile_doy
    from xclim.core.options import set_options

    indicator_name, input_name, options = _INDICATORS[name]
    indicator = getattr(xclim.indicators.atmos, indicator_name)
    days, actual = (
        xarray.load_dataset(directory / "days.nc"),
        xarray.load_dataset(directory / "index.nc")[name],
    )
    if input_name == "tmean":
        mean = ((days.tmax + days.tmin) / 2).round(2)
        days["tmean"] = mean.assign_attrs(days.tmax.attrs, cell_methods="time: mean")
    values = days[input_name]
    if name in _PERCENTILE_INDICES:
        values = values.convert_calendar("noleap")

    def compute_index() -> Any:
        if name not in _PERCENTILE_INDICES:
            return indicator(values, freq="YS", **options)
        thresholds = percentile_doy(values.sel(time=_BASE_PERIOD), per=90).sel(percentiles=90)
        return indicator(values, thresholds, freq="YS", **options)

    with set_options(as_dataset=False):
        seconds, expected = time_function(compute_index, repeats)
    if name == "txx":
        expected = xclim.core.units.convert_units_to(expected, "degC")
    expected = expected.assign_coords(time=actual.time) / (3.65 if name == "tx90p" else 1)
    # The definitions differ on February 29, with a sparse base period, and south of the equator.
    is_comparable = xarray.ones_like(actual, bool)
    if name in _PERCENTILE_INDICES:
        is_comparable &= ~actual.time.dt.is_leap_year & actual.notnull()
    if name == "growing_season_length":
        is_comparable &= actual.lat >= 0
    is_equal = (abs(actual - expected) < 1e-6) | (actual.isnull() & expected.isnull())
    if mismatch_count := int((is_comparable & ~is_equal).sum()):
        raise JobError(f"{name}: {mismatch_count} values differ from xclim's")
    return Measurement("xclim", seconds)
