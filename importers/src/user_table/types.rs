//! Infers the type of a text column, and parses its values.

use std::ops::ControlFlow;

use arrow_array::Array;
use daybook_store::{Day, Kind, NULL, Value, float_to_cell};

use super::convert::{convert_cells, convert_date_times};
use super::frame::{Field, Frame, RowId, iter_texts};
use crate::ingest::csv::{DateParser, NumberParser, ParsedDateTime, is_blank};
use crate::ingest::error::quote_bytes;
use crate::{Cause, Result};

/// Numbers with more decimals than this are assumed to be computed, and are stored as floats.
pub(super) const MAX_DECIMALS: i8 = 9;

/// A float cannot represent every integer from this magnitude on.
const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether a key that parses as a number, such as `1E1`, `+5` or `inf`, is a name instead.
fn is_code(number: &str) -> bool {
    number == "-0" || number.contains(|c: char| c == '+' || c.is_ascii_alphabetic())
}

/// Detects keys such as `1.10` beside `1.9`, which are numbered items and not decimals.
#[derive(Default)]
struct DecimalKeys {
    first_trailing_zero: Option<(RowId, String)>,
    /// A bit for each number of decimals that occurs.
    scales: u32,
}

impl DecimalKeys {
    fn observe(&mut self, row: RowId, cell: &str, kind: Kind) {
        let Kind::Decimal { scale } = kind else { return };
        self.scales |= 1 << scale;
        if scale > 1 && cell.ends_with('0') {
            self.first_trailing_zero.get_or_insert_with(|| (row, cell.to_owned()));
        }
    }

    fn into_significant_zero(self) -> Option<(RowId, String)> {
        self.first_trailing_zero.filter(|_| self.scales.count_ones() > 1)
    }
}

