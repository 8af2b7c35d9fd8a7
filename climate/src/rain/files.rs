//! Writes the report to a directory.

use std::fs;
use std::io::Write;
use std::path::Path;

use daybook_results::{Format, Results, Writer, write_output_file};
use daybook_store::{Column, Kind, Value};
use serde_json::json;

use super::decades::{CountryDecade, find_extremes};
use super::report::{RainReport, SELECTION_RULE};
use crate::leaderboard::to_float_value;
use crate::{LeaderboardEntry, Result};

/// The flag columns of the report. `qflag` is omitted, because it is empty for every ranked value.
const REPORT_FLAG_COLUMNS: [&str; 3] = ["mflag", "sflag", "obs_time"];

impl RainReport {
    /// Creates `output_directory`, writes the report's files to it, and returns their names. The
    /// per-station and per-decade files are written only if [`RainReport::statistics`] is present.
    pub fn write_files(&self, output_directory: &Path) -> Result<Vec<String>> {
        fs::create_dir_all(output_directory).map_err(|cause| daybook_results::Error::File {
            path: output_directory.to_owned(),
            cause,
        })?;
        let rainiest = &self.leaderboard.entries;
        let mut tables =
            vec![(format!("top_{}.csv", self.query.limit), self.make_entry_table(rainiest)?)];
        if let Some(statistics) = &self.statistics {
            let all_decades: Vec<_> = statistics.decades.iter().collect();
            let (driest, rainiest) = find_extremes(&statistics.decades);
            tables.extend([
                ("top_by_station.csv".into(), self.make_entry_table(&statistics.max_by_station)?),
                ("country_decade_stats.csv".into(), self.make_decade_table(&all_decades)?),
                ("rainiest_by_decade.csv".into(), self.make_decade_table(&rainiest)?),
                ("driest_by_decade.csv".into(), self.make_decade_table(&driest)?),
            ]);
        }

        let mut file_names = Vec::new();
        for (name, table) in tables {
            Writer::new(Format::Csv).write_file(table, &output_directory.join(&name))?;
            file_names.push(name);
        }
        let page = self.to_map_page().to_string().into_bytes();
        for (name, content) in [("rainiest-days.json", self.to_json()?), ("map.html", page)] {
            write_output_file(&output_directory.join(name), |file| Ok(file.write_all(&content)?))?;
            file_names.push(name.to_owned());
        }
        Ok(file_names)
    }

    fn to_json(&self) -> Result<Vec<u8>> {
        let [from, to] = self.get_date_bounds().map(|day| day.map(|day| day.to_string()));
        let country = self.leaderboard.country.as_ref().map(|country| &country.code);
        let share_to_json =
            |(station, entry_count)| json!({"station_id": station, "rows": entry_count});
        let fields = [
            ("rule", json!(SELECTION_RULE)),
            ("revision", json!(self.leaderboard.revision.map(|id| id.to_string()))),
            ("from", json!(from)),
            ("to", json!(to)),
            ("country_code", json!(country)),
            ("rows_seen", json!(self.row_counts.map(|counts| counts.seen_count))),
            ("rows_kept", json!(self.row_counts.map(|counts| counts.kept_count))),
            (
                "outsized_shares",
                self.find_outsized_shares().into_iter().map(share_to_json).collect(),
            ),
            ("warnings", json!(self.warnings())),
        ];
        let fields: String =
            fields.iter().map(|(key, value)| format!("\"{key}\":{value},\n")).collect();
        let mut json = format!("{{\n{fields}\"days\":").into_bytes();
        Writer::new(Format::Json)
            .write(self.make_entry_table(&self.leaderboard.entries)?, &mut json)?;
        json.extend(b"}\n");
        Ok(json)
    }

    fn make_entry_table(&self, entries: &[LeaderboardEntry]) -> Result<Results> {
        let leaderboard = &self.leaderboard;
        let mut columns = vec![Column::new("rank", Kind::Integer)];
        let column_of_type = |kind| move |name| Column::new(name, kind);
        columns.extend(
            ["station_id", "name", "country", "country_code", "state"]
                .map(column_of_type(Kind::Text)),
        );
        columns.extend(["lat", "lon", "elev_m"].map(column_of_type(Kind::Float)));
        columns.extend([
            Column::new("date", Kind::Date),
            Column::new("prcp_mm", leaderboard.column.kind),
        ]);
        columns.extend(REPORT_FLAG_COLUMNS.map(column_of_type(Kind::Text)));
        let flag_indices = REPORT_FLAG_COLUMNS
            .map(|name| leaderboard.flags.iter().position(|flag| flag.name == name));

        let rows = entries.iter().zip(1..).map(|(entry, rank)| {
            let details = leaderboard.get_details(&entry.station);
            let (latitude, longitude) = details.position.unzip();
            let mut row = vec![
                Value::Number(rank),
                entry.station.as_str().into(),
                details.name.as_deref().into(),
                leaderboard.get_country_name(details).into(),
                details.country.as_deref().into(),
                details.state.as_deref().into(),
                to_float_value(latitude),
                to_float_value(longitude),
                to_float_value(details.elevation),
                entry.day.into(),
                entry.cell.into(),
            ];
            row.extend(
                flag_indices.map(|flag| flag.and_then(|flag| entry.flags[flag].text()).into()),
            );
            row
        });
        Ok(Results::from_values(&columns, &rows.collect::<Vec<_>>())?)
    }

    fn make_decade_table(&self, decades: &[&CountryDecade]) -> Result<Results> {
        let decimal = |scale| Kind::Decimal { scale };
        let columns = [
            Column::new("country_code", Kind::Text),
            Column::new("country", Kind::Text),
            Column::new("decade", Kind::Integer),
            Column::new("total_prcp_mm", decimal(1)),
            Column::new("obs_days", Kind::Integer),
            Column::new("station_years", Kind::Integer),
            Column::new("mean_mm_per_day", decimal(3)),
            Column::new("projected_annual_mm", decimal(1)),
        ];
        let rows = decades.iter().map(|row| {
            // The mean in tenths of a millimetre times `factor`, rounded half up in integer
            // arithmetic.
            let scaled_mean = |factor: i128| {
                let (tenths_mm, day_count) = (i128::from(row.tenths_mm), i128::from(row.day_count));
                Value::Number(((2 * tenths_mm * factor + day_count) / (2 * day_count)) as i64)
            };
            [
                row.country.as_str().into(),
                self.leaderboard.countries.get_name(&row.country).into(),
                Value::Number(row.decade.into()),
                row.tenths_mm.into(),
                row.day_count.into(),
                row.station_years.into(),
                scaled_mean(100),
                scaled_mean(365),
            ]
        });
        Ok(Results::from_values(&columns, &rows.collect::<Vec<_>>())?)
    }
}
