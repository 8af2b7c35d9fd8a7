//! `daybook import table`.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use daybook_api::import::TableRequest;
use daybook_api::{Result, Text};
use daybook_importers::user_table::{TableSource, Unit};
use daybook_store::{Day, Kind};

use super::CommonArgs;
use crate::arguments::parse_list_item;
use crate::context::Context;
use crate::output::print_summary;
use crate::progress;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("dating"))]
pub struct Args {
    /// The table's name: letters, digits and _
    name: String,
    /// CSV or JSON (also in .gz, .tar.gz or .zip), Parquet, or directories of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The key columns [default: the table's; or a station id column, or else the date]
    #[arg(long, value_name = "COL,...", value_delimiter = ',', value_parser = parse_list_item)]
    key: Vec<String>,
    /// The day of all rows
    #[arg(long, visible_alias = "day", value_name = "DAY", group = "dating")]
    date: Option<Day>,
    /// The column with each row's day, or columns such as year,month,day or date,hour. Without any
    /// date, it is a reference table
    #[arg(long, value_name = "COL,...", group = "dating")]
    date_column: Option<String>,
    /// Take each file's day from its name
    #[arg(long, group = "dating")]
    date_from_filename: bool,
    /// Add a column `station` with each file's name, up to the first dot
    #[arg(long)]
    station_from_filename: bool,
    /// The column names, for files without a header
    #[arg(long, value_name = "COL,...", value_delimiter = ',', value_parser = parse_list_item)]
    header: Vec<String>,
    /// The codes of missing values, each CODE or COL=CODE, or `none`. The table remembers them
    #[arg(long, value_name = "CODE,...", value_delimiter = ',', value_parser = parse_list_item)]
    #[arg(allow_hyphen_values = true)]
    na: Vec<String>,
    /// The code of a trace amount, which is stored as 0. The table remembers it
    #[arg(long, value_name = "COL=CODE", value_delimiter = ',', value_parser = parse_assignment::<String>)]
    trace: Vec<(String, Text<String>)>,
    /// Set a column's unit. A power of ten, as in 0.1°C, converts whole numbers, and is remembered
    #[arg(long, value_name = "COL=UNIT", value_delimiter = ',', value_parser = parse_assignment::<Unit>)]
    unit: Vec<(String, Text<Unit>)>,
    /// Set a column's type: text, integer, decimal(2), float, boolean, date or timestamp
    #[arg(long = "type", value_name = "COL=TYPE", value_delimiter = ',', value_parser = parse_assignment::<Kind>)]
    types: Vec<(String, Text<Kind>)>,
    /// Let the table gain columns, units and wider types. This rewrites it, so its days get new commit ids
    #[arg(long, visible_alias = "add-columns")]
    alter: bool,
    #[command(flatten)]
    common: CommonArgs,
}

fn parse_assignment<T: FromStr<Err: Display>>(text: &str) -> Result<(String, Text<T>), String> {
    let (column, value) = text.rsplit_once('=').ok_or("expected a column, = and its value")?;
    Ok((column.trim().to_owned(), Text(value.trim().parse().map_err(|error| format!("{error}"))?)))
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let request = TableRequest {
        name: args.name,
        key: args.key,
        date: args.date,
        date_column: args.date_column,
        date_from_filename: args.date_from_filename,
        station_from_filename: args.station_from_filename,
        header: args.header,
        na: args.na,
        trace: args.trace.into_iter().map(|(column, code)| (column, code.0)).collect(),
        unit: args.unit,
        types: args.types,
        alter: args.alter,
        options: args.common.into(),
    };
    let (session, _guard) = context.open_or_init(request.options.dry_run)?;
    let imported = progress::run_with_spinner("Importing", || {
        session.import_table(request, TableSource::Files(args.paths))
    })?;
    print_summary(&imported.outcome.summary)
}
