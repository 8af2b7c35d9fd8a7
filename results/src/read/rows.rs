//! A table's rows, on one day or over many.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use daybook_io::par_map_ordered;
use daybook_store::{Batch, Commit, Day, DayRange, DayRun, Kind, Query, Snapshot, Table};

use super::commit_columns::{build_commit_date_field, build_commit_hash_field};
use super::selection::Selection;
use crate::{Error, Result, Results, WriteStats, Writer, arrays, long_decimals, metadata};

/// The rows of a table on one day, by key. A reference table has the same rows on every day.
pub fn show(snapshot: &Snapshot, table: &str, day: Day, selection: &Selection) -> Result<Results> {
    let table = snapshot.table(table)?;
    let query = selection.to_query(snapshot, &table, DayRange::only(day))?;
    RowLayout::for_export(snapshot, &table, &query)?.stream(&table, &query)
}

/// The rows of a daily table, each with its `commit_hash` and `commit_date`, oldest first.
pub fn history(
    snapshot: &Snapshot,
    table: &str,
    days: DayRange,
    selection: &Selection,
) -> Result<Results> {
    let table = snapshot.table(table)?;
    if !table.is_daily() {
        return Err(Error::NotDaily(table.name().to_owned()));
    }
    let query = selection.to_query(snapshot, &table, days)?;
    let layout = RowLayout::for_export(snapshot, &table, &query)?;
    layout.with_commit_hash().with_commit_date().stream(&table, &query)
}

/// Partitions the days of a [`history`] into spans of about `rows_per_span` rows, using only the
/// timeline. Each span begins and ends on a day on which the table has rows.
pub fn partition_history(
    table: &Table,
    days: DayRange,
    selection: &Selection,
    rows_per_span: u64,
) -> Result<Vec<DayRange>> {
    let has_one_row_per_station = table.schema().key_len() == 1 && !selection.stations.is_empty();
    let max_rows_per_day =
        if has_one_row_per_station { selection.stations.len() as u64 } else { u64::MAX };
    let (mut spans, mut span_row_count) = (Vec::<DayRange>::new(), 0);
    for partition in table.partitions(days)? {
        let (Some(day), len) = (partition.day(), partition.len().min(max_rows_per_day)) else {
            continue;
        };
        match spans.last_mut().filter(|_| span_row_count + len <= rows_per_span) {
            Some(span) => (span.to, span_row_count) = (day, span_row_count + len),
            None => {
                spans.push(DayRange::only(day));
                span_row_count = len;
            }
        }
    }
    Ok(spans)
}

/// Writes each table's rows on `day` to `TABLE.EXT` in `output_directory`, which it creates. A
/// table without rows also gets a file, so that no stale file from another day remains.
pub fn export_day(
    snapshot: &Snapshot,
    day: Day,
    writer: Writer,
    output_directory: &Path,
) -> Result<Vec<WriteStats>> {
    fs::create_dir_all(output_directory)
        .map_err(|cause| Error::File { path: output_directory.to_owned(), cause })?;
    let export_table = |table: &Table| {
        // Prevents path traversal by a table name from an untrusted repository.
        let name = table.name().replace(['/', '\\', ':'], "_");
        let path = output_directory.join(format!("{name}.{}", writer.format.extension()));
        writer.write_file(show(snapshot, table.name(), day, &Selection::default())?, &path)
    };
    snapshot.tables().iter().map(export_table).collect()
}

/// Converts a scan's batches to Arrow: the query's columns, then any commit columns.
#[derive(Debug, Clone)]
pub struct RowLayout {
    snapshot: Snapshot,
    schema: SchemaRef,
    kinds: Vec<Kind>,
    commit_columns: Vec<CommitColumn>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CommitColumn {
    CommitHash,
    CommitDate,
}

impl RowLayout {
    /// Creates a layout with only the columns of `query`.
    pub fn new(snapshot: &Snapshot, table: &Table, query: &Query) -> Self {
        let columns = table.schema().columns();
        let indexes = query.columns.clone().unwrap_or_else(|| (0..columns.len()).collect());
        let build_field = |&index: &usize| match arrays::to_field(&columns[index]) {
            key if index < table.schema().key_len() => metadata::as_label(key),
            other => other,
        };
        let schema = Schema::new(indexes.iter().map(build_field).collect::<Vec<_>>());
        Self {
            snapshot: snapshot.clone(),
            schema: Arc::new(metadata::with_revision(schema, snapshot.id())),
            kinds: indexes.iter().map(|&index| columns[index].kind).collect(),
            commit_columns: Vec::new(),
        }
    }

