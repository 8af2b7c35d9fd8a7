//! All the packs of a repository, read as one store of objects.

mod chunks;
mod node_cache;

use std::io::ErrorKind;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use self::chunks::Chunks;
pub(crate) use self::chunks::prefetch;
use self::node_cache::NodeCache;
use crate::bytes::{Parsed, decode_record, ensure};
use crate::codec::{self, Codec, ModelStore};
use crate::pack::{Location, LookupHint, Pack};
use crate::root::{PackInfo, Root};
use crate::storage::{RangeCache, Storage};
use crate::{Address, Error, Malformed, PackId, Result};

#[derive(Debug)]
pub(crate) struct Packs {
    storage: Arc<dyn Storage>,
    checks_addresses: bool,
    listing: RwLock<Arc<Listing>>,
    /// In a repair, further packs to search in turn for what `listing` lacks.
    fallbacks: Arc<[Listing]>,
    /// The packs of a writer, if this is that writer's own view.
    pending_packs: Option<Arc<PendingPacks>>,
    node_cache: Option<NodeCache>,
    models: ModelStore,
}

/// By their provisional ids and, once they are full, by their final ones too.
pub(crate) type PendingPacks = RwLock<FxHashMap<PackId, Arc<Pack>>>;

#[derive(Debug, Default)]
struct Listing {
    root: Arc<Root>,
    packs: FxHashMap<PackId, Arc<Pack>>,
}

impl Packs {
    pub fn new(storage: Arc<dyn Storage>, root: Root) -> Packs {
        let checks_addresses = storage.is_remote();
        let (listing, fallbacks, pending_packs, node_cache, models) = Default::default();
        let packs = Packs {
            storage,
            checks_addresses,
            listing,
            fallbacks,
            pending_packs,
            node_cache,
            models,
        };
        packs.set_root(root);
        packs
    }

    /// Reads each object from the first of `layers` that has it, and checks its address. Their
    /// packs may be in any storage, and replace those that `root` lists.
    pub fn from_layers(storage: &Arc<dyn Storage>, root: &Root, layers: &[&[Arc<Pack>]]) -> Packs {
        let mut listings = layers.iter().map(|layer| Listing {
            root: Root { packs: layer.iter().map(|p| p.info.clone()).collect(), ..root.clone() }
                .into(),
            packs: layer.iter().map(|pack| (pack.id(), pack.clone())).collect(),
        });
        Packs {
            storage: storage.clone(),
            checks_addresses: true,
            listing: RwLock::new(Arc::new(listings.next().unwrap_or_default())),
            fallbacks: listings.collect(),
            pending_packs: None,
            node_cache: None,
            models: ModelStore::default(),
        }
    }

    pub(crate) fn with_pending_packs(&self, packs: &Arc<PendingPacks>) -> Packs {
        Packs { pending_packs: Some(packs.clone()), ..self.create_view() }
    }

    /// A view of the same packs for a walk over many revisions.
    pub fn with_node_cache(&self) -> Packs {
        Packs { node_cache: Some(NodeCache::default()), ..self.create_view() }
    }

    #[inline]
    pub fn node_cache(&self) -> Option<&NodeCache> {
        self.node_cache.as_ref()
    }

    /// A view of the same packs that reads a remote in few large requests, through a temporary
    /// directory. It is for a writer, which must not send a request for each object.
    pub fn with_read_ahead(&self) -> Result<Packs> {
        if !self.storage.is_remote() {
            return Ok(self.create_view());
        }
        let root = Root::clone(&self.root());
        let sizes = root.packs.iter().map(|pack| (pack.id.file_name(), pack.size));
        let cache = RangeCache::create_temporary(&self.storage, &std::env::temp_dir())?;
        let storage = Arc::new(cache.with_read_ahead(sizes));
        Ok(Packs::new(storage, root))
    }

    /// A view of the same packs that checks every object against its address.
    pub fn with_address_checks(&self) -> Packs {
        Packs { checks_addresses: true, ..self.create_view() }
    }

    /// The same storage with the packs of `root`, which is not written yet.
    pub fn with_root(&self, root: &Root) -> Packs {
        let generation = self.root().generation.saturating_add(1);
        Packs::new(self.storage.clone(), Root { generation, ..root.clone() })
    }

