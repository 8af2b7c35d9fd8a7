//! Cloning, pulling and pushing, through each kind of server.

use std::fs;
use std::ops::RangeInclusive;

use daybook_testkit::{Fault, FileServer, S3Server, WebServer};

use crate::harness::{CommandOutput, Sandbox};

/// A sandbox with a publisher's repository in `pub`, and the environment for its commands.
struct Fixture {
    sandbox: Sandbox,
    stations: u64,
    environment: Vec<(&'static str, String)>,
}

impl Fixture {
    /// Imports precipitation and temperatures for the first `days` of January 2020.
    fn new(stations: u64, days: u64) -> Fixture {
        let environment =
            vec![("DAYBOOK_NET_RETRIES", "0".into()), ("NO_PROXY", "127.0.0.1".into())];
        let fixture = Fixture { sandbox: Sandbox::new(), stations, environment };
        fixture.import("pub", 1..=days);
        fixture
    }

    fn run(&self, line: &str) -> CommandOutput {
        let mut command = self.sandbox.command(line);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        CommandOutput::capture(command.envs(self.environment.clone()))
    }

    fn import(&self, repository: &str, days: RangeInclusive<u64>) {
        let mut lines = String::new();
        for (day, station) in days.flat_map(|day| (0..self.stations).map(move |s| (day, s))) {
            let value = (station * 7919 + day).pow(2) % 100_003 % 400;
            for element in ["PRCP", "TMAX"] {
                lines += &format!("ZZC{station:08},202001{day:02},{element},{value},,,S,\n");
            }
        }
        self.sandbox.write("2020.csv", lines);
        self.run(&format!("-C {repository} import ghcn 2020.csv")).assert_ok();
    }

    fn correct(&self, repository: &str, station: u64, value: &str) {
        let row = format!("prcp --station ZZC{station:08} --day 2020-01-02");
        self.run(&format!(
            "-C {repository} correct {row} --set value={value} -m 'A leaking gauge'"
        ))
        .assert_ok();
    }

