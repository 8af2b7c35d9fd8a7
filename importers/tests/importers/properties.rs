//! Seeded properties: the same rows give the same state however they are imported, and importing
//! them again writes nothing.

use std::collections::BTreeMap;

use daybook_importers::Source::{GhcnDaily, Isd};
use daybook_importers::{Options, ReadOptions, Source, scan_ghcn};
use daybook_store::Day;
use rand::prelude::*;

use crate::ghcn::Collector;
use crate::synthetic::{HARBOUR, Report, SUMMIT, isd_csv, isd_raw, report};
use crate::temp_repository::{TempRepository, replace_options, stream};

const SEEDS: std::ops::Range<u64> = 0..8;

fn random_day(rng: &mut StdRng, within: i32) -> Day {
    Day::from_ymd(1969, 12, 29).unwrap().plus(rng.random_range(0..within))
}

/// Files that each contain all or none of a station's hour, since an input replaces its hours.
fn isd_files(rng: &mut StdRng) -> Vec<String> {
    let mut hours: BTreeMap<_, Vec<Report>> = BTreeMap::new();
    for _ in 0..400 {
        let (day, minute) = (random_day(rng, 6), rng.random_range(0..144) * 10);
        let made = Report {
            station: [HARBOUR, SUMMIT, "A0000312345"].choose(rng).unwrap(),
            kind: ["FM-12", "FM-15", "FM-16"].choose(rng).unwrap(),
            name: ["ONE, XA", "OTHER, NY US"].choose(rng).unwrap(),
            latitude: rng.random_range(1..4) * 1000,
            quality: *['1', '5', 'A', '6'].choose(rng).unwrap(),
            ceiling: *[22000, 99999, 300, 900].choose(rng).unwrap(),
            wind: rng.random_range(0..1000),
            ..report(
                &format!("{day}T{:02}:{:02}", minute / 60, minute % 60),
                rng.random_range(-50..50),
            )
        };
        hours.entry((made.station, day.number() * 24 + (minute + 30) / 60)).or_default().push(made);
    }
    let mut files = vec![Vec::new(); 5];
    hours.into_values().for_each(|reports| files.choose_mut(rng).unwrap().extend(reports));
    let write = |mut reports: Vec<Report>| {
        reports.shuffle(rng);
        if rng.random() { isd_csv(&reports) } else { isd_raw(&reports) }
    };
    files.into_iter().map(write).collect()
}

fn ghcn_lines(rng: &mut StdRng) -> Vec<String> {
    let mut rows = BTreeMap::new();
    for _ in 0..600 {
        let (station, day) =
            (rng.random_range(0..40), random_day(rng, 70).to_string().replace('-', ""));
        let key =
            format!("XAC{station:08},{day},{}", ["PRCP", "TMAX", "WT01"].choose(rng).unwrap());
        let [mflag, qflag, sflag] = [(); 3].map(|()| *["", "", "T", "7"].choose(rng).unwrap());
        let (value, time) = (
            rng.random_range(-9998..99999) >> rng.random_range(0..16),
            ["", "0700", "2400"].choose(rng).unwrap(),
        );
        rows.insert(key.clone(), format!("{key},{value},{mflag},{qflag},{sflag},{time}\n"));
    }
    let mut lines: Vec<_> = rows.into_values().collect();
    lines.shuffle(rng);
    lines
}

fn ghcn_files(rng: &mut StdRng) -> Vec<String> {
    ghcn_lines(rng).chunks(130).map(<[String]>::concat).collect()
}

/// Reports of every station before and after all generated days, so that `replace` covers those.
fn format_enclosing_reports(source: Source) -> String {
    if source == GhcnDaily {
        let format_rows =
            |id| [1969, 1971].map(|year| format!("XAC{id:08},{year}0101,PRCP,1,,,,\n"));
        return (0..40).flat_map(format_rows).collect();
    }
    let create_reports = |station| {
        [1969, 1971].map(|year| Report { station, ..report(&format!("{year}-01-01T12:00"), 1) })
    };
    isd_csv([HARBOUR, SUMMIT, "A0000312345"].map(create_reports).as_flattened())
}

