//! The entry point of a worker.

use std::panic::{self, AssertUnwindSafe};

use crate::codec::{decode_last, decode_next, encode_into};
use crate::task::{ResourceLimits, Task};

/// A task type that a worker can run.
#[derive(Debug, Clone, Copy)]
pub struct TaskKind {
    name: &'static str,
    run: TaskRunner,
}

/// Runs a serialized task, and appends its serialized output.
type TaskRunner = fn(&[u8], &ResourceLimits, &mut Vec<u8>) -> Result<(), String>;

impl TaskKind {
    /// Creates the kind for task type `T`.
    pub const fn new<T: Task>() -> TaskKind {
        let run = |task: &[u8], limits: &ResourceLimits, response: &mut Vec<u8>| {
            encode_into(response, &decode_last::<T>(task)?.run(limits))
        };
        TaskKind { name: T::KIND, run }
    }
}

/// Runs `request`, which must be from the same `build_id` and of one of `kinds`. Returns the
/// serialized response, which also carries any error.
pub fn run_task(
    mut request: &[u8],
    build_id: &str,
    kinds: &[TaskKind],
    limits: &ResourceLimits,
) -> Vec<u8> {
    let encode_header = |error: Option<&str>| {
        let mut bytes = Vec::new();
        encode_into(&mut bytes, &(build_id, error)).expect("strings are serializable");
        bytes
    };
    let execute_request = || {
        let request_build_id: String = decode_next(&mut request)?;
        if request_build_id != build_id {
            return Err(format!(
                "the request is from another version or build: {request_build_id}, not {build_id}"
            ));
        }
        let name: String = decode_next(&mut request)?;
        let kind = kinds.iter().find(|kind| kind.name == name);
        let kind = kind.ok_or_else(|| format!("unknown task kind {name:?}"))?;
        let thread_count = limits.thread_count.get();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build();
        let pool = pool.map_err(|cause| format!("cannot start {thread_count} threads: {cause}"))?;
        let mut response = encode_header(None);
        pool.install(|| (kind.run)(request, limits, &mut response)).map(|()| response)
    };
    let on_panic = |_| Err("the task panicked; see the worker's log".to_owned());
    let response = panic::catch_unwind(AssertUnwindSafe(execute_request)).unwrap_or_else(on_panic);
    response.unwrap_or_else(|error| encode_header(Some(&error)))
}
