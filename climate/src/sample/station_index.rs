//! Assigns dense indices to station ids, to avoid a hash lookup per row.

use std::sync::Arc;

use daybook_store::{Kind, StringDictionary};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::variable::Variable;

/// One dictionary covers several years of a table, so few are in use at a time.
const DICTIONARY_CACHE_SIZE: usize = 8;

/// Assigns station indices for one query. It is shared by the query's tables and threads.
#[derive(Debug, Default)]
pub(crate) struct StationIndexer {
    /// The requested ids, if they are complete keys. They have the lowest indices.
    requested_ids: Vec<String>,
    state: Mutex<IndexerState>,
}

#[derive(Debug, Default)]
struct IndexerState {
    indices: FxHashMap<Arc<str>, u32>,
    /// By station index.
    ids: Vec<Arc<str>>,
    dictionary_cache: Vec<(Arc<StringDictionary>, Arc<[u32]>)>,
}

impl StationIndexer {
    pub fn new(variables: &[Arc<Variable>], stations: &[String]) -> Arc<Self> {
        let kinds: Vec<_> =
            variables.iter().map(|variable| variable.get_simple_key_type()).collect();
        let mut state = IndexerState::default();
        let mut requested_ids = Vec::new();
        if let Some(&Some(kind)) =
            kinds.first().filter(|first| kinds.iter().all(|kind| kind == *first))
        {
            for id in stations.iter().map(|id| normalize_id(kind, id)) {
                if state.get_or_insert_index(&id) as usize == requested_ids.len() {
                    requested_ids.push(id);
                }
            }
        }
        Arc::new(Self { requested_ids, state: Mutex::new(state) })
    }

    /// Maps each entry of a batch's string dictionary to its station index. Entries for stations
    /// that were not requested map to 0; the scan never returns them.
    pub(super) fn index_dictionary(&self, dictionary: &Arc<StringDictionary>) -> Arc<[u32]> {
        let mut state = self.state.lock();
        if let Some((_, indices)) =
            state.dictionary_cache.iter().find(|(other, _)| Arc::ptr_eq(other, dictionary))
        {
            return indices.clone();
        }
        let indices: Arc<[u32]> = if self.requested_ids.is_empty() {
            let additional = dictionary.len().saturating_sub(state.indices.len());
            state.indices.reserve(additional);
            dictionary.iter().map(|id| state.get_or_insert_index(id)).collect()
        } else {
            let mut indices = vec![0; dictionary.len()];
            for (id, station_index) in self.requested_ids.iter().zip(0..) {
                dictionary.find(id).into_iter().for_each(|index| indices[index] = station_index);
            }
            indices.into()
        };
        state.dictionary_cache.insert(0, (dictionary.clone(), indices.clone()));
        state.dictionary_cache.truncate(DICTIONARY_CACHE_SIZE);
        indices
    }

    pub(super) fn get_or_insert_index(&self, id: &str) -> u32 {
        self.state.lock().get_or_insert_index(id)
    }

    pub fn get_id(&self, station_index: u32) -> Arc<str> {
        self.state.lock().ids[station_index as usize].clone()
    }

    /// Pairs each state with its station id. Returns the requested stations in request order or, if
    /// there are none, all stations that have a state in id order.
    pub fn resolve_ids<S: Default>(&self, StationMap(states): StationMap<S>) -> Vec<(String, S)> {
        let ids = std::mem::take(&mut self.state.lock().ids);
        let states = states.into_iter().chain(std::iter::repeat_with(|| None));
        let stations = ids.iter().map(|id| id.to_string()).zip(states);
        if !self.requested_ids.is_empty() {
            return stations.map(|(id, state)| (id, state.unwrap_or_default())).collect();
        }
        let mut entries: Vec<_> = stations.filter_map(|(id, state)| Some((id, state?))).collect();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        entries
    }
}

impl IndexerState {
    fn get_or_insert_index(&mut self, id: &str) -> u32 {
        let next_index = self.indices.len() as u32;
        self.indices.get(id).copied().unwrap_or_else(|| {
            self.ids.push(id.into());
            self.indices.insert(self.ids[next_index as usize].clone(), next_index);
            next_index
        })
    }
}

/// Formats `id` as a key of type `kind`: the integer key `007` becomes `7`.
fn normalize_id(kind: Kind, id: &str) -> String {
    kind.parse(id).map_or_else(|_| id.to_owned(), |key| kind.format(&key))
}

/// A map from station index to per-station state.
#[derive(Debug)]
pub(crate) struct StationMap<S>(Vec<Option<S>>);

impl<S> Default for StationMap<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: Default> StationMap<S> {
    #[inline]
    pub fn get_or_default(&mut self, station_index: u32) -> &mut S {
        let station_index = station_index as usize;
        if station_index >= self.0.len() {
            self.0.resize_with(station_index + 1, || None);
        }
        self.0[station_index].get_or_insert_default()
    }

    pub fn get(&self, station_index: u32) -> Option<&S> {
        self.0.get(station_index as usize)?.as_ref()
    }

    /// Returns the states by station index.
    pub fn into_vec(self) -> Vec<Option<S>> {
        self.0
    }

    pub fn into_entries(self) -> impl Iterator<Item = (u32, S)> {
        (0..).zip(self.0).filter_map(|(station_index, state)| Some((station_index, state?)))
    }
}
