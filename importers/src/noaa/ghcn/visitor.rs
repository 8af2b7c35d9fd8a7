//! The consumer of parsed observations, and the per-thread parser state.

use super::canonical::CanonicalParser;
use super::observation::MISSING;
use super::{Lists, Observation, canada};
use crate::Result;
use crate::ingest::csv::Cells;

/// Receives one thread's observations, in no particular order.
pub trait Visitor: Send {
    /// Called before each block of lines. `file_number` identifies its file within the scan.
    fn begin_block(&mut self, _file_number: u32) {}

    /// Receives an observation. [`LineIndex`](crate::input::LineIndex) resolves `line` to a location.
    fn observe(&mut self, observation: &Observation, line: u64);

    /// Receives a row of the long format that has no value. Its `value` is -9999.
    fn observe_missing(&mut self, _observation: &Observation) {}

    /// Called after each block of lines. An error ends the scan.
    fn end_block(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Worker<V> {
    pub visitor: V,
    pub lists: Lists,
    pub cells: Cells,
    pub parser: CanonicalParser,
    pub observations: u64,
    pub missing: u64,
}

impl<V: Visitor> Worker<V> {
    #[inline(always)]
    pub fn add(&mut self, observation: &Observation, line: u64) {
        let mut observation = *observation;
        if observation.station.has_prefix("CA") {
            observation = canada::normalize_observation(observation);
        }
        if observation.value == MISSING {
            self.missing += 1;
            self.visitor.observe_missing(&observation);
        } else {
            self.observations += 1;
            self.visitor.observe(&observation, line);
        }
    }
}
