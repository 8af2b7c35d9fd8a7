"""The generated inputs."""

import gzip
import tarfile
from dataclasses import dataclass
from pathlib import Path

from runner.fingerprints import ELEMENTS
from runner.measure import run_command


@dataclass(frozen=True)
class Workload:
    """A directory of files in NOAA's formats. `source` is the `daybook import` subcommand."""

    name: str
    source: str
    directory: Path

    @property
    def files(self) -> list[Path]:
        """The observations, without the lists of stations and countries."""
        return sorted(self.directory.glob("*.gz"))

    @property
    def years(self) -> list[int]:
        """The years, oldest first."""
        return [int(path.name[:4]) for path in self.files]

    @property
    def tables(self) -> tuple[str, ...]:
        """The daily tables of a GHCN-Daily workload."""
        return ("tmax",) if self.name.startswith("archive") else ELEMENTS

    @property
    def station(self) -> str:
        """A station with data. In GHCN-Daily it has few gaps, and starts on the first day."""
        if self.source == "isd":
            with tarfile.open(self.files[0], "r|gz") as archive:
                return next(member.name[:11] for member in archive)
        with gzip.open(self.files[0], "rt") as lines:
            element = f",{self.tables[0].upper()},"
            return next(line[:11] for line in lines if line.startswith("USW") and element in line)


def generate_workload(tool: Path, directory: Path, name: str, seed: int, scale: float) -> None:
    """Writes a workload at `scale` times its default size."""
    kind, option, default_count, min_count = {
        "hourly": ("hourly", "--stations", 240, 2),
        "wide": ("wide", "--stations", 30_000, 100),
        "wide-years": ("wide", "--years", 10, 1),
        "decade": ("decade", "--stations", 3_000, 100),
        "archive": ("archive", "--stations", 6_000, 100),
        "deep": ("deep", "--years", 125, 1),
    }[name]
    count = max(min_count, round(default_count * scale))
    temp_path = directory.with_name(f"{directory.name}.unfinished")
    run_command([tool, "generate", kind, temp_path, f"--seed={seed}", f"{option}={count}"])
    temp_path.rename(directory)
