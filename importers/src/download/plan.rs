//! Turns requested and recorded subscriptions into batches of files.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use daybook_store::{Day, DayRange, Snapshot};

use super::site::{ISD_LAST_YEAR, MAX_STATIONS_BY_NAME};
use super::{
    Address, DownloadOptions, Error, Result, Subscription, UpdateOverrides, Years, sources,
    stored_coverage,
};
use crate::ingest::calendar::{day_to_year, year_to_days};
use crate::noaa::stations::StationId;
use crate::{Options, Replace, Source};

/// Everything that one operation fetches.
pub(super) struct Plan {
    pub archives: Vec<Archive>,
    /// The first year and the ISD stations of the GHCNh download to suggest.
    pub successor: Option<(i32, Vec<StationId>)>,
}

/// The subscriptions to one source at one address.
pub(super) struct Archive {
    pub source: Source,
    /// The recorded address, and then its fallbacks.
    pub addresses: Vec<Address>,
    /// The rows to remove from the `sources` table, and those to write.
    pub previous: Vec<Subscription>,
    pub current: Vec<Subscription>,
    /// Oldest first.
    pub batches: Vec<Batch>,
}

/// The days and stations of one revision.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Batch {
    pub days: DayRange,
    /// Sorted. Empty selects all stations.
    pub stations: Vec<StationId>,
}

impl Batch {
    pub fn year(&self) -> i32 {
        day_to_year(self.days.from)
    }

    pub fn years(&self) -> Years {
        Years {
            first: self.year(),
            last: (self.days.to != Day::MAX).then(|| day_to_year(self.days.to)),
        }
    }

    pub fn has_station(&self, station: StationId) -> bool {
        self.stations.is_empty() || self.stations.binary_search(&station).is_ok()
    }

    /// Whether the batch uses by-station files, which contain all years.
    pub fn uses_station_files(&self, source: Source) -> bool {
        !source.info().server.station_histories.is_empty()
            && (1..=MAX_STATIONS_BY_NAME).contains(&self.stations.len())
    }

    /// The import options for this batch, derived from those of `command`.
    pub fn derive_options(&self, command: &Options) -> Options {
        Options {
            stations: self.stations.iter().map(StationId::to_string).collect(),
            days: self.days,
            replace: Replace::BetweenReports,
            ..command.clone()
        }
    }

    pub fn split_by_year(&self, now: DateTime<Utc>) -> impl Iterator<Item = Batch> {
        let batch = |year| Batch {
            days: self.days.intersect(year_to_days(year)),
            stations: self.stations.clone(),
        };
        self.years().to_range(now).map(batch)
    }
}

pub(super) fn plan_download(subscription: &Subscription, options: &DownloadOptions) -> Plan {
    let current = vec![subscription.clone().with_resolved_address(&options.mirrors)];
    let archive = Archive::new(Vec::new(), current, Day::MAX, options);
    let is_past_end = subscription.years.last.is_none_or(|last| last > ISD_LAST_YEAR);
    let successor = (subscription.source == Source::Isd && is_past_end)
        .then(|| (ISD_LAST_YEAR, subscription.stations.clone()));
    Plan { archives: vec![archive], successor }
}

/// `adds_tables` is whether hourly tables are newly selected, which need the stored years again.
pub(super) fn plan_update(
    head: &Snapshot,
    overrides: &UpdateOverrides,
    adds_tables: bool,
    options: &DownloadOptions,
) -> Result<Plan> {
    let sources = || {
        Source::ALL.into_iter().filter(|&source| overrides.only.is_none_or(|only| only == source))
    };
    let mut previous = sources::read_subscriptions(head)?;
    previous.retain(|recorded| sources().any(|source| source == recorded.source));
    let mut current = previous.clone();
    if current.is_empty() {
        for source in sources() {
            current.extend(infer_subscriptions(source, head, adds_tables)?);
        }
    }
    let is_isd = |subscription: &Subscription| subscription.source == Source::Isd;
    let has_successor = current.iter().any(|subscription| subscription.source == Source::Ghcnh);
    let successor = (current.iter().any(is_isd) && !has_successor)
        .then(|| find_stored_successor(head))
        .transpose()?;
    if current.is_empty() {
        return Err(Error::NothingToUpdate);
    }

    // ISD is discontinued. If another archive is present, a new address is for that archive. ISD
    // files imported from disk are continued only from an explicit address.
    let is_only_isd = current.iter().all(is_isd);
    if previous.is_empty() && !(is_only_isd && overrides.address.is_some()) {
        current.retain(|subscription| !is_isd(subscription));
    }
    if let Some(address) = &overrides.address {
        let mut moved: Vec<_> =
            current.iter_mut().filter(|item| is_only_isd || !is_isd(item)).collect();
        if moved.iter().any(|item| item.source != moved[0].source) {
            return Err(Error::SeveralArchives);
        }
        moved.iter_mut().for_each(|item| item.address = Some(address.clone()));
    }
    if let Some(year) = overrides.to {
        extend_subscriptions(&mut current, year);
    }

    let mut grouped = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    let mut previous = previous.into_iter();
    for subscription in current {
        let subscription = subscription.with_resolved_address(&options.mirrors);
        let group = grouped.entry((subscription.source, subscription.address.clone())).or_default();
        group.0.extend(previous.next());
        group.1.push(subscription);
    }
    let last_day = overrides.to.map_or(Day::MAX, |year| year_to_days(year).to);
    let archives = grouped
        .into_values()
        .map(|(previous, current)| Archive::new(previous, current, last_day, options));
    Ok(Plan { archives: archives.collect(), successor })
}

