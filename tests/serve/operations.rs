//! The API gives the command line's rows.

use std::collections::BTreeSet;
use std::fs;

use clap::ValueHint;
use serde_json::{Value, json};

use super::client::{Response, ServerProcess};
use crate::harness::Sandbox;

/// The commands that write, or that return no rows of a repository. Any other needs a route.
const COMMANDS_WITHOUT_ROUTE: &[&str] = &[
    "checkout",
    "clone",
    "completions",
    "config",
    "correct",
    "drop",
    "fetch",
    "gc",
    "import",
    "init",
    "merge",
    "pull",
    "push",
    "remote",
    "rename",
    "repair",
    "revert",
    "rewind",
    "serve",
    "split",
    "switch",
    "update",
    "verify",
];

/// The options of read commands that write, read other sources, or format the output.
const OPTIONS_WITHOUT_PARAMETER: &[&str] = &[
    "archive",
    "catalog",
    "delete",
    "drop",
    "dry-run",
    "force",
    "memory",
    "message",
    "ours",
    "refresh",
    "result-format",
    "scheduler",
    "skip-bad-lines",
    "source",
    "theirs",
    "years",
];

/// A request, and the equivalent command.
const CASES: &[(&str, &str)] = &[
    ("tables", "tables"),
    ("tables?table=prcp", "tables prcp"),
    ("log?n=3&to=2024-01", "log -n 3 --to 2024-01"),
    ("show?table=prcp&day=2024-01-17&at=v1", "show prcp 2024-01-17 --at v1"),
    ("show?table=stations&columns=name,latitude", "show stations --columns name,latitude"),
    ("history?table=tmax", "history tmax"),
    (
        "history?table=prcp&station=XAC00000001&station=XAC00000002&from=2024-02",
        "history prcp --station XAC00000001,XAC00000002 --from 2024-02",
    ),
    ("diff?old=2024-01-16&new=2024-01-17&table=prcp", "diff 2024-01-16 2024-01-17 prcp"),
    ("diff?old=HEAD~1&new=HEAD&stat", "diff HEAD~1 HEAD --stat"),
    ("changes", "changes"),
    ("changes?revision=v1&other=main&stat=true", "changes v1 main --stat"),
    ("revisions", "revisions"),
    ("reflog?all=true", "reflog --all"),
    ("tags", "tag"),
    ("corrections?table=prcp", "corrections prcp"),
    (
        "blame?table=prcp&day=2024-01-17&station=XAC00000002",
        "blame prcp --day 2024-01-17 --station XAC00000002",
    ),
    #[cfg(feature = "sql")]
    ("sql?q=SELECT max(value) FROM history_prcp", "sql -q 'SELECT max(value) FROM history_prcp'"),
    (
        "stations?near=-10.5,20&has=tmax&min-coverage=12.5",
        "stations --near -10.5,20 --has tmax --min-coverage 12.5",
    ),
    ("top?table=tmax&lowest=true&per_station=true", "top tmax --lowest --per-station"),
    ("rainiest?limit=5", "rainiest -n 5"),
    (
        "series?table=tmax,prcp&by=month&units=us&max_missing=20",
        "series tmax,prcp --by month --units us --max-missing 20",
    ),
    (
        "normals?table=tmax&from=2023&to=2024&min_years=1",
        "normals tmax --from 2023 --to 2024 --min-years 1",
    ),
    ("records?table=tmax&station=XAC00000001", "records tmax --station XAC00000001"),
    ("check?table=prcp&at=v1", "check prcp --at v1"),
    ("history?table=prcp&versions=true", "history prcp --versions"),
    ("variables", "variables"),
    ("trend?table=tmax&keep_sparse=true", "trend tmax --keep-sparse"),
];

/// The operations that return a report, and no rows.
const REPORTS: &[&str] = &["branches", "cite", "partition_history", "status"];

fn create_corrected_repository() -> Sandbox {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("tag v1").assert_ok();
    sandbox
        .run("correct prcp --station XAC00000002 --day 2024-01-17 --set value=38.6 -m =Slipped")
        .assert_ok();
    sandbox
}

#[test]
fn every_operation_returns_the_bytes_of_its_command() {
    let sandbox = create_corrected_repository();
    let server = ServerProcess::start(&sandbox, "");
    let mut tested_names = BTreeSet::from_iter(REPORTS.iter().copied());
    for (request, command) in CASES {
        let (name, query) = request.split_once('?').unwrap_or((request, ""));
        tested_names.insert(name);
        for format in ["csv", "json"] {
            let response = server.get(&format!("/api/{name}?{query}&format={format}"));
            assert!(response.get_text().lines().count() > 1, "{request} has no rows");
            sandbox.run(&format!("{command} -r {format}")).assert_stdout_eq(response.get_text());
        }
    }
    let index = server.get("/api").parse_json();
    let names = index["operations"].as_object().unwrap().keys().map(String::as_str);
    assert_eq!(tested_names, names.collect(), "add a case for each operation");

    sandbox.run("history tmax -o expected.parquet").assert_ok();
    let parquet = server.get("/api/history?table=tmax&format=parquet");
    assert!(parquet.body == fs::read(sandbox.path("expected.parquet")).unwrap());
    sandbox.run("series tmax --station XAC00000001 --plot expected.svg").assert_ok();
    let plot = server.get("/api/series?table=tmax&station=XAC00000001&format=svg");
    assert_eq!(plot.get_text(), sandbox.read("expected.svg"));
    let verbatim = server.get("/api/corrections?format=csv&verbatim=true");
    sandbox.run("corrections -r csv --verbatim").assert_stdout_eq(verbatim.get_text());

    let revision = sandbox.run("revisions -r csv").parse_column("revision").remove(0);
    assert_eq!(parquet.get_header("daybook-revision"), Some(&*revision));
    assert_eq!(server.get("/api/status").parse_json()["revision"], revision);
    assert_eq!(server.get("/api/branches").parse_json(), json!({ "main": revision }));
    let citation = server.get("/api/cite?bibtex=true").parse_json();
    sandbox.run("cite --bibtex").assert_stdout_has(citation["text"].as_str().unwrap());
    let partitions = server.get("/api/partition_history?table=tmax&from=2024-02-28").parse_json();
    assert_eq!(partitions, json!([["2024-02-28", "2024-02-28"], ["2024-02-29", "2024-02-29"]]));
}

