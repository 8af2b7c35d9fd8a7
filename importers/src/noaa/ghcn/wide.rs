//! The wide format of NOAA's "access" files: a line for each day, and two columns for each element.

use super::observation::MISSING;
use super::units::{SAMPLE_ROWS, UnitEvidence, ValueParser, has_fractions};
use super::visitor::{Visitor, Worker};
use super::{Element, Flags, Observation};
use crate::ingest::csv::{Cells, DateParser, Layout, is_blank, parse_digits, parse_signed_digits};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{Block, lines};
use crate::noaa::column_names::{DATE, STATION};
use crate::noaa::stations::{DetailColumns, RecentDetails, StationId};
use crate::{Cause, FileUnits, Result};

fn attributes_column(element: Element) -> String {
    format!("{element}_ATTRIBUTES")
}

/// The elements that the columns are named after. Other columns, such as `NAME`, have four
/// letters too, so an element must be known or have its attributes.
fn iter_elements(layout: &Layout) -> impl Iterator<Item = Element> {
    let is_weather_type = |element: Element| {
        matches!(element.as_str().as_bytes(), [b'W', b'T' | b'V', b'0'..=b'9', _])
    };
    (layout.names().iter().filter_map(|name| Element::new(name.as_bytes()))).filter(
        move |&element| {
            element.scale_and_unit().1.is_some()
                || is_weather_type(element)
                || layout.has_column(&[&attributes_column(element)])
        },
    )
}

pub(crate) fn has_element(layout: &Layout) -> bool {
    iter_elements(layout).next().is_some()
}

/// Whether the table is one of the monthly or yearly summaries, which share these files' names
/// and first columns.
pub(crate) fn is_summary(head: &[u8], layout: &Layout) -> bool {
    let (Ok(date), Ok(body)) = (layout.require_column(DATE), layout.get_body_offset()) else {
        return false;
    };
    let mut cells = Cells::default();
    let has_row = lines(&head[body..]).any(|(_, line)| layout.split(line, &mut cells) == Ok(true));
    let is_period = |cell: &[u8]| {
        matches!(cell, [_, _, _, _] | [_, _, _, _, b'-', _, _])
            && parse_digits(&cell[..4]).is_some()
    };
    // A spreadsheet turns months into dates, but these columns still identify a summary.
    (has_row && is_period(cells.get(date)))
        || layout.has_column(&["DP01", "DP10", "DT32", "DX90", "EMXP", "EMXT"])
}

pub(crate) struct Columns {
    layout: Layout,
    station: usize,
    date: usize,
    /// Each element, with the columns of its value and of its attributes.
    elements: Vec<(Element, usize, usize)>,
    details: DetailColumns,
    dates: DateParser,
    values: ValueParser,
}

impl Columns {
    pub fn find(head: &[u8], layout: Layout, units: Option<FileUnits>) -> Result<Columns, Cause> {
        const HINT: &str = "order the file with its data flags, or use NOAA's by-station files";
        let (station, date) = (layout.require_column(STATION)?, layout.require_column(DATE)?);
        let details = DetailColumns::find(head, &layout)?;
        let mut columns = Vec::new();
        for element in iter_elements(&layout) {
            let attributes =
                layout.require_column(&[&attributes_column(element)]).map_err(|cause| {
                    format!(
                        "{cause}, so values that failed NOAA's checks would pass as good; {HINT}"
                    )
                })?;
            columns.push((element, layout.require_column(&[element.as_str()])?, attributes));
        }
        let values: Vec<_> = columns.iter().map(|&(_, value, _)| value).collect();
        let (dates, numbers) =
            (layout.create_date_parser(head, date), layout.create_number_parser(head, &values));
        let body = &head[layout.get_body_offset()?..];
        // Orders have the name before the date, and the data service has no name by default.
        let has_access_columns = date == station + 1 && details.name == Some(station + 5);
        let evidence = if has_fractions(body, &layout, numbers, &values) {
            UnitEvidence::Uncertain
        } else if has_padded_value(body) {
            UnitEvidence::Raw
        } else if has_access_columns {
            UnitEvidence::ProbablyRaw
        } else {
            UnitEvidence::Uncertain
        };
        let values = ValueParser { numbers, units: evidence.resolve_units(units)? };
        Ok(Columns { layout, station, date, elements: columns, details, dates, values })
    }
}

/// Whether `body` has a quoted integer that is padded to five characters, as NOAA's raw values are.
fn has_padded_value(body: &[u8]) -> bool {
    let mut quoted = lines(body).take(SAMPLE_ROWS).flat_map(|(_, line)| line.split(|&b| b == b'"'));
    quoted.any(|text| {
        matches!(text, [b' ', _, _, _, _]) && parse_signed_digits(text.trim_ascii_start()).is_some()
    })
}

pub(crate) fn parse<V: Visitor>(
    worker: &mut Worker<V>,
    columns: &Columns,
    block: &mut Block,
) -> Result<()> {
    let mut recent = RecentDetails::default();
    let mut observations = Vec::new();
    block.for_each_line(|line| {
        let cells = &mut worker.cells;
        if !columns.layout.split(line.text, cells)? {
            return Ok(());
        }
        let station =
            StationId::parse_ghcn_cell(cells.get(columns.station).trim_prefix(b"GHCND:"))?;
        let day = columns.dates.read(cells.get(columns.date))?.day;
        let details = recent.read(&columns.details, cells)?;
        observations.clear();
        for &(element, value, attributes) in &columns.elements {
            let in_column = |cause| format!("{element}: {cause}");
            let value = columns.values.parse(element, cells.get(value)).map_err(in_column)?;
            if value != MISSING {
                let flags = parse_flags(cells.get(attributes)).map_err(in_column)?;
                observations.push(Observation { station, day, element, value, flags });
            }
        }
        worker.lists.stations.add_report(
            station.to_current(),
            i64::from(day.number()) * 24 * 60,
            details,
        );
        observations.iter().for_each(|observation| worker.add(observation, line.serial));
        Ok(())
    })
}

/// Reads `M,Q,S` or `M,Q,S,time`.
fn parse_flags(attributes: &[u8]) -> Result<Flags, Cause> {
    let mut parts = attributes.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    match std::array::from_fn(|_| parts.next()) {
        [Some(mflag), Some(qflag), Some(sflag), time, None] => {
            Flags::from_cells([mflag, qflag, sflag], time)
        }
        _ if is_blank(attributes) => Flags::from_cells([b""; 3], None),
        _ => Err(format!(
            "the attributes {} are not three flags and perhaps a time",
            quote_bytes(attributes)
        )),
    }
}
