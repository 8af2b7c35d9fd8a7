//! Choosing the index files that a push sends.

use crate::RevisionId;
use crate::root::IndexFile;

/// Returns the list for a remote that has `theirs`. A table gets those of `ours` that were built
/// from revisions that `is_published`, if one is newer than all of its own. Others could reveal
/// rows of another branch.
pub(crate) fn select_published_files(
    ours: &[IndexFile],
    theirs: &[IndexFile],
    is_published: impl Fn(RevisionId) -> bool,
) -> Vec<IndexFile> {
    let ours = Vec::from_iter(ours.iter().filter(|file| is_published(file.revision)));
    let theirs = Vec::from_iter(theirs);
    let is_replaced = |table: &str| {
        let find_latest = |files: &[&IndexFile]| {
            files.iter().filter(|file| file.table == table).map(|file| file.time).max()
        };
        find_latest(&ours) > find_latest(&theirs)
    };
    let kept = theirs.iter().filter(|file| !is_replaced(&file.table));
    kept.chain(ours.iter().filter(|file| is_replaced(&file.table)))
        .map(|&file| file.clone())
        .collect()
}
