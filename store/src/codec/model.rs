//! The statistical model that the leaves of one table share over a range of days. The encoder and
//! the decoder use the same prediction functions, so they cannot diverge.

use std::ops::Range;
use std::sync::Arc;

use super::Encoded;
use super::coder::{AnsCoder, Token};
use super::dictionary::{read_dictionary, write_dictionary};
use super::grid::{GRID_CONTEXTS, Grid};
use crate::bytes::{MAX_OBJECT_BYTES, Parsed, Put, Reader, ensure};
use crate::node::Packed;
use crate::{Malformed, NULL, Schema, StringDictionary};

/// The contexts of a stream that alternates between a gap and what ends it.
pub(super) const GAP: u8 = 0;
pub(super) const AFTER_GAP: u8 = 1;
pub(super) const SERIES_CONTEXTS: usize = 17;
/// A key column that is not text has cells from 0 to below this.
pub(crate) const INTEGER_KEY_COUNT: usize = 4096;

/// The number of possible cells in a key column with this dictionary.
#[inline]
pub(super) fn count_keys(strings: Option<&Arc<StringDictionary>>) -> usize {
    strings.map_or(INTEGER_KEY_COUNT, |strings| strings.len())
}

#[derive(Debug)]
pub(crate) struct Model {
    /// The key column first.
    pub(super) columns: Vec<ColumnModel>,
    pub(super) series: Option<Series>,
}

#[derive(Debug)]
pub(super) struct ColumnModel {
    /// Every text that the leaves have in this column.
    pub strings: Option<Arc<StringDictionary>>,
    pub method: Method,
}

#[derive(Debug)]
pub(super) enum Method {
    /// Runs of absent and of present keys of the dictionary, in turn.
    Keys(AnsCoder),
    /// Each key has a default cell. Only the rows that differ are listed, as a gap and a cell.
    Sparse { defaults: Packed<'static>, coder: AnsCoder },
    /// Each cell's difference from a prediction.
    Dense { predictor: Predictor, base: i64, coder: AnsCoder },
    /// One of the columns of the model's series.
    Series,
    /// Each cell's distance from a prediction, in steps of its key's grid.
    Grid { grid: Grid, coder: AnsCoder },
    /// Runs of equal cells, as a cell and a length.
    Runs(AnsCoder),
}

const SPARSE_TAG: u8 = 0;
/// Each predictor has a tag, from this one on.
const DENSE_TAG: u8 = 1;
const GRID_TAG: u8 = DENSE_TAG + Predictor::ALL.len() as u8;
const RUNS_TAG: u8 = GRID_TAG + 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Predictor {
    Base,
    /// The previous non-NULL cell. Stations with adjacent ids tend to be geographically close.
    Previous,
    /// The minimum of the row's series.
    Lowest,
    Highest,
}

/// Columns that are each encoded against the last cell to their left that is not NULL.
#[derive(Debug)]
pub(super) struct Series {
    pub columns: Range<usize>,
    pub excluded: Option<i64>,
    /// The prediction for a row's first cell.
    pub base: i64,
    /// Whether a cell that differs is written as itself, which is smaller if a few values dominate.
    pub literal: bool,
    pub coder: AnsCoder,
}

/// Encodes `cell` as its difference from `prediction`. NULL stays NULL, and the one difference that
/// equals NULL takes the code that NULL leaves unused.
#[inline]
pub(super) fn difference(cell: i64, prediction: i64) -> i64 {
    add_unless_null(cell, prediction.wrapping_neg())
}

/// The inverse of [`difference`].
#[inline]
pub(super) fn sum(number: i64, prediction: i64) -> i64 {
    add_unless_null(number, prediction)
}

#[inline]
fn add_unless_null(number: i64, shift: i64) -> i64 {
    let shifted = number.wrapping_add(shift);
    let shifted = if shifted == NULL { NULL.wrapping_add(shift) } else { shifted };
    if number == NULL { NULL } else { shifted }
}

/// Swaps `prediction` with a number that means "the same again". It is its own inverse.
#[inline]
pub(super) fn literal(cell: i64, prediction: i64) -> i64 {
    const SAME: i64 = i64::MAX;
    let other = if cell == SAME { prediction } else { cell };
    if cell == prediction { SAME } else { other }
}

impl Predictor {
    const ALL: [Predictor; 4] =
        [Predictor::Base, Predictor::Previous, Predictor::Lowest, Predictor::Highest];

    pub fn needs_series(self) -> bool {
        matches!(self, Predictor::Lowest | Predictor::Highest)
    }

