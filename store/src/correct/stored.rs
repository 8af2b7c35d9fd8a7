//! The stored form of corrections: a reference table with a row for each corrected row.
//!
//! Values are kept by column name and in real units, as JSON, so that one table serves every
//! schema, and a table can gain columns without its corrections being rewritten.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::Corrections;
use crate::data::partition_point;
use crate::{
    Adjustment, Cadence, Column, Correction, Day, Error, Kind, Method, Override, OverrideAction,
    Partition, Ratio, Result, Row, Rows, Schema, Table, Value,
};

pub(crate) const TABLE: usize = 0;
pub(super) const DATE: usize = 1;
const KEY: usize = 2;
const SOURCE: usize = 3;
pub(super) const OVERRIDES: usize = 4;
pub(super) const WAITING: usize = 5;
pub(crate) const KEY_LEN: usize = 3;

pub(crate) static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let text = |name| Column::new(name, Kind::Text);
    // With these summaries, an import of a new day reads no correction of an old one.
    let date = Column::new("date", Kind::Date).summarised();
    let waiting = Column::new("waiting", Kind::Boolean).summarised();
    let columns =
        vec![text("table"), date, text("key"), text("source"), text("overrides"), waiting];
    Schema::new(columns, KEY_LEN, 128).expect("the schema is valid")
});

/// Values by the names of their columns.
type NamedCells<'a> = BTreeMap<Cow<'a, str>, Option<String>>;

#[derive(Serialize, Deserialize)]
struct OverrideRecord<'a> {
    time: i64,
    author: Cow<'a, str>,
    message: Cow<'a, str>,
    /// None deletes the row.
    set: Option<NamedCells<'a>>,
    /// Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    method: Option<MethodRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum MethodRecord {
    Literal,
    Adjusted { scale: String, offset: String, columns: Vec<String> },
}

impl MethodRecord {
    fn from_method(schema: &Schema, method: &Method) -> Option<MethodRecord> {
        match method {
            Method::Literal => Some(MethodRecord::Literal),
            Method::Adjusted(adjustment) => Some(MethodRecord::Adjusted {
                scale: adjustment.scale.to_fraction(),
                offset: adjustment.offset.to_fraction(),
                columns: adjustment
                    .columns
                    .iter()
                    .map(|&index| schema.columns()[index].name.clone())
                    .collect(),
            }),
            Method::Unknown => None,
        }
    }

    fn parse(self, schema: &Schema) -> Option<Method> {
        let MethodRecord::Adjusted { scale, offset, columns } = self else {
            return Some(Method::Literal);
        };
        Some(Method::Adjusted(Arc::new(Adjustment {
            scale: Ratio::from_fraction(&scale)?,
            offset: Ratio::from_fraction(&offset)?,
            columns: columns.iter().map(|name| schema.column(name).ok()).collect::<Option<_>>()?,
        })))
    }
}

/// The stored corrections of one table, in order. They are parsed on demand.
#[derive(Debug)]
pub(crate) struct CorrectionRows(pub Rows);

/// A row of the corrections table under its key or, for `None`, its removal.
pub(crate) type Entry = (Row, Option<Row>);

impl CorrectionRows {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn day(&self, row: usize) -> Option<Day> {
        Day::from_number(self.0.columns[DATE].values[row])
    }

    /// The partitions that have corrections.
    pub fn days(&self) -> BTreeSet<Option<Day>> {
        (0..self.0.len()).map(|row| self.day(row)).collect()
    }

    fn find_day_rows(&self, day: Option<Day>) -> std::ops::Range<usize> {
        let len = self.0.len();
        partition_point(len, |row| self.day(row) < day)..partition_point(len, |row| {
            self.day(row) <= day
        })
    }

    /// The corrections of one partition of `table`.
    pub fn on(&self, table: &Table, day: Option<Day>) -> Result<Corrections> {
        let keyed = |correction: Correction| (correction.key.clone(), correction);
        self.find_day_rows(day).map(|row| self.parse(table, row).map(keyed)).collect()
    }

    pub fn all(&self, table: &Table) -> Result<Vec<Correction>> {
        (0..self.0.len()).map(|row| self.parse(table, row)).collect()
    }

    /// A schema of text columns that can contain these corrections, for a table that is missing.
    pub(super) fn infer_text_schema(&self) -> Result<(Cadence, Schema)> {
        let mut names = BTreeSet::new();
        for row in 0..self.0.len() {
            let text = |column: usize| self.0.columns[column].text(row).unwrap_or_default();
            // Invalid JSON is reported when the correction is parsed.
            let source: NamedCells = serde_json::from_str(text(SOURCE)).unwrap_or_default();
            let records: Vec<OverrideRecord> =
                serde_json::from_str(text(OVERRIDES)).unwrap_or_default();
            let cells = records.into_iter().filter_map(|record| record.set).chain([source]);
            names.extend(cells.flat_map(BTreeMap::into_keys));
        }
        let mut key_name = "key".to_owned();
        while names.iter().any(|name| name.eq_ignore_ascii_case(&key_name)) {
            key_name.push('_');
        }
        let names = [key_name.into()].into_iter().chain(names);
        let columns = names.map(|name| Column::new(name, Kind::Text)).collect();
        let cadence = if self.days().contains(&None) { Cadence::Reference } else { Cadence::Daily };
        Ok((cadence, Schema::new(columns, 1, SCHEMA.leaf_size())?))
    }

