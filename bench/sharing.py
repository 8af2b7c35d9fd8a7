"""Measures the cost of clone, pull and remote reads, through nginx and Python's HTTP server.

    python3 bench/sharing.py DAYBOOK REPOSITORY

REPOSITORY contains GHCN-Daily and is not modified. A proxy counts the bytes that the server sends,
including headers. The appended day is a copy of the last day with its values shuffled.
"""

import csv
import datetime
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from runner.servers import CountingProxy, start_server


def measure_traffic(proxy: CountingProxy, *arguments: object) -> str:
    proxy.reset()
    run_daybook(*arguments)
    return f"{sum(proxy.response_sizes):,} bytes in {sum(proxy.request_counts)} requests"


def run_daybook(*arguments: object) -> str:
    command = [sys.argv[1], *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def query_rows(*arguments: object) -> list[dict[str, str]]:
    return list(csv.DictReader(run_daybook(*arguments, "-r", "csv").splitlines()))


def get_pack_size(repository: Path) -> int:
    return sum(pack.stat().st_size for pack in repository.glob(".daybook/*.pack"))


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def add_day(repository: Path, file: Path) -> None:
    last = datetime.date.fromisoformat(
        query_rows("-C", repository, "log", "-n", 1)[0]["commit_date"]
    )
    day = f"{last + datetime.timedelta(1):%Y%m%d}"
    with file.open("w") as output:
        for table in ("prcp", "tmax", "tmin"):
            stored_rows = [
                row for row in query_rows("-C", repository, "show", table) if row["value"]
            ]
            values = [round(float(row["value"]) * 10) for row in stored_rows]
            random.Random(1).shuffle(values)
            for row, value in zip(stored_rows, values, strict=True):
                output.write(f"{row['station']},{day},{table.upper()},{value},,,S,\n")
    run_daybook("-C", repository, "import", "ghcn", file)


def measure_history_with_latency(publisher: Path, proxy: CountingProxy) -> str:
    station = query_rows("-C", publisher, "show", "prcp")[0]["station"]
    proxy.latency, start = 0.030, time.perf_counter()
    traffic = measure_traffic(
        proxy, "-C", proxy.url, "history", "prcp", "--station", station, "-r", "csv"
    )
    proxy.latency = 0.0
    return f"{time.perf_counter() - start:.2f} s, {traffic}"


def measure_server(
    server_type: str, source: Path, temp_directory: Path
) -> Iterator[tuple[str, str]]:
    publisher, clone, stale_clone = (
        temp_directory / "publisher",
        temp_directory / "clone",
        temp_directory / "late",
    )
    copy_seconds = measure_seconds(
        lambda: shutil.copytree(source / ".daybook", publisher / ".daybook")
    )
    verify_seconds = measure_seconds(lambda: run_daybook("-C", publisher, "verify"))
    yield (
        "copy and verify",
        f"{copy_seconds + verify_seconds:.2f} s for {get_pack_size(publisher):,} bytes",
    )
    with start_server(server_type, publisher, temp_directory) as port:
        direct_url, proxy = f"http://127.0.0.1:{port}/", CountingProxy(port)
        yield "clone", f"{measure_seconds(lambda: run_daybook('clone', direct_url, clone)):.2f} s"
        yield (
            "show one day of one table",
            measure_traffic(proxy, "-C", proxy.url, "show", "prcp", "-r", "csv"),
        )
        yield "one station's history, 30 ms away", measure_history_with_latency(publisher, proxy)

        size_before = get_pack_size(publisher)
        add_day(publisher, temp_directory / "day.csv")
        yield "a new day, stored", f"{get_pack_size(publisher) - size_before:,} bytes"
        yield "pull it", measure_traffic(proxy, "-C", clone, "pull", proxy.url)

        shutil.copytree(clone, stale_clone)
        first = query_rows("-C", publisher, "log")[-1]["commit_date"]
        station = query_rows("-C", publisher, "show", "prcp", first)[0]["station"]
        row = ["prcp", "--station", station, "--day", first]
        run_daybook("-C", publisher, "correct", *row, "--set", "value=123.4", "-m", "Measure")
        yield "pull a correction", measure_traffic(proxy, "-C", clone, "pull", proxy.url)
        run_daybook("-C", publisher, "gc")
        yield "the same after gc", measure_traffic(proxy, "-C", stale_clone, "pull", proxy.url)
    if (
        not query_rows("-C", publisher, "log")
        == query_rows("-C", clone, "log")
        == query_rows("-C", stale_clone, "log")
    ):
        sys.exit("the clones differ from their publisher")


def main() -> None:
    for server_type in ("nginx", "http.server"):
        with tempfile.TemporaryDirectory() as temp_directory:
            for job, result in measure_server(server_type, Path(sys.argv[2]), Path(temp_directory)):
                print(f"{server_type:12} {job:34} {result}", flush=True)


if __name__ == "__main__":
    main()
