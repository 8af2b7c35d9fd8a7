//! Numbers, with a decimal point or a decimal comma.

use super::is_blank;
use crate::Cause;
use crate::ingest::error::quote_bytes;

/// Parses the numbers of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberParser {
    /// The role of the separator in `1.234`, and in `1,234`.
    point: SeparatorRole,
    comma: SeparatorRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SeparatorRole {
    Decimal,
    Thousands,
    Unknown,
}

/// The symbols that some cells have used unambiguously as a decimal separator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DecimalSeparators {
    point: bool,
    comma: bool,
}

impl DecimalSeparators {
    /// The decimal separator of `cell`, if it is unambiguous.
    pub fn from_cell(cell: &[u8]) -> Option<DecimalSeparators> {
        let mut separators = DecimalSeparators::default();
        separators.observe(str::from_utf8(cell).ok()?);
        (separators != DecimalSeparators::default()).then_some(separators)
    }

    #[inline]
    pub fn observe(&mut self, cell: &str) {
        if !cell.ends_with(|last: char| last.is_ascii_digit()) {
            return;
        }
        let Some((before, symbol, after)) = split_at_last_separator(cell) else { return };
        let seen = if symbol == '.' { &mut self.point } else { &mut self.comma };
        *seen = *seen
            || !(is_leading_group(before) && is_digit_group(after))
                && NumberParser::AMBIGUOUS.parse_float(cell.as_bytes()).is_ok();
    }

    pub fn union(self, other: DecimalSeparators) -> DecimalSeparators {
        DecimalSeparators { point: self.point | other.point, comma: self.comma | other.comma }
    }
}

impl NumberParser {
    pub(super) const IN_CSV: NumberParser =
        NumberParser { point: SeparatorRole::Decimal, comma: SeparatorRole::Unknown };
    pub(super) const AMBIGUOUS: NumberParser =
        NumberParser { point: SeparatorRole::Unknown, comma: SeparatorRole::Unknown };
    /// For numbers below 1,000, such as latitudes, in which any separator is decimal.
    pub const SMALL: NumberParser =
        NumberParser { point: SeparatorRole::Decimal, comma: SeparatorRole::Decimal };

    /// The parser for a column, from the separators in its own cells or else in the whole file.
    pub(crate) fn from_separators(
        column: DecimalSeparators,
        file: DecimalSeparators,
        separator: u8,
    ) -> NumberParser {
        let is_own = column != DecimalSeparators::default();
        let DecimalSeparators { point, comma } = if is_own { column } else { file };
        // Semicolons indicate a spreadsheet that may have written decimal commas.
        let may_have_decimal_comma = is_own || separator == b';';
        match (point, comma) {
            (true, false) => {
                NumberParser { point: SeparatorRole::Decimal, comma: SeparatorRole::Thousands }
            }
            (false, true) if may_have_decimal_comma => {
                NumberParser { point: SeparatorRole::Thousands, comma: SeparatorRole::Decimal }
            }
            (false, true) => NumberParser::AMBIGUOUS,
            _ if may_have_decimal_comma => NumberParser::AMBIGUOUS,
            _ => NumberParser::IN_CSV,
        }
    }

    /// A finite number, or `None` for a blank cell.
    pub fn parse_float(self, cell: &[u8]) -> Result<Option<f64>, Cause> {
        if is_blank(cell) {
            return Ok(None);
        }
        match self.normalize_text(cell)?.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Some(number)),
            _ => Err(format_number_error(cell)),
        }
    }

    /// An integer, also if written as `12.0`, or `None` for a blank cell.
    pub fn parse_integer(self, cell: &[u8]) -> Result<Option<i64>, Cause> {
        if let Some(number) = parse_signed_digits(cell) {
            return Ok(Some(number.into()));
        }
        let Some(number) = self.parse_float(cell)? else { return Ok(None) };
        match self.normalize_text(cell)?.parse() {
            Ok(exact) => Ok(Some(exact)),
            Err(_) if number.fract() == 0.0 && number.abs() < 9e15 => Ok(Some(number as i64)),
            Err(_) => Err(format!("{} is not a whole number", quote_bytes(cell))),
        }
    }

    /// The cell with an ASCII minus, a decimal point and no thousands separators. The result is not
    /// validated as a number.
    pub fn normalize_text(self, cell: &[u8]) -> Result<String, Cause> {
        let text =
            str::from_utf8(cell).map_err(|_| format_number_error(cell))?.trim().replace('−', "-");
        let (whole, fraction) = match self.find_decimal_separator(&text)? {
            Some(symbol) => {
                text.rsplit_once(symbol).map(|(w, f)| (w, Some(f))).unwrap_or((&text, None))
            }
            None => (text.as_str(), None),
        };
        let mut groups = whole.split([',', '.', ' ', '\u{a0}', '\u{202f}', '\'']);
        let mut plain = groups.next().unwrap_or_default().to_owned();
        let may_be_grouped = is_leading_group(&plain);
        for group in groups {
            if !may_be_grouped || !is_digit_group(group) {
                return Err(format_number_error(cell));
            }
            plain.push_str(group);
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        Ok(plain)
    }

    /// The digits of a number like `-12.50` as one integer, and its decimal count. This fast path
    /// handles nearly all cells without [`NumberParser::normalize_text`].
    #[inline]
    pub(crate) fn parse_simple(self, cell: &[u8]) -> Option<(i64, u8)> {
        let (sign, text) = cell.strip_prefix(b"-").map_or((1, cell), |text| (-1, text));
        let (mut number, mut point) = (0_i64, None);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' if at < 18 => number = number * 10 + i64::from(byte - b'0'),
                b'.' if point.is_none() && at > 0 => point = Some(at),
                _ => return None,
            }
        }
        let last = text.len().checked_sub(1)?;
        let decimals = last - point.unwrap_or(last);
        (decimals != 3 || self.point == SeparatorRole::Decimal)
            .then_some((sign * number, decimals as u8))
    }

    fn find_decimal_separator(self, text: &str) -> Result<Option<char>, Cause> {
        let Some((before, symbol, after)) = split_at_last_separator(text) else { return Ok(None) };
        if !is_leading_group(before) || !is_digit_group(after) {
            return Ok(Some(symbol));
        }
        match if symbol == '.' { self.point } else { self.comma } {
            SeparatorRole::Decimal => Ok(Some(symbol)),
            SeparatorRole::Thousands => Ok(None),
            SeparatorRole::Unknown => Err(format!(
                "{text:?} may mean {before}{after} or a number with three decimals; \
                 save the file with commas between cells, decimal points and no thousands separators"
            )),
        }
    }
}

