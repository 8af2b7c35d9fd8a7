//! Recomputing lost timelines and days trees.
//!
//! Candidates are written to a temporary pack. An object is only ever read by its address, so a
//! wrong candidate is never used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::history::Revisions;
use super::sources::Sources;
use super::survey::{Gap, GapKind, Survey};
use crate::commit::DayEntry;
use crate::dataset::{Dataset, TableState, days_tree};
use crate::error::ignore_corruption;
use crate::node::{Link, Node, Subtree};
use crate::objects::Packs;
use crate::root::Root;
use crate::table::{Digester, with_days};
use crate::tree::PackWriter;
use crate::{Address, ColumnVector, Day, DayRange, Result, RevisionId, Rows, Snapshot, Table};

/// The entries of a daily table's timeline, except those under lost nodes.
pub(super) fn read_day_entries(table: &Table) -> Result<BTreeMap<Day, Subtree>> {
    let (mut entries, mut stack) = (BTreeMap::new(), Vec::from_iter(table.root().cloned()));
    while let Some(link) = stack.pop() {
        let Some(node) = ignore_corruption(table.timeline().load(&link))? else { continue };
        match node.level {
            0 => entries.extend((0..node.len()).map(|i| (node.day(i), node.subtree(i, 1)))),
            _ => stack.extend(node.links),
        }
    }
    Ok(entries)
}

/// `table` with its days in `ranges` taken from `donor`, or removed. `ranges` must ascend.
fn replace_days(
    table: &Table,
    ranges: &[DayRange],
    donor: Option<&Table>,
    is_plausible: impl Fn(Day) -> bool,
) -> Result<TableState> {
    let is_replaced = |day: Day| {
        let range = ranges.get(ranges.partition_point(|range| range.to < day));
        range.is_some_and(|range| range.contains(day))
    };
    let kept = read_day_entries(table)?.into_iter().filter(|(day, _)| !is_replaced(*day));
    let donated = donor.map(read_day_entries).transpose()?.into_iter().flatten();
    let donated = donated.filter(|(day, _)| is_replaced(*day) && is_plausible(*day));
    with_days(&table.emptied(), &kept.chain(donated).map(|(day, tree)| (day, Some(tree))).collect())
}

/// The table of `dataset` that has the name, kind and schema of `table`.
fn find_counterpart(packs: &Arc<Packs>, dataset: &Dataset, table: &Table) -> Option<Table> {
    let other = Table::new(packs, dataset.tables.get(table.name())?);
    ((other.cadence(), other.schema()) == (table.cadence(), table.schema())).then_some(other)
}

/// `dataset` with each of its `gaps` filled from `donor` or left out, and a new days tree.
pub(super) fn fill_gaps(
    packs: &Arc<Packs>,
    dataset: &Dataset,
    gaps: &[Gap],
    donor: Option<&Dataset>,
) -> Result<Dataset> {
    let mut filled = dataset.clone();
    for (name, state) in &mut filled.tables {
        let gaps = Vec::from_iter(gaps.iter().filter(|gap| gap.table.as_ref() == Some(name)));
        if gaps.is_empty() {
            continue;
        }
        let table = Table::new(packs, state);
        let donor = donor.and_then(|donor| find_counterpart(packs, donor, &table));
        *state = if table.is_daily() {
            let ranges = Vec::from_iter(gaps.iter().filter_map(|gap| gap.days));
            Arc::new(replace_days(&table, &ranges, donor.as_ref(), |_| true)?)
        } else {
            donor.unwrap_or_else(|| table.emptied()).state().clone()
        };
    }
    let mut tables = Vec::from_iter(filled.tables.values().map(|state| Table::new(packs, state)));
    tables.retain(Table::is_daily);
    let mut days = BTreeSet::new();
    for table in &tables {
        days.extend(read_day_entries(table)?.into_keys());
    }
    let entries = Digester::default().compute_entries(packs, &filled, &Vec::from_iter(days))?;
    let entries = Node::leaf(DayEntry::to_rows(&entries));
    let no_removals = Rows::new(vec![ColumnVector::numbers(Vec::new())]);
    let (root, _) = days_tree(packs).edit(None, entries, &no_removals)?;
    filled.day_count = root.as_ref().map_or(0, Subtree::rows);
    filled.days = root.map(|root| root.link);
    Ok(filled)
}

