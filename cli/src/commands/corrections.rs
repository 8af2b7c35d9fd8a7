use daybook_api::Result;
use daybook_api::corrections::{CorrectionsRequest, UndoRequest};

use crate::arguments::{DayRangeArgs, RevisionArgs, SelectionArgs, select_side};
use crate::context::Context;
use crate::output::{OutputArgs, print_revised};

/// List the corrections, each with the source's value, and who made it, when and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook corrections
  daybook corrections prcp --station USW00094728 --from 1950 -r csv
  daybook corrections --drop main~2")]
pub struct Args {
    /// Only these tables
    #[arg(value_name = "TABLE", value_delimiter = ',')]
    tables: Vec<String>,
    /// Drop all corrections that this revision made, so that the source's values show again
    #[arg(long, value_name = "REV")]
    #[arg(conflicts_with_all = ["tables", "ids", "names", "from", "to", "revision"])]
    drop: Option<String>,
    /// With --drop, keep the values of a later correction that cannot be recomputed
    #[arg(long, requires = "drop", conflicts_with = "theirs")]
    ours: bool,
    /// With --drop, also drop a later correction that cannot be recomputed
    #[arg(long, requires = "drop")]
    theirs: bool,
    /// With --drop, the new revision's message
    #[arg(short, long, requires = "drop")]
    message: Option<String>,
    /// With --drop, report what would change, and change nothing
    #[arg(long, requires = "drop")]
    dry_run: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if let Some(revision) = args.drop {
        let prefer = select_side(args.ours, args.theirs);
        let request =
            UndoRequest { revision, prefer, message: args.message, dry_run: args.dry_run };
        return print_revised(context.open()?.drop_corrections(request)?);
    }
    let rows = context.open_at(&args.at)?.list_corrections(CorrectionsRequest {
        tables: args.tables,
        stations: args.selection.stations.ids,
        columns: args.selection.columns.names,
        from: args.span.from,
        to: args.span.to,
    })?;
    args.output.write_or_note(rows, "No corrections")
}
