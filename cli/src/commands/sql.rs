mod shell;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use daybook_api::parameters::ByteSize;
use daybook_api::sql::{SqlSession, Statement};
use daybook_api::{Error, Result};

use crate::arguments::RevisionArgs;
use crate::context::Context;
use crate::output::OutputArgs;

/// Query days, history and revisions with SQL; with no query, open a shell
#[derive(clap::Args)]
#[command(after_help = "A table's name means the day checked out. Also:
  TABLE AS OF 'DAY[@REV]'         another day
  history_TABLE, diff_TABLE, log  all days, also with dolt_ before the name
  hourly_TABLE                    a row for each station and hour
  revisions, corrections, changes('TABLE', 'REV', 'REV')

Examples:
  daybook sql -q \"SELECT station, max FROM air_temp AS OF '2001-09-11' WHERE max > 30\"
  daybook sql -r csv -q \"SELECT year(commit_date), avg(value) FROM history_tmax GROUP BY 1\"
  daybook sql -f wettest.sql -o wettest.parquet")]
pub struct Args {
    /// The statements to run, separated by semicolons
    #[arg(short, long, allow_hyphen_values = true)]
    query: Option<String>,
    /// Read the statements from this file [default: standard input]
    #[arg(short = 'f', long = "file", conflicts_with = "query", value_name = "FILE")]
    script: Option<PathBuf>,
    /// Memory for sorts, groups, joins and windows; beyond it they spill to disk or fail
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    memory: ByteSize,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    args.output.check()?;
    let open = |context: &Context| context.open_at(&args.at)?.open_sql(Some(args.memory));
    let session = open(context)?;
    let add_prefix = |prefix: String| |error| Error::from(error).with_prefix(prefix);
    let script = match (&args.query, &args.script) {
        (Some(query), _) => query.clone(),
        (_, Some(path)) => fs::read_to_string(path)
            .map_err(add_prefix(format!("cannot read {}", path.display())))?,
        _ if io::stdin().is_terminal() && args.output.accepts_multiple_results() => {
            return shell::run(|token| open(&context.with_cancellation(token)), &args.output);
        }
        _ if io::stdin().is_terminal() => {
            return Err(Error::usage(
                "a file or Parquet holds one result: give its query with -q or -f",
            ));
        }
        _ => io::read_to_string(io::stdin())
            .map_err(add_prefix("cannot read standard input".into()))?,
    };
    let statements = Statement::parse_all(&script).map_err(|error| match &args.script {
        Some(path) => Error::from(error).with_prefix(path.display().to_string()),
        None => error.into(),
    })?;
    match statements.len() {
        0 => Err(Error::usage("there is no statement to run")),
        count @ 2.. if !args.output.accepts_multiple_results() => {
            Err(Error::usage(format!("a file or Parquet holds one result, and there are {count}")))
        }
        _ => run_statements(&session, &statements, &args.output),
    }
}

fn run_statements(
    session: &SqlSession,
    statements: &[Statement],
    output: &OutputArgs,
) -> Result<()> {
    statements.iter().try_for_each(|statement| output.write(session.run(statement)?).map(drop))
}