    /// Calls `step` with each row's prediction and cell, which it may read or set.
    #[inline(always)]
    pub fn for_each(
        self,
        base: i64,
        (series, excluded): (&[Vec<i64>], Option<i64>),
        cells: &mut [i64],
        mut step: impl FnMut(i64, &mut i64),
    ) {
        match self {
            Predictor::Base => {
                for cell in cells {
                    step(base, cell);
                }
            }
            Predictor::Previous => {
                let mut previous = base;
                for cell in cells {
                    step(previous, cell);
                    previous = if *cell == NULL { previous } else { *cell };
                }
            }
            Predictor::Lowest | Predictor::Highest => {
                // Negation turns the least into the largest, and leaves NULL below all.
                let sign = if self == Predictor::Lowest { -1 } else { 1 };
                let excluded = excluded.unwrap_or(NULL);
                let mut max = vec![NULL; cells.len()];
                for column in series {
                    for (max, &cell) in max.iter_mut().zip(column) {
                        let cell = if cell == excluded { NULL } else { cell.wrapping_mul(sign) };
                        *max = cell.max(*max);
                    }
                }
                for (cell, max) in cells.iter_mut().zip(max) {
                    step(if max == NULL { base } else { max * sign }, cell);
                }
            }
        }
    }
}

/// The prediction state of each row's series.
#[derive(Debug, Default)]
pub(super) struct SeriesState {
    predictions: Vec<i64>,
    /// 16 before the first cell that is not NULL. Then bits 0 to 2 say which of the last three
    /// were NULL, which finds three-hourly stations, and bit 3 says that the last step was a
    /// multiple of ten, which finds those that report whole units.
    contexts: Vec<u8>,
}

impl SeriesState {
    const UNSEEN: u8 = 16;

    pub fn reset(&mut self, rows: usize, base: i64) {
        self.predictions.clear();
        self.predictions.resize(rows, base);
        self.contexts.clear();
        self.contexts.resize(rows, Self::UNSEEN);
    }

    /// Calls `step` with each row's context, prediction and cell in the next column.
    #[inline(always)]
    pub fn for_each(&mut self, cells: &mut [i64], mut step: impl FnMut(u8, i64, &mut i64)) {
        for ((cell, prediction), context) in
            cells.iter_mut().zip(&mut self.predictions).zip(&mut self.contexts)
        {
            step(*context, *prediction, cell);
            let nulls = (*context << 1) & 7;
            let after_null =
                if *context == Self::UNSEEN { *context } else { *context & 8 | nulls | 1 };
            let after_value = u8::from(cell.wrapping_sub(*prediction) % 10 == 0) << 3 | nulls;
            *context = std::hint::select_unpredictable(*cell == NULL, after_null, after_value);
            *prediction = std::hint::select_unpredictable(*cell == NULL, *prediction, *cell);
        }
    }

    /// Appends the tokens of the next column.
    pub fn tokens(&mut self, is_literal: bool, cells: &mut [i64], tokens: &mut Vec<Token>) {
        tokens.reserve(cells.len());
        self.for_each(cells, |context, prediction, &mut cell| {
            let number =
                if is_literal { literal(cell, prediction) } else { difference(cell, prediction) };
            tokens.push(Token { context, number });
        });
    }
}

impl Model {
    /// Whether each column is text.
    pub fn texts(&self) -> impl Iterator<Item = bool> {
        self.columns.iter().map(|column| column.strings.is_some())
    }

    /// The dictionary of a text column.
    pub fn strings(&self, column: usize) -> Option<&Arc<StringDictionary>> {
        self.columns[column].strings.as_ref()
    }

    /// The default cell of a sparse column, if all keys have the same.
    pub(super) fn get_common_default(&self, column: usize) -> Option<i64> {
        match &self.columns[column].method {
            Method::Sparse { defaults, .. } => defaults.constant(),
            _ => None,
        }
    }

    pub(super) fn get_coder(&self, column: usize) -> &AnsCoder {
        match &self.columns[column].method {
            Method::Keys(coder)
            | Method::Sparse { coder, .. }
            | Method::Dense { coder, .. }
            | Method::Grid { coder, .. }
            | Method::Runs(coder) => coder,
            Method::Series => &self.series.as_ref().expect("its model has a series").coder,
        }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_count(self.columns.len());
        out.push(self.series.is_some().into());
        if let Some(series) = &self.series {
            out.put_count(series.columns.start);
            out.put_count(series.columns.len());
            out.put_signed(series.excluded.unwrap_or(NULL));
            out.put_signed(series.base);
            out.push(series.literal.into());
            series.coder.write(out);
        }
        for column in &self.columns {
            write_dictionary(column.strings.as_deref(), out);
            match &column.method {
                Method::Keys(coder) => coder.write(out),
                Method::Series => {}
                Method::Sparse { defaults, coder } => {
                    out.push(SPARSE_TAG);
                    defaults.write(out);
                    coder.write(out);
                }
                Method::Dense { predictor, base, coder } => {
                    out.push(DENSE_TAG + *predictor as u8);
                    out.put_signed(*base);
                    coder.write(out);
                }
                Method::Grid { grid, coder } => {
                    out.push(GRID_TAG);
                    grid.write(out);
                    coder.write(out);
                }
                Method::Runs(coder) => {
                    out.push(RUNS_TAG);
                    coder.write(out);
                }
            }
        }
    }

