//! End-to-end tests of `daybook split`. Output contents are tested in the `daybook-split` crate.

use std::time::Duration;

use daybook_testkit::S3Server;

use crate::harness::{CommandOutput, Sandbox};

#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../split/tests/split/fixtures.rs"]
mod fixtures;

use fixtures::{T, U, build_grib_file, build_netcdf_file};

fn create_sandbox_with_inputs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/era5/2020/02/01.nc", build_netcdf_file(None, &[("t", &[1])]));
    sandbox.write("in/era5/2020/02/02.grib", build_grib_file(&[T, U], &[500, 850]));
    sandbox
}

#[test]
fn splits_both_formats_and_skips_up_to_date_outputs() {
    let sandbox = create_sandbox_with_inputs();
    let command_line = "split -i 'in/era5/2020/**' --output-dir out/splits";
    sandbox
        .run(command_line)
        .assert_stdout_eq("")
        .assert_stderr_has("Split 2 inputs: 3 outputs written, 0 up to date");
    let expected = ["01_t.nc", "02_isobaricInhPa_t.grib", "02_isobaricInhPa_u.grib"];
    assert_eq!(sandbox.list("out/splits/2020/02"), expected);
    sandbox.run(command_line).assert_stderr_has("0 outputs written, 3 up to date");
    sandbox
        .run(&format!("{command_line} -f -w shortName=t"))
        .assert_stderr_has("2 outputs written, 0 up to date");
}

#[test]
fn dry_run_opens_no_file() {
    let sandbox = create_sandbox_with_inputs();
    sandbox.write("in/era5/2020/02/01.nc", "not NetCDF");
    sandbox.run("split -d -i 'in/**' --output-template 'out/{2}.{0}.{1}T00.'").assert_stdout_eq(
        "
in/era5/2020/02/01.nc -> out/2020.01.02T00.{variable}.nc
in/era5/2020/02/02.grib -> out/2020.02.02T00.{typeOfLevel}_{shortName}.grib
",
    );
    assert_eq!(sandbox.list(""), ["in"]);
}

#[test]
fn relative_pattern_outputs_stay_inside_output_directory() {
    let sandbox = create_sandbox_with_inputs();
    let mut command = sandbox.command("split -d -i '../*.nc' -o out");
    sandbox.write("in/era5/2020/02/here/x", "");
    command.current_dir(sandbox.path("in/era5/2020/02/here"));
    CommandOutput::capture(&mut command).assert_stdout_eq("../01.nc -> out/01_{variable}.nc\n");
    sandbox.write("a.nc", "");
    sandbox.run("split -d -i '*.nc' -o out/").assert_stdout_eq("a.nc -> out/a_{variable}.nc\n");
}

#[test]
fn corrupt_input_is_reported_and_other_inputs_are_split() {
    let sandbox = create_sandbox_with_inputs();
    sandbox.write("in/era5/2020/02/02.grib", &build_grib_file(&[T, U], &[500])[..200]);
    sandbox
        .run("split -i 'in/era5/2020/02/' -o out")
        .assert_error("error: in/era5/2020/02/02.grib: at byte 181: truncated message")
        .assert_error("1 input could not be split");
    assert_eq!(sandbox.list("out/02"), ["01_t.nc"]);
}

#[test]
fn invalid_arguments_produce_specific_messages() {
    let sandbox = create_sandbox_with_inputs();
    sandbox.run("split -i 'in/**'").assert_usage_error("--output-dir");
    sandbox
        .run("split -i 'in/**' -o a --output-template b")
        .assert_usage_error("cannot be used with");
    sandbox.run("split -i 'in/**' -o a -w level").assert_usage_error("KEY=VALUE");
    sandbox.run("split -i 'ftp://127.0.0.1/*' -o a").assert_usage_error("s3:// or gs://");
    sandbox.run("split -i in -o a").assert_error("end the pattern with /");
    sandbox.run("split -i 'in/*.nc' -o a").assert_stderr_has("no file matches in/*.nc");
}

#[test]
fn reads_and_writes_through_a_real_s3_server() {
    let Some(server) = S3Server::start() else { return };
    let sandbox = create_sandbox_with_inputs();
    // Bucket timestamps have one-second resolution, so an output written in the same second as its
    // input could appear stale.
    for input in ["in/era5/2020/02/01.nc", "in/era5/2020/02/02.grib"] {
        sandbox.backdate(input, Duration::from_secs(60));
    }
    let run = |command_line: &str| {
        CommandOutput::capture(sandbox.command(command_line).env_clear().envs(server.environment()))
    };
    run("split -i 'in/era5/2020/**' -o s3://private/up").assert_stderr_has("3 outputs written");
    run("split -i 'in/era5/2020/**' -o s3://private/up")
        .assert_stderr_has("0 outputs written, 3 up to date");
    let bucket_to_bucket =
        "split -i 's3://private/up/*/0?/*_t.grib' --output-template s3://public/{shortName}";
    run(&format!("{bucket_to_bucket} -w level=500")).assert_stderr_has("1 output written");
    run(&format!("{bucket_to_bucket} -w level=850")).assert_stderr_has("1 output written");
    run("split -i 's3://private/**.nc' --output-template down/{0}.{variable}").assert_ok();

    let mut anonymous = sandbox.command("split -i s3://public/t --output-template down/{level}");
    CommandOutput::capture(anonymous.env_clear().env("AWS_ENDPOINT_URL", server.endpoint()))
        .assert_ok();
    let read = |name| std::fs::read(sandbox.path(name)).unwrap();
    assert_eq!(sandbox.list("down"), ["01_t.t", "850"]);
    assert_eq!(read("down/850"), build_grib_file(&[T], &[850]));
    assert_eq!(read("down/01_t.t"), read("in/era5/2020/02/01.nc"));
}
