//! The temporary file for rows that exceed an import's memory budget.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub(crate) const COMPRESSION_LEVEL: i32 = -1;

/// Created on the first write. It is anonymous, so it is deleted however the process exits.
pub(crate) struct SpillFile {
    directory: PathBuf,
    file: Mutex<Option<File>>,
}

/// A byte range of a [`SpillFile`].
#[derive(Clone, Copy)]
pub(crate) struct Span {
    offset: u64,
    pub len: usize,
}

impl SpillFile {
    pub fn new(directory: &Path) -> Self {
        SpillFile { directory: directory.to_owned(), file: Mutex::new(None) }
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<Span> {
        let mut file = self.file.lock();
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.directory)?),
        };
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(Span { offset, len: bytes.len() })
    }

    pub fn read(&self, span: Span) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; span.len];
        if let Some(file) = &mut *self.file.lock() {
            file.seek(SeekFrom::Start(span.offset))?;
            file.read_exact(&mut bytes)?;
        }
        Ok(bytes)
    }
}
