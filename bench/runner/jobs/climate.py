"""Series, normals and trends, of one station and of all."""

from collections.abc import Iterator

from runner.context import BenchmarkContext, job
from runner.fingerprints import Shape, require_equal
from runner.report import ReportRow, check_speedup, report_command_overhead
from runner.workloads import Workload


def _format_months_cte(where: str) -> str:
    """Returns SQL for Daybook's monthly means. A bitmask of days avoids a window for the gaps."""
    return f"""months AS (
        SELECT station, month, days, if(
            bit_count(missing) <= 10
            AND missing & (missing >> 1) & (missing >> 2) & (missing >> 3) & (missing >> 4) = 0,
            mean, NULL) AS mean
        FROM (
            SELECT station, date_trunc('month', commit_date)::DATE AS month,
                count(value) AS days, avg(value) AS mean,
                bit_or(if(value IS NULL, 0, 1 << (day(commit_date) - 1))) AS present,
                (1 << day(last_day(month))) - 1 - present AS missing
            FROM tmax WHERE {where} GROUP BY 1, 2))"""


def _compare_with_duckdb(
    context: BenchmarkContext,
    workload: Workload,
    metric: str,
    command: list[str],
    select: str,
    shape: Shape,
) -> Iterator[ReportRow]:
    daybook_run = context.daybook.measure_query(workload, command, [command], shape)
    duckdb = context.peers.measure_duckdb_queries(workload, [select], shape)
    require_equal([daybook_run.in_process, *duckdb])
    yield check_speedup(daybook_run.in_process, duckdb, 1, metric)
    yield report_command_overhead(daybook_run)


def _list_station_filters(workload: Workload) -> list[tuple[str, list[str], str]]:
    """Returns the label, Daybook options and DuckDB predicate of each station filter."""
    station = workload.station
    return [
        ("one station", ["--station", station], f"station = '{station}'"),
        ("all stations", [], "true"),
    ]


@job("wide", "deep")
def series(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    station, first, last = workload.station, workload.years[0], workload.years[-1]
    range_options = ["--from", str(first), "--to", str(last)]
    axis = f"range(DATE '{first}-01-01', DATE '{last + 1}-01-01', INTERVAL 1 {{}})"
    select = f"""SELECT '{station}' AS station, range::DATE AS time, value AS tmax
        FROM {axis.format("DAY")} LEFT JOIN (FROM tmax WHERE station = '{station}')
        ON commit_date = range::DATE ORDER BY time"""
    command = ["series", "tmax", "--station", station, *range_options]
    shape = Shape(("station", "time", "tmax"), ordered=True)
    yield from _compare_with_duckdb(context, workload, "one station by day", command, select, shape)

    for label, options, where in _list_station_filters(workload):
        select = f"""WITH {_format_months_cte(where)}
            SELECT station, month AS time, mean AS tmax, coalesce(days, 0) AS tmax_count
            FROM (SELECT DISTINCT station FROM months)
            CROSS JOIN (SELECT range::DATE AS month FROM {axis.format("MONTH")})
            LEFT JOIN months USING (station, month) ORDER BY station, time"""
        command = ["series", "tmax", "--by", "month", *options, *range_options]
        shape = Shape(("station", "time", "tmax", "tmax_count"), ordered=True)
        yield from _compare_with_duckdb(
            context, workload, f"{label} by month", command, select, shape
        )


@job("wide", "deep")
def normals(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    years = [year for year in workload.years if 1991 <= year <= 2020] or workload.years
    period = f"commit_date BETWEEN '{years[0]}-01-01' AND '{years[-1]}-12-31'"
    for label, options, where in _list_station_filters(workload):
        select = f"""WITH {_format_months_cte(f"{where} AND {period}")}
            SELECT station, number AS month, tmax, coalesce(years, 0) AS years,
                first_year, last_year
            FROM (SELECT DISTINCT station FROM months) CROSS JOIN range(1, 13) numbers(number)
            LEFT JOIN (
                SELECT station, month(month) AS number, count(*) AS years,
                    if(years * 5 >= {len(years) * 4}, avg(mean), NULL) AS tmax,
                    min(year(month)) AS first_year, max(year(month)) AS last_year
                FROM months WHERE mean IS NOT NULL GROUP BY 1, 2) USING (station, number)
            ORDER BY station, number"""
        command = ["normals", "tmax", *options, "--from", str(years[0]), "--to", str(years[-1])]
        columns = ("station", "month", "tmax", "years", "first_year", "last_year")
        yield from _compare_with_duckdb(
            context, workload, label, command, select, Shape(columns, ordered=True)
        )


@job("wide", "decade", "deep")
def trend(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """`wide` has one year, so it yields only coverage; `decade` has the same row count."""
    for label, options, where in _list_station_filters(workload):
        select = f"""WITH {_format_months_cte(where)},
            centred AS (
                SELECT station, month, mean - avg(mean) OVER alike AS y,
                    (year(month) - avg(year(month)) OVER alike) / 10 AS x
                FROM months WHERE mean IS NOT NULL
                WINDOW alike AS (PARTITION BY station, month(month))),
            annual AS (
                SELECT station, year(month) AS year, count(*) AS n,
                    min(month) AS first, max(month) AS last,
                    sum(x) AS x_sum, sum(y) AS y_sum, sum(x * x) AS xx, sum(x * y) AS xy
                FROM centred GROUP BY ALL),
            scores AS (
                SELECT *, sum(xy) OVER own / sum(xx) OVER own AS slope,
                    (y_sum - slope * x_sum) / sqrt(n) AS score
                FROM annual WINDOW own AS (PARTITION BY station)),
            fits AS (
                SELECT station, any_value(slope) AS slope, count(*) AS years, sum(n) AS months,
                    date_diff('month', min(first), max(last)) + 1 AS span,
                    years >= 10 AND 2 * months >= span AS enough,
                    sum(score * score) / (years - 2) / sum(xx) AS variance,
                    coalesce(avg(score * before) / avg(score * score), 0) AS measured,
                    least(greatest(measured + (2 + 4 * measured) / years, 0), 0.9) AS rho
                FROM scores
                LEFT JOIN (SELECT station, year + 1 AS year, score AS before FROM scores)
                USING (station, year) GROUP BY station)
            SELECT station, if(enough, slope, NULL) AS change_per_decade,
                if(enough, sqrt(variance * (1 + rho) / (1 - rho)), NULL) AS standard_error,
                coalesce(years, 0) AS years, coalesce(fits.months, 0) AS months
            FROM (SELECT DISTINCT station FROM months) LEFT JOIN fits USING (station)
            ORDER BY station"""
        command = ["trend", "tmax", "--keep-sparse", *options]
        columns = ("station", "change_per_decade", "standard_error", "years", "months")
        yield from _compare_with_duckdb(
            context, workload, label, command, select, Shape(columns, ordered=True)
        )
