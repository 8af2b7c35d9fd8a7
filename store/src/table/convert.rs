//! Converting rows to a wider schema.

use crate::{
    Changes, Column, ColumnVector, Error, KeyFilter, Kind, NULL, Partition, Result, Rows, Table,
    Value, cell_to_float,
};

/// Converts a value of `column` to the wider type `kind`. Fails if that would change it.
pub(crate) fn convert_value(value: &Value, column: &Column, kind: Kind) -> Result<Value<'static>> {
    let text = column.kind.format(value);
    let is_exact = |converted: &Value| match (kind, converted) {
        (Kind::Float, &Value::Number(cell)) => {
            column.kind.parse(&cell_to_float(cell).to_string()).is_ok_and(|back| back == *value)
        }
        _ => true,
    };
    kind.parse(&text).ok().filter(is_exact).ok_or_else(|| {
        Error::InvalidRequest(format!(
            "column {} cannot become {kind}, which cannot represent its stored value {text}; \
             the type text can",
            column.name
        ))
    })
}

impl Partition {
    /// These rows as a partition of `table`, whose schema has all their columns.
    pub(crate) fn convert_to(&self, table: &Table) -> Result<Partition> {
        let old = self.table().schema();
        if old == table.schema() {
            return Ok(Partition::new(table, self.day(), self.tree.clone()));
        }
        let rows = self.rows(&KeyFilter::all())?;
        let column = |new: &Column| {
            let Some(index) = old.columns().iter().position(|old| old.name == new.name) else {
                return Ok(ColumnVector::empty(new.kind).with_values(vec![NULL; rows.len()]));
            };
            let (cells, column) = (&rows.columns[index], &old.columns()[index]);
            if column.kind == new.kind {
                return Ok(cells.clone());
            }
            let value = |row| Ok([convert_value(&cells.value(row), column, new.kind)?]);
            let values = (0..rows.len()).map(value).collect::<Result<Vec<_>>>()?;
            Ok(Rows::from_values([new.kind], &values).columns.remove(0))
        };
        let columns = table.schema().columns().iter().map(column).collect::<Result<_>>()?;
        Ok(Partition::new(table, self.day(), None)
            .apply_changes(Changes::upsert(Rows::new(columns)))?
            .0)
    }
}
