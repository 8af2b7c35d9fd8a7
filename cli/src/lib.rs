//! The `daybook` command line. It parses arguments, calls `daybook_api`, and renders the response.
//!
//! [`run`] is the whole program, so that the Python package can ship the same command. Each file
//! in `commands/` is one command, built from the option groups in `arguments`. It gets its
//! session from the `Context`, prints through `console`, `output` and `progress`, and returns any error for
//! `error` to render.

mod arguments;
mod climate_options;
pub mod cluster;
mod commands;
mod console;
mod context;
mod credentials;
mod engines;
mod error;
mod output;
mod progress;
mod sharing;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser};

pub use crate::engines::Engines;

/// A versioned store for daily observations, with one commit per day
#[derive(Parser)]
#[command(name = "daybook", bin_name = "daybook", version, max_term_width = 100)]
#[command(after_help = "Start with:
  daybook import isd FILES...
  daybook tables
  daybook show air_temp

Each command's --help has examples.")]
struct Cli {
    #[command(flatten)]
    context: context::Context,
    #[command(subcommand)]
    command: commands::Command,
}

/// The definition of every command and option, from which help and completions are made.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs one command line, whose first argument is the program's name, and returns the exit code:
/// 0 for success, 1 for failure, 2 for a usage error.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    run_with_engines(arguments, None)
}

/// Like [`run`], with `engines` for `--scheduler` and `--runner`.
pub fn run_with_engines(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    engines: Option<Arc<dyn Engines>>,
) -> u8 {
    let (arguments, mut definition) = (cluster::separate_pipeline_options(arguments), command());
    let parsed = definition.try_get_matches_from_mut(&arguments).and_then(|matches| {
        let cli = Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut definition))?;
        Ok((cli, matches))
    });
    match parsed {
        Ok((Cli { context, command }, matches)) => {
            let context = context::Context { engines, ..context };
            if !matches!(command, commands::Command::Serve(_)) {
                retain_freed_memory();
            }
            let checked = credentials::check_arguments(&definition, &matches);
            let result = checked.and_then(|()| command.run(&context));
            for notice in context.api.list_upgrade_notices() {
                console::print_stderr(format_args!("note: {notice}"));
            }
            result.map_or_else(error::report_error, |()| 0)
        }
        Err(usage_or_help) => {
            let usage_or_help = credentials::redact_usage_error(usage_or_help, &arguments);
            // A failure to print cannot be reported.
            let _ = usage_or_help.print();
            if usage_or_help.use_stderr() { error::EXIT_USAGE } else { 0 }
        }
    }
}

/// An import frees and allocates hundreds of megabytes in each phase, and having the kernel zero
/// them again took 7% of its time. The server's memory limit needs freed memory to be returned.
fn retain_freed_memory() {
    const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 10_000;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLISECONDS);
}
