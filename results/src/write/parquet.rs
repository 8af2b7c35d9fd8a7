//! Parquet with zstd. Row groups are encoded in parallel.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::pipeline::{Batches, encode_in_order};
use crate::{Result, metadata};

/// Several row groups are in memory at once, so wide tables have fewer rows per group.
const CELLS_PER_ROW_GROUP: usize = 2 * 1024 * 1024;

pub(super) fn write(
    schema: &SchemaRef,
    batches: Batches<'_>,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(build_key_value_metadata(schema)))
        .build();
    let (mut file, factory) =
        ArrowWriter::try_new(out, schema.clone(), Some(properties))?.into_serialized_writer()?;
    let rows_per_row_group = (CELLS_PER_ROW_GROUP / schema.fields().len().max(1)).max(1);
    let schema = schema.clone();
    let encode =
        move |index, part: &[RecordBatch]| encode_row_group(&schema, &factory, index, part);
    encode_in_order(batches, rows_per_row_group, encode, |chunks| {
        let mut row_group = file.next_row_group()?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut row_group)?;
        }
        row_group.close()?;
        Ok(())
    })?;
    file.close()?;
    Ok(())
}

/// The revision and units again as `key = value`, for readers that ignore Arrow's schema.
fn build_key_value_metadata(schema: &SchemaRef) -> Vec<KeyValue> {
    let pairs = schema.metadata().iter().map(|(key, value)| (key.clone(), value.as_str()));
    let units = schema.fields().iter().filter_map(|field| {
        Some((format!("{}.{}", metadata::UNIT, field.name()), metadata::get_unit(field)?))
    });
    pairs.chain(units).map(|(key, value)| KeyValue::new(key, value.to_owned())).collect()
}

fn encode_row_group(
    schema: &SchemaRef,
    factory: &ArrowRowGroupWriterFactory,
    index: usize,
    part: &[RecordBatch],
) -> Result<Vec<ArrowColumnChunk>> {
    let mut writers = factory.create_column_writers(index)?;
    for batch in part {
        let mut writers = writers.iter_mut();
        for (field, column) in schema.fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
}
