//! The schema of a file's table, and the mapping from its columns to the file's.

use daybook_store::{Cadence, Column, Kind, Schema, Table};
use rayon::prelude::*;

use super::frame::{Field, Frame};
use super::origin::get_file_index;
use super::unit::normalize_unit;
use super::{Dating, TableOptions};
use crate::ingest::csv::normalize_column_name;
use crate::ingest::schema::REFERENCE_LEAF_SIZE;
use crate::noaa::tables::{LAST_REPORT, STATIONS, classify_schema, is_noaa_reference};
use crate::{Remedy, Result};

const DAILY_LEAF_SIZE: usize = 1024;
/// `history` adds these to a daily table, and a file that it wrote has them.
const COMMIT_COLUMNS: [&str; 2] = ["commit_hash", "commit_date"];

pub(super) struct ColumnMapping {
    pub schema: Schema,
    /// For each column, the index of the file's field, if any.
    pub fields: Vec<Option<usize>>,
    /// For each column that has a field, the sorted indexes of the files that lack it.
    lacking_files: Vec<Vec<usize>>,
    pub dating: Dating,
    /// Whether the key is the date column alone, so that all rows are of one station.
    pub is_single_station: bool,
    /// For each column, whether its type is unchanged from the stored table.
    pub is_stored: Vec<bool>,
    pub notes: Vec<String>,
    /// Whether a few cells have made a column text that is otherwise numeric.
    pub has_mixed_column: bool,
}

/// The key columns, from `options` or else from the stored table.
pub(super) fn list_key_names(stored: Option<&Table>, options: &TableOptions) -> Vec<String> {
    match stored.map(Table::schema).filter(|_| options.key.is_empty()) {
        Some(schema) => {
            schema.columns()[..schema.key_len()].iter().map(|c| c.name.clone()).collect()
        }
        None => options.key.clone(),
    }
}

impl ColumnMapping {
    pub fn get_cadence(dating: &Dating) -> Cadence {
        if *dating == Dating::Undated { Cadence::Reference } else { Cadence::Daily }
    }

    /// Whether these are the columns of NOAA's daily table `name`. Its rows count for `stations`,
    /// wherever they come from.
    pub fn is_source_table(&self, name: &str) -> bool {
        self.dating != Dating::Undated && classify_schema(name, true, &self.schema).is_some()
    }

    /// Whether any file lacks `column`.
    pub fn is_incomplete(&self, column: usize) -> bool {
        self.fields[column].is_none() || !self.lacking_files[column].is_empty()
    }

    /// Whether the file of the row on `line` lacks `column`.
    pub fn is_absent(&self, column: usize, line: u64) -> bool {
        self.fields[column].is_none()
            || self.lacking_files[column].binary_search(&get_file_index(line)).is_ok()
    }

