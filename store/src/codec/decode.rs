//! Decoding the rows and columns that a query selects from a modelled leaf, and no others.

use std::ops::Range;
use std::sync::Arc;

use multiversion::multiversion;

use super::bits::append_matches;
use super::coder::AnsCoder;
use super::grid::{decode_grid, expand_key_runs};
use super::model::{AFTER_GAP, GAP, Method, Model, Series, SeriesState, count_keys, literal, sum};
use crate::bytes::{Parsed, Reader, ensure};
use crate::node::{KeyRuns, Selection, check_indexes};
use crate::pack::Chunk;
use crate::{Bounds, ColumnVector, KeyFilter, NULL, Result, Rows, Schema};

/// A leaf whose streams are still encoded.
pub(crate) struct CodedLeaf<'a> {
    pub model: &'a Arc<Model>,
    len: usize,
    streams: &'a [u8],
    chunk: Chunk<'a>,
}

impl<'a> CodedLeaf<'a> {
    #[inline]
    pub fn new(model: &'a Arc<Model>, body: &'a [u8], chunk: Chunk<'a>) -> Parsed<Self> {
        let mut reader = Reader(body);
        let len = reader.count(4 * Schema::MAX_LEAF_SIZE)?;
        ensure(len > 0, "a node is empty")?;
        Ok(CodedLeaf { model, len, streams: reader.0, chunk })
    }

    /// No rows of `columns`, with the model's dictionaries.
    pub fn create_empty_rows(&self, columns: &[usize]) -> Rows {
        let empty = |&column| ColumnVector {
            values: Vec::new(),
            strings: self.model.strings(column).cloned(),
        };
        Rows::new(columns.iter().map(empty).collect())
    }

    /// Every row and column.
    pub fn decode(&self) -> Result<Rows> {
        let columns = Vec::from_iter(0..self.model.columns.len());
        let mut rows = self.create_empty_rows(&columns);
        let select_all = Selection::new(KeyFilter::all(), Vec::new(), columns);
        LeafReader::new(&select_all).read(self, &mut rows)?;
        Ok(rows)
    }
}

/// Applies one selection to many leaves, reusing its buffers.
pub(crate) struct LeafReader<'a> {
    selection: &'a Selection,
    /// The previous leaf's model, and the ranges of its keys that match the filter.
    matching: Option<(Arc<Model>, KeyRuns)>,
    /// The byte range of each column's stream.
    streams: Vec<Range<usize>>,
    /// The selected rows, in order. It is unused while `selects_all` is set.
    selected_rows: Vec<usize>,
    selects_all: bool,
    /// The number of selected rows, and the number that must be decoded to reach the last one.
    selected_count: usize,
    decode_len: usize,
    /// The keys up to `decode_len`, and those of the selected rows. Each is empty until it is needed.
    key_runs: Vec<Range<usize>>,
    keys: Vec<i64>,
    /// The dense columns decoded so far, up to `decode_len`. The others are empty.
    decoded: Vec<Vec<i64>>,
    series: SeriesState,
    tested: Vec<i64>,
    passed: Vec<usize>,
}

