//! Fitting a model to a sample of leaves. A poor fit costs bytes, never correctness.

mod grid;

use std::sync::Arc;

use rayon::prelude::*;

use super::coder::{AnsCoder, Token};
use super::grid::GRID_CONTEXTS;
use super::model::{
    ColumnModel, Method, Model, Predictor, SERIES_CONTEXTS, Series, SeriesState, count_keys,
};
use super::tokenize::{
    Leaf, Tokenizer, tokenize_dense, tokenize_keys, tokenize_runs, tokenize_sparse,
};
use crate::node::{Layout, Packed, SeriesHint};
use crate::{Function, NULL, StringDictionary};

/// The sample size for symbol frequencies.
pub(super) const COUNTED_ROWS: usize = 24_000;
/// A series has many cells a row, so it needs fewer rows.
const SERIES_ROWS: usize = 6_000;
/// The number of samples needed to find a key's profile. Half as many find its default cell.
pub(super) const SAMPLES_PER_KEY: usize = 16;
/// With fewer rows a key, its level would cost more than it saves.
const MIN_ROWS_PER_LEVEL: usize = 10;

/// `sample` is in random order, so any prefix of it is a sample too. It is drawn from leaves with `row_count` rows.
pub(super) fn train(
    layout: &Layout,
    strings: Vec<Option<Arc<StringDictionary>>>,
    sample: &[Leaf],
    row_count: usize,
) -> Model {
    let (keys, is_segment) = (count_keys(strings[0].as_ref()), strings[0].is_none());
    let series =
        layout.series.as_ref().map(|hint| train_series(hint, take_prefix(sample, SERIES_ROWS)));
    let counted = take_prefix(sample, COUNTED_ROWS);
    let trainer = Trainer { sample, counted, row_count, keys, is_segment, series: series.as_ref() };
    let method = |column: usize| {
        let hint = layout.series.as_ref();
        let extreme =
            hint.and_then(|hint| hint.extremes.iter().find(|(index, _)| *index == column));
        match extreme {
            Some((_, Function::Lowest)) => trainer.train_dense(column, Predictor::Lowest).0,
            Some(_) => trainer.train_dense(column, Predictor::Highest).0,
            None if column == 0 => trainer.train_keys(),
            None if hint.is_some_and(|hint| hint.columns.contains(&column)) => Method::Series,
            None => trainer.train_best(column),
        }
    };
    let columns = strings.into_par_iter().enumerate();
    let columns = columns.map(|(index, strings)| ColumnModel { strings, method: method(index) });
    Model { columns: columns.collect(), series }
}

/// Fits the coders to `sample`, and keeps the methods. A series has enough cells in any sample.
pub(super) fn refit_coders(model: &mut Model, mut sample: Vec<Leaf>) {
    let mut tokenizer = Tokenizer::default();
    for column in 0..model.columns.len() {
        tokenizer.tokens.clear();
        if !matches!(model.columns[column].method, Method::Series) {
            sample.iter_mut().for_each(|leaf| tokenizer.append_column(model, leaf, column));
        }
        if let Method::Keys(coder)
        | Method::Sparse { coder, .. }
        | Method::Dense { coder, .. }
        | Method::Grid { coder, .. }
        | Method::Runs(coder) = &mut model.columns[column].method
        {
            *coder = AnsCoder::train(&tokenizer.tokens, coder.get_context_count()).0;
        }
    }
}

/// The first leaves, until they have `rows` rows.
fn take_prefix(sample: &[Leaf], rows: usize) -> &[Leaf] {
    let mut before = 0;
    let is_needed = |leaf: &&Leaf| {
        before += leaf[0].len();
        before - leaf[0].len() < rows
    };
    &sample[..sample.iter().take_while(is_needed).count()]
}

fn median<'a>(cells: impl Iterator<Item = &'a i64>) -> i64 {
    let mut cells: Vec<i64> = cells.copied().filter(|&cell| cell != NULL).take(2048).collect();
    cells.sort_unstable();
    cells.get(cells.len() / 2).copied().unwrap_or(0)
}

fn train_series(hint: &SeriesHint, sample: &[Leaf]) -> Series {
    // A multiple of ten, so that a row's first step already shows whether it has whole units.
    let base = median(sample.iter().flat_map(|leaf| &leaf[hint.columns.start])) / 10 * 10;
    let train = |literal: bool| {
        let (mut tokens, mut state) = (Vec::new(), SeriesState::default());
        for leaf in sample {
            state.reset(leaf[0].len(), base);
            for column in &leaf[hint.columns.clone()] {
                state.tokens(literal, &mut column.clone(), &mut tokens);
            }
        }
        let (coder, bits) = AnsCoder::train(&tokens, SERIES_CONTEXTS);
        (
            Series { columns: hint.columns.clone(), excluded: hint.excluded, base, literal, coder },
            bits,
        )
    };
    let (differences, literals) = rayon::join(|| train(false), || train(true));
    choose_cheaper(differences, literals).0
}

fn choose_cheaper<T>(first: (T, f64), second: (T, f64)) -> (T, f64) {
    if second.1 < first.1 { second } else { first }
}

/// The Boyer-Moore majority vote.
#[derive(Clone, Copy, Default)]
struct Vote {
    candidate: i64,
    count: u32,
}

