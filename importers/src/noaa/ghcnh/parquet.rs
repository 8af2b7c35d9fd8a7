//! Streams a Parquet file as pipe-separated text, so that both forms share one parser.
//!
//! Column types vary between NOAA's files: a number may be text, and a code may be an integer,
//! text, or a struct with one field for each.

use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::variables::find_unsupported;
use crate::Cause;

const MAGIC: &[u8] = b"PAR1";
/// The metadata is at the end of the file, so a stream must be buffered.
const MAX_FILE_BYTES: u64 = 512 << 20;
const BATCH_ROWS: usize = 1024;

/// Returns `input` as text: converted if it is a Parquet file, and otherwise unchanged.
pub(crate) fn convert_parquet<'a>(input: &'a mut dyn Read) -> Result<Box<dyn Read + 'a>, Cause> {
    let to_cause = |error: io::Error| format!("the file is truncated or corrupt ({error})");
    let mut content = Vec::new();
    input.take(MAGIC.len() as u64).read_to_end(&mut content).map_err(to_cause)?;
    if content != MAGIC {
        return Ok(Box::new(Cursor::new(content).chain(input)));
    }
    input.take(MAX_FILE_BYTES).read_to_end(&mut content).map_err(to_cause)?;
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("a Parquet file may have at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = catch_panic(|| ParquetText::open(content.into()));
    Ok(Box::new(text.map_err(|cause| format!("cannot read it as Parquet: {cause}"))?))
}

/// The decoder panics on some corrupt files.
fn catch_panic<T>(decode: impl FnOnce() -> Result<T, ArrowError>) -> Result<T, ArrowError> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(ArrowError::ParquetError("the file is corrupt".into())))
}

struct ParquetText {
    batches: ParquetRecordBatchReader,
    /// For each column of the file, whether it is decoded. The others have empty cells.
    is_decoded: Vec<bool>,
    pending: Cursor<Vec<u8>>,
}

impl ParquetText {
    fn open(content: Bytes) -> Result<ParquetText, ArrowError> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(content)?;
        let (mut header, mut is_decoded) = (Vec::new(), Vec::new());
        for (index, field) in builder.schema().fields().iter().enumerate() {
            let name = field.name();
            header.extend((index > 0).then_some(b'|'));
            write_cell(name, &mut header);
            let is_unused = find_unsupported(name).is_some()
                || name.ends_with("_Source_Station_ID")
                || ["REM", "remarks"].iter().any(|prefix| name.starts_with(prefix));
            is_decoded.push(!is_unused);
        }
        header.push(b'\n');
        let indexes = (0..is_decoded.len()).filter(|&index| is_decoded[index]);
        let mask = ProjectionMask::roots(builder.parquet_schema(), indexes);
        let batches = builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()?;
        Ok(ParquetText { batches, is_decoded, pending: Cursor::new(header) })
    }

    fn format_batch(&self, batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
        let columns = batch.columns().iter().map(cast_to_text).collect::<Result<Vec<_>, _>>()?;
        let mut text = Vec::new();
        for row in 0..batch.num_rows() {
            let mut columns = columns.iter();
            for (index, &is_decoded) in self.is_decoded.iter().enumerate() {
                text.extend((index > 0).then_some(b'|'));
                if is_decoded
                    && let Some(column) = columns.next()
                    && column.is_valid(row)
                {
                    write_cell(column.value(row), &mut text);
                }
            }
            text.push(b'\n');
        }
        Ok(text)
    }
}

impl Read for ParquetText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.position() == self.pending.get_ref().len() as u64 {
            let text = catch_panic(|| {
                let batch = self.batches.next().transpose()?;
                batch.map(|batch| self.format_batch(&batch)).transpose()
            });
            let Some(text) = text.map_err(io::Error::other)? else { return Ok(0) };
            self.pending = Cursor::new(text);
        }
        self.pending.read(buffer)
    }
}

/// A struct gives its first field that is not null.
fn cast_to_text(array: &ArrayRef) -> Result<StringArray, ArrowError> {
    let Some(members) = array.as_struct_opt() else {
        return Ok(arrow_cast::cast(array, &DataType::Utf8)?.as_string().clone());
    };
    let fields = members.columns().iter().map(cast_to_text).collect::<Result<Vec<_>, _>>()?;
    let find_text = |row| {
        let field = fields.iter().find(|field| members.is_valid(row) && field.is_valid(row))?;
        Some(field.value(row))
    };
    Ok((0..array.len()).map(find_text).collect())
}

fn write_cell(cell: &str, text: &mut Vec<u8>) {
    let is_syntax = |byte| matches!(byte, b'|' | b'\n' | b'\r');
    if cell.starts_with('"') || cell.bytes().any(is_syntax) {
        let escaped = cell.replace('"', "\"\"").replace(['\n', '\r'], " ");
        text.extend([b"\"", escaped.as_bytes(), b"\""].concat());
    } else {
        text.extend_from_slice(cell.as_bytes());
    }
}
