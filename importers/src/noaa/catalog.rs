//! NOAA's station lists, with the columns that a search needs beyond those that an import stores.

use std::collections::BTreeMap;

use daybook_store::{Day, DayRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::format::{FileFormat, INVENTORY};
use super::ghcn::lists::{self, CountryColumns, StationColumns};
use super::ghcn::{Element, Lists};
use super::isd::history;
use super::stations::{Details, StationId};
use crate::ingest::csv::{Cells, DateParser, Layout, is_blank};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{self, Block, Input, OpenAction, ReadOptions, Reader};
use crate::{Cause, Result, Source};

/// One of the files in which NOAA describes its stations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// An archive's stations.
    Stations(Source),
    /// The names of GHCN-Daily's countries.
    Countries,
    /// The first and last year of each element at each GHCN-Daily station.
    Inventory,
}

impl List {
    /// Every list.
    pub const ALL: [List; 5] = [
        List::Stations(Source::Isd),
        List::Stations(Source::GhcnDaily),
        List::Stations(Source::Ghcnh),
        List::Countries,
        List::Inventory,
    ];

    /// NOAA's name for the file.
    pub fn file_name(self) -> &'static str {
        match self {
            List::Stations(source) => source.info().station_list,
            List::Countries => "ghcnd-countries.txt",
            List::Inventory => "ghcnd-inventory.txt",
        }
    }

    /// The list whose stem `file_name` starts with, in any letter case.
    pub(crate) fn from_file_name(file_name: &str) -> Option<List> {
        let name = file_name.to_ascii_lowercase();
        let stem = |list: &List| list.file_name().split('.').next().unwrap_or_default();
        List::ALL.into_iter().find(|list| name.starts_with(stem(list)))
    }
}

/// A station in an archive's list.
#[derive(Clone, Debug)]
pub struct CatalogEntry {
    /// The archive.
    pub source: Source,
    /// Its id in that archive.
    pub station: StationId,
    /// Its name and position.
    pub details: Details,
    /// From its first to its last report. Only ISD's list has this.
    pub span: Option<DayRange>,
}

/// GHCN-Daily's inventory of one element.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// From the start of each station's first year with the element to the end of its last.
    pub spans: FxHashMap<StationId, DayRange>,
    /// All elements in the inventory. Empty if no inventory was read.
    pub elements: FxHashSet<Element>,
}

/// The content of some lists.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By id, then archive.
    pub stations: Vec<CatalogEntry>,
    /// The name of each FIPS code.
    pub countries: BTreeMap<String, String>,
    /// The inventory of the requested element.
    pub inventory: Inventory,
    /// The first line that was skipped, with its location and its error.
    pub first_bad_line: Option<String>,
}

impl Catalog {
    /// Reads lists of any kind, detected from their content. If a GHCN list is ambiguous, it is
    /// GHCNh's if its name contains `ghcnh`. An inventory is read only if `element` is set.
    pub fn read(
        inputs: Vec<Input>,
        element: Option<Element>,
        skip_bad_lines: bool,
    ) -> Result<Catalog> {
        let options = ReadOptions { skip_bad_lines, ..ReadOptions::default() };
        let is_hourly = |input: &Input| input.file_name().to_ascii_lowercase().contains("ghcnh");
        let (hourly, others): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_hourly);
        let mut catalog = Catalog::default();
        for (inputs, ghcn) in [(hourly, Source::Ghcnh), (others, Source::GhcnDaily)] {
            let reader = ListReader { ghcn, element };
            let (workers, summary) = input::read(inputs, &reader, &options)?;
            if let Some((location, cause)) = summary.first_bad_line {
                catalog.first_bad_line.get_or_insert(format!("{location}: {cause}"));
            }
            for worker in workers {
                catalog.stations.extend(worker.stations);
                catalog.countries.extend(worker.lists.countries);
                catalog.inventory.spans.extend(worker.inventory.spans);
                catalog.inventory.elements.extend(worker.inventory.elements);
            }
        }
        // Sort fully, so that the entry kept for a duplicate does not depend on thread timing.
        catalog.stations.sort_by(|a, b| {
            let rank = |item: &CatalogEntry| {
                (item.details.icao, item.details.wmo, item.span.map(|span| (span.to, span.from)))
            };
            ((a.station, a.source).cmp(&(b.station, b.source)))
                .then_with(|| (rank(b), b.details.sort_key()).cmp(&(rank(a), a.details.sort_key())))
        });
        catalog.stations.dedup_by_key(|entry| (entry.station, entry.source));
        Ok(catalog)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stations.is_empty() && self.countries.is_empty() && self.inventory.elements.is_empty()
    }
}

struct ListReader {
    /// The archive of a GHCN list whose columns are ambiguous.
    ghcn: Source,
    element: Option<Element>,
}

enum ListFormat {
    Isd(history::Columns, ExtraColumns),
    Ghcn(Source, Option<StationColumns>, ExtraColumns),
    Countries(Option<CountryColumns>),
    Inventory(Element),
}

