//! Quality control of daily tables.
//!
//! The checks, their order and their thresholds follow Durre et al. (2010), "Comprehensive
//! Automated Quality Assurance of Daily Surface Observations", J. Appl. Meteor. Climatol. 49. A
//! value that fails one check is excluded from the later ones.
//!
//! Rows are stored by day, and the checks need each station's whole record. So each `Group` of
//! related variables is loaded in chunks of stations that fit in memory, with their neighbours.

mod consistency;
mod distribution;
mod finding;
mod group;
mod inventory;
mod neighbours;
mod rules;
mod sequence;
mod series;
mod station_list;
mod unit_change;

use std::sync::Arc;

use daybook_io::CancellationToken;
use daybook_results::read::Selection;
use daybook_store::{CORRECTIONS, Day, DayRange, KeyFilter, Query, Snapshot, Table, Value};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use self::finding::Findings;
use self::finding::{Check, Finding};
use self::group::{Group, Variable};
use self::inventory::{Chunk, Inventory};
use self::neighbours::Neighbours;
use self::series::{Flag, Series};
use self::station_list::StationList;
use crate::Result;

/// The values to report on. Other values are still read, as the basis of comparison.
#[derive(Debug, Clone)]
pub struct CheckQuery {
    /// Daily tables. Empty selects all.
    pub tables: Vec<String>,
    /// Values of the first key column. Empty selects all.
    pub stations: Vec<String>,
    /// The days.
    pub days: DayRange,
    /// The approximate number of bytes of values to load at once.
    pub memory: usize,
    /// Cancels the check.
    pub cancellation: CancellationToken,
}

/// Runs every check that applies to the tables of `query`.
pub fn check_tables(snapshot: &Snapshot, query: &CheckQuery) -> Result<Findings> {
    let mut daily_tables = snapshot.tables();
    daily_tables.retain(|table| table.is_daily() && table.name() != CORRECTIONS);
    let mut tables = if query.tables.is_empty() { daily_tables.clone() } else { Vec::new() };
    for name in &query.tables {
        let table = snapshot.table(name)?;
        crate::column_semantics::check_daily(&table)?;
        if tables.iter().all(|other| other.name() != table.name()) {
            tables.push(table);
        }
    }
    let selection = Selection { stations: query.stations.clone(), columns: Vec::new() };
    selection.check_stations(&Vec::from_iter(tables.iter().map(|table| (snapshot, table))))?;

    let now = chrono::Utc::now().date_naive();
    let mut checker = Checker {
        query,
        // East of Greenwich, the date can be a day ahead of UTC.
        last_day: Day::from_date(now).unwrap_or(Day::MAX).plus(1),
        station_list: StationList::load(snapshot)?,
        unknown_stations: FxHashSet::default(),
        findings: Vec::new(),
        tables,
    };
    checker.check_future_dates()?;
    for group in Group::list(&daily_tables) {
        if group.variables.iter().any(|variable| checker.is_reported(variable)) {
            checker.check_group(&group)?;
        }
    }
    Ok(Findings::new(checker.findings, snapshot.id()))
}

struct Checker<'a> {
    query: &'a CheckQuery,
    /// The tables to report on.
    tables: Vec<Table>,
    /// The latest day that is not in the future.
    last_day: Day,
    station_list: StationList,
    /// Each is reported once, not in every table.
    unknown_stations: FxHashSet<Value<'static>>,
    findings: Vec<Finding>,
}

