"""Every command on a small and a large repository; the reads also as SQL and through a server."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.measure import Command, JobError, measure_program
from runner.report import ReportRow, format_duration
from runner.servers import start_server
from runner.workloads import Workload

_SMALL_SCALE = 0.01

# Each read command, and the equivalent SQL query.
READS = {
    "status": None,
    "tables": "SHOW TABLES",
    "revisions": "SELECT * FROM revisions",
    "log": "SELECT * FROM log",
    "show tmax {day}": "SELECT * FROM tmax AS OF '{day}'",
    "diff {before} {day} tmax": "SELECT * FROM diff_tmax WHERE to_commit_date = '{day}'",
    "history tmax --station {station}": "SELECT * FROM history_tmax WHERE station = '{station}'",
    "history tmax --from {month} --to {month}": (
        "SELECT * FROM history_tmax WHERE commit_date BETWEEN '{month}-01' AND '{month}-31'"
    ),
    "top prcp -n 500": "SELECT * FROM history_prcp WHERE value >= 0 ORDER BY value DESC LIMIT 500",
    "rainiest": None,
    "stations --near 40,-100": None,
    "series tmax --station {station} --by month": None,
    "blame prcp --day {first} --station {station}": None,
}

# These run once each, in this order, on a copy.
STEPS = (
    "rainiest --out {directory}/report",
    "history tmax -o {directory}/tmax.parquet",
    "checkout {day} -o {directory}/day",
    "verify",
    "clone {repository} {directory}/clone",
    "clone {repository} {directory}/month --from {month} --to {month} --tables tmax",
    "push {directory}/remote",
    "tag first",
    "branch other",
    "correct prcp --station {station} --day {first} --offset 1 -m One",
    "corrections",
    "changes",
    "switch other",
    "correct tmax --station {station} --from {month} --to {month} --offset 1 -m Month",
    "merge main",
    "revert other~1",
    "rewind {day}",
    "-C {directory}/clone pull",
    "gc",
)


def get_placeholders(workload: Workload) -> dict[str, str]:
    month = f"{workload.years[-1]}-07"
    days = {"first": f"{workload.years[0]}-01-01", "before": f"{month}-01", "day": f"{month}-02"}
    return {"station": workload.station, "month": month, **days}


def format_label(command: str) -> str:
    placeholders = {name: name.upper() for name in ("station", "month", "repository")}
    placeholders["directory"] = "SCRATCH"
    return f"`{command.format(first='DAY', before='DAY', day='DAY', **placeholders)}`"


def _measure_read(
    context: BenchmarkContext, repository: str | Path, arguments: list[str]
) -> tuple[str, bytes]:
    """Returns the formatted duration and the stdout of a read command."""
    file = context.daybook.create_empty_directory("results") / "output.csv"
    as_csv = [] if arguments == ["status"] else ["-r", "csv"]
    command: Command = [context.daybook.binary, "-C", repository, *arguments, *as_csv]
    timing = measure_program("", command, file, context.daybook.repeats)
    return format_duration(timing.seconds), file.read_bytes()


@job("wide", "deep", on_request=True)
def every_read(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    if shutil.which("nginx") is None:
        raise JobSkippedError("needs nginx")
    small = context.get_workload(workload.name, _SMALL_SCALE)
    small_placeholders, large_placeholders = get_placeholders(small), get_placeholders(workload)
    repository = context.daybook.get_repository(workload)
    with start_server("nginx", repository, context.daybook.create_empty_directory("nginx")) as port:
        for command, query in READS.items():
            arguments = shlex.split(command.format(**large_placeholders))
            local_time, output = _measure_read(context, repository, arguments)
            remote_time, remote_output = _measure_read(
                context, f"http://127.0.0.1:{port}/", arguments
            )
            # `status` prints the repository's location.
            if remote_output != output and command != "status":
                raise JobError(f"{command}: the output over HTTP differs from the local output")
            small_time, _ = _measure_read(
                context,
                context.daybook.get_repository(small),
                shlex.split(command.format(**small_placeholders)),
            )
            baseline_text = f"a hundredth of the input {small_time}; through nginx {remote_time}"
            if query:
                sql_arguments = ["sql", "-q", query.format(**large_placeholders)]
                baseline_text += f"; as SQL {_measure_read(context, repository, sql_arguments)[0]}"
            yield ReportRow(format_label(command), local_time, baseline_text)


def _measure_steps(context: BenchmarkContext, workload: Workload) -> list[str]:
    repository = context.daybook.copy_repository(workload)
    temp_directory = context.daybook.create_empty_directory("steps")
    paths = {
        "repository": shlex.quote(str(repository)),
        "directory": shlex.quote(str(temp_directory)),
    }
    times = []
    for step in STEPS:
        arguments = shlex.split(step.format(**get_placeholders(workload), **paths))
        repository_option = [] if arguments[0] == "-C" else ["-C", str(repository)]
        measurement = measure_program("", [context.daybook.binary, *repository_option, *arguments])
        times.append(format_duration(measurement.seconds))
    return times


@job("wide", "deep", on_request=True)
def every_step(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    large, small = (
        _measure_steps(context, sized_workload)
        for sized_workload in (workload, context.get_workload(workload.name, _SMALL_SCALE))
    )
    for step, large_time, small_time in zip(STEPS, large, small, strict=True):
        yield ReportRow(format_label(step), large_time, f"a hundredth of the input {small_time}")
