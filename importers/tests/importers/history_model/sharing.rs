//! Merges, pulls, pushes and clones.

use std::fs;
use std::sync::Arc;

use daybook_importers::merge_rules;
use daybook_store::{Error, Extent, MergeKind, MergeRules, Merged, ORIGIN, Repository, Side};

use super::graph::{EMPTY, RevisionSet};
use super::operation::{Depth, HUB};
use super::oracle::{Base, Oracle};
use super::reader::read_dataset;
use super::simulation::{Replica, Simulation, set_author};

/// A merge of `theirs` into the current branch of the repository at `index`.
#[derive(Clone, Copy)]
struct Merge {
    index: usize,
    theirs: usize,
    remote: Option<usize>,
    prefer: Option<Side>,
    /// Whether it first fetches all the history that the remote stores.
    fetches_all: bool,
}

impl Simulation {
    pub fn init_replica(&mut self, index: usize) {
        _ = fs::remove_dir_all(self.get_path(index));
        let repository = Repository::init(self.get_path(index)).unwrap();
        set_author(&repository);
        if index != HUB {
            repository.add_remote(ORIGIN, self.get_path(HUB).to_str().unwrap()).unwrap();
        }
        self.replicas[index] = Replica::new();
    }

    pub fn run_clone(&mut self, index: usize, depth: Option<usize>) {
        let (path, hub_path) = (self.get_path(index), self.get_path(HUB));
        fs::remove_dir_all(&path).unwrap();
        let extent = Extent { depth, ..Extent::default() };
        let hub = self.open_repository(HUB);
        let (clone, _) =
            hub.clone_to(path, hub_path.to_str().unwrap(), &extent, Arc::new(())).unwrap();
        set_author(&clone);
        self.replicas[index] = Replica::new();
        let hub = self.replicas[HUB].clone();
        for (branch, &revision) in &hub.branches {
            self.move_branch(index, branch, revision, Some(HUB));
        }
        self.accept_tags(index, HUB);
        self.accept_revisions(index);
        let replica = &self.replicas[index];
        match depth {
            Some(depth) => self.check_depth(index, HUB, depth),
            None => assert_eq!((&replica.stored, &replica.tags), (&hub.stored, &hub.tags)),
        }
        let is_shallow = replica.stored.len() < hub.stored.len();
        self.coverage.record(if is_shallow { "shallow clone" } else { "clone" });
    }

    pub fn run_merge(
        &mut self,
        index: usize,
        branch: &str,
        takes_parent: bool,
        prefer: Option<Side>,
    ) {
        let replica = &self.replicas[index];
        let Some(&tip) = replica.branches.get(branch) else { return };
        let theirs = if takes_parent { self.graph.0[tip].parents[0] } else { tip };
        if !replica.stored.contains(&theirs) {
            return;
        }
        let repository = self.open_repository(index);
        let snapshot = repository.at(&format!("{branch}~{}", u8::from(takes_parent))).unwrap();
        let merge = Merge { index, theirs, remote: None, prefer, fetches_all: false };
        self.attempt_merge(merge, |rules| repository.merge(&snapshot, rules, "Merge"));
    }

    pub fn run_pull(&mut self, index: usize, remote: usize, prefer: Option<Side>, depth: Depth) {
        let (before, source) = (self.replicas[index].clone(), self.replicas[remote].clone());
        let theirs = source.branches.get(&before.current_branch).copied().unwrap_or(EMPTY);
        let extent = Extent {
            depth: if let Depth::AtLeast(depth) = depth { Some(depth) } else { None },
            everything: depth == Depth::All,
            ..Extent::default()
        };
        let [repository, other] = [index, remote].map(|index| self.open_repository(index));
        let merge =
            Merge { index, theirs, remote: Some(remote), prefer, fetches_all: depth == Depth::All };
        let is_merged = self.attempt_merge(merge, |rules| {
            Ok(repository.pull(&other, &extent, rules, Arc::new(()))?.merged)
        });
        if is_merged {
            self.accept_other_branches(index, remote);
            self.accept_tags(index, remote);
        }
        self.accept_revisions(index);
        if !is_merged {
            return;
        }
        let was_complete =
            before.branches.values().all(|&tip| before.has_history(&self.graph, tip));
        match depth {
            _ if was_complete && depth == Depth::Unchanged => {
                self.check_depth(index, remote, usize::MAX);
            }
            Depth::All => self.check_depth(index, remote, usize::MAX),
            Depth::AtLeast(depth) => self.check_depth(index, remote, depth),
            Depth::Unchanged => {}
        }
        let mut gained = self.replicas[index].stored.difference(&before.stored);
        let is_deepened = gained.any(|&old| self.graph.is_ancestor(old, before.get_head()));
        self.coverage.record_if(is_deepened, "deepening");
        self.coverage.record(if remote == HUB { "pull from the hub" } else { "pull from a clone" });
    }

