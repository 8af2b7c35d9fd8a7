//! A series as arrays over stations and time, with the attributes of the CF conventions.

use std::ops::Range;

use daybook_importers::stations::Details;
use daybook_store::KeyFilter;

use super::Series;
use crate::sample::{Unit, Variable};
use crate::{Error, Result, Statistic, TimeStep, stations};

/// The maximum number of values in a grid: 1 GiB.
const MAX_VALUES: usize = 1 << 27;

/// The CF standard name of each table or variable that has one, and the method by which a day's
/// value is obtained.
const STANDARD_NAMES: [(&str, &str, Option<&str>); 26] = [
    ("tmax", "air_temperature", Some("maximum")),
    ("tmin", "air_temperature", Some("minimum")),
    ("tavg", "air_temperature", Some("mean")),
    ("tmean", "air_temperature", Some("mean")),
    ("air_temp", "air_temperature", Some("mean")),
    ("air_temp_max", "air_temperature", Some("maximum")),
    ("air_temp_min", "air_temperature", Some("minimum")),
    ("txx", "air_temperature", None),
    ("txn", "air_temperature", None),
    ("tnx", "air_temperature", None),
    ("tnn", "air_temperature", None),
    ("dew_point_temp", "dew_point_temperature", Some("mean")),
    ("prcp", PRECIPITATION_AMOUNT, None),
    ("precipitation", PRECIPITATION_AMOUNT, None),
    ("prcptot", PRECIPITATION_AMOUNT, None),
    ("snow", "thickness_of_snowfall_amount", None),
    ("snwd", "surface_snow_thickness", None),
    ("awnd", "wind_speed", Some("mean")),
    ("wind_speed", "wind_speed", Some("mean")),
    ("wind_gust", "wind_speed_of_gust", Some("mean")),
    ("wind_direction", "wind_from_direction", Some("mean")),
    ("sea_level_pressure", "air_pressure_at_mean_sea_level", Some("mean")),
    ("station_pressure", "surface_air_pressure", Some("mean")),
    ("relative_humidity", "relative_humidity", Some("mean")),
    ("visibility", "visibility_in_air", Some("mean")),
    ("frost_days", "number_of_days_with_air_temperature_below_threshold", None),
];
const PRECIPITATION_AMOUNT: &str = "lwe_thickness_of_precipitation_amount";