impl Field {
    /// The narrowest type of all values, with a note if a minority of them forces it to be text.
    pub fn infer_type(&self, frame: &Frame, is_key: bool) -> Result<(Kind, Option<String>)> {
        // Station ids are text everywhere, so that they can be matched.
        if is_key && self.name == "station" {
            return Ok((Kind::Text, None));
        }
        if let Some(kind) = self.declared {
            return Ok((kind, None));
        }
        // In a key, NA is more likely Namibia than null.
        let is_filled =
            |cell: &str| if is_key { !cell.is_empty() } else { !is_blank(cell.as_bytes()) };
        let (mut kind, mut first_text, mut ambiguity) = (None::<Kind>, None, None);
        let (mut texts, mut others) = (0_usize, 0);
        let (mut largest, mut first_long_integer) = (0_f64, None);
        let mut decimal_keys = DecimalKeys::default();
        frame.for_each_cell(self, |row, cell| {
            let cell = cell.trim();
            let infer_kind = || match self.infer_kind(cell)? {
                (kind, _) if is_key && kind.is_number() && is_code(cell) => Ok((Kind::Text, 0.0)),
                inferred => Ok::<_, Cause>(inferred),
            };
            match is_filled(cell).then(infer_kind) {
                None => {}
                Some(Ok((Kind::Text, _))) => {
                    texts += 1;
                    first_text.get_or_insert_with(|| (row, cell.to_owned()));
                }
                Some(Ok((own, size))) => {
                    (others, largest) = (others + 1, largest.max(size));
                    if own == Kind::Integer && size >= MAX_EXACT_INTEGER {
                        first_long_integer.get_or_insert_with(|| (row, cell.to_owned()));
                    }
                    if is_key {
                        decimal_keys.observe(row, cell, own);
                    }
                    kind = Some(match (kind.unwrap_or(own), own) {
                        (Kind::Date, Kind::Timestamp) | (Kind::Timestamp, Kind::Date) => {
                            Kind::Timestamp
                        }
                        (kind, own) => kind.widened(own),
                    });
                }
                Some(Err(cause)) => ambiguity = ambiguity.take().or(Some((row, cause))),
            }
            if texts > others + 1000 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        // An empty column gets the narrowest type. Large numbers may overflow a decimal.
        let kind = match kind.unwrap_or(Kind::Integer) {
            kind @ Kind::Decimal { .. } if largest >= 1e9 && !self.fits(frame, kind)? => {
                Kind::Float
            }
            kind => kind,
        };
        let rounded = first_long_integer.filter(|_| kind == Kind::Float);
        match (first_text.or(rounded).or(decimal_keys.into_significant_zero()), ambiguity) {
            (Some((row, cell)), _) => {
                let is_id = is_key && cell.bytes().all(|byte| byte.is_ascii_digit());
                let (name, row_name, cell) =
                    (&self.name, frame.format_row_name(row)?, quote_bytes(cell.as_bytes()));
                let note = format!("{name} is text, because {row_name} has {cell}");
                Ok((Kind::Text, (others >= texts && !is_id).then_some(note)))
            }
            (None, Some((row, cause))) => Err(frame.reject(format!(
                "{}: in {}, {cause}",
                frame.format_row_name(row)?,
                self.name
            ))),
            (None, None) => Ok((kind, None)),
        }
    }

    /// The narrowest type of `cell` and its magnitude. Fails if the cell is ambiguous.
    fn infer_kind(&self, cell: &str) -> Result<(Kind, f64), Cause> {
        let by_decimals = |decimals| match decimals {
            0 => Kind::Integer,
            scale if scale <= MAX_DECIMALS as usize => Kind::Decimal { scale: scale as u8 },
            _ => Kind::Float,
        };
        let bytes = cell.as_bytes();
        if let Some((digits, decimals)) = self.numbers.parse_simple(bytes)
            && (decimals > 0 || !cell.trim_start_matches('-').starts_with('0') || cell == "0")
        {
            let size = Kind::Decimal { scale: decimals }.to_f64(digits.abs());
            return Ok((by_decimals(decimals.into()), size));
        }
        let Ok(Some(number)) = NumberParser::SMALL.parse_float(bytes) else {
            return Ok((self.infer_non_numeric_kind(cell)?, 0.0));
        };
        let plain = self.numbers.normalize_text(bytes)?;
        let digits = plain.trim_start_matches(['+', '-']);
        let kind = match digits.split_once('.').map(|(_, fraction)| fraction.len()) {
            // A code such as 007, or a long serial number, must be stored verbatim.
            None if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) => Kind::Text,
            _ if digits.contains(['e', 'E']) => Kind::Float,
            None if Kind::Integer.parse(&plain).is_err() => Kind::Text,
            decimals => by_decimals(decimals.unwrap_or(0)),
        };
        Ok((kind, number.abs()))
    }

    fn infer_non_numeric_kind(&self, cell: &str) -> Result<Kind, Cause> {
        let bytes = cell.as_bytes();
        Ok(match self.dates.read(bytes) {
            Ok(ParsedDateTime { time: None, .. }) => Kind::Date,
            Ok(_) => Kind::Timestamp,
            Err(_) if Kind::Boolean.parse(cell).is_ok() => Kind::Boolean,
            Err(_) if cell.trim_start_matches('-').eq_ignore_ascii_case("inf") => Kind::Float,
            Err(cause) if DateParser::is_date(bytes) => return Err(cause),
            Err(_) => Kind::Text,
        })
    }

    /// Whether it has a value such as `007`, which a column of `kind` would store as 7.
    pub fn would_lose_zeros(&self, frame: &Frame, kind: Kind) -> Result<bool> {
        let is_code = |cell: &str| {
            let cell = cell.trim_start_matches(['+', '-']);
            cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|b| b.is_ascii_digit())
        };
        let has_code =
            |_, array: &dyn Array| Ok(iter_texts(&frame.format_column(array)?).any(is_code));
        let is_text = self.declared.is_none_or(|declared| declared == Kind::Text);
        Ok(kind == Kind::Integer && is_text && frame.any_chunk(self, has_code)?)
    }

