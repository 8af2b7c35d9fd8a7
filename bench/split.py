#!/usr/bin/env python3
"""Times `daybook split` against cp, grib_copy, cdo and ncks, and checks that outputs are equal.

    python3 bench/split.py DIRECTORY [--megabytes 500] [--seed N] [--only WORKLOAD...]

Inputs are generated from a seed and cached in DIRECTORY. Requires numpy, netCDF4, GNU time and the
peer tools.
"""

import argparse
import filecmp
import itertools
import os
import shutil
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import netCDF4
import numpy as np
from numpy.typing import NDArray

# Category and number in GRIB 2, by name.
PARAMETERS = {
    "t": (0, 0),
    "q": (1, 0),
    "r": (1, 1),
    "u": (2, 2),
    "v": (2, 3),
    "w": (2, 8),
    "vo": (2, 12),
    "z": (3, 4),
}
LEVELS = [1000, 925, 850, 700, 600, 500, 400, 300, 250, 200, 100, 50]


def generate_fields(rows: int, columns: int, seed: int) -> Iterator[NDArray[np.float64]]:
    """Yields distinct noisy sinusoidal fields with values between 0 and 1."""
    rng = np.random.default_rng(seed)
    y, x = np.linspace(0, 3, rows)[:, None], np.linspace(0, 6.3, columns)
    while True:
        waves = np.sin(y * rng.uniform(1, 4)) * np.cos(3 * x + rng.uniform(0, 6))
        yield 0.5 + 0.4 * waves + 0.01 * rng.random((rows, columns))


