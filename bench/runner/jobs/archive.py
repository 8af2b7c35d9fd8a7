"""The archive workload: reads through Python beside DuckDB and ClickHouse, and over HTTP."""

import gzip
import os
import shutil
import statistics
from collections.abc import Iterator
from operator import methodcaller

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.fingerprints import DAILY_ROWS, Shape, require_equal
from runner.jobs.python import measure_python_call
from runner.measure import JobError, run_command
from runner.report import ReportRow, check_speedup, format_duration, format_size
from runner.servers import CountingProxy, start_server
from runner.workloads import Workload

_LATENCY_SECONDS = 0.030
# A query for all three systems, and the columns of its result.
_AGGREGATES = {
    "mean by station": (
        "SELECT station, avg(value) AS mean FROM {} GROUP BY station",
        ("station", "mean"),
    ),
    "days over 32 °C by station and year": (
        """SELECT station, year(commit_date) AS year, count(*) AS days FROM {}
        WHERE value > 32 GROUP BY station, year(commit_date)""",
        ("station", "year", "days"),
    ),
    "mean by year": (
        "SELECT year(commit_date) AS year, avg(value) AS mean FROM {} GROUP BY year(commit_date)",
        ("year", "mean"),
    ),
}


def _list_stations(workload: Workload, count: int) -> list[str]:
    """Returns `count` stations, evenly spaced among those of the first day."""
    with gzip.open(workload.files[0], "rt") as lines:
        first_day = f",{workload.years[0]}0101,"
        stations = sorted(line[:11] for line in lines if first_day in line)
    return stations[:: len(stations) // count][:count]


def _compare_with_peers(
    context: BenchmarkContext,
    workload: Workload,
    metric: str,
    call: methodcaller,
    statement: str,
    shape: Shape,
) -> ReportRow:
    repository = context.daybook.get_repository(workload)
    daybook_run = measure_python_call(context, repository, call, shape)
    peers = [
        *context.peers.measure_duckdb_queries(workload, [statement], shape),
        context.peers.measure_clickhouse_query(workload, statement, shape),
    ]
    require_equal([daybook_run, *peers])
    return check_speedup(daybook_run, peers, 2, metric)


@job("archive", on_request=True)
def station_history(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    for stations in ([workload.station], _list_stations(workload, 50)):
        call = methodcaller("history", "tmax", station=stations)
        statement = f"SELECT * FROM tmax WHERE station IN ({', '.join(map(repr, stations))})"
        metric = f"history of {len(stations)}"
        yield _compare_with_peers(context, workload, metric, call, statement, DAILY_ROWS)


@job("archive", on_request=True)
def cold_history(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    repository = context.daybook.get_repository(workload)
    arguments = ["history", "tmax", "--station", workload.station, "-r", "csv"]
    cold_times: list[float] = []
    warm_times: list[float] = []
    for _ in range(context.daybook.repeats):
        for path in (repository / ".daybook").iterdir():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for times in (cold_times, warm_times):
            times.append(run_command([context.daybook.binary, "-C", repository, *arguments]))
    cold, warm = (format_duration(statistics.median(times)) for times in (cold_times, warm_times))
    yield ReportRow("history of 1, as a command, not in the page cache", cold, f"cached {warm}")


@job("archive", on_request=True)
def aggregates(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    for metric, (query, columns) in _AGGREGATES.items():
        call, statement = methodcaller("sql", query.format("history_tmax")), query.format("tmax")
        yield _compare_with_peers(context, workload, metric, call, statement, Shape(columns))


@job("archive", on_request=True)
def load(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    daybook_run = context.daybook.measure_median_import(workload)
    duckdb = context.peers.measure_duckdb_imports(workload, once=True)
    yield check_speedup(daybook_run, duckdb[:1], 4, "import, with the index")
    repository = context.daybook.get_repository(workload)
    index_size = sum(file.stat().st_size for file in repository.glob(".daybook/*.index"))
    peers = [*duckdb, context.peers.measure_clickhouse_import(workload)]
    yield ReportRow(
        "size: day trees + index",
        f"{format_size(daybook_run.size - index_size)} + {format_size(index_size)}",
        "; ".join(f"{peer.label} {format_size(peer.size)}" for peer in peers),
    )


@job("archive", on_request=True)
def http(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    if shutil.which("nginx") is None:
        raise JobSkippedError("needs nginx")
    repository, binary = context.daybook.get_repository(workload), context.daybook.binary
    directory = context.daybook.create_empty_directory("nginx")
    local_output, remote_output = directory / "local.csv", directory / "remote.csv"
    with start_server("nginx", repository, directory) as port, CountingProxy(port) as proxy:
        proxy.latency = _LATENCY_SECONDS
        for command, max_seconds, max_requests, max_size in (
            ("history", 1.0, 30, 1_000_000),
            ("trend", 1.2, 40, 500_000),
        ):
            arguments = [command, "tmax", "--station", workload.station, "-r", "csv"]
            run_command([binary, "-C", repository, *arguments], local_output)
            proxy.reset()
            seconds = run_command([binary, "-C", proxy.url, *arguments], remote_output)
            if remote_output.read_bytes() != local_output.read_bytes():
                raise JobError(f"{command}: the output over HTTP differs from the local output")
            request_count, size = sum(proxy.request_counts), sum(proxy.response_sizes)
            yield ReportRow(
                f"{command} of one station",
                f"{format_duration(seconds)}, {request_count} requests, {format_size(size)}",
                target=f"{max_seconds} s, {max_requests}, {format_size(max_size)}",
                is_target_met=seconds <= max_seconds
                and request_count <= max_requests
                and size <= max_size,
            )
        proxy.shutdown()
