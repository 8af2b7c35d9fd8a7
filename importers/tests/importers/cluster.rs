//! Compares imports on a cluster with the same imports in one process.

use std::assert_matches;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use daybook_cluster::{Engine, ResponseStream, TaskRequest};
use daybook_importers::{Cluster, Error, Input, Options, Source, Summary, TASKS};
use daybook_store::{Action, Day, DayRange, Fix, GcOptions, Value};
use daybook_testkit::InProcessEngine;
use rand::prelude::*;
use tempfile::TempDir;

use crate::synthetic::{HARBOUR, Report, SUMMIT, isd_csv, report};
use crate::temp_repository::{
    TempRepository, assert_contains_all, replace_options, stream, with_allow_removals,
};

/// Two repositories that get the same imports: one locally, and one through workers.
pub struct RepositoryPair {
    pub local: TempRepository,
    pub distributed: TempRepository,
    pub workers: Arc<InProcessEngine>,
    pub shared: TempDir,
}

impl RepositoryPair {
    pub fn new(source: Source) -> RepositoryPair {
        let (local, distributed) = (TempRepository::new(source), TempRepository::new(source));
        RepositoryPair {
            local,
            distributed,
            workers: InProcessEngine::new(&TASKS),
            shared: TempDir::new().unwrap(),
        }
    }

    pub fn with_cluster(&self, options: &Options) -> Options {
        let shared = Some(self.shared.path().display().to_string());
        Options {
            cluster: Some(Cluster { engine: self.workers.clone(), shared }),
            ..options.clone()
        }
    }

    /// Imports a directory into both repositories, and returns the task names.
    #[track_caller]
    fn import(&self, directory: &TempDir, options: &Options) -> Vec<String> {
        let local = self.local.import_paths(&[directory], options);
        let distributed = self.distributed.import_paths(&[directory], &self.with_cluster(options));
        assert_eq!(format_summary(distributed), format_summary(local));
        self.assert_equal();
        self.workers.take_names()
    }

    #[track_caller]
    pub fn assert_equal(&self) {
        assert_eq!(self.distributed.state(), self.local.state());
        assert_eq!(self.distributed.lines("sources"), self.local.lines("sources"));
        assert_eq!(self.distributed.repository.verify().unwrap().problems.len(), 0);
        assert_eq!(fs::read_dir(&self.shared).unwrap().count(), 0);
    }

    pub fn correct(&self, table: &str, station: &str, day: &str, column: usize) {
        for TempRepository { repository, .. } in [&self.local, &self.distributed] {
            let set = Action::Set([(column, Value::Number(123))].into());
            let days = DayRange::only(day.parse().unwrap());
            let transaction = repository.begin().unwrap();
            let fix = Fix::new(days, vec![station.to_owned().into()], set);
            transaction.correct(table, &[fix], "Correct").unwrap();
            transaction.commit("Correct").unwrap();
        }
    }

    #[track_caller]
    fn expect_failure(&self, inputs: Vec<Input>, options: &Options) -> Error {
        let error = self.distributed.try_import(inputs, &self.with_cluster(options)).unwrap_err();
        self.assert_equal();
        error
    }
}

/// Formats the parts of `summary` that a user sees.
pub fn format_summary(mut summary: Summary) -> String {
    summary.read.lines = Arc::default();
    summary.daily_tables.retain(|_, counts| !counts.is_empty());
    let overruled = std::mem::take(&mut summary.overruled).len();
    format!("{summary:#?} {overruled}")
}

fn create_directory(files: impl IntoIterator<Item = (impl AsRef<Path>, String)>) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let path: PathBuf = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    directory
}

fn list_files(directory: &TempDir) -> Vec<Input> {
    Input::from_paths(&[directory]).unwrap()
}

/// Enough stations for a day to have nodes of its own.
pub fn format_prcp(year: i32, stations: std::ops::Range<i32>, seed: i32) -> String {
    let line = |(day, station): (i32, i32)| {
        format!(
            "USC000{station:05},{year}01{day:02},PRCP,{},,,7,0700\n",
            (station * day + seed) % 97
        )
    };
    (1..=4).flat_map(|day| stations.clone().map(move |station| (day, station))).map(line).collect()
}

