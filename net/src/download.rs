//! An HTTP response body, trimmed to the requested span and resumed if interrupted.

use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use reqwest::{Response, StatusCode, header};

use crate::error::format_root_cause;
use crate::http::get_header;
use crate::runtime::wait;
use crate::{Error, ErrorKind, FileInfo, Http, Request, Result, Span, Validators};

/// The bytes of a file as they arrive. They all come from one state of the file, and a body that
/// stops short of its announced length is an error, never an early end.
pub struct Download {
    request: Request,
    body: Body,
    /// The offset after the last byte put in `chunk`.
    position: u64,
    end: Option<u64>,
    ignored_range: bool,
    chunk: Bytes,
}

/// One response, and its current offset in the file.
struct Body {
    response: Response,
    info: FileInfo,
    offset: u64,
}

impl Http {
    /// Streams a whole file.
    pub fn get(&self, url: &str) -> Result<Download> {
        self.request(url).send()
    }

    /// Exactly the bytes in `range`, also from a server that ignores `Range`.
    pub fn get_range(&self, url: &str, range: Range<u64>) -> Result<Vec<u8>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let len = range.end - range.start;
        let bytes = self.request(url).span(Span::Range(range)).send()?.into_vec(len)?;
        if (bytes.len() as u64) < len {
            return Err(Error::new(url, ErrorKind::OutOfRange));
        }
        Ok(bytes)
    }
}

impl Request {
    /// Sends the request.
    pub fn send(self) -> Result<Download> {
        let response = self.call(None)?;
        Download::begin(self, response)
    }

    /// Sends the request, and gives `None` if the file still has the validators `cached`.
    pub fn send_if_changed(self, cached: &Validators) -> Result<Option<Download>> {
        let condition = match (&cached.etag, &cached.last_modified) {
            (Some(etag), _) => (header::IF_NONE_MATCH, etag.clone()),
            (None, Some(time)) => (header::IF_MODIFIED_SINCE, time.clone()),
            (None, None) => return self.send().map(Some),
        };
        let mut response = self.call(Some(condition))?;
        if response.status() == StatusCode::NOT_MODIFIED {
            // Servers also call a file unmodified that was replaced by one with an older time.
            let time = FileInfo::from_response(&response).validators.last_modified;
            if cached.etag.is_some() || time.is_none() || time == cached.last_modified {
                return Ok(None);
            }
            response = self.call(None)?;
        }
        Download::begin(self, response).map(Some)
    }
}

impl Download {
    fn begin(request: Request, response: Response) -> Result<Self> {
        let ignored_range =
            request.span.format_header().is_some() && response.status() == StatusCode::OK;
        let body = Body::from_response(&request, response)?;
        let span =
            if ignored_range && request.accepts_whole { &Span::Whole } else { &request.span };
        let (start, end) =
            resolve_span(span, body.info.len).map_err(|kind| Error::new(&request.url, kind))?;
        Ok(Self { request, body, position: start, end, ignored_range, chunk: Bytes::new() })
    }

    /// The metadata of the whole file.
    pub fn info(&self) -> &FileInfo {
        &self.body.info
    }

    /// Whether the server sent the whole file in response to a range request.
    pub fn ignored_range(&self) -> bool {
        self.ignored_range
    }

    /// All that is left, unless that is more than `limit` bytes.
    pub fn into_vec(mut self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.fill()? {
            let remaining_len = self.end.map_or(0, |end| end - self.position);
            if remaining_len.saturating_add((bytes.len() + self.chunk.len()) as u64) > limit {
                return Err(self.create_error(ErrorKind::TooLarge(limit)));
            }
            bytes.extend_from_slice(&std::mem::take(&mut self.chunk));
        }
        Ok(bytes)
    }

    /// False at the end. Only consecutive errors count against `Policy::retries`.
    fn fill(&mut self) -> Result<bool> {
        let mut failure_count = 0;
        while self.chunk.is_empty() {
            if self.end == Some(self.position) {
                return Ok(false);
            }
            let cause = match wait(self.body.response.chunk()) {
                Ok(Some(chunk)) => {
                    self.accept(chunk);
                    continue;
                }
                Ok(None) if self.info().len.is_some() => "the body ended early".to_owned(),
                Ok(None) if self.body.offset < self.position => {
                    return Err(self.create_error(ErrorKind::OutOfRange));
                }
                Ok(None) => return Ok(false),
                Err(error) => format_root_cause(&error.without_url()),
            };
            let policy = self.request.http.policy;
            // Without a validator, nothing would show that the rest is of the same file.
            if failure_count == policy.retries || self.info().validators == Validators::default() {
                let cause = format!("interrupted at byte {}: {cause}", self.body.offset);
                return Err(self.create_error(ErrorKind::Failed(cause)));
            }
            std::thread::sleep(policy.get_backoff(failure_count));
            failure_count += 1;
            self.resume()?;
        }
        Ok(true)
    }

