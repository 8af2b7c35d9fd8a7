"""Measures Daybook, through its command line and in process."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.fingerprints import Shape
from runner.measure import Command, Measurement, get_directory_size, measure_program, run_command
from runner.workloads import Workload


@dataclass(frozen=True)
class QueryTimings:
    """A query's timings in process and as commands, and its CSV formatting time in seconds."""

    in_process: Measurement
    print_seconds: float
    command_line: Measurement
    command_count: int


class Daybook:
    """The `daybook` binary under test, and `daybook-bench`, its `tool`."""

    def __init__(self, binary: Path, tool: Path, directory: Path, repeats: int) -> None:
        self.binary = binary
        self.tool = tool
        self.repeats = repeats
        self._directory = directory

    def create_empty_directory(self, name: str) -> Path:
        """Creates the directory `name` in the work directory, deleting any previous contents."""
        directory = self._directory / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        return directory

    def measure_command(self, repository: Path, *arguments: str | Path) -> Measurement:
        """Times one run of a command, and discards its output."""
        return measure_program("Daybook", [self.binary, "-C", repository, *arguments])

    def read_head(self, repository: Path) -> str:
        """Returns the first row of the log, which identifies the rows of all days."""
        file = self.create_empty_directory("results") / "head.csv"
        run_command([self.binary, "-C", repository, "log", "-n", "1", "-r", "csv"], file)
        return file.read_text()

    def measure_import(self, workload: Workload) -> Measurement:
        """Times an import into a new repository, which later queries use."""
        repository = self.create_empty_directory(workload.name)
        run_command([self.binary, "init", repository])
        for file in workload.files:
            run_command(["cat", file])
        measurement = self.measure_command(
            repository, "import", workload.source, workload.directory
        )
        (repository / "built-by.json").write_text(json.dumps(self._get_binary_stamp()))
        return replace(measurement, size=get_directory_size(repository / ".daybook"))

    def measure_median_import(self, workload: Workload) -> Measurement:
        """Returns the middle one of three imports. Their cost of fresh memory varies widely."""
        runs = [self.measure_import(workload) for _ in range(3)]
        return sorted(runs, key=lambda run: run.seconds)[1]

    def get_repository(self, workload: Workload) -> Path:
        """Returns the workload's repository, reimporting it if the binary has changed."""
        stamp = self._directory / workload.name / "built-by.json"
        if not stamp.exists() or json.loads(stamp.read_text()) != self._get_binary_stamp():
            self.measure_import(workload)
        return stamp.parent

    def copy_repository(self, workload: Workload, name: str = "copy") -> Path:
        """Returns a copy of the workload's repository that a job may modify."""
        copy = self.create_empty_directory(name)
        shutil.copytree(self.get_repository(workload) / ".daybook", copy / ".daybook")
        # Otherwise the job's first fsync would include the cost of this copy.
        run_command(["sync", "--file-system", copy])
        return copy

    def fingerprint_export(self, repository: Path, tables: Sequence[str], shape: Shape) -> str:
        """Returns the fingerprint of all rows of `tables`."""
        directory = self.create_empty_directory("results")
        files = [directory / f"{table}.parquet" for table in tables]
        for table, file in zip(tables, files, strict=True):
            run_command([self.binary, "-C", repository, "history", table, "-o", file])
        return shape.fingerprint_files(files)

    def measure_commands(
        self, repository: Path, commands: Sequence[Command], shape: Shape
    ) -> Measurement:
        """Returns the total time of read commands, each from process start to exit."""
        directory = self.create_empty_directory("results")
        files = [directory / f"{index}.csv" for index in range(len(commands))]
        measurements = [
            measure_program(
                "", [self.binary, "-C", repository, *command, "-r", "csv"], file, self.repeats
            )
            for command, file in zip(commands, files, strict=True)
        ]
        seconds, peak_memory = (
            sum(run_result.seconds for run_result in measurements),
            max(run_result.peak_memory for run_result in measurements),
        )
        return Measurement(
            "Daybook's command", seconds, peak_memory, fingerprint=shape.fingerprint_files(files)
        )

    def measure_in_process(
        self, repository: Path, query: Command, shape: Shape
    ) -> tuple[Measurement, float]:
        """Times a `daybook-bench time` query. Also returns the CSV formatting time in seconds."""
        directory = self.create_empty_directory("results")
        command: Command = [
            self.tool,
            "time",
            f"--repeats={self.repeats}",
            repository,
            directory,
            *query,
        ]
        measurement = measure_program("Daybook", command, directory / "times.json")
        times = json.loads((directory / "times.json").read_text())
        fingerprint = shape.fingerprint_files(sorted(directory.glob("*.csv")))
        return replace(measurement, seconds=times["query"], fingerprint=fingerprint), times[
            "printing"
        ]

    def measure_query(
        self, workload: Workload, query: Command, commands: Sequence[Command], shape: Shape
    ) -> QueryTimings:
        """Times the same query in process and through the command line."""
        repository = self.get_repository(workload)
        in_process, print_seconds = self.measure_in_process(repository, query, shape)
        command_line = self.measure_commands(repository, commands, shape)
        return QueryTimings(in_process, print_seconds, command_line, len(commands))

    def _get_binary_stamp(self) -> list[int]:
        status = self.binary.stat()
        return [status.st_size, status.st_mtime_ns]
