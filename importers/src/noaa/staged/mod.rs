//! An import between its two steps: read, and not yet written.

mod part;

use daybook_store::Transaction;

pub(crate) use self::part::{ReadResult, WorkerWrites, WriteResult};
use super::renaming::rename_stations;
use super::series_losses::Download;
use super::stations::{StationDictionary, StationId};
use super::writer::Writer;
use super::{ghcn, hourly, station_tables};
use crate::ingest::removal;
use crate::{Options, Result, Summary};

/// An import that has been read but not written.
pub struct Staged<'a> {
    pub(crate) options: &'a Options,
    pub(crate) dictionary: StationDictionary,
    pub(crate) records: Records,
    pub(crate) summary: Summary,
}

pub(crate) enum Records {
    Hourly(hourly::Collected),
    Daily(ghcn::Collected),
    WorkerWrites(WorkerWrites),
}

impl Records {
    pub fn write(self, writer: &mut Writer) -> Result<()> {
        match self {
            Records::Hourly(reports) => reports.write(writer),
            Records::Daily(observations) => observations.write(writer),
            Records::WorkerWrites(parts) => parts.write(writer),
        }
    }
}

impl<'a> Staged<'a> {
    pub(crate) fn new(
        options: &'a Options,
        dictionary: StationDictionary,
        records: Records,
        mut summary: Summary,
    ) -> Self {
        summary.stations = dictionary.stations.len();
        summary.listed_stations = dictionary.metadata.count_listed();
        summary.absent_stations.clone_from(&dictionary.absent);
        Staged { options, dictionary, records, summary }
    }

    /// Fails if stations were requested and the input has none of them.
    pub(crate) fn check_requested(self) -> Result<Self> {
        self.dictionary.check_requested(self.options).map(|()| self)
    }

    /// Writes the daily and the reference tables to `transaction`, without committing. After an
    /// error, such as [`Error::Removals`](crate::Error::Removals), drop the transaction.
    pub fn write(self, transaction: &Transaction) -> Result<Summary> {
        self.write_checked(transaction, None)
    }

    /// Like [`Staged::write`], with the removal policy's rules for a `download` if it is one.
    pub(crate) fn write_checked(
        self,
        transaction: &Transaction,
        download: Option<Download>,
    ) -> Result<Summary> {
        let Staged { options, dictionary, records, mut summary } = self;
        summary.is_replace_suspended = removal::suspends_replace(options, summary.read.bad_lines);
        // A download renames in a revision of its own.
        let needs_renaming = download.is_none()
            && (dictionary.stations.iter().map(|station| &station.id))
                .chain(dictionary.metadata.0.keys())
                .any(|id| id.has_prefix(StationId::RENAMED_PREFIX));
        // Workers have edited the base revision, so their days are attached first.
        let is_distributed = matches!(records, Records::WorkerWrites(_));
        let rename = |is_due: bool| if is_due { rename_stations(transaction) } else { Ok(0) };
        summary.renamed_stations = rename(needs_renaming && !is_distributed)?;
        let mut writer = Writer::new(transaction, &dictionary, options, summary);
        records.write(&mut writer)?;
        if !options.allow_removals {
            writer.check_removals(download)?;
        }
        station_tables::update(&writer)?;
        hourly::record_variables(&writer, options)?;
        let mut summary = writer.finish();
        summary.renamed_stations += rename(needs_renaming && is_distributed)?;
        options.reading.progress.check()?;
        Ok(Summary { overruled: transaction.overruled()?, ..summary })
    }
}
