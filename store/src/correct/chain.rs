//! The list of overrides of one row: applying it, and removing overrides that others depend on.

use std::collections::BTreeMap;

use crate::{Adjustment, Correction, Method, Override, OverrideAction, Row, Schema, Value};

/// Values by column index.
type CellValues = BTreeMap<usize, Value<'static>>;

/// The source row that a list of overrides applies to.
#[derive(Clone, Copy)]
pub(crate) struct SourceRow<'a> {
    pub schema: &'a Schema,
    pub key: &'a Row,
    pub row: Option<&'a Row>,
}

/// What to do with an override whose input has changed, if it cannot be recomputed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnStale {
    Keep,
    Remove,
}

/// The result of [`SourceRow::remove_overrides`].
pub(crate) struct Rebased {
    pub overrides: Vec<Override>,
    /// Whether [`OnStale`] was applied to some override.
    pub has_conflict: bool,
}

impl SourceRow<'_> {
    /// The row after `overrides`, unless they leave none.
    pub fn apply_overrides(&self, overrides: &[Override]) -> Option<Row> {
        overrides.iter().fold(self.row.cloned(), |row, entry| self.apply_override(entry, row))
    }

    fn apply_override(&self, entry: &Override, row: Option<Row>) -> Option<Row> {
        entry.action.apply(self.schema, self.key, row)
    }

    /// Removes some of `overrides`, and recomputes the adjustments whose input that changes.
    ///
    /// `other_side` is the list on the other side of a merge. If an override has the same
    /// predecessors there, that side has rebased it already, and its version is used.
    pub fn remove_overrides(
        &self,
        overrides: &[Override],
        is_removed: impl Fn(&Override) -> bool,
        other_side: &[Override],
        on_stale: OnStale,
    ) -> Rebased {
        let (mut kept, mut has_conflict) = (Vec::<Override>::new(), false);
        let (mut old_input, mut new_input) = (self.row.cloned(), self.row.cloned());
        for entry in overrides {
            let is_aligned = || kept.iter().zip(other_side).all(|(a, b)| a.has_id_of(b));
            let counterpart = other_side.get(kept.len()).filter(|other| other.has_id_of(entry));
            let rebased = if is_removed(entry) {
                None
            } else if old_input == new_input || !entry.may_be_adjustment() {
                Some(entry.clone())
            } else if let Some(counterpart) = counterpart.filter(|_| is_aligned()) {
                Some(counterpart.clone())
            } else if let Some(cells) = self.recompute_cells(entry, &old_input, &new_input) {
                (!cells.is_empty())
                    .then(|| Override { action: OverrideAction::Set(cells), ..entry.clone() })
            } else {
                has_conflict = true;
                (on_stale == OnStale::Keep).then(|| entry.clone())
            };
            old_input = self.apply_override(entry, old_input);
            if let Some(entry) = rebased {
                new_input = self.apply_override(&entry, new_input);
                kept.push(entry);
            }
        }
        Rebased { overrides: kept, has_conflict }
    }

    /// The cells of `entry` for `new_input` instead of `old_input`, or `None` if they are unknown.
    fn recompute_cells(
        &self,
        entry: &Override,
        old_input: &Option<Row>,
        new_input: &Option<Row>,
    ) -> Option<CellValues> {
        let stored = entry.action.cells()?;
        let null_row = vec![Value::Null; self.schema.columns().len()];
        let [old, new] = [old_input, new_input].map(|row| row.as_ref().unwrap_or(&null_row));
        let Method::Adjusted(adjustment) = &entry.method else {
            // An adjustment never sets a cell that was NULL, so such an override is a literal.
            let is_literal = stored.keys().any(|&column| old[column] == Value::Null);
            let is_unaffected = stored.keys().all(|&column| old[column] == new[column]);
            return (is_literal || is_unaffected).then(|| stored.clone());
        };
        let columns = adjustment.resolve_columns(self.schema).ok()?;
        let old_output = adjustment.compute_cells(self.schema, &columns, old).ok()?;
        let new_output = adjustment.compute_cells(self.schema, &columns, new).ok()?;

        let mut cells = stored.clone();
        for column in columns {
            if old[column] == new[column] && old_output.get(&column) == new_output.get(&column) {
                continue;
            }
            let actual = stored.get(&column).unwrap_or(&old[column]);
            let expected = old_output.get(&column).unwrap_or(&old[column]);
            let result = new_output.get(&column).unwrap_or(&new[column]);
            // The stored value came from another input: an earlier source row, or another branch.
            if actual != expected && actual != result {
                return None;
            }
            if *result == Value::Null {
                cells.remove(&column);
            } else if stored.contains_key(&column) || new_output.contains_key(&column) {
                cells.insert(column, result.clone());
            }
        }
        Some(cells)
    }
}

