//! The `rewrite` command, for comparing leaf sizes.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use daybook_store::{Cadence, Changes, DayRange, KeyFilter, Partition, Repository, Schema};

/// Copy one daily table into a new repository, with a different leaf size
#[derive(Args)]
pub struct RewriteArgs {
    source: PathBuf,
    target: PathBuf,
    table: String,
    /// The mean number of rows in a leaf
    #[arg(long)]
    leaf_size: usize,
}

impl RewriteArgs {
    pub fn run(&self) -> Result<()> {
        let table = Repository::open(&self.source)?.head()?.table(&self.table)?;
        let source_schema = table.schema();
        let schema =
            Schema::new(source_schema.columns().to_vec(), source_schema.key_len(), self.leaf_size)?;
        let days: Vec<_> =
            table.partitions(DayRange::ALL)?.iter().filter_map(Partition::day).collect();

        let transaction = Repository::init(&self.target)?.begin()?;
        transaction.ensure_table(&self.table, Cadence::Daily, &schema)?;
        // Each call trains one compression context, so one call per year matches an import's
        // packing.
        for year in days.chunk_by(|a, b| a.ymd().0 == b.ymd().0) {
            transaction.edit_days(&self.table, year, |day, _| {
                table.on(day)?.rows(&KeyFilter::all()).map(Changes::upsert)
            })?;
        }
        transaction.commit(&format!("Rewrite with {} rows a leaf", self.leaf_size))?;
        Ok(())
    }
}
