//! The catalog of a revision: its tables, their columns, and its commits.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use daybook_store::{
    CORRECTIONS, Column, DayRange, Derivation, Function, Kind, Snapshot, Table, Value,
};

use super::commit_columns::{build_commit_date_field, build_commit_hash_field};
use super::humidity::{RELATIVE_HUMIDITY, add_computed_tables};
use crate::{Result, Results, arrays};

const COMMITS_PER_BATCH: usize = 2048;

/// Returns the description of a stored table, if it has one.
pub type DescribeTable = fn(&Table) -> Option<&'static str>;

/// `table, kind, first_day, last_day, rows, unit`, and `description` if `describe` is set: the
/// daily tables, then the reference tables. A computed table has no row count.
pub fn tables(snapshot: &Snapshot, describe: Option<DescribeTable>) -> Result<Results> {
    let columns = [
        Column::new("table", Kind::Text),
        Column::new("kind", Kind::Text),
        Column::new("first_day", Kind::Date),
        Column::new("last_day", Kind::Date),
        Column::new("rows", Kind::Integer),
        Column::new("unit", Kind::Text),
        Column::new("description", Kind::Text),
    ];
    let columns = &columns[..columns.len() - usize::from(describe.is_none())];
    let mut tables = snapshot.tables();
    let humidity = add_computed_tables(snapshot).find_table(RELATIVE_HUMIDITY);
    tables.extend(humidity.filter(|table| table.is_computed() && table.is_local()));
    tables.sort_by_cached_key(|table| (!table.is_daily(), table.name().to_owned()));
    let rows = tables.iter().map(|table| {
        [
            table.name().into(),
            if table.is_daily() { "daily" } else { "reference" }.into(),
            table.span().map(|span| span.from).into(),
            table.span().map(|span| span.to).into(),
            (!table.is_computed()).then_some(table.row_count() as i64).into(),
            get_common_unit(table).into(),
            match table.name() {
                _ if table.is_computed() => Some("Computed from air_temp and dew_point_temp"),
                CORRECTIONS => Some("Corrections in force"),
                _ => describe.and_then(|describe| describe(table)),
            }
            .into(),
        ]
    });
    Ok(Results::from_values(columns, &rows.collect::<Vec<_>>())?.with_revision(snapshot.id()))
}

/// Returns the unit that all columns with a unit have, if they agree.
fn get_common_unit(table: &Table) -> Option<&str> {
    let mut units = table.schema().columns().iter().filter_map(|column| column.unit.as_deref());
    units.next().filter(|&first| units.all(|unit| unit == first))
}

/// `column, type, unit, role` for each column of a table.
pub fn columns(snapshot: &Snapshot, table: &str) -> Result<Results> {
    let table = snapshot.table(table)?;
    let columns = table.schema().columns();
    let rows = columns.iter().enumerate().map(|(index, column)| {
        let role = match &column.derived {
            _ if index < table.schema().key_len() => Some("key".to_owned()),
            derived => derived.as_ref().map(|derivation| describe_derivation(derivation, columns)),
        };
        let (name, unit) = (column.name.as_str(), column.unit.as_deref());
        [name.into(), Value::from(column.kind.to_string()), unit.into(), role.into()]
    });
    let output_columns =
        ["column", "type", "unit", "role"].map(|name| Column::new(name, Kind::Text));
    Ok(Results::from_values(&output_columns, &rows.collect::<Vec<_>>())?
        .with_revision(snapshot.id()))
}

fn describe_derivation(derivation: &Derivation, columns: &[Column]) -> String {
    let function = match derivation.function {
        Function::Mean => "mean of",
        Function::CircularMean => "vector mean of",
        Function::Sum => "sum of",
        Function::Median => "median of",
        Function::Count => "filled cells among",
        Function::Lowest => "lowest report, also between",
        Function::Highest => "highest report, also between",
    };
    let [first, last] = [derivation.inputs.start, derivation.inputs.end - 1];
    format!("{function} {} … {}", columns[first].name, columns[last].name)
}

/// `commit_hash, commit_date, rows` of at most `limit` commits within `days`, newest first.
pub fn log(snapshot: &Snapshot, days: DayRange, limit: Option<usize>) -> Result<Results> {
    let rows = Field::new("rows", DataType::Int64, false);
    let schema =
        Arc::new(Schema::new(vec![build_commit_hash_field(), build_commit_date_field(), rows]));
    let commit_count = snapshot.commits(days)?.len();
    let first = limit.map_or(0, |limit| commit_count.saturating_sub(limit));

    let (batch_snapshot, batch_schema) = (snapshot.clone(), schema.clone());
    let build_batch = move |end: usize| {
        let start = end.saturating_sub(COMMITS_PER_BATCH).max(first);
        let commits = batch_snapshot.commits(days)?[start..end].iter().rev();
        let columns = vec![
            arrays::build_id_array(commits.clone().map(|commit| (commit.id.hex(), 1)))?,
            arrays::build_day_array(commits.clone().map(|commit| (commit.day, 1))),
            Arc::new(Int64Array::from_iter_values(commits.map(|commit| commit.rows as i64))),
        ];
        Ok(RecordBatch::try_new(batch_schema.clone(), columns)?)
    };
    let ends = (first + 1..=commit_count).rev().step_by(COMMITS_PER_BATCH);
    Ok(Results::new(schema, ends.map(build_batch)).with_revision(snapshot.id()))
}
