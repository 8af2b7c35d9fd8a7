//! An in-memory S3 bucket on loopback, with configurable support for conditional writes.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use crate::request::{LoggedRequest, compute_etag, read_request};

const LAST_MODIFIED: &str = "Wed, 01 Jan 2020 00:00:00 GMT";

/// How the server treats `If-Match` and `If-None-Match` on a `PUT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preconditions {
    /// As Amazon S3 does.
    #[default]
    Enforced,
    /// Writes regardless of either header.
    Ignored,
    /// Enforces only `If-None-Match`.
    IfMatchIgnored,
    /// Responds to either header with 501.
    NotImplemented,
    /// Responds to `If-Match` with 412 even if the ETag is current.
    IfMatchAlwaysFails,
}

/// Serves one bucket under any name until dropped. It has no multipart uploads.
pub struct MockBucket {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<String, Vec<u8>>,
    preconditions: Preconditions,
    /// The next `PUT` of this key takes effect, and responds with 500.
    failing_key: Option<String>,
    log: Vec<LoggedRequest>,
    is_stopped: bool,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("nothing panics while holding the lock")
}

impl MockBucket {
    /// Listens on a free port.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port on loopback");
        let address = listener.local_addr().expect("a bound socket has an address");
        let state = Arc::<Mutex<State>>::default();
        let server_state = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if lock(&server_state).is_stopped {
                    break;
                }
                let state = Arc::clone(&server_state);
                thread::spawn(move || serve_connection(stream, &state));
            }
        });
        Self { address, state }
    }

    /// The environment variables that configure a client for this server, with dummy credentials.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", format!("http://{}", self.address)),
            ("AWS_ACCESS_KEY_ID", "mock-key".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "mock-secret".to_owned()),
        ]
    }

    /// Applies to all later requests.
    pub fn set_preconditions(&self, preconditions: Preconditions) {
        lock(&self.state).preconditions = preconditions;
    }

    /// Makes the next `PUT` of `key` take effect and respond with 500, so that the client retries.
    pub fn fail_after_next_put(&self, key: &str) {
        lock(&self.state).failing_key = Some(key.to_owned());
    }

    /// The content of each object, by key.
    pub fn objects(&self) -> BTreeMap<String, Vec<u8>> {
        lock(&self.state).objects.clone()
    }

    /// Edits the stored objects directly, without a request.
    pub fn edit_objects(&self, edit: impl FnOnce(&mut BTreeMap<String, Vec<u8>>)) {
        edit(&mut lock(&self.state).objects);
    }

    /// The requests since the last call, oldest first.
    pub fn take_requests(&self) -> Vec<LoggedRequest> {
        std::mem::take(&mut lock(&self.state).log)
    }
}

impl Drop for MockBucket {
    fn drop(&mut self) {
        lock(&self.state).is_stopped = true;
        // Unblocks `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve_connection(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some((request, request_body)) = read_request(&mut reader)? {
        let mut state = lock(state);
        let (status, headers, body) = state.respond(&request, request_body);
        state.log.push(LoggedRequest { status, body_len: body.len(), ..request });
        drop(state);
        let head = format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body].concat())?;
    }
    Ok(())
}

/// The status, the header lines and the body.
type Response = (u16, String, Vec<u8>);

fn empty_response(status: u16) -> Response {
    (status, String::new(), Vec::new())
}

impl State {
    fn respond(&mut self, request: &LoggedRequest, body: Vec<u8>) -> Response {
        let key = request.path.split_once('/').map_or("", |(_, key)| key);
        match request.method.as_str() {
            "GET" if key.is_empty() => self.list_objects(request),
            "GET" => self.get_object(key, request),
            "PUT" => self.put_object(key, request, body),
            "DELETE" => {
                self.objects.remove(key);
                empty_response(204)
            }
            _ => empty_response(405),
        }
    }

    fn list_objects(&self, request: &LoggedRequest) -> Response {
        let prefix = request.query.split('&').find_map(|pair| pair.strip_prefix("prefix="));
        let prefix = prefix.unwrap_or_default().replace("%2F", "/");
        let mut xml = String::from("<ListBucketResult>");
        for (key, content) in self.objects.iter().filter(|(key, _)| key.starts_with(&prefix)) {
            xml += &format!(
                "<Contents><Key>{key}</Key><Size>{}</Size>\
                 <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
                content.len()
            );
        }
        (200, String::new(), (xml + "</ListBucketResult>").into_bytes())
    }

    fn get_object(&self, key: &str, request: &LoggedRequest) -> Response {
        let Some(content) = self.objects.get(key) else { return empty_response(404) };
        let headers =
            format!("ETag: {}\r\nLast-Modified: {LAST_MODIFIED}\r\n", compute_etag(content));
        let range = request.headers.get("range").and_then(|range| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            Some((first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))
        });
        let Some((first, last)) = range else { return (200, headers, content.clone()) };
        let Some(part) = content.get(first..=last) else { return empty_response(416) };
        let len = content.len();
        (206, format!("{headers}Content-Range: bytes {first}-{last}/{len}\r\n"), part.to_vec())
    }

    fn put_object(&mut self, key: &str, request: &LoggedRequest, body: Vec<u8>) -> Response {
        let current_etag = self.objects.get(key).map(|content| compute_etag(content));
        let if_match = request.headers.get("if-match");
        let has_if_none_match = request.headers.contains_key("if-none-match");
        let is_duplicate = has_if_none_match && current_etag.is_some();
        let is_stale = if_match.is_some() && if_match != current_etag.as_ref();
        let (is_rejected, status) = match self.preconditions {
            Preconditions::Enforced => (is_duplicate || is_stale, 412),
            Preconditions::Ignored => (false, 412),
            Preconditions::IfMatchIgnored => (is_duplicate, 412),
            Preconditions::NotImplemented => (has_if_none_match || if_match.is_some(), 501),
            Preconditions::IfMatchAlwaysFails => (is_duplicate || if_match.is_some(), 412),
        };
        if is_rejected {
            return empty_response(status);
        }
        let headers = format!("ETag: {}\r\n", compute_etag(&body));
        self.objects.insert(key.to_owned(), body);
        match self.failing_key.take_if(|failing_key| failing_key == key) {
            Some(_) => empty_response(500),
            None => (200, headers, Vec::new()),
        }
    }
}
