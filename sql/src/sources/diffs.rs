//! What changed in a table from each day to the next.

use std::iter::{from_fn, repeat_n};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use daybook_results::read::{COMMIT_DATE, DiffColumn};
use daybook_results::{Result, arrays};
use daybook_store::{
    ColumnVector, Day, DayRange, DiffBatch, Kind, NULL, Partition, Scope, Snapshot, Table,
};

use super::{
    Jobs, ScanRequest, Source, create_day_field, create_id_field, create_job, create_text_field,
    get_unused_name,
};
use crate::filter::{ColumnRole, Filter};

const ROWS_PER_JOB: u64 = 8192;
/// What comparing two days costs at least, in rows.
const ROWS_PER_PAIR: u64 = 64;
const SIDES: [&str; 2] = ["to", "from"];
const SIDE_COLUMNS: [fn(usize) -> DiffColumn; 2] = [DiffColumn::To, DiffColumn::From];

/// For each side its columns, commit and day; then `diff_type`.
#[derive(Debug, Clone)]
pub struct DiffSource {
    snapshot: Snapshot,
    table: Table,
    days: DayRange,
    scope: Scope,
    schema: SchemaRef,
}

/// A commit and the one before it, in the order of [`SIDES`].
struct DayPair {
    /// The first commit has none before it.
    days: [Option<Day>; 2],
    partitions: [Partition; 2],
}

impl DiffSource {
    pub fn new(snapshot: Snapshot, table: Table, days: DayRange, scope: Scope) -> Self {
        let mut fields = Vec::new();
        for (side, side_column) in SIDES.into_iter().zip(SIDE_COLUMNS) {
            let indexes = 0..table.schema().columns().len();
            fields.extend(indexes.map(|index| side_column(index).to_field(table.schema())));
            fields.push(create_id_field(&format!("{side}_{}", get_unused_name(&table, "commit"))));
            fields.push(create_day_field(&format!(
                "{side}_{}",
                get_unused_name(&table, COMMIT_DATE)
            )));
        }
        fields.push(create_text_field("diff_type"));
        DiffSource { snapshot, table, days, scope, schema: Arc::new(Schema::new(fields)) }
    }

    /// The days that both sides of a pair must lie in. In a partial clone, an end that the query
    /// leaves open stops where the rows do, and requesting a day that it lacks is an error.
    fn get_readable_days(&self, [later, earlier]: [DayRange; 2]) -> Result<DayRange> {
        let Some(span) = self.table.span() else { return Ok(DayRange::ALL) };
        for days in [later, earlier] {
            self.scope.admit(self.table.name(), span, days)?;
        }
        let (requested_days, local_days) = (later.intersect(earlier), self.scope.days);
        Ok(DayRange {
            from: if requested_days.from == Day::MIN && span.from < local_days.from {
                local_days.from
            } else {
                Day::MIN
            },
            to: if requested_days.to == Day::MAX { local_days.to } else { Day::MAX },
        })
    }

    fn list_day_pairs(&self, filter: &Filter) -> Result<Vec<DayPair>> {
        let requested = self.days.intersect(filter.days);
        let readable_days = self.get_readable_days([requested, filter.days_before])?;
        let days = self.snapshot.days(DayRange { from: Day::MIN, to: requested.to })?;
        let before = [None].into_iter().chain(days.iter().copied().map(Some));
        let dates: Vec<(Day, Option<Day>)> = (days.iter().copied().zip(before))
            .filter(|&(day, _)| requested.contains(day))
            .filter(|&(day, before)| {
                readable_days.from <= before.unwrap_or(day) && day <= readable_days.to
            })
            .filter(|(_, before)| before.is_none_or(|day| filter.days_before.contains(day)))
            .collect();
        let (Some(first), Some(last)) = (dates.first(), dates.last()) else {
            return Ok(Vec::new());
        };
        let partitions =
            self.table.partitions(DayRange { from: first.1.unwrap_or(first.0), to: last.0 })?;
        let no_rows = self.table.reference_partition();
        let partition = |day: Option<Day>| {
            partitions
                .binary_search_by_key(&day, Partition::day)
                .map_or(&no_rows, |position| &partitions[position])
                .clone()
        };
        let pairs = dates.iter().map(|&(day, before)| {
            let days = [Some(day), before];
            DayPair { days, partitions: days.map(partition) }
        });
        Ok(pairs
            .filter(|pair| pair.partitions.iter().any(|partition| !partition.is_empty()))
            .collect())
    }

