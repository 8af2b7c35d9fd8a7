//! The commits of several revisions, without reading or hashing again what they share.

use rustc_hash::FxHashMap;

use super::DayEntry;
use super::lanes::Lanes;
use crate::data::partition_point;
use crate::node::Link;
use crate::tree::Tree;
use crate::{Address, CommitId, Day, KeyFilter, Result};

/// What [`fold_trees`] has found for one days tree.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct FoldedTree {
    /// Its last day and that day's commit.
    pub head: Option<(Day, CommitId)>,
    /// Whether the id of one of its commits starts with the requested prefix.
    pub has_match: bool,
}

/// Computes all commit ids of up to [`MAX_LANES`](super::MAX_LANES) days trees. A change of one day
/// gives every later day a new id, so the trees that share a leaf hash it together.
pub(crate) fn fold_trees(
    tree: &Tree,
    roots: &[Option<Link>],
    prefix: Option<&str>,
) -> Result<Vec<FoldedTree>> {
    let mut links = Vec::new();
    // The indexes of the trees that have each leaf.
    let mut owners = FxHashMap::<Address, Vec<usize>>::default();
    for (index, root) in roots.iter().enumerate() {
        let [leaves, _] =
            Tree::unshared_leaves([(tree, root.as_ref()), (tree, None)], &KeyFilter::all())?;
        for link in leaves {
            let owners = owners.entry(link.address()).or_default();
            links.extend(owners.is_empty().then_some(link));
            if owners.last() != Some(&index) {
                owners.push(index);
            }
        }
    }
    let mut leaves = Vec::from_iter(tree.load_all_shared(&links)?.into_iter().zip(&links));
    leaves.sort_by_key(|(leaf, _)| leaf.day(0));
    let mut trees = vec![FoldedTree::default(); roots.len()];
    for (leaf, link) in leaves {
        let (owners, mut lanes) = (&owners[&link.address()], Lanes::default());
        let get_last_id = |&index: &usize| trees[index].head.map(|(_, id)| id).unwrap_or_default();
        let indexes = Vec::from_iter(owners.iter().map(|it| lanes.push(get_last_id(it))));
        let matches = lanes.fold(DayEntry::iter_leaf(&leaf), prefix);
        for (&index, lane) in owners.iter().zip(indexes) {
            trees[index].head = Some((leaf.day(leaf.len() - 1), lanes.get(lane)));
            trees[index].has_match |= matches.contains(&lane);
        }
    }
    Ok(trees)
}

/// Whether two days trees have the same entries, and so the same commits, up to `day`. Neither may
/// end before `day`.
pub(crate) fn have_same_commits(tree: &Tree, roots: [&Link; 2], day: Day) -> Result<bool> {
    let mut nodes = [tree.load_shared(roots[0])?, tree.load_shared(roots[1])?];
    while let level @ 1.. = nodes[0].level.max(nodes[1].level) {
        // Nodes end where their keys say, so equal entries give equal subtrees before `day`.
        let [ours, theirs] = nodes.each_ref().map(|node| match node.level == level {
            true => &node.links[..partition_point(node.len() - 1, |entry| node.day(entry) < day)],
            false => &[],
        });
        if !ours.iter().map(Link::address).eq(theirs.iter().map(Link::address)) {
            return Ok(false);
        }
        let child_index = ours.len();
        for node in nodes.iter_mut().filter(|node| node.level == level) {
            *node = tree.load_shared(&node.links[child_index])?;
        }
    }
    let [ours, theirs] =
        nodes.each_ref().map(|leaf| DayEntry::iter_leaf(leaf).take_while(|it| it.day <= day));
    Ok(ours.eq(theirs))
}
