//! The repositories on disk, and the model's view of each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use daybook_store::{CommitId, Day, MAIN_BRANCH, Outcome, Repository, RevisionId};
use tempfile::TempDir;

use super::citations::Timeline;
use super::coverage::Coverage;
use super::dataset::{Dataset, Rows};
use super::graph::{EMPTY, Graph, RevisionSet};
use super::operation::{CLONES, HUB, Operation, Step};
use super::reader::read_dataset;

/// What the model expects of one repository. Revisions are indexes into the [`Graph`].
#[derive(Clone, Default)]
pub struct Replica {
    pub current_branch: String,
    pub branches: BTreeMap<String, usize>,
    pub tags: BTreeMap<String, usize>,
    pub deleted_tags: BTreeMap<String, usize>,
    /// The revisions that its branches and tags reach, and that it stores.
    pub stored: RevisionSet,
    /// The revisions that its own `gc` has dropped.
    pub pruned: RevisionSet,
    pub timelines: BTreeMap<String, Timeline>,
}

impl Replica {
    pub fn new() -> Replica {
        Replica { current_branch: MAIN_BRANCH.to_owned(), ..Replica::default() }
    }

    pub fn get_head(&self) -> usize {
        self.branches.get(&self.current_branch).copied().unwrap_or(EMPTY)
    }

    /// Whether it stores `revision` and all its ancestors.
    pub fn has_history(&self, graph: &Graph, revision: usize) -> bool {
        graph.0[revision].history.iter().all(|index| *index == EMPTY || self.stored.contains(index))
    }
}

pub struct Simulation {
    pub temp_directory: TempDir,
    pub graph: Graph,
    pub replicas: Vec<Replica>,
    /// The number of the running step.
    pub step: usize,
    /// A time after each completed step and before the next, as a user would type it.
    pub times: Vec<String>,
    /// The head commit of a new repository into which these rows were imported.
    pub reference_heads: BTreeMap<Rows, Option<(Day, CommitId)>>,
    /// The reverts that changed source rows of the hourly table.
    pub hourly_reverts: RevisionSet,
    pub coverage: Coverage,
}

impl Simulation {
    pub fn new() -> Simulation {
        // Syncing a disk would take most of the time, and other tests cover durability.
        let temp_directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let mut simulation = Simulation {
            temp_directory: temp_directory.unwrap(),
            graph: Graph::new(),
            replicas: vec![Replica::new(); CLONES.end() + 1],
            step: 0,
            times: Vec::new(),
            reference_heads: BTreeMap::new(),
            hourly_reverts: RevisionSet::new(),
            coverage: Coverage::default(),
        };
        (HUB..=*CLONES.end()).for_each(|index| simulation.init_replica(index));
        simulation
    }

    pub fn run_step(&mut self, step: &Step) {
        self.step = step.number;
        let index = step.repository;
        match step.operation {
            Operation::Import(ref import) => self.run_import(index, import),
            Operation::Correct(ref correction) => self.run_correction(index, correction),
            Operation::CorrectFromFile(ref lines) => self.run_correction_file(index, lines),
            Operation::Drop { step } => self.run_drop(index, step),
            Operation::Revert { step, prefer } => self.run_revert(index, step, prefer),
            Operation::Rewind { day } => self.run_rewind(index, day),
            Operation::Switch { branch } => self.run_switch(index, branch),
            Operation::DeleteBranch { branch } => self.run_delete_branch(index, branch),
            Operation::Merge { branch, takes_parent, prefer } => {
                self.run_merge(index, branch, takes_parent, prefer);
            }
            Operation::Tag { ref name } => self.run_tag(index, name),
            Operation::TagWithId { step } => self.run_tag_with_id(index, step),
            Operation::DeleteTag { ref name } => self.run_delete_tag(index, name),
            Operation::Push => self.run_push(index),
            Operation::Pull { remote, prefer, depth } => {
                self.run_pull(index, remote, prefer, depth);
            }
            Operation::Clone { depth } => self.run_clone(index, depth),
            Operation::Init => self.init_replica(index),
            Operation::Gc { drops_history } => self.run_gc(index, drops_history),
            Operation::Repair(corruption) => self.run_repair(index, corruption),
        }
        self.check_invariants(index);
        if matches!(step.operation, Operation::Push) {
            self.check_invariants(HUB);
        }
        self.record_time();
    }

    pub fn get_path(&self, index: usize) -> PathBuf {
        self.temp_directory.path().join(format!("repository{index}"))
    }

    /// A new handle for each operation, as each command has.
    pub fn open_repository(&self, index: usize) -> Repository {
        Repository::open(self.get_path(index)).unwrap()
    }

    pub fn get_dataset(&self, index: usize) -> &Dataset {
        &self.graph.0[self.replicas[index].get_head()].dataset
    }

    pub fn read_head(&self, index: usize) -> Dataset {
        read_dataset(&self.open_repository(index).head().unwrap())
    }

    /// Checks that an edit gave `expected`, and made a revision if that differs from the head.
    pub fn commit_edit(&mut self, index: usize, outcome: Outcome, expected: Dataset) {
        self.read_head(index).assert_equals(&expected);
        match outcome.revision {
            Some(id) => self.add_revision(index, id, None, expected),
            None => expected.assert_equals(self.get_dataset(index)),
        }
    }

    pub fn add_revision(
        &mut self,
        index: usize,
        id: RevisionId,
        second_parent: Option<usize>,
        dataset: Dataset,
    ) {
        let replica = &mut self.replicas[index];
        let parents = [replica.get_head()].into_iter().chain(second_parent).collect();
        let revision = self.graph.add_revision(id, self.step, parents, dataset);
        replica.stored.insert(revision);
        let branch = replica.current_branch.clone();
        self.move_branch(index, &branch, revision, None);
    }
}

/// Without this setting, each handle would run `git config`.
pub fn set_author(repository: &Repository) {
    repository.change_settings(|settings| settings.author = Some("Model".into())).unwrap();
}
