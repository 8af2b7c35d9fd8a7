//! Following links to nodes.

use std::slice;
use std::sync::Arc;

use crate::bytes::ensure;
use crate::codec::{self, Loaded, ModelCache};
use crate::node::{DirtyBody, Layout, Link, Node};
use crate::objects::Packs;
use crate::pack::{Chunk, LookupHint};
use crate::{Address, DayRange, Error, KeyFilter, Kind, Malformed, Result};

/// Reads the nodes of trees that have one layout.
#[derive(Debug, Clone)]
pub(crate) struct Tree {
    packs: Arc<Packs>,
    layout: Arc<Layout>,
    lookup: LookupHint,
}

impl Tree {
    pub fn new(packs: &Arc<Packs>, layout: Layout, table: Option<&str>) -> Tree {
        let lookup = LookupHint { table: table.map(Arc::from), days: DayRange::ALL };
        Tree { packs: packs.clone(), layout: Arc::new(layout), lookup }
    }

    /// A copy for nodes of `days`, so that a lookup searches fewer packs.
    pub fn with_days(&self, days: DayRange) -> Tree {
        let mut tree = self.clone();
        tree.lookup.days = days;
        tree
    }

    pub fn packs(&self) -> &Packs {
        &self.packs
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn lookup(&self) -> &LookupHint {
        &self.lookup
    }

    /// The error for a node that decodes, but violates an invariant.
    pub fn wrap_error(&self, link: &Link, cause: Malformed) -> Error {
        let hint = if let Link::Stored { hint, .. } = link { *hint } else { None };
        match self.packs.locate(&link.address(), hint, &self.lookup) {
            Ok(location) => self.packs.wrap_error(location, cause),
            // An inline leaf has no location of its own.
            Err(_) => {
                Error::Corrupted { file: self.packs.storage().location(""), offset: 0, cause }
            }
        }
    }

    pub fn load(&self, link: &Link) -> Result<Node> {
        self.load_shared(link).map(Arc::unwrap_or_clone)
    }

    pub fn load_shared(&self, link: &Link) -> Result<Arc<Node>> {
        Ok(self.load_all_shared(slice::from_ref(link))?.remove(0))
    }

    pub fn load_all(&self, links: &[Link]) -> Result<Vec<Node>> {
        let mut nodes = Vec::with_capacity(links.len());
        self.visit(links, &mut |_, loaded| loaded.into_node().map(|node| nodes.push(node)))?;
        Ok(nodes)
    }

    /// Like [`Tree::load_all`], through the node cache if there is one. That serves timelines and
    /// the days tree, most of whose nodes a revision shares with its parent.
    pub fn load_all_shared(&self, links: &[Link]) -> Result<Vec<Arc<Node>>> {
        let Some(cache) = self.packs.node_cache().filter(|_| self.layout.kinds[0] == Kind::Date)
        else {
            return Ok(self.load_all(links)?.into_iter().map(Arc::new).collect());
        };
        let find = |link: &Link| {
            let Link::Stored { address, level, .. } = link else { return None };
            // It may have been cached for a tree of another layout.
            cache.get(address).filter(|node| self.layout.check_node(node, *level).is_ok())
        };
        let mut nodes = Vec::from_iter(links.iter().map(find));
        let missing = Vec::from_iter((0..links.len()).filter(|&index| nodes[index].is_none()));
        let missing_links = Vec::from_iter(missing.iter().map(|&index| links[index].clone()));
        for (index, mut node) in missing.into_iter().zip(self.load_all(&missing_links)?) {
            node.cache_inline_addresses();
            let node = nodes[index].insert(Arc::new(node));
            if let Link::Stored { address, .. } = links[index] {
                cache.insert(address, node);
            }
        }
        Ok(nodes.into_iter().flatten().collect())
    }

    /// Calls `visit` with each node and its index, in order. Reads of adjacent chunks are
    /// coalesced.
    pub fn visit(
        &self,
        links: &[Link],
        visit: &mut dyn FnMut(usize, Loaded) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        // Only read errors are retried. The visitor's error is the inner result.
        self.packs.run_with_retry(|| self.visit_from(links, &mut done, visit))?
    }

    fn visit_from(
        &self,
        links: &[Link],
        done: &mut usize,
        visit: &mut dyn FnMut(usize, Loaded) -> Result<()>,
    ) -> Result<Result<()>> {
        let links = &links[*done..];
        let stored = links.iter().filter_map(|link| match link {
            Link::Stored { address, hint, .. } => Some((*address, *hint)),
            Link::Inline { .. } | Link::Dirty(_) => None,
        });
        let mut chunks = self.packs.read_in_order(stored.collect(), &self.lookup);
        let mut models = ModelCache::new(self.packs.models(), Some(&self.layout));
        for link in links {
            let loaded = match link {
                Link::Stored { address, level, .. } => {
                    self.open(chunks.next()?, address, *level, &mut models)?
                }
                Link::Inline { rows, run, .. } => {
                    Loaded::Rows(rows, run.start as usize..run.end as usize)
                }
                Link::Dirty(dirty) => Loaded::Node(match &dirty.body {
                    DirtyBody::Rows(canonical) => Node::leaf(canonical.decode_rows()),
                    DirtyBody::Linked(node) => node.clone(),
                }),
            };
            if let Err(error) = visit(*done, loaded) {
                return Ok(Err(error));
            }
            *done += 1;
        }
        Ok(Ok(()))
    }

    fn open<'a>(
        &self,
        chunk: Chunk<'a>,
        address: &Address,
        level: u8,
        models: &'a mut ModelCache,
    ) -> Result<Loaded<'a>> {
        let to_error = |cause| chunk.wrap_error(cause);
        let loaded = codec::open_node(chunk, models)?;
        if let Loaded::Coded(_) = loaded {
            ensure(!self.layout.is_linked(level), "a node has an unexpected type")
                .map_err(to_error)?;
            if !self.packs.checks_addresses() {
                return Ok(loaded);
            }
        }
        let mut node = loaded.into_node()?;
        self.layout.check_node(&node, level).map_err(to_error)?;
        if self.packs.checks_addresses() {
            node.cache_inline_addresses();
        }
        let is_verified = !self.packs.checks_addresses() || node.address() == *address;
        ensure(is_verified || crate::IS_FUZZED, "a node does not match its address")
            .map_err(to_error)?;
        Ok(Loaded::Node(node))
    }

    /// The leaves under some subtrees that may contain some of `keys`, in order.
    pub fn leaves<'a>(
        &self,
        subtrees: impl IntoIterator<Item = &'a Link, IntoIter: DoubleEndedIterator>,
        keys: KeyFilter,
    ) -> Leaves {
        Leaves {
            tree: self.clone(),
            keys,
            stack: subtrees.into_iter().rev().cloned().collect(),
            ready: Vec::new(),
            read_ahead: 16,
        }
    }

    /// The first and last key of a tree whose keys are days.
    pub fn span(&self, root: &Link) -> Result<DayRange> {
        let (first, last) = (self.load_edge_leaf(root, false)?, self.load_edge_leaf(root, true)?);
        Ok(DayRange { from: first.day(0), to: last.day(last.len() - 1) })
    }

    fn load_edge_leaf(&self, root: &Link, last: bool) -> Result<Arc<Node>> {
        let mut node = self.load_shared(root)?;
        while node.level > 0 {
            node = self.load_shared(&node.links[if last { node.len() - 1 } else { 0 }])?;
        }
        Ok(node)
    }
}

