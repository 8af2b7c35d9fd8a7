//! A station as the filters see it.

use super::identifiers::{Identifier, iter_identifiers};

/// A station from a repository or the catalog. `extra` contains the source-specific fields.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate<'a, T> {
    pub id: &'a str,
    pub name: Option<&'a str>,
    pub country: Option<&'a str>,
    pub state: Option<&'a str>,
    pub position: Option<(f64, f64)>,
    pub elevation: Option<f64>,
    pub icao: Option<[u8; 4]>,
    pub wmo: Option<u32>,
    pub distance_km: f64,
    pub extra: T,
}

impl<T> Candidate<'_, T> {
    pub fn iter_identifiers(&self) -> impl Iterator<Item = Identifier> + use<T> {
        iter_identifiers(self.id, self.icao, self.wmo)
    }

    pub fn has_identifier(&self, identifier: Identifier) -> bool {
        self.iter_identifiers().any(|own| own == identifier)
    }
}
