//! The bridge from blocking callers to the async clients underneath.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// Drives the sockets and timers of every client.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let workers = thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_name("daybook-net")
        .enable_all()
        .build()
        .expect("the system lets a process start threads")
});

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Runs `future` on this thread. Unlike tokio's `block_on`, it works inside another runtime, from
/// where a SQL scan may call it.
pub(crate) fn wait<F: Future>(future: F) -> F::Output {
    let _guard = RUNTIME.enter();
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // The calling task's budget cannot be refilled while it is blocked here.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Runs `future` in the background.
pub(crate) fn spawn<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    RUNTIME.spawn(future)
}
