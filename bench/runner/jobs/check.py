"""Quality control, and point-in-time reads, whose cost must not grow with the revisions."""

from collections.abc import Iterator
from dataclasses import replace

from runner.context import BenchmarkContext, job
from runner.measure import JobError
from runner.report import ReportRow, check_import_memory, check_time_ratio
from runner.workloads import Workload

REVISION_COUNT = 200


@job("wide", "deep")
def check(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    import_run = replace(context.daybook.measure_import(workload), label="import")
    output_path = context.daybook.create_empty_directory("check") / "findings.csv"
    check_run = context.daybook.measure_command(
        context.daybook.get_repository(workload), "check", "-o", output_path
    )
    with output_path.open() as lines:
        if not next(lines).startswith("table,date,station,column,value,check,detail"):
            raise JobError("check wrote other columns than expected")
    yield check_time_ratio(check_run, import_run, 10, "time")
    yield check_import_memory(check_run)


@job("deep")
def versions(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    repository = context.daybook.copy_repository(workload)
    station, years = workload.station, workload.years
    for index in range(REVISION_COUNT):
        day = f"{years[index % len(years)]}-06-15"
        correction = ["--station", station, "--day", day, "--set", f"value={index}"]
        context.daybook.measure_command(repository, "correct", "prcp", *correction, "-m", "Why")
    output_path = context.daybook.create_empty_directory("versions") / "rows.parquet"
    history = ["history", "prcp", "-o", str(output_path)]
    history_run = replace(context.daybook.measure_command(repository, *history), label="history")
    for options in (["--versions"], ["--known-after", "100000d"]):
        daybook_run = context.daybook.measure_command(repository, *history, *options)
        metric = f"{options[0]}, {REVISION_COUNT} revisions"
        yield check_time_ratio(daybook_run, history_run, 3, metric)
