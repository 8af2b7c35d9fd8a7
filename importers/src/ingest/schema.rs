//! Schema helpers shared by all importers.

use daybook_store::{Column, Kind, Result, Schema, Table};

/// The mean number of rows in a leaf of `stations` and the other reference tables.
pub(crate) const REFERENCE_LEAF_SIZE: usize = 256;

/// Whether `stored` accepts rows of the schema `expected`. Leaf size and summaries may differ.
pub(crate) fn has_columns(stored: &Schema, expected: &Schema) -> bool {
    stored.columns().len() == expected.columns().len() && starts_with_columns(stored, expected)
}

/// Like [`has_columns`], but `stored` may have more columns after those.
pub(crate) fn starts_with_columns(stored: &Schema, expected: &Schema) -> bool {
    let [stored_columns, expected_columns] = [stored, expected].map(|schema| {
        schema
            .columns()
            .iter()
            .take(expected.columns().len())
            .map(|column| (&column.name, column.kind, &column.unit, &column.derived))
    });
    stored.key_len() == expected.key_len() && stored_columns.eq(expected_columns)
}

/// The reference table of the codes and factors that imports remember for each table.
pub(crate) const IMPORT_OPTIONS: &str = "import_options";

pub(crate) fn build_options_schema() -> Result<Schema> {
    let columns = ["table", "column", "option", "value"].map(|name| Column::new(name, Kind::Text));
    Schema::new(columns.into(), 4, REFERENCE_LEAF_SIZE)
}

/// Whether `table` stores remembered options, and is not a user's table of the same name.
pub(crate) fn is_options_table(table: &Table) -> bool {
    table.name() == IMPORT_OPTIONS
        && !table.is_daily()
        && build_options_schema().is_ok_and(|schema| has_columns(table.schema(), &schema))
}
