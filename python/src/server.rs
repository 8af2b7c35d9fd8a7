//! The server, on background threads of the interpreter's process.

use daybook_api::{Error, Result, Term};
use daybook_server::ServerOptions;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::create_exception;
use crate::handle::Handle;

/// The arguments of `Repository.serve`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arguments {
    bind: String,
    port: u16,
    allow_host: Vec<String>,
    timeout: f64,
    memory: Option<String>,
    concurrency: usize,
}

impl Arguments {
    fn into_options(self) -> Result<ServerOptions> {
        let Arguments { bind, port, allow_host, timeout, memory, concurrency } = self;
        let reject = |name, cause: &str| Error::usage(cause).with_prefix(Term::Parameter(name));
        let bind = bind.parse().map_err(|_| reject("bind", "expected an IP address"))?;
        let memory = memory.map(|size| size.parse().map_err(|cause| reject("memory", cause)));
        let memory = memory.transpose()?;
        Ok(ServerOptions { bind, port, allow_host, timeout, memory, concurrency })
    }
}

#[pyclass(frozen, module = "daybook._daybook")]
pub struct Server {
    #[pyo3(get)]
    url: String,
    #[pyo3(get)]
    exposure_warning: Option<String>,
    /// `None` after `close`.
    server: Mutex<Option<daybook_server::Server>>,
}

#[pymethods]
impl Server {
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.server.lock().take()));
    }
}

#[pyfunction]
pub fn serve(py: Python<'_>, handle: &Handle, arguments: Arguments) -> PyResult<Server> {
    let start = || daybook_server::Server::start(handle.repository(), &arguments.into_options()?);
    let server = py.detach(start).map_err(|error| create_exception(py, error))?;
    let (url, exposure_warning) = (server.url(), server.get_exposure_warning());
    Ok(Server { url, exposure_warning, server: Mutex::new(Some(server)) })
}
