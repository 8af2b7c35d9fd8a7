//! Searches a repository's stations.

use daybook_importers::stations::{STATION_CODES, STATIONS};
use daybook_store::{Column, Day, DayRange, KeyFilter, Kind, Snapshot, Table};

use super::candidate::Candidate;
use super::coverage::{self, Coverage, CoverageByStation};
use super::query::{SearchResult, StationQuery};
use super::result_builder::ResultBuilder;
use crate::Result;
use crate::stations::{self, ReferenceRows};

/// This many stations occupy one or two leaves per day, so scanning a subset of them is no faster.
const SINGLE_SCAN_MAX_STATIONS: usize = 1024;

const STATION_COLUMNS: [&str; 8] = [
    "name",
    "country",
    "state",
    "latitude",
    "longitude",
    "elevation",
    "first_report",
    "last_report",
];

#[derive(Clone, Copy, Default)]
pub(super) struct RepositoryFields {
    first_report: Option<Day>,
    pub last_report: Option<Day>,
    coverage: Coverage,
}

type RepositoryCandidate<'a> = Candidate<'a, RepositoryFields>;

/// Searches the table `stations`.
///
/// The columns are `station, name, country, state, latitude, longitude, elevation`; `distance_km`
/// if `query.near` is set; and `first_report, last_report`. If `query.has` is set, the last two are
/// replaced by `first_day, last_day, days, coverage` for that table.
pub fn search_repository(snapshot: &Snapshot, query: &StationQuery) -> Result<SearchResult> {
    query.check()?;
    let table = query.has.as_deref().map(|name| snapshot.table(name)).transpose()?;
    table.iter().try_for_each(coverage::check_table)?;
    let day_range = table
        .as_ref()
        .map(|table| {
            Ok::<_, crate::Error>(query.resolve_day_range(table.local_span()?.unwrap_or_default()))
        })
        .transpose()?;
    let countries = stations::read_countries(snapshot)?;
    let resolve_country = |text| stations::find_country(snapshot, &countries, text);
    let country = query.country.as_deref().map(resolve_country).transpose()?;

    let station_rows = StationRows::read(snapshot)?;
    let center = query.near.as_ref().map(|center| center.resolve(station_rows.iter_candidates()));
    let mut matches = query.filter_and_sort(
        country.as_ref(),
        center.transpose()?,
        station_rows.iter_candidates(),
    );
    let needs_details = [&query.name, &query.code, &query.state, &query.country]
        .iter()
        .any(|filter| filter.is_some())
        || query.near.is_some();
    let mut coverages = CoverageByStation::default();
    match table.as_ref().zip(day_range) {
        Some((table, day_range)) if needs_details => {
            matches = find_first_covered(&matches, table, day_range, query)?
        }
        Some((table, day_range)) => {
            let ids = Some(&query.stations).filter(|ids| !ids.is_empty());
            let keys = ids.map(|ids| KeyFilter::of(ids.iter().map(String::as_str)));
            coverages = coverage::compute_coverage(table, keys.unwrap_or_default(), day_range)?;
            matches = find_all_covered(&matches, &coverages, day_range, query);
        }
        None => {}
    }
    query.check_ids(
        station_rows
            .stations
            .iter_rows()
            .map(|(id, _)| id)
            .chain(coverages.keys().map(String::as_str)),
    )?;
    matches.truncate(query.resolve_limit());

    let mut builder = ResultBuilder::new(&matches);
    builder.add_details(query, &countries);
    if let Some(day_range) = day_range {
        builder.add_date("first_day", |station| Some(station.extra.coverage.first_day));
        builder.add_date("last_day", |station| Some(station.extra.coverage.last_day));
        let get_day_count = |station: &RepositoryCandidate| Some(station.extra.coverage.day_count);
        builder.add_numbers(Column::new("days", Kind::Integer), |station| {
            get_day_count(station).map(i64::from)
        });
        builder.add_percentage("coverage", day_range, get_day_count);
    } else {
        builder.add_date("first_report", |station| station.extra.first_report);
        builder.add_date("last_report", |station| station.extra.last_report);
    }
    let results = builder.finish()?.with_revision(snapshot.id());
    let lacks_codes = query.code.is_some()
        && matches.is_empty()
        && station_rows.codes.iter_rows().next().is_none();
    let warning = "the repository has no ICAO codes: import or download a station list to add them";
    let warnings = Vec::from_iter(lacks_codes.then(|| warning.to_owned()));
    Ok(SearchResult { results, country, day_range, warnings })
}

