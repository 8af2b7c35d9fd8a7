//! Checking trees against their parents' entries and the boundary rule.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytes::{Parsed, Put, ensure};
use crate::node::{Layout, Link, Node};
use crate::pack::{Prefix, prefix};
use crate::tree::Tree;
use crate::{Address, ColumnVector, Day, DayRange, Error, Result, Value};

type Key = Vec<Value<'static>>;

/// One corruption, and the data that it affects.
#[derive(Debug)]
pub struct Problem {
    /// The table, if it is one table's.
    pub table: Option<String>,
    /// The first and last day that it affects, if it is in rows of days.
    pub days: Option<DayRange>,
    /// The file, the offset and the cause.
    pub error: Error,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.table, self.days) {
            (Some(table), Some(days)) => write!(f, "{table}, {days}: ")?,
            (Some(table), None) => write!(f, "{table}: ")?,
            (None, Some(days)) => write!(f, "{days}: ")?,
            (None, None) => {}
        }
        write!(f, "{}", self.error)
    }
}

/// Some cells of one entry of a node.
#[derive(Clone, Copy)]
struct EntryCells<'a> {
    columns: &'a [ColumnVector],
    entry: usize,
}

impl<'a> EntryCells<'a> {
    fn iter(self) -> impl Iterator<Item = Value<'a>> {
        self.columns.iter().map(move |cells| cells.value(self.entry))
    }

    fn to_vec(self) -> Vec<Value<'a>> {
        self.iter().collect()
    }
}

/// The key range and summary that a parent records for a subtree.
#[derive(Clone, Copy)]
struct ExpectedSubtree<'a> {
    /// The key before its first, and its own last. A root has neither.
    after: Option<EntryCells<'a>>,
    last: Option<EntryCells<'a>>,
    /// Whether other nodes follow it on its level, so that it must end at a boundary.
    is_followed: bool,
    /// Its summary, or the start of it.
    summary: EntryCells<'a>,
}

impl<'a> ExpectedSubtree<'a> {
    fn for_root(summary: EntryCells<'a>) -> Self {
        ExpectedSubtree { after: None, last: None, is_followed: false, summary }
    }

    /// Identifies the check of the node at `link` against these expectations.
    fn compute_fingerprint(&self, schema: &Address, link: &Link, buffer: &mut Vec<u8>) -> Prefix {
        buffer.clear();
        buffer.extend_from_slice(&prefix(schema));
        buffer.extend_from_slice(&link.address().0);
        buffer.push(self.is_followed.into());
        for cells in [self.after, self.last, Some(self.summary)] {
            buffer.put_count(cells.map_or(0, |cells| cells.columns.len()));
            for value in cells.into_iter().flat_map(EntryCells::iter) {
                let text = value.text();
                buffer.put_count(text.map_or(0, |text| text.len() + 1));
                match text {
                    Some(text) => buffer.extend_from_slice(text.as_bytes()),
                    None => buffer.put_signed(value.cell()),
                }
            }
        }
        prefix(&Address::compute(buffer))
    }
}

/// The trees being walked.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub tree: &'a Tree,
    /// Reads what the leaves of a timeline link to.
    pub below: &'a Tree,
    /// Whether the keys of `tree` are days.
    pub is_by_day: bool,
    /// The days that corruption here would affect.
    pub days: Option<DayRange>,
    /// The id of the table's schema: equal bytes can be valid under one and not another.
    pub schema: Address,
    /// In a timeline, the days in scope.
    pub local_days: Option<DayRange>,
    /// In a timeline, the only days whose rows are not known to be valid. They ascend.
    pub unverified_days: Option<&'a [Day]>,
}

#[derive(Default)]
pub(super) struct Checker {
    /// Hashes of the expectations that have been checked, so that shared subtrees are read once.
    seen: Mutex<FxHashSet<Prefix>>,
    /// By table and cause, as one corrupted model affects many days in the same way.
    problems: Mutex<BTreeMap<(Option<String>, String), Problem>>,
    decoded_leaves: DecodedLeaves,
}

