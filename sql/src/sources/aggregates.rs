//! Partial aggregates of each day's rows: counts, sums and extremes.

use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use daybook_results::read::COMMIT_DATE;
use daybook_results::{Result, arrays};
use daybook_store::{Batch, ColumnVector, Day, Kind, NULL, Partition, Query, Table};

use super::{Jobs, Measure, RowSource, ScanRequest, Source, create_day_field, create_job};
use crate::filter::Filter;

/// `commit_date`, then the measures. A day has any number of rows, each for a part of it.
#[derive(Debug, Clone)]
pub struct DailyAggregateSource {
    table: Table,
    /// It reads the column of each measure that has one, once.
    query: Query,
    measures: Vec<Measure>,
    schema: SchemaRef,
}

impl DailyAggregateSource {
    pub fn new(rows: &RowSource, filter: &Filter, measures: Vec<Measure>) -> Self {
        let table = rows.table.clone();
        let mut columns: Vec<_> = measures.iter().filter_map(|measure| measure.column()).collect();
        columns.sort_unstable();
        columns.dedup();
        let field = |measure: &Measure| {
            Field::new(measure.name(), arrays::to_data_type(measure.get_kind(&table)), true)
        };
        let fields: Vec<_> =
            once(create_day_field(COMMIT_DATE)).chain(measures.iter().map(field)).collect();
        let schema = Arc::new(Schema::new(fields));
        DailyAggregateSource { query: rows.create_query(filter, columns), table, measures, schema }
    }

    pub fn uses_only_statistics(&self) -> bool {
        self.query.keys.is_all()
            && self.query.bounds.is_empty()
            && self.measures.iter().all(|measure| measure.is_in_statistics(&self.table))
    }

    fn aggregate_statistics(&self, request: &ScanRequest) -> Result<RecordBatch> {
        let mut partitions = self.table.partitions(self.query.days)?;
        partitions.retain(|partition| !partition.is_empty());
        let days: Vec<_> = partitions.iter().map(Partition::day).collect();
        self.create_batch(request, &days, |measure, row| {
            measure.compute_from_statistics(&partitions[row])
        })
    }

    fn aggregate_rows(&self, request: &ScanRequest, batches: &[Batch]) -> Result<RecordBatch> {
        let (mut days, mut runs) = (Vec::new(), Vec::<(&Batch, Range<usize>)>::new());
        for batch in batches {
            let dayless = batch.days.is_empty().then_some((None, batch.len));
            let mut start = 0;
            for (day, len) in batch.days.iter().map(|run| (Some(run.day), run.len)).chain(dayless) {
                days.push(day);
                runs.push((batch, start..start + len));
                start += len;
            }
        }
        let read = self.query.columns.as_deref().unwrap_or_default();
        self.create_batch(request, &days, |measure, row| {
            let (batch, run) = &runs[row];
            match read.iter().position(|&column| Some(column) == measure.column()) {
                Some(index) => measure.compute_from_cells(
                    &self.table,
                    &batch.rows.columns[index].values[run.clone()],
                ),
                None => run.len() as i64,
            }
        })
    }

    fn create_batch(
        &self,
        request: &ScanRequest,
        days: &[Option<Day>],
        cell: impl Fn(Measure, usize) -> i64,
    ) -> Result<RecordBatch> {
        request.create_batch(days.len(), |column| -> Result<ArrayRef> {
            let Some(measure) = column.checked_sub(1).map(|index| self.measures[index]) else {
                let cells = days.iter().map(|day| day.map_or(NULL, i64::from)).collect();
                return arrays::to_array(Kind::Date, ColumnVector::numbers(cells));
            };
            let cells = (0..days.len()).map(|row| cell(measure, row)).collect();
            arrays::to_array(measure.get_kind(&self.table), ColumnVector::numbers(cells))
        })
    }
}

impl Source for DailyAggregateSource {
    fn describe(&self) -> String {
        let method = if self.uses_only_statistics() { "summaries" } else { "daily totals" };
        format!("{method} of {}", self.table.name())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn is_divisible(&self) -> bool {
        !self.uses_only_statistics()
    }

    fn estimate_row_count(&self, _: &Filter) -> Option<u64> {
        Some(self.table.span()?.intersect(self.query.days).len().into())
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let shared = Arc::new((self.clone(), request.clone()));
        if self.uses_only_statistics() {
            return Ok(Box::new(once(create_job(move || {
                Ok(vec![shared.0.aggregate_statistics(&shared.1)?])
            }))));
        }
        Ok(Box::new(request.list_parts(&self.table, &self.query)?.map(move |part| {
            let (part, shared) = (part?, shared.clone());
            create_job(move || Ok(vec![shared.0.aggregate_rows(&shared.1, &part.read()?)?]))
        })))
    }
}
