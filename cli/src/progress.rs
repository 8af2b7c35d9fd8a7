//! Progress bars. They draw on standard error only if it is a terminal, and are cleared when dropped.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use daybook_api::summary::format_size;
use daybook_results::Results;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use crate::console::print_stderr;

/// Creates a bar for `total` bytes.
pub fn create_byte_bar(label: &'static str, total: u64) -> ProgressBar {
    let amounts = "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";
    apply_style(ProgressBar::new(total), label, &format!("{{wide_bar}} {amounts}"))
}

/// Creates a bar for `total` items of a `unit`, such as `"files"`.
pub fn create_count_bar(label: &'static str, total: u64, unit: &str) -> ProgressBar {
    let template = format!("{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left");
    apply_style(ProgressBar::new(total), label, &template)
}

/// Runs `operation`, and calls `update` every 100 ms to copy its counters to `bar`.
pub fn run_with_bar<T>(
    bar: ProgressBar,
    update: impl Fn(&ProgressBar) + Send,
    operation: impl FnOnce() -> T,
) -> T {
    if bar.is_hidden() {
        return operation();
    }
    thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            while receiver.recv_timeout(Duration::from_millis(100))
                == Err(RecvTimeoutError::Timeout)
            {
                update(&bar);
            }
        });
        operation()
    })
}

/// Runs an `operation` that has no counters, and shows the elapsed time.
pub fn run_with_spinner<T>(label: &'static str, operation: impl FnOnce() -> T) -> T {
    run_with_bar(
        apply_style(ProgressBar::new_spinner(), label, "{spinner} {elapsed}"),
        ProgressBar::tick,
        operation,
    )
}

/// Shows the number of rows consumed from `results`.
pub fn track_rows(results: Results) -> Results {
    let bar = apply_style(ProgressBar::no_length(), "Writing", "{human_pos} rows in {elapsed}");
    Results::new(
        results.schema().clone(),
        results.inspect(move |batch| bar.inc(batch.as_ref().map_or(0, |b| b.num_rows() as u64))),
    )
}

fn apply_style(bar: ProgressBar, label: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{prefix}} {template} {{msg}}"));
    bar.with_style(style.expect("the templates above are well formed"))
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear)
}

/// Prints the size of a transfer, and then draws its bar.
pub struct TransferBar {
    label: &'static str,
    bar: Mutex<Option<ProgressBar>>,
}

impl TransferBar {
    pub fn new(label: &'static str) -> TransferBar {
        TransferBar { label, bar: Mutex::default() }
    }
}

impl daybook_store::Progress for TransferBar {
    fn start(&self, bytes: u64, is_exact: bool) {
        *self.bar.lock() = None;
        match (bytes, is_exact) {
            (0, true) => return,
            (0, false) => print_stderr(format_args!("{} the rows that have changed", self.label)),
            (_, true) => print_stderr(format_args!("{} {}", self.label, format_size(bytes))),
            (_, false) => print_stderr(format_args!("{} about {}", self.label, format_size(bytes))),
        }
        *self.bar.lock() = Some(create_byte_bar(self.label, bytes));
    }

    fn advance(&self, bytes: u64) {
        if let Some(bar) = &*self.bar.lock() {
            bar.inc(bytes);
            bar.set_length(bar.position().max(bar.length().unwrap_or(0)));
        }
    }

    fn verifying(&self) {
        self.bar.lock().iter().for_each(|bar| bar.set_message("verifying"));
    }
}
