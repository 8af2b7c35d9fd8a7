//! Decimal columns with more digits than a double has. They are exported as Arrow decimals.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array};
use arrow_schema::{DataType, Field};
use daybook_store::{Bounds, Column, ColumnVector, DayRange, Kind, NULL, Query, Table};

use crate::{Result, arrays};

/// The smallest cell of 16 digits. A double distinguishes all decimals of up to 15.
const MIN_LONG_CELL: i64 = 10_i64.pow(15);
/// The number of digits of `i64::MAX`.
const PRECISION: u8 = 19;

/// Whether `table` has a numeric column `name` with a long value on `days`.
fn has_long_values(table: &Table, name: &str, days: DayRange) -> Result<bool> {
    let columns = table.schema().columns();
    // These are the tables of weather archives, whose hour columns have no summaries to search.
    let is_managed = |column: &Column| column.derived.is_some() || !column.clears.is_empty();
    let Ok(index) = table.schema().column(name) else { return Ok(false) };
    if columns.iter().any(is_managed)
        || !matches!(columns[index].kind, Kind::Decimal { .. } | Kind::Integer)
    {
        return Ok(false);
    }
    for (low, high) in [(MIN_LONG_CELL, i64::MAX), (-i64::MAX, -MIN_LONG_CELL)] {
        let bounds = vec![Bounds { column: index, low, high }];
        let query = Query { days, columns: Some(vec![index]), bounds, ..Query::default() };
        if table.scan(&query)?.next().transpose()?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The names of the decimal `columns` that have a long value on `days` in any of `tables`.
pub fn list_long_columns<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    tables: &[&Table],
    days: DayRange,
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for column in columns.into_iter().filter(|it| matches!(it.kind, Kind::Decimal { .. })) {
        for table in tables {
            if has_long_values(table, &column.name, days)? {
                names.push(column.name.clone());
                break;
            }
        }
    }
    Ok(names)
}

pub(crate) fn is_long_cell(cell: i64) -> bool {
    cell != NULL && cell.abs() >= MIN_LONG_CELL
}

/// `field` with an Arrow decimal type, if `kind` is a decimal and `is_long`.
pub(crate) fn select_field_type(field: Field, kind: Kind, is_long: bool) -> Field {
    match kind {
        Kind::Decimal { scale } if is_long => {
            field.with_data_type(DataType::Decimal128(PRECISION, scale.cast_signed()))
        }
        _ => field,
    }
}

/// The field of `column`, as an Arrow decimal if it is among `long_columns`.
pub(crate) fn to_field(column: &Column, long_columns: &[String]) -> Field {
    select_field_type(arrays::to_field(column), column.kind, long_columns.contains(&column.name))
}

/// Converts `cells` to an array for `field`, which is a result of [`select_field_type`].
pub(crate) fn to_array(field: &Field, kind: Kind, cells: ColumnVector) -> Result<ArrayRef> {
    let DataType::Decimal128(..) = field.data_type() else { return arrays::to_array(kind, cells) };
    let values = cells.values.iter().map(|&cell| (cell != NULL).then_some(i128::from(cell)));
    Ok(Arc::new(Decimal128Array::from_iter(values).with_data_type(field.data_type().clone())))
}
