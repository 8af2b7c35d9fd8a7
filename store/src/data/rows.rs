//! Columnar rows.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::Interner;
use super::search::is_strictly_ascending;
use crate::{Kind, NULL, StringDictionary, Value};

/// The values of one row, or of its key.
pub type Row = Vec<Value<'static>>;

/// One column of some rows. [`Kind`] says how a value becomes a cell.
#[derive(Debug, Clone, Default)]
pub struct ColumnVector {
    /// One cell a row.
    pub values: Vec<i64>,
    /// The dictionary of a text column. Columns that share one use the fast paths.
    pub strings: Option<Arc<StringDictionary>>,
}

impl ColumnVector {
    /// A column of any kind but text.
    pub fn numbers(values: Vec<i64>) -> Self {
        ColumnVector { values, strings: None }
    }

    /// A text column from indexes into `strings`.
    pub fn indexes(values: Vec<i64>, strings: &Arc<StringDictionary>) -> Self {
        ColumnVector { values, strings: Some(strings.clone()) }
    }

    /// A text column with a dictionary of its own.
    pub fn texts<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let mut interner = Interner::default();
        let number = |text: Option<&'a str>| text.map_or(NULL, |text| interner.number(text).into());
        let numbers = texts.into_iter().map(number).collect();
        ColumnVector::interned(numbers, interner)
    }

    fn interned(mut values: Vec<i64>, interner: Interner) -> Self {
        let (strings, ranks) = interner.finish();
        for cell in values.iter_mut().filter(|cell| **cell != NULL) {
            *cell = ranks[*cell as usize].into();
        }
        ColumnVector { values, strings: Some(Arc::new(strings)) }
    }

    /// A column of no rows.
    pub fn empty(kind: Kind) -> Self {
        ColumnVector { values: Vec::new(), strings: (kind == Kind::Text).then(Arc::default) }
    }

    /// The value in `row`.
    #[inline]
    pub fn value(&self, row: usize) -> Value<'_> {
        self.text(row).map_or(Value::of_cell(self.values[row]), Value::from)
    }

    /// The text in `row`, unless it is NULL or the column is not text.
    #[inline]
    pub fn text(&self, row: usize) -> Option<&str> {
        let cell = self.values[row];
        self.strings.as_ref().filter(|_| cell != NULL).map(|strings| strings.get(cell as usize))
    }

    /// Whether equal cells mean equal values in both columns.
    #[inline]
    pub fn shares_strings(&self, other: &ColumnVector) -> bool {
        self.strings.as_ref().map(Arc::as_ptr) == other.strings.as_ref().map(Arc::as_ptr)
    }

    /// A column with `values` and this column's dictionary.
    pub fn with_values(&self, values: Vec<i64>) -> ColumnVector {
        ColumnVector { values, strings: self.strings.clone() }
    }

    fn concat(parts: &[(&ColumnVector, Range<usize>)]) -> ColumnVector {
        let mut values = Vec::with_capacity(parts.iter().map(|(_, rows)| rows.len()).sum());
        let non_empty = || parts.iter().filter(|(_, rows)| !rows.is_empty());
        let template = non_empty().next().unwrap_or(&parts[0]).0;
        if non_empty().all(|(cells, _)| cells.shares_strings(template)) {
            non_empty().for_each(|(cells, rows)| values.extend(&cells.values[rows.clone()]));
            return template.with_values(values);
        }
        let (mut interner, mut memo, mut previous) = (Interner::default(), Vec::new(), template);
        for (cells, rows) in non_empty() {
            // Texts repeat, so a cache avoids hashing most of them. It costs at most as much as the rows.
            let dictionary_len = cells.strings.as_ref().map_or(0, |strings| strings.len());
            let memo_len = (dictionary_len + 1).min(2 * rows.len()).next_power_of_two();
            if !std::mem::replace(&mut previous, cells).shares_strings(cells)
                || memo.len() < memo_len
            {
                memo.clear();
                memo.resize(memo_len, (NULL, NULL));
            }
            let mask = memo.len() - 1;
            values.extend(rows.clone().map(|row| {
                let cell = cells.values[row];
                let slot = &mut memo[if cell == NULL { mask } else { cell as usize & mask }];
                if slot.0 != cell {
                    *slot = (cell, cells.text(row).map_or(NULL, |t| interner.number(t).into()));
                }
                slot.1
            }));
        }
        ColumnVector::interned(values, interner)
    }
}

