//! Derives a report's cloud cover from its total or its layers.

use super::Reading;

/// The cover in oktas for one of NOAA's coverage codes. An obscured sky counts as overcast, and a
/// partly obscured one has no value.
#[inline]
pub(crate) fn decode_cover(code: u32) -> Option<i32> {
    match code {
        0..=8 => Some(code as i32),
        11..=13 => Some(4),
        14..=16 => Some(7),
        9 | 17..=19 => Some(8),
        _ => None,
    }
}

/// Combines the layers so far with one more. Layers overlap, so they are never added, and a flagged
/// layer may be the largest.
#[inline]
pub(crate) fn merge_layers(layers: Reading, layer: Reading) -> Reading {
    match (layers, layer) {
        (Reading::Flagged, _) | (_, Reading::Flagged) => Reading::Flagged,
        (Reading::Value(a), Reading::Value(b)) => Reading::Value(a.max(b)),
        (Reading::Value(_), _) => layers,
        _ => layer,
    }
}

/// Whether a report's cover is its `total`, and not its largest layer.
#[inline]
pub(crate) fn prefers_total(total: Reading, layers: Reading) -> bool {
    matches!(total, Reading::Value(_)) || !matches!(layers, Reading::Value(_) | Reading::Flagged)
}
