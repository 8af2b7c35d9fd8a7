"""Import time, memory and repository size."""

import gzip
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from runner import duckdb_daily
from runner.context import BenchmarkContext, job
from runner.fingerprints import DAILY_ROWS, ELEMENTS, HOURLY_TABLES, require_equal
from runner.measure import Measurement, measure_program
from runner.report import (
    ReportRow,
    check_import_memory,
    check_size_ratio,
    check_speedup,
    check_time_ratio,
    format_size,
)
from runner.workloads import Workload


@job()
def import_hourly(context: BenchmarkContext) -> Iterator[ReportRow]:
    workload = context.get_workload("hourly")
    daybook_run = context.daybook.measure_median_import(workload)
    repository = context.daybook.get_repository(workload)
    fingerprint = " ".join(
        context.daybook.fingerprint_export(repository, [table], shape)
        for table, shape in HOURLY_TABLES.items()
    )
    duckdb = context.peers.measure_duckdb_hourly_import(workload)
    require_equal([replace(daybook_run, fingerprint=fingerprint), duckdb])
    yield check_speedup(daybook_run, [duckdb], 10)
    inflate_run = measure_program(
        "only inflating", [context.daybook.tool, "inflate", *workload.files]
    )
    yield check_time_ratio(daybook_run, inflate_run, 1.5, "time")
    yield check_import_memory(daybook_run)
    yield check_size_ratio(daybook_run.size, "Parquet", duckdb.size, 0.75)


@job("wide", "deep")
def import_(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    daybook_run = context.daybook.measure_median_import(workload)
    fingerprint = context.daybook.fingerprint_export(
        context.daybook.get_repository(workload), ELEMENTS, DAILY_ROWS
    )
    duckdb = context.peers.measure_duckdb_imports(workload)
    require_equal([replace(daybook_run, fingerprint=fingerprint), *duckdb])
    yield check_speedup(daybook_run, duckdb, 4)
    yield check_import_memory(daybook_run)
    doltlite = context.peers.measure_doltlite_import(workload)
    yield check_speedup(daybook_run, [doltlite], None)
    sizes = "; ".join(f"{peer.label} {format_size(peer.size)}" for peer in [*duckdb, doltlite])
    yield ReportRow("size", format_size(daybook_run.size), sizes)


def _measure_parquet_size(files: list[Path], temp_path: Path) -> Measurement:
    orders = [f"element, {order}" for order in duckdb_daily.SORT_ORDERS.values()]
    orders.append("station, element, commit_date")
    return Measurement(
        "Parquet",
        size=duckdb_daily.measure_min_parquet_size(
            duckdb_daily.format_read_csv(files), orders, temp_path
        ),
    )


@job()
def size_real(context: BenchmarkContext) -> Iterator[ReportRow]:
    workload = Workload("real", "ghcn", context.get_real_data_path("ghcn/2017-10"))
    row_count = sum(gzip.decompress(file.read_bytes()).count(b"\n") for file in workload.files)
    bytes_per_row = context.daybook.measure_import(workload).size / row_count
    function = partial(
        _measure_parquet_size, workload.files, context.peers.directory / "real.parquet"
    )
    parquet = context.peers.measure("parquet real", function, once=True).size / row_count
    ratio = f"{bytes_per_row / parquet:.2f}x the size"
    yield ReportRow(
        "bytes a row",
        f"{bytes_per_row:.3f}",
        f"Parquet {parquet:.3f}",
        ratio,
        "≤ 0.85",
        bytes_per_row <= 0.85,
    )


@job()
def size_station(context: BenchmarkContext) -> Iterator[ReportRow]:
    file = context.get_real_data_path("ghcn/dly/USC00044997.dly")
    daybook_run = context.daybook.measure_import(Workload("station", "ghcn", file))
    yield check_size_ratio(daybook_run.size, "the .dly file", file.stat().st_size, 1.5)
