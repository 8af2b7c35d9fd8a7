//! A repository with one small table, and one-line operations on it.

use daybook_store::*;
use tempfile::TempDir;

use crate::model::{TABLE, day, repository};

pub const VALUE: usize = 1;
pub const FLAG: usize = 2;
pub const DEPTH: usize = 3;

/// `station, value, flag, depth`. A correction of `value` clears `flag`.
pub fn build_schema() -> Schema {
    let number = |name| Column::new(name, Kind::Integer);
    let station = Column::new("station", Kind::Text);
    let columns = vec![station, number("value").clearing([FLAG]), number("flag"), number("depth")];
    Schema::new(columns, 1, 16).unwrap()
}

pub fn set_cell(column: usize, value: i64) -> Action {
    Action::Set([(column, value.into())].into())
}

pub fn adjust_by(scale: &str, offset: &str) -> Action {
    let (scale, offset) = (scale.parse().unwrap(), offset.parse().unwrap());
    Action::Adjust(Adjustment { scale, offset, columns: Vec::new() })
}

pub fn build_fix(station: &'static str, action: Action) -> Fix {
    Fix::new(DayRange::only(day(0)), vec![station.into()], action)
}

pub fn prefer_side(side: Side) -> MergeRules<'static> {
    MergeRules { prefer: Some(side), ..MergeRules::default() }
}

pub struct Scenario {
    pub repo: Repository,
    _directory: TempDir,
}

impl Scenario {
    /// The stations `A` and `B` have the value 1, and the branch `side` equals `main`.
    pub fn new() -> Scenario {
        let scenario = Scenario::empty();
        scenario.import_values(&[("A", 1), ("B", 1)]);
        scenario.repo.create_branch("side", &scenario.get_head()).unwrap();
        scenario
    }

    pub fn empty() -> Scenario {
        let (_directory, repo) = repository();
        Scenario { repo, _directory }
    }

    pub fn get_head(&self) -> Snapshot {
        self.repo.head().unwrap()
    }

    pub fn switch_to(&self, branch: &str) -> &Scenario {
        self.repo.switch(branch).unwrap();
        self
    }

    pub fn commit_edit<T>(&self, edit: impl FnOnce(&Transaction) -> Result<T>) -> Result<Snapshot> {
        let transaction = self.repo.begin()?;
        edit(&transaction)?;
        transaction.commit("edit")?;
        self.repo.head()
    }

    pub fn import_values(&self, values: &[(&'static str, i64)]) -> Snapshot {
        let schema = build_schema();
        let build_row = |&(station, value): &(&'static str, i64)| {
            [station.into(), value.into(), Value::Null, Value::Null]
        };
        let rows = schema.rows(&Vec::from_iter(values.iter().map(build_row)));
        let import = |transaction: &Transaction| {
            transaction.ensure_table(TABLE, Cadence::Daily, &schema)?;
            transaction.edit_days(TABLE, &[day(0)], |_, _| Ok(Changes::upsert(rows.clone())))
        };
        self.commit_edit(import).unwrap()
    }

    pub fn apply_fixes(&self, fixes: &[Fix]) -> Result<Snapshot> {
        self.commit_edit(|transaction| transaction.correct(TABLE, fixes, "why"))
    }

    pub fn correct_row(&self, station: &'static str, action: Action) -> Snapshot {
        self.apply_fixes(&[build_fix(station, action)]).unwrap()
    }

    pub fn revert_revision(&self, revision: &Snapshot) -> Result<Snapshot> {
        self.commit_edit(|transaction| transaction.revert(revision, &MergeRules::default()))
    }

    pub fn drop_revision(&self, revision: &Snapshot) -> Result<Snapshot> {
        self.commit_edit(|transaction| {
            transaction.drop_corrections(revision.revision().unwrap().time)
        })
    }

    pub fn merge_revision(&self, theirs: &Snapshot) -> Result<Snapshot> {
        self.merge_with_rules(theirs, MergeRules::default())
    }

    pub fn merge_with_rules(&self, theirs: &Snapshot, rules: MergeRules) -> Result<Snapshot> {
        self.repo.merge(theirs, &rules, "merge").map(|merged| merged.head)
    }

    pub fn prune_history(&self) {
        self.repo.gc(GcOptions { keep_since: Some(Day::MAX), ..GcOptions::default() }).unwrap();
    }
}

/// The rows of day 0 as `A,1 B,2,,7`, without trailing NULLs.
pub fn format_rows(snapshot: &Snapshot) -> String {
    let table = snapshot.table(TABLE).unwrap();
    let format_row = |row: &Row| {
        let cells = table.schema().kinds().zip(row).map(|(kind, value)| kind.format(value));
        Vec::from_iter(cells).join(",").trim_end_matches(',').to_owned()
    };
    let rows = table.on(day(0)).unwrap().rows(&KeyFilter::all()).unwrap().to_values();
    Vec::from_iter(rows.iter().map(format_row)).join(" ")
}

pub fn count_overrides(snapshot: &Snapshot) -> usize {
    let corrections = snapshot.corrections(&snapshot.table(TABLE).unwrap()).unwrap();
    corrections.iter().map(|correction| correction.overrides.len()).sum()
}
