//! An ordered parallel map over a fallible iterator, in bounded memory.

use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::iter::{Fuse, Peekable};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;

use rayon::prelude::*;

/// Applies `map` to `items` on rayon's threads, and yields the results in input order.
///
/// Up to `items_per_thread` items per thread are mapped in the background while the caller consumes
/// earlier results. The iterator ends after the first error, and propagates panics. On a rayon
/// thread it maps sequentially, because blocking on the thread's own pool could deadlock.
pub fn par_map_ordered<I, T, U, E, F>(
    items: I,
    items_per_thread: usize,
    map: F,
) -> ParMapOrdered<I, F, U, E>
where
    I: Iterator<Item = Result<T, E>>,
    T: Send + 'static,
    U: Send + 'static,
    E: Send + 'static,
    F: Fn(T) -> Result<U, E> + Send + Sync + 'static,
{
    ParMapOrdered::new(items, items_per_thread, map, true, |items, capacity, map, queue| {
        while queue.len() < capacity
            && let Some(item) = items.next()
        {
            let (map, (sender, receiver)) = (map.clone(), mpsc::sync_channel(1));
            rayon::spawn(move || {
                // The iterator may have been dropped.
                let _ = sender.send(catch_unwind(AssertUnwindSafe(|| item.and_then(&*map))));
            });
            queue.push_back(Slot::Running(receiver));
        }
    })
}

/// Like [`par_map_ordered`], but maps one batch at a time inside `next`, and nothing in the
/// background. So `items` and `map` may borrow, and it is also parallel on a rayon thread.
pub fn par_map_ordered_scoped<I, T, U, E, F>(
    items: I,
    items_per_thread: usize,
    map: F,
) -> ParMapOrdered<I, F, U, E>
where
    I: Iterator<Item = Result<T, E>>,
    T: Send,
    U: Send,
    E: Send,
    F: Fn(T) -> Result<U, E> + Sync,
{
    ParMapOrdered::new(items, items_per_thread, map, false, |items, capacity, map, queue| {
        if queue.is_empty() {
            let (batch, map) = (Vec::from_iter(items.take(capacity)), &**map);
            let results = batch.into_par_iter().with_max_len(1).map(|item| item.and_then(map));
            queue.extend(results.collect::<Vec<_>>().into_iter().map(Slot::Ready));
        }
    })
}

/// Moves items to the queue, up to the given capacity.
type FillQueue<I, F, R> =
    fn(&mut dyn Iterator<Item = <I as Iterator>::Item>, usize, &Arc<F>, &mut VecDeque<Slot<R>>);

enum Slot<R> {
    Ready(R),
    Running(mpsc::Receiver<thread::Result<R>>),
}

/// The iterator of [`par_map_ordered`] and [`par_map_ordered_scoped`].
pub struct ParMapOrdered<I: Iterator, F, U, E> {
    /// `None` after an error.
    items: Option<Peekable<Fuse<I>>>,
    items_per_thread: usize,
    map: Arc<F>,
    queue: VecDeque<Slot<Result<U, E>>>,
    fill_queue: FillQueue<I, F, Result<U, E>>,
    /// Whether `next` waits for tasks on the pool.
    is_blocking: bool,
}

impl<I, T, U, E, F> ParMapOrdered<I, F, U, E>
where
    I: Iterator<Item = Result<T, E>>,
    F: Fn(T) -> Result<U, E>,
{
    fn new(
        items: I,
        items_per_thread: usize,
        map: F,
        is_blocking: bool,
        fill_queue: FillQueue<I, F, Result<U, E>>,
    ) -> Self {
        Self {
            items: Some(items.fuse().peekable()),
            items_per_thread: items_per_thread.max(1),
            map: Arc::new(map),
            queue: VecDeque::new(),
            fill_queue,
            is_blocking,
        }
    }

    fn next_result(&mut self) -> Option<Result<U, E>> {
        let items = self.items.as_mut()?;
        let mut first_item = None;
        if self.queue.is_empty() {
            let item = items.next()?;
            // A single item does not justify starting the thread pool.
            if items.peek().is_none() || self.is_blocking && rayon::current_thread_index().is_some()
            {
                return Some(item.and_then(&*self.map));
            }
            first_item = Some(item);
        }
        let capacity = self.items_per_thread * rayon::current_num_threads();
        let mut items = first_item.into_iter().chain(items);
        (self.fill_queue)(&mut items, capacity, &self.map, &mut self.queue);
        Some(match self.queue.pop_front()? {
            Slot::Ready(result) => result,
            Slot::Running(receiver) => {
                let result = receiver.recv().expect("each task sends its result");
                result.unwrap_or_else(|panic| resume_unwind(panic))
            }
        })
    }
}

impl<I, T, U, E, F> Iterator for ParMapOrdered<I, F, U, E>
where
    I: Iterator<Item = Result<T, E>>,
    F: Fn(T) -> Result<U, E>,
{
    type Item = Result<U, E>;

    fn next(&mut self) -> Option<Result<U, E>> {
        let result = self.next_result();
        if !matches!(result, Some(Ok(_))) {
            self.items = None;
            self.queue.clear();
        }
        result
    }
}

impl<I: Iterator, F, U, E> Debug for ParMapOrdered<I, F, U, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ParMapOrdered").finish_non_exhaustive()
    }
}
