//! Reads a user's CSV file, whose cells may contain line breaks.

use std::ops::ControlFlow;

use super::layout::{MAX_TITLE_LINES, iter_preamble, strip_bom};
use super::{Cells, Layout, normalize_column_name};
use crate::ingest::input::{MAX_LINE_BYTES, Text, decode_text, lines};
use crate::{Cause, Error, Progress, Result};

/// The end-of-file mark of DOS, on a line of its own.
const END_OF_FILE: &[u8] = b"\x1a";

/// Receives the rows from [`read_table`].
pub(crate) trait RowSink {
    /// Called once, before any row. With `is_export`, the file has the form that Daybook writes, in
    /// which quotes preserve spaces and empty text.
    fn set_header(&mut self, layout: &Layout, is_export: bool) -> Result<()>;
    /// Receives a data row that starts on `line`, or its parse error.
    fn add_row(&mut self, line: u64, cells: Result<&Cells, Cause>) -> Result<()>;
}

/// How to find the column names of a file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Header<'a> {
    /// The header is the first line that names all of these.
    pub required: &'a [String],
    /// If not empty, the names of all columns, for a file without a header.
    pub given: &'a [String],
}

/// Streams the rows of `text`. If it is no table with that `header`, returns the cause instead.
pub(crate) fn read_table(
    text: Text,
    header: Header,
    progress: &Progress,
    sink: &mut impl RowSink,
) -> Result<Option<Cause>> {
    let file = text.name;
    let reject = |cause| Error::InvalidFile { file: file.into(), cause };
    // The end of such a row is unknown, so it cannot be skipped like other malformed lines.
    let unclosed = |line, how| reject(format!("a quote that opens in line {line} {how}"));
    let (mut known_layout, mut is_export, mut cells) = (None, false, Cells::default());
    // The first line and the text so far of a row whose quote is still open.
    let mut open: Option<(u64, Vec<u8>)> = None;
    let mismatch = text.for_each_block(progress, |first_line, text| {
        let (layout, body) = match &mut known_layout {
            Some(layout) => (layout, 0),
            unknown => {
                let found = match find_header(text, header) {
                    Ok(found) => found,
                    Err(cause) => return Ok(ControlFlow::Break(cause)),
                };
                let body = found.get_body_offset().map_err(reject)?;
                is_export = found.is_export(text);
                sink.set_header(&found, is_export)?;
                (unknown.insert(found), body)
            }
        };
        let separator = layout.separator();
        let has_comments = layout.names().len() > 1 && layout.names()[0].starts_with('#');
        for (number, (start, line)) in
            (first_line..).zip(lines(text)).filter(|(_, (at, _))| *at >= body)
        {
            // An export ends its lines in a line feed, so a carriage return is part of a cell.
            let has_cr = is_export && text.get(start + line.len()) == Some(&b'\r');
            let ending: &[u8] = if has_cr { b"\r\n" } else { b"\n" };
            let is_comment = has_comments && line.starts_with(b"#") && !line.contains(&separator);
            let (number, checked) = match open.take() {
                None if is_comment || line == END_OF_FILE => continue,
                None if cells.split(strip_bom(line), separator) => (number, layout.check(&cells)),
                None => {
                    open = Some((number, [line, ending].concat()));
                    continue;
                }
                Some((first, mut row)) => {
                    row.extend_from_slice(line);
                    if row.len() > MAX_LINE_BYTES {
                        return Err(unclosed(first, "is not closed within 1 MiB"));
                    }
                    if !cells.split(&[b"\"", line].concat(), separator) {
                        row.extend_from_slice(ending);
                        open = Some((first, row));
                        continue;
                    }
                    (first, layout.split(&row, &mut cells))
                }
            };
            if checked != Ok(false) {
                sink.add_row(number, checked.map(|_| &cells))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    match open {
        Some((first, _)) => Err(unclosed(first, "is never closed")),
        None => Ok(mismatch.or(known_layout.is_none().then(|| "the file is empty".into()))),
    }
}

fn find_header(head: &[u8], Header { required, given }: Header) -> Result<Layout, Cause> {
    if let Some(what) = describe_non_text(head) {
        return Err(format!("this is not a table; it is {what}"));
    }
    if !given.is_empty() {
        return Ok(Layout::from_names(head, given));
    }
    let find_widest = || Layout::candidates(head).take(8).min_by_key(|it| !it.names().len());
    let filled = |layout: &Layout| layout.names().iter().filter(|name| !name.is_empty()).count();
    let is_header = |layout: &Layout| required.iter().all(|column| layout.has_column(&[column]));
    let mut headers = Layout::candidates(head).filter(is_header);
    let Some(first) = (if required.is_empty() { find_widest() } else { headers.next() }) else {
        if let Some(line) = find_space_separated_header(head, required) {
            return Err(format!(
                "line {line} has space-separated columns; \
                 separate them with commas, semicolons, tabs or pipes"
            ));
        }
        let found = find_widest().map(|layout| layout.names().join(", ")).unwrap_or_default();
        return Err(format!(
            "no header in the first {MAX_TITLE_LINES} lines names {}; the columns seem to be {found:.300}",
            required.join(" and ")
        ));
    };
    // A label above the table, such as `Station:,Hilltop`, can name the key too.
    let is_below_label = |later: &Layout| filled(&first) <= 2 && filled(later) > filled(&first);
    Ok(headers.find(is_below_label).unwrap_or(first))
}

/// The number of the first line that has all of `names` as words, and no separator.
fn find_space_separated_header(head: &[u8], names: &[String]) -> Option<usize> {
    let index = iter_preamble(head).position(|(_, line)| {
        let line = decode_text(line);
        let words = Vec::from_iter(line.split_whitespace().map(normalize_column_name));
        !line.contains([',', ';', '\t', '|'])
            && names.iter().all(|name| words.contains(&normalize_column_name(name)))
    });
    index.map(|index| index + 1)
}

pub(crate) fn describe_non_text(head: &[u8]) -> Option<&'static str> {
    let start = head.trim_ascii_start();
    Some(match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "text in UTF-16; save it as CSV in UTF-8",
        [b'<', b'!' | b'?' | b'h' | b'H', ..] => {
            "an HTML or XML page, such as a server's error message"
        }
        [b'P', b'A', b'R', b'1', ..] => "a Parquet file",
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "compressed in a format other than gzip or zip; unpack it first"
        }
        _ if start.iter().take(32).any(|&byte| byte == 0) => "not text",
        _ => return None,
    })
}
