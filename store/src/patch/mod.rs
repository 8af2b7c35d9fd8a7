//! Patches: a revision's new objects, as deltas against the objects of its first parent.
//!
//! A pack depends on no other pack's bytes, so one of a single day repeats every key in its model,
//! and every leaf of a reference table in which one column has changed. Whoever pulls that day has
//! nearly all of this already. A patch is derived data that only a pull reads: its objects are
//! checked like those of packs, and whatever it does not supply comes from the packs.

mod apply;
mod changed_nodes;
mod create;

use serde::{Deserialize, Serialize};

pub(crate) use self::apply::apply_patches;
pub(crate) use self::changed_nodes::visit_changed_trees;
use crate::codec::{self, Codec, Object};
use crate::node::{CanonicalRows, Link};
use crate::pack::Prefix;
use crate::root::PatchFile;
use crate::storage::Storage;
use crate::{PackId, Result};

const TAG: u8 = b'X';
/// The number of patches that a root file lists: a week of updates, and one more.
const MAX_PATCH_COUNT: usize = 8;
const MAX_PATCH_BYTES: u64 = 8 << 20;
const MAX_BASE_COUNT: usize = 4;

/// One object of a patch.
#[derive(Debug, Serialize, Deserialize)]
struct Delta {
    address: Prefix,
    /// The objects whose [`encode_object`] results, concatenated, are the dictionary of `frame`.
    bases: Vec<Prefix>,
    /// The length of the content of `frame`: the object's own such result, and its checksum.
    len: u64,
    frame: Vec<u8>,
}

impl PatchFile {
    /// Appends `patches` to `list`, and drops the oldest beyond the limit.
    pub fn add_to_list(list: &mut Vec<PatchFile>, patches: impl IntoIterator<Item = PatchFile>) {
        list.extend(patches);
        list.drain(..list.len().saturating_sub(MAX_PATCH_COUNT));
    }

    /// Returns its bytes, unless they are missing or corrupted.
    pub fn read(&self, storage: &dyn Storage) -> Option<Vec<u8>> {
        let bytes = storage.read(&self.file_name(), self.size.min(MAX_PATCH_BYTES)).ok()?;
        (PackId::compute(&bytes) == self.id).then_some(bytes)
    }

    /// Durably stores `bytes` as its content.
    pub fn store(&self, storage: &dyn Storage, mut bytes: &[u8]) -> Result<()> {
        let name = self.file_name();
        let stored = storage.put(&name, &mut bytes).and_then(|()| storage.sync());
        stored.map_err(storage.wrap_error(&name))
    }
}

/// The chunk of `object` without a model, compression, hints or a checksum.
fn encode_object(object: &Object) -> Vec<u8> {
    let remove_hint = |link: &Link| match link {
        Link::Inline { .. } => link.clone(),
        _ => Link::Stored { address: link.address(), level: link.level(), hint: None },
    };
    match object {
        Object::Record(bytes) => [&[Codec::Record as u8], &bytes[..]].concat(),
        Object::Node(leaf) if leaf.links.is_empty() => {
            let mut bytes = vec![Codec::PlainLeaf as u8];
            CanonicalRows::from_rows(&leaf.rows).write(&mut bytes);
            bytes
        }
        Object::Node(node) => {
            let links = Vec::from_iter(node.links.iter().map(remove_hint));
            [&[Codec::Branch as u8], &codec::encode_branch(node, &links).bytes[..]].concat()
        }
    }
}
