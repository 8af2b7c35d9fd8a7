"""DoltLite on GHCN-Daily: a table per element, keyed by station, and a commit per day."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa

from runner import duckdb_daily
from runner.fingerprints import ELEMENTS, Shape
from runner.measure import Measurement, time_function
from runner.sql import connect

# When imported first, DoltLite replaces the engine behind sqlite3. It records that in the
# environment, which would make child processes use plain SQLite.
with patch.dict(os.environ):
    import doltlite  # noqa: F401, I001
    import sqlite3

Row = tuple[Any, ...]

# Integer tenths are DoltLite's smallest and fastest representation of these values.
_COLUMNS = """station TEXT PRIMARY KEY, value INTEGER, flagged_value INTEGER,
    mflag TEXT, qflag TEXT, sflag TEXT, obs_time TEXT"""


def format_select_list(prefix: str = "") -> str:
    """Returns the select list of the non-key columns, with tenths converted to whole units."""
    numbers = [f"{prefix}{name} / 10.0 AS {prefix}{name}" for name in ("value", "flagged_value")]
    return ", ".join(numbers + [prefix + name for name in ("mflag", "qflag", "sflag", "obs_time")])


def _iter_parsed_rows(files: Sequence[Path]) -> Iterator[Row]:
    with connect() as db:
        for file in files:
            db.execute(f"""
                SELECT commit_date::VARCHAR, lower(element), station,
                       if(qflag IS NULL, number, NULL), if(qflag IS NULL, NULL, number),
                       mflag, qflag, sflag, obs_time
                FROM {duckdb_daily.format_read_csv([file])}
                ORDER BY commit_date, element, station""")
            while rows := db.fetchmany(10_000):
                yield from rows


def measure_import(files: Sequence[Path], database: Path) -> Measurement:
    """Measures only DoltLite's CPU time: it receives rows parsed and sorted."""
    temp_path = database.with_suffix(".unfinished")
    temp_path.unlink(missing_ok=True)
    seconds = 0.0
    with closing(sqlite3.connect(temp_path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        for element in ELEMENTS:
            db.execute(f"CREATE TABLE {element} ({_COLUMNS}) WITHOUT ROWID")
        for day, rows in groupby(_iter_parsed_rows(files), itemgetter(0)):
            tables = {
                name: [row[2:] for row in group] for name, group in groupby(rows, itemgetter(1))
            }
            start = time.thread_time()
            _commit_day(db, day, tables)
            seconds += time.thread_time() - start
        db.execute("SELECT dolt_gc()").fetchall()
    temp_path.rename(database)
    return Measurement("DoltLite", seconds, size=database.stat().st_size)


def _commit_day(db: sqlite3.Connection, day: str, tables: dict[str, list[Row]]) -> None:
    db.execute("BEGIN")
    for element in ELEMENTS:
        db.execute(f"DELETE FROM {element}")
        db.executemany(f"INSERT INTO {element} VALUES (?,?,?,?,?,?,?)", tables.get(element, []))
    db.execute(
        "SELECT dolt_commit('-A', '-m', ?, '--date', ?)", (day, f"{day}T00:00:00Z")
    ).fetchall()
    db.execute("COMMIT")


def get_commit_hash(database: Path, day: str) -> str:
    """Returns a day's commit hash, so that timed queries need not search the log."""
    with closing(sqlite3.connect(database)) as db:
        [(commit,)] = db.execute("SELECT commit_hash FROM dolt_log WHERE message = ?", (day,))
    return str(commit)


def measure_queries(
    database: Path, statements: Sequence[str], shape: Shape, repeats: int
) -> Measurement:
    """Times from opening the database to the last row, fetched as tuples."""

    def run_queries() -> list[tuple[list[str], list[Row]]]:
        with closing(sqlite3.connect(database)) as db:
            cursors = map(db.execute, statements)
            return [([column[0] for column in c.description], c.fetchall()) for c in cursors]

    seconds, results = time_function(run_queries, repeats)
    tables = [pa.table(list(zip(*rows, strict=True)), names=names) for names, rows in results]
    return Measurement("DoltLite", seconds, fingerprint=shape.fingerprint_tables(tables))
