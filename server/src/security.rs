//! Rejects requests that other websites make through a browser, and restricts what pages can do.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::{HeaderMapExt, Host};

use crate::error::HttpError;
use crate::options::ServerOptions;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const DEFAULT_HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-cache"),
];

/// The accepted values of `Host`. With any other name, a website could point its own DNS record at
/// this server, and so read it as its own origin.
pub(crate) struct HostPolicy {
    names: Vec<String>,
    is_loopback_only: bool,
}

impl HostPolicy {
    pub fn new(options: &ServerOptions) -> HostPolicy {
        let names = options.allow_host.iter().cloned().chain(["localhost".to_owned()]).collect();
        HostPolicy { names, is_loopback_only: options.bind.is_loopback() }
    }

    fn allows(&self, name: &str) -> bool {
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address.is_loopback() || !self.is_loopback_only)
            || self.names.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

pub(crate) async fn check_request(
    State(policy): State<Arc<HostPolicy>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match find_violation(&policy, request.headers()) {
        Some(cause) => HttpError::new(StatusCode::FORBIDDEN, cause).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn find_violation(policy: &HostPolicy, headers: &HeaderMap) -> Option<String> {
    let Some(host) = headers.typed_get::<Host>() else {
        return Some("the request has no valid Host header".to_owned());
    };
    if !policy.allows(host.hostname()) {
        return Some(format!("{} is not among this server's allowed hosts", host.hostname()));
    }
    // Another site could not read the response, but could time it and occupy the workers.
    let has_value = |name, value| headers.get(name).is_some_and(|actual| actual == value);
    let is_foreign =
        ["cross-site", "same-site"].iter().any(|site| has_value("sec-fetch-site", *site));
    let is_link = has_value("sec-fetch-dest", "document");
    (is_foreign && !is_link).then(|| "other sites may only link to this server".to_owned())
}
