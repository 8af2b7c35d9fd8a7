//! Writing objects to packs of a bounded size.
//!
//! An object must be added after all that it refers to, so that no pack refers to a later one.

use std::hash::BuildHasher;
use std::io;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::load::Tree;
use crate::bytes::MAX_OBJECT_BYTES;
use crate::codec::{self, Base, Body, Codec, Encoded, EncodedLeaves, ModelRef};
use crate::node::{CanonicalRows, DirtyBody, Link};
use crate::objects::{Packs, PendingPacks};
use crate::pack::{
    Location, LookupHint, NO_ADDRESS, OutputPack, PENDING_PACK, Pack, Prefix, prefix,
};
use crate::root::Contents;
use crate::storage::Storage;
use crate::{Address, Error, PackId, Result, Rows, Value};

/// A day with at most this many cells is inlined in its timeline, where it costs no address, index
/// entry or checksum.
const INLINE_CELLS: usize = 224;
/// An upper bound on a model's checksum and a leaf's reference to it.
const MODEL_OVERHEAD_BYTES: usize = 24;
/// The maximum number of days per compression model. A larger value amortizes the model's size; a
/// smaller one follows changes in the value distribution.
pub(crate) const MODEL_DAYS: usize = 4096;
pub(crate) const MODEL_MEMORY: usize = 160 << 20;

/// Any number of threads may add to it. What a call has added can be read back when it returns.
#[derive(Debug)]
pub(crate) struct PackWriter {
    storage: Arc<dyn Storage>,
    has_nonce: bool,
    max_pack_size: u64,
    /// Whether modelled leaves get entries in the pack's index.
    lists_leaves: bool,
    readers: Arc<PendingPacks>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// The full packs, oldest first. They are published with the last one.
    sealed: Vec<OutputPack>,
    current: OutputPack,
    /// The index of each object's pack, and its offset and length there.
    index: FxHashMap<Prefix, (u32, u64, u32)>,
    /// For each key, the last version in `current` that was not stored as a delta.
    bases: FxHashMap<DeltaBaseKey, Base>,
}

/// Identifies a node or record across revisions. It only selects a delta base, so collisions are
/// harmless.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct DeltaBaseKey(u64);

/// Computes a node's [`DeltaBaseKey`], if it has one, from its level and first key.
type BaseKeyFn<'a> = dyn Fn(u8, Value) -> Option<DeltaBaseKey> + Sync + 'a;

/// The stored form of the dirty leaves of one call.
struct Bodies<'a> {
    model: Option<Encoded>,
    /// The index of the last pack that has a copy of `model`, and its location there.
    stored_model: Option<(usize, ModelRef)>,
    chunks: FxHashMap<Address, Encoded>,
    /// The index of the current pack when the encoding began. A delta is valid only there.
    first_pack_index: usize,
    lookup: &'a LookupHint,
    key_fn: &'a BaseKeyFn<'a>,
}

impl PackWriter {
    pub fn new(storage: &Arc<dyn Storage>) -> Result<PackWriter> {
        PackWriter::for_destination(storage, false)
    }

    /// Writes to `storage` packs that will be copied elsewhere. In or for a bucket each starts with
    /// a nonce, so that a late delete of an earlier pack with the same objects cannot remove it.
    pub fn for_destination(
        storage: &Arc<dyn Storage>,
        is_destination_remote: bool,
    ) -> Result<PackWriter> {
        let has_nonce = is_destination_remote || storage.is_remote();
        let current = OutputPack::create(storage, 0, has_nonce).map_err(storage.wrap_error(""))?;
        let readers = FxHashMap::from_iter([(current.contents.id, current.reader.clone())]);
        let (sealed, index, bases) = Default::default();
        Ok(PackWriter {
            storage: storage.clone(),
            has_nonce,
            max_pack_size: storage.max_file_size(),
            lists_leaves: true,
            readers: Arc::new(readers.into()),
            state: Mutex::new(State { sealed, current, index, bases }),
        })
    }

    pub fn with_max_pack_size(self, max_pack_size: u64) -> PackWriter {
        PackWriter { max_pack_size, ..self }
    }

    /// Writes one file of any size, whose modelled leaves are found only by their parents' hints.
    pub fn for_station_index(storage: &Arc<dyn Storage>) -> Result<PackWriter> {
        Ok(PackWriter { max_pack_size: u64::MAX, lists_leaves: false, ..PackWriter::new(storage)? })
    }

