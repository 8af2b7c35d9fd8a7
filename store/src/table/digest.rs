//! The digest of a day: the hash of the name, schema and root of each table with rows on it.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::bytes::Put;
use crate::commit::DayEntry;
use crate::dataset::{Dataset, TableState};
use crate::objects::Packs;
use crate::{Address, Day, DayRange, KeyFilter, Result, Table};

const TAG: u8 = b'T';
/// The number of days per task.
const DAYS_PER_TASK: usize = 1024;

/// Computes entries of the days tree. For the same days of another revision, it reads only the
/// timelines of the tables that have changed.
#[derive(Default)]
pub(crate) struct Digester {
    days: Vec<Day>,
    tables: FxHashMap<String, TableRoots>,
}

/// What one table adds to the digests of some days.
struct TableRoots {
    state: Arc<TableState>,
    /// Its name and schema id, as they are hashed.
    header: Vec<u8>,
    /// The address and row count of each day.
    roots: Vec<Option<(Address, u64)>>,
}

impl Digester {
    /// The entries of `days`, which must ascend, from the timelines. A day without rows has none.
    pub fn compute_entries(
        &mut self,
        packs: &Arc<Packs>,
        dataset: &Dataset,
        days: &[Day],
    ) -> Result<Vec<DayEntry>> {
        let (Some(&from), Some(&to)) = (days.first(), days.last()) else { return Ok(Vec::new()) };
        if days.len() > DAYS_PER_TASK {
            let compute = |days| Digester::default().compute_entries(packs, dataset, days);
            let entries = days.par_chunks(DAYS_PER_TASK).map(compute);
            return Ok(entries.collect::<Result<Vec<_>>>()?.concat());
        }
        if self.days != days {
            *self = Digester { days: days.to_vec(), tables: FxHashMap::default() };
        }
        let states = dataset.tables.values().filter(|state| {
            state.days.is_some_and(|span| !span.intersect(DayRange { from, to }).is_empty())
        });
        let filter = KeyFilter::of(days.iter().copied());
        for state in states.clone() {
            if self.tables.get(&state.name).is_none_or(|known| !Arc::ptr_eq(&known.state, state)) {
                let roots = TableRoots::read(&Table::new(packs, state), days, &filter)?;
                self.tables.insert(state.name.clone(), roots);
            }
        }
        let tables = Vec::from_iter(states.map(|state| &self.tables[&state.name]));
        let mut message = vec![TAG];
        let compute_entry = |(index, &day): (usize, &Day)| {
            message.truncate(1);
            let mut rows = 0_u64;
            for table in &tables {
                let Some((root, row_count)) = &table.roots[index] else { continue };
                message.extend_from_slice(&table.header);
                message.extend_from_slice(&root.0);
                rows = rows.saturating_add(*row_count);
            }
            (rows > 0).then(|| DayEntry { day, rows, digest: blake3::hash(&message).into() })
        };
        Ok(days.iter().enumerate().filter_map(compute_entry).collect())
    }
}

impl TableRoots {
    /// `filter` selects `days`.
    fn read(table: &Table, days: &[Day], filter: &KeyFilter) -> Result<TableRoots> {
        let (mut header, mut roots) = (Vec::new(), vec![None; days.len()]);
        header.put_count(table.name().len());
        header.extend_from_slice(table.name().as_bytes());
        header.extend_from_slice(&table.schema().id().0);
        for (day, tree) in table.subtrees(filter)? {
            if let Ok(index) = days.binary_search(&day) {
                roots[index] = Some((tree.link.address(), tree.rows()));
            }
        }
        Ok(TableRoots { state: table.state().clone(), header, roots })
    }
}
