"""The peers' databases and cached measurements, stored in the work directory."""

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from hashlib import sha256
from pathlib import Path

from runner import clickhouse_daily, doltlite_daily, duckdb_daily, duckdb_hourly
from runner.fingerprints import Shape
from runner.measure import Measurement, run_in_subprocess
from runner.workloads import Workload

# The JSON keys of a cached `Measurement`, in field order.
_CACHE_FIELDS = ("program", "seconds", "peak_memory", "size", "fingerprint")


class Peers:
    """Measures the other systems. With `reuse`, cached measurements are not repeated."""

    def __init__(self, directory: Path, repeats: int, reuse: bool) -> None:
        self.directory = directory
        self._repeats = repeats
        self._reuse = reuse
        self._measured_keys: set[str] = set()
        (directory / "recorded").mkdir(parents=True, exist_ok=True)

    def measure(
        self, key: str, function: Callable[[], Measurement], once: bool = False
    ) -> Measurement:
        """Calls a picklable `function` in a subprocess, unless the entry for `key` is reusable."""
        cache_path = self.directory / "recorded" / f"{sha256(key.encode()).hexdigest()[:16]}.json"
        if cache_path.exists() and (once or self._reuse or key in self._measured_keys):
            fields = json.loads(cache_path.read_text())["measurement"]
            return Measurement(*(fields[name] for name in _CACHE_FIELDS))
        measurement = run_in_subprocess(function)
        fields = dict(zip(_CACHE_FIELDS, astuple(measurement), strict=True))
        cache_path.write_text(json.dumps({"key": key, "measurement": fields}))
        self._measured_keys.add(key)
        return measurement

    def measure_duckdb_hourly_import(self, workload: Workload) -> Measurement:
        """Measures the import. The result's `size` is that of the smallest Parquet files."""
        function = partial(
            duckdb_hourly.measure_import, workload.files[0], self.directory / workload.name
        )
        return self.measure(f"duckdb import {workload.name}", function)

    def measure_duckdb_imports(self, workload: Workload, once: bool = False) -> list[Measurement]:
        """Measures the import in day order, then in station order."""
        return [
            self.measure(
                f"duckdb import {workload.name} {order}",
                partial(
                    duckdb_daily.measure_import,
                    workload,
                    order,
                    self._get_duckdb_path(workload, order),
                ),
                once,
            )
            for order in duckdb_daily.SORT_ORDERS
        ]

    def measure_duckdb_queries(
        self, workload: Workload, statements: Sequence[str], shape: Shape
    ) -> list[Measurement]:
        """Measures `statements` on the tables in day order, then in station order."""
        self.measure_duckdb_imports(workload, once=True)
        databases = {
            f"DuckDB {order}": self._get_duckdb_path(workload, order)
            for order in duckdb_daily.SORT_ORDERS
        }
        return [
            self.measure(
                f"{label} {workload.name} {statements} {shape}",
                partial(
                    duckdb_daily.measure_queries, label, database, statements, shape, self._repeats
                ),
            )
            for label, database in databases.items()
        ]

    def measure_duckdb_scan(self, statement: str, shape: Shape) -> Measurement:
        """Measures a query over raw files. Such scans take seconds, so one run is timed."""
        function = partial(duckdb_daily.measure_queries, "DuckDB", None, [statement], shape, 1)
        return self.measure(f"duckdb {statement} {shape}", function)

    def measure_clickhouse_import(self, workload: Workload) -> Measurement:
        """Measures the import once per work directory."""
        path = self._get_clickhouse_path(workload)
        function = partial(clickhouse_daily.measure_import, workload, path)
        return self.measure(f"clickhouse import {workload.name}", function, once=True)

    def measure_clickhouse_query(
        self, workload: Workload, statement: str, shape: Shape
    ) -> Measurement:
        """Measures `statement` in a session that is already open."""
        self.measure_clickhouse_import(workload)
        path = self._get_clickhouse_path(workload)
        function = partial(clickhouse_daily.measure_query, path, statement, shape, self._repeats)
        return self.measure(f"clickhouse {workload.name} {statement} {shape}", function)

    def measure_doltlite_import(self, workload: Workload) -> Measurement:
        """Measures the import once per work directory, since it takes minutes."""
        function = partial(
            doltlite_daily.measure_import, workload.files, self._get_doltlite_path(workload)
        )
        return self.measure(f"doltlite import {workload.name}", function, once=True)

    def get_doltlite_commit(self, workload: Workload, day: str) -> str:
        """Returns the hash of a day's commit."""
        self.measure_doltlite_import(workload)
        return doltlite_daily.get_commit_hash(self._get_doltlite_path(workload), day)

    def measure_doltlite_queries(
        self, workload: Workload, statements: Sequence[str], shape: Shape
    ) -> Measurement:
        """Measures `statements`. Some take seconds, so at most three runs are timed."""
        self.measure_doltlite_import(workload)
        function = partial(
            doltlite_daily.measure_queries,
            self._get_doltlite_path(workload),
            statements,
            shape,
            min(self._repeats, 3),
        )
        return self.measure(f"doltlite {workload.name} {statements} {shape}", function)

    def _get_duckdb_path(self, workload: Workload, order: str) -> Path:
        return self.directory / f"{workload.name}-{order.replace(' ', '-')}.duckdb"

    def _get_clickhouse_path(self, workload: Workload) -> Path:
        return self.directory / f"{workload.name}-clickhouse"

    def _get_doltlite_path(self, workload: Workload) -> Path:
        return self.directory / f"{workload.name}-dolt.db"
