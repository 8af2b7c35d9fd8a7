//! Addresses of objects in buckets.

use std::fmt;

/// An object storage service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cloud {
    /// Amazon S3, or a server that speaks its protocol: `s3://`.
    S3,
    /// Google Cloud Storage: `gs://`.
    Gcs,
}

/// `s3://bucket/key` or `gs://bucket/key`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The service that hosts the bucket.
    pub cloud: Cloud,
    /// The bucket's name.
    pub bucket: String,
    /// All that follows the bucket's name and its slash, as typed: nothing is percent-decoded.
    pub key: String,
}

impl Address {
    /// `None` if `text` has neither scheme, as a local path has not.
    pub fn parse(text: &str) -> Option<Self> {
        let (cloud, rest) = match text.split_once("://")? {
            ("s3", rest) => (Cloud::S3, rest),
            ("gs", rest) => (Cloud::Gcs, rest),
            _ => return None,
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self { cloud, bucket: bucket.to_owned(), key: key.to_owned() })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match self.cloud {
            Cloud::S3 => "s3",
            Cloud::Gcs => "gs",
        };
        write!(f, "{scheme}://{}/{}", self.bucket, self.key)
    }
}
