//! What `check` finds in NOAA's files once their quality flags are removed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::read_to_string;
use std::path::Path;

use daybook_testkit::find_test_data;
use flate2::read::MultiGzDecoder;

use crate::harness::Sandbox;

/// Each group is one repository, since the groups overlap.
const FILE_GROUPS: [&[&str]; 3] = [
    &["2017-10", "meta/stations-128024.csv.gz"],
    &["by_year"],
    &[
        "dly",
        "by_station",
        "vintages/USC00106388/2026-07-13.csv.gz",
        "vintages/USC00485345/2026-07-13.csv.gz",
        "vintages/USW00003870/2025-03-04.dly",
    ],
];

#[derive(Default)]
struct RemovedFlags {
    /// By `STATION,YYYYMMDD,ELEMENT`.
    flags: HashMap<String, char>,
    value_count: usize,
}

impl RemovedFlags {
    fn strip_dly_line(&mut self, line: &str, output: &mut String) {
        output.push_str(&line[..21]);
        for day in 1..=31 {
            let cell = &line[13 + 8 * day..][..8];
            self.value_count += usize::from(!cell.starts_with("-9999"));
            if let Some(flag) = cell[6..7].trim().chars().next() {
                self.flags.insert(
                    format!("{},{}{day:02},{}", &line[..11], &line[11..17], &line[17..21]),
                    flag,
                );
            }
            output.extend([&cell[..6], " ", &cell[7..]]);
        }
    }

    fn strip_csv_line(&mut self, line: &str, output: &mut String) {
        self.value_count += 1;
        // The flag is followed by the source flag and the time.
        let end = line.rmatch_indices(',').nth(1).unwrap().0;
        let flag = line[..end].chars().next_back().filter(|&flag| flag != ',');
        // An import stores Canada's current ids.
        let key = &line[..25];
        let get_key =
            || key.strip_prefix("CA0").map_or(key.to_owned(), |rest| format!("CAN{rest}"));
        self.flags.extend(flag.map(|flag| (get_key(), flag)));
        output.extend([&line[..end - usize::from(flag.is_some())], &line[end..]]);
    }

    fn copy_without_flags(&mut self, path: &Path, sandbox: &Sandbox) {
        if path.is_dir() {
            let entries = fs::read_dir(path).unwrap();
            return entries
                .for_each(|entry| self.copy_without_flags(&entry.unwrap().path(), sandbox));
        }
        let (name, file) = (path.file_name().unwrap().to_str().unwrap(), File::open(path).unwrap());
        let text = if name.ends_with(".gz") {
            read_to_string(MultiGzDecoder::new(file))
        } else {
            read_to_string(file)
        };
        let (mut output, first_count) = (String::new(), self.value_count);
        for line in text.unwrap().lines() {
            match name {
                _ if name.starts_with("stations") => output.push_str(line),
                _ if name.ends_with(".dly") => self.strip_dly_line(line, &mut output),
                _ => self.strip_csv_line(line, &mut output),
            }
            output.push('\n');
        }
        sandbox.write(&format!("in/{first_count}-{}", name.trim_suffix(".gz")), output);
    }
}

#[test]
fn check_finds_most_values_flagged_x_g_or_i_and_few_unflagged_ones() {
    let Some(directory) = find_test_data("ghcn") else { return };
    // For each flag, the number of values found and their total.
    let mut counts = BTreeMap::<char, [usize; 2]>::new();
    let (mut unflagged_count, mut false_counts) = (0, BTreeMap::<String, usize>::new());
    for paths in FILE_GROUPS {
        let (sandbox, mut removed) = (Sandbox::new(), RemovedFlags::default());
        paths.iter().for_each(|path| removed.copy_without_flags(&directory.join(path), &sandbox));
        sandbox.run("import ghcn in").assert_ok();
        removed.flags.values().for_each(|&flag| counts.entry(flag).or_default()[1] += 1);
        unflagged_count += removed.value_count - removed.flags.len();
        for row in
            sandbox.run("check -r csv").parse_rows().iter().filter(|it| !it["value"].is_empty())
        {
            let key =
                [&row["station"], &row["date"].replace('-', ""), &row["table"].to_uppercase()];
            match removed.flags.get(&key.map(String::as_str).join(",")) {
                Some(&flag) => counts.entry(flag).or_default()[0] += 1,
                None => *false_counts.entry(row["check"].clone()).or_default() += 1,
            }
        }
    }
    for (flag, [found_count, total]) in &counts {
        println!(
            "{flag}: {found_count} of {total}, {:.1}%",
            100.0 * *found_count as f64 / *total as f64
        );
    }
    let false_count: usize = false_counts.values().sum();
    let share = false_count as f64 / unflagged_count as f64;
    println!(
        "unflagged: {false_count} of {unflagged_count}, {:.4}%: {false_counts:?}",
        100.0 * share
    );
    for flag in ['X', 'G', 'I'] {
        let [found_count, total] = counts[&flag];
        assert!(found_count * 10 >= total * 8, "flag {flag}: found {found_count} of {total}");
    }
    assert!(share < 0.001, "{false_count} of {unflagged_count} unflagged values were reported");
}