/// The properties of leaves that have matched their addresses, by schema id and address. A checker
/// that has these does not decode those leaves again.
#[derive(Default)]
pub(crate) struct DecodedLeaves(Mutex<FxHashMap<(Prefix, Address), NodeProperties>>);

impl DecodedLeaves {
    /// Bounds the memory to about 400 MB, for a thousand million rows.
    const MAX_COUNT: usize = 1 << 20;

    pub(super) fn insert(&self, schema: &Address, address: Address, layout: &Layout, leaf: &Node) {
        let (properties, mut leaves) = (NodeProperties::from_node(layout, leaf), self.0.lock());
        if leaves.len() < Self::MAX_COUNT {
            leaves.insert((prefix(schema), address), properties);
        }
    }

    fn find(&self, schema: &Address, link: &Link) -> Option<NodeProperties> {
        let Link::Stored { address, level: 0, .. } = link else { return None };
        self.0.lock().get(&(prefix(schema), *address)).cloned()
    }
}

impl Checker {
    pub fn new(decoded_leaves: DecodedLeaves) -> Checker {
        Checker { decoded_leaves, ..Checker::default() }
    }

    pub fn nodes(&self) -> u64 {
        self.seen.lock().len() as u64
    }

    pub fn is_clean(&self) -> bool {
        self.problems.lock().is_empty()
    }

    pub fn into_problems(self) -> Vec<Problem> {
        std::mem::take(&mut *self.problems.lock()).into_values().collect()
    }

    pub fn report(&self, table: Option<&str>, days: Option<DayRange>, error: Error) {
        let table = table.map(str::to_owned);
        let mut problems = self.problems.lock();
        let problem = problems.entry((table.clone(), error.to_string()));
        let known = &mut problem.or_insert(Problem { table, days, error }).days;
        *known = known.iter().copied().chain(days).reduce(DayRange::cover);
    }

    /// Checks the tree at `root`, which should have `row_count` rows.
    pub fn check_tree(&self, walk: Walk, root: &Link, row_count: u64) {
        let columns = &[ColumnVector::numbers(vec![row_count as i64])];
        let expected = ExpectedSubtree::for_root(EntryCells { columns, entry: 0 });
        let fingerprint = expected.compute_fingerprint(&walk.schema, root, &mut Vec::new());
        let is_new = self.seen.lock().insert(fingerprint);
        if is_new {
            self.check_subtree(walk, root, &expected);
        }
    }

    fn check_subtree(&self, walk: Walk, link: &Link, expected: &ExpectedSubtree) {
        if let Err(error) = self.descend(walk, link, expected) {
            self.report(walk.tree.lookup().table.as_deref(), walk.days, error);
        }
    }

