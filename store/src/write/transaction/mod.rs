//! Transactions.

mod backdate;
mod commit;
mod detached;
mod restore;
mod rewrite;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::Utc;
use parking_lot::{Mutex, MutexGuard};

pub use self::commit::Outcome;
pub(crate) use self::detached::ExternalPacks;
use crate::correct::CorrectionTable;
use crate::dataset::TableState;
use crate::maintain::Restoration;
use crate::node::Subtree;
use crate::objects::Packs;
use crate::root::Names;
use crate::table::with_days;
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{
    Author, CORRECTIONS, Cadence, Day, DayRange, Error, Partition, Repository, Result, RevisionId,
    Schema, Snapshot, Table,
};

/// Edits that are committed atomically as one revision. Dropping it discards them.
///
/// It holds the writers' lock. Different tables may be edited from different threads at once.
#[derive(Debug)]
pub struct Transaction {
    /// Dropped first, while the writer still has the lock.
    attached: Mutex<Option<ExternalPacks>>,
    writer: Writer,
    pack: PackWriter,
    /// Also reads what `pack` has been given.
    packs: Arc<Packs>,
    branch: String,
    author: Author,
    time: i64,
    /// Whether an edit has stored `time`. If not, the commit sets it to the time of the commit.
    is_time_fixed: AtomicBool,
    parents: Vec<RevisionId>,
    tags: Vec<String>,
    names: Names,
    defers_compaction: bool,
    restoration: Option<Restoration>,
    base: Snapshot,
    edits: Mutex<Edits>,
    /// Serializes writes to the corrections table, which the edits of all tables share.
    pub(crate) corrections_lock: Mutex<()>,
}

#[derive(Debug)]
struct Edits {
    tables: BTreeMap<String, TableEdit>,
    /// The days whose digests may have changed.
    touched: BTreeSet<Day>,
    /// The tables that an edit is running on. One that failed stays listed.
    unfinished: BTreeSet<String>,
}

#[derive(Debug)]
struct TableEdit {
    state: Arc<TableState>,
    /// Days that the timeline in `state` does not show yet.
    days: BTreeMap<Day, Option<Subtree>>,
    /// Whether it stays even without rows.
    is_kept: bool,
}

impl Repository {
    /// Starts a transaction on the current branch, after acquiring the writers' lock.
    pub fn begin(&self) -> Result<Transaction> {
        let (writer, branch) = (Writer::begin(self.packs())?, self.settings()?.branch);
        let transaction = match Restoration::begin(&writer, &branch)? {
            Some(restoration) => {
                Transaction::begin_restoration(writer, restoration, branch, self.author()?.clone())
            }
            None => self.begin_as(writer, branch),
        }?;
        self.take_revision_time().into_iter().try_fold(transaction, Transaction::backdate)
    }

    pub(crate) fn begin_as(&self, writer: Writer, branch: String) -> Result<Transaction> {
        writer.root.scope.check_writable()?;
        let head = writer.root.branches.get(&branch).copied();
        let base = |packs: &_| Snapshot::load(packs, head);
        let pack = PackWriter::new(self.packs().storage())?;
        Transaction::new(writer, pack, branch, self.author()?.clone(), base)
    }
}

impl Transaction {
    fn new(
        writer: Writer,
        pack: PackWriter,
        branch: String,
        author: Author,
        base: impl FnOnce(&Arc<Packs>) -> Result<Snapshot>,
    ) -> Result<Transaction> {
        let packs = Arc::new(pack.create_view(&writer.packs));
        let base = base(&packs)?;
        let unedited = |(name, state): (&String, &Arc<TableState>)| {
            (name.clone(), TableEdit::new(state, true))
        };
        let tables = base.dataset().tables.iter().map(unedited).collect();
        let edits = Edits { tables, touched: BTreeSet::new(), unfinished: BTreeSet::new() };
        Ok(Transaction {
            attached: Mutex::default(),
            writer,
            pack,
            packs,
            branch,
            author,
            time: time_after(&base, Utc::now().timestamp_micros()),
            is_time_fixed: false.into(),
            parents: base.id().into_iter().collect(),
            tags: Vec::new(),
            names: Names::default(),
            defers_compaction: false,
            restoration: None,
            base,
            edits: Mutex::new(edits),
            corrections_lock: Mutex::default(),
        })
    }

    /// The state that it started from.
    pub fn base(&self) -> &Snapshot {
        &self.base
    }

    /// The author of the revision.
    pub fn author(&self) -> &Author {
        &self.author
    }

