//! Daybook's entries in Arrow and Parquet metadata.

use arrow_schema::{Field, Schema};
use daybook_store::RevisionId;

/// The schema metadata key for the id of the revision that was read.
pub const REVISION: &str = "daybook.revision";
/// The field metadata key for a column's unit.
pub const UNIT: &str = "unit";
const LABEL: &str = "daybook.label";
const ID: &str = "daybook.id";

/// Records the revision that was read. An empty repository has none.
pub fn with_revision(mut schema: Schema, revision: Option<RevisionId>) -> Schema {
    if let Some(revision) = revision {
        schema.metadata.insert(REVISION.to_owned(), revision.to_string());
    }
    schema
}

/// Records a column's unit, if it has one.
pub fn with_unit(field: Field, unit: Option<&str>) -> Field {
    match unit {
        Some(unit) if !unit.is_empty() => with_entry(field, UNIT, unit),
        _ => field,
    }
}

/// Marks a column as a row label, which a table repeats in each block of wrapped columns.
pub fn as_label(field: Field) -> Field {
    with_entry(field, LABEL, "true")
}

/// Marks a column of commit or revision ids, which are abbreviated on a terminal.
pub fn as_id(field: Field) -> Field {
    with_entry(field, ID, "true")
}

/// Returns a column's unit.
pub fn get_unit(field: &Field) -> Option<&str> {
    field.metadata().get(UNIT).map(String::as_str)
}

pub(crate) fn is_label(field: &Field) -> bool {
    field.metadata().contains_key(LABEL)
}

pub(crate) fn is_id(field: &Field) -> bool {
    field.metadata().contains_key(ID)
}

fn with_entry(mut field: Field, key: &str, value: &str) -> Field {
    field.metadata_mut().insert(key.to_owned(), value.to_owned());
    field
}
