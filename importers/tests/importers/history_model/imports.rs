//! Imports, and invariant 7 for rows: a skipped line or a truncated file deletes nothing.

use std::collections::BTreeSet;

use daybook_importers::{Error, Options, ReadOptions, Replace};

use super::dataset::{Dataset, Key, TableId, create_hourly_row};
use super::files::{Format, Line};
use super::operation::{Defect, Import};
use super::simulation::Simulation;

impl Simulation {
    pub fn run_import(&mut self, index: usize, import: &Import) {
        let Import { format, replace, allow_removals, defect, .. } = *import;
        let (mut lines, mut malformed_index, mut skips) = (import.lines.clone(), None, false);
        match defect {
            Some(Defect::Truncated { line_count }) => lines.truncate(line_count),
            Some(Defect::Malformed { index, skip_bad_lines }) => {
                (malformed_index, skips) = (Some(index), skip_bad_lines);
            }
            None => {}
        }
        let text = format.format_file(&lines, malformed_index);
        let reading = ReadOptions { skip_bad_lines: skips, ..ReadOptions::default() };
        let options = Options { replace, reading, allow_removals, ..Options::default() };
        let result = self.import_file(index, format, &text, &options);
        if let Some(malformed_index) = malformed_index {
            if !skips {
                assert!(result.is_err(), "a malformed line was accepted");
                return self.coverage.record("import rejected for a malformed line");
            }
            lines.remove(malformed_index);
        }

        let before = self.get_dataset(index);
        let mut removals = list_removals(before, format, &lines, replace);
        if skips && !removals.is_empty() {
            removals.clear();
            self.coverage.record("import whose skipped line prevents removals");
        }
        let before = self.get_dataset(index);
        let expected = apply_import(before, &lines, &removals);
        let is_guess = !allow_removals && removals.iter().any(|line| is_past_end(line, &lines));
        let outcome = match result {
            Err(Error::Removals(findings)) => {
                // A user's table is also guarded by the share of rows and by emptied columns.
                let is_guarded = !format.tables()[0].is_noaa()
                    && !allow_removals
                    && (!removals.is_empty() || lines.iter().all(|line| line.row[1].is_none()));
                assert!(is_guess || is_guarded, "the import was rejected: {findings}");
                let is_truncated = matches!(defect, Some(Defect::Truncated { .. }));
                self.coverage.record_if(is_truncated, "import rejected for a truncated file");
                return self.coverage.record("import rejected for its removals");
            }
            result => result.unwrap(),
        };
        assert!(!is_guess, "rows past the end of the input were removed without allow_removals");
        let expected = resume_corrections(expected, &lines, &self.read_head(index));
        self.commit_edit(index, outcome, expected);

        let repeated = self.import_file(index, format, &text, &options).unwrap();
        assert_eq!(repeated.revision, None, "importing the same file again made a revision");
        self.coverage.record_if(!removals.is_empty(), "import that removes rows");
        self.coverage.record_if(
            outcome.revision.is_some(),
            match format {
                Format::GhcnDaily => "import of GHCN-Daily",
                Format::Ghcnh => "import of GHCNh",
                Format::Soil => "import of a user's daily table",
                Format::Sites => "import of a user's reference table",
            },
        );
    }

    pub fn import_file(
        &self,
        index: usize,
        format: Format,
        text: &str,
        options: &Options,
    ) -> daybook_importers::Result<daybook_store::Outcome> {
        format.import_file(&self.open_repository(index), text, options, self.temp_directory.path())
    }
}

/// The stored lines that a replacing import covers, and that its `lines` lack.
fn list_removals(before: &Dataset, format: Format, lines: &[Line], replace: Replace) -> Vec<Line> {
    let is_removed = |stored: &Line| {
        let own_lines = lines.iter().filter(|line| line.key.station == stored.key.station);
        let times: BTreeSet<_> = own_lines.map(|line| (line.key.day, line.hour)).collect();
        let time = (stored.key.day, stored.hour);
        let is_covered = match replace {
            Replace::Nothing => false,
            _ if format == Format::Sites => true,
            Replace::BetweenReports => {
                times.range(..=time).next().is_some() && times.range(time..).next().is_some()
            }
        };
        is_covered && !lines.iter().any(|line| (line.key, line.hour) == (stored.key, stored.hour))
    };
    format.list_lines(&before.list_source_rows()).into_iter().filter(is_removed).collect()
}

fn apply_import(before: &Dataset, lines: &[Line], removals: &[Line]) -> Dataset {
    let mut dataset = before.clone();
    let upserts = lines.iter().map(|line| (line, Some(line.row)));
    for (line, row) in upserts.chain(removals.iter().map(|line| (line, None))) {
        dataset.update_entry(line.key, |entry| {
            if line.key.table == TableId::AirTemp {
                let mut hours = entry.source.map_or([None; 2], |row| [row[0], row[1]]);
                hours[line.hour] = row.and_then(|row| row[0]);
                entry.source = create_hourly_row(hours);
            } else {
                entry.source = row;
            }
        });
    }
    dataset
}

/// Whether `lines` have nothing after `stored` in its series, as if their file were truncated.
fn is_past_end(stored: &Line, lines: &[Line]) -> bool {
    !lines.iter().any(|line| {
        line.key.table == stored.key.table
            && (line.key.station == stored.key.station || !line.key.table.is_daily())
            && (line.key, line.hour) > (stored.key, stored.hour)
    })
}

/// A correction must resume if the input has a row of its table on or after its day. It may if
/// only the source has, so there the model follows `actual`.
fn resume_corrections(mut dataset: Dataset, lines: &[Line], actual: &Dataset) -> Dataset {
    for key in Vec::from_iter(dataset.0.keys().copied()) {
        let is_reached = |other: Key| other.table == key.table && other.day >= key.day;
        let may_resume = dataset.list_source_rows().into_keys().any(is_reached);
        if lines.iter().any(|line| is_reached(line.key))
            || may_resume && actual.get_entry(key).waiting.is_none()
        {
            dataset.update_entry(key, |entry| entry.waiting = None);
        }
    }
    dataset
}