/// See [`Tree::leaves`].
#[derive(Debug, Clone)]
pub(crate) struct Leaves {
    tree: Tree,
    keys: KeyFilter,
    /// Subtrees still to visit, and leaves already read. In both, the next is at the end.
    stack: Vec<Link>,
    ready: Vec<Arc<Node>>,
    read_ahead: usize,
}

impl Leaves {
    /// Sets the number of leaves per read.
    pub fn with_read_ahead(self, read_ahead: usize) -> Leaves {
        Leaves { read_ahead, ..self }
    }

    /// Ends the iteration early.
    pub fn stop(&mut self) {
        self.stack.clear();
        self.ready.clear();
    }

    fn advance(&mut self) -> Result<Option<Arc<Node>>> {
        while self.ready.is_empty() {
            let Some(link) = self.stack.pop() else { break };
            if link.level() == 0 {
                let read_ahead = self.read_ahead;
                let more = std::iter::from_fn(|| self.stack.pop_if(|link| link.level() == 0));
                let links: Vec<_> = [link].into_iter().chain(more).take(read_ahead).collect();
                self.ready = self.tree.load_all_shared(&links)?;
                self.ready.reverse();
            } else {
                let branch = self.tree.load_shared(&link)?;
                self.stack
                    .extend(branch.links_at(&branch.children_with(&self.keys)).into_iter().rev());
            }
        }
        Ok(self.ready.pop())
    }
}

impl Iterator for Leaves {
    type Item = Result<Arc<Node>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().inspect_err(|_| self.stop()).transpose()
    }
}
