//! Shared test code: lookup of external test data and programs, and servers on loopback
//! ([`FileServer`], [`WebServer`], [`S3Server`] and [`MockBucket`]).
//!
//! A test is skipped with a message if a resource is missing. With `DAYBOOK_TEST_REQUIRE_ALL=1`, as
//! in CI, it fails instead.

mod bucket_listing;
mod engine;
mod file_server;
mod mock_bucket;
mod request;
mod s3_server;
mod web_server;

use std::env;
use std::io::Write;
use std::path::PathBuf;

pub use engine::InProcessEngine;
pub use file_server::{Fault, FileServer};
pub use mock_bucket::{MockBucket, Preconditions};
pub use request::LoggedRequest;
pub use s3_server::S3Server;
pub use web_server::WebServer;

/// Finds a file or directory under `$DAYBOOK_TEST_DATA`, or reports the test as skipped.
pub fn find_test_data(relative_path: &str) -> Option<PathBuf> {
    let path = env::var_os("DAYBOOK_TEST_DATA").map(|root| PathBuf::from(root).join(relative_path));
    require_or_skip(
        path.filter(|path| path.exists()),
        &format!("$DAYBOOK_TEST_DATA/{relative_path}"),
    )
}

/// Finds a program on the `PATH`, or reports the test as skipped.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let resource = env::split_paths(&search_path)
        .map(|directory| directory.join(name))
        .find(|path| path.is_file());
    require_or_skip(resource, &format!("the program {name}"))
}

/// Returns `resource`. If it is `None`, reports the running test as skipped.
pub fn require_or_skip<T>(resource: Option<T>, description: &str) -> Option<T> {
    if resource.is_none() {
        assert!(env::var_os("DAYBOOK_TEST_REQUIRE_ALL").is_none(), "this test needs {description}");
        let thread = std::thread::current();
        let test_name = thread.name().unwrap_or("a test");
        // The harness captures `eprintln!`, but not a direct write.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test_name}: needs {description}");
    }
    resource
}
