//! Runs a page in one shell, in a temporary directory that has a copy of `examples/`.
//!
//! No request may reach an external host. A step that contains an external URL is rejected before
//! it runs, and `bin/daybook` rejects commands that default to NOAA's servers. Any other request
//! goes to a loopback proxy that forwards nothing, and fails the page.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{env, fs, thread};

use daybook_testkit::FileServer;

use super::page::{Directive, Page, Step};
use crate::harness::{CommandOutput, Sandbox, project_path};

/// Replaced by the URL of a loopback server for the temporary directory.
const WEB_SERVER: &str = "https://example.org/";
/// Matches any text within a line of output, or any lines if it is alone on a line.
const ELLIPSIS: char = '…';

/// Runs the page, and returns its first error.
pub fn run(page: &Page) -> Result<(), String> {
    let runnable = page.blocks.iter().filter(|block| block.directive != Some(Directive::NotRun));
    let steps: Vec<Step> = runnable.flat_map(|block| block.steps()).collect();
    let format_error = |step: &Step, message: &str| {
        format!("{}:{}: {message}\n{}", page.name, step.line, step.script)
    };
    if let Some(step) = steps.iter().find(|step| has_external_url(&step.script)) {
        return Err(format_error(step, "mark this block as not run, since it names another host"));
    }

    let sandbox = Sandbox::new();
    let server = FileServer::start(sandbox.path("work"));
    let proxy = Proxy::start();
    let script = build_script(&steps).replace(WEB_SERVER, &server.url(""));
    let shell = CommandOutput::capture(build_shell(&sandbox, &proxy).args(["-c", &script]));
    if let Ok(request) = proxy.requests.try_recv() {
        return Err(format!("{}: a command requested an external host: {request}", page.name));
    }
    for (index, step) in steps.iter().enumerate() {
        let [stdout, stderr, done, failed] = ["out", "err", "done", "failed"].map(|extension| {
            let text = fs::read_to_string(sandbox.path(&format!("steps/{index}.{extension}")));
            text.ok().map(|text| text.replace(&server.url(""), WEB_SERVER))
        });
        let (stdout, stderr) = (stdout.unwrap_or_default(), stderr.unwrap_or(shell.stderr.clone()));
        let message = match (done.is_some() && failed.is_none(), step.should_fail()) {
            (false, false) => "this failed".to_owned(),
            (true, true) => "this should fail".to_owned(),
            _ if step.output_matches(&stdout, &stderr) => continue,
            _ => format!(
                "the page says that this prints\n{}",
                step.output.clone().unwrap_or_default()
            ),
        };
        return Err(format!(
            "{}\n--- stdout\n{stdout:.4000}--- stderr\n{stderr:.4000}",
            format_error(step, &message)
        ));
    }
    Ok(())
}

/// Records the first line of each request, and closes the connection.
struct Proxy {
    url: String,
    requests: Receiver<String>,
}

impl Proxy {
    fn start() -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        thread::spawn(move || {
            listener.incoming().flatten().try_for_each(|stream| {
                let request = BufReader::new(&stream).lines().next().and_then(Result::ok);
                sender.send(request.unwrap_or_default())
            })
        });
        Proxy { url, requests }
    }
}

fn has_external_url(script: &str) -> bool {
    script.replace(WEB_SERVER, "").replace("file://", "").contains("://")
}

/// Each step writes its output to files, and creates a `done` file if it completes.
fn build_script(steps: &[Step]) -> String {
    let mut script = String::from("set -euo pipefail\ncp -R \"$PROJECT/examples\" .\n");
    for (index, step) in steps.iter().enumerate() {
        let (commands, fallback) = (&step.script, if step.should_fail() { "|| true" } else { "" });
        script += &format!(
            "export STEP=$STEPS/{index}\n\
             {{ {commands}\n[[ $? == 0 ]] && : >\"$STEP.done\"; }} >\"$STEP.out\" 2>\"$STEP.err\" {fallback}\n"
        );
    }
    script
}

