//! The bottom layer: archives, CSV, the external sort, the writer and the removal policy. It uses no
//! parser or table of NOAA.

pub(crate) mod calendar;
pub(crate) mod csv;
pub(crate) mod error;
pub(crate) mod external_sort;
pub mod input;
pub(crate) mod interner;
pub(crate) mod memo;
pub(crate) mod options;
pub(crate) mod progress;
pub(crate) mod removal;
pub(crate) mod schema;
pub(crate) mod spill;
pub(crate) mod summary;
pub(crate) mod writer;
