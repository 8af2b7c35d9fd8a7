//! Reads a user's rows into a [`Frame`], and infers the formats of its dates and numbers.

mod arrow;
mod files;
mod json;
mod parquet;

use std::collections::BTreeMap;
use std::iter::repeat;
use std::mem::take;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, UInt64Array};
use daybook_io::unescape_formula;
use daybook_store::Schema;

pub(super) use self::files::find_date_in_name;
use super::TableSource;
use super::frame::{Chunk, Field, Frame, iter_texts};
use super::origin::{RowOrigin, SourceFile, pack_line};
use super::spill_buffer::SpillBuffer;
use crate::ingest::csv::{
    Cells, DateParser, DecimalSeparators, Header, Layout, NumberParser, RowSink,
    normalize_column_name,
};
use crate::ingest::input::BadLines;
use crate::{Cause, Error, Options, Result};

const NOT_UTF8: &str = "the text is not UTF-8; save the file as CSV UTF-8";
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// A file may also have a date column and the two that `history` adds, which are not stored.
const MAX_FIELDS: usize = Schema::MAX_COLUMNS + 3;

/// A size limit, and the error message and remedy if it is exceeded. Rows count as their text, plus
/// eight bytes per cell.
pub(super) type Limit = (usize, Cause, Option<crate::Remedy>);

/// What identifies the table's files, and their columns.
#[derive(Clone, Copy, Default)]
pub(super) struct FileLayout<'a> {
    pub header: Header<'a>,
    pub has_date_in_name: bool,
}

/// The frame's fields are the union of the columns of all files.
struct Loader<'a> {
    frame: Frame,
    options: &'a Options,
    layout: FileLayout<'a>,
    limit: Option<Limit>,
    bad_lines: BadLines,
    /// The separator of all files. Formats other than CSV count as comma-separated.
    separator: Option<u8>,
    /// Whether any values are text. Typed values are unambiguous.
    has_texts: bool,
    /// See [`RowSink::header`].
    is_export: bool,
    columns: Vec<Column>,
    /// The index of each field, by its normalized name.
    field_indexes: BTreeMap<String, usize>,
    /// The field of each column of the current file, and the fields that it lacks.
    present_fields: Vec<usize>,
    absent_fields: Vec<usize>,
    /// The line numbers and the size of the rows that are not yet in a chunk.
    lines: Vec<u64>,
    open_bytes: usize,
    closed_bytes: usize,
}

#[derive(Default)]
struct Column {
    open: StringBuilder,
    is_filled: bool,
    separators: DecimalSeparators,
    dates: Option<DateParser>,
}

/// Reads rows whose columns include `column_names`. `options` may allow skipping malformed lines.
pub(super) fn load(
    source: TableSource,
    column_names: &[String],
    limit: Option<Limit>,
    options: &Options,
    temp_directory: &Path,
) -> Result<(Frame, BadLines)> {
    let header = Header { required: column_names, given: &[] };
    let layout = FileLayout { header, has_date_in_name: false };
    load_with_layout(source, layout, limit, options, temp_directory)
}

/// Like [`load`], for the files that have `layout`.
pub(super) fn load_with_layout(
    source: TableSource,
    layout: FileLayout,
    limit: Option<Limit>,
    options: &Options,
    temp_directory: &Path,
) -> Result<(Frame, BadLines)> {
    let source_name = source.to_string();
    let frame = Frame {
        origin: RowOrigin { file: source_name.clone(), files: Vec::new() },
        fields: Vec::new(),
        chunks: Vec::new(),
        spill_buffer: SpillBuffer::new(options.memory / 4, temp_directory),
        skipped_files: Vec::new(),
    };
    let mut loader = Loader {
        frame,
        options,
        layout,
        limit,
        bad_lines: BadLines::default(),
        separator: None,
        has_texts: false,
        is_export: false,
        columns: Vec::new(),
        field_indexes: BTreeMap::new(),
        present_fields: Vec::new(),
        absent_fields: Vec::new(),
        lines: Vec::new(),
        open_bytes: 0,
        closed_bytes: 0,
    };
    loader.frame.skipped_files = match source {
        TableSource::File(path) => files::read(&[path], &mut loader)?,
        TableSource::Files(paths) => files::read(&paths, &mut loader)?,
        TableSource::Batches { reader, .. } => match arrow::read(reader, &mut loader)? {
            Some(cause) => return Err(loader.reject(cause)),
            None => Vec::new(),
        },
    };
    loader.frame.origin.file = match &loader.frame.origin.files[..] {
        [only] => only.name.clone(),
        _ => source_name,
    };
    loader.finish()
}

