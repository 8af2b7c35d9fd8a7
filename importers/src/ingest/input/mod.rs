//! Reads files, directories, archives and streams as lines of text, on all cores.
//!
//! [`read`] unpacks each [`Input`] as a stream, splits its text into [`Block`]s of whole lines, and
//! passes them to a [`Reader`], which parses them.

mod blocks;
mod files;
mod pipeline;
pub(crate) mod remote;
mod unpack;

use std::borrow::Cow;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub(crate) use self::blocks::{BYTE_ORDER_MARK, BadLines, lines};
pub use self::blocks::{Block, Line, LineIndex, MAX_LINE_BYTES};
pub use self::files::FileSet;
pub use self::pipeline::{OpenAction, ReadOptions, ReadSummary, Reader, read};
use crate::{Error, Progress, Result};

/// A file or stream to import. Gzip, tar and zip are detected from the content.
pub struct Input {
    name: String,
    content: Content,
    /// Whether the user gave its path, rather than that of a parent directory.
    is_explicit: bool,
    /// The full URL, for a remote input.
    pub(crate) url: Option<String>,
}

enum Content {
    File { path: PathBuf, bytes: u64 },
    Stream(Box<dyn FnOnce() -> std::io::Result<Box<dyn Read + Send>> + Send>),
}

impl Input {
    /// A stream, such as a download. `name` identifies it in messages.
    pub fn stream(name: impl Into<String>, content: impl Read + Send + 'static) -> Input {
        Input::from_opener(name, || Ok(Box::new(content)))
    }

    /// A stream that is opened on first use.
    pub(crate) fn from_opener(
        name: impl Into<String>,
        open: impl FnOnce() -> std::io::Result<Box<dyn Read + Send>> + Send + 'static,
    ) -> Input {
        Input {
            name: name.into(),
            content: Content::Stream(Box::new(open)),
            is_explicit: true,
            url: None,
        }
    }

    /// The files in `paths`. Directories are searched recursively, skipping hidden files.
    pub fn from_paths(paths: &[impl AsRef<Path>]) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for root in paths.iter().map(AsRef::as_ref) {
            let to_read_error = |error: walkdir::Error| Error::Read {
                file: error.path().unwrap_or(root).display().to_string(),
                cause: (error.into_io_error()).unwrap_or_else(|| {
                    std::io::Error::other("it is a symlink to a parent directory")
                }),
            };
            let before = inputs.len();
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|entry| {
                entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())
            }) {
                let entry = entry.map_err(to_read_error)?;
                let is_explicit = entry.depth() == 0;
                // A pipe is read only if it is given explicitly, since it may have no writer.
                if entry.file_type().is_file() || (is_explicit && !entry.file_type().is_dir()) {
                    let bytes = entry.metadata().map_err(to_read_error)?.len();
                    let name = entry.path().display().to_string();
                    let content = Content::File { path: entry.into_path(), bytes };
                    inputs.push(Input { name, content, is_explicit, url: None });
                }
            }
            if inputs.len() == before {
                let file = root.display().to_string();
                return Err(Error::InvalidFile {
                    file,
                    cause: "the directory contains no files".into(),
                });
            }
        }
        Ok(inputs)
    }

    /// The path or name used in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path of a local file, and whether the user gave that path.
    pub(crate) fn as_file(&self) -> Option<(&Path, bool)> {
        let Content::File { path, .. } = &self.content else { return None };
        Some((path, self.is_explicit))
    }

    /// The last component of the name.
    pub(crate) fn file_name(&self) -> String {
        Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Adds the known sizes of `inputs` to the total in `progress`.
    pub fn add_sizes_to(inputs: &[Input], progress: &Progress) {
        for input in inputs {
            if let Content::File { bytes, .. } = input.content {
                progress.reading.add_total(bytes);
            }
        }
    }
}

/// A file, or a member of an archive, after decompression.
pub(crate) struct Text<'a> {
    pub name: &'a str,
    /// Whether the user gave its path, rather than that of a directory or an archive.
    pub is_explicit: bool,
    pub reader: &'a mut dyn Read,
}

/// Calls `visit` with each text in `input` but documentation, in order and on this thread.
pub(crate) fn for_each_text(
    input: Input,
    progress: &Progress,
    mut visit: impl FnMut(Text) -> Result<()>,
) -> Result<()> {
    unpack::unpack(input, progress, &mut |unpack::Member { name, is_explicit, text }| {
        text.map_or(Ok(()), |reader| visit(Text { name, is_explicit, reader }))
    })
}

impl Text<'_> {
    /// Calls `visit` with each block of whole lines and its first line number, until it breaks.
    pub fn for_each_block<B>(
        self,
        progress: &Progress,
        mut visit: impl FnMut(u64, &[u8]) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        let mut buffer = blocks::new_buffer();
        let mut block_reader = blocks::BlockReader::new(self.name, self.reader);
        while let Some(range) = block_reader.next(&mut buffer)? {
            progress.check()?;
            let block = &buffer[range.start..range.end];
            if let ControlFlow::Break(value) = visit(range.first_line, block)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

/// Decodes input, which is UTF-8. Each invalid sequence becomes �, and makes the result owned.
///
/// NOAA's parsers call it only for names: their numbers and codes are matched as ASCII bytes.
pub(crate) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Metadata files that operating systems and archivers create.
fn is_hidden(name: &str) -> bool {
    (name.starts_with('.') && name != "." && name != "..")
        || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&name)
}

/// Documentation that accompanies data in a directory or an archive.
fn is_documentation(path: &str) -> bool {
    let name = path.rsplit(['/', '\\', ' ']).next().unwrap_or(path).to_ascii_lowercase();
    name.ends_with(".md")
        || ["readme", "license", "licence", "ghcnd-version"].iter().any(|s| name.starts_with(s))
}
