//! Checking a whole repository.

use std::sync::Arc;

use rayon::prelude::*;

use super::DecodedLeaves;
use super::verify_history::Verifier;
use super::verify_tree::Checker;
use crate::objects::Packs;
use crate::{Ancestry, Error, Problem, Repository, Result, RevisionId};

/// The result of a verification.
#[derive(Debug, Default)]
pub struct Verified {
    /// The number of packs whose hashes were checked.
    pub packs: usize,
    /// The number of revisions checked: all that a branch or tag reaches.
    pub revisions: u64,
    /// The number of tree nodes checked.
    pub nodes: u64,
    /// The corruption that was found. It is empty for a valid repository.
    pub problems: Vec<Problem>,
}

impl Repository {
    /// Checks every pack against its name, and in every revision that a branch or tag reaches:
    /// addresses, key order, node boundaries, summaries, digests, commit ids and times; and the
    /// station index. It
    /// continues after corruption, to report all affected data. Concurrent writers are unaffected.
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let dir = tempfile::tempdir().unwrap();
    /// let repo = Repository::init(&dir)?;
    /// assert!(repo.verify()?.problems.is_empty());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn verify(&self) -> Result<Verified> {
        let packs = Arc::new(self.packs().with_address_checks());
        let (root, checker) = (packs.reload()?, Checker::default());
        packs.all().par_iter().for_each(|pack| {
            let is_listed = || packs.reload().map_or(true, |root| root.packs.contains(&pack.info));
            if let Err(error) = pack.check_hash()
                && is_listed()
            {
                checker.report(None, None, error);
            }
        });

        let segments = root.reflogs.values().flat_map(|reflog| &reflog.segments);
        let errors = segments.filter_map(|segment| segment.read(&**packs.storage()).err());
        errors.chain(self.settings().err()).for_each(|error| checker.report(None, None, error));

        let (mut revisions, mut ids) = (0, Vec::new());
        for revision in Ancestry::new(&packs, root.heads()) {
            revisions += 1;
            match revision {
                Ok((id, _)) => ids.push(id),
                Err(error) => checker.report(None, None, error),
            }
        }
        Verifier::new(&packs, &checker, false).verify_revisions(None, &ids)?;
        let are_trees_valid = checker.is_clean();
        // An index is recomputed from the day trees, so their corruption would be reported twice.
        for file in root.index.iter().take_while(|_| are_trees_valid) {
            let is_listed = || packs.reload().map_or(true, |root| root.index.contains(file));
            if let Err(error) = file.verify(&packs)
                && is_listed()
            {
                checker.report(Some(&file.table), Some(file.days), error);
            }
        }
        let nodes = checker.nodes();
        Ok(Verified {
            packs: root.packs.len(),
            revisions,
            nodes,
            problems: checker.into_problems(),
        })
    }
}

/// Checks some revisions as [`Repository::verify`] does, but stops at the first problem. What they
/// share with the revision `verified` is not read again. `location` is where they came from.
pub(crate) fn verify_revisions(
    packs: &Packs,
    verified: Option<RevisionId>,
    revisions: impl Iterator<Item = RevisionId>,
    decoded_leaves: DecodedLeaves,
    location: String,
) -> Result<()> {
    let (checker, ids) = (Checker::new(decoded_leaves), Vec::from_iter(revisions));
    Verifier::new(packs, &checker, true).verify_revisions(verified, &ids)?;
    match checker.into_problems().into_iter().next() {
        None => Ok(()),
        Some(Problem { error: error @ Error::Io { .. }, .. }) => Err(error),
        Some(problem) => Err(Error::InvalidRemote { location, problem: problem.to_string() }),
    }
}
