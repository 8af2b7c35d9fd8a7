//! Objects in S3 and GCS buckets.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, UpdateVersion,
};

use crate::error::format_root_cause;
use crate::runtime::wait;
use crate::transport::BucketTransport;
use crate::{
    Address, Cloud, Environment, Error, ErrorKind, Policy, Result, credentials, redact_message,
};

/// One bucket. Keys are counted from its root, with no leading slash.
#[derive(Clone)]
pub struct Bucket {
    pub(crate) store: Arc<dyn ObjectStore>,
    root: Address,
}

/// An object's metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its name in the bucket.
    pub key: String,
    /// Its length in bytes.
    pub len: u64,
    /// When it was written.
    pub modified: SystemTime,
    /// Which state of it this is. GCS leaves the generation out of listings.
    pub version: Version,
}

/// One state of an object, for [`Bucket::put_if`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// The ETag, which S3 compares.
    pub etag: Option<String>,
    /// The generation, which GCS compares.
    pub generation: Option<String>,
}

/// The direct children of a directory.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Its objects.
    pub objects: Vec<Object>,
    /// The keys of its subdirectories, without a closing slash.
    pub directories: Vec<String>,
}

impl Bucket {
    /// The bucket of `address`, with this process's settings and credentials.
    pub fn open(address: &Address) -> Result<Self> {
        let environment = Environment::current();
        Self::open_with(address, &environment, &Policy::from_environment(&environment)?)
    }

    /// The bucket of `address`. Without credentials in `environment` it is anonymous.
    pub fn open_with(
        address: &Address,
        environment: &Environment,
        policy: &Policy,
    ) -> Result<Self> {
        let root = Address { key: String::new(), ..address.clone() };
        let invalid = |cause| Error::new(&root.to_string(), ErrorKind::Invalid(cause));
        let is_allowed = |b: u8| b.is_ascii_alphanumeric() || b"-_.".contains(&b);
        if !root.bucket.starts_with(char::is_alphanumeric) || !root.bucket.bytes().all(is_allowed) {
            return Err(invalid("a bucket's name has only letters, digits, -, _ and .".into()));
        }
        credentials::check_settings(environment, root.cloud)?;
        let transport = BucketTransport::new(policy)?;
        let store = match root.cloud {
            Cloud::S3 => credentials::build_s3_store(&root.bucket, environment, policy, transport),
            Cloud::Gcs => {
                credentials::build_gcs_store(&root.bucket, environment, policy, transport)
            }
        };
        let store = store.map_err(|error| invalid(redact_message(&error.to_string())))?;
        Ok(Self { store, root })
    }

    /// The `s3://` or `gs://` address of `key`.
    pub fn url(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    /// Every object in `directory` and below it, sorted by key.
    pub fn list(&self, directory: &str) -> Result<Vec<Object>> {
        let path = self.parse_key(directory)?;
        let listing =
            async { self.store.list(Some(&path)).map_ok(Object::from).try_collect().await };
        let mut objects: Vec<Object> = self.call(directory, listing)?;
        objects.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(objects)
    }

    /// The direct children of `directory`.
    pub fn list_children(&self, directory: &str) -> Result<Listing> {
        let found = self
            .call(directory, self.store.list_with_delimiter(Some(&self.parse_key(directory)?)))?;
        Ok(Listing {
            objects: found.objects.into_iter().map(Object::from).collect(),
            directories: found.common_prefixes.into_iter().map(String::from).collect(),
        })
    }

    /// `None` if there is no such object.
    pub fn stat(&self, key: &str) -> Result<Option<Object>> {
        match self.call(key, self.store.head(&self.parse_key(key)?)) {
            Err(error) if error.is_absent() => Ok(None),
            found => Ok(Some(found?.into())),
        }
    }

    /// Streams a whole object. An interrupted transfer resumes, unless the object has changed.
    pub fn get(&self, key: &str) -> Result<ObjectReader> {
        self.open_reader(key, GetOptions::default())
    }

    /// Exactly the bytes in `range`.
    pub fn get_range(&self, key: &str, range: Range<u64>) -> Result<Vec<u8>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let len = range.end - range.start;
        let bytes =
            self.open_reader(key, GetOptions::default().with_range(Some(range)))?.into_vec(len)?;
        if (bytes.len() as u64) < len {
            return Err(Error::new(&self.url(key), ErrorKind::OutOfRange));
        }
        Ok(bytes)
    }

    /// Writes a small object, replacing any that is there.
    pub fn put(&self, key: &str, bytes: Vec<u8>) -> Result<Version> {
        self.put_with_options(key, bytes, PutOptions::default())
    }

    /// Writes a small object only if it is still at `expected`, or with `None`, only if it does not
    /// exist. Otherwise fails with [`ErrorKind::Conflict`].
    pub fn put_if(&self, key: &str, bytes: Vec<u8>, expected: Option<&Version>) -> Result<Version> {
        let mode = expected.cloned().map_or(PutMode::Create, |Version { etag, generation }| {
            PutMode::Update(UpdateVersion { e_tag: etag, version: generation })
        });
        // The object is mutable, and GCS otherwise caches a public one for an hour.
        let attributes = Attributes::from_iter([(Attribute::CacheControl, "no-cache")]);
        self.put_with_options(key, bytes, PutOptions { mode, attributes, ..PutOptions::default() })
    }

