//! Merging tables that a side has renamed.
//!
//! Every revision of the merge first gets the merged names, so that tables can be merged by name.

use std::collections::{BTreeMap, BTreeSet};

use super::MergeBase;
use super::version::TableVersion;
use crate::correct::CorrectionTable;
use crate::read::TableIdentities;
use crate::write::move_rows;
use crate::{CORRECTIONS, Error, MergeRules, Result, Side, Snapshot, Table, Transaction};

/// A table's name on our side and on theirs. It is `None` on a side that lacks the table.
type SideNames<'a> = [Option<&'a str>; 2];

/// The merged name of each table of one revision. `None` removes the table.
type MergedNames<'a> = BTreeMap<&'a str, Option<&'a str>>;

impl Transaction {
    /// Gives the tables of this transaction their merged names, and returns `base` and `theirs`
    /// with those names. Returns `None` if no rename affects the merge.
    pub(super) fn align_table_names(
        &self,
        base: &MergeBase<Snapshot>,
        theirs: &Snapshot,
        rules: &MergeRules,
    ) -> Result<Option<(MergeBase<Snapshot>, Snapshot)>> {
        let (ancestors, sides) = (base.list_ancestors(), [self.base(), theirs]);
        if !may_depend_on_renames(&ancestors, sides, rules)? {
            return Ok(None);
        }
        let snapshots = [&sides[..], &base.list_revisions()].concat();
        let Some(identities) = TableIdentities::trace(self.packs(), &snapshots)? else {
            return Ok(None);
        };
        let identities = Vec::from_iter(identities.iter().map(|it| &**it));
        let merged_names = merge_names(&snapshots, &identities, &ancestors, rules.prefer)?;

        for (name, new_name) in order_moves(&merged_names[0]) {
            match &new_name {
                Some(new_name) => self.rename_table(&name, new_name)?,
                None => self.drop_table(&name)?,
            }
            for keyed_name in list_keyed_tables(self.base(), rules) {
                if let Some(table) = self.find_table(&keyed_name)? {
                    let moved = move_rows(&table, &name, new_name.as_deref())?;
                    self.replace_table(&keyed_name, Some(&Table::new(self.packs(), &moved)))?;
                }
            }
        }
        let apply_moves = |snapshot: &Snapshot, names: &MergedNames| {
            let keyed_names = list_keyed_tables(snapshot, rules);
            order_moves(names).iter().try_fold(snapshot.clone(), |moved, (name, new_name)| {
                moved.with_moved_table(name, new_name.as_deref(), &keyed_names)
            })
        };
        let base_names: BTreeMap<_, _> =
            snapshots.iter().map(|it| it.id()).zip(&merged_names).skip(2).collect();
        let base = base.try_map(&|snapshot: &Snapshot| {
            apply_moves(snapshot, base_names[&snapshot.id()]).map(Some)
        })?;
        Ok(base.zip(Some(apply_moves(theirs, &merged_names[1])?)))
    }
}

/// Rejects the revert of a merge that has passed a name from one table to another. The revert would
/// have one parent, and the history would show it as a change of rows and not as a rename.
pub(super) fn check_revertible(revision: &Snapshot, parent: &Snapshot) -> Result<()> {
    if revision.revision().is_none_or(|it| it.parents.len() < 2) {
        return Ok(());
    }
    let Some(identities) = TableIdentities::trace(revision.packs(), &[revision, parent])? else {
        return Ok(());
    };
    for name in identities[0].list_names() {
        if let Some(old_name) = identities[0].find_name(name, &identities[1])?
            && old_name != name
            && (revision.find_table(old_name).is_some() || parent.find_table(name).is_some())
        {
            return Err(Error::InvalidRequest(format!(
                "the merge has renamed the table {old_name} to {name}, and another table has had \
                 one of those names; revert the merged revisions one at a time, newest first"
            )));
        }
    }
    Ok(())
}

/// Whether both `sides` have changed a table of one name, or either has changed a table that is
/// keyed by table names. If not, each table is taken whole from one side, under any name.
fn may_depend_on_renames(
    ancestors: &[&Snapshot],
    sides: [&Snapshot; 2],
    rules: &MergeRules,
) -> Result<bool> {
    let snapshots = || ancestors.iter().chain(&sides);
    let names = BTreeSet::from_iter(snapshots().flat_map(|it| it.dataset().tables.keys()));
    let keyed_names = Vec::from_iter(snapshots().flat_map(|it| list_keyed_tables(it, rules)));
    for name in names.into_iter().filter(|&name| name != CORRECTIONS) {
        let has_changed = |side| is_unchanged(ancestors, side, name).map(|is_same| !is_same);
        let is_affected = match keyed_names.contains(name) {
            true => has_changed(sides[0])? || has_changed(sides[1])?,
            false => has_changed(sides[0])? && has_changed(sides[1])?,
        };
        if is_affected {
            return Ok(true);
        }
    }
    Ok(false)
}

fn list_keyed_tables(snapshot: &Snapshot, rules: &MergeRules) -> Vec<String> {
    let Some(is_keyed) = rules.is_keyed_by_table else { return Vec::new() };
    snapshot.tables().into_iter().filter(is_keyed).map(|it| it.name().to_owned()).collect()
}

