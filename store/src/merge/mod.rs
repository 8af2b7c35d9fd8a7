//! Three-way merges, of which a revert is one.
//!
//! Source rows and corrections are merged separately, by table, day and key, and the merged
//! corrections are then applied to the merged rows. A table or day that only one side has changed
//! is taken from that side without reading it.

mod base;
mod overrides;
mod partition;
mod renames;
mod rules;
mod version;

use std::collections::BTreeSet;

use parking_lot::Mutex;

pub(crate) use self::base::{MergeBase, VirtualBase};
use self::partition::PartitionMerge;
pub use self::rules::{MergeHook, MergeRules, Resolver, RowConflict};
use self::version::{SelectedPartitions, TableVersion};
use crate::correct::CorrectionTable;
use crate::dataset::TableState;
use crate::{CORRECTIONS, Conflict, Conflicts, Error, Result, Side, Snapshot, Table, Transaction};

impl Transaction {
    /// Undoes what one revision did to its first parent, and keeps what has happened since.
    /// If the same rows have changed again, the error is [`Error::Conflicts`].
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let (_dir, repo) = doc_example()?;
    /// let cited = repo.head()?;
    /// repo.tag("paper", cited.id().unwrap())?;
    ///
    /// let tx = repo.begin()?;
    /// let day = DayRange::period("1950-06-02")?;
    /// tx.correct("rain", &[Fix::new(day, vec!["ROOF".into()], Action::Delete)], "A hose")?;
    /// tx.commit("A hose")?;
    ///
    /// let tx = repo.begin()?;
    /// tx.revert(&repo.at("main")?, &MergeRules::default())?;
    /// assert_eq!(tx.commit("It was rain after all")?.head, repo.at("paper")?.head()?);
    #[doc = include_str!("../write/example.md")]
    /// ```
    pub fn revert(&self, revision: &Snapshot, rules: &MergeRules) -> Result<()> {
        let parent = revision.parent()?;
        renames::check_revertible(revision, &parent)?;
        self.merge_changes(revision, &parent, rules)
    }

    /// Applies what `theirs` has changed since `base`. Both must be in this repository. After an
    /// error, such as [`Error::Conflicts`], drop the transaction.
    pub fn merge_changes(
        &self,
        base: &Snapshot,
        theirs: &Snapshot,
        rules: &MergeRules,
    ) -> Result<()> {
        let rules = MergeRules { is_dropped_whole: None, ..*rules };
        self.merge_from_base(&MergeBase::Single(base.clone()), theirs, &rules)
    }

    pub(crate) fn merge_from_base(
        &self,
        base: &MergeBase<Snapshot>,
        theirs: &Snapshot,
        rules: &MergeRules,
    ) -> Result<()> {
        let renamed = self.align_table_names(base, theirs, rules)?;
        let (base, theirs) =
            renamed.as_ref().map_or((base, theirs), |(base, theirs)| (base, theirs));
        let mut names = BTreeSet::new();
        for snapshot in base.list_ancestors().into_iter().chain([theirs]) {
            let tables = Vec::from_iter(snapshot.dataset().tables.keys().cloned());
            names.extend(CorrectionTable::from_snapshot(snapshot)?.list_orphaned_names(&tables)?);
            names.extend(tables);
        }
        names.remove(CORRECTIONS);

        let conflicts = Mutex::<Conflicts>::default();
        for name in &names {
            let load_version = |snapshot: &Snapshot| {
                let table =
                    snapshot.find_table(name).map(|table| Table::new(self.packs(), table.state()));
                let corrections =
                    CorrectionTable::new(self.packs(), snapshot.find_table(CORRECTIONS))?;
                Ok(TableVersion { name, table, corrections })
            };
            let theirs = load_version(theirs)?;
            let (table, corrections) = (self.find_table(name)?, self.load_corrections()?);
            let ours = TableVersion { name, table, corrections };
            if theirs.is_equal(&ours)? {
                continue;
            }
            match base.reduce(&load_version, &TableVersion::is_equal)? {
                MergeBase::Single(base) if theirs.is_equal(&base)? => {}
                MergeBase::Single(base) if ours.is_equal(&base)? => self.take_version(&theirs)?,
                base => self.merge_table(&base, [&ours, &theirs], rules, &conflicts)?,
            }
        }
        conflicts.into_inner().into_result()
    }

