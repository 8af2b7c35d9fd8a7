//! Finding where two trees differ without reading what they share.

use rustc_hash::FxHashSet;

use super::Tree;
use crate::node::Link;
use crate::{Address, KeyFilter, Result};

impl Tree {
    /// For each of two trees, the leaves that the other lacks and that may contain some of `keys`.
    ///
    /// A subtree that both have adds the same entries to both, so it cannot hide a difference.
    pub fn unshared_leaves(
        sides: [(&Tree, Option<&Link>); 2],
        keys: &KeyFilter,
    ) -> Result<[Vec<Link>; 2]> {
        let mut frontiers = sides.map(|(_, root)| Vec::from_iter(root.cloned()));
        loop {
            let [ours, theirs] = frontiers.each_ref().map(|links| collect_addresses(links));
            frontiers[0].retain(|link| !theirs.contains(&link.address()));
            frontiers[1].retain(|link| !ours.contains(&link.address()));
            // Only the higher side goes down, so that equal subtrees meet at their own level.
            let level = frontiers.iter().flatten().map(Link::level).max().unwrap_or(0);
            if level == 0 {
                return Ok(frontiers);
            }
            for (frontier, (tree, _)) in frontiers.iter_mut().zip(sides) {
                if frontier.first().is_some_and(|link| link.level() == level) {
                    let branches = tree.load_all_shared(frontier)?;
                    frontier.clear();
                    for branch in branches {
                        frontier.extend(branch.links_at(&branch.children_with(keys)));
                    }
                }
            }
        }
    }
}

fn collect_addresses(links: &[Link]) -> FxHashSet<Address> {
    links.iter().map(Link::address).collect()
}
