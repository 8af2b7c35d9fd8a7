"""Checks with netCDF-C and xarray that OUTPUTS/STEM/* have the contents of INPUTS/STEM.nc.

An output's name is its variable, if any, followed by `@DIMENSION=LABEL` for each split dimension.
"""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import xarray


def iter_groups(group):
    yield group
    for child in group.groups.values():
        yield from iter_groups(child)


def collect_variables(file):
    variables = (variable for group in iter_groups(file) for variable in group.variables.values())
    return {f"{v.group().path}/{v.name}".lstrip("/"): v for v in variables}


def read_attributes(owner, excluded=None):
    values = ((name, np.asarray(owner.getncattr(name))) for name in owner.ncattrs())
    return [(name, v.dtype, v.shape, v.tobytes()) for name, v in values if name != excluded]


def format_labels(coordinate):
    if coordinate.name != "time":
        return [str(value) for value in coordinate[:]]
    times = netCDF4.num2date(coordinate[:], coordinate.units, coordinate.calendar)
    return [time.strftime("%Y-%m-%dT%H:%M") for time in times]


def compare_variable(source, output, fixed_indexes):
    retained_axes = [
        axis for axis, name in enumerate(source.dimensions) if name not in fixed_indexes
    ]
    is_sliced = len(retained_axes) < source.ndim
    assert output.dimensions == tuple(source.dimensions[axis] for axis in retained_axes)
    assert str(output.datatype) == str(source.datatype)
    excluded = "coordinates" if is_sliced else None
    assert read_attributes(output, excluded) == read_attributes(source, excluded)
    if retained_axes or not is_sliced:
        assert (output.filters(), output.endian()) == (source.filters(), source.endian())
        chunks = source.chunking()
        assert output.chunking() == (
            [chunks[i] for i in retained_axes] if isinstance(chunks, list) else chunks
        )
    index = tuple(fixed_indexes.get(name, slice(None)) for name in source.dimensions)
    np.testing.assert_array_equal(output[...], source[index or ...])
    source_names = {path.split("/")[-1] for path in collect_variables(get_root_group(source))}
    output_names = {path.split("/")[-1] for path in collect_variables(get_root_group(output))}
    references = " ".join(getattr(source, a, "") for a in ("coordinates", "bounds", "grid_mapping"))
    required = {word.rstrip(":").split("/")[-1] for word in references.split()}
    required |= {
        n for n in source.dimensions if n in source_names and is_coordinate(source.group(), n)
    }
    assert required & source_names <= output_names


def is_coordinate(group, name):
    if name in group.variables:
        return group[name].dimensions[:1] == (name,)
    return group.parent is not None and is_coordinate(group.parent, name)


def get_root_group(variable):
    group = variable.group()
    while group.parent is not None:
        group = group.parent
    return group


def open_raw(path):
    file = netCDF4.Dataset(path)
    file.set_auto_maskandscale(False)
    file.set_auto_chartostring(False)
    return file


def compare_output(source, path):
    """Compares one output with `source`, and returns its group and variable paths."""
    expected_variable, *fixed_indexes = path.stem.split("@")
    fixed_indexes = {
        name: format_labels(source[name]).index(label)
        for name, label in (c.split("=") for c in fixed_indexes)
    }
    with open_raw(path) as output:
        assert output.data_model == source.data_model
        for group in iter_groups(output):
            source_group = source if group.path == "/" else source[group.path]
            assert read_attributes(group) == read_attributes(source_group)
            expected = {
                n: d.isunlimited()
                for n, d in source_group.dimensions.items()
                if n not in fixed_indexes
            }
            assert {n: d.isunlimited() for n, d in group.dimensions.items()} == expected
        for name, variable in collect_variables(output).items():
            try:
                compare_variable(source[name], variable, fixed_indexes)
            except AssertionError as error:
                error.add_note(f"in the variable {name}")
                raise
        assert not expected_variable or expected_variable in {
            name.replace("/", "_") for name in collect_variables(output)
        }
        object_paths = {group.path for group in iter_groups(output)} | set(
            collect_variables(output)
        )
    if all(index == 0 for index in fixed_indexes.values()):
        # One real file has a time that xarray cannot decode, in the input too.
        decode_times = path.parent.name != "CRM032_test1"
        for group in xarray.open_groups(path, decode_times=decode_times).values():
            group.load().close()
    if expected_variable == "t" and "time" in fixed_indexes:
        with xarray.open_dataset(path) as dataset:
            assert dataset["t"].coords["time"].shape == ()
    return object_paths


def check_appendable(path):
    with tempfile.TemporaryDirectory() as temp_directory:
        copy = shutil.copy(path, temp_directory)
        with netCDF4.Dataset(copy, "a") as file:
            before = file["t"][:]
            file["t"][len(before)] = before[0]
        with netCDF4.Dataset(copy) as file:
            np.testing.assert_array_equal(file["t"][:], np.concatenate([before, before[:1]]))


warnings.simplefilter("ignore")
inputs = sorted(Path(sys.argv[1]).glob("*.nc"))
assert inputs
for input_path in inputs:
    with open_raw(input_path) as file:
        seen = set()
        for output in sorted((Path(sys.argv[2]) / input_path.stem).iterdir()):
            try:
                object_paths = compare_output(file, output)
                if output.name == "t.nc" and file["t"].get_dims()[0].isunlimited():
                    check_appendable(output)
            except Exception as error:
                error.add_note(f"in {output}")
                raise
            seen |= set() if "@" in output.name else object_paths
        assert seen == {group.path for group in iter_groups(file)} | set(collect_variables(file)), (
            input_path
        )
