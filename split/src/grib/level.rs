//! The level of a GRIB 2 field, in the units that ecCodes reports.

use super::definitions::MISSING;
use super::header::HeaderReader;

const ISOBARIC: i64 = 100;
const POTENTIAL_VORTICITY: i64 = 109;
const NO_SURFACE: i64 = 255;

/// The keys of a fixed surface: type, scale factor and scaled value.
type SurfaceKeys = [&'static str; 3];

const FIRST_SURFACE: SurfaceKeys =
    ["typeOfFirstFixedSurface", "scaleFactorOfFirstFixedSurface", "scaledValueOfFirstFixedSurface"];
const SECOND_SURFACE: SurfaceKeys = [
    "typeOfSecondFixedSurface",
    "scaleFactorOfSecondFixedSurface",
    "scaledValueOfSecondFixedSurface",
];

pub(super) fn get_top(header: &HeaderReader) -> Option<i64> {
    Some(decode_level(header, FIRST_SURFACE)?.0)
}

pub(super) fn get_bottom(header: &HeaderReader) -> Option<i64> {
    let is_layer = header.get(SECOND_SURFACE[0])? != NO_SURFACE;
    Some(decode_level(header, if is_layer { SECOND_SURFACE } else { FIRST_SURFACE })?.0)
}

/// For snow, soil, ice and ocean layers, `level` is the bottom level.
pub(super) fn uses_bottom_level(header: &HeaderReader) -> bool {
    let first = header.get(FIRST_SURFACE[0]);
    matches!(first, Some(114 | 151 | 152 | 168)) && header.get(SECOND_SURFACE[0]) == first
}

/// Pressure levels are in hPa, or in Pa if below 1 hPa.
pub(super) fn is_in_pascals(header: &HeaderReader) -> bool {
    decode_level(header, FIRST_SURFACE).is_some_and(|(_, is_in_pascals)| is_in_pascals)
}

fn decode_level(header: &HeaderReader, surface: SurfaceKeys) -> Option<(i64, bool)> {
    let (surface_type, scale_factor, scaled_value) =
        (header.get(surface[0])?, header.get(surface[1])?, header.get(surface[2])?);
    if scaled_value == MISSING {
        return Some((0, false));
    }
    let is_tigge = matches!(header.get("productionStatusOfProcessedData"), Some(4 | 5));
    let exponent = match surface_type {
        _ if scale_factor == MISSING => 0,
        POTENTIAL_VORTICITY => scale_factor - if is_tigge { 6 } else { 9 },
        _ => scale_factor,
    };
    let power = 10_f64.powi(exponent.abs() as i32);
    let value =
        if exponent < 0 { scaled_value as f64 * power } else { scaled_value as f64 / power };
    let is_in_pascals = surface_type == ISOBARIC
        && value < 100.0
        && scale_factor != MISSING
        && (scaled_value != 0 || scale_factor == 0);
    let level =
        if surface_type == ISOBARIC && !is_in_pascals { value / 100.0 } else { value + 0.5 };
    Some((level as i64, is_in_pascals))
}
