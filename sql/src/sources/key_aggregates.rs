//! Partial aggregates for each key and range of days, computed on the stored integers.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use daybook_results::read::COMMIT_DATE;
use daybook_results::{Result, arrays};
use daybook_store::{
    Bounds, ColumnVector, Day, KeyPart, KeyRows, Kind, NULL, Part, Query, Rows, StringDictionary,
    Table,
};

use super::measures::Totals;
use super::{
    Jobs, Measure, RowSource, ScanRequest, Source, create_day_field, create_job,
    get_or_insert_index,
};
use crate::filter::Filter;

/// A job returns a row for each key, so it must read many days. More parts delay cancellation.
const MAX_PARTS_PER_JOB: u64 = 256;
/// Smaller scans get smaller jobs, so that all cores have some.
const MIN_JOB_COUNT: u64 = 32;
const ROWS_PER_PART: u64 = 8192;
/// A job in key order returns each key once, so it can be short.
const ROWS_PER_KEY_JOB: std::ops::RangeInclusive<u64> = 1 << 16..=1 << 19;

/// A measure of the rows within some bounds, as `FILTER` gives them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilteredMeasure {
    pub measure: Measure,
    pub bounds: Vec<Bounds>,
}

impl FilteredMeasure {
    pub fn name(&self) -> String {
        let bounds =
            self.bounds.iter().map(|it| format!("[{}: {} to {}]", it.column, it.low, it.high));
        bounds.fold(self.measure.name(), |name, bounds| name + &bounds)
    }
}

/// The first key column, which must be text, then `commit_date` and the measures. A key has any
/// number of rows, each for some days of one range, with the first day of that range.
#[derive(Debug, Clone)]
pub struct KeyAggregateSource {
    table: Table,
    /// It reads each column of a measure or its bounds.
    query: Query,
    /// Whether to read the rows by key, rather than by day.
    is_by_key: bool,
    /// The first day of each range, ascending.
    range_starts: Arc<[Day]>,
    /// Each pass over the rows serves all measures with the same column and bounds.
    passes: Vec<Pass>,
    /// Each measure, with the index of its pass.
    measures: Vec<(Measure, usize)>,
    schema: SchemaRef,
}

/// Its columns are indexes into those of the query.
#[derive(Debug, Clone, PartialEq)]
struct Pass {
    /// Without one, rows are only counted.
    column: Option<usize>,
    bounds: Vec<Bounds>,
}

/// The totals of the rows so far that share a dictionary of keys and a range of days.
struct Group {
    keys: Arc<StringDictionary>,
    range: usize,
    /// By pass, and then by key.
    totals: Vec<Vec<Totals>>,
}

impl KeyAggregateSource {
    pub fn new(
        rows: &RowSource,
        filter: &Filter,
        range_starts: Vec<Day>,
        measures: &[FilteredMeasure],
        is_by_key: bool,
    ) -> Self {
        // The first pass has no bounds, and so finds which keys have rows.
        let first_column =
            measures.iter().find_map(|it| it.measure.column().filter(|_| it.bounds.is_empty()));
        let mut columns = Vec::from_iter(first_column);
        let mut passes = vec![Pass { column: first_column.map(|_| 0), bounds: Vec::new() }];
        let mut fields = vec![rows.schema().field(0).clone(), create_day_field(COMMIT_DATE)];
        let mut add_measure = |filtered: &FilteredMeasure| {
            let FilteredMeasure { measure, bounds } = filtered;
            let data_type = arrays::to_data_type(measure.get_kind(&rows.table));
            fields.push(Field::new(filtered.name(), data_type, true));
            let mut read = |column| get_or_insert_index(&mut columns, column);
            let pass = Pass {
                column: measure
                    .column()
                    .or(first_column.filter(|_| bounds.is_empty()))
                    .map(&mut read),
                bounds: bounds.iter().map(|it| Bounds { column: read(it.column), ..*it }).collect(),
            };
            (*measure, get_or_insert_index(&mut passes, pass))
        };
        let measures = measures.iter().map(&mut add_measure).collect();
        KeyAggregateSource {
            table: rows.table.clone(),
            query: rows.create_query(filter, columns),
            is_by_key,
            range_starts: range_starts.into(),
            passes,
            measures,
            schema: Arc::new(Schema::new(fields)),
        }
    }