    pub fn read(bytes: &[u8]) -> Parsed<Model> {
        let mut reader = Reader(bytes);
        let width = reader.count(Schema::MAX_COLUMNS)?;
        let series = reader.flag()?.then(|| Series::read(&mut reader, width)).transpose()?;
        let mut columns: Vec<ColumnModel> = Vec::with_capacity(width);
        let (mut keys, mut text_budget) = (0, MAX_OBJECT_BYTES);
        for index in 0..width {
            let strings = read_dictionary(&mut reader, &mut text_budget)?;
            let method = if index == 0 {
                keys = count_keys(strings.as_ref());
                Method::Keys(AnsCoder::read(&mut reader, 2)?)
            } else if series.as_ref().is_some_and(|series| series.columns.contains(&index)) {
                Method::Series
            } else {
                let follows = series.as_ref().is_some_and(|series| series.columns.end <= index);
                Method::read(&mut reader, keys, follows)?
            };
            columns.push(ColumnModel { strings, method });
        }
        ensure(keys > 0, "a model has no keys")?;
        reader.finish()?;
        Ok(Model { columns, series })
    }
}

impl Method {
    fn read(reader: &mut Reader, key_count: usize, follows_series: bool) -> Parsed<Method> {
        Ok(match reader.byte()? {
            SPARSE_TAG => {
                let defaults = Packed::read(reader, key_count)?.into_owned();
                Method::Sparse { defaults, coder: AnsCoder::read(reader, 2)? }
            }
            tag @ DENSE_TAG..GRID_TAG => {
                let predictor = Predictor::ALL[usize::from(tag - DENSE_TAG)];
                let is_valid = follows_series || !predictor.needs_series();
                ensure(is_valid, "an extreme has no series before it")?;
                Method::Dense {
                    predictor,
                    base: reader.signed()?,
                    coder: AnsCoder::read(reader, 1)?,
                }
            }
            GRID_TAG => {
                let grid = Grid::read(reader, key_count)?;
                Method::Grid { grid, coder: AnsCoder::read(reader, GRID_CONTEXTS)? }
            }
            RUNS_TAG => Method::Runs(AnsCoder::read(reader, 2)?),
            _ => return Err(Malformed("a column has an unknown method")),
        })
    }
}

impl Series {
    fn read(reader: &mut Reader, width: usize) -> Parsed<Series> {
        let start = reader.count(width)?;
        let columns = start..start + reader.count(width - start)?;
        ensure(start > 0 && !columns.is_empty(), "a series has an invalid column range")?;
        Ok(Series {
            columns,
            excluded: Some(reader.signed()?).filter(|&cell| cell != NULL),
            base: reader.signed()?,
            literal: reader.flag()?,
            coder: AnsCoder::read(reader, SERIES_CONTEXTS)?,
        })
    }

    /// What [`Predictor::for_each`] needs of a leaf's columns.
    pub fn inputs<'a>(
        series: Option<&Series>,
        columns: &'a [Vec<i64>],
    ) -> (&'a [Vec<i64>], Option<i64>) {
        let inputs = series.and_then(|series| columns.get(series.columns.clone()));
        (inputs.unwrap_or(&[]), series.and_then(|series| series.excluded))
    }
}

/// The location of a leaf's model in the same pack. A modelled leaf starts with this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ModelRef {
    pub offset: u64,
    pub len: u32,
}

impl ModelRef {
    /// Inserts the reference after the header of a leaf that was encoded against its model.
    pub fn insert_into(self, leaf: &Encoded) -> Encoded {
        let mut bytes = Vec::with_capacity(16 + leaf.bytes.len());
        bytes.push(leaf.bytes[0]);
        bytes.put_varint(self.offset);
        bytes.put_varint(self.len.into());
        bytes.extend_from_slice(&leaf.bytes[1..]);
        Encoded { unpacked_len: bytes.len(), bytes }
    }

    /// The reference, and the rest of the leaf.
    #[inline]
    pub fn read(body: &[u8]) -> Parsed<(ModelRef, &[u8])> {
        let mut reader = Reader(body);
        let (offset, len) = (reader.varint()?, reader.count(MAX_OBJECT_BYTES)? as u32);
        Ok((ModelRef { offset, len }, reader.0))
    }
}
