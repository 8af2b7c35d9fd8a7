//! Unpacks the gzip, tar and zip layers of an input as a stream.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use sirocco::{Format, inflate};

use super::{Content, Input, is_documentation, is_hidden};
use crate::{Error, Progress, Result, SourceLocation};

/// The maximum nesting depth of gzip, tar and zip.
const MAX_LAYERS: usize = 6;
/// The maximum compression ratio of an input. NOAA's files reach about 20.
const MAX_EXPANSION: u64 = 250;
/// Any input may unpack to this size, so that small, repetitive files are accepted.
const FREE_EXPANSION_BYTES: u64 = 64 << 20;
/// A zip's central directory is at its end, so a streamed zip must be buffered.
const MAX_STREAMED_ZIP_BYTES: u64 = 128 << 20;

/// A tar member's headers, such as its long name, are buffered.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

const TAR_BLOCK: usize = 512;
const GZIP_BUFFER: usize = 128 << 10;

/// One text within an input.
pub(super) struct Member<'a> {
    pub name: &'a str,
    /// Whether the user gave its path, rather than that of a directory or an archive.
    pub is_explicit: bool,
    /// `None` for documentation, such as a README.
    pub text: Option<&'a mut dyn Read>,
}

/// Calls `visit` with each text in `input`.
pub(super) fn unpack(
    input: Input,
    progress: &Progress,
    visit: &mut dyn FnMut(Member) -> Result<()>,
) -> Result<()> {
    let Input { name, content, is_explicit, .. } = input;
    let expansion = Expansion::default();
    let mut unpacker = Unpacker { expansion: &expansion, visit };
    let count = |bytes| {
        progress.reading.advance(bytes);
        expansion.packed.set(expansion.packed.get() + bytes);
        Ok(())
    };
    let to_read_error = |cause| Error::Read { file: name.clone(), cause };
    let result = match content {
        Content::Stream(open) => {
            let inner = open().map_err(to_read_error)?;
            unpacker.unpack_layer(&name, is_explicit, &mut CountingReader { inner, count }, 0)
        }
        Content::File { path, bytes } => {
            let mut file =
                CountingReader { inner: File::open(path).map_err(to_read_error)?, count };
            let head = read_head(&mut file).map_err(to_read_error)?;
            // A pipe has no size, and cannot seek.
            if is_zip(&head) && bytes > 0 {
                unpacker.unpack_zip(&name, file, 1)
            } else {
                unpacker.unpack_layer(&name, is_explicit, &mut Cursor::new(head).chain(file), 0)
            }
        }
    };
    if expansion.is_excessive() {
        let cause = format!(
            "it unpacks to over {MAX_EXPANSION} times its size, which exceeds the limit; \
             if it is genuine, unpack it first"
        );
        return Err(Error::InvalidFile { file: name, cause });
    }
    result
}

struct Unpacker<'a> {
    expansion: &'a Expansion,
    visit: &'a mut dyn FnMut(Member) -> Result<()>,
}

