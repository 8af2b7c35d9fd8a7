//! Corrections, drops, reverts and rewinds.

use std::collections::BTreeMap;

use daybook_api::revise::{self, Change, CorrectionInput, Days, PendingRevision};
use daybook_importers::{Error, Result};
use daybook_store::{DayRange, Error as StoreError, Outcome, Repository, RevisionId, Side};

use super::dataset::{
    Cells, CorrectionId, Dataset, Entry, Key, Method, STATIONS, TableId, set_cells, to_day,
};
use super::files::{Format, correct_from_file, format_assignments};
use super::graph::EMPTY;
use super::operation::Correction;
use super::oracle::{Base, Oracle};
use super::simulation::Simulation;

pub fn commit_pending(pending: Result<PendingRevision>) -> Result<Outcome> {
    Ok(pending?.commit_or_preview(None, false)?.outcome)
}

impl Simulation {
    pub fn run_correction(&mut self, index: usize, correction: &Correction) {
        let Correction { table, station, ref days, method, ref cells, force } = *correction;
        let id = CorrectionId { step: self.step, method };
        let (scale, offset) = ("2".parse().ok(), "0.1".parse().ok());
        let change = match method {
            Method::Set => Change::Set(format_assignments(table, cells)),
            Method::Delete => Change::Delete,
            Method::Scale => Change::Adjust { scale, offset: None, columns: Vec::new(), force },
            Method::Offset => Change::Adjust { scale: None, offset, columns: Vec::new(), force },
        };
        let span = DayRange { from: to_day(*days.start()), to: to_day(*days.end()) };
        let keys = vec![vec![STATIONS[station].to_owned()]];
        let input = CorrectionInput::Rows {
            keys,
            days: table.is_daily().then_some(Days::Span(span)),
            change,
        };
        let (repository, message) = (self.open_repository(index), format!("{id:?}"));
        let result =
            commit_pending(revise::correct(&repository, table.name(), input, true, &message));

        let (mut expected, mut is_repeated) = (self.get_dataset(index).clone(), false);
        for day in days.clone() {
            expected.update_entry(Key { table, day, station }, |entry| {
                let row = entry.get_row(table);
                let adjusted = method.adjust_cells(table, row);
                match method {
                    Method::Set if row.is_some() || span.from == span.to => {
                        add_set(entry, table, id, cells);
                    }
                    Method::Delete if row.is_some() => _ = entry.overrides.insert(id, Cells::new()),
                    Method::Scale | Method::Offset if !adjusted.is_empty() => {
                        is_repeated |= has_adjustment(entry, table, method);
                        entry.overrides.insert(id, adjusted);
                    }
                    _ => {}
                }
            });
        }

        let is_rejected =
            matches!(result, Err(Error::Store(StoreError::RepeatedAdjustment { .. })));
        assert_eq!(is_rejected, is_repeated && !force, "{result:?}");
        if is_rejected {
            return self.coverage.record("repeated adjustment rejected");
        }

        self.coverage.record_if(is_repeated, "repeated adjustment forced");
        let name = ["--set", "--delete", "--scale", "--offset"][method as usize];
        self.commit_correction(index, table, result, expected, name);
    }

    pub fn run_correction_file(&mut self, index: usize, lines: &[(Key, usize, i64)]) {
        let id = CorrectionId { step: self.step, method: Method::Set };
        let mut expected = self.get_dataset(index).clone();
        let (mut file_lines, mut rows) = (Vec::new(), BTreeMap::<Key, Cells>::new());
        for &(key, column, cell) in lines {
            rows.entry(key).or_default().insert(column, cell);
            file_lines.push((key, vec![(column, Some(cell))]));
        }
        for (key, cells) in rows {
            expected.update_entry(key, |entry| add_set(entry, key.table, id, &cells));
        }
        let (repository, message) = (self.open_repository(index), format!("{id:?}"));
        let pending =
            correct_from_file(&repository, &file_lines, &message, self.temp_directory.path());
        let (table, result) = (lines[0].0.table, commit_pending(pending));
        self.commit_correction(index, table, result, expected, "--file with two lines for one row");
    }

    fn commit_correction(
        &mut self,
        index: usize,
        table: TableId,
        result: Result<Outcome>,
        expected: Dataset,
        name: &'static str,
    ) {
        let before = self.get_dataset(index);
        let may_lack_table = before.0.keys().all(|key| key.table != table);
        match result {
            Ok(outcome) => {
                self.coverage.record_if(outcome.revision.is_some(), name);
                self.commit_edit(index, outcome, expected);
            }
            Err(Error::Store(StoreError::Unknown { what: "table", .. })) if may_lack_table => {}
            Err(error) => assert!(expected == *before, "the correction failed: {error}"),
        }
    }

    pub fn run_rewind(&mut self, index: usize, day: usize) {
        let mut expected = self.get_dataset(index).clone();
        if !expected.list_rows().keys().any(|key| key.table.is_daily() && key.day == day) {
            return;
        }
        for key in Vec::from_iter(expected.0.keys().copied().filter(|key| key.day > day)) {
            expected.update_entry(key, |entry| {
                (entry.waiting, entry.source) = (Some(entry.get_base_row()), None);
            });
        }
        let pending = revise::rewind(&self.open_repository(index), &to_day(day).to_string());
        let outcome = commit_pending(pending).unwrap();
        self.coverage.record_if(outcome.revision.is_some(), "rewind");
        let is_pending = expected.0.values().any(|entry| entry.waiting.is_some());
        self.coverage.record_if(is_pending, "rewind past a correction");
        self.commit_edit(index, outcome, expected);
    }

