//! Where NOAA's servers and their mirrors have a source's files.

/// The URLs of a source, and the candidate paths of its files below any base URL. Paths have the
/// placeholders `{year}` and `{id}` (a station). `{usaf-wban}` is an ISD id with a hyphen.
pub(crate) struct ServerLayout {
    /// NOAA's base URLs, in order of preference. Not empty.
    pub mirrors: &'static [&'static str],
    /// The base URLs that earlier releases recorded by default, and that NOAA no longer serves.
    pub retired_urls: &'static [&'static str],
    /// The candidate paths of each list.
    pub lists: &'static [&'static [&'static str]],
    /// The layouts of a year's files, in order of preference.
    pub years: &'static [YearLayout],
    /// The candidate paths of a file with all years of one station.
    pub station_histories: &'static [&'static str],
    /// The file that names the version of the whole archive. Its diffs lead between versions.
    pub version_file: Option<&'static str>,
    /// Whether `archive/` has year files with their creation date in their names.
    pub has_dated_archives: bool,
    /// Whether a year file is one text with all stations, and not an archive of station files.
    pub is_year_file_single_text: bool,
}

/// The paths of one year's files.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum YearLayout {
    /// All stations in one file.
    YearFile(&'static str),
    /// A directory, and the paths of a station's file below it, in each format, smallest first.
    Stations(&'static str, &'static [&'static str]),
}
