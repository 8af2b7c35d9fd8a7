//! A web server on loopback that serves a directory, injects faults and logs requests.

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::UNIX_EPOCH;

use crate::bucket_listing::BucketEmulation;
use crate::request::{LoggedRequest, compute_etag, read_request};

/// A fault to inject into a response. Several may apply to one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Ignore `Range` and send the whole file.
    IgnoreRange,
    /// Send a range that starts one byte early, with a matching `Content-Range`.
    WrongRange,
    /// Send no `ETag`, which leaves `Last-Modified`.
    NoEtag,
    /// Send neither `ETag` nor `Last-Modified`.
    NoValidators,
    /// Close the connection after this many bytes of the body.
    DisconnectAfter(usize),
    /// Stall after this many bytes of the body, until the client disconnects.
    StallAfter(usize),
    /// Never respond.
    Stall,
    /// Respond with this status and no body.
    Status(u16),
    /// Respond with this status and this `Retry-After`.
    RetryAfter(u16, String),
    /// Respond with 429 and this `RateLimit`.
    RateLimit(String),
    /// Respond with this status and this HTML instead of the file.
    Page(u16, String),
    /// Redirect to this base URL followed by the request's path.
    RedirectTo(String),
}

/// Serves files with ranges and validators, and directories as HTML indexes, until dropped.
pub struct FileServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rules: Vec<FaultRule>,
    hook: Option<(String, Box<dyn FnOnce() + Send>)>,
    log: Vec<LoggedRequest>,
    is_stopped: bool,
    bucket: Option<BucketEmulation>,
}

struct FaultRule {
    path_substring: String,
    request_count: usize,
    fault: Fault,
}

struct Response {
    status: u16,
    headers: Vec<String>,
    body: Vec<u8>,
}

impl FileServer {
    /// Serves the directory `root` on a free port.
    pub fn start(root: impl AsRef<Path>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port on loopback");
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared { root: root.as_ref().to_owned(), state: Mutex::default() });
        let server = Arc::clone(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if server.lock_state().is_stopped {
                    break;
                }
                let server = Arc::clone(&server);
                thread::spawn(move || server.serve_connection(stream));
            }
        });
        Self { address, shared }
    }

    /// Returns the URL of `path`, which has no leading slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    /// Writes a file to be served, creating its parent directories.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.shared.root.join(path);
        fs::create_dir_all(path.parent().expect("a file has a parent directory"))
            .expect("a writable root");
        fs::write(path, content).expect("a writable root");
    }

    /// Applies `fault` to the next `request_count` requests whose path contains `path_substring`.
    pub fn inject_fault(&self, path_substring: &str, request_count: usize, fault: Fault) {
        self.shared.lock_state().rules.push(FaultRule {
            path_substring: path_substring.to_owned(),
            request_count,
            fault,
        });
    }

    /// Applies `fault` to every request whose path contains `path_substring`.
    pub fn inject_persistent_fault(&self, path_substring: &str, fault: Fault) {
        self.inject_fault(path_substring, usize::MAX, fault);
    }

    /// Calls `hook` once, before responding to the next request whose path contains `path_substring`.
    pub fn set_request_hook(&self, path_substring: &str, hook: impl FnOnce() + Send + 'static) {
        self.shared.lock_state().hook = Some((path_substring.to_owned(), Box::new(hook)));
    }

    /// Emulates a public S3 bucket at `root_path`, which is empty or ends in a slash: no directory
    /// has an index page, and `?list-type=2` returns `page_size` keys per page.
    pub fn emulate_bucket(&self, root_path: &str, page_size: usize) {
        self.shared.lock_state().bucket =
            Some(BucketEmulation { root_path: root_path.to_owned(), page_size });
    }

    /// Removes all injected faults.
    pub fn clear_faults(&self) {
        self.shared.lock_state().rules.clear();
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        self.shared.lock_state().log.clone()
    }

    /// The total size of all logged response bodies.
    pub fn bytes_sent(&self) -> usize {
        self.shared.lock_state().log.iter().map(|request| request.body_len).sum()
    }

    /// Clears the request log.
    pub fn clear_log(&self) {
        self.shared.lock_state().log.clear();
    }
}

impl Drop for FileServer {
    fn drop(&mut self) {
        self.shared.lock_state().is_stopped = true;
        // Unblocks `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding the lock")
    }

