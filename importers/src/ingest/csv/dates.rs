//! Parses dates and times in the formats that spreadsheets and users write.

use daybook_store::{Day, Kind, MICROS_PER_DAY};

use super::{NumberParser, parse_digits, strip_zero_fraction};
use crate::Cause;
use crate::ingest::calendar::number_to_day;
use crate::ingest::error::quote_bytes;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTE: i64 = 60_000_000;

/// A date with an optional time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParsedDateTime {
    /// The date as written.
    pub day: Day,
    /// Microseconds from that day's start in UTC. `24:00`, or an offset from UTC, can put this
    /// outside the day.
    pub time: Option<i64>,
}

impl ParsedDateTime {
    /// Whether it has a time other than midnight UTC, which its day alone would lose.
    pub(crate) fn has_time(self) -> bool {
        self.time.is_some_and(|time| time != 0)
    }

    /// Its cell in a timestamp column, or in a date column unless it has a time.
    pub(crate) fn to_cell(self, kind: Kind) -> Option<i64> {
        match kind {
            Kind::Timestamp => Some(i64::from(self.day) * MICROS_PER_DAY + self.time.unwrap_or(0)),
            _ => (!self.has_time()).then_some(self.day.into()),
        }
    }

    /// The day in UTC and the minutes since its start, up to and including 24:00.
    pub(crate) fn day_and_minute(self) -> Option<(Day, u32)> {
        Some(match self.time?.div_euclid(MINUTE) as i32 {
            minute @ 0..=1440 => (self.day, minute as u32),
            minute => (self.day.plus(minute.div_euclid(1440)), minute.rem_euclid(1440) as u32),
        })
    }
}

/// Parses the dates of one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DateParser {
    /// The order in `01/02/2024`, if the file determines it.
    day_first: Option<bool>,
}

impl DateParser {
    /// Infers the day-month order from `cell`. Returns `None` if the cell is ambiguous or no date.
    pub(crate) fn infer(cell: &[u8]) -> Option<DateParser> {
        let [day_first, month_first] =
            [true, false].map(|first| DateParser { day_first: Some(first) });
        match (day_first.read(cell), month_first.read(cell)) {
            (Ok(_), Err(_)) => Some(day_first),
            (Err(_), Ok(_)) => Some(month_first),
            (Ok(_), Ok(_)) if cell.get(..4).and_then(parse_digits).is_some() => {
                Some(DateParser::default())
            }
            _ => None,
        }
    }

    /// Whether `cell` is a date in some order of day and month.
    pub(crate) fn is_date(cell: &[u8]) -> bool {
        [true, false].iter().any(|&first| DateParser { day_first: Some(first) }.read(cell).is_ok())
    }

    /// The date and time in `cell`. A time without a zone is UTC.
    pub fn read(self, cell: &[u8]) -> Result<ParsedDateTime, Cause> {
        let cell = strip_zero_fraction(cell);
        if let Some(parsed) = parse_compact_time(cell) {
            return Ok(parsed);
        }
        let (date, time) = match cell.iter().position(|&byte| byte == b':') {
            Some(colon) => {
                let hour =
                    cell[..colon].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
                let (date, time) = cell.split_at(colon - hour);
                (date.trim_suffix(b"T"), Some(time))
            }
            None => (cell, None),
        };
        let format_error = |problem| format!("{} {problem}", quote_bytes(cell));
        let day = self.parse_day(date).or_else(|problem| parse_numeric_day(date).ok_or(problem));
        let day = day.map_err(format_error)?;
        let time = time
            .map(|time| parse_time_of_day(time).ok_or_else(|| format_error("has no valid time")));
        Ok(ParsedDateTime { day, time: time.transpose()? })
    }

