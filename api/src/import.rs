//! Imports, downloads and updates.

mod response;

use std::path::PathBuf;

use daybook_importers::download::{
    self, Address, DownloadOptions, Subscription, UpdateOverrides, Years,
};
use daybook_importers::hourly::Variables;
use daybook_importers::user_table::{self, Dating, TableOptions, TableSource, Unit};
use daybook_importers::{Cluster, Options, ReadOptions, Replace};
use daybook_importers::{FileUnits, Source::GhcnDaily};
use daybook_store::{Day, IndexOptions, Kind};
use serde::Deserialize;

pub use self::response::{DownloadFailure, Imported, MAX_LISTED_ITEMS, format_list};
use crate::Term::Parameter;
use crate::message::message;
use crate::parameters::{
    ByteSize, Period, check_dependency, check_exclusive, check_message, check_positive,
    check_required, parse_option, parse_paths, resolve_archive, resolve_days,
};
use crate::point_in_time::RevisionTime;
use crate::{Error, Result, Session, Text};

/// The options of every import. An update takes none of the first four.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportOptions {
    pub stations: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub replace: bool,
    /// The hourly tables to write: their names, `all` or `core`.
    pub variables: Option<Vec<String>>,
    pub allow_removals: bool,
    pub skip_bad_lines: bool,
    pub dry_run: bool,
    pub message: Option<String>,
    pub tag: Option<String>,
    /// When the input became known, if not now.
    #[serde(deserialize_with = "parse_option")]
    pub revision_time: Option<RevisionTime>,
    pub threads: Option<usize>,
    #[serde(deserialize_with = "parse_option")]
    pub memory: Option<ByteSize>,
}

impl ImportOptions {
    fn check_variables(&self, is_hourly: bool) -> Result<()> {
        let Some(names) = &self.variables else { return Ok(()) };
        if !is_hourly {
            let cause = message![Parameter("variables"), " applies only to ISD and GHCNh"];
            return Err(Error::usage(cause));
        }
        Variables::parse(names).map(drop).map_err(|error| Error::usage(error.to_string()))
    }
}

