//! Linear trends per station.

mod fit;
mod page;
mod plot;

use std::sync::Arc;

use daybook_importers::stations::STATIONS;
use daybook_results::{Results, metadata};
use daybook_store::{Column, Day, DayRange, KeyFilter, Kind, Snapshot, Value};
use rayon::prelude::*;

use self::fit::{TrendFit, iter_monthly_values};
use crate::anomaly::{Baseline, REGION_ID, RegionalMean};
use crate::dense_series::{DenseSeries, OptionalF64};
use crate::leaderboard::to_float_value;
use crate::month::Month;
use crate::sample::{StationIndexer, StationMap, Variable, VariableReader};
use crate::stations::ReferenceRows;
use crate::validation::check_range;
use crate::{Error, Result, SamplingOptions, Statistic, TimeStep};

/// The warning included in every trend result.
const HOMOGENIZATION_WARNING: &str = "The data are not homogenised: a station's moves, and changes \
    of its instruments, observing times or surroundings, can look like a change of climate.";

/// Parameters of [`compute_trends`].
#[derive(Debug, Clone)]
pub struct TrendQuery {
    /// A daily table, or one column of it as `TABLE.COLUMN`, or a derived variable.
    pub table: String,
    /// The minimum number of calendar years that have a monthly value; at least 3.
    pub min_years: u32,
    /// The minimum percentage of the requested months that have a value. An unbounded end of the
    /// date range defaults to the station's first or last monthly value.
    pub min_coverage: f64,
    /// Whether to include stations with too little data, with their coverage and no trend.
    pub keep_sparse: bool,
    /// Whether to fit the area-weighted mean of the stations' anomalies instead of each station.
    pub regional_mean: bool,
    /// Stations, date range and aggregation rules.
    pub sampling: SamplingOptions,
}

impl Default for TrendQuery {
    fn default() -> Self {
        Self {
            table: String::new(),
            min_years: 10,
            min_coverage: 50.0,
            keep_sparse: false,
            regional_mean: false,
            sampling: SamplingOptions::default(),
        }
    }
}

/// The result of a [`TrendQuery`].
#[derive(Debug, Clone)]
pub struct Trends {
    snapshot: Snapshot,
    query: TrendQuery,
    variable: Arc<Variable>,
    stations: Vec<StationTrend>,
    /// How a regional mean was computed.
    regional_notes: Vec<String>,
}

#[derive(Debug, Clone)]
struct StationTrend {
    id: String,
    name: Option<String>,
    position: Option<(f64, f64)>,
    values: DenseSeries<OptionalF64>,
    year_count: u32,
    month_count: u32,
    /// In percent.
    coverage: f64,
    /// `None` if the station has too little data.
    fit: Option<TrendFit>,
}

/// Fits a line to each station's monthly anomalies, in one pass over the table.
pub fn compute_trends(snapshot: &Snapshot, query: &TrendQuery) -> Result<Trends> {
    check_range("the minimum number of years for a trend", query.min_years, 3..=9999)?;
    check_range("the minimum coverage for a trend", query.min_coverage, 0.0..=100.0)?;
    let SamplingOptions { stations: ids, days, .. } = &query.sampling;
    let variable = Variable::find_one(snapshot, &query.table, &query.sampling)?;
    if variable.statistic() == Statistic::Direction {
        let name = &variable.name;
        return Err(Error::InvalidArgument(format!(
            "{name} contains directions, which have no linear trend"
        )));
    }
    let indexer = StationIndexer::new(std::slice::from_ref(&variable), ids);
    let mut values = StationMap::<DenseSeries<OptionalF64>>::default();
    variable.check_is_measurement()?;
    let time_step = get_time_step(&variable);
    VariableReader::new(&variable, &indexer, ids, *days)?.for_each_period(
        time_step,
        |station_index, step, period| {
            let series = values.get_or_default(station_index);
            if period.value.is_finite() {
                // Repeating an annual value in each month leaves its slope and error unchanged.
                let months = time_step.first_month(step).0..time_step.first_month(step + 1).0;
                months.for_each(|month| series.set(month.into(), OptionalF64(period.value)));
            }
        },
    )?;

    let (mut entries, mut regional_notes) = (indexer.resolve_ids(values), Vec::new());
    if query.regional_mean {
        let years = Baseline::choose_years(TimeStep::Month, entries.iter().map(|entry| &entry.1));
        let baseline = Baseline::new(years, TimeStep::Month, None);
        for (_, values) in &mut entries {
            let means = baseline.compute_means(values);
            baseline.subtract(values, &means);
        }
        let anomalies = Vec::from_iter(entries.iter().map(|(id, values)| (id.as_str(), values)));
        let RegionalMean { values: means, note, .. } = RegionalMean::compute(snapshot, &anomalies)?;
        let mut values = DenseSeries::default();
        iter_monthly_values(&means)
            .for_each(|(month, it)| values.set(month.0.into(), OptionalF64(it)));
        (entries, regional_notes) =
            (vec![(REGION_ID.into(), values)], vec![baseline.describe(), note]);
    }
    let entries = entries.into_par_iter().with_min_len(16);
    let mut stations: Vec<_> =
        entries.map(|(id, values)| StationTrend::new(id, values, query)).collect();
    load_station_details(
        snapshot,
        stations.iter_mut().filter(|station| query.includes_station(station)),
    )?;
    Ok(Trends {
        snapshot: snapshot.clone(),
        query: query.clone(),
        variable,
        stations,
        regional_notes,
    })
}

