//! Building and editing trees.
//!
//! Both are one pass from left to right. Entries are fed to a [`Builder`], which splits them into
//! nodes and feeds each node's entry to the level above. A subtree that no change touches is fed as
//! its entry alone whenever the builder is at a node boundary, so an edit reads and rewrites only
//! the nodes near its changes.

use std::ops::{AddAssign, Range};
use std::rc::Rc;

use super::Tree;
use crate::bytes::ensure;
use crate::data::partition_point;
use crate::node::{Layout, Link, Node, Subtree};
use crate::{ColumnVector, Result, Rows};

/// The numbers of rows that differ, in an edit or a diff.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    /// Rows under keys that had none.
    pub added: u64,
    /// Rows whose values changed.
    pub changed: u64,
    /// Removed rows.
    pub removed: u64,
}

impl Counts {
    /// Whether nothing differs.
    pub fn is_empty(self) -> bool {
        self == Counts::default()
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.added += other.added;
        self.changed += other.changed;
        self.removed += other.removed;
    }
}

impl Tree {
    /// Applies `upserts` and `removals`, both in key order, to the tree at `root`. An upsert takes
    /// precedence over a removal. If nothing changes, no tree is returned.
    pub fn edit(
        &self,
        root: Option<&Link>,
        upserts: Node,
        removals: &Rows,
    ) -> Result<(Option<Subtree>, Counts)> {
        let (layout, len) = (self.layout(), upserts.len());
        // A new day of a small table is one leaf, and the builder would take much of its time.
        if root.is_none()
            && len > 0
            && upserts.links.is_empty()
            && layout.find_boundary(&upserts).is_none()
        {
            let link = Link::dirty_leaf(&upserts.rows, 0..len);
            let tree = Subtree { link, summary: layout.summarise(0, &upserts.rows, 0..len) };
            return Ok((Some(tree), Counts { added: len as u64, ..Counts::default() }));
        }
        let all = Changes { upserts: 0..len, removals: 0..removals.len() };
        let builder = Builder { layout, levels: Vec::new() };
        let mut edit = Edit {
            tree: self,
            builder,
            upserts: Rc::new(upserts),
            removals,
            counts: Counts::default(),
        };
        match root {
            None => {
                edit.counts.added = all.upserts.len() as u64;
                edit.builder.push(&edit.upserts, all.upserts);
            }
            Some(_) if all.is_empty() => {}
            Some(root) => edit.descend(root, all, None)?,
        }
        if edit.counts.is_empty() {
            return Ok((None, edit.counts));
        }
        let mut top = edit.builder.finish();
        // Removals can leave an old right edge on top, whose nodes may have a single child.
        while let Some(Subtree { link, .. }) = &top
            && link.level() > 0
            && edit.counts.removed > 0
        {
            match self.load(link)? {
                node if node.len() == 1 => top = Some(node.subtree(0, self.layout().key_len)),
                _ => break,
            }
        }
        Ok((top, edit.counts))
    }
}

/// The upserts and removals that belong to one subtree.
struct Changes {
    upserts: Range<usize>,
    removals: Range<usize>,
}

impl Changes {
    fn is_empty(&self) -> bool {
        self.upserts.is_empty() && self.removals.is_empty()
    }
}

struct Edit<'a> {
    tree: &'a Tree,
    builder: Builder<'a>,
    upserts: Rc<Node>,
    removals: &'a Rows,
    counts: Counts,
}

