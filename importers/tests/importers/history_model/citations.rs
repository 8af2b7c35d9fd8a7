//! Invariant 5: an id, a tag and a past time always give the same rows, or an error.

use std::collections::BTreeMap;

use chrono::Utc;
use daybook_store::Repository;

use super::graph::RevisionSet;
use super::operation::HUB;
use super::reader::read_rows;
use super::simulation::Simulation;

/// How many times are resolved after each step.
const SAMPLE_SIZE: usize = 12;

/// What `--at TIME` may give on one branch of one repository.
#[derive(Clone, Default)]
pub struct Timeline {
    /// By index into [`Simulation::times`]. The first result at a time without an entry, which is
    /// from before the branch existed, becomes its entry.
    results: BTreeMap<usize, RevisionSet>,
    /// Times before this index may give an error.
    first_known: usize,
    /// Set while only clones and pulls from one remote have moved the branch.
    mirror: Option<Mirror>,
    /// The index of the first time after the last loss of the reflog.
    first_after_loss: Option<usize>,
}

#[derive(Clone, Copy)]
struct Mirror {
    remote: usize,
    /// The index of the first time after the last pull, if any. Only earlier times are fixed.
    first_unfixed: Option<usize>,
}

impl Timeline {
    pub fn record_deletion(&mut self) {
        (self.first_known, self.mirror) = (usize::MAX, None);
    }

    pub fn record_reflog_loss(&mut self, time_index: usize) {
        (self.first_known, self.mirror) = (time_index, None);
        self.first_after_loss = Some(time_index);
    }
}

impl Simulation {
    /// Moves a branch in the model. `remote` is set for a clone and for a pull that fast-forwards.
    pub fn move_branch(
        &mut self,
        index: usize,
        branch: &str,
        revision: usize,
        remote: Option<usize>,
    ) {
        let now = self.times.len();
        let theirs = remote.map(|remote| self.replicas[remote].timelines[branch].clone());
        let replica = &mut self.replicas[index];
        replica.branches.insert(branch.to_owned(), revision);
        let timeline = replica.timelines.entry(branch.to_owned()).or_insert(Timeline {
            first_known: theirs.as_ref().map_or(now, |theirs| theirs.first_known),
            mirror: remote.map(|remote| Mirror { remote, first_unfixed: None }),
            ..Timeline::default()
        });
        timeline.first_known = timeline.first_known.min(now);
        let Some((mirror, theirs)) = timeline.mirror.take().zip(theirs) else { return };
        // Another remote, or one that has lost the copied entries, changes no past result.
        let is_lost =
            mirror.first_unfixed.is_some() && theirs.first_after_loss > mirror.first_unfixed;
        if remote != Some(mirror.remote) || is_lost {
            return;
        }
        for time_index in mirror.first_unfixed.unwrap_or(0)..now {
            let ours = timeline.results.remove(&time_index).filter(|_| remote != Some(HUB));
            if let Some(theirs) = theirs.results.get(&time_index) {
                timeline.results.insert(time_index, theirs | &ours.unwrap_or_default());
            }
        }
        timeline.first_known = timeline.first_known.max(theirs.first_known);
        timeline.mirror = Some(Mirror { first_unfixed: Some(now), ..mirror });
    }

    /// Takes a time at which each branch is at its present revision.
    pub fn record_time(&mut self) {
        for replica in &mut self.replicas {
            for (branch, &revision) in &replica.branches {
                let timeline = replica.timelines.get_mut(branch).unwrap();
                timeline.results.insert(self.times.len(), [revision].into());
            }
        }
        self.times.push(Utc::now().format("%FT%T%.6f").to_string());
    }

    pub fn check_citations(&mut self, index: usize, repository: &Repository) {
        let replica = &mut self.replicas[index];
        let cited_id = replica.stored.iter().nth(self.step % replica.stored.len().max(1));
        let cited_id = cited_id.map(|&revision| (self.graph.get_id(revision).short(), revision));
        for (name, revision) in replica.tags.clone().into_iter().chain(cited_id) {
            let snapshot = repository.at(&name).unwrap();
            assert_eq!(snapshot.id(), self.graph.0[revision].id, "--at {name}");
            assert_eq!(
                read_rows(&snapshot),
                self.graph.0[revision].dataset.list_rows(),
                "--at {name}"
            );
        }

        let Some(timeline) = replica.timelines.get_mut(&replica.current_branch) else { return };
        let stride = self.times.len() / SAMPLE_SIZE + 1;
        for (time_index, time) in
            self.times.iter().enumerate().skip(self.step % stride).step_by(stride)
        {
            let expected = timeline.results.get(&time_index);
            match repository.at(time) {
                Ok(snapshot) => {
                    let actual = self.graph.get_index(snapshot.id().unwrap());
                    assert!(
                        expected.is_none_or(|expected| expected.contains(&actual)),
                        "--at the time with index {time_index} gives revision {actual}, expected {expected:?}"
                    );
                    timeline.results.insert(time_index, [actual].into());
                    self.coverage.record("time resolved");
                }
                Err(error) => assert!(
                    time_index < timeline.first_known
                        || expected.is_none_or(|expected| !expected.is_subset(&replica.stored)),
                    "--at the time with index {time_index} fails, expected {expected:?}: {error}"
                ),
            }
        }
    }
}
