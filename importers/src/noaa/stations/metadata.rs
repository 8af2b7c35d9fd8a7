//! Station metadata from reports and lists.

use std::cmp::Ordering;
use std::sync::Arc;

use daybook_store::float_to_cell;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::StationId;
use crate::Cause;
use crate::ingest::csv::{
    Cells, Layout, NumberParser, is_blank, parse_digits, strip_zero_fraction,
};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::decode_text;

pub(crate) const LATITUDE: &[&str] = &["LATITUDE", "LAT"];

/// A station's name and position. Each may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// As NOAA gives it.
    pub name: Option<String>,
    /// Degrees north and east.
    pub position: Option<(f64, f64)>,
    /// In metres.
    pub elevation: Option<f64>,
    /// A FIPS code.
    pub country: Option<String>,
    /// The code of a state or province.
    pub state: Option<String>,
    /// Its airport's ICAO code. Only a list has it.
    pub icao: Option<[u8; 4]>,
    /// Its WMO number, where a list has a column for it.
    pub wmo: Option<u32>,
}

impl Details {
    /// Details from NOAA's coordinates, in which 0,0, runs of nines and an elevation of 8191 mean
    /// unknown.
    pub(crate) fn from_position(
        latitude: Option<f64>,
        longitude: Option<f64>,
        elevation: Option<f64>,
    ) -> Details {
        let is_known = |&(north, east): &(f64, f64)| {
            (north, east) != (0.0, 0.0) && north.abs() <= 90.0 && east.abs() <= 180.0
        };
        Details {
            position: latitude.zip(longitude).filter(is_known),
            elevation: elevation
                .filter(|&metres| metres > -999.0 && metres < 9999.0 && metres != 8191.0),
            ..Details::default()
        }
    }

    /// Decodes a name or a code. Invalid UTF-8 becomes �, so that the line's data is not lost.
    pub(crate) fn parse_text(cell: &[u8]) -> Option<String> {
        let text = decode_text(cell).replace('\u{a0}', " ");
        let text = text.trim_matches([' ', '\0']);
        (!text.is_empty()).then(|| text.to_owned())
    }

    /// The code of a country or state.
    pub(crate) fn parse_code(cell: &[u8]) -> Result<Option<String>, Cause> {
        match cell {
            _ if is_blank(cell) => Ok(None),
            [_] | [_, _] => Ok(Details::parse_text(&cell.to_ascii_uppercase())),
            // GHCNh's list has had `ENG` as a state.
            [_, _, _] if cell.iter().all(u8::is_ascii_uppercase) => Ok(Details::parse_text(cell)),
            _ => Err(format!(
                "{} is not a two-letter code; the columns may be misaligned",
                quote_bytes(cell)
            )),
        }
    }

    /// Takes the country and state from the name's suffix, as in `LA GUARDIA AIRPORT, NY US`.
    fn with_region_from_name(mut self) -> Details {
        let is_code = |word: &str| word.len() == 2 && word.bytes().all(|b| b.is_ascii_uppercase());
        if let Some((_, suffix)) = self.name.as_ref().and_then(|name| name.rsplit_once(", "))
            && suffix.split(' ').all(is_code)
        {
            let mut codes = suffix.rsplit(' ').map(String::from);
            (self.country, self.state) = (codes.next(), codes.next());
        }
        self
    }

    fn or(self, other: &Details) -> Details {
        Details {
            name: self.name.or_else(|| other.name.clone()),
            position: self.position.or(other.position),
            elevation: self.elevation.or(other.elevation),
            country: self.country.or_else(|| other.country.clone()),
            state: self.state.or_else(|| other.state.clone()),
            ..self
        }
    }

    /// An arbitrary total order, which breaks ties deterministically.
    pub(crate) fn sort_key(&self) -> impl Ord {
        let position = self.position.map(|(north, east)| [north, east].map(float_to_cell));
        let codes = (&self.country, &self.state, self.icao, self.wmo);
        (&self.name, position, self.elevation.map(float_to_cell), codes)
    }
}

