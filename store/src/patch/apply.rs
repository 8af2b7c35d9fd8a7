//! Decoding a remote's patches in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use zstd::bulk::Decompressor;

use super::{Delta, MAX_BASE_COUNT, MAX_PATCH_COUNT, TAG, encode_object};
use crate::bytes::decode_record;
use crate::codec::Object;
use crate::objects::Packs;
use crate::pack::{LookupHint, Pack, Prefix, checksum};
use crate::revision::History;
use crate::root::PatchFile;
use crate::{Address, Progress};

/// A limit on the bytes of all the bases and objects of one pull, as the remote is untrusted.
const MAX_DECODED_BYTES: u64 = 256 << 20;

/// Applies the patches of `remote` that continue `history`, whose objects are in `local`. Returns
/// the objects of those as a pack, if there are any.
pub(crate) fn apply_patches(
    remote: &Packs,
    local: &Packs,
    history: &History,
    progress: &dyn Progress,
) -> Option<Arc<Pack>> {
    let (root, mut patches) = (remote.root(), Vec::<&PatchFile>::new());
    for patch in root.patches.iter().take(MAX_PATCH_COUNT) {
        let is_patched = patches.iter().any(|earlier| earlier.revision == patch.parent);
        if !history.contains(patch.revision) && (is_patched || history.contains(patch.parent)) {
            patches.push(patch);
        }
    }
    let last = *patches.last()?;
    progress.start(patches.iter().fold(0, |sum, patch| patch.size.saturating_add(sum)), true);
    let files = patches.par_iter().map(|patch| patch.read(&**remote.storage()));
    let mut decoder = Decoder { local, chunks: FxHashMap::default(), decoded_bytes: 0.into() };
    for bytes in files.collect::<Vec<_>>().into_iter().map_while(|bytes| bytes) {
        progress.advance(bytes.len() as u64);
        let deltas: Vec<Delta> = decode_record(TAG, &bytes).unwrap_or_default();
        let chunks = deltas.par_iter().filter_map(|it| Some((it.address, decoder.decode(it)?)));
        let chunks: Vec<_> = chunks.collect();
        decoder.chunks.extend(chunks);
    }
    let pack = Pack::from_chunks(remote.storage(), last.id, decoder.chunks);
    Some(Arc::new(pack.with_file_name(&last.file_name())))
}

struct Decoder<'a> {
    local: &'a Packs,
    /// The objects of the earlier patches, with their checksums.
    chunks: FxHashMap<Prefix, Vec<u8>>,
    decoded_bytes: AtomicU64,
}

impl Decoder<'_> {
    /// Returns `None` if `delta` is invalid, or if a base is missing, as in a partial clone.
    fn decode(&self, delta: &Delta) -> Option<Vec<u8>> {
        self.reserve_bytes(delta.len)?;
        let bases = delta.bases.iter().take(MAX_BASE_COUNT).map(|base| self.load_base(base));
        let dictionary = bases.collect::<Option<Vec<_>>>()?.concat();
        let mut zstd = Decompressor::with_dictionary(&dictionary).ok()?;
        let chunk = zstd.decompress(&delta.frame, delta.len as usize).ok()?;
        let (bytes, stored) = chunk.split_last_chunk()?;
        (*stored == checksum(&Address::from_prefix(&delta.address), bytes)).then_some(chunk)
    }

    fn load_base(&self, prefix: &Prefix) -> Option<Vec<u8>> {
        let bytes = match self.chunks.get(prefix) {
            Some(chunk) => chunk.split_last_chunk::<4>()?.0.to_vec(),
            None => {
                let (address, lookup) = (Address::from_prefix(prefix), LookupHint::default());
                let location = self.local.find_likely(&address, &lookup).ok()??;
                let mut chunks = self.local.read_in_order(vec![(address, Some(location))], &lookup);
                encode_object(&Object::decode(self.local.models(), chunks.next().ok()?).ok()?)
            }
        };
        self.reserve_bytes(bytes.len() as u64).map(|()| bytes)
    }

    fn reserve_bytes(&self, len: u64) -> Option<()> {
        let len = len.min(MAX_DECODED_BYTES + 1);
        (self.decoded_bytes.fetch_add(len, Ordering::Relaxed) + len <= MAX_DECODED_BYTES)
            .then_some(())
    }
}