impl Loader<'_> {
    pub fn reject(&self, cause: impl ToString) -> Error {
        self.frame.reject(cause.to_string())
    }

    /// The error message for a required column that `fields` lack.
    fn find_absent_column(&self, fields: &[Field]) -> Option<Cause> {
        let mut required = self.layout.header.required.iter();
        let name = required.find(|name| !fields.iter().any(|field| field.has_name(name)))?;
        let known = fields.iter().map(|field| &field.name);
        Some(daybook_store::Error::unknown("column", name, known).to_string())
    }

    /// Starts the file that the frame's origin names.
    fn start_file(&mut self, has_lines: bool, separator: u8) -> Result<()> {
        // The separator decides the meaning of 1.234, and a column has one number format.
        if *self.separator.get_or_insert(separator) != separator {
            let first = &self.frame.origin.files[0].name;
            return Err(self.reject(format!(
                "its separator differs from that of {first}; import them one at a time"
            )));
        }
        let RowOrigin { file, files } = &mut self.frame.origin;
        files.push(SourceFile { name: file.clone(), has_lines, field_indexes: Vec::new() });
        Ok(())
    }

    /// Sets the columns of the following rows.
    fn set_columns(&mut self, fields: Vec<Field>) -> Result<()> {
        let mut seen = BTreeMap::new();
        self.present_fields.clear();
        for field in fields {
            let (key, number) = (normalize_column_name(&field.name), field.index + 1);
            if let Some(first) = seen.insert(key.clone(), number) {
                let name = field.name;
                return Err(
                    self.reject(format!("columns {first} and {number} are both called {name}"))
                );
            }
            self.has_texts |= field.declared.is_none();
            let index = match self.field_indexes.get(&key) {
                Some(&index) => self.merge_field(index, &field)?,
                None => self.add_field(key, field)?,
            };
            self.present_fields.push(index);
        }
        let mut is_present = vec![false; self.columns.len()];
        self.present_fields.iter().for_each(|&index| is_present[index] = true);
        self.absent_fields = (0..is_present.len()).filter(|&index| !is_present[index]).collect();
        if let Some(SourceFile { field_indexes, .. }) = self.frame.origin.files.last_mut() {
            field_indexes.extend(&self.present_fields);
            field_indexes.sort_unstable();
            field_indexes.dedup();
        }
        let count = self.frame.fields.iter().filter(|field| !field.is_unnamed()).count();
        match count > MAX_FIELDS {
            true => {
                Err(self.reject(format!("{count} columns are more than {}", Schema::MAX_COLUMNS)))
            }
            false => Ok(()),
        }
    }

    fn add_field(&mut self, key: String, mut field: Field) -> Result<usize> {
        self.close_chunk()?;
        field.index = self.columns.len();
        self.field_indexes.insert(key, field.index);
        self.columns.push(Column { is_filled: field.declared.is_some(), ..Column::default() });
        Ok(self.frame.fields.push_mut(field).index)
    }

    fn merge_field(&mut self, index: usize, other: &Field) -> Result<usize> {
        let field = &mut self.frame.fields[index];
        field.declared.take_if(|kind| Some(*kind) != other.declared);
        if field.unit != other.unit {
            let name = &other.name;
            return Err(self.reject(format!("{name} has another unit than in the files before")));
        }
        Ok(index)
    }

    pub fn get_max_chunk_bytes(&self) -> usize {
        (self.options.memory / 64).clamp(256, MAX_CHUNK_BYTES)
    }

    fn pack_line(&self, number: u64) -> u64 {
        pack_line(self.frame.origin.files.len() - 1, number)
    }

    /// Adds a row of a text file, with a cell for each of its columns.
    fn push_row<'c>(
        &mut self,
        number: u64,
        cells: impl Iterator<Item = Option<&'c str>>,
    ) -> Result<()> {
        let absent = self.absent_fields.iter().zip(repeat(None));
        for (&index, cell) in self.present_fields.iter().zip(cells).chain(absent) {
            self.columns[index].open.append_option(cell);
            self.open_bytes += cell.map_or(0, str::len) + size_of::<i64>();
        }
        self.lines.push(self.pack_line(number));
        if self.open_bytes >= self.get_max_chunk_bytes() { self.close_chunk() } else { Ok(()) }
    }

    fn close_chunk(&mut self) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let (lines, bytes) = (take(&mut self.lines), take(&mut self.open_bytes));
        let columns = self.columns.iter_mut().map(|column| Some(column.finish_chunk())).collect();
        self.push_chunk(lines, columns, bytes)
    }

    /// Adds typed rows, with an array for each of their columns.
    fn push_arrays(
        &mut self,
        numbers: Range<u64>,
        arrays: Vec<ArrayRef>,
        bytes: usize,
    ) -> Result<()> {
        self.close_chunk()?;
        let mut columns = vec![None; self.columns.len()];
        self.present_fields.iter().zip(arrays).for_each(|(&i, array)| columns[i] = Some(array));
        self.push_chunk(numbers.map(|number| self.pack_line(number)).collect(), columns, bytes)
    }

    /// Adds rows that count as `bytes` for the [`Limit`].
    fn push_chunk(
        &mut self,
        lines: Vec<u64>,
        columns: Vec<Option<ArrayRef>>,
        bytes: usize,
    ) -> Result<()> {
        self.options.reading.progress.check()?;
        self.closed_bytes += bytes;
        if let Some((_, cause, remedy)) =
            self.limit.take_if(|(max_size, ..)| self.closed_bytes > *max_size)
        {
            return Err(self.reject(cause).with_remedy(remedy));
        }
        let Frame { chunks, spill_buffer, .. } = &mut self.frame;
        chunks.push(Chunk {
            len: lines.len(),
            lines: spill_buffer.put(Arc::new(UInt64Array::from(lines)))?,
            columns: columns
                .into_iter()
                .map(|array| array.map(|array| spill_buffer.put(array)).transpose())
                .collect::<Result<_>>()?,
        });
        Ok(())
    }

    fn finish(mut self) -> Result<(Frame, BadLines)> {
        self.close_chunk()?;
        let (fields, columns) = (&mut self.frame.fields, &self.columns);
        if let Some(separator) = self.separator.filter(|_| self.has_texts) {
            let file = columns
                .iter()
                .map(|column| column.separators)
                .fold(DecimalSeparators::default(), DecimalSeparators::union);
            for (field, column) in fields.iter_mut().zip(columns) {
                field.numbers = NumberParser::from_separators(column.separators, file, separator);
                field.dates = column.dates.unwrap_or_default();
            }
            // A trailing separator on each line does not create a column.
            fields.retain(|field| !field.is_unnamed() || columns[field.index].is_filled);
        }
        Ok((self.frame, self.bad_lines))
    }
}

