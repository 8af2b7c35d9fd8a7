"""Queries."""

from collections.abc import Iterator
from dataclasses import replace

from runner import doltlite_daily, duckdb_daily
from runner.context import BenchmarkContext, job
from runner.fingerprints import DAILY_COLUMNS, DAILY_ROWS, ELEMENTS, Shape, require_equal
from runner.measure import Command, measure_program
from runner.report import ReportRow, check_speedup, check_sql_overhead, report_command_overhead
from runner.workloads import Workload

_TOP_K_SHAPE = Shape(("station", "date", "value"), ordered=True)


@job("wide")
def day(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    date, shape = f"{workload.years[-1]}-07-01", Shape(("station", *DAILY_COLUMNS), ordered=True)
    commands = [["show", table, date] for table in ELEMENTS]
    daybook_run = context.daybook.measure_query(
        workload, ["show", date, *ELEMENTS], commands, shape
    )
    # Both layouts store a day's rows in station order, which DuckDB preserves.
    selects = [
        f"SELECT * EXCLUDE commit_date FROM {t} WHERE commit_date = '{date}'" for t in ELEMENTS
    ]
    duckdb = context.peers.measure_duckdb_queries(workload, selects, shape)
    commit = context.peers.get_doltlite_commit(workload, date)
    selects = [
        f"SELECT station, {doltlite_daily.format_select_list()} FROM dolt_at_{t}('{commit}')"
        for t in ELEMENTS
    ]
    doltlite = context.peers.measure_doltlite_queries(workload, selects, shape)
    require_equal([daybook_run.in_process, *duckdb, doltlite])
    yield check_speedup(daybook_run.in_process, duckdb, 4)
    yield check_speedup(daybook_run.in_process, [doltlite], None)
    yield report_command_overhead(daybook_run)


@job("wide")
def diff(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    dates = [f"{workload.years[-1]}-07-0{day}" for day in (1, 2)]
    sides = [f"{side}_{column}" for side in ("from", "to") for column in DAILY_COLUMNS]
    shape, command = Shape(("diff_type", "station", *sides)), ["diff", *dates, "tmax"]
    daybook_run = context.daybook.measure_query(workload, command, [command], shape)
    old, new = (context.peers.get_doltlite_commit(workload, date) for date in dates)
    select = f"""SELECT diff_type, coalesce(to_station, from_station) AS station,
        {doltlite_daily.format_select_list("from_")}, {doltlite_daily.format_select_list("to_")}
        FROM dolt_diff_tmax('{old}', '{new}')"""
    doltlite = context.peers.measure_doltlite_queries(workload, [select], shape)
    require_equal([daybook_run.in_process, doltlite])
    yield check_speedup(daybook_run.in_process, [doltlite], 10)
    yield report_command_overhead(daybook_run)


@job("wide", "deep")
def history(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    station = workload.station
    command = ["history", "tmax", "--station", station]
    daybook_run = context.daybook.measure_query(workload, command, [command], DAILY_ROWS)
    select = f"FROM tmax WHERE station = '{station}'"
    by_day, by_station = context.peers.measure_duckdb_queries(workload, [select], DAILY_ROWS)
    select = f"""SELECT station, {doltlite_daily.format_select_list()}, commit_hash,
        substr(commit_date, 1, 10) AS commit_date
        FROM dolt_history_tmax WHERE station = '{station}'"""
    doltlite = context.peers.measure_doltlite_queries(workload, [select], DAILY_ROWS)
    require_equal([daybook_run.in_process, by_day, by_station, doltlite])
    if workload.name == "wide":
        yield check_speedup(daybook_run.in_process, [by_day, by_station, doltlite], 2)
    else:
        yield check_speedup(daybook_run.in_process, [doltlite], 10)
        yield check_speedup(daybook_run.in_process, [by_day], 2)
        yield check_speedup(daybook_run.in_process, [by_station], None)
    yield report_command_overhead(daybook_run)


@job("deep")
def log(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    shape = Shape(["commit_date"], ordered=True)
    daybook_run = context.daybook.measure_query(workload, ["log"], [["log"]], shape)
    select = """SELECT commit_hash, message AS commit_date FROM dolt_log
        WHERE message != 'Initialize data repository'"""
    doltlite = context.peers.measure_doltlite_queries(workload, [select], shape)
    require_equal([daybook_run.in_process, doltlite])
    yield check_speedup(daybook_run.in_process, [doltlite], 5)
    yield report_command_overhead(daybook_run)


@job("wide", "deep")
def top(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    command = ["top", "prcp", "-n", "500"]
    daybook_run = context.daybook.measure_query(workload, command, [command], _TOP_K_SHAPE)
    select = """SELECT station, commit_date AS date, value, mflag, sflag FROM prcp
        WHERE value >= 0 ORDER BY value DESC, date, station LIMIT 500"""
    duckdb = context.peers.measure_duckdb_queries(workload, [select], _TOP_K_SHAPE)
    require_equal([daybook_run.in_process, *duckdb])
    yield check_speedup(daybook_run.in_process, duckdb, 5)
    yield report_command_overhead(daybook_run)


@job("wide")
def scan(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    select = f"""SELECT station, commit_date AS date, number / 10 AS value, mflag, sflag
        FROM {duckdb_daily.format_read_csv(workload.files)}
        WHERE element = 'PRCP' AND qflag IS NULL AND number >= 0
        ORDER BY number DESC, date, station LIMIT 500"""
    duckdb = context.peers.measure_duckdb_scan(select, _TOP_K_SHAPE)
    file = context.daybook.create_empty_directory("results") / "rainiest.csv"
    command: Command = [
        context.daybook.binary,
        "rainiest",
        "-n",
        "500",
        "-r",
        "csv",
        "--scan",
        *workload.files,
    ]
    daybook_run = measure_program("Daybook", command, file, repeats=1)
    require_equal(
        [replace(daybook_run, fingerprint=_TOP_K_SHAPE.fingerprint_files([file])), duckdb]
    )
    yield check_speedup(daybook_run, [duckdb], 2.5)


@job("wide", "deep")
def sql_mean(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    select = """SELECT date_part('year', commit_date) AS year, avg(value) AS mean
        FROM {} GROUP BY 1 ORDER BY 1"""
    shape = Shape(("year", "mean"), ordered=True)
    command = ["sql", "-q", select.format("dolt_history_tmax")]
    daybook_run = context.daybook.measure_commands(
        context.daybook.get_repository(workload), [command], shape
    )
    duckdb = context.peers.measure_duckdb_queries(workload, [select.format("tmax")], shape)
    require_equal([daybook_run, *duckdb])
    yield check_speedup(daybook_run, duckdb, 1, "time, as a command")


@job("wide", "deep")
def sql_station(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    select = f"SELECT * FROM dolt_history_tmax WHERE station = '{workload.station}'"
    commands = [["sql", "-q", select], ["history", "tmax", "--station", workload.station]]
    repository = context.daybook.get_repository(workload)
    sql, history = (
        context.daybook.measure_commands(repository, [command], DAILY_ROWS) for command in commands
    )
    yield check_sql_overhead(sql, history)
