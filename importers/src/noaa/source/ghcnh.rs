//! Reads GHCNh files.

use std::io::Read;
use std::path::Path;

use super::{ReportLayout, ServerLayout, SourceDefinition, SourceInfo, YearLayout};
use crate::ingest::csv::Cells;
use crate::ingest::input::{self, Block, Input, OpenAction, Reader};
use crate::noaa::format::FileFormat;
use crate::noaa::ghcn::lists::{Lists, StationColumns};
use crate::noaa::ghcnh::{Columns, convert_parquet, describe_missing_columns, find_time_columns};
use crate::noaa::hourly::{self, Collector};
use crate::noaa::staged::Records;
use crate::noaa::stations::StationDictionary;
use crate::noaa::tables::NoaaTable;
use crate::{Cause, Options, Result, Summary};

const STATION_FILES: &[&str] = &["parquet/GHCNh_{id}_{year}.parquet", "psv/GHCNh_{id}_{year}.psv"];

const INFO: SourceInfo = SourceInfo {
    keyword: "ghcnh",
    name: "GHCNh",
    table_kind: NoaaTable::Hourly,
    example_id: "USW00014732",
    station_list: "ghcnh-station-list.csv",
    server: ServerLayout {
        mirrors: &[
            "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly/",
            "https://noaa-ghcnh-pds.s3.amazonaws.com/hourly/",
        ],
        retired_urls: &[],
        version_file: None,
        lists: &[&[
            "doc/ghcnh-station-list.csv",
            "hourly/doc/ghcnh-station-list.csv",
            "ghcnh-station-list.csv",
            "doc/ghcnh-station-list.txt",
        ]],
        station_histories: &[],
        has_dated_archives: true,
        is_year_file_single_text: false,
        years: &[
            YearLayout::Stations("access/by-year/{year}/", STATION_FILES),
            YearLayout::Stations("hourly/access/by-year/{year}/", STATION_FILES),
            YearLayout::Stations("by-year/{year}/", STATION_FILES),
            YearLayout::Stations("{year}/", STATION_FILES),
        ],
    },
};

pub(super) struct Ghcnh;

impl SourceDefinition for Ghcnh {
    fn info(&self) -> &'static SourceInfo {
        &INFO
    }

    fn read(
        &self,
        inputs: &mut (dyn Iterator<Item = Input> + Send),
        options: &Options,
        temp_directory: &Path,
        summary: &mut Summary,
    ) -> Result<(StationDictionary, Records)> {
        let shared = hourly::Shared::new(options, temp_directory)?;
        let (workers, read) = input::read(inputs, &GhcnhReader(&shared), &options.reading)?;
        summary.read = read;
        let collectors = workers.into_iter().map(|Worker { mut collector, lists, .. }| {
            collector.metadata.merge(lists.stations);
            collector
        });
        let (dictionary, reports) = shared.finish(collectors.collect(), summary)?;
        Ok((dictionary, Records::Hourly(reports)))
    }

    fn find_report_layout(
        &self,
        head: &[u8],
        format: FileFormat,
    ) -> Result<Option<ReportLayout>, Cause> {
        let FileFormat::Ghcnh(layout) = format else { return Ok(None) };
        let time_columns = find_time_columns(head, &layout);
        Ok(Some((layout, time_columns)))
    }
}

struct GhcnhReader<'a>(&'a hourly::Shared<'a>);

enum GhcnhFormat {
    Reports(Box<Columns>),
    Stations(Option<StationColumns>),
}

struct Worker<'a> {
    collector: Collector<'a>,
    lists: Lists,
    cells: Cells,
}

impl<'a> Reader for GhcnhReader<'a> {
    type FileFormat = GhcnhFormat;
    type Worker = Worker<'a>;

    fn convert<'b>(&self, content: &'b mut dyn Read) -> Result<Box<dyn Read + 'b>, Cause> {
        convert_parquet(content)
    }

    fn open(&self, head: &[u8]) -> Result<OpenAction<GhcnhFormat>, Cause> {
        let detected = FileFormat::detect(head);
        let body = detected.get_body_offset()?;
        let format = match detected {
            FileFormat::Ghcnh(layout) => {
                GhcnhFormat::Reports(Box::new(Columns::find(head, layout, self.0.variables)?))
            }
            FileFormat::GhcnStations => GhcnhFormat::Stations(None),
            FileFormat::GhcnStationTable(layout) => {
                GhcnhFormat::Stations(Some(StationColumns::find(head, layout)?))
            }
            FileFormat::GhcnAuxiliary(description) => return Ok(OpenAction::Skip(description)),
            other => {
                let mismatch = || other.describe_mismatch(INFO.name);
                return Err(describe_missing_columns(head).unwrap_or_else(mismatch));
            }
        };
        Ok(OpenAction::Read { format, body })
    }

    fn worker(&self) -> Worker<'a> {
        Worker {
            collector: self.0.create_collector(),
            lists: Lists::default(),
            cells: Cells::default(),
        }
    }

    fn parse(&self, worker: &mut Worker, format: &GhcnhFormat, block: &mut Block) -> Result<()> {
        let Worker { collector, lists, cells } = worker;
        collector.begin_block(block.file_number);
        match format {
            GhcnhFormat::Reports(columns) => columns.parse(collector, cells, block)?,
            GhcnhFormat::Stations(columns) => {
                lists.parse_stations(columns.as_ref(), cells, block)?
            }
        }
        collector.end_block()
    }
}
