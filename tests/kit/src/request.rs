//! HTTP request parsing and ETags, shared by the mock servers.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, Read};

/// A request that the server received.
#[derive(Clone, Debug)]
pub struct LoggedRequest {
    /// Such as `GET`.
    pub method: String,
    /// The path, without its leading slash or its query.
    pub path: String,
    /// The query string, without the `?`.
    pub query: String,
    /// The request's headers, by lower-case name.
    pub headers: HashMap<String, String>,
    /// The response status.
    pub status: u16,
    /// The number of body bytes that the server attempted to send.
    pub body_len: usize,
}

/// Reads the next request and its body from a connection.
pub(crate) fn read_request(
    reader: &mut impl BufRead,
) -> io::Result<Option<(LoggedRequest, Vec<u8>)>> {
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((method, rest)) = lines.first().and_then(|line| line.split_once(" /")) else {
        return Ok(None);
    };
    let headers: HashMap<String, String> = (lines[1..].iter())
        .filter_map(|line| line.split_once(':'))
        .map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()))
        .collect();
    let body_len = headers.get("content-length").and_then(|len| len.parse().ok());
    let mut body = Vec::new();
    reader.take(body_len.unwrap_or(0)).read_to_end(&mut body)?;
    let target = rest.split(' ').next().unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let [method, path, query] = [method, path, query].map(str::to_owned);
    Ok(Some((LoggedRequest { method, path, query, headers, status: 0, body_len: 0 }, body)))
}

pub(crate) fn compute_etag(content: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("\"{:x}\"", hasher.finish())
}
