//! Zip archives as inputs.

use std::io::{Cursor, Write};

use crate::fixtures::{T, U, build_grib_file, build_netcdf_file};
use crate::{TestDirectory, assert_contains, collect_errors, run_plan, run_split};

fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn build_netcdf_member(names: &[&str]) -> Vec<u8> {
    let variables = Vec::from_iter(names.iter().map(|&name| (name, &[1, 2][..])));
    build_netcdf_file(Some("time"), &variables)
}

#[test]
fn zip_named_nc_is_split_by_the_variables_of_all_members() {
    let instant = build_netcdf_member(&["time", "t2m", "u10"]);
    let accumulated = build_netcdf_member(&["time", "tp"]);
    let zip = build_zip(&[("a.nc", &instant), ("b.nc", &accumulated), ("notes.txt", b"GRIB")]);
    let directory = TestDirectory::with_file("d.nc", &zip);
    let options = directory.options_with_template("d.nc", "out/{0}_");
    assert_contains(&run_plan(&options).results[0].warnings[0], "member notes.txt");
    assert_eq!(directory.list_files("out"), ["d_t2m.nc", "d_tp.nc", "d_u10.nc"]);
    assert_eq!(directory.read("out/d_tp.nc"), accumulated);
    assert_eq!(run_split(&options), (0, 3));
}

#[test]
fn grib_members_are_split_in_order() {
    let [first, second] = [500, 850].map(|level| build_grib_file(&[T, U], &[level]));
    let directory = TestDirectory::with_file("d", build_zip(&[("a", &first), ("b", &second)]));
    assert_eq!(run_split(&directory.options_with_template("d", "{shortName}")), (2, 0));
    assert_eq!(directory.read("u"), build_grib_file(&[U], &[500, 850]));
}

#[test]
fn invalid_zip_writes_no_output() {
    let (netcdf, grib) = (build_netcdf_member(&["time", "tp"]), build_grib_file(&[T], &[500]));
    let valid = build_zip(&[("a.nc", &netcdf)]);
    for (zip, cause) in [
        (build_zip(&[("a.nc", &netcdf), ("b.nc", &netcdf)]), "several members"),
        (build_zip(&[("a.nc", &netcdf), ("b", &grib)]), "both GRIB and NetCDF"),
        (build_zip(&[("a.txt", b"text")]), "no member is GRIB or NetCDF"),
        (valid[..valid.len() / 2].to_vec(), "zip: "),
    ] {
        let directory = TestDirectory::with_file("d", zip);
        assert_contains(&collect_errors(&directory.options_with_directory("d", "out")), cause);
        assert!(directory.list_files("out").is_empty());
    }
}
