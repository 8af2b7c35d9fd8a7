"""Measures time and peak memory of programs and Python functions."""

import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | Path]
T = TypeVar("T")


class JobError(Exception):
    """A program failed, or two results differ."""


@dataclass(frozen=True)
class Measurement:
    """One system's measurement. `peak_memory` and `size` are in bytes."""

    label: str
    seconds: float = 0.0
    peak_memory: int = 0
    size: int = 0
    fingerprint: str | None = None


def run_command(command: Command, output: Path | None = None) -> float:
    """Runs `command` with stdout redirected to `output`, and returns the elapsed seconds."""
    with (output or Path("/dev/null")).open("wb") as stdout:
        start = time.perf_counter()
        process = subprocess.run(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False
        )
        seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise JobError(f"{' '.join(map(str, command))}\n{process.stderr.strip()}")
    return seconds


def measure_program(
    label: str, command: Command, output: Path | None = None, repeats: int = 0
) -> Measurement:
    """Measures peak memory in one run, and time in that run or as the median of `repeats` more."""
    # A direct child of this process would inherit its peak RSS.
    with tempfile.NamedTemporaryFile("r") as report_file:
        first_seconds = run_command(
            ["time", "--format=%M", f"--output={report_file.name}", *command], output
        )
        peak_memory = int(report_file.read()) * 1024
    times = [run_command(command, output) for _ in range(repeats)] or [first_seconds]
    return Measurement(label, statistics.median(times), peak_memory)


def select_median(runs: Sequence[Measurement]) -> Measurement:
    """Returns the run with the median time."""
    return sorted(runs, key=lambda measurement: measurement.seconds)[len(runs) // 2]


def time_function(function: Callable[[], T], repeats: int) -> tuple[float, T]:
    """Returns the median seconds of `repeats` calls after one warm-up call, and the result."""
    result = function()
    times = []
    for _ in range(repeats):
        del result
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def run_in_subprocess(function: Callable[[], Measurement]) -> Measurement:
    """Calls a picklable `function` in a new interpreter, to isolate its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_with_peak_memory, function).result()


def _call_with_peak_memory(function: Callable[[], Measurement]) -> Measurement:
    measurement = function()
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return replace(measurement, peak_memory=int(status["VmHWM"].split()[0]) * 1024)


def get_file_sizes(directory: Path) -> dict[Path, int]:
    """Returns the size of each file under `directory`."""
    return {path: path.stat().st_size for path in directory.rglob("*") if path.is_file()}


def get_directory_size(directory: Path) -> int:
    """Returns the total size in bytes of the files under `directory`."""
    return sum(get_file_sizes(directory).values())


def count_bytes_written(directory: Path, previous_sizes: dict[Path, int]) -> int:
    """Returns the total size of the files that are new or resized since `previous_sizes`."""
    return sum(
        size for path, size in get_file_sizes(directory).items() if previous_sizes.get(path) != size
    )
