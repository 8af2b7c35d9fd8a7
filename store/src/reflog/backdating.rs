//! Reflog entries that are dated before they were recorded.
//!
//! Such an entry's operation also has the real time. Between the two times, a reader may have seen
//! the branch at its former revision, so a lookup there fails instead of giving other rows.

use crate::{Error, Kind, ReflogEntry, Result, Value};

const SEPARATOR: &str = ", recorded ";

pub(crate) fn format_time(time: i64) -> String {
    Kind::Timestamp.format(&Value::Number(time))
}

/// The operation of an entry that is backdated at the time `now`.
pub(super) fn format_operation(operation: &str, now: i64) -> String {
    format!("{operation}{SEPARATOR}{}", format_time(now))
}

impl ReflogEntry {
    /// When the branch really moved.
    fn get_recorded_time(&self) -> i64 {
        let text = self.operation.split_once(SEPARATOR).map(|(_, text)| text);
        let recorded = text.and_then(|text| Kind::Timestamp.parse(text).ok());
        recorded.map_or(self.time, |time| time.cell())
    }

    /// Fails if at `time`, which the user typed as `text`, the branch existed but did not have this
    /// entry yet. `read_first` returns the branch's first entry.
    pub(super) fn check_recorded_by(
        &self,
        time: i64,
        text: &str,
        read_first: impl FnOnce() -> Result<ReflogEntry>,
    ) -> Result<()> {
        let recorded_time = self.get_recorded_time();
        if time < recorded_time && read_first()?.get_recorded_time() <= time {
            return Err(Error::InvalidRequest(format!(
                "{text} is ambiguous: revision {} is dated before it, but was added after it, at \
                 {}; name a revision by its id",
                self.revision.short(),
                format_time(recorded_time)
            )));
        }
        Ok(())
    }
}
