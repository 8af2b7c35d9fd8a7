//! Dropping the corrections that one revision made.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use crate::correct::{CorrectionTable, OnStale, OriginRecord, encode_entry};
use crate::{
    Conflict, Conflicts, Correction, Day, Error, Override, Partition, Result, Side, Snapshot,
    Table, Transaction,
};

/// The days of each table. `None` represents a reference table's rows.
type DaysByTable = BTreeMap<String, BTreeSet<Option<Day>>>;

impl Transaction {
    /// Drops the overrides that were made at `time`, the [`Revision::time`](crate::Revision::time)
    /// of a correction, and returns how many rows had one. Later overrides of those rows stay, and
    /// later adjustments are recomputed. If one cannot be, the error is [`Error::Conflicts`].
    pub fn drop_corrections(&self, time: i64) -> Result<u64> {
        self.drop_corrections_preferring(time, None)
    }

    /// Like [`Transaction::drop_corrections`]. A later override that cannot be recomputed keeps its
    /// values if `prefer` is [`Side::Ours`], and is dropped too if it is [`Side::Theirs`].
    pub fn drop_corrections_preferring(&self, time: i64, prefer: Option<Side>) -> Result<u64> {
        let dropper = Dropper { time, prefer, row_count: 0.into(), conflicts: Mutex::default() };
        let orphaned_tables = self.load_corrections()?.list_orphaned_tables(&self.table_names())?;
        for (name, days) in self.find_corrected_days(time)? {
            if let Some(table) = orphaned_tables.iter().find(|table| table.name() == name) {
                let mut entries = Vec::new();
                for mut correction in self.read_corrections(&name, None)?.all(table)? {
                    dropper.drop_overrides(table, &mut correction);
                    let remaining = Some(&correction).filter(|it| !it.overrides.is_empty());
                    let partition = Partition::new(table, correction.day, None);
                    entries.push(encode_entry(&partition, &correction.key, remaining));
                }
                self.write_corrections(entries)?;
            } else if self.table_names().contains(&name) {
                let is_daily = self.get_empty_table(&name)?.is_daily();
                let days = days.into_iter().filter(|day| day.is_some() == is_daily);
                self.revise(&name, days, |layers| {
                    for correction in layers.corrections.values_mut() {
                        dropper.drop_overrides(layers.source.table(), correction);
                    }
                    Ok(())
                })?;
            }
        }
        dropper.conflicts.into_inner().into_result()?;
        Ok(dropper.row_count.into_inner())
    }

    /// The partitions that have overrides made at `time`.
    fn find_corrected_days(&self, time: i64) -> Result<DaysByTable> {
        let (corrections, mut found) = (self.load_corrections()?, DaysByTable::new());
        let record = |table: &str, day, origin: OriginRecord| {
            if origin.time == time {
                found.entry(table.to_owned()).or_default().insert(day);
            }
        };
        // An override keeps its day even if its table is renamed, so the days of the revision's
        // own diff are enough. If that is not in the local history, all corrections are scanned.
        match self.find_revision_and_parent(time) {
            Ok(Some(snapshots)) => {
                let [old, new] = snapshots.each_ref().map(CorrectionTable::from_snapshot);
                let mut days = BTreeSet::new();
                old?.visit_changed_origins(&new?, |_, day, origin| {
                    days.extend((origin.time == time).then_some(day));
                })?;
                let mut names = self.table_names();
                names.retain(|name| self.get_empty_table(name).is_ok_and(|it| it.is_daily()));
                corrections.visit_origins_on(&days, &names, record)?;
            }
            Ok(None) | Err(Error::RevisionNotFetched { .. }) => {
                let empty = CorrectionTable::new(self.packs(), None)?;
                empty.visit_changed_origins(&corrections, record)?;
            }
            Err(error) => return Err(error),
        }
        Ok(found)
    }

    /// The parent and the revision, if exactly one ancestor has `time`.
    fn find_revision_and_parent(&self, time: i64) -> Result<Option<[Snapshot; 2]>> {
        let mut ids = Vec::new();
        for ancestor in self.base().ancestry() {
            let (id, revision) = ancestor?;
            if revision.time < time {
                break;
            }
            ids.extend((revision.time == time).then_some(id));
        }
        let [id] = ids[..] else { return Ok(None) };
        let revision = Snapshot::load(self.packs(), Some(id))?;
        Ok(Some([revision.parent()?, revision]))
    }
}

struct Dropper {
    time: i64,
    prefer: Option<Side>,
    row_count: Mutex<u64>,
    conflicts: Mutex<Conflicts>,
}

impl Dropper {
    fn drop_overrides(&self, table: &Table, correction: &mut Correction) {
        let is_dropped = |entry: &Override| entry.time == self.time;
        if !correction.overrides.iter().any(is_dropped) {
            return;
        }
        *self.row_count.lock() += 1;
        let source = correction.get_source_row(table.schema());
        let on_stale =
            if self.prefer == Some(Side::Ours) { OnStale::Keep } else { OnStale::Remove };
        let rebased = source.remove_overrides(&correction.overrides, is_dropped, &[], on_stale);
        if rebased.has_conflict && self.prefer.is_none() {
            let rows =
                [&correction.overrides, &rebased.overrides].map(|it| source.apply_overrides(it));
            self.conflicts.lock().add(Conflict::new(table, correction.day, &correction.key, &rows));
        }
        correction.overrides = rebased.overrides;
    }
}
