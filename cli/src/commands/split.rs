use daybook_api::split::{SplitInput, SplitRequest};
use daybook_api::summary::{format_count, format_number};
use daybook_api::{Error, Result};

use crate::cluster::{BeamArgs, DaskArgs};
use crate::console::{print_stderr, print_stdout};
use crate::context::Context;
use crate::error::format_term;
use crate::progress;

/// Split GRIB and NetCDF files by variable, without decoding them
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("output").required(true))]
#[command(after_help = format!("Examples:
  daybook split -i 'era5/2020/**' -o splits
  daybook split -i 'gs://weather/gfs/*.grib2' -o splits -w shortName=u/v,level=500
  daybook split -i 'era5/*.nc' --output-template 's3://mine/{{variable}}/{{0}}_{{level}}.nc'
  daybook split -i 'gs://weather/**' -o gs://mine --scheduler tcp://head:8786
  daybook split -i 'era5/**' -o splits --runner FnApiRunner --direct_num_workers 4

GRIB key values match ecCodes {}.", daybook_split::ECCODES_VERSION))]
pub struct Args {
    /// The files: a path, s3:// or gs:// URL with **, *, ? and [a-z]; quote it
    #[arg(short, long, value_name = "PATTERN")]
    input_pattern: String,
    /// Write under this directory, as STEM_VARIABLE.nc or STEM_LEVELTYPE_VARIABLE.grib
    #[arg(short, long, value_name = "DIR", group = "output")]
    output_dir: Option<String>,
    /// Output path: {0} is the input's stem, {1} its directory, {KEY} a key or dimension to split by
    #[arg(long, value_name = "TEMPLATE", group = "output")]
    output_template: Option<String>,
    /// The suffix after the stem in each name, such as _{shortName}_{level}
    #[arg(long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    formatting: Option<String>,
    /// Keep only these fields, such as shortName=u/v,level!=1000
    #[arg(short = 'w', long = "where", value_name = "FILTER")]
    filter: Option<String>,
    /// Rewrite outputs even if they are up to date
    #[arg(short, long)]
    force: bool,
    /// List each input and its output template, without opening any file
    #[arg(short, long)]
    dry_run: bool,
    #[command(flatten)]
    dask: DaskArgs,
    #[command(flatten)]
    beam: BeamArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args {
        input_pattern, output_dir, output_template, formatting, filter, force, dry_run, ..
    } = args;
    let request = SplitRequest {
        input_pattern,
        output_dir,
        output_template,
        formatting,
        filter,
        force,
        dry_run,
    };
    if dry_run {
        let inputs = context.api.split(request, |_, _| {})?;
        return inputs.iter().try_for_each(|input| {
            print_stdout(format_args!("{} -> {}", input.input, input.written[0]))
        });
    }
    let engine = args.dask.connect(context)?.or(args.beam.connect(context)?);
    let bar = progress::create_count_bar("Splitting", 0, "files");
    let inputs = context.with_engine(engine).api.split(request, move |input, input_count| {
        let warnings = input.warnings.iter().map(|text| ("warning", text.format(format_term)));
        for (label, text) in warnings.chain(input.error.clone().map(|text| ("error", text))) {
            bar.suspend(|| print_stderr(format_args!("{label}: {}: {text}", input.input)));
        }
        bar.set_length(input_count as u64);
        bar.inc(1);
    })?;
    let sum = |count: fn(&SplitInput) -> usize| inputs.iter().map(count).sum::<usize>() as u64;
    let failed_count = sum(|input| input.error.iter().len());
    if !inputs.is_empty() {
        print_stderr(format_args!(
            "Split {}: {} written, {} up to date",
            format_count(inputs.len() as u64 - failed_count, "input"),
            format_count(sum(|input| input.written.len()), "output"),
            format_number(sum(|input| input.kept.len()))
        ));
    }
    match failed_count {
        0 => Ok(()),
        count => Err(Error::other(format!("{} could not be split", format_count(count, "input")))),
    }
}
