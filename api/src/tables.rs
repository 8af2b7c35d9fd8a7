//! Renaming and dropping tables.

use daybook_importers::user_table;
use daybook_store::{IndexOptions, Table, Transaction};
use serde::Deserialize;

use crate::corrections::{Revised, finish_revision};
use crate::revise::{PendingRevision, begin_operation};
use crate::summary::format_count;
use crate::{Result, Session};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RenameTableRequest {
    pub name: String,
    pub new_name: String,
    pub message: Option<String>,
    pub dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DropTableRequest {
    pub name: String,
    pub message: Option<String>,
    pub dry_run: bool,
}

impl Session {
    pub fn rename_table(&self, request: RenameTableRequest) -> Result<Revised> {
        let RenameTableRequest { name, new_name, message, dry_run } = request;
        let new_name = new_name.to_lowercase();
        self.revise_table("rename", &name, message, dry_run, |transaction, table| {
            user_table::rename_table(transaction, table, &new_name)?;
            Ok(format!("Rename {} to {new_name}", table.name()))
        })
    }

    pub fn drop_table(&self, request: DropTableRequest) -> Result<Revised> {
        let DropTableRequest { name, message, dry_run } = request;
        self.revise_table("drop", &name, message, dry_run, |transaction, table| {
            user_table::drop_table(transaction, table)?;
            Ok(format!("Drop {}", table.name()))
        })
    }

    /// Commits or previews `edit`, which returns the revision's default message.
    fn revise_table(
        &self,
        operation: &'static str,
        name: &str,
        message: Option<String>,
        is_dry_run: bool,
        edit: impl FnOnce(&Transaction, &Table) -> Result<String>,
    ) -> Result<Revised> {
        let repository = self.select_handle(is_dry_run)?;
        let transaction = begin_operation(&repository, operation)?;
        let table = transaction.base().table(name)?;
        let default_message = edit(&transaction, &table)?;
        let line = format!("{}, with {}", table.name(), format_count(table.row_count(), "row"));
        let pending = PendingRevision::new(&repository, transaction, line.clone(), default_message);
        let revised = finish_revision(pending, message, is_dry_run, Some(("Table", line)))?;
        if !is_dry_run {
            self.context.update_index(&repository, IndexOptions::default())?;
        }
        Ok(revised)
    }
}
