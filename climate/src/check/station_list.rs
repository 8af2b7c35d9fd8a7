//! The ids and positions in the `stations` table.

use daybook_store::{NULL, Query, Snapshot, Table, Value};
use rustc_hash::FxHashMap;

use crate::Result;

/// A position on the unit sphere. `[2]` is along the Earth's axis.
pub(super) type UnitVector = [f64; 3];

#[derive(Default)]
pub(super) struct StationList {
    /// The name of the key column by which other tables refer to it.
    key_name: String,
    /// The stations that a list or a report has described.
    pub positions: FxHashMap<Value<'static>, Option<UnitVector>>,
}

impl StationList {
    pub fn load(snapshot: &Snapshot) -> Result<StationList> {
        let Some(table) = snapshot.find_table("stations").filter(|table| !table.is_daily()) else {
            return Ok(StationList::default());
        };
        let (schema, rows) = (table.schema(), table.scan(&Query::default())?.into_rows()?);
        let find_column = |names: &[&str]| names.iter().find_map(|name| schema.column(name).ok());
        let coordinate_columns =
            [&["latitude", "lat"], &["longitude", "lon"]].map(|it| find_column(it));
        // An import adds a row without a name for each id that it finds.
        let name_column = find_column(&["first_report"]).and(find_column(&["name"]));
        let mut positions = FxHashMap::default();
        for row in 0..rows.len() {
            let [latitude, longitude] = coordinate_columns.map(|column| {
                let (kind, cell) =
                    (schema.columns()[column?].kind, rows.columns[column?].values[row]);
                let radians =
                    (kind.is_number() && cell != NULL).then(|| kind.to_f64(cell).to_radians());
                radians.filter(|radians| radians.is_finite())
            });
            let position = latitude.zip(longitude).map(|(latitude, longitude)| {
                [latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()]
            });
            if position.is_some()
                || name_column.is_none_or(|it| rows.columns[it].values[row] != NULL)
            {
                positions.insert(rows.columns[0].value(row).into_owned(), position);
            }
        }
        Ok(StationList { key_name: schema.columns()[0].name.clone(), positions })
    }

    fn is_referenced_by(&self, table: &Table) -> bool {
        table.schema().columns()[0].name == self.key_name
    }

    /// Whether `key` of `table` is missing from the list. Without any list, no station is unknown.
    pub fn is_unknown(&self, table: &Table, key: &Value<'static>) -> bool {
        !self.positions.is_empty()
            && self.is_referenced_by(table)
            && !self.positions.contains_key(key)
    }

    /// Returns the position of `key`, if `table` has one series for each station.
    pub fn get_position(&self, table: &Table, key: &Value<'static>) -> Option<UnitVector> {
        let is_keyed_by_station = self.is_referenced_by(table) && table.schema().key_len() == 1;
        *self.positions.get(key).filter(|_| is_keyed_by_station)?
    }
}
