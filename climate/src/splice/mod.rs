//! Follows a site through its station ids.
//!
//! A [`Splice`] replaces each daily table of a snapshot with one in which a requested station's gaps
//! are filled from the other ids of its site, so every reader of that snapshot gets whole series.

mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use daybook_results::Results;
use daybook_store::{Day, DayRange, KeyFilter, MICROS_PER_HOUR, Snapshot};
use parking_lot::Mutex;

use crate::search::find_site_ids;
use crate::stations::read_details;
use crate::{Error, Result, SamplingOptions, TimeStep, Zone};

/// The sites of some stations, and a snapshot that reads them as one station each.
#[derive(Debug, Clone)]
pub struct Splice {
    snapshot: Snapshot,
    sites: Arc<[Site]>,
    days: DayRange,
    zone: Zone,
}

#[derive(Debug)]
struct Site {
    /// In order of precedence. The first is the requested id.
    ids: Vec<String>,
    /// That of the requested id, or 0 if it is unknown.
    longitude: f64,
    /// What the reads so far have taken from each of `ids`.
    usage: Mutex<Vec<Usage>>,
}

#[derive(Debug, Clone, Default)]
struct Usage {
    /// For hourly tables: a bit for each hour of a UTC day, by the day's number.
    hour_masks: BTreeMap<i64, u32>,
    /// For other tables.
    days: BTreeSet<Day>,
}

impl Usage {
    fn overlaps(&self, hours: &Range<i64>, days: DayRange) -> bool {
        let has_hour = |(&day, &mask): (&i64, &u32)| {
            (0..24).any(|hour| mask >> hour & 1 == 1 && hours.contains(&(day * 24 + hour)))
        };
        let utc_days = hours.start.div_euclid(24)..=hours.end.div_euclid(24);
        self.hour_masks.range(utc_days).any(has_hour)
            || self.days.range(days.from..=days.to).next().is_some()
    }
}

impl Splice {
    /// Finds the site of each of `sampling.stations`.
    pub fn new(snapshot: &Snapshot, sampling: &SamplingOptions) -> Result<Splice> {
        if sampling.stations.is_empty() {
            return Err(Error::InvalidArgument("splicing requires station ids".to_owned()));
        }
        let requested_ids = Vec::from_iter(BTreeSet::from_iter(sampling.stations.iter().cloned()));
        let details =
            read_details(snapshot, KeyFilter::of(requested_ids.iter().map(String::as_str)))?;
        let create_site = |ids: Vec<String>| Site {
            longitude: details.get(&ids[0]).and_then(|it| it.position).unwrap_or_default().1,
            usage: Mutex::new(vec![Usage::default(); ids.len()]),
            ids,
        };
        let sites = find_site_ids(snapshot, &requested_ids)?.into_iter().map(create_site).collect();
        let tables = snapshot.iter_overlay_tables().cloned().chain(snapshot.tables());
        let snapshot =
            snapshot.with_tables(tables.filter_map(|it| table::splice_table(it, &sites)));
        Ok(Splice {
            snapshot,
            sites,
            days: sampling.days,
            zone: sampling.zone.unwrap_or(Zone::UTC),
        })
    }

    /// The snapshot to compute results from.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// States the ids of each site and their order.
    pub fn notes(&self) -> Vec<String> {
        let describe_site = |site: &Site| match site.ids.split_at(1) {
            ([id], others @ [_, ..]) => {
                format!("{id}: its gaps are filled from {}.", others.join(", then "))
            }
            (id, _) => format!("{}: the repository has no other id of its site.", id[0]),
        };
        self.sites.iter().map(describe_site).collect()
    }

    /// Appends `source_station` to `results`, which come from [`Splice::snapshot`]: the ids that
    /// supplied values in each row's step of `time_axis`, or if that is `None`, on any requested day.
    pub fn add_source_column(
        &self,
        results: Results,
        time_axis: Option<(TimeStep, Zone)>,
    ) -> Results {
        if results.schema().column_with_name("station").is_none() {
            return results;
        }
        let field = Arc::new(Field::new("source_station", DataType::Utf8, true));
        let fields = Vec::from_iter(results.schema().fields().iter().cloned().chain([field]));
        let schema =
            Arc::new(Schema::new_with_metadata(fields, results.schema().metadata().clone()));
        let (time_step, zone) = time_axis.unzip();
        let splice = Splice { zone: zone.unwrap_or(self.zone), ..self.clone() };
        let batch_schema = schema.clone();
        let extend_batch = move |batch: daybook_results::Result<RecordBatch>| {
            let batch = batch?;
            let mut columns = batch.columns().to_vec();
            columns.push(Arc::new(splice.list_sources(&batch, time_step)));
            Ok(RecordBatch::try_new(batch_schema.clone(), columns)?)
        };
        Results::new(schema, results.map(extend_batch))
    }

    fn list_sources(&self, batch: &RecordBatch, time_step: Option<TimeStep>) -> StringArray {
        let stations = batch.column_by_name("station").and_then(|ids| ids.as_string_opt::<i32>());
        let list_row_sources = |row: usize| {
            let station = stations?.value(row);
            let site =
                &self.sites[self.sites.binary_search_by_key(&station, |it| &it.ids[0]).ok()?];
            let (hours, days) = self.get_period(batch, row, time_step)?;
            let offset = self.zone.get_station_offset(site.longitude);
            let hours = hours.start - offset..hours.end - offset;
            let usage = site.usage.lock();
            let used = site.ids.iter().zip(&*usage).filter(|(_, used)| used.overlaps(&hours, days));
            let ids = Vec::from_iter(used.map(|(id, _)| id.as_str()));
            (!ids.is_empty()).then(|| ids.join(" "))
        };
        (0..batch.num_rows()).map(list_row_sources).collect()
    }

    /// The hours since the Unix epoch and the local days that a row covers.
    fn get_period(
        &self,
        batch: &RecordBatch,
        row: usize,
        time_step: Option<TimeStep>,
    ) -> Option<(Range<i64>, DayRange)> {
        let days = match time_step.zip(batch.column_by_name("time")) {
            None => self.days,
            Some((TimeStep::Hour, times)) => {
                let time = times.as_primitive_opt::<TimestampMicrosecondType>()?.value(row);
                let hour = time.div_euclid(MICROS_PER_HOUR);
                return Some((hour..hour + 1, DayRange::only(Day::MIN)));
            }
            Some((time_step, times)) => {
                let from =
                    Day::from_number(times.as_primitive_opt::<Date32Type>()?.value(row).into())?;
                let next_step = time_step.to_step_range(DayRange::only(from), self.zone).end;
                DayRange { from, to: time_step.first_day(next_step).plus(-1) }.intersect(self.days)
            }
        };
        (!days.is_empty()).then(|| (TimeStep::Hour.to_step_range(days, self.zone), days))
    }
}