impl Correction {
    /// The source's row with the overrides applied, unless that leaves none.
    pub fn corrected(&self, schema: &Schema) -> Option<Row> {
        self.get_source_row(schema).apply_overrides(&self.overrides)
    }

    pub(crate) fn get_source_row<'a>(&'a self, schema: &'a Schema) -> SourceRow<'a> {
        SourceRow { schema, key: &self.key, row: self.source.as_ref() }
    }

    /// The cells whose values come from literal overrides, and so depend on no other input.
    pub(crate) fn list_pinned_cells(&self, schema: &Schema) -> CellValues {
        let mut pinned = CellValues::new();
        for entry in &self.overrides {
            match (entry.action.list_writes(schema), &entry.method) {
                (None, _) => pinned.clear(),
                (Some(writes), Method::Adjusted(_)) => {
                    pinned.retain(|column, _| !writes.contains_key(column));
                }
                (Some(writes), _) => pinned.extend(writes),
            }
        }
        pinned
    }

    /// The override in force that has applied the scale and offset of `adjustment` to one of
    /// `columns`. A format 1 override counts if it is the last, and has `message` and the same
    /// result.
    pub(crate) fn find_equal_adjustment(
        &self,
        schema: &Schema,
        adjustment: &Adjustment,
        columns: &[usize],
        message: &str,
    ) -> Option<&Override> {
        let (overrides, mut columns) = (&self.overrides, columns.to_vec());
        // An extreme follows its inputs, so a later value for those supersedes its adjustment too.
        let is_derived = |column: &usize| schema.columns()[*column].derived.is_some();
        let counts_derived = columns.iter().all(is_derived);
        for (index, entry) in overrides.iter().enumerate().rev() {
            let cells = entry.action.cells()?;
            let has_same_result = || {
                let input = self.get_source_row(schema).apply_overrides(&overrides[..index]);
                let output =
                    input.and_then(|row| adjustment.compute_cells(schema, &columns, &row).ok());
                output.as_ref() == Some(cells)
            };
            match &entry.method {
                Method::Adjusted(earlier) => {
                    let overlaps = columns.iter().any(|column| {
                        cells.contains_key(column) && (counts_derived || !is_derived(column))
                    });
                    if overlaps && earlier.has_formula_of(adjustment) {
                        return Some(entry);
                    }
                }
                Method::Unknown
                    if index + 1 == overrides.len()
                        && entry.message == message
                        && has_same_result() =>
                {
                    return Some(entry);
                }
                _ => columns.retain(|column| !cells.contains_key(column)),
            }
        }
        None
    }
}

impl Override {
    /// Whether one revision made both, for one reason.
    pub(crate) fn has_origin_of(&self, other: &Override) -> bool {
        (self.time, &self.author, &self.message) == (other.time, &other.author, &other.message)
    }

    /// Whether both are versions of one override. Their values may differ, since a type change
    /// reformats them and an adjustment may be recomputed.
    pub(crate) fn has_id_of(&self, other: &Override) -> bool {
        self.ordinal == other.ordinal && self.has_origin_of(other)
    }

    /// Appends it to `overrides`, with the next ordinal of its origin.
    pub(crate) fn append_to(self, overrides: &mut Vec<Override>) {
        let ordinal = overrides.iter().filter(|other| other.has_origin_of(&self)).count();
        overrides.push(Override { ordinal, ..self });
    }

    fn may_be_adjustment(&self) -> bool {
        match (&self.method, self.action.cells()) {
            (Method::Adjusted(_), _) => true,
            (Method::Unknown, Some(cells)) => {
                cells.values().all(|value| matches!(value, Value::Number(_)))
            }
            _ => false,
        }
    }

    /// Whether its values may have been computed from `column`.
    pub(crate) fn reads_column(&self, schema: &Schema, column: usize) -> bool {
        let mut columns = match (&self.method, self.action.cells()) {
            (Method::Adjusted(adjustment), _) => {
                adjustment.resolve_columns(schema).unwrap_or_default()
            }
            (_, Some(cells)) if self.may_be_adjustment() => cells.keys().copied().collect(),
            _ => Vec::new(),
        }
        .into_iter();
        columns.any(|index| {
            let derivation = schema.columns()[index].derived.as_ref();
            index == column || derivation.is_some_and(|rule| rule.inputs.contains(&column))
        })
    }
}
