//! The server as a remote, the server of a remote, and reads during writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use chrono::NaiveDate;

use super::client::ServerProcess;
use crate::harness::Sandbox;

const CORRECTION: &str = "correct prcp --station XAC00000002 --day 2024-01-17 -m Checked --set";

#[test]
fn clone_pull_and_remote_reads_use_the_same_address() {
    let (origin, reader) = (Sandbox::with_example("ghcn"), Sandbox::new());
    let server = ServerProcess::start(&origin, "");
    reader.run(&format!("clone {} copy", server.url)).assert_ok();
    origin.run(&format!("{CORRECTION} value=38.6")).assert_ok();
    origin.run("gc").assert_ok();
    reader.run("-C copy pull").assert_ok();
    reader.run("-C copy verify").assert_ok();
    let expected = origin.run("history prcp -r csv").stdout;
    for location in ["copy", &server.url] {
        reader.run(&format!("-C {location} history prcp -r csv")).assert_stdout_eq(&expected);
    }
}

#[test]
fn index_files_and_patches_are_served() {
    let sandbox = Sandbox::new();
    // A revision gets a patch if its pack is large, and it differs little from its parent.
    for version in [1, 2] {
        let format_row = |id: u32| format!("{id},x{},{version}\n", blake3::hash(&id.to_le_bytes()));
        let rows = String::from_iter((1..5000).map(format_row));
        sandbox.write("sites.csv", format!("id,hash,version\n{rows}"));
        sandbox.run("import table sites sites.csv --key id").assert_ok();
    }
    let days = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap().iter_days().take(1500);
    let format_day = |day| String::from_iter((1..=40).map(|id| format!("s{id},{day},{id}\n")));
    sandbox
        .write("days.csv", format!("id,date,level\n{}", String::from_iter(days.map(format_day))));
    sandbox.run("import table levels days.csv --key id --date-column date").assert_ok();

    let (server, names) = (ServerProcess::start(&sandbox, ""), sandbox.list(".daybook"));
    for extension in [".index", ".patch"] {
        let name = names.iter().find(|name| name.ends_with(extension)).expect(extension);
        let path = format!(".daybook/{name}");
        assert!(server.get(&format!("/{path}")).body == fs::read(sandbox.path(&path)).unwrap());
    }
}

#[test]
fn clone_copies_the_segments_of_a_long_reflog() {
    let (origin, reader) = (Sandbox::with_example("ghcn"), Sandbox::new());
    for line in ["branch side", "branch --delete side"].iter().cycle().take(129) {
        origin.run(line).assert_ok();
    }
    assert!(origin.list(".daybook").iter().any(|name| name.ends_with(".reflog")));
    let server = ServerProcess::start(&origin, "");
    reader.run(&format!("clone {} copy", server.url)).assert_ok();
    let expected = origin.run("reflog side -r csv").stdout;
    reader.run("-C copy reflog side -r csv").assert_stdout_eq(&expected);
}

#[test]
fn packs_are_served_in_ranges() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "");
    let name = sandbox.list(".daybook").into_iter().find(|name| name.ends_with(".pack")).unwrap();
    let bytes = fs::read(sandbox.path(&format!(".daybook/{name}"))).unwrap();
    let size = bytes.len();
    for (range, status, expected) in [
        ("3-9".to_owned(), 206, &bytes[3..10]),
        ("5-".to_owned(), 206, &bytes[5..]),
        ("-8".to_owned(), 206, &bytes[size - 8..]),
        (format!("7-{}", u64::MAX), 206, &bytes[7..]),
        (format!("{size}-"), 416, &[]),
        ("0-1,4-5".to_owned(), 200, &bytes),
    ] {
        let header = format!("Range: bytes={range}");
        let response = server.get_with_headers(&format!("/.daybook/{name}"), &[&header]);
        assert!(response.status == status && response.body == expected, "{range}");
    }
}

#[test]
fn remote_repository_is_served_with_its_later_revisions() {
    let (origin, reader) = (Sandbox::with_example("ghcn"), Sandbox::new());
    let origin_server = ServerProcess::start(&origin, "");
    let server = ServerProcess::start(&reader, &format!("-C {}", origin_server.url));
    let read_history = || server.get("/api/history?table=prcp&format=csv").get_text().to_owned();
    origin.run("history prcp -r csv").assert_stdout_eq(&read_history());

    origin.run(&format!("{CORRECTION} value=38.6")).assert_ok();
    let expected = origin.run("history prcp -r csv").stdout;
    let deadline = Instant::now() + Duration::from_secs(120);
    while read_history() != expected {
        assert!(Instant::now() < deadline, "the server did not refresh the remote");
        thread::sleep(Duration::from_millis(250));
    }
    reader.run(&format!("clone {} copy", server.url)).assert_ok();
    reader.run("-C copy history prcp -r csv").assert_stdout_eq(&expected);
}

#[test]
fn concurrent_clients_each_read_one_revision_during_writes_and_gc() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "--concurrency 2");
    let is_writing = AtomicBool::new(true);
    let read_until_done = || {
        let mut responses = Vec::new();
        loop {
            let is_last = !is_writing.load(Ordering::SeqCst);
            let response = server.get("/api/history?table=prcp&format=csv");
            let revision = response.get_header("daybook-revision").map(str::to_owned);
            responses.push((response.get_text().to_owned(), revision.unwrap()));
            if is_last {
                return responses;
            }
        }
    };
    let mut responses = thread::scope(|scope| {
        let clients = Vec::from_iter((0..8).map(|_| scope.spawn(read_until_done)));
        let lines = (1..=4).flat_map(|value| [format!("{CORRECTION} value={value}"), "gc".into()]);
        let outputs = Vec::from_iter(lines.map(|line| sandbox.run(&line)));
        is_writing.store(false, Ordering::SeqCst);
        assert!(outputs.iter().all(|output| output.code == Some(0)), "{outputs:?}");
        Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()))
    });
    responses.sort();
    responses.dedup();
    assert!(responses.len() > 1, "the clients saw only one revision");
    for (text, revision) in responses {
        sandbox.run(&format!("history prcp -r csv --at {revision}")).assert_stdout_eq(&text);
    }
}