    pub fn run_drop(&mut self, index: usize, step: usize) {
        let before = self.get_dataset(index).clone();
        let Some(correction) = before.list_corrections().into_iter().find(|id| id.step == step)
        else {
            return;
        };
        let mut without = before.clone();
        for &key in before.0.keys() {
            without.update_entry(key, |entry| _ = entry.overrides.remove(&correction));
        }
        let revision = self.graph.find_by_step(step).unwrap();
        let is_stored = self.replicas[index].stored.contains(&revision);
        let (repository, id) = (self.open_repository(index), self.graph.get_id(revision));
        // A repository that never had the revision lists a substitute id.
        let name = match self.replicas[index].pruned.contains(&revision) || is_stored {
            true => id.short(),
            false => find_listed_id(&repository, &format!("{correction:?}")).short(),
        };
        let result = commit_pending(revise::drop_corrections(&repository, &name, None));
        let oracle =
            Oracle { base: Base::Dataset(&before), ours: &before, theirs: &without, prefer: None };
        if self.commit_undo(index, result, &oracle) {
            self.coverage.record("drop");
            self.coverage.record_if(!is_stored, "drop of a correction whose revision is pruned");
        }
    }

    pub fn run_revert(&mut self, index: usize, step: usize, prefer: Option<Side>) {
        let replica = &self.replicas[index];
        let Some(revision) = self.graph.find_by_step(step) else { return };
        let parent = self.graph.0[revision].parents[0];
        if !self.graph.is_ancestor(revision, replica.get_head())
            || !replica.stored.contains(&revision)
        {
            return;
        }
        let name = self.graph.get_id(revision).short();
        let result = commit_pending(revise::revert(&self.open_repository(index), &name, prefer));
        if parent != EMPTY && !replica.stored.contains(&parent) {
            return assert!(result.is_err(), "reverted a revision whose parent is not stored");
        }
        let [base, ours, theirs] =
            [revision, replica.get_head(), parent].map(|index| self.graph.0[index].dataset.clone());
        let oracle = Oracle { base: Base::Dataset(&base), ours: &ours, theirs: &theirs, prefer };
        if self.commit_undo(index, result, &oracle) {
            let [old_lines, new_lines] = [&base, &theirs]
                .map(|dataset| Format::Ghcnh.list_lines(&dataset.list_source_rows()));
            self.hourly_reverts
                .extend((old_lines != new_lines).then(|| self.replicas[index].get_head()));
            self.coverage.record("revert");
            self.coverage.record_if(self.graph.0[revision].parents.len() > 1, "revert of a merge");
        }
    }

    /// Returns whether a revision was made.
    fn commit_undo(&mut self, index: usize, result: Result<Outcome>, oracle: &Oracle) -> bool {
        let outcome = match result {
            Err(Error::Store(StoreError::Conflicts(conflicts))) if oracle.prefer.is_none() => {
                oracle.check_conflicts(&conflicts);
                self.coverage.record("conflict in a revert or drop");
                return false;
            }
            result => result.unwrap(),
        };
        let actual = self.read_head(index);
        oracle.check_result(&actual);
        let is_recomputed = actual.0.iter().any(|(&key, entry)| {
            let before = oracle.ours.get_entry(key).overrides;
            entry.overrides.iter().any(|(id, cells)| before.get(id).is_some_and(|old| old != cells))
        });
        self.coverage.record_if(is_recomputed, "adjustment recomputed");
        self.commit_edit(index, outcome, actual);
        outcome.revision.is_some()
    }
}

/// The id under which the correction with this message is listed.
fn find_listed_id(repository: &Repository, message: &str) -> RevisionId {
    let head = repository.head().unwrap();
    let corrections = head.tables().into_iter().flat_map(|table| head.corrections(&table).unwrap());
    let mut overrides = corrections.flat_map(|correction| correction.overrides);
    let time = overrides.find(|step| step.message == message).unwrap().time;
    head.find_correction_ids(&[time].into()).unwrap()[&time]
}

/// A set is recorded even if it changes nothing, unless earlier sets pin all its cells.
fn add_set(entry: &mut Entry, table: TableId, id: CorrectionId, cells: &Cells) {
    let row = entry.get_row(table);
    let is_pinned = |column: &usize| {
        let mut latest_first = entry.overrides.iter().rev();
        latest_first
            .find(|(id, cells)| id.method == Method::Delete || cells.contains_key(column))
            .is_some_and(|(id, _)| id.method == Method::Set)
    };
    let is_unchanged = row == Some(set_cells(table, row.unwrap_or_default(), cells));
    if !(is_unchanged && cells.keys().all(is_pinned)) {
        entry.overrides.insert(id, cells.clone());
        entry.waiting = None;
    }
}

/// Whether the row has this adjustment, and no later set or deletion has superseded it.
fn has_adjustment(entry: &Entry, table: TableId, method: Method) -> bool {
    entry.overrides.iter().filter(|(id, _)| id.method == method).any(|(id, cells)| {
        let later = || entry.overrides.range(id..).filter(|(id, _)| !id.method.is_adjustment());
        let is_set = |column: &usize| later().any(|(_, cells)| cells.contains_key(column));
        let columns = || cells.keys().filter(|&&column| table != TableId::AirTemp || column < 2);
        later().all(|(id, _)| id.method != Method::Delete) && !columns().all(is_set)
    })
}
