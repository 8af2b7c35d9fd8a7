//! Splitting partitions into source rows and corrections, and recombining them.

use super::{CorrectionRows, Corrections};
use crate::{Changes, Counts, Partition, Result};

/// One partition, as the source's rows and the corrections that apply to them.
#[derive(Debug, Clone)]
pub(crate) struct Layers {
    pub source: Partition,
    pub corrections: Corrections,
}

impl Layers {
    /// Splits a stored partition. Without corrections, that reads nothing.
    pub fn from_stored(stored: &Partition, records: &CorrectionRows) -> Result<Layers> {
        let corrections = records.on(stored.table(), stored.day())?;
        let applied = corrections.iter().filter(|(_, correction)| !correction.is_pending);
        let source = stored.with_rows(applied.map(|(key, c)| (key, c.source.as_ref())))?;
        Ok(Layers { source, corrections })
    }

    pub fn edit_source(&mut self, changes: Changes) -> Result<Counts> {
        let counts;
        (self.source, counts) = self.source.apply_changes(changes)?;
        Ok(counts)
    }

    /// The partition to store. Each correction records the source's row as it now is.
    pub fn compose(&mut self) -> Result<Partition> {
        let Layers { source, corrections } = self;
        corrections.retain(|_, correction| !correction.overrides.is_empty());
        let mut found = source.find_rows(corrections.keys())?;
        let mut rows = Vec::new();
        for (key, correction) in corrections {
            correction.is_pending &= source.is_empty();
            if !correction.is_pending {
                correction.source = found.remove(key);
                rows.push((key, correction.corrected(source.table().schema())));
            }
        }
        source.with_rows(rows.iter().map(|(key, row)| (*key, row.as_ref())))
    }
}