fn create_prcp_years(stations: std::ops::Range<i32>, seed: i32) -> TempDir {
    let years = (2001..=2003)
        .map(|year| (format!("{year}.csv"), format_prcp(year, stations.clone(), seed)));
    let list = "USC00000007  40.5000  -73.2500   12.0 NY MADE UP FIELD\n";
    let lists = [("ghcnd-stations.txt", list), ("ghcnd-countries.txt", "US United States\n")];
    create_directory(years.chain(lists.map(|(name, text)| (name.to_owned(), text.to_owned()))))
}

#[test]
fn import_runs_one_task_per_year_and_keeps_corrections() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    let tasks = pair.import(&create_prcp_years(0..1500, 0), &Options::default());
    assert_eq!(tasks, ["import-undated", "import-2001", "import-2002", "import-2003"]);
    assert_eq!(pair.distributed.lines("countries"), ["US,United States"]);
    let dry_gc = GcOptions { dry_run: true, keep_since: None };
    assert_eq!(pair.distributed.repository.gc(dry_gc).unwrap().garbage_bytes, 0);

    pair.correct("prcp", "USC00001400", "2002-01-03", 1);
    let dry_run = Options { dry_run: true, ..Options::default() };
    pair.import(&create_prcp_years(1300..1600, 1), &dry_run);
    assert_eq!(pair.distributed.repository.gc(dry_gc).unwrap().garbage_bytes, 0);
    assert_eq!(pair.import(&create_prcp_years(1300..1600, 1), &Options::default()).len(), 4);
    let corrected = |line: &String| line.starts_with("2002-01-03,USC00001400,12.3,");
    assert!(pair.distributed.lines("prcp").iter().any(corrected));

    let revision = pair.distributed.revision();
    pair.import(&create_prcp_years(1300..1600, 1), &Options::default());
    assert_eq!(pair.distributed.revision(), revision);
}

/// Root bypasses permissions, so this also holds the writer lock, and checks for new files.
#[cfg(unix)]
#[test]
fn dry_run_works_in_a_read_only_repository() {
    use std::os::unix::fs::PermissionsExt;

    let pair = RepositoryPair::new(Source::GhcnDaily);
    pair.import(&create_prcp_years(0..300, 0), &Options::default());
    // Applying this reads a worker's pack.
    pair.correct("prcp", "USC00000200", "2002-01-03", 1);
    let _running_writer = pair.distributed.repository.begin().unwrap();
    let path = pair.distributed.repository.path().unwrap();
    let set_mode = |mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    let file_count = fs::read_dir(path).unwrap().count();

    let files = create_prcp_years(100..400, 1);
    let dry_run = Options { dry_run: true, ..Options::default() };
    pair.import(&files, &dry_run);
    let cluster = Some(Cluster { engine: pair.workers.clone(), shared: None });
    let summary = pair.distributed.import_paths(&[&files], &Options { cluster, ..dry_run });
    assert_eq!((summary.rows().added, summary.overruled.len()), (3 * 4 * 100, 1));
    assert_eq!(fs::read_dir(path).unwrap().count(), file_count);
    set_mode(0o755);
}

#[test]
fn files_with_overlapping_days_share_one_task() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    let files = [
        ("2001.csv", format_prcp(2001, 0..50, 0)),
        ("2002.csv", format_prcp(2002, 0..50, 0)),
        ("2003.csv", format_prcp(2002, 50..90, 0)),
    ];
    let tasks = pair.import(&create_directory(files), &Options::default());
    assert_eq!(tasks, ["import-2001", "import-2002", "import-2003", "import-2002"]);

    let conflicting = create_directory([
        ("2005.csv", format_prcp(2005, 0..2, 0)),
        ("more.csv", format_prcp(2005, 0..2, 1)),
    ]);
    let error = pair.expect_failure(list_files(&conflicting), &Options::default());
    assert_matches!(error, Error::Conflict { .. });
    assert_contains_all(&error.to_string(), &["2005.csv, line", "more.csv, line"]);
}

