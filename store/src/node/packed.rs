//! Frame-of-reference encoding of a column, in whole bytes.
//!
//! Layout: a byte with the width (0, 1, 2, 4 or 8), plus 16 if some cell is NULL; the smallest cell
//! that is not NULL, as a signed varint; then one little-endian code a cell. A code is the cell's
//! distance from that smallest cell. If there are NULLs, they are 0 and the rest are one more.

use std::borrow::Cow;
use std::ops::Range;

use multiversion::multiversion;

use crate::NULL;
use crate::bytes::{Parsed, Put, Reader, ensure};

const NULLABLE: u8 = 16;
/// Flags seldom change from row to row, so a block of equal cells is converted at once.
pub(crate) const BLOCK_LEN: usize = 32;

#[derive(Debug, Clone)]
pub(crate) struct Packed<'a> {
    len: usize,
    width: u8,
    nullable: bool,
    min: i64,
    codes: Cow<'a, [u8]>,
}

/// Calls a function that is generic over the width, so that each is monomorphized.
macro_rules! by_width {
    ($width:expr, $function:ident $arguments:tt) => {
        match $width {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            _ => $function::<8> $arguments,
        }
    };
}

/// The smallest and largest of the cells that are not NULL, or NULL twice.
#[inline]
pub(crate) fn extremes(cells: &[i64]) -> (i64, i64) {
    measure_cells(cells).0
}

/// The [`extremes`], and whether any cell is NULL. Without AVX2, x86 cannot compare several `i64`s
/// at once.
#[multiversion(targets("x86_64+avx2"))]
fn measure_cells(cells: &[i64]) -> ((i64, i64), bool) {
    // One less than NULL wraps around to the largest number, which takes it out of the minimum.
    let (mut below, mut max, mut null_count) = (i64::MAX, NULL, 0_usize);
    for &cell in cells {
        (below, max) = (below.min(cell.wrapping_sub(1)), max.max(cell));
        null_count += usize::from(cell == NULL);
    }
    ((below.wrapping_add(1), max), null_count > 0)
}

/// The cell that all of `cells` equal, if there is one.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn find_constant(cells: &[i64]) -> Option<i64> {
    let first = *cells.first()?;
    let is_equal = |cells: &[i64]| cells.iter().fold(0, |bits, cell| bits | (cell ^ first)) == 0;
    cells.chunks(256).all(is_equal).then_some(first)
}

/// Whether each block of `cells` has a single value.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn find_constant_blocks(cells: &[i64]) -> Vec<bool> {
    let mut are_constant = vec![false; cells.len().div_ceil(BLOCK_LEN)];
    for (is_constant, block) in are_constant.iter_mut().zip(cells.as_chunks::<BLOCK_LEN>().0) {
        *is_constant = block.iter().fold(0, |bits, cell| bits | (cell ^ block[0])) == 0;
    }
    are_constant
}

/// The number of bytes in a code, if the largest is `max_code`.
fn get_width(max_code: u64) -> u8 {
    match max_code {
        0 => 0,
        1..=0xff => 1,
        0x100..=0xffff => 2,
        0x1_0000..=0xffff_ffff => 4,
        _ => 8,
    }
}

