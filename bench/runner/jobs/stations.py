"""Station search."""

from collections.abc import Iterator
from pathlib import Path

from runner import duckdb_daily
from runner.context import BenchmarkContext, job
from runner.fingerprints import Shape, require_equal
from runner.report import ReportRow, check_speedup
from runner.sql import connect, quote_literal
from runner.workloads import Workload

_NEAR = (-33.9, 151.2)
_DISTANCE = """2 * 6371.0088 * asin(sqrt(sin(radians(latitude - ({0})) / 2) ** 2
    + cos(radians(latitude)) * cos(radians({0})) * sin(radians(longitude - ({1})) / 2) ** 2))
    """.format(*_NEAR)


@job("wide", "deep")
def stations(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    station_list = quote_literal(_write_station_list(context, workload))
    first, last = workload.years[-30:][0], workload.years[-1]
    days = f"(DATE '{last}-12-31' - DATE '{first}-01-01' + 1)"
    coverage_query = """SELECT station, min(commit_date) AS first_day, max(commit_date) AS last_day,
        count(*) AS days FROM tmax WHERE value IS NOT NULL {} GROUP BY station"""
    recent = coverage_query.format(f"AND commit_date >= '{first}-01-01'")
    near = f"--near {_NEAR[0]},{_NEAR[1]}"
    searches = {
        "every station's coverage": (
            "--has tmax",
            f"FROM {station_list} JOIN ({coverage_query.format('')}) USING (station)"
            " ORDER BY station",
            ("station", "latitude", "first_day", "last_day", "days"),
        ),
        "the ten nearest with 80% of the days": (
            f"{near} --has tmax --from {first} --to {last} --min-coverage 80",
            f"""SELECT *, round({_DISTANCE}, 2) AS distance_km
                FROM {station_list} JOIN ({recent}) USING (station)
                WHERE days * 100 >= 80 * {days} ORDER BY {_DISTANCE}, station LIMIT 10""",
            ("station", "distance_km", "days"),
        ),
        "the ten nearest": (
            near,
            f"""SELECT *, round({_DISTANCE}, 2) AS distance_km FROM {station_list}
                ORDER BY {_DISTANCE}, station LIMIT 10""",
            ("station", "distance_km"),
        ),
    }
    repository = context.daybook.get_repository(workload)
    for metric, (options, select, columns) in searches.items():
        shape = Shape(columns, ordered=True)
        daybook_run = context.daybook.measure_commands(
            repository, [["stations", *options.split()]], shape
        )
        duckdb = context.peers.measure_duckdb_queries(workload, [select], shape)
        require_equal([daybook_run, *duckdb])
        yield check_speedup(daybook_run, duckdb, 1, f"{metric}, as a command")


def _write_station_list(context: BenchmarkContext, workload: Workload) -> Path:
    """Writes the stations that have data to Parquet, untimed, from the workload's files."""
    file = context.peers.directory / f"{workload.name}-stations.parquet"
    if not file.exists():
        list_path = workload.directory / "ghcnd-stations.txt"
        observations = duckdb_daily.format_read_csv(workload.files)
        with connect() as db:
            db.execute(f"""COPY (
                SELECT line[:11] AS station, trim(line[42:71]) AS name, line[:2] AS country,
                       line[13:20]::DOUBLE AS latitude, line[22:30]::DOUBLE AS longitude,
                       line[32:37]::DOUBLE AS elevation
                FROM read_csv({quote_literal(list_path)}, header = false,
                              delim = '\t', quote = '', columns = {{line: 'VARCHAR'}})
                WHERE station IN (SELECT station FROM {observations})
                ) TO {quote_literal(file)}""")
    return file
