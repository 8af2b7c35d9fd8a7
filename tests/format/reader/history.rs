//! `spec/identity.md`, from "Commits" on, and the repository contents of `spec/sharing.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::bytes::write_varint;
use super::corrections::check_overrides;
use super::node::Row;
use super::packs::Objects;
use super::records::{Address, Dataset, Day, Link, Revision, Schema, TableRecord};
use super::root::Root;
use super::tree::Shape;
use super::{Coverage, hash};

pub struct Repository {
    pub root: Root,
    /// By revision id.
    pub states: BTreeMap<Address, State>,
}

/// The contents of one revision.
pub struct State {
    pub revision: Revision,
    pub commits: BTreeMap<Day, Commit>,
    /// Only the tables in the clone's scope.
    pub tables: BTreeMap<String, Table>,
}

pub struct Commit {
    pub id: Address,
    pub rows: usize,
    digest: Address,
}

pub struct Table {
    pub schema: Schema,
    pub root: Option<Link>,
    pub is_daily: bool,
    /// The rows trees in scope. A reference table has one, without a day.
    pub trees: BTreeMap<Option<Day>, (Link, Vec<Row>)>,
}

impl Repository {
    /// Reads and validates every object reachable from a branch or tag.
    pub fn read(directory: &Path, coverage: &mut Coverage) -> Self {
        let root = Root::read(directory, coverage);
        let objects = Objects::read(directory, &root.packs, "pack", coverage);
        let mut reader = Reader { root: &root, objects: &objects, coverage };
        let mut states = BTreeMap::new();
        let mut pending = Vec::from_iter(root.branches.iter().chain(&root.tags).map(|(_, id)| *id));
        pending.extend(&root.features.unnamed);
        while let Some(id) = pending.pop() {
            states.entry(id).or_insert_with(|| {
                let state = reader.read_state(Revision::read(&objects.records[&id]));
                pending
                    .extend(state.revision.parents.iter().filter(|id| !root.absent.contains(id)));
                state
            });
        }
        for state in states.values() {
            coverage.record(format!("revision with {} parents", state.revision.parents.len()));
            if state.revision.parents.iter().any(|id| !states.contains_key(id)) {
                coverage.record("absent parent");
            }
            state.check_against_parents(&states);
            let corrections = state.tables.get("corrections").and_then(|it| it.trees.get(&None));
            for row in corrections.into_iter().flat_map(|(_, rows)| rows) {
                check_overrides(row, coverage);
            }
        }
        root.features.index.iter().for_each(|file| file.check(directory, &states, coverage));
        root.features.patches.iter().for_each(|file| file.check(directory, &objects, coverage));
        Self { root, states }
    }

    /// The id of the last commit of `main`.
    pub fn get_head_commit(&self) -> Address {
        let (_, main) = self.root.branches.iter().find(|(name, _)| name == "main").unwrap();
        self.states[main].commits.values().last().unwrap().id
    }
}

impl State {
    fn check_against_parents(&self, states: &BTreeMap<Address, Self>) {
        let Revision { parents, time, days_changed, .. } = &self.revision;
        assert!(parents.iter().filter_map(|id| states.get(id)).all(|it| it.revision.time < *time));
        let digests = |state: &Self| {
            BTreeSet::from_iter(state.commits.iter().map(|(&day, commit)| (day, commit.digest)))
        };
        let before = match parents.first().map(|id| states.get(id)) {
            None => BTreeSet::new(),
            Some(Some(parent)) => digests(parent),
            Some(None) => return,
        };
        let changed =
            BTreeSet::from_iter((&before ^ &digests(self)).into_iter().map(|(day, _)| day));
        assert_eq!(
            changed.len(),
            *days_changed,
            "the days that {:?} changed",
            self.revision.message
        );
    }

    /// Recomputes each day's digest and row count from the tables, which must all be in scope.
    fn check_days(&self, is_in_scope: impl Fn(&Day) -> bool) {
        let mut days = BTreeMap::new();
        for (name, table) in &self.tables {
            for (day, (link, rows)) in &table.trees {
                let Some(day) = day else { continue };
                let (bytes, count) = days.entry(*day).or_insert((vec![b'T'], 0));
                write_varint(bytes, name.len() as u64);
                bytes.extend([name.as_bytes(), &table.schema.id, &link.address].concat());
                *count += rows.len();
            }
        }
        let computed = days.into_iter().map(|(day, (bytes, rows))| (day, hash(&bytes), rows));
        let stored = self.commits.iter().map(|(&day, commit)| (day, commit.digest, commit.rows));
        assert!(computed.eq(stored.filter(|(day, ..)| is_in_scope(day))), "days tree mismatch");
    }
}

