"""`daybook serve`: the time to draw a page, the API's overhead over Python, and a load test."""

import itertools
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from operator import methodcaller
from pathlib import Path
from urllib.parse import urlencode

import pyarrow as pa

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.fingerprints import Shape
from runner.jobs.python import measure_python_call
from runner.measure import JobError, run_command, time_function
from runner.report import ReportRow, check_size_limit, format_duration, format_size
from runner.workloads import Workload

_PROJECT = Path(__file__).resolve().parents[3]
_MAX_DRAW_SECONDS = 0.5
_MAX_API_OVERHEAD_SECONDS = 0.005
_CLIENT_COUNT = 64
_LOAD_SECONDS = 60
_MAX_MEMORY_BYTES = 2**30
_MEMORY_SAMPLE_SECONDS = 0.1
_RUNAWAY_QUERY = "SELECT max(value / 7) FROM generate_series(1, 1000000000000000)"


@dataclass(frozen=True)
class _Server:
    port: int
    process_id: int

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=120))

    def read_resident_bytes(self) -> int:
        lines = Path(f"/proc/{self.process_id}/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmRSS"))


@dataclass(frozen=True)
class _Call:
    """One read, over HTTP, as a command and in Python."""

    label: str
    path: str
    arguments: list[str]
    method: methodcaller


@contextmanager
def _start_server(context: BenchmarkContext, workload: Workload) -> Iterator[_Server]:
    repository = context.daybook.get_repository(workload)
    command = [str(context.daybook.binary), "-C", str(repository), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            port = process.stderr.readline().rsplit(":", 1)[-1].strip("/\n")
            yield _Server(int(port), process.pid)
        finally:
            process.terminate()


def _fetch_body(connection: HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise JobError(f"{path}: status {response.status}: {body!r}")
    return body


def _fetch_table(connection: HTTPConnection, path: str) -> pa.Table:
    return pa.ipc.open_stream(_fetch_body(connection, f"{path}&format=arrow")).read_all()


def _list_calls(workload: Workload) -> list[_Call]:
    day, station = f"{workload.years[0]}-07-01", workload.station
    query = f"SELECT station, value FROM tmax AS OF '{day}' ORDER BY value, station LIMIT 10"
    return [
        _Call("top 10", "/api/top?table=tmax", ["top", "tmax"], methodcaller("top", "tmax")),
        _Call(
            "one day",
            f"/api/show?table=tmax&day={day}",
            ["show", "tmax", day],
            methodcaller("show", "tmax", day),
        ),
        _Call(
            "one station",
            f"/api/history?table=tmax&station={station}",
            ["history", "tmax", "--station", station],
            methodcaller("history", "tmax", station=station),
        ),
        _Call(
            "SQL",
            f"/api/sql?{urlencode({'query': query})}",
            ["sql", "-q", query],
            methodcaller("sql", query),
        ),
    ]


@job("wide", "archive", on_request=True)
def serve_pages(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """From navigation with an empty cache to the frame that has the map or the chart."""
    if not (shutil.which("chromium") and (_PROJECT / "node_modules").exists()):
        raise JobSkippedError("needs chromium, and: npm ci")
    table = "prcp" if "prcp" in workload.tables else "tmax"
    day = f"table={table}&day={workload.years[0]}-07-01"
    station = f"table=tmax&station={workload.station}"
    output = context.daybook.create_empty_directory("results") / "milliseconds.txt"
    with _start_server(context, workload) as server:
        for page, operation, query in (("day", "show", day), ("station", "history", station)):
            with server.connect() as connection:
                row_count = _fetch_table(connection, f"/api/{operation}?{query}").num_rows
            url = f"http://127.0.0.1:{server.port}/{page}?{query}"
            script = _PROJECT / "bench/page_times.js"
            run_command(["node", script, url, str(context.daybook.repeats)], output)
            seconds = float(output.read_text()) / 1000
            yield ReportRow(
                f"draw a {page}, {row_count:,} rows",
                format_duration(seconds),
                target=f"≤ {format_duration(_MAX_DRAW_SECONDS)}",
                is_target_met=seconds <= _MAX_DRAW_SECONDS,
            )


@job("wide", "archive", on_request=True)
def serve_api(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """Both sides are timed to holding the last row as an Arrow table."""
    repository, shape = context.daybook.get_repository(workload), Shape(("station", "value"))
    with _start_server(context, workload) as server, server.connect() as connection:
        for call in _list_calls(workload):
            python = measure_python_call(context, repository, call.method, shape)
            fetch_table = partial(_fetch_table, connection, call.path)
            seconds, table = time_function(fetch_table, context.daybook.repeats)
            output = context.daybook.create_empty_directory("results") / "http.parquet"
            output.write_bytes(_fetch_body(connection, f"{call.path}&format=parquet"))
            if (shape.fingerprint_files([output]), len(table)) != (python.fingerprint, python.size):
                raise JobError(f"{call.path}: the rows differ from Python's")
            yield ReportRow(
                f"{call.label}, {table.num_rows:,} rows",
                format_duration(seconds),
                f"Python {format_duration(python.seconds)}",
                f"{format_duration(seconds - python.seconds)} more",
                f"≤ {format_duration(_MAX_API_OVERHEAD_SECONDS)}",
                seconds - python.seconds <= _MAX_API_OVERHEAD_SECONDS,
            )


def _run_client(
    server: _Server, expected: dict[str, bytes], deadline: float, client_index: int
) -> list[float]:
    """Requests each path in turn until `deadline`, and returns each latency in seconds."""
    latencies: list[float] = []
    paths = itertools.islice(itertools.cycle(expected), client_index, None)
    with server.connect() as connection:
        while (start := time.monotonic()) < deadline:
            path = next(paths)
            if _fetch_body(connection, path) != expected[path]:
                raise JobError(f"{path}: the response differs from the command's output")
            latencies.append(time.monotonic() - start)
    return latencies


@job("wide", "archive", on_request=True)
def serve_load(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """Each response is compared with the command's output, while a runaway query runs."""
    command = [context.daybook.binary, "-C", context.daybook.get_repository(workload)]
    output = context.daybook.create_empty_directory("results") / "expected.csv"
    expected = {}
    for call in _list_calls(workload):
        run_command([*map(str, command), *call.arguments, "-r", "csv"], output)
        expected[f"{call.path}&format=csv"] = output.read_bytes()
    with (
        _start_server(context, workload) as server,
        server.connect() as runaway,
        ThreadPoolExecutor(_CLIENT_COUNT) as pool,
    ):
        runaway.request("GET", f"/api/sql?{urlencode({'query': _RUNAWAY_QUERY})}")
        deadline = time.monotonic() + _LOAD_SECONDS
        clients = pool.map(partial(_run_client, server, expected, deadline), range(_CLIENT_COUNT))
        memory_samples = []
        while time.monotonic() < deadline:
            memory_samples.append(server.read_resident_bytes())
            time.sleep(_MEMORY_SAMPLE_SECONDS)
        latencies = sorted(itertools.chain.from_iterable(clients))
    median, maximum = map(format_duration, (statistics.median(latencies), latencies[-1]))
    yield ReportRow(
        f"{_CLIENT_COUNT} clients and a runaway query for {_LOAD_SECONDS} s",
        f"{len(latencies):,} responses, all correct; median {median}, at most {maximum}",
    )
    half = len(memory_samples) // 2
    first_peak = format_size(max(memory_samples[:half]))
    metric = f"peak memory (in the first half {first_peak})"
    yield check_size_limit(max(memory_samples), _MAX_MEMORY_BYTES, metric)
