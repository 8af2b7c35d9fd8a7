//! Fetches a file in full, from its last day, or not at all, depending on the cache.

use std::io::{self, BufWriter, Cursor, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::SystemTime;

use chrono::{DateTime, TimeDelta, Utc};
use daybook_net::{Download, ErrorKind, FileInfo, Request, Span, Validators, redact};
use daybook_store::Day;

use super::cache::{CacheEntry, FileState};
use super::site::{RemoteFile, ignore_absent, is_html};
use super::tail::{FileInspection, Tail, inspect_file};
use super::{DownloadOptions, Error, MAX_CONNECTIONS, Result};
use crate::ingest::input::remote::read_ahead;
use crate::{Input, Source};

/// The size limit of a station file or a list, which is buffered compressed and decompressed.
pub(super) const MAX_FILE_BYTES: u64 = 512 << 20;
/// The maximum time between two full reads of a file that keeps changing.
pub(super) const FULL_READ_INTERVAL: TimeDelta = TimeDelta::days(30);
/// How often a download restarts because the file was replaced during the transfer.
const MAX_RESTARTS: usize = 2;

/// Fetches the files of one batch.
pub(super) struct Transfer<'a> {
    pub source: Source,
    pub download_options: &'a DownloadOptions,
    pub cache_entry: &'a CacheEntry,
    /// A file whose last full read is before this Unix time is read in full if it may have changed.
    pub due_before: i64,
}

/// The time for [`Transfer::due_before`] in a year that ends with `last_day`.
pub(super) fn compute_due_time(last_day: Day, now: DateTime<Utc>) -> i64 {
    let year_end = (i64::from(last_day.number()) + 1) * TimeDelta::days(1).num_seconds();
    let period_start = (now - FULL_READ_INTERVAL).timestamp() + 1;
    if year_end <= now.timestamp() { year_end.max(period_start) } else { period_start }
}

/// The result of requesting a file.
pub(super) enum Fetched<T> {
    Absent,
    Unchanged(Box<FileState>),
    Changed(T),
}

/// A station file or a list, or its tail.
pub(super) struct TextFile {
    pub input: Input,
    pub entry: FileState,
    /// The header whose hash is in `entry.tail`.
    pub header: Vec<u8>,
    /// The first day covered, if only the tail was fetched.
    pub from: Option<Day>,
    pub is_truncated: bool,
}

/// A year file that is being downloaded.
pub(super) struct YearStream {
    pub input: Input,
    pub entry: FileState,
    /// The content hash, set once the input has been read.
    pub content: Arc<OnceLock<[u8; 32]>>,
}

