//! Checking revisions, each at the cost of what it does not share with the one before.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::verify_tree::{Checker, Walk};
use crate::commit::{DayEntry, MAX_LANES, fold_trees};
use crate::dataset::{Dataset, DatasetReader, TableState, days_tree};
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::LookupHint;
use crate::table::Digester;
use crate::tree::Tree;
use crate::{
    Address, Day, DayRange, KeyFilter, Malformed, Result, Revision, RevisionId, Snapshot, Table,
};

/// The number of consecutive revisions that a thread checks at a time.
const RUN_LEN: usize = 16;

/// What the checks that follow those of the trees need of a revision.
struct LoadedRevision {
    id: RevisionId,
    revision: Revision,
    days: Option<Link>,
}

/// The number of days on which two revisions differ, for those that were compared, in both orders.
type ChangedDayCounts = FxHashMap<[Option<RevisionId>; 2], usize>;

pub(super) struct Verifier<'a> {
    packs: Arc<Packs>,
    checker: &'a Checker,
    stops_at_first_problem: bool,
}

impl<'a> Verifier<'a> {
    pub fn new(packs: &Packs, checker: &'a Checker, stops_at_first_problem: bool) -> Self {
        Verifier { packs: Arc::new(packs.with_node_cache()), checker, stops_at_first_problem }
    }

    /// Reports the problems of `ids` to the checker. The revision `trusted` is assumed to be valid.
    pub fn verify_revisions(&self, trusted: Option<RevisionId>, ids: &[RevisionId]) -> Result<()> {
        // Each revision follows the one that it is compared with.
        let mut snapshots = vec![Snapshot::load(&self.packs, trusted)?];
        let (mut revisions, mut counts) = (Vec::new(), ChangedDayCounts::default());
        let run_count = rayon::current_num_threads();
        let mut caches =
            Vec::from_iter((0..run_count).map(|_| <(DatasetReader, Digester)>::default()));
        for batch in ids.chunks(RUN_LEN * run_count).take_while(|_| self.may_continue()) {
            snapshots.drain(..snapshots.len() - 1);
            let runs = batch.par_chunks(RUN_LEN).zip(&mut caches);
            snapshots.par_extend(runs.flat_map_iter(|(run, (reader, _))| {
                run.iter().filter_map(|&id| self.report_error(self.load_snapshot(id, reader)))
            }));
            let pairs = Vec::from_iter(snapshots.iter().zip(&snapshots[1..]));
            // Only trees that are valid are safe to compare.
            let verify_trees = |&(previous, snapshot): &(&Snapshot, &Snapshot)| {
                if self.may_continue() {
                    self.report_error(self.verify_trees(previous, snapshot, trusted.is_some()));
                }
            };
            match trusted {
                Some(_) => pairs.iter().for_each(verify_trees),
                None => pairs.par_iter().for_each(verify_trees),
            }
            let runs = pairs.par_chunks(RUN_LEN).zip(&mut caches);
            counts.par_extend(runs.flat_map_iter(|(run, (_, digester))| {
                let run = run.iter().take_while(|_| self.may_continue());
                let counts = run.filter_map(|(previous, snapshot)| {
                    let result = self.verify_digests(previous, snapshot, digester);
                    let (count, a, b) =
                        (self.report_first_error(result)?, previous.id(), snapshot.id());
                    Some([([a, b], count), ([b, a], count)])
                });
                counts.flatten()
            }));
            revisions.extend(snapshots[1..].iter().filter_map(|snapshot| {
                let (revision, days) =
                    (snapshot.revision()?.clone(), snapshot.dataset().days.clone());
                Some(LoadedRevision { id: snapshot.id()?, revision, days })
            }));
        }
        let runs = revisions.par_chunks(MAX_LANES).with_max_len(1).filter(|_| self.may_continue());
        runs.for_each(|run| _ = self.report_first_error(self.verify_heads(run)));
        let times = FxHashMap::from_iter(revisions.iter().map(|it| (it.id, it.revision.time)));
        let remaining = revisions.par_iter().filter(|_| self.checker.is_clean());
        remaining.for_each(|it| _ = self.report_error(self.verify_lineage(it, &times, &counts)));
        Ok(())
    }