impl Vote {
    #[inline]
    fn cast(&mut self, cell: i64) {
        if self.count == 0 {
            self.candidate = cell;
        }
        self.count = if cell == self.candidate { self.count + 1 } else { self.count - 1 };
    }
}

struct Trainer<'a> {
    sample: &'a [Leaf],
    counted: &'a [Leaf],
    row_count: usize,
    keys: usize,
    /// Whether a leaf has the days of one station, rather than the stations of one day.
    is_segment: bool,
    series: Option<&'a Series>,
}

impl Trainer<'_> {
    fn tokens(&self, mut tokenize: impl FnMut(&Leaf, &mut Vec<Token>)) -> Vec<Token> {
        let mut tokens = Vec::new();
        self.counted.iter().for_each(|leaf| tokenize(leaf, &mut tokens));
        tokens
    }

    fn train_keys(&self) -> Method {
        Method::Keys(
            AnsCoder::train(&self.tokens(|leaf, tokens| tokenize_keys(&leaf[0], tokens)), 2).0,
        )
    }

    fn train_best(&self, column: usize) -> Method {
        let rows = self.counted.iter().map(|leaf| leaf[0].len()).sum::<usize>() as f64;
        let mut vote = Vote::default();
        self.counted.iter().flat_map(|leaf| &leaf[column]).for_each(|&cell| vote.cast(cell));
        let mut best = self.train_sparse(column, &vec![vote.candidate; self.keys]);
        if best.1 > rows / 32.0 && !self.is_segment {
            let (method, bits) =
                self.train_sparse(column, &self.find_defaults_by_key(column, vote.candidate));
            // The default cells must be stored too, and they were fitted to these very rows.
            let sampled = self.row_count.min(self.keys * SAMPLES_PER_KEY / 2) as f64;
            let defaults_cost = best.1 * (self.keys as f64 / sampled).min(1.0);
            best = choose_cheaper(best, (method, bits + defaults_cost));
        }
        if best.1 > rows / 256.0 && self.is_segment {
            let tokens = self.tokens(|leaf, tokens| tokenize_runs(&leaf[column], tokens));
            let (coder, bits) = AnsCoder::train(&tokens, 2);
            best = choose_cheaper(best, (Method::Runs(coder), bits));
        }
        // Each further method decodes more slowly, so it must be clearly smaller.
        if best.1 > rows {
            let (method, bits) = choose_cheaper(
                self.train_dense(column, Predictor::Base),
                self.train_dense(column, Predictor::Previous),
            );
            if bits * 1.05 < best.1 {
                let grid = self.train_grid(column, rows);
                return choose_cheaper((method, bits), (grid.0, grid.1 * 1.05)).0;
            }
        }
        best.0
    }

    /// The size is that of the counted `rows`, with their share of the profiles.
    fn train_grid(&self, column: usize, rows: f64) -> (Method, f64) {
        let base = median(self.counted.iter().flat_map(|leaf| &leaf[column]));
        let rows_per_key = self.row_count / self.keys;
        let grid = match self.is_segment {
            true => grid::fit_segments(self.sample, column, base),
            false => grid::fit_days(self.sample, column, base, self.keys, rows_per_key),
        };
        let tokens = self.tokens(|leaf, tokens| grid.tokenize(&leaf[0], &leaf[column], tokens));
        let (coder, bits) = AnsCoder::train(&tokens, GRID_CONTEXTS);
        let bits_per_key = if self.is_segment {
            0
        } else if rows_per_key >= MIN_ROWS_PER_LEVEL {
            6
        } else {
            1
        };
        let profile_bits = self.keys * bits_per_key;
        (Method::Grid { grid, coder }, bits + profile_bits as f64 * rows / self.row_count as f64)
    }

    fn find_defaults_by_key(&self, column: usize, fallback: i64) -> Vec<i64> {
        let mut votes = vec![Vote { candidate: fallback, count: 0 }; self.keys];
        for leaf in take_prefix(self.sample, self.keys * SAMPLES_PER_KEY / 2) {
            leaf[0]
                .iter()
                .zip(&leaf[column])
                .for_each(|(&key, &cell)| votes[key as usize].cast(cell));
        }
        votes.iter().map(|vote| vote.candidate).collect()
    }

    fn train_sparse(&self, column: usize, defaults: &[i64]) -> (Method, f64) {
        let tokens = self.tokens(|leaf, tokens| {
            let defaults = Vec::from_iter(leaf[0].iter().map(|&key| defaults[key as usize]));
            tokenize_sparse(&leaf[column], &defaults, tokens);
        });
        let (coder, bits) = AnsCoder::train(&tokens, 2);
        (Method::Sparse { defaults: Packed::pack(defaults), coder }, bits)
    }

    fn train_dense(&self, column: usize, predictor: Predictor) -> (Method, f64) {
        let base = median(self.counted.iter().flat_map(|leaf| &leaf[column]));
        let tokens = self.tokens(|leaf, tokens| {
            let series = Series::inputs(self.series, leaf);
            tokenize_dense(predictor, base, series, &mut leaf[column].clone(), tokens);
        });
        let (coder, bits) = AnsCoder::train(&tokens, 1);
        (Method::Dense { predictor, base, coder }, bits)
    }
}
