//! Table renames. They are not recorded, but inferred: a revision renames a table if it removes
//! that table, and adds one with the same schema and rows.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::dataset::{Dataset, DatasetReader, TableState};
use crate::node::Link;
use crate::objects::Packs;
use crate::{Ancestry, CORRECTIONS, Error, Result, Revision, RevisionId, Snapshot, Table};

/// The first stored revision that has a table, and its name there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    revision: RevisionId,
    name: String,
    /// Whether the table may come from a parent revision that is not stored.
    has_absent_parent: bool,
}

#[derive(Clone)]
struct Identity {
    /// There are several if a merge has joined tables that both sides created.
    origins: BTreeSet<Origin>,
    /// The time of the revision that gave the table its name.
    named_at: i64,
    /// A dropped table keeps its identity, which a later table of the same name continues.
    is_dropped: bool,
}

/// The identities of the tables of one revision.
#[derive(Clone, Default)]
pub(crate) struct TableIdentities {
    by_name: BTreeMap<String, Identity>,
    /// The origins of all tables in the revision's history.
    known_origins: BTreeSet<Origin>,
}

/// The result of [`Snapshot::find_rename`].
#[derive(Debug, Clone)]
pub enum Rename {
    /// The table had another name in the earlier revision. A partial clone may lack its rows.
    From(Table),
    /// The earlier table of this name has got another, so its history is not this name's.
    Away,
}

impl Snapshot {
    /// How renames since the revision `earlier` have affected the table name `name`, if they have.
    pub fn find_rename(&self, name: &str, earlier: &Snapshot) -> Result<Option<Rename>> {
        let Some(identities) = TableIdentities::trace(self.packs(), &[self, earlier])? else {
            return Ok(None);
        };
        let (after, before) = (&identities[0], &identities[1]);
        Ok(match after.find_name(name, before)? {
            Some(old_name) if old_name == name => None,
            Some(old_name) => earlier.find_table(old_name).map(Rename::From),
            None => before.find_name(name, after)?.filter(|&it| it != name).map(|_| Rename::Away),
        })
    }
}

impl TableIdentities {
    /// The identities in each of `snapshots`. Returns `None`, without reading their shared history,
    /// if no rename separates them. It does too if one is uncommitted, and so has no history.
    pub fn trace(packs: &Packs, snapshots: &[&Snapshot]) -> Result<Option<Vec<Rc<Self>>>> {
        let heads = BTreeSet::from_iter(snapshots.iter().filter_map(|snapshot| snapshot.id()));
        let is_uncommitted = |it: &&Snapshot| it.id().is_none() && !it.dataset().tables.is_empty();
        if snapshots.iter().any(is_uncommitted) || !has_unshared_rename(packs, &heads)? {
            return Ok(None);
        }
        let history = Ancestry::new(packs, heads).collect::<Result<Vec<_>>>()?;
        let mut traced = FxHashMap::<RevisionId, Rc<Self>>::default();
        let mut reader = DatasetReader::default();
        for (id, revision) in history.iter().rev() {
            let dataset = reader.load(packs, &revision.dataset)?;
            let parents = Vec::from_iter(revision.parents.iter().filter_map(|id| traced.get(id)));
            let has_same_names = |parent: &Self| parent.list_names().eq(list_table_names(&dataset));
            let has_absent_parent = parents.len() < revision.parents.len();
            let mut identities = match parents[..] {
                [first, ..]
                    if has_same_names(first) && parents.iter().all(|it| Rc::ptr_eq(it, first)) =>
                {
                    let unchanged = Rc::clone(first);
                    traced.insert(*id, unchanged);
                    continue;
                }
                [] => Self::default(),
                [first, ref others @ ..] => {
                    others.iter().fold(Self::clone(first), |merged, other| merged.merge(other))
                }
            };
            if let [parent] = revision.parents[..]
                && !has_absent_parent
            {
                let before = reader.load(packs, &Revision::load(packs, parent)?.dataset)?;
                for (old_name, new_name) in list_renames(&before, &dataset) {
                    if let Some(identity) = identities.by_name.remove(old_name) {
                        let identity = Identity { named_at: revision.time, ..identity };
                        identities.by_name.insert(new_name.to_owned(), identity);
                    }
                }
            }
            let create_origin =
                |name: &str| Origin { revision: *id, name: name.to_owned(), has_absent_parent };
            identities.update_tables(&dataset, revision.time, create_origin);
            traced.insert(*id, Rc::new(identities));
        }
        let get_identities = |snapshot: &&Snapshot| {
            snapshot.id().and_then(|id| traced.get(&id).cloned()).unwrap_or_default()
        };
        Ok(Some(snapshots.iter().map(get_identities).collect()))
    }

    fn iter_tables(&self) -> impl Iterator<Item = (&str, &Identity)> {
        let tables = self.by_name.iter().filter(|(_, identity)| !identity.is_dropped);
        tables.map(|(name, identity)| (name.as_str(), identity))
    }

