"""Daily pulls and pushes, and costs that grow with the revisions, the tables or the corrections."""

import csv
import datetime
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from runner.bucket_server import BucketServer
from runner.context import BenchmarkContext, job
from runner.measure import JobError, Measurement, measure_program, run_command
from runner.report import ReportRow, check_size_limit, check_time_ratio, format_duration
from runner.servers import CountingProxy, start_server
from runner.workloads import Workload

_UPDATE_COUNT = 12
_MAX_TENFOLD_TIME_RATIO = 12
_FIRST_DAY = datetime.date(1925, 1, 1)


def _read_rows(
    context: BenchmarkContext, repository: Path, *arguments: str
) -> list[dict[str, str]]:
    file = context.daybook.create_empty_directory("results") / "rows.csv"
    run_command([context.daybook.binary, "-C", repository, *arguments, "-r", "csv"], file)
    return list(csv.DictReader(file.read_text().splitlines()))


def _import_days(context: BenchmarkContext, workload: Workload, publisher: Path) -> Iterator[None]:
    """Yields after each new day. Those repeat the rows of the workload's last days."""
    for commit in reversed(_read_rows(context, publisher, "log", "-n", str(_UPDATE_COUNT))):
        old_day = commit["commit_date"]
        day = datetime.date.fromisoformat(old_day) + datetime.timedelta(_UPDATE_COUNT)
        lines = [
            f"{row['station']},{day:%Y%m%d},{table.upper()},{round(float(row['value']) * 10)},,,S,"
            for table in workload.tables
            for row in _read_rows(context, publisher, "show", table, old_day)
            if row["value"]
        ]
        (publisher / "day.csv").write_text("\n".join(lines) + "\n")
        context.daybook.measure_command(publisher, "import", "ghcn", publisher / "day.csv")
        yield


def _require_same_head(context: BenchmarkContext, clone: Path, publisher: Path) -> None:
    if context.daybook.read_head(clone) != context.daybook.read_head(publisher):
        raise JobError("the clone's head commit differs from its publisher's")


