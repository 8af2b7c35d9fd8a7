//! Finding the days on which an index file has the same rows as a table.

use rustc_hash::FxHashMap;

use crate::bytes::encode_record;
use crate::objects::Packs;
use crate::root::IndexFile;
use crate::{Address, DayRange, Result, Table};

const TAG: u8 = b'C';

/// A leaf of a timeline. Its address determines all rows of its days.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimelineLeaf {
    pub address: Address,
    /// From the day after the previous leaf.
    pub days: DayRange,
    pub row_count: u64,
}

/// The address and days of each timeline leaf that a file was built from.
pub(super) type Coverage = Vec<(Address, DayRange)>;

pub(super) fn encode_coverage(leaves: &[TimelineLeaf]) -> Vec<u8> {
    encode_record(TAG, &Coverage::from_iter(leaves.iter().map(|leaf| (leaf.address, leaf.days))))
}

impl IndexFile {
    /// `packs` is this file, opened.
    pub(super) fn read_coverage(&self, packs: &Packs) -> Result<Coverage> {
        packs.record(TAG, &self.coverage)
    }
}

/// Reads only the timeline's branches. A timeline of one leaf gives none.
pub(super) fn list_timeline_leaves(table: &Table) -> Result<Vec<TimelineLeaf>> {
    let (Some(root), Some(span)) = (table.root(), table.span()) else { return Ok(Vec::new()) };
    let (mut links, mut branches) = (vec![root.clone()], Vec::new());
    for _ in 0..root.level() {
        branches = table.timeline().load_all(&links)?;
        links = branches.iter().flat_map(|branch| branch.links.clone()).collect();
    }
    let mut leaves = Vec::<TimelineLeaf>::new();
    for branch in &branches {
        for (entry, link) in branch.links.iter().enumerate() {
            let from = leaves.last().map_or(span.from, |previous| previous.days.to.plus(1));
            let days = DayRange { from, to: branch.day(entry) };
            let row_count = branch.subtree(entry, 1).rows();
            leaves.push(TimelineLeaf { address: link.address(), days, row_count });
        }
    }
    Ok(leaves)
}

/// For each of `leaves`: the index of the last of `coverages` that has it, and the days on which
/// both timelines have only that leaf's rows.
pub(super) fn match_leaves(
    leaves: &[TimelineLeaf],
    coverages: &[Coverage],
) -> Vec<Option<(usize, DayRange)>> {
    let mut indexed = FxHashMap::default();
    for (file, coverage) in coverages.iter().enumerate() {
        indexed.extend(coverage.iter().map(|&(address, days)| (address, (file, days))));
    }
    let find = |leaf: &TimelineLeaf| {
        indexed.get(&leaf.address).map(|&(file, days)| (file, days.intersect(leaf.days)))
    };
    leaves.iter().map(find).collect()
}
