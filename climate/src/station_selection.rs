//! Selects stations by id or by distance.

use daybook_importers::stations::STATIONS;
use daybook_results::read::Selection;
use daybook_store::{KeyFilter, Snapshot, Table};

use crate::search::Position;
use crate::stations::ReferenceRows;
use crate::{Error, Result};

/// The stations that a ranking considers. The default is all.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct StationSelection {
    /// Station ids. Empty selects all stations.
    pub ids: Vec<String>,
    /// A center and a radius in kilometres. It needs a repository's `stations` table.
    #[serde(skip)]
    pub circle: Option<(Position, f64)>,
}

impl StationSelection {
    /// Fails on an unknown id, and if no station is within the circle.
    pub(crate) fn to_key_filter(&self, snapshot: &Snapshot, table: &Table) -> Result<KeyFilter> {
        let selection = Selection { stations: self.ids.clone(), ..Selection::default() };
        selection.check_stations(&[(snapshot, table)])?;
        let keys = selection.to_key_filter(table.schema())?;
        let Some((center, radius_km)) = self.circle else { return Ok(keys) };
        let rows =
            ReferenceRows::read(snapshot, STATIONS, KeyFilter::all(), ["latitude", "longitude"])?;
        let ids = Vec::from_iter(rows.iter_rows().filter_map(|(id, [latitude, longitude])| {
            let position = latitude.as_number().zip(longitude.as_number())?;
            (center.distance_km_to(position) <= radius_km).then_some(id)
        }));
        if ids.is_empty() {
            return Err(Error::NoStationNearby { center: center.to_string(), radius_km });
        }
        Ok(keys.intersect(&KeyFilter::of(ids)))
    }

    /// Describes it as a phrase that follows a noun, with a leading space. Empty for all stations.
    pub(crate) fn describe(&self) -> String {
        let mut phrase = match &self.ids[..] {
            [] => String::new(),
            [id] => format!(" at {id}"),
            ids => format!(" at {} selected stations", ids.len()),
        };
        phrase
            .extend(self.circle.map(|(center, radius)| format!(" within {radius} km of {center}")));
        phrase
    }
}
