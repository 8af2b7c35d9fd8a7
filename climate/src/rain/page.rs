//! Renders the report as a map with one marker per listed station.

use std::collections::BTreeMap;

use super::report::{RainReport, SELECTION_RULE};
use crate::map::{MapPage, Marker, MarkerStyle, TableColumn, TableRow};
use crate::{Leaderboard, LeaderboardEntry, Units};

/// For each rank bin: its last rank, legend label, fill color, label color and radius.
const RANK_BINS: [(usize, &str, &str, &str, f64); 6] = [
    (1, "1", "#c2255c", "#fff", 13.0),
    (10, "2 to 10", "#0b2f6b", "#fff", 10.5),
    (25, "11 to 25", "#1864ab", "#fff", 9.5),
    (50, "26 to 50", "#4dabf7", "#000", 8.5),
    (100, "51 to 100", "#b5dcfb", "#000", 8.5),
    (usize::MAX, "beyond", "#8ea3b8", "#000", 3.0),
];
const MAX_LABELED_RANK: usize = 100;

impl RainReport {
    /// Builds the map and table of the leaderboard.
    pub(super) fn to_map_page(&self) -> MapPage {
        let (leaderboard, entry_counts) =
            (&self.to_converted_leaderboard(), self.count_entries_by_station());
        let (mut markers, mut rows) = (Vec::new(), Vec::new());
        let mut marker_by_station = BTreeMap::new();
        for (entry, rank) in leaderboard.entries.iter().zip(1..) {
            let marker = *marker_by_station.entry(&entry.station).or_insert_with(|| {
                markers.push(make_marker(
                    leaderboard,
                    entry,
                    rank,
                    entry_counts[entry.station.as_str()],
                )?);
                Some(markers.len() - 1)
            });
            let details = leaderboard.get_details(&entry.station);
            let cells = vec![
                rank.to_string(),
                format_amount(leaderboard, entry),
                entry.day.to_string(),
                details.name.clone().unwrap_or_default(),
                leaderboard.get_country_name(details).unwrap_or_default().to_owned(),
                entry.station.clone(),
            ];
            rows.push(TableRow { cells, marker });
        }

        let make_style = |(_, legend_label, fill, label_color, radius): (_, &str, _, _, _)| {
            MarkerStyle { legend_label: legend_label.to_owned(), fill, label_color, radius }
        };
        let amount_label = if self.query.units == Units::Us { "Rain, in" } else { "Rain, mm" };
        let mut table_columns = ["Rank", amount_label].map(TableColumn::Number).to_vec();
        table_columns.extend(["Date", "Name", "Country", "Station"].map(TableColumn::Text));
        MapPage {
            title: self.format_title(),
            summary: self.format_summary(entry_counts.len() - markers.len()),
            warnings: self.warnings(),
            legend_title: "A station's best rank".to_owned(),
            styles: RANK_BINS.map(make_style).into(),
            markers,
            table_columns,
            rows,
        }
    }

    fn format_title(&self) -> String {
        let mut title = match self.leaderboard.entries.len() {
            0 => "No rainy days".to_owned(),
            1 => "The rainiest day".to_owned(),
            day_count => format!("The {day_count} rainiest days"),
        };
        let [from, to] = self.get_date_bounds();
        title += &self.query.stations.describe();
        title.extend(
            self.leaderboard.country.as_ref().map(|country| format!(" in {}", country.name)),
        );
        title.extend(from.map(|day| format!(" from {day}")));
        title.extend(to.map(|day| format!(" up to {day}")));
        title
    }

    fn format_summary(&self, unmapped_count: usize) -> Vec<String> {
        let mut source = "Data: NOAA's GHCN-Daily".to_owned();
        source.extend(self.leaderboard.revision.map(|id| format!(", at revision {}", id.short())));
        source.extend(
            self.row_counts.map(|counts| {
                format!("; {} of {} rows kept", counts.kept_count, counts.seen_count)
            }),
        );
        let coverage = self.statistics.as_ref().and_then(|statistics| {
            let (days, count) = (statistics.days?, statistics.max_by_station.len());
            let noun = if count == 1 { "station" } else { "stations" };
            Some(format!("Ranked: {count} {noun}, from {} to {}.", days.from, days.to))
        });
        let mut summary = Vec::from_iter(coverage);
        summary.extend([format!("Rule: {SELECTION_RULE}."), source + "."]);
        summary.extend((unmapped_count > 0).then(|| {
            format!(
                "Stations that are only in the table, as they have no position: {unmapped_count}. \
                 Positions come from NOAA's ghcnd-stations.txt."
            )
        }));
        summary
    }
}

fn make_marker(
    leaderboard: &Leaderboard,
    top_entry: &LeaderboardEntry,
    rank: usize,
    entry_count: usize,
) -> Option<Marker> {
    let station = leaderboard.get_details(&top_entry.station);
    let (latitude, longitude) = station.position?;
    let country = leaderboard.get_country_name(station).map(|name| format!(", {name}"));
    let elevation = station.elevation.map(|meters| format!(", {meters} m high"));
    let unit = leaderboard.column.unit.as_deref().unwrap_or_default();
    let mut details = vec![
        format!("{rank}. {}", station.name.as_ref().unwrap_or(&top_entry.station)),
        format!("{} {unit} on {}", format_amount(leaderboard, top_entry), top_entry.day),
        format!("{}{}", top_entry.station, country.unwrap_or_default()),
        format!("{latitude}°N, {longitude}°E{}", elevation.unwrap_or_default()),
    ];
    details.extend((entry_count > 1).then(|| format!("{entry_count} days in this list")));
    let label = if rank <= MAX_LABELED_RANK { rank.to_string() } else { String::new() };
    let style = RANK_BINS.partition_point(|&(last_rank, ..)| last_rank < rank);
    Some(Marker { latitude, longitude, style, label, details })
}

fn format_amount(leaderboard: &Leaderboard, entry: &LeaderboardEntry) -> String {
    leaderboard.column.kind.format(&entry.cell.into())
}
