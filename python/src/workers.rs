//! The pool of threads on which operations run.
//!
//! A new thread's stack and heap are cold, which would double the time of a small read. So a thread
//! that has finished waits for the next call.

use std::process;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::thread;

use daybook_api::{Error, Result};
use parking_lot::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// The size of a main thread's stack, which planning a deeply nested query needs.
const STACK_BYTES: usize = 8 << 20;
const MAX_IDLE_THREADS: usize = 4;

static IDLE_THREADS: Mutex<Vec<Sender<Job>>> = Mutex::new(Vec::new());

/// Starts `job` immediately, on an idle or a new thread.
pub fn spawn(job: impl FnOnce() + Send + 'static) -> Result<()> {
    // A fork has the queues of these and the libraries' threads, but not the threads, so it would
    // deadlock.
    static PROCESS_ID: OnceLock<u32> = OnceLock::new();
    if *PROCESS_ID.get_or_init(process::id) != process::id() {
        return Err(Error::failed_precondition(
            "this process was forked from one that had used Daybook, and lacks its threads: use \
             threads, or multiprocessing's start method \"spawn\" or \"forkserver\"",
        ));
    }
    let idle = IDLE_THREADS.lock().pop();
    idle.map_or_else(start_thread, Ok)?
        .send(Box::new(job))
        .map_err(|_| Error::other("a worker thread has exited"))
}

fn start_thread() -> Result<Sender<Job>> {
    let (sender, receiver) = mpsc::channel::<Job>();
    let idle_sender = sender.clone();
    let serve = move || {
        for job in receiver {
            job();
            let mut idle = IDLE_THREADS.lock();
            if idle.len() == MAX_IDLE_THREADS {
                break;
            }
            idle.push(idle_sender.clone());
        }
    };
    let builder = thread::Builder::new().name("daybook".into()).stack_size(STACK_BYTES);
    builder
        .spawn(serve)
        .map_err(|cause| Error::other(format!("cannot start a thread: {cause}")))?;
    Ok(sender)
}