impl Edit<'_> {
    /// Feeds the subtree at `link` to the builder. `entry` is where its parent lists it.
    fn descend(
        &mut self,
        link: &Link,
        mut changes: Changes,
        entry: Option<(&Rc<Node>, usize)>,
    ) -> Result<()> {
        let reusable = entry.filter(|_| self.builder.is_at_boundary(link.level()));
        if let Some((parent, index)) = reusable.filter(|_| changes.is_empty()) {
            self.builder.push(parent, index..index + 1);
            return Ok(());
        }
        let node = Rc::new(self.tree.load(link)?);
        ensure(node.has_ordered_keys(self.tree.layout().key_len), "keys are out of order")
            .map_err(|cause| self.tree.wrap_error(link, cause))?;
        if node.level == 0 {
            match (self.merge(&node, changes), reusable) {
                (None, Some((parent, index))) => self.builder.push(parent, index..index + 1),
                (merged, _) => {
                    let leaf = merged.map_or(node, Rc::new);
                    self.builder.push(&leaf, 0..leaf.len());
                }
            }
            return Ok(());
        }
        let key = 0..self.tree.layout().key_len;
        for (index, child) in node.links.iter().enumerate() {
            let split_off_child = |rows: &Rows, rest: &mut Range<usize>| {
                // The last child also takes the keys beyond the end.
                let belongs = |row| {
                    index + 1 == node.len()
                        || rows.compare(rest.start + row, &node.rows, index, key.clone()).is_le()
                };
                let split_off_child = rest.start..rest.start + partition_point(rest.len(), belongs);
                rest.start = split_off_child.end;
                split_off_child
            };
            let upserts = split_off_child(&self.upserts.rows, &mut changes.upserts);
            let removals = split_off_child(self.removals, &mut changes.removals);
            self.descend(child, Changes { upserts, removals }, Some((&node, index)))?;
        }
        Ok(())
    }

    /// The leaf with `changes` applied, or `None` if it is unchanged.
    fn merge(&mut self, old: &Node, changes: Changes) -> Option<Node> {
        let (new, key_len) = (&*self.upserts, self.tree.layout().key_len);
        let (mut upserts, mut removals) =
            (changes.upserts.clone().peekable(), changes.removals.peekable());
        // `indexes` refers to the old rows followed by the upserts.
        let to_index = |upsert: usize| old.len() + upsert - changes.upserts.start;
        let mut indexes = Vec::with_capacity(old.len() + changes.upserts.len());
        let mut counts = Counts::default();
        for row in 0..old.len() {
            let order = |rows: &Rows, other: usize| rows.compare(other, &old.rows, row, 0..key_len);
            while let Some(upsert) = upserts.next_if(|&upsert| order(&new.rows, upsert).is_lt()) {
                indexes.push(to_index(upsert));
                counts.added += 1;
            }
            while removals.next_if(|&removal| order(self.removals, removal).is_lt()).is_some() {}
            if let Some(upsert) = upserts.next_if(|&upsert| order(&new.rows, upsert).is_eq()) {
                let values = key_len..old.rows.columns.len();
                let same = new.rows.compare(upsert, &old.rows, row, values).is_eq()
                    && new.links.get(upsert).map(Link::address)
                        == old.links.get(row).map(Link::address);
                indexes.push(if same { row } else { to_index(upsert) });
                counts.changed += u64::from(!same);
            } else if removals.next_if(|&removal| order(self.removals, removal).is_eq()).is_some() {
                counts.removed += 1;
            } else {
                indexes.push(row);
            }
        }
        counts.added += upserts.len() as u64;
        indexes.extend(upserts.map(to_index));
        self.counts += counts;
        (!counts.is_empty()).then(|| {
            let both = Node::concat(&[(old, 0..old.len()), (new, changes.upserts.clone())]);
            let links =
                indexes.iter().filter_map(|&to_index| both.links.get(to_index)).cloned().collect();
            Node { level: 0, rows: both.rows.take(&indexes), links }
        })
    }
}

/// Splits entries in key order into nodes.
struct Builder<'a> {
    layout: &'a Layout,
    /// For each level, the entries since its last boundary.
    levels: Vec<Pending>,
}

#[derive(Default)]
struct Pending {
    runs: Vec<(Rc<Node>, Range<usize>)>,
    count: usize,
}

impl Builder<'_> {
    fn is_at_boundary(&self, level: u8) -> bool {
        self.levels.iter().take(usize::from(level) + 1).all(|pending| pending.count == 0)
    }

    fn push(&mut self, node: &Rc<Node>, run: Range<usize>) {
        let (level, rule) = (usize::from(node.level), self.layout.boundary_rule(node.level));
        self.levels.resize_with(self.levels.len().max(level + 1), Pending::default);
        let mut start = run.start;
        while start < run.end {
            let pending = &mut self.levels[level];
            let last = rule.find_end(&node.rows, start..run.end, pending.count);
            let end = last.map_or(run.end, |last| last + 1);
            pending.runs.push((node.clone(), start..end));
            pending.count += end - start;
            if last.is_some() {
                self.close(level);
            }
            start = end;
        }
    }

    /// Makes a node of a level's pending entries, and passes its entry up.
    fn close(&mut self, level: usize) {
        let Pending { runs, .. } = std::mem::take(&mut self.levels[level]);
        let entry = |node: &Node, run: Range<usize>, link| {
            let keys = node.rows.columns[..self.layout.key_len].iter();
            let keys = keys.map(|cells| cells.with_values(vec![cells.values[run.end - 1]]));
            let summary = self.layout.summarise(node.level, &node.rows, run.clone());
            let summary = summary.into_iter().map(|cell| ColumnVector::numbers(vec![cell]));
            Node {
                level: node.level + 1,
                rows: Rows::new(keys.chain(summary).collect()),
                links: vec![link],
            }
        };
        let entry = match &runs[..] {
            // The bulk path: a leaf straight from the caller's rows.
            [(node, run)] if node.links.is_empty() => {
                entry(node, run.clone(), Link::dirty_leaf(&node.rows, run.clone()))
            }
            _ => {
                let runs: Vec<_> = runs.iter().map(|(node, run)| (&**node, run.clone())).collect();
                let node = Node::concat(&runs);
                entry(&node, 0..node.len(), Link::dirty(node.address(), node.clone()))
            }
        };
        self.push(&Rc::new(entry), 0..1);
    }

    fn finish(mut self) -> Option<Subtree> {
        loop {
            let level = self.levels.iter().position(|pending| pending.count > 0)?;
            let remaining: usize = self.levels.iter().map(|pending| pending.count).sum();
            if level > 0 && remaining == 1 {
                let (node, run) = &self.levels[level].runs[0];
                return Some(node.subtree(run.start, self.layout.key_len));
            }
            self.close(level);
        }
    }
}
