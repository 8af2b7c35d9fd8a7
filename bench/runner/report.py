"""Compares measurements with targets, and formats the rows of a Markdown table."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.daybook import QueryTimings
from runner.fingerprints import require_equal
from runner.measure import Measurement

HEADER = "| Job | Measure | Daybook | Beside | Ratio | Target | Result |\n" + "|---" * 7 + "|"

_MAX_SQL_OVERHEAD_SECONDS = 0.010
_MAX_IMPORT_MEMORY_BYTES = 2 * 2**30


@dataclass(frozen=True)
class ReportRow:
    """One table row. `is_target_met` is None if there is no target."""

    metric: str
    daybook: str
    baseline_text: str = ""
    ratio: str = ""
    target: str = ""
    is_target_met: bool | None = None

    def format(self, job: str) -> str:
        """Formats the row as Markdown."""
        result = {True: "met", False: "**missed**", None: ""}[self.is_target_met]
        cells = (
            job,
            self.metric,
            self.daybook,
            self.baseline_text,
            self.ratio,
            self.target,
            result,
        )
        return f"| {' | '.join(cells)} |"


def format_duration(seconds: float) -> str:
    """Formats as seconds or milliseconds, to about three significant digits."""
    value, unit = (seconds, "s") if abs(seconds) >= 1 else (seconds * 1000, "ms")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_size(size: int) -> str:
    """Formats a byte count in decimal units."""
    value, unit = (size / 1e6, "MB") if size >= 1e6 else (size / 1e3, "kB")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_cost(measurement: Measurement) -> str:
    """Formats the time and peak memory."""
    memory_text = f", {format_size(measurement.peak_memory)}" if measurement.peak_memory else ""
    return format_duration(measurement.seconds) + memory_text


def check_speedup(
    measurement: Measurement,
    peers: Sequence[Measurement],
    min_speedup: float | None,
    metric: str = "time",
) -> ReportRow:
    """Checks that Daybook is at least `min_speedup` times as fast as the fastest of `peers`."""
    ratio = min(peer.seconds for peer in peers) / measurement.seconds
    baseline_text = "; ".join(f"{peer.label} {format_cost(peer)}" for peer in peers)
    target, is_target_met = (
        ("", None) if min_speedup is None else (f"≥ {min_speedup:g}x", ratio >= min_speedup)
    )
    return ReportRow(
        metric,
        format_cost(measurement),
        baseline_text,
        f"{ratio:.2f}x as fast",
        target,
        is_target_met,
    )


def check_time_ratio(
    measurement: Measurement, baseline: Measurement, max_ratio: float, metric: str
) -> ReportRow:
    """Checks that Daybook takes at most `max_ratio` times as long as `baseline`."""
    ratio = measurement.seconds / baseline.seconds
    baseline_text = f"{baseline.label} {format_cost(baseline)}"
    return ReportRow(
        metric,
        format_cost(measurement),
        baseline_text,
        f"{ratio:.2f}x the time",
        f"≤ {max_ratio:g}x",
        ratio <= max_ratio,
    )


def check_size_ratio(
    size: int, label: str, baseline_size: int, max_ratio: float, metric: str = "size"
) -> ReportRow:
    """Checks that `size` is at most `max_ratio` times `baseline_size`."""
    ratio = size / baseline_size
    baseline_text = f"{label} {format_size(baseline_size)}"
    return ReportRow(
        metric,
        format_size(size),
        baseline_text,
        f"{ratio:.2f}x the size",
        f"≤ {max_ratio:g}x",
        ratio <= max_ratio,
    )


def check_size_limit(size: int, limit: int, metric: str) -> ReportRow:
    """Checks that `size` is at most `limit` bytes."""
    return ReportRow(
        metric, format_size(size), target=f"≤ {format_size(limit)}", is_target_met=size <= limit
    )


def check_import_memory(measurement: Measurement) -> ReportRow:
    """Checks peak memory against the limit for all imports."""
    return check_size_limit(measurement.peak_memory, _MAX_IMPORT_MEMORY_BYTES, "peak memory")


def report_command_overhead(timings: QueryTimings) -> ReportRow:
    """Reports what the commands add to the in-process and formatting time."""
    require_equal([timings.in_process, timings.command_line])
    overhead = timings.command_line.seconds - timings.in_process.seconds - timings.print_seconds
    return ReportRow(
        "command line" if timings.command_count == 1 else f"{timings.command_count} commands",
        format_cost(timings.command_line),
        f"in process {format_duration(timings.in_process.seconds)};"
        f" printing {format_duration(timings.print_seconds)}",
        f"{format_duration(overhead)} more",
    )


def check_sql_overhead(sql: Measurement, command: Measurement) -> ReportRow:
    """Checks that an SQL query takes at most 10 ms more than the equivalent command."""
    require_equal([sql, command])
    overhead = sql.seconds - command.seconds
    return ReportRow(
        "time, as a command",
        format_cost(sql),
        f"without SQL {format_duration(command.seconds)}",
        f"{format_duration(overhead)} more",
        f"≤ {format_duration(_MAX_SQL_OVERHEAD_SECONDS)}",
        overhead <= _MAX_SQL_OVERHEAD_SECONDS,
    )
