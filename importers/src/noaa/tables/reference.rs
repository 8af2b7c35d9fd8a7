//! The reference tables that NOAA's imports maintain.

use daybook_store::{Column, Kind, Schema};

use crate::Result;
use crate::ingest::schema::REFERENCE_LEAF_SIZE;

/// The reference table with a row for each station that has data.
pub const STATIONS: &str = "stations";

/// The reference table of station metadata from lists and reports.
pub const STATION_DETAILS: &str = "station_details";

/// The reference table of FIPS codes and their names.
pub const COUNTRIES: &str = "countries";

/// The reference table with a row for each download.
pub(crate) const SOURCES: &str = "sources";

/// The reference table of the ICAO codes and WMO numbers in the station lists.
pub const STATION_CODES: &str = "station_codes";

/// The reference table of the hourly tables that imports write, if the stored tables imply others.
pub(crate) const SELECTED_VARIABLES: &str = "selected_variables";

pub(crate) const SOURCES_KEY_LEN: usize = 3;

/// The index of the name column in each table. The other details follow it.
const NAME_IN_STATIONS: usize = 1;
pub(crate) const NAME_IN_DETAILS: usize = 3;
pub(crate) const FIRST_REPORT: usize = NAME_IN_STATIONS + 6;
pub(crate) const LAST_REPORT: usize = FIRST_REPORT + 1;

fn list_detail_columns() -> [Column; 6] {
    [
        Column::new("name", Kind::Text),
        Column::new("latitude", Kind::Float).with_unit("°N"),
        Column::new("longitude", Kind::Float).with_unit("°E"),
        Column::new("elevation", Kind::Float).with_unit("m"),
        Column::new("country", Kind::Text),
        Column::new("state", Kind::Text),
    ]
}

pub(crate) fn stations_schema() -> Result<Schema> {
    let mut columns = vec![Column::new("station", Kind::Text)];
    columns.extend(list_detail_columns());
    columns.extend(["first_report", "last_report"].map(|name| Column::new(name, Kind::Date)));
    Ok(Schema::new(columns, 1, REFERENCE_LEAF_SIZE)?)
}

pub(crate) fn details_schema() -> Result<Schema> {
    let mut columns = ["station", "source"].map(|name| Column::new(name, Kind::Text)).to_vec();
    columns.push(Column::new("reported", Kind::Timestamp));
    columns.extend(list_detail_columns());
    Ok(Schema::new(columns, 2, REFERENCE_LEAF_SIZE)?)
}

pub(crate) fn station_codes_schema() -> Result<Schema> {
    let columns = ["station", "icao", "wmo"].map(|name| Column::new(name, Kind::Text));
    Ok(Schema::new(columns.into(), 1, REFERENCE_LEAF_SIZE)?)
}

pub(crate) fn selected_variables_schema() -> Result<Schema> {
    Ok(Schema::new(vec![Column::new("variable", Kind::Text)], 1, REFERENCE_LEAF_SIZE)?)
}

pub(crate) fn countries_schema() -> Result<Schema> {
    let columns = ["code", "name"].map(|name| Column::new(name, Kind::Text));
    Ok(Schema::new(columns.into(), 1, REFERENCE_LEAF_SIZE)?)
}

pub(crate) fn sources_schema() -> daybook_store::Result<Schema> {
    let mut columns =
        ["kind", "years", "stations", "address"].map(|name| Column::new(name, Kind::Text)).to_vec();
    columns.extend(["first_day", "last_day"].map(|name| Column::new(name, Kind::Date)));
    Schema::new(columns, SOURCES_KEY_LEN, REFERENCE_LEAF_SIZE)
}
