//! Plots trends.

use super::fit::TrendFit;
use super::{StationTrend, Trends, format_change, format_years};
use crate::month::Month;
use crate::plot::{self, Axis, Figure, Mark, MarkType, PALETTE, Panel, round_up_step};
use crate::{Error, Result};

/// With more stations than this, the figure is a histogram.
const MAX_PANELS: usize = 4;
const HISTOGRAM_BINS: f64 = 50.0;

impl Trends {
    /// Builds a figure of the anomalies and fitted line of up to four stations, or a histogram of
    /// the slopes for more.
    pub fn to_figure(&self) -> Result<Figure> {
        let figure = match self.iter_fitted().count() {
            0 => return Err(Error::EmptyPlot("no station has enough data for a trend")),
            1..=MAX_PANELS => self.plot_anomalies()?,
            _ => self.plot_histogram(),
        };
        figure.finish(&self.snapshot, std::slice::from_ref(&self.variable))
    }

    fn plot_anomalies(&self) -> Result<Figure> {
        let labels = plot::get_station_labels(
            &self.snapshot,
            self.iter_fitted().map(|(station, _)| &station.id),
            self.query.regional_mean,
        )?;
        let describe_change = |station: &StationTrend, fit| {
            let unit = self.get_anomaly_unit();
            let month_count = station.get_month_range().map_or(0, |(a, b)| b.0 - a.0 + 1);
            let [rate, total] =
                [1.0, f64::from(month_count) / 120.0].map(|it| format_change(fit, it));
            format!("{rate} {unit} per decade, {total} {unit} in total")
        };
        let mut panels: Vec<_> =
            self.iter_fitted().map(|(station, fit)| self.make_panel(station, fit)).collect();
        let (title, subtitle) = match self.iter_fitted().next().filter(|_| labels.len() == 1) {
            Some((station, fit)) => {
                let years = format_years(station.get_month_range());
                (
                    labels.concat(),
                    format!("{}, {years}: {}", self.variable.title, describe_change(station, fit)),
                )
            }
            None => {
                for ((panel, name), (station, fit)) in
                    panels.iter_mut().zip(&labels).zip(self.iter_fitted())
                {
                    panel.caption = Some(format!("{name}: {}", describe_change(station, fit)));
                }
                (
                    self.variable.title.clone(),
                    format!("Anomalies and trends, {}", format_years(self.get_month_range())),
                )
            }
        };
        let (first, last) =
            self.get_month_range().map_or((0, 0), |(first, last)| (first.year(), last.year()));
        let x_axis = Axis::for_years(f64::from(first) - 0.5..f64::from(last) + 0.5);
        let method_note = match self.variable.is_index() {
            true => "The line is fitted to the annual values.",
            false => {
                "Annual means of the monthly anomalies are drawn for years with three quarters \
                      of their months; the line is fitted to all months."
            }
        };
        Ok(Figure {
            title,
            subtitle,
            x_axis,
            panels,
            notes: self.make_footnotes(method_note.to_owned()),
        })
    }

    fn make_footnotes(&self, first_note: String) -> Vec<String> {
        let mut notes = vec![first_note, self.describe_rules()];
        notes.extend(self.regional_notes.last().cloned());
        notes.push("The data are not homogenised.".to_owned());
        notes
    }

