//! Detects the format of a NOAA file from its first lines.

use super::column_names::{DATE, STATION};
use super::{ghcn, ghcnh, isd};
use crate::Cause;
use crate::ingest::csv::{Layout, describe_non_text};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::lines;

/// The number of lines tested for a fixed-width format, in case the first is malformed.
const FIXED_WIDTH_LINES: usize = 5;

/// The [`FileFormat::GhcnAuxiliary`] that gives each station's elements and years.
pub(crate) const INVENTORY: &str = "GHCN-Daily's inventory";

pub(crate) enum FileFormat {
    IsdCsv(Layout),
    IsdRaw,
    IsdHistory(Layout),
    /// `isd-history.txt`, with the offset after its header.
    IsdHistoryText(usize),
    Ghcnh(Layout),
    GhcnLong(Layout),
    GhcnWide(Layout),
    GhcnDly,
    GhcnStations,
    GhcnStationTable(Layout),
    GhcnCountries,
    GhcnCountryTable(Layout),
    /// An auxiliary list that no table uses.
    GhcnAuxiliary(&'static str),
    /// A description of a format that no importer reads.
    Other(String),
}

impl FileFormat {
    pub fn detect(head: &[u8]) -> FileFormat {
        let first_lines =
            || lines(head).map(|(_, line)| line).filter(|line| !line.trim_ascii().is_empty());
        if let Some(description) = describe_non_text(head) {
            return FileFormat::Other(description.into());
        }
        (first_lines().take(FIXED_WIDTH_LINES).find_map(FileFormat::detect_fixed_width))
            .or_else(|| isd::history::find_text_body(head).map(FileFormat::IsdHistoryText))
            .or_else(|| {
                Layout::candidates(head).find_map(|layout| FileFormat::detect_table(head, layout))
            })
            .or_else(|| FileFormat::detect_code_list(first_lines()))
            .or_else(|| FileFormat::detect_headerless_countries(head))
            .unwrap_or_else(|| {
                let first = quote_bytes(first_lines().next().unwrap_or_default());
                FileFormat::Other(format!("in no format that NOAA publishes: it begins {first}"))
            })
    }

    fn detect_fixed_width(line: &[u8]) -> Option<FileFormat> {
        Some(if isd::raw::is_line(line) {
            FileFormat::IsdRaw
        } else if ghcn::dly::is_line(line) {
            FileFormat::GhcnDly
        } else if ghcn::lists::parse_inventory_line(line).is_some() {
            FileFormat::GhcnAuxiliary(INVENTORY)
        } else if ghcn::lists::is_station_line(line) {
            FileFormat::GhcnStations
        } else if is_hourly_inventory_header(line) {
            FileFormat::GhcnAuxiliary("an inventory of hourly reports")
        } else if is_isd_lite(line) {
            FileFormat::Other(
                "ISD-Lite, which has no quality codes; fetch the full ISD files".into(),
            )
        } else {
            return None;
        })
    }

    fn detect_table(head: &[u8], layout: Layout) -> Option<FileFormat> {
        let has_station = layout.has_column(STATION);
        let has_date = layout.has_column(DATE);
        let is_dated = has_station && has_date;
        // If only one of the two is missing, the format's reader reports the column by name.
        Some(if let Some(description) = detect_other_dataset(&layout).filter(|_| has_station) {
            FileFormat::Other(description.into())
        } else if has_station && ghcnh::has_variable(&layout) {
            FileFormat::Ghcnh(layout)
        } else if (has_station || has_date) && isd::csv::has_element(&layout) {
            FileFormat::IsdCsv(layout)
        } else if layout.has_column(&["USAF"]) && layout.has_column(&["WBAN"]) {
            FileFormat::IsdHistory(layout)
        } else if (has_station || has_date) && layout.has_column(ghcn::long::ELEMENT) {
            FileFormat::GhcnLong(layout)
        } else if is_dated && ghcn::wide::is_summary(head, &layout) {
            FileFormat::Other(
                "a monthly or yearly summary (GSOM or GSOY), not daily observations".into(),
            )
        } else if is_dated && ghcn::wide::has_element(&layout) {
            FileFormat::GhcnWide(layout)
        } else if has_station && !is_dated && layout.has_column(crate::noaa::stations::LATITUDE) {
            FileFormat::GhcnStationTable(layout)
        } else if ghcn::lists::is_country_header(&layout) {
            FileFormat::GhcnCountryTable(layout)
        } else if isd::csv::is_row(layout.names()) {
            FileFormat::IsdCsv(layout.without_header(head, &isd::csv::COLUMNS))
        } else if ghcn::long::is_row(layout.names()) {
            FileFormat::GhcnLong(layout.without_header(head, &ghcn::long::COLUMNS))
        } else if ghcn::lists::is_station_row(layout.names()) {
            FileFormat::GhcnStationTable(layout.without_header(head, &ghcn::lists::STATION_COLUMNS))
        } else {
            return None;
        })
    }

