//! Removals from a user's table by [`Options::replace`](crate::Options::replace).
//!
//! A truncated file lacks the rows that follow its last. If the file is not sorted, those may be
//! any, so only their count reveals it. A group is the rows with one value of the first key column.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use daybook_store::{Day, DayRange, NULL, Rows, Schema, Value};
use rustc_hash::{FxHashMap, FxHasher};

use super::{check_share, describe_rows, reject_findings};
use crate::Result;

/// More distinct keys than this are not series: their key has a time or a serial number in it.
const MAX_SERIES: usize = 1 << 18;

/// What a file has replaced, and how it was sorted.
pub(crate) struct TableLosses<'a> {
    schema: &'a Schema,
    /// The file's last day, unless the table is a reference table.
    last_day: Option<Day>,
    /// The greatest line seen so far, while lines ascend by day and key.
    last_line: Option<u64>,
    /// The same for each group, while lines ascend within all groups.
    last_group_lines: Option<BTreeMap<Value<'static>, u64>>,
    replaced_count: u64,
    removed_count: u64,
    /// Removed rows that may follow the last row of the file, and of their group.
    after_file: RowSummary,
    after_group: RowSummary,
    /// By the hash of a key of several columns, such as station and element: whether the file has
    /// that key on any day, and its removed rows.
    series: Option<FxHashMap<u64, (bool, RowSummary)>>,
    /// By column: whether the file has a value in it, and the stored values that it empties.
    columns: Vec<(bool, RowSummary)>,
}

#[derive(Clone, Default)]
struct RowSummary {
    row_count: u64,
    days: Option<DayRange>,
    /// The day and key of the first row.
    first: Option<(Option<Day>, String)>,
}

impl RowSummary {
    fn add(&mut self, day: Option<Day>, format_key: impl FnOnce() -> String) {
        self.row_count += 1;
        self.days = self.days.into_iter().chain(day.map(DayRange::only)).reduce(DayRange::cover);
        if self.first.as_ref().is_none_or(|(first_day, _)| day < *first_day) {
            self.first = Some((day, format_key()));
        }
    }

    fn describe(&self) -> Option<String> {
        let (_, key) = self.first.as_ref()?;
        Some(format!("{}, starting with key {key}", describe_rows(self.row_count, self.days)))
    }
}

impl<'a> TableLosses<'a> {
    pub fn new(schema: &'a Schema, last_day: Option<Day>) -> Self {
        TableLosses {
            schema,
            last_day,
            last_line: Some(0),
            last_group_lines: last_day.map(|_| BTreeMap::new()),
            replaced_count: 0,
            removed_count: 0,
            after_file: RowSummary::default(),
            after_group: RowSummary::default(),
            series: last_day.filter(|_| schema.key_len() > 1).map(|_| FxHashMap::default()),
            columns: vec![Default::default(); schema.columns().len()],
        }
    }

    /// Records the line of a row of `group`. Calls must come in order of day and key.
    pub fn record_line(&mut self, group: Value, line: u64) {
        self.last_line = self.last_line.filter(|&last| last <= line).map(|_| line);
        self.last_group_lines.take_if(|lines| {
            lines.insert(group.into_owned(), line).is_some_and(|last| last > line)
        });
    }

    /// Records that the rows `new` replace the rows `stored` on `day`. `get_last_day` gives the
    /// last day that the file has for a group.
    pub fn record_replacement(
        &mut self,
        day: Option<Day>,
        [stored, new]: [&Rows; 2],
        get_last_day: impl Fn(&Value) -> Option<Day>,
    ) {
        let (schema, mut next) = (self.schema, 0);
        for ((has_value, _), cells) in self.columns.iter_mut().zip(&new.columns) {
            *has_value = *has_value || cells.values.iter().any(|&cell| cell != NULL);
        }
        self.series.take_if(|series| {
            (0..new.len())
                .for_each(|row| series.entry(hash_key(schema, new, row)).or_default().0 = true);
            series.len() > MAX_SERIES
        });
        self.replaced_count += stored.len() as u64;
        for row in 0..stored.len() {
            let compare = |index| new.compare(index, stored, row, 0..schema.key_len());
            while next < new.len() && compare(next).is_lt() {
                next += 1;
            }
            let format_key = || schema.format_key(&stored.row(row));
            if next < new.len() && compare(next).is_eq() {
                for (index, (has_value, emptied)) in self.columns.iter_mut().enumerate() {
                    if !*has_value && stored.columns[index].values[row] != NULL {
                        emptied.add(day, format_key);
                    }
                }
                continue;
            }
            self.removed_count += 1;
            if let Some(series) = &mut self.series {
                series.entry(hash_key(schema, stored, row)).or_default().1.add(day, format_key);
            }
            if day >= self.last_day && next == new.len() {
                self.after_file.add(day, format_key);
            }
            let group = stored.columns[0].value(row);
            let group_continues = next < new.len() && new.columns[0].value(next) == group;
            if day.is_some() && day >= get_last_day(&group) && !group_continues {
                self.after_group.add(day, format_key);
            }
        }
    }

    /// Rejects the import into `table` if its file may be truncated or partial. Only the file's
    /// rows on `selected_days` were recorded.
    pub fn check(self, table: &str, selected_days: DayRange) -> Result<()> {
        let mut findings = Vec::new();
        let is_sorted = self.last_line.is_some();
        let cutoff = match selected_days.to {
            Day::MAX => String::new(),
            day => format!(" up to {day}, the last selected day"),
        };
        let (trailing, cause) = if is_sorted || self.last_day.is_none() {
            (&self.after_file, format!("the input has no later row{cutoff}"))
        } else {
            let group = &self.schema.columns()[0].name;
            (&self.after_group, format!("the input has no later row of that {group}{cutoff}"))
        };
        findings
            .extend(trailing.describe().map(|rows| format!("{table} would lose {rows}: {cause}")));
        // A key with a single row is no series.
        let series = self.series.iter().flat_map(FxHashMap::values);
        let absent = series.filter(|(is_in_file, removed)| !is_in_file && removed.row_count > 1);
        let mut absent = Vec::from_iter(absent.filter_map(|(_, removed)| removed.describe()));
        absent.sort();
        findings.extend(
            absent
                .iter()
                .map(|rows| format!("{table} would lose {rows}: the input has no row of that key")),
        );
        if !is_sorted && self.last_group_lines.is_none() {
            let scope = format!("{table} that the unsorted input covers");
            findings.extend(check_share(self.removed_count, scope, |_| Ok(self.replaced_count))?);
        }
        // A few rows may be sorted by chance. In a daily table, they would cover few days.
        if is_sorted && self.last_day.is_none() && self.removed_count * 2 > self.replaced_count {
            let (removed_count, row_count) = (self.removed_count, self.replaced_count);
            findings
                .push(format!("{table} would lose {removed_count} of {row_count} rows, over half"));
        }
        for (column, (has_value, emptied)) in self.schema.columns().iter().zip(&self.columns) {
            let rows = emptied.describe().filter(|_| !has_value && !column.is_computed());
            findings.extend(rows.map(|rows| {
                format!(
                    "{table} would lose {} in {rows}: the input has no value in that column",
                    column.name
                )
            }));
        }
        reject_findings(&findings)
    }
}

fn hash_key(schema: &Schema, rows: &Rows, row: usize) -> u64 {
    let mut hasher = FxHasher::default();
    rows.columns[..schema.key_len()].iter().for_each(|column| column.value(row).hash(&mut hasher));
    hasher.finish()
}
