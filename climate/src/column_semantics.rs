//! Infers default columns, statistics and titles from table names, column names and units.

use daybook_store::{Column, Function, Table};

use crate::{Error, Result, Statistic};

/// Plot titles of the most common NOAA tables.
const TITLES: [(&str, &str); 20] = [
    ("tmax", "Daily maximum temperature"),
    ("tmin", "Daily minimum temperature"),
    ("tavg", "Daily mean temperature"),
    ("prcp", "Precipitation"),
    ("snow", "Snowfall"),
    ("snwd", "Snow depth"),
    ("awnd", "Wind speed"),
    ("air_temp", "Air temperature"),
    ("dew_point_temp", "Dew point"),
    ("sea_level_pressure", "Sea-level pressure"),
    ("wind_speed", "Wind speed"),
    ("visibility", "Visibility"),
    ("sky_ceiling_height", "Ceiling height"),
    ("precipitation", "Precipitation"),
    ("wind_direction", "Wind direction"),
    ("wind_gust", "Wind gust"),
    ("station_pressure", "Station pressure"),
    ("altimeter", "Altimeter setting"),
    ("cloud_cover", "Cloud cover"),
    ("relative_humidity", "Relative humidity"),
];

/// GHCN-Daily elements whose values are daily totals.
const SUMMED_ELEMENTS: [&str; 6] = ["prcp", "snow", "wesf", "evap", "wdmv", "tsun"];
/// Final words of table and column names that imply a sum, after skipping `IGNORED_WORDS`.
const SUMMED_WORDS: [&str; 6] = ["rain", "rainfall", "prcp", "precip", "precipitation", "snowfall"];
const DIRECTION_WORDS: [&str; 5] = ["dir", "direction", "wd", "wdir", "winddir"];
const IGNORED_WORDS: [&str; 12] = [
    "value", "amount", "total", "sum", "mm", "cm", "in", "inch", "inches", "deg", "degree",
    "degrees",
];

/// Fails on a reference table.
pub(crate) fn check_daily(table: &Table) -> Result<()> {
    let make_error = || daybook_results::Error::NotDaily(table.name().to_owned()).into();
    table.is_daily().then_some(()).ok_or_else(make_error)
}

/// Whether `table` stores a GHCN-Daily element.
pub(crate) fn is_ghcn(table: &Table) -> bool {
    ["flagged_value", "qflag"].iter().all(|name| table.schema().column(name).is_ok())
}

/// Whether `table` has a column for each hour of the day.
pub(crate) fn is_hourly(table: &Table) -> bool {
    let mut rules = table.schema().columns().iter().filter_map(|column| column.derived.as_ref());
    rules.any(|rule| rule.inputs.len() == 24)
}

/// Whether `station` has the form of an ISD id, which has a digit where other ids have a country.
pub(crate) fn is_isd_id(station: &str) -> bool {
    station.bytes().take(2).any(|byte| byte.is_ascii_digit())
}

/// Names the archive that supplied the rows of `stations`, or of all stations if that is empty.
pub(crate) fn get_credit(table: &Table, stations: &[String]) -> String {
    let isd_count = stations.iter().filter(|id| is_isd_id(id)).count();
    match () {
        () if is_ghcn(table) => "NOAA GHCN-Daily".to_owned(),
        () if !is_hourly(table) => format!("table {}", table.name()),
        () if isd_count > 0 && isd_count == stations.len() => "NOAA ISD".to_owned(),
        () if isd_count == 0 && !stations.is_empty() => "NOAA GHCNh".to_owned(),
        () => "NOAA's hourly archives (ISD, GHCNh)".to_owned(),
    }
}

/// Returns the index of the column derived by `function`, or else of the main statistic of an hourly
/// table, or else of `value`, or else of the only numeric column.
pub(crate) fn find_default_column(table: &Table, function: Function) -> Result<usize> {
    let columns = table.schema().columns();
    let numeric_columns: Vec<_> = (table.schema().key_len()..columns.len())
        .filter(|&index| columns[index].kind.is_number())
        .collect();
    let find_derived = |function| {
        let get_function = |index: usize| Some(columns[index].derived.as_ref()?.function);
        numeric_columns.iter().find(|&&index| get_function(index) == Some(function))
    };
    let is_value = |&&index: &&usize| columns[index].name.eq_ignore_ascii_case("value");
    let sole_column = || numeric_columns.first().filter(|_| numeric_columns.len() == 1);
    let found = [function, Function::Sum, Function::CircularMean, Function::Highest]
        .into_iter()
        .find_map(find_derived)
        .or_else(|| numeric_columns.iter().find(is_value))
        .or_else(sole_column);
    found.copied().ok_or_else(|| Error::NoDefaultColumn {
        table: table.name().to_owned(),
        numeric_columns: numeric_columns.iter().map(|&index| columns[index].name.clone()).collect(),
    })
}

/// Returns the statistic that aggregates days into months. The inner error is the reason why the
/// table has no default statistic.
pub(crate) fn resolve_statistic(
    table: &Table,
    column: &Column,
    requested: Option<Statistic>,
) -> Result<Result<Statistic, &'static str>> {
    let (name, unit) = (table.name(), column.unit.as_deref().unwrap_or_default());
    let mut words = name.split('_').chain(column.name.split('_'));
    let last_word = words.rfind(|word| !IGNORED_WORDS.contains(word)).unwrap_or_default();
    let is_direction =
        ["°", "deg", "degrees"].contains(&unit) || DIRECTION_WORDS.contains(&last_word);
    let has_prefix = |prefixes: &[&str]| {
        is_ghcn(table) && prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    Ok(Ok(match requested {
        Some(statistic @ (Statistic::Sum | Statistic::Min | Statistic::Max)) if is_direction => {
            return Err(Error::InvalidArgument(format!(
                "table {name} contains directions, which have no {}",
                statistic.display_name()
            )));
        }
        Some(Statistic::Count) => Statistic::Count,
        _ if is_direction => Statistic::Direction,
        Some(statistic) => statistic,
        None if unit == "HHMM" => return Ok(Err("its values are times of day")),
        None if has_prefix(&["wt", "wv"]) => {
            return Ok(Err("it has rows only for days on which the weather type occurred"));
        }
        None if has_prefix(&["md", "da", "dwpr"]) => {
            return Ok(Err("each of its values covers several days"));
        }
        None if has_prefix(&SUMMED_ELEMENTS) || SUMMED_WORDS.contains(&last_word) => Statistic::Sum,
        None => Statistic::Mean,
    }))
}

/// Returns the plot title of `column`.
pub(crate) fn get_title(table: &str, column: &Column) -> String {
    let known_title = TITLES.iter().find(|(name, _)| *name == table).map(|(_, title)| *title);
    match (known_title, column.name.as_str()) {
        (None, "value") if column.unit.as_deref() == Some("°") => format!("Direction, {table}"),
        (_, "value" | "avg" | "total") => known_title.unwrap_or(table).to_owned(),
        (Some(title), "min") => format!("Daily minimum {}", title.to_lowercase()),
        (Some(title), "max") => format!("Daily maximum {}", title.to_lowercase()),
        (_, column) => format!("{table}.{column}"),
    }
}
