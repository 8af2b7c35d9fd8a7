//! The results that a merge, a revert or a drop may have.
//!
//! A source row, a correction's presence in a row, and its cells there are each a register. What
//! the two sides started from is the causally latest writes to that register in their common
//! history, whichever revisions made them. Where the specification leaves the engine a choice, the
//! oracle accepts each permitted result, and the model continues from the actual one.

use std::collections::BTreeSet;

use daybook_store::{Conflicts, Side};

use super::dataset::{
    Cells, CorrectionId, Dataset, Entry, Key, Method, Overrides, STATIONS, TableId,
    apply_overrides, to_day,
};
use super::graph::{Graph, RevisionSet};

/// What both sides started from.
pub enum Base<'a> {
    /// The reverted revision, or the head before a drop.
    Dataset(&'a Dataset),
    /// The events that both sides of a merge have seen.
    History(&'a Graph, RevisionSet),
}

pub struct Oracle<'a> {
    pub base: Base<'a>,
    pub ours: &'a Dataset,
    pub theirs: &'a Dataset,
    pub prefer: Option<Side>,
}

struct Resolution<T> {
    /// The values that the register may take without a conflict.
    values: Vec<T>,
    /// Whether the sides have concurrent writes of different values.
    may_conflict: bool,
}

impl Oracle<'_> {
    /// Checks that every row that the engine reports has concurrent, incompatible changes.
    pub fn check_conflicts(&self, conflicts: &Conflicts) {
        assert!(conflicts.count > 0);
        for conflict in &conflicts.listed {
            let is_reported = |key: &Key| {
                key.table.name() == conflict.table
                    && conflict.day.is_none_or(|day| day == to_day(key.day))
                    && conflict.key == STATIONS[key.station]
            };
            let key = self.list_keys().into_iter().find(is_reported);
            let key = key.unwrap_or_else(|| panic!("a conflict outside the data: {conflict:?}"));
            let may_conflict = self.resolve(|data| data.get_entry(key).source).may_conflict
                || self.may_overrides_conflict(key);
            assert!(may_conflict, "a conflict without concurrent changes: {}", self.describe(key));
        }
    }

    pub fn check_result(&self, result: &Dataset) {
        for &key in self.list_keys().iter().chain(result.0.keys()) {
            let entry = result.get_entry(key);
            let checked = self
                .check_source(key, &entry)
                .and_then(|()| self.check_overrides(key, &entry))
                .and_then(|()| self.check_waiting(key, result));
            if let Err(problem) = checked {
                panic!("{problem}: {}\n  result {entry:?}", self.describe(key));
            }
        }
    }

    fn list_keys(&self) -> BTreeSet<Key> {
        self.ours.0.keys().chain(self.theirs.0.keys()).copied().collect()
    }

    fn describe(&self, key: Key) -> String {
        let [ours, theirs] = self.get_entries(key);
        let base = self.list_base_values(&|data| data.get_entry(key));
        format!("{key:?}\n  base {base:?}\n  ours {ours:?}\n  theirs {theirs:?}")
    }

    fn get_entries(&self, key: Key) -> [Entry; 2] {
        [self.ours, self.theirs].map(|data| data.get_entry(key))
    }

    /// The latest writes that both sides have seen. Each comes with whether it may yield without a
    /// conflict: a concurrent write has started from its value, which it had either restored, or
    /// been merged with.
    fn list_base_values<T: PartialEq>(&self, read: &impl Fn(&Dataset) -> T) -> Vec<(T, bool)> {
        let (graph, history) = match &self.base {
            Base::Dataset(data) => return vec![(read(data), false)],
            Base::History(graph, history) => (graph, history),
        };
        let writes = graph.find_latest_writes(history, read);
        let get_value = |write: usize| read(&graph.0[write].dataset);
        let may_yield = |write: usize| {
            let descendants = history.iter().filter(|&&later| graph.is_ancestor(write, later));
            let histories = descendants.flat_map(|&descendant| {
                let others =
                    writes.iter().filter(move |&&other| !graph.is_ancestor(other, descendant));
                others.map(move |&other| graph.get_common_history(descendant, other))
            });
            let mut earlier = histories.flat_map(|common| graph.find_latest_writes(&common, read));
            earlier.any(|earlier| get_value(earlier) == get_value(write))
        };
        writes.iter().map(|&write| (get_value(write), may_yield(write))).collect()
    }

    fn resolve<T: PartialEq + Clone>(&self, read: impl Fn(&Dataset) -> T) -> Resolution<T> {
        let (ours, theirs) = (read(self.ours), read(self.theirs));
        if ours == theirs {
            return Resolution { values: vec![ours], may_conflict: false };
        }
        let base = self.list_base_values(&read);
        let mut values = Vec::new();
        for (unchanged, changed) in [(&ours, &theirs), (&theirs, &ours)] {
            if base.iter().any(|(value, _)| value == unchanged)
                && base.iter().all(|(value, may_yield)| value == unchanged || *may_yield)
            {
                values.push(changed.clone());
            }
        }
        let may_conflict = values.is_empty() || base.iter().any(|(value, _)| *value != base[0].0);
        Resolution { values, may_conflict }
    }

    fn get_preferred(&self, key: Key) -> Option<Entry> {
        Some(if self.prefer? == Side::Ours { self.ours } else { self.theirs }.get_entry(key))
    }

    fn check_source(&self, key: Key, result: &Entry) -> Result<(), String> {
        let Resolution { mut values, may_conflict } =
            self.resolve(|data| data.get_entry(key).source);
        values.extend(self.get_preferred(key).filter(|_| may_conflict).map(|entry| entry.source));
        require(values.contains(&result.source), || match values.is_empty() {
            true => "concurrent source rows were merged without a conflict".to_owned(),
            false => format!("the source row must be one of {values:?}"),
        })
    }

    fn resolve_presence(&self, key: Key, id: CorrectionId) -> Resolution<bool> {
        self.resolve(|data| data.get_entry(key).overrides.contains_key(&id))
    }

    fn resolve_cells(&self, key: Key, id: CorrectionId) -> Resolution<Option<Cells>> {
        self.resolve(|data| data.get_entry(key).overrides.remove(&id))
    }

    /// The pairs of an override that only we have and one that only they have, which cannot both
    /// hold, and which the other side has not just dropped.
    fn list_incompatible(&self, key: Key) -> Vec<[CorrectionId; 2]> {
        let [ours, theirs] = self.get_entries(key).map(|entry| entry.overrides);
        let mut pairs = find_incompatible(key.table, &ours, &theirs);
        let is_added = |&id: &CorrectionId| self.resolve_presence(key, id).values != [false];
        pairs.retain(|pair| pair.iter().all(is_added));
        pairs
    }

    fn may_overrides_conflict(&self, key: Key) -> bool {
        let [ours, theirs] = self.get_entries(key).map(|entry| entry.overrides);
        if ours == theirs {
            return false;
        }
        let is_dropped = |&id: &CorrectionId| self.resolve_presence(key, id).values != [true];
        let loses_input = |overrides: &Overrides| {
            let mut adjustments = overrides.keys().filter(|id| id.method.is_adjustment());
            adjustments.any(|&id| {
                self.resolve_presence(key, id).values != [false]
                    && list_inputs(key.table, overrides, id).iter().any(is_dropped)
            })
        };
        let is_rewritten = |&id: &CorrectionId| self.resolve_cells(key, id).may_conflict;
        !self.list_incompatible(key).is_empty()
            || [&ours, &theirs].into_iter().any(loses_input)
            || ours.keys().chain(theirs.keys()).any(is_rewritten)
            || matches!(&self.base, Base::History(graph, history) if is_contested(graph, history, key))
    }

    fn check_overrides(&self, key: Key, result: &Entry) -> Result<(), String> {
        if self.get_preferred(key).is_some_and(|entry| entry.overrides == result.overrides)
            && self.may_overrides_conflict(key)
            && matches!(&self.base, Base::History(graph, history) if is_contested(graph, history, key))
        {
            return Ok(());
        }
        let sides = self.get_entries(key);
        let [our_row, their_row] = sides
            .each_ref()
            .map(|side| apply_overrides(key.table, result.get_base_row(), &side.overrides));
        let mut losers = BTreeSet::new();
        for [our_id, their_id] in self.list_incompatible(key) {
            let is_kept = |id| result.overrides.contains_key(&id);
            // Equal values give the same row in either order, and each stays droppable.
            let (ours, theirs) = (&sides[0].overrides[&our_id], &sides[1].overrides[&their_id]);
            let mut adjusted_columns = key.table.adjusted_columns().iter();
            // A drop beneath one of two equal adjustments can give them the same input.
            let is_recomputed_equal = our_id.method == their_id.method
                && our_id.method.is_adjustment()
                && result.overrides.get(&our_id) == result.overrides.get(&their_id);
            let is_equal = our_row == their_row
                || is_recomputed_equal
                || (our_id.method == Method::Delete) == (their_id.method == Method::Delete)
                    && adjusted_columns.all(|column| ours.get(column) == theirs.get(column))
                    && !have_different_values(ours, theirs);
            require(is_equal || !(is_kept(our_id) && is_kept(their_id)), || {
                format!("{our_id:?} and {their_id:?} were merged without a conflict")
            })?;
            losers
                .extend(self.prefer.map(|side| if side == Side::Ours { their_id } else { our_id }));
        }

        let entries = sides.iter().chain([result]);
        for &id in entries.flat_map(|entry| entry.overrides.keys()) {
            let presence = self.resolve_presence(key, id);
            let is_present = result.overrides.contains_key(&id);
            let is_preferred = presence.may_conflict
                && self.get_preferred(key).map(|entry| entry.overrides.contains_key(&id))
                    == Some(is_present);
            if is_present {
                require(presence.values.contains(&true) || is_preferred, || {
                    format!("the dropped correction {id:?} is in force")
                })?;
                let permitted = self.list_permitted_cells(key, id, result);
                require(permitted.contains(&result.overrides[&id]), || {
                    format!("the cells of {id:?} must be one of {permitted:?}")
                })?;
            } else {
                let is_permitted = presence.values.contains(&false)
                    || is_preferred
                    || losers.contains(&id)
                    || self.list_permitted_cells(key, id, result).contains(&Cells::new())
                        && id.method.is_adjustment();
                require(is_permitted, || format!("the correction {id:?} was lost"))?;
            }
        }
        Ok(())
    }

    /// An adjustment keeps a side's numbers only while all overrides that it read there remain.
    /// Once an override below it is gone, it is recomputed.
    fn list_permitted_cells(&self, key: Key, id: CorrectionId, result: &Entry) -> Vec<Cells> {
        let (resolution, mut permitted) = (self.resolve_cells(key, id), Vec::new());
        let is_kept = |earlier: &CorrectionId| result.overrides.contains_key(earlier);
        for Entry { overrides, .. } in self.get_entries(key) {
            let Some(cells) = overrides.get(&id) else { continue };
            let is_latest =
                resolution.may_conflict || resolution.values.contains(&Some(cells.clone()));
            if is_latest && list_inputs(key.table, &overrides, id).iter().all(is_kept) {
                permitted.push(cells.clone());
            }
            if id.method.is_adjustment() && !overrides.range(..id).all(|(id, _)| is_kept(id)) {
                let earlier = result.overrides.range(..id);
                let row = apply_overrides(key.table, result.get_base_row(), earlier);
                permitted.push(id.method.adjust_cells(key.table, row));
            }
        }
        permitted
    }

    fn check_waiting(&self, key: Key, result: &Dataset) -> Result<(), String> {
        let read = |data: &Dataset| {
            let entry = data.get_entry(key);
            (!entry.overrides.is_empty()).then_some(entry.waiting.is_some())
        };
        let Some(is_pending) = read(result) else { return Ok(()) };
        let Resolution { mut values, may_conflict } = self.resolve(read);
        if may_conflict || values.contains(&None) {
            values = vec![read(self.ours), read(self.theirs)];
        }
        if result.list_source_days(key.table).contains(&key.day) {
            values = vec![Some(false)];
        }
        require(values.contains(&Some(is_pending)), || format!("waiting must be {}", !is_pending))
    }
}

