use std::net::IpAddr;

use daybook_api::Result;
use daybook_api::parameters::ByteSize;
use daybook_server::{Server, ServerOptions};

use crate::arguments::parse_list_item;
use crate::console::{print_stderr, print_warnings};
use crate::context::Context;

/// Serve the repository read-only: pages for a browser, an HTTP API, and clone and pull
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook serve
  daybook -C https://example.org/ghcn serve --port 0
  daybook serve --allow-host data.example.org --timeout 300")]
pub struct Args {
    /// The address to listen on; any but loopback lets other machines read the repository
    #[arg(long, value_name = "ADDRESS", default_value_t = ServerOptions::default().bind)]
    bind: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = ServerOptions::default().port)]
    port: u16,
    /// Also accept requests for these host names, besides localhost and IP addresses
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = parse_list_item)]
    allow_host: Vec<String>,
    /// The time that one request may take, including its download
    #[arg(long, value_name = "SECONDS", help_heading = "Limits")]
    #[arg(default_value_t = ServerOptions::default().timeout)]
    timeout: f64,
    /// The memory that one request may use [default: 1GiB, or 64MiB a core if that is more]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    memory: Option<ByteSize>,
    /// The number of requests that run at once; at most half of them are SQL
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = ServerOptions::default().concurrency)]
    concurrency: usize,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { bind, port, allow_host, timeout, memory, concurrency } = args;
    let options = ServerOptions { bind, port, allow_host, timeout, memory, concurrency };
    let session = context.open()?;
    let server = Server::start(session.repository(), &options)?;
    let location = session.repository().location();
    print_stderr(format_args!("Serving {location} at {}", server.url()));
    print_warnings(server.get_exposure_warning().as_slice());
    print_stderr("Press Ctrl-C to stop");
    server.wait()
}
