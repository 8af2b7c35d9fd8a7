//! Splits one row into cells.
//!
//! `csv-core` takes a quote after a space literally, so it would split `a, "b,c"` into three cells.

use std::borrow::Cow;

use crate::ingest::input::decode_text;

/// The unquoted cells of one row. Reusing a value reuses its buffers.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The index of each quoted cell, and the end of its quoted part in `bytes`.
    quoted: Vec<(usize, usize)>,
}

impl Cells {
    /// Splits `row`, and returns whether every opening quote is closed.
    pub(crate) fn split(&mut self, mut row: &[u8], separator: u8) -> bool {
        self.bytes.clear();
        self.ends.clear();
        self.quoted.clear();
        let mut closed = true;
        loop {
            let spaces = row.iter().take_while(|&&byte| byte == b' ').count();
            if let [b'"', quoted @ ..] = &row[spaces..] {
                let rest = self.unquote(quoted);
                self.quoted.push((self.ends.len(), self.bytes.len()));
                closed &= rest.is_some();
                row = rest.unwrap_or_default();
            }
            let end = row.iter().position(|&byte| byte == separator);
            self.bytes.extend_from_slice(&row[..end.unwrap_or(row.len())]);
            self.ends.push(self.bytes.len());
            let Some(end) = end else { return closed };
            row = &row[end + 1..];
        }
    }

    /// Copies up to the closing quote, and returns what follows it.
    fn unquote<'a>(&mut self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            let quote = text.iter().position(|&byte| byte == b'"')?;
            let is_doubled = text.get(quote + 1) == Some(&b'"');
            let kept = quote + usize::from(is_doubled);
            self.bytes.extend_from_slice(&text[..kept]);
            text = &text[kept + 1..];
            if !is_doubled {
                return Some(text);
            }
        }
    }

    /// The number of cells.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// A cell without the spaces around it; empty past the end of the row.
    pub fn get(&self, column: usize) -> &[u8] {
        let Some(&end) = self.ends.get(column) else { return b"" };
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.bytes[start..end].trim_ascii()
    }

    /// A cell of a column that the table may lack.
    pub fn get_optional(&self, column: Option<usize>) -> &[u8] {
        column.map_or(b"", |column| self.get(column))
    }

    /// All cells as text, if they are UTF-8. Spaces of any kind around a cell are removed, and an
    /// empty one is `None`, unless it is quoted and `keeps_quoted` is set.
    pub(crate) fn iter_texts(
        &self,
        keeps_quoted: bool,
    ) -> Option<impl Iterator<Item = Option<&str>>> {
        let Cow::Borrowed(all) = decode_text(&self.bytes) else { return None };
        let mut quoted = if keeps_quoted { &self.quoted[..] } else { &[] }.iter().peekable();
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let cells = starts.zip(&self.ends).enumerate().map(move |(column, (start, &end))| {
            let quoted_end = quoted.next_if(|&&(index, _)| index == column).map(|&(_, end)| end);
            match quoted_end.filter(|&from| self.bytes[from..end].trim_ascii().is_empty()) {
                Some(quoted_end) => Some(&all[start..quoted_end]),
                None => Some(all[start..end].trim()).filter(|cell| !cell.is_empty()),
            }
        });
        self.ends.iter().all(|&end| all.is_char_boundary(end)).then_some(cells)
    }

    /// All cells, from left to right.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count()).map(|column| self.get(column))
    }
}

/// Whether a cell is empty, or is a null token of R, pandas or a database.
pub fn is_blank(cell: &[u8]) -> bool {
    const NULL_TOKENS: [&[u8]; 7] = [b"", b"na", b"nan", b"n/a", b"#n/a", b"null", b"\\n"];
    NULL_TOKENS.iter().any(|token| cell.eq_ignore_ascii_case(token))
}
