//! Cloning and pulling.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use super::fetch::Fetch;
use super::merge::MergeInput;
use super::{MAX_ATTEMPTS, Merged, with_connections};
use crate::objects::Packs;
use crate::patch::apply_patches;
use crate::revision::History;
use crate::root::{Names, Root};
use crate::storage::{RangeCache, create_temp_directory};
use crate::writer::Writer;
use crate::{
    Day, DayRange, Error, MergeRules, ORIGIN, Progress, REPOSITORY_DIRECTORY, Repository, Result,
    RevisionId, Scope, Snapshot,
};

/// The part of a remote to fetch. In a clone, unset fields default to all that the remote has. In a
/// pull they default to the local extent, which set fields can only widen.
#[derive(Debug, Clone, Default)]
pub struct Extent {
    /// The first day.
    pub from: Option<Day>,
    /// The last day.
    pub to: Option<Day>,
    /// The daily tables.
    pub tables: Option<Vec<String>>,
    /// Daily tables that are added to `tables` if the remote has them.
    pub optional_tables: Vec<String>,
    /// The number of revisions of each branch, counted from its latest.
    pub depth: Option<usize>,
    /// All that the remote has, whatever else is set.
    pub everything: bool,
}

/// What a pull did.
#[derive(Debug, Clone)]
pub struct Pulled {
    /// What happened to the current branch.
    pub merged: Merged,
    /// The bytes of packs and patches that were fetched.
    pub bytes: u64,
    /// The other branches that are new or have advanced.
    pub branches: Vec<String>,
    /// The tags that are new.
    pub tags: Vec<String>,
    /// The remote's tags that were skipped because their names are taken here.
    pub clashing_tags: Vec<String>,
    /// Whether the remote has no branch with the current branch's name.
    pub is_branch_missing: bool,
    /// A copy of the partial clone as it was before it was widened, if that left out revisions
    /// that the remote has dropped.
    pub former_clone: Option<PathBuf>,
}

