//! Monthly normals: the long-term mean of each calendar month.

mod plot;

use std::sync::Arc;

use daybook_results::{Results, metadata};
use daybook_store::{Column, ColumnVector, Day, DayRange, Kind, NULL, Snapshot, float_to_cell};

use crate::anomaly::get_default_min_years;
use crate::month::Month;
use crate::sample::{StationIndexer, StationMap, Variable, VariableReader};
use crate::statistic::StatisticAccumulator;
use crate::validation::check_range;
use crate::{Error, Result, SamplingOptions, Statistic, TimeStep, YearRange};

/// Parameters of [`compute_normals`].
#[derive(Debug, Clone, Default)]
pub struct NormalsQuery {
    /// A daily table, or one column of it as `TABLE.COLUMN`, or a derived variable.
    pub table: String,
    /// The minimum number of years with a value per calendar month. Defaults to 80% of the period.
    pub min_years: Option<u32>,
    /// Stations, period and aggregation rules. The period is 1991 to 2020 if both ends are
    /// unbounded, and 30 years long if one is.
    pub sampling: SamplingOptions,
}

/// The result of a [`NormalsQuery`].
#[derive(Debug, Clone)]
pub struct Normals {
    snapshot: Snapshot,
    variable: Arc<Variable>,
    period: DayRange,
    /// The minimum number of years for each calendar month.
    min_years_by_month: [u32; 12],
    has_station_filter: bool,
    stations: Vec<(String, Box<[NormalAccumulator; 12]>)>,
}

/// Accumulates the values of one calendar month at one station across years.
#[derive(Debug, Clone, Copy, Default)]
struct NormalAccumulator {
    accumulator: StatisticAccumulator,
    min: f64,
    max: f64,
    year_count: u32,
    first_year: i16,
    last_year: i16,
    /// Whether any day has a value, even in a month that fails the completeness rules.
    has_daily_values: bool,
}

impl NormalAccumulator {
    fn add(&mut self, statistic: Statistic, year: i16, value: f64) {
        if self.year_count == 0 {
            (self.first_year, self.min, self.max) = (year, value, value);
        }
        self.accumulator.add(statistic, value);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        (self.year_count, self.last_year) = (self.year_count + 1, year);
    }
}

/// Computes the mean of each calendar month's values over a period of years.
pub fn compute_normals(snapshot: &Snapshot, query: &NormalsQuery) -> Result<Normals> {
    check_range(
        "the minimum number of years for a normal",
        query.min_years.unwrap_or(1),
        1..=9999,
    )?;
    let period = resolve_period(query.sampling.days);
    let sampling = SamplingOptions { days: period, ..query.sampling.clone() };
    let variable = Variable::find_one(snapshot, &query.table, &sampling)?;
    let indexer = StationIndexer::new(std::slice::from_ref(&variable), &sampling.stations);
    let (mut stations, statistic) = (
        StationMap::<Box<[NormalAccumulator; 12]>>::default(),
        get_interannual_statistic(&variable),
    );
    let reader = VariableReader::new(&variable, &indexer, &sampling.stations, period)?;
    variable.check_is_measurement()?;
    let time_step = get_time_step(&variable);
    reader.for_each_period(time_step, |station_index, step, period| {
        let month = time_step.first_month(step);
        let month_stats = &mut stations.get_or_default(station_index)[month.index_in_year()];
        month_stats.has_daily_values |= period.day_count > 0;
        if period.value.is_finite() {
            month_stats.add(statistic, month.year() as i16, period.value);
        }
    })?;

    let mut period_years_by_month = [0_u32; 12];
    (Month::from_day(period.from).0..=Month::from_day(period.to).0)
        .for_each(|month| period_years_by_month[Month(month).index_in_year()] += 1);
    let get_min_years =
        |year_count: u32| query.min_years.unwrap_or(get_default_min_years(year_count));
    Ok(Normals {
        snapshot: snapshot.clone(),
        variable,
        period,
        min_years_by_month: period_years_by_month.map(get_min_years),
        has_station_filter: !sampling.stations.is_empty(),
        stations: indexer.resolve_ids(stations),
    })
}

/// A variable that has only annual values has one normal, in the position of January.
fn get_time_step(variable: &Variable) -> TimeStep {
    if variable.is_annual() { TimeStep::Year } else { TimeStep::Month }
}

fn resolve_period(requested: DayRange) -> DayRange {
    let month_count = YearRange::STANDARD.year_count() as i32 * 12;
    let from = match (requested.from, requested.to) {
        (Day::MIN, Day::MAX) => YearRange::STANDARD.days().from,
        (Day::MIN, to) => Month((Month::from_day(to).0 + 1 - month_count).max(12)).first_day(),
        (from, _) => from,
    };
    let to = match requested.to {
        Day::MAX => Month(Month::from_day(from).0 + month_count).first_day().plus(-1),
        to => to,
    };
    DayRange { from, to }
}

/// Returns the statistic that aggregates a calendar month across years. Monthly sums, counts and
/// extremes are averaged.
fn get_interannual_statistic(variable: &Variable) -> Statistic {
    match variable.statistic() {
        Statistic::Direction => Statistic::Direction,
        _ => Statistic::Mean,
    }
}