/// The tables `stations` and `station_codes`.
pub(super) struct StationRows {
    stations: ReferenceRows<8>,
    codes: ReferenceRows<2>,
}

impl StationRows {
    pub fn read(snapshot: &Snapshot) -> Result<Self> {
        Ok(StationRows {
            stations: ReferenceRows::read(snapshot, STATIONS, KeyFilter::all(), STATION_COLUMNS)?,
            codes: ReferenceRows::read(snapshot, STATION_CODES, KeyFilter::all(), ["icao", "wmo"])?,
        })
    }

    /// Iterates over the stations in order of id.
    pub fn iter_candidates(&self) -> impl Iterator<Item = RepositoryCandidate<'_>> {
        let mut code_rows = self.codes.iter_rows().peekable();
        self.stations.iter_rows().map(move |(id, cells)| {
            let [name, country, state, latitude, longitude, elevation, first, last] = cells;
            while code_rows.next_if(|&(other, _)| other < id).is_some() {}
            let codes = code_rows.next_if(|&(other, _)| other == id);
            let [icao, wmo] = codes.map_or([None; 2], |(_, cells)| cells.map(|it| it.as_text()));
            Candidate {
                id,
                name: name.as_text(),
                country: country.as_text(),
                state: state.as_text(),
                position: latitude.as_number().zip(longitude.as_number()),
                elevation: elevation.as_number(),
                icao: icao.and_then(|code| code.as_bytes().try_into().ok()),
                wmo: wmo.and_then(|number| number.parse().ok()),
                distance_km: 0.0,
                extra: RepositoryFields {
                    first_report: first.as_day(),
                    last_report: last.as_day(),
                    ..RepositoryFields::default()
                },
            }
        })
    }
}

/// Returns the first candidates with enough coverage. It scans exponentially growing batches until
/// the limit is reached, so finding the 10 nearest of 130,000 stations scans only a few of them.
fn find_first_covered<'a>(
    mut candidates: &[RepositoryCandidate<'a>],
    table: &Table,
    day_range: DayRange,
    query: &StationQuery,
) -> Result<Vec<RepositoryCandidate<'a>>> {
    let (mut matches, mut next_batch_size) = (Vec::new(), query.resolve_limit().saturating_mul(4));
    while matches.len() < query.resolve_limit() && !candidates.is_empty() {
        let batch_size = if candidates.len() <= SINGLE_SCAN_MAX_STATIONS {
            SINGLE_SCAN_MAX_STATIONS
        } else {
            next_batch_size
        };
        let batch;
        (batch, candidates) = candidates.split_at(batch_size.min(candidates.len()));
        let coverages = coverage::compute_coverage(
            table,
            KeyFilter::of(batch.iter().map(|station| station.id)),
            day_range,
        )?;
        matches.extend(batch.iter().filter_map(|&station| {
            attach_sufficient_coverage(station, *coverages.get(station.id)?, day_range, query)
        }));
        next_batch_size = next_batch_size.saturating_mul(16);
    }
    Ok(matches)
}

/// Returns every station in `coverages` with enough coverage. A station of a user table can be
/// absent from `known_stations`.
fn find_all_covered<'a>(
    known_stations: &[RepositoryCandidate<'a>],
    coverages: &'a CoverageByStation,
    day_range: DayRange,
    query: &StationQuery,
) -> Vec<RepositoryCandidate<'a>> {
    let mut coverages: Vec<_> = coverages.iter().collect();
    coverages.sort_unstable_by_key(|&(id, _)| id);
    let mut known_stations = known_stations.iter().copied().peekable();
    let matches = coverages.into_iter().filter_map(|(id, &coverage)| {
        while known_stations.next_if(|station| station.id < id.as_str()).is_some() {}
        let station = known_stations.next_if(|station| station.id == id);
        attach_sufficient_coverage(
            station.unwrap_or(Candidate { id, ..Candidate::default() }),
            coverage,
            day_range,
            query,
        )
    });
    matches.collect()
}

fn attach_sufficient_coverage<'a>(
    station: RepositoryCandidate<'a>,
    coverage: Coverage,
    day_range: DayRange,
    query: &StationQuery,
) -> Option<RepositoryCandidate<'a>> {
    let extra = RepositoryFields { coverage, ..station.extra };
    query.is_covered(coverage.day_count, day_range).then_some(Candidate { extra, ..station })
}
