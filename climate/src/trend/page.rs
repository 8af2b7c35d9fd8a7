//! Renders trends as a map with one marker per station.

use super::{HOMOGENIZATION_WARNING, Trends, format_change, format_years};
use crate::map::{MapPage, Marker, MarkerStyle, TableColumn, TableRow};
use crate::plot::{choose_color_scale, round_up_step};
use crate::{Error, Result};

/// The number of colors in a scale.
const BIN_COUNT: usize = 8;

impl Trends {
    /// Builds the map and table of the stations' trends.
    pub fn to_map_page(&self) -> Result<MapPage> {
        let mut fitted: Vec<_> = self.iter_fitted().collect();
        if fitted.is_empty() {
            return Err(Error::EmptyPlot("no station has enough data for a trend"));
        }
        let mut magnitudes: Vec<_> = fitted.iter().map(|(_, fit)| fit.slope.abs()).collect();
        magnitudes.sort_by(f64::total_cmp);
        let bin_width = round_up_step(magnitudes[magnitudes.len() * 9 / 10] / 4.0);
        // Markers with the smallest uncertainty are drawn on top.
        fitted.sort_by(|(_, a), (_, b)| a.uncertainty.total_cmp(&b.uncertainty));

        let (mut markers, mut rows, unit) = (Vec::new(), Vec::new(), self.get_anomaly_unit());
        for (station, fit) in fitted {
            let name = station.name.clone();
            let (years, coverage) =
                (format_years(station.get_month_range()), format!("{:.0}%", station.coverage));
            let marker = station.position.map(|(latitude, longitude)| {
                let bin = ((fit.slope / bin_width).floor() + (BIN_COUNT / 2) as f64)
                    .clamp(0.0, (BIN_COUNT - 1) as f64);
                let style = bin as usize + if fit.is_significant() { 0 } else { BIN_COUNT };
                let details = vec![
                    name.clone().unwrap_or_else(|| station.id.clone()),
                    format!("{} {unit} per decade", format_change(fit, 1.0)),
                    format!("{years}, {coverage} of the months"),
                    format!("{}, {latitude}°N, {longitude}°E", station.id),
                ];
                markers.push(Marker { latitude, longitude, style, label: String::new(), details });
                markers.len() - 1
            });
            let cells = vec![
                station.id.clone(),
                name.unwrap_or_default(),
                format_change(fit, 1.0),
                years,
                coverage,
            ];
            rows.push(TableRow { cells, marker });
        }
        rows.sort_by(|a, b| a.cells[0].cmp(&b.cells[0]));

        let mut summary = vec![self.describe_rules(), self.describe_station_counts()];
        summary[1] += &format!(" Data: {}.", self.variable.credit);
        summary[1].extend(self.snapshot.id().map(|id| format!(" Revision {}.", id.short())));
        summary.push("A small marker's 95% interval includes zero.".to_owned());
        let unmapped_count = rows.len() - markers.len();
        summary.extend((unmapped_count > 0).then(|| {
            format!(
                "Stations that are only in the table, as they have no position: {unmapped_count}."
            )
        }));
        let mut table_columns: Vec<_> = ["Station", "Name"].map(TableColumn::Text).into();
        table_columns.extend(["Change per decade", "Years", "Coverage"].map(TableColumn::Number));
        Ok(MapPage {
            title: format!(
                "{}: change per decade, {}",
                self.variable.title,
                format_years(self.get_month_range())
            ),
            summary,
            warnings: [HOMOGENIZATION_WARNING.to_owned()]
                .into_iter()
                .chain(self.get_period_warning())
                .collect(),
            legend_title: format!("{unit} per decade"),
            styles: self.make_marker_styles(bin_width, markers.len()),
            markers,
            table_columns,
            rows,
        })
    }

    /// Returns one style per bin, followed by smaller variants for non-significant trends, which
    /// the legend omits.
    fn make_marker_styles(&self, bin_width: f64, marker_count: usize) -> Vec<MarkerStyle> {
        let fills = choose_color_scale(&self.variable);
        let format_edge = |bin: usize| {
            crate::plot::format_number((bin as f64 - (BIN_COUNT / 2) as f64) * bin_width, bin_width)
        };
        let format_label = |bin| match bin {
            0 => format!("below {}", format_edge(1)),
            _ if bin == BIN_COUNT - 1 => format!("{} or more", format_edge(bin)),
            _ => format!("{} to {}", format_edge(bin), format_edge(bin + 1)),
        };
        let radius = if marker_count > 1000 { 4.0 } else { 7.0 };
        let make_style = |bin: usize, legend_label, radius| MarkerStyle {
            legend_label,
            fill: fills[bin],
            label_color: "#000",
            radius,
        };
        let significant_styles =
            (0..BIN_COUNT).map(|bin| make_style(bin, format_label(bin), radius));
        significant_styles
            .chain((0..BIN_COUNT).map(|bin| make_style(bin, String::new(), radius * 0.55)))
            .collect()
    }
}
