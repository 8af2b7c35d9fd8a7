//! Finds the messages in a stream, and the fields in each message.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::memmem;

use crate::storage::InputStream;
use crate::value::read_be_uint;
use crate::{Error, Result};

/// Small enough to stay in the CPU cache between the read and the write.
const READ_LEN: usize = 256 << 10;

/// The read size after skipping a long message, since the next is likely to be long too.
const HEAD_READ_LEN: usize = 4 << 10;

/// Bounds the allocation that a corrupt length field can cause.
const MAX_MESSAGE_LEN: u64 = 2 << 30;

/// ECMWF pads GRIB 1 messages with zeros to a multiple of this.
const PADDING_UNIT: u64 = 120;

const START_MARKER: &[u8] = b"GRIB";
const END_MARKER: &[u8] = b"7777";

/// Bitmap indicator values: a bitmap follows, or the previous bitmap applies.
const BITMAP_FOLLOWS: u8 = 0;
const BITMAP_PREVIOUS: u8 = 254;

/// One field, with the sections that apply to it.
pub(super) struct GribField<'a> {
    /// The offset of the field's message in the stream.
    pub offset: u64,
    pub edition: u8,
    /// Indexed by section number; empty if absent. For GRIB 1, only sections 0 to 2 are set.
    pub sections: [&'a [u8]; 8],
    message: Message<'a>,
}

/// The message that contains a field.
#[derive(Clone, Copy)]
enum Message<'a> {
    /// The message contains other fields too.
    MultiField,
    InMemory(&'a [u8]),
    /// Only the headers have been read from the file. Holds the message length.
    Unread(&'a File, u64),
}

impl GribField<'_> {
    /// Returns the message's byte range in the input, if only its headers were read.
    pub fn unread_range(&self) -> Option<Range<u64>> {
        let Message::Unread(_, len) = self.message else { return None };
        Some(self.offset..self.offset + len)
    }

    /// Calls `write_chunk` with consecutive chunks of a message that contains only this field.
    pub fn for_each_chunk(&self, mut write_chunk: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self.message {
            Message::MultiField => {}
            Message::InMemory(message) => return write_chunk(message),
            Message::Unread(mut file, len) => {
                file.seek(SeekFrom::Start(self.offset))?;
                let mut reader = BufReader::with_capacity(READ_LEN, file.take(len));
                while let bytes @ [_, ..] = reader.fill_buf()? {
                    let count = bytes.len();
                    write_chunk(bytes)?;
                    reader.consume(count);
                }
                return Ok(());
            }
        }
        let len =
            self.sections.iter().map(|section| section.len()).sum::<usize>() + END_MARKER.len();
        write_chunk(&self.sections[0][..8])?;
        write_chunk(&(len as u64).to_be_bytes())?;
        self.sections[1..].iter().try_for_each(|section| write_chunk(section))?;
        write_chunk(END_MARKER)
    }
}

/// Calls `visit` for every field in `stream`. Returns the range of the bytes after the last message,
/// if there are any besides its padding.
pub(super) fn for_each_field(
    stream: InputStream,
    mut visit: impl FnMut(&GribField) -> Result<()>,
) -> Result<Option<Range<u64>>> {
    let file = stream.file.as_ref();
    let len = file.map(File::metadata).transpose()?.map(|metadata| metadata.len());
    let reader: Box<dyn Read> = match file {
        Some(mut file) => file.rewind().map(|()| Box::new(file))?,
        None => stream.reader,
    };
    let mut input = StreamBuffer {
        reader,
        buffer: Vec::new(),
        start: 0,
        end: 0,
        offset: 0,
        read_len: READ_LEN,
    };
    let mut is_grib = false;
    loop {
        let edition = match input.skip_to_message(is_grib)? {
            GapEnd::Message { edition } => edition,
            GapEnd::EndOfFile { trailer } if is_grib => return Ok(trailer),
            GapEnd::EndOfFile { .. } => return Err(Error::UnknownFormat),
        };
        is_grib = true;
        let offset = input.offset;
        let message_len =
            if edition == 1 { input.read_grib1_len()? } else { input.read_uint(8, 8)? };
        if len.is_some_and(|len| offset.saturating_add(message_len) > len) {
            return Err(input.truncation_error());
        }
        if !(32..=MAX_MESSAGE_LEN).contains(&message_len) {
            let cause =
                format!("invalid message length {message_len}; 32 bytes to 2 GiB are possible");
            return Err(Error::corrupted(offset, cause));
        }
        let mut visit_fields = |bytes: &[u8], end: &[u8], message: Message| match edition {
            _ if end != END_MARKER => {
                Err(Error::corrupted(offset, "the message does not end in 7777"))
            }
            1 => visit(&parse_grib1_field(bytes, offset, message)?),
            _ => parse_grib2_fields(bytes, offset, message, &mut visit),
        };
        if let Some(mut file) = file.filter(|_| message_len >= READ_LEN as u64)
            && let Some(head_len) = input.find_head_len(edition, message_len)?
        {
            // `input` shares the file offset, so fill its buffer before seeking.
            let (head, mut end) = (input.peek_exact(head_len)?, [0; END_MARKER.len()]);
            file.seek(SeekFrom::Start(offset + message_len - END_MARKER.len() as u64))?;
            file.read_exact(&mut end)?;
            visit_fields(head, &end, Message::Unread(file, message_len))?;
            input.reset_to(file.seek(SeekFrom::Start(offset + message_len))?);
        } else {
            input.read_len = READ_LEN;
            let message = input.peek_exact(message_len as usize)?;
            let (body, end) = message.split_at(message.len() - END_MARKER.len());
            visit_fields(body, end, Message::InMemory(message))?;
            input.advance(message_len as usize);
        }
    }
}

