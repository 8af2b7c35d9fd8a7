//! `isd-history.csv` and `isd-history.txt`, the list of stations.

use super::Worker;
use crate::ingest::csv::{Cells, Layout, strip_zero_fraction};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{Block, decode_text, lines};
use crate::noaa::stations::{DetailColumns, Details, StationId};
use crate::{Cause, Result};

/// The table that the lines of `isd-history.txt` are converted to. Its row shows the formats.
const TEXT_AS_TABLE: &[u8] =
    b"USAF\tWBAN\tSTATION NAME\tCTRY\tST\tICAO\tLAT\tLON\tELEV(M)\tBEGIN\tEND
990001\t99999\t\t\t\t\t+52.000\t+009.000\t+0055.0\t19730101\t20240131\n";
/// The offset of each of those columns in a line of `isd-history.txt`.
const TEXT_OFFSETS: [usize; 11] = [0, 7, 13, 43, 48, 51, 57, 65, 74, 82, 91];

/// The offset after the header of `isd-history.txt`, if `head` is its start.
pub(crate) fn find_text_body(head: &[u8]) -> Option<usize> {
    let is_header = |line: &[u8]| line.starts_with(b"USAF   WBAN  STATION NAME ");
    let (start, line) = lines(head).take(100).find(|(_, line)| is_header(line))?;
    let end = start + line.len();
    Some(memchr::memchr(b'\n', &head[end..]).map_or(head.len(), |offset| end + offset + 1))
}

/// The head and the layout of the table that the lines of `isd-history.txt` are converted to.
pub(crate) fn get_text_layout() -> (&'static [u8], Layout) {
    let layout = Layout::candidates(TEXT_AS_TABLE).find(|layout| layout.separator() == b'\t');
    (TEXT_AS_TABLE, layout.expect("the header has tabs"))
}

/// Converts a fixed-width line to quoted cells between tabs.
fn convert_text_line(line: &[u8]) -> Result<Vec<u8>, Cause> {
    let mut row = Vec::new();
    for (index, &start) in TEXT_OFFSETS.iter().enumerate() {
        if start > 0 && line.get(start - 1).is_some_and(|&byte| byte != b' ') {
            return Err(format!("position {start} is not a space, so the columns are misaligned"));
        }
        let end = TEXT_OFFSETS.get(index + 1).map_or(line.len(), |&next| next.min(line.len()));
        let cell = decode_text(line.get(start..end).unwrap_or_default()).replace('"', "\"\"");
        row.extend(format!("\"{cell}\"\t").bytes());
    }
    Ok(row)
}

pub(crate) struct Columns {
    layout: Layout,
    is_fixed_width: bool,
    usaf: usize,
    wban: usize,
    country: Option<usize>,
    state: Option<usize>,
    details: DetailColumns,
}

impl Columns {
    pub fn find(head: &[u8], layout: Layout) -> Result<Columns, Cause> {
        Ok(Columns {
            is_fixed_width: false,
            usaf: layout.require_column(&["USAF"])?,
            wban: layout.require_column(&["WBAN"])?,
            country: layout.find_column(&["CTRY", "COUNTRY"])?,
            state: layout.find_column(&["STATE", "ST"])?,
            details: DetailColumns::find(head, &layout)?,
            layout,
        })
    }

    /// The columns of `isd-history.txt`.
    pub fn for_text() -> Result<Columns, Cause> {
        let (head, layout) = get_text_layout();
        Ok(Columns { is_fixed_width: true, ..Columns::find(head, layout)? })
    }

    /// Parses a line. Returns `None` if it has no data.
    pub fn read(
        &self,
        line: &[u8],
        cells: &mut Cells,
    ) -> Result<Option<(StationId, Details)>, Cause> {
        let converted = self.is_fixed_width.then(|| convert_text_line(line)).transpose()?;
        if !self.layout.split(converted.as_deref().unwrap_or(line), cells)? {
            return Ok(None);
        }
        let (station, mut details) = (self.parse_station(cells)?, self.parse_details(cells)?);
        details.correct_position(station);
        Ok(Some((station, details)))
    }

    /// Both numbers have a fixed width, so zeros that a spreadsheet stripped can be restored.
    fn parse_station(&self, cells: &Cells) -> Result<StationId, Cause> {
        let [usaf, wban] =
            [self.usaf, self.wban].map(|column| strip_zero_fraction(cells.get(column)));
        let fits = (1..=6).contains(&usaf.len()) && (1..=5).contains(&wban.len());
        let id = format!("{:0>6}{:0>5}", decode_text(usaf), decode_text(wban));
        (StationId::isd(id.as_bytes()).filter(|_| fits)).ok_or_else(|| {
            format!("USAF {} and WBAN {} make no station id", quote_bytes(usaf), quote_bytes(wban))
        })
    }

    fn parse_details(&self, cells: &Cells) -> Result<Details, Cause> {
        let mut details = self.details.read(cells)?;
        details.country = Details::parse_code(cells.get_optional(self.country))?;
        details.correct_country();
        details.state = Details::parse_code(cells.get_optional(self.state))?;
        // Append the suffix that names have in the CSV files, so that one query matches both.
        let region: Vec<&str> =
            [&details.state, &details.country].into_iter().flatten().map(String::as_str).collect();
        if let Some(name) = &mut details.name
            && !region.is_empty()
        {
            *name = format!("{name}, {}", region.join(" "));
        }
        Ok(details)
    }
}

pub(crate) fn parse(worker: &mut Worker, columns: &Columns, block: &mut Block) -> Result<()> {
    let Worker { cells, collector, .. } = worker;
    block.for_each_line(|line| {
        if let Some((station, details)) = columns.read(line.text, cells)? {
            collector.metadata.add_list_entry(station, details);
        }
        Ok(())
    })
}
