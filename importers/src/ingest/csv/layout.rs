//! Finds a table's header and separator, and its columns by name.

use super::{Cells, DateParser, DecimalSeparators, NumberParser};
use crate::Cause;
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{BYTE_ORDER_MARK, MAX_LINE_BYTES, decode_text, lines};

/// The maximum number of columns.
const MAX_COLUMNS: usize = 4096;
/// The number of lines searched for a header, not counting those that start with `#`.
pub(super) const MAX_TITLE_LINES: usize = 100;
/// The same, with those.
const MAX_PREAMBLE_LINES: usize = 1000;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// A table's separator and column names.
#[derive(Clone, Debug)]
pub struct Layout {
    separator: u8,
    names: Vec<String>,
    /// The names in lower case, with only their letters and digits.
    keys: Vec<String>,
    /// The offsets of the header's line, and of the line after it.
    header: usize,
    body: usize,
}

impl Layout {
    /// Every interpretation of one of the first lines of `head` as a header, from the top down. A
    /// reader uses the first that has its columns.
    pub fn candidates(head: &[u8]) -> impl Iterator<Item = Layout> {
        iter_preamble(head).filter(|(_, line)| line.len() <= MAX_LINE_BYTES).flat_map(
            move |(header, line)| {
                let after = header + line.len();
                let body =
                    memchr::memchr(b'\n', &head[after..]).map_or(head.len(), |at| after + at + 1);
                let is_likely = |separator: &u8| *separator == b',' || line.contains(separator);
                SEPARATORS.into_iter().filter(is_likely).map(move |separator| {
                    let mut cells = Cells::default();
                    cells.split(line, separator);
                    let names = cells.iter().take(MAX_COLUMNS + 1).map(decode_text);
                    Layout::new(separator, names.map(String::from).collect(), header, body)
                })
            },
        )
    }

    fn new(separator: u8, names: Vec<String>, header: usize, body: usize) -> Layout {
        let keys = names.iter().map(|name| normalize_column_name(name)).collect();
        Layout { separator, names, keys, header, body }
    }

    /// The layout of a table without a header, of which this candidate's line is a row. Its first
    /// columns are called `names`.
    pub fn without_header(&self, head: &[u8], names: &[&str]) -> Layout {
        let name = |column| names.get(column).map_or_else(String::new, |&name| String::from(name));
        // A malformed row above the first valid one must be reported, not skipped as a title.
        let above = lines(&head[..self.header]).find(|(_, line)| resembles_data(line));
        let body = above.map_or(self.header, |(start, _)| start);
        Layout::new(self.separator, (0..self.names.len()).map(name).collect(), body, body)
    }

    /// The layout of a table whose columns are `names`, and whose first line is a row or has those
    /// names. That line's separator is the one that comes closest to their number.
    pub(super) fn from_names(head: &[u8], names: &[String]) -> Layout {
        let candidates =
            Layout::candidates(head.trim_ascii_start()).take_while(|it| it.header == 0);
        let first = candidates.min_by_key(|layout| layout.names.len().abs_diff(names.len()));
        let mut layout =
            Layout::new(first.as_ref().map_or(b',', |it| it.separator), names.into(), 0, 0);
        if let Some(first) = first.filter(|first| first.keys == layout.keys) {
            layout.body = head.len() - head.trim_ascii_start().len() + first.body;
        }
        layout
    }

    /// Whether `head` starts with this header exactly as Daybook's CSV writer would write it.
    pub(super) fn is_export(&self, head: &[u8]) -> bool {
        let is_plain = |c: char| c == '_' || c == ',' || c.is_alphanumeric() && !c.is_uppercase();
        let line = head[..self.body].strip_suffix(b"\n").map(decode_text);
        line.is_some_and(|line| line.chars().all(is_plain))
    }

    /// The byte between cells.
    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// The column names, as written.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The offset of the first row in the head. Fails if there are too many columns.
    pub fn get_body_offset(&self) -> Result<usize, Cause> {
        if self.names.len() > MAX_COLUMNS {
            return Err(format!("the table has over {MAX_COLUMNS} columns"));
        }
        Ok(self.body)
    }

