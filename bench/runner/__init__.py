"""Benchmarks Daybook against DuckDB and DoltLite.

A job in `jobs` gets a `Workload` from the `BenchmarkContext`, obtains a `Measurement` from
`Daybook` and from `Peers`, and yields `ReportRow`s, which `run_command.py` prints.
"""
