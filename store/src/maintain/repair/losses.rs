//! The revisions that replace an incomplete one: with imported rows, or without the lost ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::Utc;

use super::history::{
    RECOVERED_PREFIX, find_boundary, find_revision, name_unreachable_heads, read_revisions,
};
use super::job::PendingCommit;
use super::plan::Plan;
use super::reconstruct::fill_gaps;
use super::survey::{Gap, GapKind, Survey};
use crate::commit::DayEntry;
use crate::dataset::Dataset;
use crate::error::ignore_corruption;
use crate::node::Link;
use crate::objects::Packs;
use crate::{Address, Author, Day, DayRange, Error, Result, Revision, RevisionId, Snapshot};

impl Plan<'_> {
    /// Commits what `pending` changes beyond the restored rows, or fails if rows are still lost.
    pub(super) fn commit_pending(
        &mut self,
        pending: &PendingCommit,
        survey: &Survey,
    ) -> Result<()> {
        let PendingCommit { branch, author, message, tags, dataset } = pending;
        let (packs, head) = (self.sources.open_all(&self.root), self.root.branches[branch]);
        let parent = match self.revisions.get(&head) {
            Some(_) => (!survey.gaps.contains_key(&head)).then_some(Some(head)),
            None => {
                let parent = find_predecessor(&packs, head)?;
                let is_complete = parent.is_none_or(|id| !survey.gaps.contains_key(&id));
                (is_complete && self.covers_lost_packs(&packs, parent, dataset)?).then_some(parent)
            }
        };
        let Some(parent) = parent else {
            let mut losses =
                survey.list_losses(&self.root, &self.revisions, &self.state.lost_packs);
            losses.retain(|loss| loss.names.contains(branch));
            return Err(Error::RowsLost { branch: branch.clone(), losses });
        };
        let address = Address::compute(&dataset.to_bytes());
        if self.revisions.get(&head).is_none_or(|revision| revision.dataset != address) {
            self.add_revision(branch, parent, dataset.clone(), author.clone(), message)?;
        }
        self.root.tags.extend(tags.iter().map(|tag| (tag.clone(), self.root.branches[branch])));
        self.state.staged_datasets.remove(branch);
        Ok(())
    }

    /// No hash is left of a lost revision. `dataset` may replace it only if its predecessor is
    /// unambiguous, and it differs from that in every table and on every day of the lost packs.
    fn covers_lost_packs(
        &self,
        packs: &Arc<Packs>,
        parent: Option<RevisionId>,
        dataset: &Dataset,
    ) -> Result<bool> {
        let (lost_packs, branch_count) = (&self.state.lost_packs, self.root.branches.len());
        let recovered = self.root.branches.keys().filter(|name| name.starts_with(RECOVERED_PREFIX));
        let is_unambiguous = branch_count == 1 || branch_count == 2 && recovered.count() == 1;
        let days = lost_packs.iter().filter_map(|pack| pack.days).reduce(DayRange::cover);
        let Some(days) = days.filter(|_| is_unambiguous) else { return Ok(false) };
        let old = Snapshot::load(packs, parent)?;
        let get_root = |dataset: &Dataset, name: &str| {
            dataset.tables.get(name).and_then(|table| table.root.as_ref()).map(Link::address)
        };
        let mut tables = lost_packs.iter().flat_map(|pack| &pack.tables);
        let changed_days = list_changed_days(&old, &Snapshot::new(packs, None, dataset.clone()))?;

        Ok(tables.all(|name| get_root(dataset, name) != get_root(old.dataset(), name))
            && changed_days.iter().filter(|&&day| days.contains(day)).count()
                == days.len() as usize)
    }

    /// Gives each incomplete branch a revision without the lost rows, and drops the incomplete
    /// revisions from the history.
    pub(super) fn accept_losses(&mut self, survey: &Survey) -> Result<()> {
        self.root.scope.check_writable()?;
        self.report.accepted_losses =
            survey.list_losses(&self.root, &self.revisions, &self.state.lost_packs);
        let packs = self.sources.open_all(&self.root);
        let is_incomplete = |id: &RevisionId| survey.gaps.contains_key(id);
        let mut complete = self.revisions.clone();
        complete.retain(|id, _| !is_incomplete(id));
        for (branch, head) in self.root.branches.clone() {
            if is_incomplete(&head) {
                let dataset =
                    salvage_dataset(&packs, head, self.state.staged_datasets.get(&branch))?;
                let parent = match self.revisions.contains_key(&head) {
                    true => Some(head),
                    false => find_predecessor(&packs, head)?,
                };
                self.root.absent.extend(parent.filter(is_incomplete));
                let author = self.job.settings.resolve_author();
                let message = "Continue without the rows that corruption has destroyed";
                let (id, revision) =
                    self.add_revision(&branch, parent, dataset, author, message)?;
                complete.insert(id, revision);
            }
        }
        let removed_tags = self.root.tags.extract_if(.., |_, id| is_incomplete(id));
        self.report.removed_tags = removed_tags.map(|(name, _)| name).collect();
        self.root.unnamed.retain(|id| !is_incomplete(id));
        self.root.absent.extend(find_boundary(&complete));
        name_unreachable_heads(&mut self.root, &complete);
        self.needs_repack = true;
        Ok(())
    }

    fn add_revision(
        &mut self,
        branch: &str,
        parent: Option<RevisionId>,
        dataset: Dataset,
        author: Author,
        message: &str,
    ) -> Result<(RevisionId, Revision)> {
        let packs = self.sources.open_all(&self.root);
        let old = Snapshot::load(&packs, parent.filter(|id| !self.root.absent.contains(id)))?;
        let new = Snapshot::new(&packs, None, dataset);
        let parent_time = parent.and_then(|id| self.revisions.get(&id)).map_or(0, |r| r.time);
        let mut revision = Revision {
            parents: Vec::from_iter(parent),
            dataset: Address::default(),
            head: new.head()?,
            days_changed: list_changed_days(&old, &new)?.len() as u64,
            author,
            time: Utc::now().timestamp_micros().max(parent_time.saturating_add(1)),
            message: message.to_owned(),
        };
        let address = self.sources.add_computed(|writer| {
            revision.dataset = new.dataset().store(&packs, writer)?;
            writer.put_record(&revision.to_bytes())
        })?;
        self.root.branches.insert(branch.to_owned(), RevisionId(address.0));
        Ok((RevisionId(address.0), revision))
    }
}