    /// A store of `pack` alone, with the same checks. No root file replaces its listing.
    pub fn with_only(&self, pack: Pack) -> Packs {
        let root = Root { generation: u64::MAX, packs: vec![pack.info.clone()], ..Root::default() };
        let packs = FxHashMap::from_iter([(pack.id(), Arc::new(pack))]);
        let listing = RwLock::new(Arc::new(Listing { root: Arc::new(root), packs }));
        Packs { listing, fallbacks: Arc::default(), ..self.create_view() }
    }

    fn create_view(&self) -> Packs {
        Packs {
            storage: self.storage.clone(),
            checks_addresses: self.checks_addresses,
            listing: RwLock::new(self.listing()),
            fallbacks: self.fallbacks.clone(),
            pending_packs: None,
            node_cache: None,
            models: ModelStore::default(),
        }
    }

    pub fn models(&self) -> &ModelStore {
        &self.models
    }

    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.storage
    }

    #[inline]
    pub fn checks_addresses(&self) -> bool {
        self.checks_addresses
    }

    fn listing(&self) -> Arc<Listing> {
        self.listing.read().clone()
    }

    /// The root file as it was last seen.
    pub fn root(&self) -> Arc<Root> {
        self.listing().root.clone()
    }

    /// Reads the root file again.
    pub fn reload(&self) -> Result<Arc<Root>> {
        Ok(self.set_root(Root::read(&*self.storage)?))
    }

    /// Switches to `root`, unless a later generation has been loaded.
    pub fn set_root(&self, root: Root) -> Arc<Root> {
        let mut listing = self.listing.write();
        if root.generation >= listing.root.generation && root != *listing.root {
            let open = |info: &PackInfo| {
                let cached = listing.packs.get(&info.id).cloned();
                (info.id, cached.unwrap_or_else(|| Pack::new(&self.storage, info.clone()).into()))
            };
            let packs = root.packs.iter().map(open).collect();
            *listing = Arc::new(Listing { root: Arc::new(root), packs });
        }
        listing.root.clone()
    }

    /// Runs `read` again if it fails because a concurrent compaction has deleted a pack.
    pub fn run_with_retry<T>(&self, mut read: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            let generation = self.root().generation;
            match read() {
                Err(Error::Io { ref cause, .. })
                    if cause.kind() == ErrorKind::NotFound
                        && self.fallbacks.is_empty()
                        && self.reload()?.generation > generation => {}
                result => return result,
            }
        }
    }

    /// The packs of the root file, oldest first.
    pub fn all(&self) -> Vec<Arc<Pack>> {
        let listing = self.listing();
        listing.root.packs.iter().map(|info| listing.packs[&info.id].clone()).collect()
    }

    fn pack(&self, listing: &Listing, id: PackId) -> Option<Arc<Pack>> {
        let mut listings = std::iter::once(listing).chain(self.fallbacks.iter());
        listings.find_map(|it| it.packs.get(&id).cloned()).or_else(|| self.find_pending_pack(id))
    }

    fn find_pending_pack(&self, id: PackId) -> Option<Arc<Pack>> {
        self.pending_packs.as_ref()?.read().get(&id).cloned()
    }

    /// Locates an object: at `hint` if that pack still exists, otherwise through the indexes.
    pub fn locate(
        &self,
        address: &Address,
        hint: Option<Location>,
        lookup: &LookupHint,
    ) -> Result<Location> {
        self.run_with_retry(|| self.locate_in(&self.listing(), address, hint, lookup))
    }

    #[inline]
    fn locate_in(
        &self,
        listing: &Listing,
        address: &Address,
        hint: Option<Location>,
        lookup: &LookupHint,
    ) -> Result<Location> {
        let locate = |listing: &Listing| match hint {
            Some(hint) if listing.packs.get(&hint.pack).is_some_and(|p| !p.is_salvaged()) => {
                Ok(hint)
            }
            Some(hint) if self.find_pending_pack(hint.pack).is_some() => Ok(hint),
            _ => search(listing, address, lookup),
        };
        self.fallbacks.iter().fold(locate(listing), |result, fallback| match result {
            Err(missing @ Error::Missing { .. }) => locate(fallback)
                .map_err(|error| if let Error::Missing { .. } = error { missing } else { error }),
            result => result,
        })
    }

    /// Locates an object, searching only the packs that match `lookup`.
    pub fn find_likely(&self, address: &Address, lookup: &LookupHint) -> Result<Option<Location>> {
        self.run_with_retry(|| {
            let listing = self.listing();
            let pack_search_key = pack_search_key(&listing.root, lookup);
            let likely = listing
                .root
                .packs
                .iter()
                .rev()
                .filter(|pack| pack_search_key(pack) == (false, false));
            likely
                .map(|pack| listing.packs[&pack.id].find(address))
                .find_map(Result::transpose)
                .transpose()
        })
    }

    /// The chunks of some objects, one after another.
    pub fn read_in_order<'a>(
        &'a self,
        requested: Vec<(Address, Option<Location>)>,
        lookup: &'a LookupHint,
    ) -> Chunks<'a> {
        Chunks::new(self, requested, lookup)
    }

    /// The error for a chunk that decodes, but violates an invariant.
    pub fn wrap_error(&self, at: Location, cause: Malformed) -> Error {
        self.pack(&self.listing(), at.pack).inspect(|pack| pack.invalidate_cache());
        Error::Corrupted {
            file: self.storage.location(&at.pack.file_name()),
            offset: at.offset,
            cause,
        }
    }

    /// A revision or a dataset.
    pub fn record<T: DeserializeOwned>(&self, tag: u8, address: &Address) -> Result<T> {
        self.decode_record_with(address, |bytes| decode_record(tag, bytes))
    }

    /// The canonical bytes of a revision or a dataset.
    pub fn read_record_bytes(&self, address: &Address) -> Result<Vec<u8>> {
        self.decode_record_with(address, |bytes| Ok(bytes.to_vec()))
    }

    pub fn decode_record_with<T>(
        &self,
        address: &Address,
        mut decode: impl FnMut(&[u8]) -> Parsed<T>,
    ) -> Result<T> {
        self.run_with_retry(|| {
            let lookup = LookupHint::default();
            let mut chunks = self.read_in_order(vec![(*address, None)], &lookup);
            let chunk = chunks.next()?;
            let bytes = codec::unpack(&chunk, Codec::Record)?;
            let mut read = || {
                ensure(
                    crate::IS_FUZZED || Address::compute(&bytes) == *address,
                    "a record does not match its address",
                )?;
                decode(&bytes)
            };
            read().map_err(|cause| chunk.wrap_error(cause))
        })
    }
}

