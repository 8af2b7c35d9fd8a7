//! An in-process cluster engine. It runs every task twice concurrently, as a real cluster may.

use std::sync::{Arc, Mutex, PoisonError};
use std::{thread, vec};

use daybook_cluster::{
    Engine, ResourceLimits, ResponseStream, Result, TaskKind, TaskRequest, run_task,
};

/// Runs all requests on submission, in reverse order.
#[derive(Debug)]
pub struct InProcessEngine {
    kinds: Vec<TaskKind>,
    requests: Mutex<Vec<TaskRequest>>,
}

impl InProcessEngine {
    /// Creates an engine that can run tasks of `kinds`.
    pub fn new(kinds: &[TaskKind]) -> Arc<Self> {
        Arc::new(Self { kinds: kinds.to_vec(), requests: Mutex::default() })
    }

    /// Returns the requests submitted since the last call.
    pub fn take_requests(&self) -> Vec<TaskRequest> {
        std::mem::take(&mut self.requests.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Like [`take_requests`](Self::take_requests), but returns only their names.
    pub fn take_names(&self) -> Vec<String> {
        self.take_requests().into_iter().map(|request| request.name).collect()
    }

    /// Runs `request` once, and returns the response.
    pub fn run_request(&self, request: &TaskRequest) -> Vec<u8> {
        run_task(&request.bytes, self.build_id(), &self.kinds, &ResourceLimits::default())
    }
}

impl Engine for InProcessEngine {
    fn build_id(&self) -> &str {
        "test"
    }

    fn submit(&self, requests: Vec<TaskRequest>) -> Result<Box<dyn ResponseStream>> {
        let run_twice = |request| {
            thread::scope(|scope| {
                scope.spawn(move || self.run_request(request));
                self.run_request(request)
            })
        };
        let mut responses: Vec<_> = requests.iter().rev().map(run_twice).collect();
        responses.reverse();
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).extend(requests);
        Ok(Box::new(CompletedResponses(responses.into_iter())))
    }
}

struct CompletedResponses(vec::IntoIter<Vec<u8>>);

impl ResponseStream for CompletedResponses {
    fn poll_response(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.0.next().expect("a job polls only for requests that it submitted")))
    }
}
