"""Corrections, and pulling them into a clone."""

from collections.abc import Iterator
from pathlib import Path

from runner.context import BenchmarkContext, job
from runner.measure import JobError, Measurement, count_bytes_written, get_file_sizes, run_command
from runner.report import ReportRow, check_size_limit, check_speedup
from runner.workloads import Workload


def correct_first_day(
    context: BenchmarkContext, workload: Workload, repository: Path
) -> Measurement:
    """Times a correction that every later commit must be replayed on."""
    row = ["prcp", "--station", workload.station, "--day", f"{workload.years[0]}-01-01"]
    before = context.daybook.read_head(repository)
    daybook_run = context.daybook.measure_command(
        repository, "correct", *row, "--offset", "1", "-m", "Benchmark"
    )
    if context.daybook.read_head(repository) == before:
        raise JobError("the correction did not change the head commit")
    return daybook_run


@job("deep")
def correct(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    repository = context.daybook.copy_repository(workload)
    before = get_file_sizes(repository)
    daybook_run = correct_first_day(context, workload, repository)
    yield check_speedup(
        daybook_run,
        [context.peers.measure_doltlite_import(workload)],
        500,
        "time, beside importing again",
    )
    yield check_size_limit(count_bytes_written(repository, before), 200_000, "written")


@job("deep")
def pull(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    upstream, clone = (
        context.daybook.copy_repository(workload),
        context.daybook.create_empty_directory("clone"),
    )
    run_command([context.daybook.binary, "clone", upstream, clone])
    correct_first_day(context, workload, upstream)
    before = get_file_sizes(clone)
    context.daybook.measure_command(clone, "pull")
    if context.daybook.read_head(clone) != context.daybook.read_head(upstream):
        raise JobError("the clone's head commit differs from its upstream's")
    yield check_size_limit(count_bytes_written(clone, before), 500_000, "added to the clone")
