//! Decoded nodes that a walk over many revisions reads again and again.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Address;
use crate::node::{Link, Node};

/// The limit of each of the two generations.
const GENERATION_BYTES: usize = 16 << 20;

/// Approximates LRU: a node that is not used for a whole generation is dropped.
#[derive(Debug, Default)]
pub(crate) struct NodeCache(Mutex<Generations>);

#[derive(Debug, Default)]
struct Generations {
    current: FxHashMap<Address, Arc<Node>>,
    current_bytes: usize,
    previous: FxHashMap<Address, Arc<Node>>,
}

impl NodeCache {
    pub fn get(&self, address: &Address) -> Option<Arc<Node>> {
        let mut generations = self.0.lock();
        if let Some(node) = generations.previous.remove(address) {
            generations.insert(*address, node);
        }
        generations.current.get(address).cloned()
    }

    pub fn insert(&self, address: Address, node: &Arc<Node>) {
        self.0.lock().insert(address, node.clone());
    }
}

impl Generations {
    fn insert(&mut self, address: Address, node: Arc<Node>) {
        if self.current_bytes >= GENERATION_BYTES {
            (self.previous, self.current_bytes) = (std::mem::take(&mut self.current), 0);
        }
        let count_inline_cells = |link: &Link| match link {
            Link::Inline { rows, run, .. } => run.len() * rows.columns.len(),
            _ => 0,
        };
        let inline_cells: usize = node.links.iter().map(count_inline_cells).sum();
        let cell_count = node.len() * node.rows.columns.len() + inline_cells;
        self.current_bytes += size_of::<i64>() * cell_count + size_of_val(&node.links[..]);
        self.current.insert(address, node);
    }
}
