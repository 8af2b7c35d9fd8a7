//! Compresses records for the spill file.
//!
//! A frame is byte-transposed: the first byte of each record, then the second of each, and so on.
//! Most of those planes are nearly constant and the rest are random, and zstd is fast on both.

use std::io;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use zstd::zstd_safe::CParameter;

use crate::ingest::spill;

/// Only the last frame is shorter. A power of two would map all planes to the same cache lines.
const FRAME_RECORDS: usize = 16_000;
/// Shorter matches in a plane are accidents, and cost more time than all the others.
const MIN_MATCH_LEN: u32 = 7;

/// The planes are made from words, four at a time, which vectorizes.
type Word = [u8; 4];

/// Compresses `chunks` as one list, and frees each as soon as it is done.
pub(super) fn pack<R: Pod>(chunks: Vec<Vec<R>>) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(spill::COMPRESSION_LEVEL)?;
    compressor.set_parameter(CParameter::MinMatch(MIN_MATCH_LEN))?;
    let (mut packed, mut planes, mut words) = (Vec::new(), Vec::new(), Vec::new());
    let mut add_frame = |records: &[R]| {
        planes.clear();
        for index in 0..count_words::<R>() {
            let get_word = |record| u32::from_le_bytes(as_words(record)[index]);
            words.clear();
            words.extend(records.iter().map(get_word));
            for shift in [0, 8, 16, 24] {
                planes.extend(words.iter().map(|word| (word >> shift) as u8));
            }
        }
        compressor.compress(&planes).map(|frame| packed.extend(frame))
    };
    let mut pending = Vec::new();
    for chunk in chunks {
        pending.extend(chunk);
        let (frames, rest) = pending.as_chunks::<FRAME_RECORDS>();
        frames.iter().try_for_each(|frame| add_frame(frame))?;
        pending.drain(..pending.len() - rest.len());
    }
    add_frame(&pending)?;
    Ok(packed)
}

/// The `count` records that were packed.
pub(super) fn unpack<R: Pod>(packed: &[u8], count: usize) -> io::Result<Vec<R>> {
    let mut records = vec![R::zeroed(); count];
    zstd::bulk::decompress_to_buffer(packed, cast_slice_mut(&mut records))?;
    let mut words = Vec::new();
    for frame in records.chunks_mut(FRAME_RECORDS) {
        let len = frame.len();
        words.clear();
        for planes in cast_slice::<R, u8>(frame).chunks_exact(4 * len) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|byte| &planes[byte * len..][..len]);
            words.extend((0..len).map(|row| u32::from_le_bytes([a[row], b[row], c[row], d[row]])));
        }
        for (index, words) in words.chunks_exact(len).enumerate() {
            for (record, word) in frame.iter_mut().zip(words) {
                cast_slice_mut::<R, Word>(std::slice::from_mut(record))[index] = word.to_le_bytes();
            }
        }
    }
    Ok(records)
}

const fn count_words<R>() -> usize {
    const { assert!(size_of::<R>().is_multiple_of(size_of::<Word>())) };
    size_of::<R>() / size_of::<Word>()
}

fn as_words<R: Pod>(record: &R) -> &[Word] {
    cast_slice(std::slice::from_ref(record))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn pack_round_trips_at_any_chunk_and_frame_boundary() {
        let mut rng = StdRng::seed_from_u64(1);
        for count in [0, 1, FRAME_RECORDS - 1, FRAME_RECORDS, 3 * FRAME_RECORDS + 1] {
            let records: Vec<[u32; 3]> = (0..count).map(|_| rng.random()).collect();
            for size in [7, FRAME_RECORDS, 2 * FRAME_RECORDS + 5] {
                let packed = pack(records.chunks(size).map(<[_]>::to_vec).collect()).unwrap();
                assert!(unpack::<[u32; 3]>(&packed, count).unwrap() == records, "{count}, {size}");
            }
        }
    }
}
