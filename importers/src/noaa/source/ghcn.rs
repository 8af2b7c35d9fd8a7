//! Reads GHCN-Daily files, for an import or for any other [`Visitor`].

use std::path::Path;
use std::sync::Arc;

use daybook_store::DayRange;

use super::{ServerLayout, SourceDefinition, SourceInfo, YearLayout};
use crate::ingest::csv::Cells;
use crate::ingest::external_sort::{Buckets, Budget, SortedRecords};
use crate::ingest::input::{self, Block, Input, OpenAction, ReadOptions, ReadSummary, Reader};
use crate::ingest::interner::Interner;
use crate::ingest::memo::Memo;
use crate::noaa::format::FileFormat;
use crate::noaa::ghcn::units::{UNCERTAIN_UNITS, UnitEvidence};
use crate::noaa::ghcn::{
    Collected, Element, FLAGS_BITS, Flags, Lists, MISSING, Observation, Packed, STATION_BITS,
    Visitor, Worker, dly, lists, long, wide,
};
use crate::noaa::staged::{Records, Staged};
use crate::noaa::stations::{LocalStationStats, StationDictionary, StationId, StationRegistry};
use crate::noaa::tables::NoaaTable;
use crate::{Cause, Error, FileUnits, Options, Remedy, Result, Summary};

const INFO: SourceInfo = SourceInfo {
    keyword: "ghcn",
    name: "GHCN-Daily",
    table_kind: NoaaTable::Daily,
    example_id: "USW00014732",
    station_list: "ghcnd-stations.txt",
    server: ServerLayout {
        mirrors: &[
            "https://www.ncei.noaa.gov/pub/data/ghcn/daily/",
            "https://noaa-ghcn-pds.s3.amazonaws.com/",
        ],
        retired_urls: &[],
        version_file: Some("ghcnd-version.txt"),
        lists: &[&["ghcnd-stations.txt"], &["ghcnd-countries.txt"]],
        station_histories: &[
            "by_station/{id}.csv.gz",
            "csv.gz/by_station/{id}.csv.gz",
            "csv/by_station/{id}.csv",
        ],
        has_dated_archives: false,
        is_year_file_single_text: true,
        years: &[
            YearLayout::YearFile("by_year/{year}.csv.gz"),
            YearLayout::YearFile("csv.gz/by_year/{year}.csv.gz"),
        ],
    },
};

pub(super) struct GhcnDaily;

impl SourceDefinition for GhcnDaily {
    fn info(&self) -> &'static SourceInfo {
        &INFO
    }

    fn parse_station_id(&self, id: &str) -> Option<StationId> {
        StationId::ghcn(id.as_bytes()).map(StationId::to_current)
    }

    fn read(
        &self,
        inputs: &mut (dyn Iterator<Item = Input> + Send),
        options: &Options,
        temp_directory: &Path,
        summary: &mut Summary,
    ) -> Result<(StationDictionary, Records)> {
        let shared = Shared::new(options, temp_directory);
        let reader =
            GhcnReader { create_visitor: || shared.create_collector(), units: options.file_units };
        let scanned = reader.scan(inputs, &options.reading).map_err(|error| {
            let is_uncertain =
                matches!(&error, Error::InvalidFile { cause, .. } if cause == UNCERTAIN_UNITS);
            error.with_remedy(is_uncertain.then_some(Remedy::SpecifyUnits))
        })?;
        Ok(shared.finish(scanned, summary))
    }
}

/// Stages `changes`, whose keys must be distinct. One with the value -9999 deletes its row.
pub(crate) fn stage_ghcn_changes<'a>(
    changes: &[Observation],
    options: &'a Options,
    temp_directory: &Path,
) -> Result<Staged<'a>> {
    const BLOCK_LEN: usize = 1 << 15;
    let shared = Shared::new(options, temp_directory);
    let mut collector = shared.create_collector();
    for block in changes.chunks(BLOCK_LEN) {
        block.iter().for_each(|change| collector.observe(change, 0));
        collector.end_block()?;
    }
    let scanned = GhcnScan {
        visitors: vec![collector],
        lists: Lists::default(),
        observations: changes.len() as u64,
        missing: 0,
        read: ReadSummary::default(),
    };
    let mut summary = Summary::default();
    let (dictionary, records) = shared.finish(scanned, &mut summary);
    Ok(Staged::new(options, dictionary, records, summary))
}