impl Repository {
    /// Creates a repository in `dir` with the branches and tags of `remote`, which it remembers as
    /// `location`. After a failure, what has been fetched is kept for a retry.
    ///
    /// ```
    /// # use daybook_store::*;
    /// # use std::sync::Arc;
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let published = dir.path().join("published").display().to_string();
    /// # Repository::init(&published)?;
    /// let remote = Repository::open_at(&published)?;
    /// let since_1950 = Extent { from: Some("1950-01-01".parse()?), ..Extent::default() };
    /// let (copy, _) = remote.clone_to(dir.path().join("copy"), &published, &since_1950, Arc::new(()))?;
    /// let pulled = copy.pull(&remote, &Extent::default(), &MergeRules::default(), Arc::new(()))?;
    /// assert_eq!(pulled.merged.kind, MergeKind::UpToDate);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn clone_to(
        &self,
        dir: impl AsRef<Path>,
        location: &str,
        extent: &Extent,
        progress: Arc<dyn Progress>,
    ) -> Result<(Repository, Pulled)> {
        let branches = self.branches()?;
        let (dir, is_new) = (dir.as_ref(), !dir.as_ref().exists());
        let clone = match Repository::init(dir) {
            // An empty repository was left by a killed clone.
            Err(Error::RepositoryExists { .. }) if Repository::open(dir)?.is_empty()? => {
                Repository::open(dir)?
            }
            result => result?,
        };
        let populate = || {
            clone.change_settings(|settings| {
                settings.remotes.remove(ORIGIN);
                if !branches.contains_key(&settings.branch) {
                    branches.keys().take(1).for_each(|first| settings.branch = first.clone());
                }
            })?;
            clone.add_remote(ORIGIN, location)?;
            clone.with_cancellation_of(self).pull(self, extent, &MergeRules::default(), progress)
        };
        let pulled = populate();
        if pulled.is_err() && clone.is_empty().unwrap_or(false) {
            remove_empty_clone(dir, is_new);
        }
        let pulled = pulled?;
        clone.refresh()?;
        Ok((clone, pulled))
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(self.root()?.heads().next().is_none())
    }

    /// Fetches and verifies what `remote` has gained, and then merges it into the current branch.
    /// Other branches are added or fast-forwarded, and tags are added. No name ever moves back.
    pub fn pull(
        &self,
        remote: &Repository,
        extent: &Extent,
        rules: &MergeRules,
        progress: Arc<dyn Progress>,
    ) -> Result<Pulled> {
        self.pull_branch(remote, None, extent, rules, progress)
    }

    /// Like [`Repository::pull`], but merges the remote's branch `source`, which must exist, if one
    /// is given.
    pub fn pull_branch(
        &self,
        remote: &Repository,
        source: Option<&str>,
        extent: &Extent,
        rules: &MergeRules,
        progress: Arc<dyn Progress>,
    ) -> Result<Pulled> {
        source.map(|name| remote.with_branch(name)).transpose()?;
        let begin = || Writer::begin(self.packs()).map(|writer| writer.with_operation("pull"));
        let (mut writer, branch) = (begin()?, self.settings()?.branch);
        let source = source.unwrap_or(&branch);
        let progress = CountingProgress::new(progress);
        let (cache, _temp_directory) = self.open_range_cache(remote, &progress)?;
        let pull = Pull { branch: &branch, source, extent, cache: &cache, progress: &*progress };
        let (theirs, (history, scope)) =
            pull.run_with_retry(remote.packs(), |theirs| pull.fetch(&mut writer, theirs))?;
        let is_widening = scope != writer.root.scope;
        if !is_widening {
            cache.clear();
        }

        let (mut names, clashing_tags) =
            Names::select_new(&theirs, &writer.root, &history, &branch);
        names.copy_reflogs(&writer, &theirs, remote, &history, &branch)?;
        let (branches, tags) = names.list_names();
        let head = theirs.branches.get(source).copied();
        let message = format!("Merge {source} of {}", self.get_public_name(remote)?);
        let last_shared = self.find_last_shared(remote, source)?;
        let input = MergeInput {
            branch: branch.clone(),
            history: &history,
            theirs: head,
            last_shared,
            names,
            rules,
            is_dry_run: false,
        };
        let merged = self.merge_into_branch(writer, input, &message)?;
        let ours = self.root()?;
        for (name, &id) in &theirs.branches {
            let is_merged = name == source && !merged.arrivals.is_empty();
            let own = ours.branches.get(name).copied();
            // A stale root file must not move it back.
            let is_shared = match self.find_last_shared(remote, name)? {
                Some(shared) => shared != id && (is_merged || own == Some(id)),
                None => is_merged || history.select_reachable(own).contains(id),
            };
            if is_shared {
                self.record_shared(remote, name, id)?;
            }
        }
        // Only now is the branch at a revision that the remote is sure to have all of.
        let (mut merged, mut former_clone) = (merged, None);
        if is_widening {
            let mut writer = begin()?;
            let widen = |theirs: &Root| {
                let fetch = pull.create_fetch(&writer, theirs, scope.cover(&writer.root.scope));
                fetch.widen(&mut writer, &branch, self.path())
            };
            (_, former_clone) = pull.run_with_retry(remote.packs(), widen)?;
            cache.clear();
            merged.former_head.take_if(|tag| !writer.root.tags.contains_key(tag));
        }
        let is_branch_missing = head.is_none() && !theirs.branches.is_empty();
        let bytes = progress.bytes();
        Ok(Pulled { merged, bytes, branches, tags, clashing_tags, is_branch_missing, former_clone })
    }

    /// Also returns the cache's directory, if that is temporary.
    pub(super) fn open_range_cache(
        &self,
        remote: &Repository,
        progress: &Arc<CountingProgress>,
    ) -> Result<(Arc<RangeCache>, Option<TempDir>)> {
        let mut temp_directory = None;
        let directory = match self.path() {
            Some(path) => path,
            None => temp_directory.insert(create_temp_directory()?).path(),
        };
        let directory = RangeCache::get_pull_directory(directory);
        let progress = progress.clone();
        let on_fetch = move |bytes| progress.advance(bytes);
        let cache = RangeCache::new(remote.packs().storage(), directory, on_fetch);
        Ok((Arc::new(cache), temp_directory))
    }
}

/// Removes the repository of a failed clone, which would look like an empty dataset.
fn remove_empty_clone(dir: &Path, with_dir: bool) {
    let directory = dir.join(REPOSITORY_DIRECTORY);
    let files = fs::read_dir(&directory).into_iter().flatten().flatten();
    // Directories stay if they are not empty, and the clone's own error is the one to report.
    files.for_each(|file| _ = fs::remove_file(file.path()));
    if fs::remove_dir(&directory).is_ok() && with_dir {
        _ = fs::remove_dir(dir);
    }
}

pub(super) struct CountingProgress {
    inner: Arc<dyn Progress>,
    bytes: AtomicU64,
}

impl CountingProgress {
    pub fn new(inner: Arc<dyn Progress>) -> Arc<CountingProgress> {
        Arc::new(CountingProgress { inner, bytes: 0.into() })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

impl Progress for CountingProgress {
    fn start(&self, bytes: u64, is_exact: bool) {
        self.inner.start(bytes, is_exact);
    }

    fn advance(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.inner.advance(bytes);
    }

    fn verifying(&self) {
        self.inner.verifying();
    }
}

pub(super) struct Pull<'a> {
    pub branch: &'a str,
    /// The remote's branch that corresponds to `branch`.
    pub source: &'a str,
    pub extent: &'a Extent,
    pub cache: &'a Arc<RangeCache>,
    pub progress: &'a dyn Progress,
}

impl Pull<'_> {
    /// Runs `transfer` on the remote's root file, and again if a concurrent compaction has deleted
    /// a pack. What has been fetched is kept for a retry only after an I/O error.
    pub fn run_with_retry<T: Send>(
        &self,
        remote: &Packs,
        mut transfer: impl FnMut(&Root) -> Result<T> + Send,
    ) -> Result<(Arc<Root>, T)> {
        let (mut theirs, mut attempts) = (remote.reload()?, 1);
        loop {
            let result = with_connections(|| transfer(&theirs));
            if matches!(result, Err(Error::Io { .. } | Error::Missing { .. }))
                && attempts < MAX_ATTEMPTS
                && let Ok(later) = remote.reload()
                && later.generation > theirs.generation
            {
                (theirs, attempts) = (later, attempts + 1);
                continue;
            }
            if !matches!(result, Ok(_) | Err(Error::Io { .. })) {
                self.cache.clear();
            }
            return Ok((theirs, result?));
        }
    }

