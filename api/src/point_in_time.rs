//! When rows became known, and what was known when.

use std::str::FromStr;

use daybook_importers::list_station_aliases;
use daybook_results::read::{Selection, TableVersions};
use daybook_store::{Day, DayRange, KeyFilter, Kind, MICROS_PER_DAY, Repository, Snapshot};

use crate::{Result, Rows, Session, Severity};

/// A date, which means its start, or a time. It is in UTC unless it has an offset.
#[derive(Clone, Copy, Debug)]
pub struct RevisionTime(i64);

impl FromStr for RevisionTime {
    type Err = daybook_store::Error;

    fn from_str(text: &str) -> Result<RevisionTime, Self::Err> {
        let start_of_day = text.parse::<Day>().map(|day| i64::from(day) * MICROS_PER_DAY);
        // Empty text would parse as NULL.
        let parse_time = || Kind::Timestamp.parse(if text.is_empty() { " " } else { text });
        start_of_day.or_else(|_| Ok(parse_time()?.cell())).map(RevisionTime)
    }
}

/// A number of hours or days, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Delay(i64);

impl FromStr for Delay {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Delay, Self::Err> {
        let units = [(['h', 'H'], MICROS_PER_DAY / 24), (['d', 'D'], MICROS_PER_DAY)];
        let delay = units.into_iter().find_map(|(suffix, unit)| {
            let count: f64 = text.trim().strip_suffix(suffix)?.trim_end().parse().ok()?;
            (count >= 0.0 && count.is_finite())
                .then_some(Delay((count * unit as f64).round() as i64))
        });
        delay.ok_or("expected a number of hours or days, such as 36h or 2d")
    }
}

impl Session {
    /// Returns the repository to import into, whose next revision is dated to `time` if given.
    pub(crate) fn get_dated_repository(&self, time: Option<RevisionTime>) -> Result<Repository> {
        let repository = self.get_writable_repository()?;
        Ok(time.map_or_else(|| repository.clone(), |time| repository.with_revision_time(time.0)))
    }

    /// Returns every version of each row, or with a `delay` the version known that long after its
    /// day.
    pub(crate) fn read_versions(
        &self,
        snapshot: &Snapshot,
        table: &str,
        days: DayRange,
        selection: &Selection,
        delay: Option<Delay>,
    ) -> Result<Rows> {
        let versions = TableVersions::load(&self.repository, snapshot, table)?;
        let mut query = versions.create_query(selection, days)?;
        for alias in list_station_aliases(&selection.stations, versions.table()) {
            query.keys = query.keys.union(&KeyFilter::of([alias.as_str()]));
        }
        let versions = versions.with_exact_decimals(days)?;
        if let Some(warning) = versions.describe_gaps().filter(|_| delay.is_none()) {
            self.context.notify(Severity::Warning, warning);
        }
        Rows::stream(move || match delay {
            Some(Delay(delay)) => versions.list_known_after(&query, delay),
            None => Ok(versions.list_versions(&query)),
        })
    }
}