/// Counts, extremes and other indices are fitted by year, and measurements by month.
fn get_time_step(variable: &Variable) -> TimeStep {
    if variable.is_index() { TimeStep::Year } else { TimeStep::Month }
}

impl TrendQuery {
    fn includes_station(&self, station: &StationTrend) -> bool {
        self.keep_sparse || station.fit.is_some()
    }
}

/// Fills in the name and position of each station from the `stations` table.
fn load_station_details<'a>(
    snapshot: &Snapshot,
    stations: impl Iterator<Item = &'a mut StationTrend>,
) -> Result<()> {
    let mut stations: Vec<_> = stations.collect();
    stations.sort_by(|a, b| a.id.cmp(&b.id));
    let keys = match stations.len() {
        // A filter with this many keys is slower than a full scan.
        1000.. => KeyFilter::all(),
        _ => KeyFilter::of(stations.iter().map(|station| station.id.as_str())),
    };
    let station_rows =
        ReferenceRows::read(snapshot, STATIONS, keys, ["name", "latitude", "longitude"])?;
    let mut rows = station_rows.iter_rows().peekable();
    for station in stations {
        while let Some((id, cells)) = rows.next_if(|(id, _)| *id <= station.id.as_str()) {
            if id == station.id {
                let [name, latitude, longitude] = cells;
                station.name = name.as_text().map(String::from);
                station.position = latitude.as_number().zip(longitude.as_number());
            }
        }
    }
    Ok(())
}

impl StationTrend {
    fn new(id: String, values: DenseSeries<OptionalF64>, query: &TrendQuery) -> Self {
        let mut station = StationTrend {
            id,
            name: None,
            position: None,
            values,
            year_count: 0,
            month_count: 0,
            coverage: 0.0,
            fit: None,
        };
        let Some((first, last)) = station.get_month_range() else { return station };
        let mut last_year = None;
        for (month, _) in iter_monthly_values(&station.values) {
            station.month_count += 1;
            station.year_count += u32::from(last_year.replace(month.year()) != Some(month.year()));
        }
        let DayRange { from, to } = query.sampling.days;
        let first = if from == Day::MIN { first } else { Month::from_day(from) };
        let last = if to == Day::MAX { last } else { Month::from_day(to) };
        station.coverage = f64::from(station.month_count * 100) / f64::from(last.0 - first.0 + 1);
        if station.year_count >= query.min_years && station.coverage >= query.min_coverage {
            station.fit = TrendFit::from_months(&station.values);
        }
        station
    }

    /// Returns the first and last month with a value.
    fn get_month_range(&self) -> Option<(Month, Month)> {
        self.values
            .step_range()
            .map(|steps| (Month(steps.start as i32), Month(steps.end as i32 - 1)))
    }
}

impl Trends {
    /// Returns one row per station: `station`, `name`, `change_per_decade`, `uncertainty` (the
    /// half-width of the 95% interval), `standard_error`, `first_month`, `last_month`, the numbers
    /// of `years` and `months` with values, `coverage` in percent, `latitude` and `longitude`.
    pub fn to_results(&self) -> Result<Results> {
        let make_rate_column = |name| {
            Column::new(name, Kind::Float).with_unit(format!("{}/decade", self.get_anomaly_unit()))
        };
        let mut columns = vec![Column::new("station", Kind::Text), Column::new("name", Kind::Text)];
        columns
            .extend(["change_per_decade", "uncertainty", "standard_error"].map(make_rate_column));
        columns.extend(["first_month", "last_month"].map(|name| Column::new(name, Kind::Date)));
        columns.extend(["years", "months"].map(|name| Column::new(name, Kind::Integer)));
        columns.extend([
            Column::new("coverage", Kind::Decimal { scale: 1 }).with_unit("%"),
            Column::new("latitude", Kind::Float).with_unit("°N"),
            Column::new("longitude", Kind::Float).with_unit("°E"),
        ]);
        let rows = self.iter_included().map(|station| -> [Value; 12] {
            let fit = station.fit.as_ref();
            let (first, last) = station.get_month_range().unzip();
            let (latitude, longitude) = station.position.unzip();
            [
                station.id.as_str().into(),
                station.name.as_deref().into(),
                to_float_value(fit.map(|fit| fit.slope)),
                to_float_value(fit.map(|fit| fit.uncertainty)),
                to_float_value(fit.map(|fit| fit.standard_error)),
                first.map(Month::first_day).into(),
                last.map(Month::first_day).into(),
                i64::from(station.year_count).into(),
                i64::from(station.month_count).into(),
                ((station.coverage * 10.0).round() as i64).into(),
                to_float_value(latitude),
                to_float_value(longitude),
            ]
        });
        let results = Results::from_values(&columns, &rows.collect::<Vec<_>>())?;
        Ok(results.map_fields(&["station"], metadata::as_label).with_revision(self.snapshot.id()))
    }

