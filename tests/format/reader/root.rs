//! `spec/storage.md`, "The root file" and "Features".

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use super::bytes::Input;
use super::index::IndexFile;
use super::patches::PatchFile;
use super::records::{Address, Day, ListedPack, read_record, read_span};
use super::reflog::Reflog;
use super::{Coverage, hex};

pub struct Root {
    pub branches: Vec<(String, Address)>,
    pub tags: Vec<(String, Address)>,
    pub packs: Vec<ListedPack>,
    pub tables_in_scope: Option<Vec<String>>,
    pub days_in_scope: RangeInclusive<Day>,
    pub absent: Vec<Address>,
    pub features: Features,
}

#[derive(Default)]
pub struct Features {
    pub reflogs: Vec<(String, Reflog)>,
    pub unnamed: Vec<Address>,
    pub index: Vec<IndexFile>,
    pub patches: Vec<PatchFile>,
}

impl Root {
    pub fn read(directory: &Path, coverage: &mut Coverage) -> Self {
        let file = fs::read(directory.join("root")).unwrap();
        let (content, crc) = file.split_last_chunk().unwrap();
        assert_eq!(crc32fast::hash(content), u32::from_le_bytes(*crc), "the root's checksum");
        let mut envelope = Input(content);
        envelope.expect(b"DAYBOOK\n");
        let format = u32::from_le_bytes(envelope.array());
        assert!((1..=2).contains(&format), "the root's format");
        read_record(envelope.0, b'O', |input| {
            let _generation = input.uint();
            let (branches, tags) = (input.map(Input::array), input.map(Input::array));
            let table_count = input.list(Input::text).len();
            let packs = input.list(|input| read_listed_pack(input, table_count));
            let tables_in_scope = input.option(|input| input.list(Input::text));
            let (days_in_scope, absent) = (read_span(input), input.list(Input::array));
            assert!(tables_in_scope.iter().flatten().is_sorted() && absent.is_sorted());
            let mut features = Features::default();
            if format == 2 {
                for (name, record) in input.map(|input| input.list(Input::byte)) {
                    coverage.record(format!("feature {name}"));
                    match &*name {
                        "reflog" => features.read_reflogs(&record, directory, coverage),
                        "pruned" => check_pruned(&record),
                        "index" => features.index = read_list(&record, b'I', IndexFile::read),
                        "patches" => features.patches = read_list(&record, b'H', PatchFile::read),
                        "retired" => check_retired(&record, &packs),
                        other => panic!("unknown feature {other}"),
                    }
                }
            }
            Self { branches, tags, packs, tables_in_scope, days_in_scope, absent, features }
        })
    }
}

impl Features {
    fn read_reflogs(&mut self, record: &[u8], directory: &Path, coverage: &mut Coverage) {
        (self.reflogs, self.unnamed) = read_record(record, b'M', |input| {
            (input.map(|input| Reflog::read(input, directory, coverage)), input.list(Input::array))
        });
        assert!(self.unnamed.is_sorted_by(|a, b| a < b), "the unnamed revisions do not ascend");
        coverage.record_if(!self.unnamed.is_empty(), "unnamed revision");
    }
}

fn read_list<T>(record: &[u8], tag: u8, item: fn(&mut Input) -> T) -> Vec<T> {
    read_record(record, tag, |input| input.list(item))
}

fn read_listed_pack(input: &mut Input, table_count: usize) -> ListedPack {
    let (id, size, objects) = (input.array(), input.uint(), input.uint());
    let tables = input.list(Input::uint);
    assert!(tables.is_sorted() && tables.iter().all(|&index| index < table_count));
    let _days = input.option(read_span);
    ListedPack { id, size, objects }
}

fn check_pruned(record: &[u8]) {
    let revisions: Vec<(Address, i64, Vec<Address>)> =
        read_list(record, b'P', |input| (input.array(), input.int(), input.list(Input::array)));
    assert!(revisions.is_sorted_by(|a, b| a.0 < b.0), "the pruned revisions do not ascend");
    for (_, time, parents) in &revisions {
        let mut pruned_parents = revisions.iter().filter(|(id, ..)| parents.contains(id));
        assert!(pruned_parents.all(|(_, parent_time, _)| parent_time < time));
    }
}

fn check_retired(record: &[u8], packs: &[ListedPack]) {
    for (name, _time) in read_record(record, b'G', |input| input.map(Input::int)) {
        let (id, extension) = name.split_once('.').unwrap();
        assert!(id.len() == 32 && ["pack", "index", "patch"].contains(&extension), "{name}");
        assert!(packs.iter().all(|pack| hex(&pack.id) != id), "{name} is listed and retired");
    }
}
