//! Runs blocking jobs within the limits of concurrency, time and memory, and streams their output.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use daybook_api::Error;
use daybook_api::summary::format_size;
use daybook_store::Repository;
use futures::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::error::HttpError;
use crate::handles::{Handle, HandlePool};
use crate::options::Limits;

/// A response up to this size has a `Content-Length`, and its status code reports any error.
const CHUNK_BYTES: usize = 256 << 10;
const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(50);

/// Writes the body of a response, after it has set the headers.
pub(crate) type Job =
    Box<dyn FnOnce(&Handle, &mut ResponseWriter) -> daybook_api::Result<()> + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum JobClass {
    /// Its cost is bounded by the size of the repository.
    Bounded,
    /// It may run until the timeout, as SQL can. Such jobs get at most half of the workers.
    Unbounded,
}

struct Chunk {
    /// Empty after the first chunk.
    headers: HeaderMap,
    bytes: Bytes,
    is_last: bool,
}

type ChunkSender = mpsc::Sender<Result<Chunk, HttpError>>;

/// Blocks while the client is not reading, and fails once the request has ended.
pub(crate) struct ResponseWriter {
    pub headers: HeaderMap,
    buffer: Vec<u8>,
    sender: mpsc::Sender<Chunk>,
}

impl ResponseWriter {
    fn take_chunk(&mut self, is_last: bool) -> Chunk {
        let (headers, bytes) = (mem::take(&mut self.headers), mem::take(&mut self.buffer).into());
        Chunk { headers, bytes, is_last }
    }
}

impl Write for ResponseWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= CHUNK_BYTES {
            let chunk = self.take_chunk(false);
            self.sender.blocking_send(chunk).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Workers {
    pub limits: Limits,
    handles: HandlePool,
    permits: Arc<Semaphore>,
    unbounded_permits: Arc<Semaphore>,
}

impl Workers {
    pub fn new(repository: &Repository, limits: Limits) -> Workers {
        Workers {
            limits,
            handles: HandlePool::new(repository),
            permits: Arc::new(Semaphore::new(limits.concurrency)),
            unbounded_permits: Arc::new(Semaphore::new(limits.concurrency / 2)),
        }
    }

    /// Runs `job` when a worker is free. Dropping this future or the response cancels it.
    pub async fn run(self: Arc<Self>, class: JobClass, job: Job) -> Result<Response, HttpError> {
        let deadline = Instant::now() + self.limits.timeout;
        let permits = timeout_at(deadline, self.acquire_permits(class)).await.map_err(|_| {
            HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "every worker is busy: try again later")
        })??;
        let (sender, mut receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let last_chunk = tokio::select! {
                result = self.run_job(job, permits, &sender) => result,
                () = sleep_until(deadline) => Err(self.create_timeout_error()),
                error = self.wait_until_memory_exceeded() => Err(error),
                () = sender.closed() => return,
            };
            // This fails only if the client has disconnected.
            let _ = sender.send(last_chunk).await;
        });
        let first =
            receiver.recv().await.ok_or_else(|| Error::other("the server has stopped"))??;
        let body = match first.is_last {
            true => Body::from(first.bytes),
            false => stream_body(first.bytes, receiver),
        };
        Ok((first.headers, body).into_response())
    }

    async fn acquire_permits(&self, class: JobClass) -> Result<Vec<OwnedSemaphorePermit>, Error> {
        let class_permits = (class == JobClass::Unbounded).then_some(&self.unbounded_permits);
        let mut permits = Vec::new();
        for semaphore in class_permits.into_iter().chain([&self.permits]) {
            permits.push(semaphore.clone().acquire_owned().await.map_err(Error::other)?);
        }
        Ok(permits)
    }

    /// Forwards the chunks of `job`, and returns the last. Dropping this future cancels the job's
    /// reads, and fails its writes.
    async fn run_job(
        self: &Arc<Self>,
        job: Job,
        permits: Vec<OwnedSemaphorePermit>,
        client: &ChunkSender,
    ) -> Result<Chunk, HttpError> {
        let (lease, (sender, mut receiver)) = (self.handles.acquire(), mpsc::channel(1));
        let (workers, handle) = (self.clone(), lease.handle.clone());
        let worker = tokio::task::spawn_blocking(move || {
            // A cancelled job counts against the limit until its thread is free.
            let _permits = permits;
            let mut writer =
                ResponseWriter { headers: HeaderMap::new(), buffer: Vec::new(), sender };
            let result = workers.handles.refresh(&handle).and_then(|()| job(&handle, &mut writer));
            result
                .map(|()| writer.take_chunk(true))
                .map_err(|error| HttpError::from_read_error(error, &handle.repository))
        });
        while let Some(chunk) = receiver.recv().await {
            client.send(Ok(chunk)).await.map_err(Error::other)?;
        }
        let last_chunk = worker.await.map_err(Error::other)?;
        lease.release();
        last_chunk
    }

    /// Threads and the allocator are shared, so memory cannot be attributed to one request. This
    /// returns when the process has grown by the limit times the number of concurrent requests.
    async fn wait_until_memory_exceeded(&self) -> HttpError {
        let measure_resident_bytes =
            || memory_stats::memory_stats().map_or(0, |it| it.physical_mem);
        let Limits { memory_bytes, concurrency, .. } = self.limits;
        let (initial_bytes, mut peak_job_count) = (measure_resident_bytes(), 1);
        loop {
            sleep(MEMORY_SAMPLE_INTERVAL).await;
            peak_job_count = peak_job_count.max(concurrency - self.permits.available_permits());
            let growth_bytes = measure_resident_bytes().saturating_sub(initial_bytes);
            if growth_bytes / peak_job_count > memory_bytes {
                let limit = format_size(memory_bytes as u64);
                let cause = format!("the request exceeded the server's memory limit of {limit}");
                return HttpError::new(StatusCode::INSUFFICIENT_STORAGE, cause);
            }
        }
    }

    fn create_timeout_error(&self) -> HttpError {
        let seconds = self.limits.timeout.as_secs_f64();
        let cause = format!("the request exceeded the server's timeout of {seconds} s");
        HttpError::new(StatusCode::GATEWAY_TIMEOUT, cause)
    }
}

/// After an error, the connection closes without HTTP's final chunk, so that no client takes the
/// partial body for a complete one.
fn stream_body(first_bytes: Bytes, receiver: mpsc::Receiver<Result<Chunk, HttpError>>) -> Body {
    let rest = stream::try_unfold(Some(receiver), |receiver| async move {
        let Some(mut receiver) = receiver else { return Ok(None) };
        match receiver.recv().await {
            Some(Ok(chunk)) => Ok(Some((chunk.bytes, (!chunk.is_last).then_some(receiver)))),
            Some(Err(_)) | None => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
        }
    });
    Body::from_stream(stream::iter([Ok(first_bytes)]).chain(rest))
}
