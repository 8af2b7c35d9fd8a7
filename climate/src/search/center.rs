//! The point from which a station search measures distances.

use std::str::FromStr;

use super::candidate::Candidate;
use super::identifiers::Identifier;
use super::position::Position;
use crate::{Error, Result};

/// Stations with one code that are farther apart than this are different sites.
const MAX_CODE_SPREAD_KM: f64 = 50.0;

/// A position, or a station that has one.
#[derive(Debug, Clone, PartialEq)]
pub enum Center {
    /// Parses from `LAT,LON`.
    Position(Position),
    /// A station id, an ICAO code or a WMO number.
    Station(String),
}

impl FromStr for Center {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim();
        let is_id_character = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.len() >= 4 && name.chars().all(is_id_character) {
            return Ok(Center::Station(name.to_owned()));
        }
        text.parse().map(Center::Position)
    }
}

impl Center {
    /// Looks up a station among `stations`: by id, or else by code.
    pub(super) fn resolve<'a, T>(
        &self,
        stations: impl Iterator<Item = Candidate<'a, T>>,
    ) -> Result<Position> {
        let name = match self {
            Center::Position(position) => return Ok(*position),
            Center::Station(name) => name,
        };
        let (code, stations) = (Identifier::parse_code(name), Vec::from_iter(stations));
        let mut matches =
            Vec::from_iter(stations.iter().filter(|it| it.id.eq_ignore_ascii_case(name)));
        if let Some(code) = code.filter(|_| matches.is_empty()) {
            matches.extend(stations.iter().filter(|station| station.has_identifier(code)));
        }
        if matches.is_empty() {
            let ids = stations.iter().map(|station| station.id);
            return Err(daybook_store::Error::unknown("station or code", name, ids).into());
        }
        let mut positions = matches.iter().filter_map(|it| Some((it.id, it.position?)));
        let Some((id, (latitude, longitude))) = positions.next() else {
            return Err(Error::InvalidArgument(format!("station {name} has no position")));
        };
        let center = Position::new(latitude, longitude)?;
        match positions.find(|&(_, other)| center.distance_km_to(other) > MAX_CODE_SPREAD_KM) {
            None => Ok(center),
            Some((other_id, _)) => Err(Error::InvalidArgument(format!(
                "{name} is the code of {id} and of {other_id}, which are over \
                 {MAX_CODE_SPREAD_KM} km apart: give one of those ids"
            ))),
        }
    }
}
