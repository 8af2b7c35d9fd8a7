//! The table `relative_humidity`, which is computed from the temperature and the dew point.

use std::cmp::Ordering;
use std::ops::Range;

use daybook_store::{
    Batch, Column, ColumnVector, Computation, DayRange, Function, KeyFilter, Kind, NULL, Query,
    Result, Schema, Snapshot, Table,
};

pub(super) const RELATIVE_HUMIDITY: &str = "relative_humidity";
const HOURS: Range<usize> = 1..25;

/// Returns `snapshot` with the tables that are computed on reading. A stored table of the same name
/// takes precedence.
pub fn add_computed_tables(snapshot: &Snapshot) -> Snapshot {
    let find_input = |name| snapshot.find_table(name).filter(has_hourly_temperatures);
    let create_table = || {
        let inputs = [find_input("dew_point_temp")?, find_input("air_temp")?];
        let stored_schema = inputs[0].schema();
        let to_humidity = |column: &Column| Column {
            unit: column.unit.as_ref().map(|_| "%".to_owned()),
            summarised: false,
            ..column.clone()
        };
        let columns = stored_schema.columns().iter().map(to_humidity).collect();
        let schema = Schema::new(columns, 1, stored_schema.leaf_size()).ok()?;
        let computation = Humidity { inputs, schema: schema.clone() };
        Some(Table::computed(RELATIVE_HUMIDITY, &schema, computation))
    };
    let is_name_free = snapshot.find_table(RELATIVE_HUMIDITY).is_none();
    snapshot.with_tables(is_name_free.then(create_table).flatten())
}

/// Whether `table` has a key, 24 hours in tenths of °C, and otherwise only statistics of those.
fn has_hourly_temperatures(table: &Table) -> bool {
    let is_hour = |column: &Column| {
        column.kind == Kind::Decimal { scale: 1 } && column.unit.as_deref() == Some("°C")
    };
    let is_statistic =
        |column: &Column| column.derived.as_ref().is_some_and(|rule| rule.inputs == HOURS);
    let (schema, columns) = (table.schema(), table.schema().columns());
    table.is_daily()
        && schema.key_len() == 1
        && columns.len() > HOURS.end
        && columns[HOURS].iter().all(is_hour)
        && columns[HOURS.end..].iter().all(is_statistic)
}

#[derive(Debug)]
struct Humidity {
    /// The dew points and the temperatures.
    inputs: [Table; 2],
    schema: Schema,
}

impl Computation for Humidity {
    fn inputs(&self) -> &[Table] {
        &self.inputs
    }

    fn compute(&self, days: DayRange, keys: &KeyFilter) -> Result<Batch> {
        let columns = Some((0..HOURS.end).collect());
        let query = Query { days, keys: keys.clone(), columns, ..Query::default() };
        let (dew_points, dew_point_days) = self.inputs[0].read_with_days(&query)?;
        let (temperatures, temperature_days) = self.inputs[1].read_with_days(&query)?;

        let (mut key_cells, mut row_days, mut row_hours) = (Vec::new(), Vec::new(), Vec::new());
        let (mut row, mut other_row) = (0, 0);
        while row < dew_points.len() && other_row < temperatures.len() {
            let order = (dew_point_days[row].cmp(&temperature_days[other_row]))
                .then_with(|| dew_points.compare(row, &temperatures, other_row, 0..1));
            if order == Ordering::Equal {
                let hours: [i64; 24] = std::array::from_fn(|hour| {
                    let column = HOURS.start + hour;
                    let temperature = temperatures.columns[column].values[other_row];
                    compute_humidity(temperature, dew_points.columns[column].values[row])
                });
                if hours != [NULL; 24] {
                    key_cells.push(dew_points.columns[0].values[row]);
                    row_days.push(dew_point_days[row]);
                    row_hours.push(hours);
                }
            }
            row += usize::from(order.is_le());
            other_row += usize::from(order.is_ge());
        }

        let mut rows = self.schema.no_rows();
        rows.columns[0] = dew_points.columns[0].with_values(key_cells);
        for (index, column) in self.schema.columns().iter().enumerate().skip(1) {
            let function = column.derived.as_ref().map(|rule| rule.function);
            let get_cell = |hours: &[i64; 24]| {
                let filled = hours.iter().copied().filter(|&cell| cell != NULL);
                match function {
                    None => hours[index - HOURS.start],
                    Some(Function::Lowest) => filled.min().unwrap_or(NULL),
                    Some(_) => filled.max().unwrap_or(NULL),
                }
            };
            if !column.is_computed() {
                rows.columns[index] =
                    ColumnVector::numbers(row_hours.iter().map(get_cell).collect());
            }
        }
        Ok(Batch::from_days(rows, &row_days))
    }
}

/// The Magnus formula over water, from tenths of °C to tenths of a percent, up to 100%.
fn compute_humidity(temperature: i64, dew_point: i64) -> i64 {
    if temperature == NULL || dew_point == NULL {
        return NULL;
    }
    let get_exponent = |tenths: i64| 17.625 * tenths as f64 / (2430.4 + tenths as f64);
    let ratio = (get_exponent(dew_point) - get_exponent(temperature)).exp();
    (1000.0 * ratio.min(1.0)).round() as i64
}
