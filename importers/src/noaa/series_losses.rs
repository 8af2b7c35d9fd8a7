//! Removals from NOAA's tables. A series is one station's rows in one table.
//!
//! NOAA's files are sorted by day within each series, so a truncated file lacks the end of some
//! series, or all of them. A stored value is therefore deleted by default only if the input has a
//! later value of its series, before the station's next file starts.

use std::collections::BTreeMap;

use daybook_store::{Day, DayRange};
use serde::{Deserialize, Serialize};

use super::spans::{SpanQuery, find_spans_in};
use super::stations::{StationDictionary, StationId};
use super::tables::hourly;
use crate::ingest::removal::{check_share, describe_rows, reject_findings};
use crate::{Result, Summary};

/// Why a stored row loses values.
#[derive(Clone, Copy)]
pub(crate) enum LossKind {
    /// The input lacks them, and has no later value of the series on that day.
    Absent,
    /// The input lacks them, and has no later value before a file that starts on that day.
    BeforeNextFile,
    /// The input has reports for their hours, and none of the station's reports has the element.
    Blank,
}

/// What an import has deleted, by table.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SeriesLosses(BTreeMap<String, TableRecord>);

#[derive(Default, Serialize, Deserialize)]
struct TableRecord {
    /// The greatest day and the greatest station among the table's rows in the input.
    input_end: Option<(Day, StationId)>,
    /// The days of each station's losses, in any order, indexed by [`LossKind`].
    lost_days: BTreeMap<StationId, [Vec<Day>; 3]>,
}

/// The properties of a download that the policy needs.
pub(crate) struct Download<'a> {
    /// Whether the input is one text with the rows of all stations: GHCN-Daily's file by year.
    pub is_single_text: bool,
    /// Counts the stored rows of the download's stations in a year, up to a limit.
    pub count_rows: &'a dyn Fn(i32, u64) -> Result<u64>,
}

impl SeriesLosses {
    /// Records one table's edit of one day, whose last written row is that of `last_station`.
    pub fn record(
        &mut self,
        table: &str,
        day: Day,
        last_station: Option<StationId>,
        losses: impl Iterator<Item = (StationId, LossKind)>,
    ) {
        let record = self.0.entry(table.to_owned()).or_default();
        record.extend_input(last_station.map(|station| (day, station)));
        for (station, kind) in losses {
            record.lost_days.entry(station).or_default()[kind as usize].push(day);
        }
    }

    /// Adds the losses of another part of the same import.
    pub fn merge(&mut self, other: SeriesLosses) {
        for (table, theirs) in other.0 {
            let record = self.0.entry(table).or_default();
            record.extend_input(theirs.input_end);
            for (station, lists) in theirs.lost_days {
                let ours = record.lost_days.entry(station).or_default();
                ours.iter_mut().zip(lists).for_each(|(days, more)| days.extend(more));
            }
        }
    }

    /// Rejects the import if it may be truncated or partial, or if it is a download that removes
    /// over 5% of a year.
    pub fn check(
        self,
        transaction: &daybook_store::Transaction,
        dictionary: &StationDictionary,
        summary: &Summary,
        download: Option<Download>,
    ) -> Result<()> {
        let mut findings = Vec::new();
        if let Some(Download { count_rows, .. }) = &download {
            for (&year, &removed_count) in &summary.removed_by_year {
                findings.extend(check_share(removed_count, year, |limit| count_rows(year, limit))?);
            }
        }
        let is_single_text = download.as_ref().is_some_and(|download| download.is_single_text);
        for (table, TableRecord { input_end, mut lost_days }) in self.0 {
            lost_days.values_mut().flatten().for_each(|days| days.sort_unstable());
            // Among thousands of stations some series always end early. That is no sign of
            // truncation if the text continues past it, whether it is sorted by day or by station.
            // Within one day NOAA's stations are in no order, so the last day proves nothing.
            let is_followed = |day: Day, station: StationId| {
                is_single_text && input_end.is_some_and(|end| day < end.0 && station < end.1)
            };
            let mut report = |station: StationId, days: &[Day], cause: &str| {
                if let Some((&from, &to)) = days.first().zip(days.last()) {
                    let rows = describe_rows(days.len() as u64, Some(DayRange { from, to }));
                    findings
                        .push(format!("{table} of {station} would lose values in {rows}: {cause}"));
                }
            };
            let element = hourly::ELEMENTS.iter().position(|element| element.table == table);
            let (mut candidates, mut queries) = (Vec::new(), Vec::new());
            for (&station, [absent, before_next_file, blank]) in &lost_days {
                let Some(rank) = dictionary.ids.find(station.as_str()) else { continue };
                let entry = &dictionary.stations[rank];
                if element.is_some_and(|element| entry.measured >> element & 1 == 0) {
                    report(station, blank, "its reports in the input all lack this element");
                }
                report(station, before_next_file, "the input has no later value in that file");
                // The values of a later file say nothing about the end of an earlier one.
                let find_next_file = |day: Day| {
                    let mut starts = dictionary.iter_file_starts(entry, day).map(|start| start.0);
                    starts.find(|&start| start > day)
                };
                for days in absent.chunk_by(|&a, &b| find_next_file(a) == find_next_file(b)) {
                    if is_followed(days[days.len() - 1], station) {
                        continue;
                    }
                    // On these days, the series now has only the input's rows.
                    let next_file = find_next_file(days[0]);
                    let to = next_file.map_or(Day::MAX, |start| start.plus(-1));
                    let bounds = (entry.stored_hours.days())
                        .map(|stored_days| DayRange { from: days[0], to: stored_days.to.min(to) })
                        .filter(|bounds| !bounds.is_empty());
                    let station = entry.id.as_str();
                    queries.push(SpanQuery { station, bounds, known: None });
                    candidates.push((entry, days, next_file));
                }
            }
            let spans = find_spans_in(transaction, &[&table], queries)?;
            for ((entry, days, next_file), span) in candidates.into_iter().zip(spans) {
                let confirmed = days.partition_point(|&day| span.is_some_and(|span| day < span.to));
                let scope = match (next_file, entry.get_cutoff_day()) {
                    (Some(start), cutoff) if cutoff.is_none_or(|cutoff| start <= cutoff) => {
                        format!(" before the file that starts on {start}")
                    }
                    (_, Some(cutoff)) => format!(" up to {cutoff}, the last selected day"),
                    _ => String::new(),
                };
                let cause = format!("the input has no later value{scope}");
                report(entry.id, &days[confirmed..], &cause);
            }
        }
        reject_findings(&findings)
    }
}

impl TableRecord {
    fn extend_input(&mut self, end: Option<(Day, StationId)>) {
        let ends = self.input_end.into_iter().chain(end);
        self.input_end = ends.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)));
    }
}
