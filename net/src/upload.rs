//! Writing an object of up to 156 GiB.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use crate::runtime::{spawn, wait};
use crate::{Bucket, Error, ErrorKind, Result};

/// R2 requires all parts but the last to be equal.
const PART_LEN: usize = 16 << 20;
/// The limit of S3, GCS and R2.
const MAX_PART_COUNT: usize = 10_000;
const PARTS_IN_FLIGHT: usize = 2;

/// An object being written. It appears at [`finish`](Self::finish); dropped, it leaves nothing.
pub struct Upload {
    bucket: Bucket,
    path: Path,
    part: Vec<u8>,
    parts_sent: usize,
    /// Started only when the first part is full, so that a small object costs one request.
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
    has_failed: bool,
}

impl Bucket {
    /// Starts writing an object of up to 156 GiB.
    pub fn upload(&self, key: &str) -> Result<Upload> {
        Ok(Upload {
            bucket: self.clone(),
            path: self.parse_key(key)?,
            part: Vec::new(),
            parts_sent: 0,
            multipart: None,
            in_flight: VecDeque::new(),
            has_failed: false,
        })
    }
}

impl Upload {
    /// Makes the object appear, replacing any that is there.
    pub fn finish(mut self) -> Result<()> {
        if self.has_failed {
            let cause = ErrorKind::Failed("a part of the upload failed earlier".into());
            return Err(Error::new(&self.bucket.url(self.path.as_ref()), cause));
        }
        if self.multipart.is_some() && !self.part.is_empty() {
            self.send_part()?;
        }
        self.wait_for_parts(0)?;
        let key = self.path.as_ref();
        match &mut self.multipart {
            Some(multipart) => drop(self.bucket.call(key, multipart.complete())?),
            None => drop(self.bucket.put(key, std::mem::take(&mut self.part))?),
        }
        self.multipart = None;
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        if self.parts_sent == MAX_PART_COUNT {
            let cause = ErrorKind::TooLarge(MAX_PART_COUNT as u64 * PART_LEN as u64);
            return Err(Error::new(&self.bucket.url(self.path.as_ref()), cause));
        }
        self.wait_for_parts(PARTS_IN_FLIGHT - 1)?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => {
                let start = self.bucket.store.put_multipart(&self.path);
                none.insert(self.bucket.call(self.path.as_ref(), start)?)
            }
        };
        self.in_flight.push_back(spawn(multipart.put_part(std::mem::take(&mut self.part).into())));
        self.parts_sent += 1;
        Ok(())
    }

    /// Waits until at most `allowed` parts are in flight.
    fn wait_for_parts(&mut self, allowed: usize) -> Result<()> {
        while self.in_flight.len() > allowed
            && let Some(part) = self.in_flight.pop_front()
        {
            self.bucket.call(self.path.as_ref(), async { part.await? })?;
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() >= PART_LEN {
            self.send_part().inspect_err(|_| self.has_failed = true)?;
        }
        let taken = bytes.len().min(PART_LEN - self.part.len());
        self.part.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.iter().for_each(JoinHandle::abort);
        if let Some(multipart) = &mut self.multipart {
            // If this fails, the parts stay invisible until the bucket's own rules remove them.
            let _ = wait(multipart.abort());
        }
    }
}
