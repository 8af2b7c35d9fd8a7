//! Computes the build id, for the build script of a crate that links all task types.
//!
//! This crate's own build script cannot do it: every source change would then rebuild this crate
//! and all that depend on it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

/// Inputs outside the crates' `src` directories.
const EXTRA_INPUTS: [&str; 2] = ["Cargo.lock", "split/tables/eccodes.txt.gz"];
/// Crates that no worker links.
const EXCLUDED_CRATES: [&str; 2] = ["bench", "fuzz"];

/// Lists the files and directories under `workspace` that determine the build id.
pub fn list_inputs(workspace: &Path) -> io::Result<Vec<PathBuf>> {
    let mut inputs = Vec::from(EXTRA_INPUTS.map(|name| workspace.join(name)));
    for entry in fs::read_dir(workspace)? {
        let directory = entry?.path();
        if directory.join("Cargo.toml").is_file()
            && !EXCLUDED_CRATES.iter().any(|name| directory.ends_with(name))
        {
            inputs.push(directory.join("src"));
        }
    }
    inputs.retain(|path| path.exists());
    inputs.sort();
    Ok(inputs)
}

/// Returns `VERSION+HASH`. The hash covers the relative paths and contents of the inputs, and does
/// not depend on the location of `workspace`, file times, line endings or the compiler.
pub fn compute_build_id(workspace: &Path, version: &str) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    for input in list_inputs(workspace)? {
        for entry in WalkDir::new(input).follow_links(true).sort_by_file_name() {
            let entry = match entry {
                // Emacs's lock files are dangling symlinks.
                Err(error) if error.path().is_some_and(is_editor_file) => continue,
                entry => entry?,
            };
            if entry.file_type().is_file() && !is_editor_file(entry.path()) {
                let path = entry.path().strip_prefix(workspace).map_err(io::Error::other)?;
                let mut content = fs::read(entry.path())?;
                content.retain(|&byte| byte != b'\r');
                hasher.update(path.to_string_lossy().replace('\\', "/").as_bytes());
                hasher.update(blake3::hash(&content).as_bytes());
            }
        }
    }
    Ok(format!("{version}+{}", &hasher.finalize().to_hex()[..16]))
}

fn is_editor_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~')
}
