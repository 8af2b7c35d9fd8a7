//! CSV as in RFC 4180, with line feeds. NULL is an empty field, and empty text is `""`.
//!
//! `arrow-csv` cannot produce these bytes: it writes NULL and empty text alike, and neither quotes
//! `;` and tabs nor escapes formulas.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use daybook_io::needs_formula_escape;

use super::cells::{Cell, CellReader, is_alphanumeric_column, push_float, push_integer};
use super::pipeline::{Batches, encode_in_order, get_rows_per_text_part};
use super::text::escape_control_characters;
use crate::Result;

#[derive(Clone, Copy)]
pub(super) struct CsvOptions {
    pub escapes_control_characters: bool,
    pub escapes_formulas: bool,
}

/// Returns the number of escaped formulas.
pub(super) fn write(
    schema: &Schema,
    batches: Batches<'_>,
    options: CsvOptions,
    out: &mut dyn Write,
) -> Result<u64> {
    let mut header = CsvEncoder::new(options, 0);
    for field in schema.fields() {
        header.push_text(field.name());
        header.bytes.push(b',');
    }
    header.end_line();
    let mut escaped_formula_count = header.escaped_formula_count;
    // The header is written with the first rows, so that a read that fails immediately prints
    // nothing.
    let mut header = header.bytes;

    let encode = move |_, part: &[RecordBatch]| {
        let cell_count: usize =
            part.iter().map(|batch| batch.num_rows() * batch.num_columns()).sum();
        let mut encoder = CsvEncoder::new(options, cell_count * 12);
        part.iter().try_for_each(|batch| encoder.push_rows(batch))?;
        Ok(encoder)
    };
    encode_in_order(batches, get_rows_per_text_part(schema.fields().len()), encode, |encoder| {
        escaped_formula_count += encoder.escaped_formula_count;
        out.write_all(&std::mem::take(&mut header))?;
        Ok(out.write_all(&encoder.bytes)?)
    })?;
    out.write_all(&header)?;
    Ok(escaped_formula_count)
}

struct CsvEncoder {
    options: CsvOptions,
    bytes: Vec<u8>,
    escaped_formula_count: u64,
}

impl CsvEncoder {
    fn new(options: CsvOptions, capacity: usize) -> Self {
        Self { options, bytes: Vec::with_capacity(capacity), escaped_formula_count: 0 }
    }

    fn push_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch
            .columns()
            .iter()
            .map(|array| Ok((CellReader::new(array)?, is_alphanumeric_column(array))));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            for (cells, is_alphanumeric) in &mut columns {
                match cells.get(row)? {
                    Cell::Null => {}
                    Cell::Integer(value) => push_integer(&mut self.bytes, value),
                    Cell::Float(value) => push_float(&mut self.bytes, value),
                    Cell::Text(text) if !*is_alphanumeric || text.is_empty() => {
                        self.push_text(text)
                    }
                    Cell::Literal(text) | Cell::Time(text) | Cell::Text(text) => {
                        self.bytes.extend_from_slice(text.as_bytes());
                    }
                }
                self.bytes.push(b',');
            }
            self.end_line();
        }
        Ok(())
    }

    fn push_text(&mut self, text: &str) {
        let mut text = match self.options.escapes_control_characters {
            true => escape_control_characters(text),
            false => Cow::Borrowed(text),
        };
        if self.options.escapes_formulas && needs_formula_escape(&text) {
            self.escaped_formula_count += 1;
            text.to_mut().insert(0, '\'');
        }
        // Spreadsheets also split at semicolons and tabs, which could start a formula mid-text.
        let is_special = |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t');
        // Readers remove these from the ends of an unquoted cell.
        let is_padding = |character: char| character.is_whitespace() || character == '\u{feff}';
        let is_padded = text.starts_with(is_padding) || text.ends_with(is_padding);
        if text.is_empty() || is_padded || text.bytes().any(is_special) {
            self.bytes.push(b'"');
            self.bytes.extend_from_slice(text.replace('"', "\"\"").as_bytes());
            self.bytes.push(b'"');
        } else {
            self.bytes.extend_from_slice(text.as_bytes());
        }
    }

    fn end_line(&mut self) {
        self.bytes.pop_if(|last| *last == b',');
        self.bytes.push(b'\n');
    }
}