    /// Tries without a preference first, so that every conflict is checked. Returns whether the
    /// branch now includes `merge.theirs`.
    fn attempt_merge(
        &mut self,
        merge: Merge,
        run: impl Fn(&MergeRules) -> Result<Merged, Error>,
    ) -> bool {
        let Merge { index, theirs, .. } = merge;
        let ours = self.replicas[index].get_head();
        let common = self.graph.get_common_history(ours, theirs);
        let is_unrelated = common.len() == 1 && ours != EMPTY && theirs != EMPTY;
        let is_complete = self.has_complete_history(merge);
        let mut rules = merge_rules(None);

        if is_unrelated {
            assert!(run(&rules).is_err(), "unrelated histories were merged without the option");
            rules.allow_unrelated_histories = true;
        }

        let merged = loop {
            match run(&rules) {
                Ok(merged) => break merged,
                Err(Error::Conflicts(conflicts)) if rules.prefer.is_none() => {
                    // Several bases whose own base is absent dispute every row in which they differ.
                    if is_complete || self.graph.find_maximal(&common).len() == 1 {
                        self.create_oracle(ours, theirs, None).check_conflicts(&conflicts);
                    }
                    self.coverage.record("conflict in a merge");
                    if merge.prefer.is_none() {
                        return false;
                    }
                    rules.prefer = merge.prefer;
                }
                Err(Error::NoCommonAncestor | Error::IncompleteHistory { .. }) if !is_complete => {
                    self.coverage.record("merge rejected for pruned history");
                    return false;
                }
                // A shallow clone fetches no revision that is older than all of its own.
                Err(Error::RevisionNotFetched { revision })
                    if !is_complete
                        && revision == self.graph.get_id(theirs)
                        && !self.replicas[index].stored.contains(&theirs) =>
                {
                    return false;
                }
                Err(error) => panic!("the merge failed: {error}"),
            }
        };
        self.accept_merge(Merge { prefer: rules.prefer, ..merge }, &merged, is_complete);
        if merged.kind == MergeKind::Merge {
            let base_count = self.graph.find_maximal(&common).len();
            self.coverage.record("three-way merge");
            self.coverage.record_if(base_count > 1, "criss-cross merge");
            self.coverage.record_if(is_unrelated, "merge of unrelated histories");
            self.coverage.record_if(!is_complete, "merge in pruned history");
            self.coverage.record_if(rules.prefer.is_some(), "merge with --ours or --theirs");
        }
        true
    }

    /// Whether the repository has, or fetches, every ancestor of both sides.
    fn has_complete_history(&self, merge: Merge) -> bool {
        let replica = &self.replicas[merge.index];
        let has_own_history = replica.has_history(&self.graph, replica.get_head());
        let remote = merge.remote.filter(|_| merge.fetches_all || has_own_history);
        let source = &self.replicas[remote.unwrap_or(merge.index)];
        let mut ancestors = [replica.get_head(), merge.theirs]
            .into_iter()
            .flat_map(|tip| &self.graph.0[tip].history);
        ancestors
            .all(|old| *old == EMPTY || replica.stored.contains(old) || source.stored.contains(old))
    }

