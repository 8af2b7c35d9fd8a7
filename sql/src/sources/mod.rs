//! The sources of rows behind the table names.

mod aggregates;
mod diffs;
mod hourly;
mod key_aggregates;
mod lists;
mod measures;
mod rows;
mod versions;

use std::any::Any;
use std::fmt::Debug;
use std::iter::repeat_n;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use daybook_results::{Result, metadata};
use daybook_store::{Author, Bounds, DayRange, NULL, Parts, Query, Ranking, Snapshot, Table};
use parking_lot::Mutex;

pub use self::aggregates::DailyAggregateSource;
pub use self::diffs::DiffSource;
pub use self::hourly::{HourlySource, TIME, VALUE};
pub use self::key_aggregates::{FilteredMeasure, KeyAggregateSource};
pub use self::lists::ListSource;
pub use self::measures::Measure;
pub use self::rows::{RowSource, TopK};
pub use self::versions::VersionSource;
use crate::filter::{ColumnRole, Filter};

/// The estimated share of rows that pass a condition on the key or a value.
const SELECTIVITY: f64 = 0.1;

/// Rows that can be read by independent jobs.
pub trait Source: Any + Debug + Send + Sync {
    /// Returns its name in `EXPLAIN`.
    fn describe(&self) -> String;

    fn schema(&self) -> SchemaRef;

    /// Returns what a condition on `column` lets the source skip.
    fn get_role(&self, _column: &str) -> Option<ColumnRole<'_>> {
        None
    }

    /// Whether it returns only rows that pass the request's filter.
    fn filters_exactly(&self) -> bool {
        false
    }

    /// Returns the columns by which its rows ascend.
    fn get_sort_columns(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Whether its order is worth reading it as one partition, which still uses all cores.
    fn prefers_one_partition(&self) -> bool {
        false
    }

    /// Whether listing the jobs is cheap compared with running them, so that each core may list them all.
    fn is_divisible(&self) -> bool {
        true
    }

    /// Estimates how many rows pass `filter`.
    fn estimate_row_count(&self, _filter: &Filter) -> Option<u64> {
        None
    }

    /// Returns the same jobs in the same order for the same `request`.
    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs>;
}

/// A part of a scan, which any thread may run.
pub type Job = Box<dyn FnOnce() -> Result<Vec<RecordBatch>> + Send>;
pub type Jobs = Box<dyn Iterator<Item = Result<Job>> + Send>;

/// Some rows and columns of a source.
#[derive(Debug, Clone)]
pub struct ScanRequest {
    pub filter: Filter,
    /// Indexes into the source's schema.
    pub columns: Vec<usize>,
    /// The fields of those columns.
    pub schema: SchemaRef,
    /// The scans that have been planned for it, by their days.
    pub planned: Arc<Mutex<Vec<(DayRange, Parts)>>>,
}

impl ScanRequest {
    /// Plans a scan once for all partitions. They must list the same jobs, even if the station index
    /// is replaced in between. The queries of one request must differ in their days.
    fn list_parts(&self, table: &Table, query: &Query) -> Result<Parts> {
        let mut planned = self.planned.lock();
        if let Ok(index) = planned.binary_search_by_key(&query.days.from, |(days, _)| days.from) {
            return Ok(planned[index].1.clone());
        }
        let (parts, index) =
            (table.parts(query)?, planned.partition_point(|(days, _)| days.from < query.days.from));
        planned.insert(index, (query.days, parts.clone()));
        Ok(parts)
    }

    /// Creates a batch. `column` returns the array for an index into the source's schema.
    fn create_batch(
        &self,
        row_count: usize,
        column: impl FnMut(usize) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let columns = self.columns.iter().copied().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn create_job(work: impl FnOnce() -> Result<Vec<RecordBatch>> + Send + 'static) -> Result<Job> {
    Ok(Box::new(work))
}

/// Estimates the rows of `table` on `days` that pass `filter`.
fn estimate_row_count(table: &Table, days: DayRange, filter: &Filter) -> u64 {
    let day_share = table.span().map_or(1.0, |span| {
        f64::from(span.intersect(days).intersect(filter.days).len()) / f64::from(span.len())
    });
    let condition_count = filter.bounds.len() + usize::from(!filter.keys.is_all());
    (table.row_count() as f64 * day_share * SELECTIVITY.powi(condition_count as i32)).ceil() as u64
}

/// The bounds of the cells of `column` that rank at least as high as `cutoff`.
fn create_cutoff_bounds(column: usize, ranking: Ranking, cutoff: i64) -> Bounds {
    let (low, high) = if ranking.lowest { (NULL + 1, cutoff) } else { (cutoff, i64::MAX) };
    Bounds { column, low, high }
}

pub fn get_or_insert_index<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// Commits have no author, so this returns the revision's.
fn get_author(snapshot: &Snapshot) -> Author {
    snapshot.revision().map(|revision| revision.author.clone()).unwrap_or_default()
}

/// Appends `_` to `name` until no column of `table` has that name.
fn get_unused_name(table: &Table, name: &str) -> String {
    let mut name = name.to_owned();
    while table.schema().columns().iter().any(|column| column.name == name) {
        name.push('_');
    }
    name
}

fn repeat_text(text: &str, row_count: usize) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(repeat_n(text, row_count)))
}

fn create_text_field(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

fn create_id_field(name: &str) -> Field {
    metadata::as_id(create_text_field(name))
}

fn create_day_field(name: &str) -> Field {
    metadata::as_label(Field::new(name, DataType::Date32, true))
}
