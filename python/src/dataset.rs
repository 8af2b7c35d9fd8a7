//! A series as arrays with CF attributes.

use std::path::PathBuf;

use daybook_api::netcdf::{DatasetValues, DatasetVariable};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::cancellation::run_on_worker;

type Attributes = Vec<(&'static str, String)>;
/// The name, the dimensions' names and lengths, the attributes, NumPy's type and the values.
type Array<'py> = (String, Vec<(String, usize)>, Attributes, &'static str, Bound<'py, PyBytes>);

#[pyclass(frozen, module = "daybook._daybook")]
pub struct LazyDataset(pub daybook_api::netcdf::LazyDataset);

#[pymethods]
impl LazyDataset {
    /// Returns the global attributes and the arrays, as a NetCDF file would store them.
    fn build<'py>(&self, py: Python<'py>) -> PyResult<(Attributes, Vec<Array<'py>>)> {
        let lazy_dataset = self.0.clone();
        let dataset = run_on_worker(py, move |_| lazy_dataset.build())?;
        let to_array = |DatasetVariable { name, dimensions, attributes, values }| {
            let (data_type, bytes) = match values {
                DatasetValues::Chars(bytes) => ("S1", bytes),
                DatasetValues::Doubles(values) => (
                    "f8",
                    Vec::from_iter(values.into_iter().map(f64::to_ne_bytes)).into_flattened(),
                ),
            };
            let dimensions = dimensions.iter().map(|&index| dataset.dimensions[index].clone());
            (name, dimensions.collect(), attributes, data_type, PyBytes::new(py, &bytes))
        };
        Ok((dataset.attributes, dataset.variables.into_iter().map(to_array).collect()))
    }

    /// Writes a NetCDF file, and returns the number of stations times that of time steps.
    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<u64> {
        let lazy_dataset = self.0.clone();
        run_on_worker(py, move |_| lazy_dataset.write_file(&path))
    }
}
