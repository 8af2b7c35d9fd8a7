use std::assert_matches;

use daybook_split::{Error, SplitOptions};

use crate::fixtures::*;
use crate::{TestDirectory, assert_contains, collect_errors, create_storage, run_split};

fn build_temperature_file() -> Vec<u8> {
    build_netcdf_file(None, &[("t", &[1])])
}

#[test]
fn glob_matches_beam_semantics() {
    let directory = TestDirectory::new();
    for name in ["a/.h.nc", "a/1.nc", "a/2.NC", "a/[x", "a/^.nc", "a/b/3.nc", "a/b/c/4.nc"] {
        directory.write(name, "");
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(directory.path("a/b"), directory.path("a/link")).unwrap();
    for (pattern, expected) in [
        ("a/*.nc", "a/.h.nc a/1.nc a/^.nc"),
        ("a/**/*.nc", "a/b/3.nc a/b/c/4.nc"),
        ("a**4.nc", "a/b/c/4.nc"),
        ("a/b?3.nc", "a/b/3.nc"),
        ("a/b/", "a/b/3.nc"),
        ("*/[0-2].??", "a/1.nc a/2.NC"),
        ("a/[!1].nc", "a/^.nc"),
        ("a/[^1].nc", "a/1.nc a/^.nc"),
        ("a/[x", "a/[x"),
        ("a/*.{nc,NC}", ""),
    ] {
        let tasks =
            directory.options_with_directory(pattern, "out").list_tasks(&create_storage()).unwrap();
        let actual: Vec<_> =
            tasks.iter().map(|task| task.input().replace(&directory.path(""), "")).collect();
        assert_eq!(actual.join(" "), expected, "{pattern}");
    }
    for pattern in ["a/9.nc", "a/[89].nc", "a"] {
        assert_matches!(
            directory.options_with_directory(pattern, "out").list_tasks(&create_storage()),
            Err(Error::NoMatch(_))
        );
    }
}

#[test]
fn dry_run_names_match_written_names() {
    let directory = TestDirectory::with_file("in/era5/2020/02/01.nc", build_temperature_file());
    directory.write("in/gfs/a.b.grb2", build_grib_file(&[T], &[500]));
    directory.write("in/odd/a.grib1", build_grib_file(&[T], &[500]));
    let with_formatting = |options: SplitOptions, text: &str| SplitOptions {
        formatting: Some(text.into()),
        ..options
    };
    let directory_options = |pattern| directory.options_with_directory(pattern, "out");
    let template_options =
        |pattern, template| directory.options_with_template(pattern, &format!("out/{template}"));
    for (options, expected) in [
        (directory_options("in/era5/2020/**"), "2020/02/01_t.nc"),
        (directory_options("in/era5/2020/0*/*"), "2020/02/01_t.nc"),
        (directory_options("in/era5/2020/02/01.nc"), "02/01_t.nc"),
        (template_options("in/era5/2020/**", "{2}.{0}.{1}T00."), "2020.01.02T00.t.nc"),
        (template_options("in/era5/2020/**", "{variable}/{{{0}}}"), "t/{01}"),
        (directory_options("in/gfs/*"), "gfs/a.b_isobaricInhPa_t.grb2"),
        (directory_options("in/odd/*"), "odd/a.grib1_isobaricInhPa_t"),
        (
            with_formatting(directory_options("in/gfs/*"), "-{time}-{shortName}"),
            "gfs/a.b-0600-t.grb2",
        ),
        (with_formatting(template_options("in/gfs/*", "{0}"), "-{time}"), "a.b-0600.grb2"),
        (with_formatting(template_options("in/gfs/*", "{shortName}"), "-{time}"), "t"),
    ] {
        let mut output_name =
            options.list_tasks(&create_storage()).unwrap()[0].format_output_template().unwrap();
        assert!(directory.list_files("out").is_empty());
        for (field, value) in [
            ("variable", "t"),
            ("shortName", "t"),
            ("time", "0600"),
            ("typeOfLevel", "isobaricInhPa"),
        ] {
            output_name = output_name.replace(&format!("{{{field}}}"), value);
        }
        assert_eq!(output_name, directory.path(&format!("out/{expected}")));
        run_split(&options);
        assert_eq!(directory.list_files("out"), [expected]);
        std::fs::remove_dir_all(directory.path("out")).unwrap();
    }
}

#[test]
fn malformed_templates_and_filters_are_usage_errors() {
    let directory = TestDirectory::with_file("a.nc", build_temperature_file());
    let templates = ["{", "a}", "{}", "{level:03d}", "{99}"]
        .map(|text| directory.options_with_template("a.nc", text));
    let filters = ["", "level", "level=", "level>=5", "a=1,,b=2"];
    let filters = filters
        .map(|filter| crate::with_filter(&directory.options_with_directory("a.nc", "out"), filter));
    for options in templates.iter().chain(&filters) {
        assert_matches!(options.list_tasks(&create_storage()), Err(Error::Usage(_)), "{options:?}");
    }
}

#[test]
fn output_collision_rejects_only_colliding_inputs() {
    let directory = TestDirectory::with_file("in/a", build_grib_file(&[T, U], &[500]));
    directory.write("in/b", build_grib_file(&[T], &[850]));
    directory.write("in/c", build_grib_file(&[V], &[500]));
    let errors = collect_errors(&directory.options_with_template("in/*", "out/{shortName}"));
    assert_eq!(errors.matches("out/t would also be written from").count(), 2, "{errors}");
    assert_eq!(directory.list_files("out"), ["v"]);
}

#[test]
fn detects_collision_between_stem_and_variable_name() {
    let directory = TestDirectory::with_file("in/a.nc", build_netcdf_file(None, &[("b_t", &[1])]));
    directory.write("in/a_b.nc", build_temperature_file());
    assert_contains(
        &collect_errors(&directory.options_with_directory("in/*", "out")),
        "a_b_t.nc would also be written",
    );
    assert!(directory.list_files("out").is_empty());
}

#[test]
fn rejects_output_path_that_aliases_an_input() {
    let input = build_grib_file(&[T, U], &[500]);
    let directory = TestDirectory::with_file("in/t", &input);
    let mut templates = vec!["in/{shortName}", "in/new/../{shortName}", "./in//{shortName}"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(directory.path("in"), directory.path("link")).unwrap();
        templates.push("link/{shortName}");
    }
    for template in templates {
        let options =
            SplitOptions { force: true, ..directory.options_with_template("in/t", template) };
        assert_contains(&collect_errors(&options), "would overwrite the input");
        assert_eq!(directory.read_files("in"), [("t".to_owned(), input.clone())].into());
    }
}

#[test]
fn rejects_path_traversal_in_key_values() {
    for name in ["../x", "..", "/x", "a/../../x", "..\\x"] {
        let directory = TestDirectory::with_file("a.nc", build_netcdf_file(None, &[(name, &[1])]));
        assert_contains(
            &collect_errors(&directory.options_with_template("a.nc", "out/{variable}/f")),
            "outside",
        );
        assert_eq!(directory.list_files(""), ["a.nc"]);
    }
    let directory =
        TestDirectory::with_file("a", Grib1Field { expver: Some(*b"../x"), ..ERA_T }.encode());
    assert_contains(
        &collect_errors(&directory.options_with_template("a", "out/{expver}")),
        "outside",
    );
    directory.write("a", Grib1Field { expver: Some(*b"a/b\n"), ..ERA_T }.encode());
    run_split(&directory.options_with_template("a", "out/{expver}"));
    assert_eq!(directory.list_files("out"), ["a%2Fb%0A"]);
}
