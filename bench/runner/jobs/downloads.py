"""Compares loopback downloads with imports from disk, and GHCNh imports with ISD imports."""

import csv
import io
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runner.context import BenchmarkContext, job
from runner.fingerprints import require_equal
from runner.measure import Measurement, get_directory_size, select_median
from runner.report import ReportRow, check_speedup, format_duration, format_size
from runner.servers import serve_from_thread
from runner.workloads import Workload

_REPEATS = 3

# For six of GHCNh's 53 variables: index and name; ISD field, subfield, missing code and divisor.
_VARIABLES = {
    0: ("temperature", "TMP", 0, 9999, 10),
    1: ("dew_point_temperature", "DEW", 0, 9999, 10),
    3: ("sea_level_pressure", "SLP", 0, 99999, 10),
    5: ("wind_speed", "WND", 3, 9999, 10),
    20: ("visibility", "VIS", 0, 999999, 1000),
    25: ("ceiling_height", "CIG", 0, 99999, 1),
}
# Other variables that a typical line has, so that line lengths are realistic.
_POPULATED_VARIABLES = {2, 4, 7, 8, 9, 22, 26, 27, 28, 29, 52}
_LEADING_COLUMNS = (
    "STATION|Station_name|DATE|Year|Month|Day|Hour|Minute|LATITUDE|LONGITUDE|ELEVATION"
)
_CODES = ("Measurement_Code", "Quality_Code", "Report_Type", "Source_Code", "Source_Station_ID")


def _measure_import(context: BenchmarkContext, label: str, *arguments: str | Path) -> Measurement:
    """Returns the median of `_REPEATS` imports, with the head commit as its fingerprint."""
    measurements = []
    for _ in range(_REPEATS):
        repository = context.daybook.create_empty_directory("download")
        measurements.append(context.daybook.measure_command(repository, "import", *arguments))
    return replace(
        select_median(measurements), label=label, fingerprint=context.daybook.read_head(repository)
    )


def _compare_with_local_import(
    context: BenchmarkContext, workload: Workload, mirror: Path, metric: str
) -> ReportRow:
    years = f"{workload.years[0]}-{workload.years[-1]}"
    local = _measure_import(context, "from disk", workload.source, mirror)
    with serve_from_thread(mirror) as url:
        daybook_run = _measure_import(
            context, "download", workload.source, "--years", years, "--source", url
        )
    require_equal([daybook_run, local])
    return check_speedup(daybook_run, [local], None, metric)


@job("hourly", "wide", "deep")
def download(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    mirror = context.daybook.create_empty_directory("mirror")
    by_year = mirror / ("archive" if workload.source == "isd" else "by_year")
    by_year.mkdir()
    for file in workload.directory.iterdir():
        shutil.copy(file, by_year if file in workload.files else mirror)
    yield _compare_with_local_import(context, workload, mirror, "years' files")
    if workload.source == "isd":
        shutil.rmtree(by_year)
        shutil.unpack_archive(workload.files[0], mirror / str(workload.years[0]), filter="data")
        yield _compare_with_local_import(context, workload, mirror, "stations' files")
    shutil.rmtree(mirror)


def _format_ghcnh_line(station: str, report: dict[str, str]) -> str:
    time, report_type = report["DATE"], report["REPORT_TYPE"].replace("-", "").strip()
    cells = [
        station,
        report["NAME"],
        time,
        time[:4],
        *(time[offset : offset + 2] for offset in (5, 8, 11, 14)),
    ]
    cells += [report["LATITUDE"], report["LONGITUDE"], report["ELEVATION"]]
    groups = [
        f"12.5||5|{report_type}|343|744860-94789" if n in _POPULATED_VARIABLES else "|||||"
        for n in range(53)
    ]
    for index, (_, field, part, missing, divisor) in _VARIABLES.items():
        value, quality = report[field].split(",")[part : part + 2]
        if int(value) != missing:
            number = int(value) / divisor if divisor > 1 else int(value)
            groups[index] = f"{number}||{quality}|{report_type}|343|744860-94789"
    return "|".join(cells + groups) + "\n"


def _write_isd_and_ghcnh(workload: Workload, isd: Path, ghcnh: Path) -> int:
    """Writes each station's reports uncompressed in both formats, and returns the report count."""
    names = [_VARIABLES[n][0] if n in _VARIABLES else f"other_{n}" for n in range(53)]
    header = _LEADING_COLUMNS + "".join(
        f"|{n}" + "".join(f"|{n}_{c}" for c in _CODES) for n in names
    )
    count = 0
    with tarfile.open(workload.files[0], "r|gz") as archive:
        for number, member in enumerate(archive):
            if file := archive.extractfile(member):
                text, station = file.read().decode(), f"USU{number:08}"
                (isd / member.name).write_text(text)
                lines = [
                    _format_ghcnh_line(station, row) for row in csv.DictReader(io.StringIO(text))
                ]
                (ghcnh / f"{station}.psv").write_text(header + "\n" + "".join(lines))
                count += len(lines)
    return count


@job()
def import_ghcnh(context: BenchmarkContext) -> Iterator[ReportRow]:
    directories = {
        source: context.daybook.create_empty_directory(source) for source in ("isd", "ghcnh")
    }
    report_count = _write_isd_and_ghcnh(
        context.get_workload("hourly", 0.25), directories["isd"], directories["ghcnh"]
    )
    seconds = {
        source: _measure_import(context, source, source, directories[source]).seconds
        for source in directories
    }
    isd, ghcnh = (
        f"{format_duration(seconds[source])} for {format_size(get_directory_size(directory))}"
        for source, directory in directories.items()
    )
    ratio = f"{seconds['ghcnh'] / seconds['isd']:.2f}x the time"
    yield ReportRow(f"{report_count:,} reports", ghcnh, f"as ISD {isd}", ratio)
    for directory in directories.values():
        shutil.rmtree(directory)