    /// The time that the revision will have.
    pub fn time(&self) -> i64 {
        self.is_time_fixed.store(true, Ordering::Relaxed);
        self.time
    }

    fn edits(&self) -> MutexGuard<'_, Edits> {
        self.edits.lock()
    }

    /// Reads the repository's packs, and what has been written so far.
    pub(crate) fn packs(&self) -> &Arc<Packs> {
        &self.packs
    }

    /// Adds a table if there is none of this name, and returns the schema that the table has.
    pub(crate) fn add_table(
        &self,
        name: &str,
        cadence: Cadence,
        schema: &Schema,
    ) -> Result<Schema> {
        let mut edits = self.edits();
        let table = edits
            .tables
            .entry(name.to_owned())
            .or_insert_with(|| TableEdit::new(&TableState::empty(name, cadence, schema), false));
        check_cadence(&table.state, cadence)?;
        Ok(table.state.schema.clone())
    }

    /// Replaces the table called `name` with `table`, or removes it for `None`.
    pub(crate) fn replace_table(&self, name: &str, table: Option<&Table>) -> Result<()> {
        let mut touched = Vec::new();
        match (self.find_table(name)?, table) {
            (Some(old), Some(new))
                if old.cadence() == new.cadence() && old.schema() == new.schema() =>
            {
                touched = old.changed_days(new)?;
            }
            (old, new) => {
                for table in old.iter().chain(new) {
                    touched
                        .extend(table.partitions(DayRange::ALL)?.iter().filter_map(Partition::day));
                }
            }
        }
        let mut edits = self.edits();
        edits.touched.extend(touched);
        match table {
            Some(table) => {
                edits.tables.insert(name.to_owned(), TableEdit::new(table.state(), true))
            }
            None => edits.tables.remove(name),
        };
        Ok(())
    }

    /// The names of the tables, with the edits so far.
    pub fn table_names(&self) -> Vec<String> {
        self.edits().tables.keys().cloned().collect()
    }

    /// A table with the edits so far, if there is one of this name.
    pub fn find_table(&self, name: &str) -> Result<Option<Table>> {
        let exists = self.edits().tables.contains_key(name);
        exists.then(|| self.table(name)).transpose()
    }

    /// The corrections with the edits so far.
    pub(crate) fn load_corrections(&self) -> Result<CorrectionTable> {
        CorrectionTable::new(self.packs(), self.find_table(CORRECTIONS)?)
    }

    /// A table without rows, for when only its schema matters.
    pub(crate) fn get_empty_table(&self, name: &str) -> Result<Table> {
        Ok(Table::new(&self.packs, &self.edits().table(name)?.state).emptied())
    }

    /// A table with the edits so far, as readers will see it: with its corrections.
    pub fn table(&self, name: &str) -> Result<Table> {
        let (state, days) = {
            let mut edits = self.edits();
            let edit = edits.table(name)?;
            (edit.state.clone(), edit.days.clone())
        };
        let table = Table::new(&self.packs, &state);
        if days.is_empty() {
            return Ok(table);
        }
        Ok(Table::new(&self.packs, &Arc::new(with_days(&table, &days)?)))
    }
}

impl TableEdit {
    fn new(state: &Arc<TableState>, is_kept: bool) -> TableEdit {
        TableEdit { state: state.clone(), days: BTreeMap::new(), is_kept }
    }
}

impl Edits {
    fn table(&mut self, name: &str) -> Result<&mut TableEdit> {
        if !self.tables.contains_key(name) {
            return Err(Error::unknown("table", name, self.tables.keys()));
        }
        Ok(self.tables.get_mut(name).expect("it was just found"))
    }
}

/// `now`, unless the clock is behind `parent`. Corrections are identified by their times, so even
/// then two children of one parent should not get the same.
fn time_after(parent: &Snapshot, now: i64) -> i64 {
    match parent.revision() {
        Some(parent) if parent.time >= now => parent.time.saturating_add(1 + now.rem_euclid(1000)),
        _ => now,
    }
}

fn check_cadence(table: &TableState, expected: Cadence) -> Result<()> {
    let cause = match table.cadence {
        cadence if cadence == expected => return Ok(()),
        Cadence::Daily => "it is a daily table, so its rows need a day",
        Cadence::Reference => "it is a reference table, which has no days",
    };
    Err(Error::InvalidRows { table: table.name.clone(), cause: cause.to_owned() })
}

fn unfinished_edit_error(table: &str) -> Error {
    let cause = "another edit of it has failed or is still running".to_owned();
    Error::InvalidRows { table: table.to_owned(), cause }
}
