//! `daybook update`.

use daybook_api::Result;
use daybook_api::import::UpdateRequest;
use daybook_importers::download::Address;

use super::import::RunArgs;
use super::import::download::{TransferArgs, run_download};
use crate::arguments::create_archive_parser;
use crate::cluster::ClusterArgs;
use crate::context::Context;

/// Fetch what is new or changed in the archives that were downloaded
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook update
  daybook update --to 2024
  daybook update ghcnh --source https://noaa-ghcnh-pds.s3.amazonaws.com/hourly")]
pub struct Args {
    /// Only this archive
    #[arg(value_parser = create_archive_parser())]
    archive: Option<String>,
    /// The archive's new URL, which is saved
    #[arg(long, value_name = "URL")]
    source: Option<Address>,
    /// Stop at this year, and extend a download that ended before it
    #[arg(long, value_name = "YEAR", value_parser = clap::value_parser!(i32).range(1700..=9998))]
    to: Option<i32>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    transfers: TransferArgs,
    #[command(flatten)]
    workers: ClusterArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let mut session = context.open()?;
    session.context.engine = args.workers.dask.connect(context)?;
    let request = UpdateRequest {
        archive: args.archive,
        source: args.source,
        to: args.to,
        full: args.transfers.full,
        connections: args.transfers.connections.map(usize::from),
        shared: args.workers.shared,
        options: args.run.into(),
    };
    run_download(context, || session.update(request))
}
