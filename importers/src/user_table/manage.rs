//! Renaming and dropping tables.

use std::collections::BTreeMap;

use daybook_store::{Table, Transaction};

use super::import_options::RememberedOptions;
use crate::Result;
use crate::ingest::schema::{IMPORT_OPTIONS, is_options_table};
use crate::noaa::reconcile::reconcile;
use crate::noaa::tables::{classify_schema, classify_table, is_noaa_reference, is_source_table};

/// Renames a user's table, with its corrections and its remembered options.
pub fn rename_table(transaction: &Transaction, table: &Table, new_name: &str) -> Result<()> {
    if classify_table(table).is_some() || is_options_table(table) {
        return Err(reject_managed_table(table.name(), "renamed"));
    }
    if new_name == IMPORT_OPTIONS
        || classify_schema(new_name, table.is_daily(), table.schema()).is_some()
    {
        return Err(reject_managed_table(new_name, "replaced"));
    }
    transaction.rename_table(table.name(), new_name)?;
    RememberedOptions::load(transaction.base(), table.name())?.store(transaction, new_name)?;
    RememberedOptions::default().store(transaction, table.name())
}

/// Removes a user's table or one of NOAA's daily tables, with its corrections and its remembered
/// options.
pub fn drop_table(transaction: &Transaction, table: &Table) -> Result<()> {
    if !can_drop_table(table) {
        return Err(reject_managed_table(table.name(), "dropped"));
    }
    transaction.drop_table(table.name())?;
    if is_source_table(table) {
        reconcile(transaction, &[transaction.base()], &BTreeMap::new())?;
    }
    RememberedOptions::default().store(transaction, table.name())
}

/// Whether [`drop_table`] accepts `table`.
pub fn can_drop_table(table: &Table) -> bool {
    !is_noaa_reference(table) && !is_options_table(table)
}

pub(super) fn reject_managed_table(name: &str, participle: &str) -> crate::Error {
    let cause = format!("imports keep the table {name} up to date, so it cannot be {participle}");
    daybook_store::Error::InvalidRequest(cause).into()
}
