//! Coding measurements as multiples of the unit that they were read in.
//!
//! A value that was read in whole °F and stored in tenths of °C can be only one number in 5.6. Each
//! key has a *profile*: whether its cells lie on such a grid, and its usual level. A cell is
//! predicted as its key's level plus the *drift*, a running mean of how far the rows before it were
//! from theirs.
//!
//! The arithmetic has 32 bits and wraps, so that decoding is vectorized. A cell that it cannot
//! reproduce is an *exception*, and is listed before the others.

use std::hint::cold_path;
use std::ops::Range;

use multiversion::multiversion;

use super::coder::{AnsCoder, Token};
use crate::bytes::{Parsed, Put, Reader, ensure};

/// A step has this many fractional bits.
const STEP_BITS: u32 = 16;
pub(super) const ONE: i32 = 1 << STEP_BITS;
const MAX_STEP: i32 = 256 * ONE;
/// A level and the drift count steps, with this many fractional bits. So does a weight.
const LEVEL_BITS: u32 = 4;
const INVERSE_BITS: u32 = 40;

/// The context of the exceptions, and of a leaf's flag. That of a row is whether it is on the grid.
const HEADER: u8 = 2;
pub(super) const GRID_CONTEXTS: usize = 3;
/// Runs of keys are expanded in whole blocks, which avoids most unpredictable loop ends.
pub(super) const KEY_BLOCK_LEN: usize = 16;

/// The rows that are decoded at a time.
const CHUNK_LEN: usize = 512;

/// The distance between adjacent values of a grid.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    size: i32,
    inverse: i64,
}

impl Step {
    const UNIT: Step = Step::new(ONE);

    pub const fn new(size: i32) -> Step {
        Step { size, inverse: (1 << (INVERSE_BITS + STEP_BITS)) / size as i64 }
    }

    #[inline(always)]
    fn to_cell(self, multiple: i32) -> i64 {
        (multiple.wrapping_mul(self.size).wrapping_add(ONE / 2) >> STEP_BITS).into()
    }

    #[inline(always)]
    pub fn find_multiple(self, cell: i64) -> Option<i32> {
        let multiple = cell.wrapping_mul(self.inverse).wrapping_add(1 << (INVERSE_BITS - 1));
        Some((multiple >> INVERSE_BITS) as i32).filter(|&multiple| self.to_cell(multiple) == cell)
    }

