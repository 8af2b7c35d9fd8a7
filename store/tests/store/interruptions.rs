//! Transfers that race with a `gc`, another pusher or a failure, at each call in turn.

use std::assert_matches;
use std::fmt::{self, Debug};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use daybook_store::storage::{Blob, Storage, TempFile};
use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Fault};
use crate::model::assert_valid;
use crate::sharing::{assert_same_history, create_clone, pull, set, try_clone};

/// Storage without a lock, like a bucket, that runs an event just before one call.
#[derive(Clone)]
struct Interrupted(Disk, Arc<Interruption>);

struct Interruption {
    calls_left: AtomicUsize,
    event: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Interrupted {
    fn new(disk: &Disk, calls: usize, event: impl FnOnce() + Send + 'static) -> Interrupted {
        let event = Mutex::new(Some(Box::new(event) as _));
        Interrupted(disk.clone(), Arc::new(Interruption { calls_left: calls.into(), event }))
    }

    fn disk(&self) -> &Disk {
        if self.1.calls_left.fetch_sub(1, SeqCst) == 0 {
            // Not on one of the transfer's threads, which could steal the transfer's work.
            std::thread::spawn(self.1.event.lock().unwrap().take().unwrap()).join().unwrap();
        }
        &self.0
    }

    fn has_fired(&self) -> bool {
        self.1.event.lock().unwrap().is_none()
    }

    fn repository(&self) -> Repository {
        Repository::open_in(Arc::new(self.clone())).unwrap()
    }
}

impl Debug for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupted")
    }
}

#[derive(Debug)]
struct Object(Interrupted, String);

impl Blob for Object {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.0.disk().open(&self.1)?.read_at(offset, len)
    }
}

impl Storage for Interrupted {
    fn location(&self, name: &str) -> String {
        self.0.location(name)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.disk().read(name, limit)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(Object(self.clone(), name.to_owned())))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        self.disk().list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        self.disk().lock()
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        self.disk().create()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.disk().remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk().sync()
    }
}

/// The files of a publisher after one day, and after three.
fn create_publisher_states() -> [crate::disk::Files; 2] {
    let disk = Disk::default();
    let publisher = disk.init();
    set(&publisher, 0..1, 0..120, 0);
    let early = disk.files();
    (1..3).for_each(|day| set(&publisher, day..day + 1, 0..120, 0));
    [early, disk.files()]
}

fn create_gc_task(disk: &Disk) -> impl FnOnce() + Send + 'static {
    let repo = Interrupted::new(disk, usize::MAX, || ()).repository();
    move || assert!(repo.gc(GcOptions::default()).unwrap().packs_merged > 1)
}

#[test]
fn clone_pull_and_push_survive_concurrent_gc() {
    let [early, late] = create_publisher_states();
    let original = Disk::with(&late).repository().unwrap();
    for call in 0.. {
        let [cloned, pulled, pushed_from, pushed_to] = [(); 4].map(|()| {
            let disk = Disk::with(&late);
            Interrupted::new(&disk, call, create_gc_task(&disk))
        });
        assert_same_history(&create_clone(&cloned.repository(), &Extent::default()).1, &original);

        let clone = Disk::with(&early).repository().unwrap();
        pull(&clone, &pulled.repository()).unwrap();
        assert_same_history(&clone, &original);

        let remote = Disk::with(&early).repository().unwrap();
        pushed_from.repository().push(&remote, &()).unwrap();
        assert_same_history(&remote, &original);

        let ahead = Disk::with(&late).repository().unwrap();
        set(&ahead, 3..4, 0..300, 0);
        ahead.push(&pushed_to.repository(), &()).unwrap();
        assert_same_history(&pushed_to.0.repository().unwrap(), &ahead);
        if ![cloned, pulled, pushed_from, pushed_to].iter().any(Interrupted::has_fired) {
            return assert!(call > 8);
        }
    }
}

#[test]
fn one_of_two_concurrent_pushes_fails_with_remote_ahead() {
    let [early, _] = create_publisher_states();
    for call in 0.. {
        let [disk, first, second] = [(); 3].map(|()| Disk::with(&early));
        let (first, second) = (first.repository().unwrap(), second.repository().unwrap());
        set(&first, 1..2, 0..300, 0);
        set(&second, 2..3, 0..300, 0);
        let (competitor, remote) = (first.clone(), disk.repository().unwrap());
        let raced = Interrupted::new(&disk, call, move || drop(competitor.push(&remote, &())));
        let pushed = second.push(&raced.repository(), &());
        let remote = disk.repository().unwrap();
        if !raced.has_fired() {
            return assert!(call > 5);
        }
        let (winner, loser) = if pushed.is_ok() { (&second, &first) } else { (&first, &second) };
        assert_same_history(&remote, winner);
        for error in [pushed.err(), loser.push(&remote, &()).err()].into_iter().flatten() {
            assert_matches!(error, Error::RemoteAhead { .. });
        }
        pull(loser, &remote).unwrap();
        loser.push(&remote, &()).unwrap();
        assert_eq!(remote.head().unwrap().day_count(), 3);
    }
}

#[test]
fn failed_transfer_is_atomic_and_resumable() {
    let [early, late] = create_publisher_states();
    let original = Disk::with(&late).repository().unwrap();
    let (total_bytes, mut min_bytes) = (original.size().unwrap(), u64::MAX);
    for call in 1.. {
        let open_failing = |files| {
            let disk = Disk::with(files);
            disk.fail_at(call, Fault::Crash);
            (disk.repository().unwrap(), disk)
        };
        let dir = tempfile::tempdir().unwrap();
        let cloned = try_clone(&open_failing(&late).0, dir.path(), &Extent::default()).is_ok();
        if !cloned {
            assert_matches!(Repository::open(&dir), Err(Error::NoRepository { .. }));
            let (clone, pulled) = try_clone(&original, dir.path(), &Extent::default()).unwrap();
            min_bytes = min_bytes.min(pulled.bytes);
            assert_same_history(&clone, &original);
        }

        let (remote, disk) = open_failing(&early);
        let pushed = original.push(&remote, &()).is_ok();
        let (clone, own_disk) = open_failing(&early);
        let pulled = pull(&clone, &original).is_ok();
        for (disk, is_push) in [(disk, true), (own_disk, false)] {
            let recovered =
                Disk::with(&disk.simulate_power_failure(&mut StdRng::seed_from_u64(call as u64)));
            let recovered = recovered.repository().unwrap();
            assert!([1, 3].contains(&recovered.head().unwrap().day_count()));
            assert_valid(&recovered);
            match is_push {
                true => drop(original.push(&recovered, &()).unwrap()),
                false => drop(pull(&recovered, &original).unwrap()),
            }
            assert_same_history(&recovered, &original);
        }
        if cloned && pushed && pulled {
            return assert!(min_bytes < total_bytes);
        }
    }
}
