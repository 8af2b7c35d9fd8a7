"""Compares the rain reports in the current directory with DuckDB queries on the same files."""

import sys

import duckdb

db = duckdb.connect()
db.execute(
    """
    CREATE TABLE rain AS
    SELECT regexp_replace(station, '^CA0', 'CAN') AS station, strptime(day, '%Y%m%d')::DATE AS date,
        value::INT AS tenths, sflag, obs_time
    FROM read_csv(?, header = false, all_varchar = true,
        names = ['station', 'day', 'element', 'value', 'mflag', 'qflag', 'sflag', 'obs_time'])
    WHERE element = 'PRCP' AND qflag IS NULL AND value::INT >= 0
    """,
    [f"{sys.argv[1]}/*.csv.gz"],
)


def fetch_rows(query):
    return db.execute(query).fetchall()


def read_output(file, columns):
    return fetch_rows(f"SELECT {columns} FROM read_csv('{file}', all_varchar = true)")


DAYS = "SELECT station, date, tenths / 10, sflag, obs_time FROM rain"
ORDER_BY_RANK = "ORDER BY tenths DESC, date, station"
DECADES = """
    SELECT station[:2] AS code, year(date) // 10 * 10 AS decade, sum(tenths) / 10 AS mm,
        count(*) AS days, count(DISTINCT (station, year(date))) AS years,
        round(mm / days, 3), round(mm / days * 365, 1)
    FROM rain GROUP BY code, decade
"""
FROM_ELIGIBLE = (
    f"FROM ({DECADES}) WHERE days >= 1000 AND years >= 3 GROUP BY decade ORDER BY decade"
)

top = fetch_rows(f"{DAYS} {ORDER_BY_RANK} LIMIT 500")
max_by_station = fetch_rows(
    f"{DAYS} QUALIFY row_number() OVER (PARTITION BY station {ORDER_BY_RANK}) = 1 {ORDER_BY_RANK}"
)
assert read_output("listed.csv", "station, date::DATE, value::DOUBLE, sflag, obs_time") == top

for report in ["stored", "scanned"]:
    days = "station_id, date::DATE, prcp_mm::DOUBLE, sflag, obs_time"
    assert read_output(f"{report}/top_500.csv", days) == top
    assert read_output(f"{report}/top_by_station.csv", days) == max_by_station

    statistics = read_output(
        f"{report}/country_decade_stats.csv",
        """country_code, decade::INT, total_prcp_mm::DOUBLE, obs_days::INT, station_years::INT,
        mean_mm_per_day::DOUBLE, projected_annual_mm::DOUBLE""",
    )
    for actual_row, expected_row in zip(
        statistics, fetch_rows(f"{DECADES} ORDER BY code, decade"), strict=True
    ):
        assert actual_row[:5] == expected_row[:5], (actual_row, expected_row)
        # DuckDB rounds floats, so an exact half can differ in the last digit.
        assert (
            abs(actual_row[5] - expected_row[5]) < 0.0011
            and abs(actual_row[6] - expected_row[6]) < 0.11
        ), (actual_row, expected_row)

    for name, aggregate in [("rainiest", "arg_max"), ("driest", "arg_min")]:
        expected = fetch_rows(f"SELECT {aggregate}(code, mm / days) {FROM_ELIGIBLE}")
        assert read_output(f"{report}/{name}_by_decade.csv", "country_code") == expected

print(len(top), "days match")