/// The state that the collectors of all threads share.
struct Shared<'a> {
    options: &'a Options,
    registry: StationRegistry,
    flags: Interner<Flags>,
    budget: Budget<Packed>,
}

impl<'a> Shared<'a> {
    fn new(options: &'a Options, temp_directory: &Path) -> Self {
        let budget = Budget::new(options.memory, temp_directory);
        Shared { options, registry: StationRegistry::new(options), flags: Interner::new(), budget }
    }

    fn create_collector(&self) -> Collector<'_> {
        Collector {
            days: self.options.days,
            registry: &self.registry,
            local_stats: LocalStationStats::new(&self.registry),
            flags: &self.flags,
            flag_numbers: Memo::default(),
            buckets: Buckets::new(&self.budget),
            last_line: 0,
            not_asked_for: 0,
        }
    }

    fn finish(
        &self,
        scanned: GhcnScan<Collector>,
        summary: &mut Summary,
    ) -> (StationDictionary, Records) {
        summary.reports = scanned.observations + scanned.missing;
        summary.left_out.missing = scanned.missing;
        summary.left_out.not_asked_for =
            scanned.visitors.iter().map(|item| item.not_asked_for).sum();
        let lines = Arc::clone(&scanned.read.lines);
        summary.read = scanned.read;

        let (thread_stats, buckets): (Vec<_>, _) =
            scanned.visitors.into_iter().map(|item| (item.local_stats, item.buckets)).unzip();
        let Lists { stations, countries } = scanned.lists;
        let dictionary =
            StationDictionary::new(&self.registry, &thread_stats, stations, self.options);
        let by_series = SortedRecords::from_buckets(buckets);
        summary.spilled_bytes = by_series.values().map(SortedRecords::spilled_bytes).sum();
        let observations = by_series
            .into_iter()
            .map(|(series, days)| (Element::from_bits(series), days))
            .collect();
        let collected = Collected { observations, flags: self.flags.keys(), countries, lines };
        (dictionary, Records::Daily(collected))
    }
}

/// Collects one thread's observations.
struct Collector<'a> {
    days: DayRange,
    registry: &'a StationRegistry,
    local_stats: LocalStationStats<'a>,
    flags: &'a Interner<Flags>,
    flag_numbers: Memo<Flags, u32>,
    buckets: Buckets<'a, Packed>,
    last_line: u64,
    not_asked_for: u64,
}

impl Visitor for Collector<'_> {
    fn begin_block(&mut self, file_number: u32) {
        self.local_stats.set_file(file_number);
    }

    #[inline(always)]
    fn observe(&mut self, observation: &Observation, line: u64) {
        let Observation { day, element, flags, .. } = *observation;
        let stats = self.local_stats.get_stats(observation.station);
        stats.reported.add(day.number() * 24);
        let Some(station) = stats.number.filter(|_| self.days.contains(day)) else {
            self.not_asked_for += 1;
            return;
        };
        if observation.value != MISSING {
            stats.stored_hours.add(day.number() * 24);
        }
        let flags = self.flag_numbers.get_or_compute(flags, |flags| self.flags.intern(flags));
        self.last_line = line;
        self.buckets.push(
            element.to_bits(),
            day,
            Packed::new(station, flags, observation, line as u32),
        );
    }

    /// Fails before a record whose fields overflowed in this block is used.
    fn end_block(&mut self) -> Result<()> {
        if self.last_line > u32::MAX.into() {
            Err(Error::TooLarge("4,294,967,296 lines"))
        } else if self.registry.count() > 1 << STATION_BITS {
            Err(Error::TooLarge("4,194,304 stations"))
        } else if self.flags.count() > 1 << FLAGS_BITS {
            Err(Error::TooLarge("1,048,576 combinations of flags and observation time"))
        } else {
            self.buckets.spill_if_needed()
        }
    }
}

