//! The version of GHCN-Daily that a server has.

use chrono::{DateTime, Timelike};
use daybook_store::Day;
use serde::{Deserialize, Serialize};

use crate::ingest::calendar::number_to_day;
use crate::ingest::csv::parse_digits;

/// A version such as `3.35-upd-2026103117`, ordered by its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ArchiveVersion {
    pub day: Day,
    pub hour: u32,
    /// The major and the minor number.
    pub release: (u32, u32),
}

impl ArchiveVersion {
    /// The first version in the text of `ghcnd-version.txt`.
    pub fn parse(text: &str) -> Option<ArchiveVersion> {
        text.split_ascii_whitespace().find_map(|word| {
            let (release, rest) = word.split_once('-')?;
            let (major, minor) = release.split_once('.')?;
            let time = rest.split_once('-')?.1.as_bytes().get(..10)?;
            Some(ArchiveVersion {
                day: parse_compact_day(&time[..8])?,
                hour: parse_digits(&time[8..])?,
                release: (major.parse().ok()?, minor.parse().ok()?),
            })
        })
    }
}

/// Parses `YYYYMMDD`.
pub(super) fn parse_compact_day(digits: &[u8]) -> Option<Day> {
    number_to_day(parse_digits(digits).filter(|_| digits.len() == 8)?)
}

/// The UTC day of a `Last-Modified` header.
pub(super) fn parse_modified_day(header: Option<&str>) -> Option<Day> {
    parse_modified_hour(header).map(|(day, _)| day)
}

/// The UTC day and hour of a `Last-Modified` header.
pub(super) fn parse_modified_hour(header: Option<&str>) -> Option<(Day, u32)> {
    let time = DateTime::parse_from_rfc2822(header?).ok()?.to_utc();
    Some((Day::from_date(time.date_naive())?, time.hour()))
}
