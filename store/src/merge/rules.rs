//! How a merge resolves the rows that both sides have changed.

use crate::{Result, Row, Side, Snapshot, Table, Transaction, Value};

/// A source row that the two sides have changed in different ways. `None` is no row.
#[derive(Debug, Clone, Copy)]
pub struct RowConflict<'a> {
    /// Its table, for the name and the schema.
    pub table: &'a Table,
    /// The row in the merge base.
    pub base: Option<&'a [Value<'static>]>,
    /// Our row.
    pub ours: Option<&'a [Value<'static>]>,
    /// Their row.
    pub theirs: Option<&'a [Value<'static>]>,
}

/// Resolves a conflict: `Some(Some(row))` keeps a row, `Some(None)` removes it, and `None` leaves
/// it unresolved.
pub type Resolver<'a> = dyn Fn(&RowConflict) -> Option<Option<Row>> + Sync + 'a;

/// Edits the transaction of a merge, given our snapshot and their snapshot. An error aborts it.
pub type MergeHook<'a> = dyn Fn(&Transaction, &Snapshot, &Snapshot) -> Result<()> + Sync + 'a;

/// How a merge treats what both sides have changed. By default, all of that is a conflict.
#[derive(Clone, Copy, Default)]
pub struct MergeRules<'a> {
    /// Called first for each conflict.
    pub resolve: Option<&'a Resolver<'a>>,
    /// The side that wins the remaining conflicts.
    pub prefer: Option<Side>,
    /// Runs after a merge or a pull has applied its three-way changes, and before it commits.
    /// Fast-forwards and reverts do not call it.
    pub after_merge: Option<&'a MergeHook<'a>>,
    /// Selects the tables that a merge must keep or drop whole, if one side has dropped them and
    /// the other has changed them. In other tables, and in a revert, a drop only removes rows.
    pub is_dropped_whole: Option<fn(&Table) -> bool>,
    /// Selects the reference tables whose first key column has table names. Their rows follow a
    /// renamed table, as its corrections do.
    pub is_keyed_by_table: Option<fn(&Table) -> bool>,
    /// Whether to merge although the local history has no merge base, or may lack one of several.
    pub allow_unrelated_histories: bool,
}
