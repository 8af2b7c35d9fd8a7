//! Finding the objects that revisions need and no source has. No leaf of rows is read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::Revisions;
use crate::dataset::{Dataset, days_tree};
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::{Location, LookupHint, Prefix, prefix};
use crate::root::{Contents, Root};
use crate::tree::Tree;
use crate::{Address, DayRange, Error, Loss, LossKind, PackId, Result, RevisionId, Table};

/// A part of a revision that cannot be read.
#[derive(Debug, Clone)]
pub(super) struct Gap {
    pub kind: GapKind,
    /// The root of the subtree that is lost or incomplete, or the lost record.
    pub address: Address,
    pub table: Option<String>,
    pub days: Option<DayRange>,
    /// Whether the link to it has a hint. Links out of a partial clone's scope have none.
    pub has_hint: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum GapKind {
    /// A revision or dataset record.
    Record,
    DaysTree,
    TimelineRoot,
    TimelineNode,
    /// The rows of one day, or of a reference table.
    Rows,
}

impl Gap {
    fn new(kind: GapKind, link: &Link, table: Option<&Table>, days: Option<DayRange>) -> Gap {
        let has_hint = matches!(link, Link::Stored { hint: Some(_), .. });
        let table = table.map(|table| table.name().to_owned());
        Gap { kind, address: link.address(), table, days, has_hint }
    }

    fn for_record(address: Address) -> Gap {
        Gap { kind: GapKind::Record, address, table: None, days: None, has_hint: false }
    }

    pub fn is_timeline(&self) -> bool {
        matches!(self.kind, GapKind::TimelineRoot | GapKind::TimelineNode)
    }
}

pub(super) struct Survey {
    packs: Arc<Packs>,
    /// Whether each visited subtree of rows or days is complete, and each complete timeline node.
    completeness: FxHashMap<Prefix, bool>,
    pub lost_objects: FxHashSet<Prefix>,
    /// The number of needed objects located in each pack.
    pub object_counts: FxHashMap<PackId, u64>,
    /// The revisions that are incomplete.
    pub gaps: BTreeMap<RevisionId, Vec<Gap>>,
}

impl Survey {
    pub fn new(packs: &Arc<Packs>) -> Survey {
        let (completeness, lost_objects, object_counts, gaps) = Default::default();
        Survey { packs: packs.clone(), completeness, lost_objects, object_counts, gaps }
    }

    /// Surveys `revisions`, and the heads of the root file, which may be lost themselves.
    pub fn run(packs: &Arc<Packs>, revisions: &Revisions) -> Result<Survey> {
        let mut survey = Survey::new(packs);
        for id in BTreeSet::from_iter(revisions.keys().copied().chain(packs.root().heads())) {
            let address = Address(id.0);
            let is_found = survey.locate_object(&address, None, &LookupHint::default())?;
            let gaps = match revisions.get(&id).filter(|_| is_found) {
                Some(revision) => survey.find_gaps(&revision.dataset)?,
                None => vec![Gap::for_record(address)],
            };
            survey.gaps.extend((!gaps.is_empty()).then_some((id, gaps)));
        }
        Ok(survey)
    }

    /// The gaps of the dataset at `address`. Those of one table ascend by day.
    pub fn find_gaps(&mut self, address: &Address) -> Result<Vec<Gap>> {
        if !self.locate_object(address, None, &LookupHint::default())? {
            return Ok(vec![Gap::for_record(*address)]);
        }
        let (dataset, mut gaps) = (Dataset::load(&self.packs, address)?, Vec::new());
        if let Some(root) = &dataset.days
            && !self.check_tree(&days_tree(&self.packs), root)?
        {
            gaps.push(Gap::new(GapKind::DaysTree, root, None, None));
        }
        for state in dataset.tables.values() {
            let table = Table::new(&self.packs, state);
            let Some(root) = table.root().filter(|_| table.is_local()) else { continue };
            if table.is_daily() {
                let days = table.span().unwrap_or_default();
                self.check_timeline(&table, root, GapKind::TimelineRoot, days, &mut gaps)?;
            } else if !self.check_tree(table.rows_tree(), root)? {
                gaps.push(Gap::new(GapKind::Rows, root, Some(&table), None));
            }
        }
        Ok(gaps)
    }