/// A few reports near year boundaries, in files that are mostly named for their year.
fn create_random_reports(rng: &mut StdRng) -> TempDir {
    let mut files = Vec::new();
    for (year, station) in (2001..=2004).flat_map(|year| [(year, HARBOUR), (year, SUMMIT)]) {
        let item = |rng: &mut StdRng| {
            let day = ["01-01", "01-02", "06-15", "12-30", "12-31"].choose(rng).unwrap();
            let time = ["00:00", "00:20", "11:51", "23:00", "23:51"].choose(rng).unwrap();
            Report {
                station,
                quality: *['1', '1', '1', '3'].choose(rng).unwrap(),
                latitude: rng.random_range(40_000..40_003),
                ..report(&format!("{year}-{day}T{time}"), rng.random_range(-50..50))
            }
        };
        let reports: Vec<Report> = (0..rng.random_range(1..9)).map(|_| item(rng)).collect();
        let name = match rng.random_range(0..12) {
            0 => format!("{station}-{}.csv", files.len()),
            1 => format!("{}/{station}-{}.csv", year + 1, files.len()),
            2..6 if !files.is_empty() => continue,
            _ => format!("{year}/{station}.csv"),
        };
        files.push((name, isd_csv(&reports)));
    }
    create_directory(files)
}

#[test]
fn random_cluster_imports_match_local_imports() {
    let mut rejection_count = 0;
    for seed in 0..12 {
        let (pair, mut rng) = (RepositoryPair::new(Source::Isd), StdRng::seed_from_u64(seed));
        for _ in 0..4 {
            let mut options = if rng.random() { replace_options() } else { Options::default() };
            if rng.random_bool(0.3) {
                let day = |text: &str| text.parse::<Day>().unwrap();
                options.days = DayRange { from: day("2002-01-02"), to: day("2003-12-30") };
            }
            if rng.random_bool(0.3) {
                options.stations = vec![HARBOUR.into(), "99999999999".into()];
            }
            let files = create_random_reports(&mut rng);
            if rng.random_bool(0.3) {
                let file = isd_csv(&[report("2002-06-15T11:51", 1)]) + "not a report\n";
                fs::write(files.path().join("2002.csv"), file).unwrap();
                options.reading.skip_bad_lines = true;
            }
            let dry_run = Options { dry_run: true, ..options.clone() };
            if let Err(error @ Error::Removals(_)) =
                pair.local.try_import(list_files(&files), &dry_run)
            {
                assert_eq!(
                    pair.expect_failure(list_files(&files), &options).to_string(),
                    error.to_string()
                );
                options.allow_removals = true;
                rejection_count += 1;
            }
            pair.import(&files, &options);
        }
    }
    assert!(rejection_count > 0);
}

#[test]
fn line_skipped_by_one_worker_suspends_replace_for_all() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    pair.import(&create_prcp_years(0..3, 0), &Options::default());
    let files = create_prcp_years(0..3, 0);
    let malformed = format_prcp(2002, 0..3, 0).replacen("20020102", "2002010x", 1);
    fs::write(files.path().join("2002.csv"), malformed).unwrap();
    let mut options = with_allow_removals(replace_options());
    options.reading.skip_bad_lines = true;
    let before = pair.distributed.revision();
    pair.import(&files, &options);
    assert_eq!(pair.distributed.revision(), before);
}

#[test]
fn replace_covers_years_between_station_files() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    pair.import(&create_prcp_years(0..300, 0), &Options::default());
    let ends = create_directory(
        [2001, 2003].map(|year| (format!("{year}.csv"), format_prcp(year, 0..5, 1))),
    );
    let error = pair.expect_failure(list_files(&ends), &replace_options()).to_string();
    assert_contains_all(&error, &["prcp of USC00000004", "4 rows from 2002-01-01 to 2002-01-04"]);
    pair.import(&ends, &with_allow_removals(replace_options()));
    let in_2002 =
        pair.distributed.lines("prcp").into_iter().filter(|line| line.starts_with("2002"));
    assert_eq!(in_2002.count(), 4 * 295);
}

