//! Merging another history into the current branch.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::commit::DayEntry;
use crate::dataset::Dataset;
use crate::revision::History;
use crate::root::Names;
use crate::writer::Writer;
use crate::{Day, Error, MergeRules, Repository, Result, Revision, RevisionId, Snapshot};

/// The kind of a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergeKind {
    /// The branch already contained the other revision.
    UpToDate,
    /// The branch was an ancestor of the other revision, and moved to it.
    FastForward,
    /// A new revision joins the two.
    Merge,
}

/// What a merge or a pull did to the current branch.
#[derive(Debug, Clone)]
pub struct Merged {
    /// How it moved.
    pub kind: MergeKind,
    /// Its revision now.
    pub head: Snapshot,
    /// The revisions that were merged, newest first.
    pub arrivals: Vec<MergedRevision>,
    /// The days that had no commit before.
    pub new_days: Vec<Day>,
    /// The days whose rows have changed.
    pub changed_days: Vec<Day>,
    /// The removed days.
    pub removed_days: Vec<Day>,
    /// The tag that keeps its former revision, if the remote has dropped the history between.
    pub former_head: Option<String>,
    /// The day that was checked out, if it was removed. `HEAD` then follows the latest day again.
    pub lost_checkout: Option<Day>,
}

/// A revision that was merged into a branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MergedRevision {
    /// Its id.
    pub id: RevisionId,
    /// Whether it changed or removed days that its parent had, as opposed to only adding days.
    pub changes_past: bool,
}

pub(super) struct MergeInput<'a> {
    pub branch: String,
    /// All local revisions.
    pub history: &'a History,
    pub theirs: Option<RevisionId>,
    pub last_shared: Option<RevisionId>,
    pub names: Names,
    pub rules: &'a MergeRules<'a>,
    pub is_dry_run: bool,
}

/// How two histories are related.
enum Relation {
    Ahead,
    Behind,
    /// Behind, but the revisions in between were pruned.
    BehindGap(RevisionId),
    /// They have diverged from these merge bases. Unrelated histories have none.
    Diverged(Vec<RevisionId>),
}

impl Repository {
    /// Merges the revision `theirs` into the current branch. A conflict changes nothing.
    pub fn merge(&self, theirs: &Snapshot, rules: &MergeRules, message: &str) -> Result<Merged> {
        self.merge_or_preview(theirs, rules, message, false)
    }

    /// What [`Repository::merge`] would do, or its error. It needs no permission to write. The
    /// result's `head` has no revision id, unless it is one of the two sides.
    pub fn preview_merge(&self, theirs: &Snapshot, rules: &MergeRules) -> Result<Merged> {
        self.for_dry_run().merge_or_preview(theirs, rules, "", true)
    }

    fn merge_or_preview(
        &self,
        theirs: &Snapshot,
        rules: &MergeRules,
        message: &str,
        is_dry_run: bool,
    ) -> Result<Merged> {
        let writer = Writer::begin(self.packs())?.with_operation("merge");
        writer.root.scope.check_writable()?;
        let history = &History::load(self.packs(), writer.root.heads().chain(theirs.id()))?;
        let (branch, theirs, names) = (self.settings()?.branch, theirs.id(), Names::default());
        let input =
            MergeInput { branch, history, theirs, last_shared: None, names, rules, is_dry_run };
        self.merge_into_branch(writer, input, message)
    }

    pub(super) fn merge_into_branch(
        &self,
        mut writer: Writer,
        input: MergeInput,
        message: &str,
    ) -> Result<Merged> {
        let ours = writer.root.branches.get(&input.branch).copied();
        let before = Snapshot::load(self.packs(), ours)?.day_entries()?;
        let ancestries = [ours, input.theirs].map(|head| input.history.select_reachable(head));
        let graph = input.history.with_pruned(&writer.root);
        let relation = input.find_relation(ours, &ancestries, &graph)?;
        let MergeInput { branch, history, theirs, mut names, rules, is_dry_run, .. } = input;

        let (mut former_head, mut preview) = (None, None);
        if let Relation::BehindGap(id) = relation {
            names.tags.insert(former_head.insert(format_former_head_tag(id)).clone(), id);
        }
        let (kind, head) = match relation {
            Relation::Ahead => {
                if !names.is_empty() {
                    writer.change_root(|root| names.apply_to(root))?;
                }
                (MergeKind::UpToDate, ours)
            }
            Relation::Behind | Relation::BehindGap(_) if is_dry_run => {
                (MergeKind::FastForward, theirs)
            }
            Relation::Behind | Relation::BehindGap(_) => {
                names.branches.extend(theirs.map(|id| (branch, id)));
                writer.change_root(|root| names.apply_to(root))?;
                if ours.is_some() {
                    // The branch has moved, even if compaction fails. The next write retries it.
                    let _ = writer.merge_small_packs();
                }
                (MergeKind::FastForward, theirs)
            }
            Relation::Diverged(bases) => {
                let base = graph.load_merge_base(self.packs(), history, &bases)?;
                let theirs = Snapshot::load(self.packs(), theirs)?;
                let mut tx = self.begin_as(writer, branch)?;
                tx.merge_from_base(&base, &theirs, rules)?;
                if let Some(hook) = rules.after_merge {
                    hook(&tx, tx.base(), &theirs)?;
                }
                tx.add_parent(&theirs, names);
                if is_dry_run {
                    preview = Some(tx.snapshot()?);
                    (MergeKind::Merge, None)
                } else {
                    (MergeKind::Merge, tx.commit(message)?.revision)
                }
            }
        };

        let head = preview.map_or_else(|| Snapshot::load(self.packs(), head), Ok)?;
        let after = head.day_entries()?;
        let select_days =
            |entries: &[DayEntry],
             other: &[DayEntry],
             predicate: fn(&DayEntry, Option<&DayEntry>) -> bool| {
                let kept = entries
                    .iter()
                    .filter(|entry| predicate(entry, DayEntry::find(other, entry.day)));
                kept.map(|entry| entry.day).collect()
            };
        let mut merged_ids = ancestries[1].list_newest_first();
        merged_ids.retain(|&id| kind != MergeKind::UpToDate && !ancestries[0].contains(id));

        Ok(Merged {
            kind,
            head,
            arrivals: self.describe_merged_revisions(&merged_ids)?,
            new_days: select_days(&after, &before, |_, old| old.is_none()),
            changed_days: select_days(&after, &before, |new, old| {
                old.is_some_and(|old| old != new)
            }),
            removed_days: select_days(&before, &after, |_, new| new.is_none()),
            former_head,
            lost_checkout: if is_dry_run { None } else { self.clear_invalid_checkout()? },
        })
    }

