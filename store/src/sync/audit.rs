//! Whether packs can be copied between repositories unchanged.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::codec::{self, Codec, Object};
use crate::dataset::DatasetReader;
use crate::maintain::ReachableSet;
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::{Chunk, Location, LookupHint, Pack, Prefix, prefix};
use crate::revision::History;
use crate::{Address, Result, Revision, RevisionId};

/// Whether a clone can keep a remote's packs.
///
/// Verifying revisions follows one path to each object. A local read may take another, by an index
/// or another hint, and then checks no address. So every path must lead to the right bytes, and the
/// packs must be in the order that merging them relies on.
///
/// `revisions` must pass verification too. Packs that fail may still contain them intact, and are
/// then re-encoded.
pub(super) fn can_keep_packs(packs: &Arc<Packs>, revisions: &[RevisionId]) -> bool {
    let audit = || -> Result<bool> {
        let (all, mut unseen) =
            (packs.all(), ReachableSet::from_heads(packs, revisions.iter().copied())?.0);
        let mut unverified = FxHashSet::default();
        for pack in &all {
            pack.visit_entries(|prefix, _| {
                if !unseen.remove(prefix) {
                    unverified.insert(*prefix);
                }
            })?;
        }
        let has_all = std::mem::take(&mut unseen).is_empty();
        let is_valid = |last: usize| {
            let audit = Audit { packs, earlier: &all[..=last], unverified: &unverified };
            audit.check_pack(&all[last]).unwrap_or(false)
        };
        Ok(has_all && (0..all.len()).into_par_iter().all(is_valid))
    };
    audit().unwrap_or(false)
}

/// Whether the packs contain no revision but `requested`. Any other may be one that its author has
/// deleted, or never meant to publish.
pub(super) fn contain_only(packs: &Packs, requested: &History) -> Result<bool> {
    let is_requested = |(): &mut (), _: &Prefix, chunk: Chunk| {
        if chunk.codec() != Ok(Codec::Record) {
            return Ok(true);
        }
        let record = codec::unpack(&chunk, Codec::Record)?;
        Ok(!Revision::is_tagged(&record)
            || requested.contains(RevisionId(Address::compute(&record).0)))
    };
    for pack in packs.all() {
        if !test_all_chunks(packs, &read_index(&pack)?, is_requested)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn read_index(pack: &Pack) -> Result<Vec<(Prefix, Location)>> {
    let mut entries = Vec::new();
    pack.visit_entries(|prefix, location| entries.push((*prefix, location)))?;
    Ok(entries)
}

/// Whether `test` holds for the chunk of each index entry. They are read in their file's order.
/// Each task has a state `S` of its own.
fn test_all_chunks<S: Default>(
    packs: &Packs,
    entries: &[(Prefix, Location)],
    test: impl Fn(&mut S, &Prefix, Chunk) -> Result<bool> + Sync,
) -> Result<bool> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_unstable_by_key(|(_, location)| location.offset);
    let test_some = |entries: &[&(Prefix, Location)]| {
        let requested =
            entries.iter().map(|(prefix, at)| (Address::from_prefix(prefix), Some(*at)));
        let lookup = LookupHint::default();
        let mut chunks = packs.read_in_order(requested.collect(), &lookup);
        let mut state = S::default();
        entries
            .iter()
            .try_fold(true, |all, (prefix, _)| Ok(all && test(&mut state, prefix, chunks.next()?)?))
    };
    let results = entries.par_chunks(256).map(test_some);
    results.find_any(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
}

struct Audit<'a> {
    packs: &'a Arc<Packs>,
    /// The pack being audited, and those before it.
    earlier: &'a [Arc<Pack>],
    /// Objects that nothing needs, or that have several copies.
    unverified: &'a FxHashSet<Prefix>,
}

/// Most references of a dataset are also those of the one before.
#[derive(Default)]
struct AuditCache {
    datasets: DatasetReader,
    /// The objects that were found in [`Audit::earlier`].
    found: FxHashSet<Address>,
}

impl Audit<'_> {
    fn check_pack(&self, pack: &Pack) -> Result<bool> {
        let entries = read_index(pack)?;
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            return Ok(false);
        }
        test_all_chunks(self.packs, &entries, |cache, prefix, chunk| {
            self.check_object(prefix, chunk, &entries, cache)
        })
    }

    fn check_object(
        &self,
        expected: &Prefix,
        chunk: Chunk,
        own: &[(Prefix, Location)],
        cache: &mut AuditCache,
    ) -> Result<bool> {
        let (pack_id, is_verified) = (chunk.pack.id(), !self.unverified.contains(expected));
        if is_verified && chunk.codec().is_ok_and(|codec| codec.get_leaf_codec().is_some()) {
            return Ok(true);
        }
        let node = match Object::decode(self.packs.models(), chunk)? {
            Object::Node(node) => node,
            Object::Record(bytes) => {
                let address = Address::compute(&bytes);
                return Ok(
                    prefix(&address) == *expected && self.check_record(&address, &bytes, cache)?
                );
            }
        };
        let root = self.packs.root();
        let is_followed = |hint: &Location| {
            hint.pack.get_pending_index().is_some() || root.pack(hint.pack).is_some()
        };
        for link in &node.links {
            let Link::Stored { address, hint, .. } = link else { continue };
            let is_valid = match hint.filter(is_followed) {
                Some(hint) if hint.pack == pack_id => {
                    let found = own.binary_search_by_key(&prefix(address), |entry| entry.0);
                    found.is_ok_and(|index| own[index].1 == hint)
                }
                Some(hint) => match self.earlier.iter().find(|pack| pack.id() == hint.pack) {
                    Some(pack) => pack.find(address)? == Some(hint),
                    None => false,
                },
                None => self.is_earlier(address, cache)?,
            };
            if !is_valid {
                return Ok(false);
            }
        }
        Ok(is_verified || prefix(&node.address()) == *expected)
    }

    fn check_record(
        &self,
        address: &Address,
        bytes: &[u8],
        cache: &mut AuditCache,
    ) -> Result<bool> {
        let references: Vec<Address> = if Revision::is_tagged(bytes) {
            let Revision { mut parents, dataset, .. } =
                Revision::load(self.packs, RevisionId(address.0))?;
            parents.retain(|parent| !self.packs.root().absent.contains(parent));
            parents.iter().map(|parent| Address(parent.0)).chain([dataset]).collect()
        } else {
            cache.datasets.load(self.packs, address)?.iter_roots().map(Link::address).collect()
        };
        references.iter().try_fold(true, |all, address| Ok(all && self.is_earlier(address, cache)?))
    }

    fn is_earlier(&self, address: &Address, cache: &mut AuditCache) -> Result<bool> {
        for pack in self.earlier.iter().rev() {
            if cache.found.contains(address) || pack.find(address)?.is_some() {
                cache.found.insert(*address);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