/// Rows of one table, or some columns of them.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    /// The columns, all of one length.
    pub columns: Vec<ColumnVector>,
}

impl Rows {
    /// Rows from their columns.
    pub fn new(columns: Vec<ColumnVector>) -> Self {
        Rows { columns }
    }

    /// Rows from values, one list a row. Intended for a few rows; bulk paths fill [`ColumnVector`].
    pub fn from_values<'a, R: AsRef<[Value<'a>]>>(
        kinds: impl IntoIterator<Item = Kind>,
        rows: &[R],
    ) -> Self {
        let column = |(index, kind)| {
            let values = rows.iter().map(|row| -> &Value { &row.as_ref()[index] });
            match kind {
                Kind::Text => ColumnVector::texts(values.map(Value::text)),
                _ => ColumnVector::numbers(values.map(Value::cell).collect()),
            }
        };
        Rows::new(kinds.into_iter().enumerate().map(column).collect())
    }

    /// The row count.
    #[inline]
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |cells| cells.values.len())
    }

    /// Whether it is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> Vec<Value<'static>> {
        self.columns.iter().map(|cells| cells.value(row).into_owned()).collect()
    }

    /// Every row as values. Intended for a few rows; bulk paths read [`ColumnVector`].
    pub fn to_values(&self) -> Vec<Vec<Value<'static>>> {
        (0..self.len()).map(|row| self.row(row)).collect()
    }

    /// The given rows, in the given order. An index past the end gives a row of NULLs.
    pub fn take(&self, rows: &[usize]) -> Rows {
        self.map(|values| rows.iter().map(|&row| *values.get(row).unwrap_or(&NULL)).collect())
    }

    /// A range of these rows.
    pub fn slice(&self, rows: Range<usize>) -> Rows {
        self.map(|values| values[rows.clone()].to_vec())
    }

    fn map(&self, pick: impl Fn(&[i64]) -> Vec<i64>) -> Rows {
        Rows::new(self.columns.iter().map(|cells| cells.with_values(pick(&cells.values))).collect())
    }

    /// Concatenates ranges of rows that have the same columns, merging their dictionaries.
    pub fn concat(parts: &[(&Rows, Range<usize>)]) -> Rows {
        let width = parts.first().map_or(0, |(rows, _)| rows.columns.len());
        let column = |index: usize| {
            let cells = parts.iter().map(|(rows, run)| (&rows.columns[index], run.clone()));
            ColumnVector::concat(&cells.collect::<Vec<_>>())
        };
        Rows::new((0..width).map(column).collect())
    }

    /// Concatenates sets of rows that have the same columns.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Rows>) -> Rows {
        Rows::concat(&parts.into_iter().map(|rows| (rows, 0..rows.len())).collect::<Vec<_>>())
    }

    /// These rows in the order of their first `key_len` columns. Equal keys keep their order.
    pub fn sorted(&self, key_len: usize) -> Rows {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by(|&a, &b| self.compare(a, self, b, 0..key_len));
        self.take(&order)
    }

    /// Compares a row with a row of `other`, by some columns.
    #[inline]
    pub fn compare(
        &self,
        row: usize,
        other: &Rows,
        other_row: usize,
        columns: Range<usize>,
    ) -> Ordering {
        for (ours, theirs) in self.columns[columns.clone()].iter().zip(&other.columns[columns]) {
            let order = if ours.shares_strings(theirs) {
                ours.values[row].cmp(&theirs.values[other_row])
            } else {
                ours.text(row).cmp(&theirs.text(other_row))
            };
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }

    /// The first row whose key is not above that of the row before it.
    pub(crate) fn find_unordered_row(&self, key_len: usize) -> Option<usize> {
        if is_strictly_ascending(&self.columns.first()?.values) {
            return None;
        }
        (1..self.len()).find(|&row| self.compare(row - 1, self, row, 0..key_len).is_ge())
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Rows) -> bool {
        let width = self.columns.len();
        (width, self.len()) == (other.columns.len(), other.len())
            && (0..self.len()).all(|row| self.compare(row, other, row, 0..width).is_eq())
    }
}
