//! Updates of GHCN-Daily from `superghcnd` diffs.

use std::io::Write;

use rand::prelude::*;

use super::*;
use crate::synthetic::{gzip, tar};
use crate::temp_repository::assert_contains_all;

const YEARS: [i32; 3] = [2020, 2023, 2024];

/// The value of each station, date and element.
type Records = BTreeMap<String, i32>;

/// A server with one version a day in June 2024.
struct Archive {
    mirror: Mirror,
    records: Records,
    day: u32,
    rng: StdRng,
}

fn format_lines<'a>(records: impl Iterator<Item = (&'a String, &'a i32)>) -> String {
    records.map(|(key, value)| format!("{key},{value},,,C,\n")).collect()
}

fn format_diff_path(from: u32, to: u32) -> String {
    format!("superghcnd/superghcnd_diff_202406{from:02}_to_202406{to:02}.tar.gz")
}

fn create_diff(members: &[(&str, &str)]) -> Vec<u8> {
    gzip(tar(&Vec::from_iter(members.iter().map(|&(name, text)| (name, text.as_bytes())))))
}

impl Archive {
    /// Publishes the version of 20 June, and downloads it for `stations`.
    fn with_download(seed: u64, stations: &[&str]) -> Archive {
        let mut records = Records::new();
        for year in YEARS {
            for index in 0..200 {
                records.insert(
                    format!("USC000000{:02},{year}010{},PRCP", index / 4, index % 4 + 1),
                    1,
                );
            }
        }
        let (mirror, rng) = (Mirror::new(Source::GhcnDaily), StdRng::seed_from_u64(seed));
        let mut archive = Archive { mirror, records, day: 20, rng };
        archive.publish();
        assert_succeeded(archive.mirror.download("2020-", stations));
        archive
    }

    fn publish(&mut self) {
        for year in YEARS {
            let records = self.records.iter().filter(|(key, _)| key.contains(&format!(",{year}")));
            self.mirror.put(&format!("by_year/{year}.csv.gz"), gzip(format_lines(records)));
        }
        let version = format_version(&format!("3.35-upd-202406{:02}18", self.day));
        self.mirror.server.put("ghcnd-version.txt", version);
    }

    /// Changes random rows, publishes the version `day_count` days later, and returns the path of
    /// its diff.
    fn advance(&mut self, day_count: u32) -> String {
        let (old, rng) = (self.records.clone(), &mut self.rng);
        for year in YEARS {
            for _ in 0..5 {
                let series = ["USC00000001,PRCP", "USC00000099,TMAX", "CAN00000001,WSFG"];
                let (station, element) = series.choose(rng).unwrap().split_once(',').unwrap();
                let key = format!("{station},{year}010{},{element}", rng.random_range(4..=5));
                match rng.random_range(-1..3) {
                    -1 => self.records.remove(&key),
                    value => self.records.insert(key, value),
                };
            }
            self.records.insert(format!("USC00000002,{year}0101,PRCP"), self.day as i32);
        }
        let new = &self.records;
        let is_updated =
            |(key, value): &(&String, &i32)| old.get(*key).is_some_and(|old| old != *value);
        let diff = create_diff(&[
            (
                "diff/insert.csv",
                &format_lines(new.iter().filter(|(key, _)| !old.contains_key(*key))),
            ),
            ("diff/update.csv", &format_lines(new.iter().filter(is_updated))),
            (
                "diff/delete.csv",
                &format_lines(old.iter().filter(|(key, _)| !new.contains_key(*key))),
            ),
        ]);
        let path = format_diff_path(self.day, self.day + day_count);
        self.mirror.server.put(&path, diff);
        self.day += day_count;
        self.publish();
        path
    }

    fn has_requested_year_file(&self) -> bool {
        YEARS.iter().any(|year| self.mirror.has_requested(&format!("{year}.csv.gz")))
    }

    /// Updates, asserts that year files gave the result of a fresh import, and returns the notes.
    #[track_caller]
    fn expect_fallback(&mut self) -> String {
        self.mirror.options.allow_removals = true;
        let notes = assert_succeeded(self.mirror.update()).notes.concat();
        assert!(self.mirror.is_current() && self.has_requested_year_file(), "{notes}");
        notes
    }
}