    /// The names of the tables, in order, without `corrections`.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.iter_tables().map(|(name, _)| name)
    }

    /// The time at which the table `name` got that name.
    pub fn get_naming_time(&self, name: &str) -> Option<i64> {
        self.by_name.get(name).map(|identity| identity.named_at)
    }

    /// The name that the table `name` has in `other`, unless `other` lacks it.
    pub fn find_name<'a>(&self, name: &str, other: &'a Self) -> Result<Option<&'a str>> {
        let Some(Identity { origins, .. }) = self.by_name.get(name) else { return Ok(None) };
        let select_names = |predicate: &dyn Fn(&BTreeSet<Origin>) -> bool| {
            let tables = other.iter_tables().filter(|(_, it)| predicate(&it.origins));
            Vec::from_iter(tables.map(|(name, _)| name))
        };
        let mut names = select_names(&|it| it == origins);
        if names.is_empty() {
            names = select_names(&|it| !it.is_disjoint(origins));
        }
        // Across revisions that are not stored, only the name can identify a table.
        if names.is_empty() {
            let is_match = |origin: &Origin| {
                origin.has_absent_parent
                    && origin.name == name
                    && !self.known_origins.contains(origin)
            };
            names = select_names(&|it| it.iter().any(is_match));
        }
        match names[..] {
            [first, second, ..] => match names.iter().find(|&&it| it == name) {
                Some(&same_name) => Ok(Some(same_name)),
                None => Err(Error::InvalidRequest(format!(
                    "the table {name} matches both {first} and {second} in another revision"
                ))),
            },
            _ => Ok(names.first().copied()),
        }
    }

    /// The identities in a merge of both revisions, before the merge's own drops.
    fn merge(mut self, other: &Self) -> Self {
        for (name, theirs) in &other.by_name {
            let ours = self.by_name.entry(name.clone()).or_insert_with(|| theirs.clone());
            // A side has replaced a table if it knows of it, and gave its name to another later.
            let replaces = |new: &Identity, known_origins: &BTreeSet<Origin>, old: &Identity| {
                new.named_at > old.named_at
                    && new.origins.is_disjoint(&old.origins)
                    && !known_origins.is_disjoint(&old.origins)
            };
            let (keeps_ours, keeps_theirs) = match ours.is_dropped == theirs.is_dropped {
                true => (
                    !replaces(theirs, &other.known_origins, ours),
                    !replaces(ours, &self.known_origins, theirs),
                ),
                false => (theirs.is_dropped, ours.is_dropped),
            };
            if !keeps_ours {
                ours.clone_from(theirs);
            } else if keeps_theirs {
                ours.origins.extend(theirs.origins.iter().cloned());
                ours.named_at = ours.named_at.max(theirs.named_at);
            }
        }
        self.known_origins.extend(other.known_origins.iter().cloned());
        self
    }

    /// Records the tables that a revision has dropped or created, given its `dataset` and `time`.
    fn update_tables(
        &mut self,
        dataset: &Dataset,
        time: i64,
        create_origin: impl Fn(&str) -> Origin,
    ) {
        for (name, identity) in &mut self.by_name {
            identity.is_dropped |= !dataset.tables.contains_key(name);
        }
        for name in list_table_names(dataset) {
            let origins = match self.by_name.get(name) {
                Some(identity) if !identity.is_dropped => continue,
                // After a merge, the former table of this name may exist under another.
                Some(Identity { origins, .. })
                    if self.iter_tables().all(|(_, it)| it.origins.is_disjoint(origins)) =>
                {
                    origins.clone()
                }
                _ => BTreeSet::from([create_origin(name)]),
            };
            self.known_origins.extend(origins.iter().cloned());
            let identity = Identity { origins, named_at: time, is_dropped: false };
            self.by_name.insert(name.to_owned(), identity);
        }
    }
}

/// Whether a revision that only some of `heads` descend from renames a table.
fn has_unshared_rename(packs: &Packs, heads: &BTreeSet<RevisionId>) -> Result<bool> {
    let (root, mut reader) = (packs.root(), DatasetReader::default());
    // For each revision that is still to be visited, the heads that descend from it.
    let mut pending = FxHashMap::from_iter(heads.iter().map(|&id| (id, BTreeSet::from([id]))));
    let mut ancestry = Ancestry::new(packs, heads.iter().copied());
    let mut last_parent = None::<(RevisionId, Dataset)>;
    while pending.values().any(|descendants| descendants != heads) {
        let Some((id, revision)) = ancestry.next().transpose()? else { break };
        let descendants = pending.remove(&id).unwrap_or_default();
        let is_stored = |parent: &RevisionId| !root.absent.contains(parent);
        for parent in revision.parents.iter().copied().filter(is_stored) {
            pending.entry(parent).or_default().extend(&descendants);
        }
        if let [parent] = revision.parents[..]
            && is_stored(&parent)
            && descendants != *heads
        {
            let after = match last_parent.take() {
                Some((last_id, dataset)) if last_id == id => dataset,
                _ => reader.load(packs, &revision.dataset)?,
            };
            let before = reader.load(packs, &Revision::load(packs, parent)?.dataset)?;
            if !list_renames(&before, &after).is_empty() {
                return Ok(true);
            }
            last_parent = Some((parent, before));
        }
    }
    Ok(false)
}

/// The old and the new name of each table that a revision has renamed.
fn list_renames<'a>(before: &'a Dataset, after: &'a Dataset) -> Vec<(&'a str, &'a str)> {
    let mut renames = Vec::<(&str, &str)>::new();
    for old in before.tables.values().filter(|old| !after.tables.contains_key(&old.name)) {
        let new = after.tables.values().find(|new| {
            !before.tables.contains_key(&new.name)
                && has_same_content(old, new)
                && renames.iter().all(|&(_, name)| name != new.name)
        });
        renames.extend(new.map(|new| (old.name.as_str(), new.name.as_str())));
    }
    renames
}

fn list_table_names(dataset: &Dataset) -> impl Iterator<Item = &str> {
    dataset.tables.keys().map(String::as_str).filter(|&name| name != CORRECTIONS)
}

fn has_same_content(table: &TableState, other: &TableState) -> bool {
    table.cadence == other.cadence
        && table.schema == other.schema
        && table.root.as_ref().map(Link::address) == other.root.as_ref().map(Link::address)
}
