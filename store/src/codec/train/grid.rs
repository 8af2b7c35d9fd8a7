//! Fitting a [`Grid`] to one column of a sample.

use super::{Leaf, MIN_ROWS_PER_LEVEL, take_prefix};
use crate::codec::grid::{Grid, ONE, Profile, Step};

/// Round numbers, and units in tenths of metric ones: °F, hundredths and tenths of an inch, knots
/// and miles an hour.
const STEPS: [f64; 8] = [50.0 / 9.0, 2.54, 25.4, 5.144_444, 4.470_4, 2.0, 5.0, 10.0];
/// The approximate size of a cell that is off its grid.
const ESCAPE_BITS: f64 = 9.0;
/// The next day of one key is more like the last than the next key of one day is.
const WEIGHTS_ACROSS_KEYS: &[i32] = &[3, 4, 5, 6, 8];
const WEIGHTS_ACROSS_DAYS: &[i32] = &[8, 10, 12, 14];
/// A row's anomaly is compared with those of this many rows on either side.
const NEIGHBOUR_COUNT: usize = 4;
/// A step is chosen on about this many rows.
const STEP_ROWS: usize = 4096;

/// The column's cells in one leaf, and their keys.
fn iter_cells(leaf: &Leaf, column: usize) -> impl Iterator<Item = (usize, i64)> {
    let cells = leaf[0].iter().zip(&leaf[column]).map(|(&key, &cell)| (key as usize, cell));
    cells.filter(|&(_, cell)| i16::try_from(cell).is_ok())
}

/// The bits that the grid of `step` saves on `cell`, if it saves `saved_bits` on a multiple.
fn estimate_saving(step: Step, saved_bits: f64, cell: i64) -> f64 {
    if step.find_multiple(cell).is_some() { saved_bits } else { -ESCAPE_BITS }
}

/// Returns the step that saves most on runs of adjacent rows, as keys with one unit tend to be
/// adjacent, and the bits that it saves on each multiple.
fn choose_step(sample: &[Leaf], column: usize) -> (Step, f64) {
    const RUN_LEN: usize = 16;
    let runs = sample.iter().flat_map(|leaf| leaf[column].as_chunks::<RUN_LEN>().0);
    let stride = (runs.clone().count() * RUN_LEN).div_ceil(STEP_ROWS).max(1);
    let candidates = STEPS.map(|step| {
        let (step, saved_bits) = (Step::new((step * f64::from(ONE)).ceil() as i32), step.log2());
        let estimate_run = |run: &[i64; RUN_LEN]| {
            run.iter().map(|&cell| estimate_saving(step, saved_bits, cell)).sum::<f64>().max(0.0)
        };
        (runs.clone().step_by(stride).map(estimate_run).sum::<f64>(), (step, saved_bits))
    });
    candidates.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are steps").1
}

/// For leaves that each have the days of one key.
pub(super) fn fit_segments(sample: &[Leaf], column: usize, base: i64) -> Grid {
    let profiles = vec![Profile { level: base as i16, is_on_grid: false }];
    let grid = Grid::new(choose_step(sample, column).0, 0, 1, profiles);
    choose_weight(grid, WEIGHTS_ACROSS_DAYS, sample, column)
}

/// Gives `grid` the one of `weights` with the smallest errors.
fn choose_weight(mut grid: Grid, weights: &[i32], sample: &[Leaf], column: usize) -> Grid {
    let sum_errors = |weight| {
        grid.weight = weight;
        let mut tokens = Vec::new();
        for leaf in take_prefix(sample, 2 * STEP_ROWS) {
            grid.tokenize(&leaf[0], &leaf[column], &mut tokens);
        }
        (tokens.iter().map(|token| token.number.unsigned_abs().min(256)).sum::<u64>(), weight)
    };
    grid.weight = weights.iter().copied().map(sum_errors).min().expect("there are weights").1;
    grid
}

