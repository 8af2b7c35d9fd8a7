//! Downloads NOAA's station lists for a search, and stores them in the user's cache.

use std::fs;
use std::io::{self, BufRead, Cursor, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use daybook_io::AtomicFileOptions;
use daybook_net::{ErrorKind, Http, Validators, redact};
use daybook_store::storage::CacheOptions;

use super::site::{Site, find_first, ignore_absent, is_html};
use super::transfer::{MAX_FILE_BYTES, map_concurrently};
use super::{Address, Error, Mirrors, Result};
use crate::ingest::input::remote::is_url;
use crate::noaa::catalog::{Catalog, List};
use crate::noaa::ghcn::Element;
use crate::{Input, Source};

/// How long a cached list is used without revalidation. NOAA regenerates its lists daily.
const CACHE_TTL: Duration = Duration::from_secs(24 * 60 * 60);

/// Where the station lists come from.
#[derive(Clone, Debug)]
pub struct CatalogSource {
    /// List files, and directories with lists under NOAA's names, as paths or HTTP URLs. If empty,
    /// NOAA's server is used.
    pub locations: Vec<PathBuf>,
    /// The cache directory. The default is [`CacheOptions::find_directory`].
    pub cache: Option<PathBuf>,
    /// Revalidate cached lists regardless of their age.
    pub refresh: bool,
}

impl Default for CatalogSource {
    fn default() -> Self {
        Self { locations: Vec::new(), cache: CacheOptions::find_directory(), refresh: false }
    }
}

/// Reads the lists of `archives`, and the inventory if `element` is set. If at least one station
/// list is available, the failures of other lists are returned as warnings.
pub fn load_catalog(
    source: &CatalogSource,
    archives: &[Source],
    element: Option<Element>,
) -> Result<(Catalog, Vec<String>)> {
    let is_selected = |list: &List| match list {
        List::Stations(archive) => archives.contains(archive),
        List::Countries => archives.contains(&Source::GhcnDaily),
        List::Inventory => element.is_some(),
    };
    let requested: Vec<List> = List::ALL.into_iter().filter(is_selected).collect();
    let (mut inputs, mut urls) = (Vec::new(), Vec::new());
    for location in &source.locations {
        match location.to_str().filter(|text| is_url(text)) {
            Some(url) => urls.push(url),
            None => inputs.extend(find_local_lists(location, &requested)?),
        }
    }
    let (mut warnings, mut failures) = (Vec::new(), Vec::new());
    // The user cannot fix a malformed line in a remote list.
    let skip_bad_lines = inputs.is_empty();
    if source.locations.is_empty() || !urls.is_empty() {
        let http = Http::from_env()?;
        let files = list_remote_files(&urls, &requested, &http)?;
        let fetch = |file: &RemoteList| file.fetch(source, &http);
        let mut fetched: Vec<_> =
            map_concurrently(&files, files.len(), fetch, |results| results.collect());
        fetched.sort_by_key(|(file, _)| &file.candidates);
        for (_, outcome) in fetched {
            match outcome {
                Ok(Some((input, warning))) => {
                    inputs.push(input);
                    warnings.extend(warning);
                }
                Ok(None) => {}
                Err(error) => failures.push(error),
            }
        }
    }

    let catalog = Catalog::read(inputs, element, skip_bad_lines)?;
    let bad_lines = catalog.first_bad_line.iter();
    warnings.extend(bad_lines.map(|line| format!("skipped malformed lines, such as {line}")));
    let missing_list = if !catalog.stations.iter().any(|listed| archives.contains(&listed.source)) {
        "list of such stations"
    } else if element.is_some() && catalog.inventory.elements.is_empty() {
        List::Inventory.file_name()
    } else {
        warnings.extend(failures.iter().map(|error| format!("searched without a list: {error}")));
        return Ok((catalog, warnings));
    };
    let candidates = source.locations.iter().map(|location| redact(&location.to_string_lossy()));
    let absent_error =
        Error::NoList { location: Vec::from_iter(candidates).join(" or "), what: missing_list };
    Err(failures.into_iter().next().unwrap_or(absent_error))
}

/// `location` itself if it is a file, or else the files in it that are named like `requested`.
fn find_local_lists(location: &Path, requested: &[List]) -> Result<Vec<Input>> {
    let mut inputs = Input::from_paths(&[location])?;
    if location.is_dir() {
        inputs.retain(|file| {
            List::from_file_name(&file.file_name()).is_some_and(|list| requested.contains(&list))
        });
    }
    Ok(inputs)
}

/// The requested lists at `urls`, or on NOAA's servers if `urls` is empty.
fn list_remote_files(urls: &[&str], requested: &[List], http: &Http) -> Result<Vec<RemoteList>> {
    let mirrors = Mirrors::default();
    let locate_list = |list: List, address: Option<&Address>| {
        let archive = if let List::Stations(archive) = list { archive } else { Source::GhcnDaily };
        let list_urls = |directory: Address| match list {
            List::Stations(_) => {
                let files = Site::new(archive, directory, http).locate_lists().swap_remove(0);
                files.into_iter().map(|file| file.url).collect()
            }
            _ => vec![directory.join(list.file_name())],
        };
        let candidates =
            mirrors.list_addresses(archive, address).into_iter().map(list_urls).collect();
        // A mirror may have only some archives, but NOAA is expected to have all.
        RemoteList { candidates, is_expected: address.is_none() }
    };
    if urls.is_empty() {
        return Ok(requested.iter().map(|&list| locate_list(list, None)).collect());
    }
    let mut files = Vec::new();
    for &url in urls {
        if [".csv", ".txt", ".gz", ".zip"].iter().any(|suffix| url.ends_with(suffix)) {
            files.push(RemoteList { candidates: vec![vec![url.to_owned()]], is_expected: true });
        } else {
            let address = url.parse()?;
            files.extend(requested.iter().map(|&list| locate_list(list, Some(&address))));
        }
    }
    Ok(files)
}

struct RemoteList {
    /// The candidate URLs of each mirror. Not empty.
    candidates: Vec<Vec<String>>,
    /// Whether its absence is a failure.
    is_expected: bool,
}

impl RemoteList {
    /// Returns the list, with a warning if it is an expired copy that could not be refreshed.
    fn fetch(
        &self,
        source: &CatalogSource,
        http: &Http,
    ) -> Result<Option<(Input, Option<String>)>> {
        let name = redact(&self.candidates[0][0]);
        let key = blake3::hash(name.as_bytes()).to_hex();
        let path = source.cache.as_ref().map(|directory| directory.join("lists").join(&key[..32]));
        let input = |list: CachedList| Input::stream(name.clone(), list.content);
        let mut cached = path.as_ref().and_then(|path| CachedList::load(path).ok());
        let is_unexpired =
            |list: &mut CachedList| list.validated_at.elapsed().is_ok_and(|age| age < CACHE_TTL);
        if let Some(list) = cached.take_if(|list| !source.refresh && is_unexpired(list)) {
            return Ok(Some((input(list), None)));
        }

        let failure = match self.download(http, cached.as_ref()) {
            Ok(Some(list)) => {
                // If the cache is not writable, the next search downloads the list again.
                let _ = path.map(|path| list.store(&path));
                return Ok(Some((input(list), None)));
            }
            Ok(None) if cached.is_none() && !self.is_expected => return Ok(None),
            Ok(None) => daybook_net::Error { url: name.clone(), kind: ErrorKind::Absent }.into(),
            Err(error) => error,
        };
        let Some(list) = cached else { return Err(failure) };
        let day = DateTime::<Utc>::from(list.validated_at).date_naive();
        Ok(Some((input(list), Some(format!("searched the copy of {day}: {failure}")))))
    }

    /// The current list, or `None` if no candidate URL exists.
    fn download(&self, http: &Http, cached: Option<&CachedList>) -> Result<Option<CachedList>> {
        let validators = cached.map(|list| list.validators.clone()).unwrap_or_default();
        let validated_at = SystemTime::now();
        let download_list = |url: &String| {
            let download = match ignore_absent(http.request(url).send_if_changed(&validators))? {
                None => return Ok(None),
                Some(None) => {
                    return Ok(cached.map(|list| CachedList { validated_at, ..list.clone() }));
                }
                Some(Some(download)) => download,
            };
            let validators = download.info().validators.clone();
            let bytes = download.into_vec(MAX_FILE_BYTES)?;
            // An error page or a truncated file must not replace a valid cached list.
            if is_html(&bytes) {
                return Ok(None);
            }
            let candidate = Input::stream(redact(url), Cursor::new(bytes.clone()));
            let is_complete = bytes.ends_with(b"\n");
            if Catalog::read(vec![candidate], Some(Element::PRCP), is_complete)?.is_empty() {
                let cause = "the list is empty".into();
                return Err(crate::Error::InvalidFile { file: redact(url), cause }.into());
            }
            Ok(Some(CachedList { validators, validated_at, content: Cursor::new(bytes) }))
        };
        find_first(&self.candidates, |urls| find_first(urls, download_list))
    }
}

/// A cached list. The file has one line per validator and then the list, so that one rename
/// replaces both. Its modification time is the time of the last validation.
#[derive(Clone)]
struct CachedList {
    validators: Validators,
    validated_at: SystemTime,
    content: Cursor<Vec<u8>>,
}

impl CachedList {
    fn load(path: &Path) -> io::Result<CachedList> {
        let (validated_at, mut content) =
            (fs::metadata(path)?.modified()?, Cursor::new(fs::read(path)?));
        let mut lines = (&mut content).lines();
        let mut validator = || {
            let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
            io::Result::Ok(Some(line).filter(|line| !line.is_empty()))
        };
        let validators = Validators { etag: validator()?, last_modified: validator()? };
        Ok(CachedList { validators, validated_at, content })
    }

    fn store(&self, path: &Path) -> io::Result<()> {
        let directory = path.parent().unwrap_or(path);
        fs::create_dir_all(directory)?;
        AtomicFileOptions::new(".tmp").with_private_mode().write(path, |file| {
            for validator in [&self.validators.etag, &self.validators.last_modified] {
                writeln!(file, "{}", validator.as_deref().unwrap_or_default())?;
            }
            file.write_all(&self.content.get_ref()[self.content.position() as usize..])?;
            file.sync_data()
        })
    }
}
