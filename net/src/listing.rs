//! The files in a directory on a web server, from its index page or from the bucket behind it.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use reqwest::Url;
use serde::Deserialize;

use crate::{Error, ErrorKind, Http, Result};

const DELIMITER: &str = "/";
const MAX_PAGE_BYTES: u64 = 64 << 20;
/// The index page and two levels above a bucket may fail before the bucket is tried.
const MAX_PROBE_OUTAGES: usize = 4;
/// At a thousand keys a page.
const MAX_BUCKET_PAGES: usize = 10_000;

/// A file in a directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// Its name within the directory.
    pub name: String,
    /// Its `ETag`, which buckets give and index pages do not.
    pub etag: Option<String>,
}

/// Lists directories of one server, and remembers how that server does it.
pub struct Lister {
    http: Http,
    protocol: OnceLock<Protocol>,
}

#[derive(Clone, Copy)]
enum Protocol {
    IndexPages,
    /// S3's protocol, with this many segments of the path leading to the bucket.
    Bucket(usize),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BucketPage {
    /// Required, so that no other XML or HTML passes for an empty listing.
    is_truncated: bool,
    next_continuation_token: Option<String>,
    #[serde(default)]
    contents: Vec<BucketEntry>,
}

#[derive(Deserialize)]
struct BucketEntry {
    #[serde(rename = "Key")]
    key: String,
    #[serde(rename = "ETag")]
    etag: Option<String>,
}

impl Lister {
    /// A lister that sends its requests through `http`.
    pub fn new(http: Http) -> Self {
        Self { http, protocol: OnceLock::new() }
    }

    /// The files in `directory` whose names satisfy `is_selected`, sorted. There is at least one: a
    /// directory that does not exist is [`ErrorKind::Absent`], and a page that lists none is an error.
    pub fn list(&self, directory: &str, is_selected: &dyn Fn(&str) -> bool) -> Result<Vec<Listed>> {
        let invalid = || Error::new(directory, ErrorKind::Invalid("not a directory URL".into()));
        let url = Url::parse(directory).ok().filter(|url| url.path().ends_with(DELIMITER));
        let url = url.ok_or_else(invalid)?;
        let mut files = match self.protocol.get() {
            Some(Protocol::IndexPages) => self.list_index_page(&url)?,
            Some(&Protocol::Bucket(depth)) => self.list_bucket(&url, depth)?,
            None => self.detect_protocol(&url, is_selected)?,
        };
        // A bucket has no directories but those that its keys imply.
        if files.is_empty() && matches!(self.protocol.get(), Some(Protocol::Bucket(_))) {
            return Err(Error::new(directory, ErrorKind::Absent));
        }
        files.retain(|file| is_selected(&file.name));
        if files.is_empty() {
            let cause = "the listing names none of the files expected there";
            return Err(Error::new(directory, ErrorKind::NoListing(cause)));
        }
        Ok(files.into_iter().collect())
    }

    /// Lists `directory` by the first protocol that works, and stores that protocol. A proxy may
    /// return 502 for a URL outside the bucket, so an error status does not end the search.
    fn detect_protocol(
        &self,
        directory: &Url,
        is_selected: &dyn Fn(&str) -> bool,
    ) -> Result<BTreeSet<Listed>> {
        let mut result = self.list_index_page(directory);
        if result.as_ref().is_ok_and(|files| files.iter().any(|file| is_selected(&file.name))) {
            self.protocol.get_or_init(|| Protocol::IndexPages);
            return result;
        }
        let mut outage_count = usize::from(result.as_ref().is_err_and(Error::is_outage));
        // The bucket may be the host, or any of the directories above this one.
        for depth in 0..directory.path().matches(DELIMITER).count() - 1 {
            let is_unreachable = matches!(result, Err(Error { kind: ErrorKind::Failed(_), .. }));
            if is_unreachable || outage_count == MAX_PROBE_OUTAGES {
                break;
            }
            match self.list_bucket(directory, depth) {
                Ok(files) => {
                    self.protocol.get_or_init(|| Protocol::Bucket(depth));
                    return Ok(files);
                }
                // The failed URL may be the bucket's, so the directory is not known to be absent.
                Err(error) if error.is_outage() => {
                    (result, outage_count) = (Err(error), outage_count + 1);
                }
                Err(_) => {}
            }
        }
        result
    }

    fn list_index_page(&self, directory: &Url) -> Result<BTreeSet<Listed>> {
        let download = self.http.request(directory.as_str()).no_cache().send()?;
        let final_url = Url::parse(&download.info().url).unwrap_or_else(|_| directory.clone());
        let page = download.into_vec(MAX_PAGE_BYTES)?;
        let child = |link: &str| {
            let target = final_url.join(link).ok()?;
            let name = target.path().strip_prefix(final_url.path())?;
            (!name.contains(DELIMITER)).then(|| Listed { name: name.to_owned(), etag: None })
        };
        Ok(extract_links(&String::from_utf8_lossy(&page)).into_iter().filter_map(child).collect())
    }

    fn list_bucket(&self, directory: &Url, depth: usize) -> Result<BTreeSet<Listed>> {
        let fail = |kind| Error::new(directory.as_str(), kind);
        let root_len =
            directory.path().split_inclusive(DELIMITER).take(depth + 1).map(str::len).sum();
        let (root, prefix) = directory.path().split_at(root_len);
        let (mut files, mut token) = (BTreeSet::new(), None::<String>);
        for _ in 0..MAX_BUCKET_PAGES {
            let mut url = directory.clone();
            url.set_path(root);
            url.query_pairs_mut()
                .extend_pairs([("list-type", "2"), ("prefix", prefix), ("delimiter", DELIMITER)])
                .extend_pairs(token.iter().map(|token| ("continuation-token", token)));
            let text =
                self.http.request(url.as_str()).no_cache().send()?.into_vec(MAX_PAGE_BYTES)?;
            let page: BucketPage = quick_xml::de::from_reader(text.as_slice())
                .map_err(|_| fail(ErrorKind::NoListing("the response is not a bucket listing")))?;
            files.extend(page.contents.into_iter().filter_map(|BucketEntry { key, etag }| {
                Some(Listed { name: key.strip_prefix(prefix)?.to_owned(), etag })
            }));
            if !page.is_truncated {
                return Ok(files);
            }
            if page.next_continuation_token.is_none() || page.next_continuation_token == token {
                break;
            }
            token = page.next_continuation_token;
        }
        Err(fail(ErrorKind::Failed(
            "the pagination of the bucket listing does not terminate".into(),
        )))
    }
}

/// The value of each `href` in a page, quoted or not.
fn extract_links(page: &str) -> Vec<&str> {
    let value = |(at, name): (usize, &str)| {
        let rest = page[at + name.len()..].trim_start_matches(['"', '\'']);
        rest.split(['"', '\'', ' ', '>']).next()
    };
    page.to_ascii_lowercase().match_indices("href=").filter_map(value).collect()
}