    /// Whether a column has one of these names, in any letter case, spacing and punctuation.
    pub fn has_column(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.keys.contains(&normalize_column_name(name)))
    }

    /// The column with the first of `names` that occurs. Two of that name are an error.
    pub fn find_column(&self, names: &[&str]) -> Result<Option<usize>, Cause> {
        for name in names {
            let requested = normalize_column_name(name);
            let mut found = (0..self.keys.len()).filter(|&column| self.keys[column] == requested);
            match (found.next(), found.next()) {
                (None, _) => {}
                (first, None) => return Ok(first),
                (Some(first), Some(second)) => {
                    let (first, second) = (first + 1, second + 1);
                    return Err(format!("columns {first} and {second} are both called {name}"));
                }
            }
        }
        Ok(None)
    }

    /// Like [`Layout::find_column`], but fails if the column is absent.
    pub fn require_column(&self, names: &[&str]) -> Result<usize, Cause> {
        self.find_column(names)?.ok_or_else(|| format!("the table has no column {}", names[0]))
    }

    /// Splits `row` into `cells`, and returns whether it has data. A row of empty cells has none,
    /// nor has a repeated header in concatenated files.
    pub fn split(&self, row: &[u8], cells: &mut Cells) -> Result<bool, Cause> {
        if !cells.split(strip_bom(row), self.separator) {
            return Err(
                "a quote is not closed: the line is truncated, or a cell contains a line break"
                    .into(),
            );
        }
        self.check(cells)
    }

    /// The part of [`Layout::split`] that follows the splitting.
    #[inline]
    pub(super) fn check(&self, cells: &Cells) -> Result<bool, Cause> {
        let is_name = |(cell, name): (&[u8], &String)| cell.eq_ignore_ascii_case(name.as_bytes());
        let is_header = || cells.iter().zip(&self.names).all(is_name);
        if cells.iter().all(<[u8]>::is_empty) || (self.header < self.body && is_header()) {
            return Ok(false);
        }
        let min_count =
            self.keys.iter().rposition(|key| !key.is_empty()).map_or(0, |last| last + 1);
        let has_extra = cells.iter().skip(self.names.len()).any(|cell| !cell.is_empty());
        if cells.count() < min_count || has_extra {
            let (found, expected) = (cells.count(), self.names.len());
            let hint =
                if has_extra { "; a cell that contains the separator needs quotes" } else { "" };
            return Err(format!(
                "the table has {expected} columns, but this line has {found} and begins {}{hint}",
                quote_bytes(cells.get(0))
            ));
        }
        Ok(true)
    }

    /// The parser for a date column. The rows in `head` determine the day-month order.
    pub fn create_date_parser(&self, head: &[u8], column: usize) -> DateParser {
        self.sample(head, &[column], DateParser::infer).unwrap_or_default()
    }

    /// The parser for numeric columns. The rows in `head` determine the decimal separator.
    pub fn create_number_parser(&self, head: &[u8], columns: &[usize]) -> NumberParser {
        // Skip the sampling for comma-separated files, such as NOAA's own.
        let separators = (self.separator != b',')
            .then(|| self.sample(head, columns, DecimalSeparators::from_cell));
        NumberParser::from_separators(
            separators.flatten().unwrap_or_default(),
            DecimalSeparators::default(),
            self.separator,
        )
    }

    /// The first result that `infer` returns for a cell in `columns`.
    fn sample<T>(
        &self,
        head: &[u8],
        columns: &[usize],
        infer: fn(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let mut cells = Cells::default();
        lines(&head[self.body..]).find_map(|(_, line)| {
            cells.split(line, self.separator);
            columns.iter().find_map(|&column| infer(cells.get(column)))
        })
    }
}

/// The lines of `head` that may be a header, each with its offset.
pub(super) fn iter_preamble(head: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut title_count = 0;
    lines(head).take(MAX_PREAMBLE_LINES).take_while(move |(_, line)| {
        title_count += usize::from(!line.starts_with(b"#"));
        title_count <= MAX_TITLE_LINES
    })
}

/// Concatenated files keep their byte-order marks.
#[inline]
pub(super) fn strip_bom(row: &[u8]) -> &[u8] {
    row.trim_prefix(BYTE_ORDER_MARK)
}

/// Removes letter case, spacing and punctuation, except between two digits: `PM1.0` is not `PM10`.
pub(crate) fn normalize_column_name(name: &str) -> String {
    let mut key = String::new();
    for word in name.split(|c: char| !c.is_alphanumeric()) {
        if key.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            key.push('_');
        }
        key.extend(word.chars().flat_map(char::to_lowercase));
    }
    key
}

/// Whether a line has the digits of an id and a date, which a title seldom has.
fn resembles_data(line: &[u8]) -> bool {
    let runs = || line.split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len);
    runs().sum::<usize>() >= 12 && runs().any(|length| length >= 5)
}