/// The merged names in each of `snapshots`, which are ours, theirs and then those of the base.
fn merge_names<'a>(
    snapshots: &[&Snapshot],
    identities: &[&'a TableIdentities],
    ancestors: &[&Snapshot],
    prefer: Option<Side>,
) -> Result<Vec<MergedNames<'a>>> {
    // For each table of the base, the indexes of the revisions that have it, and its names there.
    let mut tables = BTreeMap::<SideNames, Vec<(usize, &str)>>::new();
    let mut merged_names = vec![MergedNames::new(); snapshots.len()];
    for (index, &base) in identities.iter().enumerate().skip(2) {
        for name in base.list_names() {
            let side_names =
                [base.find_name(name, identities[0])?, base.find_name(name, identities[1])?];
            tables.entry(side_names).or_default().push((index, name));
        }
    }

    let mut used_names = BTreeSet::new();
    for (side_names, base_names) in tables {
        let merged_name = match side_names {
            [None, None] => None,
            [Some(our_name), Some(their_name)] => {
                let get_time = |it: &&(usize, &str)| identities[it.0].get_naming_time(it.1);
                let latest = base_names.iter().max_by_key(get_time).expect("the base has it");
                Some(select_name(latest.1, our_name, their_name, prefer)?)
            }
            // Removing a dropped table that the other side has not changed frees its name.
            [Some(name), None] | [None, Some(name)] => {
                let has_table = |ancestor: &&Snapshot| {
                    let is_own = |index: usize| snapshots[index].id() == ancestor.id();
                    base_names.iter().any(|&(index, it)| it == name && is_own(index))
                };
                let side = snapshots[usize::from(side_names[0].is_none())];
                let is_removed =
                    ancestors.iter().all(has_table) && is_unchanged(ancestors, side, name)?;
                (!is_removed).then_some(name)
            }
        };
        if let Some(name) = merged_name.filter(|&name| !used_names.insert(name)) {
            return Err(reject_shared_name(name));
        }
        let side_names = (0..).zip(side_names).filter_map(|(index, name)| Some((index, name?)));
        for (index, name) in side_names.chain(base_names) {
            if merged_names[index].insert(name, merged_name).is_some_and(|it| it != merged_name) {
                return Err(reject_shared_name(name));
            }
        }
    }

    for (index, names) in merged_names.iter().enumerate() {
        // A table that the base lacks keeps its name.
        let mut new_names = identities[index].list_names().filter(|&it| !names.contains_key(it));
        let mut targets = BTreeSet::new();
        let shared_name = (new_names.find(|name| used_names.contains(name)))
            .or_else(|| names.values().flatten().copied().find(|&name| !targets.insert(name)));
        if let Some(name) = shared_name {
            return Err(reject_shared_name(name));
        }
    }
    Ok(merged_names)
}

fn select_name<'a>(
    base_name: &str,
    our_name: &'a str,
    their_name: &'a str,
    prefer: Option<Side>,
) -> Result<&'a str> {
    match prefer {
        _ if their_name == base_name || their_name == our_name => Ok(our_name),
        _ if our_name == base_name => Ok(their_name),
        Some(Side::Ours) => Ok(our_name),
        Some(Side::Theirs) => Ok(their_name),
        None => Err(Error::InvalidRequest(format!(
            "the table {base_name} is renamed to {our_name} on our side and to {their_name} on \
             theirs; preferring one side selects its name"
        ))),
    }
}

fn reject_shared_name(name: &str) -> Error {
    Error::InvalidRequest(format!(
        "a rename has given a table the name {name}, but another table is named {name} too; \
         give one of them another name first"
    ))
}

/// The drops and renames that result in `merged_names`, in an order in which each new name is free.
fn order_moves(merged_names: &MergedNames) -> Vec<(String, Option<String>)> {
    let (mut moves, mut deferred) = (Vec::new(), Vec::new());
    for (index, (&name, &new_name)) in merged_names.iter().enumerate() {
        match new_name {
            Some(new_name) if new_name == name => {}
            Some(new_name) if merged_names.contains_key(new_name) => {
                let temporary_name = format!("_temporary_name_in_merge_{index}");
                moves.push((name.to_owned(), Some(temporary_name.clone())));
                deferred.push((temporary_name, Some(new_name.to_owned())));
            }
            _ => moves.push((name.to_owned(), new_name.map(str::to_owned))),
        }
    }
    [moves, deferred].concat()
}

/// Whether `side` and all `ancestors` have the same rows and corrections under `name`.
fn is_unchanged(ancestors: &[&Snapshot], side: &Snapshot, name: &str) -> Result<bool> {
    let load_version = |snapshot: &Snapshot| {
        let corrections = CorrectionTable::from_snapshot(snapshot)?;
        Ok::<_, Error>(TableVersion { name, table: snapshot.find_table(name), corrections })
    };
    let version = load_version(side)?;
    for ancestor in ancestors {
        if !load_version(ancestor)?.is_equal(&version)? {
            return Ok(false);
        }
    }
    Ok(true)
}
