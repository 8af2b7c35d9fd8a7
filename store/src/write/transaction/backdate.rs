//! Revisions that are dated to when their rows became known.

use chrono::Utc;

use super::Transaction;
use crate::reflog::format_time;
use crate::{Error, Result};

impl Transaction {
    /// Dates the revision and its reflog entry to `time`, which must be after the branch's last
    /// move, so that no entry changes, and not in the future.
    pub(super) fn backdate(mut self, time: i64) -> Result<Transaction> {
        let reflog = self.writer.root.reflogs.get(&self.branch);
        let last_move = reflog.and_then(|reflog| reflog.recent.last()).map(|entry| entry.time);
        let last_time = last_move.max(self.base.revision().map(|revision| revision.time));
        let problem = if let Some(last_time) = last_time.filter(|&last_time| time <= last_time) {
            format!(
                "is not after the last revision of {}, at {}",
                self.branch,
                format_time(last_time)
            )
        } else if time > Utc::now().timestamp_micros() {
            "is in the future".to_owned()
        } else if self.restoration.is_some() {
            "cannot be set while the branch has lost rows".to_owned()
        } else {
            (self.time, self.is_time_fixed) = (time, true.into());
            self.writer.cause.is_backdated = true;
            return Ok(self);
        };
        Err(Error::InvalidRequest(format!("the revision time {} {problem}", format_time(time))))
    }
}