fn check_any_order(source: Source, files_from: fn(&mut StdRng) -> Vec<String>) {
    for seed in SEEDS {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut files = files_from(rng);
        let inputs = |files: &[String]| files.iter().map(|file| stream("input", file)).collect();
        let single_import = TempRepository::new(source);
        assert_eq!(
            single_import.try_import(inputs(&files), &Options::default()).unwrap().spilled_bytes,
            0
        );

        files.shuffle(rng);
        let low_memory = TempRepository::new(source);
        let options =
            Options { memory: 1000, threads: Some(rng.random_range(1..5)), ..Options::default() };
        assert!(low_memory.try_import(inputs(&files), &options).unwrap().spilled_bytes > 0);
        assert_eq!(low_memory.state(), single_import.state(), "seed {seed}");

        let incremental = TempRepository::new(source);
        for file in &files {
            incremental.import(file);
        }
        assert_eq!(incremental.state(), single_import.state(), "seed {seed}");

        let before = incremental.revision();
        incremental.import(files.choose(rng).unwrap());
        incremental.try_import(inputs(&files), &replace_options()).unwrap();
        assert_eq!(incremental.revision(), before, "seed {seed}");
    }
}

#[test]
fn isd_in_any_order_and_any_memory() {
    check_any_order(Isd, isd_files);
}

#[test]
fn ghcn_in_any_order_and_any_memory() {
    check_any_order(GhcnDaily, ghcn_files);
}

#[test]
fn replace_with_complete_input_matches_reference_import() {
    for (source, files_from) in [(Isd, isd_files as fn(&mut StdRng) -> _), (GhcnDaily, ghcn_files)]
    {
        for seed in SEEDS {
            let rng = &mut StdRng::seed_from_u64(seed);
            let [repo, reference] = [(); 2].map(|()| TempRepository::new(source));
            let inputs =
                |files: &[String]| files.iter().map(|file| stream("input", file)).collect();
            repo.try_import(inputs(&files_from(rng)), &Options::default()).unwrap();
            let mut files = files_from(rng);
            files.push(format_enclosing_reports(source));
            let memory = *[1000, 1 << 30].choose(rng).unwrap();
            let options = Options { allow_removals: true, memory, ..replace_options() };
            repo.try_import(inputs(&files), &options).unwrap();
            reference.try_import(inputs(&files), &Options::default()).unwrap();
            // Details may differ, since a raw file does not remove a name from a CSV file.
            let [left, right] = [repo, reference].map(|item| {
                let span = |line: &String| line.rsplit(',').take(2).collect::<String>();
                (item.head(), Vec::from_iter(item.lines("stations").iter().map(span)))
            });
            assert_eq!(left, right, "{source:?}, seed {seed}");
        }
    }
}

/// Its 30 years take several batches, and some stored days lie between two of them.
#[test]
fn replace_removes_rows_between_batches() {
    let format_rows = |step: usize| {
        let days = (0..=11_200)
            .step_by(step)
            .map(|offset| Day::from_ymd(1970, 1, 1).unwrap().plus(offset));
        String::from_iter(days.map(|day| {
            format!("XAC00000001,{},TMAX,{step},,,,\n", day.to_string().replace('-', ""))
        }))
    };
    let [repo, reference] = [(); 2].map(|()| TempRepository::new(GhcnDaily));
    repo.import(format_rows(8));
    let options = Options { allow_removals: true, ..replace_options() };
    repo.try_import(vec![stream("input", format_rows(32))], &options).unwrap();
    reference.import(format_rows(32));
    assert_eq!(repo.head(), reference.head());
}

/// A trailing space disables the fast path, and the general reader ignores it.
#[test]
fn ghcn_fast_path_matches_general_reader_on_corrupt_lines() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut lines: Vec<Vec<u8>> =
        (0..40).flat_map(|_| ghcn_lines(rng)).map(|line| line.trim().into()).collect();
    for line in &mut lines[1..] {
        let (at, byte) =
            (rng.random_range(0..line.len()), *b",,-09A\"; .\t\r\0\xff".choose(rng).unwrap());
        match rng.random_range(0..4) {
            0 => line[at] = byte,
            1 => line.insert(at, byte),
            2 => drop(line.remove(at)),
            _ => {}
        }
    }
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let [fast, fast_with_crlf, general] = [&b"\n"[..], b"\r\n", b" \n"].map(|ending| {
        let options = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
        let inputs = [stream("input", lines.join(ending))];
        one_thread.install(|| scan_ghcn(inputs, &options, || Collector(Vec::new()))).unwrap()
    });
    assert!(fast.observations > 5000 && fast.read.bad_lines > 5000);
    assert!(fast.visitors[0].0 == general.visitors[0].0);
    assert!(fast_with_crlf.visitors[0].0 == general.visitors[0].0);
}