    fn take_version(&self, version: &TableVersion) -> Result<()> {
        self.replace_table(version.name, version.table.as_ref())?;
        self.replace_corrections(version.name, &version.corrections)
    }

    /// Merges a table that both sides have changed.
    fn merge_table(
        &self,
        base: &MergeBase<TableVersion>,
        sides @ [ours, theirs]: [&TableVersion; 2],
        rules: &MergeRules,
        conflicts: &Mutex<Conflicts>,
    ) -> Result<()> {
        // The merged table has every side's columns, so that no value is lost.
        let (name, ancestors) = (ours.name, base.list_ancestors());
        let versions = [&sides[..], &ancestors].concat();
        let mut tables = versions.iter().flat_map(|version| &version.table);
        let Some(widest) = tables.find(|wide| versions.iter().all(|it| it.is_covered_by(wide)))
        else {
            return self.choose_table(sides, rules.prefer);
        };
        self.add_table(name, widest.cadence(), widest.schema())?;
        self.change_schema(name, widest.schema())?;

        let merged =
            Table::new(self.packs(), &TableState::empty(name, widest.cadence(), widest.schema()));
        let mut days = BTreeSet::new();
        for ancestor in ancestors {
            days.extend(ancestor.list_changed_days(theirs, &merged)?);
        }
        let select_partitions = |version: &TableVersion| {
            version.is_covered_by(&merged).then(|| version.select_partitions(&days)).transpose()
        };
        let base =
            base.try_map(&select_partitions)?.expect("the widest table covers every ancestor");
        let their_partitions = theirs.select_partitions(&days)?;
        self.revise(name, days.iter().copied(), |layers| {
            let day = layers.source.day();
            let load_layers =
                |partitions: &SelectedPartitions| partitions.load_layers(&merged, day);
            let (base, disputes) = base.compute_layers(&load_layers, rules.resolve)?;
            let mut merge = PartitionMerge::new(rules.resolve, rules.prefer.unwrap_or(Side::Ours));
            merge.merge_layers(&base, &disputes, layers, &load_layers(&their_partitions)?)?;
            if rules.prefer.is_none() {
                merge.correction_conflicts.extend(merge.source_conflicts);
                for (key, rows) in &merge.correction_conflicts {
                    conflicts.lock().add(Conflict::new(&merged, day, key, rows));
                }
            }
            Ok(())
        })?;

        if ours.table.is_none() || theirs.table.is_none() {
            self.resolve_dropped_table(sides, rules)?;
        }
        Ok(())
    }

    /// Finishes the merge of a table that one side lacks, once its rows are merged.
    fn resolve_dropped_table(
        &self,
        [ours, theirs]: [&TableVersion; 2],
        rules: &MergeRules,
    ) -> Result<()> {
        let (name, row_count) = (ours.name, self.table(ours.name)?.row_count());
        if row_count == 0 && !self.load_corrections()?.has_corrections(name)? {
            return self.replace_table(name, None);
        }
        let is_partial = ours.table.iter().chain(&theirs.table).any(|kept| {
            (1..kept.row_count()).contains(&row_count)
                && rules.is_dropped_whole.is_some_and(|is_selected| is_selected(kept))
        });
        match rules.prefer {
            _ if !is_partial => Ok(()),
            Some(Side::Ours) => self.take_version(ours),
            Some(Side::Theirs) => self.take_version(theirs),
            None => Err(Error::InvalidRequest(format!(
                "table {name} was dropped on {} side and changed on the other; \
                 preferring one side keeps or drops the whole table",
                if ours.table.is_none() { "our" } else { "their" }
            ))),
        }
    }

    /// Keeps one side's whole table, as no schema covers both.
    fn choose_table(&self, [ours, theirs]: [&TableVersion; 2], prefer: Option<Side>) -> Result<()> {
        // Rows with one key can be merged once the columns agree, so none may be dropped.
        let has_same_key = (ours.table.as_ref().zip(theirs.table.as_ref()))
            .is_some_and(|(a, b)| a.cadence() == b.cadence() && a.schema().has_key_of(b.schema()));
        let name = ours.name;
        match prefer {
            _ if has_same_key => Err(Error::ColumnConflict { table: name.to_owned() }),
            Some(Side::Ours) => Ok(()),
            Some(Side::Theirs) => self.take_version(theirs),
            None => Err(Error::InvalidRequest(format!(
                "the two sides have different tables called {name}; \
                 preferring one side keeps its whole table, and drops the other's"
            ))),
        }
    }
}
