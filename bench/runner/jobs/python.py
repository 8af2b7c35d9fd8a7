"""The overhead of the Python package over the Rust API, and its startup time."""

import compileall
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path

from runner.context import BenchmarkContext, JobSkippedError, job
from runner.fingerprints import Shape, require_equal
from runner.measure import Measurement, measure_program, run_in_subprocess, time_function
from runner.report import ReportRow, format_duration
from runner.workloads import Workload

_SOURCES = Path(__file__).resolve().parents[3] / "python/daybook"
_MAX_RELATIVE_OVERHEAD, _MAX_OVERHEAD_SECONDS = 0.10, 0.001
# The console script that pip generates for the package.
_ENTRY_POINT_SCRIPT = "import sys\nfrom daybook.__main__ import main\nsys.exit(main())\n"


@job("wide", "deep", "hourly")
def python(context: BenchmarkContext, workload: Workload) -> Iterator[ReportRow]:
    """Both sides are timed from opening the repository to holding the last row as Arrow."""
    repository = context.daybook.get_repository(workload)
    table, value = ("air_temp", "max") if workload.source == "isd" else ("tmax", "value")
    day, station = f"{workload.years[0]}-07-01", workload.station
    calls = {
        "top 10": (["top", table, "-n", "10"], methodcaller("top", table, n=10)),
        "one day": (["show", day, table], methodcaller("show", table, day)),
        "one station": (
            ["history", table, "--station", station],
            methodcaller("history", table, station=station),
        ),
        "whole table": (["history", table], methodcaller("history", table)),
    }
    for name, (query, call) in calls.items():
        shape = Shape(("station", "value" if query[0] == "top" else value))
        rust, _ = context.daybook.measure_in_process(repository, query, shape)
        daybook_run = measure_python_call(context, repository, call, shape)
        require_equal([rust, daybook_run])
        overhead = daybook_run.seconds - rust.seconds
        yield ReportRow(
            f"{name}, {daybook_run.size:,} rows",
            format_duration(daybook_run.seconds),
            f"Rust {format_duration(rust.seconds)}",
            f"{format_duration(overhead)} more ({overhead / rust.seconds:+.0%})",
            f"≤ {_MAX_RELATIVE_OVERHEAD:.0%} or {format_duration(_MAX_OVERHEAD_SECONDS)}",
            overhead <= max(_MAX_RELATIVE_OVERHEAD * rust.seconds, _MAX_OVERHEAD_SECONDS),
        )


@job()
def python_start(context: BenchmarkContext) -> Iterator[ReportRow]:
    site = _install_package(context)
    scripts = {
        "nothing.py": "",
        "importing.py": "import daybook\n",
        "command.py": _ENTRY_POINT_SCRIPT,
    }
    for name, text in scripts.items():
        (site / name).write_text(text)

    def measure_seconds(*command: str | Path) -> float:
        return measure_program("", command, repeats=3 * context.daybook.repeats).seconds

    interpreter_seconds, import_seconds, command_seconds = (
        measure_seconds(sys.executable, site / name, "--version") for name in scripts
    )
    binary_seconds = measure_seconds(context.daybook.binary, "--version")
    for metric, daybook_seconds, label, baseline_seconds in (
        ("import daybook", import_seconds, "Python alone", interpreter_seconds),
        ("the installed command's --version", command_seconds, "the binary", binary_seconds),
    ):
        yield ReportRow(
            metric,
            format_duration(daybook_seconds),
            f"{label} {format_duration(baseline_seconds)}",
            f"{format_duration(daybook_seconds - baseline_seconds)} more",
        )


def measure_python_call(
    context: BenchmarkContext, repository: Path, call: methodcaller, shape: Shape
) -> Measurement:
    """Times `call` from `daybook.open` to the end of `to_arrow()`. `size` is its row count."""
    site = _install_package(context)
    output_path = context.daybook.create_empty_directory("results") / "python.parquet"
    measurement = run_in_subprocess(
        partial(_measure_call, site, repository, call, context.daybook.repeats, output_path)
    )
    return replace(measurement, fingerprint=shape.fingerprint_files([output_path]))


def _install_package(context: BenchmarkContext) -> Path:
    """Returns a directory with the package, using the native module of the build under test."""
    module = context.daybook.binary.with_name("lib_daybook.so")
    if not module.exists():
        raise JobSkippedError("needs: cargo build --release --workspace")
    site = context.daybook.create_empty_directory("site")
    shutil.copytree(
        _SOURCES, site / "daybook", ignore=shutil.ignore_patterns("*.so", "__pycache__")
    )
    (site / "daybook/_daybook.abi3.so").symlink_to(module)
    compileall.compile_dir(site, quiet=1)
    return site


def _measure_call(
    site: Path, repository: Path, call: methodcaller, repeats: int, output_path: Path
) -> Measurement:
    sys.path.insert(0, str(site))
    import daybook

    seconds, table = time_function(lambda: call(daybook.open(repository)).to_arrow(), repeats)
    call(daybook.open(repository)).write(output_path)
    return Measurement("Python", seconds, size=table.num_rows)