    fn make_panel(&self, station: &StationTrend, fit: &TrendFit) -> Panel {
        // An integer x coordinate is the middle of that year.
        let to_x = |month: Month| (f64::from(month.0) + 0.5) / 12.0 - 0.5;
        let (first, last) = station.get_month_range().unwrap_or((Month(0), Month(0)));
        let mut years = vec![(0.0, 0_u32); (last.year() - first.year() + 1) as usize];
        for (month, anomaly) in fit.iter_anomalies(&station.values) {
            let (sum, month_count) = &mut years[(month.year() - first.year()) as usize];
            (*sum, *month_count) = (*sum + anomaly, *month_count + 1);
        }
        // A seasonal station has fewer than 12 months in a complete year.
        let max_month_count = years.iter().map(|&(_, month_count)| month_count).max().unwrap_or(0);
        let annual = (first.year()..).zip(years).map(|(year, (sum, month_count))| {
            (
                f64::from(year),
                if month_count * 4 >= max_month_count * 3 {
                    sum / f64::from(month_count)
                } else {
                    f64::NAN
                },
            )
        });
        let make_band_edge = |sign: f64| {
            let make_point =
                |month| (to_x(month), fit.predict(month).0 + sign * fit.predict(month).1);
            (first.0..=last.0).map(Month).map(make_point).collect::<Vec<_>>()
        };
        let endpoints = [first, last].map(|month| (to_x(month), fit.predict(month).0));
        let marks = vec![
            Mark::new(MarkType::Line, PALETTE[0], annual.collect())
                .with_label("Annual anomaly")
                .with_gap_markers(),
            Mark::new(MarkType::ThickLine, PALETTE[1], endpoints.into()).with_label("Trend"),
            Mark::new(MarkType::Band, PALETTE[1], make_band_edge(-1.0))
                .with_upper_bounds(make_band_edge(1.0))
                .with_label("95% confidence"),
        ];
        Panel {
            y_title: format!(
                "Anomaly from {} ({})",
                format_years(station.get_month_range()),
                self.get_anomaly_unit()
            ),
            marks,
            ..Panel::default()
        }
    }

    fn plot_histogram(&self) -> Figure {
        let mut slopes: Vec<_> = self.iter_fitted().map(|(_, fit)| fit.slope).collect();
        slopes.sort_by(f64::total_cmp);
        let station_count = slopes.len();
        // Clamp to the 0.5th and 99.5th percentiles, so that outliers do not determine the bin
        // width.
        let (low, high) = (
            slopes[station_count / 200].min(0.0),
            slopes[station_count - 1 - station_count / 200].max(0.0),
        );
        let bin_width =
            round_up_step((high - low) / HISTOGRAM_BINS.min(2.0 * (station_count as f64).sqrt()));
        let to_bin = |slope: f64| (slope.clamp(low, high) / bin_width).floor() as i64;
        let make_bars = |only_significant: bool| {
            let mut bars: Vec<_> = (to_bin(low)..=to_bin(high))
                .map(|bin| ((bin as f64 + 0.5) * bin_width, 0.0))
                .collect();
            let fits =
                self.iter_fitted().filter(|(_, fit)| fit.is_significant() || !only_significant);
            fits.for_each(|(_, fit)| bars[(to_bin(fit.slope) - to_bin(low)) as usize].1 += 1.0);
            bars
        };
        let marks = vec![
            Mark::new(MarkType::Bars, plot::PALE_BLUE, make_bars(false))
                .with_label("95% interval includes zero"),
            Mark::new(MarkType::Bars, PALETTE[0], make_bars(true))
                .with_label("95% interval excludes zero"),
        ];
        let median = slopes[station_count / 2].midpoint(slopes[(station_count - 1) / 2]);
        let decimals = (1.0 - bin_width.log10().floor()).clamp(0.0, 6.0) as usize;
        let median = format!("{median:+.decimals$}").replace('-', "−");
        let (unit, years) = (self.get_anomaly_unit(), format_years(self.get_month_range()));
        let range = to_bin(low) as f64 * bin_width..(to_bin(high) + 1) as f64 * bin_width;
        let outlier_note =
            if station_count >= 200 { " The outermost bars include all beyond them." } else { "" };
        Figure {
            title: format!("{}: trends at {station_count} stations", self.variable.title),
            subtitle: format!("Records within {years}; median {median} {unit} per decade"),
            x_axis: Axis::for_numbers(range, format!("Change per decade ({unit})")),
            panels: vec![Panel {
                y_title: "Stations".to_owned(),
                marks,
                is_count: true,
                ..Panel::default()
            }],
            notes: self.make_footnotes(self.describe_station_counts() + outlier_note),
        }
    }
}
