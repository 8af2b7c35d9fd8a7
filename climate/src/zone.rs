//! Time zones, and the mapping between local days and UTC hours.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::{Error, Result};

/// A zone of the IANA database, or a fixed offset from UTC.
///
/// Parses from a name such as `America/Chicago`, ignoring case, or from `UTC`, `-6`, `+05:30`,
/// `+0545` or `UTC-6`. East is positive. `local` gives each station the whole-hour offset of its
/// longitude, and UTC if it has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zone(ZoneKind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ZoneKind {
    Named(Tz),
    Fixed(FixedOffset),
    /// Readers add each station's offset to UTC.
    Local,
}

impl Zone {
    pub(crate) const UTC: Zone = Zone(ZoneKind::Fixed(FixedOffset::east_opt(0).expect("in range")));
    pub(crate) const LOCAL: Zone = Zone(ZoneKind::Local);

    /// Returns the UTC offset in seconds at `hour`, in hours since the Unix epoch.
    pub(crate) fn get_offset_seconds(self, hour: i64) -> i64 {
        let offset = match self.0 {
            ZoneKind::Local => return 0,
            ZoneKind::Fixed(offset) => offset,
            ZoneKind::Named(zone) => {
                let time = DateTime::from_timestamp(hour * 3600, 0).unwrap_or_default();
                zone.offset_from_utc_datetime(&time.naive_utc()).fix()
            }
        };
        offset.local_minus_utc().into()
    }

    /// Returns the hours by which the days of a station at `longitude` start before the zone's.
    pub(crate) fn get_station_offset(self, longitude: f64) -> i64 {
        let hours = ((longitude + 180.0).rem_euclid(360.0) / 15.0 - 12.0).round();
        if self == Zone::LOCAL { hours as i64 } else { 0 }
    }

    /// Returns the local day that contains `hour`, in days since the Unix epoch.
    fn get_local_day(self, hour: i64) -> i64 {
        (hour * 3600 + self.get_offset_seconds(hour)).div_euclid(86_400)
    }

    /// Returns the first whole UTC hour at or after the start of local `day`. It does not use local
    /// midnight, which a DST transition can skip or repeat.
    pub(crate) fn get_first_hour(self, day: i64) -> i64 {
        let mut hour = day * 24 - self.get_offset_seconds(day * 24).div_euclid(3600);
        while self.get_local_day(hour) < day {
            hour += 1;
        }
        while self.get_local_day(hour - 1) >= day {
            hour -= 1;
        }
        hour
    }

    /// The name used in notes and plots: `America/Chicago`, `UTC` or `UTC-06:00`.
    pub(crate) fn display_name(self) -> String {
        match self.0 {
            _ if self == Zone::UTC => "UTC".to_owned(),
            ZoneKind::Local => "local time (by longitude, or else UTC)".to_owned(),
            ZoneKind::Named(_) => self.to_string(),
            ZoneKind::Fixed(_) => format!("UTC{self}"),
        }
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().replace(' ', "_").to_ascii_uppercase();
        let offset = name.strip_prefix("UTC").or_else(|| name.strip_prefix("GMT")).unwrap_or(&name);
        if ["UTC", "GMT", "Z"].contains(&name.as_str()) {
            return Ok(Zone::UTC);
        }
        if name == "LOCAL" {
            return Ok(Zone::LOCAL);
        }
        if offset.starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first)) {
            let expected = "an offset from -14:00 to +14:00 with its sign, such as -6 or +05:30";
            return parse_offset(offset)
                .map(|offset| Zone(ZoneKind::Fixed(offset)))
                .ok_or_else(|| Error::InvalidArgument(format!("{text:?} is not {expected}")));
        }
        let found = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(&name));
        found
            .map(|&zone| Zone(ZoneKind::Named(zone)))
            .ok_or_else(|| make_unknown_zone_error(text, &name))
    }
}

fn make_unknown_zone_error(text: &str, uppercase_name: &str) -> Error {
    let names = || TZ_VARIANTS.iter().map(|zone| zone.name());
    // For a bare city name, suggest the zones that end with it, regardless of edit distance.
    let suffix = format!("/{uppercase_name}");
    let mut candidates: Vec<_> =
        names().filter(|name| name.to_uppercase().ends_with(&suffix)).collect();
    if candidates.is_empty() {
        candidates.extend(names());
    }
    daybook_store::Error::unknown("time zone", text, candidates).into()
}

fn parse_offset(text: &str) -> Option<FixedOffset> {
    let (sign, digits) = text.split_at_checked(1)?;
    let sign = [("+", 1), ("-", -1)].iter().find(|(symbol, _)| *symbol == sign)?.1;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "00"),
    };
    let parse_number = |digits: &str| {
        digits.parse::<u8>().ok().filter(|_| !digits.starts_with('+')).map(i32::from)
    };
    let minutes = parse_number(hours)? * 60
        + parse_number(minutes).filter(|&m| m < 60 && minutes.len() == 2)?;
    FixedOffset::east_opt(sign * minutes * 60).filter(|_| minutes <= 14 * 60)
}

impl fmt::Display for Zone {
    /// Formats the zone as Arrow does: `America/Chicago` or `-06:00`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ZoneKind::Named(zone) => zone.fmt(f),
            ZoneKind::Fixed(offset) => offset.fmt(f),
            ZoneKind::Local => f.write_str("local"),
        }
    }
}
