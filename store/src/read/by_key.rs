//! Reading many keys in the order of the station index: by key, and then by day.

use std::sync::Arc;

use crate::index::group_by_key;
use crate::table::Projection;
use crate::{
    Batch, ColumnVector, Day, DayRange, DayRun, KeyFilter, Kind, Partition, Query, Result, Rows,
    Table,
};

/// The number of days from which the keys, and the rows within the bounds, are estimated.
const SAMPLE_DAYS: u32 = 8;
const MAX_SAMPLED_KEYS: usize = 512;
/// The index must have most days, as each part reads the others from the day trees.
const INDEXED_DAYS_PER_OTHER_DAY: u32 = 9;
/// The day trees are faster if their summaries skip more than this.
const MAX_ROWS_PER_CANDIDATE: u64 = 4;

/// Some rows of one key. It is never empty.
#[derive(Debug)]
pub struct KeyRows<'a> {
    /// The key.
    pub key: &'a str,
    /// The number of each row's day, ascending.
    pub days: Vec<i64>,
    /// The requested columns.
    pub rows: Rows,
}

/// The rows of a range of keys.
#[derive(Debug, Clone)]
pub struct KeyPart {
    table: Table,
    query: Query,
    /// The query's days in order, each range with the index file that has it, if any.
    steps: Arc<[(DayRange, Option<usize>)]>,
}

impl Table {
    /// Whether the station index makes [`Table::split_by_key`] faster than [`Table::parts`].
    pub fn prefers_key_order(&self, query: &Query) -> Result<bool> {
        let steps = self.plan_key_steps(query.days);
        let count_days = |is_indexed| {
            let steps = steps.iter().filter(|(_, file)| file.is_some() == is_indexed);
            steps.map(|(days, _)| days.len()).sum::<u32>()
        };
        if count_days(true) <= INDEXED_DAYS_PER_OTHER_DAY * count_days(false)
            || (self.schema().key_len(), self.schema().columns()[0].kind) != (1, Kind::Text)
        {
            return Ok(false);
        }
        let (tree, selection) =
            (self.rows_tree(), Projection::new(self.schema(), query)?.selection);
        let (mut row_count, mut candidate_count) = (0, 0);
        for partition in self.sample_days(query.days)? {
            let Some(root) = partition.root().filter(|root| root.level() > 0) else { continue };
            let branch = tree.load(root)?;
            let entries = (0..branch.len())
                .filter(|&entry| selection.may_pass_bounds(tree.layout(), &branch, entry));
            candidate_count += entries.map(|entry| branch.subtree(entry, 1).rows()).sum::<u64>();
            row_count += partition.len();
        }
        Ok(candidate_count * MAX_ROWS_PER_CANDIDATE >= row_count)
    }

    /// Splits the rows that `query` selects into ascending ranges of keys, of about `rows_per_part`
    /// rows each, which do not depend on the index. The key must be a single text column.
    pub fn split_by_key(&self, query: &Query, rows_per_part: u64) -> Result<Vec<KeyPart>> {
        let whole = self.scan_by_key(query)?;
        let key_query =
            Query { keys: query.keys.clone(), columns: Some(vec![0]), ..Query::default() };
        let (mut keys, mut sampled_count) = (Vec::new(), 0);
        for partition in self.sample_days(query.days)? {
            let sampled = partition.read(&key_query)?.columns.remove(0);
            let len = sampled.values.len();
            let rows = (0..len).step_by(len.div_ceil(MAX_SAMPLED_KEYS).max(1));
            keys.extend(rows.filter_map(|row| sampled.text(row).map(String::from)));
            sampled_count += len as u64;
        }
        keys.sort_unstable();
        let day_count: u32 = whole.steps.iter().map(|(days, _)| days.len()).sum();
        let row_count = sampled_count * u64::from(day_count) / u64::from(SAMPLE_DAYS);
        let keys_per_part = keys.len() / row_count.div_ceil(rows_per_part).max(1) as usize;
        let mut boundaries = Vec::from_iter(keys.into_iter().step_by(keys_per_part.max(1)).skip(1));
        boundaries.dedup();
        let to_part = |range: KeyFilter| KeyPart {
            query: Query { keys: query.keys.intersect(&range), ..query.clone() },
            ..whole.clone()
        };
        Ok(KeyFilter::split_at(boundaries.into_iter().map(Into::into))
            .into_iter()
            .map(to_part)
            .collect())
    }

