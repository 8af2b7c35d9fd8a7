//! Corruption, as the commands report and repair it.

use std::fs;
use std::path::PathBuf;

use daybook_testkit::FileServer;

use crate::harness::{Sandbox, project_path};

const HINT: &str = "`daybook repair`";

fn find_pack(sandbox: &Sandbox, directory: &str) -> PathBuf {
    let name = sandbox.list(directory).into_iter().find(|name| name.ends_with(".pack"));
    sandbox.path(directory).join(name.unwrap())
}

#[test]
fn commands_fail_and_delete_nothing_until_lost_root_is_repaired() {
    let sandbox = Sandbox::with_example("ghcn");
    let expected = sandbox.get_head();
    sandbox.run("clone . other").assert_ok();
    sandbox.write("bad.csv", "junk\n");
    fs::remove_file(sandbox.path(".daybook/root")).unwrap();
    let files = sandbox.list(".daybook");
    for line in ["log", "init", "import ghcn bad.csv", "gc", "verify", "clone other ."] {
        sandbox.run(line).assert_error(HINT);
    }
    sandbox.run("-C other push").assert_error(HINT);
    assert_eq!(sandbox.list(".daybook"), files);
    sandbox.run("repair").assert_stdout_eq("Rebuilt the root file\nThe repository is repaired\n");
    sandbox.run("repair").assert_stdout_eq("Nothing to repair\n");
    assert_eq!(sandbox.get_head(), expected);
}

#[test]
fn repair_fetches_missing_pack_from_configured_remote() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("clone . copy").assert_ok();
    fs::remove_file(find_pack(&sandbox, "copy/.daybook")).unwrap();
    sandbox.run("-C copy log").assert_error(HINT);
    sandbox.run("-C copy verify").assert_error(HINT);
    sandbox.run("-C copy repair ./nowhere").assert_error("no repository at");
    sandbox.run("-C copy repair").assert_stdout_has("objects from the remote");
    sandbox.run("-C copy verify").assert_ok();
    sandbox.run("-C copy log -r csv").assert_stdout_eq(&sandbox.run("log -r csv").stdout);
}

#[test]
fn import_restores_days_that_repair_reports_lost() {
    for source in ["isd", "ghcn"] {
        let original = Sandbox::with_example(source);
        let pack = find_pack(&original, ".daybook");
        let (bytes, expected) = (fs::read(&pack).unwrap(), original.run("revisions -r csv").stdout);
        let mut loss_count = 0;
        for offset in [20, bytes.len() / 4, bytes.len() / 2] {
            let (sandbox, mut corrupted) = (Sandbox::new(), bytes.clone());
            corrupted[offset] ^= 1;
            sandbox.write(".daybook/root", fs::read(original.path(".daybook/root")).unwrap());
            sandbox.write(&format!(".daybook/{}", pack.file_name().unwrap().display()), corrupted);
            let repair = sandbox.run("repair");
            if repair.stdout.contains("Lost: ") {
                repair.assert_error("import the lost days again");
                loss_count += 1;
            }
            let files = project_path("examples").join(source);
            sandbox.run_with(&format!("import {source}"), [files]).assert_ok();
            sandbox.run("verify").assert_ok();
            sandbox.run("revisions -r csv").assert_stdout_eq(&expected);
        }
        assert!(loss_count > 0, "{source}");
    }
}

#[test]
fn download_restores_lost_days_although_its_files_are_unchanged() {
    let sandbox = Sandbox::new();
    let server = FileServer::start(sandbox.path("mirror"));
    let name = "GHCNh_XAI0000XAAP_2025.psv";
    let content = fs::read_to_string(project_path("examples/ghcnh/2025/psv").join(name)).unwrap();
    server.put(&format!("access/by-year/2025/psv/{name}"), content);
    let download = format!("import ghcnh --years 2025 --source {}", server.url(""));
    sandbox.run(&download).assert_ok();
    let (expected, pack) = (sandbox.get_head(), find_pack(&sandbox, ".daybook"));
    let mut bytes = fs::read(&pack).unwrap();
    bytes[20] ^= 1;
    fs::write(pack, bytes).unwrap();
    sandbox.run("repair").assert_error("import the lost days again");
    sandbox.run(&download).assert_ok();
    sandbox.run("verify").assert_ok();
    assert_eq!(sandbox.get_head(), expected);
}

#[test]
fn noaa_import_restores_the_days_of_a_lost_latest_pack() {
    let sandbox = Sandbox::new();
    sandbox.write("first.csv", "XAC00000009,20240101,PRCP,1,,,7,\n");
    sandbox.write("second.csv", "XAC00000009,20240102,PRCP,2,,,7,\n");
    sandbox.run("import ghcn first.csv").assert_ok();
    let earlier_files = sandbox.list(".daybook");
    sandbox.run("import ghcn second.csv").assert_ok();
    let head = sandbox.get_head();
    for name in sandbox.list(".daybook").iter().filter(|name| !earlier_files.contains(name)) {
        std::fs::remove_file(sandbox.path(&format!(".daybook/{name}"))).unwrap();
    }
    sandbox.run("repair").assert_error("not everything could be restored");
    sandbox.run("import ghcn second.csv").assert_ok();
    assert_eq!(sandbox.get_head(), head);
}
