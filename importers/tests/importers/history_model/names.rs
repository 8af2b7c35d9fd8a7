//! Making and deleting branches and tags.

use daybook_store::Error;

use super::graph::EMPTY;
use super::simulation::Simulation;

impl Simulation {
    pub fn run_switch(&mut self, index: usize, branch: &str) {
        let (repository, head) = (self.open_repository(index), self.replicas[index].get_head());
        if head == EMPTY {
            return;
        }
        if !self.replicas[index].branches.contains_key(branch) {
            repository.create_branch(branch, &repository.head().unwrap()).unwrap();
            self.move_branch(index, branch, head, None);
            self.coverage.record("branch");
        }
        repository.switch(branch).unwrap();
        self.replicas[index].current_branch = branch.to_owned();
    }

    pub fn run_delete_branch(&mut self, index: usize, branch: &str) {
        let replica = &mut self.replicas[index];
        if replica.current_branch == branch {
            return;
        }
        let Some(revision) = replica.branches.remove(branch) else { return };
        let result = self.open_repository(index).delete_branch(branch, false);
        if self.check_deletion(index, revision, result.map(drop)) {
            self.replicas[index].timelines.get_mut(branch).unwrap().record_deletion();
            self.coverage.record("branch deleted");
        } else {
            self.replicas[index].branches.insert(branch.to_owned(), revision);
        }
    }

    pub fn run_tag(&mut self, index: usize, name: &str) {
        let head = self.replicas[index].get_head();
        if head == EMPTY {
            return;
        }
        let result = self.open_repository(index).tag(name, self.graph.get_id(head));
        let replica = &mut self.replicas[index];
        let former = replica.tags.get(name).or(replica.deleted_tags.get(name));
        assert_eq!(result.is_ok(), former.is_none_or(|&former| former == head), "{result:?}");
        replica.tags.extend(result.is_ok().then(|| (name.to_owned(), head)));
        self.coverage.record_if(result.is_ok(), "tag");
    }

    pub fn run_tag_with_id(&mut self, index: usize, step: usize) {
        let replica = &self.replicas[index];
        let Some(revision) = self.graph.find_by_step(step) else { return };
        if revision != replica.get_head() && replica.stored.contains(&revision) {
            let [id, head_id] =
                [revision, replica.get_head()].map(|index| self.graph.get_id(index));
            let result = self.open_repository(index).tag(&id.short(), head_id);
            assert!(result.is_err(), "a tag shadows the id of revision {revision}");
            self.coverage.record("tag rejected for shadowing an id");
        }
    }

    pub fn run_delete_tag(&mut self, index: usize, name: &str) {
        let Some(revision) = self.replicas[index].tags.remove(name) else { return };
        let result = self.open_repository(index).delete_tag(name, false);
        if self.check_deletion(index, revision, result.map(drop)) {
            self.replicas[index].deleted_tags.insert(name.to_owned(), revision);
            self.coverage.record("tag deleted");
        } else {
            self.replicas[index].tags.insert(name.to_owned(), revision);
        }
    }

    /// A name may go only if another reaches its revision. Returns whether it went.
    fn check_deletion(&self, index: usize, revision: usize, result: Result<(), Error>) -> bool {
        let replica = &self.replicas[index];
        let mut reached =
            Vec::from_iter(replica.branches.values().chain(replica.tags.values()).copied());
        for child in replica.stored.iter().rev() {
            if reached.contains(child) {
                reached.extend(&self.graph.0[*child].parents);
            }
        }
        assert_eq!(result.is_ok(), reached.contains(&revision), "{result:?}");
        result.is_ok()
    }
}
