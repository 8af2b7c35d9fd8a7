//! Corrections: overrides that apply on top of the source rows, and survive changes to them.
//!
//! A table stores its corrected rows, so corrections add no cost to reads. The `corrections` table
//! ([`stored`]) has the source version of each such row, and the overrides. Every edit splits a
//! partition into these two [`Layers`], changes either, and recombines them.

mod adjust;
mod blame;
mod chain;
mod conflict;
mod correction;
#[cfg(test)]
mod format_1_tests;
mod layers;
mod origin;
mod shadowed;
mod stored;
mod table;

pub use self::adjust::{Adjustment, Ratio};
pub use self::blame::Version;
pub(crate) use self::chain::{OnStale, Rebased, SourceRow};
pub(crate) use self::correction::Corrections;
pub use self::correction::{Correction, Method, Override, OverrideAction};
pub(crate) use self::layers::Layers;
pub use self::origin::CorrectionOrigin;
pub use self::shadowed::ShadowedChange;
pub(crate) use self::stored::{CorrectionRows, Entry, KEY_LEN, SCHEMA, encode_entry};
pub(crate) use self::table::{CorrectionTable, OriginRecord, exclude_keys};
