//! Tags: immutable names for revisions, for citation.

use crate::writer::Writer;
use crate::{Error, Repository, Result, Revision, RevisionId};

impl Repository {
    /// Creates a tag for `id`. Fails if `name` refers to another revision, or did so as a tag.
    pub fn tag(&self, name: &str, id: RevisionId) -> Result<()> {
        self.create_tag(name, id, false)
    }

    /// Like [`Repository::tag`], but with `force` it reuses the name of a deleted tag.
    pub fn create_tag(&self, name: &str, id: RevisionId, force: bool) -> Result<()> {
        let mut writer = Writer::begin(self.packs())?;
        if writer.root.tags.get(name) == Some(&id) {
            return Ok(());
        }
        match writer.check_new_name(name, &self.settings()?.branch, Some(id)) {
            Err(Error::DeletedTag { .. }) if force => {}
            result => result?,
        }
        // Under the lock, so that `gc` cannot delete the revision concurrently.
        Revision::load(self.packs(), id)?;
        writer.change_root(|root| root.tags.extend([(name.to_owned(), id)]))
    }

    /// Removes a tag, and returns the revision that it named. Unless `force` is set, a branch or
    /// another tag must reach that revision.
    pub fn delete_tag(&self, name: &str, force: bool) -> Result<RevisionId> {
        let mut writer = Writer::begin(self.packs())?;
        let tags = &writer.root.tags;
        let id = *tags.get(name).ok_or_else(|| Error::unknown("tag", name, tags.keys()))?;
        writer.delete_name(name, id, force)?;
        Ok(id)
    }
}
