//! The nodes of prolly trees in memory, and the links between them.
//!
//! A [`Node`] is a run of entries in columns. Where a node ends depends on its keys alone
//! ([`chunker`]), so equal content gives equal trees. A [`Layout`] describes the structure of one
//! tree's entries.

pub(crate) mod canonical;
mod chunker;
mod layout;
pub(crate) mod packed;
mod select;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::canonical::{
    CanonicalColumn, CanonicalRows, check_indexes, read_columns, read_strings,
};
pub(crate) use self::layout::{Layout, SeriesHint};
pub(crate) use self::packed::Packed;
pub use self::select::Bounds;
pub(crate) use self::select::{KeyRuns, Selection};
use crate::pack::Location;
use crate::{Address, NULL, Rows};

/// A run of entries in key order.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    /// 0 for a leaf.
    pub level: u8,
    pub rows: Rows,
    /// One for each entry of a branch or a timeline, and none in a leaf of rows.
    pub links: Vec<Link>,
}

impl Node {
    pub fn leaf(rows: Rows) -> Node {
        Node { level: 0, rows, links: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether its keys ascend and none is NULL, as the codecs require.
    pub fn has_ordered_keys(&self, key_len: usize) -> bool {
        self.rows.find_unordered_row(key_len).is_none() && self.rows.columns[0].values[0] != NULL
    }

    pub fn address(&self) -> Address {
        CanonicalRows::from_rows(&self.rows).address(self.level, &self.links)
    }

    /// Records the addresses of its inline children, which are otherwise computed on each use.
    pub fn cache_inline_addresses(&mut self) {
        for link in &mut self.links {
            let computed = link.address();
            if let Link::Inline { address, .. } = link {
                *address = Some(computed);
            }
        }
    }

    /// Concatenates ranges of entries of one level.
    pub fn concat(parts: &[(&Node, Range<usize>)]) -> Node {
        let rows: Vec<_> = parts.iter().map(|(node, run)| (&node.rows, run.clone())).collect();
        let links = parts.iter().filter_map(|(node, run)| node.links.get(run.clone()));
        let links = links.flatten().cloned().collect();
        Node { level: parts[0].0.level, rows: Rows::concat(&rows), links }
    }

    pub fn links_at(&self, entries: &[usize]) -> Vec<Link> {
        entries.iter().map(|&entry| self.links[entry].clone()).collect()
    }

    /// What a linked entry points at.
    pub fn subtree(&self, entry: usize, key_len: usize) -> Subtree {
        let summary = self.rows.columns[key_len..].iter().map(|cells| cells.values[entry]);
        Subtree { link: self.links[entry].clone(), summary: summary.collect() }
    }
}

/// A reference to a node.
#[derive(Debug, Clone)]
pub(crate) enum Link {
    /// In a pack. The hint saves a search of the indexes for as long as its pack exists.
    Stored { address: Address, level: u8, hint: Option<Location> },
    /// A small leaf that is stored inside its parent. Its address is computed on demand.
    Inline { rows: Arc<Rows>, run: Range<u32>, address: Option<Address> },
    /// Not stored yet.
    Dirty(Arc<DirtyNode>),
}

#[derive(Debug)]
pub(crate) struct DirtyNode {
    pub address: Address,
    pub body: DirtyBody,
}

#[derive(Debug)]
pub(crate) enum DirtyBody {
    Rows(CanonicalRows),
    Linked(Node),
}

impl Link {
    /// A new leaf of some of these rows.
    pub fn dirty_leaf(rows: &Rows, run: Range<usize>) -> Link {
        let canonical = CanonicalRows::new(rows, run);
        let address = canonical.address(0, &[]);
        Link::Dirty(Arc::new(DirtyNode { address, body: DirtyBody::Rows(canonical) }))
    }

    /// A new node whose address is known.
    pub fn dirty(address: Address, node: Node) -> Link {
        let body = if node.links.is_empty() {
            DirtyBody::Rows(CanonicalRows::from_rows(&node.rows))
        } else {
            DirtyBody::Linked(node)
        };
        Link::Dirty(Arc::new(DirtyNode { address, body }))
    }

    pub fn address(&self) -> Address {
        match self {
            Link::Stored { address, .. } | Link::Inline { address: Some(address), .. } => *address,
            Link::Inline { rows, run, address: None } => {
                CanonicalRows::new(rows, run.start as usize..run.end as usize).address(0, &[])
            }
            Link::Dirty(dirty) => dirty.address,
        }
    }

    pub fn level(&self) -> u8 {
        match self {
            Link::Stored { level, .. } => *level,
            Link::Dirty(dirty) if let DirtyBody::Linked(node) = &dirty.body => node.level,
            Link::Dirty(_) | Link::Inline { .. } => 0,
        }
    }

    /// The approximate memory use of the dirty nodes in this subtree, in bytes.
    pub fn dirty_bytes(&self) -> usize {
        let Link::Dirty(dirty) = self else { return 0 };
        match &dirty.body {
            DirtyBody::Rows(canonical) => canonical.get_memory(),
            DirtyBody::Linked(node) => node.links.iter().map(Link::dirty_bytes).sum(),
        }
    }
}

/// A whole tree or part of one, as its parent sees it.
#[derive(Debug, Clone)]
pub(crate) struct Subtree {
    pub link: Link,
    /// As [`Layout::summarise`] gives it.
    pub summary: Vec<i64>,
}

impl Subtree {
    pub fn rows(&self) -> u64 {
        self.summary[0] as u64
    }
}
