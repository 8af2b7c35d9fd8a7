//! Updates GHCN-Daily's years from diffs, where a chain leads from their stored version.

use super::commit::PendingBatch;
use super::{ArchiveState, Run};
use crate::download::batch::format_cache_suffix;
use crate::download::cache::CacheKey;
use crate::download::diffs::Diffs;
use crate::download::plan::Batch;
use crate::download::transfer::FULL_READ_INTERVAL;
use crate::download::version::ArchiveVersion;
use crate::download::{Error, Result};
use crate::ingest::calendar::day_to_year;
use crate::noaa::source::stage_ghcn_changes;
use crate::{Cause, Options, Replace};

/// The newest diff appears up to this many days after its version.
const MAX_DIFF_LAG_DAYS: i32 = 2;
/// A year file below this size is downloaded rather than left behind the server's version.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// The result of trying the diffs for one batch.
enum DiffOutcome {
    Applied,
    /// They are not meant for this batch.
    Skipped,
    Rejected(Cause),
}

impl Run<'_> {
    /// Applies diffs to the batches that they fit, and returns the other batches.
    pub(super) fn apply_diffs(&mut self, state: &mut ArchiveState) -> Result<Vec<Batch>> {
        let batches = &state.archive.batches;
        let Some(version) = self.is_update.then(|| state.get_site().get_version()).flatten() else {
            return Ok(batches.clone());
        };
        let (mut diffs, mut remaining, mut first_cause) = (None, Vec::new(), None);
        for batch in batches {
            self.options.reading.progress.check()?;
            let outcome = match self.apply_chain(state, batch, version, &mut diffs) {
                Err(error) if error.is_rows_lost() => DiffOutcome::Skipped,
                Err(error) if !error.is_local() => DiffOutcome::Rejected(error.to_string()),
                outcome => outcome?,
            };
            if !matches!(outcome, DiffOutcome::Applied) {
                remaining.push(batch.clone());
            }
            if let DiffOutcome::Rejected(cause) = outcome {
                first_cause.get_or_insert(cause);
            }
        }
        let diff_count = diffs.as_ref().map_or(0, Diffs::count_loaded);
        self.report.traffic.whole += diff_count;
        self.report.summary.read.files += diff_count;
        if let Some(cause) = first_cause {
            self.report.add_note(format!("used year files in place of diffs: {cause}"));
        }
        Ok(remaining)
    }

    fn apply_chain(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        version: ArchiveVersion,
        diffs: &mut Option<Diffs>,
    ) -> Result<DiffOutcome> {
        let mut pending = PendingBatch::new(self.begin_transaction()?);
        let site = state.get_site();
        let mut cache_entry =
            self.load_cache_entry(&CacheKey::new(site.source, batch.days, &site.address));
        let suffix = format_cache_suffix(batch);
        let file = cache_entry.files.iter_mut().find(|(name, _)| name.ends_with(&suffix));
        let Some((stored, file)) = file.and_then(|(_, file)| Some((file.version?, file))) else {
            return Ok(DiffOutcome::Skipped);
        };
        // A periodic full read repairs whatever the diffs have omitted.
        let is_due =
            file.last_full_read <= (self.download_options.now - FULL_READ_INTERVAL).timestamp();
        if is_due || stored > version || (stored == version && !file.follows_diffs) {
            return Ok(DiffOutcome::Skipped);
        }
        if stored.release != version.release {
            return Ok(DiffOutcome::Rejected("NOAA has published a new release".into()));
        }

        let (mut observations, mut reached) = (Vec::new(), version);
        if stored != version {
            let diffs = diffs.get_or_insert_with(|| Diffs::list(site, self.options));
            let chain = diffs.find_chain(stored.day, version.day);
            let Some((last_day, chain)) =
                chain.filter(|(last_day, _)| last_day.plus(MAX_DIFF_LAG_DAYS) >= version.day)
            else {
                let cause = format!("no chain leads from {} to {}", stored.day, version.day);
                return Ok(DiffOutcome::Rejected(cause));
            };
            if last_day < version.day || chain.is_empty() {
                // Nearly all changes are to the last two years, which therefore never wait.
                if batch.year() >= day_to_year(version.day) - 1 || file.len < SMALL_FILE_BYTES {
                    return Ok(DiffOutcome::Skipped);
                }
                reached = ArchiveVersion { day: last_day, hour: 0, ..version }.max(stored);
            }
            let validated = match diffs.collect_changes(site, &chain, batch, self.download_options)
            {
                Ok(changes) => changes.validate(&pending.transaction)?,
                Err(cause) => Err(cause),
            };
            observations = match validated {
                Ok(observations) => observations,
                Err(cause) => return Ok(DiffOutcome::Rejected(cause)),
            };
        }

        self.write_lists(state, batch, &mut pending)?;
        if !observations.is_empty() {
            // A large removal must be confirmed by the year file.
            let options = Options {
                replace: Replace::Nothing,
                allow_removals: false,
                ..batch.derive_options(self.options)
            };
            let staged =
                stage_ghcn_changes(&observations, &options, &self.repository.temp_directory())?;
            match pending.write(staged, state.archive.source, batch, true) {
                Err(crate::Error::Removals(_)) => {
                    let cause = format!("they remove over 5% of the rows of {}", batch.year());
                    return Ok(DiffOutcome::Rejected(cause));
                }
                written => written.map_err(Error::from)?,
            }
            (file.content, file.has_reliable_validators) = (None, false);
        }
        (file.version, file.follows_diffs) = (Some(reached), true);
        self.finish_batch(state, batch, pending, cache_entry)?;
        self.report.traffic.unchanged += u64::from(observations.is_empty());
        if reached != version {
            let day = reached.day;
            self.report
                .add_note(format!("older years are as of {day}, the day of NOAA's last diff"));
        }
        state.last_found = state.last_found.max(Some(batch.year()));
        Ok(DiffOutcome::Applied)
    }
}