    fn aggregate(&self, parts: &[Part], request: &ScanRequest) -> Result<Vec<RecordBatch>> {
        let (mut output, mut current) = (Vec::new(), None::<Group>);
        for part in parts {
            for batch in part.read()? {
                let keys = batch.rows.columns.last().and_then(|keys| keys.strings.as_ref());
                let keys = keys.expect("the key is text");
                let find_range = |day| self.range_starts.partition_point(|&start| start <= day) - 1;
                let mut start = 0;
                for runs in batch.days.chunk_by(|a, b| find_range(a.day) == find_range(b.day)) {
                    let range = find_range(runs[0].day);
                    let is_complete =
                        |group: &mut Group| group.range != range || !Arc::ptr_eq(&group.keys, keys);
                    if let Some(group) = current.take_if(is_complete) {
                        output.push(self.convert_group(&group, request)?);
                    }
                    let group = current.get_or_insert_with(|| {
                        let totals = vec![vec![Totals::default(); keys.len()]; self.passes.len()];
                        Group { keys: keys.clone(), range, totals }
                    });
                    let rows = start..start + runs.iter().map(|run| run.len).sum::<usize>();
                    start = rows.end;
                    for (pass, totals) in self.passes.iter().zip(&mut group.totals) {
                        pass.add_by_key(&batch.rows, rows.clone(), totals);
                    }
                }
            }
        }
        output.extend(current.map(|group| self.convert_group(&group, request)).transpose()?);
        Ok(output)
    }

    fn convert_group(&self, group: &Group, request: &ScanRequest) -> Result<RecordBatch> {
        let keys =
            Vec::from_iter((0..group.keys.len()).filter(|&key| group.totals[0][key].row_count > 0));
        let cells = keys.iter().map(|&key| key as i64).collect();
        let ranges = vec![group.range; keys.len()];
        let get_totals = |pass: usize, row: usize| group.totals[pass][keys[row]];
        self.create_batch(request, ColumnVector::indexes(cells, &group.keys), &ranges, get_totals)
    }

    /// Totals the station index's segments, which needs no key for each row.
    fn aggregate_by_key(&self, part: &KeyPart, request: &ScanRequest) -> Result<Vec<RecordBatch>> {
        let needs_keys = request.columns.contains(&0);
        let (mut keys, mut key_numbers, mut ranges) =
            (Vec::<String>::new(), Vec::new(), Vec::new());
        // For each range, the output row of the last key. Each output row has totals for each pass.
        let (mut rows, mut totals) = (vec![None; self.range_starts.len()], Vec::new());
        let mut selected = Vec::new();
        part.visit(&mut |KeyRows { key, days, rows: cells }| {
            if keys.last().is_none_or(|last| needs_keys && last != key) {
                keys.push(key.to_owned());
            }
            let starts = &self.range_starts;
            let (mut start, key) = (0, keys.len() - 1);
            while let Some(&day) = days.get(start) {
                let range =
                    starts.partition_point(|&start| i64::from(start) <= day).saturating_sub(1);
                let limit = starts.get(range + 1).map_or(i64::MAX, |&day| day.into());
                let end = start + days[start..].partition_point(|&day| day < limit).max(1);
                rows[range].take_if(|&mut row| key_numbers[row] != key);
                let row = *rows[range].get_or_insert_with(|| {
                    key_numbers.push(key);
                    ranges.push(range);
                    totals.extend(self.passes.iter().map(|_| Totals::default()));
                    ranges.len() - 1
                });
                for (pass, totals) in self.passes.iter().zip(&mut totals[row * self.passes.len()..])
                {
                    pass.add_run(&cells, start..end, &mut selected, totals);
                }
                start = end;
            }
        })?;
        let (strings, ranks) = StringDictionary::rank(&keys);
        let cells = key_numbers.iter().map(|&key| ranks[key].into()).collect();
        let keys = ColumnVector::indexes(cells, &Arc::new(strings));
        let get_totals = |pass, row| totals[row * self.passes.len() + pass];
        Ok(vec![self.create_batch(request, keys, &ranges, get_totals)?])
    }

