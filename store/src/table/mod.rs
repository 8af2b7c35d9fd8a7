//! One table of one revision, and its partitions: reading, comparing and editing them in memory.

mod changed;
mod computed;
mod convert;
mod diff;
mod digest;
mod edit;
mod index_cache;
mod partition;
mod query;
mod sink;
mod snapshot;

use std::sync::{Arc, OnceLock};

pub use self::computed::Computation;
pub(crate) use self::convert::convert_value;
pub use self::diff::{Change, Diff, DiffBatch};
pub(crate) use self::digest::Digester;
pub use self::edit::Changes;
pub(crate) use self::edit::with_days;
pub(crate) use self::index_cache::{OpenFile, TableIndex};
pub use self::partition::Partition;
pub use self::query::{Batch, DayRun, Query};
pub(crate) use self::sink::{Projection, Sink};
pub use self::snapshot::Snapshot;
use crate::dataset::TableState;
use crate::node::{Layout, Link, Subtree};
use crate::objects::Packs;
use crate::root::{IndexFile, Root};
use crate::tree::Tree;
use crate::{Cadence, Day, DayRange, KeyFilter, Result, Schema};

/// A table as one revision has it. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Table(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    packs: Arc<Packs>,
    state: Arc<TableState>,
    rows: Tree,
    timeline: Tree,
    /// For its scope and its index files.
    root: Arc<Root>,
    /// `None` if scans must not use the station index.
    index: Option<OnceLock<TableIndex>>,
    /// Set if the table is not stored. `state` then has no root.
    computation: Option<Box<dyn Computation>>,
}

impl Table {
    pub(crate) fn new(packs: &Arc<Packs>, state: &Arc<TableState>) -> Table {
        Table::open(packs, state, false)
    }

    pub(crate) fn open(packs: &Arc<Packs>, state: &Arc<TableState>, uses_index: bool) -> Table {
        let layout = Layout::for_rows(&state.schema, state.cadence);
        let timeline = Tree::new(packs, layout.timeline(), Some(&state.name));
        let rows = Tree::new(packs, layout, Some(&state.name));
        let (root, index) = (packs.root(), uses_index.then(OnceLock::new));
        let (packs, state) = (packs.clone(), state.clone());
        Table(Arc::new(Shared { packs, state, rows, timeline, root, index, computation: None }))
    }

    /// A daily table whose rows `computation` gives on reading. Its span, and the row counts of the
    /// table and its partitions, are those of the first input, and so are upper bounds. No column
    /// of `schema` may be summarised.
    pub fn computed(name: &str, schema: &Schema, computation: impl Computation + 'static) -> Table {
        let first = &computation.inputs()[0];
        let empty = Arc::unwrap_or_clone(TableState::empty(name, Cadence::Daily, schema));
        let state = TableState { rows: first.row_count(), days: first.span(), ..empty };
        let mut table = Table::new(&first.0.packs, &Arc::new(state));
        let shared = Arc::get_mut(&mut table.0).expect("it has no clone yet");
        shared.computation = Some(Box::new(computation));
        table
    }

    /// Whether it is a [`Table::computed`].
    pub fn is_computed(&self) -> bool {
        self.0.computation.is_some()
    }

    pub(crate) fn computation(&self) -> Option<&dyn Computation> {
        self.0.computation.as_deref()
    }

    /// The cache of the station index and the files that the root file lists, if scans may use them.
    pub(crate) fn get_index_cache(&self) -> Option<(&OnceLock<TableIndex>, &[IndexFile])> {
        let cache = self.0.index.as_ref().filter(|_| self.is_daily() && self.is_whole())?;
        Some((cache, &self.0.root.index))
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0.state.name
    }

    /// Its columns and key.
    pub fn schema(&self) -> &Schema {
        &self.0.state.schema
    }

    /// Whether it has rows for each day.
    pub fn cadence(&self) -> Cadence {
        self.0.state.cadence
    }

    /// Whether that is [`Cadence::Daily`].
    pub fn is_daily(&self) -> bool {
        self.cadence() == Cadence::Daily
    }

    /// Its row count, over all days.
    pub fn row_count(&self) -> u64 {
        self.0.state.rows
    }