    fn locate_object(
        &mut self,
        address: &Address,
        hint: Option<Location>,
        lookup: &LookupHint,
    ) -> Result<bool> {
        if self.lost_objects.contains(&prefix(address)) {
            return Ok(false);
        }
        match self.packs.locate(address, hint, lookup) {
            Ok(location) => *self.object_counts.entry(location.pack).or_default() += 1,
            Err(Error::Missing { .. }) => return Ok(!self.lost_objects.insert(prefix(address))),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Whether a subtree of rows or days is complete.
    fn check_tree(&mut self, tree: &Tree, link: &Link) -> Result<bool> {
        let Link::Stored { address, level, hint } = link else { return Ok(true) };
        if let Some(&is_complete) = self.completeness.get(&prefix(address)) {
            return Ok(is_complete);
        }
        let mut is_complete = self.locate_object(address, *hint, tree.lookup())?;
        if is_complete && *level > 0 {
            for child in &tree.load(link)?.links {
                is_complete &= self.check_tree(tree, child)?;
            }
        }
        self.completeness.insert(prefix(address), is_complete);
        Ok(is_complete)
    }

    /// Appends the gaps under a timeline node that covers `days`.
    fn check_timeline(
        &mut self,
        table: &Table,
        link: &Link,
        kind: GapKind,
        days: DayRange,
        gaps: &mut Vec<Gap>,
    ) -> Result<()> {
        let Link::Stored { address, hint, .. } = link else { return Ok(()) };
        if self.completeness.contains_key(&prefix(address)) {
            return Ok(());
        }
        if !self.locate_object(address, *hint, table.timeline().lookup())? {
            gaps.push(Gap::new(kind, link, Some(table), Some(days)));
            return Ok(());
        }
        let (node, gap_count) = (table.timeline().load(link)?, gaps.len());
        for entry in node.entries_during(self.packs.root().scope.days) {
            let (child, to) = (&node.links[entry], node.day(entry));
            if node.level > 0 {
                let from = entry.checked_sub(1).map_or(days.from, |last| node.day(last).plus(1));
                let days = DayRange { from, to };
                self.check_timeline(table, child, GapKind::TimelineNode, days, gaps)?;
            } else if !self.check_tree(&table.rows_tree().with_days(DayRange::only(to)), child)? {
                gaps.push(Gap::new(GapKind::Rows, child, Some(table), Some(DayRange::only(to))));
            }
        }
        if gaps.len() == gap_count {
            self.completeness.insert(prefix(address), true);
        }
        Ok(())
    }

    /// The gaps grouped by table and days, with those of named revisions first. A range of older
    /// revisions that lies within a range of a newer one is reported with that one.
    pub fn list_losses(&self, root: &Root, revisions: &Revisions, packs: &[Contents]) -> Vec<Loss> {
        let mut ids = Vec::from_iter(self.gaps.keys().copied());
        ids.sort_by_key(|id| std::cmp::Reverse(revisions.get(id).map_or(i64::MAX, |r| r.time)));
        let mut losses = Vec::<Loss>::new();
        for id in ids {
            let names = root.branches.iter().chain(&root.tags).filter(|(_, head)| **head == id);
            let names = Vec::from_iter(names.map(|(name, _)| name.clone()));
            for mut loss in convert_gaps(id, &self.gaps[&id], packs) {
                let includes = |known: &&mut Loss| {
                    let is_within = |(outer, inner): (DayRange, DayRange)| {
                        outer == inner || names.is_empty() && outer.intersect(inner) == inner
                    };
                    loss.kind != LossKind::Revision
                        && (known.kind, &known.tables) == (loss.kind, &loss.tables)
                        && known.days.zip(loss.days).is_none_or(is_within)
                };
                if let Some(known) = losses.iter_mut().find(includes) {
                    known
                        .revisions
                        .extend(Some(id).filter(|id| known.revisions.last() != Some(id)));
                    known.names.extend_from_slice(&names);
                } else {
                    loss.names.clone_from(&names);
                    losses.push(loss);
                }
            }
        }
        losses.sort_by_key(|loss| loss.names.is_empty());
        losses
    }
}

/// The losses of one revision, with adjacent days joined.
fn convert_gaps(id: RevisionId, gaps: &[Gap], packs: &[Contents]) -> Vec<Loss> {
    let mut losses = Vec::<Loss>::new();
    for gap in gaps {
        let kind = match gap.kind {
            GapKind::Record => return vec![describe_lost_revision(id, packs)],
            // The days tree is recomputed once the tables are complete.
            GapKind::DaysTree if gaps.len() > 1 => continue,
            GapKind::DaysTree => LossKind::Commits,
            _ => LossKind::Rows,
        };
        let tables = Vec::from_iter(gap.table.clone());
        if let Some(Loss { days: Some(last), .. }) =
            losses.last_mut().filter(|l| l.tables == tables)
            && let Some(days) = gap.days.filter(|days| days.from == last.to.plus(1))
        {
            last.to = days.to;
        } else {
            let (days, revisions, names) = (gap.days, vec![id], Vec::new());
            losses.push(Loss { kind, tables, days, revisions, names });
        }
    }
    losses
}

pub(super) fn describe_lost_revision(id: RevisionId, packs: &[Contents]) -> Loss {
    let tables = BTreeSet::from_iter(packs.iter().flat_map(|pack| pack.tables.iter().cloned()));
    Loss {
        kind: LossKind::Revision,
        tables: Vec::from_iter(tables),
        days: packs.iter().filter_map(|pack| pack.days).reduce(DayRange::cover),
        revisions: Vec::from_iter(Some(id).filter(|&id| id != super::history::UNKNOWN_REVISION)),
        names: Vec::new(),
    }
}
