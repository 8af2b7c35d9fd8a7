//! The prolly tree that contains rows, timelines and days.
//!
//! A [`Tree`] reads the nodes of one layout. [`edit`] makes new trees in memory, as dirty nodes,
//! which a [`PackWriter`] then stores.

mod compare;
mod edit;
mod load;
mod writer;

pub use self::edit::Counts;
pub(crate) use self::load::{Leaves, Tree};
pub(crate) use self::writer::{MODEL_DAYS, MODEL_MEMORY, PackWriter};
