//! Paths and URLs, and the storage that they name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{LocalStorage, Storage};
use crate::{Error, REPOSITORY_DIRECTORY, Result};

/// Whether `location` is a URL on the network, as opposed to a directory.
pub fn is_url(location: &str) -> bool {
    let is_scheme = |text: &str| text.len() > 1 && text.bytes().all(|b| b.is_ascii_alphanumeric());
    location.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme) && scheme != "file")
}

/// `location` as it may be stored and shown: an absolute path, or a URL without a password or a
/// query. It fails if `location` has credentials that cannot be removed reliably.
pub fn normalize_location(location: &str) -> Result<String> {
    check_location(location)?;
    if is_url(location) {
        #[cfg(feature = "remote")]
        return Ok(daybook_net::redact(location));
        #[cfg(not(feature = "remote"))]
        return Err(network_disabled_error());
    }
    let path =
        local_path(location).canonicalize().or_else(|_| std::path::absolute(local_path(location)));
    let path = path.map_err(|cause| Error::Io { file: location.to_owned(), cause })?;
    Ok(path.display().to_string())
}

/// Opens the storage at a path or URL, whether or not it contains a repository.
pub fn open_storage(location: &str) -> Result<Arc<dyn Storage>> {
    check_location(location)?;
    if !is_url(location) {
        return Ok(Arc::new(LocalStorage::new(local_path(location))));
    }
    Ok(list_candidate_roots(location)?.pop().expect("the last candidate is the URL itself"))
}

/// The path itself, or the path of a `file://` URL.
pub fn local_path(location: &(impl AsRef<Path> + ?Sized)) -> &Path {
    let location = location.as_ref();
    location.to_str().and_then(|text| text.strip_prefix("file://")).map_or(location, Path::new)
}

/// The default directory for a clone of `location`: its last path segment.
pub fn get_clone_directory(location: &str) -> Result<Option<PathBuf>> {
    let path = PathBuf::from(normalize_location(location)?);
    let parent = if path.ends_with(REPOSITORY_DIRECTORY) { path.parent() } else { Some(&*path) };
    Ok(parent.and_then(Path::file_name).map(|name| name.to_string_lossy().replace(':', "-").into()))
}

/// Rejects credentials anywhere but in an unambiguous HTTP URL.
pub(crate) fn check_location(location: &str) -> Result<()> {
    cfg_select! {
        feature = "remote" => daybook_net::check_address(location).map_err(|error| {
            Error::InvalidValue { text: error.url, expected: format!("a valid location: {}", error.kind) }
        }),
        // Every URL is rejected later, by an error that does not quote it.
        _ => { _ = location; Ok(()) }
    }
}

/// The storages that may contain the root file of `url`, in order of precedence.
#[cfg(feature = "remote")]
pub(crate) fn list_candidate_roots(url: &str) -> Result<Vec<Arc<dyn Storage>>> {
    use super::network::{HttpStorage, ObjectStorage, convert_error};

    let to_io_error =
        |cause| Error::Io { file: daybook_net::redact(url), cause: convert_error(cause) };
    let list_directories = |path: &str| {
        let path = format!("{}/", path.trim_end_matches('/'));
        let is_repository_directory = path.ends_with(&format!("/{REPOSITORY_DIRECTORY}/"));
        (!is_repository_directory)
            .then(|| format!("{path}{REPOSITORY_DIRECTORY}/"))
            .into_iter()
            .chain([path])
    };
    if let Some(address) = daybook_net::Address::parse(url) {
        let bucket = daybook_net::Bucket::open(&address).map_err(to_io_error)?;
        let open_prefix = |key: String| ObjectStorage::new(&bucket, key.trim_start_matches('/'));
        return Ok(list_directories(&format!("/{}", address.key))
            .map(|k| Arc::new(open_prefix(k)) as _)
            .collect());
    }
    if !["http:", "https:"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme)) {
        let expected = "a directory, or an http://, https://, s3:// or gs:// URL";
        return Err(Error::invalid_value(&daybook_net::redact(url), expected));
    }
    let http = daybook_net::Http::from_env().map_err(to_io_error)?;
    let (path, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    Ok(list_directories(path)
        .map(|path| Arc::new(HttpStorage::new(&http, path, query)) as _)
        .collect())
}

#[cfg(not(feature = "remote"))]
pub(crate) fn list_candidate_roots(_: &str) -> Result<Vec<Arc<dyn Storage>>> {
    Err(network_disabled_error())
}

#[cfg(not(feature = "remote"))]
fn network_disabled_error() -> Error {
    Error::InvalidRequest(
        "this build has no access to the network: it lacks the feature `remote`".into(),
    )
}
