//! An immutable view of one revision.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use crate::commit::DayEntry;
use crate::dataset::{Dataset, days_tree};
use crate::objects::Packs;
use crate::{
    Ancestry, Commit, CommitId, Commits, Day, DayRange, Error, KeyFilter, Result, Revision,
    RevisionId, Table,
};

/// The dataset as one revision has it, unaffected by later writes. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Snapshot(Arc<Shared>, OverlayTables);

/// The tables given to [`Snapshot::with_tables`].
type OverlayTables = Option<Arc<[Table]>>;

#[derive(Debug)]
struct Shared {
    packs: Arc<Packs>,
    revision: Option<(RevisionId, Revision)>,
    dataset: Dataset,
    commits: OnceLock<Vec<Commit>>,
    /// No revision id covers the station index, so where addresses are checked it is used only for
    /// a revision that the root file itself names.
    uses_index: bool,
}

impl Snapshot {
    /// The revision `id`, or the empty state before the first.
    pub(crate) fn load(packs: &Arc<Packs>, id: Option<RevisionId>) -> Result<Snapshot> {
        let Some(id) = id else { return Ok(Snapshot::new(packs, None, Dataset::default())) };
        let revision = Revision::load(packs, id)?;
        let dataset = Dataset::load(packs, &revision.dataset)?;
        Ok(Snapshot::new(packs, Some((id, revision)), dataset))
    }

    pub(crate) fn new(
        packs: &Arc<Packs>,
        revision: Option<(RevisionId, Revision)>,
        dataset: Dataset,
    ) -> Snapshot {
        let shared = Shared {
            packs: packs.clone(),
            revision,
            dataset,
            commits: OnceLock::new(),
            uses_index: !packs.checks_addresses(),
        };
        Snapshot(Arc::new(shared), None)
    }

    /// The same revision, in which a lookup by name finds `tables` first. [`Snapshot::tables`]
    /// still lists the stored ones.
    pub fn with_tables(&self, tables: impl IntoIterator<Item = Table>) -> Snapshot {
        let tables = tables.into_iter().chain(self.iter_overlay_tables().cloned());
        Snapshot(self.0.clone(), Some(tables.collect()))
    }

    /// The tables given to [`Snapshot::with_tables`].
    pub fn iter_overlay_tables(&self) -> impl Iterator<Item = &Table> {
        self.1.iter().flat_map(|tables| tables.iter())
    }

    /// Like [`Snapshot::load`], for the revision of a branch or a tag.
    pub(crate) fn load_named(packs: &Arc<Packs>, id: Option<RevisionId>) -> Result<Snapshot> {
        let mut snapshot = Snapshot::load(packs, id)?;
        Arc::get_mut(&mut snapshot.0).expect("it has no clone yet").uses_index = true;
        Ok(snapshot)
    }

    pub(crate) fn packs(&self) -> &Arc<Packs> {
        &self.0.packs
    }

    pub(crate) fn dataset(&self) -> &Dataset {
        &self.0.dataset
    }

    /// The revision's id. There is none before the first revision, or within a transaction.
    pub fn id(&self) -> Option<RevisionId> {
        self.0.revision.as_ref().map(|(id, _)| *id)
    }

    /// The revision's author, time and message.
    pub fn revision(&self) -> Option<&Revision> {
        self.0.revision.as_ref().map(|(_, revision)| revision)
    }

    /// This revision and its ancestors, newest first.
    pub fn ancestry(&self) -> Ancestry<'_> {
        Ancestry::new(&self.0.packs, self.id())
    }

    /// The state before this revision: its first parent, or the empty state.
    pub fn parent(&self) -> Result<Snapshot> {
        let parent = self.revision().and_then(|revision| revision.parents.first());
        Snapshot::load(&self.0.packs, parent.copied())
    }

    /// Every table, by name. A partial clone returns only those in its scope.
    pub fn tables(&self) -> Vec<Table> {
        let tables = self
            .dataset()
            .tables
            .values()
            .map(|state| Table::open(&self.0.packs, state, self.0.uses_index));
        tables.filter(Table::is_local).collect()
    }

    /// The table called `name`, in any letter case, if there is one.
    pub fn find_table(&self, name: &str) -> Option<Table> {
        let name = name.to_lowercase();
        if let Some(table) = self.iter_overlay_tables().find(|table| table.name() == name) {
            return Some(table.clone());
        }
        let state = self.dataset().tables.get(&name)?;
        Some(Table::open(&self.0.packs, state, self.0.uses_index))
    }

    /// The table called `name`, or an error with the nearest names.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.find_table(name).ok_or_else(|| {
            let mut names = BTreeSet::from_iter(self.dataset().tables.keys().map(String::as_str));
            names.extend(self.iter_overlay_tables().map(Table::name));
            Error::unknown("table", name, names)
        })
    }

    /// The first and the last day with rows.
    pub fn span(&self) -> Option<DayRange> {
        self.dataset().tables.values().filter_map(|table| table.days).reduce(DayRange::cover)
    }

    /// The number of days with rows, which is the number of commits.
    pub fn day_count(&self) -> u64 {
        self.dataset().day_count
    }

    /// The last day and its commit.
    pub fn head(&self) -> Result<Option<(Day, CommitId)>> {
        match self.revision() {
            Some(revision) => Ok(revision.head),
            None => Ok(self.commits(DayRange::ALL)?.last().map(|commit| (commit.day, commit.id))),
        }
    }

    /// The commits of some days, oldest first. The first call folds the ids of all days.
    pub fn commits(&self, days: DayRange) -> Result<&[Commit]> {
        let commits = match self.0.commits.get() {
            Some(commits) => commits,
            None => {
                let commits = self.iter_commits().into_all()?;
                self.0.commits.get_or_init(|| commits)
            }
        };
        let commits = &commits[commits.partition_point(|commit| commit.day < days.from)..];
        Ok(&commits[..commits.partition_point(|commit| commit.day <= days.to)])
    }

    /// A lazy iterator over the commits, oldest first.
    pub fn iter_commits(&self) -> Commits {
        Commits::new(&days_tree(&self.0.packs), self.dataset().days.as_ref())
    }

    /// Every day with its digest, oldest first.
    pub(crate) fn day_entries(&self) -> Result<Vec<DayEntry>> {
        DayEntry::read_overlapping(
            &days_tree(&self.0.packs),
            self.dataset().days.as_ref(),
            KeyFilter::all(),
        )
    }

    /// The days with rows, oldest first. Unlike [`Snapshot::commits`], this reads no other days.
    pub fn days(&self, days: DayRange) -> Result<Vec<Day>> {
        let tree = days_tree(&self.0.packs);
        let mut found = Vec::new();
        for leaf in tree.leaves(self.dataset().days.as_ref(), KeyFilter::days(days)) {
            let leaf = leaf?;
            found.extend(
                (0..leaf.len()).map(|entry| leaf.day(entry)).filter(|&day| days.contains(day)),
            );
        }
        Ok(found)
    }

    /// Returns `day` if it has a commit. Otherwise the error names the nearest days that do.
    pub fn check_day(&self, day: Day) -> Result<Day> {
        if !self.days(DayRange::only(day))?.is_empty() {
            return Ok(day);
        }
        let days = self.days(DayRange::ALL)?;
        let (before, after) = days.split_at(days.partition_point(|&other| other < day));
        Err(Error::NoCommit { day, before: before.last().copied(), after: after.first().copied() })
    }
}