/// The dataset of the revision `id` and its gaps, unless one of the two records is lost.
pub(super) fn find_head_gaps(
    packs: &Arc<Packs>,
    id: RevisionId,
) -> Result<Option<(Dataset, Vec<Gap>)>> {
    let Some(revision) = find_revision(packs, id)? else { return Ok(None) };
    let gaps = Survey::new(packs).find_gaps(&revision.dataset)?;
    if gaps.first().is_some_and(|gap| gap.kind == GapKind::Record) {
        return Ok(None);
    }
    Ok(Some((Dataset::load(packs, &revision.dataset)?, gaps)))
}

/// The revision to fall back on where `id` has lost a record: its first parent, or if that is
/// unknown the newest revision that has a name.
fn find_predecessor(packs: &Packs, id: RevisionId) -> Result<Option<RevisionId>> {
    if let Some(revision) = find_revision(packs, id)? {
        return Ok(revision.parents.first().copied());
    }
    let revisions = read_revisions(packs, packs.root().named_heads())?.into_iter();
    Ok(revisions.max_by_key(|(_, revision)| revision.time).map(|(id, _)| id))
}

/// What is readable of the revision `head`, with what imports have `staged` for the rest.
pub(super) fn salvage_dataset(
    packs: &Arc<Packs>,
    head: RevisionId,
    staged: Option<&Address>,
) -> Result<Dataset> {
    let staged = staged.map(|address| ignore_corruption(Dataset::load(packs, address)));
    let staged = staged.transpose()?.flatten();
    let (mut next, mut visited) = (Some(head), BTreeSet::new());
    while let Some(id) = next.filter(|&id| visited.insert(id)) {
        match (find_head_gaps(packs, id)?, &staged) {
            (Some((dataset, gaps)), _) => {
                return fill_gaps(packs, &dataset, &gaps, staged.as_ref());
            }
            (None, Some(staged)) => return Ok(staged.clone()),
            (None, None) => next = find_predecessor(packs, id)?,
        }
    }
    Ok(Dataset::default())
}

fn list_changed_days(old: &Snapshot, new: &Snapshot) -> Result<BTreeSet<Day>> {
    Ok(DayEntry::list_differing_days(&old.day_entries()?, &new.day_entries()?))
}
