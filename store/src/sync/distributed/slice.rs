//! The part of a snapshot that a worker needs to edit some days.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{PackRanges, SerializedDayEntry};
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::Location;
use crate::storage::Storage;
use crate::sync::copy_pack;
use crate::tree::Tree;
use crate::{
    CORRECTIONS, Cadence, Day, DayRange, KeyFilter, PackId, Result, Row, Schema, Table, Transaction,
};

/// Nodes this close are fetched together.
const MAX_GAP_BYTES: u64 = 256 << 10;

/// Every table's schema, and the source's rows of some tables on some days.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SnapshotSlice {
    /// Whether the repository is in a bucket, so that packs for it need a nonce.
    pub(super) is_remote: bool,
    pub(super) packs: Vec<PackRanges>,
    pub(super) tables: BTreeMap<String, TableSlice>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct TableSlice {
    pub cadence: Cadence,
    pub schema: Schema,
    pub days: BTreeMap<Day, DaySlice>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct DaySlice {
    /// With its corrections.
    pub stored: Option<SerializedDayEntry>,
    /// What the source has under each corrected key.
    pub source_rows: Vec<(Row, Option<Row>)>,
}

impl Transaction {
    /// What the daily tables among `tables` had on `days` when the transaction began. The packs
    /// with those rows are copied to `shared`, unless they are there.
    pub fn slice_snapshot(
        &self,
        tables: &[Table],
        days: DayRange,
        shared: &dyn Storage,
    ) -> Result<SnapshotSlice> {
        let is_remote = self.packs().storage().is_remote();
        let mut slice = SnapshotSlice { is_remote, ..SnapshotSlice::default() };
        let mut locations = Vec::new();
        for table in self.base().tables().iter().filter(|table| table.name() != CORRECTIONS) {
            let is_requested = table.is_daily()
                && !days.is_empty()
                && tables.iter().any(|requested| requested.name() == table.name());
            let days = if is_requested {
                self.slice_days(table, days, &mut locations)?
            } else {
                [].into()
            };
            let (cadence, schema) = (table.cadence(), table.schema().clone());
            slice.tables.insert(table.name().to_owned(), TableSlice { cadence, schema, days });
        }

        let (root, mut ranges) = (self.packs().root(), group_ranges_by_pack(locations));
        let mut packs = self.packs().all();
        packs.retain(|pack| {
            let requested = ranges.remove(&pack.id()).map(|runs| (root.contents(&pack.info), runs));
            requested.map(|requested| slice.packs.push(requested)).is_some()
        });
        if !packs.is_empty() {
            let present = shared.list().map_err(shared.wrap_error(""))?;
            packs.retain(|pack| !present.contains(&(pack.id().file_name(), pack.info.size)));
            packs.par_iter().try_for_each(|pack| copy_pack(pack, shared, &()))?;
        }
        Ok(slice)
    }

    fn slice_days(
        &self,
        table: &Table,
        days: DayRange,
        locations: &mut Vec<Location>,
    ) -> Result<BTreeMap<Day, DaySlice>> {
        let stored = table.subtrees(&KeyFilter::days(days))?;
        let roots = stored.iter().map(|(_, tree)| tree.link.clone()).collect();
        locate_nodes(self.packs(), &table.rows_tree().with_days(days), roots, locations)?;

        let mut slices = BTreeMap::<Day, DaySlice>::new();
        for (day, tree) in stored {
            slices.entry(day).or_default().stored = Some(SerializedDayEntry::new(tree, &[]));
        }
        for correction in self.read_corrections(table.name(), Some(days))?.all(table)? {
            if let Some(day) = correction.day.filter(|_| !correction.is_pending) {
                let rows = &mut slices.entry(day).or_default().source_rows;
                rows.push((correction.key, correction.source));
            }
        }
        slices.values_mut().for_each(|day| day.source_rows.sort());
        Ok(slices)
    }
}

/// Appends the location of each node under `links`. It reads no leaf.
fn locate_nodes(
    packs: &Packs,
    tree: &Tree,
    mut links: Vec<Link>,
    locations: &mut Vec<Location>,
) -> Result<()> {
    while !links.is_empty() {
        for link in &links {
            if let Link::Stored { address, hint, .. } = link {
                locations.push(packs.locate(address, *hint, tree.lookup())?);
            }
        }
        links.retain(|link| link.level() > 0);
        links = tree.load_all(&links)?.into_iter().flat_map(|branch| branch.links).collect();
    }
    Ok(())
}

fn group_ranges_by_pack(mut locations: Vec<Location>) -> BTreeMap<PackId, Vec<Range<u64>>> {
    locations.sort_unstable_by_key(|location| location.offset);
    let mut by_pack = BTreeMap::<PackId, Vec<Range<u64>>>::new();
    for location in locations {
        let ranges = by_pack.entry(location.pack).or_default();
        match ranges.last_mut().filter(|last| location.offset <= last.end + MAX_GAP_BYTES) {
            Some(last) => last.end = last.end.max(location.end()),
            None => ranges.push(location.offset..location.end()),
        }
    }
    by_pack
}
