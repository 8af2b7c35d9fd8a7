//! `spec/index.md`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use super::Coverage;
use super::bytes::Input;
use super::history::State;
use super::node::Value;
use super::packs::Objects;
use super::records::{Address, Day, Link, ListedPack, read_record, read_span};
use super::tree::Shape;

const PERIOD_DAYS: i64 = 4096;

pub struct IndexFile {
    table: String,
    pack: ListedPack,
    revision: Address,
    time: i64,
    schema: Address,
    timeline: Address,
    days: RangeInclusive<Day>,
    coverage: Address,
    directory: Link,
}

impl IndexFile {
    pub fn read(input: &mut Input) -> Self {
        let file = Self {
            table: input.text(),
            pack: ListedPack { id: input.array(), size: input.uint(), objects: input.uint() },
            revision: input.array(),
            time: input.int(),
            schema: input.array(),
            timeline: input.array(),
            days: read_span(input),
            coverage: input.array(),
            directory: Link::read(input),
        };
        let _location = (input.uint(), input.uint());
        file
    }

    /// Checks that the file has the rows of its table, in the revision that it was built from.
    pub fn check(
        &self,
        directory: &Path,
        states: &BTreeMap<Address, State>,
        coverage: &mut Coverage,
    ) {
        coverage.record("index");
        let state = &states[&self.revision];
        let table = &state.tables[&self.table];
        assert_eq!(
            (self.time, self.schema, self.timeline),
            (state.revision.time, table.schema.id, table.root.unwrap().address)
        );
        let objects = Objects::read(directory, std::slice::from_ref(&self.pack), "index", coverage);
        let leaves = read_record(&objects.records[&self.coverage], b'C', |input| {
            input.list(|input| (input.array::<32>(), read_span(input)))
        });
        assert!(leaves.is_sorted_by(|a, b| a.1.end() + 1 == *b.1.start()));
        assert_eq!(self.days, *leaves[0].1.start()..=*leaves.last().unwrap().1.end());

        let (key_length, mut rows) = (table.schema.key_length, Vec::new());
        let (directory_shape, segment_shape) = Shape::index(&table.schema);
        let entries = directory_shape.read(&objects, Some(self.directory), coverage);
        for (entry, link) in entries.rows.iter().zip(entries.links) {
            let segment = &objects.nodes[&link.address];
            assert_eq!(entry[key_length + 1..], segment_shape.summary(segment));
            let period = entry[key_length].cell();
            assert_eq!((period - self.days.start()) % PERIOD_DAYS, 0);
            for row in &segment.columns.rows {
                let day = Value::Cell(period + row[0].cell());
                rows.push([&entry[..key_length], &[day], &row[1..]].concat());
            }
        }
        let mut expected = Vec::new();
        for (day, (_, rows)) in table.trees.range(Some(*self.days.start())..=Some(*self.days.end()))
        {
            let day = [Value::Cell(day.unwrap())];
            expected.extend(
                rows.iter().map(|it| [&it[..key_length], &day, &it[key_length..]].concat()),
            );
        }
        expected.sort();
        assert!(rows == expected, "the index of {} differs from its days", self.table);
    }
}