    /// The first key such as `1E1` that an integer column would store as a number.
    pub fn find_key_with_exponent(&self, frame: &Frame) -> Result<Option<(RowId, String)>> {
        let mut found = None;
        if self.declared.is_none_or(|declared| declared == Kind::Text) {
            frame.for_each_cell(self, |row, cell| {
                if cell.contains(['e', 'E']) && cell.parse::<f64>().is_ok() {
                    found = Some((row, quote_bytes(cell.as_bytes())));
                    return ControlFlow::Break(());
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(found)
    }

    /// Whether a column of `kind` can store all its values.
    pub fn fits(&self, frame: &Frame, kind: Kind) -> Result<bool> {
        let has_error = |_, array: &dyn Array| {
            let mut has_error = false;
            self.read_cells(frame, array, kind, |_, _| has_error = true).map(|_| has_error)
        };
        Ok(kind == Kind::Text || !frame.any_chunk(self, has_error)?)
    }

    /// Whether any of its dates has a time of day.
    pub fn has_times(&self, frame: &Frame) -> Result<bool> {
        let has_time = |cell: &str| {
            (cell.contains(':') || cell.len() >= 10 && !cell.contains(['-', '/', ' ']))
                && self.dates.read(cell.as_bytes()).is_ok_and(ParsedDateTime::has_time)
        };
        frame.any_chunk(self, |_, array| match convert_date_times(array) {
            Some(values) => Ok(values.into_iter().flatten().any(ParsedDateTime::has_time)),
            None => Ok(iter_texts(&frame.format_column(array)?).any(has_time)),
        })
    }

    /// The cells of `array` in a column of `kind`, which is not text. An invalid value becomes NULL,
    /// and `on_error` gets its row.
    pub fn read_cells(
        &self,
        frame: &Frame,
        array: &dyn Array,
        kind: Kind,
        mut on_error: impl FnMut(usize, Cause),
    ) -> Result<Vec<i64>> {
        if let Some(cells) = convert_cells(array, kind) {
            return Ok(cells);
        }
        let parse = |(row, cell)| {
            let value = self.parse_value(cell, kind).map_err(|cause| on_error(row, cause));
            value.map_or(NULL, |value| value.cell())
        };
        Ok(iter_texts(&frame.format_column(array)?).enumerate().map(parse).collect())
    }

    /// The day of each row of `array`. `on_error` gets the rows that have none.
    pub fn read_days(
        &self,
        frame: &Frame,
        array: &dyn Array,
        mut on_error: impl FnMut(usize, Cause),
    ) -> Result<Vec<Option<Day>>> {
        if let Some(values) = convert_date_times(array).filter(|_| array.null_count() == 0) {
            return Ok(values.into_iter().map(|value| Some(value?.day)).collect());
        }
        let (texts, mut last) = (frame.format_column(array)?, ("", None));
        let parse = |(row, cell)| {
            if last.0 != cell || last.1.is_none() {
                last = (cell, self.parse_day(cell).map_err(|cause| on_error(row, cause)).ok());
            }
            last.1
        };
        Ok(iter_texts(&texts).enumerate().map(parse).collect())
    }

    /// Parses `cell` as a row's day.
    pub fn parse_day(&self, cell: &str) -> Result<Day, Cause> {
        match cell.trim() {
            "" => Err(format!("the {} is empty", self.name)),
            cell => Ok(self.dates.read(cell.as_bytes())?.day),
        }
    }

    /// Parses `cell` as a value of `kind`, without rounding.
    pub fn parse_value<'a>(&self, cell: &'a str, kind: Kind) -> Result<Value<'a>, Cause> {
        let cell = if kind == Kind::Text { cell } else { cell.trim() };
        let bytes = cell.as_bytes();
        let parse = |text: &str| kind.parse(text).map_err(|error| error.to_string());
        match kind {
            Kind::Text => Ok(Some(cell).filter(|cell| !cell.is_empty()).into()),
            _ if is_blank(bytes) => Ok(Value::Null),
            Kind::Boolean if ["0", "1"].contains(&cell) => Ok(i64::from(cell == "1").into()),
            Kind::Boolean => parse(cell),
            Kind::Date | Kind::Timestamp => match self.dates.read(bytes)?.to_cell(kind) {
                Some(cell) => Ok(cell.into()),
                None => Err(format!("{} has a time of day", quote_bytes(bytes))),
            },
            Kind::Integer | Kind::Decimal { .. } | Kind::Float => {
                if let Some(cell) = self.parse_simple_cell(bytes, kind) {
                    return Ok(cell.into());
                }
                let plain = self.numbers.normalize_text(bytes)?;
                // A float prints without an exponent, and 38.600000000000001 as 38.6.
                let is_exact = |number: &f64| plain.contains(['e', 'E']) || number.abs() < 1e12;
                let parse_as_float = || plain.parse::<f64>().ok().filter(is_exact);
                parse(&plain).or_else(|cause| {
                    parse_as_float().and_then(|n| parse(&n.to_string()).ok()).ok_or(cause)
                })
            }
        }
    }

    #[inline]
    fn parse_simple_cell(&self, cell: &[u8], kind: Kind) -> Option<i64> {
        let (digits, decimals) = self.numbers.parse_simple(cell)?;
        match kind.scale() {
            Some(scale) => digits.checked_mul(10_i64.pow(scale.checked_sub(decimals)?.into())),
            None => str::from_utf8(cell).ok()?.parse().ok().map(float_to_cell),
        }
    }
}
