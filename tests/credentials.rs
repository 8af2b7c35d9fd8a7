//! No command prints or stores a password, whichever argument holds it.

use std::fs;
use std::path::Path;

use daybook_testkit::FileServer;
use rayon::prelude::*;

use crate::harness::{CommandOutput, Sandbox, project_path};

const MARKER: &str = "SECRET";

/// Under any parse of these URLs, the host is invalid or on loopback.
const URLS: [&str; 11] = [
    "http://me:SECRET@127.0.0.1:1/x.csv",
    "http://127.0.0.1:SECRET/SECRET@127.0.0.1:1/x.csv",
    "http://127.0.0.1:1?SECRET#SECRET@127.0.0.1:1/x.csv",
    "http://127.0.0.1:1 SECRET,é%:SECRET@SECRET@127.0.0.1:1/x.csv",
    "http://127.0.0.1:1/x.csv?token=SECRET",
    "http:/me:SECRET@127.0.0.1:1/x.csv",
    "me:SECRET@127.0.0.1:1/x.csv",
    "s3://key:SECRET/SECRET@bucket/x.csv",
    "tcp://me:SECRET@127.0.0.1:1",
    "file://me:SECRET@127.0.0.1/x.csv",
    "git+https://me:SECRET@127.0.0.1:1/x.csv",
];

/// Commands that accept an HTTP URL with credentials. `URL` is replaced by each of [`URLS`].
const URL_COMMANDS: [&str; 13] = [
    "-C URL log",
    "log -CURL",
    "-C URL init",
    "-C URL import ghcn in.csv",
    "-C URL clone .",
    "clone URL",
    "pull URL",
    "push URL",
    "remote add NAME URL",
    "import ghcn --years 2024 --source=URL",
    "update ghcn --source URL",
    "stations --source URL",
    "rainiest --scan URL",
];

/// Commands whose location argument accepts no credentials.
const PATH_COMMANDS: [&str; 13] = [
    "init URL",
    "clone . URL",
    "rainiest --out URL",
    "import ghcn URL",
    "import table t URL --key k",
    "import ghcn in.csv --scheduler URL",
    "import ghcn in.csv --scheduler tcp://127.0.0.1:1 --shared URL",
    "correct prcp --file URL -m why",
    "log -o URL",
    "checkout HEAD -o URL",
    "split -i URL --output-dir out",
    "split -i in.csv --output-dir URL",
    "split -i in.csv --output-template URL",
];

const INVALID_COMMANDS: [&str; 7] = [
    "remote add URL .",
    "remote remove URL",
    "URL",
    "status URL",
    "log --unknown=URL",
    "log -n URL",
    "log --from URL",
];

/// Commands that take names or free text, where only text with a scheme counts as a URL.
const NAME_COMMANDS: [&str; 6] = [
    "show URL",
    "log --at URL",
    "tag URL",
    "config author URL",
    "changes --tables URL",
    "show prcp --columns URL",
];

fn create_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "ZZC00000001,20200101,PRCP,1,,,S,\n");
    sandbox.run("import ghcn in.csv").assert_ok();
    sandbox
}

fn run_with_url(sandbox: &Sandbox, line: &str, url: &str) -> CommandOutput {
    let mut command = sandbox.command("");
    command.args(line.split(' ').map(|word| word.replace("URL", url)));
    command.envs([
        ("DAYBOOK_NET_RETRIES", "0"),
        ("NO_PROXY", "127.0.0.1"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ("AWS_ACCESS_KEY_ID", "made-up"),
        ("AWS_SECRET_ACCESS_KEY", MARKER),
    ]);
    CommandOutput::capture(&mut command)
}

#[track_caller]
fn assert_not_printed(outcome: &CommandOutput) {
    let output = [&*outcome.stdout, &outcome.stderr].concat();
    assert!(!output.contains(MARKER) && outcome.code.is_some_and(|code| code <= 2), "{outcome:#?}");
}

/// Checks file names and contents. Packs are compressed, so revisions need a check of their own.
fn assert_not_stored(path: &Path) {
    assert!(!path.to_string_lossy().contains(MARKER), "{path:?}");
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| assert_not_stored(&entry.unwrap().path())),
        Err(_) => {
            assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(MARKER), "{path:?}")
        }
    }
}

#[test]
fn credentials_in_any_argument_are_not_printed_or_stored() {
    URLS.par_iter().for_each(|url| {
        let sandbox = create_repository();
        let name_commands = NAME_COMMANDS.iter().filter(|_| url.contains("://"));
        let commands = [&URL_COMMANDS[..], &PATH_COMMANDS, &INVALID_COMMANDS].concat();
        for line in commands.iter().chain(name_commands) {
            assert_not_printed(&run_with_url(&sandbox, line, url));
        }
        for line in ["remote list", "revisions -r csv", "status"] {
            assert_not_printed(sandbox.run(line).assert_ok());
        }
        assert_not_stored(&sandbox.path(""));
    });
}

#[cfg(feature = "sql")]
#[test]
fn password_in_a_query_is_not_printed() {
    let sandbox = create_repository();
    for password in ["1 SECRET", "1: SECRET", "1/a, SECRET", "1 SECRET { x", "1 @SECRET"] {
        let url = format!("http://127.0.0.1:{password}@127.0.0.1:1/x.csv");
        for query in [
            "SELECT * FROM 'URL'",
            "SELECT \"URL\" FROM prcp",
            "SELECT 'URL'::INT",
            "SELECT 1 a 'URL'",
            "SELECT \"URL\"(1)",
            "SELECT * FROM prcp AS OF 'URL'",
        ] {
            let outcome = sandbox.run_with("sql -q", [query.replace("URL", &url)]);
            let stderr = outcome.assert_error("error: ").stderr.to_uppercase();
            assert!(!stderr.contains(MARKER), "{outcome:#?}");
        }
    }
}

