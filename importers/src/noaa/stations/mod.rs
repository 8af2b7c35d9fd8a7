//! Station ids and metadata, and the dictionary of an import's stations.
//!
//! A station's details come from its latest report, or else from NOAA's list. To make this
//! independent of the import order, the reference table `station_details` stores each source's
//! latest record, including listed stations without data. `stations` is derived from it.

mod dictionary;
mod errata;
mod id;
mod isd_id;
pub(crate) mod metadata;

pub(crate) use self::dictionary::{
    LocalStationStats, StationDictionary, StationManifest, StationRegistry,
};
pub use self::id::StationId;
pub use self::isd_id::ParsedIsdId;
pub(crate) use self::metadata::{DetailColumns, LATITUDE, RecentDetails};
pub use self::metadata::{Details, MetadataIndex};
pub use super::tables::{STATION_CODES, STATION_DETAILS, STATIONS};