@job("wide")
def daily_sync(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    binary, publisher = context.daybook.binary, context.daybook.copy_repository(workload)
    directory = context.daybook.create_empty_directory("sync")
    run_command([binary, "-C", publisher, "push", directory / "www/rain"])
    run_command([binary, "clone", directory / "www/rain", directory / "clone"])
    request_counts, pull_sizes = [], []
    with (
        BucketServer(directory / "www") as bucket,
        start_server("http.server", directory / "www", directory) as port,
    ):
        proxy = CountingProxy(port)
        environment = ["env", f"AWS_ENDPOINT_URL={bucket.url}", "AWS_SKIP_SIGNATURE=true"]
        for _ in _import_days(context, workload, publisher):
            bucket.requests.clear()
            run_command([*environment, binary, "-C", publisher, "push", "s3://bucket/rain"])
            request_counts.append(len(bucket.requests))
            proxy.reset()
            run_command([binary, "-C", directory / "clone", "pull", f"{proxy.url}rain"])
            pull_sizes.append(sum(proxy.response_sizes))
        bucket.shutdown()
    _require_same_head(context, directory / "clone", publisher)
    yield check_size_limit(max(pull_sizes), 250_000, "largest pull of one day")
    yield ReportRow(
        "requests of each push of one day",
        ", ".join(map(str, request_counts)),
        target="≤ 60",
        is_target_met=max(request_counts) <= 60,
    )


def _write_rows(file: Path, cells: Iterable[tuple[int, int]]) -> Path:
    """Writes a row for each pair of a day's number and a site's."""
    lines = (
        f"S{site:05},{_FIRST_DAY + datetime.timedelta(day)},{(site + 1) * day * day % 997}\n"
        for day, site in cells
    )
    file.write_text("site,date,value\n" + "".join(lines))
    return file


def _import_table(context: BenchmarkContext, repository: Path, name: str, file: Path) -> None:
    options = ["--key", "site", "--date-column", "date"]
    run_command([context.daybook.binary, "-C", repository, "import", "table", name, file, *options])


def _measure_clone_and_verify(context: BenchmarkContext, repository: Path) -> list[Measurement]:
    clone = context.daybook.create_empty_directory("clone")
    clone_run = measure_program("Daybook", [context.daybook.binary, "clone", repository, clone])
    _require_same_head(context, clone, repository)
    return [clone_run, context.daybook.measure_command(repository, "verify")]


def _check_duration(measurement: Measurement, max_seconds: float, metric: str) -> ReportRow:
    return ReportRow(
        metric,
        format_duration(measurement.seconds),
        target=f"≤ {format_duration(max_seconds)}",
        is_target_met=measurement.seconds <= max_seconds,
    )


@job(on_request=True)
def many_revisions(context: BenchmarkContext) -> Iterator[ReportRow]:
    """A century of one site, and corrections of random days."""
    repository, days = context.daybook.create_empty_directory("revisions"), range(36_525)
    file = _write_rows(repository / "rows.csv", ((day, 0) for day in days))
    _import_table(context, repository, "t", file)
    commits = _read_rows(context, repository, "log")
    for day in random.Random(context.seed).sample(days, round(3000 * context.scale)):
        row = ["t", "--key", "S00000", "--day", str(_FIRST_DAY + datetime.timedelta(day))]
        change = ["--set", "value=1000", "-m", "Benchmark"]
        run_command([context.daybook.binary, "-C", repository, "correct", *row, *change])
    runs = _measure_clone_and_verify(context, repository)
    yield from (
        _check_duration(run, 2, name) for run, name in zip(runs, ("clone", "verify"), strict=True)
    )
    for name, commit in (("head", commits[0]), ("last commit but one", commits[1])):
        run = context.daybook.measure_command(repository, "show", "t", commit["commit_hash"])
        yield _check_duration(run, 0.2, f"resolve the first revision's {name}")


def _check_growth(runs: list[Measurement], metric: str) -> ReportRow:
    small = replace(runs[0], label="a tenth of the input")
    return check_time_ratio(runs[1], small, _MAX_TENFOLD_TIME_RATIO, metric)


@job(on_request=True)
def many_tables(context: BenchmarkContext) -> Iterator[ReportRow]:
    """Each table is a revision of its own, with a month of ten sites."""
    repository, runs = context.daybook.create_empty_directory("tables"), []
    small_count = max(1, round(50 * context.scale))
    for count in range(1, 10 * small_count + 1):
        cells = ((day, count + site) for day in range(30) for site in range(10))
        _import_table(context, repository, f"t{count}", _write_rows(repository / "rows.csv", cells))
        if count in (small_count, 10 * small_count):
            runs.append(_measure_clone_and_verify(context, repository))
    for index, name in enumerate(("clone", "verify")):
        yield _check_growth([pair[index] for pair in runs], name)


@job(on_request=True)
def fill_gaps(context: BenchmarkContext) -> Iterator[ReportRow]:
    """`correct --file` adds the tenth of the rows that a table lacks."""
    runs = []
    for site_count in (max(1, round(100 * context.scale)) * factor for factor in (1, 10)):
        repository = context.daybook.create_empty_directory("gaps")
        cells = [(day, site) for day in range(1000) for site in range(site_count)]
        rows = (cell for cell in cells if sum(cell) % 10 != 5)
        _import_table(context, repository, "t", _write_rows(repository / "rows.csv", rows))
        gaps = _write_rows(repository / "gaps.csv", (cell for cell in cells if sum(cell) % 10 == 5))
        runs.append(
            context.daybook.measure_command(
                repository, "correct", "t", "--file", gaps, "-m", "Gaps"
            )
        )
    yield _check_growth(runs, "correct --file")