    fn get_size(&self, repository: &str) -> u64 {
        let files = fs::read_dir(self.sandbox.path(repository).join(".daybook")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }

    #[track_caller]
    fn assert_matches_publisher(&self, location: &str) {
        for command in
            ["log", "revisions", "history prcp --station ZZC00000001", "show tmax 2020-01-02"]
        {
            let expected = self.run(&format!("-C pub {command} -r csv"));
            self.run(&format!("-C {location} {command} -r csv"))
                .assert_stdout_eq(&expected.assert_ok().stdout);
        }
    }

    /// Pushes a week of updates to `target`, and clones and pulls them from `url`.
    fn push_and_pull(&self, target: &str, url: &str) {
        self.run(&format!("-C pub remote add origin {target}")).assert_ok();
        self.run("-C pub push").assert_stdout_has("Pushed 1 revision").assert_stderr_has("Sending");
        self.run(&format!("clone {url} copy"))
            .assert_stdout_has("3 days")
            .assert_stderr_has("Fetching");
        self.run(&format!("clone {url}/ part --tables prcp --from 2020-01-02 --depth 1"))
            .assert_ok();
        for day in 4..=10 {
            self.import("pub", day..=day);
            self.run("-C pub push").assert_ok();
            if day % 3 == 0 {
                self.run("-C copy pull").assert_stdout_has("3 new days");
            }
        }
        self.correct("pub", 1, "99.5");
        self.run("-C pub tag v1").assert_ok();
        self.run("-C pub push").assert_stdout_has("New tags: v1");
        self.run(&format!("-C {target} gc")).assert_ok();
        let pulled = self.run("-C copy pull");
        pulled
            .assert_stdout_has("1 new day: 2020-01-10")
            .assert_stdout_has("1 past day changed: 2020-01-02")
            .assert_stdout_has("A leaking gauge");
        self.run("-C copy pull").assert_stdout_eq("main is up to date\n");
        self.run("-C part pull").assert_ok();
        self.run("-C part show prcp 2020-01-02 --station ZZC00000001").assert_stdout_has("99.5");
        self.run("-C part pull --all").assert_stdout_has("now holds all tables");
        for location in ["copy", "part", url] {
            self.assert_matches_publisher(location);
            self.run(&format!("-C {location} verify")).assert_ok();
        }
    }

    fn create_web_root(&self) -> std::path::PathBuf {
        fs::create_dir_all(self.sandbox.path("www")).unwrap();
        self.sandbox.path("www")
    }
}

#[test]
fn sync_succeeds_through_directory() {
    Fixture::new(300, 3).push_and_pull("www/rain", "www/rain");
}

#[test]
fn sync_succeeds_through_python_web_server() {
    let fixture = Fixture::new(300, 3);
    let Some(server) = WebServer::start_python(&fixture.create_web_root()) else { return };
    fixture.push_and_pull("www/rain", &server.url("rain"));
}

#[test]
fn sync_succeeds_through_nginx() {
    let fixture = Fixture::new(300, 3);
    let Some(server) =
        WebServer::start_nginx(&fixture.create_web_root(), &fixture.sandbox.path("nginx"))
    else {
        return;
    };
    fixture.push_and_pull("www/rain", &server.url("rain"));
    fixture.import("copy", 11..=11);
    fixture.run("-C copy push").assert_error("a web server can only be read");
}

#[test]
fn sync_succeeds_through_s3_server() {
    let Some(server) = S3Server::start() else { return };
    let mut fixture = Fixture::new(300, 3);
    fixture.environment.extend(server.environment());
    fixture.push_and_pull("s3://public/rain", "s3://public/rain");

    fixture.import("pub", 11..=11);
    fixture.import("copy", 12..=12);
    let mut pushes = std::thread::scope(|scope| {
        let fixture = &fixture;
        let push = |name| scope.spawn(move || (fixture.run(&format!("-C {name} push")), name));
        ["pub", "copy"].map(push).map(|thread| thread.join().unwrap())
    });
    pushes.sort_by_key(|(outcome, _)| outcome.code);
    let [(accepted, _), (rejected, loser)] = pushes;
    accepted.assert_ok();
    rejected.assert_error("`daybook pull`");
    fixture.run(&format!("-C {loser} pull")).assert_stdout_has("Merged");
    fixture.run(&format!("-C {loser} push")).assert_ok();
    fixture.run("-C pub push s3://private/rain").assert_ok();
    assert!(!fixture.sandbox.read("pub/.daybook/settings.json").contains("secret"));

    fixture.environment.retain(|(name, _)| !name.contains("KEY"));
    fixture.run("clone s3://public/rain").assert_stdout_has("12 days");
    fixture.run("clone s3://private/rain denied").assert_error("access denied");
    fixture.import("rain", 13..=13);
    fixture.run("-C rain push").assert_error("access denied");
}

#[test]
fn transfer_size_is_proportional_to_new_data() {
    let fixture = Fixture::new(12_000, 6);
    let server = FileServer::start(fixture.sandbox.path("pub"));
    let url = server.url("");
    let measure_transfer = |line: &str| {
        server.clear_log();
        fixture.run(line).assert_ok();
        (server.bytes_sent() as u64, server.requests().len())
    };
    assert!(measure_transfer(&format!("clone {url} copy")).0 <= fixture.get_size("pub") + 1000);
    let (bytes, requests) = measure_transfer(&format!("-C {url} show prcp 2020-01-03 -r csv"));
    assert!(
        bytes < fixture.get_size("pub") / 4 && requests <= 16,
        "{bytes} bytes in {requests} requests"
    );

    let before = fixture.get_size("pub");
    fixture.import("pub", 7..=7);
    assert!(measure_transfer("-C copy pull").0 <= fixture.get_size("pub") - before + 20_000);
    fixture.correct("pub", 5, "1.5");
    fixture.import("pub", 1..=1);
    fixture.run("-C pub gc").assert_ok();
    let bytes = measure_transfer("-C copy pull").0;
    // Both tables have the same values, so they share their leaves. None of those is fetched again.
    assert!(bytes < fixture.get_size("pub") / 8, "{bytes} bytes");
    fixture.assert_matches_publisher("copy");
}

#[test]
fn pull_merges_corrections_and_lists_conflicting_rows() {
    let fixture = Fixture::new(20, 3);
    fixture.run("clone pub copy").assert_ok();
    fixture.correct("copy", 1, "77.7");
    fixture.import("pub", 4..=4);
    fixture
        .run("-C copy pull")
        .assert_stdout_has("Merged 1 revision")
        .assert_stdout_has("1 new day");
    fixture.run("-C copy show prcp 2020-01-02").assert_stdout_has("77.7");

    fixture.correct("pub", 1, "88.8");
    let before = fixture.run("-C copy revisions -r csv").stdout;
    fixture.run("-C copy pull").assert_error("ZZC00000001").assert_error("--theirs");
    fixture.run("-C copy revisions -r csv").assert_stdout_eq(&before);
    fixture.run("-C copy push").assert_error("`daybook pull`");
    fixture.run("-C copy pull --theirs").assert_stdout_has("1 past day changed");

    fixture.run("-C copy branch side").assert_ok();
    fixture.import("copy", 5..=5);
    fixture.run("-C copy switch side").assert_ok();
    fixture.import("copy", 6..=6);
    fixture.run("-C copy branch").assert_stdout_has("* side");
    fixture.run("-C copy merge main").assert_stdout_has("1 new day: 2020-01-05");
    fixture.run("-C copy show stations -r csv").assert_stdout_has("2020-01-06");
    fixture.run("-C copy branch --delete main").assert_ok();
    fixture.run("-C copy remote remove origin").assert_ok();
    fixture.run("-C copy gc --keep-since 9999").assert_ok();
    assert_eq!(fixture.run("-C copy revisions -r csv").parse_rows().len(), 1);
    fixture.run("-C copy verify").assert_ok();
}

#[test]
fn partial_clone_reports_scope_and_rejects_reads_outside_it() {
    let fixture = Fixture::new(20, 5);
    fixture.run("clone pub part --tables prpc").assert_error("prcp");
    fixture.run("clone pub part --tables prcp --from 2020-01-02 --to 2020-01-03").assert_ok();
    let history = fixture.run("-C part history prcp --station ZZC00000001 -r csv");
    history.assert_stderr_has("holds only prcp from 2020-01-02 to 2020-01-03");
    assert_eq!(history.parse_column("commit_date"), ["2020-01-02", "2020-01-03"]);
    for outside in
        ["show prcp 2020-01-01", "show tmax", "history prcp --from 2020-01", "diff HEAD~2 HEAD"]
    {
        fixture.run(&format!("-C part {outside}")).assert_error("outside this partial clone");
    }
    for inside in
        ["status", "tables", "verify", "show stations", "diff HEAD~1 HEAD", "checkout HEAD -o out"]
    {
        fixture.run(&format!("-C part {inside}")).assert_ok();
    }
    fixture.run("-C part import ghcn 2020.csv").assert_error("can only be read");
    fixture
        .run("-C part pull --tables tmax --from 2020")
        .assert_stdout_has("prcp, tmax from 2020-01-01 to 2020-01-03");
    fixture.run("-C part show tmax 2020-01-01").assert_ok();
}

#[test]
fn server_faults_leave_clone_unchanged() {
    let fixture = Fixture::new(300, 2);
    let server = FileServer::start(fixture.sandbox.path("pub"));
    fixture.run(&format!("clone {} copy", server.url(""))).assert_ok();
    let before = fixture.run("-C copy revisions -r csv").stdout;
    let packs = fixture.sandbox.list("pub/.daybook");
    fixture.import("pub", 3..=3);
    let new = fixture.sandbox.list("pub/.daybook").into_iter().find(|name| !packs.contains(name));
    let path = format!("pub/.daybook/{}", new.unwrap());
    let bytes = fs::read(fixture.sandbox.path(&path)).unwrap();

    let page = Fault::Page(200, "<html>Sign in</html>".to_owned());
    let disconnects = [0, 1, 30].map(Fault::DisconnectAfter);
    for fault in [Fault::WrongRange, Fault::Status(404), Fault::Status(500), page]
        .into_iter()
        .chain(disconnects)
    {
        server.inject_persistent_fault(".pack", fault);
        fixture.run("-C copy pull").assert_error(".pack");
        server.clear_faults();
    }
    server.inject_persistent_fault("root", Fault::DisconnectAfter(20));
    fixture.run("-C copy pull").assert_error("root");
    server.clear_faults();
    for offset in [0, bytes.len() / 3, bytes.len() - 30, bytes.len() - 1] {
        let mut corrupted = bytes.clone();
        corrupted[offset] ^= 1;
        fixture.sandbox.write(&path, corrupted);
        fixture.run("-C copy pull").assert_error("corrupted");
        fixture.run(&format!("clone {} second", server.url(""))).assert_error("corrupted");
    }
    fixture.run("-C copy revisions -r csv").assert_stdout_eq(&before);
    assert_eq!(fixture.sandbox.list(""), ["2020.csv", "copy", "pub"]);

    fixture.sandbox.write(&path, bytes);
    fixture.run("-C copy pull").assert_stdout_has("1 new day");
}

#[test]
fn url_password_is_not_stored_printed_or_forwarded() {
    let fixture = Fixture::new(20, 1);
    let [front, mirror] = [(); 2].map(|()| FileServer::start(fixture.sandbox.path("pub")));
    front.inject_persistent_fault("", Fault::RedirectTo(mirror.url("")));
    let url = front.url("?token=hunter2").replace("://", "://me:hunter2@");
    let cloned = fixture.run(&format!("clone {url} copy"));
    cloned.assert_stderr_has("never stored");
    assert!(front.requests().iter().all(|request| request.headers.contains_key("authorization")));
    assert!(mirror.requests().iter().all(|request| !request.headers.contains_key("authorization")));
    mirror.inject_persistent_fault(".pack", Fault::Status(403));
    let failed = fixture.run(&format!("-C {url} log"));
    failed.assert_error("403");
    let settings = fixture.sandbox.read("copy/.daybook/settings.json");
    assert!(![cloned.stdout, cloned.stderr, failed.stderr, settings].concat().contains("hunter2"));
    fixture.run(&format!("-C {url} init")).assert_error("not a directory");
}

#[test]
fn pull_warns_if_checked_out_day_is_removed() {
    let fixture = Fixture::new(5, 4);
    fixture.run("clone pub copy").assert_ok();
    fixture.run("-C copy checkout 2020-01-04").assert_ok();
    fixture.run("-C pub rewind 2020-01-02").assert_ok();
    fixture.run("-C copy pull").assert_stderr_has("2020-01-04 was checked out and is gone");
    fixture.run("-C copy show prcp").assert_ok();
    fixture.run("clone pub part --to 2020-01-01").assert_ok();
    fixture.run("-C part status").assert_stdout_has("2020-01-01, following");
}

#[test]
fn push_never_creates_empty_remote() {
    let fixture = Fixture::new(5, 2);
    fixture.run("init empty").assert_ok();
    fixture.run("-C empty push ./remote").assert_error("no revision to push");
    assert!(!fixture.sandbox.path("remote").exists());
    fixture.run("-C pub switch --create work").assert_ok();
    fixture.run("-C pub push ./remote").assert_ok();
    fixture.run("-C remote tables").assert_stdout_has("prcp");
}

#[test]
fn pushed_directory_works_without_dot_directories_or_ca_certificates() {
    let mut fixture = Fixture::new(5, 2);
    let user_files = ["www/draft-introduction", "www/incoming/notes.txt"];
    user_files.iter().for_each(|name| fixture.sandbox.write(name, "a user's file"));
    fixture.run("-C pub push ./www").assert_ok();
    let mut gc = fixture.sandbox.command("gc");
    CommandOutput::capture(gc.current_dir(fixture.sandbox.path("www"))).assert_ok();
    assert!(user_files.iter().all(|name| fixture.sandbox.path(name).exists()));

    let server = FileServer::start(fixture.sandbox.path("www"));
    server.inject_persistent_fault(".daybook", Fault::Status(403));
    fixture.sandbox.write("certificates/empty.pem", "");
    fixture.environment.extend([
        ("SSL_CERT_FILE", "certificates/empty.pem".into()),
        ("SSL_CERT_DIR", "certificates".into()),
    ]);
    fixture.run(&format!("clone {} copy", server.url(""))).assert_stdout_has("2 days");
}

#[test]
fn second_remote_read_fetches_only_the_root_file() {
    let mut fixture = Fixture::new(300, 2);
    let server = FileServer::start(fixture.sandbox.path("pub"));
    let line = format!("-C {} show prcp -r csv", server.url(""));
    fixture
        .environment
        .extend([("DAYBOOK_CACHE_DIR", "cache".into()), ("DAYBOOK_CACHE_MB", "9".into())]);
    let expected = fixture.run(&line).stdout;
    server.clear_log();
    fixture.run(&line).assert_stdout_eq(&expected);
    assert_eq!(Vec::from_iter(server.requests().into_iter().map(|it| it.path)), [".daybook/root"]);
    fixture.environment.push(("DAYBOOK_CACHE_MB", "1 GB".into()));
    let output = fixture.run(&line);
    assert!(output.code != Some(0) && output.stderr.contains("DAYBOOK_CACHE_MB"), "{output:?}");
}
