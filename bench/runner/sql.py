"""DuckDB connection and quoting helpers."""

from pathlib import Path

import duckdb


def connect(database: Path | None = None, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """Opens a database file, or one in memory."""
    db = duckdb.connect(str(database or ":memory:"), read_only=read_only)
    if not read_only:
        # The progress bar would corrupt the report. Timed, read-only queries skip this statement.
        db.execute("SET enable_progress_bar = false")
    return db


def quote_literal(text: str | Path) -> str:
    """Returns `text` as an SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"
