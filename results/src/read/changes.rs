//! The diff between two revisions, over all their days.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field};
use daybook_io::par_map_ordered;
use daybook_store::{
    CORRECTIONS, Change, Column, ColumnVector, Day, DayRange, DiffBatch, KeyFilter, Kind, NULL,
    Partition, Repository, RevisionId, Snapshot, Table, Transaction, Value,
};

use super::diff::{resolve_table_pairs, stream_arrays};
use super::diff_cells::{CellDiffBuilder, Precision, build_cell_fields, choose_key_name};
use super::diff_layout::{DiffLayout, is_cell_changed};
use super::selection::Selection;
use crate::{Result, Results, arrays, metadata};

/// A task ends when it reaches either limit.
const MAX_TASK_ROWS: u64 = 16_384;
const MAX_TASK_DAYS: usize = 512;

/// The partitions of one table that differ, as (old, new).
type PartitionPairs = Vec<(Partition, Partition)>;

/// Non-empty diff batches, each with its day number, or `NULL` in a reference table.
type DailyDiffs = Vec<(i64, DiffBatch)>;

/// The diff between two revisions, as rows, cells or statistics.
#[derive(Debug)]
pub struct RevisionChanges {
    tables: Vec<(Arc<TableSpec>, PartitionPairs)>,
    /// The older revision's last day. Rows added after it are appended, not backfilled.
    last_day: Option<Day>,
    revision: Option<RevisionId>,
}

/// The keys and columns to compare in one table.
#[derive(Debug)]
struct TableSpec {
    name: String,
    keys: KeyFilter,
    layout: DiffLayout,
}

/// Consecutive changed days of one table.
struct DiffTask {
    table_spec: Arc<TableSpec>,
    partitions: Vec<(Partition, Partition)>,
}

impl RevisionChanges {
    /// Compares `tables`, or if that is empty, all tables to which `selection` applies. Days that
    /// both revisions share are not read.
    pub fn new(
        [old, new]: [&Snapshot; 2],
        tables: &[String],
        days: DayRange,
        selection: &Selection,
    ) -> Result<RevisionChanges> {
        let mut pairs = resolve_table_pairs([old, new], tables, selection)?;
        if tables.is_empty() {
            // Corrected rows already appear in the diffs of their own tables.
            pairs.retain(|[_, table]| table.name() != CORRECTIONS);
            pairs.retain(|[_, table]| table.is_daily() || days == DayRange::ALL);
        }
        let diff_tables = |[old, new]: &[Table; 2]| {
            let keys = selection.to_key_filter(new.schema())?;
            let [old_empty, new_empty] =
                [old, new].map(|table| table.emptied().reference_partition());
            let mut layout =
                DiffLayout::new(old_empty.diff(&new_empty, &keys)?.schema(), selection)?;
            let partitions = old.changed_partitions(new, days)?;
            let changed_days =
                partitions.iter().map(|(it, _)| it.day().map_or(DayRange::ALL, DayRange::only));
            if let Some(changed_days) = changed_days.reduce(DayRange::cover) {
                layout.keep_decimals_exact(&[old, new], changed_days)?;
            }
            let table_spec = TableSpec { name: new.name().to_owned(), keys, layout };
            Ok((Arc::new(table_spec), partitions))
        };
        let mut changed_tables: Vec<_> = pairs.iter().map(diff_tables).collect::<Result<_>>()?;
        // Unchanged tables must not add columns. If nothing changed, the first table gives the
        // schema.
        if changed_tables.iter().all(|(_, partitions)| partitions.is_empty()) {
            changed_tables.truncate(1);
        } else {
            changed_tables.retain(|(_, partitions)| !partitions.is_empty());
        }
        let last_day = old.span().map(|span| span.to);
        Ok(RevisionChanges { tables: changed_tables, last_day, revision: new.id() })
    }

    /// Resolves the old and the new revision. With one name, they are that revision's parent and
    /// itself; with none, the parent of `current` and `current`.
    pub fn resolve_revisions(
        repository: &Repository,
        current: &Snapshot,
        [first, second]: [Option<String>; 2],
    ) -> Result<[Snapshot; 2]> {
        let first = first.map_or_else(|| Ok(current.clone()), |name| repository.at(&name))?;
        Ok(match second {
            Some(second) => [first, repository.at(&second)?],
            None => [first.parent()?, first],
        })
    }

    /// The uncommitted changes to `tables`. Consume the results while `transaction` is open.
    pub fn from_transaction(
        transaction: &Transaction,
        tables: &[String],
    ) -> Result<RevisionChanges> {
        let sides = [transaction.base(), &transaction.snapshot()?];
        RevisionChanges::new(sides, tables, DayRange::ALL, &Selection::default())
    }

