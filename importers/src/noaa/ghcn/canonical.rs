//! Parses lines in NOAA's own layout, such as `USC00051660,18930101,PRCP,102,,,6,0800`.
//!
//! No branch depends on a field's length, which the CPU could not predict: fields are located and
//! converted a word at a time. Every byte is validated, so a short line followed by the start of
//! the next is never accepted.

use std::hint::select_unpredictable;

use daybook_store::Day;

use super::{Element, Flags, Observation};
use crate::ingest::calendar::number_to_day;
use crate::ingest::memo::Memo;
use crate::noaa::stations::StationId;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const DATE_START: usize = 12;
const VALUE_START: usize = 26;
const MAX_VALUE_LEN: usize = 5;
/// What follows the value has at most 13 bytes, and is read as one word.
const WINDOW_LEN: usize = VALUE_START + MAX_VALUE_LEN + size_of::<u128>();

/// Caches parsed dates, elements and flags.
#[derive(Default)]
pub(crate) struct CanonicalParser {
    last_date: (u64, Option<Day>),
    elements: Memo<u64, Option<Element>>,
    flags: Memo<u128, Option<Flags>>,
}

impl CanonicalParser {
    /// Returns the observation in the first line of `text`, and that line's length with its ending.
    /// It may return `None` for a valid line.
    #[inline(always)]
    pub fn parse_line(&mut self, text: &[u8]) -> Option<(Observation, usize)> {
        let line: &[u8; WINDOW_LEN] = text.first_chunk()?;
        let load_word = |start: usize| line[start..].first_chunk().copied().map(u64::from_le_bytes);

        let value_word = load_word(VALUE_START)?;
        let value_len = find_comma(value_word);
        let is_negative = value_word as u8 == b'-';
        if value_len <= usize::from(is_negative) || value_len > MAX_VALUE_LEN {
            return None;
        }
        let digit_count = value_len - usize::from(is_negative);
        let magnitude = parse_last_digits(value_word << (64 - 8 * value_len), digit_count)? as i32;

        let rest = u128::from_le_bytes(*line[VALUE_START + value_len..].first_chunk()?);
        let (suffix, suffix_len) = take_through_control_byte(rest)?;
        let flags = self.flags.get_or_compute(suffix, parse_suffix)?;

        let date = load_word(DATE_START)?;
        if date != self.last_date.0 {
            self.last_date = (date, parse_last_digits(date, 8).and_then(number_to_day));
        }
        let element_word = load_word(VALUE_START - 8)? >> 16;
        let observation = Observation {
            station: StationId::ghcn(line[..DATE_START].strip_suffix(b",")?)?,
            day: self.last_date.1?,
            element: self.elements.get_or_compute(element_word, parse_element)?,
            value: select_unpredictable(is_negative, -magnitude, magnitude),
            flags,
        };
        Some((observation, VALUE_START + value_len + suffix_len))
    }
}

/// Parses an element with the commas around it.
fn parse_element(word: u64) -> Option<Element> {
    let [b',', code @ .., b',', _, _] = word.to_le_bytes() else { return None };
    Element::new(&code)
}

/// Parses the text from the comma after the value to the line feed.
fn parse_suffix(word: u128) -> Option<Flags> {
    let bytes = word.to_le_bytes();
    let text = bytes[..memchr::memchr(b'\n', &bytes)?].trim_suffix(b"\r");
    let cells = Vec::from_iter(text.split(|&byte| byte == b','));
    let [b"", mflag, qflag, sflag, time] = cells[..] else { return None };
    let is_plain = cells.iter().all(|cell| cell.iter().all(u8::is_ascii_alphanumeric));
    Flags::from_cells([mflag, qflag, sflag], Some(time)).ok().filter(|_| is_plain)
}

/// The index of the first comma in `word`, or 8.
#[inline(always)]
fn find_comma(word: u64) -> usize {
    let zero_if_equal = word ^ (EACH_BYTE * u64::from(b','));
    // Subtracting one sets the high bit of the first zero byte, and of none before it.
    let marks = zero_if_equal.wrapping_sub(EACH_BYTE) & !zero_if_equal & (EACH_BYTE * 0x80);
    marks.trailing_zeros() as usize / 8
}

/// The bytes of `word` up to and including the first below 11, such as a line feed, and their count.
#[inline(always)]
fn take_through_control_byte(word: u128) -> Option<(u128, usize)> {
    const ONES: u128 = u128::MAX / 0xff;
    let marks = word.wrapping_sub(ONES * 11) & !word & (ONES * 0x80);
    (marks != 0).then(|| (word & (marks ^ (marks - 1)), marks.trailing_zeros() as usize / 8 + 1))
}

/// Parses the last `count` bytes of `word` as a decimal number.
#[inline(always)]
fn parse_last_digits(word: u64, count: usize) -> Option<u32> {
    let digits = (word ^ (EACH_BYTE * 0x30)) & u64::MAX << (64 - 8 * count);
    let above_nine = (digits | digits.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80);
    // Each step combines adjacent lanes: digits into pairs, pairs into fours, fours into one.
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (above_nine == 0).then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_last_digits_ignores_prefix_and_rejects_non_digits() {
        let number = |text: &[u8; 8], count| parse_last_digits(u64::from_le_bytes(*text), count);
        assert_eq!(number(b"19991231", 8), Some(19_991_231));
        assert_eq!(number(b"PRCP,102", 3), Some(102));
        for byte in (0..=255).filter(|byte: &u8| !byte.is_ascii_digit()) {
            assert_eq!(number(&[0, 0, 0, 0, 0, b'9', byte, b'9'], 3), None);
        }
    }
}