    fn create_fetch(&self, writer: &Writer, theirs: &Root, scope: Scope) -> Fetch<'_> {
        let their_head = theirs.branches.get(self.source).or(theirs.branches.values().next());
        Fetch {
            source: Arc::new(Packs::new(self.cache.clone(), theirs.clone())),
            patched: None,
            cache: self.cache,
            progress: self.progress,
            scope,
            ours: writer.root.branches.get(self.branch).copied(),
            theirs: their_head.copied(),
            has_all_packs: false,
        }
    }

    /// Fetches the new revisions within the present scope. Returns all the revisions that are now
    /// local, and the requested scope.
    pub fn fetch(&self, writer: &mut Writer, theirs: &Root) -> Result<(History, Scope)> {
        let mut local = History::load(&writer.packs, writer.root.heads())?;
        let mut fetch = self.create_fetch(writer, theirs, writer.root.scope.clone());
        let Some(head) = fetch.theirs else { return Ok((local, fetch.scope)) };
        let (ours, old_scope) = (fetch.ours, (!local.is_empty()).then_some(&writer.root.scope));
        let scope = self.extent.resolve_scope(old_scope, &fetch.source, head)?;
        fetch.scope = old_scope.unwrap_or(&scope).clone();

        let depth = if self.extent.everything { Some(usize::MAX) } else { self.extent.depth };
        let ancestry = local.select_reachable(ours);
        let since = match ancestry.list_newest_first().last() {
            _ if self.extent.everything => Some(i64::MIN),
            Some(&oldest) if !ancestry.find_boundary().is_empty() => ancestry.time(oldest),
            _ if local.is_empty() && depth.is_some() => None,
            _ => Some(i64::MIN),
        };
        let has_all_history = since == Some(i64::MIN);
        let is_whole_clone =
            writer.root.packs.is_empty() && has_all_history && scope == theirs.scope;

        if is_whole_clone {
            fetch.fetch_all_packs()?;
        }
        fetch.patched = apply_patches(&fetch.source, &writer.packs, &local, self.progress);
        let tags = theirs.tags.values().filter(|_| has_all_history);
        let heads = theirs.branches.values().chain(tags).copied();
        let missing =
            local.find_missing(&fetch.open_objects(), heads, depth.unwrap_or(0), since)?;
        let mut root = Root::clone(&writer.root);
        root.pruned
            .extend(theirs.pruned.clone().into_iter().filter(|(id, _)| !local.contains(*id)));
        fetch.fetch_revisions(writer, root, &local, &missing)?;
        local.extend(&missing);
        Ok((local, scope))
    }
}

impl Extent {
    /// The scope that a repository with the scope `local`, or a new one, has after the pull.
    fn resolve_scope(
        &self,
        local: Option<&Scope>,
        remote: &Arc<Packs>,
        head: RevisionId,
    ) -> Result<Scope> {
        let available = &remote.root().scope;
        let default_scope = local.unwrap_or(available);
        let days = DayRange {
            from: self.from.unwrap_or(default_scope.days.from),
            to: self.to.unwrap_or(default_scope.days.to),
        };
        let mut requested = Scope { tables: default_scope.tables.clone(), days };
        if let Some(names) = &self.tables {
            let (snapshot, mut tables) = (Snapshot::load(remote, Some(head))?, BTreeSet::new());
            for name in names {
                let table = snapshot.table(name)?;
                tables.extend(table.is_daily().then(|| table.name().to_owned()));
            }
            let optional = self.optional_tables.iter().filter_map(|name| snapshot.find_table(name));
            let optional = optional.filter(|table| table.is_daily() && table.is_local());
            tables.extend(optional.map(|table| table.name().to_owned()));
            requested.tables = Some(tables);
        }
        let requested = if self.everything { available.clone() } else { requested };
        let scope = local.map_or(requested.clone(), |local| local.cover(&requested));
        if scope.days.is_empty() || scope.cover(available) != *available {
            let location = remote.storage().location("");
            return Err(Error::InvalidRequest(format!(
                "{location} contains only {available}, not {scope}"
            )));
        }
        Ok(scope)
    }
}
