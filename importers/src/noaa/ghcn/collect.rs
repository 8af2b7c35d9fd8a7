//! The twelve-byte record in which observations are sorted by element and day.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::observation::VALUES;
use super::{Element, Flags, Observation};
use crate::ingest::external_sort::{Record, SortedRecords};
use crate::ingest::input::LineIndex;

/// The fields of [`Packed::bits`], from the low end.
const DAY_BITS: u32 = 5;
const VALUE_BITS: u32 = 17;
pub(crate) const FLAGS_BITS: u32 = 20;
pub(crate) const STATION_BITS: u32 = 64 - FLAGS_BITS - VALUE_BITS - DAY_BITS;

/// An observation in the external sort.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Packed {
    bits: u64,
    /// The line's serial number, for the error message if another line conflicts with it.
    pub(crate) line: u32,
}

impl Packed {
    #[inline]
    pub(crate) fn new(station: u32, flags: u32, observation: &Observation, line: u32) -> Packed {
        let numbers = u64::from(station) << FLAGS_BITS | u64::from(flags);
        let value = (observation.value - VALUES.start()) as u64;
        let day = (observation.day.number() & (Packed::WINDOW_DAYS - 1)) as u64;
        Packed { bits: (numbers << VALUE_BITS | value) << DAY_BITS | day, line }
    }

    /// The station's interned number, or its rank once the day is sorted.
    #[inline]
    pub(crate) fn station(self) -> u32 {
        (self.bits >> (64 - STATION_BITS)) as u32
    }

    #[inline]
    pub(crate) fn with_station(self, station: u32) -> Packed {
        let others = self.bits << STATION_BITS >> STATION_BITS;
        Packed { bits: u64::from(station) << (64 - STATION_BITS) | others, ..self }
    }

    /// An index into [`Collected::flags`].
    #[inline]
    pub(crate) fn flags(self) -> usize {
        (self.bits >> (VALUE_BITS + DAY_BITS)) as usize & ((1 << FLAGS_BITS) - 1)
    }

    #[inline]
    pub(crate) fn value(self) -> i32 {
        ((self.bits >> DAY_BITS) as i32 & ((1 << VALUE_BITS) - 1)) + VALUES.start()
    }
}

impl Record for Packed {
    const WINDOW_DAYS: i32 = 1 << DAY_BITS;

    #[inline]
    fn day_in_window(&self) -> usize {
        self.bits as usize & ((1 << DAY_BITS) - 1)
    }
}

/// All observations of an import.
pub(crate) struct Collected {
    pub(crate) observations: BTreeMap<Element, SortedRecords<Packed>>,
    /// Each distinct set of flags.
    pub(crate) flags: Vec<Flags>,
    pub countries: BTreeMap<String, String>,
    pub(crate) lines: Arc<LineIndex>,
}
