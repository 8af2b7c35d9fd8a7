//! Replaces a column's codes, and applies its factor, before its type is inferred.

use arrow_array::StringArray;
use daybook_store::Kind;

use super::unit::format_converted;
use crate::ingest::csv::NumberParser;

pub(super) struct Recoding {
    /// The parser of the file's own numbers.
    pub numbers: NumberParser,
    /// These become NULL.
    pub missing: Codes,
    /// These become 0.
    pub trace: Codes,
    /// Whole numbers are multiplied by ten to this power.
    pub exponent: i8,
}

/// Codes, which match as text or as numbers: `-999` also matches `-999.0`.
pub(super) struct Codes {
    texts: Vec<String>,
    numbers: Vec<f64>,
}

impl Codes {
    pub fn new(texts: Vec<String>) -> Codes {
        let parse = |text: &String| NumberParser::SMALL.parse_float(text.as_bytes()).ok()?;
        Codes { numbers: texts.iter().filter_map(parse).collect(), texts }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    fn contains(&self, cell: &str, parser: NumberParser) -> bool {
        let parse = || match parser.parse_simple(cell.as_bytes()) {
            Some((digits, scale)) => Some(Kind::Decimal { scale }.to_f64(digits)),
            None => parser.parse_float(cell.as_bytes()).ok()?,
        };
        self.texts.iter().any(|code| code == cell)
            || !self.numbers.is_empty() && parse().is_some_and(|it| self.numbers.contains(&it))
    }
}

impl Recoding {
    pub fn apply(&self, texts: &StringArray) -> StringArray {
        let recode = |cell| match cell {
            _ if self.missing.contains(cell, self.numbers) => None,
            _ if self.trace.contains(cell, self.numbers) => Some("0".into()),
            _ if self.exponent != 0
                && let Ok(Some(number)) = self.numbers.parse_integer(cell.trim().as_bytes()) =>
            {
                Some(format_converted(number, self.exponent).into())
            }
            _ => Some(std::borrow::Cow::Borrowed(cell)),
        };
        texts.iter().map(|cell| cell.and_then(recode)).collect()
    }
}
