//! The fuzz targets and their seed inputs.
//!
//! An error is a valid result for any input. A panic, a hang or a huge allocation is a bug.

mod exercise;
pub mod grids;
pub mod noaa;
pub mod node;
pub mod pack;
pub mod query;
pub mod root;
mod samples;
pub mod table;

#[path = "../../store/tests/store/disk.rs"]
pub mod disk;

use std::fs;
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// Set while a Parquet file is read. The library panics on some, and the importers catch that.
static IS_READING_PARQUET: AtomicBool = AtomicBool::new(false);

/// Writes a target's seeds to its corpus, and restricts rayon to the calling thread, so that
/// execution is deterministic.
pub fn init_target(target: &str, seeds: fn() -> Vec<Vec<u8>>) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    // libFuzzer's hook aborts at any panic. Without it, only an uncaught panic aborts.
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_READING_PARQUET.load(Ordering::Relaxed) {
            abort(info);
        }
    }));
    let corpus = project_path("fuzz/corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (index, seed) in seeds().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
}

/// Returns whether `content`, which an importer is about to read, is a Parquet file.
fn detect_parquet(content: &[u8]) -> bool {
    let is_parquet = content.starts_with(b"PAR1");
    IS_READING_PARQUET.store(is_parquet, Ordering::Relaxed);
    is_parquet
}

fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

/// Returns `text`, and a variant as saved by a European spreadsheet.
fn add_resaved_variant(text: &str) -> [String; 2] {
    let separator = if text.contains("\",\"") { "\",\"" } else { "," };
    let resaved = text.replace(separator, &separator.replace(',', ";")).replace('.', ",");
    let resaved = format!("\u{feff}A title\n\n{resaved}").replace("2024-07-01T", "13/07/2024 ");
    [text.to_owned(), resaved.replace('\n', "\r\n")]
}