/// `body` is the message without its end marker, or the headers of an unread message.
fn parse_grib1_field<'a>(
    body: &'a [u8],
    offset: u64,
    message: Message<'a>,
) -> Result<GribField<'a>> {
    let section = |start: usize, min_len| {
        let len = body.get(start..start + 3).map_or(0, read_be_uint) as usize;
        let bytes = body.get(start..start + len);
        let length_error = || Error::corrupted(offset + start as u64, "invalid section length");
        bytes.filter(|_| len >= min_len).ok_or_else(length_error)
    };
    let mut sections = [&body[..0]; 8];
    sections[0] = &body[..8];
    sections[1] = section(8, 28)?;
    if sections[1][7] & 0x80 != 0 {
        sections[2] = section(8 + sections[1].len(), 6)?;
    }
    Ok(GribField { offset, edition: 1, sections, message })
}

/// After section 7, a message may repeat from section 2, 3 or 4, reusing the earlier sections.
fn parse_grib2_fields(
    body: &[u8],
    offset: u64,
    message: Message,
    visit: &mut impl FnMut(&GribField) -> Result<()>,
) -> Result<()> {
    const MIN_SECTION_LENS: [usize; 8] = [16, 21, 5, 14, 11, 11, 6, 5];
    let mut sections = [&body[..0]; 8];
    sections[0] = &body[..MIN_SECTION_LENS[0]];
    let (mut start, mut previous, mut is_first) = (MIN_SECTION_LENS[0], 0, true);
    let mut bitmap = None;
    while start < body.len() || previous != 7 {
        let corruption_error = |cause: String| Error::corrupted(offset + start as u64, cause);
        let Some(header) = body.get(start..start + 5) else {
            return Err(corruption_error(format!("the message ends after section {previous}")));
        };
        let (len, number) = (read_be_uint(&header[..4]) as usize, usize::from(header[4]));
        if !matches!((previous, number), (1, 3) | (7, 2..=4))
            && (number != previous + 1 || number > 7)
        {
            return Err(corruption_error(format!("section {number} follows section {previous}")));
        }
        let is_unread = number == 7 && matches!(message, Message::Unread(..));
        let len = if is_unread { header.len() } else { len };
        let section = body[start..].get(..len).filter(|_| len >= MIN_SECTION_LENS[number]);
        let section = section.ok_or_else(|| {
            corruption_error(format!("section {number} has invalid length {len}"))
        })?;
        sections[number] = match (number, section.get(5)) {
            (6, Some(&BITMAP_FOLLOWS)) => bitmap.insert(section),
            (6, Some(&BITMAP_PREVIOUS)) => bitmap.ok_or_else(|| {
                corruption_error("bitmap indicator 254 without a previous bitmap".into())
            })?,
            _ => section,
        };
        (start, previous) = (start + len, number);
        if number == 7 {
            let message =
                if is_first && start == body.len() { message } else { Message::MultiField };
            visit(&GribField { offset, edition: 2, sections, message })?;
            is_first = false;
        }
    }
    Ok(())
}

/// What follows the bytes between two messages.
enum GapEnd {
    Message { edition: u8 },
    EndOfFile { trailer: Option<Range<u64>> },
}

/// A read buffer over a stream, which grows to the requested lookahead.
struct StreamBuffer<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The stream offset of `buffer[start]`.
    offset: u64,
    read_len: usize,
}

