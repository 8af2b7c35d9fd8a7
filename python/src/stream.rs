//! Arrow's C stream interface: results for a reader such as DuckDB, and data frames to import.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, ThreadId};
use std::time::Instant;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use daybook_api::{Context, Error, Result};
use daybook_importers::user_table::TableSource;
use daybook_io::CancellationToken;
use daybook_results::{Results, escape_control_characters};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::cancellation::{SIGNAL_POLL_INTERVAL, check_signals, make_cancellable};
use crate::errors::format_term;
use crate::source::{Batches, RowSource, stream_batches};
use crate::workers;

/// The name that Arrow's PyCapsule interface gives to a stream.
const STREAM_CAPSULE: &CStr = c"arrow_array_stream";
const MAX_QUEUED_BATCHES: usize = 4;

pub enum ReadError {
    /// The exception that a signal handler raised.
    Signal(PyErr),
    Read(Error),
}

/// Reads rows on a thread of its own, from the first call of `next` until it is dropped.
///
/// DuckDB opens a stream only to get its schema, which must not start a read.
pub struct BackgroundReader {
    rows: RowSource,
    /// `Ok(None)` marks the end, which distinguishes it from a thread that has died.
    channel: Option<(Receiver<Result<Option<RecordBatch>>>, CancellationToken)>,
    has_ended: bool,
    /// The thread that made it. A reader's own threads must not wait for the GIL, as whoever holds
    /// it may be waiting for them.
    python_thread: ThreadId,
    last_signal_check: Instant,
}

impl BackgroundReader {
    pub fn new(rows: RowSource) -> BackgroundReader {
        let (python_thread, last_signal_check) = (thread::current().id(), Instant::now());
        BackgroundReader { rows, channel: None, has_ended: false, python_thread, last_signal_check }
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>, ReadError> {
        let (batches, _) = match &mut self.channel {
            _ if self.has_ended => return Ok(None),
            Some(channel) => channel,
            none => none.insert(spawn_reader(&self.rows).map_err(ReadError::Read)?),
        };
        loop {
            if self.last_signal_check.elapsed() >= SIGNAL_POLL_INTERVAL
                && thread::current().id() == self.python_thread
            {
                check_signals().map_err(ReadError::Signal)?;
                self.last_signal_check = Instant::now();
            }
            let next = match batches.recv_timeout(SIGNAL_POLL_INTERVAL) {
                Ok(next) => next,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => Err(Error::other(
                    "the reader thread exited before the end of the result stream",
                )),
            };
            self.has_ended = matches!(next, Ok(None));
            return next.map_err(ReadError::Read);
        }
    }
}

impl Drop for BackgroundReader {
    fn drop(&mut self) {
        self.channel.iter().for_each(|(_, token)| token.cancel());
    }
}

fn spawn_reader(
    rows: &RowSource,
) -> Result<(Receiver<Result<Option<RecordBatch>>>, CancellationToken)> {
    let ((token, start), (sender, receiver)) =
        (rows.prepare_read(), mpsc::sync_channel(MAX_QUEUED_BATCHES));
    let worker_token = token.clone();
    workers::spawn(move || {
        let send_all = || {
            for batch in start(&worker_token)? {
                if sender.send(Ok(Some(batch?))).is_err() {
                    break;
                }
            }
            Ok(None)
        };
        // The receiver may have been dropped.
        let _ = sender.send(send_all());
    })?;
    Ok((receiver, token))
}

/// Returns a capsule with a new stream of all rows.
pub fn export_stream<'py>(py: Python<'py>, rows: &RowSource) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = rows.schema.clone();
    let reader: Box<dyn RecordBatchReader + Send> = match &rows.batches {
        Batches::Memory(batches) => Box::new(stream_batches(schema, batches.clone()).into_reader()),
        Batches::Lazy(_) => {
            let mut reader = BackgroundReader::new(rows.clone());
            let batches =
                std::iter::from_fn(move || reader.next().map_err(convert_error).transpose());
            Box::new(RecordBatchIterator::new(batches, schema))
        }
    };
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(reader), STREAM_CAPSULE)
}

/// The C interface passes only a message, in which there must be no NUL.
fn convert_error(failure: ReadError) -> ArrowError {
    let message = match failure {
        ReadError::Read(error) => error.message.format(format_term),
        ReadError::Signal(exception) => format!("interrupted by {exception}"),
    };
    ArrowError::ExternalError(escape_control_characters(&message).into_owned().into())
}

/// A user's rows: paths, or the capsule of an Arrow stream.
pub enum TableData {
    Files(Vec<PathBuf>),
    Stream(FFI_ArrowArrayStream),
}

impl FromPyObject<'_, '_> for TableData {
    type Error = PyErr;

    fn extract(data: Borrowed<'_, '_, PyAny>) -> PyResult<TableData> {
        let Ok(capsule) = data.cast::<PyCapsule>() else {
            return data.extract().map(TableData::Files);
        };
        let stream = capsule.pointer_checked(Some(STREAM_CAPSULE))?.cast().as_ptr();
        // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a valid stream, which
        // its consumer moves out. The capsule is borrowed, so it outlives the move.
        #[allow(unsafe_code, reason = "Arrow's C interface passes a pointer")]
        Ok(TableData::Stream(unsafe { FFI_ArrowArrayStream::from_raw(stream) }))
    }
}

impl TableData {
    pub fn into_source(self, context: &Context) -> Result<TableSource> {
        let reader = match self {
            TableData::Files(mut paths) if paths.len() == 1 => {
                return Ok(TableSource::File(paths.remove(0)));
            }
            TableData::Files(paths) => return Ok(TableSource::Files(paths)),
            TableData::Stream(stream) => RecordBatchStreamReader::try_new(stream)
                .map_err(|cause| Error::usage(format!("the data is not a table: {cause}")))?,
        };
        let batches = Results::new(reader.schema(), reader.map(|batch| Ok(batch?)));
        let reader = Box::new(make_cancellable(batches, &context.cancellation()).into_reader());
        Ok(TableSource::Batches { name: "a data frame".to_owned(), reader })
    }
}