    /// Removes an object. One that is not there is no error.
    pub fn delete(&self, key: &str) -> Result<()> {
        match self.call(key, self.store.delete(&self.parse_key(key)?)) {
            Err(error) if error.is_absent() => Ok(()),
            outcome => outcome,
        }
    }

    fn put_with_options(&self, key: &str, bytes: Vec<u8>, options: PutOptions) -> Result<Version> {
        let put =
            self.call(key, self.store.put_opts(&self.parse_key(key)?, bytes.into(), options))?;
        Ok(Version { etag: put.e_tag, generation: put.version })
    }

    fn open_reader(&self, key: &str, options: GetOptions) -> Result<ObjectReader> {
        let found = self.call(key, self.store.get_opts(&self.parse_key(key)?, options))?;
        Ok(ObjectReader {
            bucket: self.clone(),
            object: found.meta.clone().into(),
            remaining: found.range.end.saturating_sub(found.range.start),
            body: found.into_stream(),
            chunk: Bytes::new(),
        })
    }

    pub(crate) fn parse_key(&self, key: &str) -> Result<Path> {
        let invalid = |cause| Error::new(&self.url(key), ErrorKind::Invalid(cause));
        Path::parse(key).map_err(|error| invalid(error.to_string()))
    }

    /// Waits for a call that concerns `key`.
    pub(crate) fn call<T>(
        &self,
        key: &str,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        use object_store::Error as Store;
        wait(call).map_err(|error| {
            let cause = redact_error_body(&format_root_cause(&error));
            let kind = match error {
                Store::NotFound { .. } if !cause.contains("NoSuchBucket") => ErrorKind::Absent,
                Store::AlreadyExists { .. } | Store::Precondition { .. } => ErrorKind::Conflict,
                Store::PermissionDenied { .. } | Store::Unauthenticated { .. } => {
                    let settings = match self.root.cloud {
                        Cloud::S3 => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                        Cloud::Gcs => "GOOGLE_APPLICATION_CREDENTIALS",
                    };
                    ErrorKind::Denied(format!("{cause}; check {settings}"))
                }
                Store::NotImplemented { .. } => ErrorKind::NotImplemented,
                _ if cause.contains("501 Not") || cause.contains("(NotImplemented)") => {
                    ErrorKind::NotImplemented
                }
                _ if cause.contains("416 Range") => ErrorKind::OutOfRange,
                _ => ErrorKind::Failed(cause),
            };
            Error::new(&self.url(key), kind)
        })
    }
}

/// Keeps the status and code of an error response, whose body may repeat the key and token.
fn redact_error_body(cause: &str) -> String {
    let Some((_, response)) = cause.split_once("status code: ") else {
        return cause.split('<').next().unwrap_or(cause).to_owned();
    };
    let (status, body) = response.split_once(':').unwrap_or((response, ""));
    match body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')) {
        Some((code, _)) => format!("the server returned {status} ({code})"),
        None => format!("the server returned {status}"),
    }
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        Self {
            key: meta.location.into(),
            len: meta.size,
            modified: meta.last_modified.into(),
            version: Version { etag: meta.e_tag, generation: meta.version },
        }
    }
}

/// The bytes of an object as they arrive.
pub struct ObjectReader {
    bucket: Bucket,
    object: Object,
    remaining: u64,
    body: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
}

impl ObjectReader {
    /// The object that these bytes belong to.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// All that is left, unless that is more than `limit` bytes.
    pub fn into_vec(mut self, limit: u64) -> Result<Vec<u8>> {
        if self.remaining + self.chunk.len() as u64 > limit {
            return Err(self.create_error(ErrorKind::TooLarge(limit)));
        }
        let mut bytes = Vec::new();
        while self.fill()? {
            bytes.extend_from_slice(&std::mem::take(&mut self.chunk));
        }
        Ok(bytes)
    }

    /// False at the end.
    fn fill(&mut self) -> Result<bool> {
        while self.chunk.is_empty() {
            match self.bucket.call(&self.object.key, self.body.try_next())? {
                None if self.remaining == 0 => return Ok(false),
                Some(chunk) if chunk.len() as u64 <= self.remaining => {
                    self.remaining -= chunk.len() as u64;
                    self.chunk = chunk;
                }
                _ => {
                    let cause = "the server sent another length than it announced";
                    return Err(self.create_error(ErrorKind::Failed(cause.into())));
                }
            }
        }
        Ok(true)
    }

    fn create_error(&self, kind: ErrorKind) -> Error {
        Error::new(&self.bucket.url(&self.object.key), kind)
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill()?;
        (&mut self.chunk).reader().read(buffer)
    }
}
