//! Remotes whose packs hash to their names and pass every checksum, but violate an invariant.

use std::fs;
use std::sync::Arc;

use tempfile::TempDir;

use crate::dataset::{Dataset, TableState};
use crate::node::{Link, Node};
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::*;

fn schema() -> Schema {
    let columns =
        vec![Column::new("key", Kind::Text), Column::new("mm", Kind::Integer).summarised()];
    Schema::new(columns, 1, 256).unwrap()
}

fn rows(keys: impl Iterator<Item = i64>, salt: i64) -> Rows {
    let row = |key| vec![Value::from(format!("{key:04}")), Value::from(key + salt)];
    schema().rows(&keys.map(row).collect::<Vec<_>>())
}

/// A publisher of three days, each a branch above its leaves, and a clone of it.
struct Fixture {
    dir: TempDir,
    publisher: Repository,
    clone: Repository,
}

impl Fixture {
    fn new() -> Fixture {
        let dir = tempfile::tempdir().unwrap();
        let publisher = Repository::init(dir.path().join("publisher")).unwrap();
        let tx = publisher.begin().unwrap();
        tx.ensure_table("rain", Cadence::Daily, &schema()).unwrap();
        let days = [0, 1, 2].map(|number| Day::from_number(number).unwrap());
        let fill =
            |day: Day, _: &Partition| Ok::<_, Error>(Changes::upsert(rows(0..1500, day.into())));
        tx.edit_days("rain", &days, fill).unwrap();
        tx.commit("Valid").unwrap();
        let clone = Fixture::copy(&publisher, &dir, "clone").unwrap();
        Fixture { dir, publisher, clone }
    }

    fn copy(publisher: &Repository, dir: &TempDir, name: &str) -> Result<Repository> {
        let result = publisher.clone_to(
            dir.path().join(name),
            "publisher",
            &Extent::default(),
            Arc::new(()),
        );
        result.map(|(clone, _)| clone)
    }

    /// Publishes a revision in which `tamper` has modified the table and its timeline.
    fn publish_tampered(&self, tamper: impl FnOnce(&Table, &mut TableState, &mut Node)) {
        let (head, packs) = (self.publisher.head().unwrap(), self.publisher.packs());
        let table = head.table("rain").unwrap();
        let mut state = TableState::clone(table.state());
        let mut timeline = table.timeline().load(table.root().unwrap()).unwrap();
        tamper(&table, &mut state, &mut timeline);
        let pack = PackWriter::new(packs.storage()).unwrap();
        pack.put_trees(table.rows_tree(), &mut timeline.links.iter_mut().collect::<Vec<_>>())
            .unwrap();
        state.root = Some(to_dirty_link(timeline));
        let tables = [(state.name.clone(), Arc::new(state))].into();
        let dataset = Dataset { tables, ..head.dataset().clone() }.store(packs, &pack).unwrap();
        let parent = head.revision().unwrap().clone();
        let revision = Revision {
            parents: vec![head.id().unwrap()],
            dataset,
            time: parent.time + 1,
            ..parent
        };
        let id = RevisionId(pack.put_record(&revision.to_bytes()).unwrap().0);
        self.list(pack, Some(id));
    }

    /// Publishes a revision that changes no day, as `tamper` leaves it.
    fn publish_tampered_revision(&self, tamper: impl FnOnce(&mut Revision)) {
        let head = self.publisher.head().unwrap();
        let (parents, parent) = (Vec::from_iter(head.id()), head.revision().unwrap().clone());
        let mut revision = Revision { parents, days_changed: 0, time: parent.time + 1, ..parent };
        tamper(&mut revision);
        let pack = PackWriter::new(self.publisher.packs().storage()).unwrap();
        let id = RevisionId(pack.put_record(&revision.to_bytes()).unwrap().0);
        self.list(pack, Some(id));
    }

    fn list(&self, pack: PackWriter, head: Option<RevisionId>) {
        let contents = pack.finish().unwrap();
        let list = |root: &mut root::Root| {
            root.add_packs(contents);
            root.branches.extend(head.map(|id| (MAIN_BRANCH.to_owned(), id)));
        };
        Writer::begin(self.publisher.packs()).unwrap().change_root(list).unwrap();
    }

    /// Asserts that a pull and a clone both fail with `message`, and store nothing.
    #[track_caller]
    fn assert_rejected(&self, message: &str) {
        let files = || fs::read_dir(self.clone.path().unwrap()).unwrap().count();
        let before = (self.clone.root().unwrap(), files());
        let pulled = self.clone.pull(
            &self.publisher,
            &Extent::default(),
            &MergeRules::default(),
            Arc::new(()),
        );
        let cloned = Fixture::copy(&self.publisher, &self.dir, "second");
        for error in [pulled.unwrap_err(), cloned.unwrap_err()] {
            assert!(error.to_string().contains(message), "{error}");
        }
        assert_eq!((self.clone.root().unwrap(), files()), before);
        assert_eq!(fs::read_dir(&self.dir).unwrap().count(), 2);
        assert!(self.clone.verify().unwrap().problems.is_empty());
    }
}

fn to_dirty_link(node: Node) -> Link {
    Link::dirty(node.address(), node)
}

#[test]
fn rejects_wrong_summary_of_local_rows() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|_, _, timeline| timeline.rows.columns[3].values[1] -= 1);
    fixture.assert_rejected("a summary does not match its rows");
}

#[test]
fn rejects_wrong_row_count() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|_, table, _| table.rows += 1);
    fixture.assert_rejected("a summary does not match its rows");
}

#[test]
fn rejects_wrong_days_changed() {
    let fixture = Fixture::new();
    fixture.publish_tampered_revision(|revision| revision.days_changed = 1);
    fixture.assert_rejected("miscounts the days");
    assert_eq!(fixture.publisher.verify().unwrap().problems.len(), 1);
}

