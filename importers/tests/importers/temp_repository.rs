//! A temporary repository, and its tables as text.

use std::io::Cursor;
use std::path::Path;

use daybook_importers::{Input, Options, Replace, Result, Source, Summary, import};
use daybook_store::{Day, Query, Repository, RevisionId, Rows};

pub struct TempRepository {
    pub repository: Repository,
    source: Source,
    _directory: tempfile::TempDir,
}

pub fn replace_options() -> Options {
    Options { replace: Replace::BetweenReports, ..Options::default() }
}

pub fn with_allow_removals(options: Options) -> Options {
    Options { allow_removals: true, ..options }
}

pub fn stream(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::stream(name, Cursor::new(bytes.as_ref().to_vec()))
}

impl TempRepository {
    pub fn new(source: Source) -> TempRepository {
        let directory = tempfile::tempdir().unwrap();
        TempRepository {
            repository: Repository::init(directory.path()).unwrap(),
            source,
            _directory: directory,
        }
    }

    /// A repository with one imported file.
    #[track_caller]
    pub fn from_file(source: Source, file: impl AsRef<[u8]>) -> TempRepository {
        let repo = TempRepository::new(source);
        repo.import(file);
        repo
    }

    pub fn try_import(&self, inputs: Vec<Input>, options: &Options) -> Result<Summary> {
        Ok(import(&self.repository, self.source, inputs, options)?.0)
    }

    #[track_caller]
    pub fn import(&self, file: impl AsRef<[u8]>) -> Summary {
        self.import_with(file, &Options::default())
    }

    #[track_caller]
    pub fn import_with(&self, file: impl AsRef<[u8]>, options: &Options) -> Summary {
        self.try_import(vec![stream("input", file)], options).unwrap()
    }

    #[track_caller]
    pub fn import_paths(&self, paths: &[impl AsRef<Path>], options: &Options) -> Summary {
        self.try_import(Input::from_paths(paths).unwrap(), options).unwrap()
    }

    /// The error message for a file named `input`. Asserts that the repository is unchanged.
    #[track_caller]
    pub fn expect_error(&self, file: impl AsRef<[u8]>) -> String {
        let before = self.revision();
        let error = self.try_import(vec![stream("input", file)], &Options::default()).unwrap_err();
        assert_eq!(self.revision(), before);
        error.to_string()
    }

    /// The head commit, and the content of the reference tables, which commit ids do not cover.
    pub fn state(&self) -> (String, Vec<String>) {
        let tables = ["stations", "station_details", "countries"];
        (self.head(), tables.iter().flat_map(|table| self.lines(table)).collect())
    }

    /// The filled cells of an hourly table's rows, as `2024-07-01 hour3=1.5 avg=1.5 …`.
    pub fn format_filled_cells(&self, table: &str) -> Vec<String> {
        let Some(stored) = self.repository.head().unwrap().find_table(table) else {
            return Vec::new();
        };
        let names = Vec::from_iter(stored.schema().columns()[1..].iter().map(|it| &it.name));
        let describe = |line: &String| {
            let cells =
                names.iter().zip(line.split(',').skip(2)).filter(|(_, cell)| !cell.is_empty());
            let number = |cell: &str| cell.parse::<f64>().unwrap();
            cells.fold(line[..10].to_owned(), |text, (name, cell)| {
                format!("{text} {name}={}", number(cell))
            })
        };
        self.lines(table).iter().map(describe).collect()
    }

    pub fn revision(&self) -> Option<RevisionId> {
        self.repository.head().unwrap().id()
    }

    pub fn head(&self) -> String {
        format!("{:?}", self.repository.head().unwrap().head().unwrap())
    }

    pub fn commit_count(&self) -> u64 {
        self.repository.head().unwrap().day_count()
    }

    pub fn for_each_row(&self, table: &str, mut visit: impl FnMut(Option<Day>, &Rows, usize)) {
        let Some(table) = self.repository.head().unwrap().find_table(table) else { return };
        for batch in table.scan(&Query::default()).unwrap().map(Result::unwrap) {
            let mut days = batch.row_days();
            (0..batch.rows.len()).for_each(|row| visit(days.next(), &batch.rows, row));
        }
    }

    /// Each row's cells between commas, after its day if it has one.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let Some(table) = self.repository.head().unwrap().find_table(name) else {
            return Vec::new();
        };
        let mut lines = Vec::new();
        self.for_each_row(name, |day, rows, row| {
            let cells =
                table.schema().kinds().zip(rows.row(row)).map(|(kind, value)| kind.format(&value));
            lines.push(
                day.map(|day| day.to_string())
                    .into_iter()
                    .chain(cells)
                    .collect::<Vec<_>>()
                    .join(","),
            );
        });
        lines
    }
}

#[track_caller]
pub fn assert_contains_all(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}
