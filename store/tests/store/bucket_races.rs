//! Interleavings of two pushers and a compactor in storage that has no lock.
//!
//! A `DELETE` can be delayed or retried. So after each scenario every delete is applied a second
//! time, which is the latest possible arrival, and the repository must still be complete.

use std::collections::BTreeSet;
use std::fmt::{self, Debug};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use daybook_store::storage::{Blob, Storage, TempFile};
use daybook_store::*;

use crate::disk::{Disk, Files};
use crate::model::assert_valid;
use crate::sharing::{assert_same_history, set};

#[derive(Clone, Default)]
struct Bucket {
    disk: Disk,
    deleted_names: Arc<Mutex<Vec<String>>>,
}

/// Runs before each request of one client that reads the root file or changes the bucket.
type Hook = Arc<dyn Fn() + Send + Sync>;

impl Bucket {
    fn from_files(files: &Files) -> Bucket {
        Bucket { disk: Disk::with(files), ..Bucket::default() }
    }

    fn open_with_hook(&self, hook: Hook) -> Repository {
        Repository::open_in(Arc::new(Client { bucket: self.clone(), hook })).unwrap()
    }

    fn open(&self) -> Repository {
        self.open_with_hook(Arc::new(|| ()))
    }

    fn replay_deletes(&self) {
        self.deleted_names.lock().unwrap().iter().for_each(|name| self.disk.remove(name).unwrap());
    }

    fn count_orphaned_bytes(&self) -> u64 {
        let packs = self.disk.files().into_iter().filter(|(name, _)| name.ends_with(".pack"));
        packs.map(|(_, bytes)| bytes.len() as u64).sum::<u64>() - self.open().size().unwrap()
    }
}

#[derive(Clone)]
struct Client {
    bucket: Bucket,
    hook: Hook,
}

impl Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Client")
    }
}

impl Storage for Client {
    fn location(&self, name: &str) -> String {
        format!("bucket/{name}")
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        (self.hook)();
        self.bucket.disk.read(name, limit)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(Object { disk: self.bucket.disk.clone(), name: name.to_owned() }))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        (self.hook)();
        self.bucket.disk.list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        Ok(Arc::new(Upload { client: self.clone(), temp_file: self.bucket.disk.create()? }))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.bucket.deleted_names.lock().unwrap().push(name.to_owned());
        self.bucket.disk.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Unlike an open file, it cannot be read after its deletion.
#[derive(Debug)]
struct Object {
    disk: Disk,
    name: String,
}

impl Blob for Object {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.disk.open(&self.name)?.read_at(offset, len)
    }
}

#[derive(Debug)]
struct Upload {
    client: Client,
    temp_file: Arc<dyn TempFile>,
}

impl Blob for Upload {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.temp_file.read_at(offset, len)
    }
}

