//! The structure of one tree's entries.

use std::ops::Range;

use super::chunker::BoundaryRule;
use super::packed::extremes;
use super::{Link, Node};
use crate::bytes::{Parsed, ensure};
use crate::{Cadence, ColumnVector, Function, Kind, NULL, Rows, Schema};

/// The mean number of entries in a node above the leaves.
const BRANCH_SIZE: usize = 64;
const TIMELINE_LEAF_SIZE: usize = 128;
const DAYS_LEAF_SIZE: usize = 256;

/// The columns, key and node sizes of a tree.
///
/// An entry that links to a subtree has the key of its last entry, then its *summary*: its
/// number of rows, and the minimum and maximum of each summarised column.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    /// The columns of a leaf.
    pub kinds: Vec<Kind>,
    pub key_len: usize,
    pub leaf_size: usize,
    /// The summarised columns of the rows, which a timeline has only indirectly.
    pub summarised: Vec<usize>,
    /// In a timeline, whose leaves link to other trees, the columns of those trees.
    linked_kinds: Option<Vec<Kind>>,
    /// Whether keys recur across leaves, so that a shared model saves space.
    pub is_modelled: bool,
    pub series: Option<SeriesHint>,
}

/// Adjacent columns that form a series, such as the hours of a day.
#[derive(Debug, Clone)]
pub(crate) struct SeriesHint {
    pub columns: Range<usize>,
    pub excluded: Option<i64>,
    /// The columns that bound them.
    pub extremes: Vec<(usize, Function)>,
}

impl Layout {
    /// The rows of a table: its columns without the computed ones.
    pub fn for_rows(schema: &Schema, cadence: Cadence) -> Layout {
        let stored = || schema.columns().iter().filter(|column| !column.is_computed()).enumerate();
        let series = schema.columns().iter().find_map(|column| column.derived.as_ref());
        let series = series.map(|first| {
            let rules =
                stored().filter_map(|(index, column)| Some((index, column.derived.as_ref()?)));
            let bounds = rules.filter(|(_, rule)| rule.inputs == first.inputs);
            let start = schema.stored_index(first.inputs.start);
            SeriesHint {
                columns: start..start + first.inputs.len(),
                excluded: first.excluded,
                extremes: bounds.map(|(index, rule)| (index, rule.function)).collect(),
            }
        });
        let has_text_key = schema.key_len() == 1 && schema.columns()[0].kind == Kind::Text;
        Layout {
            kinds: stored().map(|(_, column)| column.kind).collect(),
            key_len: schema.key_len(),
            leaf_size: schema.leaf_size(),
            summarised: stored().filter(|(_, column)| column.summarised).map(|(i, _)| i).collect(),
            linked_kinds: None,
            is_modelled: cadence == Cadence::Daily && has_text_key,
            series,
        }
    }

    /// The timeline of a daily table with these rows: a link to each day's tree.
    pub fn timeline(&self) -> Layout {
        Layout {
            summarised: self.summarised.clone(),
            linked_kinds: Some(self.kinds.clone()),
            ..Layout::by_day(self.summary_len(), TIMELINE_LEAF_SIZE)
        }
    }

    /// The station index of a daily table with these rows. Returns the layout of its directory,
    /// which links each key and period to a segment, and that of a segment, whose key is a day.
    pub fn transpose(&self) -> (Layout, Layout) {
        let shift = |column: usize| column + 1 - self.key_len;
        let summarised = self.summarised.iter().filter(|&&column| column >= self.key_len);
        let segment = Layout {
            kinds: [&[Kind::Integer], &self.kinds[self.key_len..]].concat(),
            key_len: 1,
            leaf_size: Schema::MAX_LEAF_SIZE,
            summarised: summarised.copied().map(shift).collect(),
            linked_kinds: None,
            is_modelled: true,
            series: self.series.as_ref().map(|series| SeriesHint {
                columns: shift(series.columns.start)..shift(series.columns.end),
                excluded: series.excluded,
                extremes: series
                    .extremes
                    .iter()
                    .map(|&(column, rule)| (shift(column), rule))
                    .collect(),
            }),
        };
        let integers = vec![Kind::Integer; 1 + segment.summary_len()];
        let directory = Layout {
            kinds: [&self.kinds[..self.key_len], &integers].concat(),
            key_len: self.key_len + 1,
            summarised: segment.summarised.clone(),
            linked_kinds: Some(segment.kinds.clone()),
            ..Layout::by_day(0, BRANCH_SIZE)
        };
        (directory, segment)
    }

    /// The days tree: each day's number of rows, and its digest as four words.
    pub fn days() -> Layout {
        Layout::by_day(5, DAYS_LEAF_SIZE)
    }

