//! Locates an archive's files on a server.
//!
//! NOAA's servers and buckets use different layouts for the same files, and a mirror may have any
//! subset of one, so each known layout is tried in turn.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use daybook_net::{ErrorKind, FileInfo, Http, Listed, Lister, Span, redact};

use super::version::ArchiveVersion;
use super::{Error, Result};
use crate::Source;
use crate::ingest::input::BYTE_ORDER_MARK;
use crate::ingest::input::remote::is_url;
use crate::noaa::source::{ServerLayout, YearLayout};
use crate::noaa::stations::StationId;

pub(super) const ISD_LAST_YEAR: i32 = 2025;
pub(super) const PARQUET: &str = ".parquet";

/// Up to this many station files are requested by name. For more, a listing or the year file is
/// faster.
pub(super) const MAX_STATIONS_BY_NAME: usize = 200;

/// The HTTP or HTTPS URL of an archive's directory. It is displayed and stored without credentials.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(String);

impl Address {
    pub(super) fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    pub(super) fn is_below(&self, base: &Address) -> bool {
        self.0.starts_with(&base.0)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Address> {
        let text = text.trim();
        let cause = if text.starts_with("s3://") {
            "give a bucket as https://BUCKET.s3.amazonaws.com"
        } else if !is_url(text) {
            "it must start with http:// or https://"
        } else if text.contains(['?', '#']) {
            "it must not contain ? or #"
        } else {
            return Ok(Address(format!("{}/", text.trim_end_matches('/'))));
        };
        Err(Error::BadAddress { address: redact(text), cause })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.0))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A file on a server, which may not exist if its URL was derived from a station id.
#[derive(Clone, Debug)]
pub(super) struct RemoteFile {
    pub url: String,
    /// The station, for a single-station file.
    pub station: Option<StationId>,
    /// Whether a listing names it, so that its absence is a failure.
    pub is_listed: bool,
    pub etag: Option<String>,
    /// The same data in larger formats, in order of preference.
    pub fallbacks: Vec<RemoteFile>,
}

impl RemoteFile {
    pub fn from_url(url: String, station: Option<StationId>) -> RemoteFile {
        RemoteFile { url, station, is_listed: false, etag: None, fallbacks: Vec::new() }
    }

    /// This file and its fallbacks.
    pub fn iter_formats(&self) -> impl Iterator<Item = &RemoteFile> {
        [self].into_iter().chain(&self.fallbacks)
    }
}

/// The files that a server has for a year or a batch.
pub(super) enum RemoteYear {
    Nothing,
    YearFile(String),
    Stations(Vec<RemoteFile>),
}

/// One archive on one server.
pub(super) struct Site {
    pub source: Source,
    pub address: Address,
    server: &'static ServerLayout,
    http: Http,
    lister: Lister,
    /// The layout in which station files were found. Other years are assumed to use it too.
    stations_layout: OnceLock<YearLayout>,
    version: OnceLock<Option<ArchiveVersion>>,
    omits_parquet: AtomicBool,
}

impl Site {
    pub fn new(source: Source, address: Address, http: &Http) -> Site {
        let lister = Lister::new(http.clone());
        let server = &source.info().server;
        Site {
            source,
            address,
            server,
            http: http.clone(),
            lister,
            stations_layout: OnceLock::new(),
            version: OnceLock::new(),
            omits_parquet: AtomicBool::new(false),
        }
    }

    /// The station and country lists, each as its candidate URLs.
    pub fn locate_lists(&self) -> Vec<Vec<RemoteFile>> {
        let remote = |path: &&str| RemoteFile::from_url(self.address.join(path), None);
        self.server.lists.iter().map(|candidates| candidates.iter().map(remote).collect()).collect()
    }

    /// The version that the server had at the first call, if it has a readable version file.
    pub fn get_version(&self) -> Option<ArchiveVersion> {
        const MAX_BYTES: u64 = 64 << 10;
        *self.version.get_or_init(|| {
            let request = self.http.request(&self.address.join(self.server.version_file?));
            let text = request.no_cache().send().ok()?.into_vec(MAX_BYTES).ok()?;
            ArchiveVersion::parse(&String::from_utf8_lossy(&text))
        })
    }

    pub fn is_parquet_enabled(&self) -> bool {
        !self.omits_parquet.load(Relaxed)
    }

    /// Makes [`Site::find`] omit Parquet files. Returns false if it already does.
    pub fn disable_parquet(&self) -> bool {
        !self.omits_parquet.swap(true, Relaxed)
    }

