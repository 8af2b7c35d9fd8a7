//! A paginated directory listing in the format of a public S3 bucket.

use std::path::Path;
use std::{fs, io};

use crate::request::{LoggedRequest, compute_etag};

/// Like S3's, the tokens contain characters that must be escaped in a query.
const TOKEN_PREFIX: &str = "1+/=";

#[derive(Clone)]
pub(crate) struct BucketEmulation {
    pub root_path: String,
    pub page_size: usize,
}

impl BucketEmulation {
    /// Returns the listing for a request of the directory at `path`, which must be the bucket's
    /// root.
    pub fn list_page(&self, path: &Path, request: &LoggedRequest) -> io::Result<String> {
        let get_parameter = |name: &str| {
            let value = request
                .query
                .split('&')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
            Some(
                value.replace('+', " ").replace("%2F", "/").replace("%2B", "+").replace("%3D", "="),
            )
        };
        if request.path != self.root_path || get_parameter("list-type").as_deref() != Some("2") {
            return Err(io::ErrorKind::NotFound.into());
        }
        let prefix = get_parameter("prefix").unwrap_or_default();
        let start_after = match get_parameter("continuation-token") {
            Some(token) => {
                token.strip_prefix(TOKEN_PREFIX).ok_or(io::ErrorKind::InvalidInput)?.to_owned()
            }
            None => String::new(),
        };
        let directory = path.join(&prefix);
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        let mut names: Vec<String> =
            files.map(|entry| entry.file_name().display().to_string()).collect();
        names.retain(|name| *name > start_after);
        names.sort();
        let is_truncated = names.len() > self.page_size;
        names.truncate(self.page_size);

        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <ListBucketResult xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">\
             <Prefix>{prefix}</Prefix><IsTruncated>{is_truncated}</IsTruncated>"
        );
        if let Some(last) = names.last().filter(|_| is_truncated) {
            xml += &format!("<NextContinuationToken>{TOKEN_PREFIX}{last}</NextContinuationToken>");
        }
        for name in names {
            let etag = compute_etag(&fs::read(directory.join(&name))?).replace('"', "&quot;");
            xml += &format!("<Contents><Key>{prefix}{name}</Key><ETag>{etag}</ETag></Contents>");
        }
        Ok(xml + "</ListBucketResult>")
    }
}
