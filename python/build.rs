//! Sets `DAYBOOK_BUILD_ID`, which a cluster's coordinator and workers must share.

#![allow(clippy::print_stdout, reason = "Cargo reads a build script's stdout")]

#[path = "../cluster/build_id.rs"]
mod build_id;

use std::path::Path;

fn main() -> std::io::Result<()> {
    // Cargo runs a build script in its package's directory.
    let workspace = Path::new("..");
    for input in build_id::list_inputs(workspace)? {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    let build_id = build_id::compute_build_id(workspace, env!("CARGO_PKG_VERSION"))?;
    println!("cargo::rustc-env=DAYBOOK_BUILD_ID={build_id}");
    Ok(())
}
