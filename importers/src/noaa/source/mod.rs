//! The archives that can be imported. Each has a module that implements [`SourceDefinition`], a
//! variant of [`Source`], and an entry in [`REGISTRY`].

mod ghcn;
mod ghcnh;
mod isd;
mod server;

use std::ops::Range;
use std::path::Path;

use daybook_store::{Snapshot, Table};
use serde::{Deserialize, Serialize};

pub(crate) use self::ghcn::stage_ghcn_changes;
pub use self::ghcn::{GhcnScan, scan_ghcn};
pub(crate) use self::server::{ServerLayout, YearLayout};
use super::format::FileFormat;
use super::staged::{Records, Staged};
use super::stations::{StationDictionary, StationId};
use super::tables::{NoaaTable, classify_table};
use crate::ingest::csv::Layout;
use crate::ingest::input::Input;
use crate::ingest::removal;
use crate::{Cause, Options, Result, Summary};

/// An archive that can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    /// The Integrated Surface Database, of hourly reports.
    Isd,
    /// The Global Historical Climatology Network's daily values.
    GhcnDaily,
    /// Its hourly reports, which continue ISD.
    Ghcnh,
}

/// The definition of each source, in the order of [`Source::ALL`].
const REGISTRY: [&dyn SourceDefinition; Source::ALL.len()] =
    [&isd::Isd, &ghcn::GhcnDaily, &ghcnh::Ghcnh];

/// The constant properties of a source.
pub(crate) struct SourceInfo {
    pub keyword: &'static str,
    pub name: &'static str,
    /// The kind of daily table that it writes.
    pub table_kind: NoaaTable,
    /// A valid station id.
    pub example_id: &'static str,
    /// NOAA's name for the file of its station list.
    pub station_list: &'static str,
    pub server: ServerLayout,
}

/// The layout of a file of hourly reports, and its adjacent time columns, if it has them.
pub(crate) type ReportLayout = (Layout, Option<Range<usize>>);

/// Everything that imports and downloads do differently for each source.
pub(crate) trait SourceDefinition: Sync {
    fn info(&self) -> &'static SourceInfo;

    /// Parses `id` as one of its station ids.
    fn parse_station_id(&self, id: &str) -> Option<StationId> {
        StationId::ghcn(id.as_bytes())
    }

    /// Rejects a requested id that could select the wrong station.
    fn check_requested_id(&self, _id: &str) -> daybook_store::Result<()> {
        Ok(())
    }

    /// Parses `inputs`, and adds their statistics to `summary`.
    fn read(
        &self,
        inputs: &mut (dyn Iterator<Item = Input> + Send),
        options: &Options,
        temp_directory: &Path,
        summary: &mut Summary,
    ) -> Result<(StationDictionary, Records)>;

    /// The layout of a file that an update can read from its last day. `None` for other files.
    fn find_report_layout(&self, _: &[u8], _: FileFormat) -> Result<Option<ReportLayout>, Cause> {
        Ok(None)
    }
}

impl Source {
    /// Every archive, in the order of the variants.
    pub const ALL: [Source; 3] = [Source::Isd, Source::GhcnDaily, Source::Ghcnh];

    pub(crate) fn definition(self) -> &'static dyn SourceDefinition {
        REGISTRY[self as usize]
    }

    pub(crate) fn info(self) -> &'static SourceInfo {
        self.definition().info()
    }

    /// Its name in commands and in the `sources` table.
    pub fn keyword(self) -> &'static str {
        self.info().keyword
    }

    /// The archive with this [`Source::keyword`].
    pub fn from_keyword(keyword: &str) -> Option<Source> {
        Source::ALL.into_iter().find(|source| source.keyword() == keyword)
    }

    /// Parses `id` as a station id of this archive.
    pub(crate) fn parse_station_id(self, id: &str) -> Option<StationId> {
        self.definition().parse_station_id(id)
    }

    /// The daily tables of `snapshot` that this source writes.
    pub(crate) fn list_tables(self, snapshot: &Snapshot) -> Vec<Table> {
        let kind = self.info().table_kind;
        snapshot.tables().into_iter().filter(|table| classify_table(table) == Some(kind)).collect()
    }

    /// NOAA's name for it.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Parses all `inputs` without locking a repository. Records beyond [`Options::memory`] spill
    /// to anonymous files in `temp_directory`.
    pub fn read<'a>(
        self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        options: &'a Options,
        temp_directory: &Path,
    ) -> Result<Staged<'a>> {
        self.read_part(inputs, options, temp_directory)?.check_requested()
    }

    /// Like [`Source::read`], for a subset of the inputs, which may lack all requested stations.
    pub(crate) fn read_part<'a>(
        self,
        inputs: impl IntoIterator<Item = Input, IntoIter: Send>,
        options: &'a Options,
        temp_directory: &Path,
    ) -> Result<Staged<'a>> {
        let (definition, mut summary) = (self.definition(), Summary::default());
        options.stations.iter().try_for_each(|id| definition.check_requested_id(id))?;
        let (mut dictionary, records) =
            definition.read(&mut inputs.into_iter(), options, temp_directory, &mut summary)?;
        if !removal::permits_deletion(summary.read.bad_lines) {
            dictionary.forbid_deletion();
        }
        Ok(Staged::new(options, dictionary, records, summary))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registry_matches_variants_and_example_ids_parse() {
        assert_eq!(Source::ALL.map(Source::keyword), ["isd", "ghcn", "ghcnh"]);
        for source in Source::ALL {
            assert!(source.parse_station_id(source.info().example_id).is_some(), "{source:?}");
        }
    }
}