impl Normals {
    /// Returns twelve rows per station: `station`, `month` (1 to 12), the normal in a column named
    /// after the table, the number of `years` used, `first_year`, `last_year`, and the `lowest` and
    /// `highest` monthly value.
    pub fn to_results(&self) -> Result<Results> {
        let variable = &self.variable;
        let mut columns =
            vec![Column::new("station", Kind::Text), Column::new("month", Kind::Integer)];
        columns.push(variable.make_column(&variable.name));
        columns.extend(
            ["years", "first_year", "last_year"].map(|name| Column::new(name, Kind::Integer)),
        );
        columns.extend(["lowest", "highest"].map(|name| variable.make_column(name)));
        if columns.iter().filter(|column| column.name == variable.name).count() > 1 {
            let name = &variable.name;
            return Err(Error::InvalidArgument(format!(
                "duplicate column name {name} in the result: specify the table as TABLE.COLUMN"
            )));
        }

        let ids = ColumnVector::texts(self.stations.iter().map(|(id, _)| Some(id.as_str())));
        let mut cells: [Vec<i64>; 8] =
            std::array::from_fn(|_| Vec::with_capacity(self.stations.len() * 12));
        let round = variable.make_rounder();
        let to_cell = |value: f64| if value.is_nan() { NULL } else { float_to_cell(round(value)) };
        for ((_, months), &id) in self.stations.iter().zip(&ids.values) {
            for (month, month_stats) in
                months.iter().enumerate().take(get_time_step(variable).steps_per_year())
            {
                let [normal, min, max] = self.get_normal_and_range(month, month_stats).map(to_cell);
                let to_year_cell =
                    |year: i16| if month_stats.year_count == 0 { NULL } else { year.into() };
                let (first_year, last_year) =
                    (to_year_cell(month_stats.first_year), to_year_cell(month_stats.last_year));
                let row = [
                    id,
                    if variable.is_annual() { NULL } else { month as i64 + 1 },
                    normal,
                    month_stats.year_count.into(),
                    first_year,
                    last_year,
                    min,
                    max,
                ];
                cells.iter_mut().zip(row).for_each(|(cells, cell)| cells.push(cell));
            }
        }
        let mut cells = cells.map(ColumnVector::numbers);
        cells[0].strings = ids.strings;
        let results = Results::from_cells(columns.into_iter().zip(cells))?;
        Ok(results
            .map_fields(&["station", "month"], metadata::as_label)
            .with_revision(self.snapshot.id()))
    }

    /// Returns the normal, minimum and maximum of a calendar month. NaN means missing.
    fn get_normal_and_range(&self, month: usize, month_stats: &NormalAccumulator) -> [f64; 3] {
        let statistic = get_interannual_statistic(&self.variable);
        let normal = month_stats.accumulator.finish(statistic, month_stats.year_count);
        match statistic {
            _ if month_stats.year_count < self.min_years_by_month[month].max(1) => [f64::NAN; 3],
            Statistic::Direction => [normal, f64::NAN, f64::NAN],
            _ => [normal, month_stats.min, month_stats.max],
        }
    }

    /// Returns the period, the aggregation rules and any warnings, one sentence each.
    pub fn notes(&self) -> Vec<String> {
        let mut notes =
            vec![format!("Normals of {}.", self.format_period()), self.describe_rules()];
        notes.extend(self.variable.warnings());
        if self.stations.is_empty() {
            notes.push(self.variable.describe_no_data("The table"));
        }
        let is_empty = |months: &[NormalAccumulator; 12]| {
            months.iter().all(|month_stats| month_stats.year_count == 0)
        };
        let empty =
            self.stations.iter().filter(|(_, months)| self.has_station_filter && is_empty(months));
        notes.extend(empty.map(|(id, months)| {
            match months.iter().any(|month_stats| month_stats.has_daily_values) {
                true => format!("{id} has no month that is complete enough."),
                false => self.variable.describe_no_data(id),
            }
        }));
        let months =
            self.stations.iter().flat_map(|(_, months)| months.iter().zip(self.min_years_by_month));
        let sparse_count = months
            .filter(|(month_stats, min_years)| (1..*min_years).contains(&month_stats.year_count))
            .count();
        notes.extend(
            (sparse_count > 0)
                .then(|| format!("Normals left empty for too few years: {sparse_count}.")),
        );
        notes
    }

    fn describe_rules(&self) -> String {
        let (variable, min_years) =
            (&self.variable, self.min_years_by_month.iter().max().unwrap_or(&0));
        let unit = if *min_years == 1 { "year" } else { "years" };
        format!(
            "{}: {}; a normal needs {min_years} {unit}.",
            variable.name,
            variable.describe_rules(get_time_step(variable)).unwrap_or_default()
        )
    }

    fn format_period(&self) -> String {
        match (self.period.from.ymd(), self.period.to.ymd()) {
            ((first_year, 1, 1), (last_year, 12, 31)) if first_year == last_year => {
                first_year.to_string()
            }
            ((first_year, 1, 1), (last_year, 12, 31)) => format!("{first_year}–{last_year}"),
            _ => self.period.to_string(),
        }
    }
}
