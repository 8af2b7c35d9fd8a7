//! The Rust half of the benchmarks; `bench/run.py` drives it and the peers.
//!
//! [`generate`] writes the workloads: [`hourly`] generates ISD and [`daily`] GHCN-Daily, both from
//! the stochastic processes in [`random`]. [`time`] runs queries in process, and [`rewrite`] copies
//! a table with a different leaf size.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod daily;
mod generate;
mod hourly;
mod random;
mod rewrite;
mod time;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Parser;
use flate2::bufread::MultiGzDecoder;

/// The same allocator as `daybook`, so that query timings are comparable.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Seeded workloads and in-process timings for Daybook's benchmarks
#[derive(Parser)]
enum Command {
    Generate(generate::GenerateArgs),
    Time(time::TimeArgs),
    Rewrite(rewrite::RewriteArgs),
    /// Inflate a gzip file and discard the output: a lower bound on the time to import it
    Inflate {
        file: PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Generate(generate) => eprintln!("{} rows", generate.run()?),
        Command::Time(time) => {
            let time::Timings { query, printing } = time.run()?;
            println!(r#"{{"query": {query}, "printing": {printing}}}"#);
        }
        Command::Rewrite(rewrite) => rewrite.run()?,
        Command::Inflate { file } => {
            println!("{} bytes", inflate(&file).with_context(|| file.display().to_string())?);
        }
    }
    Ok(())
}

fn inflate(path: &Path) -> io::Result<usize> {
    // Small buffers would slow zlib down, and so inflate the baseline that imports are compared
    // with.
    const BUFFER_LEN: usize = 1 << 20;
    let mut decoder = MultiGzDecoder::new(BufReader::with_capacity(BUFFER_LEN, File::open(path)?));
    let (mut buffer, mut total_len) = (vec![0; BUFFER_LEN], 0);
    while let count @ 1.. = io::Read::read(&mut decoder, &mut buffer)? {
        total_len += count;
    }
    Ok(total_len)
}
