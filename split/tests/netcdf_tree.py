"""Writes a NetCDF-4 tree whose groups inherit a coordinate, or lists the values of its outputs.

python3 netcdf_tree.py write FILE | list DIRECTORY
"""

import sys
from pathlib import Path

import netCDF4


def write_tree(path: Path) -> None:
    with netCDF4.Dataset(path, "w") as root:
        root.createDimension("time", 2)
        time = root.createVariable("time", "i4", ("time",))
        time.units = "days since 2020-01-01"
        time[:] = [0, 1]
        for name, values in {"observed": [1, 2], "model": [3, 4]}.items():
            group = root.createGroup(name)
            group.createDimension("time", 2)
            group.createVariable("rain", "i4", ("time",))[:] = values


def list_outputs(directory: Path) -> None:
    for path in sorted(directory.iterdir()):
        with netCDF4.Dataset(path) as root:
            groups = sorted(root.groups.items())
            values = [f"{name}={group['rain'][...]}" for name, group in groups if group.variables]
            print(path.name, f"time={root['time'][...]}", *values)


if __name__ == "__main__":
    {"write": write_tree, "list": list_outputs}[sys.argv[1]](Path(sys.argv[2]))