    fn iter_layouts(&self) -> impl Iterator<Item = &DiffLayout> {
        self.tables.iter().map(|(table_spec, _)| &table_spec.layout)
    }

    /// The rows that differ: `table, date, diff_type`, the key, then `from_C` and `to_C`. Tables
    /// share the columns that have one name, and are NULL in those that they lack.
    pub fn into_rows(self) -> Results {
        let mut fields = vec![Field::new("diff_type", DataType::Utf8, false)];
        let (keys, values): (Vec<_>, Vec<_>) = (self.iter_layouts())
            .map(|layout| {
                let mut keys = layout.build_fields().split_off(1);
                let values = keys.split_off(layout.key_columns().len());
                (keys, values)
            })
            .unzip();
        keys.into_iter().chain(values).flatten().for_each(|field| merge_field(&mut fields, field));

        let output_fields = fields.clone();
        self.into_results(fields, move |TableSpec { layout, .. }, diffs| {
            let mut days = Vec::new();
            for (day, batch) in &diffs {
                days.extend(repeat_n(*day, batch.changes.len()));
            }
            let names = layout.build_fields().into_iter().map(|field| field.name().clone());
            let arrays =
                layout.build_arrays(diffs.into_iter().map(|(_, batch)| batch).collect())?;
            let arrays_by_name: BTreeMap<_, _> = names.zip(arrays).collect();
            let build_column = |field: &Field| match arrays_by_name.get(field.name()) {
                Some(array) => Ok(arrow_cast::cast(array, field.data_type())?),
                None => Ok(new_null_array(field.data_type(), days.len())),
            };
            let columns = output_fields.iter().map(build_column).collect::<Result<_>>()?;
            Ok((days, columns))
        })
    }

    /// The cells that differ, as text: `table, date, diff_type`, the key, `column, from, to, unit`.
    pub fn into_cells(self, precision: Precision) -> Results {
        let fields = build_cell_fields(choose_key_name(self.iter_layouts())).split_off(1);
        self.into_results(fields, move |TableSpec { name, layout, .. }, diffs| {
            let (mut days, mut builder) = (Vec::new(), CellDiffBuilder::default());
            for (day, batch) in diffs {
                days.extend(repeat_n(day, builder.append_batch(name, layout, &batch, precision)));
            }
            Ok((days, builder.finish().split_off(1)))
        })
    }

    /// Streams `table` and `date`, then `fields`. `convert` returns each output row's day, and the
    /// arrays of `fields`.
    fn into_results(
        self,
        mut fields: Vec<Field>,
        convert: impl Fn(&TableSpec, DailyDiffs) -> Result<(Vec<i64>, Vec<ArrayRef>)>
        + Send
        + Sync
        + 'static,
    ) -> Results {
        for field in fields.iter_mut().filter(|f| ["table", "date"].contains(&f.name().as_str())) {
            field.set_name(format!("key_{}", field.name()));
        }
        let date = metadata::as_label(Field::new("date", DataType::Date32, true));
        fields.splice(..0, [Field::new("table", DataType::Utf8, false), date]);
        let revision = self.revision;
        let batches = par_map_ordered(self.into_tasks(), 2, move |task: DiffTask| {
            let diffs = task.collect_diffs()?;
            if diffs.is_empty() {
                return Ok(None);
            }
            let (days, mut columns) = convert(&task.table_spec, diffs)?;
            let names = arrays::build_string_array(
                days.len(),
                days.iter().map(|_| task.table_spec.name.as_str()),
            )?;
            columns
                .splice(..0, [names, arrays::to_array(Kind::Date, ColumnVector::numbers(days))?]);
            Ok(Some(columns))
        });
        stream_arrays(fields, revision, batches.filter_map(Result::transpose))
    }

    /// `table, change, column, count`: each table's rows that were appended, backfilled (in a
    /// reference table, added), removed and modified, and the cells changed in each column.
    pub fn into_stats(self) -> Result<Results> {
        let (last_day, revision) = (self.last_day, self.revision);
        let mut counts = BTreeMap::<(String, Counter), i64>::new();
        for task_counts in par_map_ordered(self.into_tasks(), 2, move |task: DiffTask| {
            task.count_changes(last_day)
        }) {
            let (table, task_counts) = task_counts?;
            for (counter, count) in task_counts.into_iter().filter(|&(_, count)| count > 0) {
                *counts.entry((table.clone(), counter)).or_default() += count;
            }
        }
        let to_row = |((table, counter), count): ((String, Counter), i64)| {
            let (change, column) = match counter {
                Counter::Appended => ("appended rows", None),
                Counter::Backfilled => ("backfilled rows", None),
                Counter::Added => ("added rows", None),
                Counter::Removed => ("removed rows", None),
                Counter::Modified => ("modified rows", None),
                Counter::Cells(_, column) => ("changed cells", Some(column)),
            };
            [table.into(), change.into(), column.into(), Value::Number(count)]
        };
        let mut columns =
            ["table", "change", "column"].map(|n| Column::new(n, Kind::Text)).to_vec();
        columns.push(Column::new("count", Kind::Integer));
        let rows: Vec<_> = counts.into_iter().map(to_row).collect();
        Ok(Results::from_values(&columns, &rows)?.with_revision(revision))
    }

