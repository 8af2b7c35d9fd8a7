//! Each calendar day's highest and lowest value.

use std::str::FromStr;

use chrono::NaiveDate;
use daybook_results::{Results, metadata};
use daybook_store::{Column, Day, Kind, Snapshot, Value};

use super::read::StationSeries;
use super::{Series, SeriesQuery, compute_series};
use crate::anomaly::Baseline;
use crate::column_semantics::is_hourly;
use crate::dense_series::{DenseSeries, OptionalF64};
use crate::leaderboard::to_float_value;
use crate::plot::{self, Axis, Figure, Mark, MarkType, PALETTE, Panel};
use crate::{Error, Result, SamplingOptions, Statistic, TimeStep, YearRange};

const CALENDAR_DAYS: usize = 366;
const LEAP_YEAR: i32 = 2000;
/// The normal is a moving average over this many days on each side.
const SMOOTHING_DAYS: usize = 7;

/// A day of the year. Parses from `07-04`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MonthDay(usize);

impl FromStr for MonthDay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let day = text.trim().split_once('-').and_then(|(month, day)| {
            Day::from_ymd(LEAP_YEAR, month.parse().ok()?, day.parse().ok()?)
        });
        day.map(|day| MonthDay(TimeStep::Day.get_index_in_year(day.into()))).ok_or_else(|| {
            Error::InvalidArgument(format!("{text:?} is not a month and a day, such as 07-04"))
        })
    }
}

/// Parameters of [`compute_records`].
#[derive(Debug, Clone, Default)]
pub struct RecordsQuery {
    /// A daily table, `TABLE.COLUMN`, or a variable with daily values.
    pub table: String,
    /// The only calendar day to list.
    pub day: Option<MonthDay>,
    /// The year to plot. Defaults to that of the last value.
    pub year: Option<i32>,
    /// Stations and date range. Its base period is that of the plot's normal.
    pub sampling: SamplingOptions,
}

/// The result of a [`RecordsQuery`].
#[derive(Debug, Clone)]
pub struct Records {
    query: RecordsQuery,
    values: Series,
    /// The daily maxima as the first variable, and the minima as the last.
    extremes: Series,
}

/// The extremes of one calendar day, each with its year.
#[derive(Debug, Clone, Copy, Default)]
struct DayRecord {
    highest: Option<(f64, i32)>,
    lowest: Option<(f64, i32)>,
    year_count: i64,
}

/// Finds the records of each requested station. A tie goes to the earlier year.
pub fn compute_records(snapshot: &Snapshot, query: &RecordsQuery) -> Result<Records> {
    let RecordsQuery { table, sampling, .. } = query;
    let read = |tables, sampling: &SamplingOptions| {
        let sampling = SamplingOptions { base_period: None, ..sampling.clone() };
        let time_step = Some(TimeStep::Day);
        compute_series(snapshot, &SeriesQuery { tables, time_step, sampling, ..Default::default() })
    };
    let values = read(vec![table.clone()], sampling)?;
    let variable = &values.plan.variables[0];
    if variable.statistic() == Statistic::Direction {
        let message = format!("{table} contains directions, which have no highest value");
        return Err(Error::InvalidArgument(message));
    }
    let is_mean_of_hours = snapshot.find_table(table).is_some_and(|table| is_hourly(&table))
        && sampling.column.is_none()
        && variable.statistic() == Statistic::Mean;
    let extremes = if is_mean_of_hours {
        // A record stands even if the day has no other report.
        let mut sampling = sampling.clone();
        sampling.completeness.min_hours.get_or_insert(1);
        read(vec![format!("{table}.max"), format!("{table}.min")], &sampling)?
    } else {
        values.clone()
    };
    Ok(Records { query: query.clone(), values, extremes })
}

/// Iterates over the values as their index in the year, their year and the value.
fn iter_days(values: &DenseSeries<OptionalF64>) -> impl Iterator<Item = (usize, i32, f64)> {
    values.iter().filter_map(|(day, value)| {
        Some((TimeStep::Day.get_index_in_year(day), TimeStep::Day.get_year(day), value.get()?))
    })
}

fn get_maxima_and_minima(series: &StationSeries) -> [&DenseSeries<OptionalF64>; 2] {
    [0, series.variable_series.len() - 1].map(|index| &series.variable_series[index].values)
}

fn find_records(series: &StationSeries, excluded_year: Option<i32>) -> Vec<DayRecord> {
    let mut records = vec![DayRecord::default(); CALENDAR_DAYS];
    let [maxima, minima] = get_maxima_and_minima(series)
        .map(|values| iter_days(values).filter(move |it| Some(it.1) != excluded_year));
    for (index, year, value) in maxima {
        let record = &mut records[index];
        record.highest = record.highest.filter(|old| old.0 >= value).or(Some((value, year)));
        record.year_count += 1;
    }
    for (index, year, value) in minima {
        let record = &mut records[index];
        record.lowest = record.lowest.filter(|old| old.0 <= value).or(Some((value, year)));
    }
    records
}