def encode_grib_message(name: str, level: int, step: int, field: NDArray[np.float64]) -> bytes:
    rows, columns = field.shape
    corners = (90_000_000, 0, 48, 2**31 + 90_000_000, 360_000_000 - 360_000_000 // columns)
    spacing = (360_000_000 // columns, 180_000_000 // (rows - 1))
    grid = struct.pack(
        ">BIHHB15xII8xIIBIIIIx", 0, field.size, 0, 0, 6, columns, rows, *corners, *spacing
    )
    product = struct.pack(">4x3B5xBIBBI", *PARAMETERS[name], 2, 1, step, 100, 0, level * 100)
    sections = {
        1: struct.pack(">HHBBBH7B", 98, 0, 5, 0, 1, 2020, 1, 1, 0, 0, 0, 0, 1),
        3: grid,
        4: product + b"\xff" * 6,
        5: struct.pack(">IHf4xBx", field.size, 0, 0.0, 16),
        6: b"\xff",
        7: (field * 65535).astype(">u2").tobytes(),
    }
    body = b"".join(struct.pack(">IB", len(s) + 5, number) + s for number, s in sections.items())
    return b"GRIB\xff\xff\x00\x02" + struct.pack(">Q", len(body) + 20) + body + b"7777"


def write_grib(rows: int, columns: int, path: Path, size: int, seed: int) -> None:
    values = generate_fields(rows, columns, seed)
    with path.open("wb") as file:
        for step in itertools.count():
            for level, name in itertools.product(LEVELS, PARAMETERS):
                if file.tell() >= size:
                    return
                file.write(encode_grib_message(name, level, step, next(values)))


def write_netcdf(
    file_format: Literal["NETCDF4", "NETCDF3_64BIT_OFFSET"], path: Path, size: int, seed: int
) -> None:
    rows, columns = 361, 720
    values = generate_fields(rows, columns, seed)
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, length, units in [
            ("time", None, "hours since 2020-01-01"),
            ("lat", rows, "degrees_north"),
            ("lon", columns, "degrees_east"),
        ]:
            file.createDimension(name, length)
            file.createVariable(name, "f8", (name,)).units = units
        file["lat"][:], file["lon"][:] = np.linspace(90, -90, rows), np.arange(columns) / 2
        for name in PARAMETERS:
            compression: Literal["zlib"] | None = "zlib" if file_format == "NETCDF4" else None
            dimensions = ("time", "lat", "lon")
            file.createVariable(name, "f4", dimensions, compression=compression, complevel=1)
        for step in itertools.count():
            if path.stat().st_size >= size:
                return
            file["time"][step] = step
            for name in PARAMETERS:
                file[name][step] = 200 + 100 * next(values)
            file.sync()


WORKLOADS: dict[str, Callable[[Path, int, int], None]] = {
    "small.grib": partial(write_grib, 61, 120),
    "full.grib": partial(write_grib, 721, 1440),
    "netcdf4.nc": partial(write_netcdf, "NETCDF4"),
    "netcdf3.nc": partial(write_netcdf, "NETCDF3_64BIT_OFFSET"),
}


def measure_commands(commands: list[list[str]], output_directory: Path) -> tuple[float, float]:
    """Returns the minimum seconds of up to five runs, and the peak memory in megabytes."""
    runs: list[float] = []
    peak_memory = 0
    while len(runs) < 5 and sum(runs) < 3:
        shutil.rmtree(output_directory, ignore_errors=True)
        output_directory.mkdir()
        os.sync()
        start = time.perf_counter()
        for command in commands:
            process = subprocess.run(
                ["time", "-f%M", *command], cwd=output_directory, capture_output=True, check=True
            )
            peak_memory = max(peak_memory, int(process.stderr.split()[-1]))
        runs.append(time.perf_counter() - start)
    return min(runs), peak_memory / 1000


def are_outputs_equal(daybook_path: Path, peer_path: Path) -> bool:
    if daybook_path.suffix == ".grib":
        return filecmp.cmp(daybook_path, peer_path, shallow=False)
    with netCDF4.Dataset(daybook_path) as actual, netCDF4.Dataset(peer_path) as expected:
        return all(np.array_equal(actual[name][:], expected[name][:]) for name in actual.variables)


def compare_tools(source: Path, daybook: Path) -> None:
    path, extension = str(source), source.suffix
    commands_by_tool = {
        "daybook": [
            [str(daybook), "split", "-i", path, "--output-template", "{shortName}" + extension]
        ],
        "cp": [["cp", "--reflink=never", path, "copy"]],
    }
    if extension == ".grib":
        commands_by_tool["grib_copy"] = [["grib_copy", path, "[shortName].grib"]]
    else:
        # Without this, cdo would save time by writing its outputs uncompressed.
        compress = ["-z", "zip_1"] if source.name.endswith("netcdf4.nc") else []
        commands_by_tool["cdo"] = [["cdo", "-s", *compress, "splitname", path, "./"]]
        commands_by_tool["ncks"] = [["ncks", "-v", name, path, f"{name}.nc"] for name in PARAMETERS]
    daybook_path, peer_path = source.with_name("ours"), source.with_name("theirs")
    daybook_seconds = 0.0
    for name, commands in commands_by_tool.items():
        seconds, peak_memory = measure_commands(
            commands, daybook_path if name == "daybook" else peer_path
        )
        daybook_seconds = daybook_seconds or seconds
        if name not in ("daybook", "cp"):
            outputs = [parameter + extension for parameter in PARAMETERS]
            if not all(
                are_outputs_equal(daybook_path / output, peer_path / output) for output in outputs
            ):
                raise SystemExit(f"{name} and daybook disagree on {source}")
        ratio = seconds / daybook_seconds
        print(
            f"{source.name:20} {name:10} {seconds:7.3f} s {ratio:6.2f}x {peak_memory:6.0f} MB",
            flush=True,
        )
    shutil.rmtree(daybook_path)
    shutil.rmtree(peer_path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time daybook split against its peers.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--daybook", type=Path, default=Path("target/release/daybook"))
    parser.add_argument("--prepare", action="store_true", help="only generate the inputs")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        source = (
            arguments.directory.resolve() / f"seed{arguments.seed}-{arguments.megabytes}-{name}"
        )
        if not source.exists():
            WORKLOADS[name](
                source.with_suffix(".part"), arguments.megabytes * 1_000_000, arguments.seed
            )
            source.with_suffix(".part").rename(source)
        if not arguments.prepare:
            compare_tools(source, arguments.daybook.resolve())


if __name__ == "__main__":
    main()