    /// Like [`RowLayout::new`], but a decimal column is a double only if that rounds no value.
    fn for_export(snapshot: &Snapshot, table: &Table, query: &Query) -> Result<Self> {
        let mut layout = Self::new(snapshot, table, query);
        let schema = Arc::make_mut(&mut layout.schema);
        let fields = schema.fields.iter().map(|field| {
            let column = &table.schema().columns()[table.schema().column(field.name())?];
            let is_long =
                !long_decimals::list_long_columns([column], &[table], query.days)?.is_empty();
            Ok(long_decimals::select_field_type(Field::clone(field), column.kind, is_long))
        });
        schema.fields = fields.collect::<Result<Vec<_>>>()?.into();
        Ok(layout)
    }

    /// Adds `commit_hash` to the rows of a daily table.
    pub fn with_commit_hash(self) -> Self {
        self.with_commit_column(CommitColumn::CommitHash, build_commit_hash_field())
    }

    /// Adds `commit_date` to the rows of a daily table.
    pub fn with_commit_date(self) -> Self {
        self.with_commit_column(CommitColumn::CommitDate, build_commit_date_field())
    }

    fn with_commit_column(mut self, commit_column: CommitColumn, field: Field) -> Self {
        let schema = Arc::make_mut(&mut self.schema);
        schema.fields = schema.fields.iter().cloned().chain([field.into()]).collect();
        self.commit_columns.push(commit_column);
        self
    }

    /// The schema of its batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Converts one batch, on this thread.
    pub fn convert(&self, batch: Batch) -> Result<RecordBatch> {
        let from = batch.days.first().filter(|_| self.has_commit_hash()).map(|run| run.day);
        let commits = from.map(|from| self.snapshot.commits(DayRange { from, to: Day::MAX }));
        self.convert_with_commits(batch, commits.transpose()?.unwrap_or_default())
    }

    fn has_commit_hash(&self) -> bool {
        self.commit_columns.contains(&CommitColumn::CommitHash)
    }

    fn convert_with_commits(&self, batch: Batch, commits: &[Commit]) -> Result<RecordBatch> {
        let columns = self.kinds.iter().zip(batch.rows.columns).zip(self.schema.fields());
        let columns =
            columns.map(|((&kind, cells), field)| long_decimals::to_array(field, kind, cells));
        let commit_columns = self.commit_columns.iter().map(|commit_column| match commit_column {
            CommitColumn::CommitHash => build_commit_hash_array(&batch.days, commits),
            CommitColumn::CommitDate => {
                Ok(arrays::build_day_array(batch.days.iter().map(|run| (run.day, run.len))))
            }
        });
        let columns = columns.chain(commit_columns).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }

    /// Scans and converts in parallel, with bounded read-ahead.
    pub fn stream(self, table: &Table, query: &Query) -> Result<Results> {
        let schema = self.schema.clone();
        // This thread computes the commit ids of the next parts while the workers read.
        let mut commits = self.has_commit_hash().then(|| self.snapshot.iter_commits());
        let parts = table.parts(query)?.map(move |part| {
            let part = part?;
            let commits = commits.as_mut().map(|commits| commits.during(part.days()));
            Ok((commits.transpose()?.unwrap_or_default().to_vec(), part))
        });
        let converted = par_map_ordered(parts, 4, move |(commits, part)| {
            let batches = part.read()?.into_iter();
            Ok(batches.map(|batch| self.convert_with_commits(batch, &commits)).collect::<Vec<_>>())
        });
        Ok(Results::new(schema, converted.flat_map(|part| part.unwrap_or_else(|e| vec![Err(e)]))))
    }
}

fn build_commit_hash_array(
    runs: &[DayRun],
    mut commits: &[Commit],
) -> Result<arrow_array::ArrayRef> {
    let find_id_run = |run: &DayRun| {
        commits = &commits[commits.iter().take_while(|commit| commit.day < run.day).count()..];
        let commit = commits.first().filter(|commit| commit.day == run.day);
        let missing_commit_error =
            daybook_store::Error::NoCommit { day: run.day, before: None, after: None };
        Ok((commit.ok_or(missing_commit_error)?.id.hex(), run.len))
    };
    arrays::build_id_array(
        runs.iter().map(find_id_run).collect::<Result<Vec<_>>>()?.iter().copied(),
    )
}