#[test]
fn every_read_command_and_option_has_a_route_unless_it_names_a_file() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "");
    let index = server.get("/api").parse_json();
    let mut path_option_count = 0;
    for command in daybook::command().get_subcommands() {
        let name = match command.get_name() {
            "tag" => "tags",
            "branch" => "branches",
            name => name,
        };
        let has_route = !index["operations"][name].is_null();
        assert_ne!(has_route, COMMANDS_WITHOUT_ROUTE.contains(&name), "the route of {name}");
        for argument in command.get_arguments().filter(|_| has_route) {
            let Some(option) = argument.get_long() else { continue };
            // The unknown revision makes the server stop after it has checked the parameters.
            let response = server.get(&format!("/api/{name}?{option}=1&at=missing"));
            let body = String::from_utf8_lossy(&response.body);
            let is_rejected = body.contains("no parameter") || body.contains("not available");
            let is_path = argument.get_value_hint() == ValueHint::AnyPath;
            path_option_count += usize::from(is_path);
            let is_excluded = is_path || OPTIONS_WITHOUT_PARAMETER.contains(&option);
            assert_eq!(is_rejected, is_excluded, "{name} --{option}: {body}");
        }
    }
    assert!(path_option_count > 0);
}

#[test]
fn invalid_requests_name_their_cause() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "");
    for (request, status, message) in [
        ("histroy", 404, "history"),
        ("show?table=tmx", 404, "tmax"),
        ("show?table=tmax&day=1999-01-01", 404, "1999-01-01"),
        ("show?table=tmax&at=nowhere", 404, "nowhere"),
        ("show?table=tmax&colour=red", 400, r#"no parameter "colour": expected one of table, day"#),
        ("show?table=tmax&table=tmin", 400, "table is given more than once"),
        ("show?table=tmax&format=xls", 400, "format: unknown variant `xls`"),
        ("show?table=tmax&format=svg", 400, "show has no plot"),
        ("status?format=csv", 400, "only format json"),
        ("log?limit=many", 400, r#"limit: expected a number, not "many""#),
        ("log?limit=-1", 400, "limit: invalid value"),
        ("log?from=2024&to=2023", 400, "from 2024-01-01 is after to"),
        ("top?table=tmax&lowest=maybe", 400, "lowest: expected true or false"),
        ("series?table=tmax&from=soon", 400, "from: "),
    ] {
        server.get(&format!("/api/{request}")).assert_error(status, message);
    }
}

#[test]
fn metadata_and_max_rows_describe_and_limit_the_rows() {
    let sandbox = create_corrected_repository();
    let server = ServerProcess::start(&sandbox, "");
    let request = "/api/series?table=tmax&by=month&station=XAC00000001";
    let (all_rows, response) =
        (server.get(request).parse_json(), server.get(&format!("{request}&metadata&max_rows=2")));
    let result = response.parse_json();
    assert_eq!(result["rows"], Value::from(&all_rows.as_array().unwrap()[..2]));
    assert_eq!(result["columns"][2], json!({ "name": "tmax", "unit": "°C", "is_numeric": true }));
    assert_eq!(result["notes"][0], response.get_header("daybook-note").unwrap());
    assert_eq!(result["revision"], response.get_header("daybook-revision").unwrap());

    let head = Response::read(server.send("HEAD", request, &[]));
    assert_eq!((head.status, head.get_header("content-length")), (200, None));
}

#[test]
fn checkout_does_not_change_a_response() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "");
    sandbox.run("checkout 2024-01-17").assert_ok();
    let response = server.get("/api/show?table=tmax&format=csv");
    sandbox.run("show tmax latest -r csv").assert_stdout_eq(response.get_text());
}

#[test]
fn list_item_may_contain_a_comma() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "town,date,rain\n\"Paris, TX\",2024-01-01,1\nParis,2024-01-01,2\n");
    sandbox.run("import table rain in.csv --key town --date-column date").assert_ok();
    let server = ServerProcess::start(&sandbox, "");
    let response = server.get("/api/show?table=rain&station[]=Paris, TX");
    assert_eq!(response.parse_json(), json!([{ "town": "Paris, TX", "rain": 1 }]));
}