    /// Keeps the part of `chunk` within the requested span.
    fn accept(&mut self, chunk: Bytes) {
        let len = chunk.len() as u64;
        let index = |offset: u64| offset.saturating_sub(self.body.offset).min(len) as usize;
        self.chunk = chunk.slice(index(self.position)..index(self.end.unwrap_or(u64::MAX)));
        self.position += self.chunk.len() as u64;
        self.body.offset = self.body.offset.saturating_add(len);
    }

    fn resume(&mut self) -> Result<()> {
        let FileInfo { validators, len, .. } = self.info();
        let span =
            self.end.map_or(Span::From(self.position), |end| Span::Range(self.position..end));
        let request = self.request.clone().span(span);
        let strong_etag = validators.etag.clone().filter(|etag| !etag.starts_with("W/"));
        let condition = strong_etag.or_else(|| validators.last_modified.clone());
        let response = match request.call(condition.map(|value| (header::IF_RANGE, value))) {
            Err(error) if matches!(error.kind, ErrorKind::Absent | ErrorKind::OutOfRange) => {
                return Err(self.create_error(ErrorKind::Changed));
            }
            response => response?,
        };
        let body = Body::from_response(&request, response)?;
        // A 206 may leave out `Last-Modified` when there is an ETag.
        let is_same = match &validators.etag {
            Some(_) => body.info.validators.etag == validators.etag,
            None => body.info.validators.last_modified == validators.last_modified,
        };
        if !is_same || len.is_some_and(|len| body.info.len != Some(len)) {
            return Err(self.create_error(ErrorKind::Changed));
        }
        self.end = self.end.map(|end| end.min(body.info.len.unwrap_or(end))).or(body.info.len);
        if self.end.is_some_and(|end| end < self.position) {
            return Err(self.create_error(ErrorKind::Changed));
        }
        self.body = body;
        Ok(())
    }

    fn create_error(&self, kind: ErrorKind) -> Error {
        Error::new(&self.request.url, kind)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill()?;
        (&mut self.chunk).reader().read(buffer)
    }
}

impl Body {
    /// Accepts the whole file, or exactly the span of `request`.
    fn from_response(request: &Request, response: Response) -> Result<Self> {
        let mut info = FileInfo::from_response(&response);
        let offset = match response.status() {
            StatusCode::OK => 0,
            StatusCode::PARTIAL_CONTENT => {
                let sent = get_header(response.headers(), header::CONTENT_RANGE);
                let part = sent.and_then(parse_content_range).filter(|(range, len)| {
                    resolve_span(&request.span, Some(*len)) == Ok((range.start, Some(range.end)))
                        && info.len.is_none_or(|body| body == range.end - range.start)
                });
                let Some((range, len)) = part else {
                    let requested =
                        request.span.format_header().unwrap_or_else(|| "the whole file".into());
                    let sent = sent.unwrap_or("an unnamed part").to_owned();
                    return Err(Error::new(
                        &request.url,
                        ErrorKind::WrongRange { requested, sent },
                    ));
                };
                info.len = Some(len);
                range.start
            }
            status => return Err(Error::new(&request.url, ErrorKind::Status(status))),
        };
        Ok(Self { response, info, offset })
    }
}

/// Where `span` starts and ends in a file of `len` bytes.
fn resolve_span(span: &Span, len: Option<u64>) -> Result<(u64, Option<u64>), ErrorKind> {
    let (start, end) = match span {
        Span::Whole | Span::From(0) => return Ok((0, len)),
        Span::From(start) => (*start, len),
        Span::Range(range) => (range.start, Some(range.end.min(len.unwrap_or(u64::MAX)))),
    };
    if end.is_some_and(|end| start >= end) { Err(ErrorKind::OutOfRange) } else { Ok((start, end)) }
}

/// Reads `bytes 10-19/500`.
fn parse_content_range(text: &str) -> Option<(Range<u64>, u64)> {
    let (range, len) = text.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, len.parse().ok()?))
}