    fn parse_day(self, date: &[u8]) -> Result<Day, &'static str> {
        const NOT_A_DATE: &str = "is not a date; write dates as 2024-01-31";
        if date.trim_ascii_start().starts_with(b"-") {
            return Err("is negative; dates start at 0001-01-01");
        }
        let tokens = date.split(|byte| b" -/.,".contains(byte)).filter(|token| !token.is_empty());
        let mut tokens = tokens.skip_while(|token| find_name_index(&WEEKDAYS, token).is_some());
        let is_number = |token| parse_digits(token).is_some();
        let (year, month, day) = match [tokens.next(), tokens.next(), tokens.next(), tokens.next()]
        {
            [Some([b'#', b'#', ..]), None, ..] => {
                return Err(
                    "is what a spreadsheet shows in too narrow a column; widen it and save again",
                );
            }
            [Some(all), None, ..] if all.len() == 8 => (&all[..4], &all[4..6], &all[6..]),
            [Some(serial), _, None, _] if serial.len() == 5 && is_number(serial) => {
                return Err(
                    "looks like a spreadsheet's serial number, whose meaning differs among \
                            spreadsheets; format the column as dates like 2024-01-31 and save again",
                );
            }
            [Some(year), Some(month), Some(day), None] if year.len() == 4 && is_number(year) => {
                (year, month, day)
            }
            [Some(_), Some(_), Some(year), None] if year.len() == 2 && is_number(year) => {
                return Err("does not give the century; write dates as 2024-01-31");
            }
            [Some(first), Some(second), Some(year), None] if year.len() == 4 => {
                let day_first = match (parse_digits(first), parse_digits(second)) {
                    (None, _) => false,
                    (_, None) => true,
                    // No country writes the month first with dots.
                    _ if date.contains(&b'.') => true,
                    (Some(first), Some(second)) => match self.day_first {
                        Some(day_first) => day_first,
                        None if first == second || first.max(second) > 12 => first > 12,
                        None => {
                            return Err("may have the day or the month first, and the dates near \
                                        it do not determine the order; write dates as 2024-01-31");
                        }
                    },
                };
                if day_first { (year, second, first) } else { (year, first, second) }
            }
            _ => return Err(NOT_A_DATE),
        };
        let month = parse_digits(month).or_else(|| find_name_index(&MONTHS, month));
        let ((year, month), day) =
            parse_digits(year).zip(month).zip(parse_digits(day)).ok_or(NOT_A_DATE)?;
        Day::from_ymd(year as i32, month, day).ok_or("is not a day of the calendar")
    }
}

/// `2024013109`, with optional minutes and seconds, as in `202401310950` or `2024013109:50`.
fn parse_compact_time(cell: &[u8]) -> Option<ParsedDateTime> {
    let (date, time) = cell.split_at_checked(8).filter(|(_, time)| !time.is_empty())?;
    let day = parse_digits(date).and_then(|_| parse_numeric_day(date))?;
    let time = match *time {
        [h, hh] => [h, hh, b':', b'0', b'0', b':', b'0', b'0'],
        [h, hh, m, mm] | [h, hh, b':', m, mm] => [h, hh, b':', m, mm, b':', b'0', b'0'],
        [h, hh, m, mm, s, ss] => [h, hh, b':', m, mm, b':', s, ss],
        _ => return None,
    };
    time.chunks(3).try_for_each(|part| parse_digits(&part[..2]).map(drop))?;
    Some(ParsedDateTime { day, time: Some(parse_time_of_day(&time)?) })
}

/// `20240131`, which a spreadsheet took for a number and saved as `20,240,131` or `2.0240131E+07`.
fn parse_numeric_day(date: &[u8]) -> Option<Day> {
    let number = NumberParser::IN_CSV.parse_integer(date).ok()??;
    number_to_day(u32::try_from(number).ok().filter(|it| (10_000_000..100_000_000).contains(it))?)
}

/// The 1-based index of the name that starts with `word`, which needs at least three letters.
#[inline]
fn find_name_index(names: &[&str], token: &[u8]) -> Option<u32> {
    if token.len() < 3 || token[0].is_ascii_digit() {
        return None;
    }
    let starts = |name: &&str| {
        name.as_bytes().get(..token.len()).is_some_and(|s| s.eq_ignore_ascii_case(token))
    };
    names.iter().position(starts).map(|index| index as u32 + 1)
}