impl Records {
    /// Returns a row per station and calendar day: `station`, `day` as `MM-DD`, `highest`,
    /// `highest_year`, `lowest`, `lowest_year`, and the number of `years` with a value.
    pub fn to_results(&self) -> Result<Results> {
        let variable = &self.values.plan.variables[0];
        let columns = [
            Column::new("station", Kind::Text),
            Column::new("day", Kind::Text),
            variable.make_column("highest"),
            Column::new("highest_year", Kind::Integer),
            variable.make_column("lowest"),
            Column::new("lowest_year", Kind::Integer),
            Column::new("years", Kind::Integer),
        ];
        let mut rows = Vec::<[Value; 7]>::new();
        for group in self.extremes.iter_groups() {
            for series in group?.iter() {
                let dates = NaiveDate::from_yo_opt(LEAP_YEAR, 1).unwrap_or_default().iter_days();
                let records = find_records(series, None).into_iter().zip(dates).enumerate();
                let is_selected = |index| self.query.day.is_none_or(|day| day == MonthDay(index));
                for (_, (record, date)) in records.filter(|(index, _)| is_selected(*index)) {
                    let [highest, lowest] = [record.highest, record.lowest].map(Option::unzip);
                    rows.push([
                        series.station.clone().into(),
                        date.format("%m-%d").to_string().into(),
                        to_float_value(highest.0),
                        highest.1.map(i64::from).into(),
                        to_float_value(lowest.0),
                        lowest.1.map(i64::from).into(),
                        record.year_count.into(),
                    ]);
                }
            }
        }
        Ok(Results::from_values(&columns, &rows)?
            .map_fields(&["station", "day"], metadata::as_label)
            .with_revision(self.values.plan.snapshot.id()))
    }

    /// Returns the rules and any warnings, one sentence each.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.extremes.notes();
        notes.push("A tied record has the year in which it was first set.".to_owned());
        notes
    }

    /// Builds a figure of one year against the normal and the records of all other years.
    pub fn to_figure(&self) -> Result<Figure> {
        plot::check_count("stations", self.values.first_group.len(), 1)?;
        let (plan, variable) = (&self.values.plan, &self.values.plan.variables[0]);
        let no_values = || Error::EmptyPlot("the station has no values in the selected year");
        let extremes = self.extremes.first_group.first().ok_or_else(no_values)?;
        let values = &self.values.first_group[0].variable_series[0].values;
        let (_, first_year, _) = iter_days(values).next().ok_or_else(no_values)?;
        let last_year = iter_days(values).last().map_or(first_year, |it| it.1);
        let year = self.query.year.unwrap_or(last_year);
        if !iter_days(values).any(|it| it.1 == year) {
            return Err(no_values());
        }

        let to_x = |index: usize| index as f64 + 0.5;
        let records = find_records(extremes, Some(year));
        let make_edge = |get: fn(&DayRecord) -> Option<(f64, i32)>| {
            let values = records.iter().map(|record| get(record).map_or(f64::NAN, |it| it.0));
            Vec::from_iter(values.enumerate().map(|(index, value)| (to_x(index), value)))
        };
        let (highest, lowest) = (make_edge(|it| it.highest), make_edge(|it| it.lowest));
        let [maxima, minima] = get_maxima_and_minima(extremes)
            .map(|values| iter_days(values).filter(move |it| it.1 == year));
        let to_point = |(index, _, value): (usize, i32, f64)| (to_x(index), value);
        let new_highs = maxima.filter(|it| it.2 > highest[it.0].1).map(to_point).collect();
        let new_lows = minima.filter(|it| it.2 < lowest[it.0].1).map(to_point).collect();

        let days = TimeStep::Day.get_first_step(year)..TimeStep::Day.get_first_step(year + 1);
        let days = days.start..days.end.min(values.step_range().unwrap_or_default().end);
        let to_point = |day| (to_x(TimeStep::Day.get_index_in_year(day)), values.get(day).0);
        let choose_years = || Baseline::choose_years(TimeStep::Day, [values].into_iter());
        let base_period = self.query.sampling.base_period.unwrap_or_else(choose_years);
        let normals = compute_smooth_normals(values, base_period).enumerate();
        let marks = [
            Mark::new(MarkType::Band, PALETTE[7], lowest)
                .with_upper_bounds(highest)
                .with_label("Records of other years"),
            Mark::new(
                MarkType::ThickLine,
                PALETTE[7],
                normals.map(|it| (to_x(it.0), it.1)).collect(),
            )
            .with_label(&format!("Normal, {base_period}")),
            Mark::new(MarkType::Line, plot::TEXT_COLOR, days.map(to_point).collect())
                .with_label(&year.to_string())
                .with_gap_markers(),
            Mark::new(MarkType::Dots, PALETTE[1], new_highs).with_label("Record high"),
            Mark::new(MarkType::Dots, PALETTE[0], new_lows).with_label("Record low"),
        ];
        let marks = marks.into_iter().filter(Mark::has_values).collect();
        let mut notes = self.values.describe_rules();
        notes.push(format!("The normal is a {}-day moving average.", 2 * SMOOTHING_DAYS + 1));
        Figure {
            title: self.values.get_station_labels()?.concat(),
            subtitle: format!(
                "{}: {year} against the normal and the records of {first_year}–{last_year}",
                variable.title
            ),
            x_axis: Axis::for_calendar_days(),
            panels: vec![Panel { marks, ..Panel::for_variable(variable) }],
            notes,
        }
        .finish(&plan.snapshot, &plan.variables)
    }
}

/// Returns each calendar day's normal, or NaN where the base period has too few values.
fn compute_smooth_normals(
    values: &DenseSeries<OptionalF64>,
    base_period: YearRange,
) -> impl Iterator<Item = f64> {
    let means = Baseline::new(base_period, TimeStep::Day, None).compute_means(values);
    (0..CALENDAR_DAYS).map(move |center| {
        let window = (0..=2 * SMOOTHING_DAYS).map(|offset| {
            means[(center + offset + CALENDAR_DAYS - SMOOTHING_DAYS) % CALENDAR_DAYS]
        });
        let window = Vec::from_iter(window.filter(|mean| !mean.is_nan()));
        let mean = window.iter().sum::<f64>() / window.len() as f64;
        if window.len() > SMOOTHING_DAYS { mean } else { f64::NAN }
    })
}