/// The columns of a station's name and position. Any of them may be absent.
pub(crate) struct DetailColumns {
    pub name: Option<usize>,
    latitude: Option<usize>,
    longitude: Option<usize>,
    elevation: Option<usize>,
    icao: Option<usize>,
    wmo: Option<usize>,
    numbers: NumberParser,
}

impl DetailColumns {
    pub fn find(head: &[u8], layout: &Layout) -> Result<DetailColumns, Cause> {
        let latitude = layout.find_column(LATITUDE)?;
        let longitude = layout.find_column(&["LONGITUDE", "LON", "LONG"])?;
        let elevation = layout.find_column(&["ELEVATION", "ELEV(M)", "ELEV"])?;
        let numeric: Vec<_> = [elevation, latitude, longitude].into_iter().flatten().collect();
        let name = layout.find_column(&["NAME", "STATION NAME"])?;
        Ok(DetailColumns {
            name,
            latitude,
            longitude,
            elevation,
            icao: layout.find_column(&["ICAO"])?,
            wmo: layout.find_column(&["WMO_ID", "WMO"])?,
            numbers: layout.create_number_parser(head, &numeric),
        })
    }

    /// The indexes of the columns that are present.
    pub fn iter_columns(&self) -> impl Iterator<Item = usize> {
        [self.name, self.latitude, self.longitude, self.elevation].into_iter().flatten()
    }

    /// The cells that [`DetailColumns::read`] parses.
    fn get_cells<'a>(&self, cells: &'a Cells) -> [&'a [u8]; 4] {
        [self.name, self.latitude, self.longitude, self.elevation]
            .map(|column| cells.get_optional(column))
    }

    pub fn read(&self, cells: &Cells) -> Result<Details, Cause> {
        let [name, latitude, longitude, elevation] = self.get_cells(cells);
        let number = |numbers: NumberParser, cell, description| {
            numbers.parse_float(cell).map_err(|cause| format!("the {description} {cause}"))
        };
        let position_details = Details::from_position(
            number(NumberParser::SMALL, latitude, "latitude")?,
            number(NumberParser::SMALL, longitude, "longitude")?,
            number(self.numbers, elevation, "elevation")?,
        );
        let icao = Some(cells.get_optional(self.icao)).filter(|cell| !is_blank(cell));
        // GHCNh's list has text or zeros for an unknown number.
        let wmo = parse_digits(strip_zero_fraction(cells.get_optional(self.wmo)));
        Ok(Details {
            icao: icao.and_then(|cell| cell.try_into().ok()),
            wmo: wmo.filter(|&wmo| wmo > 0),
            name: Details::parse_text(name).filter(|_| !is_blank(name)),
            ..position_details
        })
    }
}

/// Caches the details of the previous report, which the next nearly always repeats.
#[derive(Default)]
pub(crate) struct RecentDetails {
    cells: [Vec<u8>; 4],
    details: Arc<Details>,
}

impl RecentDetails {
    pub fn read(&mut self, columns: &DetailColumns, row: &Cells) -> Result<&Arc<Details>, Cause> {
        let cells = columns.get_cells(row);
        if self.cells != cells {
            self.details = Arc::new(columns.read(row)?.with_region_from_name());
            self.cells = cells.map(Vec::from);
        }
        Ok(&self.details)
    }
}

/// The source of a metadata record. Named and unnamed reports are separate, so that a later raw
/// file, which has no names, does not hide the name from an earlier CSV file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MetadataSource {
    List,
    NamedReport,
    UnnamedReport,
}

impl MetadataSource {
    /// In the order of their labels.
    pub const ALL: [MetadataSource; 3] =
        [MetadataSource::List, MetadataSource::NamedReport, MetadataSource::UnnamedReport];

    pub fn label(self) -> &'static str {
        ["list", "named report", "unnamed report"][self as usize]
    }
}

