//! The branches, tags and reflogs that a pull takes from a remote.

use crate::reflog::load_entries;
use crate::revision::History;
use crate::root::{Names, Reflog, Root};
use crate::writer::Writer;
use crate::{Repository, Result};

impl Names {
    /// Those of `theirs` that `ours` can take, and the tags that it cannot as their names are
    /// taken.
    pub(super) fn select_new(
        theirs: &Root,
        ours: &Root,
        history: &History,
        current: &str,
    ) -> (Names, Vec<String>) {
        let (mut names, mut conflicting) = (Names::default(), Vec::new());
        let is_free = |name: &str, new_tag| {
            ours.check_new_name(name, current, new_tag).is_ok()
                && history.check_not_id(name, ours).is_ok()
        };
        for (name, &id) in theirs.branches.iter().filter(|(name, _)| *name != current) {
            let is_behind = |&own: &_| own != id && history.select_reachable([id]).contains(own);
            if history.contains(id)
                && ours.branches.get(name).map_or(is_free(name, None), is_behind)
            {
                names.branches.insert(name.clone(), id);
            }
        }
        for (name, &id) in theirs.tags.iter().filter(|(_, id)| history.contains(**id)) {
            if is_free(name, Some(id)) && !names.branches.contains_key(name) {
                names.tags.insert(name.clone(), id);
            } else if ours.tags.get(name) != Some(&id) {
                conflicting.push(name.clone());
            }
        }
        (names, conflicting)
    }

    /// Prepares to copy the remote's reflog for each branch that only mirrors this remote's. Any
    /// other branch has its own reflog, which a pull must not change.
    pub(super) fn copy_reflogs(
        &mut self,
        writer: &Writer,
        theirs: &Root,
        remote: &Repository,
        history: &History,
        current: &str,
    ) -> Result<()> {
        let (ours, packs, local) = (&writer.root, &writer.packs, &**writer.packs.storage());
        let (mirrored_remote, remote) =
            (Some(remote.hash_location()?), &**remote.packs().storage());
        for (name, id) in &theirs.branches {
            let own = ours.reflogs.get(name);
            let may_move = name == current || self.branches.contains_key(name);
            let is_new = history.contains(*id) && ours.branches.get(name) != Some(id);
            if !may_move || !is_new || own.is_some_and(|own| own.mirrored_remote != mirrored_remote)
            {
                continue;
            }
            let stored = own.map_or(&[][..], |own| &own.segments);
            let their_reflog = theirs.reflogs.get(name);
            let entries =
                match their_reflog {
                    Some(reflog) => reflog.read_entries(|segment| {
                        if stored.contains(segment) { local } else { remote }
                    })?,
                    None => load_entries(packs, theirs, name)?,
                };
            // A shallow clone of format 1 lacks the first entries.
            let own_entries = load_entries(packs, ours, name)?;
            if own_entries.is_empty()
                || entries.windows(own_entries.len()).any(|run| run == own_entries)
            {
                let inherited_count = their_reflog.map_or(0, |reflog| reflog.inherited_count);
                let reflog = Reflog::from_entries(&entries, local, stored)?;
                if reflog.check().is_ok() {
                    self.reflogs.insert(
                        name.clone(),
                        Reflog { inherited_count, mirrored_remote, ..reflog },
                    );
                }
            }
        }
        Ok(())
    }
}
