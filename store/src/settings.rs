//! Local settings. They are not versioned, and are never pushed or pulled.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs};

use daybook_io::find_current_user;
use serde::{Deserialize, Deserializer, Serialize};

use crate::storage::{LocalStorage, Storage, is_url};
use crate::{Author, Day, Error, Result, RevisionId};

pub(crate) const SETTINGS_FILE: &str = "settings.json";
const LOCK_FILE: &str = "settings.lock";

/// The branch of a new repository.
pub const MAIN_BRANCH: &str = "main";

/// The local settings of a repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The branch that is read and written.
    pub branch: String,
    /// The day that `HEAD` means. With none, it follows the newest day.
    pub checked_out: Option<Day>,
    /// The author of new revisions, as `Name <email>`.
    pub author: Option<String>,
    /// Whether [`Repository::update_index`](crate::Repository::update_index) keeps a station index.
    pub index: bool,
    /// The repositories that it pulls from and pushes to, by name.
    pub remotes: BTreeMap<String, Remote>,
    /// The remotes that were pulled from or pushed to by location, without a name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unnamed_remotes: Vec<Remote>,
}

impl Default for Settings {
    fn default() -> Self {
        let branch = MAIN_BRANCH.to_owned();
        let (remotes, unnamed_remotes) = Default::default();
        Settings { branch, checked_out: None, author: None, index: true, remotes, unnamed_remotes }
    }
}

impl Settings {
    pub(crate) fn read(directory: &Path) -> Result<Settings> {
        let path = directory.join(SETTINGS_FILE);
        let settings = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Settings::default()),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        settings.map_err(Error::for_path(&path))
    }

    /// Keeps other processes from changing the settings until the result is dropped. The writers'
    /// lock would make `switch` and `config` wait for a whole import.
    pub(crate) fn lock(directory: &Path) -> Result<fs::File> {
        let path = directory.join(LOCK_FILE);
        let file = fs::File::options().create(true).append(true).open(&path);
        file.and_then(|file| file.lock().map(|()| file)).map_err(Error::for_path(&path))
    }

    pub(crate) fn write(&self, directory: &Path) -> Result<()> {
        // The next writer deletes the storage's temporary files if this process is killed.
        let write = || {
            let file = LocalStorage::new(directory).create()?;
            file.append((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
            file.sync()?;
            file.publish(SETTINGS_FILE)
        };
        write().map_err(Error::for_path(&directory.join(SETTINGS_FILE)))
    }

    /// The named remotes, and then the unnamed ones.
    pub fn all_remotes(&self) -> impl Iterator<Item = &Remote> {
        self.remotes.values().chain(&self.unnamed_remotes)
    }

    /// The revisions last pulled from or pushed to each remote.
    pub(crate) fn shared_revisions(&self) -> Vec<RevisionId> {
        let shared = self.all_remotes().flat_map(|remote| remote.shared.values());
        shared.filter_map(|id| RevisionId::from_hex(id)).collect()
    }

    /// Returns `DAYBOOK_AUTHOR`, else the `author` setting, else the current user.
    pub fn resolve_author(&self) -> Author {
        let variable = env::var("DAYBOOK_AUTHOR").ok().filter(|text| !text.trim().is_empty());
        let text = variable.or_else(|| self.author.clone()).or_else(find_current_user);
        Author::parse(text.as_deref().unwrap_or("unknown"))
    }

    /// Each `REMOTE/BRANCH`, with its revision.
    pub(crate) fn list_tracking_branches(&self) -> BTreeMap<String, RevisionId> {
        let branches = self.remotes.iter().flat_map(|(name, remote)| {
            let branches = remote.shared.keys().chain(remote.fetched.keys());
            branches.filter_map(move |it| Some((format!("{name}/{it}"), remote.find_branch(it)?)))
        });
        branches.collect()
    }

    /// Whether `id` was fetched from a remote, and has not been pulled since.
    pub(crate) fn is_fetched(&self, id: RevisionId) -> bool {
        let mut ids = self.remotes.values().flat_map(|remote| remote.fetched.values());
        ids.any(|other| RevisionId::from_hex(other) == Some(id))
    }
}

/// The name of the remote that a clone was made from.
pub const ORIGIN: &str = "origin";

/// Another repository, as the settings remember it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    /// Its path or URL, without credentials.
    #[serde(deserialize_with = "deserialize_location")]
    pub location: String,
    /// The revision last pulled or pushed of each branch. It serves as the merge base once the
    /// remote has dropped that part of its history.
    #[serde(default)]
    pub(crate) shared: BTreeMap<String, String>,
    /// The revision last fetched of each branch, unless the branch was pulled or pushed since.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) fetched: BTreeMap<String, String>,
}

/// A URL that was typed in place of a name may contain a password.
pub(crate) fn redact_name(name: &str) -> String {
    cfg_select! {
        feature = "remote" => daybook_net::redact(name),
        _ => name.split_inclusive(':').next().unwrap_or(name).to_owned(),
    }
}

/// A stored URL may have an `@` after its first slash. If it is a valid URL, that is part of its
/// path. Otherwise it ends a password, which must not be shown or written again.
fn deserialize_location<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let location = String::deserialize(deserializer)?;
    let has_credentials =
        cfg!(feature = "remote") && is_url(&location) && redact_name(&location) != location;
    Ok(if has_credentials { redact_name(&location.replace('@', "%40")) } else { location })
}

impl Remote {
    fn find_branch(&self, branch: &str) -> Option<RevisionId> {
        RevisionId::from_hex(self.fetched.get(branch).or(self.shared.get(branch))?)
    }
}
