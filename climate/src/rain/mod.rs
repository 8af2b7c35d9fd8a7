//! The rainiest days, from a repository ([`query_repository`]) or directly from files
//! ([`scan_files`], [`scan_files_on_cluster`]).

mod aggregate;
mod cluster;
mod decades;
mod files;
mod page;
mod report;
mod repository;
mod scan;

pub use self::cluster::{TASK, scan_files_on_cluster};
pub use self::decades::CountryDecade;
pub use self::report::{RainQuery, RainReport, RainStatistics, RowCounts, SELECTION_RULE};
pub use self::repository::query_repository;
pub use self::scan::scan_files;
