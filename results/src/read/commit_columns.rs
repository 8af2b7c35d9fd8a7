//! The columns that identify a row's commit.

use arrow_schema::{DataType, Field};

use crate::metadata;

/// The name of the column with a row's commit id.
pub const COMMIT_HASH: &str = "commit_hash";
/// The name of the column with a row's day.
pub const COMMIT_DATE: &str = "commit_date";

pub(super) fn build_commit_hash_field() -> Field {
    metadata::as_id(Field::new(COMMIT_HASH, DataType::Utf8, false))
}

pub(super) fn build_commit_date_field() -> Field {
    metadata::as_label(Field::new(COMMIT_DATE, DataType::Date32, false))
}
