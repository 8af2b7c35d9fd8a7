//! The accepted names of the columns that all of NOAA's archives have.

pub(crate) const STATION: &[&str] =
    &["STATION", "STATION_ID", "GHCN_ID", "GHCND_ID", "STATION_CODE", "STATION_IDENTIFIER", "ID"];

pub(crate) const DATE: &[&str] =
    &["DATE", "DATETIME", "YEAR/MONTH/DAY", "YYYYMMDD", "OBSERVATION_DATE", "OBS_DATE"];
