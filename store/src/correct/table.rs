//! Reading and comparing the `corrections` table, no more of it than the request concerns.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use serde::Deserialize;

use super::CorrectionRows;
use super::stored::{DATE, KEY_LEN, OVERRIDES, SCHEMA, TABLE, WAITING};
use crate::dataset::TableState;
use crate::objects::Packs;
use crate::{
    Bounds, CORRECTIONS, Cadence, Correction, Day, DayRange, Diff, Error, KeyFilter, Query, Result,
    Rows, Snapshot, Table,
};

/// Days at most this far apart are read with one query, which saves a descent of the tree.
const MAX_DAY_GAP: i32 = 8;

/// The corrections of all tables in one state of the dataset. Nothing is read until requested.
#[derive(Debug, Clone)]
pub(crate) struct CorrectionTable {
    packs: Arc<Packs>,
    pub table: Table,
}

/// The members of a stored override that identify its revision.
#[derive(Deserialize)]
pub(crate) struct OriginRecord<'a> {
    pub time: i64,
    #[serde(borrow)]
    pub message: Cow<'a, str>,
}

impl CorrectionTable {
    /// Reads `stored` from `packs`. `None` has no corrections.
    pub fn new(packs: &Arc<Packs>, stored: Option<Table>) -> Result<CorrectionTable> {
        let state = match stored {
            Some(stored) if *stored.schema() != *SCHEMA || stored.is_daily() => {
                return Err(Error::InvalidSchema(format!(
                    "{CORRECTIONS} has other columns than it must"
                )));
            }
            Some(stored) => stored.state().clone(),
            None => TableState::empty(CORRECTIONS, Cadence::Reference, &SCHEMA),
        };
        Ok(CorrectionTable { packs: packs.clone(), table: Table::new(packs, &state) })
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Result<CorrectionTable> {
        CorrectionTable::new(snapshot.packs(), snapshot.find_table(CORRECTIONS))
    }

    fn read_rows(&self, query: &Query) -> Result<CorrectionRows> {
        self.table.reference_partition().read(query).map(CorrectionRows)
    }

    /// The corrections of `table` on `days`, which must ascend.
    pub fn read_days(&self, table: &str, days: &[Day]) -> Result<CorrectionRows> {
        self.read_days_of(&KeyFilter::of([table]), days)
    }

    fn read_days_of(&self, tables: &KeyFilter, days: &[Day]) -> Result<CorrectionRows> {
        let mut parts = Vec::new();
        let runs = days.chunk_by(|day, next| *next <= day.plus(MAX_DAY_GAP));
        for run in runs.filter(|_| self.table.row_count() > 0) {
            let span = DayRange { from: run[0], to: run[run.len() - 1] };
            let query =
                Query { keys: tables.clone(), bounds: vec![to_bounds(span)], ..Query::default() };
            let CorrectionRows(rows) = self.read_rows(&query)?;
            parts.extend((!rows.is_empty()).then_some(rows));
        }
        Ok(CorrectionRows(if parts.len() > 1 {
            Rows::join(&parts)
        } else {
            parts.pop().unwrap_or_default()
        }))
    }

    /// The corrections of `table` in a range of days, or all.
    pub fn read_range(&self, table: &str, days: Option<DayRange>) -> Result<CorrectionRows> {
        self.read_rows(&build_query(table, days))
    }

    /// The pending corrections of `table`, up to `day`.
    pub fn read_pending(&self, table: &str, day: Day) -> Result<CorrectionRows> {
        let mut query = build_query(table, Some(DayRange { from: Day::MIN, to: day }));
        query.bounds.push(Bounds { column: WAITING, low: 1, high: 1 });
        self.read_rows(&query)
    }

    pub fn has_corrections(&self, table: &str) -> Result<bool> {
        let query = Query { columns: Some(vec![TABLE]), ..build_query(table, None) };
        Ok(self.table.scan(&query)?.next().transpose()?.is_some())
    }

    pub fn diff(&self, other: &CorrectionTable, tables: &KeyFilter) -> Result<Diff> {
        self.table.reference_partition().diff(&other.table.reference_partition(), tables)
    }

    /// Whether both have the same corrections of `tables`.
    pub fn is_equal_for(&self, other: &CorrectionTable, tables: &KeyFilter) -> Result<bool> {
        Ok(self.diff(other, tables)?.next().transpose()?.is_none())
    }

    /// The days on which the corrections of `table` differ from those in `other`.
    pub fn list_changed_days(
        &self,
        other: &CorrectionTable,
        table: &str,
    ) -> Result<BTreeSet<Option<Day>>> {
        let mut days = BTreeSet::new();
        for batch in self.diff(other, &KeyFilter::of([table]))? {
            days.extend(CorrectionRows(batch?.keys(KEY_LEN)).days());
        }
        Ok(days)
    }

    /// Calls `visit` with the table, day and origin of each override in the rows that `new` has
    /// added or modified.
    pub(crate) fn visit_changed_origins(
        &self,
        new: &CorrectionTable,
        mut visit: impl FnMut(&str, Option<Day>, OriginRecord),
    ) -> Result<()> {
        self.diff(new, &KeyFilter::all())?
            .try_for_each(|batch| visit_origins(&batch?.to, &mut visit))
    }

    /// Like [`CorrectionTable::visit_changed_origins`], for the rows of all tables on `days`.
    /// `None` selects the rows of all but `daily_tables`.
    pub fn visit_origins_on(
        &self,
        days: &BTreeSet<Option<Day>>,
        daily_tables: &[String],
        mut visit: impl FnMut(&str, Option<Day>, OriginRecord),
    ) -> Result<()> {
        if days.contains(&None) {
            let query = Query { keys: exclude_keys(daily_tables), ..Query::default() };
            visit_origins(&self.read_rows(&query)?.0, &mut visit)?;
        }
        let days = Vec::from_iter(days.iter().flatten().copied());
        visit_origins(&self.read_days_of(&KeyFilter::all(), &days)?.0, &mut visit)
    }

    /// The tables that have corrections, other than `existing_tables`.
    pub fn list_orphaned_names(&self, existing_tables: &[String]) -> Result<BTreeSet<String>> {
        let keys = exclude_keys(existing_tables);
        let query = Query { keys, columns: Some(vec![TABLE]), ..Query::default() };
        let CorrectionRows(rows) = self.read_rows(&query)?;
        Ok((0..rows.len()).filter_map(|row| rows.columns[0].text(row)).map(Into::into).collect())
    }

    /// For each of those, an empty table of text columns with which its corrections can be parsed.
    pub(crate) fn list_orphaned_tables(&self, existing_tables: &[String]) -> Result<Vec<Table>> {
        let build_table = |name: String| {
            let (cadence, schema) = self.read_range(&name, None)?.infer_text_schema()?;
            Ok(Table::new(&self.packs, &TableState::empty(&name, cadence, &schema)))
        };
        self.list_orphaned_names(existing_tables)?.into_iter().map(build_table).collect()
    }
}

fn build_query(table: &str, days: Option<DayRange>) -> Query {
    let bounds = Vec::from_iter(days.map(to_bounds));
    Query { keys: KeyFilter::of([table]), bounds, ..Query::default() }
}

fn to_bounds(days: DayRange) -> Bounds {
    Bounds { column: DATE, low: days.from.into(), high: days.to.into() }
}

fn visit_origins(
    rows: &Rows,
    visit: &mut impl FnMut(&str, Option<Day>, OriginRecord),
) -> Result<()> {
    for row in 0..rows.len() {
        let Some(table) = rows.columns[TABLE].text(row) else { continue };
        let json = rows.columns[OVERRIDES].text(row).unwrap_or_default();
        let origins: Vec<OriginRecord> = serde_json::from_str(json).map_err(|cause| {
            Error::InvalidRequest(format!("a correction of {table} has invalid overrides: {cause}"))
        })?;
        let day = Day::from_number(rows.columns[DATE].values[row]);
        origins.into_iter().for_each(|origin| visit(table, day, origin));
    }
    Ok(())
}

/// Every key except `keys`.
pub(crate) fn exclude_keys(keys: &[impl AsRef<str>]) -> KeyFilter {
    keys.iter().fold(KeyFilter::all(), |filter, key| {
        let bound = || Bound::Excluded(key.as_ref().into());
        let below = KeyFilter::range(Bound::Unbounded, bound());
        filter.intersect(&below.union(&KeyFilter::range(bound(), Bound::Unbounded)))
    })
}

impl Snapshot {
    /// The corrections of one table, by day and key.
    pub fn corrections(&self, table: &Table) -> Result<Vec<Correction>> {
        self.select_corrections(table, DayRange::ALL, &KeyFilter::all())
    }

