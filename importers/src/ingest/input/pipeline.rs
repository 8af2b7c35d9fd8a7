//! Distributes unpacking and parsing over threads.
//!
//! Each thread takes the next input, unpacks it and parses its blocks. When no input is left, it
//! parses blocks for the threads that are still unpacking. Many files are thus read in parallel,
//! and one large archive is decompressed by one thread and parsed by all the others.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::{panic, thread};

use parking_lot::Mutex;

use super::Input;
use super::blocks::{BadLines, Block, BlockReader, Buffer, LineIndex, Origin, new_buffer};
use super::unpack::{Member, unpack};
use crate::{Cause, Error, Progress, Result, SourceLocation};

/// Parses blocks of lines.
pub trait Reader: Sync {
    /// The per-file information that parsing needs.
    type FileFormat: Send + Sync;
    /// The per-thread state.
    type Worker: Send;

    /// Converts a file in a binary format that this reader supports to text.
    fn convert<'a>(&self, content: &'a mut dyn Read) -> Result<Box<dyn Read + 'a>, Cause> {
        Ok(Box::new(content))
    }
    /// Detects a file's format from `head`, its first block, or returns why it is rejected.
    fn open(&self, head: &[u8]) -> Result<OpenAction<Self::FileFormat>, Cause>;
    /// Creates the state of a new thread.
    fn worker(&self) -> Self::Worker;
    /// Parses a block. Blocks come in no particular order.
    fn parse(
        &self,
        worker: &mut Self::Worker,
        format: &Self::FileFormat,
        block: &mut Block,
    ) -> Result<()>;
}

/// What to do with a file.
pub enum OpenAction<F> {
    /// Parse it from the offset `body` in its head, where a line starts.
    Read {
        /// Passed to each [`Reader::parse`] call for the file.
        format: F,
        /// The bytes before this are titles and a header.
        body: usize,
    },
    /// Skip it. The text describes the kind of file.
    Skip(&'static str),
}

/// The options for reading input.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ReadOptions {
    /// Count and skip malformed lines instead of failing at the first.
    pub skip_bad_lines: bool,
    /// Progress counters, updated during the read.
    #[serde(skip)]
    pub progress: Arc<Progress>,
}

/// Statistics of the input.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ReadSummary {
    /// Files parsed, with each member of an archive as one.
    pub files: u64,
    /// The skipped files, by kind.
    pub skipped_files: BTreeMap<String, u64>,
    /// The number of malformed lines skipped.
    pub bad_lines: u64,
    /// The first of those, and its error.
    pub first_bad_line: Option<(SourceLocation, Cause)>,
    /// The location of each line. It is not serialized.
    #[serde(skip)]
    pub lines: Arc<LineIndex>,
}

impl ReadSummary {
    /// Adds the counts of a later read.
    pub fn merge(&mut self, later: ReadSummary) {
        self.files += later.files;
        self.bad_lines += later.bad_lines;
        self.first_bad_line = self.first_bad_line.take().or(later.first_bad_line);
        for (what, files) in later.skipped_files {
            *self.skipped_files.entry(what).or_default() += files;
        }
    }
}

/// Reads all `inputs` on as many threads as the current rayon pool has, and returns each thread's
/// state. The iterator may block, for example on a download.
pub fn read<R: Reader>(
    inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
    reader: &R,
    options: &ReadOptions,
) -> Result<(Vec<R::Worker>, ReadSummary)> {
    let threads = rayon::current_num_threads();
    let (sender, receiver) = sync_channel(2 * threads);
    let inputs = Mutex::new(inputs.into_iter().fuse().enumerate());
    let next_input = || inputs.lock().next();
    let pipeline = Pipeline {
        reader,
        options,
        queue: Mutex::new(receiver),
        idle_threads: AtomicUsize::new(0),
        free_buffers: Mutex::default(),
        lines: Mutex::default(),
        summary: Mutex::default(),
        failure: Mutex::default(),
        failed: AtomicBool::new(false),
    };
    let finished: Vec<_> = thread::scope(|scope| {
        let spawn = |sender| scope.spawn(|| pipeline.work(&next_input, sender));
        let handles: Vec<_> = vec![sender; threads].into_iter().map(spawn).collect();
        let join = |handle: thread::ScopedJoinHandle<_>| handle.join();
        handles
            .into_iter()
            .map(join)
            .map(|end| end.unwrap_or_else(|p| panic::resume_unwind(p)))
            .collect()
    });
    options.progress.check()?;
    if let Some((_, error)) = pipeline.failure.lock().take() {
        return Err(error);
    }
    let mut bad_lines = BadLines::default();
    let mut workers = Vec::new();
    for worker_state in finished {
        bad_lines.merge(worker_state.bad_lines);
        workers.push(worker_state.worker);
    }
    let summary = ReadSummary {
        bad_lines: bad_lines.count,
        first_bad_line: bad_lines.first,
        lines: Arc::new(std::mem::take(&mut pipeline.lines.lock())),
        ..pipeline.summary.lock().clone()
    };
    Ok((workers, summary))
}

