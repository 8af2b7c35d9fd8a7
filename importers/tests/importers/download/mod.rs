//! Downloads and updates, from a mirror on loopback.

mod branches;
mod cache;
mod cluster;
mod daily;
mod diffs;
mod failures;
mod growth;
mod layouts;
mod mirrors;
mod renaming;
mod staleness;
mod truncation;
mod variables;

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use daybook_importers::download::{
    self, DownloadOptions, MirrorList, Mirrors, Report, Subscription, UpdateOverrides,
};
use daybook_importers::{Options, Source};
use daybook_net::{Http, Policy};
use daybook_store::{Day, DayRange};
use daybook_testkit::FileServer;

use crate::ghcnh::{FIELD, Header, Line, psv};
use crate::temp_repository::{TempRepository, stream};

const HILL: &str = "USW00099902";
const COVE: &str = "NOI0000XXXX";

/// A server, and a repository that downloads from it.
struct Mirror {
    source: Source,
    server: FileServer,
    /// What is served, by path.
    files: BTreeMap<String, Vec<u8>>,
    repo: TempRepository,
    download_options: DownloadOptions,
    options: Options,
    directory: tempfile::TempDir,
}

fn parse_time(day: &str) -> DateTime<Utc> {
    format!("{day}T06:00:00Z").parse().unwrap()
}

fn create_policy() -> Policy {
    Policy { retries: 2, initial_backoff: Duration::from_millis(1), ..Policy::default() }
}

/// Replaces NOAA's addresses, so that no test can contact them.
fn create_mirrors(urls: &[String], retired_urls: &[String]) -> Mirrors {
    let parse_urls = |urls: &[String]| urls.iter().map(|url| url.parse().unwrap()).collect();
    Mirrors::from_fn(|_| MirrorList {
        primary: urls[0].parse().unwrap(),
        fallbacks: parse_urls(&urls[1..]),
        retired: parse_urls(retired_urls),
    })
}

/// The text of `ghcnd-version.txt` for a `version` such as `3.35-upd-2024063018`.
fn format_version(version: &str) -> String {
    format!(
        "The current version of GHCN Daily is {version} (i.e, an update),\nafter 3.30-por-2020010100.\n"
    )
}

/// Reports at 51 minutes past every other hour, for some days from `first`.
fn generate_reports(first: &str, days: i32) -> Vec<Line> {
    let first: Day = first.parse().unwrap();
    let line = |n: i32| {
        let day = first.plus(n / 12);
        let tenths = (day.number() * 7 + n % 12 * 13) % 300;
        let temperature = format!("temperature={}.{}||5|FM15|343", 10 + tenths / 10, tenths % 10);
        (
            format!("{day}T{:02}:51", n % 12 * 2 + 1),
            format!("{temperature} wind_speed=3.1|N|5|FM15|343"),
        )
    };
    (0..days * 12).map(line).collect()
}

fn format_path(station: &str, year: &str) -> String {
    format!("access/by-year/{year}/psv/GHCNh_{station}_{year}.psv")
}

impl Mirror {
    fn new(source: Source) -> Mirror {
        let directory = tempfile::tempdir().unwrap();
        let http = Http::new(create_policy()).unwrap();
        let (server, repo) = (FileServer::start(&directory), TempRepository::new(source));
        let download_options = DownloadOptions {
            http,
            mirrors: create_mirrors(&[server.url("default")], &[]),
            now: parse_time("2024-07-01"),
            ..DownloadOptions::new().unwrap()
        };
        Mirror {
            source,
            server,
            files: BTreeMap::new(),
            repo,
            download_options,
            options: Options::default(),
            directory,
        }
    }

    /// Two GHCNh stations with some days from 1 March 2024, downloaded with an open end.
    fn with_download(days: i32) -> Mirror {
        let mut mirror = Mirror::new(Source::Ghcnh);
        mirror.publish(FIELD, &generate_reports("2024-03-01", days));
        mirror.publish(HILL, &generate_reports("2024-03-01", days));
        assert_succeeded(mirror.download("2024-", &[]));
        mirror
    }

