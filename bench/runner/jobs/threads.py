"""One core against two, to estimate what more cores would gain."""

import os
import resource
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.measure import Command, run_command
from runner.report import ReportRow, format_duration
from runner.workloads import Workload

# By Amdahl's law, 16 cores then give 8 times the speed.
_MAX_SERIAL_FRACTION = 1 / 15
_LONG_RUN_COUNT = 3


def _get_stolen_seconds(cores: list[int]) -> float:
    """Returns how long the hypervisor has kept `cores` from running, which is not idle time."""
    rows = {row[0]: row for row in map(str.split, Path("/proc/stat").read_text().splitlines())}
    return sum(int(rows[f"cpu{core}"][8]) for core in cores) / os.sysconf("SC_CLK_TCK")


def _measure_on_cores(cores: list[int], command: Command, output: Path) -> tuple[float, float]:
    """Returns the elapsed seconds of `command`, and the cores' idle time over their busy time."""
    shutil.rmtree(output, ignore_errors=True)
    before, stolen_before = resource.getrusage(resource.RUSAGE_CHILDREN), _get_stolen_seconds(cores)
    seconds = run_command(["taskset", "--cpu-list", ",".join(map(str, cores)), *command])
    after, stolen_after = resource.getrusage(resource.RUSAGE_CHILDREN), _get_stolen_seconds(cores)
    busy_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    idle_seconds = len(cores) * seconds - busy_seconds - (stolen_after - stolen_before)
    return seconds, max(0, idle_seconds) / busy_seconds


@job("wide", "deep", "archive", on_request=True)
def threads(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise JobSkippedError("needs two cores")
    binary, repository = context.daybook.binary, context.daybook.get_repository(workload)
    output_directory = context.daybook.create_empty_directory("threads") / "output"
    query = "SELECT station, avg(value) FROM history_tmax GROUP BY station"
    commands: dict[str, Command] = {
        "import": [binary, "-C", output_directory, "import", "ghcn", workload.directory],
        "scan": [binary, "-C", repository, "sql", "-q", query, "-r", "csv"],
        "verify": [binary, "-C", repository, "verify"],
        "clone": [binary, "clone", repository, output_directory],
    }
    for name, command in commands.items():
        one_core_seconds, _ = _measure_on_cores(cores[:1], command, output_directory)
        run_count = context.daybook.repeats if name == "scan" else _LONG_RUN_COUNT
        runs = [_measure_on_cores(cores, command, output_directory) for _ in range(run_count)]
        # Two virtual cores may share a physical one, so idle time shows more than the speedup.
        seconds, serial_fraction = map(statistics.median, zip(*runs, strict=True))
        yield ReportRow(
            name,
            f"{format_duration(seconds)} on two cores",
            f"{format_duration(one_core_seconds)} on one",
            f"{serial_fraction:.1%} serial",
            f"≤ {_MAX_SERIAL_FRACTION:.1%}",
            serial_fraction <= _MAX_SERIAL_FRACTION,
        )
