//! Computes the report from a repository.

use std::ops::Bound::{Excluded, Unbounded};

use daybook_importers::ghcn::Element;
use daybook_store::{Batch, KeyFilter, Query, Ranking, Snapshot};
use rayon::prelude::*;

use super::aggregate::{MIN_TENTHS_MM, RainAggregator, RainTotals};
use super::report::{RainQuery, RainReport, RowCounts};
use crate::column_semantics::is_ghcn;
use crate::top::{RankingQuery, read_flags};
use crate::{Error, LeaderboardEntry, Result};

/// Ranks the table `prcp`, in which flagged values are already NULL. The leaderboard alone uses
/// subtree statistics; `query.include_statistics` requires a full scan.
pub fn query_repository(snapshot: &Snapshot, query: &RainQuery) -> Result<RainReport> {
    let table = snapshot.find_table(&Element::PRCP.table()).ok_or(Error::NoPrecipitationTable)?;
    if !is_ghcn(&table)
        || !table.schema().kinds().take(2).eq(Element::PRCP.schema()?.kinds().take(2))
    {
        return Err(Error::NoPrecipitationTable);
    }
    let column = 1;
    let ranking_query = RankingQuery::new(
        snapshot,
        table,
        column,
        query.days,
        query.country.as_deref(),
        &query.stations,
    )?;

    let (entries, row_counts, statistics) = if query.include_statistics {
        let (aggregator, seen_count) = aggregate_rows(&ranking_query, query.limit)?;
        let RainTotals { rainiest, kept_count, statistics } = aggregator.finish()?;
        (rainiest, Some(RowCounts { seen_count, kept_count }), Some(statistics))
    } else {
        let ranking = Ranking { column, limit: query.limit, lowest: false, per_key: false };
        (ranking_query.find_top_entries(ranking, Some(MIN_TENTHS_MM))?, None, None)
    };

    let has_multiple_stations = has_other_stations(&ranking_query, &entries)?;
    let extra_entries =
        statistics.as_ref().map_or(&[][..], |statistics| &statistics.max_by_station);
    let leaderboard = ranking_query.into_leaderboard(entries, extra_entries)?;
    Ok(RainReport {
        leaderboard,
        query: query.clone(),
        row_counts,
        statistics,
        has_multiple_stations,
    })
}

/// Aggregates the eligible rows in parallel, and returns the aggregator and the row count.
fn aggregate_rows(ranking_query: &RankingQuery, limit: usize) -> Result<(RainAggregator, u64)> {
    let make_empty = || (RainAggregator::new(limit, true), 0);
    let parts = ranking_query.table.parts(&ranking_query.scan_query)?.par_bridge();
    let partials = parts.try_fold(make_empty, |(mut aggregator, mut seen_count), part| {
        for batch in part?.read()? {
            seen_count += batch.len as u64;
            add_batch(&mut aggregator, &batch);
        }
        Ok((aggregator, seen_count))
    });
    partials.try_reduce(make_empty, |ours, theirs| Ok((ours.0.merge(theirs.0), ours.1 + theirs.1)))
}

fn add_batch(aggregator: &mut RainAggregator, batch: &Batch) {
    let (stations, values) = (&batch.rows.columns[0], &batch.rows.columns[1].values);
    for (row, day) in batch.row_days().enumerate() {
        // NULL is the minimum cell value, so it is skipped like a negative value.
        aggregator.add(
            values[row],
            day,
            || stations.text(row).unwrap_or_default(),
            || read_flags(batch, row),
        );
    }
}

/// Whether any station other than the top-ranked one has an eligible row.
fn has_other_stations(ranking_query: &RankingQuery, entries: &[LeaderboardEntry]) -> Result<bool> {
    let Some(top_station) = entries.first().map(|entry| entry.station.as_str()) else {
        return Ok(false);
    };
    if entries.iter().any(|entry| entry.station != top_station) {
        return Ok(true);
    }
    let other_keys = KeyFilter::range(Unbounded, Excluded(top_station.into()))
        .union(&KeyFilter::range(Excluded(top_station.into()), Unbounded));
    let keys = ranking_query.scan_query.keys.intersect(&other_keys);
    let query = Query { keys, columns: Some(Vec::new()), ..ranking_query.scan_query.clone() };
    Ok(ranking_query.table.scan(&query)?.next().transpose()?.is_some())
}
