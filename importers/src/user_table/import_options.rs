//! The codes and factors that a table remembers, and their effect on a file's columns.
//!
//! They are rows of a reference table, so they are versioned, shared and merged like data, but are
//! no part of a commit id. All columns are in its key, so two branches never conflict.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use daybook_store::{Cadence, Changes, KeyFilter, Kind, Snapshot, Table, Transaction, Value};

use super::TableOptions;
use super::frame::{Field, Frame};
use super::recoding::{Codes, Recoding};
use super::unit::get_converted_scale;
use crate::ingest::csv::{NumberParser, is_blank, normalize_column_name};
use crate::ingest::error::quote_bytes;
use crate::ingest::schema::{IMPORT_OPTIONS, build_options_schema, has_columns, is_options_table};
use crate::{Error, Remedy, Result};

const ALL_COLUMNS: &str = "*";
const MISSING: &str = "na";
const TRACE: &str = "trace";
const EXPONENT: &str = "exponent";
/// As a code, this forgets the earlier ones. It also makes conventional codes ordinary numbers.
const NONE: &str = "none";

/// The column, option and value of each remembered option of one table.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct RememberedOptions(BTreeSet<[String; 3]>);

impl RememberedOptions {
    pub fn load(snapshot: &Snapshot, table_name: &str) -> Result<RememberedOptions> {
        let Some(table) = snapshot.find_table(IMPORT_OPTIONS).filter(is_options_table) else {
            return Ok(RememberedOptions::default());
        };
        let rows = table.reference_partition().rows(&KeyFilter::of([table_name]))?;
        let read_row = |row| [1, 2, 3].map(|i| rows.columns[i].text(row).unwrap_or("").to_owned());
        Ok(RememberedOptions((0..rows.len()).map(read_row).collect()))
    }

    pub fn store(&self, transaction: &Transaction, table_name: &str) -> Result<()> {
        if *self == RememberedOptions::load(transaction.base(), table_name)? {
            return Ok(());
        }
        let schema = build_options_schema()?;
        let stored = transaction.ensure_table(IMPORT_OPTIONS, Cadence::Reference, &schema)?;
        if !has_columns(&stored, &schema) {
            return Err(Error::SchemaMismatch(IMPORT_OPTIONS.into()));
        }
        let rows = self.0.iter().map(|[column, option, value]| {
            [table_name, column.as_str(), option.as_str(), value.as_str()].map(Value::from)
        });
        let upserts = schema.rows(&Vec::from_iter(rows));
        transaction.edit_reference(IMPORT_OPTIONS, |partition| {
            let removals = partition.rows(&KeyFilter::of([table_name]))?;
            Ok::<_, Error>(Changes { upserts, removals })
        })?;
        if transaction.table(IMPORT_OPTIONS)?.row_count() == 0 {
            transaction.drop_table(IMPORT_OPTIONS)?;
        }
        Ok(())
    }

