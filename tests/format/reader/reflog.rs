//! `spec/storage.md`, "Reflogs".

use std::fs;
use std::path::Path;

use chrono::NaiveDateTime;

use super::bytes::Input;
use super::records::{Address, read_record};
use super::{Coverage, hash, hex};

const SEGMENT_LENGTH: usize = 128;

pub struct Reflog {
    /// Those of its segments, and then the recent ones.
    pub entries: Vec<ReflogEntry>,
    pub inherited_count: usize,
}

pub struct ReflogEntry {
    pub time: i64,
    pub revision: Address,
    pub operation: String,
}

impl Reflog {
    pub fn read(input: &mut Input, directory: &Path, coverage: &mut Coverage) -> Self {
        let mut entries = Vec::new();
        for (address, first_time) in input.list(|input| (input.array::<32>(), input.int())) {
            coverage.record("reflog segment");
            let file = fs::read(directory.join(format!("{}.reflog", hex(&address)))).unwrap();
            let segment = read_record(&file, b'L', |input| input.list(ReflogEntry::read));
            assert_eq!(
                (hash(&file), segment[0].time, segment.len()),
                (address, first_time, SEGMENT_LENGTH)
            );
            entries.extend(segment);
        }
        let recent = input.list(ReflogEntry::read);
        assert!((1..=SEGMENT_LENGTH).contains(&recent.len()), "the number of recent entries");
        entries.extend(recent);
        assert!(entries.is_sorted_by_key(|entry| entry.time), "a reflog's times do not ascend");
        entries.iter().for_each(|entry| entry.check_operation(coverage));

        let (inherited_count, mirror) = (input.uint(), input.option(Input::array::<32>));
        coverage.record_if(inherited_count > 0, "inherited reflog entries");
        coverage.record_if(mirror.is_some(), "mirrored reflog");
        Self { entries, inherited_count }
    }
}

impl ReflogEntry {
    fn read(input: &mut Input) -> Self {
        Self { time: input.int(), revision: input.array(), operation: input.text() }
    }

    fn check_operation(&self, coverage: &mut Coverage) {
        let Some((_, real_time)) = self.operation.split_once(", recorded ") else {
            return coverage.record(format!("operation {}", self.operation));
        };
        coverage.record("backdated reflog entry");
        assert!(real_time.parse::<NaiveDateTime>().is_ok(), "{}", self.operation);
    }
}
