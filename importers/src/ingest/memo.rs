//! A cache for functions that are called for each line, with few distinct arguments.

use std::hash::Hash;

use rustc_hash::FxHashMap;

const SLOT_LOG: u32 = 10;
const MAX_ENTRIES: usize = 1 << 16;

/// A hash map behind a direct-mapped cache, whose hits take a third of the instructions.
pub(crate) struct Memo<K, V> {
    slots: Box<[Option<(K, V)>; 1 << SLOT_LOG]>,
    entries: FxHashMap<K, V>,
}

impl<K: Copy, V: Copy> Default for Memo<K, V> {
    fn default() -> Self {
        Memo { slots: Box::new([None; 1 << SLOT_LOG]), entries: FxHashMap::default() }
    }
}

impl<K: Copy + Eq + Hash + Into<u128>, V: Copy> Memo<K, V> {
    /// Returns `compute(key)`, which must depend on `key` alone.
    #[inline(always)]
    pub fn get_or_compute(&mut self, key: K, compute: impl FnOnce(K) -> V) -> V {
        let bits: u128 = key.into();
        let folded = (bits as u64).wrapping_add(((bits >> 64) as u64).rotate_left(19));
        let hash = folded.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> (64 - SLOT_LOG)) as usize;
        match self.slots[slot] {
            Some((cached_key, value)) if cached_key == key => value,
            _ => self.fill_slot(slot, key, compute),
        }
    }

    #[cold]
    #[inline(never)]
    fn fill_slot(&mut self, slot: usize, key: K, compute: impl FnOnce(K) -> V) -> V {
        if self.entries.len() >= MAX_ENTRIES {
            self.entries.clear();
        }
        let value = *self.entries.entry(key).or_insert_with(|| compute(key));
        self.slots[slot].insert((key, value)).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_share_a_slot_keep_their_own_values() {
        let mut memo = Memo::default();
        for key in
            (0..3_u64 << SLOT_LOG).cycle().take(9 << SLOT_LOG).chain(0..2 * MAX_ENTRIES as u64)
        {
            assert_eq!(memo.get_or_compute(key, |key| 7 * key), 7 * key);
            assert_eq!(memo.get_or_compute(key, |_| unreachable!("it is cached")), 7 * key);
        }
        assert!(memo.entries.len() <= MAX_ENTRIES);
    }
}
