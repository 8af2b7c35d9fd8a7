//! Changes of the source that a correction hides.

use std::fmt;

use crate::{Correction, Day, Override, OverrideAction, Row, Table, Value};

/// A corrected value that the source has changed or removed. The correction stays.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShadowedChange {
    /// The table.
    pub table: String,
    /// The day, unless that is a reference table.
    pub day: Option<Day>,
    /// The key, formatted for display.
    pub key: String,
    /// The column. There is none if the correction deletes the row.
    pub column: Option<String>,
    /// The previous source value. Like the next two fields, it is empty for NULL.
    pub was: String,
    /// The new source value.
    pub source: String,
    /// The corrected value, which the table keeps.
    pub corrected: String,
}

impl ShadowedChange {
    /// The corrected values on which the source of `new` differs from that of `old`.
    pub(crate) fn between(
        table: &Table,
        old: &Correction,
        new: &Correction,
    ) -> Vec<ShadowedChange> {
        let schema = table.schema();
        let corrected = new.corrected(schema);
        let describe = |column: Option<usize>| {
            let format_row = |row: &Option<Row>| match (row, column) {
                (None, _) => String::new(),
                (Some(row), Some(column)) => schema.columns()[column].kind.format(&row[column]),
                (Some(row), None) => schema.format_cells(row, |column| row[column] != Value::Null),
            };
            ShadowedChange {
                table: table.name().to_owned(),
                day: new.day,
                key: schema.format_key(&new.key),
                column: column.map(|column| schema.columns()[column].name.clone()),
                was: format_row(&old.source),
                source: format_row(&new.source),
                corrected: format_row(&corrected),
            }
        };
        let mut changes = match new.overrides.last() {
            Some(Override { action: OverrideAction::Delete, .. }) => vec![describe(None)],
            _ => new.columns().into_iter().map(Some).map(describe).collect(),
        };
        changes.retain(|change| change.was != change.source);
        changes
    }
}

impl fmt::Display for ShadowedChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ShadowedChange { table, key, .. } = self;
        let [was, source, corrected] = [&self.was, &self.source, &self.corrected]
            .map(|text| if text.is_empty() { "nothing" } else { text });
        write!(f, "{table} of {key}")?;
        self.day.map_or(Ok(()), |day| write!(f, " on {day}"))?;
        self.column.as_ref().map_or(Ok(()), |column| write!(f, ", {column}"))?;
        write!(f, ": the source went from {was} to {source}; the correction keeps {corrected}")
    }
}
