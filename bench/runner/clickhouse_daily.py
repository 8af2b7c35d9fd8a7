"""ClickHouse, in process, on GHCN-Daily."""

import shutil
import time
from pathlib import Path

import pyarrow as pa
from chdb.session import Session

from runner.fingerprints import Shape
from runner.measure import Measurement, time_function
from runner.sql import quote_literal
from runner.workloads import Workload

_LABEL = "ClickHouse"
_FILE_COLUMNS = """station String, day String, element String, number Int32,
    mflag String, qflag String, sflag String, obs_time String"""
_FLAGS = ("mflag", "qflag", "sflag", "obs_time")


def measure_import(workload: Workload, directory: Path) -> Measurement:
    """Loads a table per element, sorted by station and day, and merges it into one part."""
    shutil.rmtree(directory, ignore_errors=True)
    files = quote_literal(workload.directory / "*.csv.gz")
    start = time.perf_counter()
    with Session(str(directory)) as session:
        session.query("CREATE DATABASE weather")
        for table in workload.tables:
            session.query(f"""
                CREATE TABLE weather.{table} (
                    station LowCardinality(String),
                    commit_date Date32 CODEC(DoubleDelta, ZSTD),
                    value Nullable(Decimal(9, 1)) CODEC(ZSTD),
                    flagged_value Nullable(Decimal(9, 1)) CODEC(ZSTD),
                    {", ".join(f"{flag} LowCardinality(Nullable(String))" for flag in _FLAGS)}
                ) ENGINE = MergeTree ORDER BY (station, commit_date)""")
            session.query(f"""
                INSERT INTO weather.{table}
                SELECT station, toDate32(day),
                       if(qflag = '', toDecimal64(number, 1) / 10, NULL),
                       if(qflag = '', NULL, toDecimal64(number, 1) / 10),
                       {", ".join(f"nullIf({flag}, '')" for flag in _FLAGS)}
                FROM file({files}, CSV, {quote_literal(_FILE_COLUMNS)})
                WHERE element = '{table.upper()}'""")
            session.query(f"OPTIMIZE TABLE weather.{table} FINAL")
        seconds = time.perf_counter() - start
        sizes = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'weather'"
        return Measurement(_LABEL, seconds, size=int(str(session.query(sizes, "CSV"))))


def measure_query(directory: Path, statement: str, shape: Shape, repeats: int) -> Measurement:
    """Times from sending the query to its last row, fetched as Arrow."""
    with Session(str(directory)) as session:
        session.query("USE weather")
        session.query("SET output_format_arrow_compression_method = 'none'")

        def run_query() -> pa.Table:
            return pa.ipc.open_file(session.query(statement, "Arrow").bytes()).read_all()

        seconds, table = time_function(run_query, repeats)
    return Measurement(_LABEL, seconds, fingerprint=shape.fingerprint_tables([table]))
