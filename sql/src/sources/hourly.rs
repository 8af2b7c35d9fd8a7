//! The 24 hour columns of a table, unpivoted into one row for each filled hour.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use daybook_results::{Result, arrays, metadata};
use daybook_store::{
    Batch, Bounds, Column, ColumnVector, DayRange, Function, Kind, MICROS_PER_DAY, MICROS_PER_HOUR,
    NULL, Query, Ranking, Snapshot, Table,
};

use super::{
    Jobs, Measure, ScanRequest, Source, create_cutoff_bounds, create_job, estimate_row_count,
};
use crate::filter::{ColumnRole, Filter};

pub const TIME: &str = "time";
pub const VALUE: &str = "value";
const HOURS_PER_DAY: usize = 24;

/// The key columns, `time` and `value`, by day, key and hour.
#[derive(Debug, Clone)]
pub struct HourlySource {
    snapshot: Snapshot,
    table: Table,
    days: DayRange,
    /// The index of `hour0` in the table.
    pub first_hour_column: usize,
    /// The columns of this source.
    columns: Vec<Column>,
    /// Set if only the best values are requested. Its column is the one that bounds them.
    pub top_k: Option<Ranking>,
}

/// The times and values that pass a filter.
struct Selection {
    times: RangeInclusive<i64>,
    values: RangeInclusive<i64>,
}

/// For each selected hour of a batch: the index of its row, its time and its value.
#[derive(Default)]
struct SelectedHours {
    rows: Vec<usize>,
    times: Vec<i64>,
    values: Vec<i64>,
}

impl Selection {
    /// The first 24 columns of `batch` are the hours.
    fn select_hours(&self, batch: &Batch) -> SelectedHours {
        let mut selected = SelectedHours::default();
        for (row, day) in batch.row_days().enumerate() {
            for (hour, cells) in (0..).zip(&batch.rows.columns[..HOURS_PER_DAY]) {
                let time = i64::from(day) * MICROS_PER_DAY + hour * MICROS_PER_HOUR;
                if self.values.contains(&cells.values[row]) && self.times.contains(&time) {
                    selected.rows.push(row);
                    selected.times.push(time);
                    selected.values.push(cells.values[row]);
                }
            }
        }
        selected
    }
}

impl HourlySource {
    /// Returns `None` unless `table` has consecutive columns `hour0` to `hour23` of one type.
    pub fn new(snapshot: Snapshot, table: Table, days: DayRange) -> Option<Self> {
        let (keys, values) = table.schema().columns().split_at(table.schema().key_len());
        let offset = values.iter().position(|column| column.name == "hour0")?;
        let hours = values.get(offset..offset + HOURS_PER_DAY)?;
        let is_hourly = (hours.iter().enumerate()).all(|(hour, column)| {
            column.name == format!("hour{hour}") && column.kind == hours[0].kind
        });
        let has_name_conflict = keys.iter().any(|key| [TIME, VALUE].contains(&&*key.name));
        if !is_hourly || has_name_conflict || hours[0].kind == Kind::Text {
            return None;
        }
        let value = Column { name: VALUE.to_owned(), ..hours[0].clone() };
        let columns =
            keys.iter().cloned().chain([Column::new(TIME, Kind::Timestamp), value]).collect();
        let first_hour_column = keys.len() + offset;
        Some(HourlySource { snapshot, table, days, first_hour_column, columns, top_k: None })
    }

    pub fn get_value_kind(&self) -> Kind {
        self.columns[self.get_key_count() + 1].kind
    }

    fn get_key_count(&self) -> usize {
        self.table.schema().key_len()
    }

    fn get_hour_columns(&self) -> Range<usize> {
        self.first_hour_column..self.first_hour_column + HOURS_PER_DAY
    }

    /// Returns the index of the summarised column that is a lower or upper bound of a row's hours,
    /// and the value that it does not bound.
    pub fn find_bounding_column(&self, lowest: bool) -> Option<(usize, Option<i64>)> {
        let function = if lowest { Function::Lowest } else { Function::Highest };
        self.table.schema().columns().iter().enumerate().find_map(|(index, column)| {
            let rule = column.derived.as_ref().filter(|_| column.summarised)?;
            (rule.function == function && rule.inputs == self.get_hour_columns())
                .then_some((index, rule.excluded))
        })
    }