    fn create_oracle(&self, ours: usize, theirs: usize, prefer: Option<Side>) -> Oracle<'_> {
        let base = Base::History(&self.graph, self.graph.get_common_history(ours, theirs));
        let [ours, theirs] = [ours, theirs].map(|index| &self.graph.0[index].dataset);
        Oracle { base, ours, theirs, prefer }
    }

    fn accept_merge(&mut self, merge: Merge, merged: &Merged, is_complete: bool) {
        let Merge { index, theirs, remote, prefer, .. } = merge;
        let (ours, branch) =
            (self.replicas[index].get_head(), self.replicas[index].current_branch.clone());
        let expected_kind = if self.graph.is_ancestor(theirs, ours) {
            MergeKind::UpToDate
        } else if self.graph.is_ancestor(ours, theirs) {
            MergeKind::FastForward
        } else {
            MergeKind::Merge
        };
        // Pruned history may hide that one side descends from the other.
        if is_complete || merged.kind != MergeKind::Merge {
            assert_eq!(merged.kind, expected_kind);
        }
        match merged.kind {
            MergeKind::UpToDate => {}
            MergeKind::FastForward => {
                self.move_branch(index, &branch, theirs, remote);
                self.coverage.record("fast-forward");
            }
            MergeKind::Merge => {
                let actual = read_dataset(&merged.head);
                self.create_oracle(ours, theirs, prefer).check_result(&actual);
                self.add_revision(index, merged.head.id().unwrap(), Some(theirs), actual);
            }
        }
        if let Some(tag) = &merged.former_head {
            self.replicas[index].tags.insert(tag.clone(), ours);
        }
    }

    /// A pull adds and fast-forwards other branches. It may fail to only in pruned history.
    fn accept_other_branches(&mut self, index: usize, remote: usize) {
        let actual = self.open_repository(index).branches().unwrap();
        let (before, source) = (self.replicas[index].clone(), self.replicas[remote].clone());
        for (branch, &theirs) in &source.branches {
            let ours = before.branches.get(branch).copied().unwrap_or(EMPTY);
            if *branch == before.current_branch
                || ours == theirs
                || !self.graph.is_ancestor(ours, theirs)
            {
                continue;
            }
            let is_complete = before.has_history(&self.graph, before.get_head())
                && source.has_history(&self.graph, theirs);
            if is_complete || actual.get(branch) == Some(&self.graph.get_id(theirs)) {
                self.move_branch(index, branch, theirs, Some(remote));
                self.coverage.record("pull of another branch");
            }
        }
    }

    /// Tags whose names are free may arrive from `source`. No existing tag may change.
    fn accept_tags(&mut self, index: usize, source: usize) {
        let actual = self.open_repository(index).tags().unwrap();
        for (name, revision) in self.replicas[source].tags.clone() {
            if actual.contains_key(&name) && !self.replicas[index].tags.contains_key(&name) {
                let former = self.replicas[index].deleted_tags.get(&name);
                assert!(former.is_none_or(|&former| former == revision), "{name} has changed");
                self.replicas[index].tags.insert(name, revision);
                self.coverage.record("transfer of a tag");
            }
        }
    }

    /// Checks that the revisions within `depth` of the remote's tips have arrived.
    fn check_depth(&self, index: usize, remote: usize, depth: usize) {
        let (replica, source) = (&self.replicas[index], &self.replicas[remote]);
        let tip = source.branches.get(&replica.current_branch);
        let mut level: RevisionSet = tip.into_iter().copied().collect();
        for _ in 0..depth.min(self.graph.0.len()) {
            level.retain(|revision| source.stored.contains(revision));
            assert!(level.is_subset(&replica.stored), "revisions {level:?} were not all fetched");
            level = level.iter().flat_map(|&child| self.graph.0[child].parents.clone()).collect();
        }
    }

    pub fn run_push(&mut self, index: usize) {
        let replica = self.replicas[index].clone();
        let (ours, branch) = (replica.get_head(), &replica.current_branch);
        if ours == EMPTY {
            return;
        }
        let theirs = self.replicas[HUB].branches.get(branch).copied().unwrap_or(EMPTY);
        let result = self.open_repository(index).push(&self.open_repository(HUB), &());
        if !self.graph.is_ancestor(theirs, ours) {
            assert!(matches!(result, Err(Error::RemoteAhead { .. })), "{result:?}");
            return self.coverage.record("push rejected");
        }
        for tag in result.unwrap().tags {
            if theirs != EMPTY && tag == format!("before-{}", self.graph.get_id(theirs).short()) {
                self.replicas[HUB].tags.insert(tag, theirs);
            }
        }
        if ours != theirs {
            self.move_branch(HUB, branch, ours, None);
            self.coverage.record("push");
            self.coverage
                .record_if(!replica.has_history(&self.graph, ours), "push of pruned history");
        }
        self.accept_tags(HUB, index);
        self.accept_revisions(HUB);
    }
}
