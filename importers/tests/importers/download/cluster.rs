//! Compares downloads on a cluster with the same downloads in one process.

use daybook_importers::download::TransferStats;
use daybook_testkit::Fault;

use super::*;
use crate::cluster::{RepositoryPair, format_prcp, format_summary};
use crate::synthetic::{self, HARBOUR, SUMMIT, gzip, isd_csv, tar};
use crate::temp_repository::assert_contains_all;

impl RepositoryPair {
    /// Runs `work` on both repositories, compares the reports, and returns the distributed one.
    #[track_caller]
    fn fetch(&self, work: impl Fn(&TempRepository, &Options) -> Report) -> Report {
        let mut local = work(&self.local, &Options::default());
        let mut distributed = work(&self.distributed, &self.with_cluster(&Options::default()));
        let summarize = |report: &mut Report| {
            let Report {
                traffic, days, head, absent_years, withdrawn_files, truncated_files, ..
            } = &*report;
            let TransferStats { whole, tails, unchanged, .. } = traffic;
            let files = (whole, tails, unchanged, absent_years, withdrawn_files, truncated_files);
            let outcome = format!("{:?}", (files, days, head, report.revisions.len()));
            (outcome, format_failures(report), format_summary(std::mem::take(&mut report.summary)))
        };
        assert_eq!(summarize(&mut distributed), summarize(&mut local));
        self.assert_equal();
        distributed
    }

    #[track_caller]
    fn download(&self, mirror: &Mirror, years: &str, stations: &[&str]) -> Report {
        let requested = create_subscription(mirror, &mirror.server.url(""), years, stations);
        self.fetch(|repo, options| {
            download::download(&repo.repository, &requested, options, &mirror.download_options)
                .unwrap()
        })
    }

    /// A local `update` after a distributed download must behave as after a local download.
    #[track_caller]
    fn update(&self, mirror: &Mirror, uses_workers: bool) -> Report {
        self.fetch(|repo, options| {
            let options = if uses_workers { options } else { &Options::default() };
            download::update(
                &repo.repository,
                &UpdateOverrides::default(),
                options,
                &mirror.download_options,
            )
            .unwrap()
        })
    }
}

fn create_subscription(
    mirror: &Mirror,
    address: &str,
    years: &str,
    stations: &[&str],
) -> Subscription {
    let (address, years) = (Some(address.parse().unwrap()), years.parse().unwrap());
    Subscription::new(mirror.source, address, years, stations, DayRange::ALL).unwrap()
}

#[test]
fn daily_download_commits_each_year_and_updates() {
    let (mut mirror, pair) =
        (Mirror::new(Source::GhcnDaily), RepositoryPair::new(Source::GhcnDaily));
    mirror.put("ghcnd-stations.txt", "USC00000007  40.5000  -73.2500   12.0 NY MADE UP FIELD\n");
    mirror.put("ghcnd-countries.txt", "US United States\n");
    for year in [2021, 2023, 2024] {
        mirror.put(&format!("by_year/{year}.csv.gz"), gzip(format_prcp(year, 0..400, 0)));
    }
    assert_succeeded(pair.download(&mirror, "2023", &["USC00000007"]));
    assert_eq!(pair.workers.take_names(), ["download-2023"]);
    let report = assert_succeeded(pair.download(&mirror, "2021-", &[]));
    assert_eq!((report.revisions.len(), &report.absent_years[..]), (3, &[2022][..]));
    assert!(report.traffic.bytes > 10_000);
    assert_eq!(pair.workers.take_names().len(), 5);
    assert_eq!(assert_succeeded(pair.update(&mirror, false)).traffic.unchanged, 3);

    pair.correct("prcp", "USC00000009", "2023-01-02", 1);
    mirror.put("by_year/2023.csv.gz", gzip(format_prcp(2023, 5..400, 1)));
    mirror.put(
        "by_year/2024.csv.gz",
        gzip(format_prcp(2024, 0..400, 0).replace("20240104", "20240105")),
    );
    let report = pair.update(&mirror, true);
    assert_eq!(report.days.changed, 4);
    assert_contains_all(&format_failures(&report), &["2024", "over 5%"]);
}

#[test]
fn hourly_archives_fail_year_by_year() {
    let (mut mirror, pair) = (Mirror::new(Source::Isd), RepositoryPair::new(Source::Isd));
    for year in 2020..=2023 {
        let file = |station| {
            let times = ["01-01T00:10", "06-01T12:00", "12-31T23:51"];
            let item = |time| synthetic::Report {
                station,
                ..synthetic::report(&format!("{year}-{time}"), year - 2000)
            };
            isd_csv(&times.map(item)) + if year == 2021 { "not a report\n" } else { "" }
        };
        let members = [("a.csv", file(HARBOUR)), ("b.csv", file(SUMMIT))];
        let members = members.each_ref().map(|(name, text)| (*name, text.as_bytes()));
        mirror.put(&format!("{year}.tar.gz"), gzip(tar(&members)));
    }
    mirror.server.inject_persistent_fault("2022.tar.gz", Fault::Status(403));
    let report = pair.download(&mirror, "2020-2023", &[]);
    assert_eq!(report.revisions.len(), 2);
    assert_contains_all(
        &format_failures(&report),
        &["ISD 2021", "a.csv, line 5", "ISD 2022", "403"],
    );
}

#[test]
fn update_reads_tails_after_cluster_download() {
    let (mut mirror, pair) = (Mirror::new(Source::Ghcnh), RepositoryPair::new(Source::Ghcnh));
    for first in ["2023-12-20", "2024-03-01"] {
        mirror.publish(FIELD, &generate_reports(first, 12));
        mirror.publish(HILL, &generate_reports(first, 10));
    }
    assert_succeeded(pair.download(&mirror, "2022-", &[FIELD, HILL, COVE]));
    for (days, uses_workers) in [(13, false), (14, true)] {
        mirror.publish(FIELD, &generate_reports("2024-03-01", days));
        assert_eq!(assert_succeeded(pair.update(&mirror, uses_workers)).traffic.tails, 1);
    }
    assert_eq!(
        pair.distributed.state(),
        mirror.import_reference(|_| true, &Options::default()).state()
    );
}

#[test]
fn password_is_not_sent_to_workers() {
    let (mut mirror, pair) =
        (Mirror::new(Source::GhcnDaily), RepositoryPair::new(Source::GhcnDaily));
    mirror.put("by_year/2023.csv.gz", gzip(format_prcp(2023, 0..3, 0)));
    let address = mirror.server.url("").replace("://", "://me:hunter2@");
    let options = pair.with_cluster(&Options::default());
    let requested = create_subscription(&mirror, &address, "2023", &[]);
    let report = download::download(
        &pair.distributed.repository,
        &requested,
        &options,
        &mirror.download_options,
    );
    let inputs =
        download::list_inputs(&[address + "by_year/2023.csv.gz"], &Default::default()).unwrap();
    let error = pair.distributed.try_import(inputs, &options).unwrap_err();
    for message in [format_failures(&report.unwrap()), error.to_string()] {
        assert_contains_all(&message, &["tasks carry no credentials"]);
        assert!(!message.contains("hunter2"));
    }
    assert_eq!(pair.workers.take_names(), [""; 0]);
}