    /// `get_totals` takes the index of a pass and of a row.
    fn create_batch(
        &self,
        request: &ScanRequest,
        mut keys: ColumnVector,
        ranges: &[usize],
        get_totals: impl Fn(usize, usize) -> Totals,
    ) -> Result<RecordBatch> {
        request.create_batch(ranges.len(), |column| {
            let (kind, cells) = match column {
                0 => return arrays::to_array(Kind::Text, std::mem::take(&mut keys)),
                1 => (Kind::Date, ranges.iter().map(|&it| self.range_starts[it].into()).collect()),
                _ => {
                    let (measure, pass) = self.measures[column - 2];
                    let kind = measure.get_input_kind(&self.table);
                    let get_cell = |row| get_totals(pass, row).get_cell(measure, kind);
                    (measure.get_kind(&self.table), (0..ranges.len()).map(get_cell).collect())
                }
            };
            arrays::to_array(kind, ColumnVector::numbers(cells))
        })
    }
}

impl Pass {
    /// Sets `selected` to whether each of `rows` is within the bounds.
    fn select(&self, cells: &Rows, rows: Range<usize>, selected: &mut Vec<bool>) {
        selected.clear();
        selected.resize(rows.len(), true);
        for bounds in &self.bounds {
            let admitted = bounds.low.max(NULL + 1)..=bounds.high;
            let pairs = selected.iter_mut().zip(&cells.columns[bounds.column].values[rows.clone()]);
            pairs.for_each(|(is_selected, cell)| *is_selected &= admitted.contains(cell));
        }
    }

    /// Adds each of `rows` to the totals of its key, which is the last column.
    fn add_by_key(&self, cells: &Rows, rows: Range<usize>, totals: &mut [Totals]) {
        let get_cells = |column: usize| &cells.columns[column].values[rows.clone()];
        let keys = get_cells(cells.columns.len() - 1);
        let pairs = keys.iter().zip(self.column.map_or(keys, get_cells));
        let add = |(&key, &cell): (&i64, &i64)| totals[key as usize].add(cell);
        if self.bounds.is_empty() {
            return pairs.for_each(add);
        }
        let mut selected = Vec::new();
        self.select(cells, rows.clone(), &mut selected);
        pairs
            .zip(selected)
            .filter_map(|(pair, is_selected)| is_selected.then_some(pair))
            .for_each(add);
    }

    /// Adds `rows`, which have one key.
    fn add_run(
        &self,
        cells: &Rows,
        rows: Range<usize>,
        selected: &mut Vec<bool>,
        totals: &mut Totals,
    ) {
        let values = self.column.map(|column| &cells.columns[column].values[rows.clone()]);
        if self.bounds.is_empty() {
            return match values {
                Some(values) => totals.add_all(values),
                None => totals.row_count += rows.len() as i64,
            };
        }
        self.select(cells, rows, selected);
        match values {
            Some(values) => {
                let pairs = values.iter().zip(&*selected);
                pairs.filter(|(_, is_selected)| **is_selected).for_each(|(&it, _)| totals.add(it));
            }
            None => totals.row_count += selected.iter().filter(|&&it| it).count() as i64,
        }
    }
}

impl Source for KeyAggregateSource {
    fn describe(&self) -> String {
        let layout = if self.is_by_key { "segments" } else { "days" };
        format!("totals by key of {}, from {layout}", self.table.name())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimate_row_count(&self, _: &Filter) -> Option<u64> {
        Some(self.table.row_count() / 16)
    }

    fn list_jobs(&self, request: &ScanRequest) -> Result<Jobs> {
        let shared = Arc::new((self.clone(), request.clone()));
        if self.is_by_key {
            let rows_per_job = (self.table.row_count() / MIN_JOB_COUNT)
                .clamp(*ROWS_PER_KEY_JOB.start(), *ROWS_PER_KEY_JOB.end());
            let parts = self.table.split_by_key(&self.query, rows_per_job)?;
            return Ok(Box::new(parts.into_iter().map(move |part| {
                let shared = shared.clone();
                create_job(move || shared.0.aggregate_by_key(&part, &shared.1))
            })));
        }
        let mut query = self.query.clone();
        query.columns.get_or_insert_default().push(0);
        let mut parts = request.list_parts(&self.table, &query)?;
        let part_count = self.table.row_count() / ROWS_PER_PART;
        let parts_per_job = (part_count / MIN_JOB_COUNT).clamp(1, MAX_PARTS_PER_JOB) as usize;
        Ok(Box::new(std::iter::from_fn(move || {
            let (parts, shared) =
                (parts.by_ref().take(parts_per_job).collect::<Result<Vec<_>, _>>(), shared.clone());
            match parts {
                Ok(parts) if parts.is_empty() => None,
                Ok(parts) => Some(create_job(move || shared.0.aggregate(&parts, &shared.1))),
                Err(error) => Some(Err(error.into())),
            }
        })))
    }
}
