//! The clients against servers on loopback.

#![allow(clippy::unwrap_used)]

mod bucket;
mod conditional;
mod credentials;
mod http;
mod listing;
mod redaction;

use std::time::Duration;

use daybook_net::Policy;
use daybook_testkit::FileServer;
use tempfile::TempDir;

fn create_test_policy() -> Policy {
    Policy {
        read_timeout: Duration::from_secs(20),
        retries: 2,
        initial_backoff: Duration::from_millis(1),
        max_backoff: Duration::from_secs(5),
    }
}

/// Bytes in which a shifted or repeated range is detectable.
fn generate_content(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i ^ (i >> 8) ^ (i >> 16)) as u8).collect()
}

fn serve(path: &str, bytes: &[u8]) -> (FileServer, TempDir) {
    let directory = TempDir::new().unwrap();
    let server = FileServer::start(&directory);
    server.put(path, bytes);
    (server, directory)
}
