//! The stream type of every query result.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use daybook_store::{Column, ColumnVector, RevisionId, Rows, Value};

use crate::{Result, arrays, long_decimals, metadata};

/// A query result: lazily produced Arrow record batches of one schema.
pub struct Results {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl Results {
    /// Wraps any stream of batches that have this schema.
    pub fn new(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, batches: Box::new(batches) }
    }

    /// Creates an in-memory result from arrays of equal length.
    pub fn from_fields(columns: impl IntoIterator<Item = (Field, ArrayRef)>) -> Result<Self> {
        let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?.into())
    }

    /// Creates an in-memory result from rows of the store's values.
    pub fn from_values<'a>(columns: &[Column], rows: &[impl AsRef<[Value<'a>]>]) -> Result<Self> {
        let rows = Rows::from_values(columns.iter().map(|column| column.kind), rows);
        Self::from_cells(columns.iter().cloned().zip(rows.columns))
    }

    /// Like [`Results::from_values`], for columnar input.
    pub fn from_cells(columns: impl IntoIterator<Item = (Column, ColumnVector)>) -> Result<Self> {
        let mut names = HashSet::new();
        let convert_column = |(mut column, cells): (Column, ColumnVector)| {
            // A user's column may have the name of a built-in column, and JSON needs unique keys.
            while !names.insert(column.name.clone()) {
                column.name.push('_');
            }
            let is_long = cells.values.iter().copied().any(long_decimals::is_long_cell);
            let field =
                long_decimals::select_field_type(arrays::to_field(&column), column.kind, is_long);
            long_decimals::to_array(&field, column.kind, cells).map(|array| (field, array))
        };
        Self::from_fields(columns.into_iter().map(convert_column).collect::<Result<Vec<_>>>()?)
    }

    /// Records the revision that was read, if any.
    pub fn with_revision(self, revision: Option<RevisionId>) -> Self {
        let schema = metadata::with_revision(self.schema.as_ref().clone(), revision);
        self.with_schema(schema)
    }

    /// Applies `map_field`, such as [`metadata::as_label`], to the columns in `names`.
    pub fn map_fields(self, names: &[&str], map_field: fn(Field) -> Field) -> Self {
        let fields = self.schema.fields().iter().map(|field| field.as_ref().clone());
        let fields: Vec<_> = fields
            .map(
                |field| {
                    if names.contains(&field.name().as_str()) { map_field(field) } else { field }
                },
            )
            .collect();
        let schema = Schema::new(fields).with_metadata(self.schema.metadata().clone());
        self.with_schema(schema)
    }

    fn with_schema(self, schema: Schema) -> Self {
        let schema = Arc::new(schema);
        Self::new(schema.clone(), self.map(move |batch| Ok(batch?.with_schema(schema.clone())?)))
    }

    /// The columns, with their units, and the revision.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Converts the stream to a `RecordBatchReader`, as Arrow's C interface requires.
    pub fn into_reader(self) -> impl RecordBatchReader + Send {
        let to_arrow_error = |error| ArrowError::ExternalError(Box::new(error));
        RecordBatchIterator::new(
            self.batches.map(move |batch| batch.map_err(to_arrow_error)),
            self.schema,
        )
    }
}

impl From<RecordBatch> for Results {
    fn from(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), std::iter::once(Ok(batch)))
    }
}

impl Iterator for Results {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").field("schema", &self.schema).finish_non_exhaustive()
    }
}
