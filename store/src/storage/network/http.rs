//! A directory on a plain web server, which can only be read.

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use daybook_net::{Download, Http, Span, redact};
use parking_lot::Mutex;

use super::{convert_error, convert_stream_error};
use crate::storage::{Blob, Storage, TempFile};

#[derive(Clone)]
pub(crate) struct HttpStorage {
    http: Http,
    /// Ends with a slash. Like the query, it may contain a secret.
    base_url: String,
    query: String,
}

impl HttpStorage {
    pub fn new(http: &Http, base_url: String, query: &str) -> Self {
        HttpStorage { http: http.clone(), base_url, query: query.to_owned() }
    }

    fn url(&self, name: &str) -> String {
        format!("{}{name}{}", self.base_url, self.query)
    }
}

fn reject_write<T>() -> io::Result<T> {
    let cause =
        "a web server can only be read: push to the directory that it serves, or to a bucket";
    Err(io::Error::new(ErrorKind::Unsupported, cause))
}

impl Storage for HttpStorage {
    fn location(&self, name: &str) -> String {
        redact(&self.url(name))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        let download = self.http.request(&self.url(name)).no_cache().send();
        download.and_then(|download| download.into_vec(limit)).map_err(convert_error)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        let (http, url) = (self.http.clone(), self.url(name));
        Ok(Arc::new(HttpFile {
            http,
            url,
            has_ranges: false.into(),
            cached_spool: Mutex::default(),
        }))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        reject_write()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        reject_write()
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        reject_write()
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        reject_write()
    }

    fn sync(&self) -> io::Result<()> {
        reject_write()
    }
}

struct HttpFile {
    http: Http,
    url: String,
    has_ranges: AtomicBool,
    /// From a server that ignores `Range`. Until that is known, one request at a time is sent.
    cached_spool: Mutex<Option<Spool>>,
}

/// A sequential download of a file, buffered on disk up to the highest requested offset.
struct Spool {
    rest: Download,
    file: File,
    len: u64,
}

impl Spool {
    fn read_at(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut buffer = Vec::new();
        while self.len < offset + len as u64 {
            buffer.resize(1 << 20, 0);
            match self.rest.read(&mut buffer).map_err(convert_stream_error)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => {
                    self.file.write_all(&buffer[..read])?;
                    self.len += read as u64;
                }
            }
        }
        self.file.read_at(offset, len)
    }
}

impl Blob for HttpFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let range = offset..offset + len as u64;
        let mut cached_spool = self.cached_spool.lock();
        if range.is_empty() || self.has_ranges.load(Ordering::Relaxed) {
            drop(cached_spool);
            return self.http.get_range(&self.url, range).map_err(convert_error);
        }
        let mut spool = match cached_spool.take() {
            Some(spool) => spool,
            None => {
                let request = self.http.request(&self.url).span(Span::Range(range)).or_whole();
                let download = request.send().map_err(convert_error)?;
                if !download.ignored_range() {
                    self.has_ranges.store(true, Ordering::Relaxed);
                    drop(cached_spool);
                    let bytes = download.into_vec(len as u64).map_err(convert_error)?;
                    return (bytes.len() == len)
                        .then_some(bytes)
                        .ok_or(ErrorKind::UnexpectedEof.into());
                }
                Spool { rest: download, file: tempfile::tempfile()?, len: 0 }
            }
        };
        let bytes = spool.read_at(offset, len)?;
        *cached_spool = Some(spool);
        Ok(bytes)
    }
}

impl Debug for HttpStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location(""))
    }
}

impl Debug for HttpFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.url))
    }
}