    fn compare_days(&self, request: &ScanRequest, pairs: &[DayPair]) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut batch_pairs) = (Vec::new(), Vec::new());
        for pair in pairs {
            let [to, from] = &pair.partitions;
            for batch in from.diff(to, &request.filter.keys)? {
                batches.push(batch?);
                batch_pairs.push(pair);
            }
        }
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let row_count = batches.iter().map(|batch| batch.changes.len()).sum();
        let take_array = |column| self.take_array(&mut batches, &batch_pairs, column);
        Ok(vec![request.create_batch(row_count, take_array)?])
    }

    /// Returns output column `column`. `pairs` has the days of each of `batches`.
    fn take_array(
        &self,
        batches: &mut [DiffBatch],
        pairs: &[&DayPair],
        column: usize,
    ) -> Result<ArrayRef> {
        let (schema, columns) = (self.table.schema(), self.table.schema().columns());
        let (side, index) = (column / (columns.len() + 2), column % (columns.len() + 2));
        if side == SIDES.len() {
            return DiffColumn::DiffType.take_array(schema, batches);
        }
        if index < columns.len() {
            return SIDE_COLUMNS[side](index).take_array(schema, batches);
        }
        let runs =
            pairs.iter().zip(&*batches).map(|(pair, batch)| (pair.days[side], batch.changes.len()));
        if index > columns.len() {
            let days = runs.flat_map(|(day, rows)| repeat_n(day.map_or(NULL, i64::from), rows));
            return arrays::to_array(Kind::Date, ColumnVector::numbers(days.collect()));
        }
        let mut ids = Vec::new();
        for (day, rows) in runs {
            let commits = day.map(|day| self.snapshot.commits(DayRange::only(day))).transpose()?;
            ids.push((commits.and_then(<[_]>::first).map(|commit| commit.id.to_string()), rows));
        }
        let ids = ids.iter().flat_map(|(id, rows)| repeat_n(id.as_deref(), *rows));
        Ok(Arc::new(ids.collect::<StringArray>()))
    }
}

impl Source for DiffSource {
    fn describe(&self) -> String {
        format!("differences of {}", self.table.name())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn get_role(&self, column: &str) -> Option<ColumnRole<'_>> {
        let (columns, position) =
            (self.table.schema().columns(), self.schema.index_of(column).ok()?);
        let column_count = columns.len();
        match (SIDES.get(position / (column_count + 2))?, position % (column_count + 2)) {
            (_, 0) => Some(ColumnRole::Key(columns[0].kind)),
            (&"to", index) if index == column_count => Some(ColumnRole::Commit(&self.snapshot)),
            (&"to", index) if index > column_count => Some(ColumnRole::Day),
            (_, index) => (index > column_count).then_some(ColumnRole::DayBefore),
        }
    }

    fn estimate_row_count(&self, _: &Filter) -> Option<u64> {
        Some(self.table.row_count())
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let mut pairs = self.list_day_pairs(&request.filter)?.into_iter();
        let shared = Arc::new((self.clone(), request.clone()));
        let reads_all = request.filter.keys.is_all();
        Ok(Box::new(from_fn(move || {
            let (mut job_pairs, mut rows) = (Vec::new(), 0);
            while rows < ROWS_PER_JOB
                && let Some(pair) = pairs.next()
            {
                rows += ROWS_PER_PAIR + if reads_all { pair.partitions[0].len() } else { 0 };
                job_pairs.push(pair);
            }
            let shared = shared.clone();
            (!job_pairs.is_empty())
                .then(|| create_job(move || shared.0.compare_days(&shared.1, &job_pairs)))
        })))
    }
}
