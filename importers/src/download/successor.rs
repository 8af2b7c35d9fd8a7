//! The GHCNh download that continues ISD.

use std::collections::{BTreeMap, BTreeSet};

use daybook_store::{KeyFilter, Snapshot};

use super::{Result, Successor, Years};
use crate::noaa::stations::StationId;
use crate::noaa::stations::metadata::MetadataSource;
use crate::noaa::tables::{STATION_DETAILS, is_noaa_reference};

const MAX_LISTED_IDS: usize = 20;
const NO_WBAN: &str = "99999";
/// The prefixes of the USAF numbers that the United States assigns within its states.
const US_PREFIXES: [&str; 4] = ["70", "72", "74", "A"];

/// The successor of the ISD `stations`, from the year `first` on.
pub(super) fn build_successor(
    first: i32,
    stations: &[StationId],
    head: Option<&Snapshot>,
) -> Successor {
    let stations = if stations.len() <= MAX_LISTED_IDS { stations } else { &[] };
    let countries = head.and_then(|head| read_countries(head, stations).ok()).unwrap_or_default();
    let derive_id = |id: &StationId| {
        let (usaf, wban) = id.as_str().split_at(6);
        let is_in_states = US_PREFIXES.iter().any(|prefix| usaf.starts_with(prefix));
        let country =
            countries.get(id.as_str()).map(String::as_str).or(is_in_states.then_some("US"))?;
        (wban != NO_WBAN).then(|| format!("{country}W000{wban}"))
    };
    let ids: Option<BTreeSet<String>> = stations.iter().map(derive_id).collect();
    Successor { years: Years { first, last: None }, stations: ids.into_iter().flatten().collect() }
}

/// The prefix of each station's GHCNh id, from ISD's list. Reports name territories as `US`.
fn read_countries(head: &Snapshot, stations: &[StationId]) -> Result<BTreeMap<String, String>> {
    let mut countries = BTreeMap::new();
    let Some(table) = head.find_table(STATION_DETAILS).filter(is_noaa_reference) else {
        return Ok(countries);
    };
    let keys = KeyFilter::of(stations.iter().map(StationId::as_str));
    let (country, state) = (table.schema().column("country")?, table.schema().column("state")?);
    for row in table.reference_partition().rows(&keys)?.to_values() {
        let prefix = match (row[country].text(), row[state].text()) {
            _ if row[1].text() != Some(MetadataSource::List.label()) => None,
            (Some("US"), Some("PR")) => Some("RQ"),
            (Some("US"), Some("VI")) => Some("VQ"),
            // GHCNh gives the American stations in these countries the prefix of the United States.
            (Some("AA" | "GJ" | "IO" | "NN" | "UC"), _) => Some("US"),
            (country, _) => country,
        };
        countries.extend(row[0].text().map(String::from).zip(prefix.map(String::from)));
    }
    Ok(countries)
}
