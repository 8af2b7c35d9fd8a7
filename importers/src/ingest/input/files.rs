//! Serializable references to inputs, for another machine to open.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use daybook_net::Http;
use serde::{Deserialize, Serialize};

use super::remote::{create_url_input, reject_credentials};
use super::{Content, Input};
use crate::{Error, Progress, Result};

/// The files and URLs of one task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileSet {
    year: Option<i32>,
    files: Vec<File>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct File {
    name: String,
    /// An absolute path, or `None` if `name` is a URL.
    path: Option<PathBuf>,
    bytes: u64,
    is_explicit: bool,
}

impl FileSet {
    /// Groups inputs by the year in their names. Those without one, such as lists, come first.
    pub fn by_year(inputs: Vec<Input>) -> Result<Vec<FileSet>> {
        let mut years = BTreeMap::<_, Vec<File>>::new();
        for input in inputs {
            years.entry(find_year(&input.name)).or_default().push(File::new(input)?);
        }
        Ok(years.into_iter().map(|(year, files)| FileSet { year, files }).collect())
    }

    /// The year in the file names.
    pub fn year(&self) -> Option<i32> {
        self.year
    }

    /// That year, or a word for files without one.
    pub fn format_label(&self) -> String {
        self.year.map_or_else(|| "undated".to_owned(), |year| year.to_string())
    }

    /// Splits the files into sets, each of which ends once it reaches `bytes`.
    pub fn split_by_size(self, bytes: u64) -> Vec<FileSet> {
        let mut buffered = 0;
        let sets = self.files.split_inclusive(|file| {
            buffered = if buffered >= bytes { file.bytes } else { buffered + file.bytes };
            buffered >= bytes
        });
        sets.map(|files| FileSet { year: self.year, files: files.to_vec() }).collect()
    }

    /// Recreates the inputs on the machine that reads them.
    pub fn open_inputs(&self, progress: &Arc<Progress>) -> Result<Vec<Input>> {
        let urls = self.files.iter().filter(|file| file.path.is_none());
        let urls: Vec<&str> = urls.map(|file| file.name.as_str()).collect();
        let mut inputs = Vec::new();
        for File { name, path, bytes, is_explicit } in self.files.iter().cloned() {
            let Some(path) = path else { continue };
            if !path.exists() {
                let text = format!(
                    "{} does not exist on a worker; all workers must be able to read it",
                    path.display()
                );
                let cause = io::Error::new(ErrorKind::NotFound, text);
                return Err(Error::Read { file: name, cause });
            }
            inputs.push(Input {
                name,
                content: Content::File { path, bytes },
                is_explicit,
                url: None,
            });
        }
        if let Some(&first) = urls.first() {
            let to_error =
                |cause| Error::Read { file: first.into(), cause: io::Error::other(cause) };
            let http = Http::from_env().map_err(to_error)?;
            inputs.extend(urls.iter().map(|url| create_url_input(&http, url, progress)));
        }
        Ok(inputs)
    }

    /// Adds the files' sizes to the bytes read in `progress`.
    pub fn count_as_read(&self, progress: &Progress) {
        progress.reading.advance(self.files.iter().map(|file| file.bytes).sum());
    }

    pub(crate) fn first_name(&self) -> &str {
        self.files.first().map_or("", |file| &file.name)
    }

    pub(crate) fn append(&mut self, other: &mut FileSet) {
        self.files.append(&mut other.files);
    }
}

impl File {
    fn new(Input { name, content, is_explicit, url }: Input) -> Result<File> {
        match (content, url) {
            (_, Some(url)) => {
                reject_credentials(&url).map(|()| File { name, path: None, bytes: 0, is_explicit })
            }
            // Resolve symlinks here, since /dev/stdin differs between processes.
            (Content::File { path, bytes }, None) if path.is_file() => match path.canonicalize() {
                Ok(path) => Ok(File { name, path: Some(path), bytes, is_explicit }),
                Err(cause) => Err(Error::Read { file: name, cause }),
            },
            _ => {
                let cause = "workers cannot read a stream or a pipe; save it as a file".to_owned();
                Err(Error::InvalidFile { file: name, cause })
            }
        }
    }
}

/// The year that is a separate word of the file name, or else the name of the parent directory.
fn find_year(name: &str) -> Option<i32> {
    let year = |word: &str| word.parse().ok().filter(|year| (1700..2200).contains(year));
    let path = Path::new(name);
    let words = path.file_name()?.to_str()?.rsplit(|c: char| !c.is_ascii_alphanumeric());
    // GHCNh's archives have `_d2024_`.
    let words = words.map(|word| word.trim_prefix('d'));
    words
        .chain(path.parent()?.file_name().and_then(|directory| directory.to_str()))
        .find_map(|word| year(word).filter(|_| word.len() == 4))
}
