//! Detects conventional missing-value codes that the user has not declared.

use std::collections::BTreeMap;

use daybook_store::{Column, Kind, NULL, Value};

use super::origin::RowOrigin;
use super::unit::format_converted;
use crate::{Remedy, Result};

/// The codes of weather archives and data loggers, and the fill values of NetCDF and CMIP.
const CODES: &str = "-99 -99.9 -99.99 -999 -999.9 -999.99 -9999 -9999.9 -9999.99 -99999 -99999.9 \
                     -999999 99.9 99.99 999 999.9 999.99 9999 9999.9 9999.99 99999 99999.9 999999 \
                     -888 -8888 -7777 -6999 -32767 -32768 32767 \
                     1e20 -1e30 9.96921e36 9.969209968386869e36";
/// In a column with one of [`AMOUNT_UNITS`], this may be a trace amount.
const TRACE_CODE: &str = "-1";
const AMOUNT_UNITS: [&str; 4] = ["mm", "cm", "in", "h"];
/// A smaller positive code is a plausible value, such as a pressure, unless others contradict it.
const MIN_IMPLAUSIBLE_CODE: f64 = 9999.0;

/// Finds the codes in one numeric column.
pub(super) struct CodeDetector {
    name: String,
    kind: Kind,
    /// Each code that the column can represent, sorted by its cell.
    codes: Vec<(i64, &'static str)>,
    /// The extreme cells of the table's latest day, for a file that has nothing but codes.
    stored_range: Option<(i64, i64)>,
}

/// What a [`CodeDetector`] has found in some rows.
#[derive(Default)]
pub(super) struct CodeStats {
    /// The smallest and largest cell that is not a code.
    range: Option<(i64, i64)>,
    /// The first line of each code, by its index in [`CodeDetector::codes`].
    first_lines: BTreeMap<usize, u64>,
}

impl CodeStats {
    /// Adds the statistics of later rows.
    pub fn merge(&mut self, later: CodeStats) {
        later.range.into_iter().flat_map(<[i64; 2]>::from).for_each(|cell| self.extend_range(cell));
        for (code, line) in later.first_lines {
            self.first_lines.entry(code).or_insert(line);
        }
    }

    #[inline]
    fn extend_range(&mut self, cell: i64) {
        let (low, high) = self.range.unwrap_or((cell, cell));
        self.range = Some((low.min(cell), high.max(cell)));
    }
}

impl CodeDetector {
    /// For a column whose values were multiplied by ten to the power of `exponent`.
    pub fn new(column: &Column, exponent: i8, stored_range: Option<(i64, i64)>) -> CodeDetector {
        let is_amount = column.unit.as_deref().is_some_and(|unit| AMOUNT_UNITS.contains(&unit));
        let parse_code = |code: &'static str| {
            let text = match exponent {
                0 => code.to_owned(),
                _ => format_converted(code.parse().ok()?, exponent),
            };
            Some((column.kind.parse(&text).ok()?.cell(), code))
        };
        let codes = CODES.split_whitespace().chain(is_amount.then_some(TRACE_CODE));
        let mut codes = Vec::from_iter(codes.filter_map(parse_code));
        codes.sort_unstable();
        CodeDetector { name: column.name.clone(), kind: column.kind, codes, stored_range }
    }

    pub fn scan_cells(&self, cells: &[i64], lines: &[u64]) -> CodeStats {
        let mut stats = CodeStats::default();
        for (&cell, &line) in cells.iter().zip(lines).filter(|(cell, _)| **cell != NULL) {
            match self.codes.binary_search_by_key(&cell, |&(cell, _)| cell) {
                Ok(code) => drop(stats.first_lines.entry(code).or_insert(line)),
                Err(_) => stats.extend_range(cell),
            }
        }
        stats
    }

    /// Rejects the first code that is far outside the column's other values.
    pub fn check(&self, stats: &CodeStats, origin: &RowOrigin) -> Result<()> {
        let found = stats.first_lines.iter().map(|(&index, &line)| (line, self.codes[index]));
        let far = found.filter(|&(_, (cell, code))| self.is_far(cell, code, stats.range));
        let Some((line, (_, code))) = far.min() else { return Ok(()) };
        let (meaning, remedy) = match code {
            TRACE_CODE => ("a trace amount", Remedy::DeclareTrace),
            _ => ("a missing value", Remedy::DeclareMissing(code)),
        };
        let mut cause = format!("in {}, {code} may be the code for {meaning}", self.name);
        if let Some(range) = stats.range {
            let [low, high] = <[i64; 2]>::from(range).map(|it| self.kind.format(&Value::from(it)));
            cause += &format!(", as the other values are from {low} to {high}");
        }
        Err(origin.reject_row(line, cause).with_remedy(remedy))
    }

    /// The margins keep real values, such as a pressure of 999 hPa or a longitude of -99.9°.
    fn is_far(&self, cell: i64, code: &str, range: Option<(i64, i64)>) -> bool {
        let value = self.kind.to_f64(cell);
        let range = range.or(self.stored_range.filter(|_| value > 0.0));
        match range.map(|(low, high)| (self.kind.to_f64(low), self.kind.to_f64(high))) {
            Some((low, _)) if code == TRACE_CODE => low >= 0.0,
            Some((low, _)) if value < 0.0 => value < 1.5 * low.min(0.0),
            Some((low, high)) => value > 2.0 * high || value < low / 2.0,
            None => value < 0.0 || code.parse().is_ok_and(|it: f64| it >= MIN_IMPLAUSIBLE_CODE),
        }
    }
}