/// Splits at the last point or comma, if that symbol occurs only once.
#[inline]
fn split_at_last_separator(text: &str) -> Option<(&str, char, &str)> {
    let at = text.bytes().rposition(|byte| byte == b'.' || byte == b',')?;
    let (before, symbol) = (&text[..at], text.as_bytes()[at]);
    (!before.bytes().any(|byte| byte == symbol)).then(|| (before, symbol.into(), &text[at + 1..]))
}

fn format_number_error(cell: &[u8]) -> Cause {
    format!("{} is not a number", quote_bytes(cell))
}

fn is_leading_group(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    unsigned.len() <= 3 && !unsigned.starts_with('0') && parse_digits(unsigned.as_bytes()).is_some()
}

fn is_digit_group(group: &str) -> bool {
    group.len() == 3 && parse_digits(group.as_bytes()).is_some()
}

/// One to nine digits, and nothing else.
#[inline(always)]
pub(crate) fn parse_digits(text: &[u8]) -> Option<u32> {
    let mut is_valid = (1..=9).contains(&text.len());
    let number = text.iter().fold(0u32, |number, byte| {
        is_valid &= byte.is_ascii_digit();
        number.wrapping_mul(10).wrapping_add(u32::from(byte & 0xf))
    });
    is_valid.then_some(number)
}

/// [`parse_digits`] after an optional sign.
#[inline(always)]
pub(crate) fn parse_signed_digits(text: &[u8]) -> Option<i32> {
    match text {
        [b'-', rest @ ..] => parse_digits(rest).map(|number| -(number as i32)),
        [b'+', rest @ ..] | rest => parse_digits(rest).map(|number| number as i32),
    }
}

/// Strips the `.0` that a code gets when it is saved as a number, as in `700.0`.
pub(crate) fn strip_zero_fraction(cell: &[u8]) -> &[u8] {
    let whole = cell.strip_suffix(b".0").or_else(|| cell.strip_suffix(b",0"));
    whole.filter(|whole| whole.iter().all(u8::is_ascii_digit)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_unambiguous_numbers_without_known_separator() {
        for (cell, number) in [
            ("12,5", 12.5),
            ("−0.125", -0.125),
            ("1.234,5", 1234.5),
            ("1,234.5", 1234.5),
            ("1\u{a0}234,5", 1234.5),
            ("1,234,567", 1234567.0),
            ("7.09E+01", 70.9),
            ("+070.933", 70.933),
        ] {
            assert_eq!(
                NumberParser::AMBIGUOUS.parse_float(cell.as_bytes()),
                Ok(Some(number)),
                "{cell}"
            );
        }
    }

    #[test]
    fn separator_before_three_digits_follows_file_convention() {
        assert!(
            NumberParser::AMBIGUOUS.parse_float(b"1.234").unwrap_err().contains("may mean 1234")
        );
        assert!(NumberParser::IN_CSV.parse_integer(b"1,000").is_err());
        let continental = NumberParser::from_separators(
            DecimalSeparators::from_cell(b"12,5").unwrap(),
            DecimalSeparators::default(),
            b';',
        );
        assert_eq!(continental.parse_float(b"1.234"), Ok(Some(1234.0)));
        assert_eq!(continental.parse_float(b"1,234"), Ok(Some(1.234)));
        assert_eq!(DecimalSeparators::from_cell(b"1,234"), None);
    }

    #[test]
    fn rejects_non_numeric_text() {
        for cell in ["inf", "1.2.3", "about 5", "(5)", "5-", "1 2", "#DIV/0!", "-"] {
            assert!(NumberParser::IN_CSV.parse_float(cell.as_bytes()).is_err(), "{cell}");
        }
        assert!(NumberParser::IN_CSV.parse_integer(b"32.4").is_err());
        assert_eq!(NumberParser::IN_CSV.parse_integer(b"324.0"), Ok(Some(324)));
    }
}
