//! The long format of the by-year and by-station files, with one observation per line.
//!
//! A line in NOAA's canonical layout is parsed by position. Every other line, and so every error,
//! goes through the general CSV reader.

use super::units::{UnitEvidence, ValueParser, has_fractions};
use super::visitor::{Visitor, Worker};
use super::{Element, Flags, Observation};
use crate::ingest::csv::{Cells, DateParser, Layout};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{Block, Line};
use crate::noaa::column_names::{DATE, STATION};
use crate::noaa::stations::StationId;
use crate::{Cause, FileUnits, Result};

/// NOAA's order, which a file without a header must have.
pub(crate) const COLUMNS: [&str; 8] =
    ["ID", "DATE", "ELEMENT", "VALUE", "M_FLAG", "Q_FLAG", "S_FLAG", "OBS_TIME"];

/// The names that users and NOAA's mirrors give the columns.
pub(crate) const ELEMENT: &[&str] =
    &["ELEMENT", "ELEMENT_TYPE", "OBSERVATION_TYPE", "OBS_TYPE", "OBSERVATION", "DATATYPE"];
const VALUE: &[&str] = &["DATA_VALUE", "VALUE", "ELEMENT_VALUE", "OBSERVATION_VALUE", "OBS_VALUE"];
const FLAGS: [&[&str]; 3] =
    [&["M_FLAG", "MEASUREMENT_FLAG"], &["Q_FLAG", "QUALITY_FLAG"], &["S_FLAG", "SOURCE_FLAG"]];
const TIME: &[&str] = &["OBS_TIME", "OBSERVATION_TIME", "TIME"];

/// Whether these are the cells of an observation, in a file without a header.
pub(crate) fn is_row(cells: &[String]) -> bool {
    matches!(cells, [id, _, element, _, ..]
        if StationId::ghcn(id.as_bytes()).is_some() && Element::new(element.as_bytes()).is_some())
}

pub(crate) struct Columns {
    layout: Layout,
    station: usize,
    date: usize,
    element: usize,
    value: usize,
    flags: [usize; 3],
    time: Option<usize>,
    dates: DateParser,
    values: ValueParser,
}

impl Columns {
    pub fn find(head: &[u8], layout: Layout, units: Option<FileUnits>) -> Result<Columns, Cause> {
        let (date, value) = (layout.require_column(DATE)?, layout.require_column(VALUE)?);
        let flag = |index: usize| {
            let reason = "without their flags, values that failed NOAA's checks would pass as good";
            layout.require_column(FLAGS[index]).map_err(|cause| format!("{cause}; {reason}"))
        };
        let (body, numbers) =
            (layout.get_body_offset()?, layout.create_number_parser(head, &[value]));
        let evidence = if has_fractions(&head[body..], &layout, numbers, &[value]) {
            UnitEvidence::Uncertain
        } else if body == 0 && layout.separator() == b',' && memchr::memchr(b'.', head).is_none() {
            UnitEvidence::Raw
        } else {
            UnitEvidence::ProbablyRaw
        };
        Ok(Columns {
            station: layout.require_column(STATION)?,
            date,
            element: layout.require_column(ELEMENT)?,
            value,
            flags: [flag(0)?, flag(1)?, flag(2)?],
            time: layout.find_column(TIME)?,
            dates: layout.create_date_parser(head, date),
            values: ValueParser { numbers, units: evidence.resolve_units(units)? },
            layout,
        })
    }

    fn is_canonical(&self) -> bool {
        self.layout.separator() == b','
            && self.values.units == FileUnits::Raw
            && self.layout.names().len() == COLUMNS.len()
            && ([self.station, self.date, self.element, self.value], self.flags)
                == ([0, 1, 2, 3], [4, 5, 6])
            && self.time == Some(7)
    }

    fn parse_observation(&self, cells: &Cells) -> Result<Observation, Cause> {
        let code = cells.get(self.element);
        let element = Element::new(code)
            .ok_or_else(|| format!("{} is not an element like PRCP", quote_bytes(code)))?;
        Ok(Observation {
            station: StationId::parse_ghcn_cell(cells.get(self.station))?,
            day: self.dates.read(cells.get(self.date))?.day,
            element,
            value: self.values.parse(element, cells.get(self.value))?,
            flags: Flags::from_cells(
                self.flags.map(|column| cells.get(column)),
                self.time.map(|column| cells.get(column)),
            )?,
        })
    }
}

#[inline(never)]
pub(crate) fn parse<V: Visitor>(
    worker: &mut Worker<V>,
    columns: &Columns,
    block: &mut Block,
) -> Result<()> {
    let is_canonical = columns.is_canonical();
    let fast_path = |worker: &mut Worker<V>, text: &[u8], serial| {
        let (observation, len) = worker.parser.parse_line(is_canonical.then_some(text)?)?;
        worker.add(&observation, serial);
        Some(len)
    };
    block.for_each_line_with_fast_path(worker, fast_path, |worker, line| {
        parse_cells(worker, columns, line)
    })
}

#[inline(never)]
fn parse_cells<V: Visitor>(
    worker: &mut Worker<V>,
    columns: &Columns,
    line: Line,
) -> Result<(), Cause> {
    if columns.layout.split(line.text, &mut worker.cells)? {
        worker.add(&columns.parse_observation(&worker.cells)?, line.serial);
    }
    Ok(())
}