    fn load_snapshot(&self, id: RevisionId, reader: &mut DatasetReader) -> Result<Snapshot> {
        let revision = Revision::load(&self.packs, id)?;
        let dataset = reader.load(&self.packs, &revision.dataset)?;
        Ok(Snapshot::new(&self.packs, Some((id, revision)), dataset))
    }

    /// Reports an error unless there is a problem already: a node that cannot be read has been
    /// reported with its days.
    fn report_first_error<T>(&self, result: Result<T>) -> Option<T> {
        if self.checker.is_clean() { self.report_error(result) } else { result.ok() }
    }

    fn may_continue(&self) -> bool {
        !self.stops_at_first_problem || self.checker.is_clean()
    }

    fn report_error<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.checker.report(None, None, error)).ok()
    }

    fn report(&self, id: RevisionId, days: Option<DayRange>, cause: &'static str) -> Result<()> {
        let at = self.packs.locate(&Address(id.0), None, &LookupHint::default())?;
        self.checker.report(None, days, self.packs.wrap_error(at, Malformed(cause)));
        Ok(())
    }

    /// The tables in scope that `snapshot` has and `other` does not have identically, each with its
    /// version in `other` if that has the same schema.
    fn list_changed_tables(
        &self,
        snapshot: &Snapshot,
        other: &Snapshot,
    ) -> Vec<(Table, Option<Table>)> {
        let describe = |state: &TableState| {
            (state.root.as_ref().map(|root| (root.address(), root.level())), state.rows, state.days)
        };
        // Both lists are sorted by name, and most of their tables share one state.
        let mut others = other.dataset().tables.values().peekable();
        let compare = |state: &Arc<TableState>| {
            if others.next_if(|old| Arc::ptr_eq(old, state)).is_some() {
                return None;
            }
            while others.next_if(|old| old.name < state.name).is_some() {}
            let old = others.next_if(|old| old.name == state.name);
            let old =
                old.filter(|old| (old.cadence, &old.schema) == (state.cadence, &state.schema));
            if old.is_some_and(|old| describe(old) == describe(state)) {
                return None;
            }
            let open = |state| Table::new(&self.packs, state);
            Some((open(state), old.map(open))).filter(|(table, _)| table.is_local())
        };
        snapshot.dataset().tables.values().filter_map(compare).collect()
    }

    /// If `is_incremental`, the trees of `previous` are valid, though the checker may not have seen
    /// them. Otherwise they are being checked too.
    fn verify_trees(
        &self,
        previous: &Snapshot,
        snapshot: &Snapshot,
        is_incremental: bool,
    ) -> Result<()> {
        let (dataset, tree) = (snapshot.dataset(), &days_tree(&self.packs));
        if let Some(root) = &dataset.days {
            let walk = Walk {
                tree,
                below: tree,
                is_by_day: true,
                days: snapshot.span(),
                schema: Address::default(),
                local_days: None,
                unverified_days: None,
            };
            self.checker.check_tree(walk, root, dataset.day_count);
        }
        for (table, old) in self.list_changed_tables(snapshot, previous) {
            let Some(root) = table.root() else { continue };
            let old = old.filter(|_| is_incremental && table.is_daily());
            let changed_days = old.map(|old| table.changed_days(&old)).transpose()?;
            let walk = Walk {
                tree: table.root_tree(),
                below: table.rows_tree(),
                is_by_day: table.is_daily(),
                days: table.span(),
                schema: table.schema().id(),
                local_days: table.is_daily().then_some(self.packs.root().scope.days),
                unverified_days: changed_days.as_deref(),
            };
            self.checker.check_tree(walk, root, table.row_count());
        }
        Ok(())
    }

    /// Returns the number of days on which the two days trees differ.
    fn verify_digests(
        &self,
        previous: &Snapshot,
        snapshot: &Snapshot,
        digester: &mut Digester,
    ) -> Result<usize> {
        let id = snapshot.id().expect("it was loaded by its id");
        let (scope, tree) = (&self.packs.root().scope, days_tree(&self.packs));
        let root = snapshot.dataset().days.as_ref();
        // The days on which the entries or the tables differ from those of `previous`.
        let mut days = self.list_changed_entries([root, previous.dataset().days.as_ref()])?;
        let changed_day_count = days.len();
        for (table, old) in self.list_changed_tables(snapshot, previous) {
            if !table.is_daily() {
                continue;
            }
            if scope.days == DayRange::ALL {
                let span = table.root().map(|root| table.timeline().span(root)).transpose()?;
                if span != table.span() {
                    self.report(id, span, "a table's span does not match its timeline")?;
                }
            }
            days.extend(table.changed_days(&old.unwrap_or_else(|| table.emptied()))?);
        }
        for (table, new) in self.list_changed_tables(previous, snapshot) {
            if table.is_daily() && new.is_none() {
                days.extend(table.changed_days(&table.emptied())?);
            }
        }

        // A digest needs all the tables.
        days.retain(|&day| scope.tables.is_none() && scope.days.contains(day));
        if !days.is_empty() {
            let days = Vec::from_iter(days);
            let digested = digester.compute_entries(&self.packs, snapshot.dataset(), &days)?;
            let entries = DayEntry::read_overlapping(&tree, root, KeyFilter::of(days.clone()))?;
            for day in days {
                if DayEntry::find(&digested, day) != DayEntry::find(&entries, day) {
                    let days = Some(DayRange::only(day));
                    self.report(id, days, "a day's digest does not match its tables")?;
                }
            }
        }
        Ok(changed_day_count)
    }

    fn verify_heads(&self, revisions: &[LoadedRevision]) -> Result<()> {
        let roots = Vec::from_iter(revisions.iter().map(|it| it.days.clone()));
        let trees = fold_trees(&days_tree(&self.packs), &roots, None)?;
        for (LoadedRevision { id, revision, .. }, tree) in revisions.iter().zip(trees) {
            if tree.head != revision.head {
                self.report(*id, None, "the head commit does not match the days' digests")?;
            }
        }
        Ok(())
    }

    /// Checks the time and the change count of a revision against its parents.
    fn verify_lineage(
        &self,
        &LoadedRevision { id, ref revision, ref days }: &LoadedRevision,
        times: &FxHashMap<RevisionId, i64>,
        counts: &ChangedDayCounts,
    ) -> Result<()> {
        let absent = &self.packs.root().absent;
        for &parent in revision.parents.iter().filter(|parent| !absent.contains(parent)) {
            let load_time = || Revision::load(&self.packs, parent).map(|parent| parent.time);
            if times.get(&parent).copied().map_or_else(load_time, Ok)? >= revision.time {
                self.report(id, None, "a revision is no later than its parent")?;
            }
        }
        let parent = revision.parents.first().copied();
        if parent.is_some_and(|parent| absent.contains(&parent)) {
            return Ok(());
        }
        let count_changed_days = || -> Result<usize> {
            let load_days =
                |id| Dataset::load_days(&self.packs, &Revision::load(&self.packs, id)?.dataset);
            let old = parent.map(load_days).transpose()?.and_then(|(days, _)| days);
            Ok(self.list_changed_entries([old.as_ref(), days.as_ref()])?.len())
        };
        let count = counts.get(&[parent, Some(id)]).copied().map_or_else(count_changed_days, Ok)?;
        if count as u64 != revision.days_changed {
            self.report(id, None, "a revision miscounts the days that it has changed")?;
        }
        Ok(())
    }

    /// The days on which two days trees differ.
    fn list_changed_entries(&self, roots: [Option<&Link>; 2]) -> Result<BTreeSet<Day>> {
        let tree = days_tree(&self.packs);
        let leaves = Tree::unshared_leaves(roots.map(|root| (&tree, root)), &KeyFilter::all())?;
        let [ours, theirs] = leaves.map(|links| -> Result<Vec<DayEntry>> {
            Ok(tree
                .load_all_shared(&links)?
                .iter()
                .flat_map(|it| DayEntry::iter_leaf(it))
                .collect())
        });
        Ok(DayEntry::list_differing_days(&ours?, &theirs?))
    }
}
