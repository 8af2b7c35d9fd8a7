//! Plots a series as warming stripes.

use super::Series;
use crate::plot::{self, Figure, Mark, MarkType, Panel, format_number};
use crate::{Error, Result, Statistic};

impl Series {
    /// Builds a figure with one stripe per time step, whose color gives the anomaly. Without a base
    /// period, that is the deviation from the mean of all steps.
    pub fn to_stripes(&self) -> Result<Figure> {
        let plan = &*self.plan;
        let (series, variable) = match (&self.first_group[..], &plan.variables[..]) {
            ([series], [variable]) if variable.statistic() != Statistic::Direction => {
                (series, variable)
            }
            _ => {
                let message = "stripes show one variable without directions, at one station or as \
                               a regional mean";
                return Err(Error::InvalidArgument(message.to_owned()));
            }
        };
        let steps = &series.steps;
        plot::check_count("stripes", (steps.end - steps.start) as usize, 2000)?;
        let mut points = self.make_points(series, 0, steps);
        let values = Vec::from_iter(points.iter().map(|it| it.1).filter(|it| it.is_finite()));
        let (center, base) = match &plan.baseline {
            Some(baseline) => (0.0, baseline.years.to_string()),
            None => {
                let filled = steps.clone().zip(&points).filter(|(_, point)| point.1.is_finite());
                let years = filled.map(|(step, _)| plan.time_step.get_year(step));
                let (first, last) = years.clone().min().zip(years.max()).unwrap_or_default();
                (values.iter().sum::<f64>() / values.len() as f64, format!("{first}–{last}"))
            }
        };
        let extent = values.iter().map(|value| (value - center).abs()).fold(1e-6, f64::max);
        points.iter_mut().for_each(|(_, value)| *value = (*value - center) / extent);

        let scale = plot::choose_color_scale(variable);
        let stripes = Mark::new(MarkType::Stripes(scale), plot::TEXT_COLOR, points);
        let legend = [-1.0, -0.5, 0.5, 1.0].map(|position: f64| {
            let number = format_number(position * extent, extent / 10.0);
            let sign = if position > 0.0 { "+" } else { "" };
            let label = format!("{sign}{number} {}", variable.unit.as_deref().unwrap_or_default());
            Mark::new(MarkType::Bars, plot::get_scale_color(scale, position), Vec::new())
                .with_label(&label)
        });
        let marks = [stripes.with_gap_markers()].into_iter().chain(legend).collect();
        Figure {
            title: self.get_station_labels()?.concat(),
            subtitle: format!(
                "{}: {} anomaly from the mean of {base}",
                variable.title,
                plan.time_step.adjective()
            ),
            x_axis: self.make_x_axis(steps),
            panels: vec![Panel { marks, ..Panel::default() }],
            notes: self.describe_rules(),
        }
        .finish(&plan.snapshot, &plan.variables)
    }
}