/// Attribute names and their values.
pub type Attributes = Vec<(&'static str, String)>;

/// All stations of a series on one time axis.
#[derive(Debug)]
pub struct SeriesGrid {
    /// The global attributes.
    pub attributes: Attributes,
    /// Each station's id and metadata.
    pub stations: Vec<(String, Details)>,
    /// The start and end of each time step, in `time_unit`.
    pub time_bounds: Vec<[f64; 2]>,
    /// A unit of the form `days since 1970-01-01`.
    pub time_unit: &'static str,
    /// One element per value column of the series.
    pub variables: Vec<GridVariable>,
}

/// One column of a series.
#[derive(Debug)]
pub struct GridVariable {
    /// The name of the column.
    pub name: String,
    /// Its CF attributes.
    pub attributes: Attributes,
    /// By station, and then by time. NaN represents a missing value.
    pub values: Vec<f64>,
}

impl Series {
    /// Reads all stations into memory. The time axis covers every station's steps.
    pub fn to_grid(&self) -> Result<SeriesGrid> {
        let plan = &*self.plan;
        let (mut groups, mut steps, mut station_count) = (Vec::new(), None::<Range<i64>>, 0);
        for group in self.iter_groups() {
            let group = group?;
            let ranges = group.iter().map(|it| it.steps.clone()).filter(|steps| !steps.is_empty());
            steps = ranges.chain(steps).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            station_count += group.len();
            let step_count = steps.as_ref().map_or(0, |steps| (steps.end - steps.start) as usize);
            if station_count * step_count * plan.variables.len() > MAX_VALUES {
                return Err(Error::InvalidArgument(format!(
                    "a grid of stations and times supports at most {MAX_VALUES} values"
                )));
            }
            groups.push(group);
        }
        let no_rows = || Error::InvalidArgument("the series has no rows to put in a grid".into());
        let steps = steps.ok_or_else(no_rows)?;
        let iter_stations = || groups.iter().flat_map(|group| group.iter());

        let mut variables = Vec::new();
        for (index, variable) in plan.variables.iter().enumerate() {
            let iter_cells = || {
                let columns = iter_stations().map(|series| &series.variable_series[index]);
                columns.flat_map(|column| steps.clone().map(move |step| (column, step)))
            };
            let values =
                iter_cells().map(|(it, step)| it.values.get(step).get().unwrap_or(f64::NAN));
            let (name, mut attributes) = (variable.name.clone(), self.get_attributes(variable));
            let counts = plan.get_count_unit(variable).map(|unit| GridVariable {
                name: format!("{name}_count"),
                attributes: vec![("long_name", format!("Number of {unit}")), ("units", "1".into())],
                values: iter_cells().map(|(it, step)| it.counts.get(step).into()).collect(),
            });
            attributes.extend(counts.as_ref().map(|it| ("ancillary_variables", it.name.clone())));
            variables.push(GridVariable { name, attributes, values: values.collect() });
            variables.extend(counts);
        }

        let ids = || iter_stations().map(|series| series.station.as_str());
        let mut details = stations::read_details(&plan.snapshot, KeyFilter::of(ids()))?;
        let is_hourly = plan.time_step == TimeStep::Hour;
        let to_time = |step: i64| match is_hourly {
            true => step as f64,
            false => plan.time_step.first_day(step).number().into(),
        };
        let mut attributes = vec![
            ("Conventions", "CF-1.11".to_owned()),
            ("featureType", "timeSeries".to_owned()),
            ("title", self.format_subtitle()),
            ("source", Variable::format_credits(&plan.variables)),
            ("comment", self.notes().join(" ")),
        ];
        attributes.extend(plan.snapshot.id().map(|id| ("revision", id.to_string())));
        Ok(SeriesGrid {
            attributes,
            stations: ids().map(|id| (id.into(), details.remove(id).unwrap_or_default())).collect(),
            time_bounds: steps.map(|step| [step, step + 1].map(to_time)).collect(),
            time_unit: if is_hourly { "hours since 1970-01-01" } else { "days since 1970-01-01" },
            variables,
        })
    }

    fn get_attributes(&self, variable: &Variable) -> Attributes {
        let (time_step, statistic) = (self.plan.time_step, variable.statistic());
        let is_anomaly = self.plan.baseline.is_some();
        let is_count = statistic == Statistic::Count && variable.name != "frost_days";
        let entry = STANDARD_NAMES.iter().find(|entry| entry.0 == variable.name && !is_count);
        let (mut standard_name, daily_method) = entry.map(|entry| (entry.1, entry.2)).unzip();
        let mut unit = variable.unit.as_deref().map(to_udunits);
        // Climate tools expect precipitation per day or hour as a rate.
        let is_rate = time_step.month_count() == 0 || statistic == Statistic::Mean;
        if standard_name == Some(PRECIPITATION_AMOUNT) && is_rate {
            let period = if time_step == TimeStep::Hour { "h" } else { "d" };
            unit = unit.map(|unit| format!("{unit} {period}-1"));
            standard_name = Some("lwe_precipitation_rate");
        }
        let method = match (time_step, statistic) {
            (TimeStep::Hour, _) => None,
            (TimeStep::Day, _) => daily_method.flatten().or(is_rate.then_some("mean")),
            (_, Statistic::Count) => None,
            (_, Statistic::Sum) => Some("sum"),
            (_, Statistic::Min) => Some("minimum"),
            (_, Statistic::Max) => Some("maximum"),
            (_, Statistic::Mean | Statistic::Direction) => Some("mean"),
        };
        let is_temperature = variable
            .unit
            .as_deref()
            .is_some_and(|unit| ["°C", "°F"].iter().any(|degrees| unit.starts_with(degrees)));
        let is_difference = is_anomaly || variable.name == "dtr" || !variable.is_temperature();
        let scale = if is_difference { "difference" } else { "on_scale" };
        let suffix = if is_anomaly { " anomaly" } else { "" };
        let attributes = [
            ("long_name", Some(format!("{}{suffix}", variable.title))),
            ("standard_name", standard_name.filter(|_| !is_anomaly).map(String::from)),
            ("units", unit),
            ("units_metadata", is_temperature.then(|| format!("temperature: {scale}"))),
            ("cell_methods", method.filter(|_| entry.is_some()).map(|it| format!("time: {it}"))),
            ("comment", variable.describe_rules(time_step)),
        ];
        attributes.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

fn to_udunits(unit: &str) -> String {
    match (unit, unit.strip_suffix("·days"), unit.strip_suffix("/day")) {
        (_, Some(degrees), _) => format!("{} d", to_udunits(degrees)),
        (_, _, Some(amount)) => format!("{} d-1", to_udunits(amount)),
        ("days", ..) => "d".to_owned(),
        ("°", ..) => "degree".to_owned(),
        _ => Unit::find(unit).map_or(unit, |unit| unit.udunits_name()).to_owned(),
    }
}
