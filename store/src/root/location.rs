//! Detects paths inside a local repository, which no output may replace.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{FILE, MAGIC};
use crate::REPOSITORY_DIRECTORY;

/// Fails if `path`, with its symlinks resolved, is inside the directory of a repository.
pub fn check_outside_repository(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let existing = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    match existing.iter().flat_map(|path| path.ancestors()).find(|it| is_repository(it)) {
        Some(directory) => Err(io::Error::other(format!(
            "it is inside the repository directory {}",
            directory.display()
        ))),
        None => Ok(()),
    }
}

fn is_repository(directory: &Path) -> bool {
    let (root_path, mut magic) = (directory.join(FILE), [0; MAGIC.len()]);
    directory.ends_with(REPOSITORY_DIRECTORY)
        || (root_path.is_file()
            && File::open(root_path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *MAGIC)
}
