//! Copying revisions into new packs, by address.
//!
//! Leaves are decoded and encoded again, so days that were written separately share a model, and
//! the newest revision, which is copied first, ends up in the order in which it is read.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::DecodedLeaves;
use crate::dataset::{DatasetReader, days_tree};
use crate::node::{Link, Node};
use crate::objects::Packs;
use crate::pack::{Location, LookupHint};
use crate::tree::{MODEL_DAYS, MODEL_MEMORY, PackWriter, Tree};
use crate::{Address, DayRange, Malformed, Result, Revision, RevisionId, Scope, Table};

/// Whether the destination has an object already.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Presence {
    Missing,
    /// It has the object and all that it refers to, perhaps at a known location.
    Present(Option<Location>),
}

/// Tests the presence of an address, given its hint in the source.
pub(crate) type PresenceTest<'a> =
    dyn Fn(&Address, Option<Location>, &LookupHint) -> Result<Presence> + Sync + 'a;

pub(crate) struct Copier<'a> {
    source: &'a Arc<Packs>,
    writer: &'a PackWriter,
    presence: &'a PresenceTest<'a>,
    scope: Scope,
    /// Whether the destination's revisions and timelines may lack some of `scope`.
    is_widening: bool,
    decoded_leaves: Option<&'a DecodedLeaves>,
}

/// The visited nodes of one tree. A repeated node means that the tree is invalid, and could
/// otherwise expand exponentially.
type VisitedSet = FxHashSet<Address>;

impl<'a> Copier<'a> {
    pub fn new(
        source: &'a Arc<Packs>,
        writer: &'a PackWriter,
        presence: &'a PresenceTest<'a>,
    ) -> Self {
        let scope = Scope::default();
        Copier { source, writer, presence, scope, is_widening: false, decoded_leaves: None }
    }

    /// Records in `leaves` what verification needs of each leaf that it decodes.
    pub fn with_decoded_leaves(self, leaves: &'a DecodedLeaves) -> Self {
        Copier { decoded_leaves: Some(leaves), ..self }
    }

    /// Excludes the tables and days that are not in `scope`.
    pub fn with_scope(self, scope: &Scope, is_widening: bool) -> Self {
        Copier { scope: scope.clone(), is_widening, ..self }
    }

    /// Copies what the destination lacks of some revisions and their ancestors.
    pub fn copy_revisions(&self, heads: impl IntoIterator<Item = RevisionId>) -> Result<()> {
        let mut stack: Vec<RevisionId> = heads.into_iter().collect();
        stack.reverse();
        let (mut seen, mut ids) = (FxHashSet::default(), Vec::new());
        while let Some(id) = stack.pop() {
            if seen.insert(id)
                && !self.source.root().absent.contains(&id)
                && self.is_missing(&Address(id.0))?
            {
                stack.extend(Revision::load(self.source, id)?.parents.iter().rev());
                ids.push(id);
            }
        }
        self.copy_exactly(&ids)
    }

    /// Copies these revisions, and in this order what the destination lacks of their datasets.
    pub fn copy_exactly(&self, ids: &[RevisionId]) -> Result<()> {
        let (mut revisions, mut reader) = (Vec::new(), DatasetReader::default());
        for &id in ids {
            let revision = Revision::load(self.source, id)?;
            self.copy_dataset(&revision.dataset, &mut reader)?;
            revisions.push((revision.time, id));
        }
        // Parents first, since a pack must not refer to a later one.
        revisions.sort_unstable();
        revisions.into_iter().try_for_each(|(_, id)| self.copy_record(&Address(id.0)))
    }

    fn copy_record(&self, address: &Address) -> Result<()> {
        self.writer.put_record(&self.source.read_record_bytes(address)?).map(drop)
    }

    fn get_presence(
        &self,
        address: &Address,
        hint: Option<Location>,
        lookup: &LookupHint,
    ) -> Result<Presence> {
        match self.writer.reuse(address, lookup) {
            Some(location) => Ok(Presence::Present(Some(location))),
            None => (self.presence)(address, hint, lookup),
        }
    }

    fn is_missing(&self, record: &Address) -> Result<bool> {
        if self.is_widening {
            return Ok(self.writer.find(record).is_none());
        }
        Ok(matches!(self.get_presence(record, None, &LookupHint::default())?, Presence::Missing))
    }

    fn copy_dataset(&self, address: &Address, reader: &mut DatasetReader) -> Result<()> {
        if !self.is_missing(address)? {
            return Ok(());
        }
        let dataset = reader.load(self.source, address)?;
        for state in dataset.tables.values() {
            let table = Table::new(self.source, state);
            let Some(root) = table.root() else { continue };
            if !table.is_daily() {
                self.copy_tree(table.rows_tree(), &table.schema().id(), root)?;
            } else if self.scope.has_table(table.name()) {
                let mut pending = PendingDays::default();
                self.copy_days(&table, root, &mut pending)?;
                self.flush_days(&table, &mut pending)?;
                self.writer.put_version(table.timeline(), &self.load_timeline(&table, root)?)?;
            }
        }
        if let Some(root) = &dataset.days {
            self.copy_tree(&days_tree(self.source), &Address::default(), root)?;
        }
        self.copy_record(address)
    }

    fn copy_tree(&self, tree: &Tree, schema: &Address, root: &Link) -> Result<()> {
        let links = self.load_missing(tree, schema, std::slice::from_ref(root), None)?;
        self.writer.put_version(tree, &links[0])
    }

    /// The link that the destination should have, unless the node is missing there.
    fn find_present(&self, tree: &Tree, link: &Link) -> Result<Option<Link>> {
        let &Link::Stored { address, level, hint } = link else { return Ok(Some(link.clone())) };
        Ok(match self.get_presence(&address, hint, tree.lookup())? {
            Presence::Present(hint) => Some(Link::Stored { address, level, hint }),
            Presence::Missing => None,
        })
    }