    pub fn new(
        frame: &Frame,
        stored: Option<&Table>,
        options: &TableOptions,
    ) -> Result<ColumnMapping> {
        let (order, key_len) = order_fields(frame, stored, options)?;
        let requested_types =
            options.types.iter().map(|(name, kind)| Ok((frame.find(&[name])?, *kind)));
        let requested_types: Vec<(usize, Kind)> = requested_types.collect::<Result<_>>()?;
        let date = match &options.dating {
            Dating::Column(name) => Some(frame.find(&[name])?),
            _ => None,
        };
        let infer_kind = |index: usize| {
            let field = &frame.fields[index];
            if let Some(&(_, kind)) = requested_types.iter().find(|&&(other, _)| other == index) {
                return Ok((kind, None));
            }
            match field.infer_type(frame, order[..key_len].contains(&index))? {
                inferred @ (Kind::Date | Kind::Timestamp, _) => Ok(inferred),
                // Dates such as 20240131 look like integers.
                _ if date == Some(index) && field.has_times(frame)? => Ok((Kind::Timestamp, None)),
                _ if date == Some(index) => Ok((Kind::Date, None)),
                inferred => Ok::<_, crate::Error>(inferred),
            }
        };

        let mut columns = stored.map_or(Vec::new(), |table| table.schema().columns().to_vec());
        let find_field = |column: &Column| {
            order.iter().copied().find(|&i| frame.fields[i].has_name(&column.name))
        };
        let mut fields: Vec<Option<usize>> = columns.iter().map(find_field).collect();
        let (mut notes, mut is_stored) = (Vec::new(), vec![true; columns.len()]);
        let new: Vec<usize> =
            order.iter().copied().filter(|&i| !fields.contains(&Some(i))).collect();
        if let Some(table) = stored {
            check_table(frame, table, options, &order[..key_len], &fields)?;
            // The user's first columns in NOAA's `stations` are like those of a new table.
            let has_no_own_columns = table.name() == STATIONS
                && is_noaa_reference(table)
                && columns.len() == LAST_REPORT + 1;
            if !options.may_alter && !has_no_own_columns && !new.is_empty() {
                let names =
                    Vec::from_iter(new.iter().map(|&i| frame.fields[i].name.as_str())).join(", ");
                let cause = format!("{} has no column {names}", table.name());
                return Err(frame.reject(cause).with_remedy(Remedy::AddColumns));
            }
        }
        for (index, (column, field)) in columns.iter_mut().zip(&fields).enumerate() {
            let Some(field) = *field else { continue };
            let requested =
                requested_types.iter().find(|&&(other, _)| other == field).map(|&(_, kind)| kind);
            notes.extend(update_unit(frame, &frame.fields[field], column, options)?);
            if (index < key_len && column.kind == Kind::Integer && requested.is_none())
                && let Some((row, key)) = frame.fields[field].find_key_with_exponent(frame)?
            {
                let cause = format!("{} is integer, and cannot store the key {key}", column.name);
                return Err(frame.origin.reject_row(frame.get_line(row)?, cause));
            }
            let kind = match requested {
                Some(kind) => kind,
                None if frame.fields[field].would_lose_zeros(frame, column.kind)? => {
                    if !options.may_alter || index < key_len {
                        let (column, is_key) = (column.name.clone(), index < key_len);
                        let cause =
                            format!("{column} is integer, and has values with leading zeros here");
                        let remedy = Remedy::DropLeadingZeros { column, is_key };
                        return Err(frame.reject(cause).with_remedy(remedy));
                    }
                    Kind::Text
                }
                None if !options.may_alter || frame.fields[field].fits(frame, column.kind)? => {
                    continue;
                }
                None => column.kind.widened(infer_kind(field)?.0),
            };
            if kind != column.kind {
                let (name, old) = (&column.name, column.kind);
                if !options.may_alter {
                    return Err(frame
                        .reject(format!("{name} is {old}"))
                        .with_remedy(Remedy::ChangeType(kind)));
                }
                notes.push(format!("{name} was {old}, and is now {kind}"));
                (column.kind, column.summarised) = (kind, index >= key_len && kind.is_number());
                is_stored[index] = false;
            }
        }

        let kinds = new.par_iter().map(|&index| infer_kind(index)).collect::<Vec<_>>();
        let mut has_mixed_column = false;
        for (&index, kind) in new.iter().zip(kinds) {
            let ((kind, note), Field { name, unit, .. }) = (kind?, &frame.fields[index]);
            has_mixed_column |= note.is_some() && columns.len() >= key_len;
            notes
                .extend(stored.map(|_| format!("added the column {name}")).into_iter().chain(note));
            let summarised = columns.len() >= key_len && kind.is_number();
            columns.push(Column { unit: unit.clone(), summarised, ..Column::new(name, kind) });
            fields.push(Some(index));
            is_stored.push(false);
        }
        let default_size =
            if options.dating == Dating::Undated { REFERENCE_LEAF_SIZE } else { DAILY_LEAF_SIZE };
        let leaf_size = stored.map_or(default_size, |table| table.schema().leaf_size());
        let schema = Schema::new(columns, key_len, leaf_size)?;
        if let Some(table) = stored.filter(|table| *table.schema() != schema)
            && is_noaa_reference(table)
            && classify_schema(table.name(), false, &schema).is_none()
        {
            let name = table.name();
            return Err(frame.reject(format!(
                "imports keep {name} up to date, so its columns cannot change: choose another name"
            )));
        }
        let list_lacking_files = |field: &Option<usize>| {
            let index = field.map(|field| frame.fields[field].index);
            let files = frame.origin.files.iter().enumerate();
            let files =
                files.filter(|(_, file)| index.is_some_and(|it| !file.field_indexes.contains(&it)));
            files.map(|(file_index, _)| file_index).collect()
        };
        Ok(ColumnMapping {
            lacking_files: fields.iter().map(list_lacking_files).collect(),
            dating: options.dating.clone(),
            is_single_station: key_len == 1 && date == Some(order[0]),
            schema,
            fields,
            is_stored,
            notes,
            has_mixed_column,
        })
    }
}