impl<'a> Packed<'a> {
    pub fn pack(cells: &[i64]) -> Packed<'static> {
        let ((min, max), nullable) = match find_constant(cells) {
            Some(cell) => ((cell, cell), cell == NULL),
            None => measure_cells(cells),
        };
        let width = get_width(max.abs_diff(min) + u64::from(nullable && max != NULL));
        let min = if min == NULL { 0 } else { min };
        let mut codes = vec![0; cells.len() * usize::from(width)];
        subtract_origin(cells, min.wrapping_sub(nullable.into()), width, &mut codes);
        Packed { len: cells.len(), width, nullable, min, codes: codes.into() }
    }

    /// Packs a column that has each index below `count`, and NULL if `nullable`, in one pass.
    /// `get_code` gives the code for each of `cells`. `constant_blocks` may be empty.
    #[inline]
    pub fn pack_indexes(
        cells: &[i64],
        constant_blocks: &[bool],
        count: usize,
        nullable: bool,
        mut get_code: impl FnMut(i64) -> u32,
    ) -> Packed<'static> {
        let width = get_width((count as u64 + u64::from(nullable)).saturating_sub(1));
        let mut codes = vec![0; cells.len() * usize::from(width)];
        if width == 1 && !constant_blocks.is_empty() {
            let blocks = cells.chunks(BLOCK_LEN).zip(codes.chunks_mut(BLOCK_LEN));
            for ((cells, codes), is_constant) in blocks.zip(constant_blocks) {
                match is_constant {
                    true => codes[..BLOCK_LEN].fill(get_code(cells[0]) as u8),
                    false => narrow::<1>(cells, codes, |cell| get_code(cell).into()),
                }
            }
        } else {
            by_width!(width, narrow(cells, &mut codes, |cell| get_code(cell).into()));
        }
        Packed { len: cells.len(), width, nullable, min: 0, codes: codes.into() }
    }

    /// Moves each row to its entry in `positions`, which is a permutation.
    #[inline(never)]
    pub fn scatter(&self, positions: &[u32]) -> Packed<'static> {
        fn scatter_codes<const W: usize>(codes: &[u8], positions: &[u32]) -> Vec<u8> {
            let mut moved = vec![[0; W]; codes.len() / W];
            for (&code, &position) in codes.as_chunks::<W>().0.iter().zip(positions) {
                moved[position as usize] = code;
            }
            moved.into_flattened()
        }
        Packed {
            codes: by_width!(self.width, scatter_codes(&self.codes, positions)).into(),
            ..*self
        }
    }

    /// The cell of one row.
    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        #[inline(always)]
        fn get_code<const W: usize>(codes: &[u8], row: usize) -> u64 {
            widen(&codes.as_chunks::<W>().0[row])
        }
        self.constant()
            .unwrap_or_else(|| self.cell(by_width!(self.width, get_code(&self.codes, row))))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.width | if self.nullable { NULLABLE } else { 0 });
        out.put_signed(self.min);
        out.extend_from_slice(&self.codes);
    }

    pub fn read(reader: &mut Reader<'a>, len: usize) -> Parsed<Self> {
        let header = reader.byte()?;
        let width = header & !NULLABLE;
        ensure(matches!(width, 0 | 1 | 2 | 4 | 8), "a column has an unknown width")?;
        let min = reader.signed()?;
        let codes = reader.bytes(len * usize::from(width))?.into();
        Ok(Packed { len, width, nullable: header & NULLABLE != 0, min, codes })
    }

    pub fn into_owned(self) -> Packed<'static> {
        Packed { codes: self.codes.into_owned().into(), ..self }
    }

    pub fn stored_bytes(&self) -> usize {
        self.codes.len()
    }

    /// The cell that all rows have, if they do.
    #[inline]
    pub fn constant(&self) -> Option<i64> {
        (self.width == 0).then(|| self.cell(0))
    }

    #[inline]
    fn cell(&self, code: u64) -> i64 {
        let cell = self.min.wrapping_sub(self.nullable.into()).wrapping_add(code as i64);
        if self.nullable & (code == 0) { NULL } else { cell }
    }

    /// [`Packed::cell`] for loops, whose constants stay in registers.
    #[inline(always)]
    fn make_decoder(&self) -> impl Fn(u64) -> i64 + Copy + use<> {
        let (origin, zero_cell) = (self.min.wrapping_sub(self.nullable.into()), self.cell(0));
        move |code| {
            std::hint::select_unpredictable(code == 0, zero_cell, origin.wrapping_add(code as i64))
        }
    }

    pub fn to_cells(&self) -> Vec<i64> {
        let mut cells = Vec::new();
        self.unpack(0..self.len, &mut cells);
        cells
    }

    /// Appends the cells of `rows` to `out`.
    #[inline]
    pub fn unpack(&self, rows: Range<usize>, out: &mut Vec<i64>) {
        match self.constant() {
            Some(cell) => out.resize(out.len() + rows.len(), cell),
            None => add_origin(self, rows, out),
        }
    }

    /// Like [`Packed::unpack`], with each cell replaced by its entry in `indexes`.
    #[inline]
    pub fn unpack_indexes(&self, rows: Range<usize>, indexes: &[u32], out: &mut Vec<i64>) {
        match self.constant() {
            Some(cell) => out.resize(out.len() + rows.len(), look_up_index(indexes, cell)),
            None => look_up_codes(self, rows, indexes, out),
        }
    }

    /// Appends the cells of some rows.
    #[inline]
    pub fn gather(&self, rows: &[i64], out: &mut Vec<i64>) {
        match self.constant() {
            Some(cell) => out.resize(out.len() + rows.len(), cell),
            None => gather_cells(self, rows, out),
        }
    }
}

#[inline(always)]
pub(super) fn look_up_index(indexes: &[u32], cell: i64) -> i64 {
    indexes.get(cell as usize).map_or(NULL, |&index| index.into())
}

#[multiversion(targets("x86_64+avx2"))]
fn add_origin(packed: &Packed, rows: Range<usize>, out: &mut Vec<i64>) {
    #[inline(always)]
    fn append<const W: usize>(packed: &Packed, rows: Range<usize>, out: &mut Vec<i64>) {
        let to_cell = packed.make_decoder();
        out.extend(packed.codes.as_chunks::<W>().0[rows].iter().map(|code| to_cell(widen(code))));
    }
    by_width!(packed.width, append(packed, rows, out));
}

