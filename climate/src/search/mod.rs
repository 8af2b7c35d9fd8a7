//! Finds stations by name, code, region, distance and coverage.
//!
//! [`search_repository`] runs a [`StationQuery`] on a repository and computes coverage from its
//! rows. [`search_catalog`] runs it on NOAA's station lists and needs no repository.

mod candidate;
mod catalog;
mod center;
mod coverage;
mod identifiers;
mod name;
mod position;
mod query;
mod repository;
mod result_builder;
mod site;
mod successor;

pub use self::catalog::search_catalog;
pub use self::center::Center;
pub use self::position::Position;
pub use self::query::{SearchResult, StationQuery};
pub use self::repository::search_repository;
pub(crate) use self::site::find_site_ids;
