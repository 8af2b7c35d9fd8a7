//! Series, normals, trends and records.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use daybook_climate::map::MapPage;
use daybook_climate::{
    Comparison, CompletenessRules, Figure, InputColumn, MonthDay, NormalsQuery, Quantity,
    RecordsQuery, SamplingOptions, SeriesQuery, Splice, Statistic, Threshold, TimeStep, TrendQuery,
    Units, YearRange, Zone, compute_normals, compute_records, compute_series, compute_trends,
};
use daybook_io::CancellationToken;
use daybook_results::Results;
use daybook_store::Snapshot;
use serde::Deserialize;

use crate::netcdf::LazyDataset;
use crate::parameters::{
    Period, check_dependency, check_exclusive, check_required, parse_option, parse_path,
    resolve_days,
};
use crate::{Error, Result, Rows, Session, Text};

/// Selects the values to read, and how they are aggregated into days and months.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    pub stations: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub column: Option<String>,
    #[serde(deserialize_with = "parse_option")]
    pub stat: Option<Statistic>,
    #[serde(deserialize_with = "parse_option")]
    pub above: Option<Quantity>,
    #[serde(deserialize_with = "parse_option")]
    pub below: Option<Quantity>,
    #[serde(deserialize_with = "parse_option")]
    pub at_least: Option<Quantity>,
    #[serde(deserialize_with = "parse_option")]
    pub at_most: Option<Quantity>,
    #[serde(deserialize_with = "parse_option")]
    pub base: Option<Quantity>,
    #[serde(deserialize_with = "parse_option")]
    pub base_period: Option<YearRange>,
    pub inputs: Vec<Text<InputColumn>>,
    #[serde(deserialize_with = "parse_option")]
    pub tz: Option<Zone>,
    #[serde(deserialize_with = "parse_option")]
    pub units: Option<Units>,
    pub include_flagged: bool,
    pub splice: bool,
    pub min_hours: Option<u32>,
    pub max_missing: Option<u32>,
    pub max_gap: Option<u32>,
}

impl Sampling {
    fn get_threshold(&self) -> Result<Option<Threshold>> {
        let options = [
            ("above", Comparison::Above, self.above),
            ("below", Comparison::Below, self.below),
            ("at_least", Comparison::AtLeast, self.at_least),
            ("at_most", Comparison::AtMost, self.at_most),
        ];
        let presence = options.map(|(name, _, limit)| (name, limit.is_some()));
        (1..presence.len())
            .try_for_each(|end| check_exclusive(&presence[..end], &presence[end..]))?;
        Ok(options
            .into_iter()
            .find_map(|(_, comparison, limit)| Some(Threshold { comparison, limit: limit? })))
    }