    /// A view of `packs` that also reads what this writer is given.
    pub fn create_view(&self, packs: &Packs) -> Packs {
        packs.with_pending_packs(&self.readers)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn to_io_error(&self, cause: io::Error) -> Error {
        Error::Io { file: self.storage.location(""), cause }
    }

    /// An upper bound on the size of the current pack, if it were finished now.
    pub fn predict_size(&self) -> u64 {
        self.state().current.predict_size(0)
    }

    /// The location of an object, if it has been added.
    pub fn find(&self, address: &Address) -> Option<Location> {
        self.state().find(address)
    }

    /// Like [`PackWriter::find`], and records the table and days of `lookup` for the object's pack.
    pub fn reuse(&self, address: &Address, lookup: &LookupHint) -> Option<Location> {
        self.state().reuse(address, lookup)
    }

    /// Adds the canonical bytes of a revision or a dataset.
    pub fn put_record(&self, bytes: &[u8]) -> Result<Address> {
        let address = Address::compute(bytes);
        let mut state = self.state();
        if state.find(&address).is_none() {
            let base_key = bytes.first().map(|&tag| DeltaBaseKey(tag.into()));
            let body = Body::new(Codec::Record, bytes.to_vec());
            self.put_encoded(&mut state, &address, base_key, |state| {
                body.encode_delta(state.find_base(base_key), &state.current.reader)
            })?;
        }
        self.flush(&mut state)?;
        Ok(address)
    }

    /// Stores the trees of some days of one table, as [`PackWriter::put_trees`] does, except that
    /// small ones are inlined in their timeline.
    pub fn put_days(&self, tree: &Tree, roots: &mut [&mut Link]) -> Result<()> {
        let inline_rows = |root: &Link| match root {
            Link::Dirty(dirty) if let DirtyBody::Rows(leaf) = &dirty.body => {
                (leaf.len * leaf.columns.len() <= INLINE_CELLS).then(|| leaf.decode_rows())
            }
            _ => None,
        };
        let inline_rows: Vec<Option<Rows>> =
            roots.par_iter().map(|root| inline_rows(root)).collect();
        let rows = Arc::new(Rows::join(inline_rows.iter().flatten()));
        let mut end = 0;
        for (root, leaf) in roots.iter_mut().zip(&inline_rows) {
            let Some(leaf) = leaf else { continue };
            let run = end..end + leaf.len() as u32;
            end = run.end;
            **root = Link::Inline { rows: rows.clone(), run, address: Some(root.address()) };
        }
        // If the pack is lost, the root file then still says which days it had.
        if end > 0 {
            self.state().current.record_lookup(tree.lookup());
        }
        self.put_trees(tree, roots)
    }

    /// Stores the dirty nodes under some roots, children first, and points the roots at them. Their
    /// leaves share one model.
    pub fn put_trees(&self, tree: &Tree, roots: &mut [&mut Link]) -> Result<()> {
        self.put_with_deltas(tree, roots, &|_, _| None)
    }

    /// Stores the dirty nodes of one revision's timeline, days tree or reference table, as deltas
    /// where the pack has another version of them.
    pub fn put_version(&self, tree: &Tree, root: &Link) -> Result<()> {
        let Link::Dirty(_) = root else { return Ok(()) };
        let table = &tree.lookup().table;
        let base_key =
            |level, key: Value| Some(DeltaBaseKey(FxBuildHasher.hash_one((table, level, key))));
        self.put_with_deltas(tree, &mut [&mut root.clone()], &base_key)
    }

    fn put_with_deltas(
        &self,
        tree: &Tree,
        roots: &mut [&mut Link],
        key_fn: &BaseKeyFn,
    ) -> Result<()> {
        let shared: Vec<&Link> = roots.iter().map(|root| &**root).collect();
        let (addresses, leaves) = self.collect_new_leaves(&shared);
        let first_pack_index = self.state().sealed.len();
        let compress = |leaf: &CanonicalRows, body: Body| {
            let find_base = |key| -> Option<(Base, Arc<Pack>)> {
                let state = self.state();
                Some((state.find_base(Some(key))?, state.current.reader.clone()))
            };
            match key_fn(0, leaf.first_value()).and_then(find_base) {
                Some((base, pack)) => body.encode_delta(Some(base), &pack),
                None => Ok(body.encode_full()),
            }
        };
        let EncodedLeaves { model, chunks } =
            codec::encode_leaves(tree.layout(), &leaves, &compress)?;

        let (chunks, lookup) = (addresses.into_iter().zip(chunks).collect(), tree.lookup());
        let mut bodies =
            Bodies { model, stored_model: None, chunks, first_pack_index, lookup, key_fn };
        let mut state = self.state();
        let mut dirty_roots = Vec::with_capacity(roots.len());
        for root in roots {
            let stored = self.put_tree(&mut state, root, &mut bodies)?;
            dirty_roots.push(std::mem::replace(*root, stored));
        }
        self.flush(&mut state)?;
        // Freeing takes longer than writing, so it is parallel. It must not hold the lock.
        drop(state);
        dirty_roots.into_par_iter().with_min_len(64).for_each(drop);
        Ok(())
    }

    /// The dirty leaves of rows under `roots` that the pack lacks, each once.
    fn collect_new_leaves<'a>(&self, roots: &[&'a Link]) -> (Vec<Address>, Vec<&'a CanonicalRows>) {
        let state = self.state();
        let mut seen = FxHashSet::default();
        let mut leaves = (Vec::new(), Vec::new());
        let mut stack: Vec<&Link> = roots.iter().rev().copied().collect();
        while let Some(link) = stack.pop() {
            let Link::Dirty(dirty) = link else { continue };
            if state.find(&dirty.address).is_none() && seen.insert(dirty.address) {
                match &dirty.body {
                    DirtyBody::Rows(leaf) => leaves.extend([(dirty.address, leaf)]),
                    DirtyBody::Linked(node) => stack.extend(node.links.iter().rev()),
                }
            }
        }
        leaves
    }

    fn put_tree(&self, state: &mut State, link: &Link, bodies: &mut Bodies) -> Result<Link> {
        let Link::Dirty(dirty) = link else { return Ok(link.clone()) };
        let address = dirty.address;
        match &dirty.body {
            _ if state.find(&address).is_some() => {}
            DirtyBody::Linked(node) => {
                let links = node.links.iter().map(|child| self.put_tree(state, child, bodies));
                let links = links.collect::<Result<Vec<_>>>()?;
                let base_key = (bodies.key_fn)(node.level, node.rows.columns[0].value(0));
                self.put_encoded(state, &address, base_key, |state| {
                    let links = Vec::from_iter(links.iter().map(|link| state.resolve_hint(link)));
                    codec::encode_branch(node, &links)
                        .encode_delta(state.find_base(base_key), &state.current.reader)
                })?;
            }
            DirtyBody::Rows(leaf) => self.put_leaf(state, &address, leaf, bodies)?,
        }
        Ok(Link::Stored {
            address,
            level: link.level(),
            hint: state.reuse(&address, bodies.lookup),
        })
    }

    fn put_leaf(
        &self,
        state: &mut State,
        address: &Address,
        leaf: &CanonicalRows,
        bodies: &mut Bodies,
    ) -> Result<()> {
        let chunk = &bodies.chunks[address];
        let Some(model) = &bodies.model else {
            let base_key = (bodies.key_fn)(0, leaf.first_value());
            return self.put_encoded(state, address, base_key, |state| {
                if !chunk.is_delta() || state.sealed.len() == bodies.first_pack_index {
                    return Ok(Encoded { bytes: chunk.bytes.clone(), ..*chunk });
                }
                let mut bytes = Vec::new();
                leaf.write(&mut bytes);
                Ok(Body::new(Codec::PlainLeaf, bytes).encode_full())
            });
        };
        // Each pack with one of the leaves gets a copy of their model.
        let find_model = |state: &State| {
            bodies.stored_model.filter(|(index, _)| *index == state.sealed.len()).map(|it| it.1)
        };
        let model_len = if find_model(state).is_some() { 0 } else { model.bytes.len() };
        self.reserve_space(state, model_len + MODEL_OVERHEAD_BYTES + chunk.bytes.len())?;
        let reference = find_model(state).unwrap_or_else(|| {
            let Location { offset, len, .. } =
                state.current.append_chunk(&NO_ADDRESS, &model.bytes);
            ModelRef { offset, len }
        });
        bodies.stored_model = Some((state.sealed.len(), reference));
        self.put_object(state, address, &reference.insert_into(chunk), None)
    }

    /// Calls `encode` again if its chunk starts a new pack, since hints and deltas depend on that.
    fn put_encoded(
        &self,
        state: &mut State,
        address: &Address,
        base_key: Option<DeltaBaseKey>,
        encode: impl Fn(&State) -> Result<Encoded>,
    ) -> Result<()> {
        let mut chunk = encode(state)?;
        if self.reserve_space(state, chunk.bytes.len())? {
            chunk = encode(state)?;
        }
        self.put_object(state, address, &chunk, base_key)
    }

    /// Starts a new pack unless the current one has space for `len` bytes. Returns whether it did.
    fn reserve_space(&self, state: &mut State, len: usize) -> Result<bool> {
        if state.current.is_empty() || state.current.predict_size(len) <= self.max_pack_size {
            return Ok(false);
        }
        let next = OutputPack::create(&self.storage, state.sealed.len() + 1, self.has_nonce);
        let next = next.and_then(|next| state.current.seal().map(|()| next));
        let next = next.map_err(|cause| self.to_io_error(cause))?;
        let packs = [&state.current, &next];
        self.readers.write().extend(packs.map(|pack| (pack.contents.id, pack.reader.clone())));
        state.sealed.push(std::mem::replace(&mut state.current, next));
        state.bases.clear();
        Ok(true)
    }

    fn put_object(
        &self,
        state: &mut State,
        address: &Address,
        chunk: &Encoded,
        base_key: Option<DeltaBaseKey>,
    ) -> Result<()> {
        if chunk.unpacked_len > MAX_OBJECT_BYTES / 2 {
            let limit = MAX_OBJECT_BYTES >> 21;
            return Err(Error::InvalidRequest(format!(
                "a leaf of {} MiB exceeds the limit of {limit} MiB: its rows have too much text",
                chunk.unpacked_len >> 20
            )));
        }
        let is_listed = self.lists_leaves || chunk.bytes[0] != Codec::ModelledLeaf as u8;
        let location = state.current.append_object(address, &chunk.bytes, is_listed);
        let location = location.map_err(|cause| self.to_io_error(cause))?;
        let pack_index = state.sealed.len() as u32;
        state.index.insert(prefix(address), (pack_index, location.offset, location.len));
        if let Some(base_key) = base_key.filter(|_| !chunk.is_delta()) {
            state.bases.insert(base_key, Base::new(address, location));
        }
        Ok(())
    }

    fn flush(&self, state: &mut State) -> Result<()> {
        state.current.flush().map_err(|cause| self.to_io_error(cause))
    }

    /// Durably publishes the packs under their hashes, and returns them oldest first.
    pub fn finish(self) -> Result<Vec<Contents>> {
        self.finish_as(PackId::file_name)
    }

    /// Like [`PackWriter::finish`], for files that are named otherwise.
    pub fn finish_as(self, get_file_name: fn(&PackId) -> String) -> Result<Vec<Contents>> {
        let State { sealed, current, .. } = &mut *self.state();
        let publish = |pack: &OutputPack| {
            pack.publish(&get_file_name(&pack.contents.id)).map(|()| pack.contents.clone())
        };
        let mut publish_all = || {
            current.seal()?;
            let packs = sealed.iter().chain([&*current]).map(publish).collect::<io::Result<_>>()?;
            self.storage.sync().map(|()| packs)
        };
        publish_all().map_err(|cause| self.to_io_error(cause))
    }
}

impl State {
    fn find(&self, address: &Address) -> Option<Location> {
        let &(index, offset, len) = self.index.get(&prefix(address))?;
        Some(Location { pack: PackId::from_pending_index(index as usize), offset, len })
    }

    fn reuse(&mut self, address: &Address, lookup: &LookupHint) -> Option<Location> {
        let location = self.find(address)?;
        let pack = self.sealed.get_mut(location.pack.get_pending_index()?);
        pack.unwrap_or(&mut self.current).record_lookup(lookup);
        Some(location)
    }

    /// The delta base for `base_key`, if one has been flushed.
    fn find_base(&self, base_key: Option<DeltaBaseKey>) -> Option<Base> {
        let flushed_len = self.current.contents.size;
        self.bases.get(&base_key?).copied().filter(|base| base.offset < flushed_len)
    }

    /// `link` as the current pack stores it: a hint to a full pack has that pack's final id.
    fn resolve_hint(&self, link: &Link) -> Link {
        let mut link = link.clone();
        if let Link::Stored { hint: Some(hint), .. } = &mut link
            && let Some(index) = hint.pack.get_pending_index()
        {
            hint.pack = self.sealed.get(index).map_or(PENDING_PACK, |pack| pack.contents.id);
        }
        link
    }
}
