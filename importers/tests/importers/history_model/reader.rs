//! Reads a snapshot into the model's types.

use std::collections::BTreeMap;

use daybook_store::{CORRECTIONS, Day, Query, Snapshot, Table, Value};

use super::dataset::{
    Cells, CorrectionId, DAY_COUNT, Dataset, Key, Method, Row, Rows, STATIONS, TableId, to_day,
};

/// The rows that a query sees.
pub fn read_rows(snapshot: &Snapshot) -> Rows {
    let mut rows = Rows::new();
    for (id, table) in list_tables(snapshot) {
        for (day, values) in scan_table(&table) {
            rows.insert(to_key(id, day, &values), to_row(id, &table, &values));
        }
    }
    rows
}

/// Also checks that the listed corrections are exactly those that are stored and in force.
pub fn read_dataset(snapshot: &Snapshot) -> Dataset {
    let (rows, mut dataset, mut listed_count) = (read_rows(snapshot), Dataset::default(), 0);
    for (&key, &row) in &rows {
        dataset.update_entry(key, |entry| entry.source = Some(row));
    }
    for (id, table) in list_tables(snapshot) {
        for correction in snapshot.corrections(&table).unwrap() {
            listed_count += 1;
            dataset.update_entry(to_key(id, correction.day, &correction.key), |entry| {
                let source = correction.source.as_ref().map(|row| to_row(id, &table, row));
                match correction.is_pending {
                    true => entry.waiting = Some(source),
                    false => entry.source = source,
                }
                for step in &correction.overrides {
                    let cells: &mut Cells =
                        entry.overrides.entry(parse_correction_id(&step.message)).or_default();
                    for (&index, value) in step.action.cells().into_iter().flatten() {
                        let name = &table.schema().columns()[index].name;
                        let column = id.columns().iter().position(|known| known == name).unwrap();
                        cells.insert(column, to_number(value).unwrap());
                    }
                }
            });
        }
    }
    let stored_count = snapshot.find_table(CORRECTIONS).map_or(0, |table| table.row_count());
    assert_eq!(listed_count, stored_count, "listed corrections, stored corrections");
    assert_eq!(rows, dataset.list_rows(), "stored rows, rows that the corrections imply");
    dataset
}

/// The first and last report of each row of `stations`.
pub fn read_spans(snapshot: &Snapshot) -> BTreeMap<String, [Day; 2]> {
    let Some(table) = snapshot.find_table("stations") else { return BTreeMap::new() };
    let columns = ["first_report", "last_report"].map(|name| table.schema().column(name).unwrap());
    let to_span = |(_, row): (_, Vec<Value>)| {
        let span = columns.map(|column| Day::from_number(row[column].cell()).unwrap());
        (row[0].text().unwrap().to_owned(), span)
    };
    scan_table(&table).into_iter().map(to_span).collect()
}

fn list_tables(snapshot: &Snapshot) -> impl Iterator<Item = (TableId, Table)> {
    TableId::ALL.into_iter().filter_map(|id| Some((id, snapshot.find_table(id.name())?)))
}

fn scan_table(table: &Table) -> Vec<(Option<Day>, Vec<Value<'static>>)> {
    let mut rows = Vec::new();
    for batch in table.scan(&Query::default()).unwrap().map(Result::unwrap) {
        let mut days = batch.row_days().filter(|_| table.is_daily());
        rows.extend(batch.rows.to_values().into_iter().map(|row| (days.next(), row)));
    }
    rows
}

fn to_key(table: TableId, day: Option<Day>, values: &[Value]) -> Key {
    let day = day.map_or(0, |day| (0..DAY_COUNT).find(|&index| to_day(index) == day).unwrap());
    let station = STATIONS.iter().position(|&id| Some(id) == values[0].text()).unwrap();
    Key { table, day, station }
}

fn to_row(id: TableId, table: &Table, values: &[Value]) -> Row {
    let read_cell = |name: &&str| to_number(&values[table.schema().column(name).unwrap()]);
    std::array::from_fn(|column| id.columns().get(column).and_then(read_cell))
}

fn to_number(value: &Value) -> Option<i64> {
    match value {
        Value::Null => None,
        Value::Number(number) => Some(*number),
        Value::Text(digit) => Some(digit.parse().unwrap()),
    }
}

fn parse_correction_id(message: &str) -> CorrectionId {
    let (name, step) = message.split_once('@').unwrap();
    let method = Method::ALL.into_iter().find(|method| format!("{method:?}") == name).unwrap();
    CorrectionId { step: step.parse().unwrap(), method }
}
