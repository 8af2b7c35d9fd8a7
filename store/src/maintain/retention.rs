//! Which revisions `gc` keeps when it is asked to drop the old ones.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::revision::History;
use crate::root::Root;
use crate::{Day, MICROS_PER_DAY, RevisionId};

/// Drops the revisions of `history` before `day` from `root`, and returns those that stay. Named
/// revisions stay, and so do all that are needed to merge the branches with each other and with
/// `shared`, the revisions last exchanged with remotes.
pub(super) fn drop_old_revisions(
    root: &mut Root,
    history: &History,
    day: Day,
    shared: &[RevisionId],
) -> History {
    let since = i64::from(day) * MICROS_PER_DAY;
    let heads = root.branches.values().chain(shared).copied();
    let mut required = find_unmerged(&history.with_pruned(root), heads);
    required.extend(root.heads());
    let mut kept = history.clone();
    kept.retain(|id, time| time >= since || required.contains(&id));
    let kept = kept.select_reachable(root.heads());
    root.absent = kept.find_boundary();
    let dropped = history.list_newest_first().into_iter().filter(|&id| !kept.contains(id));
    root.pruned.extend(
        dropped.filter_map(|id| Some((id, (history.time(id)?, history.parents(id).to_vec())))),
    );
    kept
}

/// The revisions from `heads` back to the newest one that every path from them goes through. These
/// include all their merge bases, and the merge bases of those.
fn find_unmerged(
    history: &History,
    heads: impl Iterator<Item = RevisionId>,
) -> FxHashSet<RevisionId> {
    let with_time = |id| Some((history.time(id)?, id));
    let mut frontier: BTreeSet<_> = heads.filter_map(with_time).collect();
    let (mut unmerged, mut is_base_unknown) = (FxHashSet::default(), false);
    while let Some((_, id)) = frontier.pop_last() {
        unmerged.insert(id);
        let parents = history.parents(id);
        if frontier.is_empty() && !is_base_unknown {
            break;
        }
        // A path that ends here, at a first revision or a shallow boundary, joins no other.
        is_base_unknown |= parents.is_empty() || !parents.iter().all(|&id| history.contains(id));
        frontier.extend(parents.iter().copied().filter_map(with_time));
    }
    unmerged
}

#[cfg(test)]
mod tests {
    use crate::writer::Writer;
    use crate::{Address, Repository, RevisionId};

    /// Untrimmed, these records would exceed the 16 MiB limit of the root file.
    #[test]
    fn root_file_keeps_only_the_newest_pruned_revisions() {
        let directory = tempfile::tempdir().unwrap();
        let repository = Repository::init(&directory).unwrap();
        let create_id = |time: i64| RevisionId(Address::compute(&time.to_le_bytes()).0);
        let records = (0..100_000).map(|time| (create_id(time), (time, vec![create_id(-1); 5])));
        let mut writer = Writer::begin(repository.packs()).unwrap();
        writer.change_root(|root| root.pruned.extend(records)).unwrap();
        let root = Repository::open(&directory).unwrap().root().unwrap();
        let oldest_time = root.pruned.values().map(|(time, _)| *time).min();
        assert_eq!((root.pruned.len(), oldest_time), (4096, Some(100_000 - 4096)));
    }
}