struct Reader<'a> {
    root: &'a Root,
    objects: &'a Objects,
    coverage: &'a mut Coverage,
}

impl Reader<'_> {
    fn read_state(&mut self, revision: Revision) -> State {
        let dataset = Dataset::read(&self.objects.records[&revision.dataset]);
        let commits = self.read_commits(dataset.days);
        assert_eq!(commits.len(), dataset.day_count);
        assert_eq!(commits.last_key_value().map(|(&day, commit)| (day, commit.id)), revision.head);

        let Root { tables_in_scope, days_in_scope, .. } = self.root;
        let tables = (dataset.tables.into_iter())
            .filter(|(name, table)| {
                !table.is_daily || tables_in_scope.iter().all(|it| it.contains(name))
            })
            .map(|(name, record)| (name, self.read_table(record)))
            .collect();
        let state = State { revision, commits, tables };
        if tables_in_scope.is_none() {
            state.check_days(|day| days_in_scope.contains(day));
        }
        state
    }

    fn read_commits(&mut self, days_tree: Option<Link>) -> BTreeMap<Day, Commit> {
        let mut id = [0; 32];
        let commit = |entry: Row| {
            let day = entry[0].cell();
            let digest = Vec::from_iter(entry[2..].iter().flat_map(|it| it.cell().to_le_bytes()));
            id = blake3::keyed_hash(&id, &[&(day as i32).to_le_bytes(), &digest[..]].concat())
                .into();
            (day, Commit { id, rows: entry[1].cell() as usize, digest: digest.try_into().unwrap() })
        };
        Shape::days()
            .read(self.objects, days_tree, self.coverage)
            .rows
            .into_iter()
            .map(commit)
            .collect()
    }

    fn read_table(&mut self, record: TableRecord) -> Table {
        let TableRecord { is_daily, schema, root, rows, span } = record;
        self.record_schema(&schema);
        if root.is_none() {
            self.coverage.record("table without rows");
        }
        let (shape, mut trees) = (Shape::rows(&schema), BTreeMap::new());
        if is_daily {
            let scope = &self.root.days_in_scope;
            let timeline =
                Shape::timeline(&shape, scope.clone()).read(self.objects, root, self.coverage);
            assert_eq!(timeline.summary.first().map_or(0, |count| count.cell() as usize), rows);
            for (entry, link) in timeline.rows.iter().zip(timeline.links) {
                if scope.contains(&entry[0].cell()) {
                    let tree = shape.read(self.objects, Some(link), self.coverage);
                    assert_eq!(entry[1..], tree.summary, "a timeline's entry");
                    trees.insert(Some(entry[0].cell()), (link, tree.rows));
                }
            }
            assert_eq!(span.is_some(), root.is_some());
            if let Some(span) = span {
                for (end, stored_day) in
                    [(span.start(), trees.keys().next()), (span.end(), trees.keys().last())]
                {
                    assert!(
                        !scope.contains(end) || stored_day == Some(&Some(*end)),
                        "a table's span"
                    );
                }
            }
        } else {
            let tree = shape.read(self.objects, root, self.coverage);
            assert_eq!((tree.rows.len(), span), (rows, None));
            trees.extend(root.map(|root| (None, (root, tree.rows))));
        }
        Table { schema, root, is_daily, trees }
    }

    fn record_schema(&mut self, schema: &Schema) {
        self.coverage.record(format!("key of {} columns", schema.key_length));
        for column in &schema.columns {
            self.coverage.record(format!("{:?}", column.kind));
            if let Some(derived) = &column.derived {
                self.coverage.record(format!("{:?}", derived.function));
            }
            let options = [
                ("unit", column.unit.is_some()),
                ("excluded cell", column.derived.as_ref().is_some_and(|it| it.excluded.is_some())),
                ("column that clears others", !column.clears.is_empty()),
            ];
            for (name, is_used) in options {
                self.coverage.record_if(is_used, name);
            }
        }
    }
}
