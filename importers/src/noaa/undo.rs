//! Rewind, revert and merge, each followed by an update of the spans in `stations`.

use std::collections::BTreeMap;

use daybook_store::{Day, MergeRules, Row, RowConflict, Side, Snapshot, Transaction, Value};

use super::reconcile::reconcile;
use super::tables::{FIRST_REPORT, LAST_REPORT, STATION_DETAILS, STATIONS, is_noaa_reference};
use crate::ingest::schema::is_options_table;
use crate::{Error, Result};

/// The column of `station_details` that has the time of a report.
const REPORTED: usize = 2;

/// The merge rules for NOAA's data: `stations` follows the merged rows, remembered import options
/// follow a renamed table, and `prefer` resolves conflicts in other tables.
pub fn merge_rules(prefer: Option<Side>) -> MergeRules<'static> {
    MergeRules {
        resolve: Some(&resolve),
        prefer,
        after_merge: Some(&reconcile_merge),
        is_keyed_by_table: Some(is_options_table),
        ..MergeRules::default()
    }
}

fn reconcile_merge(
    transaction: &Transaction,
    ours: &Snapshot,
    theirs: &Snapshot,
) -> daybook_store::Result<()> {
    reconcile(transaction, &[ours, theirs], &BTreeMap::new()).map_err(|error| match error {
        Error::Store(error) => error,
        other => daybook_store::Error::InvalidRequest(other.to_string()),
    })
}

/// Removes the days after `day`, as [`Transaction::rewind`] does, and shortens the stations' spans.
pub fn rewind(transaction: &Transaction, day: Day) -> Result<()> {
    transaction.rewind(day)?;
    reconcile(transaction, &[transaction.base()], &BTreeMap::new())
}

/// Undoes a revision with [`Transaction::revert`], and recomputes the stations' spans.
pub fn revert(transaction: &Transaction, revision: &Snapshot, prefer: Option<Side>) -> Result<()> {
    transaction.revert(revision, &merge_rules(prefer))?;
    reconcile(transaction, &[transaction.base(), &revision.parent()?], &BTreeMap::new())
}

/// Resolves a conflict in `stations` or `station_details`. The details come from the side with the
/// later report, and [`reconcile`] then sets the span.
fn resolve(conflict: &RowConflict) -> Option<Option<Row>> {
    let latest = match conflict.table.name() {
        STATIONS => LAST_REPORT,
        STATION_DETAILS => REPORTED,
        _ => return None,
    };
    is_noaa_reference(conflict.table).then_some(())?;
    let Some((ours, theirs)) = conflict.ours.zip(conflict.theirs) else {
        return Some(conflict.ours.or(conflict.theirs).map(<[_]>::to_vec));
    };
    let is_ours_later = (&ours[latest], ours) > (&theirs[latest], theirs);
    let (later, earlier) = if is_ours_later { (ours, theirs) } else { (theirs, ours) };
    if latest == REPORTED {
        // List entries have no timestamp, so a conflict between two stays unresolved.
        return (later[REPORTED] != Value::Null).then(|| Some(later.to_vec()));
    }
    let detail = |column: usize| match conflict.base {
        Some(base) if base[column] == later[column] => earlier[column].clone(),
        _ if later[column] == Value::Null => earlier[column].clone(),
        _ => later[column].clone(),
    };
    let span =
        [ours[FIRST_REPORT].clone().min(theirs[FIRST_REPORT].clone()), later[LAST_REPORT].clone()];
    // The user's columns follow no report, so a conflict in one stays unresolved.
    let merge_own_column = |column: usize| {
        let base = conflict.base.map_or(&Value::Null, |base| &base[column]);
        let (ours, theirs) = (&ours[column], &theirs[column]);
        if ours == base {
            Some(theirs.clone())
        } else {
            [base, ours].contains(&theirs).then(|| ours.clone())
        }
    };
    let own_values: Row =
        (LAST_REPORT + 1..ours.len()).map(merge_own_column).collect::<Option<_>>()?;
    Some(Some((0..FIRST_REPORT).map(detail).chain(span).chain(own_values).collect()))
}