    /// Returns bounds that an uncorrected row passes if any of its hours is in `values`.
    fn create_row_bounds(&self, values: &RangeInclusive<i64>) -> Vec<Bounds> {
        let sides = [(true, NULL + 1, *values.end()), (false, *values.start(), i64::MAX)];
        let to_bounds = |(lowest, low, high)| {
            let (column, excluded) = self.find_bounding_column(lowest)?;
            let is_useful = (low, high) != (NULL + 1, i64::MAX);
            (is_useful && !excluded.is_some_and(|value| values.contains(&value)))
                .then_some(Bounds { column, low, high })
        };
        sides.into_iter().filter_map(to_bounds).collect()
    }

    /// Splits `query` by day, and adds the bounds for `values` to the days without corrections. A
    /// correction can set a day's extremes to anything.
    fn split_query(&self, query: Query, values: &RangeInclusive<i64>) -> Result<Vec<Query>> {
        let bounds = self.create_row_bounds(values);
        if bounds.is_empty() {
            return Ok(vec![query]);
        }
        let corrected = self.snapshot.list_corrected_days(&self.table, query.days)?;
        let runs = corrected.chunk_by(|day, next| day.plus(1) == *next);
        let runs = runs.map(|run| (DayRange { from: run[0], to: run[run.len() - 1] }, Vec::new()));
        let to_query = |(days, no_bounds): (_, Option<_>)| Query {
            days,
            bounds: no_bounds.unwrap_or_else(|| bounds.clone()),
            ..query.clone()
        };
        Ok(query.days.split_around(runs).into_iter().map(to_query).collect())
    }

    /// Returns a value that at least `ranking.limit` selected hours reach, from the hours of the
    /// rows with the best extremes.
    fn find_cutoff(&self, filter: &Filter, ranking: Ranking) -> Result<Option<Bounds>> {
        let selection = self.create_selection(filter);
        let query = self.create_query(filter, std::iter::empty());
        let query = Query { bounds: self.create_row_bounds(&selection.values), ..query };
        let mut values = selection.select_hours(&self.table.top(&query, ranking)?).values;
        values.sort_unstable_by(|a, b| if ranking.lowest { a.cmp(b) } else { b.cmp(a) });
        let to_bounds = |&cutoff| create_cutoff_bounds(self.get_key_count() + 1, ranking, cutoff);
        Ok(values.get(ranking.limit - 1).map(to_bounds))
    }

    /// The query reads the 24 hours, and then `key_columns`.
    fn create_query(&self, filter: &Filter, key_columns: impl Iterator<Item = usize>) -> Query {
        Query {
            days: self.days.intersect(filter.days),
            keys: filter.keys.clone(),
            columns: Some(self.get_hour_columns().chain(key_columns).collect()),
            bounds: Vec::new(),
        }
    }

    fn create_selection(&self, filter: &Filter) -> Selection {
        let intersect_bounds = |column: usize| {
            let bounds = filter.bounds.iter().filter(|bounds| bounds.column == column);
            bounds.fold(NULL + 1..=i64::MAX, |range, bounds| {
                bounds.low.max(*range.start())..=bounds.high.min(*range.end())
            })
        };
        let key_count = self.get_key_count();
        Selection { times: intersect_bounds(key_count), values: intersect_bounds(key_count + 1) }
    }