impl Column {
    /// Removes the open cells, and infers the column's formats from them.
    fn finish_chunk(&mut self) -> ArrayRef {
        let texts = self.open.finish();
        self.is_filled |= !texts.values().is_empty();
        iter_texts(&texts).for_each(|cell| self.separators.observe(cell));
        if self.dates.is_none() {
            let candidates = iter_texts(&texts).filter(|cell| may_be_date(cell));
            self.dates = candidates.map(str::as_bytes).find_map(DateParser::infer);
        }
        Arc::new(texts)
    }
}

/// A cheap filter: parsing every cell as a date would dominate the read time.
#[inline]
fn may_be_date(cell: &str) -> bool {
    let runs =
        || cell.as_bytes().split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    cell.len() >= 8
        && cell.starts_with(|first: char| first.is_ascii_digit())
        && runs().nth(2).is_some()
        && runs().any(|run| run.len() == 4)
}

impl RowSink for Loader<'_> {
    fn set_header(&mut self, layout: &Layout, is_export: bool) -> Result<()> {
        if let Some(name) =
            layout.names().iter().find(|name| name.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(self.reject(format!("in the column name {name:?}, {NOT_UTF8}")));
        }
        self.is_export = is_export;
        self.start_file(true, layout.separator())?;
        self.set_columns(
            layout.names().iter().zip(0..).map(|(name, at)| Field::new(name, at)).collect(),
        )
    }

    fn add_row(&mut self, line: u64, cells: Result<&Cells, Cause>) -> Result<()> {
        let texts =
            cells.and_then(|cells| cells.iter_texts(self.is_export).ok_or_else(|| NOT_UTF8.into()));
        match texts {
            Ok(texts) => {
                let cells = texts.map(|cell| cell.map(unescape_formula));
                self.push_row(line, cells.chain(repeat(None)))
            }
            Err(cause) if self.options.reading.skip_bad_lines => {
                self.bad_lines.add(self.frame.origin.get_location(self.pack_line(line)), cause);
                Ok(())
            }
            Err(cause) => Err(self.frame.origin.create_bad_row_error(self.pack_line(line), cause)),
        }
    }
}