    /// The files of `year` for some stations, or for all if none is given.
    pub fn find(&self, year: i32, stations: &[StationId]) -> Result<RemoteYear> {
        let mut layouts = self.server.years.to_vec();
        if let Some(&known) = self.stations_layout.get().filter(|_| !stations.is_empty()) {
            layouts = vec![known];
        } else if !stations.is_empty() {
            layouts.sort_by_key(|layout| !matches!(layout, YearLayout::Stations(..)));
        }
        let mut found = find_first(layouts, |layout| self.probe(layout, year, stations))?;
        // These archives lag behind the station files, so they are used only if there are none.
        if found.is_none() && self.server.has_dated_archives && self.stations_layout.get().is_none()
        {
            found = self.find_dated_archive(year)?.map(RemoteYear::YearFile);
        }
        Ok(found.unwrap_or(RemoteYear::Nothing))
    }

    /// The index of the station layout of the first of `years` that the server has, if any. It is
    /// sent to the workers, which would otherwise each detect a layout from their own year.
    pub fn detect_layout<'a>(
        &self,
        years: impl Iterator<Item = (i32, &'a [StationId])>,
    ) -> Option<usize> {
        for (year, stations) in
            years.filter(|(_, ids)| self.server.has_dated_archives || !ids.is_empty())
        {
            // An error here recurs, and is reported, in that year's task.
            if !matches!(self.find(year, stations), Ok(RemoteYear::Nothing)) {
                break;
            }
        }
        let known = self.stations_layout.get()?;
        self.server.years.iter().position(|layout| layout == known)
    }

    /// Uses the result of [`Site::detect_layout`] from another machine.
    pub fn set_layout(&self, index: Option<usize>) {
        if let Some(&layout) = index.and_then(|index| self.server.years.get(index)) {
            self.stations_layout.get_or_init(|| layout);
        }
    }

