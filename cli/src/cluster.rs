//! The options that run a command's tasks on a cluster.

use std::ffi::OsString;
use std::sync::Arc;

use daybook_api::{Error, Result};
use daybook_cluster::Engine;

use crate::context::Context;
use crate::engines::Engines;

/// Returns the host's engines, or an error that `option` needs the Python package's `extra`.
fn get_engines<'a>(context: &'a Context, option: &str, extra: &str) -> Result<&'a dyn Engines> {
    context.engines.as_deref().ok_or_else(|| {
        Error::other(format!(
            "{option} needs the `daybook` command of the Python package, and this is the plain \
             Rust program. In Daybook's source directory, run: pip install '.[{extra}]'"
        ))
    })
}

/// `--scheduler`.
#[derive(clap::Args)]
#[command(next_help_heading = "On a cluster")]
pub(crate) struct DaskArgs {
    /// Run on the workers of this Dask scheduler, such as tcp://head:8786
    #[arg(long, value_name = "ADDRESS")]
    pub scheduler: Option<String>,
}

impl DaskArgs {
    pub fn connect(&self, context: &Context) -> Result<Option<Arc<dyn Engine>>> {
        let connect =
            |address| Ok(get_engines(context, "--scheduler", "dask")?.connect_dask(address)?);
        self.scheduler.as_deref().map(connect).transpose()
    }
}

/// `--scheduler` and `--shared`.
#[derive(clap::Args)]
pub(crate) struct ClusterArgs {
    #[command(flatten)]
    pub dask: DaskArgs,
    /// A directory or bucket that all workers can write to [default: the repository's directory]
    #[arg(long, value_name = "DIR|URL", requires = "scheduler", help_heading = "On a cluster")]
    pub shared: Option<String>,
}

/// `--runner`, and the options that go with it.
#[derive(clap::Args)]
#[command(next_help_heading = "On a cluster")]
pub(crate) struct BeamArgs {
    /// Run on this Apache Beam runner; unknown options are passed to Beam
    #[arg(long, value_name = "NAME", conflicts_with = "scheduler")]
    runner: Option<String>,
    #[arg(last = true, hide = true, requires = "runner")]
    pipeline_options: Vec<String>,
}

impl BeamArgs {
    pub fn connect(&self, context: &Context) -> Result<Option<Arc<dyn Engine>>> {
        let connect = |runner| {
            Ok(get_engines(context, "--runner", "beam")?
                .create_beam(runner, &self.pipeline_options)?)
        };
        self.runner.as_deref().map(connect).transpose()
    }
}

/// In a `split` with `--runner`, moves the long options that Daybook does not know, with their
/// values, behind a `--`. So Beam's and Daybook's may come in any order, as in weather-sp.
pub fn separate_pipeline_options(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Vec<OsString> {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let get_long_name = |argument: &OsString| {
        Some(argument.to_str()?.strip_prefix("--")?.split('=').next()?.to_owned())
    };
    let has_runner =
        arguments.iter().any(|argument| get_long_name(argument).as_deref() == Some("runner"));
    let start = arguments.iter().position(|argument| argument == "split").filter(|_| has_runner);
    let Some(start) = start else { return arguments };
    let program = crate::command();
    let known = program.find_subcommand("split").into_iter().flat_map(clap::Command::get_arguments);
    let known: Vec<&str> = known.filter_map(clap::Arg::get_long).chain(["help"]).collect();

    let (mut own_arguments, mut beam_arguments) =
        (arguments[..=start].to_vec(), vec![OsString::from("--")]);
    let (mut rest, mut is_for_beam) = (arguments[start + 1..].iter().cloned(), false);
    for argument in rest.by_ref().take_while(|argument| argument != "--") {
        is_for_beam = match get_long_name(&argument) {
            Some(name) => !known.contains(&name.as_str()),
            // A negative number is a value.
            None => is_for_beam && !matches!(argument.as_encoded_bytes(), [b'-', b'A'..=b'z', ..]),
        };
        if is_for_beam { &mut beam_arguments } else { &mut own_arguments }.push(argument);
    }
    own_arguments.into_iter().chain(beam_arguments).chain(rest).collect()
}
