//! Reads station and country metadata from a repository's reference tables.

use std::collections::BTreeMap;

use daybook_importers::ghcn::COUNTRIES;
use daybook_importers::stations::{Details, STATIONS};
use daybook_store::{Batch, ColumnVector, Day, KeyFilter, Kind, NULL, Query, Snapshot, Table};

use crate::column_semantics::is_ghcn;
use crate::{Countries, Country, Result};

/// Reads the metadata of the stations that match `stations`. Unknown ids are omitted.
pub fn read_details(snapshot: &Snapshot, stations: KeyFilter) -> Result<BTreeMap<String, Details>> {
    let column_names = ["name", "latitude", "longitude", "elevation", "country", "state"];
    let rows = ReferenceRows::read(snapshot, STATIONS, stations, column_names)?;
    let details_by_id = rows.iter_rows().map(|(id, cells)| {
        let [name, latitude, longitude, elevation, country, state] = cells;
        let details = Details {
            name: name.as_text().map(String::from),
            position: latitude.as_number().zip(longitude.as_number()),
            elevation: elevation.as_number(),
            country: country.as_text().map(String::from),
            state: state.as_text().map(String::from),
            ..Details::default()
        };
        (id.to_owned(), details)
    });
    Ok(details_by_id.collect())
}

/// Reads the repository's country names, with the built-in names as the fallback.
pub fn read_countries(snapshot: &Snapshot) -> Result<Countries> {
    let rows = ReferenceRows::read(snapshot, COUNTRIES, KeyFilter::all(), ["name"])?;
    let names =
        rows.iter_rows().filter_map(|(code, [name])| Some((code.into(), name.as_text()?.into())));
    Ok(Countries::from_names(names.collect()))
}

/// Looks up a country by name or code. Also accepts a code that occurs only in the `stations`
/// table.
pub fn find_country(
    snapshot: &Snapshot,
    countries: &Countries,
    name_or_code: &str,
) -> Result<Country> {
    countries.find(name_or_code).or_else(|_| {
        let stations = ReferenceRows::read(snapshot, STATIONS, KeyFilter::all(), ["country"])?;
        countries.find_or_accept_code(
            name_or_code,
            stations.iter_rows().filter_map(|(_, [code])| code.as_text()),
        )
    })
}

/// Returns a filter for the keys of `table` that are stations in `country`.
pub fn make_country_filter(
    snapshot: &Snapshot,
    table: &Table,
    country: &Country,
) -> Result<KeyFilter> {
    // GHCN-Daily ids start with the country code, so a prefix avoids reading 130,000 stations.
    if is_ghcn(table) {
        return Ok(KeyFilter::prefix(&country.code));
    }
    let rows = ReferenceRows::read(snapshot, STATIONS, KeyFilter::all(), ["country"])?;
    let matches = rows.iter_rows().filter(|(_, [code])| code.as_text() == Some(&country.code));
    Ok(KeyFilter::of(matches.map(|(id, _)| id)))
}

/// A cell of a column that may be absent, because a user can import a custom `stations` table.
pub(crate) struct OptionalCell<'a> {
    column: Option<(Kind, &'a ColumnVector)>,
    row: usize,
}

impl<'a> OptionalCell<'a> {
    pub fn as_text(&self) -> Option<&'a str> {
        self.column?.1.text(self.row)
    }

    pub fn as_number(&self) -> Option<f64> {
        let (kind, cells) = self.column.filter(|(kind, _)| *kind != Kind::Text)?;
        Some(cells.values[self.row]).filter(|&cell| cell != NULL).map(|cell| kind.to_f64(cell))
    }

    pub fn as_day(&self) -> Option<Day> {
        let (_, cells) = self.column.filter(|(kind, _)| *kind == Kind::Date)?;
        Day::from_number(cells.values[self.row])
    }
}

/// The key and `N` named columns of a reference table. Empty if the table does not exist.
pub(crate) struct ReferenceRows<const N: usize> {
    batches: Vec<Batch>,
    /// The type and batch index of each requested column, or `None` if the table lacks it.
    column_slots: [Option<(Kind, usize)>; N],
}

impl<const N: usize> ReferenceRows<N> {
    pub fn read(
        snapshot: &Snapshot,
        table: &str,
        keys: KeyFilter,
        column_names: [&str; N],
    ) -> Result<Self> {
        let Some(table) = snapshot.find_table(table).filter(|table| !table.is_daily()) else {
            return Ok(Self { batches: Vec::new(), column_slots: [None; N] });
        };
        let mut columns = vec![0];
        let column_slots = column_names.map(|name| {
            let index = table.schema().column(name).ok()?;
            columns.push(index);
            Some((table.schema().columns()[index].kind, columns.len() - 1))
        });
        let scan = table.scan(&Query { keys, columns: Some(columns), ..Query::default() })?;
        Ok(Self { batches: scan.collect::<Result<_, _>>()?, column_slots })
    }

    /// Iterates over the rows in key order.
    pub fn iter_rows(&self) -> impl Iterator<Item = (&str, [OptionalCell<'_>; N])> {
        self.batches.iter().flat_map(|Batch { rows, .. }| {
            let columns = self
                .column_slots
                .map(|slot| slot.map(|(kind, index)| (kind, &rows.columns[index])));
            (0..rows.len()).filter_map(move |row| {
                Some((
                    rows.columns[0].text(row)?,
                    columns.map(|column| OptionalCell { column, row }),
                ))
            })
        })
    }
}