impl<R: Read> StreamBuffer<R> {
    /// Skips padding and bulletin headers.
    fn skip_to_message(&mut self, is_grib: bool) -> Result<GapEnd> {
        let gap_start = self.offset;
        let (mut is_binary, mut has_end_marker, mut is_zero) = (false, false, true);
        loop {
            // Further on, a part of the start marker is more likely an arbitrary byte.
            let min_marker_len = if self.offset == gap_start { 1 } else { START_MARKER.len() };
            let bytes = self.peek(8)?;
            let is_last = bytes.len() < 8;
            let edition = match *bytes {
                [b'G', b'R', b'I', b'B', _, _, _, edition @ (1 | 2), ..] => Some(edition),
                [] => None,
                _ if is_last
                    && is_grib
                    && bytes.len() >= min_marker_len
                    && START_MARKER.starts_with(&bytes[..bytes.len().min(4)]) =>
                {
                    return Err(self.truncation_error());
                }
                _ => {
                    let next =
                        memchr::memchr(b'G', &bytes[1..]).map_or(bytes.len(), |index| index + 1);
                    // Keep the last 3 bytes, in case an end marker spans two reads.
                    let may_continue = next == bytes.len() && !is_last;
                    let skipped = &bytes[..next];
                    let end = memmem::find(skipped, END_MARKER);
                    is_binary |= !skipped[..end.unwrap_or(next)].is_ascii();
                    has_end_marker |= is_binary && end.is_some();
                    is_binary |= !skipped.is_ascii();
                    is_zero &= skipped.iter().all(|&byte| byte == 0);
                    self.advance(if may_continue { next - 3 } else { next });
                    continue;
                }
            };
            let Some(edition) = edition else {
                let len = self.offset - gap_start;
                let is_padding =
                    is_zero && len < PADDING_UNIT && self.offset.is_multiple_of(PADDING_UNIT);
                let trailer = (len > 0 && !is_padding).then_some(gap_start..self.offset);
                return Ok(GapEnd::EndOfFile { trailer });
            };
            if has_end_marker {
                let cause = "a message has no valid GRIB 1 or GRIB 2 indicator section";
                return Err(Error::corrupted(gap_start, cause));
            }
            return Ok(GapEnd::Message { edition });
        }
    }

    /// The GRIB 1 length field has 24 bits. For messages over 8 MB, ECMWF sets the top bit, counts
    /// in units of 120 bytes, and stores the excess in the data section's length field.
    fn read_grib1_len(&mut self) -> Result<u64> {
        const IS_LARGE: u64 = 0x80_0000;
        let len = self.read_uint(4, 3)?;
        if len & IS_LARGE == 0 {
            return Ok(len);
        }
        let optional_sections = (self.read_uint(15, 1)? & 0xc0).count_ones();
        let mut start = 8;
        for _ in 0..=optional_sections {
            start += self.read_uint(start, 3)? as usize;
        }
        let excess = self.read_uint(start, 3)?;
        Ok(if excess < 120 { ((len - IS_LARGE) * 120 + 4).saturating_sub(excess) } else { len })
    }

    /// Returns the length of the headers before the data, if the message has exactly one field.
    fn find_head_len(&mut self, edition: u8, message_len: u64) -> Result<Option<usize>> {
        let body_len = message_len as usize - END_MARKER.len();
        if edition == 1 {
            let mut end = 8 + self.read_uint(8, 3)? as usize;
            if end + 3 < body_len && self.read_uint(15, 1)? & 0x80 != 0 {
                end += self.read_uint(end, 3)? as usize;
            }
            return Ok(Some(end).filter(|&end| end < body_len));
        }
        let mut start = 16;
        for _ in 1..=7 {
            if start + 5 > body_len {
                break;
            }
            let end = start + self.read_uint(start, 4)? as usize;
            if self.read_uint(start + 4, 1)? == 7 {
                return Ok((end == body_len).then_some(start + 5));
            }
            start = end;
        }
        Ok(None)
    }

    fn read_uint(&mut self, start: usize, width: usize) -> Result<u64> {
        Ok(read_be_uint(&self.peek_exact(start + width)?[start..]))
    }

    /// Returns the next `len` bytes without consuming them, or a truncation error.
    fn peek_exact(&mut self, len: usize) -> Result<&[u8]> {
        if self.peek(len)?.len() < len {
            return Err(self.truncation_error());
        }
        Ok(&self.buffer[self.start..][..len])
    }

    /// Returns at least the next `len` bytes, or fewer at the end of the stream.
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.end - self.start < len {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            // Limit read-ahead past a long message, so that the next `copy_within` is short.
            let target_len = self.read_len.max(len + 64);
            while self.end < len {
                if self.end == self.buffer.len() {
                    self.buffer.resize(target_len.min(READ_LEN.max(2 * self.end)), 0);
                }
                let limit = target_len.min(self.buffer.len());
                match self.reader.read(&mut self.buffer[self.end..limit]) {
                    Ok(0) => break,
                    Ok(count) => self.end += count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => {
                        return Err(Error::corrupted(
                            self.offset + self.end as u64,
                            error.to_string(),
                        ));
                    }
                }
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn advance(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
    }

    /// Discards the buffer after the reader was repositioned to `offset`.
    fn reset_to(&mut self, offset: u64) {
        (self.start, self.end, self.offset, self.read_len) = (0, 0, offset, HEAD_READ_LEN);
    }

    fn truncation_error(&self) -> Error {
        Error::corrupted(self.offset, "truncated message: unexpected end of file")
    }
}
