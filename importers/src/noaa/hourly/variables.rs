//! Which hourly tables an import writes, and which variables of its input it does not store.
//!
//! A repository's selection follows from its tables: `core` if it has only core tables, and
//! otherwise `all`. The reference table [`SELECTED_VARIABLES`] records any other selection.

use daybook_store::{Changes, DayRange, Error, KeyFilter, Rows, Snapshot, Table, Value};

use super::{CORE_COUNT, ELEMENTS};
use crate::noaa::tables::{
    NoaaTable, SELECTED_VARIABLES, classify_table, is_noaa_reference, selected_variables_schema,
};
use crate::noaa::writer::Writer;
use crate::{Options, Result};

/// The table that readers compute from `air_temp` and `dew_point_temp`.
pub const RELATIVE_HUMIDITY: &str = "relative_humidity";

/// A set of hourly tables, with one bit per index of [`ELEMENTS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variables(u16);

impl Variables {
    /// Every table.
    pub const ALL: Variables = Variables((1 << ELEMENTS.len()) - 1);
    /// The six tables of format 1.
    pub const CORE: Variables = Variables((1 << CORE_COUNT) - 1);

    /// Parses table names and the keywords `all` and `core`, in any letter case.
    pub fn parse(names: &[String]) -> Result<Variables, Error> {
        if names.is_empty() {
            return Err(Error::InvalidRequest("the list of variables is empty".into()));
        }
        let parse_name = |name: &String| match name.trim().to_lowercase().as_str() {
            "all" => Ok(Variables::ALL.0),
            "core" => Ok(Variables::CORE.0),
            RELATIVE_HUMIDITY => Ok(0b11),
            table => match ELEMENTS.iter().position(|element| element.table == table) {
                Some(element) => Ok(1 << element),
                None => {
                    let known = Variables::ALL.iter_names();
                    let known = known.chain([RELATIVE_HUMIDITY, "all", "core"]);
                    Err(Error::unknown("hourly variable", name, known))
                }
            },
        };
        names.iter().try_fold(Variables(0), |set, name| Ok(Variables(set.0 | parse_name(name)?)))
    }

    fn from_predicate(mut is_member: impl FnMut(&str) -> bool) -> Variables {
        let bits = ELEMENTS.iter().enumerate();
        Variables(bits.fold(0, |set, (bit, it)| set | u16::from(is_member(it.table)) << bit))
    }

    /// The tables that an import with `options` writes.
    pub(crate) fn from_options(options: &Options) -> Result<Variables> {
        let selected = options.variables.as_deref().map_or(Ok(Variables::ALL), Variables::parse)?;
        let is_reserved = |table: &str| options.reserved_tables.iter().any(|name| name == table);
        Ok(Variables(selected.0 & !Variables::from_predicate(is_reserved).0))
    }

    /// The selection that the hourly tables among `find_table`'s results imply.
    fn infer(find_table: impl Fn(&str) -> Option<Table>) -> Variables {
        let stored = Variables::from_predicate(|name| {
            find_table(name).is_some_and(|table| classify_table(&table) == Some(NoaaTable::Hourly))
        });
        if stored.0 == 0 || stored.exceeds_core() { Variables::ALL } else { Variables::CORE }
    }

    /// The selection of `snapshot`.
    pub(crate) fn from_snapshot(snapshot: &Snapshot) -> Result<Variables> {
        let table = snapshot.find_table(SELECTED_VARIABLES).filter(is_noaa_reference);
        let rows = table.map(|table| table.reference_partition().rows(&KeyFilter::all()));
        let rows = rows.transpose()?.unwrap_or_default();
        let recorded = Variables::from_predicate(|name| {
            (0..rows.len()).any(|row| rows.columns[0].text(row) == Some(name))
        });
        let infer = || Variables::infer(|name| snapshot.find_table(name));
        Ok(if recorded.0 == 0 { infer() } else { recorded })
    }

    /// Whether it has the table with this index in [`ELEMENTS`].
    #[inline]
    pub(crate) fn contains(self, element: usize) -> bool {
        self.0 >> element & 1 == 1
    }

    pub(crate) fn complement(self) -> Variables {
        Variables(Variables::ALL.0 & !self.0)
    }