#[derive(Default)]
struct Worker {
    stations: Vec<CatalogEntry>,
    lists: Lists,
    inventory: Inventory,
    cells: Cells,
}

impl Reader for ListReader {
    type FileFormat = ListFormat;
    type Worker = Worker;

    fn open(&self, head: &[u8]) -> Result<OpenAction<ListFormat>, Cause> {
        let detected = FileFormat::detect(head);
        let body = detected.get_body_offset()?;
        let format = match detected {
            FileFormat::IsdHistory(layout) => {
                let extras = ExtraColumns::find(head, &layout)?;
                ListFormat::Isd(history::Columns::find(head, layout)?, extras)
            }
            FileFormat::IsdHistoryText(_) => {
                let (head, layout) = history::get_text_layout();
                ListFormat::Isd(history::Columns::for_text()?, ExtraColumns::find(head, &layout)?)
            }
            FileFormat::GhcnStations => ListFormat::Ghcn(self.ghcn, None, ExtraColumns::default()),
            FileFormat::GhcnStationTable(layout) => {
                let extras = ExtraColumns::find(head, &layout)?;
                let source = if layout.has_column(&["ICAO"]) { Source::Ghcnh } else { self.ghcn };
                ListFormat::Ghcn(source, Some(StationColumns::find(head, layout)?), extras)
            }
            FileFormat::GhcnCountries => ListFormat::Countries(None),
            FileFormat::GhcnCountryTable(layout) => {
                ListFormat::Countries(Some(CountryColumns::find(layout)?))
            }
            FileFormat::GhcnAuxiliary(description) => {
                match self.element.filter(|_| description == INVENTORY) {
                    Some(element) => ListFormat::Inventory(element),
                    None => return Ok(OpenAction::Skip(description)),
                }
            }
            other => return Err(other.describe_mismatch("a list of stations")),
        };
        Ok(OpenAction::Read { format, body })
    }

    fn worker(&self) -> Worker {
        Worker::default()
    }

    fn parse(&self, worker: &mut Worker, format: &ListFormat, block: &mut Block) -> Result<()> {
        let Worker { stations, lists, inventory, cells } = worker;
        match format {
            ListFormat::Isd(columns, extras) => block.for_each_line(|line| {
                if let Some(entry) = columns.read(line.text, cells)? {
                    stations.push(extras.build_entry(Source::Isd, entry, cells)?);
                }
                Ok(())
            }),
            ListFormat::Ghcn(source, columns, extras) => block.for_each_line(|line| {
                if let Some(entry) = lists::read_station(columns.as_ref(), line.text, cells)? {
                    stations.push(extras.build_entry(*source, entry, cells)?);
                }
                Ok(())
            }),
            ListFormat::Countries(columns) => lists.parse_countries(columns.as_ref(), cells, block),
            ListFormat::Inventory(requested) => {
                block.for_each_line(|line| inventory.add(line.text, *requested))
            }
        }
    }
}

impl Inventory {
    fn add(&mut self, line: &[u8], requested: Element) -> Result<(), Cause> {
        let malformed = || format!("{} is not a station's element and years", quote_bytes(line));
        let (station, element, [first, last]) =
            lists::parse_inventory_line(line).ok_or_else(malformed)?;
        self.elements.insert(element);
        if element == requested {
            let ends = Day::from_ymd(first as i32, 1, 1).zip(Day::from_ymd(last as i32, 12, 31));
            let (from, to) = ends.ok_or_else(malformed)?;
            self.spans.insert(station, DayRange { from, to });
        }
        Ok(())
    }
}

/// The columns that no import stores. Any of them may be absent.
#[derive(Default)]
struct ExtraColumns {
    /// The columns of the first and the last report.
    ends: Option<[(usize, DateParser); 2]>,
}

impl ExtraColumns {
    fn find(head: &[u8], layout: &Layout) -> Result<ExtraColumns, Cause> {
        let ends = layout.find_column(&["BEGIN"])?.zip(layout.find_column(&["END"])?);
        Ok(ExtraColumns {
            ends: ends.map(|(begin, end)| {
                [begin, end].map(|at| (at, layout.create_date_parser(head, at)))
            }),
        })
    }

    fn build_entry(
        &self,
        source: Source,
        (station, details): (StationId, Details),
        cells: &Cells,
    ) -> Result<CatalogEntry, Cause> {
        let day = |(column, dates): (usize, DateParser)| {
            let cell = Some(cells.get(column)).filter(|cell| !is_blank(cell));
            cell.map(|cell| dates.read(cell).map(|parsed| parsed.day)).transpose()
        };
        let span = match self.ends {
            Some([begin, end]) => {
                day(begin)?.zip(day(end)?).map(|(from, to)| DayRange { from, to })
            }
            None => None,
        };
        Ok(CatalogEntry { source, station, details, span })
    }
}
