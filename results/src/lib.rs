//! Daybook's query results, as Arrow streams.
//!
//! Every function of [`read`] returns [`Results`]: record batches that are produced lazily and in
//! parallel, with units and the revision as [`metadata`]. The command line, SQL and Python share
//! them. [`arrays`] converts the store's columns to Arrow arrays, for reads in other crates.
//!
//! A [`Writer`] serializes any such stream in one of the four [`Format`]s.

pub mod arrays;
mod error;
mod long_decimals;
pub mod metadata;
pub mod read;
mod stream;
mod write;

pub use error::{Error, Result};
pub use long_decimals::list_long_columns;
pub use stream::Results;
pub use write::{
    Format, ID_PREFIX_LENGTH, WriteStats, Writer, check_output_path, escape_control_characters,
    write_output_file,
};
