//! Atomic file writes: write a temporary file, then rename it to its destination.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::TempPath;

/// How the temporary file of an atomic write is created.
#[derive(Debug, Clone, Copy)]
pub struct AtomicFileOptions {
    prefix: &'static str,
    suffix: &'static str,
    is_private: bool,
}

/// A temporary file that is deleted on drop, unless it is committed. It holds no file descriptor.
#[derive(Debug)]
pub struct PendingFile(TempPath);

impl AtomicFileOptions {
    /// The temporary file's name starts with `prefix`. It has the default permissions of a new file.
    pub const fn new(prefix: &'static str) -> Self {
        Self { prefix, suffix: "", is_private: false }
    }

    /// The temporary file's name ends with `suffix`.
    pub const fn with_suffix(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }

    /// On Unix, the file has mode 0600.
    pub const fn with_private_mode(self) -> Self {
        Self { is_private: true, ..self }
    }

    /// Creates a temporary file, open for reading and appending. `directory` must be on the same
    /// file system as the destination.
    pub fn create_in(&self, directory: &Path) -> io::Result<(File, PendingFile)> {
        let mut open_options = File::options();
        open_options.read(true).append(true).create_new(true);
        if self.is_private {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut open_options, 0o600);
        }
        let (file, path) = tempfile::Builder::new()
            .prefix(self.prefix)
            .suffix(self.suffix)
            .rand_bytes(12)
            .make_in(directory, |path| open_options.open(path))?
            .into_parts();
        Ok((file, PendingFile(path)))
    }

    /// Replaces `path` with the file that `write_content` writes. After an error, `path` is
    /// unchanged. For the content to survive a power loss, `write_content` must sync the file.
    pub fn write<T, E: From<io::Error>>(
        &self,
        path: &Path,
        write_content: impl FnOnce(&mut File) -> Result<T, E>,
    ) -> Result<T, E> {
        let path = std::path::absolute(path)?;
        let (mut file, pending_file) = self.create_in(path.parent().unwrap_or(&path))?;
        let output = write_content(&mut file)?;
        pending_file.commit(&path)?;
        Ok(output)
    }
}

impl PendingFile {
    /// The temporary file's path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Atomically renames the file to `destination`, replacing any file there.
    pub fn commit(self, destination: &Path) -> io::Result<()> {
        Ok(self.0.persist(destination)?)
    }
}
