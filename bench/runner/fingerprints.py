"""Fingerprints of query results, independent of the program and the file format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from runner.measure import JobError, Measurement
from runner.sql import connect, quote_literal

_TEXT_COLUMN_SUFFIXES = ("station", "date", "_day", "flag", "time", "diff_type")


@dataclass(frozen=True)
class Shape:
    """The result columns to compare, and whether row order is significant."""

    columns: Sequence[str]
    ordered: bool = False

    def fingerprint_files(self, paths: Sequence[Path]) -> str:
        """Returns the fingerprint of CSV or Parquet files, each holding one result."""
        readers = {".csv": "read_csv({}, all_varchar = true)", ".parquet": "read_parquet({})"}
        with connect() as db:
            return " ".join(
                self._compute_fingerprint(db, readers[p.suffix].format(quote_literal(p)))
                for p in paths
            )

    def fingerprint_tables(self, tables: Sequence[pa.Table]) -> str:
        """Returns the fingerprint of Arrow tables, each holding one result."""
        with connect() as db:
            return " ".join(
                self._compute_fingerprint(db.register("result", table), "result")
                for table in tables
            )

    def fingerprint_sources(self, db: duckdb.DuckDBPyConnection, sources: Sequence[str]) -> str:
        """Returns the fingerprint of tables or subqueries, each holding one result."""
        return " ".join(self._compute_fingerprint(db, source) for source in sources)

    def _compute_fingerprint(self, db: duckdb.DuckDBPyConnection, source: str) -> str:
        expressions = [_normalize_column(column) for column in self.columns]
        if self.ordered:
            expressions.append("row_number() OVER ()")
        hashes = f"SELECT hash({', '.join(expressions)}) AS row FROM {source}"
        [(row_count, hash_sum)] = db.execute(
            f"SELECT count(*), sum(row) FROM ({hashes})"
        ).fetchall()
        if row_count == 0:
            raise JobError(f"no rows to compare in {source}")
        return f"{row_count}:{hash_sum % 2**64:016x}"


def _normalize_column(column: str) -> str:
    if column.endswith(_TEXT_COLUMN_SUFFIXES):
        return f'"{column}"::VARCHAR'
    return f'round("{column}"::DOUBLE * 1e6)::BIGINT'


def require_equal(measurements: Sequence[Measurement]) -> None:
    """Raises `JobError` unless all `measurements` have the same fingerprint."""
    fingerprints = {measurement.fingerprint for measurement in measurements}
    if len(fingerprints) > 1 or None in fingerprints:
        details = "".join(
            f"\n  {measurement.label}: {measurement.fingerprint}" for measurement in measurements
        )
        raise JobError(f"the results differ (rows:hash){details}")


ELEMENTS = ("prcp", "tmax", "tmin")
DAILY_COLUMNS = ("value", "flagged_value", "mflag", "qflag", "sflag", "obs_time")
DAILY_ROWS = Shape(("station", "commit_date", *DAILY_COLUMNS))

HOURS = tuple(f"hour{hour}" for hour in range(24))


def _create_hourly_shape(*statistics: str) -> Shape:
    return Shape(("station", "commit_date", *HOURS, *statistics, "data_points"))


HOURLY_ROWS = _create_hourly_shape("avg", "min", "max", "median")
HOURLY_TABLES = {
    "air_temp": HOURLY_ROWS,
    "dew_point_temp": HOURLY_ROWS,
    "sea_level_pressure": HOURLY_ROWS,
    "wind_speed": HOURLY_ROWS,
    "visibility": HOURLY_ROWS,
    "sky_ceiling_height": HOURLY_ROWS,
    "precipitation": _create_hourly_shape("total", "max"),
    "wind_direction": _create_hourly_shape("avg"),
    "wind_gust": _create_hourly_shape("max"),
    "station_pressure": HOURLY_ROWS,
    "altimeter": HOURLY_ROWS,
    "cloud_cover": HOURLY_ROWS,
}