/// Microseconds from midnight UTC, of `7:05`, `07:05:09.5`, `7:05 PM` or `07:05+02:00`.
pub(crate) fn parse_time_of_day(text: &[u8]) -> Option<i64> {
    let length =
        text.iter().take_while(|byte| byte.is_ascii_digit() || b":.".contains(byte)).count();
    let mut parts = text[..length].splitn(3, |&byte| byte == b':');
    let (mut hour, minute) = (parse_digits(parts.next()?)?, parse_digits(parts.next()?)?);
    let seconds = parts.next().map_or(Some(0.0), |part| str::from_utf8(part).ok()?.parse().ok())?;
    // macOS and Java put a narrow space before AM and PM.
    let mut zone = str::from_utf8(&text[length..]).ok()?.trim().as_bytes();
    for (token, hours) in [(b"am", 0), (b"pm", 12)] {
        if zone.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(token)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + hours)?;
            zone = zone[2..].trim_ascii();
        }
    }
    let offset = match zone {
        b"" | b"Z" | b"UTC" | b"GMT" => 0,
        [sign @ (b'+' | b'-'), rest @ ..] => {
            let (hours, minutes) = rest.split_at_checked(2)?;
            // The offset of a local mean time has seconds.
            let mut parts = minutes.trim_prefix(b":").splitn(2, |&byte| byte == b':');
            let mut parse_part = || match parts.next().unwrap_or_default() {
                b"" => Some(0),
                digits => parse_digits(digits).filter(|&number| number < 60),
            };
            let minutes = parse_digits(hours).filter(|&h| h < 24)? * 60 + parse_part()?;
            i64::from(minutes * 60 + parse_part()?) * if *sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let is_valid =
        (hour < 24 && minute < 60 && seconds < 60.0) || (hour, minute, seconds) == (24, 0, 0.0);
    is_valid.then(|| {
        i64::from(hour * 60 + minute) * MINUTE - offset * 1_000_000
            + f64::round(seconds * 1e6) as i64
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(dates: DateParser, cell: &str) -> Result<(String, Option<i64>), Cause> {
        let ParsedDateTime { day, time } = dates.read(cell.as_bytes())?;
        Ok((day.to_string(), time.map(|time| time / MINUTE)))
    }

    #[test]
    fn negative_year_is_rejected() {
        for cell in ["-0043-03-15", "-0043-03-15T12:00:00Z", "-20240131"] {
            assert!(read(DateParser::default(), cell).unwrap_err().contains("is negative"));
        }
    }

    #[test]
    fn local_mean_time_keeps_its_day_and_its_seconds() {
        let parsed = DateParser::default().read(b"1890-05-02 00:00:00+00:53:28").unwrap();
        assert_eq!(
            (parsed.day.to_string(), parsed.time),
            ("1890-05-02".into(), Some(-3_208_000_000))
        );
    }

    #[test]
    fn parses_all_date_formats() {
        for cell in [
            "2024-01-31",
            "20240131",
            "20240131.0",
            "2.0240131E+07",
            "20.240.131",
            "2024/1/31",
            "31.01.2024",
            "31/01/2024",
            "1/31/2024",
            "31 Jan 2024",
            "31-JAN-2024",
            "January 31, 2024",
        ] {
            assert_eq!(
                read(DateParser::default(), cell),
                Ok(("2024-01-31".into(), None)),
                "{cell}"
            );
        }
    }

    #[test]
    fn parses_all_time_formats() {
        for (cell, minute) in [
            ("2024-01-31T13:05:00", 785),
            ("1/31/2024 1:05 PM", 785),
            ("1/31/2024 12:05:00 am", 5),
            ("2024-01-31 15:05:00+02:00", 785),
            ("2024-01-31T13:05:00.000Z", 785),
            ("2024-01-31T24:00:00", 1440),
            ("2024013113", 780),
            ("202401311305", 785),
            ("2024013113:05", 785),
            ("20240131130500", 785),
        ] {
            assert_eq!(read(DateParser::default(), cell), Ok(("2024-01-31".into(), Some(minute))));
        }
    }

    #[test]
    fn unambiguous_date_determines_day_month_order() {
        assert_eq!(DateParser::infer(b"01/02/2024"), None);
        assert_eq!(
            read(DateParser::infer(b"13/02/2024").unwrap(), "01/02/2024").unwrap().0,
            "2024-02-01"
        );
        assert_eq!(
            read(DateParser::infer(b"02/13/2024").unwrap(), "01/02/2024").unwrap().0,
            "2024-01-02"
        );
    }

    #[test]
    fn rejects_ambiguous_dates_with_cause() {
        for (cell, cause) in [
            ("01/02/2024", "the day or the month first"),
            ("1/31/24", "century"),
            ("45322.25", "serial number"),
            ("2023-02-29", "calendar"),
            ("2024-01", "not a date"),
            ("2024-01-31 25:00", "no valid time"),
            ("2024-01-31 12:00 EST", "no valid time"),
        ] {
            assert!(read(DateParser::default(), cell).unwrap_err().contains(cause), "{cell}");
        }
    }
}
