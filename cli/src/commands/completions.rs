use clap_complete::Shell;
use daybook_api::Result;

use crate::console::print_stdout;
use crate::context::Context;

/// Print a script that completes commands and options in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(daybook completions bash)
  daybook completions fish > ~/.config/fish/completions/daybook.fish")]
pub struct Args {
    /// The shell to write the script for
    shell: Shell,
}

pub fn run(args: Args, _: &Context) -> Result<()> {
    // Generating directly to stdout would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::command(), "daybook", &mut script);
    print_stdout(String::from_utf8_lossy(&script).trim_end().replace('\t', "    "))
}