    pub fn parse(&self, table: &Table, row: usize) -> Result<Correction> {
        let (schema, text) = (table.schema(), |column: usize| self.0.columns[column].text(row));
        let parse = || {
            let key = parse_key(schema, text(KEY)?)?;
            let source = match text(SOURCE) {
                Some(json) => {
                    let cells = parse_cells(schema, serde_json::from_str(json).ok()?)?;
                    Some(build_row(schema, &key, cells))
                }
                None => None,
            };
            let records: Vec<OverrideRecord> = serde_json::from_str(text(OVERRIDES)?).ok()?;
            let mut overrides = Vec::with_capacity(records.len());
            for OverrideRecord { time, author, message, set, method } in records {
                let action = match set {
                    Some(cells) => OverrideAction::Set(parse_cells(schema, cells)?),
                    None => OverrideAction::Delete,
                };
                let method = method.and_then(|it| it.parse(schema)).unwrap_or(Method::Unknown);
                let (author, message) = (author.into(), message.into());
                Override { time, author, message, action, method, ordinal: 0 }
                    .append_to(&mut overrides);
            }
            let is_pending = self.0.columns[WAITING].values[row] == 1;
            let day = self.day(row);
            (day.is_some() == table.is_daily()).then_some(Correction {
                day,
                key,
                source,
                overrides,
                is_pending,
            })
        };
        parse().ok_or_else(|| {
            let (table, key) = (table.name(), text(KEY).unwrap_or_default());
            Error::InvalidRequest(format!(
                "the correction of {key} does not fit the columns of {table}"
            ))
        })
    }
}

/// The row with this key and these cells, and its computed columns.
fn build_row(schema: &Schema, key: &Row, cells: BTreeMap<usize, Value<'static>>) -> Row {
    let mut row = key.clone();
    row.resize(schema.columns().len(), Value::Null);
    cells.into_iter().for_each(|(column, value)| row[column] = value);
    let mut numbers: Vec<i64> = row.iter().map(Value::cell).collect();
    schema.set_cells(&mut numbers, &[]);
    for (index, _) in schema.columns().iter().enumerate().filter(|(_, c)| c.is_computed()) {
        row[index] = Value::of_cell(numbers[index]);
    }
    row
}

fn format_value(kind: Kind, value: &Value) -> Option<String> {
    (*value != Value::Null).then(|| kind.format(value))
}

fn parse_value(kind: Kind, text: Option<String>) -> Option<Value<'static>> {
    match text {
        Some(text) if kind != Kind::Text => kind.parse(&text).ok(),
        text => Some(text.into()),
    }
}

fn parse_key(schema: &Schema, text: &str) -> Option<Row> {
    let texts = match schema.key_len() {
        1 => vec![Some(text.to_owned())],
        len => serde_json::from_str(text).ok().filter(|texts: &Vec<_>| texts.len() == len)?,
    };
    schema.kinds().zip(texts).map(|(kind, text)| parse_value(kind, text)).collect()
}

fn parse_cells(schema: &Schema, cells: NamedCells) -> Option<BTreeMap<usize, Value<'static>>> {
    let cell = |(name, text): (Cow<str>, _)| {
        let index = schema.columns().iter().position(|column| column.name == name)?;
        let value = parse_value(schema.columns()[index].kind, text)?;
        (index >= schema.key_len()).then_some((index, value))
    };
    cells.into_iter().map(cell).collect()
}

fn to_named_cells<'a>(
    schema: &'a Schema,
    cells: impl Iterator<Item = (usize, &'a Value<'a>)>,
) -> NamedCells<'a> {
    let columns = cells.map(|(index, value)| (&schema.columns()[index], value));
    columns
        .map(|(column, value)| (column.name.as_str().into(), format_value(column.kind, value)))
        .collect()
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("maps have text keys")
}

/// Encodes the row of the corrections table for one key of `partition`.
pub(crate) fn encode_entry(
    partition: &Partition,
    key: &Row,
    correction: Option<&Correction>,
) -> Entry {
    let (table, schema) = (partition.table().name().to_owned(), partition.table().schema());
    let texts: Vec<_> =
        schema.kinds().zip(key).map(|(kind, value)| format_value(kind, value)).collect();
    let key = if let [Some(text)] = &texts[..] { text.clone() } else { to_json(&texts) };
    let key = vec![table.into(), partition.day().into(), key.into()];
    let row = correction.map(|Correction { source, overrides, is_pending, .. }| {
        let source = source.as_ref().map(|row| {
            let is_kept = |&(index, value): &(usize, &Value)| {
                *value != Value::Null && !schema.columns()[index].is_computed()
            };
            to_json(&to_named_cells(
                schema,
                row.iter().enumerate().skip(schema.key_len()).filter(is_kept),
            ))
        });
        let records = overrides.iter().map(|entry| OverrideRecord {
            time: entry.time,
            author: entry.author.as_str().into(),
            message: entry.message.as_str().into(),
            set: entry
                .action
                .cells()
                .map(|cells| to_named_cells(schema, cells.iter().map(|(&i, v)| (i, v)))),
            method: MethodRecord::from_method(schema, &entry.method),
        });
        let values = [
            source.into(),
            to_json(&Vec::from_iter(records)).into(),
            i64::from(*is_pending).into(),
        ];
        [&key[..], &values].concat()
    });
    (key, row)
}
