//! Delimited text, as written by NOAA or saved by spreadsheets and users.
//!
//! All CSV readers use this module. A [`Layout`] is a table's separator and column names, found
//! below any title lines. It splits rows into [`Cells`], and creates the parsers for values whose
//! format varies by file: [`DateParser`] and [`NumberParser`]. An ambiguous value is rejected,
//! never guessed.
//!
//! NOAA's files are split line by line, and a user's table row by row.

mod cells;
mod dates;
mod file;
mod layout;
mod numbers;

pub use self::cells::{Cells, is_blank};
pub(crate) use self::dates::parse_time_of_day;
pub use self::dates::{DateParser, ParsedDateTime};
pub(crate) use self::file::{Header, RowSink, describe_non_text, read_table};
pub use self::layout::Layout;
pub(crate) use self::layout::normalize_column_name;
pub use self::numbers::NumberParser;
pub(crate) use self::numbers::{
    DecimalSeparators, parse_digits, parse_signed_digits, strip_zero_fraction,
};
