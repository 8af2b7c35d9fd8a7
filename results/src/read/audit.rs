//! The audit trail: revisions, tags, corrections and blame.

use std::collections::BTreeSet;

use daybook_store::{
    Change, Column, Correction, Day, DayRange, Error, Kind, Override, OverrideAction, Repository,
    Revision, RevisionId, Row, Schema, Snapshot, Table, Value,
};

use super::diff::resolve_table_pairs;
use super::diff_cells::choose_key_name;
use super::diff_column::format_diff_type;
use super::diff_layout::DiffLayout;
use super::selection::Selection;
use crate::{Result, Results, metadata};

fn build_text_column(name: &str) -> Column {
    Column::new(name, Kind::Text)
}

fn build_signature_columns() -> Vec<Column> {
    vec![
        build_text_column("revision"),
        Column::new("time", Kind::Timestamp),
        build_text_column("author"),
        build_text_column("message"),
    ]
}

fn build_signature(id: RevisionId, revision: &Revision) -> Row {
    let Revision { time, author, message, .. } = revision;
    vec![id.to_string().into(), (*time).into(), author.to_string().into(), message.clone().into()]
}

fn build_override_signature(id: RevisionId, step: &Override) -> Row {
    let Override { time, author, message, .. } = step;
    vec![id.to_string().into(), (*time).into(), author.clone().into(), message.clone().into()]
}

fn format_head_commit(revision: &Revision) -> Value<'static> {
    revision.head.map(|(_, commit)| commit.to_string()).into()
}

fn build_results(
    columns: &[Column],
    rows: &[Row],
    revision: Option<RevisionId>,
) -> Result<Results> {
    let results = Results::from_values(columns, rows)?.with_revision(revision);
    Ok(results.map_fields(&["revision", "head_commit"], metadata::as_id))
}

/// `revision, time, author, message, head_commit, days_changed` of a revision and its ancestors,
/// newest first, and at most `limit` of them.
pub fn revisions(snapshot: &Snapshot, limit: Option<usize>) -> Result<Results> {
    let mut columns = build_signature_columns();
    columns.extend([build_text_column("head_commit"), Column::new("days_changed", Kind::Integer)]);
    let mut rows = Vec::new();
    for revision in snapshot.ancestry().take(limit.unwrap_or(usize::MAX)) {
        let (id, revision) = revision?;
        let summary =
            vec![format_head_commit(&revision), Value::Number(revision.days_changed as i64)];
        rows.push([build_signature(id, &revision), summary].concat());
    }
    build_results(&columns, &rows, snapshot.id())
}

/// `tag, revision, time, author, message, head_commit`, by name.
pub fn tags(repository: &Repository) -> Result<Results> {
    let columns = [
        vec![build_text_column("tag")],
        build_signature_columns(),
        vec![build_text_column("head_commit")],
    ]
    .concat();
    let mut rows = Vec::new();
    for (tag, id) in repository.tags()? {
        if let Some(revision) = repository.snapshot(id)?.revision() {
            rows.push(
                [
                    vec![tag.into()],
                    build_signature(id, revision),
                    vec![format_head_commit(revision)],
                ]
                .concat(),
            );
        }
    }
    build_results(&columns, &rows, None)
}

/// `revision, time, author, message, diff_type`, then the columns of one row, for each revision
/// that changed it, newest first. `key` has one unparsed value per key column. `former_id` is a
/// value of the first from which a revision may have moved the row.
pub fn blame(
    repository: &Repository,
    snapshot: &Snapshot,
    table: &str,
    day: Day,
    key: &[String],
    former_id: Option<&str>,
    columns: &[String],
) -> Result<Results> {
    let table = snapshot.table(table)?;
    let schema = table.schema();
    if key.len() != schema.key_len() {
        let (name, key) = (table.name(), schema.key_names());
        return Err(Error::InvalidRequest(format!("a row of {name} is named by its {key}")).into());
    }
    let selection = Selection { stations: key[..1].to_vec(), columns: columns.to_vec() };
    let selected_indexes = selection.resolve_columns(schema)?.split_off(schema.key_len());
    let mut versions = repository.blame(snapshot, table.name(), day, &schema.parse_key(key)?)?;
    if let Some(former_id) = former_id {
        let mut former_key = key.to_vec();
        former_id.clone_into(&mut former_key[0]);
        let former_key = schema.parse_key(&former_key)?;
        let earlier = repository.blame(snapshot, table.name(), day, &former_key)?;
        // The row has moved if it was removed there by the revision that added it here.
        let addition = versions.last().map(|version| version.snapshot.id());
        if let Some(removal) = earlier.first().filter(|version| version.row.is_none())
            && addition.is_none_or(|id| id == removal.snapshot.id())
        {
            versions.extend(earlier.into_iter().skip(usize::from(addition.is_some())));
        }
    }
    if versions.is_empty() {
        selection.check_stations(&[(snapshot, &table)])?;
    }

    let mut columns = build_signature_columns();
    columns.push(build_text_column("diff_type"));
    columns.extend(selected_indexes.iter().map(|&index| schema.columns()[index].clone()));
    let (mut rows, mut previous_values) = (Vec::new(), None::<Row>);
    for version in versions.iter().rev() {
        let values = version
            .row
            .as_ref()
            .map(|row| selected_indexes.iter().map(|&i| row[i].clone()).collect());
        let change = match (std::mem::replace(&mut previous_values, values.clone()), &values) {
            (_, None) => Change::Removed,
            (None, _) if version.correction.is_none() => Change::Added,
            (Some(old), Some(new)) if old == *new => continue,
            _ => Change::Modified,
        };
        if let Some((id, revision)) = version.snapshot.id().zip(version.snapshot.revision()) {
            let values = values.unwrap_or_else(|| vec![Value::Null; selected_indexes.len()]);
            let signature = match &version.correction {
                Some(step) => {
                    let ids = snapshot.find_correction_ids(&BTreeSet::from([step.time]))?;
                    build_override_signature(ids[&step.time], step)
                }
                None => build_signature(id, revision),
            };
            rows.push([signature, vec![format_diff_type(change).into()], values].concat());
        }
    }
    rows.reverse();
    build_results(&columns, &rows, snapshot.id())
}