#[test]
fn random_chains_of_diffs_match_fresh_import_without_year_files() {
    for seed in 0..4 {
        let mut archive = Archive::with_download(seed, &[]);
        for day_counts in [&[1][..], &[], &[1, 3, 1], &[2]] {
            day_counts.iter().for_each(|&day_count| drop(archive.advance(day_count)));
            let report = assert_succeeded(archive.mirror.update());
            assert_eq!((report.traffic.whole, report.notes), (day_counts.len() as u64, vec![]));
            assert!(
                archive.mirror.is_current() && !archive.has_requested_year_file(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn diffs_apply_only_to_subscribed_stations() {
    let stations = ["USC00000001", "USC00000002", "USC00000003", "USC00000004"];
    let mut stations = Vec::from_iter(stations.map(String::from));
    // Over 200 stations are read from the year files.
    stations.extend(
        (10..220).map(|number| format!("USC00000{number:03}")).filter(|id| id != "USC00000099"),
    );
    let mut archive =
        Archive::with_download(1, &Vec::from_iter(stations.iter().map(String::as_str)));
    archive.advance(1);
    assert_succeeded(archive.mirror.update());
    let expected =
        archive.mirror.import_reference(|_| true, &Options { stations, ..Options::default() });
    assert_eq!(archive.mirror.repo.state(), expected.state());
    assert!(!archive.has_requested_year_file());
}

#[test]
fn chain_with_gap_falls_back_to_year_files_and_then_resumes() {
    for gap_index in 0..3 {
        let mut archive = Archive::with_download(1, &[]);
        let paths = [2, 2, 2].map(|day_count| archive.advance(day_count));
        archive.mirror.remove_file(&paths[gap_index]);
        archive.expect_fallback();
        archive.advance(1);
        assert_succeeded(archive.mirror.update());
        assert!(archive.mirror.is_current() && !archive.has_requested_year_file());
    }
}

#[test]
fn invalid_diff_falls_back_to_year_files() {
    let (stored, new) =
        ("USC00000003,20240101,PRCP,5,,,C,\n", "USC00000003,20240109,PRCP,5,,,C,\n");
    let valid = create_diff(&[("update.csv", stored)]);
    let many: String = (10..40).map(|id| format!("USC000000{id},20240101,PRCP,1,,,C,\n")).collect();
    for (diff, cause) in [
        (b"<html>Moved</html>".to_vec(), "not a valid tar.gz"),
        (valid[..valid.len() - 4].to_vec(), "not a valid tar.gz"),
        (gzip(stored), "not a complete tar"),
        (create_diff(&[]), "no members"),
        (create_diff(&[("changes.csv", stored)]), "changes.csv is unexpected"),
        (create_diff(&[("a/insert.csv", new), ("b/insert.csv", "")]), "b/insert.csv is unexpected"),
        (create_diff(&[("insert.csv", stored)]), "inserts a row that exists"),
        (create_diff(&[("update.csv", new)]), "row that does not exist"),
        (create_diff(&[("delete.csv", new)]), "row that does not exist"),
        (create_diff(&[("update.csv", stored), ("delete.csv", stored)]), "twice"),
        (create_diff(&[("update.csv", &stored.replace(",C,", ",C"))]), "eight fields"),
        (create_diff(&[("update.csv", &stored.replace(",5,", ",-9999,"))]), "invalid PRCP"),
        (create_diff(&[("insert.csv", &new.replace("0109", "1209"))]), "invalid PRCP"),
        (create_diff(&[("delete.csv", &many)]), "over 5%"),
    ] {
        let mut archive = Archive::with_download(1, &[]);
        archive.records.insert("USC00000002,20240101,PRCP".into(), 7);
        archive.day += 1;
        archive.publish();
        archive.mirror.server.put(&format_diff_path(20, 21), diff);
        assert_contains_all(&archive.expect_fallback(), &[cause]);
    }
}

#[test]
fn new_release_full_option_and_30_days_use_year_files() {
    let changes: [fn(&mut Mirror); 3] = [
        |mirror| mirror.server.put("ghcnd-version.txt", format_version("3.36-por-2024062118")),
        |mirror| mirror.download_options.full = true,
        |mirror| mirror.download_options.now = parse_time("2024-08-01"),
    ];
    for change in changes {
        let mut archive = Archive::with_download(1, &[]);
        archive.advance(1);
        change(&mut archive.mirror);
        archive.expect_fallback();
        assert!(!archive.mirror.has_requested("superghcnd_diff"));
    }
}

#[test]
fn large_old_year_waits_for_late_diff() {
    let mut archive = Archive::with_download(1, &[]);
    let mut padding = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    padding.write_all(format!("{:1023}\n", "").repeat(1024).as_bytes()).unwrap();
    let path = "by_year/2020.csv.gz";
    archive
        .mirror
        .put(path, [archive.mirror.files[path].clone(), padding.finish().unwrap()].concat());
    assert_succeeded(archive.mirror.update());

    archive.advance(1);
    let late_path = archive.advance(1);
    let late_diff = std::fs::read(archive.mirror.directory.path().join(&late_path)).unwrap();
    archive.mirror.remove_file(&late_path);
    archive.mirror.options.allow_removals = true;
    assert_contains_all(
        &assert_succeeded(archive.mirror.update()).notes.concat(),
        &["as of 2024-06-21"],
    );
    assert!(archive.mirror.has_requested("2024.csv.gz") && !archive.mirror.has_requested(path));

    archive.mirror.server.put(&late_path, late_diff);
    assert_succeeded(archive.mirror.update());
    assert!(archive.mirror.is_current() && !archive.mirror.has_requested(path));
}

#[test]
fn year_file_from_earlier_on_the_day_of_a_version_is_not_at_that_version() {
    let mut archive = Archive::with_download(0, &[]);
    let diff_path = archive.advance(1);
    archive.mirror.remove_file(&diff_path);
    archive.mirror.set_modified("by_year/2020.csv.gz", "2024-06-21");
    assert_succeeded(archive.mirror.update());
    archive.advance(1);
    assert_succeeded(archive.mirror.update());
    assert!(archive.mirror.has_requested("2020.csv.gz"));
}
