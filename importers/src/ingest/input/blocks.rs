//! Splits text into blocks of whole lines, and tracks the location of each line.

use std::io::{self, Read};
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr};

use crate::{Cause, Error, Result, SourceLocation};

/// The longest line that is read, which is also the size of a block.
pub const MAX_LINE_BYTES: usize = 1 << 20;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A reusable buffer for one block.
pub(super) type Buffer = Box<[u8]>;

pub(super) fn new_buffer() -> Buffer {
    vec![0; MAX_LINE_BYTES].into()
}

/// Reads one text block by block.
pub(super) struct BlockReader<'a> {
    name: &'a str,
    text: &'a mut dyn Read,
    /// The start of a line that did not fit in the previous block.
    remainder: Vec<u8>,
    pub next_line: u64,
    /// Whether lines end in a carriage return alone. Unknown before the first block.
    has_cr_endings: Option<bool>,
    is_at_eof: bool,
}

/// The range of a block's text in its buffer.
pub(super) struct BlockRange {
    pub start: usize,
    pub end: usize,
    pub first_line: u64,
    pub lines: u64,
}

impl<'a> BlockReader<'a> {
    pub fn new(name: &'a str, text: &'a mut dyn Read) -> Self {
        BlockReader {
            name,
            text,
            remainder: Vec::new(),
            next_line: 1,
            has_cr_endings: None,
            is_at_eof: false,
        }
    }

    /// Fills `buffer` with the next lines, if there are any.
    pub fn next(&mut self, buffer: &mut [u8]) -> Result<Option<BlockRange>> {
        let filled = self.fill(buffer)?;
        let text = &mut buffer[..filled];
        let is_first = self.has_cr_endings.is_none();
        let start = if is_first && text.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 };
        let has_only_cr =
            || memchr(b'\n', &text[..filled.saturating_sub(1)]).is_none() && text.contains(&b'\r');
        if *self.has_cr_endings.get_or_insert_with(has_only_cr) {
            text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let end = match memrchr(b'\n', text) {
            _ if self.is_at_eof => filled,
            Some(last) => last + 1,
            None => {
                let cause = format!("line {} is longer than 1 MiB", self.next_line);
                return Err(Error::InvalidFile { file: self.name.into(), cause });
            }
        };
        self.remainder.extend_from_slice(&text[end..]);
        let text = &text[start..end];
        let lines = memchr_iter(b'\n', text).count() as u64 + u64::from(!text.ends_with(b"\n"));
        let first_line = self.next_line;
        self.next_line += lines;
        Ok((!text.is_empty()).then_some(BlockRange { start, end, first_line, lines }))
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = self.remainder.len();
        buffer[..filled].copy_from_slice(&self.remainder);
        self.remainder.clear();
        while !self.is_at_eof && filled < buffer.len() {
            match self.text.read(&mut buffer[filled..]) {
                Ok(0) => self.is_at_eof = true,
                Ok(bytes) => filled += bytes,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => {
                    let line =
                        self.next_line + memchr_iter(b'\n', &buffer[..filled]).count() as u64;
                    let location = SourceLocation { file: self.name.into(), line };
                    return Err(Error::Corrupt { location, cause });
                }
            }
        }
        Ok(filled)
    }
}

/// The lines of `text` without their endings, each with the offset at which it starts.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let unterminated_end = (!text.is_empty() && !text.ends_with(b"\n")).then_some(text.len());
    memchr_iter(b'\n', text).chain(unterminated_end).map(move |end| {
        let (at, line) = (start, &text[start..end]);
        start = end + 1;
        (at, line.trim_suffix(b"\r"))
    })
}

/// One line of a [`Block`].
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without its ending, and not blank.
    pub text: &'a [u8],
    /// A number that is unique within the import; see [`LineIndex`].
    pub serial: u64,
    /// Whether the file ends in this line without a line ending, so that it may be truncated.
    pub is_unterminated: bool,
}

/// Consecutive lines of one file.
pub struct Block<'a> {
    pub(super) text: &'a [u8],
    /// Identifies the file, or the member of an archive, within the import.
    pub(crate) file_number: u32,
    pub(super) origin: &'a Origin,
    /// Set if malformed lines are counted instead of failing the import.
    pub(super) bad_lines: Option<&'a mut BadLines>,
}

impl Block<'_> {
    /// Calls `parse` with each non-blank line. A call that fails must have no side effects.
    #[inline]
    pub fn for_each_line(
        &mut self,
        mut parse: impl FnMut(Line) -> Result<(), Cause>,
    ) -> Result<()> {
        self.for_each_line_with_fast_path(&mut (), |(), _, _| None, |(), line| parse(line))
    }

    /// Like [`Block::for_each_line`], for lines so short that the search for their ends is
    /// significant. `fast_path` first gets the rest of the block and the next serial number. If it
    /// parses the first line, it returns that line's length including the line ending.
    #[inline(always)]
    pub fn for_each_line_with_fast_path<S>(
        &mut self,
        state: &mut S,
        mut fast_path: impl FnMut(&mut S, &[u8], u64) -> Option<usize>,
        mut parse: impl FnMut(&mut S, Line) -> Result<(), Cause>,
    ) -> Result<()> {
        let mut rest = self.text;
        for serial in self.origin.first_serial..self.origin.first_serial + self.origin.lines {
            if let Some(length) = fast_path(state, rest, serial) {
                rest = &rest[length..];
                continue;
            }
            let end = memchr(b'\n', rest);
            let text = &rest[..end.unwrap_or(rest.len())];
            rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
            let is_unterminated = end.is_none();
            let line = Line { text: text.trim_suffix(b"\r"), serial, is_unterminated };
            if !text.iter().all(u8::is_ascii_whitespace)
                && let Err(cause) = parse(state, line)
            {
                self.reject(serial, cause)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn reject(&mut self, serial: u64, cause: Cause) -> Result<()> {
        let location = self.origin.location(serial);
        let Some(bad_lines) = &mut self.bad_lines else {
            return Err(Error::BadLine { location, cause });
        };
        bad_lines.add(location, cause);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct BadLines {
    pub count: u64,
    pub first: Option<(SourceLocation, Cause)>,
}

impl BadLines {
    pub fn add(&mut self, location: SourceLocation, cause: Cause) {
        self.merge(BadLines { count: 1, first: Some((location, cause)) });
    }

    pub fn merge(&mut self, other: BadLines) {
        self.count += other.count;
        self.first = self.first.take().into_iter().chain(other.first).min();
    }
}

/// The location of a block in its file.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub file: Arc<str>,
    pub first_line: u64,
    pub first_serial: u64,
    pub lines: u64,
}

impl Origin {
    fn location(&self, serial: u64) -> SourceLocation {
        SourceLocation {
            file: self.file.to_string(),
            line: self.first_line + serial - self.first_serial,
        }
    }
}

/// Maps a line's serial number to its file and line, so that a record needs only that number.
#[derive(Debug, Default)]
pub struct LineIndex(Vec<Origin>);

impl LineIndex {
    pub(super) fn add(&mut self, file: &Arc<str>, first_line: u64, lines: u64) -> Origin {
        let first_serial = self.0.last().map_or(0, |last| last.first_serial + last.lines);
        let origin = Origin { file: Arc::clone(file), first_line, first_serial, lines };
        self.0.push(origin.clone());
        origin
    }

    /// The location of a [`Line`] of the same import.
    pub fn location(&self, serial: u64) -> SourceLocation {
        self.0[self.0.partition_point(|block| block.first_serial <= serial) - 1].location(serial)
    }
}
