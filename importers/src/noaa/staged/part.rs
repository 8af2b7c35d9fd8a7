//! A task's output, and the merging of all outputs into one import.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use daybook_store::storage::Storage;
use daybook_store::{SnapshotSlice, TaskCommit};
use serde::{Deserialize, Serialize};

use super::Records;
use crate::noaa::ghcn::{Lists, write_countries};
use crate::noaa::stations::StationManifest;
use crate::noaa::writer::{Writer, WriterState};
use crate::{Options, Result, Staged, Summary};

/// The content of some inputs, except their rows. It does not depend on the repository.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ReadResult {
    pub manifest: StationManifest,
    lists: Lists,
    summary: Summary,
}

/// The days that a task has edited.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteResult {
    commit: TaskCommit,
    state: WriterState,
}

/// The records of an import that workers have written.
pub(crate) struct WorkerWrites {
    parts: Vec<WriteResult>,
    countries: BTreeMap<String, String>,
    shared: Arc<dyn Storage>,
}

impl ReadResult {
    /// The number of skipped lines.
    pub fn bad_line_count(&self) -> u64 {
        self.summary.read.bad_lines
    }

    /// Adds the result of other inputs of the same import.
    pub fn merge(&mut self, other: ReadResult) {
        self.manifest.merge(other.manifest);
        self.lists.merge(other.lists);
        self.summary.merge(other.summary);
    }

    /// Combines this result and the written days into a staged import.
    pub fn into_staged<'a>(
        self,
        parts: Vec<WriteResult>,
        shared: &Arc<dyn Storage>,
        options: &'a Options,
    ) -> Staged<'a> {
        let Lists { stations, countries } = self.lists;
        let records =
            Records::WorkerWrites(WorkerWrites { parts, countries, shared: shared.clone() });
        Staged::new(options, self.manifest.into_dictionary(stations), records, self.summary)
    }
}

impl Staged<'_> {
    /// Moves out the data that the coordinator needs for the reference tables.
    pub(crate) fn take_read_result(&mut self) -> ReadResult {
        let countries = match &mut self.records {
            Records::Daily(observations) => std::mem::take(&mut observations.countries),
            _ => BTreeMap::new(),
        };
        let stations = std::mem::take(&mut self.dictionary.metadata);
        let summary = std::mem::take(&mut self.summary);
        ReadResult {
            manifest: self.dictionary.to_manifest(),
            lists: Lists { stations, countries },
            summary,
        }
    }

    /// Writes only the daily tables, on top of `slice`, which must cover all their days.
    pub(crate) fn write_days(
        self,
        slice: &SnapshotSlice,
        shared: &Arc<dyn Storage>,
        temp_directory: &Path,
    ) -> Result<WriteResult> {
        let Staged { options, dictionary, records, .. } = self;
        let worker_transaction = slice.open(shared, temp_directory)?;
        let mut writer =
            Writer::new(worker_transaction.transaction(), &dictionary, options, Summary::default());
        records.write(&mut writer)?;
        options.reading.progress.check()?;
        let state = writer.into_state();
        Ok(WriteResult { commit: worker_transaction.finish()?, state })
    }
}

impl WorkerWrites {
    pub fn write(self, writer: &Writer) -> Result<()> {
        let commits: Vec<&TaskCommit> = self.parts.iter().map(|part| &part.commit).collect();
        writer.transaction.attach(&commits, &self.shared)?;
        self.parts.into_iter().for_each(|part| writer.merge_state(part.state));
        write_countries(writer, &self.countries)
    }
}