    /// The corrections of `table` on `days` whose first key column is in `keys`, by day and key.
    /// Those of other days are not read. A reference table has some only on [`DayRange::ALL`].
    pub fn select_corrections(
        &self,
        table: &Table,
        days: DayRange,
        keys: &KeyFilter,
    ) -> Result<Vec<Correction>> {
        let query = build_query(table.name(), (days != DayRange::ALL).then_some(days));
        let mut selected = Vec::new();
        for batch in CorrectionTable::from_snapshot(self)?.table.scan(&query)? {
            let corrections = CorrectionRows(batch?.rows).all(table)?.into_iter();
            selected.extend(corrections.filter(|correction| keys.contains(&correction.key[0])));
        }
        Ok(selected)
    }

    /// Those of `days` on which `table` has corrections, in order.
    pub fn list_corrected_days(&self, table: &Table, days: DayRange) -> Result<Vec<Day>> {
        let query = Query { columns: Some(vec![DATE]), ..build_query(table.name(), Some(days)) };
        let mut corrected = Vec::new();
        for batch in CorrectionTable::from_snapshot(self)?.table.scan(&query)? {
            let cells = &batch?.rows.columns[0].values;
            corrected.extend(cells.iter().filter_map(|&cell| Day::from_number(cell)));
            corrected.dedup();
        }
        Ok(corrected)
    }

    /// The tables that have corrections but do not exist, as a merge in format 1 could leave them.
    /// Each is empty, has one text column for the key and one for each stored value, and is meant
    /// for [`Snapshot::select_corrections`].
    pub fn list_orphaned_tables(&self) -> Result<Vec<Table>> {
        let names = Vec::from_iter(self.dataset().tables.keys().cloned());
        CorrectionTable::from_snapshot(self)?.list_orphaned_tables(&names)
    }
}
