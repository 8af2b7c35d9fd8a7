//! Clone, pull, push, merge and remotes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use daybook_climate::list_multi_day_tables;
use daybook_store::storage::{get_clone_directory, normalize_location};
use daybook_store::{
    Day, Extent, IndexOptions, MergeKind, MergeRules, Repository, RevisionId, Side,
};
use serde::{Deserialize, Serialize, Serializer};

use crate::message::message;
use crate::parameters::{
    Period, check_exclusive, check_message, check_positive, parse_path, parse_side, resolve_days,
};
use crate::summary::Head;
use crate::{Context, Error, ErrorKind, Result, Session, Text};

const MAX_DESCRIBED_REVISIONS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CloneRequest {
    pub url: String,
    #[serde(deserialize_with = "parse_path")]
    pub path: Option<PathBuf>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub tables: Option<Vec<String>>,
    pub depth: Option<usize>,
}

pub struct Cloned {
    pub repository: Repository,
    pub path: PathBuf,
    /// The remote's location as it was stored, without credentials.
    pub remote_location: String,
    pub head: Head,
    pub revision_count: usize,
    pub day_count: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FetchRequest {
    pub remote: Option<String>,
}

#[derive(Serialize)]
pub struct Fetched {
    pub bytes: u64,
    /// Each `REMOTE/BRANCH` that is new or has moved, with its revision.
    pub branches: BTreeMap<String, Text<RevisionId>>,
    pub tags: Vec<String>,
    pub clashing_tags: Vec<String>,
    pub remote_location: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequest {
    pub remote: Option<String>,
    /// The remote's branch to merge, if not the one with the current branch's name.
    pub branch: Option<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub tables: Option<Vec<String>>,
    pub depth: Option<usize>,
    pub all: bool,
    #[serde(deserialize_with = "parse_side")]
    pub prefer: Option<Side>,
    pub allow_unrelated_histories: bool,
}

#[derive(Serialize)]
pub struct Pulled {
    #[serde(flatten)]
    pub merged: Merged,
    pub bytes: u64,
    pub branches: Vec<String>,
    pub tags: Vec<String>,
    pub clashing_tags: Vec<String>,
    pub former_clone: Option<String>,
    pub remote_location: String,
    /// Whether the remote lacks the current branch.
    pub is_branch_missing: bool,
    /// The scope of a partial clone, if the pull changed it.
    pub new_scope: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeRequest {
    pub name: String,
    #[serde(deserialize_with = "parse_side")]
    pub prefer: Option<Side>,
    pub allow_unrelated_histories: bool,
    pub message: Option<String>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Merged {
    #[serde(serialize_with = "serialize_merge_kind")]
    pub kind: MergeKind,
    #[serde(flatten)]
    pub head: Head,
    /// The merged revisions, newest first.
    pub arrivals: Vec<Text<RevisionId>>,
    pub new_days: Vec<Text<Day>>,
    pub changed_days: Vec<Text<Day>>,
    pub removed_days: Vec<Text<Day>>,
    pub former_head: Option<String>,
    pub lost_checkout: Option<Text<Day>>,
    pub branch: String,
    /// Whether nothing was changed. A merge revision then has no id.
    pub dry_run: bool,
    /// The id, author and subject of up to 10 merged revisions. Those that change past days are first.
    pub descriptions: Vec<String>,
}

fn serialize_merge_kind<S: Serializer>(kind: &MergeKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(match kind {
        MergeKind::UpToDate => "up to date",
        MergeKind::FastForward => "fast-forward",
        MergeKind::Merge => "merge",
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PushRequest {
    pub remote: Option<String>,
    /// The local branch to send, if not the current one.
    pub branch: Option<String>,
}

#[derive(Serialize)]
pub struct Pushed {
    pub branch: String,
    pub revisions: usize,
    pub bytes: u64,
    pub tags: Vec<String>,
    pub clashing_tags: Vec<String>,
    pub remote_location: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AddRemoteRequest {
    pub name: String,
    pub url: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoveRemoteRequest {
    pub name: String,
}

impl Context {
    pub fn clone_repository(&self, request: CloneRequest) -> Result<Cloned> {
        let CloneRequest { url, path, from, to, tables, depth } = request;
        let (filter, remote_location) =
            (create_filter(from, to, tables, depth)?, normalize_location(&url)?);
        let path = path.map_or_else(|| get_clone_directory(&url), |path| Ok(Some(path)))?;
        let path = path.ok_or_else(|| Error::usage("name a directory for the clone"))?;
        let progress = self.transfer_progress.clone();
        let (repository, pulled) =
            self.open_remote(&url)?.clone_to(&path, &url, &filter, progress)?;
        self.update_index(&self.bind_cancellation(repository.clone()), IndexOptions::default())?;
        let snapshot = pulled.merged.head;
        Ok(Cloned {
            repository,
            path,
            remote_location,
            head: Head::new(snapshot.id(), snapshot.head()?),
            revision_count: pulled.merged.arrivals.len(),
            day_count: snapshot.day_count(),
        })
    }

    fn open_remote(&self, location: &str) -> Result<Repository> {
        match Repository::open_at(location).map_err(Error::from) {
            // The usual hint is about the local repository.
            Err(Error { kind: kind @ ErrorKind::NoRepository, message, .. }) => {
                Err(Error::new(kind, message![message, "; check the address"]))
            }
            result => Ok(self.bind_cancellation(result?)),
        }
    }
}

impl Session {
    pub fn fetch(&self, FetchRequest { remote }: FetchRequest) -> Result<Fetched> {
        let repository = self.get_local_repository()?;
        let remote = self.context.open_remote(&repository.remote_location(remote.as_deref())?)?;
        let fetched = repository.fetch(&remote, self.context.transfer_progress.clone())?;
        Ok(Fetched {
            bytes: fetched.bytes,
            branches: fetched.branches.into_iter().map(|(name, id)| (name, Text(id))).collect(),
            tags: fetched.tags,
            clashing_tags: fetched.clashing_tags,
            remote_location: remote.location(),
        })
    }

    pub fn pull(&self, request: PullRequest) -> Result<Pulled> {
        let PullRequest { remote, from, to, tables, depth, all, .. } = request;
        let days = [("from", from.is_some()), ("to", to.is_some())];
        let others = [("tables", tables.is_some()), ("depth", depth.is_some())];
        check_exclusive(&[("all", all)], &[days, others].concat())?;
        let filter = Extent { everything: all, ..create_filter(from, to, tables, depth)? };
        let rules = create_merge_rules(request.prefer, request.allow_unrelated_histories);
        let repository = self.get_local_repository()?;
        let remote = self.context.open_remote(&repository.remote_location(remote.as_deref())?)?;
        let (old_scope, progress) = (repository.scope(), self.context.transfer_progress.clone());
        let pulled = repository.pull_branch(
            &remote,
            request.branch.as_deref(),
            &filter,
            &rules,
            progress,
        )?;
        if pulled.bytes > 0 || pulled.merged.kind != MergeKind::UpToDate {
            self.context.update_index(repository, IndexOptions::default())?;
        }
        Ok(Pulled {
            merged: self.describe_merge(pulled.merged)?,
            bytes: pulled.bytes,
            branches: pulled.branches,
            tags: pulled.tags,
            clashing_tags: pulled.clashing_tags,
            former_clone: pulled.former_clone.map(|path| path.display().to_string()),
            remote_location: remote.location(),
            is_branch_missing: pulled.is_branch_missing,
            new_scope: (repository.scope() != old_scope).then(|| repository.scope().to_string()),
        })
    }

    pub fn push(&self, request: PushRequest) -> Result<Pushed> {
        let repository = self.get_local_repository()?;
        let branch_handle = request.branch.map(|name| repository.with_branch(&name)).transpose()?;
        let repository = branch_handle.as_ref().unwrap_or(repository);
        let remote = repository.open_for_push(request.remote.as_deref())?;
        let remote = self.context.bind_cancellation(remote);
        self.context.watch_format(&remote);
        let daybook_store::Pushed { revisions, bytes, tags, clashing_tags } =
            repository.push(&remote, &*self.context.transfer_progress)?;
        let (branch, remote_location) = (repository.settings()?.branch, remote.location());
        Ok(Pushed { branch, revisions, bytes, tags, clashing_tags, remote_location })
    }

    pub fn merge(&self, request: MergeRequest) -> Result<Merged> {
        let repository = self.get_writable_repository()?;
        let rules = create_merge_rules(request.prefer, request.allow_unrelated_histories);
        let message =
            check_message(request.message)?.unwrap_or_else(|| format!("Merge {}", request.name));
        let (theirs, dry_run) = (repository.at(&request.name)?, request.dry_run);
        let merged = match dry_run {
            true => repository.preview_merge(&theirs, &rules)?,
            false => repository.merge(&theirs, &rules, &message)?,
        };
        Ok(Merged { dry_run, ..self.describe_merge(merged)? })
    }

    /// Returns each remote's location, by name.
    pub fn list_remotes(&self) -> Result<BTreeMap<String, String>> {
        let remotes = self.repository.settings()?.remotes.into_iter();
        Ok(remotes.map(|(name, remote)| (name, remote.location)).collect())
    }

    /// Returns the location as it was stored, without credentials.
    pub fn add_remote(&self, request: AddRemoteRequest) -> Result<String> {
        Ok(self.get_local_repository()?.add_remote(&request.name, &request.url)?)
    }

    pub fn remove_remote(&self, request: RemoveRemoteRequest) -> Result<()> {
        Ok(self.get_local_repository()?.remove_remote(&request.name)?)
    }

    fn describe_merge(&self, mut merged: daybook_store::Merged) -> Result<Merged> {
        let arrivals = merged.arrivals.iter().map(|revision| Text(revision.id)).collect();
        merged.arrivals.sort_by_key(|revision| !revision.changes_past);
        let mut descriptions = Vec::new();
        for id in merged.arrivals.iter().take(MAX_DESCRIBED_REVISIONS).map(|revision| revision.id) {
            descriptions.extend(self.repository.snapshot(id)?.revision().map(|revision| {
                let subject = revision.message.lines().next().unwrap_or_default();
                format!("{}  {}: {subject:.200}", id.short(), revision.author.name)
            }));
        }
        let wrap_days = |days: Vec<Day>| days.into_iter().map(Text).collect();
        Ok(Merged {
            kind: merged.kind,
            head: Head::new(merged.head.id(), merged.head.head()?),
            arrivals,
            new_days: wrap_days(merged.new_days),
            changed_days: wrap_days(merged.changed_days),
            removed_days: wrap_days(merged.removed_days),
            former_head: merged.former_head,
            lost_checkout: merged.lost_checkout.map(Text),
            branch: self.get_branch()?,
            dry_run: false,
            descriptions,
        })
    }
}

fn create_filter(
    from: Option<Period>,
    to: Option<Period>,
    tables: Option<Vec<String>>,
    depth: Option<usize>,
) -> Result<Extent> {
    let (days, depth) = (resolve_days(from, to)?, check_positive("depth", depth)?);
    let (from, to) = (from.map(|_| days.from), to.map(|_| days.to));
    // Without them, monthly totals would differ from the source's.
    let optional_tables = tables.iter().flatten().flat_map(|name| list_multi_day_tables(name));
    let optional_tables = optional_tables.map(String::from).collect();
    Ok(Extent { from, to, tables, optional_tables, depth, everything: false })
}

fn create_merge_rules(
    prefer: Option<Side>,
    allow_unrelated_histories: bool,
) -> MergeRules<'static> {
    MergeRules {
        allow_unrelated_histories,
        is_dropped_whole: Some(daybook_importers::user_table::can_drop_table),
        ..daybook_importers::merge_rules(prefer)
    }
}
