//! The station index: a daily table's rows by key and then by day.
//!
//! It is derived data, in files of their own that the root file lists. Each is a pack with the
//! rows of consecutive timeline leaves: a *segment* for each key and period of [`PERIOD_DAYS`], a
//! *directory* tree over those, and the addresses of the leaves. A read of any revision takes from
//! it the days of the leaves that its own timeline has too, and the other days from the day trees.

mod block;
mod build;
mod coverage;
mod grouping;
mod merged_blocks;
mod publish;
mod read;
mod segments;
mod update;
mod verify;

use std::sync::Arc;

pub(crate) use self::grouping::group_by_key;
pub(crate) use self::publish::select_published_files;
pub(crate) use self::read::ScanStep;
pub(crate) use self::segments::SegmentScan;
pub use self::update::IndexOptions;
use crate::codec::INTEGER_KEY_COUNT;
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::{Location, Pack};
use crate::root::{IndexFile, PackInfo};
use crate::tree::Tree;
use crate::{Day, DayRange, Table};

/// A segment's key is the offset of a day in its period.
const PERIOD_DAYS: i64 = INTEGER_KEY_COUNT as i64;

impl IndexFile {
    /// Whether it was built from a table with the name and schema of `table`.
    fn serves(&self, table: &Table) -> bool {
        self.table == table.name() && self.schema == table.schema().id()
    }

    pub fn open_pack(&self, packs: &Packs) -> Pack {
        let (id, size, objects) = (self.id, self.size, self.object_count);
        let info = PackInfo { id, size, objects, tables: [].into(), days: None };
        Pack::new(packs.storage(), info).with_file_name(&self.file_name())
    }

    /// Returns a store of this file's objects alone, in the storage of `packs`.
    fn open(&self, packs: &Packs) -> Arc<Packs> {
        Arc::new(packs.with_only(self.open_pack(packs)))
    }

    fn get_directory_root(&self) -> Link {
        let (address, level, offset, len) = self.directory;
        Link::Stored { address, level, hint: Some(Location { pack: self.id, offset, len }) }
    }
}

/// The readers of one file's nodes.
#[derive(Debug, Clone)]
struct IndexTrees {
    directory: Tree,
    segments: Tree,
}

impl IndexTrees {
    fn new(packs: &Arc<Packs>, table: &Table) -> IndexTrees {
        let (directory, segments) = table.rows_tree().layout().transpose();
        let [directory, segments] = [directory, segments].map(|it| Tree::new(packs, it, None));
        IndexTrees { directory, segments }
    }
}

/// Splits `days` at the boundaries of the periods of a file that starts on `origin`. Gives each part
/// with its period, which is the number of that period's first day.
fn split_into_periods(origin: Day, days: DayRange) -> impl Iterator<Item = (i64, DayRange)> {
    let [origin, from, to] = [origin, days.from, days.to].map(i64::from);
    let to_day = |number| Day::from_number(number).expect("it is between two days");
    let periods =
        (from - (from - origin).rem_euclid(PERIOD_DAYS)..=to).step_by(PERIOD_DAYS as usize);
    periods.filter(move |_| from <= to).map(move |period| {
        let (from, to) = (period.max(from), (period + PERIOD_DAYS - 1).min(to));
        (period, DayRange { from: to_day(from), to: to_day(to) })
    })
}
