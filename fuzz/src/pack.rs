//! All the files of a small repository, each after its name.

use memchr::memmem;

use crate::disk::Files;
use crate::exercise::exercise_repository;
use crate::samples::{SMALL, update_checksum};

/// Follows each name and each file.
const SEPARATOR: &[u8] = b"\n--\n";

pub fn run_input(bytes: &[u8]) {
    let (mut start, mut parts) = (0, Vec::new());
    for end in memmem::find_iter(bytes, SEPARATOR) {
        parts.push(&bytes[start..end]);
        start = end + SEPARATOR.len();
    }
    let file = |&[name, bytes]: &[&[u8]; 2]| (String::from_utf8_lossy(name).into(), bytes.to_vec());
    let mut files: Files = parts.as_chunks().0.iter().map(file).collect();
    files.entry("root".into()).and_modify(update_checksum);
    exercise_repository(&files);
}

pub fn create_seeds() -> Vec<Vec<u8>> {
    let parts =
        SMALL.iter().flat_map(|(name, bytes)| [name.as_bytes(), SEPARATOR, bytes, SEPARATOR]);
    vec![parts.flatten().copied().collect()]
}
