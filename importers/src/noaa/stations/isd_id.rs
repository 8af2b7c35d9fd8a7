//! Parses ISD ids that a spreadsheet or a user has reformatted as numbers.

use super::StationId;
use crate::Cause;
use crate::ingest::error::quote_bytes;

/// How many digits a spreadsheet shows of a long number, as in `7.25301E+10`.
const SHOWN_DIGITS: usize = 6;

/// The result of parsing text as an ISD id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParsedIsdId {
    /// A complete id, also as `725300-94846`, `72,530,094,846` or `7.2530094846E+10`.
    Complete(StationId),
    /// An id without its leading zeros.
    MissingZeros(StationId),
    /// An id without its last digits.
    Rounded {
        /// Whether it is `7.25301E+10` rather than `72530100000`.
        has_exponent: bool,
    },
    /// Not an ISD id.
    Other,
}

impl ParsedIsdId {
    /// Parses `text`.
    pub fn parse(text: &[u8]) -> ParsedIsdId {
        if let Some(id) = StationId::isd(text).filter(|_| !text.ends_with(b"0000")) {
            return ParsedIsdId::Complete(id);
        }
        let Ok(text) = str::from_utf8(text) else { return ParsedIsdId::Other };
        // Users write `="01001099999"` or `'01001099999` to keep a spreadsheet from changing an id.
        let text = text.trim_start_matches(['=', '"', '\'']).trim_end_matches('"');
        let digits = match text.split_once(['e', 'E']).filter(|(start, _)| !start.is_empty()) {
            Some((mantissa, exponent)) => {
                let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
                let is_number =
                    whole.len() == 1 && mantissa.bytes().all(|b| b"0123456789.,".contains(&b));
                match exponent.parse::<usize>().ok().filter(|_| is_number) {
                    Some(len @ 8..=10) if fraction.len() < len => {
                        return ParsedIsdId::Rounded { has_exponent: true };
                    }
                    Some(len @ 8..=10) if fraction.trim_end_matches('0').len() <= len => {
                        [whole, &fraction[..len]].concat()
                    }
                    _ => return ParsedIsdId::Other,
                }
            }
            None => strip_separators(text).to_ascii_uppercase(),
        };
        // No USAF number has more than two leading zeros, so anything shorter is another kind of id.
        let lacks_zeros = (9..=10).contains(&digits.len()) && !digits.starts_with('0');
        let padded = if lacks_zeros { format!("{digits:0>11}") } else { digits.clone() };
        match StationId::isd(padded.as_bytes()) {
            None => ParsedIsdId::Other,
            // No station's WBAN number ends in four zeros.
            Some(_)
                if digits.bytes().skip(SHOWN_DIGITS).all(|digit| digit == b'0')
                    && digits.ends_with("0000") =>
            {
                ParsedIsdId::Rounded { has_exponent: false }
            }
            Some(id) if lacks_zeros => ParsedIsdId::MissingZeros(id),
            Some(id) => ParsedIsdId::Complete(id),
        }
    }

    /// The id, if it is recoverable.
    pub fn id(self) -> Option<StationId> {
        match self {
            ParsedIsdId::Complete(id) | ParsedIsdId::MissingZeros(id) => Some(id),
            ParsedIsdId::Rounded { .. } | ParsedIsdId::Other => None,
        }
    }

    /// The canonical form of `text_id` if it is an ISD id, or else `text_id` unchanged.
    pub(crate) fn normalize(text_id: &str) -> String {
        ParsedIsdId::parse(text_id.as_bytes())
            .id()
            .map_or_else(|| text_id.into(), |id| id.to_string())
    }

    /// Rejects a rounded id in an option.
    pub(crate) fn reject_rounded(text_id: &str) -> Result<(), daybook_store::Error> {
        match ParsedIsdId::parse(text_id.as_bytes()) {
            ParsedIsdId::Rounded { .. } => Err(daybook_store::Error::InvalidRequest(
                ParsedIsdId::format_rounded_error(text_id.as_bytes()),
            )),
            _ => Ok(()),
        }
    }

    /// The error message for a [`ParsedIsdId::Rounded`] id.
    pub(crate) fn format_rounded_error(text: &[u8]) -> Cause {
        format!(
            "the station {} was rounded by a spreadsheet, and its last digits are lost; \
             start again from the original, and open it with that column as text",
            quote_bytes(text)
        )
    }
}

/// Strips a zero fraction, thousands separators, or the separator between USAF and WBAN number.
fn strip_separators(text: &str) -> String {
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|suffix| text.strip_suffix(suffix));
    let groups: Vec<&str> =
        whole.unwrap_or(text).split([',', '.', '-', ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    match groups[..] {
        [usaf, wban] if wban.len() == 5 && (4..=6).contains(&usaf.len()) => groups.concat(),
        [_, ref thousands @ ..]
            if !text.contains('-') && thousands.iter().all(|group| group.len() == 3) =>
        {
            groups.concat()
        }
        _ => String::new(),
    }
}