#[test]
fn rejects_revision_with_its_parents_time() {
    let fixture = Fixture::new();
    fixture.publish_tampered_revision(|revision| revision.time -= 1);
    fixture.assert_rejected("no later than its parent");
}

#[test]
fn children_of_future_revision_get_later_distinct_times() {
    let fixture = Fixture::new();
    fixture.publish_tampered_revision(|revision| revision.time += MICROS_PER_DAY);
    let future_time = fixture.publisher.head().unwrap().revision().unwrap().time;
    let times = [(); 8].map(|()| fixture.publisher.begin().unwrap().time());
    assert!(times.iter().all(|&time| time > future_time) && times != [times[0]; 8]);
}

#[test]
fn verify_reports_unknown_pack_version() {
    let fixture = Fixture::new();
    let bytes = [&b"DAYBPACK"[..], &(FORMAT + 1).to_le_bytes(), &[0; 8]].concat();
    let id = PackId::compute(&bytes);
    fs::write(fixture.publisher.path().unwrap().join(id.file_name()), &bytes).unwrap();
    let (size, tables) = (bytes.len() as u64, [].into());
    let contents = root::Contents { id, size, objects: 0, tables, days: None };
    let mut writer = Writer::begin(fixture.publisher.packs()).unwrap();
    writer.change_root(|root| root.add_pack(contents)).unwrap();
    let problems = fixture.publisher.verify().unwrap().problems;
    assert!(problems[0].to_string().contains("not a pack of this format"), "{problems:?}");
}

#[test]
fn rejects_unordered_keys() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|_, _, timeline| {
        timeline.links[0] = to_dirty_link(Node::leaf(rows((0..99).rev(), 0)))
    });
    fixture.assert_rejected("keys are out of order");
    // The encoder would sort the keys of the edited leaf, and not its other columns.
    let transaction = fixture.publisher.begin().unwrap();
    let add_rows = |_, _: &Partition| Ok::<_, Error>(Changes::upsert(rows(100..400, 0)));
    let error =
        transaction.edit_days("rain", &[Day::from_number(0).unwrap()], add_rows).unwrap_err();
    assert!(error.to_string().contains("keys are out of order"), "{error}");
}

#[test]
fn rejects_address_mismatch() {
    let fixture = Fixture::new();
    let address = Node::leaf(rows(0..99, 0)).address();
    fixture.publish_tampered(|_, _, timeline| {
        timeline.links[0] = Link::dirty(address, Node::leaf(rows(0..99, 1)))
    });
    fixture.assert_rejected("does not match its address");
}

#[test]
fn rejects_digest_mismatch() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|_, _, timeline| {
        timeline.links.swap(0, 1);
        timeline.rows.columns[1..].iter_mut().for_each(|cells| cells.values.swap(0, 1));
    });
    fixture.assert_rejected("digest does not match");
}

#[test]
fn rejects_exponentially_shared_subtrees() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|table, _, timeline| {
        let mut branch = table.rows_tree().load(&timeline.links[0]).unwrap();
        for _ in 0..40 {
            let links = vec![to_dirty_link(branch.clone()); branch.len()];
            branch = Node { level: branch.level + 1, links, ..branch };
        }
        timeline.links[0] = to_dirty_link(branch);
    });
    fixture.assert_rejected("");
}

#[test]
fn rejects_path_as_table_name() {
    let fixture = Fixture::new();
    fixture.publish_tampered(|_, table, _| table.name = "../rain".to_owned());
    fixture.assert_rejected("is not a table name");
}

#[test]
fn rejects_path_as_branch_name() {
    let fixture = Fixture::new();
    let id = fixture.publisher.head().unwrap().id().unwrap();
    let mut writer = Writer::begin(fixture.publisher.packs()).unwrap();
    writer.change_root(|root| _ = root.branches.insert("../x".to_owned(), id)).unwrap();
    fixture.assert_rejected("a name that is not allowed");
}

#[test]
fn rejects_impossible_pack_sizes() {
    for (size, objects) in [(u64::MAX, 1), (1 << 47, 1 << 40), (4096, 4000), (9, u64::MAX)] {
        let fixture = Fixture::new();
        fixture.publish_tampered(|_, table, _| table.rows += 1);
        let mut writer = Writer::begin(fixture.publisher.packs()).unwrap();
        writer
            .change_root(|root| (root.packs[1].size, root.packs[1].objects) = (size, objects))
            .unwrap();
        fixture.assert_rejected("is corrupted");
    }
}

/// Hints lead verification to the valid leaf. Once they are stale, an index search would find the
/// invalid one.
#[test]
fn clone_omits_invalid_duplicate_object() {
    let fixture = Fixture::new();
    let table = fixture.publisher.head().unwrap().table("rain").unwrap();
    let day = table.partitions(DayRange::ALL).unwrap().remove(0);
    let leaf = table.rows_tree().load(day.root().unwrap()).unwrap().links[0].address();
    let pack = PackWriter::new(fixture.publisher.packs().storage()).unwrap();
    pack.put_trees(table.rows_tree(), &mut [&mut Link::dirty(leaf, Node::leaf(rows(0..9, 7)))])
        .unwrap();
    fixture.list(pack, None);

    let clone = Fixture::copy(&fixture.publisher, &fixture.dir, "second").unwrap();
    let unhinted = Link::Stored { address: leaf, level: 0, hint: None };
    let found = |repo: &Repository| {
        repo.head().unwrap().table("rain").unwrap().rows_tree().load(&unhinted).unwrap().address()
    };
    assert_ne!(found(&fixture.publisher), leaf);
    assert_eq!(found(&clone), leaf);
}
