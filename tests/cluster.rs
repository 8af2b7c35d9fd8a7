//! The rain scan on workers, and the cluster errors of the standalone binary.

use std::path::Path;

use daybook_climate::rain::{self, RainQuery};
use daybook_importers::{Input, ReadOptions};
use daybook_testkit::InProcessEngine;

use crate::harness::{Sandbox, project_path};

#[test]
fn cluster_options_without_python_print_install_hint() {
    let sandbox = Sandbox::new();
    sandbox.write("in.grib", "");
    let scheduler = "--scheduler tcp://127.0.0.1:1";
    for command in ["import ghcn in.grib", "rainiest --scan in.grib", "split -i in.grib -o out"] {
        sandbox.run(&format!("{command} {scheduler}")).assert_error("pip install '.[dask]'");
    }
    let beam = "split --project p -i in.grib --runner X --offset -1 -o out --streaming -f";
    sandbox.run(beam).assert_error("pip install '.[beam]'");
    sandbox.run("split -i in.grib -o out --forse").assert_usage_error("--force");
    sandbox.run(&format!("rainiest {scheduler}")).assert_usage_error("--scan");
    assert_eq!(sandbox.list(""), ["in.grib"]);
}

#[test]
fn cluster_rain_report_equals_local_report() {
    let (sandbox, workers) = (Sandbox::new(), InProcessEngine::new(&[rain::TASK]));
    let inputs = |extra_paths: &[&Path]| {
        let examples = project_path("examples/ghcn");
        Input::from_paths(&[&[examples.as_path()], extra_paths].concat()).unwrap()
    };
    let options = ReadOptions::default();
    for country in [None, Some("XA".to_owned())] {
        let query =
            RainQuery { limit: 40, include_statistics: true, country, ..RainQuery::default() };
        let (local, _) = rain::scan_files(inputs(&[]), &query, &options).unwrap();
        let (distributed, _) =
            rain::scan_files_on_cluster(&*workers, inputs(&[]), &query, &options).unwrap();
        assert_eq!(workers.take_names(), ["rain-undated", "rain-2023", "rain-2024"]);
        assert_eq!(distributed.leaderboard.entries.len(), 40);
        distributed.write_files(&sandbox.path("joined")).unwrap();
        for name in local.write_files(&sandbox.path("alone")).unwrap() {
            let [ours, theirs] =
                ["joined", "alone"].map(|by| sandbox.read(&format!("{by}/{name}")));
            assert!(ours == theirs, "{name}");
        }
    }

    let query = RainQuery { include_statistics: true, ..RainQuery::default() };
    let get_error = |name: &str| {
        let inputs = inputs(&[&sandbox.path(name)]);
        rain::scan_files_on_cluster(&*workers, inputs, &query, &options).unwrap_err().to_string()
    };
    sandbox.write("again.csv", std::fs::read(project_path("examples/ghcn/2024.csv")).unwrap());
    assert!(get_error("again.csv").contains("duplicate precipitation value"));
    sandbox.write("1999.csv", "XAC00000001,19990101,PRCP,5,,,7,\nXAC00000001,1999\n");
    assert!(get_error("1999.csv").contains("1999.csv, line 2"));
}