    fn descend(&self, walk: Walk, link: &Link, expected: &ExpectedSubtree) -> Result<()> {
        let tree = walk.tree.with_days(walk.days.unwrap_or_default());
        let layout = tree.layout();
        let check = |properties: NodeProperties| {
            properties.check(expected).map_err(|cause| tree.wrap_error(link, cause))
        };
        if !layout.is_linked(link.level())
            && let Some(properties) = self.decoded_leaves.find(&walk.schema, link)
        {
            return check(properties);
        }
        let node = tree.load_shared(link)?;
        check(NodeProperties::from_node(layout, &node))?;
        let (key_columns, summary_columns) = node.rows.columns.split_at(layout.key_len);
        let get_expected = |entry: usize| {
            let summary = EntryCells { columns: summary_columns, entry };
            if node.level == 0 {
                return ExpectedSubtree::for_root(summary);
            }
            let get_key = |entry| EntryCells { columns: key_columns, entry };
            ExpectedSubtree {
                after: entry.checked_sub(1).map(get_key).or(expected.after),
                last: Some(get_key(entry)),
                is_followed: expected.is_followed || entry + 1 < node.len(),
                summary,
            }
        };
        let check_child = |entry: usize| {
            let walk = match node.level {
                0 => Walk {
                    tree: walk.below,
                    is_by_day: false,
                    days: Some(DayRange::only(node.day(entry))),
                    local_days: None,
                    unverified_days: None,
                    ..walk
                },
                _ if walk.is_by_day => {
                    Walk { days: Some(get_child_days(&node, entry, walk.days)), ..walk }
                }
                _ => walk,
            };
            self.check_subtree(walk, &node.links[entry], &get_expected(entry));
        };
        let all = || (0..node.links.len()).collect();
        let mut entries: Vec<usize> =
            walk.local_days.map_or_else(all, |local_days| node.entries_during(local_days));
        if let Some(unverified_days) = walk.unverified_days.filter(|_| node.level == 0) {
            entries.retain(|&entry| unverified_days.binary_search(&node.day(entry)).is_ok());
        }
        let mut buffer = Vec::new();
        let fingerprints = Vec::from_iter(entries.iter().map(|&entry| {
            get_expected(entry).compute_fingerprint(&walk.schema, &node.links[entry], &mut buffer)
        }));
        let (mut fingerprints, mut seen) = (fingerprints.into_iter(), self.seen.lock());
        entries.retain(|_| fingerprints.next().is_some_and(|fingerprint| seen.insert(fingerprint)));
        drop(seen);
        entries.into_par_iter().for_each(check_child);
        Ok(())
    }
}

fn get_child_days(branch: &Node, entry: usize, whole: Option<DayRange>) -> DayRange {
    let first = whole.map_or(Day::MIN, |days| days.from);
    let from = entry.checked_sub(1).map_or(first, |before| branch.day(before).plus(1));
    DayRange { from, to: branch.day(entry) }
}

fn get_key(layout: &Layout, node: &Node, entry: usize) -> Key {
    node.rows.columns[..layout.key_len]
        .iter()
        .map(|cells| cells.value(entry).into_owned())
        .collect()
}

/// What a node's own entries say, to compare with what its parent says.
#[derive(Debug, Clone)]
struct NodeProperties {
    first: Key,
    last: Key,
    summary: Vec<i64>,
    is_in_order: bool,
    has_one_child: bool,
    /// If the boundary rule ends it after some entry, whether that is its last.
    ends_at_boundary: Option<bool>,
    is_typed: bool,
}

impl NodeProperties {
    fn from_node(layout: &Layout, node: &Node) -> NodeProperties {
        let mut columns = node.rows.columns.iter().zip(&layout.kinds);
        NodeProperties {
            first: get_key(layout, node, 0),
            last: get_key(layout, node, node.len() - 1),
            summary: layout.summarise(node.level, &node.rows, 0..node.len()),
            is_in_order: node.rows.find_unordered_row(layout.key_len).is_none(),
            has_one_child: node.level > 0 && node.len() == 1,
            ends_at_boundary: layout.find_boundary(node).map(|entry| entry + 1 == node.len()),
            is_typed: layout.is_linked(node.level)
                || columns.all(|(cells, kind)| cells.values.iter().all(|&cell| kind.admits(cell))),
        }
    }

    fn check(&self, expected: &ExpectedSubtree) -> Parsed<()> {
        let is_in_order = self.is_in_order
            && self.first[0] != Value::Null
            && expected.after.is_none_or(|after| after.to_vec() < self.first)
            && expected.last.is_none_or(|last| last.to_vec() == self.last);
        ensure(is_in_order, "keys are out of order")?;
        let summary = Vec::from_iter(expected.summary.iter().map(|value| value.cell()));
        ensure(self.summary.starts_with(&summary), "a summary does not match its rows")?;
        let is_redundant_root = expected.last.is_none() && self.has_one_child;
        let has_valid_boundary = self.ends_at_boundary.unwrap_or(!expected.is_followed);
        ensure(
            has_valid_boundary && !is_redundant_root,
            "a node violates the chunk boundary rule",
        )?;
        ensure(self.is_typed, "a cell is invalid for its column's type")
    }
}
