//! Garbage collection, verification, repair and settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use daybook_store::{Author, GcOptions, IndexOptions, RepairOptions, Repository, RevisionId};
use serde::{Deserialize, Serialize};

use crate::parameters::{Period, parse_path};
use crate::{Context, Error, Result, Session, Text, open_repository};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GcRequest {
    pub keep_since: Option<Period>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct GcResponse {
    pub garbage: u64,
    pub revisions_dropped: usize,
    pub revisions_unpushed: usize,
    pub packs_merged: usize,
    pub size_before: u64,
    pub size_after: u64,
    /// The locations of the remotes for which `revisions_unpushed` were kept.
    pub remote_locations: Vec<String>,
}

#[derive(Serialize)]
pub struct Verified {
    pub packs: usize,
    pub revisions: u64,
    pub nodes: u64,
    /// Empty unless the repository is corrupted.
    pub problems: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepairRequest {
    #[serde(deserialize_with = "parse_path")]
    pub path: Option<PathBuf>,
    pub remote: Option<String>,
    pub accept_loss: bool,
    pub head: Option<String>,
}

#[derive(Serialize)]
pub struct Repaired {
    pub actions: Vec<String>,
    pub branches: BTreeMap<String, Text<RevisionId>>,
    pub fetched_object_count: u64,
    pub quarantined_files: Vec<String>,
    /// Empty unless rows could not be restored.
    pub losses: Vec<String>,
}

impl Context {
    /// Repairs a repository, even one that cannot be opened.
    pub fn repair(
        &self,
        RepairRequest { path, remote, accept_loss, head }: RepairRequest,
    ) -> Result<Repaired> {
        let options =
            RepairOptions { remote, accept_loss, head, cancellation: self.cancellation() };
        let report = Repository::repair(path.as_deref(), &options)?;
        let mut actions = report.describe_actions();
        if report.losses.is_empty() {
            let repository = self.bind_cancellation(open_repository(path.as_deref())?);
            let options = IndexOptions { verify: true, ..IndexOptions::default() };
            if repository.index_size()? > 0 && self.update_index(&repository, options)? > 0 {
                actions.push("Rebuilt the station index".to_owned());
            }
        }
        Ok(Repaired {
            actions,
            branches: report.branches.iter().map(|(name, id)| (name.clone(), Text(*id))).collect(),
            fetched_object_count: report.fetched_object_count,
            losses: report.losses.iter().map(ToString::to_string).collect(),
            quarantined_files: report.quarantined_files,
        })
    }
}

impl Session {
    pub fn collect_garbage(
        &self,
        GcRequest { keep_since, dry_run }: GcRequest,
    ) -> Result<GcResponse> {
        let repository = self.get_writable_repository()?;
        let keep_since = keep_since.map(|period| period.0.from);
        let report = repository.gc(GcOptions { dry_run, keep_since })?;
        if !dry_run {
            self.context.update_index(repository, IndexOptions::default())?;
        }
        let settings = repository.settings()?;
        Ok(GcResponse {
            garbage: report.garbage_bytes,
            revisions_dropped: report.revisions_dropped,
            revisions_unpushed: report.revisions_unpushed,
            packs_merged: report.packs_merged,
            size_before: report.size_before,
            size_after: report.size_after,
            remote_locations: settings
                .all_remotes()
                .map(|remote| remote.location.clone())
                .collect(),
        })
    }

    pub fn verify(&self) -> Result<Verified> {
        let daybook_store::Verified { packs, revisions, nodes, problems, .. } =
            self.repository.verify()?;
        let problems = problems.iter().map(ToString::to_string).collect();
        Ok(Verified { packs, revisions, nodes, problems })
    }

    /// Returns the author of new revisions.
    pub fn get_author(&self) -> Result<Author> {
        Ok(self.repository.settings()?.resolve_author())
    }

    /// Sets the author of new revisions, or with `None` removes the setting.
    pub fn set_author(&self, author: Option<String>) -> Result<()> {
        if author.as_ref().is_some_and(|text| Author::parse(text).name.is_empty()) {
            return Err(Error::usage("an author needs a name"));
        }
        self.get_local_repository()?.change_settings(|settings| settings.author = author)?;
        Ok(())
    }
}
