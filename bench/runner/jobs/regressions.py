"""Runs the same commands with this build and a baseline build, in turn."""

import shlex
import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from hashlib import sha256

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.daybook import Daybook
from runner.fingerprints import Shape
from runner.jobs.commands import READS, STEPS, format_label, get_placeholders
from runner.measure import JobError, run_command
from runner.report import ReportRow, format_duration
from runner.workloads import Workload

_MAX_TIME_RATIO = 1.05
# Writes take longer than reads, so they run this many times less often.
_WRITE_REPEAT_DIVISOR = 4
_QUERY_REPEATS = 51

_AGGREGATES = (
    "series tmax --by month",
    "normals tmax --from 1900 --min-years 1",
    "trend tmax --keep-sparse",
    "stations --has tmax",
    *(
        f"sql -q {shlex.quote(query)}"
        for query in (
            "SELECT date_part('year', commit_date) AS year, round(avg(value), 6) AS mean"
            " FROM history_tmax GROUP BY 1",
            "SELECT station, max(value) AS high FROM history_tmax GROUP BY 1",
            "SELECT count(*) AS n FROM history_tmax a JOIN history_tmin b"
            " ON a.station = b.station AND a.commit_date = b.commit_date WHERE a.value < b.value",
        )
    ),
)

# The seconds and the result's fingerprint of each command of one round, by label.
Round = dict[str, tuple[float, str]]


def _compare_builds(
    context: BenchmarkContext, round_count: int, run_round: Callable[[Daybook], Round]
) -> Iterator[ReportRow]:
    """Alternates which build runs first, and compares the median times."""
    if context.baseline is None:
        raise JobSkippedError("needs --baseline")
    builds = [context.daybook, context.baseline]
    times: dict[tuple[str, Daybook], list[float]] = defaultdict(list)
    fingerprints: dict[str, str] = {}
    for index in range(max(1, round_count)):
        for build in builds[:: -1 if index % 2 else 1]:
            for label, (seconds, fingerprint) in run_round(build).items():
                times[label, build].append(seconds)
                if fingerprints.setdefault(label, fingerprint) != fingerprint:
                    raise JobError(f"{label}: the builds' results differ")
    for label in fingerprints:
        seconds, baseline = (statistics.median(times[label, build]) for build in builds)
        yield ReportRow(
            label,
            format_duration(seconds),
            f"baseline {format_duration(baseline)}",
            f"{seconds / baseline:.2f} of it",
            f"≤ {_MAX_TIME_RATIO}",
            seconds / baseline <= _MAX_TIME_RATIO,
        )


@job("hourly", "wide", "deep", on_request=True)
def baseline_import(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    def run_import(build: Daybook) -> Round:
        seconds = build.measure_import(workload).seconds
        return {"import": (seconds, build.read_head(build.get_repository(workload)))}

    yield from _compare_builds(
        context, context.daybook.repeats // _WRITE_REPEAT_DIVISOR, run_import
    )


@job("wide", "deep", on_request=True)
def baseline_reads(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    placeholders = get_placeholders(workload)

    def run_read(command: str, build: Daybook) -> Round:
        file = build.create_empty_directory("results") / "output.csv"
        arguments = shlex.split(command.format(**placeholders))
        repository = build.get_repository(workload)
        seconds = run_command([build.binary, "-C", repository, *arguments, "-r", "csv"], file)
        # SQL without ORDER BY returns its rows in any order.
        lines = sorted(file.read_bytes().splitlines())
        return {format_label(command): (seconds, sha256(b"\n".join(lines)).hexdigest())}

    # The others print revision ids and times, which differ between two imports, or descriptions.
    reads = {
        command: query
        for command, query in READS.items()
        if command.split()[0] not in ("status", "revisions", "blame", "tables")
    }
    queries = [f'sql -q "{query}"' for query in reads.values() if query]
    for command in (*reads, *queries, *_AGGREGATES):
        yield from _compare_builds(context, context.daybook.repeats, partial(run_read, command))


@job("archive", on_request=True)
def baseline_queries(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """Times short queries in process, with the `daybook-bench` next to each binary."""

    def run_query(query: list[str], build: Daybook) -> Round:
        build = copy(build)
        build.tool, build.repeats = build.binary.with_name("daybook-bench"), _QUERY_REPEATS
        repository, shape = build.get_repository(workload), Shape(("station", "value"))
        run, _ = build.measure_in_process(repository, query, shape)
        return {" ".join(query): (run.seconds, str(run.fingerprint))}

    for query in (["show", f"{workload.years[0]}-07-01", "tmax"], ["top", "tmax", "-n", "500"]):
        yield from _compare_builds(context, context.daybook.repeats, partial(run_query, query))


@job("wide", "deep", on_request=True)
def baseline_steps(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    placeholders = get_placeholders(workload)

    def run_steps(build: Daybook) -> Round:
        repository = build.copy_repository(workload)
        directory = build.create_empty_directory("steps")
        paths = {
            "repository": shlex.quote(str(repository)),
            "directory": shlex.quote(str(directory)),
        }
        results = {}
        for step in STEPS:
            arguments = shlex.split(step.format(**placeholders, **paths))
            option = [] if arguments[0] == "-C" else ["-C", str(repository)]
            results[format_label(step)] = (run_command([build.binary, *option, *arguments]), "")
        shutil.rmtree(directory)
        return results

    yield from _compare_builds(context, context.daybook.repeats // _WRITE_REPEAT_DIVISOR, run_steps)
