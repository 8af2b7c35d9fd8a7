//! Restoring the files that contain older reflog entries.

use super::files::quarantine_name;
use super::inventory::find_corrupted_segments;
use super::plan::Plan;
use crate::error::ignore_corruption;
use crate::root::{LOST, Reflog, SEGMENT_LEN};
use crate::{ReflogEntry, Repository, Result};

impl Plan<'_> {
    /// Fetches each corrupted segment from `remote`, or else marks its period as unknown.
    pub(super) fn repair_reflogs(&mut self, remote: Option<&Repository>) -> Result<()> {
        let (storage, mut lost) = (self.job.storage, Vec::new());
        for segment in find_corrupted_segments(&self.root, &**storage)? {
            let name = segment.file_name();
            if self.inventory.sizes.contains_key(&name) {
                self.report.quarantined_files.push(quarantine_name(storage, &name)?);
            }
            self.report.corrupted_files.push(name);
            let copy = remote.map(|remote| segment.copy(&**remote.packs().storage(), &**storage));
            if copy.map(ignore_corruption).transpose()?.flatten().is_none() {
                lost.push(segment);
            }
        }
        for (name, reflog) in &mut self.root.reflogs {
            if !reflog.segments.iter().any(|segment| lost.contains(segment)) {
                continue;
            }
            let (mut entries, mut inherited_count) = (Vec::new(), reflog.inherited_count);
            for segment in &reflog.segments {
                if lost.contains(segment) {
                    let inherited = inherited_count.saturating_sub(entries.len() as u64);
                    inherited_count -= inherited.min(SEGMENT_LEN as u64).saturating_sub(1);
                    let revision = entries.last().unwrap_or(&reflog.recent[0]).revision;
                    let operation = LOST.to_owned();
                    entries.push(ReflogEntry { time: segment.first_time, revision, operation });
                } else {
                    entries.extend(segment.read(&**storage)?);
                }
            }
            entries.extend_from_slice(&reflog.recent);
            *reflog =
                Reflog { inherited_count, ..Reflog::from_entries(&entries, &**storage, &[])? };
            self.report.incomplete_reflogs.push(name.clone());
        }
        Ok(())
    }
}
