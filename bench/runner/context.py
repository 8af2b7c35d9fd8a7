"""The context that a job receives, and the job registry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.daybook import Daybook
from runner.peers import Peers
from runner.report import ReportRow
from runner.workloads import Workload, generate_workload


class JobSkippedError(Exception):
    """A prerequisite of the job is missing."""


@dataclass(frozen=True)
class BenchmarkContext:
    """The systems under test and their inputs."""

    daybook: Daybook
    peers: Peers
    workload_directory: Path
    real_data: Path | None
    seed: int
    scale: float
    baseline: Daybook | None

    def get_workload(self, name: str, scale_factor: float = 1) -> Workload:
        """Returns workload `name` at `scale_factor` times the run's scale; generates it once."""
        label = name if scale_factor == 1 else f"{name}-x{scale_factor:g}"
        directory = self.workload_directory / label
        if not directory.exists():
            generate_workload(
                self.daybook.tool, directory, name, self.seed, self.scale * scale_factor
            )
        return Workload(label, "isd" if name == "hourly" else "ghcn", directory)

    def get_real_data_path(self, relative_path: str) -> Path:
        """Returns the path of a file or directory in the real NOAA data."""
        if self.real_data is None or not (self.real_data / relative_path).exists():
            raise JobSkippedError(f"needs $DAYBOOK_TEST_DATA/{relative_path}")
        return self.real_data / relative_path


@dataclass(frozen=True)
class Job:
    """One function of `runner.jobs`, with its arguments bound."""

    name: str
    run: Callable[[BenchmarkContext], Iterator[ReportRow]]
    on_request: bool


JOBS: list[Job] = []
JobFunction = Callable[..., Iterator[ReportRow]]


def job(*workloads: str, on_request: bool = False) -> Callable[[JobFunction], JobFunction]:
    """Registers `function(context)` as a job, or `function(context, workload)` once per workload.

    A job with `on_request` runs only when it is selected by name.
    """

    def register(function: JobFunction) -> JobFunction:
        name = function.__name__.strip("_").replace("_", "-")

        def bind_workload(workload: str) -> Callable[[BenchmarkContext], Iterator[ReportRow]]:
            return lambda context: function(context, context.get_workload(workload))

        jobs = [
            Job(f"{name}-{workload}", bind_workload(workload), on_request) for workload in workloads
        ]
        JOBS.extend(jobs or [Job(name, function, on_request)])
        return function

    return register
