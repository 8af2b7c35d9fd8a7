//! NOAA's lists of stations and countries, in fixed width or saved as tables.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Element;
use crate::ingest::csv::{Cells, Layout, NumberParser, parse_digits};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{Block, decode_text};
use crate::noaa::column_names::STATION;
use crate::noaa::stations::{DetailColumns, Details, MetadataIndex, StationId};
use crate::{Cause, Result};

/// The fields of `ghcnd-stations.txt`, in order and by position.
pub(crate) const STATION_COLUMNS: [&str; 6] =
    ["ID", "LATITUDE", "LONGITUDE", "ELEVATION", "STATE", "NAME"];
const ID: Range<usize> = 0..11;
const POSITION: [Range<usize>; 3] = [11..20, 20..30, 30..37];
const STATE: Range<usize> = 38..40;
const NAME: Range<usize> = 41..71;

const COUNTRY_CODE: &[&str] = &["CODE", "COUNTRY_CODE", "FIPS", "FIPS_CODE"];
const COUNTRY_NAME: &[&str] = &["NAME", "COUNTRY_NAME", "COUNTRY"];

/// The station metadata and the countries in some files.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Lists {
    /// The stations' names and positions.
    pub stations: MetadataIndex,
    /// The name of each FIPS code.
    pub countries: BTreeMap<String, String>,
}

impl Lists {
    /// Adds the content of other files. The result does not depend on the order.
    pub fn merge(&mut self, other: Lists) {
        self.stations.merge(other.stations);
        other.countries.into_iter().for_each(|(code, name)| self.add_country(code, name));
    }

    /// Of two different names, the greater is kept, regardless of the read order.
    fn add_country(&mut self, code: String, name: String) {
        let known = self.countries.entry(code).or_default();
        *known = name.max(std::mem::take(known));
    }

    /// Parses a table with these columns, or else fixed-width lines.
    pub(crate) fn parse_stations(
        &mut self,
        columns: Option<&StationColumns>,
        cells: &mut Cells,
        block: &mut Block,
    ) -> Result<()> {
        block.for_each_line(|line| {
            if let Some((station, details)) = read_station(columns, line.text, cells)? {
                self.stations.add_list_entry(station, details);
            }
            Ok(())
        })
    }

    /// Parses a table with these columns, or else fixed-width lines.
    pub(crate) fn parse_countries(
        &mut self,
        columns: Option<&CountryColumns>,
        cells: &mut Cells,
        block: &mut Block,
    ) -> Result<()> {
        block.for_each_line(|line| {
            let (code, name) = match columns {
                None => line.text.split_at(line.text.len().min(2)),
                Some(columns) if columns.layout.split(line.text, cells)? => {
                    (cells.get(columns.code), cells.get(columns.name))
                }
                Some(_) => return Ok(()),
            };
            let code = &code.to_ascii_uppercase();
            let (code, name) = (Details::parse_text(code)
                .filter(|_| is_code(code))
                .zip(Details::parse_text(name)))
            .ok_or_else(|| {
                format!("{} is not a country's two-letter code and name", quote_bytes(line.text))
            })?;
            self.add_country(code, name);
            Ok(())
        })
    }
}

pub(crate) struct StationColumns {
    layout: Layout,
    station: usize,
    state: Option<usize>,
    details: DetailColumns,
}

impl StationColumns {
    pub fn find(head: &[u8], layout: Layout) -> Result<StationColumns, Cause> {
        let (station, state) = (layout.require_column(STATION)?, layout.find_column(&["STATE"])?);
        Ok(StationColumns { station, state, details: DetailColumns::find(head, &layout)?, layout })
    }

    fn read(&self, cells: &Cells) -> Result<(StationId, Details), Cause> {
        let state = Details::parse_code(cells.get_optional(self.state))?;
        let details = Details { state, ..self.details.read(cells)? };
        Ok((StationId::parse_ghcn_cell(cells.get(self.station))?, details))
    }
}

pub(crate) struct CountryColumns {
    layout: Layout,
    code: usize,
    name: usize,
}

impl CountryColumns {
    pub fn find(layout: Layout) -> Result<CountryColumns, Cause> {
        Ok(CountryColumns {
            code: layout.require_column(COUNTRY_CODE)?,
            name: layout.require_column(COUNTRY_NAME)?,
            layout,
        })
    }
}