/// Adds recomputed nodes to `sources`, and returns the survey that results. `staged` are the
/// datasets that imports have supplied.
pub(super) fn reconstruct_nodes(
    sources: &mut Sources,
    root: &Root,
    revisions: &Revisions,
    staged: &[Address],
) -> Result<Survey> {
    let mut survey = Survey::run(&sources.open_all(root), revisions)?;
    // A partial clone lacks the entries from which its nodes could be computed.
    if !root.scope.is_whole() {
        return Ok(survey);
    }
    for write_candidates in [Reconstruction::write_timelines, Reconstruction::write_days_tree] {
        if survey.gaps.is_empty() {
            break;
        }
        let packs = sources.open_all(root);
        let mut work = Reconstruction { packs, revisions, staged, attempted: BTreeSet::new() };
        sources.add_computed(|writer| {
            let mut readable = survey.gaps.iter().filter(|(_, g)| g[0].kind != GapKind::Record);
            readable.try_for_each(|(&id, gaps)| write_candidates(&mut work, writer, id, gaps))
        })?;
        survey = Survey::run(&sources.open_all(root), revisions)?;
    }
    Ok(survey)
}

struct Reconstruction<'a> {
    packs: Arc<Packs>,
    revisions: &'a Revisions,
    staged: &'a [Address],
    /// Many revisions share a lost node, and one attempt for each bounds the work.
    attempted: BTreeSet<Address>,
}

impl Reconstruction<'_> {
    /// Tries the entries of the staged datasets, the heads, and the adjacent revisions.
    fn write_timelines(&mut self, writer: &PackWriter, id: RevisionId, gaps: &[Gap]) -> Result<()> {
        let (packs, revisions) = (&self.packs, self.revisions);
        let snapshot = Snapshot::load(packs, Some(id))?;
        for table in snapshot.tables() {
            let is_own = |gap: &&Gap| gap.table.as_deref() == Some(table.name());
            let lost = Vec::from_iter(gaps.iter().filter(is_own).filter(|gap| gap.is_timeline()));
            if lost.iter().filter(|gap| self.attempted.insert(gap.address)).count() == 0 {
                continue;
            }
            let ranges = Vec::from_iter(lost.iter().filter_map(|gap| gap.days));
            let commits = ignore_corruption(snapshot.day_entries())?;
            let has_commit =
                |day| commits.as_ref().is_none_or(|c| DayEntry::find(c, day).is_some());
            let heads = BTreeSet::from_iter(packs.root().branches.values().copied());
            let related = revisions.iter().filter(|(other, revision)| {
                heads.contains(other)
                    || revision.parents.contains(&id)
                    || revisions[&id].parents.contains(other)
            });
            for address in related.map(|(_, revision)| &revision.dataset).chain(self.staged) {
                let donor = ignore_corruption(Dataset::load(packs, address))?;
                let donor = donor.and_then(|donor| find_counterpart(packs, &donor, &table));
                let Some(donor) = donor else { continue };
                let candidate = replace_days(&table, &ranges, Some(&donor), has_commit)?.root;
                candidate.iter().try_for_each(|root| writer.put_version(table.timeline(), root))?;
            }
        }
        Ok(())
    }

    fn write_days_tree(&mut self, writer: &PackWriter, id: RevisionId, gaps: &[Gap]) -> Result<()> {
        if gaps[0].kind != GapKind::DaysTree || gaps.iter().any(Gap::is_timeline) {
            return Ok(());
        }
        let dataset = Dataset::load(&self.packs, &self.revisions[&id].dataset)?;
        let tree = days_tree(&self.packs);
        let is_written = |link: &Link| writer.find(&link.address()).is_some();
        if dataset.days.as_ref().is_some_and(is_written) {
            return Ok(());
        }
        let days = fill_gaps(&self.packs, &dataset, &[], None)?.days;
        days.iter().try_for_each(|root| writer.put_version(&tree, root))
    }
}
