//! Deriving the content of a root file from the packs.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::history::{Revisions, find_heads};
use super::reconstruct::read_day_entries;
use super::survey::{Gap, GapKind, Survey};
use crate::codec::{Codec, Object};
use crate::dataset::Dataset;
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::{Pack, Prefix, prefix};
use crate::{Address, Day, DayRange, Result, Revision, RevisionId, Scope, Snapshot};

/// The records of one pack, and its references to other packs.
#[derive(Default)]
pub(super) struct PackSummary {
    pub revisions: Revisions,
    pub tables: BTreeSet<String>,
    pub datasets: Vec<Address>,
    external_references: FxHashSet<Prefix>,
}

impl PackSummary {
    /// `packs` must include `pack`.
    pub fn read(packs: &Packs, pack: &Pack) -> Result<PackSummary> {
        let mut entries = Vec::new();
        pack.visit_entries(|prefix, location| entries.push((*prefix, location)))?;
        entries.sort_unstable_by_key(|(_, location)| location.offset);
        let mut summary = PackSummary::default();
        for (prefix, location) in &entries {
            let bytes = pack.read(location.offset, location.len as usize)?;
            let chunk = pack.chunk(&Address::from_prefix(prefix), location.offset, &bytes)?;
            if matches!(chunk.codec(), Ok(Codec::Record | Codec::Branch)) {
                summary.add_object(packs, &Object::decode(packs.models(), chunk)?)?;
            }
        }
        entries.iter().for_each(|(prefix, _)| _ = summary.external_references.remove(prefix));
        Ok(summary)
    }

    pub fn read_all(packs: &Packs, selected: &[Arc<Pack>]) -> Result<Vec<PackSummary>> {
        selected.par_iter().map(|pack| PackSummary::read(packs, pack)).collect()
    }

    fn add_object(&mut self, packs: &Packs, object: &Object) -> Result<()> {
        let references: Vec<Address> = match object {
            Object::Node(node) => {
                let stored = node.links.iter().filter(|link| matches!(link, Link::Stored { .. }));
                stored.map(Link::address).collect()
            }
            Object::Record(bytes) if Revision::is_tagged(bytes) => {
                let id = RevisionId(object.compute_address().0);
                let revision = Revision::load(packs, id)?;
                let parents = revision.parents.iter().map(|parent| Address(parent.0));
                let references = parents.chain([revision.dataset]).collect();
                self.revisions.insert(id, revision);
                references
            }
            Object::Record(_) => {
                let address = object.compute_address();
                let dataset = Dataset::load(packs, &address)?;
                self.datasets.push(address);
                self.tables.extend(dataset.tables.keys().cloned());
                dataset.iter_roots().map(Link::address).collect()
            }
        };
        self.external_references.extend(references.iter().map(prefix));
        Ok(())
    }
}

pub(super) fn collect_revisions<'a>(
    summaries: impl IntoIterator<Item = &'a PackSummary>,
) -> Revisions {
    summaries.into_iter().flat_map(|summary| summary.revisions.clone()).collect()
}

/// The indexes of `packs` in an order in which none refers to a later one, if there is one.
/// Merging packs deletes objects unless the root file lists them in such an order.
pub(super) fn sort_packs(
    packs: &[Arc<Pack>],
    summaries: &[PackSummary],
) -> Result<Option<Vec<usize>>> {
    let references = summaries.iter().flat_map(|summary| &summary.external_references);
    let mut locations = FxHashMap::from_iter(references.map(|prefix| (*prefix, Vec::new())));
    for (index, pack) in packs.iter().enumerate() {
        pack.visit_entries(|prefix, _| {
            locations.get_mut(prefix).into_iter().for_each(|list| list.push(index))
        })?;
    }
    // Of the packs that contain a referenced object, one must come earlier.
    let list_requirements = |summary: &PackSummary| {
        let lists = summary.external_references.iter().map(|prefix| &locations[prefix]);
        BTreeSet::from_iter(lists.filter(|list| !list.is_empty()))
    };
    let requirements = Vec::from_iter(summaries.iter().map(list_requirements));
    let mut pending = Vec::from_iter(0..packs.len());
    pending.sort_by_cached_key(|&index| summaries[index].revisions.values().map(|r| r.time).max());
    let (mut order, mut is_sorted) = (Vec::new(), vec![false; packs.len()]);
    while let Some(position) = pending.iter().position(|&index| {
        requirements[index].iter().all(|list| list.iter().any(|&other| is_sorted[other]))
    }) {
        let index = pending.remove(position);
        is_sorted[index] = true;
        order.push(index);
    }
    Ok(pending.is_empty().then_some(order))
}

/// The widest scope that a partial clone with these packs can have had.
///
/// A link out of scope has no hint, whereas a link into a lost pack has one. Timeline roots never
/// have one, so they count only in what is evidently a clone, and if nothing indicates a loss.
pub(super) fn infer_scope(
    packs: &Arc<Packs>,
    revisions: &Revisions,
    has_remote: bool,
    has_corrupted_pack: bool,
) -> Result<Scope> {
    let survey = Survey::run(packs, revisions)?;
    let gaps = || survey.gaps.values().flatten();
    let is_loss_evident =
        has_corrupted_pack || gaps().any(|gap| gap.has_hint || gap.days.is_none());
    let mut scope = Scope::default();
    let Some(&newest) = find_heads(revisions).first() else { return Ok(scope) };
    if survey.gaps.get(&newest).is_none_or(|gaps| gaps[0].kind == GapKind::Record) {
        return Ok(scope);
    }
    let is_below_root = |gap: &Gap| gap.days.is_some() && gap.kind != GapKind::TimelineRoot;
    if !has_remote && !gaps().any(|gap| is_below_root(gap) && !gap.has_hint) {
        return Ok(scope);
    }
    let mut tables = Snapshot::load(packs, Some(newest))?.tables();
    tables.retain(|table| table.is_daily());
    let absent_tables = gaps().filter(|gap| gap.kind == GapKind::TimelineRoot && !is_loss_evident);
    let absent_tables = BTreeSet::from_iter(absent_tables.filter_map(|gap| gap.table.as_deref()));
    if !absent_tables.is_empty() {
        tables.retain(|table| !absent_tables.contains(table.name()));
        scope.tables = Some(tables.iter().map(|table| table.name().to_owned()).collect());
    }

    let excluded = gaps().filter(|gap| is_below_root(gap) && !gap.has_hint);
    // A timeline node is in scope if the key before it is.
    let mut excluded = Vec::from_iter(excluded.filter_map(|gap| {
        gap.days.map(|days| (days.from.plus(-i32::from(gap.is_timeline())), days.to))
    }));
    excluded.sort_unstable();
    let (mut candidates, mut from) = (Vec::new(), Day::MIN);
    for (first, last) in excluded {
        candidates.push(DayRange { from, to: first.plus(-1) });
        from = from.max(last.plus(1));
    }
    candidates.push(DayRange { from, to: Day::MAX });
    let mut days = Vec::new();
    for table in &tables {
        days.extend(read_day_entries(table)?.into_keys());
    }
    days.sort_unstable();
    candidates.retain(|range| !range.is_empty());
    let count_days = |range: &DayRange| {
        days.partition_point(|&day| day <= range.to) - days.partition_point(|&day| day < range.from)
    };
    scope.days = candidates.into_iter().max_by_key(count_days).unwrap_or_default();
    Ok(scope)
}
