//! Submitting tasks and receiving their results.

use std::fmt::Debug;
use std::marker::PhantomData;

use crate::codec::{decode_last, decode_next, encode_into};
use crate::error::{Error, Result};
use crate::task::Task;

/// A serialized task.
#[derive(Debug, Clone)]
pub struct TaskRequest {
    /// A name for dashboards, such as `download-2023`. It need not be unique.
    pub name: String,
    /// The input of [`run_task`](crate::run_task).
    pub bytes: Vec<u8>,
}

/// A backend whose workers call [`run_task`](crate::run_task), such as a Dask client.
pub trait Engine: Debug + Send + Sync {
    /// The build id of this process. Workers with a different one reject its requests.
    fn build_id(&self) -> &str;

    /// Runs each of `requests` at least once, in any order and at any time.
    fn submit(&self, requests: Vec<TaskRequest>) -> Result<Box<dyn ResponseStream>>;
}

/// The responses to submitted requests. Dropping it cancels those that have not run.
pub trait ResponseStream: Send {
    /// Returns the next response in submission order, or `None` after a timeout of under a second,
    /// so that the job can check for cancellation.
    fn poll_response(&mut self) -> Result<Option<Vec<u8>>>;
}

/// The results of submitted tasks, in submission order. So the error that a job reports does not
/// depend on which worker finishes first.
pub struct TaskResults<T> {
    responses: Box<dyn ResponseStream>,
    build_id: String,
    task_type: PhantomData<fn(T)>,
}

/// Submits `tasks` to `engine`. If any item is an error, submits none.
pub fn submit_tasks<T: Task, E: From<Error>>(
    engine: &dyn Engine,
    tasks: impl IntoIterator<Item = Result<T, E>>,
) -> Result<TaskResults<T>, E> {
    let build_id = engine.build_id().to_owned();
    let encode_request = |task: Result<T, E>| {
        let (task, mut bytes) = (task?, Vec::new());
        encode_into(&mut bytes, &(&build_id, T::KIND, &task))
            .map_err(|cause| Error::Engine(cause.into()))?;
        Ok(TaskRequest { name: format!("{}-{}", T::KIND, task.format_label()), bytes })
    };
    let requests = tasks.into_iter().map(encode_request).collect::<Result<_, E>>()?;
    Ok(TaskResults { responses: engine.submit(requests)?, build_id, task_type: PhantomData })
}

impl<T: Task> TaskResults<T> {
    /// Waits for the next result, until `check_cancelled` returns an error.
    pub fn receive<E: From<Error>>(
        &mut self,
        check_cancelled: impl Fn() -> Result<(), E>,
    ) -> Result<T::Output, E> {
        loop {
            check_cancelled()?;
            if let Some(bytes) = self.responses.poll_response()? {
                return Ok(self.decode_response(&bytes)?);
            }
        }
    }

    fn decode_response(&self, mut bytes: &[u8]) -> Result<T::Output> {
        let worker_build_id: String = decode_next(&mut bytes).map_err(Error::Worker)?;
        if worker_build_id != self.build_id {
            let coordinator_build_id = self.build_id.clone();
            return Err(Error::BuildMismatch { worker_build_id, coordinator_build_id });
        }
        let error: Option<String> = decode_next(&mut bytes).map_err(Error::Worker)?;
        error.map_or_else(|| decode_last(bytes), Err).map_err(Error::Worker)
    }
}
