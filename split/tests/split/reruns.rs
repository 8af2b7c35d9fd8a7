use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use daybook_io::CancellationToken;
use daybook_split::{SplitOptions, SplitPlan, SplitReport, SplitTask, TaskResult};

use crate::fixtures::*;
use crate::{
    TestDirectory, assert_contains, count_outputs, create_storage, run_plan, run_split, with_filter,
};

fn count_failures(report: &SplitReport) -> usize {
    report.results.iter().filter(|result| result.error.is_some()).count()
}

fn backdate_file(path: &str, days: u64) {
    let time = SystemTime::now() - Duration::from_secs(days * 86_400);
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn rerun_writes_only_missing_or_stale_outputs() {
    let netcdf = build_netcdf_file(None, &[("t", &[1]), ("u", &[2]), ("v", &[3])]);
    for input in [build_grib_file(&[T, U, V], &[500, 850]), netcdf] {
        let directory = TestDirectory::with_file("a", input);
        let options = directory.options_with_template("a", "out/{shortName}");
        assert_eq!(run_split(&options), (3, 0));
        let expected = directory.read_files("out");
        assert_eq!(run_split(&options), (0, 3));
        fs::remove_file(directory.path("out/t")).unwrap();
        backdate_file(&directory.path("out/u"), 1);
        assert_eq!(
            run_plan(&options).results[0].written,
            ["out/t", "out/u"].map(|name| directory.path(name))
        );
        assert_eq!(run_split(&SplitOptions { force: true, ..options }), (3, 0));
        assert_eq!(directory.read_files("out"), expected);
    }
}

#[test]
fn rerun_with_different_filter_rewrites_output() {
    let directory = TestDirectory::with_file("a", build_grib_file(&[T], &[500, 850]));
    let unfiltered = directory.options_with_template("a", "out/{shortName}");
    for (options, levels, expected_written) in [
        (with_filter(&unfiltered, "level=500"), &[500][..], 1),
        (with_filter(&unfiltered, "level=500"), &[500], 0),
        (with_filter(&unfiltered, "level=850"), &[850], 1),
        (unfiltered.clone(), &[500, 850], 1),
        (with_filter(&unfiltered, "level=500"), &[500], 1),
    ] {
        assert_eq!(run_split(&options), (expected_written, 1 - expected_written));
        assert_eq!(
            directory.read_files("out"),
            [("t".to_owned(), build_grib_file(&[T], levels))].into()
        );
    }
}

#[test]
fn rerun_keeps_modified_output_and_warns() {
    let directory = TestDirectory::with_file("a", build_grib_file(&[T], &[500, 850]));
    for edited in
        [b"notes".to_vec(), Grib2Field { fill: 9, ..build_isobaric_field(T, 500) }.encode()]
    {
        directory.write("t", &edited);
        let report = run_plan(&directory.options_with_template("a", "{shortName}"));
        assert_eq!((report.results[0].mismatched.len(), report.results[0].kept.len()), (1, 0));
        assert_eq!(directory.read("t"), edited);
    }
}

#[test]
fn rerun_rewrites_truncated_output() {
    let netcdf = build_netcdf_file(None, &[("t", &[1]), ("u", &[2])]);
    for input in [build_grib_file(&[T, U], &[500, 850]), netcdf] {
        let directory = TestDirectory::with_file("a", input);
        let options = directory.options_with_template("a", "out/{shortName}");
        assert_eq!(run_split(&options), (2, 0));
        let expected = directory.read("out/t");
        for len in [1, 4, 20, expected.len() / 2, expected.len() - 1] {
            directory.write("out/t", &expected[..len]);
            assert_eq!(run_split(&options), (1, 1), "{len} bytes");
            assert_eq!(directory.read("out/t"), expected);
        }
    }
}

#[test]
fn rerun_keeps_unrelated_file_in_place_of_netcdf_output() {
    let directory = TestDirectory::with_file("a", build_netcdf_file(None, &[("t", &[1])]));
    for unrelated in [b"notes".to_vec(), build_netcdf_file(None, &[("u", &[2])])] {
        directory.write("t", &unrelated);
        let report = run_plan(&directory.options_with_template("a", "{shortName}"));
        assert_eq!((report.results[0].mismatched.len(), count_outputs(&report)), (1, (0, 0)));
        assert_eq!(directory.read("t"), unrelated);
    }
}

#[test]
fn glob_excludes_previous_outputs_and_temp_files() {
    let directory = TestDirectory::with_file("in/a", build_grib_file(&[T], &[500]));
    for temp_file in
        ["in/.daybook-split-x", "in/out/in/.daybook-split-new", "in/out/in/.daybook-split-old"]
    {
        directory.write(temp_file, "GRIB");
    }
    backdate_file(&directory.path("in/out/in/.daybook-split-old"), 2);
    assert_eq!(run_split(&directory.options_with_directory("in/**", "in/out")), (1, 0));
    assert_eq!(run_split(&directory.options_with_directory("in/**", "in/out")), (0, 1));
    assert_eq!(directory.list_files("in/out/in"), [".daybook-split-new", "a_isobaricInhPa_t"]);
    directory.write("in/out/b", build_grib_file(&[T], &[500]));
    assert_eq!(run_split(&directory.options_with_directory("in/**", "in/out")), (1, 1));
}

#[test]
fn serialized_task_can_run_twice_concurrently() {
    let directory = TestDirectory::with_file("a", build_grib_file(&[T, U], &[500, 850]));
    let options =
        with_filter(&directory.options_with_template("a", "out/{shortName}"), "level=850");
    let serialized_task =
        serde_json::to_string(&SplitPlan::new(&options, &create_storage()).unwrap().tasks[0])
            .unwrap();
    let run_task = || {
        let task: SplitTask = serde_json::from_str(&serialized_task).unwrap();
        serde_json::to_string(&task.run(&create_storage())).unwrap()
    };
    let responses = std::thread::scope(|scope| {
        [scope.spawn(run_task), scope.spawn(run_task)].map(|thread| thread.join().unwrap())
    });
    let report = SplitReport::combine(
        responses.map(|response| serde_json::from_str::<TaskResult>(&response).unwrap()),
    );
    let (written_count, kept_count) = count_outputs(&report);
    assert_eq!(
        (report.results.len(), count_failures(&report), written_count + kept_count),
        (1, 0, 2)
    );
    let expected =
        [("t", T), ("u", U)].map(|(name, p)| (name.to_owned(), build_grib_file(&[p], &[850])));
    assert_eq!(directory.read_files("out"), expected.into());
}

#[test]
fn cluster_outputs_match_local_outputs() {
    let directory = TestDirectory::with_file("in/a.grib", build_grib_file(&[T, U, V], &[500, 850]));
    directory.write("in/b.nc", build_netcdf_file(None, &[("t", &[1]), ("u", &[2])]));
    directory.write("in/c.grib", "neither");
    let workers = daybook_testkit::InProcessEngine::new(&[daybook_split::TASK]);
    let plan =
        SplitPlan::new(&directory.options_with_directory("in/*", "cluster"), &create_storage())
            .unwrap();
    let token = CancellationToken::default();
    let report = plan.clone().run_on(&*workers, &token, |_| {}).unwrap();
    assert_eq!(workers.take_names(), ["split-a.grib", "split-b.nc", "split-c.grib"]);
    let (written_count, kept_count) = count_outputs(&report);
    assert_eq!((written_count + kept_count, count_failures(&report)), (5, 1));
    assert_eq!(
        run_plan(&directory.options_with_directory("in/*", "local")).results[2],
        report.results[2]
    );
    assert_eq!(directory.read_files("cluster"), directory.read_files("local"));
    token.cancel();
    assert_contains(&plan.run_on(&*workers, &token, |_| {}).unwrap_err().to_string(), "cancelled");
}

#[test]
fn cancelled_run_leaves_only_complete_outputs() {
    let directory = TestDirectory::with_file("a", build_grib_file(&[T, U, V], &[500, 850]));
    run_split(&directory.options_with_template("a", "expected/{shortName}"));
    let expected = directory.read_files("expected");
    for check_limit in 0.. {
        let subdirectory = format!("out{check_limit}");
        let options =
            directory.options_with_template("a", &format!("{subdirectory}/{{shortName}}"));
        let cancellable_storage =
            create_storage().with_cancellation(&CancellationToken::with_check_limit(check_limit));
        let report =
            SplitPlan::new(&options, &create_storage()).unwrap().run(&cancellable_storage, |_| {});
        let actual = directory.read_files(&subdirectory);
        assert!(actual.iter().all(|(name, bytes)| expected.get(name) == Some(bytes)));
        if count_failures(&report) == 0 {
            assert!(check_limit > expected.len() && actual == expected);
            break;
        }
    }
}
