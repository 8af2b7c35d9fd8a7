//! GHCN-Daily: observations in four formats, and the station and country lists.
//!
//! [`scan_ghcn`](crate::scan_ghcn) streams every [`Observation`] to a [`Visitor`] on all cores. An import is one such
//! visitor.

pub(crate) mod canada;
mod canonical;
mod collect;
pub(crate) mod dly;
pub(crate) mod lists;
pub(crate) mod long;
mod observation;
mod rows;
pub(crate) mod units;
mod visitor;
pub(crate) mod wide;

pub(crate) use self::collect::{Collected, FLAGS_BITS, Packed, STATION_BITS};
pub use self::lists::Lists;
pub(crate) use self::observation::MISSING;
pub use self::observation::{Flags, Observation};
pub(crate) use self::rows::write_countries;
pub use self::visitor::Visitor;
pub(crate) use self::visitor::Worker;
pub use super::tables::COUNTRIES;
pub use super::tables::daily::Element;