impl Unpacker<'_> {
    fn unpack_layer(
        &mut self,
        name: &str,
        is_explicit: bool,
        from: &mut dyn Read,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_LAYERS {
            let cause = format!("it is nested in over {MAX_LAYERS} layers of gzip, tar and zip");
            return Err(Error::InvalidFile { file: name.into(), cause });
        }
        if !is_explicit && is_documentation(name) {
            return (self.visit)(Member { name, is_explicit, text: None });
        }
        let head = read_head(from).map_err(|cause| to_corrupt_error(name, cause))?;
        let mut stream = head.as_slice().chain(from);
        if head.starts_with(&[0x1f, 0x8b]) {
            let inflated = Gunzip::new(BufReader::with_capacity(GZIP_BUFFER, stream));
            self.unpack_layer(
                name,
                is_explicit,
                &mut self.expansion.count_unpacked(inflated),
                depth + 1,
            )
        } else if head.get(257..262) == Some(b"ustar") && head.contains(&0) {
            self.unpack_tar(name, &mut stream, depth + 1)
        } else if is_zip(&head) {
            let mut buffered = Vec::new();
            let read = stream.take(MAX_STREAMED_ZIP_BYTES + 1).read_to_end(&mut buffered);
            if read.map_err(|cause| to_corrupt_error(name, cause))? as u64 > MAX_STREAMED_ZIP_BYTES
            {
                let limit = MAX_STREAMED_ZIP_BYTES >> 20;
                let cause = format!("a zip over {limit} MiB cannot be streamed; save it as a file");
                return Err(Error::InvalidFile { file: name.into(), cause });
            }
            self.unpack_zip(name, Cursor::new(buffered), depth + 1)
        } else {
            (self.visit)(Member { name, is_explicit, text: Some(&mut stream) })
        }
    }

    fn unpack_tar(&mut self, name: &str, from: &mut dyn Read, depth: usize) -> Result<()> {
        // A complete tar ends in an empty block, where its reader stops. The reader also treats EOF
        // as the end, which would accept a truncated archive.
        let header_bytes = Cell::new(Some(0));
        let count = |bytes| {
            header_bytes.set(header_bytes.get().map(|total| total + bytes));
            match header_bytes.get() {
                _ if bytes == 0 => Err(io::ErrorKind::UnexpectedEof.into()),
                Some(total) if total > MAX_TAR_HEADER_BYTES => {
                    Err(io::Error::other("a member's header is longer than 1 MiB"))
                }
                _ => Ok(()),
            }
        };
        let mut archive = tar::Archive::new(CountingReader { inner: from, count });
        let to_error = |cause| to_archive_error(name, cause);
        for entry in archive.entries().map_err(to_error)? {
            let mut entry = entry.map_err(to_error)?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            header_bytes.set(None);
            if entry.header().entry_type().is_file() {
                self.unpack_member(name, &path, &mut entry, depth)?;
            }
            // Skip the rest of the member. The holes of a sparse member count as unpacked bytes.
            io::copy(&mut self.expansion.count_unpacked(entry), &mut io::sink())
                .map_err(to_error)?;
            header_bytes.set(Some(0));
        }
        // The checksum of a gzip around the tar comes after its end.
        let rest = archive.into_inner().inner;
        let mut block = read_head(rest).map_err(to_error)?;
        while !block.is_empty() {
            if block.iter().any(|&byte| byte != 0) {
                let cause =
                    "data follows the end of the archive; import its parts separately".into();
                return Err(Error::InvalidFile { file: name.into(), cause });
            }
            block = read_head(rest).map_err(to_error)?;
        }
        Ok(())
    }

    fn unpack_zip(&mut self, name: &str, from: impl Read + Seek, depth: usize) -> Result<()> {
        let to_error = |cause: zip::result::ZipError| to_archive_error(name, cause.into());
        let mut archive = zip::ZipArchive::new(BufReader::new(from)).map_err(to_error)?;
        if archive.index_for_name("[Content_Types].xml").is_some() {
            let cause = "it is a spreadsheet workbook; save it as CSV".into();
            return Err(Error::InvalidFile { file: name.into(), cause });
        }
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(to_error)?;
            if entry.is_file() {
                let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
                self.unpack_member(name, &path, &mut self.expansion.count_unpacked(entry), depth)?;
            }
        }
        Ok(())
    }

    fn unpack_member(
        &mut self,
        archive: &str,
        path: &str,
        from: &mut dyn Read,
        depth: usize,
    ) -> Result<()> {
        if path.split('/').any(is_hidden) {
            return Ok(());
        }
        self.unpack_layer(&format!("{archive}, member {}", path.escape_debug()), false, from, depth)
    }
}

fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

fn read_head(from: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(TAR_BLOCK);
    from.take(TAR_BLOCK as u64).read_to_end(&mut head)?;
    Ok(head)
}

fn to_corrupt_error(name: &str, cause: io::Error) -> Error {
    Error::Corrupt { location: SourceLocation { file: name.into(), line: 1 }, cause }
}

fn to_archive_error(name: &str, cause: io::Error) -> Error {
    let cause = format!("the archive is truncated or corrupt ({cause}); download it again");
    Error::InvalidFile { file: name.into(), cause }
}

/// Inflates a gzip file's members, one after another.
struct Gunzip<R>(Option<inflate::Reader<R>>);

impl<R: BufRead> Gunzip<R> {
    fn new(from: R) -> Self {
        Gunzip(Some(inflate::Reader::new(Format::Gzip, from)))
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let bytes = member.read(buffer)?;
            if bytes > 0 || buffer.is_empty() || member.get_mut().fill_buf()?.is_empty() {
                return Ok(bytes);
            }
            self.0 = self.0.take().and_then(|member| Gunzip::new(member.into_inner()).0);
        }
        Ok(0)
    }
}

/// The bytes read from one input, and the bytes that all its layers have produced.
#[derive(Default)]
struct Expansion {
    packed: Cell<u64>,
    unpacked: Cell<u64>,
}

impl Expansion {
    fn is_excessive(&self) -> bool {
        self.unpacked.get() > FREE_EXPANSION_BYTES + MAX_EXPANSION * self.packed.get()
    }

    fn count_unpacked(&self, inner: impl Read) -> impl Read {
        let count = |bytes| {
            self.unpacked.set(self.unpacked.get() + bytes);
            if self.is_excessive() { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
        };
        CountingReader { inner, count }
    }
}

/// Passes the size of each read to `count`, which can fail the read.
struct CountingReader<R, F> {
    inner: R,
    count: F,
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.inner.read(buffer)?;
        if !buffer.is_empty() {
            (self.count)(bytes as u64)?;
        }
        Ok(bytes)
    }
}

impl<R: Seek, F> Seek for CountingReader<R, F> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