    /// The rows that `query` selects, as one part. The key must be a single text column.
    pub fn scan_by_key(&self, query: &Query) -> Result<KeyPart> {
        let steps = self.plan_key_steps(self.admit(query.days)?).into();
        Ok(KeyPart { table: self.clone(), query: query.clone(), steps })
    }

    fn plan_key_steps(&self, days: DayRange) -> Vec<(DayRange, Option<usize>)> {
        let Some(days) = self.span().map(|span| span.intersect(days)) else { return Vec::new() };
        let indexed = self.get_index().map(|index| index.list_dense_ranges(self, days));
        days.split_around(indexed.unwrap_or_default())
    }

    /// Days that are spread over `days` and over the seasons, from the last, which has most keys.
    fn sample_days(&self, days: DayRange) -> Result<Vec<Partition>> {
        let days = self.span().map(|span| span.intersect(days)).filter(|days| !days.is_empty());
        let Some(days) = days else { return Ok(Vec::new()) };
        let read_day = |sample: u32| {
            let offset = days.len() / SAMPLE_DAYS / 365 * 365 * sample + 365 / SAMPLE_DAYS * sample;
            self.on(days.to.plus(-((offset % days.len()) as i32)))
        };
        (0..SAMPLE_DAYS).map(read_day).collect()
    }
}

impl KeyPart {
    /// The keys that it selects.
    pub fn keys(&self) -> &KeyFilter {
        &self.query.keys
    }

    /// Reads its rows by key and then by day, on this thread. Each batch has one key.
    pub fn read(&self) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        self.visit(&mut |KeyRows { key, days, rows }| {
            let days = days.iter().map(|&day| Day::from_number(day).expect("it is within a step"));
            let days = Vec::from_iter(days.map(|day| DayRun { day, len: 1 }));
            batches.push((key.to_owned(), Batch { rows, len: days.len(), days }));
        })?;
        batches.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(batches.into_iter().map(|(_, batch)| batch).collect())
    }

    /// Reads its rows, on this thread. Each key's are visited in day order, but not all at once.
    pub fn visit(&self, visit: &mut dyn FnMut(KeyRows)) -> Result<()> {
        let projection = Projection::new(self.table.schema(), &self.query)?;
        for &(days, file) in &*self.steps {
            // The last key and day that the index has given.
            let mut last = (String::new(), i64::MIN);
            let mut visit_segment = |key: &str, days: Vec<i64>, rows| {
                key.clone_into(&mut last.0);
                last.1 = days[days.len() - 1];
                visit(KeyRows { key, days, rows: projection.apply(rows) });
            };
            let is_read = file.zip(self.table.get_index()).is_some_and(|(file, index)| {
                let selection = &projection.selection;
                index.visit_segments(&self.table, file, days, selection, &mut visit_segment).is_ok()
            });
            // An index file may have been replaced, deleted or corrupted.
            if !is_read {
                self.visit_day_trees(days, (&last.0, last.1), visit)?;
            }
        }
        Ok(())
    }

    /// Visits the rows on `days` whose key and day come after `last`.
    fn visit_day_trees(
        &self,
        days: DayRange,
        last: (&str, i64),
        visit: &mut dyn FnMut(KeyRows),
    ) -> Result<()> {
        let all_columns = || (0..self.table.schema().columns().len()).collect();
        let mut columns = self.query.columns.clone().unwrap_or_else(all_columns);
        columns.push(0);
        let query = Query { days, columns: Some(columns), ..self.query.clone() };
        let (mut rows, row_days) = self.table.read_with_days(&query)?;
        let row_days = Vec::from_iter(row_days.into_iter().map(i64::from));
        let keys: ColumnVector = rows.columns.pop().expect("the key was added");
        let (order, sizes) = group_by_key(std::slice::from_ref(&keys));
        let mut order = &order[..];
        for size in sizes {
            let group = order.split_off(..size).expect("the sizes add up to the rows");
            let key = keys.text(group[0]).unwrap_or_default();
            let group = &group[group.partition_point(|&row| (key, row_days[row]) <= last)..];
            if !group.is_empty() {
                let days = group.iter().map(|&row| row_days[row]).collect();
                visit(KeyRows { key, days, rows: rows.take(group) });
            }
        }
        Ok(())
    }
}
