"""Import patterns that bulk workloads do not cover: one import per day, and many small files."""

import gzip
import random
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from runner.context import BenchmarkContext, job
from runner.fingerprints import DAILY_ROWS, Shape, require_equal
from runner.measure import get_directory_size, run_command
from runner.report import (
    ReportRow,
    check_import_memory,
    check_time_ratio,
    format_duration,
    format_size,
)
from runner.workloads import Workload

_DAILY_IMPORTS = 3650
_DLY_FILES = 130_000


@job("deep", on_request=True)
def daily_imports(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    days: dict[bytes, list[bytes]] = defaultdict(list)
    for file in workload.files[:10]:
        for line in gzip.decompress(file.read_bytes()).splitlines(keepends=True):
            days[line[12:20]].append(line)
    inputs, daily, bulk = map(context.daybook.create_empty_directory, ("days", "daily", "bulk"))
    seconds = 0.0
    for day in sorted(days)[:_DAILY_IMPORTS]:
        file = inputs / f"{day.decode()}.csv"
        file.write_bytes(b"".join(days[day]))
        seconds += run_command([context.daybook.binary, "-C", daily, "import", "ghcn", file])
    run_command([context.daybook.binary, "-C", bulk, "import", "ghcn", inputs])
    import_count = len(list(inputs.iterdir()))
    yield ReportRow(
        f"{import_count:,} imports",
        f"{format_duration(seconds / import_count)} each; {format_size(get_directory_size(daily))}",
        f"one import {format_size(get_directory_size(bulk))}",
    )
    # A query takes about a millisecond, so a few runs would mostly measure the scheduler.
    daybook = copy(context.daybook)
    daybook.repeats *= 30
    for query in (
        ["history", "tmax", "--station", workload.station],
        ["show", f"{workload.years[0]}-07-01", "tmax"],
        ["top", "prcp", "-n", "500"],
    ):
        shape = DAILY_ROWS if query[0] == "history" else Shape(("station", "value"), ordered=True)
        daybook_run, baseline = (
            daybook.measure_in_process(repository, query, shape)[0] for repository in (daily, bulk)
        )
        require_equal([daybook_run, baseline])
        yield check_time_ratio(
            daybook_run, replace(baseline, label="after one import"), 1.5, query[0]
        )


@job(on_request=True)
def many_files(context: BenchmarkContext) -> Iterator[ReportRow]:
    """Each station has three elements for one random year of a century."""
    rng = random.Random(context.seed)
    months = ["".join(f"{rng.randrange(400):5}  7" for _ in range(28)) for _ in range(10_000)]
    inputs, repository = map(context.daybook.create_empty_directory, ("dly", "copy"))
    count = round(_DLY_FILES * context.scale)
    for number in range(count):
        station, year = f"USC{number:08}", rng.randrange(1920, 2020)
        lines = (
            f"{station}{year}{month:02}{element}{rng.choice(months)}{'-9999   ' * 3}\n"
            for month in range(1, 13)
            for element in ("TMAX", "TMIN", "PRCP")
        )
        (inputs / f"{station}.dly").write_text("".join(lines))
    daybook_run = context.daybook.measure_command(repository, "import", "ghcn", inputs)
    context.daybook.create_empty_directory("dly")
    yield ReportRow(
        f"{count:,} .dly files, {count * 36 * 28:,} rows", format_duration(daybook_run.seconds)
    )
    yield check_import_memory(daybook_run)
