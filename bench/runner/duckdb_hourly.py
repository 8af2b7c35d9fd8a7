"""DuckDB on ISD: unpack the archive, apply the hourly rules in SQL, and write Parquet files."""

import csv
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from runner import duckdb_daily
from runner.fingerprints import HOURLY_TABLES, HOURS
from runner.measure import Measurement, run_command
from runner.sql import connect, quote_literal


@dataclass(frozen=True)
class _Field:
    """A value's 1-based position in its CSV column, and its range. The quality code follows it."""

    column: str
    start: int
    width: int
    min_value: int
    max_value: int
    is_tenths: bool = True


_FIELDS = {
    "air_temp": _Field("tmp", 1, 5, -932, 618),
    "dew_point_temp": _Field("dew", 1, 5, -982, 368),
    "sea_level_pressure": _Field("slp", 1, 5, 8600, 10900),
    "wind_speed": _Field("wnd", 9, 4, 0, 900),
    "visibility": _Field("vis", 1, 6, 0, 160000, is_tenths=False),
    "sky_ceiling_height": _Field("cig", 1, 5, 0, 22000, is_tenths=False),
    "wind_direction": _Field("wnd", 1, 3, 1, 360, is_tenths=False),
    "wind_gust": _Field("oc1", 1, 4, 0, 1100),
    "station_pressure": _Field("ma1", 9, 5, 4500, 10900),
    "altimeter": _Field("ma1", 1, 5, 8635, 10904),
}
_FLAGS = "('2', '3', '6', '7')"
# The oktas of each coverage code, and of each class in a GD group.
_CODE_OKTAS = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 8, NULL, 4, 4, 4, 7, 7, 7, 8, 8, 8]"
_CLASS_OKTAS = "[0, 2, 4, 7, 8, 8]"
# The value is packed into the low bits of the report's rank, so one min() selects an hour's value.
_VALUE_SPAN, _VALUE_BIAS = 2**18, 1000
# An amount's rank is its trace flag, its minutes from the hour, and this minus the amount.
_AMOUNT_SPAN = 2**12


def _format_valid_value(table: str, header: list[str]) -> str:
    """Returns SQL for the value, or NULL if it is flagged, missing or out of range."""
    field = _FIELDS[table]
    if field.column not in header:
        return "NULL::INTEGER"
    number = f"substr({field.column}, {field.start}, {field.width})::INTEGER"
    quality = f"substr({field.column}, {field.start + field.width + 1}, 1)"
    condition = f"{number} BETWEEN {field.min_value} AND {field.max_value}"
    condition += f" AND {quality} NOT IN {_FLAGS}"
    if table == "visibility":
        condition += " AND year(date) NOT IN (1901, 1902)"
    value = f"if({condition}, {number}, NULL)"
    return f"if(wind_speed = 0, 0, {value})" if table == "wind_direction" else value


def _format_cloud_cover(header: list[str]) -> str:
    """Returns SQL for the total cover, or else the largest layer unless one is flagged."""

    def format_oktas(column: str, start: int) -> str:
        return f"{_CODE_OKTAS}[substr({column}, {start}, 2)::INTEGER + 1]"

    # A flagged layer exceeds every valid one.
    layers = ["NULL::INTEGER"]
    for column in header:
        if column.startswith("ga"):
            layers.append(f"{format_oktas(column, 1)} + if({column}[4] IN {_FLAGS}, 100, 0)")
        elif column.startswith("gd"):
            oktas = f"coalesce({format_oktas(column, 3)}, {_CLASS_OKTAS}[{column}[1]::INTEGER + 1])"
            layers.append(f"{oktas} + if({column}[6] IN {_FLAGS}, 100, 0)")
    total = f"if(gf1[7] IN {_FLAGS}, NULL, {format_oktas('gf1', 1)})" if "gf1" in header else "NULL"
    largest = f"greatest({', '.join(layers)})"
    return f"coalesce({total}, if({largest} <= 8, {largest}, NULL))"


def _format_amount_rank(header: list[str]) -> str:
    """Returns SQL for the rank of the report's one-hour precipitation."""
    ranks = (
        f"""if({column}[1:2] = '01' AND {column}[4:7] <= '3050' AND {column}[11] NOT IN {_FLAGS}
                 AND NOT contains('145678IJ', {column}[9]),
               (({column}[4:9] = '0000,2')::INTEGER * 32 + distance + 1) * {_AMOUNT_SPAN}
                 - 1 - {column}[4:7]::INTEGER, NULL)"""
        for column in header
        if column.startswith("aa")
    )
    return f"coalesce({', '.join([*ranks, 'NULL::INTEGER'])})"


def _format_reports_query(header: list[str], files: list[Path]) -> str:
    """Returns a query for the accepted values of `files`, which all have `header`."""
    types = {name: "TIMESTAMP" if name == "date" else "VARCHAR" for name in header}
    values = (f"{_format_valid_value(table, header)} AS {table}" for table in _FIELDS)
    return f"""
        SELECT station, date, date_trunc('hour', date + INTERVAL 30 MINUTE) AS nearest,
               report_type IN ('FM-16', 'SAOSP') AS is_special, date > nearest AS is_after,
               NOT is_special
                 AND report_type NOT IN ('FM-12', 'SOD  ', 'SOM  ', 'NSRDB') AS is_routine,
               least(minute(date), 60 - minute(date))::INTEGER AS distance,
               is_special::INTEGER * 128 + distance * 4 + (report_type != 'FM-12')::INTEGER * 2
                 + is_after::INTEGER AS rank,
               {", ".join(values)}, {_format_cloud_cover(header)} AS cloud_cover,
               {_format_amount_rank(header)} AS amount_rank
        FROM read_csv([{", ".join(map(quote_literal, files))}], auto_detect = false, header = true,
                      quote = '"', escape = '"', strict_mode = false, columns = {types})"""


