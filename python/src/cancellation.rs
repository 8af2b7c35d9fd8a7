//! Runs operations without the GIL, and cancels them on Ctrl-C.
//!
//! Python handles signals only on its main thread, while that holds the GIL. So an operation runs
//! on a worker thread, and the caller polls for signals while it waits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use daybook_api::Result;
use daybook_io::CancellationToken;
use daybook_results::Results;
use pyo3::prelude::*;

use crate::errors::create_exception;
use crate::workers::spawn;

pub const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long the caller waits for a cancelled operation to clean up. One that is blocked on a server
/// or a lock cleans up later, and cannot commit.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(500);

/// Runs `operation` without the GIL. If a signal handler raises an exception meanwhile, this
/// cancels `token` and returns that exception.
pub fn run_cancellable<T: Send + 'static>(
    py: Python<'_>,
    token: &CancellationToken,
    operation: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let worker_token = token.clone();
    spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(|| operation(&worker_token)))))
        .map_err(|error| create_exception(py, error))?;
    let result = py.detach(move || wait_for_result(&receiver, token))?;
    result.unwrap_or_else(|panic| resume_unwind(panic)).map_err(|error| create_exception(py, error))
}

/// Like [`run_cancellable`], with a new token.
pub fn run_on_worker<T: Send + 'static>(
    py: Python<'_>,
    operation: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    run_cancellable(py, &CancellationToken::default(), operation)
}

fn wait_for_result<T>(receiver: &Receiver<T>, token: &CancellationToken) -> PyResult<T> {
    loop {
        match receiver.recv_timeout(SIGNAL_POLL_INTERVAL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => unreachable!("the worker sends its result"),
        }
        if let Err(exception) = check_signals() {
            token.cancel();
            let _ = receiver.recv_timeout(CLEANUP_TIMEOUT);
            return Err(exception);
        }
    }
}

/// Runs the handlers of pending signals, if this is Python's main thread.
pub fn check_signals() -> PyResult<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
}

/// Makes `results` fail once `token` is cancelled.
pub fn make_cancellable(mut results: Results, token: &CancellationToken) -> Results {
    let (token, schema) = (token.clone(), results.schema().clone());
    let next = move || match token.check() {
        Err(cause) => Some(Err(daybook_results::Error::Producer(cause.into()))),
        Ok(()) => results.next(),
    };
    Results::new(schema, std::iter::from_fn(next))
}
