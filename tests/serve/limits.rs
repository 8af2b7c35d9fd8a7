//! The limits of time, memory and concurrency.

use std::io::Read;

use super::client::ServerProcess;
use crate::harness::Sandbox;

const SERIES: &str = "generate_series(1, 1000000000000000)";
const SMALL_QUERY: &str = "/api/sql?q=SELECT 7 AS n&format=csv";

fn format_runaway_request() -> String {
    format!("/api/sql?q=SELECT max(value / 7) FROM {SERIES}")
}

fn format_endless_download() -> String {
    format!("/api/sql?q=SELECT * FROM {SERIES}&format=csv")
}

#[test]
fn timeout_fails_a_query_and_truncates_a_download_visibly() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "--timeout 0.5");
    server.get(&format_runaway_request()).assert_error(504, "timeout of 0.5 s");
    // On a slow machine, the timeout may precede the first rows.
    let download = server.get(&format_endless_download());
    assert!(download.status == 504 || download.status == 200 && !download.is_complete);
}

#[test]
fn runaway_queries_leave_workers_free_and_end_with_their_connections() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "--concurrency 2 --timeout 3600");
    let connections = [(); 3].map(|()| server.send("GET", &format_runaway_request(), &[]));
    for _ in 0..10 {
        assert_eq!(server.get("/api/log?n=1").parse_json()[0]["commit_date"], "2024-02-29");
    }
    // One query runs at a time, so each of these needs the previous one to have been cancelled.
    drop(connections);
    let mut download = server.send("GET", &format_endless_download(), &[]);
    download.read_exact(&mut vec![0; 300_000]).unwrap();
    drop(download);
    assert_eq!(server.get(SMALL_QUERY).get_text(), "n\n7\n");
}

#[test]
fn memory_limit_applies_inside_and_outside_the_query_pool() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "--memory 64M --concurrency 2");
    let pooled = format!("/api/sql?q=SELECT array_agg(value) FROM {SERIES}");
    let response = server.get(&pooled);
    response.assert_error(if response.status == 507 { 507 } else { 400 }, "memory");

    // Each batch of 8,192 strings takes 160 MB, for which DataFusion reserves nothing.
    let server = ServerProcess::start(&sandbox, "--memory 64M --concurrency 2");
    let unpooled = format!("/api/sql?q=SELECT max(repeat('x', 20000 - value %25 2)) FROM {SERIES}");
    server.get(&unpooled).assert_error(507, "memory limit");
    assert_eq!(server.get("/api/log?n=1").status, 200);
}
