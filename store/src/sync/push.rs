//! Publishing the current branch.
//!
//! A bucket has no lock. Its root file changes by compare-and-swap, but a compactor's deletes are
//! unconditional and may arrive arbitrarily late. So a pack may be listed there only by the root
//! that directly follows the one that its writer read, and a dropped name is never listed again:
//! packs for a bucket contain a nonce, and local packs are copied only onto generation 0.

use std::sync::Arc;

use rayon::prelude::*;
use tempfile::TempDir;

use super::audit::contain_only;
use super::baseline::Baseline;
use super::merge::format_former_head_tag;
use super::{MAX_ATTEMPTS, copy_pack, create_presence_test, with_connections};
use crate::index::select_published_files;
use crate::maintain::{Copier, check_no_losses};
use crate::objects::Packs;
use crate::pack::Pack;
use crate::reflog::load_entries;
use crate::revision::History;
use crate::root::{IndexFile, PatchFile, Reflog, Root};
use crate::storage::{LocalStorage, Storage, create_temp_directory};
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Address, Error, Progress, Repository, Result, RevisionId};

/// What a push did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pushed {
    /// The number of revisions added to the remote's branch.
    pub revisions: usize,
    /// The bytes of packs, index files and patches that were sent.
    pub bytes: u64,
    /// The tags that are new there.
    pub tags: Vec<String>,
    /// The tags that were skipped because their names are taken there.
    pub clashing_tags: Vec<String>,
}

impl Repository {
    /// Opens the remote that [`Repository::remote_location`] finds for `name`. It is made if there
    /// is none, but only if there is something to push.
    pub fn open_for_push(&self, name: Option<&str>) -> Result<Repository> {
        let location = self.remote_location(name)?;
        get_head_to_push(&*self.root()?, &self.settings()?.branch)?;
        Repository::open_or_init_at(&location)
    }

    /// Sends the current branch, and the tags on its revisions, to `remote`. It fails with
    /// [`Error::RemoteAhead`] unless the remote's branch can simply move forward.
    pub fn push(&self, remote: &Repository, progress: &dyn Progress) -> Result<Pushed> {
        check_no_losses(&**self.packs().storage())?;
        let branch = self.settings()?.branch;
        let mut attempts = 1;
        loop {
            let (ours, mut writer) =
                (self.root()?, Writer::begin(remote.packs())?.with_operation("push"));
            let generation = writer.root.generation;
            let push = Push { local: self, ours: &ours, branch: &branch, progress };
            let pushed = with_connections(|| push.run(&mut writer));
            // Another push, or packs that were removed by compaction on either side.
            let has_changed = || {
                self.packs().reload().is_ok_and(|root| root.generation > ours.generation)
                    || remote.packs().reload().is_ok_and(|root| root.generation > generation)
            };
            match pushed {
                Err(
                    Error::ConcurrentModification { .. } | Error::Io { .. } | Error::Missing { .. },
                ) if attempts < MAX_ATTEMPTS && has_changed() => attempts += 1,
                Ok(pushed) => {
                    let head = ours.branches[&branch];
                    if self.find_last_shared(remote, &branch)? != Some(head) {
                        self.record_shared(remote, &branch, head)?;
                    }
                    return Ok(pushed);
                }
                pushed => return pushed,
            }
        }
    }
}

fn get_head_to_push(root: &Root, branch: &str) -> Result<RevisionId> {
    root.scope.check_writable()?;
    let empty = || Error::InvalidRequest(format!("{branch} has no revision to push yet"));
    root.branches.get(branch).copied().ok_or_else(empty)
}

struct Push<'a> {
    local: &'a Repository,
    ours: &'a Root,
    branch: &'a str,
    progress: &'a dyn Progress,
}

