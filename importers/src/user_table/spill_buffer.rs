//! Buffers Arrow arrays in memory up to a limit, and then in an anonymous file.

use std::path::Path;
use std::{io, iter};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;

use crate::ingest::spill::{self, Span, SpillFile};
use crate::{Error, Result};

pub(super) struct SpillBuffer {
    file: SpillFile,
    free_bytes: usize,
    pub spilled_bytes: u64,
}

/// A handle to an array in a [`SpillBuffer`]. Arrow's IPC format copies a slice without its parent.
pub(super) enum BufferedArray {
    InMemory(Box<[u8]>),
    Spilled(Span),
}

impl SpillBuffer {
    pub fn new(free_bytes: usize, directory: &Path) -> SpillBuffer {
        SpillBuffer { file: SpillFile::new(directory), free_bytes, spilled_bytes: 0 }
    }

    pub fn put(&mut self, array: ArrayRef) -> Result<BufferedArray> {
        let bytes = serialize_array(array).map_err(to_spill_error)?;
        if let Some(free_bytes) = self.free_bytes.checked_sub(bytes.len()) {
            self.free_bytes = free_bytes;
            return Ok(BufferedArray::InMemory(bytes.into()));
        }
        let packed = zstd::bulk::compress(&bytes, spill::COMPRESSION_LEVEL);
        let span = packed.and_then(|packed| self.file.append(&packed)).map_err(Error::Spill)?;
        self.spilled_bytes += span.len as u64;
        Ok(BufferedArray::Spilled(span))
    }

    pub fn get(&self, buffered: &BufferedArray) -> Result<ArrayRef> {
        let array = match buffered {
            BufferedArray::InMemory(bytes) => deserialize_array(bytes),
            BufferedArray::Spilled(span) => {
                let bytes = self.file.read(*span).and_then(|packed| zstd::decode_all(&packed[..]));
                deserialize_array(&bytes.map_err(Error::Spill)?)
            }
        };
        array.map_err(to_spill_error)
    }
}

fn serialize_array(array: ArrayRef) -> Result<Vec<u8>, ArrowError> {
    let batch = RecordBatch::try_from_iter_with_nullable(iter::once(("", array, true)))?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    writer.into_inner()
}

fn deserialize_array(bytes: &[u8]) -> Result<ArrayRef, ArrowError> {
    let batch = StreamReader::try_new(bytes, None)?.next();
    Ok(batch.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))??.column(0).clone())
}

fn to_spill_error(cause: ArrowError) -> Error {
    Error::Spill(io::Error::other(cause))
}
