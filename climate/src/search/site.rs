//! Finds the station ids under which one site has reported.

use std::cmp::Reverse;

use daybook_store::Snapshot;

use super::identifiers::MAX_SITE_DISTANCE_KM;
use super::position::haversine_km;
use super::repository::StationRows;
use crate::Result;

/// For each of `ids`, the ids of its site: itself, then the others by their last report, latest
/// first. They are within [`MAX_SITE_DISTANCE_KM`] of it, and linked to it by shared identifiers.
pub(crate) fn find_site_ids(snapshot: &Snapshot, ids: &[String]) -> Result<Vec<Vec<String>>> {
    let rows = StationRows::read(snapshot)?;
    let stations = Vec::from_iter(rows.iter_candidates());
    let find_site = |id: &String| {
        let Ok(index) = stations.binary_search_by_key(&id.as_str(), |station| station.id) else {
            return vec![id.clone()];
        };
        let mut members = vec![stations[index]];
        let is_near = |position| {
            let distance_km = stations[index].position.map(|own| haversine_km(own, position));
            distance_km.is_some_and(|km| km <= MAX_SITE_DISTANCE_KM)
        };
        let nearby = stations.iter().filter(|it| it.id != id && it.position.is_some_and(is_near));
        let mut nearby = Vec::from_iter(nearby.copied());
        while let Some(linked) = nearby.iter().position(|station| {
            let mut identifiers = members.iter().flat_map(|member| member.iter_identifiers());
            identifiers.any(|identifier| station.has_identifier(identifier))
        }) {
            members.push(nearby.swap_remove(linked));
        }
        members[1..].sort_by_key(|member| (Reverse(member.extra.last_report), member.id));
        members.iter().map(|member| member.id.to_owned()).collect()
    };
    Ok(ids.iter().map(find_site).collect())
}