    /// Converts `amount` from steps of `other` to steps of this.
    fn convert(self, amount: i32, other: Step) -> i32 {
        (i64::from(amount) * i64::from(other.size) / i64::from(self.size)) as i32
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Profile {
    pub level: i16,
    pub is_on_grid: bool,
}

/// A profile in one word: its level in steps, plus a half for rounding, and then its flag.
#[derive(Debug, Clone, Copy, Default)]
struct PackedProfile(i32);

impl PackedProfile {
    #[inline(always)]
    fn is_on_grid(self) -> bool {
        self.0 & 1 == 1
    }

    /// The expected multiple of the step.
    #[inline(always)]
    fn predict(self, drift: i32) -> i32 {
        (self.0 >> 1).wrapping_add(drift) >> LEVEL_BITS
    }
}

#[derive(Debug)]
pub(super) struct Grid {
    step: Step,
    /// The share of each prediction error that is added to the drift.
    pub weight: i32,
    /// All levels are multiples of this.
    level_unit: i16,
    /// One for each key. If there is only one, each leaf starts with the flag of all its rows.
    profiles: Vec<Profile>,
    /// The same, and a block of padding.
    packed: Vec<PackedProfile>,
}

/// The drift, and whether the last row was on the grid.
#[derive(Default)]
struct State(i32, bool);

impl Grid {
    pub fn new(step: Step, weight: i32, level_unit: i16, profiles: Vec<Profile>) -> Grid {
        let mut grid = Grid { step, weight, level_unit, profiles, packed: Vec::new() };
        grid.packed = grid.profiles.iter().map(|&profile| grid.pack_profile(profile)).collect();
        grid.packed.extend([PackedProfile::default(); KEY_BLOCK_LEN]);
        grid
    }

    pub fn has_key_profiles(&self) -> bool {
        self.profiles.len() > 1
    }

    #[inline(always)]
    fn get_step(&self, is_on_grid: bool) -> Step {
        if is_on_grid { self.step } else { Step::UNIT }
    }

    fn pack_profile(&self, Profile { level, is_on_grid }: Profile) -> PackedProfile {
        // It equals `convert`, since the numbers are exact, and a floating-point division is faster.
        let size = f64::from(self.get_step(is_on_grid).size);
        let level = (f64::from(i32::from(level) << LEVEL_BITS) * f64::from(ONE) / size) as i32;
        PackedProfile((level + (1 << (LEVEL_BITS - 1))) << 1 | i32::from(is_on_grid))
    }

    /// Prepares `state` for a row with `profile`, and returns that row's step.
    #[inline(always)]
    fn enter(&self, state: &mut State, profile: PackedProfile) -> Step {
        let step = self.get_step(profile.is_on_grid());
        if state.1 != profile.is_on_grid() {
            *state = State(step.convert(state.0, self.get_step(state.1)), !state.1);
        }
        step
    }

    /// Appends the tokens of one leaf's `cells`.
    pub fn tokenize(&self, keys: &[i64], cells: &[i64], tokens: &mut Vec<Token>) {
        let to_header = |number| Token { context: HEADER, number };
        let common_profile = (!self.has_key_profiles()).then(|| {
            let sample = cells.iter().step_by(cells.len().div_ceil(64));
            let on_grid = sample.clone().filter(|&&cell| self.step.find_multiple(cell).is_some());
            let is_on_grid = 4 * on_grid.count() > 3 * sample.len();
            tokens.push(to_header(is_on_grid.into()));
            self.pack_profile(Profile { is_on_grid, ..self.profiles[0] })
        });
        let start = tokens.len();
        tokens.push(to_header(0));
        let exceptions = match common_profile {
            Some(profile) => self.tokenize_rows(cells.iter().map(|&cell| (profile, cell)), tokens),
            None => {
                let (profiles, rows) = (&self.packed[..], keys.iter().zip(cells));
                self.tokenize_rows(rows.map(|(&key, &cell)| (profiles[key as usize], cell)), tokens)
            }
        };
        let (mut header, mut next) = (vec![to_header(exceptions.len() as i64)], 0);
        for row in exceptions {
            header.extend([(row - next) as i64, cells[row]].map(to_header));
            next = row + 1;
        }
        tokens.splice(start..=start, header);
    }

    /// Appends a token for each profile and cell, and returns the rows of the exceptions.
    #[inline(never)]
    fn tokenize_rows(
        &self,
        rows: impl Iterator<Item = (PackedProfile, i64)>,
        tokens: &mut Vec<Token>,
    ) -> Vec<usize> {
        let mut exceptions = Vec::new();
        let (mut state, mut step, weight, found) =
            (State::default(), Step::UNIT, self.weight, &mut exceptions);
        // The closure owns the state, so that it stays in registers.
        tokens.extend(rows.enumerate().map(move |(row, (profile, cell))| {
            if state.1 != profile.is_on_grid() {
                cold_path();
                step = self.enter(&mut state, profile);
            }
            let context = state.1.into();
            let Some(multiple) = step.find_multiple(cell) else {
                cold_path();
                found.push(row);
                return Token { context, number: 0 };
            };
            let error = multiple.wrapping_sub(profile.predict(state.0));
            state.0 = state.0.wrapping_add(error.wrapping_mul(weight));
            Token { context, number: error.into() }
        }));
        exceptions
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_varint(self.step.size as u64);
        out.put_varint(self.weight as u64);
        out.put_varint(self.level_unit as u64);
        out.push(self.has_key_profiles().into());
        let mut previous = 0;
        for profile in &self.profiles {
            let level = i64::from(profile.level / self.level_unit);
            out.put_signed(level - std::mem::replace(&mut previous, level));
        }
        out.extend(self.profiles.iter().map(|profile| u8::from(profile.is_on_grid)));
    }

    pub fn read(reader: &mut Reader, key_count: usize) -> Parsed<Grid> {
        let step = reader.count(MAX_STEP as usize)? as i32;
        ensure(step >= ONE, "a grid's step is below 1")?;
        let weight = reader.count(1 << LEVEL_BITS)? as i32;
        let level_unit = reader.count(i16::MAX as usize)? as i16;
        let mut profiles =
            vec![Profile::default(); if reader.flag()? { key_count.max(1) } else { 1 }];
        let mut level = 0_i16;
        for profile in &mut profiles {
            level = level.wrapping_add(reader.signed()? as i16);
            profile.level = level.wrapping_mul(level_unit);
        }
        let flags = reader.bytes(profiles.len())?;
        ensure(flags.iter().fold(0, |bits, flag| bits | flag) <= 1, "a flag is neither 0 nor 1")?;
        profiles.iter_mut().zip(flags).for_each(|(profile, &flag)| profile.is_on_grid = flag == 1);
        Ok(Grid::new(Step::new(step), weight, level_unit, profiles))
    }
}

/// Fills `cells` with the first of a leaf's `row_count` rows. `key_runs` has at least their keys,
/// and is only needed with [`Grid::has_key_profiles`].
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub(super) fn decode_grid(
    grid: &Grid,
    coder: &AnsCoder,
    stream: &[u8],
    row_count: usize,
    key_runs: &[Range<usize>],
    cells: &mut [i64],
) {
    let mut decoder = coder.decoder(stream);
    let profiles = if grid.has_key_profiles() {
        let mut profiles = Vec::new();
        expand_key_runs(key_runs, cells.len(), &mut profiles, |key| {
            *grid.packed[key..].first_chunk().expect("a key's block is padded")
        });
        profiles
    } else {
        let is_on_grid = decoder.next(HEADER) != 0;
        vec![grid.pack_profile(Profile { is_on_grid, ..grid.profiles[0] }); cells.len()]
    };
    let exception_count = (decoder.next(HEADER) as usize).min(row_count);
    let exceptions =
        Vec::from_iter((0..exception_count).map(|_| [(); 2].map(|()| decoder.next(HEADER))));

    // The sum of a run's errors before each row, and after the last.
    let mut sums = [0; CHUNK_LEN + 1];
    let (mut state, mut start) = (State::default(), 0);
    while start < cells.len() {
        let profiles = take_run(&profiles[start..cells.len().min(start + CHUNK_LEN)]);
        let (step, weight) = (grid.enter(&mut state, profiles[0]), grid.weight);
        decoder.accumulate(state.1.into(), &mut sums[1..=profiles.len()]);
        let get_drift = |sum: i32| sum.wrapping_mul(weight).wrapping_add(state.0);
        let rows = cells[start..].iter_mut().zip(profiles).zip(sums.iter().zip(&sums[1..]));
        for ((cell, profile), (&before, &after)) in rows {
            let error = after.wrapping_sub(before);
            *cell = step.to_cell(profile.predict(get_drift(before)).wrapping_add(error));
        }
        state.0 = get_drift(sums[profiles.len()]);
        start += profiles.len();
    }
    let mut row = 0_usize;
    for [gap, exception] in exceptions {
        row = row.saturating_add(gap as usize);
        let Some(cell) = cells.get_mut(row) else { break };
        (*cell, row) = (exception, row + 1);
    }
}

/// The first of `profiles`, up to a change of grid.
#[inline(always)]
fn take_run(profiles: &[PackedProfile]) -> &[PackedProfile] {
    let differs = |profile: &PackedProfile| (profile.0 ^ profiles[0].0) & 1;
    let blocks = profiles.as_chunks::<32>().0.iter();
    let start =
        32 * blocks.take_while(|it| it.iter().fold(0, |any, it| any | differs(it)) == 0).count();
    &profiles[..start + profiles[start..].iter().take_while(|it| differs(it) == 0).count()]
}

/// Sets `out` to an item for each of the first `len` keys of `runs`. `get_block` gives those of
/// consecutive keys.
#[inline(always)]
pub(super) fn expand_key_runs<T: Copy + Default>(
    runs: &[Range<usize>],
    len: usize,
    out: &mut Vec<T>,
    get_block: impl Fn(usize) -> [T; KEY_BLOCK_LEN],
) {
    out.resize(len + KEY_BLOCK_LEN, T::default());
    let (items, mut row) = (&mut out[..], 0);
    for run in runs {
        let run_len = run.len().min(len - row);
        let mut offset = 0;
        while offset < run_len {
            items[row + offset..][..KEY_BLOCK_LEN].copy_from_slice(&get_block(run.start + offset));
            offset += KEY_BLOCK_LEN;
        }
        row += run_len;
    }
    out.truncate(len);
}
