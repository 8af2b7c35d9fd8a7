//! The three-way merge of the overrides of one row.

use crate::correct::{OnStale, Rebased, SourceRow};
use crate::{Method, Override, Schema};

/// Keeps the overrides that neither side has dropped, and those that either side has added.
/// On a conflict, the result is the one in which `winner` prevails.
pub(super) fn merge_overrides(
    source: SourceRow,
    base: &[Override],
    [winner, loser]: [&[Override]; 2],
) -> Rebased {
    if loser == base || loser == winner || winner == base {
        let overrides = if winner == base { loser } else { winner }.to_vec();
        return Rebased { overrides, has_conflict: false };
    }

    // Drops come first, so that each side's adjustments are recomputed without the other's
    // additions.
    let is_in = |list: &[Override], entry: &Override| find_version(list, entry).is_some();
    let is_dropped =
        |entry: &Override| is_in(base, entry) && !(is_in(winner, entry) && is_in(loser, entry));
    let winning = source.remove_overrides(winner, is_dropped, loser, OnStale::Keep);
    let losing = source.remove_overrides(loser, is_dropped, winner, OnStale::Remove);
    let mut has_conflict = winning.has_conflict || losing.has_conflict;
    let (mut winning, losing) = (winning.overrides, losing.overrides);

    // A side's changes are its additions, and the shared adjustments that it has recomputed.
    let (mut winning_changes, mut losing_changes) = (Vec::new(), Vec::new());
    for entry in &mut winning {
        let Some(other) = find_version(&losing, entry) else {
            winning_changes.push(entry.clone());
            continue;
        };
        if other == entry {
            continue;
        }
        let [is_changed_by_winner, is_changed_by_loser] =
            [winner, loser].map(|side| find_version(side, entry) != find_version(base, entry));
        match (matches!(entry.method, Method::Adjusted(_)), is_changed_by_winner) {
            // Only a type change reformats a literal, which leaves its meaning as it was.
            (false, true) => {}
            (false, false) => entry.clone_from(other),
            (true, false) if is_changed_by_loser => losing_changes.push(other),
            (true, _) => {
                has_conflict |= is_changed_by_winner == is_changed_by_loser;
                winning_changes.push(entry.clone());
            }
        }
    }
    losing_changes.extend(losing.iter().filter(|entry| !is_in(&winning, entry)));
    losing_changes.sort_by_key(|entry| entry.time);

    let is_conflicting = |entry: &Override| {
        winning_changes.iter().any(|other| are_conflicting(source.schema, entry, other))
    };
    let merged = combine_overrides(&winning, &losing_changes);
    // Sides that have reached the same row by different overrides agree.
    let is_same_row = || {
        let row = source.apply_overrides(&merged);
        [&winning, &losing].iter().all(|side| source.apply_overrides(side) == row)
    };
    if !losing_changes.iter().any(|entry| is_conflicting(entry)) || is_same_row() {
        return Rebased { overrides: merged, has_conflict };
    }

    // What one revision did to the row is discarded as a whole, with the adjustments based on it.
    let (mut kept, mut discarded) = (Vec::new(), Vec::<&Override>::new());
    for group in losing_changes.chunk_by(|a, b| a.has_origin_of(b)) {
        let is_discarded = group.iter().any(|entry| {
            is_conflicting(entry) || discarded.iter().any(|it| depends_on(source.schema, entry, it))
        });
        if is_discarded { &mut discarded } else { &mut kept }.extend(group);
    }
    Rebased { overrides: combine_overrides(&winning, &kept), has_conflict: true }
}

fn find_version<'a>(list: &'a [Override], entry: &Override) -> Option<&'a Override> {
    list.iter().find(|other| other.has_id_of(entry))
}

/// `list` with `changes` added, or in place of their other versions, in order of time.
fn combine_overrides(list: &[Override], changes: &[&Override]) -> Vec<Override> {
    let mut combined = list.to_vec();
    for &change in changes {
        match combined.iter_mut().find(|entry| entry.has_id_of(change)) {
            Some(entry) => entry.clone_from(change),
            None => combined.push(change.clone()),
        }
    }
    combined.sort_by_key(|entry| entry.time);
    combined
}

/// Whether the row would depend on the order of two overrides that were made independently.
fn are_conflicting(schema: &Schema, first: &Override, second: &Override) -> bool {
    let contradicts = |entry: &Override, other: &Override| match (
        entry.action.list_writes(schema),
        other.action.list_writes(schema),
    ) {
        (Some(writes), Some(other_writes)) => writes.iter().any(|(&column, value)| {
            other_writes
                .get(&column)
                .map_or_else(|| other.reads_column(schema, column), |other| other != value)
        }),
        (writes, other_writes) => writes != other_writes,
    };
    contradicts(first, second) || contradicts(second, first)
}

/// Whether `entry` may have been computed from a value that `earlier` wrote.
fn depends_on(schema: &Schema, entry: &Override, earlier: &Override) -> bool {
    let mut columns = earlier.action.cells().into_iter().flat_map(|cells| cells.keys());
    columns.any(|&column| entry.reads_column(schema, column))
}
