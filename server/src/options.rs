//! The server's options and limits.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use daybook_api::parameters::ByteSize;
use daybook_api::{Error, Result, Term};

const MAX_CONCURRENCY: usize = 1024;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const MIN_DEFAULT_MEMORY_BYTES: usize = 1 << 30;
/// An export buffers some row groups for each core.
const DEFAULT_MEMORY_BYTES_PER_CORE: usize = 64 << 20;

/// Where the server listens, and what a request may use.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The address to listen on.
    pub bind: IpAddr,
    /// The port to listen on. 0 selects a free one.
    pub port: u16,
    /// The names that `Host` may have, besides `localhost` and IP addresses.
    pub allow_host: Vec<String>,
    /// The seconds from the arrival of an API request to the end of its response.
    pub timeout: f64,
    /// The memory of one API request. The default depends on the number of cores.
    pub memory: Option<ByteSize>,
    /// The number of API requests that run at once.
    pub concurrency: usize,
}

impl Default for ServerOptions {
    fn default() -> Self {
        ServerOptions {
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 8420,
            allow_host: Vec::new(),
            timeout: 60.0,
            memory: None,
            concurrency: 8,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub timeout: Duration,
    pub memory_bytes: usize,
    pub concurrency: usize,
}

impl ServerOptions {
    pub(crate) fn resolve_limits(&self) -> Result<Limits> {
        let reject = |name, cause| Err(Error::usage(cause).with_prefix(Term::Parameter(name)));
        let ServerOptions { timeout, concurrency, .. } = *self;
        if !(timeout > 0.0 && timeout <= MAX_TIMEOUT_SECONDS) {
            let range = format!("more than 0 and at most {MAX_TIMEOUT_SECONDS} seconds");
            return reject("timeout", format!("expected {range}, not {timeout}"));
        }
        if !(2..=MAX_CONCURRENCY).contains(&concurrency) {
            let cause = format!("expected 2 to {MAX_CONCURRENCY}, not {concurrency}");
            return reject("concurrency", cause);
        }
        if self.allow_host.iter().any(|name| name.is_empty() || name.contains([':', '/'])) {
            let cause = "expected a host name without a scheme or a port, such as data.example.org";
            return reject("allow_host", cause.to_owned());
        }
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        let default_bytes =
            MIN_DEFAULT_MEMORY_BYTES.max(core_count * DEFAULT_MEMORY_BYTES_PER_CORE);
        let memory_bytes = self.memory.map_or(default_bytes, |size| size.0);
        Ok(Limits { timeout: Duration::from_secs_f64(timeout), memory_bytes, concurrency })
    }
}
