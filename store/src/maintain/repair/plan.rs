//! The repository as a repair will leave it, and writing that.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::Utc;

use super::branches::BranchEvidence;
use super::files::{LossState, quarantine_file, quarantine_name, remove_file};
use super::history::{
    Revisions, find_boundary, find_heads, find_reachable, name_unreachable_heads, read_revisions,
};
use super::inventory::Inventory;
use super::job::Job;
use super::rebuild::{PackSummary, collect_revisions, infer_scope, sort_packs};
use super::sources::Sources;
use super::survey::Survey;
use crate::maintain::copy::{Copier, Presence};
use crate::maintain::verify::verify_revisions;
use crate::maintain::verify_tree::DecodedLeaves;
use crate::objects::Packs;
use crate::pack::Pack;
use crate::root::{Contents, FILE, Root};
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Error, PackId, Repaired, Repository, Result, RevisionId};

/// The repository as it will be. Nothing is written to it until [`Plan::apply`].
pub(super) struct Plan<'a> {
    pub job: &'a Job<'a>,
    pub inventory: &'a Inventory,
    pub sources: Sources,
    pub root: Root,
    pub revisions: Revisions,
    pub state: LossState,
    pub report: Repaired,
    /// Whether the packs must be replaced even if no object is taken from elsewhere.
    pub needs_repack: bool,
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Job<'a>, inventory: &'a Inventory, sources: Sources) -> Plan<'a> {
        let root = inventory.last_root().cloned().unwrap_or_default();
        let mut state = inventory.state.clone().unwrap_or_default();
        for info in root.packs.iter().filter(|info| inventory.corrupted.contains(&info.id)) {
            state.lost_packs.retain(|known| known.id != info.id);
            state.lost_packs.push(root.contents(info));
        }
        let report = Repaired {
            is_root_rebuilt: inventory.root.is_none(),
            corrupted_files: inventory.corrupted.iter().map(PackId::file_name).collect(),
            ..Repaired::default()
        };
        let (revisions, needs_repack) = (Revisions::new(), !inventory.corrupted.is_empty());
        Plan { job, inventory, sources, root, revisions, state, report, needs_repack }
    }

    /// Derives the pack list and the names from the packs, and from a stale backup if there is one.
    pub fn rebuild_root(&mut self, remote: Option<&Root>) -> Result<()> {
        let (inventory, settings) = (self.inventory, self.job.settings);
        let packs = self.sources.open_local(&Root::default());
        let summaries = PackSummary::read_all(&packs, &inventory.intact)?;
        let corrupted = PackSummary::read_all(&packs, &inventory.salvaged)?;
        let order = sort_packs(&inventory.intact, &summaries)?;
        self.needs_repack |= order.is_none();
        self.root.packs.clear();
        let tables = BTreeSet::from_iter(summaries.iter().flat_map(|s| s.tables.iter().cloned()));
        for index in order.unwrap_or_else(|| (0..summaries.len()).collect()) {
            let info = &inventory.intact[index].info;
            let (id, size, objects, tables) = (info.id, info.size, info.objects, tables.clone());
            let backup = inventory.backup.as_ref().filter(|backup| backup.pack(id).is_some());
            let listed = backup.map(|backup| backup.contents(info));
            self.root.add_pack(listed.unwrap_or(Contents {
                id,
                size,
                objects,
                tables,
                days: None,
            }));
        }

        let local = collect_revisions(summaries.iter().chain(&corrupted));
        let mut heads = find_heads(&local);
        if let Some(backup) = &inventory.backup {
            // Other heads in the packs that it lists were deleted on purpose.
            let listed = inventory.intact.iter().zip(&summaries);
            let listed = listed.filter(|(pack, _)| backup.pack(pack.id()).is_some());
            let listed = collect_revisions(listed.map(|(_, summary)| summary));
            heads.retain(|id| !listed.contains_key(id) && !backup.absent.contains(id));
            let anchor = backup.branches.get(&settings.branch).copied();
            let is_successor = |id: &RevisionId| {
                backup.heads().all(|head| head != *id)
                    && anchor.is_some_and(|old| find_reachable(&local, [*id]).contains(&old))
            };
            let successors = Vec::from_iter(heads.iter().copied().filter(is_successor));
            if !successors.is_empty() {
                let head = self.job.select_head(&local, anchor, &successors)?;
                self.root.branches.insert(settings.branch.clone(), head);
            }
        } else {
            let has_remote = remote.is_some() || !settings.remotes.is_empty();
            if inventory.state.is_none() && corrupted.is_empty() {
                self.root.absent = find_boundary(&local);
            }
            if inventory.state.is_none() {
                self.root.scope = infer_scope(&packs, &local, has_remote, !corrupted.is_empty())?;
            }
            let evidence =
                BranchEvidence { job: self.job, remote, local: &local, corrupted: &corrupted };
            let branches = evidence.infer_branches(&self.sources.open_all(&Root::default()))?;
            self.root.absent.retain(|id| !branches.values().any(|head| head == id));
            self.root.branches = branches;
            self.report.are_branches_inferred = inventory.state.is_none();
            self.report.inferred_boundary = Vec::from_iter(self.root.absent.iter().copied());
            self.report.inferred_scope = Some(self.root.scope.clone()).filter(|s| !s.is_whole());
        }
        let packs = self.sources.open_all(&self.root);
        let revisions = read_revisions(&packs, self.root.heads().chain(heads))?;
        name_unreachable_heads(&mut self.root, &revisions);
        Ok(())
    }

    /// Reads the history. A lost revision that has no name becomes a shallow boundary, and the
    /// revisions that only it reached get branches. Returns such revisions.
    pub fn resolve_history(&mut self) -> Result<BTreeSet<RevisionId>> {
        let packs = self.sources.open_all(&self.root);
        self.revisions = read_revisions(&packs, self.root.heads())?;
        let find_lost = |root: &Root, revisions: &Revisions| {
            let mut lost = find_reachable(revisions, root.heads());
            lost.retain(|id| !revisions.contains_key(id) && !root.absent.contains(id));
            lost
        };
        if find_lost(&self.root, &self.revisions).is_empty() {
            return Ok(BTreeSet::new());
        }
        let local = [&self.inventory.intact[..], &self.inventory.salvaged].concat();
        let found = collect_revisions(&PackSummary::read_all(&packs, &local)?).into_keys();
        self.revisions = read_revisions(&packs, self.root.heads().chain(found))?;
        name_unreachable_heads(&mut self.root, &self.revisions);
        let mut lost = find_lost(&self.root, &self.revisions);
        lost.retain(|id| self.root.named_heads().all(|head| head != *id));
        self.root.unnamed.retain(|id| !lost.contains(id));
        self.root.absent.extend(&lost & &find_boundary(&self.revisions));
        Ok(lost)
    }

    pub fn survey_again(&mut self) -> Result<Survey> {
        let packs = self.sources.open_all(&self.root);
        self.revisions = read_revisions(&packs, self.root.heads())?;
        Survey::run(&packs, &self.revisions)
    }

    /// Writes the result. Each file has its quarantined copy before anything can replace it, and
    /// until the root file is replaced another run finds the same work to do.
    pub fn apply(mut self, survey: &Survey, remote: Option<&Repository>) -> Result<Repaired> {
        let (inventory, storage) = (self.inventory, self.job.storage);
        let is_in = |layer: &[Arc<Pack>], id| layer.iter().any(|pack| pack.id() == id);
        for (&id, count) in &survey.object_counts {
            if !is_in(&self.sources.primary, id) {
                self.needs_repack = true;
                self.report.fetched_object_count +=
                    count * u64::from(!is_in(&self.sources.secondary, id));
            }
        }
        let lost_object_count = survey.lost_objects.len() as u64;
        self.needs_repack |= lost_object_count != self.state.lost_object_count;
        if self.needs_repack {
            self.root.packs.truncate(inventory.count_complete_packs());
            let replaced = inventory.files.iter().filter(|(id, _)| self.root.pack(**id).is_none());
            for (_, file) in replaced {
                self.report.quarantined_files.push(quarantine_file(&**storage, file)?);
            }
            if lost_object_count > 0 {
                self.state.complete_packs = self.root.packs.iter().map(|pack| pack.id).collect();
                LossState { lost_object_count, ..self.state.clone() }.write(&**storage)?;
            }
            let contents = self.write_packs()?;
            self.root.add_packs(contents);
            self.report.is_repacked = true;
        }

        let old_branches = inventory.last_root().map(|root| root.branches.clone());
        self.report.branches.clone_from(&self.root.branches);
        self.report
            .branches
            .retain(|name, id| old_branches.iter().all(|b| b.get(name) != Some(id)));
        // Any other revision is verified by an id that was local.
        if let Some(remote) = remote.filter(|_| self.report.fetched_object_count > 0) {
            let heads = self.report.branches.values().filter(|_| survey.gaps.is_empty());
            let stored = Packs::new(storage.clone(), self.root.clone()).with_address_checks();
            let ids = find_reachable(&self.revisions, heads.copied()).into_iter();
            let ids = ids.filter(|id| self.revisions.contains_key(id));
            verify_revisions(&stored, None, ids, DecodedLeaves::default(), remote.location())?;
        }
        self.write_root()?;
        for (_, file) in inventory.files.iter().filter(|(id, _)| self.root.pack(**id).is_none()) {
            remove_file(&**storage, &file.name)?;
        }
        if lost_object_count == 0 && inventory.state.is_some() {
            LossState::remove(&**storage)?;
        }
        Ok(self.report)
    }

    /// Copies what the revisions need and the packs of `self.root` lack.
    fn write_packs(&self) -> Result<Vec<Contents>> {
        let (source, writer) =
            (self.sources.open_all(&self.root), PackWriter::new(self.job.storage)?);
        let find_presence =
            |address: &_, hint, lookup: &_| match source.locate(address, hint, lookup) {
                Ok(at) if self.root.pack(at.pack).is_some() => Ok(Presence::Present(Some(at))),
                Ok(_) => Ok(Presence::Missing),
                // The link stays, without a hint.
                Err(Error::Missing { .. }) => Ok(Presence::Present(None)),
                Err(error) => Err(error),
            };
        let copier =
            Copier::new(&source, &writer, &find_presence).with_scope(&self.root.scope, false);
        copier.copy_revisions(self.root.heads())?;
        writer.finish()
    }

    fn write_root(&mut self) -> Result<()> {
        let storage = self.job.storage;
        if let Some(old) = &self.inventory.root {
            let packs = Arc::new(Packs::new(storage.clone(), old.clone()));
            let mut writer = Writer::without_lock(&packs).with_operation("repair");
            start_reflogs(&mut self.root, old);
            let is_changed = self.root != *old;
            return if is_changed {
                writer.change_root(|old| old.clone_from(&self.root))
            } else {
                Ok(())
            };
        }
        if self.inventory.sizes.contains_key(FILE) {
            self.report.quarantined_files.push(quarantine_name(storage, FILE)?);
            remove_file(&**storage, FILE)?;
        }
        // An open handle ignores a root file of a lower generation than it has seen.
        let now = Utc::now().timestamp_micros().unsigned_abs();
        self.root.generation = self.root.generation.saturating_add(1).max(now);
        self.root.is_format_1 = false;
        self.root.record_repair();
        self.root.write(&**storage, None)
    }
}

/// Starts a reflog for each branch that has none and differs from `old`. Its first parents, from
/// which a writer would derive one, may be lost.
fn start_reflogs(root: &mut Root, old: &Root) {
    let mut moved = Root { branches: root.branches.clone(), ..Root::default() };
    moved
        .branches
        .retain(|name, id| old.branches.get(name) != Some(id) && !root.reflogs.contains_key(name));
    moved.record_repair();
    root.reflogs.extend(moved.reflogs);
}
