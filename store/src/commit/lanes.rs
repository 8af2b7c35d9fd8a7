//! Hashing one day onto many commit ids at once.
//!
//! Each id is the key of the next hash, so one chain cannot use SIMD, and the `blake3` crate has no
//! function for many keys. This is BLAKE3's compression function for one block, with a lane for
//! each chain.

use multiversion::multiversion;

use super::DayEntry;
use crate::CommitId;

pub(crate) const MAX_LANES: usize = 128;
const LANES_PER_VECTOR: usize = 8;
const IV: [u32; 4] = [0x6a09_e667, 0xbb67_ae85, 0x3c6e_f372, 0xa54f_f53a];
const MESSAGE_LEN: u32 = 36;
/// `CHUNK_START`, `CHUNK_END`, `ROOT` and `KEYED_HASH`.
const FLAGS: u32 = 1 | 2 | 8 | 16;

/// The eight words of each lane's id, word by word.
type Words = [[u32; MAX_LANES]; 8];

/// The last commit ids of some chains.
pub(super) struct Lanes {
    words: Words,
    len: usize,
}

impl Default for Lanes {
    fn default() -> Self {
        Lanes { words: [[0; MAX_LANES]; 8], len: 0 }
    }
}

impl Lanes {
    /// Returns the lane of `id`, which is new unless the last lane has that id.
    pub fn push(&mut self, id: CommitId) -> usize {
        if self.len == 0 || self.get(self.len - 1) != id {
            for (words, bytes) in self.words.iter_mut().zip(id.0.as_chunks().0) {
                words[self.len] = u32::from_le_bytes(*bytes);
            }
            self.len += 1;
        }
        self.len - 1
    }

    pub fn get(&self, lane: usize) -> CommitId {
        let mut id = CommitId::default();
        for (bytes, words) in id.0.as_chunks_mut().0.iter_mut().zip(&self.words) {
            *bytes = words[lane].to_le_bytes();
        }
        id
    }

    /// Appends a commit for each of `entries` to every chain. Returns the lanes in which a new id
    /// starts with `prefix`, which must have at least four digits.
    pub fn fold(
        &mut self,
        entries: impl Iterator<Item = DayEntry>,
        prefix: Option<&str>,
    ) -> Vec<usize> {
        let parse_start = |prefix: &str| u16::from_str_radix(prefix.get(..4)?, 16).ok();
        let start = prefix.and_then(|prefix| Some((prefix, parse_start(prefix)?.swap_bytes())));
        // A vector with unused lanes costs less than two scalar hashes.
        let padded_len = if self.len > 1 { self.len.next_multiple_of(LANES_PER_VECTOR) } else { 1 };
        let (mut matches, mut message) = (Vec::new(), [0; 9]);
        for entry in entries {
            for (word, bytes) in message.iter_mut().zip(entry.to_message().as_chunks().0) {
                *word = u32::from_le_bytes(*bytes);
            }
            compress_lanes(&mut self.words, padded_len, message);
            let first_words = &self.words[0][..self.len];
            if let Some((prefix, start)) = start
                && first_words.iter().fold(false, |any, &word| any | (word as u16 == start))
            {
                matches.extend((0..self.len).filter(|&lane| self.get(lane).starts_with(prefix)));
            }
        }
        matches
    }
}

/// The loop is vectorized only if its body has no loop, so the seven rounds are written out.
#[multiversion(targets("x86_64+avx2"))]
fn compress_lanes(words: &mut Words, len: usize, message: [u32; 9]) {
    let mut first_block = [0; 16];
    first_block[..9].copy_from_slice(&message);
    for lane in 0..len.min(MAX_LANES) {
        let mut state =
            [0, 0, 0, 0, 0, 0, 0, 0, IV[0], IV[1], IV[2], IV[3], 0, 0, MESSAGE_LEN, FLAGS];
        for (word, words) in state.iter_mut().zip(&*words) {
            *word = words[lane];
        }
        let block = run_round(&mut state, first_block);
        let block = run_round(&mut state, block);
        let block = run_round(&mut state, block);
        let block = run_round(&mut state, block);
        let block = run_round(&mut state, block);
        let block = run_round(&mut state, block);
        run_round(&mut state, block);
        for (index, words) in words.iter_mut().enumerate() {
            words[lane] = state[index] ^ state[index + 8];
        }
    }
}

/// Returns the block as it is permuted for the next round.
#[inline(always)]
fn run_round(state: &mut [u32; 16], m: [u32; 16]) -> [u32; 16] {
    mix(state, [0, 4, 8, 12], m[0], m[1]);
    mix(state, [1, 5, 9, 13], m[2], m[3]);
    mix(state, [2, 6, 10, 14], m[4], m[5]);
    mix(state, [3, 7, 11, 15], m[6], m[7]);
    mix(state, [0, 5, 10, 15], m[8], m[9]);
    mix(state, [1, 6, 11, 12], m[10], m[11]);
    mix(state, [2, 7, 8, 13], m[12], m[13]);
    mix(state, [3, 4, 9, 14], m[14], m[15]);
    [
        m[2], m[6], m[3], m[10], m[7], m[0], m[4], m[13], m[1], m[11], m[12], m[5], m[9], m[14],
        m[15], m[8],
    ]
}

/// The function `G` of the BLAKE3 specification.
#[inline(always)]
fn mix(state: &mut [u32; 16], [a, b, c, d]: [usize; 4], x: u32, y: u32) {
    state[a] = state[a].wrapping_add(x).wrapping_add(state[b]);
    state[d] = (state[d] ^ state[a]).rotate_right(16);
    state[c] = state[c].wrapping_add(state[d]);
    state[b] = (state[b] ^ state[c]).rotate_right(12);
    state[a] = state[a].wrapping_add(y).wrapping_add(state[b]);
    state[d] = (state[d] ^ state[a]).rotate_right(8);
    state[c] = state[c].wrapping_add(state[d]);
    state[b] = (state[b] ^ state[c]).rotate_right(7);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commit::fold_commits;
    use crate::{Address, Day};

    #[test]
    fn every_lane_matches_the_blake3_crate() {
        let hash = |seed: i64| Address::compute(&seed.to_le_bytes()).0;
        let to_entry = |n| DayEntry { day: Day::from_number(n).unwrap(), rows: 1, digest: hash(n) };
        let entries = || (-3..3).map(to_entry);
        for len in [1, 2, 8, 9, MAX_LANES] {
            let mut ids = Vec::from_iter((0..len as i64).map(|seed| CommitId(hash(seed))));
            let mut lanes = Lanes::default();
            ids.iter().for_each(|&id| assert_eq!(lanes.push(id), lanes.push(id)));
            let cited = fold_commits(&mut { ids[len / 2] }, entries()).nth(2).unwrap().id;
            assert_eq!(lanes.fold(entries(), Some(&cited.short().to_uppercase())), [len / 2]);
            for (lane, id) in ids.iter_mut().enumerate() {
                assert_eq!(lanes.get(lane), fold_commits(id, entries()).last().unwrap().id);
            }
        }
    }
}