    /// The first and the last day with rows. A reference table has none.
    pub fn span(&self) -> Option<DayRange> {
        self.0.state.days
    }

    /// Whether all its rows can be read. In a partial clone, [`Table::row_count`] and
    /// [`Table::span`] may also include rows that cannot.
    pub fn is_whole(&self) -> bool {
        self.span()
            .is_none_or(|span| self.is_local() && self.0.root.scope.days.intersect(span) == span)
    }

    /// Like [`Table::span`], of the days that can be read.
    pub fn local_span(&self) -> Result<Option<DayRange>> {
        if self.is_whole() {
            return Ok(self.span());
        }
        let partitions = self.partitions(DayRange::ALL)?;
        Ok(partitions.iter().map(Partition::days).reduce(DayRange::cover))
    }

    /// Whether it is within the scope of a partial clone.
    pub fn is_local(&self) -> bool {
        match self.computation() {
            Some(computation) => computation.inputs().iter().all(Table::is_local),
            None => !self.is_daily() || self.0.root.scope.has_table(self.name()),
        }
    }

    /// The days that a read of `days` gets: see [`Scope::admit`](crate::Scope::admit).
    pub(crate) fn admit(&self, days: DayRange) -> Result<DayRange> {
        if let Some(computation) = self.computation() {
            return computation.inputs().iter().try_fold(days, |days, input| input.admit(days));
        }
        let scope = &self.0.root.scope;
        match self.span() {
            Some(span) if !scope.is_whole() => scope.admit(self.name(), span, days),
            _ => Ok(days),
        }
    }

    pub(crate) fn state(&self) -> &Arc<TableState> {
        &self.0.state
    }

    pub(crate) fn root(&self) -> Option<&Link> {
        self.0.state.root.as_ref()
    }

    pub(crate) fn rows_tree(&self) -> &Tree {
        &self.0.rows
    }

    pub(crate) fn timeline(&self) -> &Tree {
        &self.0.timeline
    }

    /// The tree that the table's root belongs to.
    pub(crate) fn root_tree(&self) -> &Tree {
        if self.is_daily() { self.timeline() } else { self.rows_tree() }
    }

    /// The rows that `day` sees: that day's in a daily table, and all in a reference table.
    pub fn on(&self, day: Day) -> Result<Partition> {
        let found = self.partitions(DayRange::only(day))?.pop();
        Ok(found.unwrap_or_else(|| Partition::new(self, Some(day), None)))
    }

    /// The partitions with rows on some days, oldest first. A reference table returns its one
    /// partition.
    pub fn partitions(&self, days: DayRange) -> Result<Vec<Partition>> {
        if !self.is_daily() {
            return Ok(vec![self.reference_partition()]);
        }
        let days = self.subtrees(&KeyFilter::days(self.admit(days)?))?.into_iter();
        Ok(days.map(|(day, tree)| Partition::new(self, Some(day), Some(tree))).collect())
    }

    /// The rows of a reference table. A daily table has none apart from its days.
    pub fn reference_partition(&self) -> Partition {
        let root = self.root().filter(|_| !self.is_daily()).cloned();
        let tree = root.map(|link| Subtree { link, summary: vec![self.row_count() as i64] });
        Partition::new(self, None, tree)
    }

    /// The timeline's entries for some days.
    pub(crate) fn subtrees(&self, days: &KeyFilter) -> Result<Vec<(Day, Subtree)>> {
        if let Some(computation) = self.computation() {
            return computation.inputs()[0].subtrees(days);
        }
        let mut entries = Vec::new();
        for leaf in self.timeline().leaves(self.root(), days.clone()) {
            entries.extend(leaf?.subtrees(days));
        }
        Ok(entries)
    }

    /// This table without rows, to compare with where a revision lacks it.
    pub fn emptied(&self) -> Table {
        let state =
            TableState { root: None, rows: 0, days: None, ..TableState::clone(self.state()) };
        let (rows, timeline) = (self.rows_tree().clone(), self.timeline().clone());
        Table(Arc::new(Shared {
            packs: self.0.packs.clone(),
            state: Arc::new(state),
            rows,
            timeline,
            root: self.0.root.clone(),
            index: None,
            computation: None,
        }))
    }
}