    /// The files of the directory `path` whose names satisfy `is_selected`. Empty if it is absent,
    /// or is a page that links to none of them.
    pub fn list_directory(
        &self,
        path: &str,
        is_selected: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Listed>> {
        match self.lister.list(&self.address.join(path), is_selected) {
            Err(error) if matches!(error.kind, ErrorKind::Absent | ErrorKind::NoListing(_)) => {
                Ok(Vec::new())
            }
            files => Ok(files?),
        }
    }

    /// The latest archive of `year`. Archive names contain their creation date.
    fn find_dated_archive(&self, year: i32) -> Result<Option<String>> {
        let (directory, mark) = (self.address.join("archive/"), format!("_d{year}_c"));
        let archives = self.list_directory("archive/", &|name| name.ends_with(".tar.gz"))?;
        let dated =
            archives.iter().filter_map(|file| Some((file.name.split_once(&mark)?.1, &file.name)));
        Ok(dated.max().map(|(_, name)| format!("{directory}{name}")))
    }

    /// Whether [`Site::find`] returns a file that exists.
    pub fn has_year(&self, year: i32, stations: &[StationId]) -> Result<bool> {
        match self.find(year, stations)? {
            RemoteYear::Nothing => Ok(false),
            RemoteYear::YearFile(_) => Ok(true),
            RemoteYear::Stations(files) => self.has_any(&files),
        }
    }

    fn probe(
        &self,
        layout: YearLayout,
        year: i32,
        stations: &[StationId],
    ) -> Result<Option<RemoteYear>> {
        let substitute_year = |pattern: &str| pattern.replace("{year}", &year.to_string());
        match layout {
            YearLayout::YearFile(path) => {
                let url = self.address.join(&substitute_year(path));
                Ok(self.exists(&url)?.then_some(RemoteYear::YearFile(url)))
            }
            YearLayout::Stations(directory, formats) => {
                let is_enabled =
                    |path: &&&str| self.is_parquet_enabled() || !path.ends_with(PARQUET);
                let format_path = |path| substitute_year(&format!("{directory}{path}"));
                let patterns = Vec::from_iter(formats.iter().filter(is_enabled).map(format_path));
                Ok(self.find_station_files(&patterns, stations)?.map(|files| {
                    self.stations_layout.get_or_init(|| layout);
                    RemoteYear::Stations(files)
                }))
            }
        }
    }

    /// `patterns` are the paths of a station's file in each format, in order of preference.
    fn find_station_files(
        &self,
        patterns: &[String],
        stations: &[StationId],
    ) -> Result<Option<Vec<RemoteFile>>> {
        if (1..=MAX_STATIONS_BY_NAME).contains(&stations.len()) {
            let locate = |&station: &StationId| {
                patterns.iter().map(move |pattern| self.locate_station_file(pattern, station))
            };
            let files = group_by_station(stations.iter().flat_map(locate));
            if self.stations_layout.get().is_some() || self.has_any(&files)? {
                return Ok(Some(files));
            }
        }
        // Even if the few requested stations have no file, the listing identifies the layout, which
        // avoids scanning the whole year's archive for them.
        let patterns = Vec::from_iter(patterns.iter().filter_map(|path| path.rsplit_once('/')));
        let mut files = Vec::new();
        // Every station has the last format, so once that is listed the others may fail.
        for formats in patterns.chunk_by(|a, b| a.0 == b.0).rev() {
            match self.list_station_files(formats) {
                Err(_) if !files.is_empty() => {}
                listed => files = [listed?, files].concat(),
            }
        }
        let is_found = !files.is_empty();
        let is_requested =
            |id: StationId| stations.is_empty() || stations.binary_search(&id).is_ok();
        files.retain(|file| file.station.is_some_and(is_requested));
        Ok(is_found.then(|| group_by_station(files.into_iter())))
    }

    /// The files of `formats`, which are one directory with several name patterns, by pattern.
    fn list_station_files(&self, formats: &[(&str, &str)]) -> Result<Vec<RemoteFile>> {
        let parse_station = |pattern: &str, name: &str| {
            let (before, rest) = pattern.split_once('{')?;
            self.source.parse_station_id(name.strip_circumfix(before, rest.split_once('}')?.1)?)
        };
        let is_selected =
            |name: &str| formats.iter().any(|(_, pattern)| parse_station(pattern, name).is_some());
        let directory = format!("{}/", formats[0].0);
        let listed = self.list_directory(&directory, &is_selected)?;
        let mut files = Vec::new();
        for (_, pattern) in formats {
            files.extend(listed.iter().filter_map(|Listed { name, etag }| {
                let station = Some(parse_station(pattern, name)?);
                let file = RemoteFile::from_url(self.address.join(&directory) + name, station);
                Some(RemoteFile { is_listed: true, etag: etag.clone(), ..file })
            }));
        }
        Ok(files)
    }

    pub fn locate_station_file(&self, pattern: &str, station: StationId) -> RemoteFile {
        let (usaf, wban) = station.as_str().split_at(6);
        let path = pattern.replace("{id}", station.as_str());
        let path = path.replace("{usaf-wban}", &format!("{usaf}-{wban}"));
        RemoteFile::from_url(self.address.join(&path), Some(station))
    }

    /// Errors are ignored if any file exists, so that one station cannot block the others.
    pub fn has_any(&self, files: &[RemoteFile]) -> Result<bool> {
        let check_exists =
            |file: &RemoteFile| Ok((file.is_listed || self.exists(&file.url)?).then_some(()));
        Ok(find_first(files.iter().flat_map(RemoteFile::iter_formats), check_exists)?.is_some())
    }

    pub fn exists(&self, url: &str) -> Result<bool> {
        Ok(self.stat_file(url)?.is_some())
    }

    /// `None` if there is no such file, or an HTML page in its place.
    pub fn stat_file(&self, url: &str) -> Result<Option<FileInfo>> {
        const HEAD_LEN: u64 = 64;
        let response = match self.http.request(url).span(Span::Range(0..HEAD_LEN)).send() {
            Err(error)
                if matches!(error.kind, ErrorKind::OutOfRange | ErrorKind::WrongRange { .. }) =>
            {
                return Ok(self.http.stat(url)?);
            }
            response => ignore_absent(response)?,
        };
        let Some(download) = response else { return Ok(None) };
        let info = download.info().clone();
        Ok((!is_html(&download.into_vec(HEAD_LEN)?)).then_some(info))
    }
}

/// One file per station, with the station's later files as its fallbacks.
fn group_by_station(files: impl Iterator<Item = RemoteFile>) -> Vec<RemoteFile> {
    let mut by_station = BTreeMap::<_, RemoteFile>::new();
    for file in files {
        match by_station.get_mut(&file.station) {
            Some(preferred) => preferred.fallbacks.push(file),
            None => drop(by_station.insert(file.station, file)),
        }
    }
    by_station.into_values().collect()
}

/// Whether `head` starts with markup, as no file of NOAA's archives does. Some servers send such a
/// page with status 200 for a missing file.
pub(super) fn is_html(head: &[u8]) -> bool {
    head.trim_prefix(BYTE_ORDER_MARK).trim_ascii_start().starts_with(b"<")
}

/// Converts a not-found error to `None`.
pub(super) fn ignore_absent<T>(result: daybook_net::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_absent() => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// The first `Some` that `probe` returns. If there is none, the first error, which may have hidden
/// a match.
pub(super) fn find_first<P, T>(
    candidates: impl IntoIterator<Item = P>,
    probe: impl Fn(P) -> Result<Option<T>>,
) -> Result<Option<T>> {
    const MAX_OUTAGES: usize = 3;
    let mut failures = Vec::new();
    for candidate in candidates {
        match probe(candidate) {
            Ok(None) => {}
            Err(error) => failures.push(error),
            found => return found,
        }
        if failures.iter().filter(|error| error.is_outage()).count() == MAX_OUTAGES {
            break;
        }
    }
    failures.into_iter().next().map_or(Ok(None), Err)
}
