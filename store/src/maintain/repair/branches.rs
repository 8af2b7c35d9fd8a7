//! Naming the branches when no valid root file does.
//!
//! Packs contain no names: a revision that continues a branch may have been made on another one.
//! The report therefore says that branches were inferred, and where several heads continue the
//! current branch, the caller must select one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::history::{
    Revisions, UNKNOWN_REVISION, find_boundary, find_heads, find_reachable, read_revisions,
};
use super::job::Job;
use super::rebuild::PackSummary;
use crate::objects::Packs;
use crate::root::Root;
use crate::{Error, MAIN_BRANCH, ORIGIN, Result, RevisionId, Settings};

/// The number of newest revisions that are listed as candidates, besides the heads.
const RECENT_CANDIDATE_COUNT: usize = 10;

/// What is known of the branches when neither the root file nor its backup is readable.
pub(super) struct BranchEvidence<'a> {
    pub job: &'a Job<'a>,
    pub remote: Option<&'a Root>,
    /// The revisions in the local packs.
    pub local: &'a Revisions,
    pub corrupted: &'a [PackSummary],
}

impl BranchEvidence<'_> {
    /// Names the current branch and those shared with a remote. `packs` includes the remote's.
    pub fn infer_branches(&self, packs: &Packs) -> Result<BTreeMap<String, RevisionId>> {
        let (local, current) = (self.local, &self.job.settings.branch);
        let may_be_lost = !self.corrupted.is_empty() || local.is_empty();
        let mut branches = list_shared_revisions(self.job.settings);
        let anchor = branches.get(current).copied();
        for (name, &head) in self.remote.iter().flat_map(|root| &root.branches) {
            let is_newer = match (branches.get(name).map(|id| local.get(id)), local.get(&head)) {
                (Some(Some(shared)), Some(revision)) => revision.time > shared.time,
                (Some(_), _) => false,
                (None, revision) => revision.is_some() || may_be_lost,
            };
            branches.extend(is_newer.then(|| (name.clone(), head)));
        }
        branches.retain(|name, id| name == current || may_be_lost || local.contains_key(id));
        let known = read_revisions(packs, branches.values().chain(local.keys()).copied())?;
        branches.retain(|name, id| name == current || known.contains_key(id));

        let continues_anchor = |head: &RevisionId| {
            let Some(anchor) = anchor else { return true };
            let ancestors = find_reachable(&known, [*head]);
            // An anchor that cannot be read may be older than the boundary of a shallow history.
            let is_shallow = || ancestors.iter().any(|id| !known.contains_key(id));
            ancestors.contains(&anchor) || !known.contains_key(&anchor) && is_shallow()
        };
        let (last_known, mut heads) = (branches.get(current).copied(), find_heads(&known));
        // Without a revision, the current branch would read as empty. `main` is only a default.
        if last_known.is_some() || current == MAIN_BRANCH {
            heads.retain(|head| !branches.values().any(|id| id == head) && continues_anchor(head));
        }
        let head = match last_known {
            Some(id) if heads.is_empty() && !known.contains_key(&id) => Some(id),
            _ if self.has_unexplained_loss(&known) => Some(UNKNOWN_REVISION),
            _ if heads.is_empty() => last_known,
            _ => Some(self.job.select_head(&known, last_known, &heads)?),
        };
        branches.extend(head.map(|id| (current.clone(), id)));
        Ok(branches)
    }

    /// Whether the corrupted packs have lost more revisions than `known` accounts for.
    fn has_unexplained_loss(&self, known: &Revisions) -> bool {
        let datasets = BTreeSet::from_iter(self.local.values().map(|revision| revision.dataset));
        let count_lost = |pack: &PackSummary| {
            let orphans = pack.datasets.iter().filter(|address| !datasets.contains(address));
            orphans.count().max(usize::from(pack.revisions.is_empty()))
        };
        let explained_count = known.len() - self.local.len() + find_boundary(known).len();
        self.corrupted.iter().map(count_lost).sum::<usize>() > explained_count
    }
}

impl Job<'_> {
    /// The head of the current branch, which was at `last_known` and may have moved towards any of
    /// `heads`.
    pub(super) fn select_head(
        &self,
        revisions: &Revisions,
        last_known: Option<RevisionId>,
        heads: &[RevisionId],
    ) -> Result<RevisionId> {
        if let Some(prefix) = self.head {
            let mut ids = revisions
                .keys()
                .filter(|id| RevisionId::is_prefix(prefix) && id.starts_with(prefix));
            return match (ids.next(), ids.next()) {
                (Some(&id), None) => Ok(id),
                (None, _) => Err(Error::unknown::<&str>("revision", prefix, [])),
                _ => Err(Error::Ambiguous { what: "revision", prefix: prefix.to_owned() }),
            };
        }
        if let [head] = heads {
            return Ok(*head);
        }
        let older = find_reachable(revisions, last_known);
        let newer = &find_reachable(revisions, heads.iter().copied()) - &older;
        let mut candidates = Vec::from_iter(
            newer.iter().chain(&last_known).filter_map(|id| revisions.get_key_value(id)),
        );
        candidates.sort_by_key(|(_, revision)| Reverse(revision.time));
        let listed = candidates.into_iter().enumerate().filter(|(index, (id, _))| {
            *index < RECENT_CANDIDATE_COUNT || heads.contains(id) || last_known == Some(**id)
        });
        let lines = listed.map(|(_, (id, revision))| {
            let subject = revision.message.lines().next().unwrap_or_default();
            format!("{}  {}  {subject:.100}", id.short(), revision.date_time().format("%F %T UTC"))
        });
        Err(Error::AmbiguousHead {
            branch: self.settings.branch.clone(),
            candidates: lines.collect(),
        })
    }
}

/// The revision last pulled or pushed of each branch, with [`ORIGIN`] taking precedence.
fn list_shared_revisions(settings: &Settings) -> BTreeMap<String, RevisionId> {
    let remotes = settings.remotes.values().chain(settings.remotes.get(ORIGIN));
    let shared = remotes.flat_map(|remote| &remote.shared);
    shared.filter_map(|(name, id)| Some((name.clone(), RevisionId::from_hex(id)?))).collect()
}
