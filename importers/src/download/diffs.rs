//! NOAA's `superghcnd` diffs between versions of GHCN-Daily.
//!
//! A diff is a tar.gz of `insert.csv`, `update.csv` and `delete.csv` in the long format. It is
//! validated strictly, and any deviation is an error, after which the year files are used.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use daybook_net::redact;
use daybook_store::{Day, DayRange, KeyFilter, Transaction};

use super::plan::Batch;
use super::site::Site;
use super::transfer::receive_body;
use super::version::parse_compact_day;
use super::{DownloadOptions, Result};
use crate::ingest::calendar::day_to_year;
use crate::ingest::input::lines;
use crate::noaa::ghcn::{Element, MISSING, Observation, Visitor, canada};
use crate::noaa::stations::StationId;
use crate::{Cause, Input, Options, ReadOptions, scan_ghcn};

const DIRECTORY: &str = "superghcnd/";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Insert,
    Update,
    Delete,
}

const MEMBERS: [(&str, Operation); 3] = [
    ("insert.csv", Operation::Insert),
    ("update.csv", Operation::Update),
    ("delete.csv", Operation::Delete),
];

type RowKey = (Element, Day, StationId);

/// A diff's changes by year.
type Diff = BTreeMap<i32, Vec<(Operation, Observation)>>;

/// The days of the versions before and after a diff.
pub(super) type DiffSpan = (Day, Day);

/// The diffs of one server. Each is downloaded at most once.
pub(super) struct Diffs {
    /// Sorted.
    spans: Vec<DiffSpan>,
    loaded: BTreeMap<DiffSpan, Result<Diff, Cause>>,
    /// The bytes of text that may still be loaded.
    remaining_bytes: u64,
}

/// The net effect of a chain of diffs on one row.
struct RowChange {
    /// Whether the row must exist beforehand, if that is known.
    existed: Option<bool>,
    /// The row afterwards, with [`MISSING`] if it is deleted.
    observation: Observation,
}

/// The net effect of a chain of diffs on a batch.
pub(super) struct ChangeSet(BTreeMap<RowKey, RowChange>);

fn parse_name(name: &str) -> Option<DiffSpan> {
    let (from, to) = name.strip_circumfix("superghcnd_diff_", ".tar.gz")?.split_once("_to_")?;
    let span = (parse_compact_day(from.as_bytes())?, parse_compact_day(to.as_bytes())?);
    (span.0 < span.1).then_some(span)
}

fn format_name((from, to): DiffSpan) -> String {
    format!("superghcnd_diff_{from}_to_{to}.tar.gz").replace('-', "")
}

fn get_key(observation: &Observation) -> RowKey {
    (observation.element, observation.day, observation.station)
}

/// Whether NOAA may have a row for this key that an import does not store.
fn may_be_unreported(observation: &Observation) -> bool {
    observation.station.has_prefix(StationId::RENAMED_PREFIX)
        && canada::is_gust(observation.element)
}

impl Diffs {
    /// Lists the diffs of `site`. There are none if that fails.
    pub fn list(site: &Site, options: &Options) -> Diffs {
        let listed = site.list_directory(DIRECTORY, &|name| parse_name(name).is_some());
        let names = listed.iter().flatten().map(|file| file.name.as_str());
        let mut spans = Vec::from_iter(names.filter_map(parse_name));
        spans.sort();
        Diffs { spans, loaded: BTreeMap::new(), remaining_bytes: options.memory as u64 / 8 }
    }

    /// The unbroken chain from `start` that comes closest to `end`, and the day that it reaches.
    /// `None` unless some diff ends on that day.
    pub fn find_chain(&self, start: Day, end: Day) -> Option<(Day, Vec<DiffSpan>)> {
        let mut previous_days = BTreeMap::new();
        for &(from, to) in &self.spans {
            if to <= end && (from == start || previous_days.contains_key(&from)) {
                previous_days.entry(to).or_insert(from);
            }
        }
        let reached = previous_days.keys().next_back().copied().unwrap_or(start);
        let get_span = |to: Day| Some((*previous_days.get(&to)?, to));
        let mut chain =
            Vec::from_iter(std::iter::successors(get_span(reached), |span| get_span(span.0)));
        chain.reverse();
        self.spans.iter().any(|span| span.1 == reached).then_some((reached, chain))
    }

