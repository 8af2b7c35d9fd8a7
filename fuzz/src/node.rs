//! One chunk of a valid pack or index file.
//!
//! An input is a byte that selects the file, an offset in it as a `u32`, and what to write there.

use memchr::memmem;

use crate::disk::Files;
use crate::exercise::{exercise_index, exercise_repository};
use crate::samples::{GRID, INDEXED, LARGE, find_file};

/// The placeholder for each chunk's checksum.
const CHUNK_END: &[u8] = b"\xfaEND";
const PACK_HEADER_LEN: usize = 12;
const INDEX_EXTENSION: &str = ".index";
/// The method 5, and the step of whole °F as a varint.
const FAHRENHEIT_GRID: &[u8] = b"\x05\xb9\x9c\x16";

/// Returns a sample, and the extension of the file to change.
fn get_sample(selector: u8) -> (&'static Files, &'static str) {
    match selector % 3 {
        0 => (&LARGE, ".pack"),
        1 => (&GRID, ".pack"),
        _ => (&INDEXED, INDEX_EXTENSION),
    }
}

pub fn run_input(bytes: &[u8]) {
    let Some((&[selector, ref offset @ ..], chunk)) = bytes.split_first_chunk::<5>() else {
        return;
    };
    let (sample, extension) = get_sample(selector);
    let mut files = sample.clone();
    let file = files.get_mut(find_file(sample, extension)).unwrap();
    let offset = u32::from_le_bytes(*offset) as usize % file.len();
    file[offset..].iter_mut().zip(chunk).for_each(|(old, new)| *old = *new);
    if extension == INDEX_EXTENSION { exercise_index(&files) } else { exercise_repository(&files) }
}

/// Each seed is one chunk, or the entries that follow the last.
pub fn create_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for selector in 0..3 {
        let (sample, extension) = get_sample(selector);
        let file = &sample[find_file(sample, extension)];
        let has_grid = memmem::find(file, FAHRENHEIT_GRID).is_some();
        assert!(selector == 0 || has_grid, "the {extension} file has no grid");
        let (mut start, mut ranges) = (PACK_HEADER_LEN, Vec::new());
        for end in memmem::find_iter(file, CHUNK_END).chain([file.len()]) {
            ranges.push(start..end);
            start = end + CHUNK_END.len();
        }
        assert!(ranges.len() > 1, "the store was built without --cfg fuzzing");
        if extension == INDEX_EXTENSION {
            // Only the model and two stations' segments are read, through the chunks at the end.
            ranges.drain(5..ranges.len() - 3);
        }
        seeds.extend(ranges.into_iter().map(|range| {
            [&[selector], &(range.start as u32).to_le_bytes()[..], &file[range]].concat()
        }));
    }
    seeds
}