impl Push<'_> {
    fn run(&self, writer: &mut Writer) -> Result<Pushed> {
        let (theirs, branch) = (writer.root.clone(), self.branch);
        theirs.scope.check_writable()?;
        let head = get_head_to_push(self.ours, branch)?;
        let history = History::load(self.local.packs(), self.ours.heads())?;
        let ancestry = history.select_reachable([head]);
        let their_head = theirs.branches.get(branch).copied();
        let (mut root, mut pushed) = (Root::clone(&theirs), Pushed::default());
        match their_head {
            Some(id) if ancestry.descends_from(id) => {}
            // The revisions in between were pruned, so only a tag can keep that one reachable.
            Some(id)
                if history.with_pruned(self.ours).select_reachable([head]).descends_from(id) =>
            {
                let name = format_former_head_tag(id);
                if !root.tags.contains_key(&name) {
                    root.tags.insert(name.clone(), id);
                    pushed.tags.push(name);
                }
            }
            Some(_) => {
                let location = writer.packs.storage().location("");
                return Err(Error::RemoteAhead { location, branch: branch.to_owned() });
            }
            None => writer.check_new_name(branch, "", None)?,
        }

        let dropped = history.select_reachable(theirs.absent.iter().copied());
        if dropped.contains(head) && their_head != Some(head) {
            let cause = format!("{branch} is older than the history that the remote keeps");
            return Err(Error::InvalidRequest(cause));
        }
        let mut remote_history = history.select_reachable(theirs.heads());
        remote_history.retain(|id, _| !dropped.contains(id));
        // The revisions to send, and those of their parents that the remote will then lack.
        let find_unsent = |remote_history: &History| {
            let mut requested = ancestry.clone();
            requested.retain(|id, _| !remote_history.contains(id) && !dropped.contains(id));
            let mut boundary = requested.find_boundary();
            boundary.retain(|&id| {
                !remote_history.contains(id) && theirs.heads().all(|head| head != id)
            });
            (requested, boundary)
        };
        if !find_unsent(&remote_history).1.is_empty() {
            // Some parents are not local, so read the remote's own history.
            remote_history = History::load(&writer.packs, theirs.heads())?;
        }
        let (requested, boundary) = find_unsent(&remote_history);
        root.branches.insert(branch.to_owned(), head);
        root.absent.extend(boundary);

        let mut added = ancestry.clone();
        let their_ancestry = history.select_reachable(their_head);
        added.retain(|id, _| !their_ancestry.contains(id));
        pushed.revisions = added.len();
        for (name, &id) in &self.ours.tags {
            if !ancestry.contains(id) || dropped.contains(id) || root.tags.get(name) == Some(&id) {
                continue;
            }
            if writer.check_new_name(name, branch, Some(id)).is_ok() {
                root.tags.insert(name.clone(), id);
                pushed.tags.push(name.clone());
            } else {
                pushed.clashing_tags.push(name.clone());
            }
        }
        let is_published = |id| ancestry.contains(id) && !dropped.contains(id);
        root.index = select_published_files(&self.ours.index, &theirs.index, is_published);
        if root == *theirs {
            return Ok(pushed);
        }

        if their_head.is_none() && !theirs.reflogs.contains_key(branch) {
            // The branch has no reflog there yet, so it gets the local one.
            let entries = load_entries(self.local.packs(), self.ours, branch)?;
            let reflog = Reflog::from_entries(&entries, &**writer.packs.storage(), &[])?;
            let inherited_count =
                self.ours.reflogs.get(branch).map_or(0, |own| own.inherited_count);
            root.reflogs.insert(branch.to_owned(), Reflog { inherited_count, ..reflog });
        }
        root.pruned.extend(self.ours.pruned.clone());

        let mut uploaded_packs = Vec::new();
        if !requested.is_empty() {
            let (temp_directory, storage) = (create_temp_directory()?, &**writer.packs.storage());
            let may_copy_packs = !storage.is_remote() || theirs.generation == 0;
            let local_packs = may_copy_packs.then(|| self.select_whole_packs(writer, &requested));
            let outgoing = match local_packs.transpose()?.flatten() {
                Some(packs) => packs,
                None => {
                    let mut parents = Vec::from_iter(requested.find_boundary());
                    parents.retain(|&id| {
                        remote_history.contains(id) || theirs.heads().any(|head| head == id)
                    });
                    self.encode(&requested, &parents, &writer.packs, &temp_directory)?
                }
            };
            let existing_files = if may_copy_packs { storage.list() } else { Ok(Vec::new()) };
            let existing_files = existing_files.map_err(storage.wrap_error(""))?;
            pushed.bytes = self.upload(outgoing.all(), storage, &existing_files)?;
            let listed = outgoing.root();
            listed.packs.iter().for_each(|pack| root.add_pack(listed.contents(pack)));
            uploaded_packs.extend(listed.packs.iter().map(|pack| pack.id));
        }
        pushed.bytes += self.upload_index(&mut root, writer)?;
        // Nobody can have the parent of a first push's revision from this remote.
        if !theirs.packs.is_empty() {
            pushed.bytes += self.upload_patches(&mut root, &requested, writer)?;
        }
        writer
            .change_root(|old| *old = root)
            .inspect_err(|_| writer.remove_orphaned_packs(&uploaded_packs))?;
        writer.remove_replaced_index_files(&theirs.index);
        if !theirs.packs.is_empty() {
            // The branch has moved, even if compaction fails. The next push retries it.
            let _ = writer.merge_small_packs();
        }
        Ok(pushed)
    }

    /// Sends the index files that `root` adds to the remote's, and unlists those that are missing
    /// or corrupted here.
    fn upload_index(&self, root: &mut Root, remote: &Writer) -> Result<u64> {
        let is_new = |file: &IndexFile| !remote.root.index.contains(file);
        let open = |file: &IndexFile| file.open_pack(self.local.packs());
        root.index.retain(|file| !is_new(file) || open(file).check_hash().is_ok());
        let packs =
            Vec::from_iter(root.index.iter().filter(|file| is_new(file)).map(open).map(Arc::new));
        if packs.is_empty() { Ok(0) } else { self.upload(packs, &**remote.packs.storage(), &[]) }
    }

    /// Sends the intact patches of `requested`, and lists them in `root`.
    fn upload_patches(&self, root: &mut Root, requested: &History, remote: &Writer) -> Result<u64> {
        let mut sent = Vec::new();
        for patch in self.ours.patches.iter().filter(|patch| requested.contains(patch.revision)) {
            if !root.patches.contains(patch)
                && let Some(bytes) = patch.read(&**self.local.packs().storage())
            {
                patch.store(&**remote.packs.storage(), &bytes)?;
                sent.push(patch.clone());
            }
        }
        let bytes = sent.iter().map(|patch| patch.size).sum();
        PatchFile::add_to_list(&mut root.patches, sent);
        Ok(bytes)
    }

    /// The local packs after those that the remote has too, unless they contain other revisions or
    /// one is too large.
    fn select_whole_packs(&self, remote: &Writer, requested: &History) -> Result<Option<Packs>> {
        let (mut rest, theirs) = (self.ours.clone(), &remote.root);
        rest.packs.drain(..rest.packs.iter().take_while(|p| theirs.pack(p.id).is_some()).count());
        if rest.packs.iter().any(|pack| pack.size > remote.packs.storage().max_file_size()) {
            return Ok(None);
        }
        let packs = Packs::new(self.local.packs().storage().clone(), rest);
        // The usual reason, which the indexes alone show.
        for parent in requested.find_boundary() {
            if packs.find_likely(&Address(parent.0), &Default::default())?.is_some() {
                return Ok(None);
            }
        }
        Ok((!packs.all().is_empty() && contain_only(&packs, requested)?).then_some(packs))
    }

    /// New packs in `temp_directory`, with what the remote lacks of `requested`. It has `parents`.
    fn encode(
        &self,
        requested: &History,
        parents: &[RevisionId],
        remote: &Packs,
        temp_directory: &TempDir,
    ) -> Result<Packs> {
        let storage: Arc<dyn Storage> =
            Arc::new(LocalStorage::for_temp_files(temp_directory.path()));
        let source = Arc::new(self.local.packs().with_address_checks());
        let (remote, is_remote) =
            (Arc::new(remote.with_read_ahead()?), remote.storage().is_remote());
        let pack = PackWriter::for_destination(&storage, is_remote)?
            .with_max_pack_size(remote.storage().max_file_size());
        let baseline = is_remote.then(|| Baseline::load(&source, requested, &remote, parents));
        let (baseline, search) = (baseline.transpose()?.flatten(), create_presence_test(&remote));
        let presence = |address: &Address, hint, lookup: &_| match &baseline {
            Some(baseline) => Ok(baseline.get_presence(address)),
            None => search(address, hint, lookup),
        };
        Copier::new(&source, &pack, &presence).copy_exactly(&requested.list_newest_first())?;
        let mut root = Root::default();
        root.add_packs(pack.finish()?);
        Ok(Packs::new(storage, root))
    }

    /// Sends the packs that are not among `existing_files`, which an earlier attempt may have left.
    fn upload(
        &self,
        mut packs: Vec<Arc<Pack>>,
        remote: &dyn Storage,
        existing_files: &[(String, u64)],
    ) -> Result<u64> {
        packs.retain(|pack| !existing_files.contains(&(pack.id().file_name(), pack.info.size)));
        let bytes = packs.iter().map(|pack| pack.info.size).sum();
        self.progress.start(bytes, true);
        packs.par_iter().try_for_each(|pack| copy_pack(pack, remote, self.progress))?;
        remote.sync().map_err(remote.wrap_error(""))?;
        Ok(bytes)
    }
}