    fn describe_merged_revisions(&self, ids: &[RevisionId]) -> Result<Vec<MergedRevision>> {
        let load = |id| -> Result<(Revision, u64)> {
            let revision = Revision::load(self.packs(), id)?;
            let (_, day_count) = Dataset::load_days(self.packs(), &revision.dataset)?;
            Ok((revision, day_count))
        };
        let revisions = ids.par_iter().map(|&id| Ok((id, load(id)?)));
        let revisions: FxHashMap<_, _> = revisions.collect::<Result<_>>()?;
        let count_days = |&id: &RevisionId| match revisions.get(&id) {
            Some(&(_, day_count)) => Ok(day_count),
            None => load(id).map(|(_, day_count)| day_count),
        };
        let describe = |&id: &RevisionId| {
            let (revision, day_count) = &revisions[&id];
            let changes_past = match revision.parents.first().map_or(Ok(0), count_days) {
                Err(Error::RevisionNotFetched { .. }) => true,
                old_count => revision.days_changed > day_count.saturating_sub(old_count?),
            };
            Ok(MergedRevision { id, changes_past })
        };
        ids.iter().map(describe).collect()
    }
}

/// The tag that keeps `id` reachable after its branch has moved across pruned revisions.
pub(super) fn format_former_head_tag(id: RevisionId) -> String {
    format!("before-{}", id.short())
}

impl MergeInput<'_> {
    /// Relates the two sides in `graph`, which has the pruned revisions too. `ancestries` are their
    /// stored histories.
    fn find_relation(
        &self,
        ours: Option<RevisionId>,
        ancestries: &[History; 2],
        graph: &History,
    ) -> Result<Relation> {
        let full_ancestries = [ours, self.theirs].map(|head| graph.select_reachable(head));
        match (self.classify_ancestries(ours, &full_ancestries)?, ours, self.theirs) {
            (Relation::Behind, _, Some(theirs)) if ancestries[1].is_empty() => {
                Err(Error::RevisionNotFetched { revision: theirs })
            }
            (Relation::Behind, Some(ours), _) if !ancestries[1].contains(ours) => {
                Ok(Relation::BehindGap(ours))
            }
            (Relation::Diverged(bases), Some(ours), Some(theirs))
                if !bases.iter().all(|&base| self.history.contains(base)) =>
            {
                match self.rules.allow_unrelated_histories {
                    true => self.classify_ancestries(Some(ours), ancestries),
                    false => Err(Error::IncompleteHistory { ours, theirs }),
                }
            }
            (relation, ..) => Ok(relation),
        }
    }

    fn classify_ancestries(
        &self,
        ours: Option<RevisionId>,
        [own, other]: &[History; 2],
    ) -> Result<Relation> {
        let Some(theirs) = self.theirs.filter(|&theirs| !own.descends_from(theirs)) else {
            return Ok(Relation::Ahead);
        };
        if other.is_empty() {
            return Err(Error::RevisionNotFetched { revision: theirs });
        }
        let Some(ours) = ours.filter(|&ours| !other.contains(ours)) else {
            return Ok(Relation::Behind);
        };
        let is_allowed = self.rules.allow_unrelated_histories;
        let is_shallow = !(own.find_boundary().is_empty() && other.find_boundary().is_empty());
        let last_shared = self.last_shared.filter(|&last| is_shallow && own.contains(last));
        let is_newer = |last| other.time(theirs) >= own.time(last);
        if other.list_newest_first().into_iter().any(|id| own.contains(id)) {
            // The remote may have pruned its path to the last shared revision, and kept an older
            // one.
            let known_ancestor =
                last_shared.filter(|&last| is_newer(last) && !other.find_boundary().is_empty());
            let bases = own.find_merge_bases(other, known_ancestor);
            return match bases.is_complete || is_allowed {
                true => Ok(Relation::Diverged(bases.ids)),
                false => Err(Error::IncompleteHistory { ours, theirs }),
            };
        }
        match last_shared {
            Some(last) if !is_newer(last) => Ok(Relation::Ahead),
            Some(last) if last == ours => Ok(Relation::BehindGap(ours)),
            Some(last) => Ok(Relation::Diverged(vec![last])),
            None if is_allowed => Ok(Relation::Diverged(Vec::new())),
            None if is_shallow => Err(Error::NoCommonAncestor),
            None => Err(Error::UnrelatedHistories { ours, theirs }),
        }
    }
}
