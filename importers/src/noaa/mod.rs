//! The middle layer: NOAA's file formats, tables and stations.
//!
//! `source` reads the files of an archive, which `format` identifies and `isd`, `ghcn` and `ghcnh`
//! parse. The result is a `staged` import, which `writer` and `station_tables` store. `import` runs
//! both steps, in this process or through `cluster`.

pub mod catalog;
pub(crate) mod cluster;
pub(crate) mod column_names;
pub(crate) mod format;
pub mod ghcn;
pub(crate) mod ghcnh;
pub mod hourly;
pub(crate) mod import;
mod isd;
pub(crate) mod reconcile;
pub(crate) mod renaming;
mod separators;
pub(crate) mod series_losses;
pub(crate) mod source;
mod spans;
pub(crate) mod staged;
mod station_tables;
pub mod stations;
pub(crate) mod tables;
pub(crate) mod undo;
mod writer;
