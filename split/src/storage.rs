//! A common interface to local files and bucket objects.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use daybook_io::{AtomicFileOptions, CancellationToken, PendingFile};
use daybook_net::{Address, Bucket, Environment, Policy};
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};

use crate::{Error, Result};

const TEMP_FILE_PREFIX: &str = ".daybook-split-";

/// A temporary file that is unmodified for this long is assumed to belong to a killed process.
const TEMP_FILE_MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Accesses local paths and `s3://` and `gs://` URLs. Share one instance between threads.
pub struct SplitStorage {
    environment: Environment,
    buckets: Mutex<HashMap<Address, Bucket>>,
    cancellation: CancellationToken,
}

struct CancellableReader<R>(R, CancellationToken);

impl<R: Read> Read for CancellableReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check()?;
        self.0.read(buffer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileStat {
    pub len: u64,
    pub modified: SystemTime,
}

/// A reader over an input, decompressed if necessary.
pub(crate) struct InputStream {
    /// The first bytes of the stream; `reader` also yields them.
    pub head: Vec<u8>,
    pub reader: Box<dyn Read + Send>,
    /// The underlying file, if it is local and uncompressed. It shares its offset with `reader`, so
    /// seeking invalidates `reader`.
    pub file: Option<File>,
}

/// An unpublished output. Its temporary file is deleted on drop.
pub(crate) struct PendingOutput {
    pub name: String,
    pub temp_file: PendingFile,
}

impl SplitStorage {
    /// Uses the credentials and settings in this process's environment.
    pub fn from_env() -> Self {
        Self::new(Environment::current())
    }

    /// Uses the credentials and settings in `environment`.
    pub fn new(environment: Environment) -> Self {
        Self { environment, buckets: Mutex::default(), cancellation: CancellationToken::default() }
    }

    /// Once `token` is cancelled, tasks fail at their next read and publish no more outputs.
    pub fn with_cancellation(self, token: &CancellationToken) -> Self {
        Self { cancellation: token.clone(), ..self }
    }

    pub(crate) fn make_cancellable<R: Read>(&self, reader: R) -> impl Read + use<R> {
        CancellableReader(reader, self.cancellation.clone())
    }

    pub(crate) fn get_bucket(&self, address: &Address) -> Result<Bucket> {
        let root = Address { key: String::new(), ..address.clone() };
        let mut buckets = self.buckets.lock();
        if let Some(bucket) = buckets.get(&root) {
            return Ok(bucket.clone());
        }
        let policy = Policy::from_environment(&self.environment)?;
        let bucket = Bucket::open_with(&root, &self.environment, &policy)?;
        buckets.insert(root, bucket.clone());
        Ok(bucket)
    }

    /// Returns `None` if the file does not exist.
    pub(crate) fn stat(&self, name: &str) -> Result<Option<FileStat>> {
        self.cancellation.check().map_err(|_| Error::Cancelled)?;
        if let Some(address) = Address::parse(name) {
            let object = self.get_bucket(&address)?.stat(&address.key)?;
            return Ok(object.map(|object| FileStat { len: object.len, modified: object.modified }));
        }
        match fs::metadata(name) {
            Ok(metadata) if metadata.is_file() => {
                Ok(Some(FileStat { len: metadata.len(), modified: metadata.modified()? }))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::with_path(name)(error))
            }
            _ => Ok(None),
        }
    }

    /// Opens `name` without decompressing it.
    fn open_raw(&self, name: &str) -> Result<InputStream> {
        let raw_stream = match Address::parse(name) {
            Some(address) => InputStream::new(self.get_bucket(&address)?.get(&address.key)?, None),
            None => {
                let file = File::open(name)?;
                InputStream::new(file.try_clone()?, Some(file))
            }
        }?;
        Ok(InputStream { reader: Box::new(self.make_cancellable(raw_stream.reader)), ..raw_stream })
    }

    pub(crate) fn open(&self, name: &str) -> Result<InputStream> {
        let raw_stream = self.open_raw(name)?;
        match raw_stream.head[..] {
            [0x1f, 0x8b, 8, ..] => {
                InputStream::new(flate2::read::MultiGzDecoder::new(raw_stream.reader), None)
            }
            [b'B', b'Z', b'h', ..] => {
                InputStream::new(bzip2::read::MultiBzDecoder::new(raw_stream.reader), None)
            }
            _ => Ok(raw_stream),
        }
    }

    /// Creates the temporary file for output `name`. For a local output it is in the same
    /// directory, so that publishing is an atomic rename.
    pub(crate) fn create_output(&self, name: &str) -> Result<PendingOutput> {
        let options = AtomicFileOptions::new(TEMP_FILE_PREFIX);
        let (directory, options) = match Address::parse(name) {
            Some(_) => (std::env::temp_dir(), options.with_private_mode()),
            None => (get_parent_directory(name).to_owned(), options),
        };
        fs::create_dir_all(&directory).map_err(Error::with_path(&directory))?;
        let (_, temp_file) = options.create_in(&directory).map_err(Error::with_path(&directory))?;
        Ok(PendingOutput { name: name.to_owned(), temp_file })
    }

    /// Whether the existing file named like `output` is a shorter prefix of it.
    pub(crate) fn is_truncated_copy(&self, output: &PendingOutput) -> Result<bool> {
        let mut expected = File::open(output.temp_file.path())?;
        let expected_len = expected.metadata()?.len();
        if self.stat(&output.name)?.is_none_or(|stat| stat.len >= expected_len) {
            return Ok(false);
        }
        let mut actual = io::BufReader::new(self.open_raw(&output.name)?.reader);
        let mut expected_bytes = Vec::new();
        while let bytes @ [_, ..] = actual.fill_buf()? {
            let count = bytes.len();
            expected_bytes.clear();
            expected.by_ref().take(count as u64).read_to_end(&mut expected_bytes)?;
            if bytes != expected_bytes {
                return Ok(false);
            }
            actual.consume(count);
        }
        Ok(true)
    }

    /// Renames or uploads a completed output to its final name.
    pub(crate) fn publish(
        &self,
        PendingOutput { name, temp_file }: PendingOutput,
    ) -> Result<String> {
        self.cancellation.check().map_err(|_| Error::Cancelled)?;
        match Address::parse(&name) {
            Some(address) => {
                let mut upload = self.get_bucket(&address)?.upload(&address.key)?;
                io::copy(&mut self.make_cancellable(File::open(temp_file.path())?), &mut upload)?;
                upload.finish()?;
            }
            None => temp_file.commit(name.as_ref()).map_err(Error::with_path(&name))?,
        }
        Ok(name)
    }
}

