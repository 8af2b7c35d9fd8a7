use std::path::PathBuf;

use clap::ArgGroup;
use daybook_api::Result;
use daybook_api::corrections::CorrectRequest;
use daybook_importers::user_table::TableSource;
use daybook_results::read::Precision;
use daybook_store::Ratio;

use crate::arguments::{DayRangeArgs, parse_list_item, parse_station_id};
use crate::context::Context;
use crate::output::{OutputArgs, print_revised};

/// Correct rows, and replay the later days on top
///
/// The correction is one new revision. It survives later imports, and `daybook revert` or
/// `daybook corrections --drop` undoes it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook correct air_temp --station 72530094846 --day 2001-09-11 --set hour14=21.1 -m 'Sign slip'
  daybook correct prcp --station USW00094728 --from 1950 --to 1969 --scale 0.1 -m 'Wrong unit'
  daybook correct stations --station USW00094728 --set 'name=Central Park' -m 'Its usual name'
  daybook correct tmax --where 'value > 60' --set value= -m 'Impossible'
  daybook correct prcp --file fixes.csv --dry-run")]
#[command(group(ArgGroup::new("rows").required(true).multiple(true).args(["station", "key", "condition", "file"])))]
#[command(group(ArgGroup::new("action").required(true).multiple(true)))]
#[command(group(ArgGroup::new("adjustment").multiple(true).args(["scale", "offset"])))]
pub struct Args {
    /// The table. The output of `daybook check` needs none
    #[arg(required_unless_present = "file")]
    table: Option<String>,
    /// The stations whose rows to correct
    #[arg(long, visible_alias = "stations", value_name = "ID,...")]
    #[arg(value_delimiter = ',', value_parser = parse_station_id)]
    station: Vec<String>,
    /// Or one row's key, with --key once for each column of the table's key
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, conflicts_with = "station")]
    key: Vec<String>,
    /// Only the rows that meet this SQL condition on the table's columns and `date`
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// The day: a date, a commit id or HEAD~3
    #[arg(long, visible_alias = "date", conflicts_with_all = ["from", "to"])]
    day: Option<String>,
    #[command(flatten)]
    span: DayRangeArgs,
    /// Set these columns, in real units; nothing after = sets NULL
    #[arg(long, value_name = "COL=VALUE", num_args = 1.., value_parser = parse_assignment)]
    #[arg(group = "action", conflicts_with_all = ["adjustment", "delete"])]
    set: Vec<(String, String)>,
    /// Multiply by this, such as 0.1 or 5/9, and round half away from zero
    #[arg(long, value_name = "F", group = "action", allow_hyphen_values = true)]
    scale: Option<Ratio>,
    /// Add this, in real units, after any --scale
    #[arg(long, value_name = "X", group = "action", allow_hyphen_values = true)]
    offset: Option<Ratio>,
    /// The columns to scale or offset [default: every hour and both extremes, or `value`]
    #[arg(long, value_name = "C,...", value_delimiter = ',', value_parser = parse_list_item)]
    #[arg(requires = "adjustment")]
    columns: Vec<String>,
    /// Apply the scale and offset even to rows that already have a correction with the same ones
    #[arg(long, requires = "adjustment")]
    force: bool,
    /// Remove the rows
    #[arg(long, group = "action", conflicts_with = "adjustment")]
    delete: bool,
    /// Set values from CSV or Parquet with the columns date, station and those to set, or
    /// from the output of `daybook check`
    #[arg(long, value_name = "FILE", group = "action")]
    #[arg(conflicts_with_all = ["station", "key", "condition", "day", "from", "to"])]
    #[arg(conflicts_with_all = ["set", "adjustment", "delete"])]
    file: Option<PathBuf>,
    /// Allow new rows for an unknown station, outside the stored days, or in a reference table
    #[arg(long)]
    add: bool,
    /// The revision's message, which gives the reason
    #[arg(short, long, value_name = "WHY", required_unless_present = "dry_run")]
    message: Option<String>,
    /// List the cells that would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (column, value) = text.split_once('=').ok_or("expected COL=VALUE, such as value=12.5")?;
    Ok((column.trim().to_owned(), value.trim().to_owned()))
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let request = CorrectRequest {
        table: args.table,
        fixes: args.file.map(TableSource::File),
        stations: args.station,
        key: args.key,
        filter: args.condition,
        day: args.day,
        from: args.span.from,
        to: args.span.to,
        set: args.set,
        scale: args.scale,
        offset: args.offset,
        columns: args.columns,
        delete: args.delete,
        force: args.force,
        add: args.add,
        message: args.message,
        dry_run: args.dry_run,
    };
    print_revised(context.open()?.correct(request, |changes, row_count| match row_count {
        0 => Ok(()),
        _ => OutputArgs::default().write(changes.into_cells(Precision::Rounded)).map(drop),
    })?)
}