struct Pipeline<'a, R: Reader> {
    reader: &'a R,
    options: &'a ReadOptions,
    queue: Mutex<Receiver<Job<R::FileFormat>>>,
    /// The number of threads that have run out of inputs.
    idle_threads: AtomicUsize,
    free_buffers: Mutex<Vec<Buffer>>,
    lines: Mutex<LineIndex>,
    summary: Mutex<ReadSummary>,
    /// The error that is earliest in the input, regardless of thread timing.
    failure: Mutex<Option<(Position, Error)>>,
    failed: AtomicBool,
}

/// The index of an input, and the serial number of a line in it.
type Position = (usize, u64);

/// A block waiting to be parsed.
struct Job<F> {
    input: usize,
    file_number: u32,
    format: Arc<F>,
    origin: Origin,
    buffer: Buffer,
    text: std::ops::Range<usize>,
}

/// One thread's own state.
struct WorkerState<W> {
    worker: W,
    bad_lines: BadLines,
}

impl<R: Reader> Pipeline<'_, R> {
    fn work(
        &self,
        next_input: &dyn Fn() -> Option<(usize, Input)>,
        sender: SyncSender<Job<R::FileFormat>>,
    ) -> WorkerState<R::Worker> {
        let mut worker_state =
            WorkerState { worker: self.reader.worker(), bad_lines: BadLines::default() };
        while self.check().is_ok()
            && let Some((number, input)) = next_input()
        {
            let mut dispatch = |job| {
                if self.idle_threads.load(Relaxed) == 0 {
                    self.parse(&mut worker_state, job);
                } else if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) =
                    sender.try_send(job)
                {
                    self.parse(&mut worker_state, job);
                }
            };
            let mut visit = |member: Member| self.split_member(number, member, &mut dispatch);
            match unpack(input, &self.options.progress, &mut visit) {
                Ok(()) | Err(Error::Cancelled) => {}
                Err(error) => self.fail((number, u64::MAX), error),
            }
        }
        drop(sender);
        self.idle_threads.fetch_add(1, Relaxed);
        let next_job = || self.queue.lock().recv();
        while let Ok(job) = next_job() {
            self.parse(&mut worker_state, job);
        }
        worker_state
    }

    /// Opens one member and dispatches its blocks.
    fn split_member(
        &self,
        input: usize,
        member: Member,
        dispatch: &mut dyn FnMut(Job<R::FileFormat>),
    ) -> Result<()> {
        let Member { name, is_explicit, text } = member;
        let reject = |cause| Error::InvalidFile { file: name.into(), cause };
        let skip = |what: &str| {
            *self.summary.lock().skipped_files.entry(String::from(what)).or_default() += 1;
            Ok(())
        };
        let Some(text) = text else { return skip("documentation") };
        let mut text = self.reader.convert(text).map_err(reject)?;
        let mut block_reader = BlockReader::new(name, &mut text);
        let mut buffer = self.take_buffer();
        let Some(mut range) = block_reader.next(&mut buffer)? else {
            return if is_explicit {
                Err(reject("the file is empty".into()))
            } else {
                skip("empty")
            };
        };
        let head = &buffer[range.start..range.end];
        let (format, body) = match self.reader.open(head).map_err(reject)? {
            OpenAction::Read { format, body } => (Arc::new(format), body),
            OpenAction::Skip(what) => return skip(what),
        };
        let header_lines = super::lines(&head[..body]).count() as u64;
        range.start += body;
        range.first_line += header_lines;
        range.lines -= header_lines;
        let file_number = {
            let mut summary = self.summary.lock();
            summary.files += 1;
            summary.files as u32
        };

        let file = Arc::from(name);
        loop {
            let origin = self.lines.lock().add(&file, range.first_line, range.lines);
            dispatch(Job {
                input,
                file_number,
                format: Arc::clone(&format),
                origin,
                buffer,
                text: range.start..range.end,
            });
            self.check()?;
            buffer = self.take_buffer();
            let Some(next) = block_reader.next(&mut buffer)? else { break };
            range = next;
        }
        self.free_buffers.lock().push(buffer);
        Ok(())
    }

    fn parse(&self, worker_state: &mut WorkerState<R::Worker>, job: Job<R::FileFormat>) {
        let Job { input, file_number, format, origin, buffer, text } = job;
        let bad_lines = self.options.skip_bad_lines.then_some(&mut worker_state.bad_lines);
        let mut block = Block { text: &buffer[text], file_number, origin: &origin, bad_lines };
        if let Err(error) = self.reader.parse(&mut worker_state.worker, &format, &mut block) {
            self.fail((input, origin.first_serial), error);
        }
        self.free_buffers.lock().push(buffer);
    }

    fn take_buffer(&self) -> Buffer {
        let spare = self.free_buffers.lock().pop();
        spare.unwrap_or_else(new_buffer)
    }

    fn check(&self) -> Result<()> {
        if self.failed.load(Relaxed) {
            Err(Error::Cancelled)
        } else {
            self.options.progress.check()
        }
    }

    fn fail(&self, position: Position, error: Error) {
        self.failed.store(true, Relaxed);
        let mut failure = self.failure.lock();
        if failure.as_ref().is_none_or(|(earlier, _)| position < *earlier) {
            *failure = Some((position, error));
        }
    }
}