impl InputStream {
    fn new(mut reader: impl Read + Send + 'static, file: Option<File>) -> Result<Self> {
        let mut head = Vec::new();
        if let Err(error) = reader.by_ref().take(4096).read_to_end(&mut head) {
            return Err(Error::corrupted(head.len() as u64, error.to_string()));
        }
        Ok(Self { reader: Box::new(Cursor::new(head.clone()).chain(reader)), head, file })
    }
}

/// Copies a stream to a file in `TMPDIR`, for random access.
pub(crate) fn copy_to_temp_file(reader: impl Read) -> Result<TempPath> {
    let mut temp_file = NamedTempFile::new()?;
    if let Err(error) =
        io::copy(&mut io::BufReader::with_capacity(256 << 10, reader), &mut temp_file)
    {
        return Err(Error::corrupted(temp_file.stream_position()?, error.to_string()));
    }
    Ok(temp_file.into_temp_path())
}

pub(crate) fn is_temp_file(file_name: &OsStr) -> bool {
    file_name.as_encoded_bytes().starts_with(TEMP_FILE_PREFIX.as_bytes())
}

pub(crate) fn get_parent_directory(name: &str) -> &Path {
    Path::new(name.rfind('/').map_or(".", |slash| &name[..=slash]))
}

/// Deletes temporary files older than [`TEMP_FILE_MAX_AGE`] from `directory`, ignoring errors.
pub(crate) fn remove_stale_temp_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_temp_file(&entry.file_name()) && age().is_some_and(|age| age > TEMP_FILE_MAX_AGE) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Normalizes a path: makes a local directory absolute and resolves its symlinks. The last
/// component is unchanged, and may be only a prefix of a file name.
pub(crate) fn resolve_path(name: &str) -> String {
    if Address::parse(name).is_some() {
        return name.to_owned();
    }
    let mut directory = PathBuf::new();
    let parent = get_parent_directory(name);
    for component in std::path::absolute(parent).as_deref().unwrap_or(parent).components() {
        if component == std::path::Component::ParentDir {
            directory.pop();
        } else {
            directory.push(component);
            if directory.is_symlink() {
                directory = directory.canonicalize().unwrap_or(directory);
            }
        }
    }
    let file_name = name.rsplit('/').next().unwrap_or_default();
    format!("{}/{file_name}", directory.display().to_string().trim_end_matches('/'))
}