/// Builds a `bash` command without the user's settings or credentials.
fn build_shell(sandbox: &Sandbox, proxy: &Proxy) -> Command {
    for directory in ["work", "home", "steps"] {
        fs::create_dir_all(sandbox.path(directory)).unwrap();
    }
    let search_path = env::var_os("PATH").unwrap_or_default();
    let search_path =
        [project_path("tests/manual/bin")].into_iter().chain(env::split_paths(&search_path));
    let mut shell = Command::new("bash");
    shell.current_dir(sandbox.path("work")).stdin(Stdio::null()).env_clear();
    shell.env("PATH", env::join_paths(search_path).unwrap()).env("HOME", sandbox.path("home"));
    shell.env("PROJECT", project_path("")).env("STEPS", sandbox.path("steps"));
    shell.env("BINARY", env!("CARGO_BIN_EXE_daybook")).env("DAYBOOK_AUTHOR", "you");
    shell.env("DAYBOOK_NET_RETRIES", "0").env("no_proxy", "127.0.0.1");
    shell.envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, &proxy.url)));
    shell
}

impl Step {
    fn should_fail(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.starts_with("error: "))
    }

    /// A page may show stderr before stdout, after it, or not at all.
    fn output_matches(&self, stdout: &str, stderr: &str) -> bool {
        let Some(output) = &self.output else { return true };
        let output = format!("{}\n{output}", if self.is_complete { "" } else { "…" });
        let actual = [stdout.to_owned(), [stdout, stderr].concat(), [stderr, stdout].concat()];
        actual.iter().any(|actual| lines_match(&split_lines(&output), &split_lines(actual)))
    }
}

fn split_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect()
}

fn lines_match(expected: &[&str], actual: &[&str]) -> bool {
    match expected {
        [] => actual.is_empty(),
        [gap, rest @ ..] if ["…", "..."].contains(&gap.trim()) => {
            (0..=actual.len()).any(|skipped| lines_match(rest, &actual[skipped..]))
        }
        [line, rest @ ..] => {
            actual.first().is_some_and(|first| line_matches(line, first))
                && lines_match(rest, &actual[1..])
        }
    }
}

fn line_matches(expected: &str, actual: &str) -> bool {
    let Some((start, rest)) = expected.split_once(ELLIPSIS) else { return expected == actual };
    actual.strip_prefix(start).is_some_and(|tail| {
        (0..=tail.len())
            .filter_map(|skipped| tail.get(skipped..))
            .any(|end| line_matches(rest, end))
    })
}

#[test]
fn external_requests_are_blocked() {
    assert!(has_external_url("daybook clone s3://bucket/ghcn"));
    assert!(!has_external_url("daybook clone https://example.org/ghcn"));

    let Some(_) = daybook_testkit::find_program("bash") else { return };
    let sandbox = Sandbox::new();
    let (proxy, server) = (Proxy::start(), FileServer::start(sandbox.path("work")));
    let run = |binary: &str, line: &str| {
        let mut shell = build_shell(&sandbox, &proxy);
        CommandOutput::capture(shell.env("BINARY", binary).env("STEP", "step").args(["-c", line]))
    };
    // `false` replaces the binary, so a gap in the guard would send nothing.
    for line in [
        "import isd --years 2020",
        "rainiest --scan --year=2020",
        "update",
        "stations",
        "stations --catalog",
    ] {
        run("false", &format!("daybook {line}")).assert_error("would ask NOAA");
    }
    // Another name for loopback is not exempt from the proxy.
    let url = server.url("a.csv").replace("127.0.0.1", "localhost");
    run(env!("CARGO_BIN_EXE_daybook"), &format!("daybook import isd {url}")).assert_error("a.csv");
    assert!(server.requests().is_empty() && proxy.requests.try_recv().unwrap().contains(&url));
}
