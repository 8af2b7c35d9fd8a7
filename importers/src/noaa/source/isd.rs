//! Reads ISD files.

use std::path::Path;

use super::{ReportLayout, ServerLayout, SourceDefinition, SourceInfo, YearLayout};
use crate::ingest::csv::Cells;
use crate::ingest::input::{self, Block, Input, OpenAction, Reader};
use crate::noaa::column_names::DATE;
use crate::noaa::format::FileFormat;
use crate::noaa::hourly;
use crate::noaa::isd::{Worker, csv, history, raw};
use crate::noaa::staged::Records;
use crate::noaa::stations::{ParsedIsdId, StationDictionary, StationId};
use crate::noaa::tables::NoaaTable;
use crate::{Cause, Options, Result, Summary};

const FIXED_WIDTH: &str = "{usaf-wban}-{year}.gz";

const INFO: SourceInfo = SourceInfo {
    keyword: "isd",
    name: "ISD",
    table_kind: NoaaTable::Hourly,
    example_id: "72503014732",
    station_list: "isd-history.csv",
    server: ServerLayout {
        mirrors: &[
            "https://noaa-isd-pds.s3.amazonaws.com/",
            "https://noaa-global-hourly-pds.s3.amazonaws.com/",
        ],
        retired_urls: &["https://www.ncei.noaa.gov/data/global-hourly/"],
        version_file: None,
        lists: &[&["isd-history.csv", "doc/isd-history.csv", "isd-history.txt"]],
        station_histories: &[],
        has_dated_archives: false,
        is_year_file_single_text: false,
        years: &[
            YearLayout::Stations("data/{year}/", &[FIXED_WIDTH]),
            YearLayout::YearFile("archive/csv/{year}.tar.gz"),
            YearLayout::YearFile("archive/{year}.tar.gz"),
            YearLayout::YearFile("{year}.tar.gz"),
            YearLayout::Stations("{year}/", &[FIXED_WIDTH, "{id}.csv"]),
            YearLayout::Stations("access/{year}/", &["{id}.csv"]),
        ],
    },
};

pub(super) struct Isd;

impl SourceDefinition for Isd {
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
        let (workers, read) = input::read(inputs, &IsdReader(&shared), &options.reading)?;
        summary.read = read;
        summary.restored_ids = workers.iter().map(|worker| worker.restored_ids).sum();
        let (dictionary, reports) =
            shared.finish(workers.into_iter().map(|worker| worker.collector).collect(), summary)?;
        Ok((dictionary, Records::Hourly(reports)))
    }

    fn parse_station_id(&self, id: &str) -> Option<StationId> {
        StationId::isd(ParsedIsdId::normalize(id).as_bytes())
    }

    fn check_requested_id(&self, id: &str) -> daybook_store::Result<()> {
        ParsedIsdId::reject_rounded(id)
    }

    fn find_report_layout(
        &self,
        _: &[u8],
        format: FileFormat,
    ) -> Result<Option<ReportLayout>, Cause> {
        let FileFormat::IsdCsv(layout) = format else { return Ok(None) };
        let time_columns = layout.find_column(DATE)?.map(|date| date..date + 1);
        Ok(Some((layout, time_columns)))
    }
}

struct IsdReader<'a>(&'a hourly::Shared<'a>);

enum IsdFormat {
    Csv(csv::Columns),
    Raw,
    History(history::Columns),
}

impl<'a> Reader for IsdReader<'a> {
    type FileFormat = IsdFormat;
    type Worker = Worker<'a>;

    fn open(&self, head: &[u8]) -> Result<OpenAction<IsdFormat>, Cause> {
        let detected = FileFormat::detect(head);
        let body = detected.get_body_offset()?;
        let format = match detected {
            FileFormat::IsdRaw => IsdFormat::Raw,
            FileFormat::IsdCsv(layout) => IsdFormat::Csv(csv::Columns::find(head, layout)?),
            FileFormat::IsdHistory(layout) => {
                IsdFormat::History(history::Columns::find(head, layout)?)
            }
            FileFormat::IsdHistoryText(_) => IsdFormat::History(history::Columns::for_text()?),
            FileFormat::GhcnAuxiliary(description) => return Ok(OpenAction::Skip(description)),
            other => return Err(other.describe_mismatch(INFO.name)),
        };
        Ok(OpenAction::Read { format, body })
    }

    fn worker(&self) -> Worker<'a> {
        let (collector, reads_groups) =
            (self.0.create_collector(), self.0.variables.exceeds_core());
        Worker { collector, cells: Cells::default(), restored_ids: 0, reads_groups }
    }

    fn parse(&self, worker: &mut Worker, format: &IsdFormat, block: &mut Block) -> Result<()> {
        worker.collector.begin_block(block.file_number);
        match format {
            IsdFormat::Csv(columns) => csv::parse(worker, columns, block)?,
            IsdFormat::Raw => raw::parse(worker, block)?,
            IsdFormat::History(columns) => history::parse(worker, columns, block)?,
        }
        worker.collector.end_block()
    }
}
