//! `spec/identity.md`, "Trees": order, summaries and node boundaries.

use std::ops::RangeInclusive;

use super::Coverage;
use super::node::{NULL, Node, Row, Value};
use super::packs::Objects;
use super::records::{Day, Kind, Link, Schema};

/// The leaf layout and chunking parameters of one kind of tree.
pub struct Shape {
    name: &'static str,
    is_text: Vec<bool>,
    key_length: usize,
    leaf_size: usize,
    summarised: Vec<usize>,
    has_leaf_links: bool,
    /// For a timeline in a partial clone, the days in scope.
    scope: Option<RangeInclusive<Day>>,
}

/// The entries of the leaves in scope.
#[derive(Default)]
pub struct Entries {
    pub rows: Vec<Row>,
    pub links: Vec<Link>,
    /// The summary of the whole tree.
    pub summary: Row,
}

impl Shape {
    pub fn rows(schema: &Schema) -> Self {
        let stored = Vec::from_iter(schema.columns.iter().filter(|it| it.computed().is_none()));
        Self {
            name: "rows tree",
            is_text: stored.iter().map(|column| column.kind == Kind::Text).collect(),
            key_length: schema.key_length,
            leaf_size: schema.leaf_size,
            summarised: (0..stored.len()).filter(|&index| stored[index].summarised).collect(),
            has_leaf_links: false,
            scope: None,
        }
    }

    pub fn timeline(rows: &Self, scope: RangeInclusive<Day>) -> Self {
        Self {
            name: "timeline",
            is_text: vec![false; 2 + 2 * rows.summarised.len()],
            leaf_size: 128,
            has_leaf_links: true,
            scope: Some(scope),
            ..Self::days()
        }
    }

    /// The directory and a segment of the station index.
    pub fn index(schema: &Schema) -> (Self, Self) {
        let Self { is_text, key_length, summarised, .. } = Self::rows(schema);
        let summarised = summarised.iter().filter_map(|index| index.checked_sub(key_length));
        let segment =
            Self { summarised: summarised.map(|index| index + 1).collect(), ..Self::days() };
        let directory = Self {
            name: "index directory",
            is_text: [&is_text[..key_length], &vec![false; 2 + 2 * segment.summarised.len()]]
                .concat(),
            key_length: key_length + 1,
            leaf_size: 64,
            has_leaf_links: true,
            ..Self::days()
        };
        (directory, segment)
    }

    pub fn days() -> Self {
        Self {
            name: "days tree",
            is_text: vec![false; 6],
            key_length: 1,
            leaf_size: 256,
            summarised: Vec::new(),
            has_leaf_links: false,
            scope: None,
        }
    }

    pub fn read(&self, objects: &Objects, root: Option<Link>, coverage: &mut Coverage) -> Entries {
        let mut entries = Entries::default();
        let Some(root) = root else { return entries };
        coverage.record(format!("{} of height {}", self.name, root.level + 1));
        let mut walk = Walk { shape: self, objects, entries: &mut entries, coverage };
        let node = walk.visit(root, true);
        assert!(node.level == 0 || node.links.len() > 1, "root branch has a single child");
        entries.summary = self.summary(node);
        assert!(entries.rows.is_sorted_by(|a, b| self.key(a) < self.key(b)), "keys are not sorted");
        entries
    }

    fn key<'a>(&self, entry: &'a Row) -> &'a [Value] {
        &entry[..self.key_length]
    }

    pub fn summary(&self, node: &Node) -> Row {
        let rows = &node.columns.rows;
        let cells =
            |index: usize| rows.iter().map(move |row| row[index].cell()).filter(|&it| it != NULL);
        let (count, extremes): (i64, Vec<_>) = if node.links.is_empty() {
            (rows.len() as i64, self.summarised.iter().map(|&index| (index, index)).collect())
        } else {
            let minima = (self.key_length + 1..node.columns.is_text.len()).step_by(2);
            (cells(self.key_length).sum(), minima.map(|index| (index, index + 1)).collect())
        };
        let extremes =
            extremes.into_iter().flat_map(|(min, max)| [cells(min).min(), cells(max).max()]);
        [count].into_iter().chain(extremes.map(|it| it.unwrap_or(NULL))).map(Value::Cell).collect()
    }

    fn target_size(&self, level: u8) -> u64 {
        (if level == 0 { self.leaf_size } else { self.leaf_size.min(64) }) as u64
    }

    fn is_boundary(&self, level: u8, count: u64, entry: &Row) -> bool {
        let target_size = self.target_size(level);
        let hash = self.key(entry).iter().fold(level.into(), hash_value);
        count >= 4 * target_size
            || (count >= target_size / 2 && ((hash >> 32) * target_size) >> 32 < 2)
    }
}

fn hash_value(hash: u64, value: &Value) -> u64 {
    let Some(text) = value.text() else { return mix(hash, value.cell().cast_unsigned()) };
    let (words, rest) = text.as_bytes().as_chunks();
    let hash = words.iter().fold(hash, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    mix(hash, rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}

fn mix(hash: u64, word: u64) -> u64 {
    let z = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

struct Walk<'a, 'b> {
    shape: &'a Shape,
    objects: &'a Objects,
    entries: &'b mut Entries,
    coverage: &'b mut Coverage,
}

impl<'a> Walk<'a, '_> {
    fn visit(&mut self, link: Link, is_last: bool) -> &'a Node {
        let (shape, node) = (self.shape, &self.objects.nodes[&link.address]);
        let rows = &node.columns.rows;
        assert_eq!(node.level, link.level);
        self.check_boundary(node, is_last);
        if node.level == 0 {
            assert_eq!(node.columns.is_text, shape.is_text);
            assert_eq!(node.links.len(), if shape.has_leaf_links { rows.len() } else { 0 });
            assert!(rows.iter().all(|row| row[0] != Value::Cell(NULL)));
            self.entries.rows.extend_from_slice(rows);
            self.entries.links.extend(&node.links);
            return node;
        }
        assert_eq!(node.links.len(), rows.len());
        for (index, (entry, &link)) in rows.iter().zip(&node.links).enumerate() {
            assert_eq!(link.level + 1, node.level);
            if shape.scope.as_ref().is_some_and(|days| {
                entry[0].cell() < *days.start()
                    || (index > 0 && rows[index - 1][0].cell() > *days.end())
            }) {
                self.coverage.record("part of a timeline out of scope");
                continue;
            }
            let child = self.visit(link, is_last && index + 1 == rows.len());
            let last_key = shape.key(child.columns.rows.last().unwrap());
            assert_eq!(*entry, [last_key, &shape.summary(child)].concat(), "a branch's entry");
        }
        node
    }

    fn check_boundary(&mut self, node: &Node, is_last: bool) {
        let rows = &node.columns.rows;
        let end =
            (1..).zip(rows).position(|(count, row)| self.shape.is_boundary(node.level, count, row));
        match end {
            Some(end) => assert_eq!(end + 1, rows.len(), "node extends past a boundary"),
            None => assert!(is_last && !rows.is_empty(), "node ends without a boundary"),
        }
        if rows.len() as u64 == 4 * self.shape.target_size(node.level) {
            self.coverage.record("node of the greatest size");
        }
    }
}
