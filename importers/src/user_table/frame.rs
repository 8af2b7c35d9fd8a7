//! A user's rows as Arrow columns: typed if the input declares types, and otherwise text.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, UInt64Type};
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};
use chrono::Offset;
use daybook_store::Kind;

use super::origin::RowOrigin;
use super::recoding::Recoding;
use super::spill_buffer::{BufferedArray, SpillBuffer};
use crate::ingest::csv::{DateParser, NumberParser, normalize_column_name};
use crate::{Cause, Error, Result};

pub(super) struct Frame {
    pub origin: RowOrigin,
    pub fields: Vec<Field>,
    pub chunks: Vec<Chunk>,
    pub spill_buffer: SpillBuffer,
    /// The files in directories and archives that are not part of the table.
    pub skipped_files: Vec<String>,
}

/// One column of a file.
pub(super) struct Field {
    /// In lower case, with `_` for spaces and punctuation, so that SQL needs no quotes for it.
    pub name: String,
    /// Its index among the columns of a [`Chunk`].
    pub index: usize,
    /// Its type and unit, if the file declares them.
    pub declared: Option<Kind>,
    pub unit: Option<String>,
    pub numbers: NumberParser,
    pub dates: DateParser,
    pub recoding: Option<Recoding>,
    /// Whether conventional missing-value codes are parsed as numbers in this field.
    pub accepts_codes: bool,
    is_unnamed: bool,
}

/// Consecutive rows. Each column is buffered separately, so that it can be scanned alone.
pub(super) struct Chunk {
    pub lines: BufferedArray,
    /// A column that these rows lack is `None`, or beyond the end.
    pub columns: Vec<Option<BufferedArray>>,
    pub len: usize,
}

/// Fails on a value that `data_type` cannot represent, where Arrow's default gives NULL.
pub(super) fn cast_strictly(
    array: &dyn Array,
    data_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, data_type, &CastOptions { safe: false, ..CastOptions::default() })
}

fn format_array(array: &dyn Array) -> Result<StringArray, ArrowError> {
    let texts = cast_strictly(array, &DataType::Utf8)?.as_string::<i32>().clone();
    let DataType::Timestamp(_, Some(zone)) = array.data_type() else { return Ok(texts) };
    // Arrow writes a local mean time, whose offset has seconds, in UTC, and so loses its day.
    let (zone, times) = (zone.parse()?, array.as_primitive::<TimestampMicrosecondType>());
    let format_row = |(row, text): (usize, Option<&str>)| {
        let local = times.value_as_datetime_with_tz(row, zone);
        let local = local.filter(|time| time.offset().fix().local_minus_utc() % 60 != 0);
        text.map(|text| local.map_or(text.into(), |time| time.format("%FT%T%.f%::z").to_string()))
    };
    Ok(texts.iter().enumerate().map(format_row).collect())
}

/// Iterates over `texts`, with empty text for NULL.
pub(super) fn iter_texts(texts: &StringArray) -> impl Iterator<Item = &str> {
    texts.iter().map(Option::unwrap_or_default)
}

const UNNAMED: &str = "column_";

impl Field {
    pub fn new(column_name: &str, index: usize) -> Field {
        let words =
            column_name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let name = Vec::from_iter(words).join("_").to_lowercase();
        let default_name = format!("{UNNAMED}{}", index + 1);
        let is_unnamed = name.is_empty() || name == default_name;
        Field {
            name: if is_unnamed { default_name } else { name },
            index,
            declared: None,
            unit: None,
            numbers: NumberParser::SMALL,
            dates: DateParser::default(),
            recoding: None,
            accepts_codes: false,
            is_unnamed,
        }
    }

    pub fn has_name(&self, name: &str) -> bool {
        normalize_column_name(&self.name) == normalize_column_name(name)
    }

    pub fn is_unnamed(&self) -> bool {
        self.is_unnamed
    }
}

