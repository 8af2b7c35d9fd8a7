"""Checks series, normals and trends of real stations against DuckDB and NumPy.

Daily values are read directly from NOAA's files. Hours come from `history`, which the hourly oracle
checks cell by cell, and DuckDB's time zone support converts them to local time.
"""

import csv
import io
import math
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np

binary, daily, hourly = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
db = duckdb.connect()


def run_daybook(line, *paths):
    process = subprocess.run([binary, *line.split(), *paths], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def query_daybook(line):
    return list(csv.DictReader(io.StringIO(run_daybook(f"{line} -r csv"))))


def assert_matches(line, columns, expected):
    """Compares `columns` of a command's result with `expected`, a SQL query or a list of rows."""
    expected_rows = db.sql(expected).fetchall() if isinstance(expected, str) else expected
    actual_rows = query_daybook(line)
    assert len(actual_rows) == len(expected_rows) > 0, (line, len(actual_rows), len(expected_rows))
    for row, expected_row in zip(actual_rows, expected_rows, strict=True):
        for column, value in zip(columns.split(), expected_row, strict=True):
            if isinstance(value, float):
                is_equal = math.isclose(float(row[column] or "nan"), value, abs_tol=1e-8)
            else:
                is_equal = row[column] == ("" if value is None else str(value))
            assert is_equal, (line, column, row, expected_row)


def create_months_table(days, function, max_missing):
    """`days` is a query with columns station, day and value, and one row per observed day."""
    db.sql(f"""
        CREATE OR REPLACE TABLE months AS
        WITH days AS ({days}),
        spaced AS (
            SELECT *, date_trunc('month', day)::DATE AS month,
                day(day) - 1 - lag(day(day), 1, 0)
                    OVER (PARTITION BY station, month ORDER BY day) AS gap
            FROM days)
        SELECT station, month, count(value) AS days,
            if(day(last_day(month)) - count(*) <= {max_missing} AND max(gap) < 5
                AND last_day(month) - max(day) < 5, {function}, NULL) AS value
        FROM spaced GROUP BY station, month""")


def convert_to_us(cells, to_us, to_cell):
    """Returns SQL for the shortest number in a US unit that is stored as `cells` again."""
    candidates = [f"round({to_us.format(cells)}, {digits})" for digits in range(5)]
    cases = (f"WHEN round(round({to_cell.format(x)}, 6)) = {cells} THEN {x}" for x in candidates)
    return f"CASE {' '.join(cases)} END"


def add_multi_day_totals(element, value, period):
    """Returns SQL for the days of `element`, with the totals that lie within a `period`."""
    total, count = {"PRCP": ("MDPR", "DAPR"), "SNOW": ("MDSF", "DASF")}.get(element, ("", ""))
    return f"""WITH own AS (FROM daily WHERE element = '{element}'),
        totals AS (
            SELECT station, day AS last, day - counts.number + 1 AS first, totals.number
            FROM daily totals JOIN daily counts USING (station, day)
            WHERE totals.element = '{total}' AND counts.element = '{count}'
                AND date_trunc('{period}', first) = date_trunc('{period}', last)),
        usable AS (
            FROM totals ANTI JOIN own ON own.station = totals.station
                AND day BETWEEN first AND last AND own.number > 0),
        merged AS (
            SELECT station, day, sum(number) AS number FROM (
                SELECT station, day, number FROM own UNION ALL
                SELECT station, last - back::INT, if(back = 0, number, 0)
                FROM usable, range(100) offsets(back) WHERE last - back::INT >= first)
            GROUP BY ALL)
        SELECT station, day, {value} AS value FROM merged"""


def check_months(request, table):
    assert_matches(
        f"series {request} --by month --from 1900 --to 2026",
        f"station time {table} {table}_count",
        """SELECT station, month, value, coalesce(days, 0)
        FROM (SELECT DISTINCT station FROM months)
        CROSS JOIN (SELECT range::DATE AS month
            FROM range(DATE '1900-01-01', DATE '2027-01-01', INTERVAL 1 MONTH))
        LEFT JOIN months USING (station, month) ORDER BY 1, 2""",
    )


def check_years(request, table, function):
    assert_matches(
        f"series {request} --by year --from 1900 --to 2026",
        f"station time {table} {table}_count",
        f"""SELECT station, make_date(year, 1, 1), if(count(value) = 12, {function}, NULL),
            coalesce(sum(days), 0)
        FROM (SELECT DISTINCT station FROM months) CROSS JOIN range(1900, 2027) years(year)
        LEFT JOIN (SELECT *, year(month) AS year FROM months) USING (station, year)
        GROUP BY ALL ORDER BY 1, 2""",
    )


def fit_trend(station):
    """Computes the OLS slope, with a dummy variable per month, and its standard error."""
    select = """SELECT year(month), month(month), value FROM months
        WHERE station = ? AND value IS NOT NULL"""
    years, months, values = np.array(db.execute(select, [station]).fetchall()).T
    design = np.column_stack(
        [(years - 2000 + months / 12) / 10, months[:, None] == np.unique(months)]
    )
    coefficients = np.linalg.lstsq(design, values, rcond=None)[0]
    residuals = values - design @ coefficients
    scores = {
        y: residuals[years == y].sum() / np.sqrt((years == y).sum()) for y in np.unique(years)
    }
    squares = np.array(list(scores.values())) ** 2
    rho = np.mean([scores[y] * scores[y + 1] for y in scores if y + 1 in scores]) / squares.mean()
    rho = np.clip(rho + (2 + 4 * rho) / len(scores), 0, 0.9)
    variance = squares.sum() / (len(scores) - 2) * np.linalg.inv(design.T @ design)[0, 0]
    error = math.sqrt(variance * (1 + rho) / (1 - rho))
    return station, float(coefficients[0]), error, len(scores), len(values)


def check_daily():
    csv_paths = [
        daily / "by_station/USC00051660.csv.gz",
        daily / "vintages/USC00485345/2026-07-13.csv.gz",
    ]
    dly_path = daily / "dly/USC00044997.dly"
    run_daybook("import ghcn", *csv_paths, dly_path)
    db.execute(
        """CREATE TABLE daily AS
        SELECT station, strptime(day, '%Y%m%d')::DATE AS day, element, number::INT AS number
        FROM read_csv(?, header = false, all_varchar = true,
            names = ['station', 'day', 'element', 'number', 'mflag', 'qflag', 'sflag', 'time'])
        WHERE qflag IS NULL
        UNION ALL
        SELECT line[:11], make_date(line[12:15]::INT, line[16:17]::INT, 1) + d::INT, line[18:21],
            line[22 + 8 * d:26 + 8 * d]::INT AS number
        FROM read_csv(?, header = false, auto_detect = false, columns = {line: 'VARCHAR'}),
            range(31) days(d)
        WHERE number != -9999 AND trim(line[28 + 8 * d]) = ''""",
        [[str(path) for path in csv_paths], str(dly_path)],
    )
    stations = [
        station for (station,) in db.sql("SELECT DISTINCT station FROM daily ORDER BY 1").fetchall()
    ]
    for table, options, value, function, max_missing in [
        ("tmax", "", "number / 10", "avg(value)", 10),
        (
            "tmin",
            "--units us",
            convert_to_us("number", "{} * 0.18::DOUBLE + 32", "({} - 32) / 0.18"),
            "avg(value)",
            10,
        ),
        ("prcp", "", "number / 10", "sum(value)", 0),
        (
            "snow",
            "--units us",
            convert_to_us("number", "{} / 25.4::DOUBLE", "{} * 25.4"),
            "sum(value)",
            0,
        ),
    ]:
        days = f"SELECT station, day, {value} AS value FROM daily WHERE element = '{table.upper()}'"
        assert_matches(
            f"series {table} {options} --station {stations[0]} --from 1990 --to 2019",
            f"time {table}",
            f"""SELECT range::DATE, value
            FROM range(DATE '1990-01-01', DATE '2020-01-01', INTERVAL 1 DAY)
            LEFT JOIN ({days}) ON day = range AND station = '{stations[0]}' ORDER BY 1""",
        )
        create_months_table(
            add_multi_day_totals(table.upper(), value, "year"), function, max_missing
        )
        check_years(f"{table} {options}", table, function)
        create_months_table(
            add_multi_day_totals(table.upper(), value, "month"), function, max_missing
        )
        check_months(f"{table} {options}", table)
        assert_matches(
            f"normals {table} {options}",
            f"station month {table} years first_year last_year",
            """SELECT station, month(month), if(count(*) >= 24, avg(value), NULL), count(*),
                min(year(month)), max(year(month))
            FROM months WHERE value IS NOT NULL AND year(month) BETWEEN 1991 AND 2020
            GROUP BY ALL ORDER BY 1, 2""",
        )
        assert_matches(
            f"trend {table} {options} --min-coverage 0",
            "station change_per_decade standard_error years months",
            [fit_trend(station) for station in stations],
        )


def check_hourly(file, station, year, zone):
    run_daybook("import isd", hourly / file)
    db.sql(f"SET TimeZone = '{zone}'")
    for table, quantity in [("air_temp", "value"), ("sky_ceiling_height", "nullif(value, 22000)")]:
        request = f"{table} --station {station} --tz {zone}"
        run_daybook(f"history {table} --station {station} -o hours.parquet")
        db.sql("""CREATE OR REPLACE TABLE hours AS
            SELECT station, timezone('UTC', commit_date + to_hours(hour[5:]::INT)) AS time,
                value::DOUBLE AS value
            FROM (UNPIVOT 'hours.parquet' ON COLUMNS('hour.*') INTO NAME hour VALUE value)""")
        assert_matches(
            f"series {request} --by hour --from {year} --to {year}",
            f"time {table}",
            f"""SELECT regexp_replace(
                strftime(range, '%Y-%m-%dT%H:%M:%S%z'), '([+-]..)$', '\\1:00'),
                value
            FROM range(TIMESTAMPTZ '{year - 1}-12-30 00:00Z',
                TIMESTAMPTZ '{year + 1}-01-03 00:00Z', INTERVAL 1 HOUR)
            LEFT JOIN hours ON time = range WHERE year(range) = {year} ORDER BY range""",
        )
        # The intervals between a day's hours, and across its ends, are at most six hours.
        days = f"""SELECT station, day, avg({quantity}) AS value FROM (
                SELECT *, time::DATE AS day, day::TIMESTAMPTZ AS start,
                    (day + 1)::TIMESTAMPTZ AS stop,
                    epoch(time) - epoch(lag(time) OVER (PARTITION BY day ORDER BY time)) AS step
                FROM hours)
            GROUP BY ALL
            HAVING max(step) <= 21600 AND if(epoch(max(stop)) - epoch(max(start)) = 86400,
                epoch(max(time)) - epoch(min(time)) >= 64800,
                epoch(min(time)) - epoch(max(start)) < 21600
                    AND epoch(max(stop)) - epoch(max(time)) <= 21600)"""
        assert_matches(
            f"series {request} --from {year} --to {year}",
            f"time {table}",
            f"""SELECT range::DATE, value
            FROM range(DATE '{year}-01-01', DATE '{year + 1}-01-01', INTERVAL 1 DAY)
            LEFT JOIN ({days}) ON day = range::DATE ORDER BY 1""",
        )
        create_months_table(days, "avg(value)", 10)
        check_months(request, table)
        check_years(request, table, "avg(value)")


check_daily()
check_hourly("725300-94846-2014.gz", "72530094846", 2014, "America/Chicago")
check_hourly("722874-93134-2007.gz", "72287493134", 2007, "Australia/Adelaide")
print("all results match")
