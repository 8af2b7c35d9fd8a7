//! Leaderboards and station search, in a repository or in NOAA's files.

use std::path::PathBuf;

pub use daybook_climate::rain::SELECTION_RULE;
use daybook_climate::rain::{self, RainQuery, RainReport};
use daybook_climate::search::{self, SearchResult, StationQuery};
use daybook_climate::{Country, StationSelection, TopQuery, Units, Zone, rank_values};
use daybook_importers::download::{self, Address, CatalogSource, DownloadOptions, Years};
use daybook_importers::{Input, ReadOptions};
use serde::Deserialize;

use crate::Term::Parameter;
use crate::message::message;
use crate::parameters::{
    Period, check_dependency, parse_option, parse_path, parse_paths, resolve_archive, resolve_days,
};
use crate::station_ids::resolve_file_stations;
use crate::summary::format_count;
use crate::{Context, Error, Result, Rows, Session};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TopRequest {
    pub table: String,
    pub column: Option<String>,
    pub limit: Option<usize>,
    pub lowest: bool,
    pub per_station: bool,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub country: Option<String>,
    pub stations: Vec<String>,
    #[serde(deserialize_with = "parse_option")]
    pub near: Option<search::Position>,
    pub radius: Option<f64>,
    #[serde(deserialize_with = "parse_option")]
    pub units: Option<Units>,
    #[serde(deserialize_with = "parse_option")]
    pub tz: Option<Zone>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RainiestRequest {
    pub limit: Option<usize>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub country: Option<String>,
    pub stations: Vec<String>,
    #[serde(deserialize_with = "parse_option")]
    pub near: Option<search::Position>,
    pub radius: Option<f64>,
    #[serde(deserialize_with = "parse_option")]
    pub units: Option<Units>,
    #[serde(deserialize_with = "parse_path")]
    pub output_directory: Option<PathBuf>,
}

fn select_stations(
    ids: Vec<String>,
    near: Option<search::Position>,
    radius: Option<f64>,
) -> Result<StationSelection> {
    let (center, distance) = ([("near", near.is_some())], [("radius", radius.is_some())]);
    check_dependency(&center, &distance).and(check_dependency(&distance, &center))?;
    if radius.is_some_and(|radius| radius.is_nan() || radius < 0.0) {
        return Err(Error::usage(message![Parameter("radius"), " must be 0 or more kilometres"]));
    }
    Ok(StationSelection { ids, circle: near.zip(radius) })
}

impl RainiestRequest {
    fn to_query(&self) -> Result<RainQuery> {
        Ok(RainQuery {
            limit: self.limit.unwrap_or(RainQuery::default().limit),
            days: resolve_days(self.from, self.to)?,
            country: self.country.clone(),
            stations: select_stations(self.stations.clone(), self.near, self.radius)?,
            units: self.units.unwrap_or_default(),
            include_statistics: self.output_directory.is_some(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScanRequest {
    #[serde(deserialize_with = "parse_paths")]
    pub scan: Vec<PathBuf>,
    #[serde(deserialize_with = "parse_option")]
    pub years: Option<Years>,
    #[serde(deserialize_with = "parse_option")]
    pub source: Option<Address>,
    pub skip_bad_lines: bool,
    pub ranking: RainiestRequest,
}

pub struct RainiestDays {
    pub rows: Rows,
    pub report: RainReport,
    /// The files written to `output_directory`.
    pub file_names: Vec<String>,
    pub bad_lines_warning: Option<String>,
}

impl From<RainiestDays> for Rows {
    fn from(RainiestDays { mut rows, bad_lines_warning, .. }: RainiestDays) -> Rows {
        rows.notes.insert(0, format!("Rule: {SELECTION_RULE}"));
        rows.warnings.splice(..0, bad_lines_warning);
        rows
    }
}

/// The conditions that a station must meet.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StationsRequest {
    pub stations: Vec<String>,
    pub name: Option<String>,
    pub code: Option<String>,
    pub country: Option<String>,
    pub state: Option<String>,
    #[serde(deserialize_with = "parse_option")]
    pub near: Option<search::Center>,
    pub within: Option<f64>,
    pub limit: Option<usize>,
    pub has: Option<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub min_coverage: Option<f64>,
}

impl StationsRequest {
    fn into_query(self) -> Result<StationQuery> {
        let Self { stations, name, country, near, within: within_km, limit, has, .. } = self;
        let (days, min_coverage) = (resolve_days(self.from, self.to)?, self.min_coverage);
        let query = StationQuery {
            stations,
            name,
            code: self.code,
            country,
            state: self.state,
            near,
            within_km,
            limit,
            has,
            days,
            min_coverage,
        };
        query.check()?;
        Ok(query)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogRequest {
    pub archives: Vec<String>,
    #[serde(deserialize_with = "parse_paths")]
    pub source: Vec<PathBuf>,
    pub refresh: bool,
    pub conditions: StationsRequest,
}

impl Session {
    pub fn rank_values(&self, request: TopRequest) -> Result<Rows> {
        let TopRequest { table, column, limit, lowest, per_station, from, to, country, .. } =
            request;
        let (limit, days) = (limit.unwrap_or(TopQuery::default().limit), resolve_days(from, to)?);
        let ids = self.resolve_stations(request.stations, &[&table])?;
        let stations = select_stations(ids, request.near, request.radius)?;
        let (zone, units) = (request.tz, request.units.unwrap_or_default());
        let query =
            TopQuery { column, limit, lowest, per_station, days, country, stations, zone, units };
        let leaderboard = rank_values(&self.get_snapshot()?, &table, &query)?;
        let mut notes = describe_country(&leaderboard.country);
        notes.extend(leaderboard.day_note.clone());
        Ok(Rows { notes, ..leaderboard.to_results()?.into() })
    }

    pub fn rank_rainiest_days(&self, mut request: RainiestRequest) -> Result<RainiestDays> {
        request.stations = self.resolve_stations(request.stations, &["prcp"])?;
        let query = request.to_query()?;
        let report = rain::query_repository(&self.get_snapshot()?, &query)?;
        self.context.finish_rain_report(report, &request)
    }

    pub fn search_stations(&self, mut request: StationsRequest) -> Result<Rows> {
        request.stations = self.resolve_stations(request.stations, &["stations"])?;
        let query = request.into_query()?;
        Ok(convert_search_result(search::search_repository(&self.get_snapshot()?, &query)?, ""))
    }
}

impl Context {
    /// Ranks the rainiest days in GHCN-Daily files, without a repository.
    pub fn scan_rainiest_days(&self, request: ScanRequest) -> Result<RainiestDays> {
        let ScanRequest { scan, years, source, skip_bad_lines, mut ranking } = request;
        ranking.stations = resolve_file_stations(ranking.stations)?;
        check_dependency(&[("source", source.is_some())], &[("years", years.is_some())])?;
        let (query, progress) = (ranking.to_query()?, &self.import_progress);
        let mut inputs = download::list_inputs(&scan, progress)?;
        if let Some(years) = years {
            inputs.extend(download::list_daily_inputs(
                source,
                years,
                &DownloadOptions::new()?,
                progress,
            )?);
        }
        if inputs.is_empty() {
            let cause = message![Parameter("scan"), " needs files, URLs or ", Parameter("years")];
            return Err(Error::usage(cause));
        }
        Input::add_sizes_to(&inputs, progress);
        let options = ReadOptions { skip_bad_lines, progress: progress.clone() };
        let (report, summary) = match &self.engine {
            Some(engine) => rain::scan_files_on_cluster(&**engine, inputs, &query, &options)?,
            None => rain::scan_files(inputs, &query, &options)?,
        };
        let bad_lines_warning = summary.first_bad_line.map(|(location, cause)| {
            let lines = format_count(summary.bad_lines, "bad line");
            format!("left out {lines}, such as {location}: {cause}")
        });
        Ok(RainiestDays { bad_lines_warning, ..self.finish_rain_report(report, &ranking)? })
    }

    /// Searches NOAA's station lists, without a repository.
    pub fn search_catalog(&self, request: CatalogRequest) -> Result<Rows> {
        let CatalogRequest { archives, source: locations, refresh, mut conditions } = request;
        conditions.stations = resolve_file_stations(conditions.stations)?;
        let archives = archives.iter().map(|keyword| resolve_archive(keyword));
        let (archives, query) = (archives.collect::<Result<Vec<_>>>()?, conditions.into_query()?);
        let source = CatalogSource { locations, refresh, ..CatalogSource::default() };
        let result = search::search_catalog(&source, &archives, &query)?;
        Ok(convert_search_result(result, ", at most: the lists do not show gaps"))
    }

    fn finish_rain_report(
        &self,
        report: RainReport,
        request: &RainiestRequest,
    ) -> Result<RainiestDays> {
        self.check_cancellation()?;
        let file_names = request.output_directory.as_ref().map(|path| report.write_files(path));
        let file_names = file_names.transpose()?.into_iter().flatten().collect();
        let (notes, warnings) = (describe_country(&report.leaderboard.country), report.warnings());
        let rows =
            Rows { notes, warnings, ..report.to_converted_leaderboard().to_results()?.into() };
        Ok(RainiestDays { rows, report, file_names, bad_lines_warning: None })
    }
}

/// States which country the request resolved to, because FIPS codes differ from ISO codes.
fn describe_country(country: &Option<Country>) -> Vec<String> {
    country.iter().map(|country| format!("Country: {country}")).collect()
}

fn convert_search_result(result: SearchResult, coverage_caveat: &str) -> Rows {
    let mut notes = describe_country(&result.country);
    notes.extend(result.day_range.map(|days| {
        format!("Coverage: of the days from {} to {}{coverage_caveat}", days.from, days.to)
    }));
    Rows { notes, warnings: result.warnings, ..result.results.into() }
}