/// Open-ended subscriptions to the stored stations, each from the year of its last report, or if
/// `adds_tables`, from the first year of the hourly tables.
fn infer_subscriptions(
    source: Source,
    head: &Snapshot,
    adds_tables: bool,
) -> Result<Vec<Subscription>> {
    let first_days =
        source.list_tables(head).into_iter().filter_map(|table| Some(table.span()?.from));
    let first_day = first_days.min().filter(|_| adds_tables && source != Source::GhcnDaily);
    let subscribe = |(last_year, stations): (i32, Vec<StationId>)| {
        let first = first_day.map_or(last_year, day_to_year);
        let ids: Vec<&str> = stations.iter().map(StationId::as_str).collect();
        Subscription::new(source, None, Years { first, last: None }, &ids, DayRange::ALL)
    };
    stored_coverage::list_stations_by_year(source, head)?.into_iter().map(subscribe).collect()
}

/// Extends the latest subscription of each set of stations to the end of `year`.
fn extend_subscriptions(subscriptions: &mut [Subscription], year: i32) {
    let mut latest = BTreeMap::new();
    for (index, item) in subscriptions.iter().enumerate() {
        let end = item.years.days().intersect(item.days).to;
        let known = latest.entry((item.source, item.stations.clone())).or_insert((end, index));
        *known = (end, index).max(*known);
    }
    for (_, index) in latest.into_values().filter(|&(end, _)| end < year_to_days(year).to) {
        let Subscription { years, days, .. } = &mut subscriptions[index];
        (years.last, days.to) = (years.last.map(|_| year), Day::MAX);
    }
}

fn find_stored_successor(head: &Snapshot) -> Result<(i32, Vec<StationId>)> {
    let by_year = stored_coverage::list_stations_by_year(Source::Isd, head)?;
    let first = by_year.keys().next_back().map_or(ISD_LAST_YEAR, |&year| year.min(ISD_LAST_YEAR));
    Ok((first, by_year.into_values().flatten().collect()))
}

impl Archive {
    /// `current` must not be empty, and must have a single source and address.
    fn new(
        previous: Vec<Subscription>,
        current: Vec<Subscription>,
        last_day: Day,
        &DownloadOptions { now, ref mirrors, .. }: &DownloadOptions,
    ) -> Archive {
        let source = current[0].source;
        let addresses = mirrors.list_addresses(source, current[0].address.as_ref());
        // NOAA's own ISD gets no new years.
        let last_day = if source == Source::Isd && mirrors.is_default(source, &addresses[0]) {
            last_day.min(year_to_days(ISD_LAST_YEAR).to)
        } else {
            last_day
        };
        let requested = current.iter().map(|item| {
            let days = item.years.days().intersect(item.days);
            Batch {
                days: DayRange { to: days.to.min(last_day), ..days },
                stations: item.stations.clone(),
            }
        });
        let requested = merge_batches(requested.filter(|batch| !batch.days.is_empty()));
        let split =
            requested.into_iter().flat_map(|batch| match batch.uses_station_files(source) {
                true => vec![batch],
                false => batch.split_by_year(now).collect(),
            });
        Archive { source, addresses, batches: merge_batches(split), previous, current }
    }
}

/// Merges batches with equal days, and sorts them by day.
fn merge_batches(batches: impl Iterator<Item = Batch>) -> Vec<Batch> {
    let mut merged = BTreeMap::<(Day, Day), Vec<Vec<StationId>>>::new();
    batches.for_each(|Batch { days, stations }| {
        merged.entry((days.from, days.to)).or_default().push(stations)
    });
    let union = |((from, to), lists): (_, Vec<Vec<StationId>>)| {
        let mut stations =
            if lists.iter().any(Vec::is_empty) { Vec::new() } else { lists.concat() };
        stations.sort();
        stations.dedup();
        Batch { days: DayRange { from, to }, stations }
    };
    merged.into_iter().map(union).collect()
}