    /// Counts the stations with too little data for a trend.
    fn count_excluded(&self) -> usize {
        self.stations.len() - self.iter_fitted().count()
    }

    /// Returns the aggregation rules, the excluded stations and any warnings, one sentence each.
    pub fn notes(&self) -> Vec<String> {
        const MAX_NAMED_STATIONS: usize = 10;
        let mut notes = vec![self.describe_rules(), self.describe_station_counts()];
        notes.extend(self.regional_notes.iter().cloned().chain(self.variable.warnings()));
        if self.stations.is_empty() {
            notes.push(self.variable.describe_no_data("The table"));
        }
        if !self.query.sampling.stations.is_empty() {
            let sparse = self.stations.iter().filter(|station| station.fit.is_none());
            for StationTrend { id, year_count, month_count, coverage, .. } in
                sparse.take(MAX_NAMED_STATIONS)
            {
                let counts =
                    format!("years: {year_count}, months: {month_count}, coverage: {coverage:.1}%");
                notes.push(format!("{id} is left out ({counts})."));
            }
        }
        notes.extend(self.get_period_warning());
        notes.push(HOMOGENIZATION_WARNING.to_owned());
        notes
    }

    fn describe_rules(&self) -> String {
        let (variable, TrendQuery { min_years, min_coverage, .. }) = (&self.variable, &self.query);
        format!(
            "{}: {}; a trend needs {min_years} years and {min_coverage}% of the months. \
             Its uncertainty is half the 95% interval, allowing for autocorrelation.",
            variable.name,
            variable.describe_rules(get_time_step(variable)).unwrap_or_default()
        )
    }

    /// Returns a warning if the stations' periods differ too much for their trends to be
    /// comparable.
    fn get_period_warning(&self) -> Option<String> {
        const TOLERANCE_MONTHS: i32 = 120;
        let (first, last) = self.get_month_range()?;
        let shortest = self.iter_month_ranges().map(|(first, last)| last.0 - first.0).min()?;
        (last.0 - first.0 - shortest > TOLERANCE_MONTHS).then(|| {
            "The records cover different years. To compare stations, give both ends of a period \
             and ask for more coverage."
                .to_owned()
        })
    }

    fn describe_station_counts(&self) -> String {
        let (fitted_count, excluded_count) = (self.iter_fitted().count(), self.count_excluded());
        format!(
            "Stations: {fitted_count} with a trend, {excluded_count} left out for too little data."
        )
    }

    fn iter_included(&self) -> impl Iterator<Item = &StationTrend> {
        self.stations.iter().filter(|station| self.query.includes_station(station))
    }

    fn iter_fitted(&self) -> impl Iterator<Item = (&StationTrend, &TrendFit)> + Clone {
        self.stations.iter().filter_map(|station| Some((station, station.fit.as_ref()?)))
    }

    /// The unit of an anomaly.
    fn get_anomaly_unit(&self) -> String {
        let unit = self.variable.unit.as_deref().unwrap_or("units");
        let is_monthly_sum =
            self.variable.statistic() == Statistic::Sum && !self.variable.is_index();
        let suffix = if is_monthly_sum { "/month" } else { "" };
        format!("{unit}{suffix}")
    }

    fn iter_month_ranges(&self) -> impl Iterator<Item = (Month, Month)> {
        self.iter_fitted().filter_map(|(station, _)| station.get_month_range())
    }

    /// Returns the first and last month across all stations with a trend.
    fn get_month_range(&self) -> Option<(Month, Month)> {
        self.iter_month_ranges().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}

/// Formats the years of a range of months, such as `1951–2020`.
fn format_years(months: Option<(Month, Month)>) -> String {
    months.map(|(first, last)| format!("{}–{}", first.year(), last.year())).unwrap_or_default()
}

/// Formats the change over `decades` and its uncertainty, to two significant digits of the latter:
/// `+0.21 ± 0.12`.
fn format_change(fit: &TrendFit, decades: f64) -> String {
    let (change, uncertainty) = (fit.slope * decades, fit.uncertainty * decades);
    let magnitude = uncertainty.max(change.abs() / 100.0);
    let decimals = (1.0 - magnitude.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{change:+.decimals$} ± {uncertainty:.decimals$}").replace('-', "−")
}