    fn put(&mut self, path: &str, content: impl AsRef<[u8]>) {
        self.server.put(path, &content);
        self.files.insert(path.into(), content.as_ref().into());
    }

    /// Serves a GHCNh station's file for the year of its reports.
    fn publish(&mut self, station: &str, lines: &[Line]) {
        self.put(&format_path(station, &lines[0].0[..4]), psv(Header::Version11, station, lines));
    }

    /// Sets the `Last-Modified` of a file to `day`.
    fn set_modified(&self, path: &str, day: &str) {
        let file = std::fs::File::open(self.directory.path().join(path)).unwrap();
        file.set_modified(parse_time(day).into()).unwrap();
    }

    /// Removes a file from the server.
    fn remove_file(&self, path: &str) {
        std::fs::remove_file(self.directory.path().join(path)).unwrap();
    }

    fn download(&self, years: &str, stations: &[&str]) -> Report {
        self.download_from(&self.server.url(""), years, stations)
    }

    fn download_from(&self, address: &str, years: &str, stations: &[&str]) -> Report {
        self.download_subscription(Some(address), years, stations)
    }

    /// Uses the default mirrors if `address` is `None`.
    fn download_subscription(
        &self,
        address: Option<&str>,
        years: &str,
        stations: &[&str],
    ) -> Report {
        let (address, years) = (address.map(|url| url.parse().unwrap()), years.parse().unwrap());
        let requested =
            Subscription::new(self.source, address, years, stations, DayRange::ALL).unwrap();
        self.server.clear_log();
        download::download(&self.repo.repository, &requested, &self.options, &self.download_options)
            .unwrap()
    }

    fn update(&self) -> Report {
        self.update_with(UpdateOverrides::default())
    }

    fn update_with(&self, overrides: UpdateOverrides) -> Report {
        self.server.clear_log();
        download::update(&self.repo.repository, &overrides, &self.options, &self.download_options)
            .unwrap()
    }

    /// A single import of the served files whose paths satisfy `is_selected`.
    fn import_reference(
        &self,
        is_selected: impl Fn(&str) -> bool,
        options: &Options,
    ) -> TempRepository {
        let reference = TempRepository::new(self.source);
        let files = self.files.iter().filter(|(path, _)| is_selected(path));
        reference
            .try_import(files.map(|(path, bytes)| stream(path, bytes)).collect(), options)
            .unwrap();
        reference
    }

    /// Whether the last operation has requested a path that contains `part`.
    fn has_requested(&self, part: &str) -> bool {
        self.server.requests().iter().any(|request| request.path.contains(part))
    }

    fn is_current(&self) -> bool {
        self.repo.state() == self.import_reference(|_| true, &Options::default()).state()
    }

    /// Updates, compares with a reference import, and returns the counts of files read in full,
    /// read from their tails, and unchanged.
    #[track_caller]
    fn update_and_compare(&self) -> (u64, u64, u64) {
        let traffic = assert_succeeded(self.update()).traffic;
        assert_eq!(self.repo.state(), self.import_reference(|_| true, &Options::default()).state());
        (traffic.whole, traffic.tails, traffic.unchanged)
    }

    /// Updates, asserts that this fails and changes nothing, and returns the failures.
    #[track_caller]
    fn expect_update_failure(&self) -> String {
        let before = self.repo.revision();
        let text = format_failures(&self.update());
        assert!(!text.is_empty());
        assert_eq!(self.repo.revision(), before, "{text}");
        text
    }
}

fn format_failures(report: &Report) -> String {
    report
        .failures
        .iter()
        .map(|failure| format!("{}: {}\n", failure.subject, failure.error))
        .collect()
}

#[track_caller]
fn assert_succeeded(report: Report) -> Report {
    assert_eq!(format_failures(&report), "");
    report
}
