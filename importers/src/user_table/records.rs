//! A table's rows as records of the external sort.
//!
//! A row is a run of 64-bit records: its line number, a cell for each column, and then the bytes of
//! its texts, padded with zeros. The cell of a text column is the length of its text, or NULL.

use bytemuck::{cast_slice, cast_slice_mut};
use daybook_store::{ColumnVector, Kind, NULL, Rows, Schema, Value};
use rayon::prelude::*;

use crate::ingest::external_sort::Record;

/// With one day per window, the sort keeps the records of a row together.
impl Record for i64 {
    const WINDOW_DAYS: i32 = 1;

    fn day_in_window(&self) -> usize {
        0
    }
}

/// The records of one row.
pub(super) type EncodedRow<'a> = &'a [i64];

pub(super) fn get_line(row: EncodedRow) -> u64 {
    row[0] as u64
}

/// Appends a row to `records`.
pub(super) fn encode_row(line: u64, values: &[Value], records: &mut Vec<i64>) {
    records.push(line as i64);
    records
        .extend(values.iter().map(|value| value.text().map_or(value.cell(), |t| t.len() as i64)));
    let (texts, mut offset) = (values.iter().filter_map(Value::text), size_of_val(&records[..]));
    for text in texts {
        let end = offset + text.len();
        records.resize(end.div_ceil(size_of::<i64>()), 0);
        cast_slice_mut(records)[offset..end].copy_from_slice(text.as_bytes());
        offset = end;
    }
}

/// A cell of an encoded row. Those of one column sort as their values do.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell<'a> {
    Number(i64),
    Text(Option<&'a [u8]>),
}

impl<'a> Cell<'a> {
    pub fn to_value(&self) -> Value<'a> {
        match *self {
            Cell::Number(cell) => cell.into(),
            Cell::Text(bytes) => to_text(bytes).into(),
        }
    }
}

fn to_text(bytes: Option<&[u8]>) -> Option<&str> {
    bytes.map(|bytes| str::from_utf8(bytes).expect("it was encoded from a str"))
}

/// Reads the encoded rows of one schema.
pub(super) struct RowDecoder {
    /// By column.
    is_text: Vec<bool>,
    key_len: usize,
}

impl RowDecoder {
    pub fn new(schema: &Schema) -> Self {
        let is_text = schema.kinds().map(|kind| kind == Kind::Text).collect();
        RowDecoder { is_text, key_len: schema.key_len() }
    }

    pub fn split_rows<'a>(&self, mut records: &'a [i64]) -> impl Iterator<Item = EncodedRow<'a>> {
        std::iter::from_fn(move || {
            let cells = records.get(1..)?.iter().zip(&self.is_text);
            let text_len: usize =
                cells.filter(|(_, is_text)| **is_text).map(|(&len, _)| len.max(0) as usize).sum();
            records.split_off(..1 + self.is_text.len() + text_len.div_ceil(size_of::<i64>()))
        })
    }

    #[inline]
    fn iter_cells<'a>(&self, row: EncodedRow<'a>) -> impl Iterator<Item = Cell<'a>> {
        let (cells, text) = row[1..].split_at(self.is_text.len());
        let mut text: &[u8] = cast_slice(text);
        cells.iter().zip(&self.is_text).map(move |(&cell, &is_text)| match is_text {
            true if cell == NULL => Cell::Text(None),
            true => Cell::Text(text.split_off(..cell as usize)),
            false => Cell::Number(cell),
        })
    }

    #[inline]
    pub fn iter_key<'a>(&self, row: EncodedRow<'a>) -> impl Iterator<Item = Cell<'a>> {
        self.iter_cells(row).take(self.key_len)
    }

    /// Sorts the rows in `records` by key, and then by line.
    pub fn sort(&self, records: &[i64]) -> Vec<i64> {
        let mut rows = Vec::from_iter(self.split_rows(records));
        rows.par_sort_by(|a, b| {
            self.iter_key(a).cmp(self.iter_key(b)).then(get_line(a).cmp(&get_line(b)))
        });
        rows.concat()
    }

    /// Iterates over the adjacent rows with equal keys in the sorted `records`.
    pub fn find_duplicates<'a>(
        &self,
        records: &'a [i64],
    ) -> impl Iterator<Item = (EncodedRow<'a>, EncodedRow<'a>)> {
        let pairs = self.split_rows(records).zip(self.split_rows(records).skip(1));
        pairs.filter(|(a, b)| self.iter_key(a).eq(self.iter_key(b)))
    }

    pub fn decode(&self, records: &[i64]) -> Rows {
        let mut columns = vec![(Vec::new(), Vec::new()); self.is_text.len()];
        for row in self.split_rows(records) {
            for (cell, (numbers, texts)) in self.iter_cells(row).zip(&mut columns) {
                match cell {
                    Cell::Number(cell) => numbers.push(cell),
                    Cell::Text(bytes) => texts.push(to_text(bytes)),
                }
            }
        }
        let columns = columns.into_par_iter().zip(&self.is_text);
        let columns = columns.map(|((numbers, texts), &is_text)| match is_text {
            true => ColumnVector::texts(texts),
            false => ColumnVector::numbers(numbers),
        });
        Rows::new(columns.collect())
    }
}
