//! Plots a series.

use std::ops::Range;

use super::Series;
use super::read::StationSeries;
use crate::plot::{self, Axis, Figure, Mark, MarkType, PALETTE, Panel};
use crate::sample::Variable;
use crate::{Result, Statistic, TimeStep};

/// With more steps than this, bars are too thin and a line is drawn instead.
const MAX_BARS: i64 = 400;
const MAX_PANELS: usize = 6;
const MAX_POINTS: usize = 20_000_000;

impl Series {
    /// Builds a figure with one panel per table. Missing values break the line and are marked below
    /// it. For a single station, temperature tables share a panel.
    pub fn to_figure(&self) -> Result<Figure> {
        let plan = &*self.plan;
        let station_count =
            plan.groups.iter().map(Vec::len).sum::<usize>().max(self.first_group.len());
        plot::check_count("stations", station_count, plot::MAX_STATIONS)?;
        plot::check_count("tables", plan.variables.len(), MAX_PANELS)?;
        let step_ranges = self
            .first_group
            .iter()
            .map(|series| series.steps.clone())
            .filter(|steps| !steps.is_empty());
        let steps =
            step_ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let point_count = (steps.end - steps.start) as usize * station_count * plan.variables.len();
        plot::check_count("points", point_count, MAX_POINTS)?;
        let labels = self.get_station_labels()?;
        let name_quantity =
            |title: &str| if plan.baseline.is_some() { "Anomaly" } else { title }.to_owned();

        let mut panels: Vec<(&Variable, Panel)> = Vec::new();
        for (index, variable) in plan.variables.iter().enumerate() {
            let mark_type = match variable.statistic() {
                Statistic::Direction => MarkType::Dots,
                Statistic::Sum | Statistic::Count
                    if station_count == 1 && steps.end - steps.start <= MAX_BARS =>
                {
                    MarkType::Bars
                }
                _ => MarkType::Line,
            };
            let can_share_panel = |other: &Variable| {
                let are_means = [variable, other].map(Variable::statistic) == [Statistic::Mean; 2];
                station_count == 1
                    && are_means
                    && other.unit == variable.unit
                    && other.is_temperature()
            };
            let panel_index = panels.iter().position(|(other, _)| can_share_panel(other));
            let panel_index = panel_index.unwrap_or_else(|| {
                panels.push((variable, Panel::for_variable(variable)));
                panels.len() - 1
            });
            let panel = &mut panels[panel_index].1;
            if !panel.marks.is_empty() || (plan.baseline.is_some() && plan.variables.len() == 1) {
                panel.y_title = variable.append_unit(&name_quantity("Temperature"));
            }
            for (series, name) in self.first_group.iter().zip(&labels) {
                let color = match station_count {
                    1 => plot::choose_color(variable, &panel.marks),
                    _ => PALETTE[panel.marks.len()],
                };
                let label = if station_count == 1 { &variable.title } else { name };
                let points = self.make_points(series, index, &steps);
                panel
                    .marks
                    .push(Mark::new(mark_type, color, points).with_label(label).with_gap_markers());
            }
        }

        Figure {
            title: if station_count == 1 {
                labels.concat()
            } else {
                format!("{station_count} stations")
            },
            subtitle: self.format_subtitle(),
            x_axis: self.make_x_axis(&steps),
            panels: panels.into_iter().map(|(_, panel)| panel).collect(),
            notes: self.describe_rules(),
        }
        .finish(&plan.snapshot, &plan.variables)
    }

    pub(super) fn get_station_labels(&self) -> Result<Vec<String>> {
        let ids = self.first_group.iter().map(|series| &series.station);
        plot::get_station_labels(&self.plan.snapshot, ids, self.plan.is_regional)
    }

    pub(super) fn make_x_axis(&self, steps: &Range<i64>) -> Axis {
        let x_range = self.to_x(steps.start)..self.to_x(steps.end);
        match self.plan.time_step {
            TimeStep::Hour => Axis::for_hours(x_range, self.plan.zone()),
            TimeStep::Day => Axis::for_dates(x_range, 1),
            TimeStep::Month | TimeStep::Season => Axis::for_dates(x_range, 28),
            TimeStep::Year => Axis::for_years(x_range),
        }
    }

    /// Formats a subtitle such as `Air temperature, Dew point: monthly mean; Precipitation: monthly
    /// total`.
    pub(super) fn format_subtitle(&self) -> String {
        let adjective = self.plan.time_step.adjective();
        let describe_values = |variable: &Variable| match self.plan.time_step {
            TimeStep::Day if variable.has_hourly_values() => "daily mean".to_owned(),
            TimeStep::Hour | TimeStep::Day => format!("{adjective} values"),
            TimeStep::Month | TimeStep::Season | TimeStep::Year => {
                format!("{adjective} {}", variable.get_statistic_name())
            }
        };
        let groups = self
            .plan
            .variables
            .chunk_by(|a, b| describe_values(a) == describe_values(b))
            .map(|group| {
                let titles: Vec<_> = group.iter().map(|variable| variable.title.as_str()).collect();
                format!("{}: {}", titles.join(", "), describe_values(&group[0]))
            });
        let base = self.plan.baseline.as_ref().map(|it| format!(", as anomaly from {}", it.years));
        groups.collect::<Vec<_>>().join("; ") + &base.unwrap_or_default()
    }

    /// Returns the x coordinate at which `step` starts: in years for annual steps, and otherwise in
    /// days since the Unix epoch.
    fn to_x(&self, step: i64) -> f64 {
        match self.plan.time_step {
            TimeStep::Hour => (step as f64 - 0.5) / 24.0,
            TimeStep::Year => step as f64 - 0.5,
            time_step => time_step.first_day(step).number().into(),
        }
    }

    /// Returns one point at the midpoint of each step.
    pub(super) fn make_points(
        &self,
        series: &StationSeries,
        variable_index: usize,
        steps: &Range<i64>,
    ) -> Vec<(f64, f64)> {
        let unlimited = self.plan.variables[variable_index].get_unlimited_value();
        let make_point = |step| {
            let value = series.variable_series[variable_index].values.get(step).0;
            let middle = self.to_x(step).midpoint(self.to_x(step + 1));
            (middle, if Some(value) == unlimited { f64::INFINITY } else { value })
        };
        steps.clone().map(make_point).collect()
    }
}
