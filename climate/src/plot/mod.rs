//! Publication-quality figures, as SVG or PNG.
//!
//! A [`Figure`] consists of panels of marks that share an x axis. Plotters draws it as SVG, and
//! resvg rasterizes that SVG to PNG, so both formats look the same.

mod axis;
mod draw;
mod export;
mod figure;
mod marks;
mod palette;
mod png;

use daybook_store::{KeyFilter, Snapshot};

pub(crate) use self::axis::{Axis, format_number, round_up_step};
pub use self::export::ImageFormat;
pub use self::figure::Figure;
pub(crate) use self::figure::Panel;
pub(crate) use self::marks::{Mark, MarkType, get_scale_color};
pub(crate) use self::palette::{
    MAX_STATIONS, PALE_BLUE, PALETTE, SKY_BLUE, TEXT_COLOR, choose_color, choose_color_scale,
};
use crate::{Error, Result, stations};

pub(crate) fn check_count(item_name: &str, count: usize, max_count: usize) -> Result<()> {
    if count <= max_count {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "a plot supports at most {max_count} {item_name}, not {count}"
    )))
}

/// Returns `NAME (ID)` for each station, or the id if the station has no name. A regional mean
/// has one label.
pub(crate) fn get_station_labels<'a>(
    snapshot: &Snapshot,
    ids: impl Iterator<Item = &'a String> + Clone,
    is_regional: bool,
) -> Result<Vec<String>> {
    if is_regional {
        return Ok(vec!["Regional mean".to_owned()]);
    }
    let details = stations::read_details(snapshot, KeyFilter::of(ids.clone().map(String::as_str)))?;
    let format_label = |id: &String| match details.get(id).and_then(|details| details.name.as_ref())
    {
        Some(name) => format!("{name} ({id})"),
        None => id.clone(),
    };
    Ok(ids.map(format_label).collect())
}
