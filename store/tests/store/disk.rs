//! A simulated disk, which can fail any call and lose what was not synced.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use daybook_store::Repository;
use daybook_store::storage::{Blob, Storage, TempFile};
use rand::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// That one call fails.
    Once,
    /// From that call on, nothing more can be written.
    Full,
    /// From that call on, every call fails.
    Crash,
}

#[derive(Debug, Clone, Default)]
pub struct Disk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// The bytes of each file ever made, and how many of them are synced.
    files: Vec<(Vec<u8>, usize)>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Each name added or removed since the directory was last synced.
    unsynced: Vec<(String, Option<usize>)>,
    calls: usize,
    bytes_read: usize,
    fault: Option<(usize, Fault)>,
    /// The read latency of a remote, and the current and maximum numbers of concurrent reads.
    latency: Option<Duration>,
    concurrent_reads: usize,
    max_concurrent_reads: usize,
}

pub type Files = BTreeMap<String, Vec<u8>>;

impl Disk {
    pub fn with(files: &Files) -> Disk {
        let names: BTreeMap<_, _> = files.keys().cloned().zip(0..).collect();
        let files = files.values().map(|bytes| (bytes.clone(), bytes.len())).collect();
        Disk(Arc::new(Mutex::new(State {
            files,
            synced_names: names.clone(),
            names,
            ..State::default()
        })))
    }

    pub fn init(&self) -> Repository {
        set_author(Repository::init_in(Arc::new(self.clone())).unwrap())
    }

    pub fn repository(&self) -> daybook_store::Result<Repository> {
        Repository::open_in(Arc::new(self.clone())).map(set_author)
    }

    pub fn files(&self) -> Files {
        let state = self.state();
        state
            .names
            .iter()
            .map(|(name, &file)| (name.clone(), state.files[file].0.clone()))
            .collect()
    }

    /// What a power failure may leave: any of the unsynced changes of name, and files truncated
    /// anywhere after their synced bytes.
    pub fn simulate_power_failure(&self, rng: &mut StdRng) -> Files {
        let state = self.state();
        let mut names = state.synced_names.clone();
        for (name, file) in state.unsynced.iter().filter(|_| rng.random()) {
            match file {
                Some(file) => names.insert(name.clone(), *file),
                None => names.remove(name),
            };
        }
        let truncate = |(name, file): (String, usize)| {
            let (bytes, synced) = &state.files[file];
            (name, bytes[..rng.random_range(*synced..=bytes.len())].to_vec())
        };
        names.into_iter().map(truncate).collect()
    }

    pub fn fail_at(&self, call: usize, fault: Fault) {
        self.state().fault = Some((call, fault));
    }

    /// Makes it remote, with a read latency.
    pub fn make_remote(&self) {
        self.state().latency = Some(Duration::from_millis(20));
    }

    /// The maximum number of concurrent reads so far.
    pub fn max_concurrent_reads(&self) -> usize {
        self.state().max_concurrent_reads
    }

    fn wait(&self) {
        let mut state = self.state();
        let Some(latency) = state.latency else { return };
        state.concurrent_reads += 1;
        state.max_concurrent_reads = state.max_concurrent_reads.max(state.concurrent_reads);
        drop(state);
        std::thread::sleep(latency);
        self.state().concurrent_reads -= 1;
    }

    pub fn bytes_read(&self) -> usize {
        self.state().bytes_read
    }

    pub fn calls(&self) -> usize {
        self.state().calls
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn call(&self, writes: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.calls += 1;
        match state.fault {
            Some((at, Fault::Once)) if state.calls - 1 == at => Err(io::Error::other("injected")),
            Some((at, Fault::Full)) if state.calls > at && writes => {
                Err(ErrorKind::StorageFull.into())
            }
            Some((at, Fault::Crash)) if state.calls > at => Err(io::Error::other("no power")),
            _ => Ok(state),
        }
    }
}

fn set_author(repo: Repository) -> Repository {
    repo.change_settings(|settings| settings.author = Some("Test".into())).unwrap();
    repo
}

impl State {
    fn file(&self, name: &str) -> io::Result<usize> {
        Ok(*self.names.get(name).ok_or(ErrorKind::NotFound)?)
    }
}

impl Storage for Disk {
    fn location(&self, name: &str) -> String {
        format!("disk/{name}")
    }

    fn is_remote(&self) -> bool {
        self.state().latency.is_some()
    }

    fn read(&self, name: &str, _limit: u64) -> io::Result<Vec<u8>> {
        let state = self.call(false)?;
        Ok(state.files[state.file(name)?].0.clone())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(Handle { disk: self.clone(), file: self.call(false)?.file(name)? }))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        drop(self.call(false)?);
        Ok(self.files().into_iter().map(|(name, bytes)| (name, bytes.len() as u64)).collect())
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        drop(self.call(false)?);
        Ok(Box::new(()))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        let mut state = self.call(true)?;
        state.files.push(Default::default());
        Ok(Arc::new(Handle { disk: self.clone(), file: state.files.len() - 1 }))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.call(false)?;
        state.names.remove(name);
        state.unsynced.push((name.to_owned(), None));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.call(false)?;
        state.synced_names = state.names.clone();
        state.unsynced.clear();
        Ok(())
    }
}

#[derive(Debug)]
struct Handle {
    disk: Disk,
    file: usize,
}

impl Blob for Handle {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.disk.wait();
        let mut state = self.disk.call(false)?;
        state.bytes_read += len;
        let bytes = state.files[self.file].0.get(offset as usize..offset as usize + len);
        Ok(bytes.ok_or(ErrorKind::UnexpectedEof)?.to_vec())
    }
}

impl TempFile for Handle {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        // A write that fails has still written some.
        let (first, second) = bytes.split_at(bytes.len() / 2);
        self.disk.state().files[self.file].0.extend(first);
        self.disk.call(true)?.files[self.file].0.extend(second);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.call(true)?;
        let (bytes, synced) = &mut state.files[self.file];
        *synced = bytes.len();
        Ok(())
    }

    fn publish(&self, name: &str) -> io::Result<()> {
        let mut state = self.disk.call(true)?;
        state.names.insert(name.to_owned(), self.file);
        state.unsynced.push((name.to_owned(), Some(self.file)));
        Ok(())
    }

    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()> {
        if self.disk.files().get(name).map(Vec::as_slice) != previous {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.publish(name)
    }
}
