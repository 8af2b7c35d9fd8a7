//! The versions of rows, and their conversion to Arrow.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use daybook_store::{
    Batch, Change, Column, ColumnVector, Day, KeyFilter, Kind, NULL, Partition, Query, RevisionId,
    Rows, Table,
};

use super::commit_columns::COMMIT_DATE;
use crate::{Result, arrays, long_decimals, metadata};

/// A table from one move of its branch until the next.
#[derive(Debug)]
pub(super) struct State {
    pub since: i64,
    /// `None` if it is not stored or not known.
    pub revision: Option<RevisionId>,
    /// It has no rows if the revision lacks the table.
    pub table: Table,
}

/// For one day, each state that changed it, by its index, with the rows that resulted.
pub(super) type DayChanges = Vec<(usize, Partition)>;

/// The day of a version, and the indexes of the states that began and ended it.
#[derive(Clone, Copy)]
struct Validity {
    day: Option<Day>,
    first_state: usize,
    end_state: Option<usize>,
}

pub(super) struct VersionLayout {
    /// The selected columns, key first.
    columns: Vec<Column>,
    key_len: usize,
    keys: KeyFilter,
    states: Arc<[State]>,
    has_days: bool,
    has_times: bool,
    schema: SchemaRef,
}

impl VersionLayout {
    pub fn new(
        table: &Table,
        columns: Vec<Column>,
        long_columns: &[String],
        states: Arc<[State]>,
        keys: KeyFilter,
        has_times: bool,
    ) -> VersionLayout {
        let (key_len, has_days) = (table.schema().key_len(), table.is_daily());
        let create_field = |name: &str, kind| {
            let mut name = name.to_owned();
            while table.schema().column(&name).is_ok() {
                name.push('_');
            }
            arrays::to_field(&Column::new(name, kind))
        };
        let mut fields =
            Vec::from_iter(columns.iter().map(|it| long_decimals::to_field(it, long_columns)));
        fields[..key_len].iter_mut().for_each(|key| *key = metadata::as_label(key.clone()));
        fields.extend(has_days.then(|| metadata::as_label(create_field(COMMIT_DATE, Kind::Date))));
        if has_times {
            fields
                .extend(["known_from", "known_to"].map(|name| create_field(name, Kind::Timestamp)));
        }
        fields.push(metadata::as_id(create_field("revision", Kind::Text)));
        let schema = Arc::new(Schema::new(fields));
        VersionLayout { columns, key_len, keys, states, has_days, has_times, schema }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn get_table(&self, state: usize) -> &Table {
        &self.states[state].table
    }

    /// Returns the query for those of the selected columns that `table` has.
    pub fn create_query(&self, table: &Table) -> Query {
        let columns = self.columns.iter().filter_map(|it| table.schema().column(&it.name).ok());
        Query { keys: self.keys.clone(), columns: Some(columns.collect()), ..Query::default() }
    }

    /// Converts the result of [`VersionLayout::create_query`] to the selected columns.
    fn conform(&self, table: &Table, rows: Rows) -> Result<Rows> {
        let (row_count, schema, mut stored) =
            (rows.len(), table.schema(), rows.columns.into_iter());
        let conform_column = |Column { name, kind, .. }: &Column| {
            let stored_kind = schema.column(name).ok().map(|index| schema.columns()[index].kind);
            Ok(match stored_kind.and_then(|kind| Some((kind, stored.next()?))) {
                None => ColumnVector::empty(*kind).with_values(vec![NULL; row_count]),
                Some((stored_kind, cells)) if stored_kind == *kind => cells,
                Some((stored_kind, cells)) => {
                    let convert = |row| Ok([kind.parse(&stored_kind.format(&cells.value(row)))?]);
                    let values = (0..row_count).map(convert).collect::<Result<Vec<_>>>()?;
                    Rows::from_values([*kind], &values).columns.remove(0)
                }
            })
        };
        Ok(Rows::new(self.columns.iter().map(conform_column).collect::<Result<_>>()?))
    }

    /// Converts rows that `state` added, and that have not changed since.
    pub fn convert_batches(&self, state: usize, batches: &[Batch]) -> Result<Option<RecordBatch>> {
        let days = batches.iter().flat_map(Batch::row_days);
        let validities =
            days.map(|day| Validity { day: Some(day), first_state: state, end_state: None });
        let validities = Vec::from_iter(validities);
        if validities.is_empty() {
            return Ok(None);
        }
        let rows = Rows::join(batches.iter().map(|batch| &batch.rows));
        self.to_batch(self.conform(self.get_table(state), rows)?, &validities).map(Some)
    }

    /// Returns every version of the rows of `days`.
    pub fn merge_days(&self, days: &[DayChanges]) -> Result<Option<RecordBatch>> {
        let (mut parts, mut validities) = (Vec::new(), Vec::new());
        for changes in days {
            parts.push(self.merge_day(changes, &mut validities)?);
        }
        (!validities.is_empty()).then(|| self.to_batch(Rows::join(&parts), &validities)).transpose()
    }

    /// Returns the versions of one day's rows, and appends their `validities`.
    fn merge_day(&self, changes: &DayChanges, validities: &mut Vec<Validity>) -> Result<Rows> {
        let (rows, events) = self.list_events(changes)?;
        let compare = |a: usize, b: usize, column_count| rows.compare(a, &rows, b, 0..column_count);
        let mut order = Vec::from_iter(0..events.len());
        order.sort_by(|&a, &b| compare(a, b, self.key_len));
        let (mut version_rows, day) = (Vec::<usize>::new(), changes[0].1.day());
        for key_events in order.chunk_by(|&a, &b| compare(a, b, self.key_len).is_eq()) {
            let mut current_row = None;
            for state_events in key_events.chunk_by(|&a, &b| events[a].0 == events[b].0) {
                let row = state_events[state_events.len() - 1];
                let (state, is_added) = events[row];
                if is_added
                    && current_row.is_some_and(|it| compare(it, row, self.columns.len()).is_eq())
                {
                    continue;
                }
                if let Some(validity) = current_row.take().and(validities.last_mut()) {
                    validity.end_state = Some(state);
                }
                if is_added {
                    current_row = Some(row);
                    version_rows.push(row);
                    validities.push(Validity { day, first_state: state, end_state: None });
                }
            }
        }
        Ok(rows.take(&version_rows))
    }

    /// Returns the rows that each state removed and then those that it added, and for each of them
    /// the state and whether it was added. A modified row is both.
    fn list_events(&self, changes: &DayChanges) -> Result<(Rows, Vec<(usize, bool)>)> {
        let (mut parts, mut events, mut previous) = (Vec::new(), Vec::new(), None::<&Partition>);
        for (state, partition) in changes {
            let mut push_rows = |table: &Table, rows: Rows, is_added: bool| -> Result<()> {
                events.extend(repeat_n((*state, is_added), rows.len()));
                parts.push(self.conform(table, rows)?);
                Ok(())
            };
            let (table, query) = (partition.table(), self.create_query(partition.table()));
            match previous.replace(partition) {
                Some(old) if old.table().schema() == table.schema() => {
                    for batch in old.diff(partition, &self.keys)? {
                        let batch = batch?;
                        for (rows, absent) in
                            [(&batch.from, Change::Added), (&batch.to, Change::Removed)]
                        {
                            let columns = query.columns.iter().flatten();
                            let rows =
                                Rows::new(columns.map(|&it| rows.columns[it].clone()).collect());
                            let present =
                                (0..rows.len()).filter(|&row| batch.changes[row] != absent);
                            push_rows(
                                table,
                                rows.take(&Vec::from_iter(present)),
                                absent == Change::Removed,
                            )?;
                        }
                    }
                }
                old => {
                    if let Some(old) = old {
                        push_rows(old.table(), old.read(&self.create_query(old.table()))?, false)?;
                    }
                    push_rows(table, partition.read(&query)?, true)?;
                }
            }
        }
        Ok((Rows::join(&parts), events))
    }

    fn to_batch(&self, rows: Rows, validities: &[Validity]) -> Result<RecordBatch> {
        let build_array = |kind, get_cell: &dyn Fn(&Validity) -> Option<i64>| {
            let cells = validities.iter().map(|validity| get_cell(validity).unwrap_or(NULL));
            arrays::to_array(kind, ColumnVector::numbers(cells.collect()))
        };
        let columns = self.columns.iter().zip(rows.columns).zip(self.schema.fields());
        let mut columns = Vec::from_iter(
            columns.map(|((it, cells), field)| long_decimals::to_array(field, it.kind, cells)),
        );
        if self.has_days {
            columns.push(build_array(Kind::Date, &|it| it.day.map(i64::from)));
        }
        if self.has_times {
            let get_time = |state: usize| self.states[state].since;
            columns.push(build_array(Kind::Timestamp, &|it| Some(get_time(it.first_state))));
            columns.push(build_array(Kind::Timestamp, &|it| it.end_state.map(get_time)));
        }
        let runs = validities.chunk_by(|a, b| a.first_state == b.first_state);
        let ids = runs.map(|run| {
            (self.states[run[0].first_state].revision.unwrap_or_default().hex(), run.len())
        });
        columns.push(arrays::build_id_array(Vec::from_iter(ids).into_iter()));
        Ok(RecordBatch::try_new(self.schema.clone(), columns.into_iter().collect::<Result<_>>()?)?)
    }
}
