use std::path::{Path, PathBuf};
use std::process::Command;

use daybook_split::{Destination, SplitOptions};
use daybook_testkit::{find_program, require_or_skip};

use crate::fixtures::build_netcdf_file;
use crate::{
    TestDirectory, assert_contains, collect_errors, list_real_files, run_program, run_split,
    with_filter,
};

const LEVEL: (&str, &[i32]) = ("level", &[500, 850]);
const T: (&str, &[i32]) = ("t", &[250, 280]);
const U: (&str, &[i32]) = ("u", &[-7, 3]);

#[test]
fn output_contains_variable_and_its_coordinate() {
    let directory = TestDirectory::with_file("a", build_netcdf_file(Some("level"), &[LEVEL, T, U]));
    run_split(&directory.options_with_template("a", "out/"));
    let expected =
        [T, U].map(|data| (data.0.to_owned(), build_netcdf_file(Some("level"), &[LEVEL, data])));
    assert_eq!(directory.read_files("out"), expected.into());
}

#[test]
fn filter_selects_outputs_and_invalid_fields_are_rejected() {
    let directory = TestDirectory::with_file("a", build_netcdf_file(Some("level"), &[LEVEL, T, U]));
    run_split(&with_filter(
        &directory.options_with_template("a", "out/{variable}{level}"),
        "shortName!=t,level=850",
    ));
    assert_eq!(directory.list_files("out"), ["u850"]);
    assert!(directory.read("out/u850").ends_with(&[850, 3].map(i32::to_be_bytes).concat()));
    assert_contains(
        &collect_errors(&with_filter(&directory.options_with_directory("a", "x"), "level=850")),
        "{level}",
    );
    assert_contains(
        &collect_errors(&directory.options_with_template("a", "x{step}")),
        "available fields: variable, level",
    );
    assert_contains(
        &collect_errors(&directory.options_with_template("a", "x{lat}")),
        "cannot be split by lat",
    );
    directory.write("a", build_netcdf_file(Some("level"), &[("level", &[5, 5]), T]));
    assert_contains(
        &collect_errors(&directory.options_with_template("a", "x{level}")),
        "duplicate output path",
    );
}

#[test]
fn truncated_or_corrupt_classic_file_does_not_panic() {
    let input = build_netcdf_file(Some("level"), &[LEVEL, T, U]);
    for offset in 4..input.len() {
        let directory = TestDirectory::with_file("a", &input[..offset]);
        assert_contains(&collect_errors(&directory.options_with_directory("a", "out")), "at byte");
        assert!(directory.list_files("out").is_empty());
        directory.write("a", [&input[..offset], &[255], &input[offset + 1..]].concat());
        let error = collect_errors(&directory.options_with_directory("a", "out"));
        assert!(error.is_empty() || error.starts_with("at byte"), "{offset} {error}");
    }
}

/// Finds a Python interpreter that has netCDF4 and xarray.
fn find_python() -> Option<PathBuf> {
    let python = find_program("python3")?;
    let probe =
        "import importlib.util as u; assert u.find_spec('netCDF4') and u.find_spec('xarray')";
    let has_modules = Command::new(&python).args(["-c", probe]).output().unwrap().status.success();
    require_or_skip(has_modules.then_some(python), "Python with netCDF4 and xarray")
}

fn run_script(python: &Path, name: &str, arguments: &[&str]) {
    let path = format!("{}/tests/{name}", env!("CARGO_MANIFEST_DIR"));
    run_program(python, &[&[path.as_str()], arguments].concat());
}

#[test]
fn real_file_outputs_match_input_in_netcdf_c_and_xarray() {
    let (Some(python), Some(files)) = (find_python(), list_real_files(true)) else { return };
    let (directory, subdirectory) =
        (TestDirectory::new(), files[0].parent().unwrap().to_str().unwrap());
    let template = Destination::Template(directory.path("{0}/{variable}.nc"));
    run_split(&SplitOptions::new(format!("{subdirectory}/*.nc"), template));
    run_script(&python, "compare_netcdf.py", &[subdirectory, &directory.path("")]);

    let goes_outputs = directory.list_files("20171025_2056.Cloud_Top_Height");
    assert!(
        goes_outputs.contains(&"HT.nc".into())
            && !goes_outputs.contains(&"goes_imager_projection.nc".into())
    );
    assert_eq!(directory.list_files("CRM032_test1"), ["MSLP.nc"]);
}

#[test]
fn edge_case_outputs_match_input_in_netcdf_c_and_xarray() {
    let Some(python) = find_python() else { return };
    let directory = TestDirectory::new();
    run_script(&python, "make_netcdf.py", &[&directory.path("in")]);
    for template in ["{variable}", "{variable}@time={time}", "@level={level}@time={time}"] {
        run_split(&directory.options_with_template("in/*.nc", &format!("out/{{0}}/{template}.nc")));
    }
    run_script(&python, "compare_netcdf.py", &[&directory.path("in"), &directory.path("out")]);
    let by_variable =
        directory.list_files("out/NETCDF3_CLASSIC").into_iter().filter(|name| !name.contains('@'));
    assert_eq!(by_variable.collect::<Vec<_>>(), ["flag.nc", "label.nc", "ps.nc", "t.nc"]);

    let contents = directory.read("in/NETCDF4.nc");
    directory.write("cut.nc", &contents[..contents.len() / 2]);
    assert_contains(
        &collect_errors(&directory.options_with_directory("cut.nc", "x")),
        &format!("at byte {}", contents.len() / 2),
    );
}

#[test]
fn groups_that_repeat_a_dimension_are_split_by_its_inherited_coordinate() {
    let Some(python) = find_python() else { return };
    let directory = TestDirectory::new();
    run_script(&python, "netcdf_tree.py", &["write", &directory.path("a.nc")]);
    for template in ["out/{variable}_{time}.nc", "out/{time}.nc"] {
        run_split(&directory.options_with_template("a.nc", template));
    }
    let script = format!("{}/tests/netcdf_tree.py", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(
        run_program(&python, &[&script, "list", &directory.path("out")]),
        "2020-01-01T00:00.nc time=0 model=3 observed=1
2020-01-02T00:00.nc time=1 model=4 observed=2
model_rain_2020-01-01T00:00.nc time=0 model=3
model_rain_2020-01-02T00:00.nc time=1 model=4
observed_rain_2020-01-01T00:00.nc time=0 observed=1
observed_rain_2020-01-02T00:00.nc time=1 observed=2
"
    );
}

#[test]
fn netcdf_accepts_group_depth_64() {
    let split_at_depth = |depth| {
        let directory = TestDirectory::new();
        let file = rust_hdf5::H5File::create(directory.path("a")).unwrap();
        drop((0..depth).fold(file.root_group(), |group, _| group.create_group("g").unwrap()));
        file.close().unwrap();
        collect_errors(&directory.options_with_directory("a", "out"))
    };
    assert_eq!(split_at_depth(64), "");
    assert_contains(&split_at_depth(65), "over 64 deep");
}