/// Parses a row with `columns`, or else a fixed-width line. Returns `None` for a row without data.
pub(crate) fn read_station(
    columns: Option<&StationColumns>,
    line: &[u8],
    cells: &mut Cells,
) -> Result<Option<(StationId, Details)>, Cause> {
    let (station, mut details) = match columns {
        None => parse_station_line(line)?,
        Some(columns) if columns.layout.split(line, cells)? => columns.read(cells)?,
        Some(_) => return Ok(None),
    };
    details.correct_position(station);
    Ok(Some((station.to_current(), details)))
}

fn parse_station_line(line: &[u8]) -> Result<(StationId, Details), Cause> {
    if line.len() < POSITION[2].end {
        return Err("the line is too short for a station's id, position and elevation".into());
    }
    // Text copied from a web page has no-break spaces, which take two bytes.
    if !line[..POSITION[2].end].is_ascii()
        && memchr::memmem::find(line, "\u{a0}".as_bytes()).is_some()
    {
        return parse_station_line(decode_text(line).replace('\u{a0}', " ").as_bytes());
    }
    let [latitude, longitude, elevation] =
        POSITION.map(|at| NumberParser::SMALL.parse_float(line[at].trim_ascii()));
    let field = |at: Range<usize>| &line[at.start.min(line.len())..at.end.min(line.len())];
    // A non-ASCII name may be padded by bytes or by characters. Its field and the following space,
    // counted in characters, contain the name in both cases.
    let rest = decode_text(field(NAME.start..line.len()));
    let by_characters: String = rest.chars().take(NAME.len()).collect();
    let is_padded_by_bytes = matches!(field(NAME.end..NAME.end + 4), b" GSN");
    let name = if is_padded_by_bytes { field(NAME) } else { by_characters.as_bytes() };
    let station_fields = Details::from_position(latitude?, longitude?, elevation?);
    let details = Details {
        name: Details::parse_text(name),
        state: Details::parse_code(field(STATE).trim_ascii())?,
        ..station_fields
    };
    Ok((StationId::parse_ghcn_cell(&line[ID])?, details))
}

pub(crate) fn is_station_line(line: &[u8]) -> bool {
    matches!(line.get(ID.end..), Some([b' ', ..] | [0xc2, 0xa0, ..]))
        && parse_station_line(line).is_ok()
}

/// Whether these are the cells of a station, in a table without a header.
pub(crate) fn is_station_row(cells: &[String]) -> bool {
    let is_number =
        |cell: &String| matches!(NumberParser::SMALL.parse_float(cell.as_bytes()), Ok(Some(_)));
    cells.len() >= STATION_COLUMNS.len()
        && StationId::ghcn(cells[0].as_bytes()).is_some()
        && cells[1..4].iter().all(is_number)
}

/// The station, the element, and its first and last year, of a line of `ghcnd-inventory.txt`.
pub(crate) fn parse_inventory_line(line: &[u8]) -> Option<(StationId, Element, [u32; 2])> {
    let line =
        Some(line.trim_ascii_end()).filter(|line| line.len() == 45 && line[ID.end] == b' ')?;
    let years = [parse_digits(&line[36..40])?, parse_digits(&line[41..45])?];
    Some((StationId::ghcn(&line[ID])?.to_current(), Element::new(&line[31..35])?, years))
}

pub(crate) fn is_country_header(layout: &Layout) -> bool {
    layout.names().len() <= 3 && layout.has_column(COUNTRY_CODE) && layout.has_column(COUNTRY_NAME)
}

/// Whether `cells` are a country in a table without a header. State names are in upper case, and
/// `ID` is more likely a header than Indonesia.
pub(crate) fn is_country_row(cells: &[String]) -> bool {
    matches!(cells, [code, name]
        if is_code(code.as_bytes()) && code != "ID" && name.contains(char::is_lowercase))
}

/// Whether this is a two-letter code and a name.
pub(crate) fn is_code_line(line: &[u8]) -> bool {
    matches!(line, [first, second, b' ', name, ..] if is_code(&[*first, *second]) && *name != b' ')
}

fn is_code(text: &[u8]) -> bool {
    text.len() == 2 && text.iter().all(u8::is_ascii_uppercase)
}
