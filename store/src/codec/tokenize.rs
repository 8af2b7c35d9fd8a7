//! Turning a column's cells into the numbers that the entropy coder stores.

use multiversion::multiversion;

use super::bits::append_matches;
use super::coder::Token;
use super::model::{AFTER_GAP, GAP, Method, Model, Predictor, Series, SeriesState, difference};

/// The columns of one leaf, with text as indexes into the model's dictionaries.
pub(super) type Leaf = Vec<Vec<i64>>;

/// Buffers that are reused for each leaf.
#[derive(Default)]
pub(super) struct Tokenizer {
    pub tokens: Vec<Token>,
    default_cells: Vec<i64>,
    series: SeriesState,
}

impl Tokenizer {
    /// Appends the tokens of column `index`. The columns of a series must come in order.
    pub fn append_column(&mut self, model: &Model, leaf: &mut Leaf, index: usize) {
        let Tokenizer { tokens, default_cells, series: state } = self;
        let (before, rest) = leaf.split_at_mut(index);
        let (cells, series) = (&mut rest[0], model.series.as_ref());
        match &model.columns[index].method {
            Method::Keys(_) => tokenize_keys(cells, tokens),
            Method::Sparse { defaults, .. } => {
                default_cells.clear();
                defaults.gather(&before[0], default_cells);
                tokenize_sparse(cells, default_cells, tokens);
            }
            Method::Dense { predictor, base, .. } => {
                tokenize_dense(*predictor, *base, Series::inputs(series, before), cells, tokens);
            }
            Method::Grid { grid, .. } => grid.tokenize(&before[0], cells, tokens),
            Method::Runs(_) => tokenize_runs(cells, tokens),
            Method::Series => {
                let series = series.expect("only a model with a series has its columns");
                if index == series.columns.start {
                    state.reset(cells.len(), series.base);
                }
                state.tokens(series.literal, cells, tokens);
            }
        }
    }
}

/// The positions at which `cells` is not `step` more than `others`.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
fn find_mismatches(cells: &[i64], others: &[i64], step: i64) -> Vec<usize> {
    let mut positions = Vec::with_capacity(cells.len().min(128));
    append_matches(cells, others, &mut positions, |cell, other| cell != other.wrapping_add(step));
    positions
}

/// The first cell and the length of each run in which the cells grow by `step`.
fn find_runs(cells: &[i64], step: i64) -> impl Iterator<Item = (i64, i64)> {
    let last_rows = find_mismatches(&cells[1..], cells, step).into_iter().chain([cells.len() - 1]);
    last_rows.scan(0, |start, last_row| {
        let start = std::mem::replace(start, last_row + 1);
        Some((cells[start], (last_row + 1 - start) as i64))
    })
}

/// Run-length encodes `keys`: alternating counts of absent and present dictionary entries.
pub(super) fn tokenize_keys(keys: &[i64], tokens: &mut Vec<Token>) {
    let mut next = 0;
    for (first, len) in find_runs(keys, 1) {
        tokens.push(Token { context: GAP, number: first - next });
        tokens.push(Token { context: AFTER_GAP, number: len });
        next = first + len;
    }
}

/// Alternates between a cell and the number of adjacent rows that have it.
pub(super) fn tokenize_runs(cells: &[i64], tokens: &mut Vec<Token>) {
    for (cell, len) in find_runs(cells, 0) {
        tokens.push(Token { context: AFTER_GAP, number: cell });
        tokens.push(Token { context: GAP, number: len });
    }
}

/// Alternates between the number of rows with their default and the cell of an exception. Without
/// exceptions there are no tokens.
pub(super) fn tokenize_sparse(cells: &[i64], defaults: &[i64], tokens: &mut Vec<Token>) {
    let mut next = 0;
    for row in find_mismatches(cells, defaults, 0) {
        tokens.push(Token { context: GAP, number: (row - next) as i64 });
        tokens.push(Token { context: AFTER_GAP, number: cells[row] });
        next = row + 1;
    }
    if next > 0 {
        tokens.push(Token { context: GAP, number: (cells.len() - next) as i64 });
    }
}

pub(super) fn tokenize_dense(
    predictor: Predictor,
    base: i64,
    series: (&[Vec<i64>], Option<i64>),
    cells: &mut [i64],
    tokens: &mut Vec<Token>,
) {
    predictor.for_each(base, series, cells, |prediction, &mut cell| {
        tokens.push(Token { context: 0, number: difference(cell, prediction) });
    });
}