#[multiversion(targets("x86_64+avx2"))]
fn gather_cells(packed: &Packed, rows: &[i64], out: &mut Vec<i64>) {
    /// The codes are collected first, so that their conversion is vectorized.
    #[inline(always)]
    fn append<const W: usize>(packed: &Packed, rows: &[i64], out: &mut Vec<i64>) {
        let (codes, to_cell) = (packed.codes.as_chunks::<W>().0, packed.make_decoder());
        let mut block = [[0; W]; 256];
        for rows in rows.chunks(block.len()) {
            let (groups, rest) = rows.as_chunks::<4>();
            for (group, rows) in block.as_chunks_mut::<4>().0.iter_mut().zip(groups) {
                (0..4).for_each(|lane| group[lane] = codes[rows[lane] as usize]);
            }
            for (code, &row) in block[rows.len() - rest.len()..].iter_mut().zip(rest) {
                *code = codes[row as usize];
            }
            out.extend(block[..rows.len()].iter().map(move |code| to_cell(widen(code))));
        }
    }
    by_width!(packed.width, append(packed, rows, out));
}

/// Packs a column of NULL and indexes below 63, such as a flag, numbering the indexes that occur
/// from 0. Also returns those. It has no table lookup, so that it is vectorized.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
pub(super) fn pack_small_indexes(cells: &[i64]) -> (Packed<'static>, Vec<u32>) {
    // NULL gives 0, and each index one more.
    let to_slot = |cell: i64| (cell + 1) as u64 & !(cell >> 63) as u64;
    let slots = cells.iter().fold(0_u64, |slots, &cell| slots | 1 << (to_slot(cell) % 64));
    let mut rest = slots >> 1;
    let used = Vec::from_iter((0..rest.count_ones()).map(|_| {
        let index = rest.trailing_zeros();
        rest &= rest - 1;
        index
    }));
    let (nullable, width) = (slots & 1 == 1, u8::from(slots.count_ones() > 1));
    let mut codes = Vec::new();
    if width == 1 {
        // Padding spares the loops below their scalar ends.
        const VECTOR_LEN: usize = 32;
        codes.reserve_exact(cells.len().next_multiple_of(VECTOR_LEN));
        codes.extend(cells.iter().map(|&cell| to_slot(cell) as u8));
        codes.resize(cells.len().next_multiple_of(VECTOR_LEN), 0);
        // No code exceeds its slot, so none is replaced twice.
        for (code, &index) in (u8::from(nullable)..).zip(&used) {
            let slot = index as u8 + 1;
            codes.iter_mut().for_each(|it| *it = if *it == slot { code } else { *it });
        }
        codes.truncate(cells.len());
    }
    (Packed { len: cells.len(), width, nullable, min: 0, codes: codes.into() }, used)
}

#[multiversion(targets("x86_64+avx2"))]
fn look_up_codes(packed: &Packed, rows: Range<usize>, indexes: &[u32], out: &mut Vec<i64>) {
    #[inline(always)]
    fn append<const W: usize>(
        packed: &Packed,
        rows: Range<usize>,
        indexes: &[u32],
        out: &mut Vec<i64>,
    ) {
        // The code of NULL gives -1, which is no index.
        let origin = packed.min - i64::from(packed.nullable);
        let look_up = |code: &[u8; W]| look_up_index(indexes, origin + widen(code) as i64);
        for block in packed.codes.as_chunks::<W>().0[rows].chunks(2 * BLOCK_LEN) {
            match block.as_array() == Some(&[block[0]; 2 * BLOCK_LEN]) {
                true => out.extend(std::iter::repeat_n(look_up(&block[0]), block.len())),
                false => out.extend(block.iter().map(look_up)),
            }
        }
    }
    by_width!(packed.width, append(packed, rows, indexes, out));
}

#[multiversion(targets("x86_64+avx2"))]
fn subtract_origin(cells: &[i64], origin: i64, width: u8, codes: &mut [u8]) {
    let get_code = |cell: i64| if cell == NULL { 0 } else { cell.wrapping_sub(origin) as u64 };
    by_width!(width, narrow(cells, codes, get_code));
}

#[inline(always)]
fn narrow<const W: usize>(cells: &[i64], codes: &mut [u8], mut get_code: impl FnMut(i64) -> u64) {
    for (code, &cell) in codes.as_chunks_mut::<W>().0.iter_mut().zip(cells) {
        code.copy_from_slice(&get_code(cell).to_le_bytes()[..W]);
    }
}

#[inline]
fn widen<const W: usize>(code: &[u8; W]) -> u64 {
    let mut wide = [0; 8];
    wide[..W].copy_from_slice(code);
    u64::from_le_bytes(wide)
}