/// Imports `paths`, or downloads `years`, of one of NOAA's archives.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArchiveRequest {
    /// `isd`, `ghcn` or `ghcnh`.
    pub archive: String,
    #[serde(deserialize_with = "parse_paths")]
    pub paths: Vec<PathBuf>,
    #[serde(deserialize_with = "parse_option")]
    pub years: Option<Years>,
    #[serde(deserialize_with = "parse_option")]
    pub source: Option<Address>,
    /// The units of GHCN-Daily's `paths`.
    #[serde(deserialize_with = "parse_option")]
    pub units: Option<FileUnits>,
    pub full: bool,
    pub connections: Option<usize>,
    pub shared: Option<String>,
    pub options: ImportOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateRequest {
    pub archive: Option<String>,
    #[serde(deserialize_with = "parse_option")]
    pub source: Option<Address>,
    /// The last year to download.
    pub to: Option<i32>,
    pub full: bool,
    pub connections: Option<usize>,
    pub shared: Option<String>,
    pub options: ImportOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableRequest {
    pub name: String,
    pub key: Vec<String>,
    #[serde(deserialize_with = "parse_option")]
    pub date: Option<Day>,
    /// One column, or several between commas.
    pub date_column: Option<String>,
    pub date_from_filename: bool,
    pub station_from_filename: bool,
    pub header: Vec<String>,
    /// Each is `CODE` or `COLUMN=CODE`.
    pub na: Vec<String>,
    pub trace: Vec<(String, String)>,
    pub unit: Vec<(String, Text<Unit>)>,
    pub types: Vec<(String, Text<Kind>)>,
    pub alter: bool,
    pub options: ImportOptions,
}

impl TableRequest {
    fn to_table_options(&self) -> Result<TableOptions> {
        let datings = [
            ("date", self.date.is_some()),
            ("date_column", self.date_column.is_some()),
            ("date_from_filename", self.date_from_filename),
        ];
        check_exclusive(&datings[..1], &datings[1..])?;
        check_exclusive(&datings[1..2], &datings[2..])?;
        let dating = match (self.date, &self.date_column) {
            (Some(day), _) => Dating::Day(day),
            (_, Some(names)) if names.contains(',') => {
                Dating::Columns(names.split(',').map(|name| name.trim().to_owned()).collect())
            }
            (_, Some(name)) => Dating::Column(name.clone()),
            _ if self.date_from_filename => Dating::FileName,
            _ => Dating::Undated,
        };
        let parse_code = |item: &String| match item.split_once('=') {
            Some((column, code)) if !column.is_empty() => (Some(column.into()), code.trim().into()),
            _ => (None, item.clone()),
        };
        Ok(TableOptions {
            key: self.key.clone(),
            dating,
            types: self.types.iter().map(|(column, kind)| (column.clone(), kind.0)).collect(),
            may_alter: self.alter,
            missing: self.na.iter().map(parse_code).collect(),
            trace: self.trace.clone(),
            units: self
                .unit
                .iter()
                .map(|(column, unit)| (column.clone(), unit.0.clone()))
                .collect(),
            header: self.header.clone(),
            station_from_filename: self.station_from_filename,
        })
    }
}

impl Session {
    /// A download continues after a year or a station fails: see [`Imported::failures`].
    pub fn import_archive(&self, request: ArchiveRequest) -> Result<Imported> {
        let ArchiveRequest { archive, paths, years, source, full, connections, .. } = request;
        let inputs = [("paths", !paths.is_empty()), ("years", years.is_some())];
        check_required(&inputs)?;
        check_exclusive(&inputs[..1], &inputs[1..])?;
        let dependents =
            [("source", source.is_some()), ("full", full), ("connections", connections.is_some())];
        check_dependency(&dependents, &inputs[1..])?;
        let repository = &self.get_dated_repository(request.options.revision_time)?;
        let archive = resolve_archive(&archive)?;
        request.options.check_variables(archive != GhcnDaily)?;
        let options = self.create_options(request.options, request.shared)?;
        let options = Options { file_units: request.units, ..options };
        if options.file_units.is_some() && (archive != GhcnDaily || years.is_some()) {
            let cause = message![Parameter("units"), " applies only to files of GHCN-Daily"];
            return Err(Error::usage(cause));
        }
        if let Some(years) = years {
            let subscription =
                Subscription::new(archive, source, years, &options.stations, options.days)
                    .map_err(|error| Error::usage(error.to_string()))?;
            let download_options = self.create_download_options(full, connections)?;
            let report =
                download::download(repository, &subscription, &options, &download_options)?;
            return self.finish_import(Imported::from_download(report, options.dry_run), &options);
        }
        let inputs = download::list_inputs(&paths, &self.context.import_progress)?;
        // After a repair the latest revision may be unreadable, until this import restores it.
        let is_first_import = repository.head().is_ok_and(|head| head.day_count() == 0);
        let (summary, outcome) = daybook_importers::import(repository, archive, inputs, &options)?;
        let imported = Imported::from_files(archive, summary, &outcome, options.dry_run);
        self.finish_import(Imported { is_first_import, ..imported }, &options)
    }

    /// Downloads what is new or changed in the archives that were downloaded before.
    pub fn update(&self, request: UpdateRequest) -> Result<Imported> {
        let UpdateRequest { archive, source: address, to, full, connections, shared, options } =
            request;
        if !options.stations.is_empty() || options.from.or(options.to).is_some() || options.replace
        {
            return Err(Error::usage(
                "an update uses the stations and days of the earlier downloads",
            ));
        }
        if let Some(Err(cause)) = to.map(|year| year.to_string().parse::<Years>()) {
            return Err(Error::usage(cause).with_prefix(Parameter("to")));
        }
        let repository = &self.get_dated_repository(options.revision_time)?;
        let only = archive.as_deref().map(resolve_archive).transpose()?;
        options.check_variables(only != Some(GhcnDaily))?;
        let (overrides, options) =
            (UpdateOverrides { only, address, to }, self.create_options(options, shared)?);
        let download_options = self.create_download_options(full, connections)?;
        let report = download::update(repository, &overrides, &options, &download_options)?;
        self.finish_import(Imported::from_download(report, options.dry_run), &options)
    }

    /// Imports `data` into a user's table.
    pub fn import_table(&self, request: TableRequest, data: TableSource) -> Result<Imported> {
        let table_options = request.to_table_options()?;
        let TableRequest { name, options, .. } = request;
        options.check_variables(false)?;
        let (repository, options) = (
            &self.get_dated_repository(options.revision_time)?,
            self.create_options(options, None)?,
        );
        let (summary, outcome) =
            user_table::import_table(repository, &name, data, &table_options, &options)?;
        self.finish_import(
            Imported::from_table(&name, summary, &outcome, options.dry_run),
            &options,
        )
    }

    fn finish_import(&self, imported: Imported, options: &Options) -> Result<Imported> {
        if imported.outcome.head.revision.is_some() {
            let index_options = IndexOptions { memory: options.memory, verify: false };
            let update = || self.context.update_index(&self.repository, index_options);
            options.run_in_thread_pool(|| Ok(update()))??;
        }
        Ok(imported)
    }

    fn create_options(&self, options: ImportOptions, shared: Option<String>) -> Result<Options> {
        let (engine, progress) =
            (self.context.engine.clone(), self.context.import_progress.clone());
        check_dependency(&[("shared", shared.is_some())], &[("client", engine.is_some())])?;
        Ok(Options {
            stations: options.stations,
            days: resolve_days(options.from, options.to)?,
            variables: options.variables,
            reserved_tables: Vec::new(),
            replace: if options.replace { Replace::BetweenReports } else { Replace::Nothing },
            allow_removals: options.allow_removals,
            memory: options.memory.map_or(Options::default().memory, |size| size.0),
            file_units: None,
            reading: ReadOptions { skip_bad_lines: options.skip_bad_lines, progress },
            threads: check_positive("threads", options.threads)?,
            dry_run: options.dry_run,
            message: check_message(options.message)?,
            tag: options.tag,
            cluster: engine.map(|engine| Cluster { engine, shared }),
        })
    }

    fn create_download_options(
        &self,
        full: bool,
        connections: Option<usize>,
    ) -> Result<DownloadOptions> {
        let (defaults, progress) =
            (DownloadOptions::new()?, self.context.download_progress.clone());
        let connections = connections.unwrap_or(defaults.connections);
        if !(1..=download::MAX_CONNECTIONS).contains(&connections) {
            let range = format!(" must be from 1 to {}", download::MAX_CONNECTIONS);
            return Err(Error::usage(message![Parameter("connections"), range]));
        }
        Ok(DownloadOptions { connections, full, progress, ..defaults })
    }
}
