//! The files that a web server publishes, so that others can clone, pull and read a repository.

use std::sync::Arc;

use crate::root::Segment;
use crate::storage::Blob;
use crate::{Repository, Result, root};

/// A file that readers of a remote request.
#[derive(Debug)]
pub enum PublishedFile {
    /// The current content of the root file.
    Root(Vec<u8>),
    /// A pack, an index file, a patch or a reflog segment. Its content never changes.
    Immutable {
        /// Its content.
        blob: Arc<dyn Blob>,
        /// Its length in bytes.
        size: u64,
    },
}

impl Repository {
    /// Opens the root file, or a file that it lists. Returns `None` for any other `name`.
    pub fn open_published_file(&self, name: &str) -> Result<Option<PublishedFile>> {
        let storage = self.packs().storage();
        let to_error = storage.wrap_error(name);
        if name == root::FILE {
            let bytes = storage.read(name, root::MAX_BYTES).map_err(to_error)?;
            // The reader will request the packs that these bytes list.
            self.refresh()?;
            return Ok(Some(PublishedFile::Root(bytes)));
        }
        let root = self.root()?;
        let packs = root.packs.iter().map(|pack| (pack.id.file_name(), pack.size));
        let index_files = root.index.iter().map(|file| (file.file_name(), file.size));
        let patches = root.patches.iter().map(|patch| (patch.file_name(), patch.size));
        let mut files = packs.chain(index_files).chain(patches);
        let mut segments = root.reflogs.values().flat_map(|reflog| &reflog.segments);
        let size = match files.find(|(listed, _)| listed == name) {
            Some((_, size)) => size,
            // The root file does not have a segment's size.
            None if segments.any(|segment| segment.file_name() == name) => {
                storage.read(name, Segment::MAX_BYTES).map_err(to_error)?.len() as u64
            }
            None => return Ok(None),
        };
        Ok(Some(PublishedFile::Immutable { blob: storage.open(name).map_err(to_error)?, size }))
    }
}
