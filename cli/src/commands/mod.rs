//! The commands, in the order that `--help` lists them.

mod blame;
mod branch;
mod changes;
mod check;
mod checkout;
mod cite;
mod clone;
mod completions;
mod config;
mod correct;
mod corrections;
mod diff;
mod drop;
mod fetch;
mod gc;
mod history;
mod import;
mod init;
mod log;
mod merge;
mod normals;
mod pull;
mod push;
mod rainiest;
mod records;
mod reflog;
mod remote;
mod rename;
mod repair;
mod revert;
mod revisions;
mod rewind;
mod series;
mod serve;
mod show;
mod split;
#[cfg(feature = "sql")]
mod sql;
mod stations;
mod status;
mod switch;
mod tables;
mod tag;
mod top;
mod trend;
mod update;
mod variables;
mod verify;

use crate::context::Context;

macro_rules! define_commands {
    ($($(#[$attribute:meta])* $variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$attribute])* $variant($module::Args),)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> daybook_api::Result<()> {
                match self {
                    $($(#[$attribute])* Self::$variant(args) => $module::run(args, context),)*
                }
            }
        }
    };
}

define_commands! {
    Init => init,
    Import => import,
    Update => update,
    Status => status,
    Tables => tables,
    Rename => rename,
    Drop => drop,
    Log => log,
    Checkout => checkout,
    Show => show,
    Diff => diff,
    History => history,
    #[cfg(feature = "sql")]
    Sql => sql,
    Stations => stations,
    Top => top,
    Rainiest => rainiest,
    Series => series,
    Normals => normals,
    Trend => trend,
    Records => records,
    Variables => variables,
    Cite => cite,
    Check => check,
    Correct => correct,
    Corrections => corrections,
    Revisions => revisions,
    Reflog => reflog,
    Changes => changes,
    Blame => blame,
    Rewind => rewind,
    Revert => revert,
    Tag => tag,
    Config => config,
    Verify => verify,
    Repair => repair,
    Gc => gc,
    Serve => serve,
    Clone => clone,
    Fetch => fetch,
    Pull => pull,
    Push => push,
    Remote => remote,
    Branch => branch,
    Switch => switch,
    Merge => merge,
    Split => split,
    Completions => completions,
}
