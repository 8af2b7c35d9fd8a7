//! Ranks daily values that are computed on reading: those of local days, and of derived variables.

use std::sync::Arc;

use daybook_store::{Day, KeyFilter, float_to_cell};

use super::TopQuery;
use crate::sample::{StationIndexer, StationMap, Variable, VariableReader};
use crate::{LeaderboardEntry, Result};

/// The value times -1 if the highest come first, its day, and its station index.
type Candidate = (f64, Day, u32);

fn compare(a: &Candidate, b: &Candidate) -> std::cmp::Ordering {
    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
}

/// Scans all rows of the stations in `keys`. The entries' cells are floats.
pub(super) fn scan_top_entries(
    variable: &Arc<Variable>,
    keys: KeyFilter,
    query: &TopQuery,
) -> Result<Vec<LeaderboardEntry>> {
    let indexer = StationIndexer::new(std::slice::from_ref(variable), &[]);
    let reader = VariableReader::new(variable, &indexer, &[], query.days)?.with_keys(keys);
    let (sign, round) = (if query.lowest { 1.0 } else { -1.0 }, variable.make_rounder());
    let mut best_by_station = StationMap::<Option<Candidate>>::default();
    let (mut candidates, mut cutoff) = (Vec::new(), None::<Candidate>);
    let mut capacity = query.limit.saturating_mul(2).max(1024);
    reader.for_each_day(|day, daily| {
        let candidate = (sign * (round(daily.value) + 0.0), day, daily.station_index);
        if daily.value.is_nan() || cutoff.is_some_and(|cutoff| compare(&candidate, &cutoff).is_gt())
        {
            return;
        }
        if query.per_station {
            let best = best_by_station.get_or_default(daily.station_index);
            *best = best.filter(|best| compare(best, &candidate).is_le()).or(Some(candidate));
            return;
        }
        candidates.push(candidate);
        if candidates.len() > capacity {
            // Ties with the last entry stay, since only their station ids can order them.
            let last = *candidates.select_nth_unstable_by(query.limit, compare).1;
            candidates.retain(|candidate| compare(candidate, &last).is_le());
            (cutoff, capacity) = (Some(last), capacity.max(2 * candidates.len()));
        }
    })?;
    candidates.extend(best_by_station.into_entries().filter_map(|(_, best)| best));
    let mut candidates =
        Vec::from_iter(candidates.into_iter().map(|it| (it, indexer.get_id(it.2))));
    candidates.sort_by(|a, b| compare(&a.0, &b.0).then_with(|| a.1.cmp(&b.1)));
    let to_entry = |((key, day, _), id): (Candidate, Arc<str>)| LeaderboardEntry {
        station: id.to_string(),
        day,
        cell: float_to_cell(sign * key),
        flags: Vec::new(),
    };
    Ok(candidates.into_iter().take(query.limit).map(to_entry).collect())
}
