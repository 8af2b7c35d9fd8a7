//! Requests to plain HTTP servers, and their retries.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, Method, Response, Url, redirect};

use crate::error::{RETRYABLE_STATUSES, format_root_cause};
use crate::runtime::wait;
use crate::{Environment, Error, ErrorKind, Policy, Result, check_address, transport};

const MAX_REDIRECTS: usize = 10;

/// A client for `http://` and `https://`. Its clones share a pool of connections.
#[derive(Clone)]
pub struct Http {
    client: Client,
    pub(crate) policy: Policy,
}

/// The requested bytes of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Span {
    /// All of them.
    #[default]
    Whole,
    /// From this offset, which must lie inside the file, to the end.
    From(u64),
    /// These, or as many as there are. The range must not be empty, and must start inside the file.
    Range(Range<u64>),
}

/// The headers that identify one version of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Validators {
    /// The `ETag` header.
    pub etag: Option<String>,
    /// The `Last-Modified` header.
    pub last_modified: Option<String>,
}

/// A file's metadata, from the response headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Where it was found after redirects, without credentials or query.
    pub url: String,
    /// The length of the whole file, if the response has it.
    pub len: Option<u64>,
    /// For [`Request::send_if_changed`].
    pub validators: Validators,
}

/// A GET that has not been sent yet.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(crate) http: Http,
    pub(crate) url: String,
    pub(crate) span: Span,
    pub(crate) accepts_whole: bool,
    headers: Vec<(HeaderName, String)>,
}

impl Http {
    /// A client with the [`Policy`] from this process's environment.
    pub fn from_env() -> Result<Self> {
        Self::new(Policy::from_environment(&Environment::current())?)
    }

    /// A client with `policy`.
    pub fn new(policy: Policy) -> Result<Self> {
        Ok(Self {
            client: transport::build_client(policy.read_timeout, create_redirect_policy)?,
            policy,
        })
    }

    /// Starts a request for the whole of `url`.
    pub fn request(&self, url: &str) -> Request {
        Request {
            http: self.clone(),
            url: url.to_owned(),
            span: Span::Whole,
            accepts_whole: false,
            headers: Vec::new(),
        }
    }

    /// `None` if there is no such file.
    pub fn stat(&self, url: &str) -> Result<Option<FileInfo>> {
        match self.call(Method::HEAD, url, &[]) {
            Err(error) if error.is_absent() => Ok(None),
            response => Ok(Some(FileInfo::from_response(&response?))),
        }
    }

    /// Sends a request until it gets 200, 206 or 304, a permanent error, or exhausts its retries.
    pub(crate) fn call(
        &self,
        method: Method,
        url: &str,
        headers: &[(HeaderName, String)],
    ) -> Result<Response> {
        check_address(url)?;
        let fail = |kind| Err(Error::new(url, kind));
        let Some(parsed) = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"))
        else {
            return fail(ErrorKind::Invalid("not an http:// or https:// address".into()));
        };
        let mut failure_count = 0;
        loop {
            let request = headers.iter().fold(
                self.client.request(method.clone(), parsed.clone()),
                |request, (name, value)| request.header(name, value),
            );
            let (kind, retry_delay) = match wait(async { request.send().await }) {
                Ok(response) => match response.status().as_u16() {
                    200 | 206 | 304 => return Ok(response),
                    404 | 410 => return fail(ErrorKind::Absent),
                    416 => return fail(ErrorKind::OutOfRange),
                    status if RETRYABLE_STATUSES.contains(&status) => (
                        ErrorKind::Status(response.status()),
                        parse_retry_after(response.headers()).or_else(|| {
                            parse_rate_limit(response.headers()).filter(|_| status == 429)
                        }),
                    ),
                    _ => return fail(ErrorKind::Status(response.status())),
                },
                Err(error) => {
                    let is_permanent = error.is_redirect() || error.is_builder();
                    let kind = ErrorKind::Failed(format_root_cause(&error.without_url()));
                    if is_permanent {
                        return fail(kind);
                    }
                    (kind, None)
                }
            };
            let backoff =
                self.policy.get_backoff(failure_count).max(retry_delay.unwrap_or_default());
            if failure_count == self.policy.retries || backoff > self.policy.max_backoff {
                return fail(kind);
            }
            std::thread::sleep(backoff);
            failure_count += 1;
        }
    }
}

fn create_redirect_policy() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
        if attempt.previous().len() > MAX_REDIRECTS {
            attempt.error("too many redirects")
        } else if was_secure && attempt.url().scheme() != "https" {
            attempt.error("redirected from https to an unencrypted address")
        } else {
            attempt.follow()
        }
    })
}

impl Request {
    /// Requests part of the file. If the server sends all of it, the rest is read and dropped.
    pub fn span(mut self, span: Span) -> Self {
        self.span = span;
        self
    }

    /// If the server ignores the span, takes the whole file that it sends instead.
    /// [`Download::ignored_range`](crate::Download::ignored_range) reports whether it did.
    pub fn or_whole(mut self) -> Self {
        self.accepts_whole = true;
        self
    }

    /// Makes intermediate caches revalidate the file with the origin.
    pub fn no_cache(mut self) -> Self {
        self.headers.push((header::CACHE_CONTROL, "no-cache".into()));
        self
    }

    pub(crate) fn call(&self, condition: Option<(HeaderName, String)>) -> Result<Response> {
        let mut headers = self.headers.clone();
        headers.extend(self.span.format_header().map(|range| (header::RANGE, range)));
        headers.extend(condition);
        self.http.call(Method::GET, &self.url, &headers)
    }
}

impl Span {
    pub(crate) fn format_header(&self) -> Option<String> {
        match self {
            Self::Whole | Self::From(0) => None,
            Self::From(start) => Some(format!("bytes={start}-")),
            Self::Range(range) => {
                Some(format!("bytes={}-{}", range.start, range.end.saturating_sub(1)))
            }
        }
    }
}

impl FileInfo {
    pub(crate) fn from_response(response: &Response) -> Self {
        let text = |name| get_header(response.headers(), name).map(str::to_owned);
        let final_url = response.url();
        Self {
            url: final_url.origin().ascii_serialization() + &final_url.path().replace('@', "%40"),
            len: text(header::CONTENT_LENGTH).and_then(|len| len.parse().ok()),
            validators: Validators {
                etag: text(header::ETAG),
                last_modified: text(header::LAST_MODIFIED),
            },
        }
    }
}

pub(crate) fn get_header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// `Retry-After` is a number of seconds or a date.
fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = get_header(headers, header::RETRY_AFTER)?;
    text.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
        SystemTime::from(date).duration_since(SystemTime::now()).ok()
    })
}

/// The time until the exhausted quotas of the `RateLimit` header reset. It lists them as
/// `"name";r=REMAINING;t=SECONDS`.
fn parse_rate_limit(headers: &HeaderMap) -> Option<Duration> {
    let quotas = headers.get_all("ratelimit").into_iter().filter_map(|value| value.to_str().ok());
    let parse_quota = |quota: &str| {
        let find_parameter = |name: &str| {
            quota.split(';').find_map(|it| it.trim().strip_prefix(name)?.parse::<u64>().ok())
        };
        Some((find_parameter("r=")? == 0, find_parameter("t=")?))
    };
    let (_, seconds) = quotas.flat_map(|text| text.split(',')).filter_map(parse_quota).max()?;
    Some(Duration::from_secs(seconds))
}