    /// The country and state lists have one format, but state names are in upper case.
    fn detect_code_list<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> Option<FileFormat> {
        let has_lower_case = lines.try_fold(None, |seen, line| {
            let here = line.iter().any(u8::is_ascii_lowercase);
            ghcn::lists::is_code_line(line).then_some(Some(seen == Some(true) || here))
        })??;
        Some(if has_lower_case {
            FileFormat::GhcnCountries
        } else {
            FileFormat::GhcnAuxiliary("GHCN-Daily's list of states")
        })
    }

    /// Tested last, since any two-column table might have such a row.
    fn detect_headerless_countries(head: &[u8]) -> Option<FileFormat> {
        let mut first_line_layouts = Layout::candidates(lines(head).next()?.1);
        let layout =
            first_line_layouts.find(|layout| ghcn::lists::is_country_row(layout.names()))?;
        Some(FileFormat::GhcnCountryTable(layout.without_header(head, &["CODE", "NAME"])))
    }

    /// The offset of the first line after the header. Fails if a table has too many columns.
    pub fn get_body_offset(&self) -> Result<usize, Cause> {
        use FileFormat::*;
        match self {
            IsdCsv(layout)
            | IsdHistory(layout)
            | Ghcnh(layout)
            | GhcnLong(layout)
            | GhcnWide(layout)
            | GhcnStationTable(layout)
            | GhcnCountryTable(layout) => layout.get_body_offset(),
            IsdHistoryText(body) => Ok(*body),
            IsdRaw | GhcnDly | GhcnStations | GhcnCountries | GhcnAuxiliary(_) | Other(_) => Ok(0),
        }
    }

    /// The error message for a file of this format in an import of `source`.
    pub fn describe_mismatch(&self, source: &str) -> Cause {
        let (description, importer) = match self {
            FileFormat::Other(description) => {
                return format!("this is not {source}; it is {description}");
            }
            FileFormat::IsdCsv(_) | FileFormat::IsdRaw => ("ISD's hourly reports", "isd"),
            FileFormat::Ghcnh(_) => ("GHCNh's hourly reports", "ghcnh"),
            FileFormat::IsdHistory(_) | FileFormat::IsdHistoryText(_) => {
                ("ISD's station list", "isd")
            }
            FileFormat::GhcnLong(_) | FileFormat::GhcnWide(_) | FileFormat::GhcnDly => {
                ("GHCN-Daily's observations", "ghcn")
            }
            FileFormat::GhcnStations | FileFormat::GhcnStationTable(_) => {
                ("GHCN's station list", "ghcn")
            }
            FileFormat::GhcnCountries | FileFormat::GhcnCountryTable(_) => {
                ("GHCN's list of countries", "ghcn")
            }
            FileFormat::GhcnAuxiliary(description) => (*description, "ghcn"),
        };
        format!("this is not {source}; it contains {description}, for `import {importer}`")
    }
}

/// Detects other datasets whose file names and first columns match the supported ones.
fn detect_other_dataset(layout: &Layout) -> Option<&'static str> {
    [
        (&["FRSHTT", "MXSPD"][..], "the Global Summary of the Day (GSOD)"),
        (&["VALUE31"], "a CSV file with a month per row, not NOAA's .dly; download the .dly file"),
        (
            &["HourlyDryBulbTemperature", "DailyAverageDryBulbTemperature"],
            "Local Climatological Data (LCD), in local time",
        ),
    ]
    .into_iter()
    .find_map(|(columns, description)| layout.has_column(columns).then_some(description))
}

/// Whether `line` is the header of ISD's or GHCNh's counts of reports by year and month.
fn is_hourly_inventory_header(line: &[u8]) -> bool {
    let words = line.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(5));
    matches!(
        words[..],
        [b"GHCNh", b"ID", b"YEAR", b"JAN", _] | [b"USAF", b"WBAN", b"YEAR", b"JAN", _]
    )
}

fn is_isd_lite(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    words.clone().count() == 12
        && words.all(|word| crate::ingest::csv::parse_signed_digits(word).is_some())
}
