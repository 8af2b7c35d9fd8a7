//! Ranked station-days, with the names and positions of their stations.

use std::collections::BTreeMap;

use daybook_importers::stations::Details;
use daybook_results::{Results, metadata};
use daybook_store::{Column, Day, Kind, RevisionId, Value, float_to_cell};

use crate::sample::{Decoder, Unit};
use crate::{Countries, Country, Result, Units};

/// One station's value on one day.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct LeaderboardEntry {
    /// The station's id.
    pub station: String,
    /// The day.
    pub day: Day,
    /// The value, as a cell of [`Leaderboard::column`].
    pub cell: i64,
    /// A value for each of [`Leaderboard::flags`].
    pub flags: Vec<Value<'static>>,
}

/// The top-ranked values of a table, in rank order.
#[derive(Debug, Clone)]
pub struct Leaderboard {
    /// The column that was ranked.
    pub column: Column,
    /// The columns that qualify a value, such as GHCN-Daily's flags.
    pub flags: Vec<Column>,
    /// Ties are broken by earlier day, then by station id.
    pub entries: Vec<LeaderboardEntry>,
    /// Metadata of the entries' stations, by station id.
    pub stations: BTreeMap<String, Details>,
    /// Resolves the stations' country codes to names.
    pub countries: Countries,
    /// The query's country filter.
    pub country: Option<Country>,
    /// The revision that was read, or `None` for a file scan.
    pub revision: Option<RevisionId>,
    /// The days to which the values refer, if they are not those that the stations report.
    pub day_note: Option<String>,
}

impl Leaderboard {
    /// Converts the values of `table` to `units`, if their unit has such a form.
    pub(crate) fn convert_units(mut self, table: &str, units: Units) -> Leaderboard {
        let stored =
            self.column.unit.as_deref().and_then(Unit::find).filter(|_| units == Units::Us);
        let target = stored.and_then(|unit| unit.to_us(table));
        let conversion = stored.zip(target).and_then(|(unit, target)| unit.get_conversion(target));
        let Some((target, conversion)) = target.zip(conversion) else { return self };
        let decoder = Decoder::new(self.column.kind, conversion);
        let decode = decoder.make_function();
        self.entries.iter_mut().for_each(|entry| entry.cell = float_to_cell(decode(entry.cell)));
        self.column = Column::new(&self.column.name, Kind::Float).with_unit(target.name());
        self
    }

    /// Returns the columns `rank, station, name, country, date, value, latitude, longitude`,
    /// followed by the flags.
    pub fn to_results(&self) -> Result<Results> {
        let mut columns = vec![
            Column::new("rank", Kind::Integer),
            Column::new("station", Kind::Text),
            Column::new("name", Kind::Text),
            Column::new("country", Kind::Text),
            Column::new("date", Kind::Date),
            Column { name: "value".to_owned(), ..self.column.clone() },
            Column::new("latitude", Kind::Float).with_unit("°N"),
            Column::new("longitude", Kind::Float).with_unit("°E"),
        ];
        columns.extend(self.flags.iter().cloned());
        let rows = self.entries.iter().zip(1..).map(|(entry, rank)| {
            let details = self.get_details(&entry.station);
            let (latitude, longitude) = details.position.unzip();
            let mut row = vec![
                Value::Number(rank),
                entry.station.as_str().into(),
                details.name.as_deref().into(),
                self.get_country_name(details).into(),
                entry.day.into(),
                entry.cell.into(),
                to_float_value(latitude),
                to_float_value(longitude),
            ];
            row.extend(entry.flags.iter().cloned());
            row
        });
        let results = Results::from_values(&columns, &rows.collect::<Vec<_>>())?;
        Ok(results
            .map_fields(&["rank", "station"], metadata::as_label)
            .with_revision(self.revision))
    }

    /// Returns the metadata of `station`. All fields are `None` for an unknown station.
    pub fn get_details(&self, station: &str) -> &Details {
        const UNKNOWN: &Details = &Details {
            name: None,
            position: None,
            elevation: None,
            country: None,
            state: None,
            icao: None,
            wmo: None,
        };
        self.stations.get(station).unwrap_or(UNKNOWN)
    }

    pub(crate) fn get_country_name<'a>(&'a self, details: &'a Details) -> Option<&'a str> {
        details.country.as_deref().map(|code| self.countries.get_name(code))
    }
}

pub(crate) fn to_float_value(number: Option<f64>) -> Value<'static> {
    number.map(float_to_cell).into()
}
