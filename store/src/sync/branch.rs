//! Branches: names that advance with each new revision.

use crate::root::{BRANCH, Root};
use crate::writer::Writer;
use crate::{Error, Repository, Result, RevisionId, Snapshot};

impl Repository {
    /// Starts a branch at the revision of `start`.
    pub fn create_branch(&self, name: &str, start: &Snapshot) -> Result<RevisionId> {
        let empty =
            || Error::InvalidRequest("there is no revision to start a branch at yet".into());
        let id = start.id().ok_or_else(empty)?;
        let mut writer = Writer::begin(self.packs())?.with_operation(BRANCH);
        let current = self.settings()?.branch;
        writer.check_new_name(name, &current, None)?;
        // It may have been dropped while this writer waited.
        self.snapshot(id)?;
        let mut root = Root::clone(&writer.root);
        root.branches.insert(name.to_owned(), id);
        // A time from before they diverge then means the same revision on both.
        if let Some(reflog) = root.reflogs.get(&current).filter(|reflog| reflog.head() == Some(id))
            && !root.reflogs.contains_key(name)
        {
            root.reflogs.insert(name.to_owned(), reflog.fork());
        }
        writer.change_root(|old| *old = root)?;
        Ok(id)
    }

    /// Removes a branch other than the current one, and returns the revision that it named. Unless
    /// `force` is set, another branch or a tag must reach that revision.
    pub fn delete_branch(&self, name: &str, force: bool) -> Result<RevisionId> {
        let mut writer = Writer::begin(self.packs())?;
        let branches = &writer.root.branches;
        let id =
            *branches.get(name).ok_or_else(|| Error::unknown("branch", name, branches.keys()))?;
        if name == self.settings()?.branch {
            return Err(Error::InvalidRequest(format!("{name} is the current branch")));
        }
        writer.delete_name(name, id, force)?;
        Ok(id)
    }

    /// Makes a branch the one that is read and written. `HEAD` follows its newest day.
    pub fn switch(&self, name: &str) -> Result<()> {
        let branches = self.branches()?;
        if name == self.settings()?.branch {
            return Ok(());
        }
        if !branches.contains_key(name) {
            return Err(Error::unknown("branch", name, branches.keys()));
        }
        self.change_settings(|settings| {
            (settings.branch, settings.checked_out) = (name.to_owned(), None);
        })
    }
}
