//! Adding tables or days to a partial clone.

use std::fs;
use std::path::{Path, PathBuf};

use super::copy_pack;
use super::fetch::Fetch;
use crate::revision::History;
use crate::root::Root;
use crate::storage::{LocalStorage, Storage};
use crate::writer::Writer;
use crate::{Error, Result};

impl Fetch<'_> {
    /// Fetches what its scope adds to every local revision.
    ///
    /// All revisions have one scope, so those that the remote has dropped cannot stay. They may
    /// have been cited: the clone as it was is then copied to a directory in `repository_path`,
    /// which is returned.
    pub fn widen(
        &self,
        writer: &mut Writer,
        branch: &str,
        repository_path: Option<&Path>,
    ) -> Result<Option<PathBuf>> {
        let local = History::load(&writer.packs, writer.root.heads())?;
        let available = History::load(&self.source, self.source.root().heads())?;
        let mut root = Root::clone(&writer.root);
        root.branches.retain(|_, id| available.contains(*id));
        root.tags.retain(|_, id| available.contains(*id));
        root.unnamed.retain(|id| available.contains(*id));
        let mut kept = local.clone();
        kept.retain(|id, _| available.contains(id));
        let kept = kept.select_reachable(root.heads());

        let mut former_clone = None;
        if kept.len() < local.len() {
            let loses_branch = self.ours.is_some_and(|id| !kept.contains(id)) || kept.is_empty();
            let Some(path) = repository_path.filter(|_| !loses_branch) else {
                let location = self.source.storage().location("");
                return Err(Error::InvalidRequest(format!(
                    "{location} lacks revisions of {branch} that this clone has, and cannot widen it"
                )));
            };
            let directory = path.join(format!("before-{}", local.list_newest_first()[0].short()));
            former_clone = Some(copy_repository(writer, directory)?);
        }
        self.fetch_revisions(writer, root, &kept, &History::default())?;
        Ok(former_clone)
    }
}

/// Copies to `directory`, or beside it if an earlier copy is there, and returns the directory used.
fn copy_repository(writer: &Writer, directory: PathBuf) -> Result<PathBuf> {
    let numbered = (2..).map(|number: u32| directory.with_added_extension(number.to_string()));
    let mut candidates = std::iter::once(directory.clone()).chain(numbered);
    let directory = candidates.find(|path| !path.exists()).unwrap_or(directory.clone());
    let io_error = Error::for_path(&directory);
    fs::create_dir(&directory).map_err(io_error)?;
    let (source, copy) = (&**writer.packs.storage(), LocalStorage::new(&directory));
    writer.packs.all().iter().try_for_each(|pack| copy_pack(pack, &copy, &()))?;
    for segment in writer.root.reflogs.values().flat_map(|reflog| &reflog.segments) {
        segment.copy(source, &copy)?;
    }
    copy.sync().and_then(|()| source.sync()).map_err(io_error)?;
    writer.root.write(&copy, None)?;
    Ok(directory)
}
