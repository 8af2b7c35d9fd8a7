//! Every version of a table's rows.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use daybook_results::Result;
use daybook_results::read::TableVersions;
use daybook_store::{DayRange, Query};

use super::{Jobs, ScanRequest, Source, create_job, estimate_row_count};
use crate::filter::{ColumnRole, Filter};

#[derive(Debug)]
pub struct VersionSource {
    versions: TableVersions,
    days: DayRange,
    schema: SchemaRef,
}

impl VersionSource {
    pub fn new(versions: TableVersions, days: DayRange) -> Self {
        VersionSource { schema: versions.get_schema(), versions, days }
    }
}

impl Source for VersionSource {
    fn describe(&self) -> String {
        format!("versions of {}", self.versions.table().name())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn get_role(&self, column: &str) -> Option<ColumnRole<'_>> {
        let (table, index) = (self.versions.table(), self.schema.index_of(column).ok()?);
        let columns = table.schema().columns();
        match index {
            0 => Some(ColumnRole::Key(columns[0].kind)),
            _ => (index == columns.len() && table.is_daily()).then_some(ColumnRole::Day),
        }
    }

    fn is_divisible(&self) -> bool {
        false
    }

    fn estimate_row_count(&self, filter: &Filter) -> Option<u64> {
        Some(estimate_row_count(self.versions.table(), self.days, filter))
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let (days, keys) = (self.days.intersect(request.filter.days), request.filter.keys.clone());
        // Every column is read, since each of them can end a version.
        let batches = self.versions.list_versions(&Query { days, keys, ..Query::default() });
        let request = Arc::new(request.clone());
        Ok(Box::new(batches.map(move |batch| {
            let (batch, request) = (batch?, request.clone());
            create_job(move || {
                let get_column = |index| Ok(batch.column(index).clone());
                Ok(vec![request.create_batch(batch.num_rows(), get_column)?])
            })
        })))
    }
}