impl Transfer<'_> {
    /// Fetches the first format of `file` that exists, and returns which it is. A format that was
    /// imported before comes first, as it may be unchanged or only have grown.
    pub fn fetch_any_format<'f>(
        &self,
        file: &'f RemoteFile,
    ) -> Result<(&'f RemoteFile, Fetched<TextFile>)> {
        let mut formats = Vec::from_iter(file.iter_formats());
        formats.sort_by_key(|format| !self.cache_entry.files.contains_key(&redact(&format.url)));
        for &format in &formats {
            match self.fetch_text(format, &redact(&format.url))? {
                Fetched::Absent => {}
                fetched => return Ok((format, fetched)),
            }
        }
        Ok((formats[0], Fetched::Absent))
    }

    /// Fetches a file that is small enough to be validated in memory before it is parsed.
    pub fn fetch_text(&self, file: &RemoteFile, name: &str) -> Result<Fetched<TextFile>> {
        let is_due = |entry: &FileState| entry.last_full_read < self.due_before;
        let cached =
            self.cache_entry.files.get(name).filter(|entry| entry.is_exact || !is_due(entry));
        if let Some(entry) = cached.filter(|entry| entry.etag.is_some() && entry.etag == file.etag)
        {
            return Ok(Fetched::Unchanged(entry.clone().into()));
        }
        let mut tail = cached.filter(|entry| !is_due(entry)).and_then(|entry| {
            let (tail, header) = entry.tail.as_ref()?;
            Some((entry, tail, self.cache_entry.headers.get(header)?.as_slice()))
        });
        let mut restarts = 0;
        loop {
            let fetched = match tail.take() {
                Some((entry, tail, header)) => self.fetch_tail(&file.url, entry, tail, header),
                None => self.fetch_full(&file.url, cached).map(Some),
            };
            match fetched {
                Ok(None) => {}
                Ok(Some(Fetched::Absent)) if file.is_listed => {
                    let cause = "the server lists it, but sent an HTML page in its place";
                    return Err(create_file_error(&file.url, cause.into()));
                }
                Ok(Some(fetched)) => return Ok(fetched),
                Err(Error::Net(error)) if error.is_absent() && !file.is_listed => {
                    return Ok(Fetched::Absent);
                }
                Err(Error::Net(error))
                    if error.kind == ErrorKind::Changed && restarts < MAX_RESTARTS =>
                {
                    restarts += 1
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn fetch_full(&self, url: &str, cached: Option<&FileState>) -> Result<Fetched<TextFile>> {
        match send(self.download_options.http.request(url), cached)? {
            Response::Unchanged(entry) => Ok(Fetched::Unchanged(entry)),
            Response::Body(download) => self.read_full_text(url, *download),
        }
    }

    fn read_full_text(&self, url: &str, download: Download) -> Result<Fetched<TextFile>> {
        let entry = self.build_file_state(download.info());
        let mut text = receive_body(download, self.download_options)?;
        if is_html(&text) {
            return Ok(Fetched::Absent);
        }
        let entry = FileState { len: text.len() as u64, ..entry };
        let is_gzipped = text.starts_with(&[0x1f, 0x8b]);
        if is_gzipped {
            text = inflate(&text).map_err(|cause| create_file_error(url, cause))?;
        }
        let mut inspection =
            inspect_file(self.source, &mut text).map_err(|cause| create_file_error(url, cause))?;
        inspection.tail.take_if(|_| is_gzipped);
        Ok(Fetched::Changed(TextFile::new(url, text, entry, inspection, None)))
    }

    /// Returns `None` if the change is not an append, so that the file must be read in full.
    fn fetch_tail(
        &self,
        url: &str,
        cached: &FileState,
        tail: &Tail,
        header: &[u8],
    ) -> Result<Option<Fetched<TextFile>>> {
        let request =
            self.download_options.http.request(url).span(Span::From(tail.offset)).or_whole();
        let download = match send(request, Some(cached)) {
            Ok(Response::Unchanged(entry)) => return Ok(Some(Fetched::Unchanged(entry))),
            Ok(Response::Body(download)) if download.ignored_range() => {
                return self.read_full_text(url, *download).map(Some);
            }
            Ok(Response::Body(download)) => *download,
            Err(error)
                if matches!(error.kind, ErrorKind::OutOfRange | ErrorKind::WrongRange { .. }) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        let entry = FileState {
            last_full_read: cached.last_full_read,
            is_exact: false,
            ..self.build_file_state(download.info())
        };
        let end = receive_body(download, self.download_options)?;
        let has_new_validators =
            (&entry.etag, &entry.last_modified) != (&cached.etag, &cached.last_modified);
        if !tail.is_prefix_of(&end) || (has_new_validators && entry.len <= cached.len) {
            return Ok(None);
        }
        // Pad with empty lines, so that errors have the line numbers of the full file.
        let padding = vec![b'\n'; tail.line as usize];
        let mut text = [header, &padding, &end].concat();
        let Ok(mut inspection) = inspect_file(self.source, &mut text) else { return Ok(None) };
        // No tail means that a new line is out of order, and belongs to a day that was not fetched.
        let Some(next) = &mut inspection.tail else { return Ok(None) };
        next.offset = next.offset + tail.offset - (header.len() + padding.len()) as u64;
        Ok(Some(Fetched::Changed(TextFile::new(url, text, entry, inspection, Some(tail.day)))))
    }

    /// Fetches a year file. A file that was read before is spooled to `temp_directory`, and is
    /// parsed only if its hash has changed.
    pub fn fetch_year_file(
        &self,
        url: &str,
        name: &str,
        temp_directory: &Path,
    ) -> Result<Fetched<YearStream>> {
        let cached = self.cache_entry.files.get(name);
        let download = match ignore_absent(send(self.download_options.http.request(url), cached))? {
            None => return Ok(Fetched::Absent),
            Some(Response::Unchanged(entry)) => return Ok(Fetched::Unchanged(entry)),
            Some(Response::Body(download)) => *download,
        };
        let entry = self.build_file_state(download.info());
        let mut body = HashingReader::new(download, &self.download_options.progress);
        let content = Arc::clone(&body.hash);
        let Some(previous) = cached.and_then(|entry| entry.content) else {
            let input = Input::stream(redact(url), read_ahead(body));
            return Ok(Fetched::Changed(YearStream { input, entry, content }));
        };
        let mut spool = || {
            let mut file = tempfile::tempfile_in(temp_directory)?;
            let mut writer = BufWriter::with_capacity(1 << 20, &mut file);
            io::copy(&mut body, &mut writer)?;
            writer.flush()?;
            drop(writer);
            file.rewind().map(|()| file)
        };
        let file = spool().map_err(|error: io::Error| match error.downcast() {
            Ok(error) => Error::Net(error),
            Err(error) => crate::Error::Spill(error).into(),
        })?;
        if content.get() == Some(&previous) {
            return Ok(Fetched::Unchanged(Box::new(FileState {
                content: Some(previous),
                ..entry
            })));
        }
        Ok(Fetched::Changed(YearStream { input: Input::stream(redact(url), file), entry, content }))
    }

    /// The state of a file after a full read.
    fn build_file_state(&self, info: &FileInfo) -> FileState {
        let Validators { etag, last_modified } = info.validators.clone();
        let modified =
            last_modified.as_ref().and_then(|time| DateTime::parse_from_rfc2822(time).ok());
        let age = modified.and_then(|time| SystemTime::from(time).elapsed().ok());
        FileState {
            has_reliable_validators: etag.is_some() || age.is_some_and(|age| age.as_secs() >= 2),
            etag,
            last_modified,
            len: info.len.unwrap_or(0),
            last_full_read: self.download_options.now.timestamp(),
            is_exact: true,
            content: None,
            tail: None,
            version: None,
            follows_diffs: false,
        }
    }
}

impl TextFile {
    fn new(
        url: &str,
        text: Vec<u8>,
        entry: FileState,
        inspection: FileInspection,
        from: Option<Day>,
    ) -> TextFile {
        let header = text[..inspection.header_len].to_vec();
        let entry = FileState {
            tail: inspection.tail.map(|tail| (tail, blake3::hash(&header).into())),
            ..entry
        };
        let input = Input::stream(redact(url), Cursor::new(text));
        TextFile { input, entry, header, from, is_truncated: inspection.is_truncated }
    }
}

enum Response {
    Unchanged(Box<FileState>),
    Body(Box<Download>),
}

/// Sends `request`, conditionally if `cached` has reliable validators.
fn send(request: Request, cached: Option<&FileState>) -> daybook_net::Result<Response> {
    let body = |download| Response::Body(Box::new(download));
    let Some(cached) = cached.filter(|state| state.has_reliable_validators) else {
        return request.send().map(body);
    };
    let validators =
        Validators { etag: cached.etag.clone(), last_modified: cached.last_modified.clone() };
    Ok(request
        .send_if_changed(&validators)?
        .map_or_else(|| Response::Unchanged(cached.clone().into()), body))
}

/// Buffers the body of `download`, and adds its size to the progress.
pub(super) fn receive_body(download: Download, options: &DownloadOptions) -> Result<Vec<u8>> {
    let bytes = download.into_vec(MAX_FILE_BYTES)?;
    options.progress.bytes.add_total(bytes.len() as u64);
    options.progress.bytes.advance(bytes.len() as u64);
    Ok(bytes)
}

fn inflate(compressed: &[u8]) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    match flate2::bufread::MultiGzDecoder::new(compressed)
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut text)
    {
        Ok(len) if len as u64 > MAX_FILE_BYTES => {
            Err(format!("it unpacks to over {} MiB", MAX_FILE_BYTES >> 20))
        }
        Ok(_) => Ok(text),
        Err(cause) => Err(format!("the file is truncated or corrupt ({cause})")),
    }
}

fn create_file_error(url: &str, cause: String) -> Error {
    crate::Error::InvalidFile { file: redact(url), cause }.into()
}

/// Runs `work` on `items` with up to `connections` threads, and passes the results to `consume` in
/// completion order: in input order, one slow or retried file would stall all other connections.
/// A thread blocks until its result is received, and exits if `consume` returns.
pub(super) fn map_concurrently<'a, I: Sync, T: Send, R>(
    items: &'a [I],
    connections: usize,
    work: impl Fn(&'a I) -> T + Sync,
    consume: impl FnOnce(&mut (dyn Iterator<Item = (&'a I, T)> + Send)) -> R,
) -> R {
    let (next, work) = (&AtomicUsize::new(0), &work);
    thread::scope(|scope| {
        let (sender, results) = sync_channel(0);
        for sender in vec![sender; connections.clamp(1, MAX_CONNECTIONS).min(items.len())] {
            scope.spawn(move || {
                while let Some(item) = items.get(next.fetch_add(1, Relaxed))
                    && sender.send((item, work(item))).is_ok()
                {}
            });
        }
        consume(&mut results.into_iter())
    })
}

/// Counts and hashes a gzip file as it is read. The hash excludes the header's timestamp, which
/// changes whenever the file is regenerated.
struct HashingReader {
    download: Download,
    hasher: blake3::Hasher,
    position: usize,
    progress: Arc<super::DownloadProgress>,
    /// Set at the end of the file.
    pub hash: Arc<OnceLock<[u8; 32]>>,
}

impl HashingReader {
    pub fn new(download: Download, progress: &Arc<super::DownloadProgress>) -> HashingReader {
        progress.bytes.add_total(download.info().len.unwrap_or(0));
        let (hasher, progress) = (blake3::Hasher::new(), Arc::clone(progress));
        HashingReader { download, hasher, position: 0, progress, hash: Arc::default() }
    }
}

impl Read for HashingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const END_OF_GZIP_TIME: usize = 8;
        let len = self.download.read(buffer)?;
        self.hasher.update(&buffer[END_OF_GZIP_TIME.saturating_sub(self.position).min(len)..len]);
        self.position = self.position.saturating_add(len);
        self.progress.bytes.advance(len as u64);
        if len == 0 && !buffer.is_empty() {
            self.hash.get_or_init(|| self.hasher.finalize().into());
        }
        Ok(len)
    }
}