/// `table, date`, the key, `column, source_value, corrected_value, status`, then `revision, time,
/// author, message`: one row per corrected cell and deleted row of `tables`, or of all tables if
/// that is empty.
pub fn corrections(
    snapshot: &Snapshot,
    tables: &[String],
    days: DayRange,
    selection: &Selection,
) -> Result<Results> {
    let mut corrected_tables: Vec<(Table, DiffLayout, Vec<Correction>)> = Vec::new();
    for (table, is_orphaned) in list_corrected_tables(snapshot, tables, selection)? {
        let keys = selection.to_key_filter(table.schema())?;
        let mut corrections = snapshot.select_corrections(&table, days, &keys)?;
        // They apply again once an import creates their table.
        corrections.iter_mut().for_each(|correction| correction.is_pending |= is_orphaned);
        if !corrections.is_empty() {
            let layout = DiffLayout::new(table.schema(), selection)?;
            corrected_tables.push((table, layout, corrections));
        }
    }
    let steps = corrected_tables
        .iter()
        .flat_map(|(.., corrections)| corrections)
        .flat_map(|c| &c.overrides);
    let ids = snapshot.find_correction_ids(&steps.map(|step| step.time).collect())?;

    let mut rows = Vec::new();
    for (table, layout, corrections) in &corrected_tables {
        for correction in corrections {
            let key = table.schema().format_key(&correction.key);
            let row_identifier: [Value; 3] =
                [table.name().to_owned().into(), correction.day.into(), key.into()];
            for (index, step) in correction.overrides.iter().enumerate() {
                let signature = build_override_signature(ids[&step.time], step);
                let override_rows = build_override_rows(table.schema(), layout, correction, index);
                rows.extend(
                    override_rows.iter().map(|row| [&row_identifier[..], row, &signature].concat()),
                );
            }
        }
    }
    let key = choose_key_name(corrected_tables.iter().map(|(_, layout, _)| layout));
    let mut columns = vec![build_text_column("table"), Column::new("date", Kind::Date)];
    columns.extend(
        [key, "column", "source_value", "corrected_value", "status"].map(build_text_column),
    );
    columns.extend(build_signature_columns());
    Ok(build_results(&columns, &rows, snapshot.id())?
        .map_fields(&["date", key, "column"], metadata::as_label))
}

/// The tables called `names`, or all, each with whether only its corrections exist.
fn list_corrected_tables(
    snapshot: &Snapshot,
    names: &[String],
    selection: &Selection,
) -> Result<Vec<(Table, bool)>> {
    let mut orphaned = snapshot.list_orphaned_tables()?;
    let is_named = |table: &Table, name: &String| table.name().eq_ignore_ascii_case(name);
    orphaned.retain(|table| names.is_empty() || names.iter().any(|name| is_named(table, name)));
    let mut existing = names.to_vec();
    existing.retain(|name| !orphaned.iter().any(|table| is_named(table, name)));
    let mut tables = Vec::new();
    if names.is_empty() || !existing.is_empty() {
        let pairs = resolve_table_pairs([snapshot; 2], &existing, selection)?;
        tables.extend(pairs.into_iter().map(|[table, _]| (table, false)));
    }
    orphaned.retain(|table| selection.resolve_columns(table.schema()).is_ok());
    tables.extend(orphaned.into_iter().map(|table| (table, true)));
    Ok(tables)
}

/// Returns `column, source_value, corrected_value, status` for the override at `index`.
fn build_override_rows(
    schema: &Schema,
    layout: &DiffLayout,
    correction: &Correction,
    index: usize,
) -> Vec<[Value<'static>; 4]> {
    let (source, later_overrides) =
        (correction.source.as_ref(), &correction.overrides[index + 1..]);
    let get_status = |is_superseded, default_status: &'static str| match (
        is_superseded,
        correction.is_pending,
    ) {
        (true, _) => "superseded".into(),
        (_, true) => "waiting".into(),
        _ => default_status.into(),
    };
    let OverrideAction::Set(cells) = &correction.overrides[index].action else {
        let source =
            source.map(|row| schema.format_cells(row, |column| row[column] != Value::Null));
        return vec![[
            Value::Null,
            source.into(),
            Value::Null,
            get_status(!later_overrides.is_empty(), "deleted"),
        ]];
    };
    let build_row = |(index, column): (usize, &Column)| {
        let format_value =
            |value: &Value| (*value != Value::Null).then(|| column.kind.format(value));
        let corrected = format_value(cells.get(&index)?);
        let is_replaced_by = |step: &Override| {
            step.action.list_writes(schema).is_none_or(|writes| writes.contains_key(&index))
        };
        let source = source.and_then(|row| format_value(&row[index]));
        let status = get_status(later_overrides.iter().any(is_replaced_by), "applied");
        Some([column.name.clone().into(), source.into(), corrected.into(), status])
    };
    layout.compared_columns().filter_map(build_row).collect()
}
