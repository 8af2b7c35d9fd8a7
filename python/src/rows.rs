//! A result that can be read any number of times, and its figure.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_select::concat::concat_batches;
use daybook_api::{Error, Result};
use daybook_io::CancellationToken;
use daybook_results::{Format, Results, Writer, metadata};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::cancellation::{run_cancellable, run_on_worker};
use crate::errors::create_exception;
use crate::source::{Batches, RowSource};
use crate::stream::{self, BackgroundReader, ReadError};

/// A result, with its notes and warnings.
#[pyclass(frozen, module = "daybook._daybook")]
#[derive(Clone)]
pub struct Rows {
    source: RowSource,
    #[pyo3(get)]
    notes: Vec<String>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Rows {
    pub fn new(response: daybook_api::Rows, token: &CancellationToken) -> Result<Rows> {
        let daybook_api::Rows { results, restart, notes, warnings } = response;
        Ok(Rows { source: RowSource::new(results, restart, token)?, notes, warnings })
    }

    pub fn with_notices(self, notices: Vec<String>) -> Rows {
        Rows { warnings: [notices, self.warnings].concat(), ..self }
    }

    fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        consume: impl FnOnce(Results, &CancellationToken) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (token, start) = self.source.prepare_read();
        run_cancellable(py, &token, |token| consume(start(token)?, token))
    }

    fn with_batches(&self, batches: Vec<RecordBatch>) -> Rows {
        let source =
            RowSource { schema: self.source.schema.clone(), batches: Batches::Memory(batches) };
        Rows { source, notes: self.notes.clone(), warnings: self.warnings.clone() }
    }
}

/// Collects `results`, and coalesces small batches. One station's history has hundreds of them, and
/// Python's libraries have an overhead per array.
fn collect_batches(results: Results) -> Result<Vec<RecordBatch>> {
    const SMALL_BATCH_ROWS: usize = 1024;
    const MAX_COALESCED_BATCHES: usize = 64;
    let schema = results.schema().clone();
    let (mut batches, mut small) = (Vec::new(), Vec::new());
    let coalesce = |small: &mut Vec<RecordBatch>, batches: &mut Vec<RecordBatch>| {
        if small.len() > 1 {
            *small = vec![concat_batches(&schema, &*small).map_err(Error::other)?];
        }
        batches.append(small);
        Ok::<_, Error>(())
    };
    for batch in results {
        let batch = batch?;
        let is_small = batch.num_rows() < SMALL_BATCH_ROWS;
        if !is_small || small.len() == MAX_COALESCED_BATCHES {
            coalesce(&mut small, &mut batches)?;
        }
        if is_small { small.push(batch) } else { batches.push(batch) }
    }
    coalesce(&mut small, &mut batches).map(|()| batches)
}

#[pymethods]
impl Rows {
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.source.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    #[getter]
    fn units(&self) -> BTreeMap<&str, &str> {
        let fields = self.source.schema.fields().iter();
        fields
            .filter_map(|field| Some((field.name().as_str(), metadata::get_unit(field)?)))
            .collect()
    }

    #[getter]
    fn revision(&self) -> Option<&str> {
        self.source.schema.metadata().get(metadata::REVISION).map(String::as_str)
    }

    /// `None` unless the rows are in memory.
    #[getter]
    fn row_count(&self) -> Option<usize> {
        let Batches::Memory(batches) = &self.source.batches else { return None };
        Some(batches.iter().map(RecordBatch::num_rows).sum())
    }

    /// Reads all rows into memory.
    fn collect(&self, py: Python<'_>) -> PyResult<Rows> {
        match &self.source.batches {
            Batches::Memory(_) => Ok(self.clone()),
            Batches::Lazy(_) => {
                Ok(self.with_batches(self.read(py, |results, _| collect_batches(results))?))
            }
        }
    }

    /// Reads the first `count` rows into memory. The next reader reuses the same stream.
    fn head(&self, py: Python<'_>, count: usize) -> PyResult<Rows> {
        let batches = self.source.batches.clone();
        let first = self.read(py, move |mut results, token| {
            let (mut consumed, mut first, mut remaining_count) = (Vec::new(), Vec::new(), count);
            while remaining_count > 0
                && let Some(batch) = results.next().transpose()?
            {
                first.push(batch.slice(0, remaining_count.min(batch.num_rows())));
                remaining_count = remaining_count.saturating_sub(batch.num_rows());
                consumed.push(batch);
            }
            if let Batches::Lazy(lazy) = batches {
                let (schema, consumed) = (results.schema().clone(), consumed.into_iter().map(Ok));
                let replay = match remaining_count {
                    0 => Results::new(schema, consumed.chain(results)),
                    _ => Results::new(schema, consumed),
                };
                *lazy.unread.lock() = Some((replay, token.clone()));
            }
            Ok(first)
        })?;
        Ok(self.with_batches(first))
    }

    /// Formats the rows as the command line does, for a terminal of `width` columns.
    fn format_table(&self, py: Python<'_>, width: usize) -> PyResult<String> {
        self.read(py, move |results, _| {
            let mut text = Vec::new();
            Writer { terminal_width: Some(width), ..Writer::new(Format::Table) }
                .write(results, &mut text)?;
            Ok(String::from_utf8_lossy(&text).into_owned())
        })
    }

    /// Writes a file. Returns the number of rows, and of cells that were escaped as formulas.
    fn write(
        &self,
        py: Python<'_>,
        path: PathBuf,
        format: Option<&str>,
        verbatim: bool,
    ) -> PyResult<(u64, u64)> {
        let format = match format {
            Some(name) => name.parse().map_err(Error::from),
            None => Format::from_path(&path).ok_or_else(|| {
                Error::usage(format!(
                    "the extension of {} names no format: use .csv, .json, .parquet or .txt, or pass format",
                    path.display()
                ))
            }),
        };
        let format = format.map_err(|error| create_exception(py, error))?;
        let writer = Writer { verbatim, ..Writer::new(format) };
        let written = self.read(py, move |results, _| Ok(writer.write_file(results, &path)?))?;
        Ok((written.row_count, written.escaped_formula_count))
    }

    fn create_cursor(&self) -> Cursor {
        Cursor {
            rows: self.clone(),
            reader: Mutex::new(BackgroundReader::new(self.source.clone())),
        }
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(self.source.schema.as_ref());
        let schema = schema.map_err(|error| create_exception(py, Error::other(error)))?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        stream::export_stream(py, &self.source)
    }
}

/// Iterates over the batches of [`Rows`].
#[pyclass(frozen, module = "daybook._daybook")]
pub struct Cursor {
    rows: Rows,
    reader: Mutex<BackgroundReader>,
}

#[pymethods]
impl Cursor {
    /// Reads the next batch into memory.
    fn next(&self, py: Python<'_>) -> PyResult<Option<Rows>> {
        match py.detach(|| self.reader.lock().next()) {
            Ok(batch) => Ok(batch.map(|batch| self.rows.with_batches(vec![batch]))),
            Err(ReadError::Signal(exception)) => Err(exception),
            Err(ReadError::Read(error)) => Err(create_exception(py, error)),
        }
    }
}

#[pyclass(frozen, module = "daybook._daybook")]
pub struct LazyFigure(pub daybook_api::climate::LazyFigure);

#[pymethods]
impl LazyFigure {
    fn to_svg(&self, py: Python<'_>) -> PyResult<String> {
        let figure = self.0.clone();
        run_on_worker(py, move |_| figure.to_svg())
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let figure = self.0.clone();
        run_on_worker(py, move |token| figure.write_file(&path, token))
    }
}
