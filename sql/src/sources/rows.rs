//! A table on one day, or its history.

use std::iter::once;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use daybook_results::Result;
use daybook_results::read::{COMMIT_DATE, COMMIT_HASH, RowLayout};
use daybook_store::{Batch, Bounds, Column, DayRange, Kind, Query, Ranking, Snapshot, Table};

use super::{
    Jobs, ScanRequest, Source, create_cutoff_bounds, create_day_field, create_id_field, create_job,
    create_text_field, estimate_row_count, get_author, get_unused_name, repeat_text,
};
use crate::filter::{ColumnRole, Filter};

const ROWS_PER_KEY_PART: u64 = 1 << 18;

#[derive(Debug, Clone)]
pub struct RowSource {
    snapshot: Snapshot,
    pub table: Table,
    days: DayRange,
    /// Whether `commit_hash`, `committer` and `commit_date` follow the table's columns.
    pub is_history: bool,
    schema: SchemaRef,
    /// Set if only the first rows in some order are requested.
    pub top_k: Option<TopK>,
    /// Whether rows come by key and then by day, rather than by day.
    pub is_by_key: bool,
}

/// The rows that `ORDER BY … LIMIT` can keep.
#[derive(Debug, Clone, Copy)]
pub struct TopK {
    pub ranking: Ranking,
    /// Whether further columns decide among equals, so that all of those must be read.
    pub includes_ties: bool,
}

impl RowSource {
    /// The table's own columns, on some days.
    pub fn new(snapshot: Snapshot, table: Table, days: DayRange) -> Self {
        let fields = RowLayout::new(&snapshot, &table, &Query::default()).schema().fields().clone();
        let schema = Arc::new(Schema::new(fields));
        RowSource {
            snapshot,
            table,
            days,
            is_history: false,
            schema,
            top_k: None,
            is_by_key: false,
        }
    }

    /// Whether the rows that pass `filter` are read faster by key. The scan reports a read error.
    pub fn prefers_key_order(&self, filter: &Filter) -> bool {
        self.table.prefers_key_order(&self.create_query(filter, Vec::new())).unwrap_or(false)
    }

    /// The same rows, each with its commit.
    pub fn with_commits(self) -> Self {
        let committer = create_text_field(&get_unused_name(&self.table, "committer"));
        let commit = [create_id_field(COMMIT_HASH), committer, create_day_field(COMMIT_DATE)];
        let fields = self.schema.fields().iter().cloned().chain(commit.map(Arc::new));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        RowSource { schema, is_history: true, ..self }
    }

    /// One of the table's own columns, with its index.
    pub fn find_column(&self, name: &str) -> Option<(usize, &Column)> {
        self.table.schema().columns().iter().enumerate().find(|(_, column)| column.name == name)
    }

    pub fn create_query(&self, filter: &Filter, columns: Vec<usize>) -> Query {
        Query {
            days: self.days.intersect(filter.days),
            keys: filter.keys.clone(),
            columns: Some(columns),
            bounds: filter.bounds.clone(),
        }
    }

    /// Turns the batches of `query` into those of `request`.
    fn create_converter(
        &self,
        request: &ScanRequest,
        query: &Query,
    ) -> Result<impl Fn(Batch) -> Result<RecordBatch> + Send + Sync + use<>> {
        let mut layout = RowLayout::new(&self.snapshot, &self.table, query);
        let column_count = self.table.schema().columns().len();
        let (hash, date) = (column_count, column_count + 2);
        // For each column of the layout, its index in the source.
        let mut source_indexes = query.columns.clone().unwrap_or_default();
        if request.columns.contains(&hash) {
            // Computed here, once, rather than by every thread that needs an id first.
            self.snapshot.commits(query.days)?;
            layout = layout.with_commit_hash();
            source_indexes.push(hash);
        }
        if request.columns.contains(&date) {
            layout = layout.with_commit_date();
            source_indexes.push(date);
        }
        let (request, committer) = (request.clone(), get_author(&self.snapshot).name);
        Ok(move |batch: Batch| {
            let converted = layout.convert(batch)?;
            request.create_batch(converted.num_rows(), |column| {
                Ok(match source_indexes.iter().position(|&index| index == column) {
                    Some(index) => converted.column(index).clone(),
                    None => repeat_text(&committer, converted.num_rows()),
                })
            })
        })
    }