    /// Creates jobs that apply `convert` to each batch of the rows that may pass `filter`.
    fn create_jobs(
        &self,
        request: &ScanRequest,
        filter: &Filter,
        key_columns: impl Iterator<Item = usize>,
        convert: impl Fn(&Batch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Result<Jobs> {
        let query = self.create_query(filter, key_columns);
        let queries = self.split_query(query, &self.create_selection(filter).values)?;
        let parts = queries.iter().map(|query| request.list_parts(&self.table, query));
        let (parts, convert) = (parts.collect::<Result<Vec<_>, _>>()?, Arc::new(convert));
        Ok(Box::new(parts.into_iter().flatten().map(move |part| {
            let (part, convert) = (part?, convert.clone());
            create_job(move || part.read()?.iter().map(&*convert).collect())
        })))
    }

    fn unpivot(&self, batch: &Batch, request: &ScanRequest) -> Result<RecordBatch> {
        let SelectedHours { rows: source_rows, times, values } =
            self.create_selection(&request.filter).select_hours(batch);
        let (mut keys, mut computed) =
            (batch.rows.columns[HOURS_PER_DAY..].iter(), [times, values]);
        request.create_batch(source_rows.len(), |column| {
            let cells = match column.checked_sub(self.get_key_count()) {
                Some(index) => ColumnVector::numbers(std::mem::take(&mut computed[index])),
                None => {
                    let key = keys.next().expect("each requested key column is read");
                    key.with_values(source_rows.iter().map(|&row| key.values[row]).collect())
                }
            };
            arrays::to_array(self.columns[column].kind, cells)
        })
    }

    /// Returns a source of `time` and `measures`, for each hour with a value that passes `filter`.
    pub fn aggregate_by_hour(&self, filter: Filter, measures: Vec<Measure>) -> impl Source + use<> {
        let mut columns = vec![Column::new(TIME, Kind::Timestamp)];
        columns.extend(
            measures
                .iter()
                .map(|measure| Column::new(measure.name(), measure.get_kind(&self.table))),
        );
        HourlyAggregateSource { rows: self.clone(), filter, measures, columns }
    }
}

fn create_schema(columns: &[Column], label_count: usize) -> SchemaRef {
    let fields = columns.iter().map(arrays::to_field).enumerate();
    let fields = fields
        .map(|(index, field)| if index < label_count { metadata::as_label(field) } else { field });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Source for HourlySource {
    fn describe(&self) -> String {
        match self.top_k {
            Some(top) => format!("the best {} hours of {}", top.limit, self.table.name()),
            None => format!("hours of {}", self.table.name()),
        }
    }

    fn schema(&self) -> SchemaRef {
        create_schema(&self.columns, self.get_key_count() + 1)
    }

    fn get_role(&self, name: &str) -> Option<ColumnRole<'_>> {
        match self.columns.iter().position(|column| column.name == name)? {
            0 => Some(ColumnRole::Key(self.columns[0].kind)),
            index if name == TIME => Some(ColumnRole::Time(index)),
            index => (name == VALUE).then(|| ColumnRole::Cell(index, self.get_value_kind())),
        }
    }

    fn filters_exactly(&self) -> bool {
        true
    }

    fn is_divisible(&self) -> bool {
        self.top_k.is_none()
    }

    fn estimate_row_count(&self, filter: &Filter) -> Option<u64> {
        Some(estimate_row_count(&self.table, self.days, filter) * HOURS_PER_DAY as u64)
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let key_columns =
            request.columns.iter().copied().filter(|&column| column < self.get_key_count());
        let mut filter = request.filter.clone();
        if let Some(ranking) = self.top_k {
            filter.bounds.extend(self.find_cutoff(&request.filter, ranking)?);
        }
        let (source, filtered) =
            (self.clone(), ScanRequest { filter: filter.clone(), ..request.clone() });
        self.create_jobs(request, &filter, key_columns, move |batch| {
            source.unpivot(batch, &filtered)
        })
    }
}

/// An hour has any number of rows, each with the measures of some of its values.
#[derive(Debug, Clone)]
struct HourlyAggregateSource {
    rows: HourlySource,
    filter: Filter,
    measures: Vec<Measure>,
    columns: Vec<Column>,
}

impl HourlyAggregateSource {
    fn aggregate(&self, batch: &Batch, request: &ScanRequest) -> Result<RecordBatch> {
        let selection = self.rows.create_selection(&self.filter);
        let mut output = vec![Vec::new(); self.columns.len()];
        let (mut rows, mut values) = (Range::<usize>::default(), Vec::new());
        for run in &batch.days {
            rows = rows.end..rows.end + run.len;
            for (hour, cells) in (0..).zip(&batch.rows.columns) {
                let time = i64::from(run.day) * MICROS_PER_DAY + hour * MICROS_PER_HOUR;
                values.clear();
                values.extend(
                    cells.values[rows.clone()]
                        .iter()
                        .filter(|cell| selection.values.contains(cell)),
                );
                if selection.times.contains(&time) && !values.is_empty() {
                    output[0].push(time);
                    for (measure, column) in self.measures.iter().zip(&mut output[1..]) {
                        column.push(measure.compute_from_cells(&self.rows.table, &values));
                    }
                }
            }
        }
        request.create_batch(output[0].len(), |column| {
            arrays::to_array(
                self.columns[column].kind,
                ColumnVector::numbers(std::mem::take(&mut output[column])),
            )
        })
    }
}

impl Source for HourlyAggregateSource {
    fn describe(&self) -> String {
        format!("hourly totals of {}", self.rows.table.name())
    }

    fn schema(&self) -> SchemaRef {
        create_schema(&self.columns, 1)
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let shared = (self.clone(), request.clone());
        let aggregate = move |batch: &Batch| shared.0.aggregate(batch, &shared.1);
        self.rows.create_jobs(request, &self.filter, std::iter::empty(), aggregate)
    }
}
