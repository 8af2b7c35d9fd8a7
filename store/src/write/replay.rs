//! From changed partitions to a new dataset: timelines, then digests, then the days tree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::commit::DayEntry;
use crate::dataset::{Dataset, TableState, days_tree};
use crate::node::{Node, Subtree};
use crate::objects::Packs;
use crate::table::Digester;
use crate::{ColumnVector, Counts, Day, DayRange, KeyFilter, Result, Rows, Snapshot};

/// What a change did to the chain of commits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Replay {
    /// The numbers of added, changed and removed days.
    pub days: Counts,
    /// The earliest of them. Commits before it keep their ids.
    pub first_day: Option<Day>,
    /// The commits that existed before and have new ids now, the changed days included.
    pub replayed: u64,
}

impl Replay {
    /// The number of days added, changed or removed.
    pub fn days_changed(&self) -> u64 {
        self.days.added + self.days.changed + self.days.removed
    }
}

/// `base` with other tables, of which only the `touched` days can differ.
pub(super) fn replay(
    packs: &Arc<Packs>,
    base: &Dataset,
    tables: BTreeMap<String, Arc<TableState>>,
    touched: &BTreeSet<Day>,
) -> Result<(Snapshot, Replay)> {
    let mut dataset = Dataset { days: base.days.clone(), day_count: base.day_count, tables };
    let touched: Vec<Day> = touched.iter().copied().collect();
    let entries = Digester::default().compute_entries(packs, &dataset, &touched)?;
    let removals =
        Rows::new(vec![ColumnVector::numbers(touched.iter().map(|&day| day.into()).collect())]);
    let tree = days_tree(packs);
    let (root, days) =
        tree.edit(base.days.as_ref(), Node::leaf(DayEntry::to_rows(&entries)), &removals)?;

    if days.is_empty() {
        return Ok((Snapshot::new(packs, None, dataset), Replay::default()));
    }
    dataset.day_count = root.as_ref().map_or(0, Subtree::rows);
    dataset.days = root.map(|root| root.link);

    // An edited day may be unchanged overall, so compare the entries to find the first change.
    let before = DayEntry::read_overlapping(
        &tree,
        base.days.as_ref(),
        KeyFilter::of(touched.iter().copied()),
    )?;
    let differs = |&day: &Day| DayEntry::find(&before, day) != DayEntry::find(&entries, day);
    let first_day = touched.iter().copied().find(differs);

    let snapshot = Snapshot::new(packs, None, dataset);
    let since =
        snapshot.commits(DayRange { from: first_day.unwrap_or(Day::MAX), to: Day::MAX })?.len();
    let replayed = (since as u64).saturating_sub(days.added);
    Ok((snapshot, Replay { days, first_day, replayed }))
}