    fn into_tasks(self) -> impl Iterator<Item = Result<DiffTask>> + Send {
        self.tables.into_iter().flat_map(|(table_spec, partitions)| {
            let mut remaining_pairs = partitions.into_iter();
            std::iter::from_fn(move || {
                let (mut partitions, mut row_count) = (Vec::new(), 0);
                while row_count < MAX_TASK_ROWS
                    && partitions.len() < MAX_TASK_DAYS
                    && let Some((old, new)) = remaining_pairs.next()
                {
                    row_count += old.len().max(new.len());
                    partitions.push((old, new));
                }
                (!partitions.is_empty())
                    .then(|| Ok(DiffTask { table_spec: table_spec.clone(), partitions }))
            })
        })
    }
}

/// Adds `new` to `fields`, or widens the field of the same name to cover both.
fn merge_field(fields: &mut Vec<Field>, new: Field) {
    let Some(old) = fields.iter_mut().find(|old| old.name() == new.name()) else {
        return fields.push(new.with_nullable(true));
    };
    if metadata::get_unit(old) != metadata::get_unit(&new) {
        old.metadata_mut().remove(metadata::UNIT);
    }
    if old.data_type() != new.data_type() {
        let fits_double =
            |it: &DataType| it.is_numeric() && !matches!(it, DataType::Decimal128(..));
        let fit_double = fits_double(old.data_type()) && fits_double(new.data_type());
        old.set_data_type(if fit_double { DataType::Float64 } else { DataType::Utf8 });
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Counter {
    Appended,
    Backfilled,
    Added,
    Removed,
    Modified,
    /// The changed cells of a column, given by its index and its name.
    Cells(usize, String),
}

impl DiffTask {
    fn diff_pair(&self, (old, new): &(Partition, Partition)) -> Result<Vec<DiffBatch>> {
        let TableSpec { keys, layout, .. } = &*self.table_spec;
        old.diff(new, keys)?.map(|batch| Ok(layout.filter_batch(batch?))).collect()
    }

    fn collect_diffs(&self) -> Result<DailyDiffs> {
        let mut diffs = Vec::new();
        for pair in &self.partitions {
            let day = pair.0.day().map_or(NULL, i64::from);
            let batches = self.diff_pair(pair)?.into_iter();
            diffs.extend(
                batches.filter(|batch| !batch.changes.is_empty()).map(|batch| (day, batch)),
            );
        }
        Ok(diffs)
    }

    fn count_changes(&self, last_day: Option<Day>) -> Result<(String, BTreeMap<Counter, i64>)> {
        let TableSpec { name, keys, layout } = &*self.table_spec;
        let mut task_counts = BTreeMap::<Counter, i64>::new();
        let mut add_count =
            |counter, count: u64| *task_counts.entry(counter).or_default() += count as i64;
        for pair @ (old, new) in &self.partitions {
            let added_counter = match new.day() {
                None => Counter::Added,
                day if day > last_day => Counter::Appended,
                Some(_) => Counter::Backfilled,
            };
            if keys.is_all() && (old.is_empty() || new.is_empty()) {
                add_count(added_counter, new.len());
                add_count(Counter::Removed, old.len());
                continue;
            }
            for batch in self.diff_pair(pair)? {
                let counts = batch.counts();
                add_count(added_counter.clone(), counts.added);
                add_count(Counter::Removed, counts.removed);
                add_count(Counter::Modified, counts.changed);
                for (index, column) in layout.compared_columns().filter(|_| counts.changed > 0) {
                    let is_changed = |&row: &usize| {
                        batch.changes[row] == Change::Modified
                            && is_cell_changed(&batch, row, index)
                    };
                    let cell_count = (0..batch.changes.len()).filter(is_changed).count();
                    add_count(Counter::Cells(index, column.name.clone()), cell_count as u64);
                }
            }
        }
        Ok((name.clone(), task_counts))
    }
}
