//! The nodes in which a revision differs from an older one, which may be in other packs.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::dataset::days_tree;
use crate::node::{Link, Node};
use crate::tree::Tree;
use crate::{Day, DayRange, KeyFilter, Result, Snapshot, Table};

/// The nodes of a tree that another tree lacks, level by level from the root, and in key order.
pub(crate) struct UnsharedNodes {
    pub tree: Tree,
    pub linked: Vec<(Link, Node)>,
    /// The leaves without links, which are not read.
    pub leaves: Vec<Link>,
}

/// Receives the unshared nodes of the old tree and of the new one.
type Visitor<'a> = dyn FnMut(&[UnsharedNodes; 2]) -> Result<()> + 'a;

/// Compares the days tree, each table's own tree, and each changed day's tree. If `pairs_new_days`,
/// a day that the old table lacks is compared with that table's last day.
pub(crate) fn visit_changed_trees(
    [old, new]: [&Snapshot; 2],
    pairs_new_days: bool,
    visit: &mut Visitor,
) -> Result<()> {
    let [old_days, new_days] =
        [old, new].map(|it| (days_tree(it.packs()), it.dataset().days.clone()));
    visit(&compare_trees([old_days, new_days])?)?;
    for state in new.dataset().tables.values() {
        let old_state = old.dataset().tables.get(&state.name);
        let old_state =
            old_state.filter(|old| (old.cadence, &old.schema) == (state.cadence, &state.schema));
        let table = Table::new(new.packs(), state);
        let old_table = old_state.map_or_else(|| table.emptied(), |it| Table::new(old.packs(), it));
        let tables = [&old_table, &table];
        let sides = compare_trees(tables.map(|it| (it.root_tree().clone(), it.root().cloned())))?;
        visit(&sides)?;
        if table.is_daily() {
            visit_changed_days(tables, &sides, pairs_new_days, visit)?;
        }
    }
    Ok(())
}

fn visit_changed_days(
    tables: [&Table; 2],
    timelines: &[UnsharedNodes; 2],
    pairs_new_days: bool,
    visit: &mut Visitor,
) -> Result<()> {
    let [old_days, new_days] = timelines.each_ref().map(|timeline| {
        let leaves = timeline.linked.iter().map(|(_, node)| node).filter(|node| node.level == 0);
        let entries = leaves.flat_map(|leaf| {
            leaf.links.iter().enumerate().map(move |(entry, link)| (leaf.day(entry), link))
        });
        Vec::from_iter(entries.filter(|(_, link)| !matches!(link, Link::Inline { .. })))
    });
    let old_days = FxHashMap::<Day, &Link>::from_iter(old_days);
    for (day, link) in new_days {
        let old_link = match (old_days.get(&day), tables[0].span()) {
            (Some(old_link), _) if old_link.address() == link.address() => continue,
            (Some(&old_link), _) => Some(old_link.clone()),
            (None, Some(span)) if pairs_new_days => {
                tables[0].subtrees(&KeyFilter::of([span.to]))?.pop().map(|(_, tree)| tree.link)
            }
            (None, _) => None,
        };
        let [old_tree, tree] = tables.map(|it| it.rows_tree().with_days(DayRange::only(day)));
        visit(&compare_trees([(old_tree, old_link), (tree, Some(link.clone()))])?)?;
    }
    Ok(())
}

fn compare_trees(sides: [(Tree, Option<Link>); 2]) -> Result<[UnsharedNodes; 2]> {
    let mut frontiers = sides.each_ref().map(|(_, root)| Vec::from_iter(root.clone()));
    let mut sides =
        sides.map(|(tree, _)| UnsharedNodes { tree, linked: Vec::new(), leaves: Vec::new() });
    loop {
        let [old, new] =
            frontiers.each_ref().map(|links| FxHashSet::from_iter(links.iter().map(Link::address)));
        let shared = &old & &new;
        frontiers.iter_mut().for_each(|links| links.retain(|it| !shared.contains(&it.address())));
        let Some(level) = frontiers.iter().flatten().map(Link::level).max() else {
            return Ok(sides);
        };
        for (frontier, side) in frontiers.iter_mut().zip(&mut sides) {
            let links = Vec::from_iter(frontier.extract_if(.., |link| link.level() == level));
            if !side.tree.layout().is_linked(level) {
                side.leaves = links;
                continue;
            }
            let nodes = side.tree.load_all(&links)?;
            frontier.extend(nodes.iter().filter(|_| level > 0).flat_map(|it| it.links.clone()));
            side.linked.extend(links.into_iter().zip(nodes));
        }
    }
}
