//! Checking an index file against the day trees that it was built from.

use std::sync::Arc;

use rayon::prelude::*;

use super::build::Builder;
use super::coverage::{encode_coverage, list_timeline_leaves};
use super::{IndexOptions, IndexTrees};
use crate::node::Link;
use crate::objects::Packs;
use crate::root::IndexFile;
use crate::{Address, KeyFilter, Malformed, Result, Snapshot};

impl IndexFile {
    /// Recomputes its addresses from `packs`, and checks each of its nodes against those.
    pub fn verify(&self, packs: &Packs) -> Result<()> {
        let packs = &Arc::new(packs.with_address_checks());
        let (pack, file) = (self.open_pack(packs), self.open(packs));
        pack.check_hash()?;
        let mismatch = || pack.wrap_error(0, Malformed("the index does not match its table"));
        let table = Snapshot::load(packs, Some(self.revision))?.find_table(&self.table);
        let table = table.ok_or_else(mismatch)?;
        let mut leaves = list_timeline_leaves(&table)?;
        leaves.retain(|leaf| leaf.days.intersect(self.days) == leaf.days);
        let trees = IndexTrees::new(&file, &table);
        let builder = Builder::new(&table, &trees, None, IndexOptions::default().memory);
        let is_valid = table.schema().id() == self.schema
            && table.root().map(Link::address) == Some(self.timeline)
            && Address::compute(&encode_coverage(&leaves)) == self.coverage
            && builder.build(self.days)?.map(|root| root.address()) == Some(self.directory.0);
        if !is_valid {
            return Err(mismatch());
        }
        self.read_coverage(&file)?;
        let leaves = trees.directory.leaves([&self.get_directory_root()], KeyFilter::all());
        leaves
            .par_bridge()
            .try_for_each(|leaf| trees.segments.visit(&leaf?.links, &mut |_, _| Ok(())))
    }
}
