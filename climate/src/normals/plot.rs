//! Plots normals.

use super::{NormalAccumulator, Normals};
use crate::plot::{self, Axis, Figure, Mark, MarkType, PALETTE, Panel};
use crate::{Error, Result, Statistic};

impl Normals {
    /// Builds a figure of each station's annual cycle. For a single station, it also shows the
    /// minimum and maximum across years.
    pub fn to_figure(&self) -> Result<Figure> {
        plot::check_count("stations", self.stations.len(), plot::MAX_STATIONS)?;
        let variable = &*self.variable;
        if variable.is_annual() {
            return Err(Error::EmptyPlot("the variable has no annual cycle"));
        }
        let labels = plot::get_station_labels(
            &self.snapshot,
            self.stations.iter().map(|(id, _)| id),
            false,
        )?;
        let make_points = |months: &[NormalAccumulator; 12], statistic_index: usize| {
            let make_point = |month: usize| {
                (
                    month as f64 + 1.0,
                    self.get_normal_and_range(month, &months[month])[statistic_index],
                )
            };
            (0..12).map(make_point).collect::<Vec<_>>()
        };
        let mark_type = match variable.statistic() {
            Statistic::Direction => MarkType::Dots,
            statistic if statistic.is_additive() && labels.len() == 1 => MarkType::Bars,
            _ => MarkType::Line,
        };
        let mut panel = Panel::for_variable(variable);
        if let [(_, months)] = &self.stations[..] {
            // Use a light color for bars, so that the whiskers are visible.
            let color = if mark_type == MarkType::Bars {
                plot::SKY_BLUE
            } else {
                plot::choose_color(variable, &[])
            };
            let normal = Mark::new(mark_type, color, make_points(months, 0))
                .with_label("Normal")
                .with_gap_markers();
            let range = match mark_type {
                MarkType::Bars => {
                    Mark::new(MarkType::Whiskers, plot::TEXT_COLOR, make_points(months, 1))
                }
                _ => Mark::new(MarkType::Band, color, make_points(months, 1)),
            };
            panel.marks.push(normal);
            if mark_type != MarkType::Dots {
                panel.marks.push(
                    range
                        .with_upper_bounds(make_points(months, 2))
                        .with_label("Lowest to highest year"),
                );
            }
        } else {
            for (((_, months), name), color) in self.stations.iter().zip(&labels).zip(PALETTE) {
                panel.marks.push(
                    Mark::new(mark_type, color, make_points(months, 0))
                        .with_label(name)
                        .with_gap_markers(),
                );
            }
        }

        let year_counts = self
            .stations
            .iter()
            .flat_map(|(_, months)| months.iter().map(|month_stats| month_stats.year_count));
        let year_count_note =
            match (year_counts.clone().min().unwrap_or(0), year_counts.max().unwrap_or(0)) {
                (min, max) if min == max => format!("Years behind each month: {max}."),
                (min, max) => format!("Years behind each month: {min} to {max}."),
            };
        let (statistic_name, period) = (variable.get_statistic_name(), self.format_period());
        Figure {
            title: if labels.len() == 1 {
                labels.concat()
            } else {
                format!("{} stations", labels.len())
            },
            subtitle: format!("{}, normal monthly {statistic_name}, {period}", variable.title),
            x_axis: Axis::for_calendar_months(),
            panels: vec![panel],
            notes: vec![year_count_note, self.describe_rules()],
        }
        .finish(&self.snapshot, std::slice::from_ref(&self.variable))
    }
}
