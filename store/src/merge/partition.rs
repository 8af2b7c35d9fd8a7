//! The three-way merge of one partition.

use std::collections::{BTreeMap, BTreeSet};

use super::overrides::merge_overrides;
use crate::correct::{Layers, Rebased, SourceRow};
use crate::{
    Change, Correction, KeyFilter, Override, Partition, Resolver, Result, Row, RowConflict, Side,
};

/// The keys whose state in a merge base is unknown, because several bases conflict on them.
#[derive(Clone, Default)]
pub(super) struct Disputes {
    pub source_rows: BTreeSet<Row>,
    pub corrections: BTreeSet<Row>,
}

impl Disputes {
    /// The keys in which two partitions differ, for a merge whose base is unknown.
    pub fn from_differences(left: &Layers, right: &Layers) -> Result<Disputes> {
        let (key_len, mut source_rows) = (left.source.table().schema().key_len(), BTreeSet::new());
        for batch in left.source.diff(&right.source, &KeyFilter::all())? {
            source_rows.extend(batch?.keys(key_len).to_values());
        }
        let keys = left.corrections.keys().chain(right.corrections.keys());
        let differing = keys.filter(|&key| left.corrections.get(key) != right.corrections.get(key));
        Ok(Disputes { source_rows, corrections: differing.cloned().collect() })
    }
}

/// Our row and their row, for each key on which they conflict.
pub(super) type ConflictingRows = BTreeMap<Row, [Option<Row>; 2]>;

pub(super) struct PartitionMerge<'a> {
    resolve: Option<&'a Resolver<'a>>,
    /// The side whose state a conflicting row gets.
    winner: Side,
    pub source_conflicts: ConflictingRows,
    pub correction_conflicts: ConflictingRows,
}

impl<'a> PartitionMerge<'a> {
    pub fn new(resolve: Option<&'a Resolver<'a>>, winner: Side) -> PartitionMerge<'a> {
        let (source_conflicts, correction_conflicts) = Default::default();
        PartitionMerge { resolve, winner, source_conflicts, correction_conflicts }
    }

    /// Changes `ours` as `theirs` has changed `base`. On a disputed key, the sides must be equal.
    pub fn merge_layers(
        &mut self,
        base: &Layers,
        disputes: &Disputes,
        ours: &mut Layers,
        theirs: &Layers,
    ) -> Result<()> {
        let sources = [&base.source, &ours.source, &theirs.source];
        ours.source = self.merge_sources(sources, &disputes.source_rows)?;

        let keys = base.corrections.keys().chain(theirs.corrections.keys());
        let changed = keys.filter(|&key| base.corrections.get(key) != theirs.corrections.get(key));
        let keys: BTreeSet<&Row> = changed.chain(&disputes.corrections).collect();
        let source_rows = ours.source.find_rows(keys.iter().copied())?;
        for key in keys {
            let sides = [base, ours, theirs].map(|layers| layers.corrections.get(key));
            let is_disputed = disputes.corrections.contains(key);
            match self.merge_correction(&ours.source, source_rows.get(key), sides, is_disputed) {
                Some(merged) => ours.corrections.insert(key.clone(), merged),
                None => ours.corrections.remove(key),
            };
        }
        Ok(())
    }

    fn merge_sources(
        &mut self,
        [base, ours, theirs]: [&Partition; 3],
        disputed: &BTreeSet<Row>,
    ) -> Result<Partition> {
        if theirs.has_rows_of(ours) || disputed.is_empty() && theirs.has_rows_of(base) {
            return Ok(ours.clone());
        }
        if disputed.is_empty() && ours.has_rows_of(base) {
            return Ok(theirs.clone());
        }
        let mut merged = BTreeMap::new();
        for batch in base.diff(theirs, &KeyFilter::all())? {
            let batch = batch?;
            let keys = batch.keys(ours.table().schema().key_len()).to_values();
            let mut our_rows = ours.find_rows(keys.iter())?;
            for (index, (key, change)) in keys.into_iter().zip(batch.changes).enumerate() {
                if disputed.contains(&key) {
                    continue;
                }
                let base_row = (change != Change::Added).then(|| batch.from.row(index));
                let their_row = (change != Change::Removed).then(|| batch.to.row(index));
                let row = match our_rows.remove(&key) {
                    our_row if our_row == base_row => their_row,
                    our_row => self.resolve_row(ours, &key, base_row, [our_row, their_row]),
                };
                merged.insert(key, row);
            }
        }
        let mut our_rows = ours.find_rows(disputed.iter())?;
        let mut their_rows = theirs.find_rows(disputed.iter())?;
        for key in disputed {
            let rows = [our_rows.remove(key), their_rows.remove(key)];
            merged.insert(key.clone(), self.resolve_row(ours, key, None, rows));
        }
        ours.with_rows(merged.iter().map(|(key, row)| (key, row.as_ref())))
    }

    /// Merges a source row that both sides may have changed.
    fn resolve_row(
        &mut self,
        partition: &Partition,
        key: &Row,
        base: Option<Row>,
        rows: [Option<Row>; 2],
    ) -> Option<Row> {
        let [ours, theirs] = rows.each_ref().map(Option::as_deref);
        if ours != theirs {
            let conflict =
                RowConflict { table: partition.table(), base: base.as_deref(), ours, theirs };
            if let Some(row) = self.resolve.and_then(|resolve| resolve(&conflict)) {
                return row;
            }
            self.source_conflicts.insert(key.clone(), rows.clone());
        }
        let [winning_row, _] = self.order_by_winner(rows);
        winning_row
    }

    fn merge_correction(
        &mut self,
        partition: &Partition,
        source_row: Option<&Row>,
        sides: [Option<&Correction>; 3],
        is_disputed: bool,
    ) -> Option<Correction> {
        // The side that has rewound the row's day, or brought it back, decides whether it is
        // pending.
        let is_pending = |side: Option<&Correction>| side.map(|correction| correction.is_pending);
        let [old, our, their] = sides;
        let state = if is_pending(our) == is_pending(old) { their.or(our) } else { our.or(their) }?;

        let row = if state.is_pending && partition.is_empty() {
            state.source.as_ref()
        } else {
            source_row
        };
        let source = SourceRow { schema: partition.table().schema(), key: &state.key, row };
        let [base, ours, theirs]: [&[Override]; 3] =
            sides.map(|side| side.map_or(&[][..], |correction| &correction.overrides));
        let ordered @ [winning, _] = self.order_by_winner([ours, theirs]);
        let Rebased { overrides, has_conflict } = match is_disputed {
            true => Rebased { overrides: winning.to_vec(), has_conflict: ours != theirs },
            false => merge_overrides(source, base, ordered),
        };
        if has_conflict {
            let rows = [ours, theirs].map(|overrides| source.apply_overrides(overrides));
            self.correction_conflicts.insert(state.key.clone(), rows);
        }
        (!overrides.is_empty()).then(|| Correction { overrides, ..state.clone() })
    }

    fn order_by_winner<T>(&self, [ours, theirs]: [T; 2]) -> [T; 2] {
        match self.winner {
            Side::Ours => [ours, theirs],
            Side::Theirs => [theirs, ours],
        }
    }
}