impl<'a> LeafReader<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        LeafReader {
            selection,
            matching: None,
            streams: Vec::new(),
            selected_rows: Vec::new(),
            selects_all: true,
            selected_count: 0,
            decode_len: 0,
            key_runs: Vec::new(),
            keys: Vec::new(),
            decoded: Vec::new(),
            series: SeriesState::default(),
            tested: Vec::new(),
            passed: Vec::new(),
        }
    }

    /// Appends the selected cells to `out`, which has the model's dictionaries, and counts the
    /// rows.
    pub fn read(&mut self, leaf: &CodedLeaf, out: &mut Rows) -> Result<usize> {
        self.select(leaf, out).map_err(|cause| leaf.chunk.wrap_error(cause))
    }

    fn select(&mut self, leaf: &CodedLeaf, out: &mut Rows) -> Parsed<usize> {
        self.start_leaf(leaf)?;
        if !self.selection.keys.is_all() {
            self.select_keys(leaf)?;
        }
        for &bounds in &self.selection.bounds {
            let mut tested = std::mem::take(&mut self.tested);
            tested.clear();
            self.append(leaf, bounds.column, &mut tested)?;
            find_within(&tested, bounds, &mut self.passed);
            self.retain_passed();
            self.tested = tested;
        }
        for (&column, cells) in self.selection.columns.iter().zip(&mut out.columns) {
            let start = cells.values.len();
            self.append(leaf, column, &mut cells.values)?;
            if let Some(strings) = cells.strings.as_ref().filter(|_| column > 0) {
                check_indexes(&cells.values[start..], strings)?;
            }
        }
        Ok(self.selected_count)
    }

    fn start_leaf(&mut self, leaf: &CodedLeaf) -> Parsed<()> {
        let mut reader = Reader(leaf.streams);
        self.streams.clear();
        for _ in &leaf.model.columns {
            let len = reader.count(reader.0.len())?;
            let start = leaf.streams.len() - reader.0.len();
            self.streams.push(start..start + reader.bytes(len)?.len());
        }
        self.decoded.resize_with(self.streams.len(), Vec::new);
        self.decoded.iter_mut().for_each(Vec::clear);
        self.key_runs.clear();
        self.keys.clear();
        (self.selects_all, self.selected_count, self.decode_len) = (true, leaf.len, leaf.len);
        reader.finish()
    }

    /// A column's stream and all that follows it, since the bit reader is fastest away from the end
    /// of its slice.
    #[inline]
    fn get_stream<'l>(&self, leaf: &CodedLeaf<'l>, column: usize) -> &'l [u8] {
        &leaf.streams[self.streams[column].start..]
    }

    fn select_keys(&mut self, leaf: &CodedLeaf) -> Parsed<()> {
        self.matching.take_if(|(model, _)| !Arc::ptr_eq(model, leaf.model));
        let (_, matching) = self.matching.get_or_insert_with(|| {
            let keys = leaf.model.strings(0).map(|keys| self.selection.key_runs(keys));
            (leaf.model.clone(), keys.unwrap_or_default())
        });
        let mut matching = &matching[..];
        self.selected_rows.clear();
        visit_key_runs(leaf, &leaf.streams[self.streams[0].start..], |row, keys| {
            if matching.first().is_some_and(|run| run.end <= keys.start) {
                matching = &matching[matching.partition_point(|run| run.end <= keys.start)..];
            }
            for run in matching.iter().take_while(|run| run.start < keys.end) {
                for key in run.start.max(keys.start)..run.end.min(keys.end) {
                    self.selected_rows.push(row + key - keys.start);
                    self.keys.push(key as i64);
                }
            }
            matching.last().is_some_and(|run| run.end > keys.end)
        })?;
        self.update_counts();
        Ok(())
    }

    /// Keeps the selected rows at the positions in `passed`.
    fn retain_passed(&mut self) {
        if !self.keys.is_empty() {
            retain_positions(&mut self.keys, &self.passed);
        }
        if self.selects_all {
            std::mem::swap(&mut self.selected_rows, &mut self.passed);
        } else {
            retain_positions(&mut self.selected_rows, &self.passed);
        }
        self.update_counts();
    }

    fn update_counts(&mut self) {
        self.selects_all = false;
        self.selected_count = self.selected_rows.len();
        self.decode_len = self.selected_rows.last().map_or(0, |last| last + 1);
    }

    fn decode_key_runs(&mut self, leaf: &CodedLeaf) -> Parsed<()> {
        if self.key_runs.is_empty() {
            visit_key_runs(leaf, self.get_stream(leaf, 0), |row, run| {
                let is_last = row + run.len() >= self.decode_len;
                self.key_runs.push(run);
                !is_last
            })?;
        }
        Ok(())
    }

    /// The keys of the selected rows.
    fn read_keys(&mut self, leaf: &CodedLeaf) -> Parsed<&[i64]> {
        if self.keys.is_empty() {
            self.decode_key_runs(leaf)?;
            expand_keys(&self.key_runs, self.decode_len, &mut self.keys);
            if !self.selects_all {
                retain_positions(&mut self.keys, &self.selected_rows);
            }
        }
        Ok(&self.keys)
    }

    /// Appends a column's cells in the selected rows.
    fn append(&mut self, leaf: &CodedLeaf, column: usize, out: &mut Vec<i64>) -> Parsed<()> {
        if self.selected_count == 0 {
            return Ok(());
        }
        match &leaf.model.columns[column].method {
            Method::Keys(_) => out.extend_from_slice(self.read_keys(leaf)?),
            Method::Sparse { defaults, coder } => {
                let start = out.len();
                if let Some(cell) = defaults.constant() {
                    out.resize(start + self.selected_count, cell);
                } else {
                    defaults.gather(self.read_keys(leaf)?, out);
                }
                if !self.streams[column].is_empty() {
                    self.apply_exceptions(coder, self.get_stream(leaf, column), &mut out[start..]);
                }
            }
            Method::Grid { grid, coder }
                if self.selects_all && self.selection.bounds.is_empty() =>
            {
                if grid.has_key_profiles() {
                    self.decode_key_runs(leaf)?;
                }
                // Nothing else needs the cells, so they are not buffered.
                let (start, stream) = (out.len(), self.get_stream(leaf, column));
                out.resize(start + leaf.len, 0);
                decode_grid(grid, coder, stream, leaf.len, &self.key_runs, &mut out[start..]);
            }
            method => {
                if matches!(method, Method::Grid { grid, .. } if grid.has_key_profiles()) {
                    self.decode_key_runs(leaf)?;
                }
                self.decode_dense(leaf, column);
                let cells = &self.decoded[column];
                if self.selects_all {
                    out.extend_from_slice(cells);
                } else {
                    out.extend(self.selected_rows.iter().map(|&row| cells[row]));
                }
            }
        }
        Ok(())
    }

    /// Overwrites the default cells of a sparse column with its exceptions.
    fn apply_exceptions(&self, coder: &AnsCoder, stream: &[u8], cells: &mut [i64]) {
        let mut decoder = coder.decoder(stream);
        let (mut row, mut position) = (0_usize, 0);
        loop {
            row = row.saturating_add(decoder.next(GAP) as usize);
            if row >= self.decode_len {
                return;
            }
            let cell = decoder.next(AFTER_GAP);
            if self.selects_all {
                cells[row] = cell;
            } else {
                while self.selected_rows[position] < row {
                    position += 1;
                }
                if self.selected_rows[position] == row {
                    cells[position] = cell;
                }
            }
            row += 1;
        }
    }

    fn decode_dense(&mut self, leaf: &CodedLeaf, column: usize) {
        if !self.decoded[column].is_empty() {
            return;
        }
        let series = leaf.model.series.as_ref();
        let method = &leaf.model.columns[column].method;
        match (method, series) {
            (Method::Series, Some(series)) if column == series.columns.start => {
                self.series.reset(self.decode_len, series.base);
            }
            (Method::Series, _) => self.decode_dense(leaf, column - 1),
            (Method::Dense { predictor, .. }, Some(series)) if predictor.needs_series() => {
                self.decode_dense(leaf, series.columns.end - 1);
            }
            _ => {}
        }
        let stream = self.get_stream(leaf, column);
        let (before, rest) = self.decoded.split_at_mut(column);
        let cells = &mut rest[0];
        cells.resize(self.decode_len, 0);
        if let Method::Dense { predictor, base, coder } = method {
            let mut decoder = coder.decoder(stream);
            predictor.for_each(
                *base,
                Series::inputs(series, before),
                cells,
                #[inline(always)]
                |prediction, cell| {
                    *cell = sum(decoder.next(0), prediction);
                },
            );
        } else if let Method::Grid { grid, coder } = method {
            decode_grid(grid, coder, stream, leaf.len, &self.key_runs, cells);
        } else if let Method::Runs(coder) = method {
            decode_runs(coder, stream, cells);
        } else if let Some(series) = series {
            let mut decoder = series.coder.decoder(stream);
            self.series.for_each(cells, |context, prediction, cell| {
                let number = decoder.next(context);
                *cell = if series.literal {
                    literal(number, prediction)
                } else {
                    sum(number, prediction)
                };
            });
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn expand_keys(runs: &[Range<usize>], len: usize, keys: &mut Vec<i64>) {
    expand_key_runs(runs, len, keys, |first| std::array::from_fn(|index| (first + index) as i64));
}

/// Sets `positions` to those of the cells that are within `bounds`.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
fn find_within(cells: &[i64], bounds: Bounds, positions: &mut Vec<usize>) {
    positions.clear();
    let (low, high) = (bounds.low.max(NULL + 1), bounds.high);
    append_matches(cells, cells, positions, |cell, _| (low <= cell) & (cell <= high));
}

fn decode_runs(coder: &AnsCoder, stream: &[u8], mut cells: &mut [i64]) {
    let mut decoder = coder.decoder(stream);
    while !cells.is_empty() {
        let cell = decoder.next(AFTER_GAP);
        let (run, rest) = cells.split_at_mut((decoder.next(GAP) as usize).clamp(1, cells.len()));
        run.fill(cell);
        cells = rest;
    }
}

/// Calls `visit` with the first row and the keys of each run of keys, while it returns true.
#[inline]
fn visit_key_runs(
    leaf: &CodedLeaf,
    stream: &[u8],
    mut visit: impl FnMut(usize, Range<usize>) -> bool,
) -> Parsed<()> {
    let column = &leaf.model.columns[0];
    let (Method::Keys(coder), key_count) = (&column.method, count_keys(column.strings.as_ref()))
    else {
        unreachable!("a model's first column is checked to be its keys");
    };
    let mut decoder = coder.decoder(stream);
    let (mut row, mut end) = (0, 0_usize);
    while row < leaf.len {
        let start = end.saturating_add(decoder.next(GAP) as usize);
        let len = decoder.next(AFTER_GAP) as usize;
        end = start.saturating_add(len);
        let is_valid = 0 < len && len <= leaf.len - row && end <= key_count;
        ensure(is_valid, "a key's dictionary index is out of range")?;
        if !visit(row, start..end) {
            break;
        }
        row += len;
    }
    Ok(())
}

/// Keeps the items at `positions`, which ascend.
fn retain_positions<T: Copy>(items: &mut Vec<T>, positions: &[usize]) {
    for (index, &position) in positions.iter().enumerate() {
        items[index] = items[position];
    }
    items.truncate(positions.len());
}
