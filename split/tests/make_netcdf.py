"""Writes one small file per NetCDF format with netCDF-C, covering the edge cases of copying."""

import sys
from pathlib import Path

import netCDF4
import numpy as np

TIMES = {
    "NETCDF3_CLASSIC": ("hours since 1-1-1 00:00:0.0", "standard", 17_700_000),
    "NETCDF3_64BIT_OFFSET": ("days since 2000-02-27", "360_day", 0),
    "NETCDF3_64BIT_DATA": ("days since 1850-1-1 12:00", "noleap", 60_281),
    "NETCDF4_CLASSIC": ("days since 1582-10-02", "gregorian", 0),
    "NETCDF4": ("minutes since 2020-02-29T23:58:00Z", "proleptic_gregorian", 0),
}
rng = np.random.default_rng(8)


def add_variable(group, name, datatype, dimensions, values=None, attributes=None, **storage):
    variable = group.createVariable(name, datatype, dimensions, **storage)
    variable.set_auto_maskandscale(False)
    variable.setncatts(attributes or {})
    variable[...] = rng.integers(0, 100, variable.shape) if values is None else values
    return variable


def add_classic(file):
    units, calendar, start = TIMES[file.data_model]
    file.setncatts({"title": "Grüße", "empty": "", "numbers": np.array([1.5, 2], "f4")})
    for name, size in {"time": None, "level": 2, "y": 3, "x": 5, "ends": 2, "spare": 1}.items():
        file.createDimension(name, size)
    time = {"units": units, "calendar": calendar, "bounds": "time_bounds"}
    add_variable(file, "time", "f8", ("time",), start + np.arange(5), time)
    add_variable(file, "time_bounds", "f8", ("time", "ends"), start + np.arange(10).reshape(5, 2))
    add_variable(
        file, "level", "f4", ("level",), [0.1, 850], {"formula_terms": "sigma: level ps: ps"}
    )
    add_variable(file, "spare", "i4", ("spare",))
    add_variable(file, "lat", "f4", ("y", "x"))
    add_variable(file, "crs", "i4", (), attributes={"grid_mapping_name": "latitude_longitude"})
    add_variable(file, "ps", "f4", ("y", "x"))
    add_variable(file, "flag", "i1", ("time", "x"))
    add_variable(
        file, "label", "S1", ("time", "y"), np.array(list("abcdefghijklmno")).reshape(5, 3)
    )
    packing = {"scale_factor": 0.5, "add_offset": 200.0}
    attributes = {"coordinates": "lat", "grid_mapping": "crs: lat", **packing}
    storage = {"zlib": True, "fletcher32": True, "chunksizes": (5, 1, 2, 2), "fill_value": -1}
    storage = storage if file.disk_format == "HDF5" else {}
    add_variable(file, "t", "i2", ("time", "level", "y", "x"), None, attributes, **storage)


def add_enhanced(file):
    file.createDimension("run", None)
    file.setncattr_string("strings", ["a", "", "ß"])
    file.setncattr("none", np.array([], "i4"))
    add_variable(file, "run", str, ("run",), np.array(["one", "two", "three"], object))
    add_variable(file, "two_unlimited", "u8", ("time", "run"), zlib=True, chunksizes=(2, 2))
    add_variable(file, "last_unlimited", "f4", ("x", "time"), zlib=True, chunksizes=(2, 3))
    add_variable(file, "unfiltered", "u2", ("time", "x"), chunksizes=(1, 2))
    add_variable(file, "big_endian", ">i4", ("level", "x"), endian="big", fill_value=258)
    add_variable(file, "zstd", "f4", ("time", "y"), compression="zstd", chunksizes=(2, 3))
    add_variable(file, "notes", str, ("time",), np.array(["a", "", "ccc", "ß", "e"], object))
    add_variable(file, "remark", str, (), np.array("one string", object))
    add_variable(file, "ends", "i4", ("y",))
    sparse = file.createVariable("sparse", "f4", ("time", "x"), zlib=True, chunksizes=(1, 2))
    sparse[1, 3] = 7
    file.createVariable("unwritten", "f8", ("y", "x"))
    cloud = file.createEnumType("u1", "cloud_t", {"clear": 0, "cumulus": 1, "missing": 255})
    add_variable(file, "cloud", cloud, ("time", "x"), np.eye(5, dtype="u1"), fill_value=255)
    wind = np.dtype([("speed", "f4"), ("direction", "i4")])
    add_variable(
        file, "wind", file.createCompoundType(wind, "wind_t"), ("level",), np.ones(2, wind)
    )
    file.createGroup("about").setncattr("source", "made up")
    inner = file.createGroup("model/inner")
    inner.createDimension("site", 4)
    add_variable(inner, "site", "S1", ("site", "ends"), np.array(list("aabbccdd")).reshape(4, 2))
    add_variable(inner, "q", "f4", ("time", "site", "y", "x"), None, {"coordinates": "../../lat"})


output_directory = Path(sys.argv[1])
output_directory.mkdir()
for file_format in TIMES:
    with netCDF4.Dataset(output_directory / f"{file_format}.nc", "w", format=file_format) as file:
        add_classic(file)
        if file_format == "NETCDF4":
            add_enhanced(file)
