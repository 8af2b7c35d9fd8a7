//! The removal policy: when an import may delete stored values. Local imports, downloads, imports
//! on a cluster and users' tables all follow it.
//!
//! 1. An import that has skipped a line deletes nothing, since that line may hold any stored row.
//! 2. A deletion that a truncated or partial input would also cause needs
//!    [`Options::allow_removals`]. `noaa::series_losses` detects those in NOAA's tables, and `table` in users'.
//!
//! The checks run on the edited transaction, so a rejection changes nothing.

mod table;

use std::fmt::Write;

use daybook_store::DayRange;

pub(crate) use self::table::TableLosses;
use crate::{Error, Options, Replace, Result};

/// If the input is unsorted, one in this many rows may be removed by default.
const REMOVABLE_SHARE: u64 = 20;
/// The most findings that an error lists.
const MAX_LISTED_FINDINGS: usize = 10;

/// Whether an import that has skipped `bad_line_count` lines may delete anything.
pub(crate) fn permits_deletion(bad_line_count: u64) -> bool {
    bad_line_count == 0
}

/// Whether rule 1 keeps rows that [`Options::replace`] would otherwise remove.
pub(crate) fn suspends_replace(options: &Options, bad_line_count: u64) -> bool {
    options.replace != Replace::Nothing && !permits_deletion(bad_line_count)
}

/// Describes a removal of over 5% of the rows of `scope`. `count_rows` gives their number, and may
/// stop counting at its argument.
pub(crate) fn check_share(
    removed_count: u64,
    scope: impl std::fmt::Display,
    count_rows: impl FnOnce(u64) -> Result<u64>,
) -> Result<Option<String>> {
    let limit = removed_count * REMOVABLE_SHARE;
    let stored_count = count_rows(limit)?;
    Ok((stored_count < limit).then(|| {
        format!(
            "{removed_count} of the {stored_count} rows of {scope} would be removed, which is over 5%"
        )
    }))
}

/// As in `3 rows from 2024-03-01 to 2024-03-05`.
pub(crate) fn describe_rows(row_count: u64, days: Option<DayRange>) -> String {
    let noun = if row_count == 1 { "row" } else { "rows" };
    match days {
        None => format!("{row_count} {noun}"),
        Some(DayRange { from, to }) if from == to => format!("{row_count} {noun} on {from}"),
        Some(DayRange { from, to }) => format!("{row_count} {noun} from {from} to {to}"),
    }
}

/// Fails with [`Error::Removals`] unless `findings` is empty.
pub(crate) fn reject_findings(findings: &[String]) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let mut text = String::new();
    for finding in findings.iter().take(MAX_LISTED_FINDINGS) {
        let _ = write!(text, "\n  {finding}");
    }
    if let unlisted @ 1.. = findings.len().saturating_sub(MAX_LISTED_FINDINGS) {
        let _ = write!(text, "\n  and {unlisted} more");
    }
    Err(Error::Removals(text))
}