    fn by_day(integers: usize, leaf_size: usize) -> Layout {
        Layout {
            kinds: [vec![Kind::Date], vec![Kind::Integer; integers]].concat(),
            key_len: 1,
            leaf_size,
            summarised: Vec::new(),
            linked_kinds: None,
            is_modelled: false,
            series: None,
        }
    }

    pub(crate) fn boundary_rule(&self, level: u8) -> BoundaryRule {
        // Tiny leaves get tiny branches, which lets tests build deep trees from few rows.
        let size = if level == 0 { self.leaf_size } else { BRANCH_SIZE.min(self.leaf_size) };
        BoundaryRule { size, level, key_len: self.key_len }
    }

    /// The first entry of `node` after which the boundary rule would end it.
    pub fn find_boundary(&self, node: &Node) -> Option<usize> {
        self.boundary_rule(node.level).find_end(&node.rows, 0..node.len(), 0)
    }

    pub fn is_linked(&self, level: u8) -> bool {
        level > 0 || self.linked_kinds.is_some()
    }

    pub fn summary_len(&self) -> usize {
        1 + 2 * self.summarised.len()
    }

    /// The index of a column's minimum in a summary. Its maximum follows.
    pub fn summary_index(&self, column: usize) -> Option<usize> {
        self.summarised.iter().position(|&other| other == column).map(|index| 1 + 2 * index)
    }

    /// The summary of some entries of a node at `level`.
    pub fn summarise(&self, level: u8, rows: &Rows, run: Range<usize>) -> Vec<i64> {
        let cells = |column: usize| &rows.columns[column].values[run.clone()];
        let mut summary = Vec::with_capacity(self.summary_len());
        if self.is_linked(level) {
            summary.push(cells(self.key_len).iter().fold(0, |sum, &rows| rows.saturating_add(sum)));
            for minimum in (self.key_len + 1..rows.columns.len()).step_by(2) {
                summary.extend([extremes(cells(minimum)).0, extremes(cells(minimum + 1)).1]);
            }
        } else {
            summary.push(run.len() as i64);
            for &column in &self.summarised {
                summary.extend(<[i64; 2]>::from(extremes(cells(column))));
            }
        }
        summary
    }

    /// A leaf without entries.
    pub fn no_rows(&self) -> Rows {
        Rows::new(self.kinds.iter().copied().map(ColumnVector::empty).collect())
    }

    /// Checks that a decoded node has this layout, so that indexing into it cannot fail.
    pub fn check_node(&self, node: &Node, level: u8) -> Parsed<()> {
        ensure(node.level == level, "a node's level does not match its link")?;
        ensure(node.links.is_empty() != self.is_linked(level), "a node has an unexpected type")?;
        ensure(node.len() <= 4 * self.boundary_rule(level).size, "a node has too many entries")?;
        let columns = &node.rows.columns;
        if self.is_linked(level) {
            let keys = self.kinds[..self.key_len].iter().copied();
            check_texts(keys.chain(vec![Kind::Integer; self.summary_len()]), is_text(columns))?;
            ensure(
                columns[self.key_len].values.iter().all(|&rows| rows > 0),
                "a subtree is empty",
            )?;
            let are_below =
                node.links.iter().all(|link| link.level().checked_add(1) == Some(level));
            ensure(level == 0 || are_below, "a branch skips a level")?;
            // A node's inline children are all runs of the same rows.
            let inline = node.links.iter().find(|link| matches!(link, Link::Inline { .. }));
            if let Some((Link::Inline { rows, .. }, kinds)) = inline.zip(self.linked_kinds.as_ref())
            {
                check_texts(kinds.iter().copied(), is_text(&rows.columns))?;
            }
        } else {
            self.check_leaf(is_text(columns))?;
        }
        let is_day = |&cell: &i64| cell != NULL && Kind::Date.admits(cell);
        let has_days = self.kinds[0] != Kind::Date || columns[0].values.iter().all(is_day);
        ensure(has_days, "a day is out of range")
    }

    /// Checks that a leaf has text in the columns that should.
    pub fn check_leaf(&self, texts: impl Iterator<Item = bool>) -> Parsed<()> {
        check_texts(self.kinds.iter().copied(), texts)
    }
}

fn is_text(columns: &[ColumnVector]) -> impl Iterator<Item = bool> {
    columns.iter().map(|cells| cells.strings.is_some())
}

fn check_texts(kinds: impl Iterator<Item = Kind>, texts: impl Iterator<Item = bool>) -> Parsed<()> {
    ensure(
        kinds.map(|kind| kind == Kind::Text).eq(texts),
        "a node's columns do not match its table",
    )
}