impl Checker<'_> {
    fn is_reported(&self, variable: &Variable) -> bool {
        self.tables.iter().any(|table| table.name() == variable.table.name())
    }

    /// Returns the selected stations that are valid keys of `table`, unless all are selected.
    fn parse_stations(&self, table: &Table) -> Option<Vec<Value<'static>>> {
        let (stations, kind) = (&self.query.stations, table.schema().columns()[0].kind);
        let keys = stations.iter().filter_map(|station| kind.parse(station).ok());
        (!stations.is_empty()).then(|| keys.collect())
    }

    fn check_future_dates(&mut self) -> Result<()> {
        let future = DayRange { from: self.last_day.plus(1), to: Day::MAX };
        for table in &self.tables {
            let span = table.local_span()?.map(|span| span.intersect(future));
            let days = span.map(|span| span.intersect(self.query.days));
            let Some(days) = days.filter(|days| !days.is_empty()) else { continue };
            let keys = self.parse_stations(table).map(KeyFilter::of).unwrap_or_default();
            let columns = Some((0..table.schema().key_len()).collect());
            for batch in table.scan(&Query { days, keys, columns, ..Query::default() })? {
                let batch = batch?;
                self.findings.extend(batch.row_days().enumerate().map(|(row, day)| Finding {
                    table: table.name().into(),
                    day,
                    station: table.schema().format_key(&batch.rows.row(row)).into(),
                    cell: None,
                    check: Check::FutureDate,
                    detail: format!("date {day} is in the future"),
                }));
            }
        }
        Ok(())
    }

    fn check_group(&mut self, group: &Group) -> Result<()> {
        let selected = self.parse_stations(&group.variables[0].table);
        let has_neighbour_rule = group.variables.iter().any(|it| it.rules.neighbours.is_some());
        let keys = selected.as_ref().map_or_else(KeyFilter::all, |selected| {
            let centres = if has_neighbour_rule { &selected[..] } else { &[] };
            let nearby = neighbours::list_nearby_keys(&self.station_list, centres);
            KeyFilter::of(selected.iter().cloned().chain(nearby))
        });
        let inventory = Inventory::scan(group, &keys, self.last_day, &self.query.cancellation)?;
        let selected = selected.map(KeyFilter::of).unwrap_or_default();
        let targets = inventory.select_stations(&selected, self.query.days);
        self.check_station_ids(group, &inventory, &targets);

        let neighbours = Neighbours::find(group, &inventory, &self.station_list, &targets);
        let list_neighbours = |station| neighbours.list_all(station);
        for chunk in inventory.plan_chunks(&targets, list_neighbours, self.query.memory) {
            self.check_chunk(group, &inventory, &neighbours, &chunk)?;
        }
        Ok(())
    }

    fn check_station_ids(&mut self, group: &Group, inventory: &Inventory, targets: &[usize]) {
        for station in targets.iter().map(|&index| &inventory.stations[index]) {
            for (variable, span) in group.variables.iter().zip(&station.spans) {
                if let Some(span) = span.filter(|span| !span.intersect(self.query.days).is_empty())
                    && self.station_list.is_unknown(&variable.table, &station.first_key)
                    && self.is_reported(variable)
                    && self.unknown_stations.insert(station.first_key.clone())
                {
                    self.findings.push(Finding {
                        table: variable.table.name().into(),
                        day: span.from.max(self.query.days.from),
                        station: station.name.clone(),
                        cell: None,
                        check: Check::UnknownStation,
                        detail: format!("no station list has this id, which has rows from {span}"),
                    });
                }
            }
        }
    }

    fn check_chunk(
        &mut self,
        group: &Group,
        inventory: &Inventory,
        neighbours: &Neighbours,
        chunk: &Chunk,
    ) -> Result<()> {
        let cancellation = &self.query.cancellation;
        let mut records = inventory.load(chunk, cancellation)?;
        records.par_iter_mut().try_for_each(|record| {
            check_record(group, record);
            inventory::check_cancellation(cancellation)
        })?;
        for (index, variable) in group.variables.iter().enumerate() {
            if !self.is_reported(variable) {
                continue;
            }
            let get_series = |station: usize| &records[station][index];
            let table: Arc<str> = variable.table.name().into();
            let list_findings = |&station: &usize| {
                let (series, target) = (get_series(station), &inventory.stations[station]);
                let nearby = neighbours.list(station, index).iter().copied().map(get_series);
                let spatial_flags = neighbours::compare(variable, series, &Vec::from_iter(nearby));
                let to_finding = |flag: &Flag| Finding {
                    table: table.clone(),
                    day: series.get_day(flag.index),
                    station: target.format_key(&variable.table, series.get_day(flag.index)),
                    cell: Some((variable.get_column_name(flag.index).to_owned(), flag.value)),
                    check: flag.check,
                    detail: format!("value {} {}", variable.format(flag.value), flag.reason),
                };
                let flags = series.flags.iter().chain(&spatial_flags);
                let flags = flags.filter(|it| self.query.days.contains(series.get_day(it.index)));
                Vec::from_iter(flags.map(to_finding))
            };
            let findings: Vec<_> = chunk.targets.par_iter().flat_map_iter(list_findings).collect();
            self.findings.extend(findings);
        }
        Ok(())
    }
}

/// Runs the checks that need only one station's `record`: a series for each variable of `group`.
fn check_record(group: &Group, record: &mut [Series]) {
    let mut rules = Vec::new();
    for (variable, series) in group.variables.iter().zip(&mut *record) {
        let series_rules = variable.select_rules(series);
        unit_change::flag_unit_changes(series, series_rules);
        sequence::flag_duplicate_months(series, series_rules);
        sequence::flag_out_of_range(series, series_rules, variable);
        sequence::flag_streaks(series, series_rules);
        distribution::flag_outliers(series, series_rules, variable);
        rules.push(series_rules);
    }
    consistency::flag_inconsistencies(group, record);
    for ((variable, series), rules) in group.variables.iter().zip(record).zip(rules) {
        sequence::flag_spikes(series, rules, variable);
    }
}
