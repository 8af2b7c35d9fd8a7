//! Opening a repository by path or URL.

use std::sync::Arc;

use crate::storage::{
    Storage, check_location, is_url, list_candidate_roots, local_path, open_storage,
};
use crate::{Error, Repository, Result};

impl Repository {
    /// Opens the repository at a directory or at an `http`, `https`, `s3` or `gs` URL, which may
    /// name the `.daybook` directory or the one above it. URLs need the feature `remote`.
    pub fn open_at(location: &str) -> Result<Repository> {
        check_location(location)?;
        if is_url(location) {
            open_first(&list_candidate_roots(location)?)
        } else {
            Self::open(location)
        }
    }

    /// Like [`Repository::open_at`], for publishing. If there is no repository, it creates an empty
    /// one directly at `location`, since many hosts do not serve a `.daybook` directory.
    pub fn open_or_init_at(location: &str) -> Result<Repository> {
        check_location(location)?;
        let open = || match is_url(location) {
            true => Repository::open_at(location),
            false => Repository::open_directory(local_path(location), true),
        };
        let init = || match is_url(location) {
            true => Repository::init_in(open_storage(location)?),
            false => Repository::init_directory(local_path(location).to_owned(), true),
        };
        match open() {
            Err(Error::NoRepository { .. }) => match init() {
                Err(Error::RepositoryExists { .. }) => open(),
                result => result,
            },
            opened => opened,
        }
    }
}

/// A server may return an error status or an HTML page for a missing file, so any response other
/// than a root file falls through to the next candidate.
fn open_first(candidates: &[Arc<dyn Storage>]) -> Result<Repository> {
    let opened = Repository::open_in(candidates[0].clone());
    match (opened, &candidates[1..]) {
        (Err(Error::NoRepository { .. }), rest @ [_, ..]) => open_first(rest),
        (Err(first), rest @ [_, ..]) if is_server_response(&first) => {
            open_first(rest).or(Err(first))
        }
        (opened, _) => opened,
    }
}

fn is_server_response(error: &Error) -> bool {
    match error {
        Error::Io { cause, .. } => cause.kind() == std::io::ErrorKind::PermissionDenied,
        error => matches!(error, Error::Corrupted { .. }),
    }
}
