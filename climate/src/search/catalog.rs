//! Searches NOAA's station lists.

use daybook_importers::catalog::{Catalog, CatalogEntry};
use daybook_importers::download::{self, CatalogSource};
use daybook_importers::ghcn::Element;
use daybook_importers::{Source, hourly};
use daybook_store::{Column, Day, DayRange, Kind};

use super::candidate::Candidate;
use super::center::Center;
use super::query::{SearchResult, StationQuery};
use super::result_builder::ResultBuilder;
use super::successor::SuccessorIndex;
use crate::{Countries, Error, Result};

#[derive(Clone, Copy)]
struct CatalogFields<'a> {
    catalog_entry: &'a CatalogEntry,
    /// The date range of the requested element, or of all reports if no element is requested.
    day_range: Option<DayRange>,
}

/// Searches the station lists of `archives`, or of all archives if it is empty.
///
/// The columns are `station, archive, name, country, state, latitude, longitude, elevation`;
/// `distance_km` if `query.near` is set; `first_year, last_year`; `max_coverage` if `query.has` is
/// set; and `ghcnh, ghcnh_km`, the GHCNh successor of an ISD station and its distance.
///
/// The lists give the start and end of a record, but not its gaps. `max_coverage` is therefore an
/// upper bound. `query.min_coverage` excludes stations whose upper bound is too low, and GHCNh
/// stations, whose list has no years.
pub fn search_catalog(
    source: &CatalogSource,
    archives: &[Source],
    query: &StationQuery,
) -> Result<SearchResult> {
    query.check()?;
    let (archives, element) = resolve_archives(query.has.as_deref(), archives)?;
    let mut required_archives = archives.clone();
    let needs_codes = query.code.is_some() || matches!(query.near, Some(Center::Station(_)));
    if archives.contains(&Source::Isd) || needs_codes {
        required_archives.push(Source::Ghcnh);
    }
    let (catalog, mut warnings) = download::load_catalog(source, &required_archives, element)?;
    if let Some(element) = element.filter(|element| !catalog.inventory.elements.contains(element)) {
        let known: Vec<_> = catalog.inventory.elements.iter().map(|known| known.table()).collect();
        return Err(daybook_store::Error::unknown("element", &element.table(), known).into());
    }
    query.check_ids(catalog.stations.iter().map(|catalog_entry| catalog_entry.station.as_str()))?;

    let iter_candidates = || {
        let selected = catalog
            .stations
            .iter()
            .filter(|catalog_entry| archives.contains(&catalog_entry.source));
        selected
            .filter_map(|catalog_entry| make_candidate(catalog_entry, &catalog, element.is_some()))
    };
    let countries = Countries::from_names(catalog.countries.clone());
    let find_country = |text| {
        countries.find_or_accept_code(text, iter_candidates().filter_map(|station| station.country))
    };
    let country = query.country.as_deref().map(find_country).transpose()?;
    let day_range = query.has.as_ref().map(|_| {
        let available_days =
            iter_candidates().filter_map(|station| station.extra.day_range).reduce(DayRange::cover);
        query.resolve_day_range(available_days.unwrap_or_default())
    });
    let get_max_day_count = |station: &Candidate<CatalogFields>| {
        Some(station.extra.day_range?.intersect(day_range?).len())
    };
    let may_be_covered =
        |station: &Candidate<CatalogFields>| match day_range.zip(get_max_day_count(station)) {
            Some((day_range, day_count)) => query.is_covered(day_count, day_range),
            None => query.min_coverage.is_none(),
        };
    let all_stations = catalog.stations.iter().filter_map(|it| make_candidate(it, &catalog, false));
    let center = query.near.as_ref().map(|center| center.resolve(all_stations)).transpose()?;
    let mut matches =
        query.filter_and_sort(country.as_ref(), center, iter_candidates().filter(may_be_covered));
    matches.truncate(query.resolve_limit());

    let mut builder = ResultBuilder::new(&matches);
    builder.add_text("archive", |station| Some(station.extra.catalog_entry.source.keyword()));
    builder.add_details(query, &countries);
    let (make_integer_column, get_year) =
        (|name| Column::new(name, Kind::Integer), |day: Day| day.ymd().0.into());
    builder.add_numbers(make_integer_column("first_year"), |station| {
        Some(get_year(station.extra.day_range?.from))
    });
    builder.add_numbers(make_integer_column("last_year"), |station| {
        Some(get_year(station.extra.day_range?.to))
    });
    if let Some(day_range) = day_range {
        builder.add_percentage("max_coverage", day_range, get_max_day_count);
    }
    let successors = SuccessorIndex::from_catalog(&catalog.stations);
    if successors.is_empty()
        && matches.iter().any(|station| station.extra.catalog_entry.source == Source::Isd)
    {
        warnings.push("without GHCNh's list, no station that continues one of ISD is named".into());
    }
    builder.add_text("ghcnh", |station| {
        Some(successors.find_successor(station.extra.catalog_entry)?.0.station.as_str())
    });
    builder.add_distance("ghcnh_km", |station| {
        Some(successors.find_successor(station.extra.catalog_entry)?.1)
    });
    Ok(SearchResult { results: builder.finish()?, country, day_range, warnings })
}

