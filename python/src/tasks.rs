//! The adapter from Python's cluster engines to [`Engine`], and a worker's entry point.

use std::path::PathBuf;
use std::sync::Arc;

use daybook::Engines;
use daybook_cluster::{
    Engine, Error, ResourceLimits, ResponseStream, Result, TaskKind, TaskRequest,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::cancellation::run_on_worker;

/// Set by `build.rs`.
const BUILD_ID: &str = env!("DAYBOOK_BUILD_ID");

const KINDS: [TaskKind; 4] = {
    let [files, download] = daybook_importers::TASKS;
    [files, download, daybook_climate::rain::TASK, daybook_split::TASK]
};

/// Runs one serialized task, and returns its serialized result, which includes any error.
#[pyfunction]
#[pyo3(signature = (request, memory = None, temp_directory = None))]
pub fn run_task(
    py: Python<'_>,
    request: Vec<u8>,
    memory: Option<usize>,
    temp_directory: Option<PathBuf>,
) -> PyResult<Vec<u8>> {
    // Dask and Beam give each task one of a worker's threads.
    let defaults = ResourceLimits::default();
    let limits = ResourceLimits {
        memory,
        temp_directory: temp_directory.unwrap_or(defaults.temp_directory),
        ..defaults
    };
    run_on_worker(py, move |_| Ok(daybook_cluster::run_task(&request, BUILD_ID, &KINDS, &limits)))
}

/// A `daybook.cluster.Engine`.
#[derive(Debug, Clone)]
pub struct PythonEngine(Arc<Py<PyAny>>);

impl FromPyObject<'_, '_> for PythonEngine {
    type Error = PyErr;

    fn extract(engine: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(PythonEngine(Arc::new(engine.to_owned().unbind())))
    }
}

impl Engine for PythonEngine {
    fn build_id(&self) -> &str {
        BUILD_ID
    }

    fn submit(&self, requests: Vec<TaskRequest>) -> Result<Box<dyn ResponseStream>> {
        call_python(|py| {
            let to_pair = |request: TaskRequest| (request.name, PyBytes::new(py, &request.bytes));
            let requests = Vec::from_iter(requests.into_iter().map(to_pair));
            Ok(Box::new(ResultGenerator(self.0.call_method1(py, "start", (requests,))?)) as _)
        })
    }
}

/// The generator that an engine's `start` returns.
struct ResultGenerator(Py<PyAny>);

impl ResponseStream for ResultGenerator {
    fn poll_response(&mut self) -> Result<Option<Vec<u8>>> {
        call_python(|py| {
            let result: Option<PyBackedBytes> = self.0.call_method0(py, "__next__")?.extract(py)?;
            Ok(result.map(|bytes| bytes.to_vec()))
        })
    }
}

impl Drop for ResultGenerator {
    fn drop(&mut self) {
        // If this fails, the cluster has already lost the tasks.
        let _ = call_python(|py| self.0.call_method0(py, "close").map(drop));
    }
}

/// The engines of the installed command's `--scheduler` and `--runner`.
pub struct PythonEngines;

impl Engines for PythonEngines {
    fn connect_dask(&self, address: &str) -> Result<Arc<dyn Engine>> {
        call_python(|py| {
            extract_engine(py.import("daybook.cluster")?.call_method1("connect", (address,))?)
        })
    }

    fn create_beam(&self, runner: &str, options: &[String]) -> Result<Arc<dyn Engine>> {
        call_python(|py| {
            extract_engine(py.import("daybook.cluster")?.call_method1("beam", (runner, options))?)
        })
    }
}

fn extract_engine(object: Bound<'_, PyAny>) -> PyResult<Arc<dyn Engine>> {
    Ok(Arc::new(object.extract::<PythonEngine>()?))
}

/// Calls into Python. An exception is formatted immediately, because that needs the GIL.
fn call_python<T>(function: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let describe = |py: Python<'_>, error: PyErr| {
        let cluster_error =
            py.import("daybook.errors").and_then(|errors| errors.getattr("ClusterError"));
        match cluster_error.is_ok_and(|class| error.is_instance(py, &class)) {
            true => error.value(py).to_string(),
            false => format!("the cluster failed: {error}"),
        }
    };
    let result = Python::try_attach(|py| function(py).map_err(|error| describe(py, error)));
    let result = result.unwrap_or_else(|| Err("Python is shutting down".to_owned()));
    result.map_err(|text| Error::Engine(text.into()))
}
