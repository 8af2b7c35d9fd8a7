//! Content-defined chunking of entries into nodes. It is part of the format, and determines every
//! address.

use std::ops::Range;

use crate::{ColumnVector, Rows};

/// The rule for one level of one tree.
#[derive(Clone, Copy)]
pub(crate) struct BoundaryRule {
    /// The mean number of entries in a node.
    pub size: usize,
    pub level: u8,
    pub key_len: usize,
}

/// The hashes of a dictionary are cached if the rows have at least one in this many of its texts.
const MAX_TEXTS_PER_ROW: usize = 4;

impl BoundaryRule {
    /// The first row of `run` that ends a node, if `count` entries of that node precede the run.
    ///
    /// A node has at least half the mean size and at most four times it. In between, each key
    /// ends it with a chance of two in `size`.
    pub fn find_end(self, rows: &Rows, run: Range<usize>, count: usize) -> Option<usize> {
        let get_row = |len: usize| run.start + len.saturating_sub(count + 1);
        let last_row = get_row(4 * self.size);
        let mut candidates = get_row(self.size / 2)..last_row.min(run.end);
        let is_end = |hash: u32| (u64::from(hash) * self.size as u64) >> 32 < 2;
        let keys = &rows.columns[..self.key_len];
        let found = match keys {
            _ if candidates.is_empty() => None,
            [ColumnVector { values, strings: Some(strings) }]
                if self.level == 0 && strings.len() <= MAX_TEXTS_PER_ROW * values.len() =>
            {
                let hash_all =
                    || strings.iter().map(|text| take_high_half(mix_text(0, text))).collect();
                let hashes: &[u32] = strings.boundary_hashes.get_or_init(hash_all);
                let get_hash = |row| hashes.get(values[row] as usize).copied();
                candidates
                    .find(|&row| is_end(get_hash(row).unwrap_or_else(|| self.hash(keys, row))))
            }
            _ => candidates.find(|&row| is_end(self.hash(keys, row))),
        };
        found.or((last_row < run.end).then_some(last_row))
    }

    #[inline]
    fn hash(self, keys: &[ColumnVector], row: usize) -> u32 {
        take_high_half(keys.iter().fold(self.level.into(), |hash, cells| match cells.text(row) {
            Some(text) => mix_text(hash, text),
            None => mix(hash, cells.values[row] as u64),
        }))
    }
}

fn take_high_half(hash: u64) -> u32 {
    (hash >> 32) as u32
}

#[inline]
fn mix_text(hash: u64, text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks();
    let hash = words.iter().fold(hash, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    // The leading 1 marks where the text ends.
    mix(hash, rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}

/// One step of SplitMix64.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let mut z = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
