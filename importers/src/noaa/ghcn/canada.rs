//! The ids and gust units that Canada's stations had before GHCN-Daily 3.35.

use super::Element;
use super::observation::{MISSING, Observation};
use crate::noaa::stations::StationId;

/// The source flag of Environment Canada.
const SOURCE_FLAG: char = 'C';

/// Whether `element` is the speed or the direction of the peak gust.
pub(crate) fn is_gust(element: Element) -> bool {
    matches!(element.as_str(), "WSFG" | "WDFG")
}

/// Converts the `value` of a station's former id to GHCN-Daily's documented unit. Returns `None`
/// for a gust that was not reported.
pub(crate) fn convert_former_value(
    element: Element,
    sflag: Option<char>,
    value: i32,
) -> Option<i32> {
    Some(match element.as_str() {
        _ if sflag != Some(SOURCE_FLAG) => value,
        "WSFG" | "WDFG" if value == 0 => return None,
        // From tenths of km/h to tenths of m/s.
        "WSFG" => (f64::from(value) / 3.6).round() as i32,
        // From tens of degrees.
        "WDFG" if (1..=36).contains(&value) => value * 10,
        _ => value,
    })
}

/// `observation` as version 3.35 has it, with [`MISSING`] for a gust that was not reported.
#[inline(never)]
pub(crate) fn normalize_observation(observation: Observation) -> Observation {
    let Observation { station, element, value, flags, .. } = observation;
    let is_former = station.has_prefix(StationId::FORMER_PREFIX);
    let is_converted = (is_former || value == 0) && value != MISSING;
    let value = match is_converted && is_gust(element) {
        true => convert_former_value(element, flags.sflag(), value).unwrap_or(MISSING),
        false => value,
    };
    Observation { station: station.to_current(), value, ..observation }
}