    pub(crate) fn is_subset_of(self, other: Variables) -> bool {
        self.0 & !other.0 == 0
    }

    pub(crate) fn exceeds_core(self) -> bool {
        !self.is_subset_of(Variables::CORE)
    }

    pub(crate) fn iter_elements(self) -> impl Iterator<Item = usize> {
        (0..ELEMENTS.len()).filter(move |&element| self.contains(element))
    }

    pub(crate) fn iter_names(self) -> impl Iterator<Item = &'static str> {
        self.iter_elements().map(|element| ELEMENTS[element].table)
    }
}

/// Returns `options` with the selection of `snapshot` as the default of [`Options::variables`], and
/// with [`Options::reserved_tables`] set.
pub(crate) fn resolve_variables(options: &Options, snapshot: &Snapshot) -> Result<Options> {
    let selected = match &options.variables {
        Some(names) => Variables::parse(names)?,
        None => Variables::from_snapshot(snapshot)?,
    };
    let is_user_table = |name: &&str| {
        snapshot.find_table(name).is_some_and(|table| classify_table(&table).is_none())
    };
    let added_names = Variables(selected.0 & !Variables::CORE.0).iter_names();
    Ok(Options {
        variables: Some(selected.iter_names().map(String::from).collect()),
        reserved_tables: added_names.filter(is_user_table).map(String::from).collect(),
        ..options.clone()
    })
}

/// Makes [`Options::variables`] the selection of the transaction, after its days are written.
pub(crate) fn record_variables(writer: &Writer, options: &Options) -> Result<()> {
    let Some(names) = &options.variables else { return Ok(()) };
    let (selected, transaction) = (Variables::parse(names)?, writer.transaction);
    let mut tables = Vec::new();
    for name in Variables::ALL.iter_names() {
        // The commit drops a new table that has no rows.
        let is_kept =
            |table: &Table| table.row_count() > 0 || transaction.base().find_table(name).is_some();
        tables.extend(transaction.find_table(name)?.filter(is_kept));
    }
    let inferred = Variables::infer(|name| tables.iter().find(|it| it.name() == name).cloned());
    let schema = selected_variables_schema()?;
    let stored = match transaction.find_table(SELECTED_VARIABLES)? {
        Some(table) if is_noaa_reference(&table) => {
            let source = transaction.source_table(SELECTED_VARIABLES, DayRange::ALL)?;
            source.reference_partition().rows(&KeyFilter::all())?
        }
        _ => Rows::default(),
    };
    let mut names = Vec::from_iter(selected.iter_names().filter(|_| selected != inferred));
    names.sort_unstable();
    let is_obsolete = |row: &Vec<Value>| !names.contains(&row[0].text().unwrap_or_default());
    let removals = Vec::from_iter(stored.to_values().into_iter().filter(is_obsolete));
    let upserts = Vec::from_iter(names.iter().map(|&name| [Value::from(name)]));
    let changes = Changes { upserts: schema.rows(&upserts), removals: schema.rows(&removals) };
    writer.edit_reference(SELECTED_VARIABLES, &schema, changes)
}

/// A kind of value in the input that no table stores.
#[derive(Clone, Copy)]
pub(crate) enum Unsupported {
    OtherPrecipitation,
    Snow,
    WeatherCodes,
    CloudDetails,
    Radiation,
    OtherTemperatures,
    PressureChange,
    Marine,
    OtherGroups,
    UnknownGroups,
    UnnamedColumns,
}

impl Unsupported {
    /// In the order of the variants.
    const NAMES: [&str; 11] = [
        "precipitation over other periods than an hour",
        "snow",
        "weather codes",
        "cloud heights and types",
        "sunshine and radiation",
        "other temperatures",
        "pressure change",
        "sea state",
        "other optional groups",
        "groups from one of unknown type to the end of its line",
        "columns without a header, which may have precipitation, gusts, pressure or cloud cover",
    ];

    /// Its bit in a mask of such kinds.
    pub const fn to_bit(self) -> u16 {
        1 << self as u16
    }

    pub fn iter_names(mask: u16) -> impl Iterator<Item = &'static str> {
        (0..).zip(Self::NAMES).filter(move |(bit, _)| mask >> bit & 1 == 1).map(|(_, name)| name)
    }
}
