//! Detects keys that a spreadsheet changed into numbers, so that they do not become new keys.

use std::ops::Bound::{Excluded, Included};

use daybook_store::{Day, KeyFilter, Kind, Query, Row, Snapshot, Table, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ingest::error::quote_bytes;
use crate::noaa::stations::{ParsedIsdId, StationId};
use crate::noaa::tables::{NoaaTable, STATIONS, classify_table};
use crate::{Cause, Error, Result};

/// The known values of a first key column. The default accepts every key.
#[derive(Default)]
pub struct KnownKeys {
    /// The keys that start with a digit, from the table's latest day and from `stations`.
    known: FxHashSet<String>,
    /// Maps a key without its leading zeros to the full key.
    stripped: FxHashMap<String, String>,
    is_station: bool,
    has_isd_ids: bool,
    /// Whether the table is an hourly table, in which every numeric id is an ISD id.
    is_hourly: bool,
    /// Whether the table is NOAA's, and no station has the id that it had before NOAA renamed it.
    has_current_ids: bool,
}

impl KnownKeys {
    /// For the text column `column`, of `table` if that exists.
    pub fn load(snapshot: &Snapshot, table: Option<&Table>, column: &str) -> Result<KnownKeys> {
        let is_station = column == "station";
        // Any other key can only have lost leading zeros, so skip loading if no key has them.
        if !is_station && read_latest_keys(table, KeyFilter::prefix("0"))?.is_empty() {
            return Ok(KnownKeys::default());
        }
        let list = snapshot.find_table(STATIONS).filter(|_| is_station);
        let keys = KeyFilter::range(Included("0".into()), Excluded(":".into()));
        let mut known = read_latest_keys(table, keys.clone())?;
        known.extend(read_latest_keys(list.as_ref(), keys)?);
        let is_padded =
            |key: &&String| key.starts_with('0') && key.bytes().all(|b| b.is_ascii_digit());
        let strip = |key: &String| (format!("{:0>1}", key.trim_start_matches('0')), key.clone());
        Ok(KnownKeys {
            stripped: known.iter().filter(is_padded).map(strip).collect(),
            has_current_ids: table.and_then(classify_table).is_some()
                && is_station
                && read_latest_keys(list.as_ref(), KeyFilter::prefix(StationId::FORMER_PREFIX))?
                    .is_empty(),
            has_isd_ids: known.iter().any(|key| key.len() == 11),
            is_hourly: table.and_then(classify_table) == Some(NoaaTable::Hourly),
            known,
            is_station,
        })
    }

    /// The stored id, if `key` is a reformatted ISD id or the former id of a renamed station.
    pub fn normalize(&self, key: &str) -> Result<Option<String>, Cause> {
        if self.has_current_ids && key.starts_with(StationId::FORMER_PREFIX) {
            return Ok(StationId::find_alias(key).map(|id| id.to_string()));
        }
        if !self.is_station
            || !key.starts_with(|c: char| c.is_ascii_digit() || "='".contains(c))
            || self.known.contains(key)
        {
            return Ok(None);
        }
        match ParsedIsdId::parse(key.as_bytes()) {
            ParsedIsdId::Rounded { has_exponent }
                if has_exponent || self.has_isd_ids || self.is_hourly =>
            {
                Err(ParsedIsdId::format_rounded_error(key.as_bytes()))
            }
            parsed => {
                let id = parsed.id().map(|id| id.to_string()).filter(|id| id != key);
                Ok(id.filter(|id| self.is_hourly || self.known.contains(id)))
            }
        }
    }

    /// [`KnownKeys::normalize`] for a cell of a file, which may have lost the zeros of any key.
    pub fn normalize_cell(&self, cell: &str) -> Result<Option<String>, Cause> {
        match (self.normalize(cell)?, self.stripped.get(cell)) {
            (None, Some(padded)) if !self.known.contains(cell) => Err(format!(
                "the key {} is new, and may be {padded} without its leading zeros",
                quote_bytes(cell.as_bytes())
            )),
            (normalized, _) => Ok(normalized),
        }
    }

    /// Parses a key of `table` from user input.
    pub fn parse(&self, table: &Table, key: &[String]) -> Result<Row> {
        let mut row = table.schema().parse_key(key)?;
        if let Some(Value::Text(first)) = row.first_mut() {
            let reject = |cause| Error::Store(daybook_store::Error::InvalidRequest(cause));
            *first =
                self.normalize(first).map_err(reject)?.map_or_else(|| first.clone(), Into::into);
        }
        Ok(row)
    }
}

/// Those of `keys` that a table has on its last day, if its first column is text.
fn read_latest_keys(table: Option<&Table>, keys: KeyFilter) -> Result<FxHashSet<String>> {
    let Some(table) = table.filter(|table| table.schema().columns()[0].kind == Kind::Text) else {
        return Ok(FxHashSet::default());
    };
    let query = Query { keys, columns: Some(vec![0]), ..Query::default() };
    let rows = table.on(table.span().map_or(Day::MIN, |span| span.to))?.read(&query)?;
    Ok((0..rows.len()).filter_map(|row| rows.columns[0].text(row)).map(String::from).collect())
}
