"""Compares `daybook stations` with DuckDB on real NOAA files. Run in an empty directory."""

import shlex
import subprocess
import sys

import duckdb

daybook, data = sys.argv[1:]
daily, daily_list = f"{data}/ghcn/2017-10", f"{data}/ghcn/meta/stations-128024.csv.gz"
isd_list, ghcnh_list = f"{data}/isd/isd-history.csv", f"{data}/ghcnh/ghcnh-station-list.csv"
german_list = f"{data}/ghcn/meta/ghcnd-stations-slice-germany-2024.txt"
inventory = f"{data}/ghcn/meta/ghcnd-inventory-slice-germany-2024.txt"
subprocess.run([daybook, "import", "ghcn", daily, daily_list], check=True, capture_output=True)

db = duckdb.connect()
db.execute(f"""
    -- Uses the chord between two unit vectors, independently of Daybook's haversine formula.
    CREATE MACRO unit(lat, lon) AS [cos(radians(lat)) * cos(radians(lon)),
                                    cos(radians(lat)) * sin(radians(lon)), sin(radians(lat))];
    CREATE MACRO km(a, b, c, d) AS 2 * 6371.0088 * asin(list_distance(unit(a, b), unit(c, d)) / 2);
    CREATE MACRO current_id(id) AS regexp_replace(id, '^CA0', 'CAN');
    CREATE TABLE rows AS
        SELECT current_id(column0) AS station, strptime(column1, '%Y%m%d')::DATE AS day,
               column2 AS element, column5 IS NULL AS passed
        FROM read_csv('{daily}/*.gz', header = false, all_varchar = true);
    CREATE TABLE stations AS
        SELECT current_id(id) AS station, name, latitude AS lat, longitude AS lon
        FROM '{daily_list}' WHERE current_id(id) IN (SELECT station FROM rows);
    CREATE MACRO covered(element_code, since, until) AS TABLE
        SELECT station, min(day) AS first_day, max(day) AS last_day, count(*) AS days
        FROM rows WHERE element = element_code AND passed AND day(day) BETWEEN since AND until
        GROUP BY station;
    CREATE TABLE isd AS FROM read_csv('{isd_list}', all_varchar = true);
    CREATE TABLE ghcnh AS FROM read_csv('{ghcnh_list}', all_varchar = true);
""")
match_count = 0


def assert_matches(options, select):
    subprocess.run([daybook, "stations", *shlex.split(options), "-o", "actual.parquet"], check=True)
    expected = db.sql(select)
    actual = db.sql(f"SELECT {', '.join(expected.columns)} FROM 'actual.parquet'").fetchall()
    expected = expected.fetchall()
    assert len(actual) == len(expected) > 2, (options, len(actual), len(expected))
    for actual_row, expected_row in zip(actual, expected, strict=True):
        assert actual_row == expected_row, (options, actual_row, expected_row)
    global match_count
    match_count += 1


assert_matches(
    "--has prcp",
    """SELECT *, days * 1000 // 31 / 10 AS coverage FROM covered('PRCP', 1, 31) ORDER BY station""",
)
assert_matches(
    "--near -33.9,151.2 -n 25 --has tmax --from 2017-10-05 --to 2017-10-24 --min-coverage 95",
    """SELECT station, days, round(km(lat, lon, -33.9, 151.2), 2) AS distance_km
       FROM stations JOIN covered('TMAX', 5, 24) USING (station) WHERE days >= 19
       ORDER BY km(lat, lon, -33.9, 151.2), station LIMIT 25""",
)
assert_matches(
    "--near -17,-179.9 --within 3000",
    """SELECT station, round(km(lat, lon, -17, -179.9), 2) AS distance_km FROM stations
       WHERE km(lat, lon, -17, -179.9) <= 3000 ORDER BY km(lat, lon, -17, -179.9), station""",
)
assert_matches(
    "--country canada --has tmin --min-coverage 100",
    """SELECT station FROM covered('TMIN', 1, 31) WHERE station LIKE 'CA%' AND days = 31
       ORDER BY station""",
)
assert_matches(
    f"--name Montréal --source '{daily_list}'",
    f"""SELECT current_id(id) AS station, name FROM '{daily_list}'
        WHERE strip_accents(name) ILIKE '%montreal%' ORDER BY station""",
)
assert_matches(
    f"--has tmax --from 1991 --to 2020 --min-coverage 50 --source '{german_list}' '{inventory}'",
    f"""SELECT line[:11] AS station, line[37:40]::INT AS first_year, line[42:45]::INT AS last_year,
               (make_date(least(last_year, 2020), 12, 31)
                - make_date(greatest(first_year, 1991), 1, 1) + 1) * 1000 // 10958 / 10
               AS max_coverage
        FROM read_csv('{inventory}', header = false, columns = {{line: 'VARCHAR'}})
        WHERE line[32:35] = 'TMAX' AND max_coverage >= 50 ORDER BY station""",
)
# A few listed coordinates have lost their sign, so take only the signs from Daybook.
command = [daybook, "stations", "--source", isd_list, ghcnh_list, "-o", "signs.parquet"]
subprocess.run(command, check=True)
db.execute("""
    UPDATE isd SET LAT = abs(LAT::DOUBLE) * sign(s.latitude),
                   LON = abs(LON::DOUBLE) * sign(s.longitude)
    FROM 'signs.parquet' s WHERE s.station = USAF || WBAN AND s.latitude IS NOT NULL;
    UPDATE ghcnh SET LATITUDE = abs(ghcnh.LATITUDE::DOUBLE) * sign(s.latitude),
                     LONGITUDE = abs(ghcnh.LONGITUDE::DOUBLE) * sign(s.longitude)
    FROM 'signs.parquet' s WHERE s.station = GHCN_ID AND s.latitude IS NOT NULL;
""")
assert_matches(
    f"--archive isd --source '{isd_list}' '{ghcnh_list}'",
    """WITH old AS (
           SELECT USAF || WBAN AS station, LAT::DOUBLE AS lat, LON::DOUBLE AS lon,
                  unnest(['1' || nullif(WBAN, '99999'), '2' || ICAO,
                          if(USAF[6] = '0', '3' || USAF[:5], NULL),
                          '4' || nullif(USAF, '999999')]) AS key
           FROM isd WHERE NOT (lat::DOUBLE = 0 AND lon::DOUBLE = 0)),
       new AS (
           SELECT GHCN_ID AS id, LATITUDE::DOUBLE AS lat, LONGITUDE::DOUBLE AS lon,
                  unnest([CASE id[3] WHEN 'W' THEN '1' || id[7:] WHEN 'I' THEN '2' || id[8:]
                                     WHEN 'M' THEN '3' || id[7:] WHEN 'A' THEN '4' || id[6:] END,
                          '2' || ICAO, '3' || lpad(WMO_ID, 5, '0')]) AS key
           FROM ghcnh),
       pairs AS (
           SELECT station, id, key, km(old.lat, old.lon, new.lat, new.lon) AS distance_km
           FROM old JOIN new USING (key) WHERE distance_km <= 10
           QUALIFY row_number()
               OVER (PARTITION BY station ORDER BY key, round(distance_km, 9), id) = 1)
       SELECT USAF || WBAN AS station, id AS ghcnh, round(distance_km, 2) AS ghcnh_km
       FROM isd LEFT JOIN pairs ON station = USAF || WBAN ORDER BY 1""",
)
print(match_count, "searches match")
