//! Compare-and-swap on an object, and the check that a server implements it.

use crate::{Bucket, Error, ErrorKind, Result, Version};

impl Bucket {
    /// Fails with [`ErrorKind::NoConditionalWrites`] unless the server enforces both preconditions
    /// of [`Bucket::put_if`]. Some S3-compatible servers accept them and write regardless.
    ///
    /// It sends two requests, or three if it has to create the empty object `probe_key`. That
    /// object is never deleted, so concurrent checks do not affect each other.
    pub fn check_conditional_writes(&self, probe_key: &str) -> Result<()> {
        let unsupported =
            |cause| Error::new(&self.url(probe_key), ErrorKind::NoConditionalWrites(cause));
        let is_rejected = |expected| match self.put_if(probe_key, Vec::new(), expected) {
            Ok(_) => Ok(false),
            Err(error) if error.kind == ErrorKind::Conflict => Ok(true),
            Err(error) if error.kind == ErrorKind::NotImplemented => {
                Err(unsupported("does not implement If-Match and If-None-Match"))
            }
            Err(error) => Err(error),
        };
        // The first request succeeds legitimately if the object does not exist yet.
        if !is_rejected(None)? && !is_rejected(None)? {
            return Err(unsupported("ignores If-None-Match"));
        }
        let stale_version =
            Version { etag: Some(format!("\"{:032}\"", 0)), generation: Some("1".to_owned()) };
        if !is_rejected(Some(&stale_version))? {
            return Err(unsupported("ignores If-Match"));
        }
        Ok(())
    }

    /// Replaces a small object with `bytes` if it contains `expected`, or with `None`, if it does
    /// not exist. Otherwise fails with [`ErrorKind::Conflict`]. It is atomic only on a server that
    /// passes [`Bucket::check_conditional_writes`].
    pub fn compare_and_swap(&self, key: &str, expected: Option<&[u8]>, bytes: &[u8]) -> Result<()> {
        let fail = |kind| Err(Error::new(&self.url(key), kind));
        let expected_version = match expected.map(|old| self.compare(key, old)).transpose()? {
            Some((_, false)) => return fail(ErrorKind::Conflict),
            compared => compared.map(|(version, _)| version),
        };
        match self.put_if(key, bytes.to_vec(), expected_version.as_ref()) {
            Err(error) if error.kind == ErrorKind::Conflict => match self.compare(key, bytes)? {
                // The response was lost, and the retry conflicted with the first request.
                (_, true) => Ok(()),
                (version, _) if Some(&version) == expected_version.as_ref() => {
                    fail(ErrorKind::NoConditionalWrites("rejects If-Match with the current ETag"))
                }
                _ => Err(error),
            },
            result => result.map(drop),
        }
    }

    /// The current version of `key`, and whether its content equals `bytes`.
    fn compare(&self, key: &str, bytes: &[u8]) -> Result<(Version, bool)> {
        let reader = self.get(key)?;
        let (version, len) = (reader.object().version.clone(), reader.object().len);
        Ok((version, len == bytes.len() as u64 && reader.into_vec(len)? == bytes))
    }
}
