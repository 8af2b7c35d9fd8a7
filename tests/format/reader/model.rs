//! `spec/codecs.md`, "Models" and "Modelled leaves".

use std::ops::Range;
use std::rc::Rc;

use super::Coverage;
use super::bytes::Input;
use super::coder::Coder;
use super::node::{Columns, NULL, read_packed, read_strings};

struct Series {
    columns: Range<usize>,
    excluded: i64,
    base: i64,
    literal: bool,
    coder: Coder,
}

enum Method {
    Key(Coder),
    InSeries,
    Sparse { defaults: Vec<i64>, coder: Coder },
    Dense { predictor: u8, base: i64, coder: Coder },
    Grid(Grid),
    Runs(Coder),
}

struct Grid {
    step: i64,
    weight: i32,
    /// Each key's level and flag.
    profiles: Vec<(i64, usize)>,
    coder: Coder,
}

pub struct Model {
    series: Option<Series>,
    strings: Vec<Option<Vec<Rc<str>>>>,
    methods: Vec<Method>,
}

impl Model {
    pub fn read(body: &[u8], coverage: &mut Coverage) -> Self {
        let mut input = Input(body);
        let count = input.size();
        let series = input.option(|input| {
            let first = input.size();
            Series {
                columns: first..first + input.size(),
                excluded: input.signed(),
                base: input.signed(),
                literal: input.flag(),
                coder: Coder::read(input, 17),
            }
        });
        let mut model = Self { series, strings: Vec::new(), methods: Vec::new() };
        for column in 0..count {
            let form = input.byte();
            coverage.record(format!("dictionary form {form}"));
            model.strings.push(match form {
                0 => None,
                1 => Some(read_strings(&mut input)),
                2 => Some(read_front_coded(&mut input)),
                other => panic!("unknown dictionary form {other}"),
            });
            model.methods.push(model.read_method(&mut input, column));
        }
        input.end();
        model
    }

    fn read_method(&self, input: &mut Input, column: usize) -> Method {
        if column == 0 {
            return Method::Key(Coder::read(input, 2));
        }
        if self.series.as_ref().is_some_and(|series| series.columns.contains(&column)) {
            return Method::InSeries;
        }
        let key_count = self.strings[0].as_ref().map_or(4096, Vec::len);
        match input.byte() {
            0 => {
                let defaults = read_packed(input, key_count);
                Method::Sparse { defaults, coder: Coder::read(input, 2) }
            }
            predictor @ 1..=4 => {
                Method::Dense { predictor, base: input.signed(), coder: Coder::read(input, 1) }
            }
            5 => Method::Grid(Grid::read(input, key_count)),
            6 => Method::Runs(Coder::read(input, 2)),
            other => panic!("unknown column method {other}"),
        }
    }

    /// Decodes the part of a leaf's body that follows the model's location.
    pub fn decode_leaf(&self, input: &mut Input, coverage: &mut Coverage) -> Columns {
        let rows = input.size();
        let streams = Vec::from_iter(self.methods.iter().map(|_| {
            let length = input.size();
            input.take(length)
        }));
        let series = self.series.as_ref().map(|it| it.decode_cells(rows, &streams, coverage));
        let mut series_columns = series.iter().flatten();
        let (mut keys, mut columns) = (Vec::new(), Columns::with_row_count(rows));
        for ((method, strings), bytes) in self.methods.iter().zip(&self.strings).zip(streams) {
            let cells = match method {
                Method::Key(coder) => {
                    keys = read_keys(coder, bytes, rows, coverage);
                    keys.clone()
                }
                Method::InSeries => series_columns.next().unwrap().clone(),
                Method::Sparse { defaults, coder } => {
                    let defaults = keys.iter().map(|&key| defaults[key as usize]).collect();
                    apply_exceptions(defaults, coder, bytes, coverage)
                }
                Method::Grid(grid) => grid.decode_cells(&keys, bytes, coverage),
                Method::Runs(coder) => {
                    coverage.record("runs");
                    let (mut stream, mut cells) = (coder.open(bytes, coverage), Vec::new());
                    while cells.len() < rows {
                        let cell = stream.next(1);
                        cells.extend(std::iter::repeat_n(cell, stream.next(0) as usize));
                    }
                    cells
                }
                Method::Dense { predictor, base, coder } => {
                    coverage.record(format!("dense method {predictor}"));
                    let (mut stream, mut cells) = (coder.open(bytes, coverage), Vec::new());
                    for row in 0..rows {
                        let valid_inputs = (series.iter().flatten().map(|column| column[row]))
                            .filter(|&cell| cell != NULL)
                            .filter(|&cell| self.series.as_ref().unwrap().excluded != cell);
                        let prediction = match predictor {
                            1 => None,
                            2 => cells.iter().copied().rfind(|&cell| cell != NULL),
                            3 => valid_inputs.min(),
                            _ => valid_inputs.max(),
                        };
                        cells.push(add_prediction(stream.next(0), prediction.unwrap_or(*base)));
                    }
                    cells
                }
            };
            columns.push(&cells, strings.as_deref());
        }
        columns
    }
}

