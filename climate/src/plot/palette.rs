//! Plot colors.

use plotters::style::RGBColor;

use super::marks::{ColorScale, Mark};
use crate::sample::Variable;

/// Colors that are distinguishable under the common types of color blindness.
pub(crate) const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    SKY_BLUE,
    RGBColor(40, 40, 40),
    RGBColor(150, 150, 150),
];
pub(crate) const SKY_BLUE: RGBColor = RGBColor(86, 180, 233);
pub(crate) const TEXT_COLOR: RGBColor = RGBColor(34, 34, 34);
pub(crate) const PALE_BLUE: RGBColor = RGBColor(176, 196, 212);
pub(crate) const MAX_STATIONS: usize = PALETTE.len();

/// Diverging color scales, from the most negative value to the most positive. Both are safe for
/// red-green color blindness.
const COLD_TO_WARM: ColorScale =
    &["#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#fddbc7", "#f4a582", "#d6604d", "#b2182b"];
const DRY_TO_WET: ColorScale =
    &["#8c510a", "#bf812d", "#dfc27d", "#f6e8c3", "#c7eae5", "#80cdc1", "#35978f", "#01665e"];

/// Returns brown to green for amounts such as precipitation, and otherwise blue to red.
pub(crate) fn choose_color_scale(variable: &Variable) -> ColorScale {
    if variable.is_amount() { DRY_TO_WET } else { COLD_TO_WARM }
}

/// Returns red for daily maxima and blue otherwise. If `marks` already use that color, returns the
/// first unused one.
pub(crate) fn choose_color(variable: &Variable, marks: &[Mark]) -> RGBColor {
    let preferred = PALETTE[usize::from(variable.title.starts_with("Daily maximum"))];
    let is_unused = |color: &RGBColor| marks.iter().all(|mark| mark.color != *color);
    [preferred].into_iter().chain(PALETTE).find(is_unused).unwrap_or(TEXT_COLOR)
}
