//! Remote-tracking branches: `REMOTE/BRANCH` is the revision last seen there.
//!
//! Like the remotes, they are local settings. The root file lists a fetched revision that no local
//! name reaches as unnamed, and `gc` keeps those that are tracked.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Extent;
use super::pull::{CountingProgress, Pull};
use crate::reflog::check_reachable;
use crate::root::{Names, Root};
use crate::writer::Writer;
use crate::{Error, Progress, Repository, Result, RevisionId};

/// What a fetch did.
#[derive(Debug, Clone, Default)]
pub struct Fetched {
    /// The bytes of packs that were fetched.
    pub bytes: u64,
    /// Each `REMOTE/BRANCH` that is new or has moved, with its revision.
    pub branches: BTreeMap<String, RevisionId>,
    /// The tags that are new.
    pub tags: Vec<String>,
    /// The remote's tags that were skipped because their names are taken here.
    pub clashing_tags: Vec<String>,
}

impl Repository {
    /// Fetches and verifies what `remote` has gained, adds its tags, and updates its tracking
    /// branches. No local branch changes. `remote` must have a name.
    pub fn fetch(&self, remote: &Repository, progress: Arc<dyn Progress>) -> Result<Fetched> {
        let mut writer = Writer::begin(self.packs())?;
        let settings = self.settings()?;
        if !settings.remotes.values().any(|known| known.refers_to(remote)) {
            return Err(Error::InvalidRequest(format!(
                "{} is not a named remote, so its branches cannot be tracked: add it as a remote first",
                remote.location()
            )));
        }
        let progress = CountingProgress::new(progress);
        let (cache, _temp_directory) = self.open_range_cache(remote, &progress)?;
        let (branch, extent) = (&settings.branch, &Extent::default());
        let pull = Pull { branch, source: branch, extent, cache: &cache, progress: &*progress };
        let (theirs, (history, _)) =
            pull.run_with_retry(remote.packs(), |theirs| pull.fetch(&mut writer, theirs))?;
        cache.clear();

        let (mut names, clashing_tags) = Names::select_new(&theirs, &writer.root, &history, branch);
        names.branches.clear();
        let (_, tags) = names.list_names();
        let mut heads = theirs.branches.clone();
        heads.retain(|_, id| history.contains(*id));
        let mut root = Root::clone(&writer.root);
        names.apply_to(&mut root);
        let reachable = history.select_reachable(root.heads());
        root.unnamed.extend(heads.values().copied().filter(|&id| !reachable.contains(id)));
        if root != *writer.root {
            writer.change_root(|old| *old = root)?;
        }
        self.change_settings(|settings| {
            for known in settings.remotes.values_mut().filter(|known| known.refers_to(remote)) {
                known.fetched =
                    heads.iter().map(|(name, id)| (name.clone(), id.to_string())).collect();
            }
        })?;
        let old_branches = settings.list_tracking_branches();
        let mut branches = self.settings()?.list_tracking_branches();
        branches.retain(|name, id| old_branches.get(name) != Some(id));
        Ok(Fetched { bytes: progress.bytes(), branches, tags, clashing_tags })
    }

    /// The revision of `name`, if that is a `REMOTE/BRANCH`.
    pub(crate) fn find_tracking_branch(
        &self,
        root: &Root,
        name: &str,
    ) -> Result<Option<RevisionId>> {
        let id = self.settings()?.list_tracking_branches().get(name).copied();
        id.map(|id| check_reachable(self.packs(), root, id).map(|()| id)).transpose()
    }
}
