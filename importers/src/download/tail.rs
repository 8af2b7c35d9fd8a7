//! Inspects a station file before parsing: its format, truncation, and the offset of its last day.

use std::ops::Range;

use daybook_store::Day;
use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

use crate::ingest::calendar::number_to_day;
use crate::ingest::csv::{Cells, Layout, parse_digits};
use crate::ingest::input::{MAX_LINE_BYTES, lines};
use crate::noaa::format::FileFormat;
use crate::noaa::hourly::day_of_report;
use crate::{Cause, Source};

/// The lines of a file's last day, from 23:30 of the day before. All preceding lines are earlier.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tail {
    pub day: Day,
    /// Their start in the file, in bytes and in lines after the header.
    pub offset: u64,
    pub line: u64,
    /// Their length and hash, to detect a change.
    len: usize,
    hash: [u8; 32],
}

impl Tail {
    /// Whether `text`, read from the tail's offset, begins with the same lines.
    pub fn is_prefix_of(&self, text: &[u8]) -> bool {
        text.get(..self.len).is_some_and(|overlap| blake3::hash(overlap) == self.hash)
    }
}

/// The properties of a file that are needed before it is parsed.
#[derive(Default)]
pub(super) struct FileInspection {
    /// Whether the file ended within a line, which has been removed.
    pub is_truncated: bool,
    /// The length of the header of an hourly file.
    pub header_len: usize,
    /// `None` if the lines are unsorted, since a day's lines may then be anywhere.
    pub tail: Option<Tail>,
}

/// Checks that `text` is a file of `source`, and removes an incomplete last line.
pub(super) fn inspect_file(source: Source, text: &mut Vec<u8>) -> Result<FileInspection, Cause> {
    // A Parquet file has no lines, and its reader detects truncation.
    if source == Source::Ghcnh && text.starts_with(b"PAR1") {
        return Ok(FileInspection::default());
    }
    let Some(last_line) = memrchr(b'\n', text).map(|offset| offset + 1) else {
        return match FileFormat::detect(text) {
            _ if text.is_empty() => Err("the file is empty".into()),
            format @ FileFormat::Other(_) => Err(format.describe_mismatch(source.name())),
            _ => Err("the file is truncated in its first line".into()),
        };
    };
    let head = &text[..text.len().min(MAX_LINE_BYTES)];
    let format = FileFormat::detect(head);
    if let FileFormat::Other(_) = format {
        return Err(format.describe_mismatch(source.name()));
    }
    let Some((layout, time)) = source.definition().find_report_layout(head, format)? else {
        // Lists and daily files have no tail, and their readers reject other formats.
        return Ok(FileInspection::default());
    };
    let is_truncated =
        last_line < text.len() && layout.split(&text[last_line..], &mut Cells::default()).is_err();
    if is_truncated {
        text.truncate(last_line);
    }
    let header_len = layout.get_body_offset()?;
    let tail = time.and_then(|time| find_tail(text, header_len, &layout, time));
    Ok(FileInspection { is_truncated, header_len, tail })
}

fn find_tail(text: &[u8], header_len: usize, layout: &Layout, time: Range<usize>) -> Option<Tail> {
    // Timestamps of equal width sort as text, so only the last few need parsing.
    let mut timestamps: Vec<(usize, &[u8])> = Vec::new();
    for (start, line) in lines(text.get(header_len..)?).filter(|(_, line)| !line.is_empty()) {
        let timestamp = slice_cells(line, layout.separator(), &time)?;
        if timestamps
            .last()
            .is_some_and(|&(_, before)| before.len() != timestamp.len() || before > timestamp)
        {
            return None;
        }
        timestamps.push((header_len + start, timestamp));
    }
    let day = parse_report_day(timestamps.last()?.1)?;
    let mut offset = 0;
    for &(start, timestamp) in timestamps.iter().rev() {
        if parse_report_day(timestamp)? < day {
            break;
        }
        offset = start;
    }
    let line = memchr_iter(b'\n', &text[header_len..offset]).count() as u64;
    let overlap = &text[offset..];
    Some(Tail {
        day,
        offset: offset as u64,
        line,
        len: overlap.len(),
        hash: blake3::hash(overlap).into(),
    })
}

/// The adjacent cells `columns` of `line`, including the separators between them.
fn slice_cells<'a>(line: &'a [u8], separator: u8, columns: &Range<usize>) -> Option<&'a [u8]> {
    let after_cell = |offset: usize, _| Some(offset + memchr(separator, &line[offset..])? + 1);
    let start = (0..columns.start).try_fold(0, after_cell)?;
    Some(&line[start..columns.clone().try_fold(start, after_cell)? - 1])
}

/// The day of a report, from a timestamp with the digits `YYYYMMDDHHMM[SS]` and no zone.
fn parse_report_day(timestamp: &[u8]) -> Option<Day> {
    let time: Vec<u8> = timestamp.iter().copied().filter(u8::is_ascii_digit).collect();
    let has_year_first =
        timestamp.iter().skip_while(|&&byte| byte == b'"').take(4).all(u8::is_ascii_digit);
    let number = |range: Range<usize>| {
        parse_digits(time.get(range).filter(|_| has_year_first && time.len() <= 14)?)
    };
    let day = number_to_day(number(0..8)?)?;
    Some(day_of_report(day, number(8..10)? * 60 + number(10..12)?))
}
