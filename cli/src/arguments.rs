//! Groups of options that several commands share.

use clap::builder::PossibleValuesParser;
use daybook_api::parameters::Period;
use daybook_importers::Source;
use daybook_store::Side;

/// `--at`.
#[derive(clap::Args)]
pub struct RevisionArgs {
    /// Read this revision: a branch, tag, id, `main~2`, or a date or time
    #[arg(long = "at", value_name = "REV")]
    pub revision: Option<String>,
}

/// `--from` and `--to`.
#[derive(clap::Args)]
pub struct DayRangeArgs {
    /// From this year, month or day on: 1950, 1950-06 or 1950-06-01
    #[arg(long, value_name = "DATE")]
    pub from: Option<Period>,
    /// Up to and including this year, month or day
    #[arg(long, value_name = "DATE")]
    pub to: Option<Period>,
}

/// `--country`.
#[derive(clap::Args)]
pub struct CountryArgs {
    /// Only this country, by name or by NOAA's FIPS code (AU is Austria)
    #[arg(long = "country", value_name = "COUNTRY")]
    pub name_or_code: Option<String>,
}

/// `--station`.
#[derive(clap::Args)]
pub struct StationsArgs {
    /// Only these stations
    #[arg(long = "station", visible_alias = "stations", value_name = "ID,...")]
    #[arg(value_delimiter = ',', value_parser = parse_station_id)]
    pub ids: Vec<String>,
}

/// `--columns`.
#[derive(clap::Args)]
pub struct ColumnsArgs {
    /// Only these columns, after the key
    #[arg(long = "columns", value_name = "C,...", value_delimiter = ',', value_parser = parse_list_item)]
    pub names: Vec<String>,
}

/// `--station` and `--columns` together.
#[derive(clap::Args)]
pub struct SelectionArgs {
    #[command(flatten)]
    pub stations: StationsArgs,
    #[command(flatten)]
    pub columns: ColumnsArgs,
}

/// Parses an item of a comma-separated list, without its surrounding whitespace.
pub fn parse_list_item(item: &str) -> Result<String, &'static str> {
    match item.trim() {
        "" => Err("an item of the list is empty"),
        item => Ok(item.to_owned()),
    }
}

/// Like [`parse_list_item`], but keeps the whitespace, which may be part of a stored key.
pub fn parse_station_id(item: &str) -> Result<String, &'static str> {
    parse_list_item(item).map(|_| item.to_owned())
}

pub fn create_archive_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(Source::ALL.map(Source::keyword))
}

/// Converts `--ours` and `--theirs`.
pub fn select_side(ours: bool, theirs: bool) -> Option<Side> {
    ours.then_some(Side::Ours).or(theirs.then_some(Side::Theirs))
}
