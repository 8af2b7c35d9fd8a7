//! The HTTP clients under [`Http`](crate::Http) and [`Bucket`](crate::Bucket).

use std::time::Duration;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, Method, redirect};

use crate::error::format_root_cause;
use crate::{Error, ErrorKind, Policy, Result};

const USER_AGENT: &str = concat!("daybook/", env!("CARGO_PKG_VERSION"));

/// A server sends nothing while it receives an upload, so the read timeout must cover the transfer.
const UPLOAD_TIMEOUT_FACTOR: u32 = 20;

pub(crate) fn build_client(
    read_timeout: Duration,
    create_redirect_policy: fn() -> redirect::Policy,
) -> Result<Client> {
    // This fails only if a provider is installed already, which serves as well.
    #[allow(deprecated, reason = "ring lacks post-quantum exchange, but needs only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let create_builder = || {
        Client::builder()
            .user_agent(USER_AGENT)
            .read_timeout(read_timeout)
            .redirect(create_redirect_policy())
            .referer(false)
            // Parallel transfers are faster on connections of their own than multiplexed on one.
            .http1_only()
    };
    // The first build fails on a system without CA certificates, such as a slim container.
    let bundled_roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let bundled_roots = bundled_roots.filter_map(|root| Certificate::from_der(root).ok());
    create_builder()
        .build()
        .or_else(|_| create_builder().tls_certs_only(bundled_roots).build())
        .map_err(|error| Error::new("HTTP client", ErrorKind::Invalid(format_root_cause(&error))))
}

/// Carries signed requests. It follows no redirect, since reqwest would pass a session token on.
#[derive(Clone, Debug)]
pub(crate) struct BucketTransport {
    pub(crate) reads: Client,
    writes: Client,
}

impl BucketTransport {
    pub(crate) fn new(policy: &Policy) -> Result<Self> {
        Ok(Self {
            reads: build_client(policy.read_timeout, redirect::Policy::none)?,
            writes: build_client(
                policy.read_timeout * UPLOAD_TIMEOUT_FACTOR,
                redirect::Policy::none,
            )?,
        })
    }
}

impl HttpConnector for BucketTransport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for BucketTransport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type="));
        let is_write = matches!(*request.method(), Method::PUT | Method::POST);
        let response = if is_write { &self.writes } else { &self.reads }.call(request).await?;
        let content_type = response.headers().get(CONTENT_TYPE);
        let is_html = content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html"));
        if is_listing && is_html && response.status().is_success() {
            // A proxy's login page would otherwise parse as a bucket with nothing in it.
            let cause = std::io::Error::other("the server sent a web page, not a bucket listing");
            return Err(HttpError::new(HttpErrorKind::Decode, cause));
        }
        Ok(response)
    }
}
