//! The diff between two days.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use daybook_store::{
    Column, Counts, Day, DayRange, Diff, DiffBatch, Error, Kind, RevisionId, Snapshot, Table, Value,
};

use super::diff_cells::{CellDiffBuilder, Precision, build_cell_fields, choose_key_name};
use super::diff_layout::DiffLayout;
use super::humidity::add_computed_tables;
use super::selection::Selection;
use crate::{Result, Results, metadata};

/// The diff between two days, each of some revision, as rows, cells or statistics.
#[derive(Debug)]
pub struct Comparison {
    tables: Vec<TableDiff>,
    /// Whether the caller listed the tables.
    has_explicit_tables: bool,
    revision: Option<RevisionId>,
}

#[derive(Debug)]
struct TableDiff {
    name: String,
    is_daily: bool,
    diff: Diff,
    layout: DiffLayout,
}

impl Comparison {
    /// Compares `tables`, or if that is empty, all tables to which `selection` applies.
    pub fn new(
        sides: [(&Snapshot, Day); 2],
        tables: &[String],
        selection: &Selection,
    ) -> Result<Comparison> {
        let [(old, from), (new, to)] = sides;
        let pairs = resolve_table_pairs([old, new], tables, selection)?;
        let diff_tables = |[old, new]: &[Table; 2]| {
            let diff = old.on(from)?.diff(&new.on(to)?, &selection.to_key_filter(new.schema())?)?;
            let mut layout = DiffLayout::new(diff.schema(), selection)?;
            layout.keep_decimals_exact(&[old], DayRange::only(from))?;
            layout.keep_decimals_exact(&[new], DayRange::only(to))?;
            Ok(TableDiff { name: new.name().to_owned(), is_daily: new.is_daily(), diff, layout })
        };
        let diffs = pairs.iter().map(diff_tables).collect::<Result<_>>()?;
        Ok(Comparison {
            tables: diffs,
            has_explicit_tables: !tables.is_empty(),
            revision: new.id(),
        })
    }

    /// The rows of one table that differ: `diff_type`, the key, then `from_C` and `to_C`.
    pub fn into_rows(self) -> Result<Results> {
        let Ok([table]) = <[_; 1]>::try_from(self.tables) else {
            return Err(Error::InvalidRequest(
                "rows can be compared for one table at a time".into(),
            )
            .into());
        };
        let (fields, layout) = (table.layout.build_fields(), table.layout.clone());
        Ok(stream_arrays(
            fields,
            self.revision,
            table.into_batches().map(move |batch| layout.build_arrays(vec![batch?])),
        ))
    }

    /// The cells that differ, as text: `table, diff_type`, the key, `column, from, to, unit`.
    pub fn into_cells(self, precision: Precision) -> Results {
        // Reference tables differ only between revisions, so by default they do not affect the key
        // column's name.
        let key_tables =
            self.tables.iter().filter(|table| self.has_explicit_tables || table.is_daily);
        let fields = build_cell_fields(choose_key_name(key_tables.map(|t| &t.layout)));
        let arrays = self.tables.into_iter().flat_map(move |table| {
            let (name, layout) = (table.name.clone(), table.layout.clone());
            table.into_batches().map(move |batch| {
                let mut builder = CellDiffBuilder::default();
                builder.append_batch(&name, &layout, &batch?, precision);
                Ok(builder.finish())
            })
        });
        stream_arrays(fields, self.revision, arrays)
    }

    /// `table, added, modified, removed`: the row counts of each requested or changed table.
    pub fn into_stats(self) -> Result<Results> {
        let mut rows = Vec::new();
        for table in self.tables {
            let (name, mut counts) = (table.name.clone(), Counts::default());
            for batch in table.into_batches() {
                counts += batch?.counts();
            }
            if self.has_explicit_tables || counts != Counts::default() {
                let [added, modified, removed] = [counts.added, counts.changed, counts.removed]
                    .map(|count| Value::Number(count as i64));
                rows.push([name.into(), added, modified, removed]);
            }
        }
        let mut columns = vec![Column::new("table", Kind::Text)];
        columns
            .extend(["added", "modified", "removed"].map(|name| Column::new(name, Kind::Integer)));
        Ok(Results::from_values(&columns, &rows)?.with_revision(self.revision))
    }
}

impl TableDiff {
    fn into_batches(self) -> impl Iterator<Item = Result<DiffBatch>> {
        self.diff.map(move |batch| Ok(self.layout.filter_batch(batch?)))
    }
}

/// Returns the old and new version of each of `tables`, or if that is empty, of each table to which
/// `selection` applies.
pub(super) fn resolve_table_pairs(
    [old, new]: [&Snapshot; 2],
    tables: &[String],
    selection: &Selection,
) -> Result<Vec<[Table; 2]>> {
    let [old, new] = &[old, new].map(add_computed_tables);
    let mut pairs = Vec::new();
    for name in list_table_names([old, new], tables) {
        pairs.push(match [old, new].map(|snapshot| snapshot.table(&name)) {
            [Ok(old), Ok(new)] => [old, new],
            [Ok(old), Err(_)] => [old.clone(), old.emptied()],
            [Err(_), Ok(new)] => [new.emptied(), new],
            [Err(_), Err(error)] => return Err(error.into()),
        });
    }
    let matches_selection = |[_, table]: &[Table; 2]| {
        selection.to_key_filter(table.schema()).is_ok()
            && selection.resolve_columns(table.schema()).is_ok()
    };
    // If no table matches, keep them all, so that the first one reports the error.
    if tables.is_empty() && pairs.iter().any(matches_selection) {
        pairs.retain(matches_selection);
    }
    let sources: Vec<_> = pairs
        .iter()
        .flat_map(|[old_table, new_table]| [(new, new_table), (old, old_table)])
        .collect();
    selection.check_stations(&sources)?;
    Ok(pairs)
}

fn list_table_names(snapshots: [&Snapshot; 2], requested_names: &[String]) -> BTreeSet<String> {
    if requested_names.is_empty() {
        snapshots
            .iter()
            .flat_map(|snapshot| snapshot.tables())
            .map(|t| t.name().to_owned())
            .collect()
    } else {
        requested_names.iter().map(|name| name.to_lowercase()).collect()
    }
}

pub(super) fn stream_arrays(
    fields: Vec<Field>,
    revision: Option<RevisionId>,
    arrays: impl Iterator<Item = Result<Vec<ArrayRef>>> + Send + 'static,
) -> Results {
    let schema = Arc::new(metadata::with_revision(Schema::new(fields), revision));
    Results::new(
        schema.clone(),
        arrays.map(move |arrays| Ok(RecordBatch::try_new(schema.clone(), arrays?)?)),
    )
}