/// A sort key: whether a pack lacks the table of `lookup`, and whether it lacks its days.
fn pack_search_key(root: &Root, lookup: &LookupHint) -> impl Fn(&PackInfo) -> (bool, bool) + use<> {
    let table = lookup.table.as_deref().map(|name| root.tables.iter().position(|t| t == name));
    let (table, requested) = (table.map(|index| index.map_or(u32::MAX, |i| i as u32)), lookup.days);
    move |pack| {
        let lacks_table = table.is_some_and(|table| !pack.tables.contains(&table));
        (lacks_table, pack.days.is_some_and(|days| days.intersect(requested).is_empty()))
    }
}

/// Tries the likely packs first, and of those the newest.
fn search(listing: &Listing, address: &Address, lookup: &LookupHint) -> Result<Location> {
    let pack_search_key = pack_search_key(&listing.root, lookup);
    let mut packs: Vec<&PackInfo> = listing.root.packs.iter().rev().collect();
    packs.sort_by_key(|pack| pack_search_key(pack));
    for pack in &packs {
        if let Some(location) = listing.packs[&pack.id].find(address)? {
            return Ok(location);
        }
    }
    listing.packs.values().for_each(|pack| pack.invalidate_cache());
    let mut files: Vec<String> =
        packs.iter().take(3).map(|p| listing.packs[&p.id].file()).collect();
    if packs.len() > files.len() {
        files.push(format!("and {} more", packs.len() - files.len()));
    }
    Err(Error::Missing { address: *address, searched: files.join(", ") })
}
