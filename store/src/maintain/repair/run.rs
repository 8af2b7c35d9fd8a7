//! One run of a repair, under the writers' lock.

use super::history::{UNKNOWN_REVISION, remove_redundant_names};
use super::inventory::Inventory;
use super::job::Job;
use super::plan::Plan;
use super::reconstruct::reconstruct_nodes;
use super::sources::Sources;
use super::survey::describe_lost_revision;
use crate::{Repaired, Repository, Result};

impl Job<'_> {
    pub fn run(&self, inventory: &Inventory, remote: Option<&Repository>) -> Result<Repaired> {
        let mut sources = Sources::new(self.storage, inventory.intact.clone());
        sources.secondary.clone_from(&inventory.salvaged);
        sources.add_unlisted(&inventory.sizes, |id| inventory.files.contains_key(&id))?;
        let remote_root = remote.map(Repository::root).transpose()?;
        sources.remote.extend(remote.iter().flat_map(|remote| remote.packs().all()));
        let mut plan = Plan::new(self, inventory, sources);
        if !inventory.has_pack_list {
            plan.rebuild_root(remote_root.as_deref())?;
        } else if let Some(remote) = remote_root.filter(|_| self.is_remote_explicit) {
            let unknown = plan.root.branches.iter_mut().filter(|(_, id)| **id == UNKNOWN_REVISION);
            unknown.for_each(|(name, id)| *id = *remote.branches.get(name).unwrap_or(id));
        }
        let lost_revisions = plan.resolve_history()?;

        let staged = Vec::from_iter(plan.state.staged_datasets.values().copied());
        let mut survey =
            reconstruct_nodes(&mut plan.sources, &plan.root, &plan.revisions, &staged)?;
        if let Some(pending) = self.pending {
            plan.commit_pending(pending, &survey)?;
            survey = plan.survey_again()?;
        } else if self.accept_loss && !survey.gaps.is_empty() {
            plan.accept_losses(&survey)?;
            survey = plan.survey_again()?;
        }
        if inventory.state.is_some() {
            remove_redundant_names(&mut plan.root, &plan.revisions, &self.settings.branch);
        }
        let lost_packs = &plan.state.lost_packs;
        plan.report.losses = survey.list_losses(&plan.root, &plan.revisions, lost_packs);
        let lost_history =
            lost_revisions.into_iter().map(|id| describe_lost_revision(id, lost_packs));
        match self.accept_loss {
            true => plan.report.accepted_losses.extend(lost_history),
            false => plan.report.losses.extend(lost_history),
        }
        plan.repair_reflogs(remote)?;
        plan.apply(&survey, remote)
    }
}
