//! Finds the GHCNh successor of an ISD station. NOAA publishes no mapping between them.

use daybook_importers::Source;
use daybook_importers::catalog::CatalogEntry;
use rustc_hash::FxHashMap;

use super::identifiers::{Identifier, MAX_SITE_DISTANCE_KM, iter_identifiers};
use super::position::haversine_km;

/// GHCNh stations, indexed by identifier.
pub(super) struct SuccessorIndex<'a>(FxHashMap<Identifier, Vec<&'a CatalogEntry>>);

impl<'a> SuccessorIndex<'a> {
    pub fn from_catalog(stations: &'a [CatalogEntry]) -> Self {
        let mut by_identifier = FxHashMap::<_, Vec<_>>::default();
        for catalog_entry in
            stations.iter().filter(|catalog_entry| catalog_entry.source == Source::Ghcnh)
        {
            for identifier in iter_entry_identifiers(catalog_entry) {
                by_identifier.entry(identifier).or_default().push(catalog_entry);
            }
        }
        Self(by_identifier)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the nearest station that shares the most reliable identifier, and its distance in
    /// km.
    pub fn find_successor(&self, catalog_entry: &CatalogEntry) -> Option<(&'a CatalogEntry, f64)> {
        let position =
            catalog_entry.details.position.filter(|_| catalog_entry.source == Source::Isd)?;
        iter_entry_identifiers(catalog_entry).find_map(|identifier| {
            let candidates = self.0.get(&identifier)?.iter();
            candidates
                .filter_map(|&other| Some((other, haversine_km(position, other.details.position?))))
                .filter(|&(_, km)| km <= MAX_SITE_DISTANCE_KM)
                .min_by(|a, b| a.1.total_cmp(&b.1))
        })
    }
}

fn iter_entry_identifiers(entry: &CatalogEntry) -> impl Iterator<Item = Identifier> {
    iter_identifiers(entry.station.as_str(), entry.details.icao, entry.details.wmo)
}
