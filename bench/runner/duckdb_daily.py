"""DuckDB on GHCN-Daily, and queries on any DuckDB database."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from runner.fingerprints import DAILY_ROWS, Shape
from runner.measure import Measurement, time_function
from runner.sql import connect, quote_literal
from runner.workloads import Workload

SORT_ORDERS = {"by day": "commit_date, station", "by station": "station, commit_date"}


def format_read_csv(files: Sequence[Path]) -> str:
    """Returns a `read_csv` call over by-year files, with format detection disabled."""
    return f"""read_csv([{", ".join(map(quote_literal, files))}],
        auto_detect = false, header = false, quote = '', escape = '', dateformat = '%Y%m%d',
        columns = {{station: 'VARCHAR', commit_date: 'DATE', element: 'VARCHAR', number: 'INTEGER',
                   mflag: 'VARCHAR', qflag: 'VARCHAR', sflag: 'VARCHAR', obs_time: 'VARCHAR'}})"""


def measure_import(workload: Workload, order: str, database: Path) -> Measurement:
    """Times the fastest import, into one table, then builds the fastest layout for queries.

    That layout has a sorted table per element, like Daybook's. Building it is not timed.
    """
    staging, temp_path = database.with_suffix(".staging"), database.with_suffix(".unfinished")
    temp_path.unlink(missing_ok=True)
    # The files are in day order already.
    sort = "" if order == "by day" else f"ORDER BY element, {SORT_ORDERS[order]}"

    def time_import() -> float:
        staging.unlink(missing_ok=True)
        start = time.perf_counter()
        with connect(staging) as db:
            db.execute("SET preserve_insertion_order = " + ("true" if sort else "false"))
            source = format_read_csv(workload.files)
            db.execute(f"CREATE TABLE observations AS FROM {source} {sort}")
        return time.perf_counter() - start

    # The import in day order is the faster, and so sets the target.
    seconds = statistics.median(time_import() for _ in range(1 if sort else 3))

    with connect(temp_path) as db:
        db.execute(f"ATTACH {quote_literal(staging)} AS staging (READ_ONLY)")
        for element in workload.tables:
            db.execute(f"""
                CREATE TABLE {element} AS
                SELECT station, commit_date,
                       if(qflag IS NULL, number * 0.1, NULL)::DECIMAL(9, 1) AS value,
                       if(qflag IS NULL, NULL, number * 0.1)::DECIMAL(9, 1) AS flagged_value,
                       mflag, qflag, sflag, obs_time
                FROM staging.observations WHERE element = '{element.upper()}'
                ORDER BY {SORT_ORDERS[order]}""")
        fingerprint = DAILY_ROWS.fingerprint_sources(db, workload.tables)
    staging.unlink()
    temp_path.rename(database)
    return Measurement(
        f"DuckDB {order}", seconds, size=database.stat().st_size, fingerprint=fingerprint
    )


def measure_queries(
    label: str, database: Path | None, statements: Sequence[str], shape: Shape, repeats: int
) -> Measurement:
    """Times from opening the database to the last row, fetched as Arrow."""

    def run_queries() -> list[pa.Table]:
        with connect(database, read_only=database is not None) as db:
            return [db.sql(statement).to_arrow_table() for statement in statements]

    seconds, tables = time_function(run_queries, repeats)
    return Measurement(label, seconds, fingerprint=shape.fingerprint_tables(tables))


def measure_min_parquet_size(source: str, orders: Sequence[str], temp_path: Path) -> int:
    """Returns the minimum size of `source` as zstd Parquet, over `orders` and format versions."""
    sizes = []
    with connect() as db:
        db.execute(f"CREATE TABLE source AS FROM {source}")
        for order in orders:
            for version in ("V1", "V2"):
                db.execute(f"""COPY (FROM source ORDER BY {order}) TO {quote_literal(temp_path)}
                    (FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION {version})""")
                sizes.append(temp_path.stat().st_size)
    temp_path.unlink()
    return min(sizes)
