//! Tests of the build id and of its check.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../build_id.rs"]
mod build_id;

use std::fs;

use daybook_cluster::*;
use serde::{Deserialize, Serialize};

/// Returns the build id of a new workspace with one crate and `extra_files`.
fn hash_workspace(extra_files: &[(&str, &str)]) -> String {
    let workspace = tempfile::tempdir().unwrap();
    let base_files = [("Cargo.lock", "1"), ("store/Cargo.toml", ""), ("store/src/a/b.rs", "x\n")];
    for (name, content) in base_files.iter().chain(extra_files) {
        let path = workspace.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    build_id::compute_build_id(workspace.path(), "0.1.0").unwrap()
}

#[test]
fn build_id_depends_only_on_sources_and_lock_file() {
    let base_id = hash_workspace(&[]);
    assert!(base_id.starts_with("0.1.0+"), "{base_id}");
    for file in [("store/src/a/b.rs", "y\n"), ("store/src/c.txt", ""), ("Cargo.lock", "2")] {
        assert_ne!(hash_workspace(&[file]), base_id, "{file:?}");
    }
    let ignored_files = [
        ("store/src/a/b.rs", "x\r\n"),
        ("store/src/.b.rs.swp", "x"),
        ("store/tests/main.rs", "x"),
        ("bench/Cargo.toml", ""),
        ("bench/src/main.rs", "x"),
        ("docs/sql.md", "x"),
    ];
    assert_eq!(hash_workspace(&ignored_files), base_id);
}

#[derive(Serialize, Deserialize)]
struct SquareTask(u64);

impl Task for SquareTask {
    const KIND: &'static str = "square";

    type Output = u64;

    fn format_label(&self) -> String {
        self.0.to_string()
    }

    fn run(self, _: &ResourceLimits) -> u64 {
        self.0 * self.0
    }
}

#[derive(Debug)]
struct TestEngine {
    worker_build_id: &'static str,
}

struct SingleResponse(Option<Vec<u8>>);

impl Engine for TestEngine {
    fn build_id(&self) -> &str {
        "0.1.0+aa"
    }

    fn submit(&self, requests: Vec<TaskRequest>) -> Result<Box<dyn ResponseStream>> {
        let (kinds, limits) = ([TaskKind::new::<SquareTask>()], ResourceLimits::default());
        let response = run_task(&requests[0].bytes, self.worker_build_id, &kinds, &limits);
        Ok(Box::new(SingleResponse(Some(response))))
    }
}

impl ResponseStream for SingleResponse {
    fn poll_response(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.0.take())
    }
}

#[test]
fn worker_with_same_version_and_different_build_is_rejected() {
    let run_on_worker = |worker_build_id| -> Result<u64> {
        let tasks = [Ok::<_, Error>(SquareTask(3))];
        submit_tasks(&TestEngine { worker_build_id }, tasks)?.receive(|| Ok(()))
    };
    assert_eq!(run_on_worker("0.1.0+aa").unwrap(), 9);
    let message = run_on_worker("0.1.0+bb").unwrap_err().to_string();
    assert!(message.contains("worker has Daybook 0.1.0+bb, and the coordinator has 0.1.0+aa"));
}
