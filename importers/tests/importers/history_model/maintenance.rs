//! Garbage collection and repair.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use daybook_store::{Day, Error, GcOptions, REPOSITORY_DIRECTORY, RepairOptions, Repository};

use super::graph::RevisionSet;
use super::invariants::read_files;
use super::operation::{Corruption, HUB, RootCorruption};
use super::simulation::Simulation;

impl Simulation {
    pub fn run_gc(&mut self, index: usize, drops_history: bool) {
        // Every revision is made today, so a cutoff keeps all of them or none.
        let keep_since = match drops_history {
            true => Day::from_ymd(9000, 1, 1),
            false => Day::from_ymd(2000, 1, 1).filter(|_| self.step.is_multiple_of(2)),
        };
        let options = GcOptions { keep_since, ..GcOptions::default() };
        let report = self.open_repository(index).gc(options).unwrap();
        if drops_history {
            let stored = self.list_stored_revisions(index);
            assert!(stored.is_subset(&self.replicas[index].stored));
            let pruned = &self.replicas[index].stored - &stored;
            self.check_pushed(index, &pruned);
            self.replicas[index].pruned.extend(pruned);
            self.replicas[index].stored = stored;
            self.coverage.record_if(report.revisions_dropped > 0, "gc that prunes revisions");
        } else {
            self.coverage.record_if(report.packs_merged > 0, "gc");
        }
        self.check_integrity(index);
    }

    /// A clone that shares history with the hub may drop only revisions that the hub has had.
    fn check_pushed(&self, index: usize, pruned: &RevisionSet) {
        let is_in = |replica: usize, revision: usize| {
            let mut tips = self.replicas[replica].branches.values();
            tips.any(|&tip| self.graph.is_ancestor(revision, tip))
        };
        if self.replicas[index].stored.iter().any(|&revision| is_in(HUB, revision)) {
            for &revision in pruned.iter().filter(|&&revision| is_in(index, revision)) {
                assert!(is_in(HUB, revision), "gc dropped the unpushed revision {revision}");
            }
        }
    }

    /// The remote for the repair is a copy of the repository from before the corruption.
    pub fn run_repair(&mut self, index: usize, corruption: Corruption) {
        if self.replicas[index].stored.is_empty() {
            return;
        }
        let (path, remote) =
            (self.get_path(index), tempfile::tempdir_in(&self.temp_directory).unwrap());
        let directory = path.join(REPOSITORY_DIRECTORY);
        let mut packs = read_files(&directory);
        packs.iter().for_each(|(name, bytes)| fs::write(remote.path().join(name), bytes).unwrap());
        packs.retain(|name, _| name.ends_with(".pack"));
        corrupt_repository(&directory, &packs, corruption);
        if matches!(corruption, Corruption::Root { .. }) {
            assert!(Repository::init(&path).is_err(), "a new repository was made over packs");
            let gc =
                Repository::open(&path).and_then(|repository| repository.gc(GcOptions::default()));
            assert!(gc.is_err_and(|error| !matches!(error, Error::NoRepository { .. })));
            let files = read_files(&directory);
            assert!(
                packs.iter().all(|(name, bytes)| files.get(name) == Some(bytes)),
                "a pack is lost"
            );
        }

        let remote_location = Some(remote.path().display().to_string());
        let head = self.graph.0[self.replicas[index].get_head()].id.map(|id| id.short());
        let options = RepairOptions { remote: remote_location, head, ..RepairOptions::default() };
        let report = Repository::repair(Some(&path), &options).unwrap();
        assert_eq!(report.losses, []);
        let event = match corruption {
            Corruption::Pack { .. } => "repair of a pack",
            Corruption::Root { keeps_backup: true, .. } => "repair of the root file",
            Corruption::Root { keeps_backup: false, .. } => {
                self.accept_inferred_names(index);
                "repair of the root file without its backup"
            }
        };
        self.coverage.record(event);
        self.check_integrity(index);
    }

    /// Packs contain no names, so `repair` infers the branches. It may lose no revision, and no tag,
    /// past time or current branch may mean another revision than before.
    fn accept_inferred_names(&mut self, index: usize) {
        let (repository, now) = (self.open_repository(index), self.times.len());
        let branches = repository.branches().unwrap();
        let replica = &self.replicas[index];
        assert_eq!(
            branches.get(&replica.current_branch).copied(),
            self.graph.0[replica.get_head()].id
        );
        for (branch, &id) in &branches {
            self.move_branch(index, branch, self.graph.get_index(id), None);
        }
        let (replica, tags) = (&mut self.replicas[index], repository.tags().unwrap());
        replica.branches.retain(|branch, _| branches.contains_key(branch));
        replica.tags.retain(|tag, _| tags.contains_key(tag));
        replica.pruned.clear();
        replica.deleted_tags.clear();
        // Nothing is left of a deleted branch, not even its name.
        replica
            .timelines
            .retain(|branch, _| *branch == replica.current_branch || branches.contains_key(branch));
        replica.timelines.values_mut().for_each(|timeline| timeline.record_reflog_loss(now));
        self.accept_revisions(index);
    }

    fn check_integrity(&self, index: usize) {
        let problems = self.open_repository(index).verify().unwrap().problems;
        assert!(problems.is_empty(), "{problems:?}");
        self.check_revisions(index, &self.replicas[index].stored);
    }
}

fn corrupt_repository(directory: &Path, packs: &BTreeMap<String, Vec<u8>>, corruption: Corruption) {
    match corruption {
        Corruption::Pack { index, offset } => {
            let (name, bytes) = packs.iter().nth(index % packs.len()).unwrap();
            let mut corrupted = bytes.clone();
            corrupted[offset % bytes.len()] ^= 0xff;
            fs::write(directory.join(name), corrupted).unwrap();
        }
        Corruption::Root { kind, keeps_backup } => {
            let path = directory.join("root");
            let bytes = fs::read(&path).unwrap();
            match kind {
                RootCorruption::Deleted => fs::remove_file(path).unwrap(),
                RootCorruption::Truncated => fs::write(path, &bytes[..bytes.len() / 2]).unwrap(),
                RootCorruption::Zeroed => fs::write(path, vec![0; bytes.len()]).unwrap(),
            }
            if !keeps_backup {
                fs::remove_file(directory.join("root.backup")).unwrap();
            }
        }
    }
}