/// The result of [`scan_ghcn`].
pub struct GhcnScan<V> {
    /// One for each thread.
    pub visitors: Vec<V>,
    /// The content of the lists among the inputs, and the station metadata in the observations.
    pub lists: Lists,
    /// The number of observations visited.
    pub observations: u64,
    /// The number of rows with -9999 or an empty value, except padding in `.dly` and wide files.
    pub missing: u64,
    /// The files and lines.
    pub read: ReadSummary,
}

/// Passes each observation in `inputs` to a visitor. `visitor` creates one for each thread of the
/// current rayon pool. Memory use does not grow with the number of observations.
pub fn scan_ghcn<V: Visitor>(
    inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
    options: &ReadOptions,
    visitor: impl Fn() -> V + Sync,
) -> Result<GhcnScan<V>> {
    GhcnReader { create_visitor: visitor, units: None }.scan(inputs, options)
}

struct GhcnReader<F> {
    create_visitor: F,
    units: Option<FileUnits>,
}

impl<V: Visitor, F: Fn() -> V + Sync> GhcnReader<F> {
    fn scan(
        &self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        options: &ReadOptions,
    ) -> Result<GhcnScan<V>> {
        let (workers, read) = input::read(inputs, self, options)?;
        let mut scanned = GhcnScan {
            visitors: Vec::new(),
            lists: Lists::default(),
            observations: 0,
            missing: 0,
            read,
        };
        for worker in workers {
            scanned.visitors.push(worker.visitor);
            scanned.lists.merge(worker.lists);
            scanned.observations += worker.observations;
            scanned.missing += worker.missing;
        }
        Ok(scanned)
    }
}

enum GhcnFormat {
    Long(long::Columns),
    Wide(wide::Columns),
    Dly,
    Stations(Option<lists::StationColumns>),
    Countries(Option<lists::CountryColumns>),
}

impl<V: Visitor, F: Fn() -> V + Sync> Reader for GhcnReader<F> {
    type FileFormat = GhcnFormat;
    type Worker = Worker<V>;

    fn open(&self, head: &[u8]) -> Result<OpenAction<GhcnFormat>, Cause> {
        let detected = FileFormat::detect(head);
        let body = detected.get_body_offset()?;
        let format = match detected {
            FileFormat::GhcnDly => {
                UnitEvidence::Raw.resolve_units(self.units).map(|_| GhcnFormat::Dly)?
            }
            FileFormat::GhcnStations => GhcnFormat::Stations(None),
            FileFormat::GhcnCountries => GhcnFormat::Countries(None),
            FileFormat::GhcnLong(layout) => {
                GhcnFormat::Long(long::Columns::find(head, layout, self.units)?)
            }
            FileFormat::GhcnWide(layout) => {
                GhcnFormat::Wide(wide::Columns::find(head, layout, self.units)?)
            }
            FileFormat::GhcnStationTable(layout) => {
                GhcnFormat::Stations(Some(lists::StationColumns::find(head, layout)?))
            }
            FileFormat::GhcnCountryTable(layout) => {
                GhcnFormat::Countries(Some(lists::CountryColumns::find(layout)?))
            }
            FileFormat::GhcnAuxiliary(what) => return Ok(OpenAction::Skip(what)),
            other => return Err(other.describe_mismatch(INFO.name)),
        };
        Ok(OpenAction::Read { format, body })
    }

    fn worker(&self) -> Worker<V> {
        Worker {
            visitor: (self.create_visitor)(),
            lists: Lists::default(),
            cells: Cells::default(),
            parser: Default::default(),
            observations: 0,
            missing: 0,
        }
    }

    fn parse(&self, worker: &mut Worker<V>, format: &GhcnFormat, block: &mut Block) -> Result<()> {
        worker.visitor.begin_block(block.file_number);
        let Worker { lists, cells, .. } = worker;
        match format {
            GhcnFormat::Long(columns) => long::parse(worker, columns, block)?,
            GhcnFormat::Wide(columns) => wide::parse(worker, columns, block)?,
            GhcnFormat::Dly => dly::parse(worker, block)?,
            GhcnFormat::Stations(columns) => {
                lists.parse_stations(columns.as_ref(), cells, block)?
            }
            GhcnFormat::Countries(columns) => {
                lists.parse_countries(columns.as_ref(), cells, block)?
            }
        }
        worker.visitor.end_block()
    }
}