/// For leaves that each have the keys of one day. Levels take space, so they are optional.
pub(super) fn fit_days(
    sample: &[Leaf],
    column: usize,
    base: i64,
    key_count: usize,
    rows_per_key: usize,
) -> Grid {
    let (step, saved_bits) = choose_step(sample, column);
    let mut savings = vec![0.0; key_count];
    for (key, cell) in sample.iter().flat_map(|leaf| iter_cells(leaf, column)) {
        savings[key] += estimate_saving(step, saved_bits, cell);
    }
    // A key that was not sampled is probably like the one before it.
    let mut is_on_grid = false;
    let to_profile = |&saving: &f64| {
        is_on_grid = if saving == 0.0 { is_on_grid } else { saving > 0.0 };
        Profile { level: base as i16, is_on_grid }
    };
    let mut profiles = Vec::from_iter(savings.iter().map(to_profile));
    let level_unit = match rows_per_key {
        ..MIN_ROWS_PER_LEVEL => 1,
        _ => fit_levels(sample, column, base as f64, rows_per_key, &mut profiles),
    };
    choose_weight(Grid::new(step, 0, level_unit, profiles), WEIGHTS_ACROSS_KEYS, sample, column)
}

/// The count, sum and sum of squares of one key's samples.
#[derive(Clone, Copy, Default)]
struct Moments([f64; 3]);

impl Moments {
    fn add(&mut self, value: f64) {
        self.0 = [self.0[0] + 1.0, self.0[1] + value, self.0[2] + value * value];
    }

    fn get_mean(self) -> f64 {
        self.0[1] / self.0[0].max(1.0)
    }

    fn get_variance(self) -> f64 {
        self.0[2] / self.0[0].max(1.0) - self.get_mean().powi(2)
    }
}

/// Sets the level of each of `profiles`, and returns the unit of the levels.
fn fit_levels(
    sample: &[Leaf],
    column: usize,
    base: f64,
    rows_per_key: usize,
    profiles: &mut [Profile],
) -> i16 {
    let mut moments = vec![Moments::default(); profiles.len()];
    for (key, cell) in sample.iter().flat_map(|leaf| iter_cells(leaf, column)) {
        moments[key].add(cell as f64 - base);
    }
    let mut levels = Vec::from_iter(moments.iter().map(|it| base + it.get_mean()));

    // Keys are sampled on different days, so each mean is adjusted towards its neighbours' days.
    let (mut keys, mut sums) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        moments.fill(Moments::default());
        for leaf in sample {
            keys.clear();
            sums.clear();
            sums.push(0.0);
            for (key, cell) in iter_cells(leaf, column) {
                sums.push(sums[keys.len()] + cell as f64 - levels[key]);
                keys.push(key);
            }
            for (row, &key) in keys.iter().enumerate() {
                let start = row.saturating_sub(NEIGHBOUR_COUNT);
                let end = keys.len().min(row + 1 + NEIGHBOUR_COUNT);
                let own = sums[row + 1] - sums[row];
                let others = (sums[end] - sums[start] - own) / (end - start - 1).max(1) as f64;
                moments[key].add(own - others);
            }
        }
        levels.iter_mut().zip(&moments).for_each(|(level, it)| *level += 0.8 * it.get_mean());
    }

    let mut variances = Vec::from_iter(moments.iter().map(|it| it.get_variance()));
    let middle = variances.len() / 2;
    let median_variance = *variances.select_nth_unstable_by(middle, f64::total_cmp).1;
    // Finer levels would cost more in the model than they save in the leaves.
    let units_per_deviation = (rows_per_key as f64 / 64.0).sqrt().clamp(2.0, 8.0);
    let unit = ((median_variance.sqrt() / units_per_deviation) as i16).max(1);
    for (profile, level) in profiles.iter_mut().zip(levels) {
        let max_multiple = i16::MAX / unit;
        let multiple =
            ((level / f64::from(unit)).round() as i16).clamp(-max_multiple, max_multiple);
        profile.level = multiple * unit;
    }
    unit
}