    /// Like [`Copier::find_present`], for a timeline node.
    fn find_timeline(&self, table: &Table, link: &Link) -> Result<Option<Link>> {
        if self.is_widening && self.writer.find(&link.address()).is_none() {
            return Ok(None);
        }
        self.find_present(table.timeline(), link)
    }

    /// `links`, with the nodes that the destination lacks loaded into memory. Without `visited`,
    /// each link is the root of a separate tree.
    fn load_missing(
        &self,
        tree: &Tree,
        schema: &Address,
        links: &[Link],
        mut visited: Option<&mut VisitedSet>,
    ) -> Result<Vec<Link>> {
        let present = links.iter().map(|link| self.find_present(tree, link));
        let mut result = present.collect::<Result<Vec<_>>>()?;
        let missing: Vec<usize> =
            (0..links.len()).filter(|&index| result[index].is_none()).collect();
        let missing_links: Vec<Link> = missing.iter().map(|&index| links[index].clone()).collect();
        tree.visit(&missing_links, &mut |index, loaded| {
            let (link, mut node, mut own) =
                (&missing_links[index], loaded.into_node()?, VisitedSet::default());
            let visited = visited.as_deref_mut().unwrap_or(&mut own);
            check_order(tree, link, &node, visited)?;
            if let Some(leaves) = self.decoded_leaves.filter(|_| node.links.is_empty()) {
                leaves.insert(schema, link.address(), tree.layout(), &node);
            }
            node.links = self.load_missing(tree, schema, &node.links, Some(visited))?;
            result[missing[index]] = Some(Link::dirty(link.address(), node));
            Ok(())
        })?;
        Ok(result.into_iter().flatten().collect())
    }

    /// Like [`Copier::load_missing`], for a timeline whose days have been copied. Links out of
    /// scope lose their hints.
    fn load_timeline(&self, table: &Table, link: &Link) -> Result<Link> {
        if let Some(present) = self.find_timeline(table, link)? {
            return Ok(present);
        }
        let mut node = table.timeline().load(link)?;
        let mut links = node.links.clone();
        for link in &mut links {
            if let Link::Stored { hint, .. } = link {
                *hint = None;
            }
        }
        for entry in node.entries_during(self.scope.days) {
            let child = &node.links[entry];
            let day = || table.rows_tree().with_days(DayRange::only(node.day(entry)));
            links[entry] = match node.level {
                0 => self.find_present(&day(), child)?.unwrap_or_else(|| links[entry].clone()),
                _ => self.load_timeline(table, child)?,
            };
        }
        node.links = links;
        Ok(Link::dirty(link.address(), node))
    }

    /// Copies the missing days under a node of a timeline.
    fn copy_days(&self, table: &Table, link: &Link, pending: &mut PendingDays) -> Result<()> {
        if self.find_timeline(table, link)?.is_some() {
            return Ok(());
        }
        let node = table.timeline().load(link)?;
        check_order(table.timeline(), link, &node, &mut pending.visited)?;
        let entries = node.entries_during(self.scope.days);
        if node.level > 0 {
            return entries
                .iter()
                .try_for_each(|&e| self.copy_days(table, &node.links[e], pending));
        }
        // Batches of about a million rows keep the cores busy and the memory bounded.
        let rows = node.rows.columns[1].values.iter().max().map_or(1, |&rows| rows as usize);
        let batch_len = ((1 << 20) / rows).max(rayon::current_num_threads());
        let schema = table.schema().id();
        for batch in entries.chunks(batch_len) {
            let (start, end) = (batch[0], batch[batch.len() - 1] + 1);
            let tree = table.rows_tree().with_days(get_span(&node, start, end));
            let chunks = node.links[start..end].par_chunks((end - start).div_ceil(8));
            let result = chunks
                .map(|links| self.load_missing(&tree, &schema, links, None))
                .collect::<Result<Vec<_>>>()?;
            for (entry, link) in (start..).zip(result.into_iter().flatten()) {
                if let Link::Dirty(_) = link {
                    let day = DayRange::only(node.day(entry));
                    pending.days = Some(pending.days.map_or(day, |days| days.cover(day)));
                    pending.memory += link.dirty_bytes();
                    pending.roots.push(link);
                }
            }
            if pending.memory >= MODEL_MEMORY || pending.roots.len() >= MODEL_DAYS {
                self.flush_days(table, pending)?;
            }
        }
        Ok(())
    }

    fn flush_days(&self, table: &Table, pending: &mut PendingDays) -> Result<()> {
        let Some(days) = pending.days.take() else { return Ok(()) };
        let mut roots = std::mem::take(&mut pending.roots);
        pending.memory = 0;
        self.writer.put_trees(
            &table.rows_tree().with_days(days),
            &mut roots.iter_mut().collect::<Vec<_>>(),
        )
    }
}

/// Days in memory that will share a model.
#[derive(Default)]
struct PendingDays {
    roots: Vec<Link>,
    days: Option<DayRange>,
    memory: usize,
    visited: VisitedSet,
}

/// Checks the codecs' preconditions. A remote's nodes are fully verified once they are stored.
fn check_order(tree: &Tree, link: &Link, node: &Node, visited: &mut VisitedSet) -> Result<()> {
    let is_in_order =
        node.has_ordered_keys(tree.layout().key_len) && visited.insert(link.address());
    if is_in_order {
        Ok(())
    } else {
        Err(tree.wrap_error(link, Malformed("keys are out of order")))
    }
}

fn get_span(leaf: &Node, start: usize, end: usize) -> DayRange {
    DayRange { from: leaf.day(start), to: leaf.day(end - 1) }
}
