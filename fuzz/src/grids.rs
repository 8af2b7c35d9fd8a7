//! GRIB and NetCDF-3, through the splitter.

#[path = "../../split/tests/split/fixtures.rs"]
pub mod fixtures;

use std::fs;

use daybook_split::{Destination, SplitOptions, SplitStorage, TaskResult};

use self::fixtures::{ERA_T, Grib2Field, NO_BITMAP, T, U, build_isobaric_field, build_netcdf_file};

/// Output templates that together cover every way of computing a key.
const GRIB_TEMPLATES: [&str; 4] = [
    "{shortName}_{paramId}_{typeOfLevel}_{level}_{centre}",
    "{stepRange}_{startStep}_{endStep}_{stepType}_{validityDate}_{validityTime}",
    "{levtype}_{levelist}_{date}_{time}_{step}_{topLevel}_{bottomLevel}",
    "{gridType}_{dataDate}_{dataTime}_{dataType}_{expver}_{stream}_{number}",
];

/// Splits `bytes`, and passes the result to `check` before the outputs are deleted.
fn split(bytes: &[u8], name: &str, filter: Option<&str>, check: impl FnOnce(TaskResult)) {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| format!("{}/{name}", directory.path().display());
    fs::write(path("in"), bytes).unwrap();
    let options =
        SplitOptions::new(path("in"), Destination::Template(path(&format!("out-{name}"))));
    let options = SplitOptions { filter: filter.map(String::from), ..options };
    let storage = SplitStorage::new(Default::default());
    check(options.list_tasks(&storage).unwrap()[0].run(&storage));
}

/// Splits `bytes`, and then splits the first output again, which must be valid.
fn split_twice(bytes: &[u8], name: &str, filter: Option<&str>, second_template: &str) {
    split(bytes, name, filter, |task_result| {
        let Some(first) = task_result.written.first() else { return };
        let output = fs::read(first).unwrap();
        split(&output, second_template, None, |second| {
            let is_corrupted =
                second.error.as_ref().is_some_and(|cause| cause.starts_with("at byte"));
            assert!(!is_corrupted, "an output cannot be read: {second:?}");
        });
    });
}

pub fn grib(bytes: &[u8]) {
    if !bytes.starts_with(b"CDF") && !bytes.windows(4).any(|magic| magic == b"\x89HDF") {
        split_twice(bytes, GRIB_TEMPLATES[bytes.len() % GRIB_TEMPLATES.len()], None, "{edition}");
    }
}

/// The filters stop a dimension of a million points from producing as many files.
pub fn netcdf(bytes: &[u8]) {
    let (name, filter) = [
        ("{variable}", None),
        ("{variable}_{level}", Some("level=0/500")),
        ("{time}", Some("time=0/2020-01-01T06:00")),
        ("{variable}_{time}_{level}", Some("level=1/850")),
    ][bytes.len() % 4];
    if bytes.starts_with(b"CDF") {
        split_twice(bytes, name, filter, "{variable}");
    }
}

/// Pads each seed to the lengths that select each template. Readers ignore trailing bytes.
fn pad_seeds(seeds: &[Vec<u8>]) -> Vec<Vec<u8>> {
    seeds.iter().flat_map(|seed| (0..4).map(move |len| [seed, &[0; 3][..len]].concat())).collect()
}

pub fn grib_seeds() -> Vec<Vec<u8>> {
    let (t, u) = (build_isobaric_field(T, 500), build_isobaric_field(U, 850));
    pad_seeds(&[
        ERA_T.encode(),
        [b"TTAA00 KWBC\r\r\n".to_vec(), t.encode(), ERA_T.encode()].concat(),
        t.encode_with_products(
            &[t.encode_product(&[0, 0xc0]), u.encode_product(&[254]), u.encode_product(NO_BITMAP)]
                .concat(),
        ),
        Grib2Field { centre: 98, member: Some(3), statistic: Some((1, 6)), ..u }.encode(),
    ])
}

pub fn netcdf_seeds() -> Vec<Vec<u8>> {
    let fixed = build_netcdf_file(Some("level"), &[("level", &[500, 850]), ("t", &[250, 280])]);
    pad_seeds(&[fixed, build_record_file(1), build_record_file(2), build_record_file(5)])
}

/// Builds a NetCDF file with attributes, and two records of `time` and `t(time, level)`.
fn build_record_file(version: u8) -> Vec<u8> {
    let number = |number: usize, width: usize| number.to_be_bytes()[8 - width..].to_vec();
    let count = |count: usize| number(count, if version == 5 { 8 } else { 4 });
    let text = |text: &str| {
        [&count(text.len()), text.as_bytes(), &[0; 3][..text.len().wrapping_neg() % 4]].concat()
    };
    let list =
        |tag, items: &[Vec<u8>]| [number(tag, 4), count(items.len()), items.concat()].concat();
    let attribute = |(name, value): &(&str, &str)| [text(name), number(2, 4), text(value)].concat();
    let attributes = |all: &[(&str, &str)]| list(12, &Vec::from_iter(all.iter().map(attribute)));
    let variable = |name, dimensions: &[usize], pairs: &[(&str, &str)], begin| {
        let ids: Vec<u8> = dimensions.iter().flat_map(|&id| count(id)).collect();
        let begin = number(begin, if version == 1 { 4 } else { 8 });
        [text(name), count(dimensions.len()), ids, attributes(pairs), number(4, 4), count(0), begin]
            .concat()
    };
    let header = |start: usize| {
        let time = [("units", "hours since 2020-1-1 00:00 -0:00"), ("calendar", "noleap")];
        let variables = [
            variable("level", &[1], &[("scale_factor", "1")], start),
            variable("time", &[0], &time, start + 8),
            variable("t", &[0, 1], &[("coordinates", "level ../time")], start + 12),
        ];
        let dimensions = [[text("time"), count(0)].concat(), [text("level"), count(2)].concat()];
        let magic = vec![b'C', b'D', b'F', version];
        [
            magic,
            count(2),
            list(10, &dimensions),
            attributes(&[("title", "x")]),
            list(11, &variables),
        ]
        .concat()
    };
    let values = [500, 850, 0, 250, 280, 6, 251, 281].map(i32::to_be_bytes).concat();
    [header(header(0).len()), values].concat()
}