/// Returns the `requested` archives that provide `table`, and its element if it is a GHCN-Daily
/// table.
fn resolve_archives(
    table: Option<&str>,
    requested: &[Source],
) -> Result<(Vec<Source>, Option<Element>)> {
    let mut archives = if requested.is_empty() { Source::ALL.to_vec() } else { requested.to_vec() };
    let Some(table) = table else { return Ok((archives, None)) };
    let hourly_tables = hourly::ELEMENTS.iter().map(|element| element.table);
    let hourly_tables = hourly_tables.chain([hourly::RELATIVE_HUMIDITY]);
    let element = Element::new(table.as_bytes());
    if element.is_none() && !hourly_tables.clone().any(|name| name.eq_ignore_ascii_case(table)) {
        let common_tables = hourly_tables.chain(["prcp", "snow", "snwd", "tavg", "tmax", "tmin"]);
        return Err(daybook_store::Error::unknown("element", table, common_tables).into());
    }
    archives.retain(|&archive| (archive == Source::GhcnDaily) == element.is_some());
    if archives.is_empty() {
        let providers = if element.is_some() { "GHCN-Daily" } else { "ISD and GHCNh" };
        return Err(Error::InvalidArgument(format!("table {table} exists only in {providers}")));
    }
    Ok((archives, element))
}

/// Returns `None` if `needs_inventory` is set and the inventory lacks the station.
fn make_candidate<'a>(
    catalog_entry: &'a CatalogEntry,
    catalog: &Catalog,
    needs_inventory: bool,
) -> Option<Candidate<'a, CatalogFields<'a>>> {
    let day_range = match needs_inventory {
        true => Some(*catalog.inventory.spans.get(&catalog_entry.station)?),
        false => catalog_entry.span,
    };
    let details = &catalog_entry.details;
    // GHCN-Daily's list has no codes, but GHCNh's entry for the same id follows it.
    let listed_codes = || {
        let end = catalog.stations.partition_point(|other| other.station <= catalog_entry.station);
        &catalog.stations[end - 1].details
    };
    let codes = if catalog_entry.source == Source::GhcnDaily { listed_codes() } else { details };
    Some(Candidate {
        id: catalog_entry.station.as_str(),
        name: details.name.as_deref(),
        country: catalog_entry.station.country().or(details.country.as_deref()),
        state: details.state.as_deref(),
        position: details.position,
        elevation: details.elevation,
        icao: codes.icao,
        wmo: codes.wmo,
        distance_km: 0.0,
        extra: CatalogFields { catalog_entry, day_range },
    })
}
