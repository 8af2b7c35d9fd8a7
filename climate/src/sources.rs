//! Finds the archives from which a repository has data.

use std::ops::Bound::{Included, Unbounded};

use daybook_importers::Source;
use daybook_importers::stations::STATIONS;
use daybook_store::{KeyFilter, Query, Snapshot, Table};

use crate::Result;
use crate::column_semantics::{is_ghcn, is_hourly, is_isd_id};
use crate::stations::ReferenceRows;

/// Returns each archive that has rows in `snapshot`, with the tables that it writes.
pub fn list_sources(snapshot: &Snapshot) -> Result<Vec<(Source, Vec<Table>)>> {
    let tables = Vec::from_iter(snapshot.tables().into_iter().filter(|it| it.row_count() > 0));
    let select = |is_selected: fn(&Table) -> bool| {
        Vec::from_iter(tables.iter().filter(|table| is_selected(table)).cloned())
    };
    let (daily_tables, hourly_tables) = (select(is_ghcn), select(is_hourly));
    let mut sources =
        Vec::from_iter((!daily_tables.is_empty()).then_some((Source::GhcnDaily, daily_tables)));
    let Some(largest) = hourly_tables.iter().max_by_key(|table| table.row_count()) else {
        return Ok(sources);
    };
    // The two hourly archives share tables, and GHCNh shares ids with GHCN-Daily.
    let stations = ReferenceRows::read(snapshot, STATIONS, KeyFilter::all(), [])?;
    let has_ids = |is_isd| stations.iter_rows().any(|(id, [])| is_isd_id(id) == is_isd);
    let keys = KeyFilter::range(Included("AA".into()), Unbounded);
    let has_ghcnh_rows = || -> Result<bool> {
        let query = Query { keys, columns: Some(vec![0]), ..Query::default() };
        Ok(largest.scan(&query)?.next().transpose()?.is_some())
    };
    let has_isd = has_ids(true);
    let has_ghcnh = !has_isd || (has_ids(false) && has_ghcnh_rows()?);
    sources.extend(has_isd.then(|| (Source::Isd, hourly_tables.clone())));
    sources.extend(has_ghcnh.then(|| (Source::Ghcnh, hourly_tables.clone())));
    Ok(sources)
}
