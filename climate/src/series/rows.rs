//! Converts a series to Arrow record batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{
    ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, TimestampMicrosecondArray,
};
use arrow_schema::{Schema, SchemaRef};
use daybook_io::par_map_ordered;
use daybook_results::{Results, metadata};
use daybook_store::MICROS_PER_HOUR;

use super::Series;
use super::read::{SeriesPlan, StationSeries};
use crate::{Error, TimeStep};

const BATCH_ROWS: i64 = 16_384;

/// The rows of one batch, as pairs of an index into the station group and a range of steps.
type BatchSlices = Vec<(usize, Range<i64>)>;

impl Series {
    /// Returns the columns `station`, `time` and one per table, ordered by station and time. An
    /// aggregated column is followed by `TABLE_count`, its number of hours or days. The `time` of a
    /// month, season or year is its first day.
    pub fn to_results(&self) -> Results {
        let plan = self.plan.clone();
        let schema =
            Arc::new(metadata::with_revision(Schema::new(plan.make_fields()), plan.snapshot.id()));
        let tasks = self.iter_groups().flat_map(|station_group| {
            let (station_group, failure) = match station_group {
                Ok(station_group) => (station_group, None),
                Err(error) => (Arc::from([]), Some(Err(to_stream_error(error)))),
            };
            split_into_batches(&station_group)
                .into_iter()
                .map(move |slices| Ok((station_group.clone(), slices)))
                .chain(failure)
        });
        let batch_schema = schema.clone();
        Results::new(
            schema,
            par_map_ordered(
                tasks,
                2,
                move |(station_group, slices): (Arc<[StationSeries]>, BatchSlices)| {
                    plan.build_batch(&batch_schema, &station_group, &slices)
                },
            ),
        )
    }
}

fn to_stream_error(error: Error) -> daybook_results::Error {
    match error {
        Error::Results(cause) => cause,
        other => daybook_results::Error::Producer(Box::new(other)),
    }
}

fn split_into_batches(station_group: &[StationSeries]) -> Vec<BatchSlices> {
    let (mut batches, mut remaining_rows) = (Vec::<BatchSlices>::new(), 0);
    for (index, series) in station_group.iter().enumerate() {
        let Range { mut start, end } = series.steps;
        while start < end {
            if remaining_rows == 0 {
                batches.push(Vec::new());
                remaining_rows = BATCH_ROWS;
            }
            let (row_count, last_index) = (remaining_rows.min(end - start), batches.len() - 1);
            batches[last_index].push((index, start..start + row_count));
            (start, remaining_rows) = (start + row_count, remaining_rows - row_count);
        }
    }
    batches
}

impl SeriesPlan {
    fn build_batch(
        &self,
        schema: &SchemaRef,
        station_group: &[StationSeries],
        slices: &BatchSlices,
    ) -> daybook_results::Result<RecordBatch> {
        let mut rows = Vec::new();
        for (index, steps) in slices {
            rows.extend(steps.clone().map(|step| (&station_group[*index], step)));
        }
        let byte_count = rows.iter().map(|(series, _)| series.station.len()).sum();
        let mut stations = StringBuilder::with_capacity(rows.len(), byte_count);
        rows.iter().for_each(|(series, _)| stations.append_value(&series.station));

        let steps = rows.iter().map(|&(_, step)| step);
        let times: ArrayRef = match self.time_step {
            TimeStep::Hour => {
                let times = steps.map(|hour| hour * MICROS_PER_HOUR);
                let times = TimestampMicrosecondArray::from_iter_values(times);
                Arc::new(times.with_timezone(self.zone().to_string()))
            }
            time_step => Arc::new(Date32Array::from_iter_values(
                steps.map(|step| time_step.first_day(step).number()),
            )),
        };
        let mut columns: Vec<ArrayRef> = vec![Arc::new(stations.finish()), times];
        for (index, variable) in self.variables.iter().enumerate() {
            let iter_rows =
                || rows.iter().map(|&(series, step)| (&series.variable_series[index], step));
            let values = iter_rows().map(|(column, step)| column.values.get(step).get());
            columns.push(Arc::new(Float64Array::from_iter(values)));
            if self.get_count_unit(variable).is_some() {
                let counts = iter_rows().map(|(column, step)| column.counts.get(step).into());
                columns.push(Arc::new(Int64Array::from_iter_values(counts)));
            }
        }
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }
}