fn require(condition: bool, describe: impl FnOnce() -> String) -> Result<(), String> {
    if condition { Ok(()) } else { Err(describe()) }
}

/// The earlier overrides on which the numbers of `id` depend.
fn list_inputs(table: TableId, overrides: &Overrides, id: CorrectionId) -> Vec<CorrectionId> {
    let is_input = |(earlier, cells): &(&CorrectionId, &Cells)| {
        id.method.is_adjustment()
            && (earlier.method == Method::Delete || is_read_by_adjustment(table, cells))
    };
    overrides.range(..id).filter(is_input).map(|(&earlier, _)| earlier).collect()
}

fn is_read_by_adjustment(table: TableId, cells: &Cells) -> bool {
    table.adjusted_columns().iter().any(|column| cells.contains_key(column))
}

fn have_different_values(left: &Cells, right: &Cells) -> bool {
    left.iter().any(|(column, value)| right.get(column).is_some_and(|other| other != value))
}

fn find_incompatible(
    table: TableId,
    left: &Overrides,
    right: &Overrides,
) -> Vec<[CorrectionId; 2]> {
    let mut pairs = Vec::new();
    for (&a, a_cells) in left.iter().filter(|(id, _)| !right.contains_key(id)) {
        for (&b, b_cells) in right.iter().filter(|(id, _)| !left.contains_key(id)) {
            if (a.method == Method::Delete) != (b.method == Method::Delete)
                || have_different_values(a_cells, b_cells)
                || a.method.is_adjustment() && is_read_by_adjustment(table, b_cells)
                || b.method.is_adjustment() && is_read_by_adjustment(table, a_cells)
            {
                pairs.push([a, b]);
            }
        }
    }
    pairs
}

/// Whether the latest writes in `history` to the overrides of `key` could conflict with each other.
/// Each side has then resolved that conflict independently of the other.
fn is_contested(graph: &Graph, history: &RevisionSet, key: Key) -> bool {
    let writes = graph.find_latest_writes(history, &|data| data.get_entry(key).overrides);
    writes.iter().enumerate().any(|(index, &left)| {
        writes[..index].iter().any(|&right| {
            let base = Base::History(graph, graph.get_common_history(left, right));
            let [ours, theirs] = [left, right].map(|write| &graph.0[write].dataset);
            Oracle { base, ours, theirs, prefer: None }.may_overrides_conflict(key)
        })
    })
}