/// A row of a frame: the index of its chunk, and its index in that chunk.
#[derive(Clone, Copy)]
pub(super) struct RowId(usize, usize);

impl Frame {
    /// The index of the column with the first of `names` that occurs.
    pub fn find(&self, names: &[&str]) -> Result<usize> {
        let found = names.iter().find_map(|name| self.fields.iter().position(|f| f.has_name(name)));
        found.ok_or_else(|| {
            let known = self.fields.iter().map(|field| &field.name);
            self.reject(daybook_store::Error::unknown("column", names[0], known).to_string())
        })
    }

    pub fn reject(&self, cause: Cause) -> Error {
        self.origin.reject(cause)
    }

    pub fn read_column(&self, chunk: &Chunk, field: &Field) -> Result<ArrayRef> {
        let Some(Some(buffered)) = chunk.columns.get(field.index) else {
            return Ok(Arc::new(StringArray::new_null(chunk.len)));
        };
        let array = self.spill_buffer.get(buffered)?;
        let Some(recoding) = &field.recoding else { return Ok(array) };
        Ok(Arc::new(recoding.apply(&self.format_column(&array)?)))
    }

    /// Appends a text field that `build_texts` computes for each chunk, and returns its index.
    pub fn add_field(
        &mut self,
        name: &str,
        build_texts: impl Fn(&Frame, &Chunk) -> Result<StringArray>,
    ) -> Result<usize> {
        let indexes = self.origin.files.iter().flat_map(|file| &file.field_indexes);
        let index = indexes.max().map_or(0, |last| last + 1);
        for chunk_index in 0..self.chunks.len() {
            let texts = build_texts(self, &self.chunks[chunk_index])?;
            let columns = &mut self.chunks[chunk_index].columns;
            columns.resize_with(index, || None);
            columns.push(Some(self.spill_buffer.put(Arc::new(texts))?));
        }
        self.origin.files.iter_mut().for_each(|file| file.field_indexes.push(index));
        self.fields.push(Field::new(name, index));
        Ok(self.fields.len() - 1)
    }

    /// Formats a column, unless it is text already.
    pub fn format_column(&self, array: &dyn Array) -> Result<StringArray> {
        format_array(array).map_err(|cause| self.reject(cause.to_string()))
    }

    pub fn read_texts(&self, chunk: &Chunk, field: &Field) -> Result<StringArray> {
        self.format_column(&self.read_column(chunk, field)?)
    }

    pub fn read_lines(&self, chunk: &Chunk) -> Result<Vec<u64>> {
        Ok(self.spill_buffer.get(&chunk.lines)?.as_primitive::<UInt64Type>().values().to_vec())
    }

    /// See [`RowOrigin::name`].
    pub fn format_row_name(&self, row: RowId) -> Result<String> {
        Ok(self.origin.format_row_name(self.get_line(row)?))
    }

    pub fn get_line(&self, RowId(chunk, row): RowId) -> Result<u64> {
        Ok(self.read_lines(&self.chunks[chunk])?[row])
    }

    /// Calls `visit` with the text of each cell of a column in order, until it breaks.
    pub fn for_each_cell(
        &self,
        field: &Field,
        mut visit: impl FnMut(RowId, &str) -> ControlFlow<()>,
    ) -> Result<()> {
        let visit_chunk = |index, array: &dyn Array| {
            let texts = self.format_column(array)?;
            let mut cells = iter_texts(&texts).enumerate();
            Ok(cells.any(|(row, cell)| visit(RowId(index, row), cell).is_break()))
        };
        self.any_chunk(field, visit_chunk).map(drop)
    }

    /// Whether `test` holds for a column in any chunk. It also gets the index of the chunk.
    pub fn any_chunk(
        &self,
        field: &Field,
        mut test: impl FnMut(usize, &dyn Array) -> Result<bool>,
    ) -> Result<bool> {
        for (index, chunk) in self.chunks.iter().enumerate() {
            if test(index, &self.read_column(chunk, field)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