    /// The number of valid diffs that have been downloaded.
    pub fn count_loaded(&self) -> u64 {
        self.loaded.values().flatten().count() as u64
    }

    /// The changes of `chain` to the days and stations of `batch`, which lies within one year.
    pub fn collect_changes(
        &mut self,
        site: &Site,
        chain: &[DiffSpan],
        batch: &Batch,
        download_options: &DownloadOptions,
    ) -> Result<ChangeSet, Cause> {
        let mut changes = BTreeMap::<RowKey, RowChange>::new();
        for &span in chain {
            let url = site.address.join(DIRECTORY) + &format_name(span);
            let diff = self.loaded.entry(span).or_insert_with(|| {
                let download = download_options.http.get(&url).map_err(|it| it.to_string())?;
                let bytes =
                    receive_body(download, download_options).map_err(|it| it.to_string())?;
                parse_diff(&bytes, span, &mut self.remaining_bytes)
                    .map_err(|cause| format!("{}: {cause}", redact(&url)))
            });
            let diff = diff.as_ref().map_err(Cause::clone)?;
            for &(operation, observation) in diff.get(&batch.year()).into_iter().flatten() {
                if !batch.days.contains(observation.day) || !batch.has_station(observation.station)
                {
                    continue;
                }
                let existed =
                    (!may_be_unreported(&observation)).then_some(operation != Operation::Insert);
                let value =
                    if operation == Operation::Delete { MISSING } else { observation.value };
                let mut change =
                    RowChange { existed, observation: Observation { value, ..observation } };
                if let Some(earlier) = changes.get(&get_key(&observation)) {
                    change.check_precondition(earlier.observation.value != MISSING)?;
                    change.existed = earlier.existed;
                }
                changes.insert(get_key(&observation), change);
            }
        }
        Ok(ChangeSet(changes))
    }
}

impl RowChange {
    fn check_precondition(&self, exists: bool) -> Result<(), Cause> {
        let Observation { station, day, element, .. } = self.observation;
        let cause = match self.existed {
            Some(true) if !exists => "changes a row that does not exist",
            Some(false) if exists => "inserts a row that exists",
            _ => return Ok(()),
        };
        Err(format!("a diff {cause}: {element} of {station} on {day}"))
    }
}

impl ChangeSet {
    /// The new rows, with [`MISSING`] for a deletion, or why they do not fit the stored rows.
    pub fn validate(&self, transaction: &Transaction) -> Result<Result<Vec<Observation>, Cause>> {
        let changes = Vec::from_iter(self.0.values());
        let get_partition =
            |change: &RowChange| (change.observation.element, change.observation.day);
        let mut observations = Vec::new();
        for group in changes.chunk_by(|a, b| get_partition(a) == get_partition(b)) {
            let (element, day) = get_partition(group[0]);
            let mut stored = KeyFilter::of([""; 0]);
            if transaction.base().find_table(&element.table()).is_some() {
                let keys =
                    KeyFilter::of(group.iter().map(|change| change.observation.station.as_str()));
                let table = transaction.source_table(&element.table(), DayRange::only(day))?;
                let rows = table.on(day)?.rows(&keys)?;
                stored = KeyFilter::of((0..rows.len()).map(|row| rows.columns[0].value(row)));
            }
            for change in group {
                let exists = stored.contains(&change.observation.station.as_str().into());
                if let Err(cause) = change.check_precondition(exists) {
                    return Ok(Err(cause));
                }
                if exists || change.observation.value != MISSING {
                    observations.push(change.observation);
                }
            }
        }
        Ok(Ok(observations))
    }
}