    fn serve_connection(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some((mut request, _)) = read_request(&mut reader)? {
            if self.lock_state().is_stopped {
                break;
            }
            let hook =
                self.lock_state().hook.take_if(|(part, _)| request.path.contains(part.as_str()));
            if let Some((_, hook)) = hook {
                hook();
            }
            let faults = self.consume_faults(&request.path);
            let Response { status, headers, body } = self.build_response(&request, &faults);
            let body_limit = faults.iter().find_map(|fault| match fault {
                Fault::DisconnectAfter(len) | Fault::StallAfter(len) => Some(*len),
                Fault::Stall => Some(0),
                _ => None,
            });
            let len = if request.method == "HEAD" { 0 } else { body.len() };
            let sent_body = &body[..len.min(body_limit.unwrap_or(len))];
            (request.status, request.body_len) = (status, sent_body.len());
            // Log before responding, so that a client that has its response finds the request in
            // the log.
            self.lock_state().log.push(request);
            if !faults.contains(&Fault::Stall) {
                let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
                let len = body.len();
                let head = format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {len}\r\n\r\n");
                stream.write_all(head.as_bytes())?;
                stream.write_all(sent_body)?;
            }
            if faults.iter().any(|fault| matches!(fault, Fault::Stall | Fault::StallAfter(_))) {
                io::copy(&mut reader, &mut io::sink())?;
            }
            if body_limit.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn consume_faults(&self, path: &str) -> Vec<Fault> {
        let mut faults = Vec::new();
        for rule in &mut self.lock_state().rules {
            if rule.request_count > 0 && path.contains(&rule.path_substring) {
                rule.request_count -= 1;
                faults.push(rule.fault.clone());
            }
        }
        faults
    }

    fn build_response(&self, request: &LoggedRequest, faults: &[Fault]) -> Response {
        let empty_response = |status, headers| Response { status, headers, body: Vec::new() };
        for fault in faults {
            return match fault {
                Fault::Status(status) => empty_response(*status, vec![]),
                Fault::RetryAfter(status, retry_after) => {
                    empty_response(*status, vec![format!("Retry-After: {retry_after}")])
                }
                Fault::RateLimit(value) => empty_response(429, vec![format!("RateLimit: {value}")]),
                Fault::Page(status, html) => build_html_response(*status, html.clone()),
                Fault::RedirectTo(base) => {
                    empty_response(302, vec![format!("Location: {base}{}", request.path)])
                }
                _ => continue,
            };
        }
        if !["GET", "HEAD", "POST"].contains(&request.method.as_str()) {
            return empty_response(405, vec![]);
        }
        let path = self.root.join(request.path.trim_start_matches('/'));
        let bucket = self.lock_state().bucket.clone();
        let response = match path.is_dir() {
            _ if request.path.contains("..") => return empty_response(404, vec![]),
            true => match bucket {
                Some(bucket) => bucket.list_page(&path, request).map(|xml| Response {
                    status: 200,
                    headers: vec!["Content-Type: application/xml".into()],
                    body: xml.into_bytes(),
                }),
                None => build_index_page(&path),
            },
            false => build_file_response(&path, request, faults),
        };
        response.unwrap_or_else(|_| empty_response(404, vec![]))
    }
}

fn build_html_response(status: u16, html: String) -> Response {
    Response { status, headers: vec!["Content-Type: text/html".into()], body: html.into_bytes() }
}

fn build_index_page(directory: &Path) -> io::Result<Response> {
    let mut links = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let slash = if entry.path().is_dir() { "/" } else { "" };
        let name = format!("{}{slash}", entry.file_name().display());
        links.push(format!("<a href=\"{name}\">{name}</a>\n"));
    }
    links.sort();
    Ok(build_html_response(200, format!("<html><body>\n{}</body></html>\n", links.concat())))
}

fn build_file_response(
    path: &Path,
    request: &LoggedRequest,
    faults: &[Fault],
) -> io::Result<Response> {
    let body = fs::read(path)?;
    let etag = compute_etag(&body);
    let modified = fs::metadata(path)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let modified = format_http_date(modified.as_secs());
    let mut headers = Vec::new();
    if !faults.contains(&Fault::NoValidators) {
        headers.push(format!("Last-Modified: {modified}"));
        headers.extend((!faults.contains(&Fault::NoEtag)).then(|| format!("ETag: {etag}")));
    }
    let is_current =
        |name| request.headers.get(name).map(|validator| [&etag, &modified].contains(&validator));
    if is_current("if-none-match").or(is_current("if-modified-since")) == Some(true) {
        return Ok(Response { status: 304, headers, body: Vec::new() });
    }
    let supports_range =
        !faults.contains(&Fault::IgnoreRange) && is_current("if-range") != Some(false);
    let range = request.headers.get("range").filter(|_| supports_range);
    let Some((first, last)) = range.and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
    else {
        return Ok(Response { status: 200, headers, body });
    };
    let len = body.len();
    let (start, end) = match (first.parse::<usize>(), last.parse::<usize>()) {
        (Ok(first), last) => (first, last.map_or(len, |last| len.min(last.saturating_add(1)))),
        (Err(_), last) => (len.saturating_sub(last.unwrap_or(0)), len),
    };
    if start >= end {
        headers.push(format!("Content-Range: bytes */{len}"));
        return Ok(Response { status: 416, headers, body: Vec::new() });
    }
    let start = start.saturating_sub(usize::from(faults.contains(&Fault::WrongRange)));
    headers.push(format!("Content-Range: bytes {start}-{}/{len}", end - 1));
    Ok(Response { status: 206, headers, body: body[start..end].to_vec() })
}

fn format_http_date(unix_seconds: u64) -> String {
    const WEEKDAYS: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let (mut days, time) = (unix_seconds / 86_400, unix_seconds % 86_400);
    let weekday = WEEKDAYS[(days % 7) as usize];
    let (mut year, mut month) = (1970, 0);
    loop {
        let february = if year % 4 == 0 { 29 } else { 28 };
        let len = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if days < len {
            break;
        }
        (days, year, month) = (days - len, year + month / 11, (month + 1) % 12);
    }
    let clock = format!("{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60);
    format!("{weekday}, {:02} {} {year} {clock} GMT", days + 1, MONTHS[month])
}