/// The details from one source at one time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(Option<i64>, Details)", into = "(Option<i64>, Details)")]
pub(crate) struct MetadataRecord {
    /// Minutes since 1970; `None` for a list.
    pub minute: Option<i64>,
    pub details: Arc<Details>,
}

impl From<MetadataRecord> for (Option<i64>, Details) {
    fn from(record: MetadataRecord) -> Self {
        (record.minute, Arc::unwrap_or_clone(record.details))
    }
}

impl From<(Option<i64>, Details)> for MetadataRecord {
    fn from((minute, details): (Option<i64>, Details)) -> Self {
        MetadataRecord { minute, details: Arc::new(details) }
    }
}

/// One station's latest record from each source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StationMetadata(pub [Option<MetadataRecord>; 3]);

impl StationMetadata {
    #[inline]
    pub fn add_record(
        &mut self,
        source: MetadataSource,
        minute: Option<i64>,
        details: &Arc<Details>,
    ) {
        let Some(known) = &mut self.0[source as usize] else {
            self.0[source as usize] = Some(MetadataRecord { minute, details: Arc::clone(details) });
            return;
        };
        if Arc::ptr_eq(&known.details, details) {
            known.minute = known.minute.max(minute);
        } else if minute
            .cmp(&known.minute)
            .then_with(|| details.sort_key().cmp(&known.details.sort_key()))
            != Ordering::Less
        {
            *known = MetadataRecord { minute, details: Arc::clone(details) };
        }
    }

    pub fn iter_records(&self) -> impl Iterator<Item = (MetadataSource, &MetadataRecord)> {
        MetadataSource::ALL
            .into_iter()
            .zip(&self.0)
            .filter_map(|(source, record)| Some((source, record.as_ref()?)))
    }

    /// Each detail from the latest record that has it. At equal times the named report wins, since
    /// the CSV files have more precise positions.
    pub fn resolve_details(&self, station: StationId) -> Details {
        let mut latest_first: Vec<_> = self.0.iter().flatten().collect();
        latest_first.sort_by_key(|record| std::cmp::Reverse(record.minute));
        let from_id =
            Details { country: station.country().map(String::from), ..Details::default() };
        let mut details =
            latest_first.into_iter().fold(from_id, |details, record| details.or(&record.details));
        details.correct_position(station);
        details
    }
}

/// The metadata of each station in some files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MetadataIndex(pub(crate) FxHashMap<StationId, StationMetadata>);

impl MetadataIndex {
    /// Adds an entry of a station list.
    pub(crate) fn add_list_entry(&mut self, station: StationId, details: Details) {
        self.0.entry(station).or_default().add_record(
            MetadataSource::List,
            None,
            &Arc::new(details),
        );
    }

    /// Adds the details of a report at `minute`, counted from 1970.
    #[inline]
    pub(crate) fn add_report(&mut self, station: StationId, minute: i64, details: &Arc<Details>) {
        let source = if details.name.is_some() {
            MetadataSource::NamedReport
        } else {
            MetadataSource::UnnamedReport
        };
        self.0.entry(station).or_default().add_record(source, Some(minute), details);
    }

    pub(crate) fn merge(&mut self, other: MetadataIndex) {
        for (station, theirs) in other.0 {
            let ours = self.0.entry(station).or_default();
            theirs.iter_records().for_each(|(source, record)| {
                ours.add_record(source, record.minute, &record.details)
            });
        }
    }

    /// The number of stations that were in a list.
    pub fn count_listed(&self) -> usize {
        self.0
            .values()
            .filter(|metadata| metadata.0[MetadataSource::List as usize].is_some())
            .count()
    }

    /// The details that an import of the same files would put in the `stations` table.
    pub fn get_details(&self, station: StationId) -> Details {
        self.0.get(&station).unwrap_or(&StationMetadata::default()).resolve_details(station)
    }
}