/// Validates a diff of at most `max_bytes` of text, and returns its row count. It is for `fuzz/`.
#[doc(hidden)]
pub fn count_diff_rows(bytes: &[u8], name: &str, mut max_bytes: u64) -> Result<usize, Cause> {
    let span = parse_name(name).ok_or("it does not have the name of a diff")?;
    Ok(parse_diff(bytes, span, &mut max_bytes)?.values().map(Vec::len).sum())
}

fn parse_diff(bytes: &[u8], span: DiffSpan, remaining_bytes: &mut u64) -> Result<Diff, Cause> {
    let describe = |error: io::Error| format!("it is not a valid tar.gz ({error})");
    let mut tar_bytes = Vec::new();
    let decoder = flate2::bufread::MultiGzDecoder::new(bytes);
    let len = decoder.take(*remaining_bytes + 1).read_to_end(&mut tar_bytes).map_err(describe)?;
    *remaining_bytes =
        remaining_bytes.checked_sub(len as u64).ok_or("the diffs exceed the memory limit")?;
    if !tar_bytes.ends_with(&[0; 1024]) {
        return Err("it is not a complete tar archive".into());
    }

    let (mut diff, mut operations) = (Diff::new(), Vec::new());
    for entry in tar::Archive::new(tar_bytes.as_slice()).entries().map_err(describe)? {
        let mut entry = entry.map_err(describe)?;
        if entry.header().entry_type().is_dir() {
            continue;
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).escape_debug().to_string();
        let member = MEMBERS.iter().find(|(suffix, _)| name.ends_with(suffix));
        let is_expected = |(_, operation): &&(&str, Operation)| {
            entry.header().entry_type().is_file() && !operations.contains(operation)
        };
        let &(_, operation) =
            member.filter(is_expected).ok_or_else(|| format!("the member {name} is unexpected"))?;
        operations.push(operation);
        let mut text = Vec::new();
        entry.read_to_end(&mut text).map_err(describe)?;
        for observation in parse_member(&name, text)? {
            let lacks_value = observation.value == MISSING && !may_be_unreported(&observation);
            if (lacks_value && operation != Operation::Delete) || observation.day > span.1.plus(1) {
                let Observation { station, day, element, .. } = observation;
                return Err(format!("{name} has an invalid {element} of {station} on {day}"));
            }
            diff.entry(day_to_year(observation.day)).or_default().push((operation, observation));
        }
    }
    for changes in diff.values_mut() {
        changes.sort_unstable_by_key(|(_, observation)| get_key(observation));
        if let Some([(_, repeated), _]) =
            changes.array_windows().find(|[a, b]| get_key(&a.1) == get_key(&b.1))
        {
            let (element, day, station) = get_key(repeated);
            return Err(format!("it has {element} of {station} on {day} twice"));
        }
    }
    if operations.is_empty() { Err("it has no members".into()) } else { Ok(diff) }
}

/// The rows of `text`, each line of which must have the eight fields of a year file.
fn parse_member(name: &str, text: Vec<u8>) -> Result<Vec<Observation>, Cause> {
    let line_count = lines(&text).count();
    if line_count == 0 {
        return Ok(Vec::new());
    }
    let has_eight_fields = |line: &[u8]| line.iter().filter(|&&byte| byte == b',').count() == 7;
    let is_complete = lines(&text).all(|(_, line)| has_eight_fields(line));
    let input = Input::stream(name, Cursor::new(text));
    let scanned = scan_ghcn([input], &ReadOptions::default(), RowCollector::default);
    let visitors = scanned.map_err(|error| error.to_string())?.visitors;
    let rows = Vec::from_iter(visitors.into_iter().flat_map(|visitor| visitor.0));
    match is_complete && rows.len() == line_count {
        true => Ok(rows),
        false => Err(format!("{name} has a line that is not a row of eight fields")),
    }
}

#[derive(Default)]
struct RowCollector(Vec<Observation>);

impl Visitor for RowCollector {
    fn observe(&mut self, observation: &Observation, _line: u64) {
        self.0.push(*observation);
    }

    fn observe_missing(&mut self, observation: &Observation) {
        self.0.push(*observation);
    }
}