    fn into_options(self) -> Result<SamplingOptions> {
        let defaults = CompletenessRules::default();
        Ok(SamplingOptions {
            threshold: self.get_threshold()?,
            stations: self.stations,
            days: resolve_days(self.from, self.to)?,
            column: self.column,
            statistic: self.stat,
            base: self.base,
            base_period: self.base_period,
            inputs: self.inputs.into_iter().map(|input| input.0).collect(),
            zone: self.tz,
            units: self.units.unwrap_or_default(),
            include_flagged: self.include_flagged,
            completeness: CompletenessRules {
                min_hours: self.min_hours,
                max_missing: self.max_missing,
                max_gap: self.max_gap.unwrap_or(defaults.max_gap),
                ..defaults
            },
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SeriesRequest {
    pub tables: Vec<String>,
    #[serde(deserialize_with = "parse_option")]
    pub by: Option<TimeStep>,
    #[serde(deserialize_with = "parse_option")]
    pub anomaly: Option<YearRange>,
    pub regional_mean: bool,
    pub min_months: Option<u32>,
    pub min_years: Option<u32>,
    pub stripes: bool,
    pub title: Option<String>,
    pub sampling: Sampling,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NormalsRequest {
    pub table: String,
    pub min_years: Option<u32>,
    pub title: Option<String>,
    pub sampling: Sampling,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordsRequest {
    pub table: String,
    #[serde(deserialize_with = "parse_option")]
    pub day: Option<MonthDay>,
    pub year: Option<i32>,
    pub title: Option<String>,
    pub sampling: Sampling,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrendRequest {
    pub table: String,
    pub min_years: Option<u32>,
    pub min_coverage: Option<f64>,
    pub keep_sparse: bool,
    pub regional_mean: bool,
    pub title: Option<String>,
    #[serde(deserialize_with = "parse_path")]
    pub map: Option<PathBuf>,
    pub sampling: Sampling,
}

pub struct PlottableRows {
    pub rows: Rows,
    pub figure: LazyFigure,
    /// Set for a series.
    pub dataset: Option<LazyDataset>,
    /// The result of writing the requested map. The rows are valid even if it is an error.
    pub map_result: Option<Result<PathBuf>>,
}

/// The figure of a result, built on demand.
#[derive(Clone)]
pub struct LazyFigure(Arc<dyn Fn() -> daybook_climate::Result<Figure> + Send + Sync>);

impl LazyFigure {
    fn new(
        title: Option<String>,
        build: impl Fn() -> daybook_climate::Result<Figure> + Send + Sync + 'static,
    ) -> Self {
        LazyFigure(Arc::new(move || {
            Ok(title.iter().fold(build()?, |it, text| it.with_title(text)))
        }))
    }

    pub fn to_svg(&self) -> Result<String> {
        Ok(self.0()?.to_svg()?)
    }

    pub fn write_file(&self, path: &Path, cancellation: &CancellationToken) -> Result<()> {
        let figure = self.0()?;
        cancellation.check()?;
        Ok(figure.write_file(path)?)
    }
}

/// Lists the derived variables, which are the same in every repository.
pub fn list_variables() -> Result<Rows> {
    Ok(daybook_climate::list_variables()?.into())
}

/// The snapshot that a climate query reads, in which the stations may be spliced.
#[derive(Clone)]
struct ClimateInput {
    snapshot: Snapshot,
    splice: Option<Splice>,
}

impl ClimateInput {
    fn add_notes(&self, mut notes: Vec<String>) -> Vec<String> {
        notes.extend(self.splice.iter().flat_map(Splice::notes));
        notes
    }

    fn add_source_column(&self, results: Results, time_axis: Option<(TimeStep, Zone)>) -> Results {
        match &self.splice {
            Some(splice) => splice.add_source_column(results, time_axis),
            None => results,
        }
    }

    fn create_rows(&self, results: Results, notes: Vec<String>) -> Rows {
        Rows { notes: self.add_notes(notes), ..self.add_source_column(results, None).into() }
    }
}

impl Session {
    fn open_climate_input(
        &self,
        mut sampling: Sampling,
        table_names: &[impl AsRef<str>],
    ) -> Result<(ClimateInput, SamplingOptions)> {
        check_dependency(
            &[("splice", sampling.splice)],
            &[("station", !sampling.stations.is_empty())],
        )?;
        sampling.stations = self.resolve_stations(sampling.stations, table_names)?;
        let (is_spliced, sampling) = (sampling.splice, sampling.into_options()?);
        let snapshot = self.get_snapshot()?;
        let splice = is_spliced.then(|| Splice::new(&snapshot, &sampling)).transpose()?;
        let snapshot = splice.as_ref().map_or(snapshot, |splice| splice.snapshot().clone());
        Ok((ClimateInput { snapshot, splice }, sampling))
    }

    pub fn compute_series(&self, request: SeriesRequest) -> Result<PlottableRows> {
        let SeriesRequest { tables, anomaly, regional_mean, min_years, stripes, .. } = request;
        check_dependency(
            &[("min_years", min_years.is_some())],
            &[("anomaly", anomaly.is_some()), ("regional_mean", regional_mean)],
        )?;
        let (input, mut sampling) = self.open_climate_input(request.sampling, &tables)?;
        let min_months = &mut sampling.completeness.min_months;
        *min_months = request.min_months.unwrap_or(*min_months);
        let time_step = request.by.or(stripes.then_some(TimeStep::Year));
        let query = SeriesQuery { tables, time_step, anomaly, min_years, regional_mean, sampling };
        let series = compute_series(&input.snapshot, &query)?;
        let (notes, plotted) = (input.add_notes(series.notes()), series.clone());
        let dataset = Some(LazyDataset(series.clone()));
        let start = move || {
            Ok::<_, Error>(input.add_source_column(series.to_results(), Some(series.time_axis())))
        };
        let rows = Rows { notes, ..Rows::stream(start)? };
        let build = move || if stripes { plotted.to_stripes() } else { plotted.to_figure() };
        let figure = LazyFigure::new(request.title, build);
        Ok(PlottableRows { rows, figure, dataset, map_result: None })
    }

    pub fn compute_normals(&self, request: NormalsRequest) -> Result<PlottableRows> {
        let NormalsRequest { table, min_years, title, sampling } = request;
        let (input, sampling) = self.open_climate_input(sampling, &[&table])?;
        let query = NormalsQuery { table, min_years, sampling };
        let normals = compute_normals(&input.snapshot, &query)?;
        let rows = input.create_rows(normals.to_results()?, normals.notes());
        let figure = LazyFigure::new(title, move || normals.to_figure());
        Ok(PlottableRows { rows, figure, dataset: None, map_result: None })
    }

    pub fn compute_records(&self, request: RecordsRequest) -> Result<PlottableRows> {
        let RecordsRequest { table, day, year, title, sampling } = request;
        check_required(&[("station", !sampling.stations.is_empty())])?;
        let (input, sampling) = self.open_climate_input(sampling, &[&table])?;
        let query = RecordsQuery { table, day, year, sampling };
        let records = compute_records(&input.snapshot, &query)?;
        let rows = input.create_rows(records.to_results()?, records.notes());
        let figure = LazyFigure::new(title, move || records.to_figure());
        Ok(PlottableRows { rows, figure, dataset: None, map_result: None })
    }

    pub fn compute_trends(&self, request: TrendRequest) -> Result<PlottableRows> {
        let (input, sampling) = self.open_climate_input(request.sampling, &[&request.table])?;
        let defaults = TrendQuery::default();
        let query = TrendQuery {
            table: request.table,
            min_years: request.min_years.unwrap_or(defaults.min_years),
            min_coverage: request.min_coverage.unwrap_or(defaults.min_coverage),
            keep_sparse: request.keep_sparse,
            regional_mean: request.regional_mean,
            sampling,
        };
        request.map.as_deref().map(MapPage::check_path).transpose()?;
        let trends = compute_trends(&input.snapshot, &query)?;
        let map_result = request.map.map(|path| {
            self.context.check_cancellation()?;
            let page = trends.to_map_page()?;
            MapPage { title: request.title.clone().unwrap_or(page.title), ..page }
                .write_file(&path)?;
            Ok(path)
        });
        let rows = input.create_rows(trends.to_results()?, trends.notes());
        let figure = LazyFigure::new(request.title, move || trends.to_figure());
        Ok(PlottableRows { rows, figure, dataset: None, map_result })
    }
}
