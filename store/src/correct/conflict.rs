//! Describing a row on which two sides disagree.

use crate::{Conflict, Day, Row, Table, Value};

impl Conflict {
    /// Describes the cells in which our row and their row differ.
    pub(crate) fn new(table: &Table, day: Option<Day>, key: &Row, rows: &[Option<Row>; 2]) -> Self {
        let (schema, rows) = (table.schema(), rows.each_ref().map(Option::as_deref));
        let differs = |column: usize| {
            let [ours, theirs] = rows.map(|row| row.map_or(&Value::Null, |row| &row[column]));
            ours != theirs
        };
        let [ours, theirs] = rows.map(|row| match row {
            _ if rows[0] == rows[1] => "the same row from other corrections".to_owned(),
            Some(row) => schema.format_cells(row, differs),
            None => "no row".to_owned(),
        });
        Conflict { table: table.name().to_owned(), day, key: schema.format_key(key), ours, theirs }
    }
}
