//! Loads Parquet files, whose columns are typed.

use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;

use super::Loader;
use crate::{Cause, Result};

/// Only a regular file is inspected, since reading a pipe would consume its data.
pub(super) fn is_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && &magic == b"PAR1"
}

/// By default the decoder converts the legacy type INT96 to nanoseconds, which wrap around outside
/// the years 1677 to 2262. This requests microseconds.
fn load_metadata(file: &File) -> Result<ArrowReaderMetadata, ParquetError> {
    let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let columns = metadata.parquet_schema().root_schema().get_fields();
    let fields = metadata.schema().fields().iter().zip(columns).map(|(field, column)| {
        let is_int96 = column.is_primitive() && column.get_physical_type() == Type::INT96;
        match (Field::clone(field), field.data_type()) {
            (field, DataType::Timestamp(_, zone)) if is_int96 => {
                field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
            }
            (field, _) => field,
        }
    });
    let schema = Schema::new(Vec::from_iter(fields));
    if schema.fields() == metadata.schema().fields() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

/// Loads the file, unless it lacks a required column; then returns that cause.
pub(super) fn read(path: &Path, loader: &mut Loader) -> Result<Option<Cause>> {
    let open = || -> Result<_, ParquetError> {
        let file = File::open(path)?;
        let metadata = load_metadata(&file)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let rows = super::arrow::get_batch_rows(builder.schema().fields().len());
        builder.with_batch_size(rows).build()
    };
    // The decoder panics on some corrupt files.
    let read =
        catch_unwind(AssertUnwindSafe(|| open().map(|rows| super::arrow::read(rows, loader))));
    let cause = match read {
        Ok(Ok(read)) => return read,
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the file is corrupt".into(),
    };
    Err(loader.reject(format!("cannot read it as Parquet: {cause}")))
}
