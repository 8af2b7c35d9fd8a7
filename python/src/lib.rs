//! The native module of the Python package `daybook`.
//!
//! The Python files define each signature, and pass its arguments to `call` as a dict.
//! `operations` deserializes that into a request of `daybook_api`, and runs the operation on a
//! `handle`. All work goes through `cancellation`, which releases the GIL and handles Ctrl-C. A
//! response returns as `rows` or as a dict, and a failure as one of the `errors`.

mod cancellation;
mod dataset;
mod errors;
mod handle;
mod operations;
mod rows;
mod server;
mod source;
mod stream;
mod tasks;
mod workers;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(name = "_daybook")]
mod native {
    use std::ffi::OsString;
    use std::path::PathBuf;
    use std::sync::Arc;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::dataset::LazyDataset;
    use crate::errors::create_exception;
    #[pymodule_export]
    use crate::handle::{Handle, init, open};
    #[pymodule_export]
    use crate::operations::call;
    #[pymodule_export]
    use crate::rows::{Cursor, LazyFigure, Rows};
    #[pymodule_export]
    use crate::server::{Server, serve};
    use crate::tasks::PythonEngines;
    #[pymodule_export]
    use crate::tasks::run_task;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs a command line, whose first argument is the program's name, and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| daybook::run_with_engines(arguments, Some(Arc::new(PythonEngines))))
    }

    #[pyfunction]
    fn check_location(py: Python<'_>, location: PathBuf, allow_credentials: bool) -> PyResult<()> {
        daybook_api::parameters::check_location(&location, allow_credentials)
            .map_err(|error| create_exception(py, error))
    }
}