    /// Adds `options`, and sets the unit and the recoding of each field that is not in `key_names`.
    pub fn apply(
        &mut self,
        frame: &mut Frame,
        key_names: &[String],
        stored: Option<&Table>,
        options: &TableOptions,
    ) -> Result<()> {
        self.add_codes(frame, key_names, options)?;
        let mut exponents = vec![None; frame.fields.len()];
        // `history` adds this column, and Parquet has units. Both have converted values.
        let has_commit_hash = frame.find(&["commit_hash"]).is_ok();
        let is_export =
            Vec::from_iter(frame.fields.iter().map(|it| has_commit_hash || it.unit.is_some()));
        for (name, unit) in &options.units {
            let index = match unit.exponent {
                0 => frame.find(&[name])?,
                _ => find_value_field(frame, name, key_names)?,
            };
            let field = &mut frame.fields[index];
            self.add_exponent(field, unit.exponent, stored);
            (field.unit, exponents[index]) = (unit.name.clone(), Some(unit.exponent));
        }
        for index in 0..frame.fields.len() {
            let field = &mut frame.fields[index];
            let may_have_numbers =
                field.declared.is_none_or(|it| it.is_number() || it == Kind::Text);
            if !may_have_numbers || key_names.iter().any(|name| field.has_name(name)) {
                continue;
            }
            let mut missing = self.list_values(&field.name, MISSING);
            if !missing.iter().any(|code| code == NONE) {
                missing.extend(self.list_values(ALL_COLUMNS, MISSING));
            }
            field.accepts_codes = missing.iter().any(|code| code == NONE);
            let [missing, trace] = [missing, self.list_values(&field.name, TRACE)]
                .map(|codes| Codes::new(codes.into_iter().filter(|code| code != NONE).collect()));
            let known = self.list_values(&field.name, EXPONENT);
            let known = Vec::from_iter(known.iter().filter_map(|text| text.parse::<i8>().ok()));
            if missing.is_empty() && trace.is_empty() && known.is_empty() {
                continue;
            }
            field.recoding = Some(Recoding { numbers: field.numbers, missing, trace, exponent: 0 });
            let exponent = match exponents[index] {
                Some(0) => Some(0),
                None if known.is_empty() => Some(0),
                None if is_export[index] => None,
                requested => select_exponent(frame, &frame.fields[index], requested, &known)?,
            };
            let field = &mut frame.fields[index];
            match (exponent, &mut field.recoding) {
                // The remembered codes are those of unconverted files.
                (None, _) if options.missing.is_empty() && options.trace.is_empty() => {
                    field.recoding = None;
                }
                (Some(exponent), Some(recoding)) if exponent != 0 => {
                    (recoding.exponent, field.numbers) = (exponent, NumberParser::SMALL);
                    field.declared = Some(Kind::Decimal { scale: get_converted_scale(exponent) });
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn list_values(&self, column: &str, option: &str) -> Vec<String> {
        let entries = self.0.iter().filter(|entry| is_entry_for(entry, column, option));
        entries.map(|[_, _, value]| value.clone()).collect()
    }

    fn add_codes(&mut self, frame: &Frame, keys: &[String], options: &TableOptions) -> Result<()> {
        let missing = options.missing.iter().map(|(column, code)| (column.as_ref(), MISSING, code));
        let trace = options.trace.iter().map(|(column, code)| (Some(column), TRACE, code));
        let mut entries = Vec::new();
        for (column, option, code) in missing.chain(trace) {
            let column = match column {
                Some(name) => &frame.fields[find_value_field(frame, name, keys)?].name,
                None => ALL_COLUMNS,
            };
            let code = if code.eq_ignore_ascii_case(NONE) { NONE } else { code };
            let is_replaced = |entry: &[String; 3]| code == NONE || entry[2] == NONE;
            self.0.retain(|entry| !(is_entry_for(entry, column, option) && is_replaced(entry)));
            entries.push([column, option, code].map(String::from));
        }
        self.0.extend(entries);
        Ok(())
    }

    /// Records each exponent that a column has had, unless that was always 0.
    fn add_exponent(&mut self, field: &Field, exponent: i8, stored: Option<&Table>) {
        let is_first = self.list_values(&field.name, EXPONENT).is_empty();
        if is_first && exponent == 0 {
            return;
        }
        let mut columns = stored.into_iter().flat_map(|table| table.schema().columns());
        let had_unit = columns.any(|column| field.has_name(&column.name) && column.unit.is_some());
        for exponent in [exponent].into_iter().chain((is_first && had_unit).then_some(0)) {
            self.0.insert([field.name.clone(), EXPONENT.into(), exponent.to_string()]);
        }
    }
}

fn is_entry_for([own_column, own_option, _]: &[String; 3], column: &str, option: &str) -> bool {
    own_option == option && normalize_column_name(own_column) == normalize_column_name(column)
}

fn find_value_field(frame: &Frame, name: &str, key_names: &[String]) -> Result<usize> {
    let index = frame.find(&[name])?;
    match key_names.iter().any(|key| frame.fields[index].has_name(key)) {
        true => {
            Err(frame.reject(format!("{name} is a key or a date, so it has no codes or factor")))
        }
        false => Ok(index),
    }
}

/// The exponent for `field`, or `None` if its values are converted already. A factor applies only
/// to whole numbers, so the `known` one applies unless the file has decimal points.
fn select_exponent(
    frame: &Frame,
    field: &Field,
    requested: Option<i8>,
    known: &[i8],
) -> Result<Option<i8>> {
    let (mut has_point, mut has_bare_integer) = (false, false);
    let (mut first_fraction, mut first_text) = (None, None);
    frame.for_each_cell(field, |row, cell| {
        let bytes = cell.trim().as_bytes();
        let first = match field.numbers.parse_integer(bytes) {
            _ if is_blank(bytes) => return ControlFlow::Continue(()),
            Ok(_) => {
                *(if cell.contains(['.', ',']) { &mut has_point } else { &mut has_bare_integer }) =
                    true;
                return ControlFlow::Continue(());
            }
            Err(_) if field.numbers.parse_float(bytes).is_ok() => &mut first_fraction,
            Err(_) => &mut first_text,
        };
        first.get_or_insert_with(|| (row, quote_bytes(bytes)));
        ControlFlow::Continue(())
    })?;
    let name = &field.name;
    if let Some((row, cell)) = first_text.or_else(|| requested.and(first_fraction.clone())) {
        let cause = format!("in {name}, {cell} is not a whole number, which a factor requires");
        return Err(frame.origin.reject_row(frame.get_line(row)?, cause));
    }
    match (requested, known) {
        (Some(exponent), _) => Ok(Some(exponent)),
        _ if first_fraction.is_some() && !has_bare_integer => Ok(None),
        (_, &[exponent]) if first_fraction.is_none() && !has_point => Ok(Some(exponent)),
        // It has only codes, which must still apply.
        _ if first_fraction.is_none() && !has_point && !has_bare_integer => Ok(Some(0)),
        _ => {
            let cause =
                format!("{name} was imported with a factor, which may not apply to this file");
            Err(frame.reject(cause).with_remedy(Remedy::SpecifyUnit))
        }
    }
}
