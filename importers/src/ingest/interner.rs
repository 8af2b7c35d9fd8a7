//! Interns ids and flags as small numbers, so that records stay compact.

use std::hash::Hash;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Numbers distinct keys from 0, in order of first use by any thread. Each thread caches the
/// results, so the lock is rarely taken.
pub(crate) struct Interner<K>(Mutex<FxHashMap<K, u32>>);

impl<K: Copy + Eq + Hash> Interner<K> {
    pub fn new() -> Self {
        Interner(Mutex::default())
    }

    #[cold]
    pub fn intern(&self, key: K) -> u32 {
        let mut numbers = self.0.lock();
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert(next)
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// The keys, indexed by their numbers.
    pub fn keys(&self) -> Vec<K> {
        let mut entries: Vec<_> =
            self.0.lock().iter().map(|(&key, &number)| (number, key)).collect();
        entries.sort_unstable_by_key(|&(number, _)| number);
        entries.into_iter().map(|(_, key)| key).collect()
    }
}
