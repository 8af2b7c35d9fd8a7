//! Named and unnamed remotes.

use std::io::ErrorKind;
use std::path::is_separator;

use crate::settings::redact_name;
use crate::storage::normalize_location;
use crate::{Address, Error, ORIGIN, Remote, Repository, Result, RevisionId};

impl Repository {
    /// Stores `location` as `name`, without any password or query, and returns what was stored.
    pub fn add_remote(&self, name: &str, location: &str) -> Result<String> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_allowed) {
            return Err(Error::invalid_value(
                &redact_name(name),
                "a name of letters, digits and -_.",
            ));
        }
        let (location, mut exists) = (normalize_location(location)?, false);
        self.change_settings(|settings| {
            exists = settings.remotes.contains_key(name);
            if !exists {
                let known =
                    settings.unnamed_remotes.extract_if(.., |it| it.is_at(&location)).next();
                let shared = known.map(|remote| remote.shared).unwrap_or_default();
                settings.remotes.insert(
                    name.to_owned(),
                    Remote { location: location.clone(), shared, ..Remote::default() },
                );
            }
        })?;
        if exists {
            return Err(Error::InvalidRequest(format!("there already is a remote named {name}")));
        }
        Ok(location)
    }

    /// Removes a remote, by its name or, if it has none, by its location.
    pub fn remove_remote(&self, name: &str) -> Result<()> {
        let (settings, location) = (self.settings()?, normalize_location(name).unwrap_or_default());
        let is_unnamed = settings.unnamed_remotes.iter().any(|remote| remote.is_at(&location));
        if !settings.remotes.contains_key(name) && !is_unnamed {
            return Err(Error::unknown("remote", &redact_name(name), settings.remotes.keys()));
        }
        self.change_settings(|settings| {
            if settings.remotes.remove(name).is_none() {
                settings.unnamed_remotes.retain(|remote| !remote.is_at(&location));
            }
        })
    }

    /// The location that `name` means: a remote's, or itself if it is a URL or a path. With no
    /// name, that of [`ORIGIN`] or of the only remote.
    pub fn remote_location(&self, name: Option<&str>) -> Result<String> {
        let remotes = self.settings()?.remotes;
        let only = remotes.values().next().filter(|_| remotes.len() == 1);
        match (remotes.get(name.unwrap_or(ORIGIN)).or(only.filter(|_| name.is_none())), name) {
            (Some(remote), _) => Ok(remote.location.clone()),
            (None, Some(path)) if path.chars().any(is_separator) => Ok(path.to_owned()),
            (None, Some(name)) => Err(Error::unknown("remote", &redact_name(name), remotes.keys())),
            (None, None) if remotes.is_empty() => Err(Error::NoRemote),
            (None, None) => Err(Error::unknown("remote", ORIGIN, remotes.keys())),
        }
    }

    /// What a revision message calls `other`: its name as a remote, if it has one. Revisions get
    /// published, so it is never a location: even a URL's path can be an access token.
    pub fn get_public_name(&self, other: &Repository) -> Result<String> {
        let remote =
            self.settings()?.remotes.into_iter().find(|(_, remote)| remote.refers_to(other));
        Ok(remote.map_or_else(|| "an unnamed remote".to_owned(), |(name, _)| name))
    }

    /// Identifies its location in a root file, which may be published and so has no local path.
    pub(crate) fn hash_location(&self) -> Result<Address> {
        let location = normalize_location(&self.location())?;
        Ok(Address::compute(strip_repository_directory(&location).as_bytes()))
    }

    pub(crate) fn find_last_shared(
        &self,
        other: &Repository,
        branch: &str,
    ) -> Result<Option<RevisionId>> {
        let settings = self.settings()?;
        let mut known = settings.all_remotes().filter(|remote| remote.refers_to(other));
        Ok(known.find_map(|remote| RevisionId::from_hex(remote.shared.get(branch)?)))
    }

    /// Records that `other` has revision `id` of `branch`, which `gc` then keeps.
    pub(crate) fn record_shared(
        &self,
        other: &Repository,
        branch: &str,
        id: RevisionId,
    ) -> Result<()> {
        let location = normalize_location(&other.location())?;
        let changed = self.change_settings(|settings| {
            if !settings.all_remotes().any(|remote| remote.is_at(&location)) {
                let location = strip_repository_directory(&location).to_owned();
                settings.unnamed_remotes.push(Remote { location, ..Remote::default() });
            }
            let remotes = settings.remotes.values_mut().chain(&mut settings.unnamed_remotes);
            for remote in remotes.filter(|remote| remote.is_at(&location)) {
                remote.shared.insert(branch.to_owned(), id.to_string());
                remote.fetched.remove(branch);
            }
        });
        match changed {
            // A repository that can only be read may still be pushed from.
            Err(Error::Io { cause, .. })
                if matches!(
                    cause.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                Ok(())
            }
            changed => changed,
        }
    }
}

impl Remote {
    pub(crate) fn refers_to(&self, repository: &Repository) -> bool {
        normalize_location(&repository.location()).is_ok_and(|location| self.is_at(&location))
    }

    fn is_at(&self, location: &str) -> bool {
        strip_repository_directory(location) == strip_repository_directory(&self.location)
    }
}

/// A location may name the `.daybook` directory or the one above it.
fn strip_repository_directory(location: &str) -> &str {
    let location =
        location.trim_end_matches(is_separator).trim_end_matches(crate::REPOSITORY_DIRECTORY);
    location.trim_end_matches(is_separator)
}