#[test]
fn worker_error_matches_local_error() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    let files = create_prcp_years(0..300, 0);
    let unknown = Options { stations: vec!["USC00000999".into()], ..Options::default() };
    assert_contains_all(
        &pair.expect_failure(list_files(&files), &unknown).to_string(),
        &["no station in the input"],
    );

    let listed = list_files(&files);
    fs::remove_file(files.path().join("2003.csv")).unwrap();
    assert_contains_all(
        &pair.expect_failure(listed, &Options::default()).to_string(),
        &["2003.csv"],
    );

    fs::write(files.path().join("2002.csv"), format_prcp(2002, 0..2, 0) + "USC00000001,2002\n")
        .unwrap();
    let error = pair.expect_failure(list_files(&files), &Options::default());
    assert_matches!(&error, Error::BadLine { location, .. } if location.line == 9);
    let local = pair.local.try_import(list_files(&files), &Options::default()).unwrap_err();
    assert_eq!(error.to_string(), local.to_string());

    let piped = pair.expect_failure(vec![stream("piped", "")], &Options::default());
    assert_contains_all(&piped.to_string(), &["piped", "save it as a file"]);
}

/// An engine that passes each request through a function first.
#[derive(Debug)]
struct InterceptingEngine(Arc<InProcessEngine>, fn(&mut TaskRequest, &Path), PathBuf);

impl Engine for InterceptingEngine {
    fn build_id(&self) -> &str {
        self.0.build_id()
    }

    fn submit(
        &self,
        mut requests: Vec<TaskRequest>,
    ) -> daybook_cluster::Result<Box<dyn ResponseStream>> {
        requests.iter_mut().for_each(|request| self.1(request, &self.2));
        self.0.submit(requests)
    }
}

#[test]
fn worker_rejects_other_version_and_reports_unshared_storage() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    let failure = |intercept| {
        let mut options = pair.with_cluster(&Options::default());
        let engine =
            InterceptingEngine(pair.workers.clone(), intercept, pair.shared.path().to_owned());
        options.cluster.as_mut().unwrap().engine = Arc::new(engine);
        pair.distributed
            .try_import(list_files(&create_prcp_years(0..3, 0)), &options)
            .unwrap_err()
            .to_string()
    };
    assert_contains_all(&failure(|request, _| request.bytes[1] += 1), &["another version"]);
    assert_contains_all(&failure(|request, _| request.bytes.push(0)), &["1 trailing bytes"]);
    let unshared = failure(|_, shared| drop(fs::remove_dir_all(shared)));
    assert_contains_all(&unshared, &["daybook-job-", "every machine can reach"]);
    assert_eq!(pair.distributed.revision(), None);
}

#[test]
fn job_directories_of_late_tasks_and_killed_coordinators_are_deleted() {
    let pair = RepositoryPair::new(Source::GhcnDaily);
    let create_job = |name: &str, directory: &str| {
        let (directory, repository) =
            (pair.shared.path().join(directory), &pair.distributed.repository);
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("draft-left"), "").unwrap();
        let lock_path = repository.path().unwrap().join(format!("{name}.note"));
        fs::write(&lock_path, directory.to_str().unwrap()).unwrap();
        fs::File::open(lock_path).unwrap()
    };
    create_job("daybook-job-killed", "daybook-job-killed");
    create_job("daybook-job-mismatched", "unrelated");
    let running = create_job("daybook-job-running", "daybook-job-running");
    running.lock().unwrap();

    pair.distributed
        .import_paths(&[&create_prcp_years(0..300, 0)], &pair.with_cluster(&Options::default()));
    pair.workers.take_requests().iter().for_each(|request| drop(pair.workers.run_request(request)));
    let names = fs::read_dir(&pair.shared).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.collect();
    names.sort();
    assert_eq!(names, ["daybook-job-running", "unrelated"]);
}