impl TempFile for Upload {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.temp_file.append(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn publish(&self, name: &str) -> io::Result<()> {
        (self.client.hook)();
        self.temp_file.publish(name)
    }

    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()> {
        (self.client.hook)();
        self.temp_file.replace(name, previous)
    }
}

fn create_empty_bucket() -> Bucket {
    let bucket = Bucket::default();
    bucket.disk.init();
    bucket
}

/// A publisher with one pack on `main`, and the bucket that it has pushed to.
fn publish_main() -> (Disk, Bucket) {
    let (disk, bucket) = (Disk::default(), create_empty_bucket());
    let publisher = disk.init();
    set(&publisher, 0..1, 0..5, 0);
    publisher.push(&bucket.open(), &()).unwrap();
    (disk, bucket)
}

/// A copy of `publisher` on a new branch, with one more revision.
fn fork(publisher: &Disk, branch: &str, day: i64) -> Repository {
    let repository = Disk::with(&publisher.files()).repository().unwrap();
    repository.create_branch(branch, &repository.head().unwrap()).unwrap();
    repository.switch(branch).unwrap();
    set(&repository, day..day + 1, 0..5, day);
    repository
}

fn collect_garbage(remote: &Repository) -> Result<()> {
    remote.gc(GcOptions::default()).map(drop)
}

#[test]
fn late_delete_does_not_remove_a_pack_that_was_pushed_again() {
    let (publisher, bucket) = publish_main();
    let pusher = fork(&publisher, "work", 1);
    for _ in 0..3 {
        pusher.push(&bucket.open(), &()).unwrap();
        bucket.replay_deletes();
        assert_valid(&bucket.open());
        bucket.open().delete_branch("work", true).unwrap();
        collect_garbage(&bucket.open()).unwrap();
    }
    assert!(bucket.deleted_names.lock().unwrap().len() >= 3);
}

#[test]
fn late_delete_does_not_remove_a_pack_that_a_compaction_wrote_again() {
    let (publisher, bucket) = publish_main();
    // Each round ends with the same revisions as the one before.
    for day in 1..4 {
        fork(&publisher, "work", day).push(&bucket.open(), &()).unwrap();
        collect_garbage(&bucket.open()).unwrap();
        bucket.open().delete_branch("work", true).unwrap();
        collect_garbage(&bucket.open()).unwrap();
        bucket.replay_deletes();
        assert_same_history(&bucket.open(), &publisher.repository().unwrap());
    }
}

#[test]
fn first_push_reuses_the_packs_of_an_interrupted_one() {
    let (publisher, complete_bucket) = publish_main();
    let mut files = complete_bucket.disk.files();
    files.extend(create_empty_bucket().disk.files());
    let (publisher, bucket) = (publisher.repository().unwrap(), Bucket::from_files(&files));
    assert_eq!(publisher.push(&bucket.open(), &()).unwrap().bytes, 0);
    assert_same_history(&bucket.open(), &publisher);
}

#[derive(Clone)]
enum Actor {
    Pusher(Repository),
    Compactor,
}

/// Runs `actors[0]`. Each later actor runs whole before the request whose index is its entry in
/// `start_indexes`. The index counts the requests of all actors, so an actor can interrupt either
/// one before it, or run between their interruptions.
struct Schedule {
    bucket: Bucket,
    actors: [Actor; 3],
    start_indexes: [usize; 2],
    request_count: AtomicUsize,
    started_count: AtomicUsize,
}

impl Schedule {
    fn run_next_actor(self: &Arc<Self>) {
        let (actor, schedule) =
            (&self.actors[self.started_count.fetch_add(1, SeqCst)], self.clone());
        let remote = self.bucket.open_with_hook(Arc::new(move || {
            let index = schedule.request_count.fetch_add(1, SeqCst);
            if schedule.start_indexes.contains(&index) && schedule.started_count.load(SeqCst) < 3 {
                // A thread of the interrupted actor's pool could steal that actor's work.
                std::thread::scope(|scope| _ = scope.spawn(|| schedule.run_next_actor()));
            }
        }));
        match actor {
            Actor::Pusher(pusher) => drop(pusher.push(&remote, &()).unwrap()),
            Actor::Compactor => match collect_garbage(&remote) {
                Ok(()) | Err(Error::ConcurrentModification { .. }) => {}
                Err(error) => panic!("{error}"),
            },
        }
    }
}

/// Returns the number of schedules that were run.
fn check_all_schedules(files: &Files, pushers: [Repository; 2]) -> usize {
    let mut expected_branches = Bucket::from_files(files).open().branches().unwrap();
    for pusher in &pushers {
        let head = pusher.head().unwrap().id().unwrap();
        expected_branches.insert(pusher.settings().unwrap().branch, head);
    }
    let mut schedule_count = 0;
    for compactor_index in 0..3 {
        let mut actors = Vec::from_iter(pushers.iter().cloned().map(Actor::Pusher));
        actors.insert(compactor_index, Actor::Compactor);
        // Returns how many actors started before the first one finished.
        let mut run_schedule = |start_indexes: [usize; 2]| {
            let schedule = Arc::new(Schedule {
                bucket: Bucket::from_files(files),
                actors: std::array::from_fn(|index| actors[index].clone()),
                start_indexes,
                request_count: 0.into(),
                started_count: 0.into(),
            });
            schedule.run_next_actor();
            let started_count = schedule.started_count.load(SeqCst);
            while schedule.started_count.load(SeqCst) < 3 {
                schedule.run_next_actor();
            }
            let (bucket, context) = (&schedule.bucket, (compactor_index, start_indexes));
            bucket.replay_deletes();
            assert_eq!(bucket.open().branches().unwrap(), expected_branches, "{context:?}");
            assert_valid(&bucket.open());
            assert_eq!(bucket.count_orphaned_bytes(), 0, "{context:?}");
            schedule_count += 1;
            started_count
        };
        'first: for first in 0.. {
            for second in first + 1.. {
                match run_schedule([first, second]) {
                    1 => break 'first,
                    2 => break,
                    _ => {}
                }
            }
        }
    }
    schedule_count
}

#[test]
fn concurrent_first_pushes_that_share_a_pack_lose_nothing() {
    let (publisher, _) = publish_main();
    let pushers = [publisher.repository().unwrap(), fork(&publisher, "work", 1)];
    assert!(check_all_schedules(&create_empty_bucket().disk.files(), pushers) > 30);
}

#[test]
fn concurrent_pushes_and_compactions_lose_nothing() {
    let (publisher, bucket) = publish_main();
    // The first pusher finds its objects in the bucket, where they are garbage.
    let first = fork(&publisher, "first", 10);
    first.push(&bucket.open(), &()).unwrap();
    bucket.open().delete_branch("first", true).unwrap();
    // With five packs in the bucket, the next push also compacts.
    let main = publisher.repository().unwrap();
    for day in 1..4 {
        set(&main, day..day + 1, 0..5, day);
        main.push(&bucket.open(), &()).unwrap();
    }
    let files = bucket.disk.files();
    let pack_names = |files: &Files| {
        BTreeSet::from_iter(files.keys().filter(|name| name.ends_with(".pack")).cloned())
    };
    let second = fork(&publisher, "second", 11);
    second.push(&bucket.open(), &()).unwrap();
    assert!(pack_names(&bucket.disk.files()).len() < pack_names(&files).len());

    assert!(check_all_schedules(&files, [first, second]) > 60);
}
