//! One value of one element, at one station on one day.

use std::ops::RangeInclusive;

use daybook_store::Day;

use super::Element;
use crate::Cause;
use crate::ingest::csv::{
    NumberParser, is_blank, parse_digits, parse_time_of_day, strip_zero_fraction,
};
use crate::ingest::error::quote_bytes;
use crate::noaa::stations::StationId;

/// The missing-value marker, which also pads days that are not yet reported.
pub(crate) const MISSING: i32 = -9999;
/// The value field has five characters.
pub(crate) const VALUES: RangeInclusive<i32> = -9999..=99999;

/// A row of GHCN-Daily.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    /// The station.
    pub station: StationId,
    /// The station's own reporting day.
    pub day: Day,
    /// The measured element.
    pub element: Element,
    /// As in the file, to be scaled by [`Element::scale_and_unit`]. Never -9999.
    pub value: i32,
    /// The measurement, quality and source flags, and the time.
    pub flags: Flags,
}

/// An observation's three flags and its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flags(
    /// From the low end: a byte for each flag, 0 if it is empty, and then the time.
    u64,
);

impl From<Flags> for u128 {
    #[inline]
    fn from(flags: Flags) -> u128 {
        flags.0.into()
    }
}

impl Flags {
    /// Sentinel times: the row's time is empty, or its format has no time field.
    pub(crate) const NO_TIME: u32 = 10_000;
    pub(crate) const TIME_NOT_GIVEN: u32 = 10_001;

    #[inline]
    pub(crate) fn new([mflag, qflag, sflag]: [u8; 3], time: u32) -> Flags {
        Flags(u64::from(u32::from_le_bytes([mflag, qflag, sflag, 0])) | u64::from(time) << 32)
    }

    #[inline]
    fn flag(self, index: usize) -> Option<char> {
        Some(self.0.to_le_bytes()[index]).filter(|&byte| byte != 0).map(char::from)
    }

    /// How the value was measured.
    #[inline]
    pub fn mflag(self) -> Option<char> {
        self.flag(0)
    }

    /// Which of NOAA's checks the value failed.
    #[inline]
    pub fn qflag(self) -> Option<char> {
        self.flag(1)
    }

    /// Where the value came from.
    #[inline]
    pub fn sflag(self) -> Option<char> {
        self.flag(2)
    }

    /// The time of observation, as `HHMM`.
    pub fn obs_time(self) -> Option<String> {
        let time = (self.0 >> 32) as u32;
        (time < Flags::NO_TIME).then(|| format!("{time:04}"))
    }

    /// Whether the row's format has a time field, even an empty one.
    pub(crate) fn has_time_field(self) -> bool {
        (self.0 >> 32) as u32 != Flags::TIME_NOT_GIVEN
    }

    /// Whether both can describe the same observation.
    pub(crate) fn is_compatible_with(self, other: Flags) -> bool {
        self == other
            || (self.0 as u32 == other.0 as u32
                && !(self.has_time_field() && other.has_time_field()))
    }

    /// The flags in the cells of a table; `time` is `None` if it has no such cell.
    pub(crate) fn from_cells(cells: [&[u8]; 3], time: Option<&[u8]>) -> Result<Flags, Cause> {
        let flag = |cell: &[u8]| match strip_zero_fraction(cell) {
            &[flag] if flag.is_ascii_graphic() => Ok(flag),
            _ if is_blank(cell) => Ok(0),
            _ => Err(format!("the flag {} is not one character", quote_bytes(cell))),
        };
        let time = time.map_or(Ok(Flags::TIME_NOT_GIVEN), parse_time)?;
        Ok(Flags::new([flag(cells[0])?, flag(cells[1])?, flag(cells[2])?], time))
    }
}

/// `0700`, which spreadsheets also save as `700`, `700.0` or `7:00:00 AM`; and `1,800`.
fn parse_time(cell: &[u8]) -> Result<u32, Cause> {
    let time = match strip_zero_fraction(cell) {
        _ if is_blank(cell) => Some(Flags::NO_TIME),
        // The time is local, so a value with a UTC offset is invalid.
        text if text.contains(&b':') && !text.contains(&b'+') && !text.contains(&b'-') => {
            parse_time_of_day(text)
                .map(|time| (time / 60_000_000) as u32)
                .map(|m| m / 60 * 100 + m % 60)
        }
        [first @ (b'1' | b'2'), b',' | b'.', a, b, c] => parse_digits(&[*first, *a, *b, *c]),
        text => parse_digits(text).filter(|_| text.len() <= 4),
    };
    time.ok_or_else(|| format!("the observation time {} is not like 0700", quote_bytes(cell)))
}

/// The value in the cell of a table, or [`MISSING`].
pub(crate) fn parse_value(numbers: NumberParser, cell: &[u8]) -> Result<i32, Cause> {
    let value = numbers.parse_integer(cell).map_err(|cause| match numbers.parse_float(cell) {
        Ok(_) => format!(
            "the value {cause}: NOAA's files count in tenths, so this one's units were converted"
        ),
        Err(_) => format!("the value {cause}"),
    })?;
    (value
        .map_or(Some(MISSING), |value| i32::try_from(value).ok())
        .filter(|value| VALUES.contains(value)))
    .ok_or_else(|| {
        format!("the value {} has more than the format's five characters", quote_bytes(cell))
    })
}