fn read_front_coded(input: &mut Input) -> Vec<Rc<str>> {
    let count = input.size();
    let (prefix_lengths, mut text) = (input.take(count), Vec::new());
    let lengths = read_packed(input, count);
    let read_text = |(&prefix_length, length): (&u8, i64)| {
        text.truncate(prefix_length.into());
        text.extend(input.take(length as usize - text.len()));
        str::from_utf8(&text).unwrap().into()
    };
    prefix_lengths.iter().zip(lengths).map(read_text).collect()
}

impl Grid {
    fn read(input: &mut Input, key_count: usize) -> Self {
        let (step, weight) = (input.varint() as i64, input.varint() as i32);
        let (unit, mut level) = (input.varint() as i64, 0);
        let levels = Vec::from_iter((0..if input.flag() { key_count } else { 1 }).map(|_| {
            level += input.signed();
            level * unit
        }));
        let profiles = levels.into_iter().map(|level| (level, input.byte().into())).collect();
        Self { step, weight, profiles, coder: Coder::read(input, 3) }
    }

    fn decode_cells(&self, keys: &[i64], bytes: &[u8], coverage: &mut Coverage) -> Vec<i64> {
        let is_by_leaf = self.profiles.len() == 1;
        coverage.record(if is_by_leaf { "grid by leaf" } else { "grid by key" });
        let mut stream = self.coder.open(bytes, coverage);
        let common = is_by_leaf.then(|| (self.profiles[0].0, stream.next(2) as usize));
        let exceptions =
            Vec::from_iter((0..stream.next(2)).map(|_| (stream.next(2), stream.next(2))));
        let (mut drift, mut previous_step) = (0_i32, 1 << 16);
        let decode_cell = |&key: &i64| {
            let (level, flag) = common.unwrap_or_else(|| self.profiles[key as usize]);
            let step = if flag == 1 { self.step } else { 1 << 16 };
            (drift, previous_step) = ((i64::from(drift) * previous_step / step) as i32, step);
            let number = stream.next(flag) as i32;
            let multiple =
                ((((level << 20) / step) as i32 + 8).wrapping_add(drift) >> 4).wrapping_add(number);
            drift = drift.wrapping_add(number.wrapping_mul(self.weight));
            i64::from(multiple.wrapping_mul(step as i32).wrapping_add(1 << 15) >> 16)
        };
        let (mut cells, mut row) = (Vec::from_iter(keys.iter().map(decode_cell)), 0);
        coverage.record_if(!exceptions.is_empty(), "grid with exceptions");
        let has_flag = |flag| keys.iter().any(|&key| self.profiles[key as usize].1 == flag);
        coverage.record_if(!is_by_leaf && has_flag(0) && has_flag(1), "grid with two steps");
        for (gap, cell) in exceptions {
            row += gap as usize + 1;
            cells[row - 1] = cell;
        }
        cells
    }
}

fn read_keys(coder: &Coder, bytes: &[u8], rows: usize, coverage: &mut Coverage) -> Vec<i64> {
    let (mut stream, mut keys, mut end) = (coder.open(bytes, coverage), Vec::new(), 0);
    while keys.len() < rows {
        let start = end + stream.next(0);
        end = start + stream.next(1);
        keys.extend(start..end);
    }
    keys
}

fn apply_exceptions(
    mut cells: Vec<i64>,
    coder: &Coder,
    bytes: &[u8],
    coverage: &mut Coverage,
) -> Vec<i64> {
    if bytes.is_empty() {
        coverage.record("sparse without exceptions");
        return cells;
    }
    coverage.record("sparse with exceptions");
    let mut stream = coder.open(bytes, coverage);
    let mut row = stream.next(0) as usize;
    while row < cells.len() {
        cells[row] = stream.next(1);
        row += 1 + stream.next(0) as usize;
    }
    cells
}

fn add_prediction(number: i64, prediction: i64) -> i64 {
    match number.wrapping_add(prediction) {
        _ if number == NULL => NULL,
        NULL => NULL.wrapping_add(prediction),
        cell => cell,
    }
}

impl Series {
    /// Decodes the cells of each column in the series.
    fn decode_cells(
        &self,
        rows: usize,
        streams: &[&[u8]],
        coverage: &mut Coverage,
    ) -> Vec<Vec<i64>> {
        coverage.record(if self.literal { "literal series" } else { "series of differences" });
        let mut row_states = vec![(self.base, 16); rows];
        let column = |bytes: &&[u8]| {
            let mut stream = self.coder.open(bytes, coverage);
            let cell = |(prediction, context): &mut (i64, usize)| {
                let cell = match stream.next(*context) {
                    number if !self.literal => add_prediction(number, *prediction),
                    i64::MAX => *prediction,
                    number if number == *prediction => i64::MAX,
                    number => number,
                };
                let nulls = (*context << 1) & 7;
                (*prediction, *context) = match cell {
                    NULL if *context == 16 => (*prediction, 16),
                    NULL => (*prediction, (*context & 8) + nulls + 1),
                    _ if cell.wrapping_sub(*prediction) % 10 == 0 => (cell, nulls + 8),
                    _ => (cell, nulls),
                };
                cell
            };
            row_states.iter_mut().map(cell).collect()
        };
        streams[self.columns.clone()].iter().map(column).collect()
    }
}
