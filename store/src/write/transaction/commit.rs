//! From a transaction's edits to a revision.

use chrono::Utc;
use rayon::prelude::*;

use super::{ExternalPacks, Transaction, time_after, unfinished_edit_error};
use crate::root::{Names, PatchFile};
use crate::write::replay::replay;
use crate::{CommitId, Day, Replay, Result, Revision, RevisionId, Snapshot};

/// What committing a transaction did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outcome {
    /// The new revision. There is none if nothing changed.
    pub revision: Option<RevisionId>,
    /// The last day and its commit.
    pub head: Option<(Day, CommitId)>,
    /// What happened to the commits.
    pub replay: Replay,
}

impl Transaction {
    /// The dataset with the edits so far.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.replay().map(|(snapshot, _)| snapshot)
    }

    /// What committing would do, apart from making a revision.
    pub fn preview(&self) -> Result<Outcome> {
        let (snapshot, replay) = self.replay()?;
        Ok(Outcome { revision: None, head: self.compute_head(&snapshot, replay)?, replay })
    }

    fn replay(&self) -> Result<(Snapshot, Replay)> {
        let (names, touched): (Vec<(String, bool)>, _) = {
            let edits = self.edits();
            if let Some(name) = edits.unfinished.first() {
                return Err(unfinished_edit_error(name));
            }
            let names = edits.tables.iter().map(|(name, edit)| (name.clone(), edit.is_kept));
            (names.collect(), edits.touched.clone())
        };
        let state = |(name, is_kept): (String, bool)| {
            let state = self.table(&name)?.state().clone();
            // A table whose rows are all deleted by corrections must outlive those corrections.
            let is_kept = is_kept
                || state.root.is_some()
                || self.load_corrections()?.has_corrections(&name)?;
            Ok(is_kept.then_some((name, state)))
        };
        let tables: Vec<_> = names.into_par_iter().map(state).collect::<Result<_>>()?;
        replay(&self.packs, self.base.dataset(), tables.into_iter().flatten().collect(), &touched)
    }

    fn compute_head(&self, snapshot: &Snapshot, replay: Replay) -> Result<Option<(Day, CommitId)>> {
        if replay.days.is_empty() { self.base.head() } else { snapshot.head() }
    }

    /// Makes the commit a merge with `theirs` that also sets `names`.
    pub(crate) fn add_parent(&mut self, theirs: &Snapshot, names: Names) {
        self.parents.extend(theirs.id());
        self.time = time_after(theirs, self.time);
        self.names = names;
    }

    /// Tags the committed revision, or the base revision if nothing changes.
    pub fn tag(&mut self, name: &str) -> Result<()> {
        self.writer.check_new_name(name, &self.branch, None)?;
        self.tags.push(name.to_owned());
        Ok(())
    }

    /// Names the operation, such as `import`, in the branch's reflog.
    pub fn set_operation(&mut self, operation: &'static str) {
        self.writer.cause.operation = operation;
    }

    /// Defers compaction, for a series of commits. End the series with
    /// [`Repository::merge_packs_of`](crate::Repository::merge_packs_of).
    pub fn defer_compaction(&mut self) {
        self.defers_compaction = true;
    }

    /// Commits the edits as one revision. If they changed nothing, nothing is written.
    pub fn commit(mut self, message: &str) -> Result<Outcome> {
        if let Some(restoration) = self.restoration.take() {
            return self.commit_restoration(restoration, message);
        }
        let (snapshot, replay) = self.replay()?;
        let mut outcome =
            Outcome { revision: None, head: self.compute_head(&snapshot, replay)?, replay };
        let Transaction {
            mut writer,
            pack,
            packs,
            branch,
            author,
            time,
            is_time_fixed,
            parents,
            tags,
            names,
            defers_compaction,
            base,
            attached,
            ..
        } = self;
        let may_merge_packs = attached.lock().is_none();
        let (mut contents, mut patch) = (Vec::new(), None);
        if parents.len() > 1 || snapshot.dataset().to_bytes() != base.dataset().to_bytes() {
            let dataset = snapshot.dataset().store(&packs, &pack)?;
            let now = Utc::now().timestamp_micros();
            let time = if is_time_fixed.into_inner() { time } else { time.max(now) };
            let revision = Revision {
                parents,
                dataset,
                head: outcome.head,
                days_changed: replay.days_changed(),
                author,
                time,
                message: message.to_owned(),
            };
            let id = RevisionId(pack.put_record(&revision.to_bytes())?.0);
            outcome.revision = Some(id);
            writer.cause.new_revision = Some((id, time));
            let own = pack.finish()?;
            contents.extend(attached.lock().take().into_iter().flat_map(ExternalPacks::take));
            if let ([], [pack]) = (&contents[..], &own[..]) {
                let new = Snapshot::new(&packs, Some((id, revision)), snapshot.dataset().clone());
                // Without a patch, a pull only transfers more.
                patch = PatchFile::write(&writer, [&base, &new], pack.size).ok().flatten();
            }
            contents.extend(own);
        }
        let Some(id) = outcome.revision.or(base.id().filter(|_| !tags.is_empty())) else {
            return Ok(outcome);
        };
        writer.change_root(|root| {
            root.add_packs(contents);
            PatchFile::add_to_list(&mut root.patches, patch);
            names.apply_to(root);
            root.branches.insert(branch, id);
            root.tags.extend(tags.into_iter().map(|tag| (tag, id)));
        })?;
        if may_merge_packs {
            // The revision is committed even if compaction fails. The next commit retries it.
            let _ = if defers_compaction {
                writer.merge_many_small_packs()
            } else {
                writer.merge_small_packs()
            };
        }
        Ok(outcome)
    }
}
