//! Parsing and range checks for query options.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Error, Result};

pub(crate) fn check_range<T: PartialOrd + Display>(
    description: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(Error::InvalidArgument(format!("{description} must be from {min} to {max}, not {value}")))
}

/// Returns the choice that has the name `text`, ignoring case. The error lists the first name of
/// each choice.
pub(crate) fn parse_choice<T: Copy>(text: &str, choices: &[(T, &[&str])]) -> Result<T> {
    let is_match = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
    let found = choices.iter().find(|(_, names)| is_match(names));
    found.map(|&(choice, _)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(_, names)| names[0]).collect();
        Error::InvalidArgument(format!("{text:?} is not one of {}", names.join(", ")))
    })
}