def _format_finite_value(table: str, value: str) -> str:
    """Returns SQL for `value`, or NULL if it is the code for an unlimited ceiling."""
    return f"nullif({value}, 22000)" if table == "sky_ceiling_height" else value


def _format_hour_aggregates(table: str) -> str:
    """Returns SQL for the hour's value of `table`, and the extremes of its reports."""
    if table == "wind_gust":
        return "max(wind_gust) AS wind_gust"
    if table == "precipitation":
        period_end = "min(distance) FILTER (is_routine AND NOT is_after)"
        specials = (
            "list(amount_rank) FILTER (is_special AND NOT is_after AND amount_rank IS NOT NULL)"
        )
        return f"""{_AMOUNT_SPAN} - 1 - coalesce(
                min(amount_rank) FILTER (NOT is_special AND NOT is_after),
                if({period_end} IS NULL, min(amount_rank) FILTER (NOT is_special),
                   list_min([it FOR it IN {specials} IF it // {_AMOUNT_SPAN} % 32 >= {period_end}]))
            ) % {_AMOUNT_SPAN} AS precipitation"""
    value = f"min(rank * {_VALUE_SPAN} + {table} + {_VALUE_BIAS}) % {_VALUE_SPAN} - {_VALUE_BIAS}"
    if table == "wind_direction":
        return f"nullif({value}, 0) AS wind_direction"
    finite = _format_finite_value(table, table)
    return f"{value} AS {table}, min({finite}) AS {table}_low, max({finite}) AS {table}_high"


def _format_hourly_query(directory: Path) -> str:
    """Returns a query for each table's selected value and extremes, per station and hour."""
    # Explicit columns for each header are faster than `union_by_name`, which sniffs every file.
    files_by_header = defaultdict(list)
    for path in sorted(directory.glob("*.csv")):
        with path.open() as lines:
            files_by_header[tuple(name.lower() for name in next(csv.reader(lines)))].append(path)
    reports = (_format_reports_query(list(it), files) for it, files in files_by_header.items())
    return f"""
        SELECT station, nearest::DATE AS commit_date, hour(nearest)::TINYINT AS hour,
               {", ".join(map(_format_hour_aggregates, HOURLY_TABLES))}
        FROM ({" UNION ALL ".join(reports)})
        WHERE year(nearest) = year(date) GROUP BY station, nearest"""


def _format_daily_query(table: str) -> str:
    """Returns the query that builds `table` from `hours`."""
    is_tenths = _FIELDS[table].is_tenths if table in _FIELDS else table == "precipitation"
    scale, divisor = ("({} * 0.1)::DECIMAL(9, 1)", 10) if is_tenths else ("{}", 1)
    finite = _format_finite_value(table, table)
    east, north = (f"sum({function}(radians({table})))" for function in ("sin", "cos"))
    statistics = {
        "precipitation": {
            "total": scale.format(f"sum({table})"),
            "max": scale.format(f"max({table})"),
        },
        "wind_gust": {"max": scale.format(f"max({table})")},
        "wind_direction": {
            "avg": f"""if({east} ** 2 + {north} ** 2 < 1e-18, NULL,
                          ((round(degrees(atan2({east}, {north})) * 10) + 3599) % 3600 + 1) / 10)"""
        },
    }.get(table) or {
        "avg": f"avg({finite}) / {divisor}",
        "min": scale.format(f"min({table}_low)"),
        "max": scale.format(f"max({table}_high)"),
        "median": f"median({finite}) / {divisor}",
    }
    hours = (
        scale.format(f"chosen[list_position(filled, {hour})]") + f" AS {name}"
        for hour, name in enumerate(HOURS)
    )
    return f"""
        SELECT station, commit_date, {", ".join(hours)}, {", ".join(statistics)},
               len(filled)::TINYINT AS data_points
        FROM (SELECT station, commit_date, list(hour) AS filled, list({table}) AS chosen,
                     {", ".join(f"{sql} AS {name}" for name, sql in statistics.items())}
              FROM hours WHERE {table} IS NOT NULL GROUP BY station, commit_date)"""


def measure_import(archive: Path, directory: Path) -> Measurement:
    """Times the import into `directory`, then computes the minimum Parquet size, untimed."""
    shutil.rmtree(directory, ignore_errors=True)
    unpacked = directory / "unpacked"
    unpacked.mkdir(parents=True)
    files = [directory / f"{table}.parquet" for table in HOURLY_TABLES]
    start = time.perf_counter()
    run_command(["tar", "-xzf", archive, "-C", unpacked])
    with connect() as db:
        db.execute("SET preserve_insertion_order = false")
        db.execute(f"CREATE TABLE hours AS {_format_hourly_query(unpacked)}")
        for table, file in zip(HOURLY_TABLES, files, strict=True):
            db.execute(
                f"COPY ({_format_daily_query(table)}) TO {quote_literal(file)} (COMPRESSION zstd)"
            )
    seconds = time.perf_counter() - start
    shutil.rmtree(unpacked)

    orders, temp_path = list(duckdb_daily.SORT_ORDERS.values()), directory / "sorted.parquet"
    size = sum(
        duckdb_daily.measure_min_parquet_size(quote_literal(file), orders, temp_path)
        for file in files
    )
    fingerprint = " ".join(
        shape.fingerprint_files([file])
        for shape, file in zip(HOURLY_TABLES.values(), files, strict=True)
    )
    return Measurement("DuckDB", seconds, size=size, fingerprint=fingerprint)
