//! The checks that follow every step. Invariant 4 is checked by each operation, against the model
//! or the oracle, and invariant 7 by imports and repairs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use daybook_importers::Options;
use daybook_store::{CommitId, Day, REPOSITORY_DIRECTORY, Repository};

use super::corrections::commit_pending;
use super::dataset::{Row, Rows, TableId, create_hourly_row};
use super::files::{Format, correct_from_file};
use super::graph::{EMPTY, RevisionSet};
use super::reader::{read_dataset, read_spans};
use super::simulation::{Simulation, set_author};

impl Simulation {
    pub fn check_invariants(&mut self, index: usize) {
        let repository = self.open_repository(index);
        self.check_names(index, &repository);
        assert_eq!(self.list_stored_revisions(index), self.replicas[index].stored);

        let (head, expected) = (repository.head().unwrap(), self.get_dataset(index).clone());
        read_dataset(&head).assert_equals(&expected);
        assert_eq!(read_spans(&head), expected.compute_spans(), "stations, the spans of the rows");
        let reference_head = self.get_reference_head(expected.list_rows());
        assert_eq!(head.head().unwrap(), reference_head, "equal rows have different commit ids");
        self.check_reimport(index);
        self.check_citations(index, &repository);
    }

    fn check_names(&self, index: usize, repository: &Repository) {
        let to_indexes = |names: BTreeMap<String, _>| {
            BTreeMap::from_iter(
                names.into_iter().map(|(name, id)| (name, self.graph.get_index(id))),
            )
        };
        let replica = &self.replicas[index];
        assert_eq!(to_indexes(repository.branches().unwrap()), replica.branches, "branches");
        assert_eq!(to_indexes(repository.tags().unwrap()), replica.tags, "tags");
        assert_eq!(repository.settings().unwrap().branch, replica.current_branch);
    }

    /// The revisions that the branches and tags reach. Each must have the model's parents.
    pub fn list_stored_revisions(&self, index: usize) -> RevisionSet {
        let (repository, mut stored) = (self.open_repository(index), RevisionSet::new());
        let names = repository.branches().unwrap().into_values();
        for tip in names.chain(repository.tags().unwrap().into_values()) {
            if stored.contains(&self.graph.get_index(tip)) {
                continue;
            }
            for (id, revision) in repository.snapshot(tip).unwrap().ancestry().map(Result::unwrap) {
                let index = self.graph.get_index(id);
                let parents = self.graph.0[index].parents.iter().filter(|&&parent| parent != EMPTY);
                assert_eq!(
                    revision.parents,
                    Vec::from_iter(parents.map(|&parent| self.graph.get_id(parent)))
                );
                stored.insert(index);
            }
        }
        stored
    }

    /// After a transfer: no revision is lost, and each new one has the model's rows.
    pub fn accept_revisions(&mut self, index: usize) {
        let (stored, before) = (self.list_stored_revisions(index), &self.replicas[index].stored);
        assert!(before.is_subset(&stored), "revisions {:?} were lost", before - &stored);
        self.check_revisions(index, &(&stored - before));
        self.replicas[index].stored = stored;
    }

    /// Invariant 3: these revisions have the model's rows and corrections under their ids.
    pub fn check_revisions(&self, index: usize, revisions: &RevisionSet) {
        let repository = self.open_repository(index);
        for &revision in revisions {
            let snapshot = repository.snapshot(self.graph.get_id(revision)).unwrap();
            read_dataset(&snapshot).assert_equals(&self.graph.0[revision].dataset);
        }
    }

    /// Invariant 1: the head commit of a new repository with these rows.
    fn get_reference_head(&mut self, rows: Rows) -> Option<(Day, CommitId)> {
        let temp_directory = self.temp_directory.path();
        *self.reference_heads.entry(rows).or_insert_with_key(|rows| {
            let directory = tempfile::tempdir_in(temp_directory).unwrap();
            let repository = Repository::init(&directory).unwrap();
            set_author(&repository);
            load_rows(&repository, rows, temp_directory);
            repository.head().unwrap().head().unwrap()
        })
    }

    /// Invariant 2, for each format in turn: importing the source's rows changes no file.
    fn check_reimport(&mut self, index: usize) {
        let (format, dataset) =
            (Format::ALL[self.step % Format::ALL.len()], self.get_dataset(index));
        let lines = format.list_lines(&dataset.list_source_rows());
        // An import that reaches the day of a waiting correction applies it, as specified.
        let mut waiting = dataset.0.iter().filter(|(_, entry)| entry.waiting.is_some());
        if lines.is_empty()
            || waiting.any(|(key, _)| {
                lines.iter().any(|line| line.key.table == key.table && line.key.day >= key.day)
            })
        {
            return;
        }
        let (directory, text) =
            (self.get_path(index).join(REPOSITORY_DIRECTORY), format.format_file(&lines, None));
        let before = read_files(&directory);
        // `station_details` has only the time of a station's latest report. A revert can remove
        // that, and the input then has details that are not stored. No row may change even so.
        let history = &self.graph.0[self.replicas[index].get_head()].history;
        let dry_run = format == Format::Ghcnh && !history.is_disjoint(&self.hourly_reverts);
        let options = Options { dry_run, ..Options::default() };
        let outcome = self.import_file(index, format, &text, &options).unwrap();
        assert_eq!(outcome.replay.days_changed(), 0, "importing the stored rows changed a day");
        assert_eq!(
            outcome.revision, None,
            "importing the stored rows of {format:?} made a revision"
        );
        assert!(read_files(&directory) == before, "importing the stored rows changed a file");
        self.coverage.record("import of stored rows");
    }
}

/// The contents of the files in `directory`, apart from the lock file.
pub fn read_files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.is_file() && !path.ends_with("lock"));
    let read_file = |path: std::path::PathBuf| {
        (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(path).unwrap())
    };
    files.map(read_file).collect()
}

/// Imports `rows`, and sets by correction only what no input can express.
fn load_rows(repository: &Repository, rows: &Rows, temp_directory: &Path) {
    let importable: Rows =
        rows.iter().map(|(&key, &row)| (key, to_importable(key.table, row))).collect();
    // A reference table is no part of a commit.
    for format in [Format::Soil, Format::Ghcnh, Format::GhcnDaily] {
        let mut lines = format.list_lines(&importable);
        lines.reverse();
        if !lines.is_empty() {
            let text = format.format_file(&lines, None);
            format.import_file(repository, &text, &Options::default(), temp_directory).unwrap();
        }
    }
    for table in TableId::ALL.into_iter().filter(|table| table.is_noaa()) {
        let different =
            rows.iter().filter(|(key, row)| key.table == table && importable[key] != **row);
        let lines = Vec::from_iter(
            different.map(|(&key, row)| (key, row.iter().copied().enumerate().collect())),
        );
        if !lines.is_empty() {
            commit_pending(correct_from_file(repository, &lines, "Reference", temp_directory))
                .unwrap();
        }
    }
}

fn to_importable(table: TableId, row: Row) -> Row {
    /// Within the accepted range of `air_temp`.
    const MAX_TEMPERATURE: i64 = 600;
    match table {
        TableId::AirTemp => {
            create_hourly_row([0, 1].map(|hour| Some(row[hour]?.min(MAX_TEMPERATURE)))).unwrap()
        }
        TableId::Prcp | TableId::Tmax if row[2].is_none() => {
            [row[0].or(Some(0)), row[1], None, None]
        }
        _ => row,
    }
}
