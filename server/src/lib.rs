//! A read-only web interface and HTTP API for a repository.
//!
//! [`Server::start`] serves a repository from background threads. Every request passes `security`,
//! and is then one of three kinds:
//!
//! - `/api/OPERATION`, in `api`: the query becomes a request of `daybook_api`,
//!   `workers` runs it within the limits on one of the `handles`, and `output` encodes the result.
//! - `/.daybook/FILE`, in `files`: what `clone` and `pull` read.
//! - A page or one of its `assets`. Pages are JavaScript modules that call the API.

mod api;
mod assets;
mod error;
mod files;
mod handles;
mod options;
mod output;
mod security;
mod workers;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use daybook_api::{Error, Result};
use daybook_store::Repository;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

pub use crate::options::ServerOptions;
use crate::security::HostPolicy;
use crate::workers::Workers;

/// The size of a main thread's stack, which deeply nested SQL expressions need.
const THREAD_STACK_BYTES: usize = 8 << 20;
const NETWORK_THREAD_COUNT: usize = 2;
/// The blocking threads beyond those of the workers. They read repository files.
const FILE_THREAD_COUNT: usize = 32;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// A running server. Dropping it cancels its requests and closes its port.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    /// `None` only during `drop`.
    runtime: Option<Runtime>,
    accept_task: JoinHandle<io::Result<()>>,
}

impl Server {
    /// Returns once the port accepts connections.
    pub fn start(repository: &Repository, options: &ServerOptions) -> Result<Server> {
        let limits = options.resolve_limits()?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("daybook-server")
            .thread_stack_size(THREAD_STACK_BYTES)
            .worker_threads(NETWORK_THREAD_COUNT)
            .max_blocking_threads(limits.concurrency + FILE_THREAD_COUNT)
            .enable_all()
            .build()?;
        let address = SocketAddr::new(options.bind, options.port);
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address));
        let listener = listener.map_err(|cause| error::convert_bind_error(address, cause))?;
        let address = listener.local_addr()?;
        // Nagle's algorithm would delay the end of a streamed response. It costs only latency.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));

        // A remote reader has no checkout, and a URL must not change its meaning with one.
        let repository = repository.ignoring_checkout();
        let host_policy = Arc::new(HostPolicy::new(options));
        let router = Router::new()
            .route("/api", get(api::list_operations))
            .route("/api/{operation}", get(api::run_operation))
            .with_state(Arc::new(Workers::new(&repository, limits)))
            .route("/.daybook/{name}", get(files::get_file))
            .with_state(repository)
            .route("/assets/{*path}", get(assets::get_asset))
            .fallback(get(assets::get_page))
            .layer(middleware::from_fn_with_state(host_policy, security::check_request));
        let accept_task = runtime.spawn(axum::serve(listener, router).into_future());
        Ok(Server { address, runtime: Some(runtime), accept_task })
    }

    /// The URL at which this machine reaches the server.
    pub fn url(&self) -> String {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("http://{address}/")
    }

    /// Returns a warning if other machines can connect.
    pub fn get_exposure_warning(&self) -> Option<String> {
        let (address, is_loopback) = (self.address, self.address.ip().is_loopback());
        (!is_loopback).then(|| {
            format!("anyone who can reach {address} can read every revision of this repository")
        })
    }

    /// Blocks for as long as the server runs.
    pub fn wait(mut self) -> Result<()> {
        Ok(futures::executor::block_on(&mut self.accept_task).map_err(Error::other)??)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}
