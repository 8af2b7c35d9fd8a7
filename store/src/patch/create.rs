//! Writing the patch of a new revision.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use zstd::bulk::Compressor;

use super::changed_nodes::{UnsharedNodes, visit_changed_trees};
use super::{Delta, MAX_BASE_COUNT, MAX_PATCH_BYTES, TAG, encode_object};
use crate::bytes::encode_record;
use crate::codec::Object;
use crate::node::{Link, Node};
use crate::pack::{checksum, prefix};
use crate::root::PatchFile;
use crate::writer::Writer;
use crate::{Address, PackId, Result, Snapshot, Value};

const ZSTD_LEVEL: i32 = 6;
/// A smaller pack is cheap enough to pull.
const MIN_PACK_BYTES: u64 = 128 << 10;
/// A patch of a larger change would save little, and would slow a bulk import.
const MAX_CHANGED_DAYS: u64 = 64;
const MAX_ADDED_DAYS: u64 = 8;

/// An object in the form of [`encode_object`].
struct EncodedObject {
    address: Address,
    bytes: Vec<u8>,
}

/// The level of a node, and the first column of its first and last key.
struct KeyRange {
    level: u8,
    first: Value<'static>,
    last: Value<'static>,
}

impl PatchFile {
    /// Writes the patch from `old` to its child `new`, whose pack has `pack_size` bytes, unless it
    /// would not halve the transfer.
    pub fn write(
        writer: &Writer,
        [old, new]: [&Snapshot; 2],
        pack_size: u64,
    ) -> Result<Option<PatchFile>> {
        let (Some(parent), Some(revision), Some(record)) = (old.id(), new.id(), new.revision())
        else {
            return Ok(None);
        };
        // A pull can use only a patch whose parent it has, so a small change must not leave a gap.
        let is_small = pack_size < MIN_PACK_BYTES;
        if is_small && writer.root.patches.iter().all(|patch| patch.revision != parent)
            || pack_size > 2 * MAX_PATCH_BYTES
            || record.days_changed > MAX_CHANGED_DAYS
            || new.day_count() > old.day_count() + MAX_ADDED_DAYS
        {
            return Ok(None);
        }
        let mut deltas = Vec::from_iter(encode_records([old, new]));
        visit_changed_trees([old, new], true, &mut |sides| {
            encode_tree(sides).map(|tree_deltas| deltas.extend(tree_deltas))
        })?;
        let mut seen = FxHashSet::default();
        deltas.retain(|delta| seen.insert(delta.address));
        let bytes = encode_record(TAG, &deltas);
        let patch =
            PatchFile { id: PackId::compute(&bytes), size: bytes.len() as u64, revision, parent };
        if 2 * patch.size > pack_size.max(2 * MIN_PACK_BYTES * u64::from(is_small)) {
            return Ok(None);
        }
        patch.store(&**writer.packs.storage(), &bytes).map(|()| Some(patch))
    }
}

/// The deltas of the dataset and the revision of `new`.
fn encode_records([old, new]: [&Snapshot; 2]) -> impl Iterator<Item = Delta> {
    let encode = |bytes: Vec<u8>| EncodedObject {
        address: Address::compute(&bytes),
        bytes: encode_object(&Object::Record(bytes)),
    };
    let [old_dataset, dataset] = [old, new].map(|it| encode(it.dataset().to_bytes()));
    let revision = new.revision().and_then(|it| encode_delta(&encode(it.to_bytes()), &[]));
    encode_delta(&dataset, &[&old_dataset]).into_iter().chain(revision)
}

/// Encodes each new node against the old ones of its level whose keys overlap its own.
fn encode_tree([old, new]: &[UnsharedNodes; 2]) -> Result<Vec<Delta>> {
    let max_leaf_count = MAX_BASE_COUNT * new.leaves.len();
    let (old, new) =
        rayon::join(|| load_nodes(old, max_leaf_count), || load_nodes(new, usize::MAX));
    let (old, new) = (old?, new?);
    let encode = |(own, object): &(KeyRange, EncodedObject)| {
        let start = old.partition_point(|(keys, _)| {
            keys.level > own.level || keys.level == own.level && keys.last < own.first
        });
        let bases = old[start..].iter().take(MAX_BASE_COUNT);
        let bases = bases.take_while(|(keys, _)| keys.level == own.level && keys.first <= own.last);
        encode_delta(object, &Vec::from_iter(bases.map(|(_, base)| base)))
    };
    Ok(new.par_iter().filter_map(encode).collect())
}

/// The linked nodes and the first `max_leaf_count` leaves, by descending level and then by key.
fn load_nodes(
    nodes: &UnsharedNodes,
    max_leaf_count: usize,
) -> Result<Vec<(KeyRange, EncodedObject)>> {
    let encode = |link: &Link, node: Node| {
        let [first, last] =
            [0, node.len() - 1].map(|row| node.rows.columns[0].value(row).into_owned());
        let keys = KeyRange { level: node.level, first, last };
        (keys, EncodedObject { address: link.address(), bytes: encode_object(&Object::Node(node)) })
    };
    let mut encoded =
        Vec::from_iter(nodes.linked.iter().map(|(link, it)| encode(link, it.clone())));
    let leaves = nodes.leaves.iter().filter(|link| !matches!(link, Link::Inline { .. }));
    let leaves = Vec::from_iter(leaves.take(max_leaf_count).cloned());
    nodes.tree.visit(&leaves, &mut |index, loaded| {
        loaded.into_node().map(|leaf| encoded.push(encode(&leaves[index], leaf)))
    })?;
    Ok(encoded)
}

fn encode_delta(object: &EncodedObject, bases: &[&EncodedObject]) -> Option<Delta> {
    let dictionary = Vec::from_iter(bases.iter().map(|base| &base.bytes[..])).concat();
    let chunk = [&object.bytes[..], &checksum(&object.address, &object.bytes)].concat();
    let frame = Compressor::with_dictionary(ZSTD_LEVEL, &dictionary).ok()?.compress(&chunk).ok()?;
    let bases = bases.iter().map(|base| prefix(&base.address)).collect();
    Some(Delta { address: prefix(&object.address), bases, len: chunk.len() as u64, frame })
}