/// Checks the unit of `field` against the stored `column`, which gains a unit that the user has
/// given. Returns a note in that case.
fn update_unit(
    frame: &Frame,
    field: &Field,
    column: &mut Column,
    options: &TableOptions,
) -> Result<Option<String>> {
    let (name, is_given) = (&column.name, options.units.iter().any(|(it, _)| field.has_name(it)));
    match (&column.unit, &field.unit) {
        (Some(old), Some(new)) if normalize_unit(old) != normalize_unit(new) => {
            Err(frame.reject(format!("{name} is stored in {old}, but is in {new} here")))
        }
        (None, Some(_)) if is_given && !options.may_alter => {
            let cause = format!("{name} has no unit");
            Err(frame.reject(cause).with_remedy(Remedy::AddUnit))
        }
        (None, Some(unit)) if is_given => {
            column.unit = Some(unit.clone());
            Ok(Some(format!("{name} had no unit, and is now in {unit}")))
        }
        _ => Ok(None),
    }
}

/// The file's columns that the table stores, key first, and the length of the key.
fn order_fields(
    frame: &Frame,
    stored: Option<&Table>,
    options: &TableOptions,
) -> Result<(Vec<usize>, usize)> {
    let mut order = Vec::new();
    for name in list_key_names(stored, options) {
        let index = frame.find(&[&name])?;
        order.extend(Some(index).filter(|index| !order.contains(index)));
    }
    let mut excluded = Vec::new();
    if let Dating::Column(name) = &options.dating {
        let index = frame.find(&[name])?;
        let field = &frame.fields[index];
        // The day alone would lose the time of day, so a date column with times is stored.
        let is_stored = stored.is_some_and(|table| table.schema().column(&field.name).is_ok());
        let is_timed =
            |(name, kind): &(String, Kind)| field.has_name(name) && *kind == Kind::Timestamp;
        let is_selected = is_stored || stored.is_none() && options.types.iter().any(is_timed);
        if !is_selected && order != [index] && !field.has_times(frame)? {
            order.retain(|&other| other != index);
            excluded.push(index);
        }
    }
    let key_len = order.len();
    let dating = if let Dating::Column(name) = &options.dating { name.as_str() } else { "" };
    let is_history = normalize_column_name(dating) == normalize_column_name(COMMIT_COLUMNS[1]);
    for (index, field) in frame.fields.iter().enumerate() {
        let is_added = options.dating != Dating::Undated && COMMIT_COLUMNS.contains(&&*field.name);
        if is_added && (order.contains(&index) || !is_history) {
            let cause = format!(
                "a daily table gets its {} from its commits: rename that column",
                field.name
            );
            return Err(frame.reject(cause).with_remedy(Remedy::UseCommitDate));
        }
        if !order.contains(&index) && !excluded.contains(&index) && !is_added {
            order.push(index);
        }
    }
    Ok((order, key_len))
}

/// Checks that the file has the stored table's cadence and key.
fn check_table(
    frame: &Frame,
    table: &Table,
    options: &TableOptions,
    key: &[usize],
    fields: &[Option<usize>],
) -> Result<()> {
    let (name, schema) = (table.name(), table.schema());
    let (cause, remedy) = if table.cadence() != ColumnMapping::get_cadence(&options.dating) {
        match table.is_daily() {
            true => (format!("{name} is a daily table"), Some(Remedy::SpecifyDate)),
            false => (format!("{name} is a reference table"), Some(Remedy::OmitDate)),
        }
    } else if schema
        .columns()
        .iter()
        .any(|column| column.derived.is_some() || !column.clears.is_empty())
    {
        (format!("{name} holds NOAA's data: choose another name"), Some(Remedy::CorrectInstead))
    } else if !key.iter().map(|&index| Some(index)).eq(fields[..schema.key_len()].iter().copied()) {
        (format!("the key of {name} is {}", schema.key_names()), None)
    } else {
        return Ok(());
    };
    Err(frame.reject(cause).with_remedy(remedy))
}
