//! One-line descriptions of NOAA's tables.

use daybook_store::Table;

use super::{
    COUNTRIES, NoaaTable, SELECTED_VARIABLES, SOURCES, STATION_CODES, STATION_DETAILS, STATIONS,
    classify_table, hourly,
};

const REFERENCE_TABLES: [(&str, &str); 6] = [
    (STATIONS, "Name, position and dates of each station with data"),
    (STATION_DETAILS, "Station metadata from each list and report"),
    (STATION_CODES, "ICAO codes and WMO numbers"),
    (COUNTRIES, "Names of FIPS country codes"),
    (SOURCES, "Downloads that an update continues"),
    (SELECTED_VARIABLES, "Hourly tables that imports write"),
];

/// GHCN-Daily's elements. A code of two letters stands for a family of them.
const DAILY_ELEMENTS: &[(&str, &str)] = &[
    ("acmc", "Mean cloudiness, by ceilometer"),
    ("acmh", "Mean cloudiness, by observer"),
    ("acsc", "Mean daytime cloudiness, by ceilometer"),
    ("acsh", "Mean daytime cloudiness, by observer"),
    ("adpt", "Mean dew point"),
    ("aslp", "Mean sea-level pressure"),
    ("astp", "Mean station pressure"),
    ("awbt", "Mean wet-bulb temperature"),
    ("awdr", "Mean wind direction"),
    ("awnd", "Mean wind speed"),
    ("dwpr", "Wet days in a multi-day total"),
    ("evap", "Pan evaporation"),
    ("fmtm", "Time of the fastest wind"),
    ("frgb", "Base of frozen ground"),
    ("frgt", "Top of frozen ground"),
    ("frth", "Thickness of frozen ground"),
    ("gaht", "River height above the gauge"),
    ("mnpn", "Minimum temperature of pan water"),
    ("mxpn", "Maximum temperature of pan water"),
    ("pgtm", "Time of the peak gust"),
    ("prcp", "Precipitation"),
    ("psun", "Share of possible sunshine"),
    ("rhav", "Mean relative humidity"),
    ("rhmn", "Minimum relative humidity"),
    ("rhmx", "Maximum relative humidity"),
    ("snow", "Snowfall"),
    ("snwd", "Snow depth"),
    ("tavg", "Mean temperature"),
    ("taxn", "Mean of maximum and minimum temperature"),
    ("thic", "Thickness of ice on water"),
    ("tmax", "Maximum temperature"),
    ("tmin", "Minimum temperature"),
    ("tobs", "Temperature at the time of observation"),
    ("tsun", "Sunshine duration"),
    ("wdfg", "Direction of the peak gust"),
    ("wdmv", "Wind run"),
    ("wesd", "Water equivalent of snow on the ground"),
    ("wesf", "Water equivalent of snowfall"),
    ("wsfg", "Speed of the peak gust"),
    ("da", "Days covered by a multi-day value"),
    ("md", "Value over several days"),
    ("sn", "Minimum soil temperature"),
    ("sx", "Maximum soil temperature"),
    ("wd", "Direction of the fastest wind"),
    ("ws", "Speed of the fastest wind"),
    ("wt", "Days with a weather type"),
    ("wv", "Days with a weather type in the vicinity"),
];

/// What `table` contains, if it is one of NOAA's.
pub fn describe_table(table: &Table) -> Option<&'static str> {
    let name = table.name();
    let entries = match classify_table(table)? {
        NoaaTable::Hourly => {
            return Some(hourly::ELEMENTS.iter().find(|it| it.table == name)?.description);
        }
        NoaaTable::Daily => DAILY_ELEMENTS,
        NoaaTable::Reference => &REFERENCE_TABLES,
    };
    entries.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, text)| text)
}