#[test]
fn only_url_arguments_accept_credentials() {
    let sandbox = create_repository();
    for line in URL_COMMANDS {
        let outcome = run_with_url(&sandbox, line, URLS[0]);
        let is_rejected = ["not accepted here", "Usage:"].map(|part| outcome.stderr.contains(part));
        assert_eq!(is_rejected, [false; 2], "{outcome:#?}");
    }
    for line in PATH_COMMANDS.iter().chain(&NAME_COMMANDS) {
        run_with_url(&sandbox, line, URLS[0]).assert_usage_error("is not accepted here");
    }
}

#[test]
fn download_sends_password_and_stores_url_without_it() {
    let (sandbox, mirror) = (Sandbox::new(), Sandbox::new());
    let server = FileServer::start(mirror.path(""));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, b"ZZC00000001,20200101,PRCP,1,,,S,\n").unwrap();
    server.put("by_year/2020.csv.gz", encoder.finish().unwrap());
    server.put(
        "ghcnd-stations.txt",
        fs::read(project_path("examples/ghcn/ghcnd-stations.txt")).unwrap(),
    );
    let url = server.url("").replace("://", "://me:SECRET%2F é@:SECRET@");
    for line in [
        "import ghcn --years 2020 --source URL",
        "update ghcn --source URL",
        "show sources -r csv",
        "revisions -r csv",
    ] {
        assert_not_printed(run_with_url(&sandbox, line, &url).assert_ok());
    }
    assert!(server.requests().iter().all(|request| request.headers.contains_key("authorization")));
    assert_not_stored(&sandbox.path(""));
}

#[test]
fn revision_message_may_contain_a_link_but_no_password() {
    let sandbox = create_repository();
    let line = "correct prcp --station ZZC00000001 --day 2020-01-01 --set value=2 -m";
    let rejected = sandbox.run_with(line, ["From http://me:SECRET/x@127.0.0.1:1/report"]);
    assert_not_printed(rejected.assert_usage_error("a user or a password"));
    let message = "https://example.org/@ann/report?id=1 by ann@example.org";
    sandbox.run_with(line, [message]).assert_ok();
    sandbox.run("revisions -r csv").assert_stdout_has(message);
}

#[test]
fn usage_error_keeps_its_cause_after_redaction() {
    let sandbox = Sandbox::new();
    let outcome = run_with_url(&sandbox, "import ghcn --years 2024 --source URL", URLS[4]);
    outcome.assert_usage_error("must not contain ? or #");
    run_with_url(&sandbox, "status URL", URLS[0]).assert_usage_error("'http://127.0.0.1:1/x.csv'");
    run_with_url(&sandbox, "clone URL", URLS[1]).assert_usage_error("write / as %2F");
}

#[test]
fn proxy_password_is_not_printed() {
    let sandbox = Sandbox::new();
    for proxy in &URLS[..3] {
        let mut command = sandbox.command("clone http://127.0.0.1:1/rain");
        command.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy)));
        command.env_remove("NO_PROXY").env_remove("no_proxy").env("DAYBOOK_NET_RETRIES", "0");
        assert_not_printed(CommandOutput::capture(&mut command).assert_error("127.0.0.1:1/rain"));
    }
}

#[test]
fn remotes_stored_by_an_earlier_release_lose_their_password_and_keep_their_path() {
    let sandbox = create_repository();
    for name in ["leaked", "versioned"] {
        sandbox.run(&format!("remote add {name} http://127.0.0.1:1/{name}")).assert_ok();
    }
    let settings = sandbox.read(".daybook/settings.json");
    let settings = settings.replace("127.0.0.1:1/leaked", "me:SECRET/x@127.0.0.1:1/leaked");
    sandbox.write(".daybook/settings.json", settings.replace("/versioned", "/rain@v1"));
    let expected = "leaked  http://***\nversioned  http://127.0.0.1:1/rain%40v1\n";
    sandbox.run("remote list").assert_stdout_eq(expected);
}

#[test]
fn default_revision_messages_contain_no_local_path_or_url() {
    let sandbox = Sandbox::new();
    let import_day = |repository: &str, day: u32| {
        sandbox.write("private/in.csv", format!("ZZC00000001,202001{day:02},PRCP,1,,,S,\n"));
        let line = format!("-C {repository} import ghcn");
        sandbox.run_with(&line, [sandbox.path("private/in.csv")]).assert_ok();
    };
    import_day("private/upstream", 1);
    sandbox.run("clone private/upstream copy").assert_ok();
    sandbox.write("private/table.csv", "k,v\na,1\n");
    sandbox
        .run_with("-C copy import table t --key k", [sandbox.path("private/table.csv")])
        .assert_ok();
    import_day("private/upstream", 2);
    sandbox.run("-C copy pull").assert_stdout_has("Merged");
    sandbox.run("-C copy remote remove origin").assert_ok();
    import_day("private/upstream", 3);
    sandbox
        .run_with("-C copy pull", [sandbox.path("private/upstream")])
        .assert_stdout_has("Merged");
    import_day("private/upstream", 4);
    let server = FileServer::start(sandbox.path(""));
    let url = server.url("private/upstream");
    sandbox.run_with("-C copy pull", [url]).assert_stdout_has("Merged");

    let revisions = sandbox.run("-C copy revisions -r csv");
    revisions
        .assert_stdout_has("Merge main of origin")
        .assert_stdout_has("Merge main of an unnamed remote");
    assert!(!revisions.stdout.contains("private"), "{revisions:#?}");
}
