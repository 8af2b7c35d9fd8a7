//! Scans and rankings of a table, through the day trees or the station index, and table renames.

mod by_key;
mod renames;
mod scan;

mod top;

pub use self::by_key::{KeyPart, KeyRows};
pub use self::renames::Rename;
pub(crate) use self::renames::TableIdentities;
pub use self::scan::{Part, Parts, Scan};

pub use self::top::Ranking;