    /// Returns the bounds of the rows that rank at least as high as the k-th.
    fn find_cutoff(&self, query: &Query, ranking: Ranking) -> Result<Option<Bounds>> {
        let column = ranking.column;
        let top =
            self.table.top(&Query { columns: Some(vec![column]), ..query.clone() }, ranking)?;
        let last = top.rows.columns[0].values.last().filter(|_| top.len == ranking.limit);
        Ok(last.map(|&last| create_cutoff_bounds(column, ranking, last)))
    }
}

impl Source for RowSource {
    fn describe(&self) -> String {
        let name = self.table.name();
        match self.top_k {
            Some(top) => format!("the best {} of {name}", top.ranking.limit),
            None if self.is_by_key => format!("rows of {name} by key"),
            None => format!("rows of {name}"),
        }
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn get_role(&self, name: &str) -> Option<ColumnRole<'_>> {
        match self.find_column(name) {
            Some((0, key)) => Some(ColumnRole::Key(key.kind)),
            Some((_, column)) if column.kind == Kind::Text || column.is_computed() => None,
            Some((index, column)) => Some(ColumnRole::Cell(index, column.kind)),
            None if name == COMMIT_DATE => Some(ColumnRole::Day),
            None => (name == COMMIT_HASH).then_some(ColumnRole::Commit(&self.snapshot)),
        }
    }

    fn filters_exactly(&self) -> bool {
        true
    }

    fn get_sort_columns(&self) -> Vec<&str> {
        match self.is_by_key {
            true => vec![&self.table.schema().columns()[0].name, COMMIT_DATE],
            false => {
                Vec::from_iter((self.is_history && self.top_k.is_none()).then_some(COMMIT_DATE))
            }
        }
    }

    fn prefers_one_partition(&self) -> bool {
        self.is_by_key
    }

    fn is_divisible(&self) -> bool {
        self.top_k.is_none()
    }

    fn estimate_row_count(&self, filter: &Filter) -> Option<u64> {
        Some(estimate_row_count(&self.table, self.days, filter))
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let column_count = self.table.schema().columns().len();
        let stored_columns =
            request.columns.iter().copied().filter(|&column| column < column_count);
        let mut query = self.create_query(&request.filter, stored_columns.collect());
        let convert = Arc::new(self.create_converter(request, &query)?);
        match self.top_k {
            Some(TopK { ranking, includes_ties: true }) => {
                query.bounds.extend(self.find_cutoff(&query, ranking)?);
            }
            Some(TopK { ranking, includes_ties: false }) => {
                let mut top = self.table.top(&query, ranking)?;
                // With fewer, rows that are NULL in the ranked column follow.
                if top.len == ranking.limit {
                    sort_by_day(&mut top);
                    return Ok(Box::new(once(create_job(move || Ok(vec![convert(top)?])))));
                }
            }
            None => {}
        }
        if self.is_by_key {
            let parts = self.table.split_by_key(&query, ROWS_PER_KEY_PART)?;
            return Ok(Box::new(parts.into_iter().map(move |part| {
                let convert = convert.clone();
                create_job(move || part.read()?.into_iter().map(&*convert).collect())
            })));
        }
        Ok(Box::new(request.list_parts(&self.table, &query)?.map(move |part| {
            let (part, convert) = (part?, convert.clone());
            create_job(move || part.read()?.into_iter().map(&*convert).collect())
        })))
    }
}

/// Commit ids are looked up in one pass over ascending days.
fn sort_by_day(ranked: &mut Batch) {
    if !ranked.days.is_empty() {
        let mut order: Vec<usize> = (0..ranked.len).collect();
        order.sort_by_key(|&row| ranked.days[row].day);
        ranked.rows = ranked.rows.take(&order);
        ranked.days.sort_by_key(|run| run.day);
    }
}
