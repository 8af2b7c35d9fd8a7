//! Appends fields to any number of outputs, with bounded memory and no file held open.
//!
//! Each write is assigned its file offset when it is queued, so background threads can perform the
//! writes in any order while the next fields are parsed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::scan::GribField;
use crate::storage::PendingOutput;
use crate::{Error, Result};

/// Buffered writes end at multiples of this. Longer writes are barely cheaper per byte.
const WRITE_LEN: usize = 256 << 10;

/// The chunk size for copying an unread message.
const COPY_LEN: usize = 1 << 20;

/// When the total buffer capacity exceeds this, all buffers are flushed and freed.
const MAX_BUFFERED_BYTES: usize = 16 << 20;

/// Additional threads would only block on disk I/O.
const MAX_WRITER_THREADS: usize = 4;

pub(super) struct OutputWriter {
    /// Declared first, so that the threads are joined before temporary files are deleted on drop.
    pool: WriterPool,
    outputs: Vec<BufferedOutput>,
    buffered_capacity: usize,
    /// The input path, from which unread messages are copied.
    input: PathBuf,
}

struct BufferedOutput {
    pending: PendingOutput,
    /// The number of bytes submitted to the pool.
    len: u64,
    buffer: Vec<u8>,
}

struct WriteRequest {
    name: String,
    temp_path: PathBuf,
    position: u64,
    source: WriteSource,
}

enum WriteSource {
    Bytes(Vec<u8>),
    FileRange(PathBuf, Range<u64>),
}

/// Writer threads, spawned lazily and used round-robin.
#[derive(Default)]
struct WriterPool {
    threads: Vec<(SyncSender<WriteRequest>, JoinHandle<Result<()>>)>,
    next_thread: usize,
}

impl OutputWriter {
    pub fn new(input: &str) -> Self {
        Self {
            pool: WriterPool::default(),
            outputs: Vec::new(),
            buffered_capacity: 0,
            input: input.into(),
        }
    }

    /// Registers an output, and returns its index for [`Self::append`].
    pub fn add(&mut self, pending: PendingOutput) -> usize {
        self.outputs.push(BufferedOutput { pending, len: 0, buffer: Vec::new() });
        self.outputs.len() - 1
    }

    pub fn append(&mut self, index: usize, field: &GribField) -> Result<()> {
        if let Some(range) = field.unread_range() {
            let source = WriteSource::FileRange(self.input.clone(), range);
            self.flush(index)?;
            return self.pool.send(self.outputs[index].create_request(source));
        }
        field.for_each_chunk(|bytes| self.write_buffered(index, bytes))
    }

    /// Flushes all buffers, joins the threads, and returns the completed outputs.
    pub fn finish(mut self) -> Result<Vec<PendingOutput>> {
        for output in &mut self.outputs {
            output.take_buffer().map_or(Ok(()), |request| request.write(&mut Vec::new()))?;
        }
        self.pool.finish()?;
        Ok(self.outputs.into_iter().map(|output| output.pending).collect())
    }

    fn write_buffered(&mut self, index: usize, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let BufferedOutput { len, buffer, .. } = &mut self.outputs[index];
            let available = bytes_to_boundary(*len + buffer.len() as u64, WRITE_LEN);
            let (head, tail) = bytes.split_at(available.min(bytes.len()));
            self.buffered_capacity -= buffer.capacity();
            buffer.extend_from_slice(head);
            self.buffered_capacity += buffer.capacity();
            if head.len() == available {
                self.flush(index)?;
                // The buffer is likely to fill again, so preallocate it to avoid reallocations.
                self.outputs[index].buffer.reserve_exact(WRITE_LEN);
                self.buffered_capacity += self.outputs[index].buffer.capacity();
            }
            bytes = tail;
        }
        if self.buffered_capacity > MAX_BUFFERED_BYTES {
            (0..self.outputs.len()).try_for_each(|index| self.flush(index))?;
        }
        Ok(())
    }

    fn flush(&mut self, index: usize) -> Result<()> {
        self.buffered_capacity -= self.outputs[index].buffer.capacity();
        self.outputs[index].take_buffer().map_or(Ok(()), |request| self.pool.send(request))
    }
}

impl BufferedOutput {
    fn take_buffer(&mut self) -> Option<WriteRequest> {
        let bytes = std::mem::take(&mut self.buffer);
        (!bytes.is_empty()).then(|| self.create_request(WriteSource::Bytes(bytes)))
    }

    fn create_request(&mut self, source: WriteSource) -> WriteRequest {
        let position = self.len;
        self.len += match &source {
            WriteSource::Bytes(bytes) => bytes.len() as u64,
            WriteSource::FileRange(_, range) => range.end - range.start,
        };
        WriteRequest {
            name: self.pending.name.clone(),
            temp_path: self.pending.temp_file.path().to_owned(),
            position,
            source,
        }
    }
}

/// Returns the distance from `position` to the next multiple of `alignment`. Aligned writes fill
/// the page cache fastest.
fn bytes_to_boundary(position: u64, alignment: usize) -> usize {
    alignment - (position % alignment as u64) as usize
}

impl WriteRequest {
    fn write(&self, copy_buffer: &mut Vec<u8>) -> Result<()> {
        self.try_write(copy_buffer).map_err(Error::with_path(&self.name))
    }

    fn try_write(&self, copy_buffer: &mut Vec<u8>) -> io::Result<()> {
        let mut file = File::options().write(true).open(&self.temp_path)?;
        let mut position = file.seek(SeekFrom::Start(self.position))?;
        let (mut input, range) = match &self.source {
            WriteSource::Bytes(bytes) => return file.write_all(bytes),
            WriteSource::FileRange(input, range) => (File::open(input)?, range),
        };
        // For unaligned offsets, a userspace copy is faster than an in-kernel copy.
        copy_buffer.resize(COPY_LEN, 0);
        input.seek(SeekFrom::Start(range.start))?;
        let end = position + (range.end - range.start);
        while position < end {
            let len = (bytes_to_boundary(position, COPY_LEN) as u64).min(end - position);
            input.read_exact(&mut copy_buffer[..len as usize])?;
            file.write_all(&copy_buffer[..len as usize])?;
            position += len;
        }
        Ok(())
    }
}

impl WriterPool {
    fn send(&mut self, request: WriteRequest) -> Result<()> {
        if self.next_thread == self.threads.len() {
            let (sender, requests) = mpsc::sync_channel::<WriteRequest>(8);
            let mut copy_buffer = Vec::new();
            let writer = move || {
                requests.into_iter().try_for_each(|request| request.write(&mut copy_buffer))
            };
            self.threads.push((sender, thread::Builder::new().spawn(writer)?));
        }
        let (sender, _) = &self.threads[self.next_thread];
        self.next_thread =
            (self.next_thread + 1) % rayon::current_num_threads().min(MAX_WRITER_THREADS);
        // A thread closes its channel only after an error, which `finish` returns.
        sender.send(request).or_else(|_| self.finish())
    }

    fn finish(&mut self) -> Result<()> {
        self.next_thread = 0;
        let results = self.threads.drain(..).map(|(sender, thread)| {
            drop(sender);
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        results.collect::<Vec<_>>().into_iter().collect()
    }
}

impl Drop for WriterPool {
    fn drop(&mut self) {
        // Reached with running threads only while another error is propagating.
        let _ = self.finish();
    }
}
