//! The types, deserializers and checks that several requests share.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use daybook_importers::Source;
use daybook_store::{Day, DayRange, Side};
use serde::de::{Error as _, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Term::Parameter;
use crate::message::message;
use crate::{Error, Message, Result, Text};

pub(crate) fn parse_option<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::<Text<T>>::deserialize(deserializer)?.map(|text| text.0))
}

pub(crate) fn parse_side<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Side>, D::Error> {
    match Option::<String>::deserialize(input)?.as_deref() {
        None => Ok(None),
        Some("ours") => Ok(Some(Side::Ours)),
        Some("theirs") => Ok(Some(Side::Theirs)),
        Some(other) => {
            Err(D::Error::custom(format!(r#"expected "ours" or "theirs", not {other:?}"#)))
        }
    }
}

/// A year, a month or a date.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub DayRange);

impl FromStr for Period {
    type Err = daybook_store::Error;

    fn from_str(text: &str) -> Result<Period, Self::Err> {
        DayRange::period(text).map(Period)
    }
}

impl TryFrom<String> for Period {
    type Error = daybook_store::Error;

    fn try_from(text: String) -> Result<Period, Self::Error> {
        text.parse()
    }
}

/// Returns the days from the start of `from` to the end of `to`. `None` is unbounded.
pub(crate) fn resolve_days(from: Option<Period>, to: Option<Period>) -> Result<DayRange> {
    let from = from.map_or(Day::MIN, |period| period.0.from);
    let to = to.map_or(Day::MAX, |period| period.0.to);
    if from > to {
        let (from, to) = (format!(" {from} is after "), format!(" {to}"));
        return Err(Error::usage(message![Parameter("from"), from, Parameter("to"), to]));
    }
    Ok(DayRange { from, to })
}

/// A number of bytes. Its text needs a unit, because a bare number is rarely meant as bytes.
#[derive(Clone, Copy, Debug)]
pub struct ByteSize(pub usize);

impl FromStr for ByteSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ByteSize, Self::Err> {
        const EXPECTED: &str = "expected a size with its unit, such as 500M or 8G";
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or(EXPECTED)?);
        let exponent = match unit.to_lowercase().as_str() {
            "b" => 0,
            "k" | "kb" | "kib" => 1,
            "m" | "mb" | "mib" => 2,
            "g" | "gb" | "gib" => 3,
            "t" | "tb" | "tib" => 4,
            _ => return Err(EXPECTED),
        };
        let number = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0);
        Ok(ByteSize((number.ok_or(EXPECTED)? * 1024_f64.powi(exponent)) as usize))
    }
}

/// Deserializes from a string, or from bytes that need not be UTF-8.
struct OsPath(PathBuf);

impl<'de> Deserialize<'de> for OsPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OsPath(PathBuf::new()))
    }
}

impl Visitor<'_> for OsPath {
    type Value = OsPath;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a path")
    }

    fn visit_str<E>(self, text: &str) -> Result<OsPath, E> {
        Ok(OsPath(text.into()))
    }

    #[cfg(unix)]
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<OsPath, E> {
        Ok(OsPath(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()))
    }
}

pub(crate) fn parse_path<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
    Ok(Option::<OsPath>::deserialize(input)?.map(|path| path.0))
}

pub(crate) fn parse_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(Vec::<OsPath>::deserialize(input)?.into_iter().map(|path| path.0).collect())
}

/// Returns the archive named `isd`, `ghcn` or `ghcnh`.
pub(crate) fn resolve_archive(keyword: &str) -> Result<Source> {
    let keywords = Source::ALL.map(Source::keyword);
    Source::from_keyword(keyword)
        .ok_or_else(|| daybook_store::Error::unknown("archive", keyword, keywords).into())
}

/// Parameters by name, each with whether the request sets it.
type Presence<'a> = &'a [(&'static str, bool)];

/// Fails if one of `first` and one of `second` are both set.
pub(crate) fn check_exclusive(first: Presence, second: Presence) -> Result<()> {
    let Some((first, second)) = find_set(first).zip(find_set(second)) else { return Ok(()) };
    Err(Error::usage(message![first, " cannot be used with ", second]))
}

/// Fails if one of `dependents` is set, and none of `required` is.
pub(crate) fn check_dependency(dependents: Presence, required: Presence) -> Result<()> {
    let Some(dependent) = find_set(dependents) else { return Ok(()) };
    check_required(required)
        .map_err(|_| Error::usage(message![dependent, " requires ", format_alternatives(required)]))
}

/// Fails if none of `required` is set.
pub(crate) fn check_required(required: Presence) -> Result<()> {
    let create_error = || Error::usage(message![format_alternatives(required), " is required"]);
    find_set(required).map(drop).ok_or_else(create_error)
}

/// Fails if `value` is 0.
pub(crate) fn check_positive(name: &'static str, value: Option<usize>) -> Result<Option<usize>> {
    match value {
        Some(0) => Err(Error::usage(message![Parameter(name), " must be at least 1"])),
        _ => Ok(value),
    }
}

/// Fails if a revision's `message` contains credentials, because it is stored and published.
pub(crate) fn check_message(message: Option<String>) -> Result<Option<String>> {
    if message.as_deref().is_some_and(daybook_net::contains_userinfo) {
        let error = Error::usage("the text contains an address with a user or a password");
        return Err(error.with_prefix(Parameter("message")));
    }
    Ok(message)
}

/// Fails if `location` contains credentials, unless `allow_credentials` is set and it is an
/// unambiguous HTTP URL. Any other location is printed and stored unchanged.
pub fn check_location(location: &Path, allow_credentials: bool) -> Result<()> {
    let result = match location.to_str() {
        Some(text) if allow_credentials => daybook_net::check_address(text),
        _ => daybook_net::check_no_credentials(&location.to_string_lossy()),
    };
    result.map_err(|error| Error::usage(error.to_string()))
}

fn find_set(parameters: Presence) -> Option<Message> {
    parameters.iter().find(|(_, is_set)| *is_set).map(|(name, _)| Parameter(name).into())
}

fn format_alternatives(parameters: Presence) -> Message {
    let names = parameters.iter().map(|(name, _)| Message::from(Parameter(name)));
    names.reduce(|list, name| message![list, " or ", name]).unwrap_or_default()
}
