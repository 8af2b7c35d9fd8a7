//! The model of one revision: source rows, the corrections over them, and the resulting rows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use daybook_store::Day;

pub const DAY_COUNT: usize = 4;
/// The same ids report to GHCN-Daily and to GHCNh.
pub const STATIONS: [&str; 3] = ["XAC00000000", "XAC00000001", "XAC00000002"];
/// The hours of the first two columns of `air_temp`.
pub const HOURS: [usize; 2] = [6, 18];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableId {
    Prcp,
    Tmax,
    AirTemp,
    /// A user's daily table.
    Soil,
    /// A user's reference table, whose rows have day 0 in the model.
    Sites,
}

impl TableId {
    pub const ALL: [TableId; 5] = [Self::Prcp, Self::Tmax, Self::AirTemp, Self::Soil, Self::Sites];

    pub fn name(self) -> &'static str {
        ["prcp", "tmax", "air_temp", "soil", "sites"][self as usize]
    }

    /// The names of the cells of a [`Row`]. A correction sets only the first two.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Prcp | Self::Tmax => &["value", "sflag", "flagged_value", "qflag"],
            Self::AirTemp => &["hour6", "hour18", "min", "max"],
            Self::Soil | Self::Sites => &["value", "flag"],
        }
    }

    /// The columns that a scale or an offset changes.
    pub fn adjusted_columns(self) -> &'static [usize] {
        if self == Self::AirTemp { &[0, 1, 2, 3] } else { &[0] }
    }

    pub fn is_noaa(self) -> bool {
        self < Self::Soil
    }

    pub fn is_daily(self) -> bool {
        self != Self::Sites
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub table: TableId,
    pub day: usize,
    pub station: usize,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/day{}/station{}", self.table.name(), self.day, self.station)
    }
}

pub fn to_day(index: usize) -> Day {
    Day::from_ymd(2024, 3, 1 + index as u32).unwrap()
}

/// Measurements are in tenths, and flags are digits.
pub type Row = [Option<i64>; 4];
pub type Rows = BTreeMap<Key, Row>;
/// Values by column index.
pub type Cells = BTreeMap<usize, i64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Set,
    Delete,
    /// By a factor of 2.
    Scale,
    /// By one tenth.
    Offset,
}

impl Method {
    pub const ALL: [Method; 4] = [Self::Set, Self::Delete, Self::Scale, Self::Offset];

    pub fn is_adjustment(self) -> bool {
        matches!(self, Self::Scale | Self::Offset)
    }

    /// The cells that this adjustment gives `row`.
    pub fn adjust_cells(self, table: TableId, row: Option<Row>) -> Cells {
        let adjust = |value| if self == Self::Scale { 2 * value } else { value + 1 };
        let columns = table.adjusted_columns().iter();
        columns.filter_map(|&column| Some((column, adjust(row?[column]?)))).collect()
    }
}

/// The step that made a correction, which orders corrections as their times do, and its method.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CorrectionId {
    pub step: usize,
    pub method: Method,
}

/// This is also the correction's message, from which a reader recovers the id.
impl fmt::Debug for CorrectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}@{}", self.method, self.step)
    }
}

/// The cells that each correction sets in one row. A deletion sets none.
pub type Overrides = BTreeMap<CorrectionId, Cells>;

/// Everything that a revision says about one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub source: Option<Row>,
    pub overrides: Overrides,
    /// While the overrides wait after a rewind: the source row from before it.
    pub waiting: Option<Option<Row>>,
}

impl Entry {
    pub fn get_row(&self, table: TableId) -> Option<Row> {
        match self.waiting {
            Some(_) => None,
            None => apply_overrides(table, self.source, &self.overrides),
        }
    }

    /// The row to which the overrides apply, or would if they were not waiting.
    pub fn get_base_row(&self) -> Option<Row> {
        self.waiting.unwrap_or(self.source)
    }
}

/// Follows "Applying" in spec/corrections.md.
pub fn apply_overrides<'a>(
    table: TableId,
    source: Option<Row>,
    overrides: impl IntoIterator<Item = (&'a CorrectionId, &'a Cells)>,
) -> Option<Row> {
    overrides.into_iter().fold(source, |row, (id, cells)| {
        (id.method != Method::Delete).then(|| set_cells(table, row.unwrap_or_default(), cells))
    })
}

pub fn set_cells(table: TableId, old_row: Row, cells: &Cells) -> Row {
    let mut row = old_row;
    if table <= TableId::Tmax && cells.contains_key(&0) {
        (row[2], row[3]) = (None, None);
    }
    cells.iter().for_each(|(&column, &value)| row[column] = Some(value));
    for column in [2, 3] {
        if table == TableId::AirTemp && !cells.contains_key(&column) {
            let extreme = old_row[column];
            let is_lost = (0..2).any(|hour| old_row[hour] == extreme && row[hour] != extreme);
            let values = [row[0], row[1], extreme.filter(|_| !is_lost)].into_iter().flatten();
            row[column] = if column == 2 { values.min() } else { values.max() };
        }
    }
    row
}

/// The row of `air_temp` that an import makes of these hours.
pub fn create_hourly_row(hours: [Option<i64>; 2]) -> Option<Row> {
    let values = || hours.into_iter().flatten();
    Some([hours[0], hours[1], Some(values().min()?), values().max()])
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dataset(pub BTreeMap<Key, Entry>);

impl Dataset {
    pub fn get_entry(&self, key: Key) -> Entry {
        self.0.get(&key).cloned().unwrap_or_default()
    }

    /// Keeps the form in which equal datasets compare equal: no empty entry, no empty wait.
    pub fn update_entry(&mut self, key: Key, update: impl FnOnce(&mut Entry)) {
        let mut entry = self.0.remove(&key).unwrap_or_default();
        update(&mut entry);
        entry.waiting.take_if(|_| entry.overrides.is_empty());
        if entry != Entry::default() {
            self.0.insert(key, entry);
        }
    }

    pub fn list_rows(&self) -> Rows {
        self.0.iter().filter_map(|(&key, entry)| Some((key, entry.get_row(key.table)?))).collect()
    }

    pub fn list_source_rows(&self) -> Rows {
        self.0.iter().filter_map(|(&key, entry)| Some((key, entry.source?))).collect()
    }

    pub fn list_corrections(&self) -> BTreeSet<CorrectionId> {
        self.0.values().flat_map(|entry| entry.overrides.keys().copied()).collect()
    }

    /// The days on which the source has rows in `table`.
    pub fn list_source_days(&self, table: TableId) -> BTreeSet<usize> {
        let keys = self.list_source_rows().into_keys();
        keys.filter(|key| key.table == table).map(|key| key.day).collect()
    }

    /// The first and last day of each station in NOAA's tables, which `stations` must give.
    pub fn compute_spans(&self) -> BTreeMap<String, [Day; 2]> {
        let mut spans = BTreeMap::new();
        for key in self.list_source_rows().into_keys().filter(|key| key.table.is_noaa()) {
            let day = to_day(key.day);
            let span = spans.entry(STATIONS[key.station].to_owned()).or_insert([day; 2]);
            *span = [span[0].min(day), span[1].max(day)];
        }
        spans
    }

    #[track_caller]
    pub fn assert_equals(&self, expected: &Dataset) {
        for &key in self.0.keys().chain(expected.0.keys()) {
            assert_eq!(self.get_entry(key), expected.get_entry(key), "{key:?}: actual, expected");
        }
    }
}
