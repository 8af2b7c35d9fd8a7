//! The highest or lowest values of any daily table.

mod query;
mod scan;

use daybook_store::{
    Batch, Bounds, Day, DayRange, Function, KeyFilter, Query, Ranking, Schema, Snapshot, Table,
    Value,
};

pub use self::query::TopQuery;
use self::scan::scan_top_entries;
use crate::column_semantics::{check_daily, find_default_column, is_hourly};
use crate::sample::Variable;
use crate::{
    CompletenessRules, Countries, Country, Error, Leaderboard, LeaderboardEntry, Result,
    SamplingOptions, StationSelection, Zone, stations,
};

/// Flag columns, which are included in the result if the table has them.
const FLAG_COLUMNS: [&str; 4] = ["mflag", "qflag", "sflag", "obs_time"];

/// Computes the exact top `query.limit` values of a daily table or a derived variable. If the column has subtree
/// statistics, only leaves that can contain such a value are read.
pub fn rank_values(snapshot: &Snapshot, table: &str, query: &TopQuery) -> Result<Leaderboard> {
    if Variable::is_derived_name(snapshot, table) {
        return rank_by_scan(snapshot, table, query.column.clone(), query);
    }
    let table = snapshot.table(table)?;
    check_daily(&table)?;
    let column = match &query.column {
        Some(name) => table.schema().column(name)?,
        None if query.lowest => find_default_column(&table, Function::Lowest)?,
        None => find_default_column(&table, Function::Highest)?,
    };
    let (name, has_hours) = (table.name().to_owned(), is_hourly(&table));
    if has_hours && query.zone.is_some_and(|zone| zone != Zone::UTC) {
        let column = table.schema().columns()[column].name.clone();
        return rank_by_scan(snapshot, &name, Some(column), query);
    }
    let day_note = match (has_hours, query.zone) {
        (true, _) => Some("Days are in UTC.".to_owned()),
        (_, Some(_)) => {
            Some(format!("{name} has no hours, so its days stay those that were reported."))
        }
        _ => None,
    };
    let country = query.country.as_deref();
    let ranking_query =
        RankingQuery::new(snapshot, table, column, query.days, country, &query.stations)?;
    let ranking =
        Ranking { column, limit: query.limit, lowest: query.lowest, per_key: query.per_station };
    let entries = ranking_query.find_top_entries(ranking, None)?;
    let leaderboard = ranking_query.into_leaderboard(entries, &[])?;
    Ok(Leaderboard { day_note, ..leaderboard.convert_units(&name, query.units) })
}

fn rank_by_scan(
    snapshot: &Snapshot,
    name: &str,
    column: Option<String>,
    query: &TopQuery,
) -> Result<Leaderboard> {
    // An extreme stands even if the day has no other report.
    let min_hours = matches!(column.as_deref(), Some("min" | "max")).then_some(1);
    let sampling = SamplingOptions {
        stations: query.stations.ids.clone(),
        days: query.days,
        column,
        zone: query.zone,
        units: query.units,
        completeness: CompletenessRules { min_hours, ..CompletenessRules::default() },
        ..SamplingOptions::default()
    };
    let variable = Variable::find_one(snapshot, name, &sampling)?;
    if !variable.has_daily_values() {
        return Err(Error::InvalidArgument(format!("{name} has no daily values to rank")));
    }
    let (table, country) = (variable.table.clone(), query.country.as_deref());
    let column = table.schema().kinds().position(|kind| kind.is_number()).unwrap_or_default();
    let ranking_query =
        RankingQuery::new(snapshot, table, column, query.days, country, &query.stations)?;
    let entries = scan_top_entries(&variable, ranking_query.scan_query.keys.clone(), query)?;
    Ok(Leaderboard {
        column: variable.make_column(name),
        flags: Vec::new(),
        day_note: variable
            .is_hourly()
            .then(|| format!("Days are in {}.", variable.zone.display_name())),
        ..ranking_query.into_leaderboard(entries, &[])?
    })
}

/// Returns the indices of the leaderboard's trailing columns: the remaining key columns and the
/// flags.
pub(crate) fn get_flag_indices(schema: &Schema) -> impl Iterator<Item = usize> {
    let flags = FLAG_COLUMNS.iter().filter_map(|name| schema.column(name).ok());
    (1..schema.key_len()).chain(flags.filter(|&index| index >= schema.key_len()))
}

/// The rows of a table that are eligible for a ranking.
pub(crate) struct RankingQuery<'a> {
    snapshot: &'a Snapshot,
    pub table: Table,
    column: usize,
    /// Projects the station, the ranked column and the flags, in that order.
    pub scan_query: Query,
    countries: Countries,
    country: Option<Country>,
}

impl<'a> RankingQuery<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        table: Table,
        column: usize,
        days: DayRange,
        country: Option<&str>,
        stations: &StationSelection,
    ) -> Result<Self> {
        let (name, ranked_column) = (table.name().to_owned(), &table.schema().columns()[column]);
        check_daily(&table)?;
        if !ranked_column.kind.is_number() {
            return Err(Error::NotNumeric { table: name, column: ranked_column.name.clone() });
        }
        let countries = stations::read_countries(snapshot)?;
        let country = country
            .map(|name_or_code| stations::find_country(snapshot, &countries, name_or_code))
            .transpose()?;
        let keys = country
            .as_ref()
            .map(|country| stations::make_country_filter(snapshot, &table, country));
        let keys = keys
            .transpose()?
            .unwrap_or_default()
            .intersect(&stations.to_key_filter(snapshot, &table)?);
        let columns =
            Some([0, column].into_iter().chain(get_flag_indices(table.schema())).collect());
        let scan_query = Query { days, keys, columns, bounds: Vec::new() };
        Ok(Self { snapshot, table, column, scan_query, countries, country })
    }

    /// Returns the top-ranked rows among those whose cell is at least `min_cell`.
    pub fn find_top_entries(
        &self,
        ranking: Ranking,
        min_cell: Option<i64>,
    ) -> Result<Vec<LeaderboardEntry>> {
        let mut query = self.scan_query.clone();
        query.bounds.extend(min_cell.map(|low| Bounds {
            column: self.column,
            low,
            high: i64::MAX,
        }));
        let batch = self.table.top(&query, ranking)?;
        Ok(batch
            .row_days()
            .enumerate()
            .map(|(row, day)| self.make_entry(&batch, row, day))
            .collect())
    }

    fn make_entry(&self, batch: &Batch, row: usize, day: Day) -> LeaderboardEntry {
        let columns = &batch.rows.columns;
        let station = self.table.schema().columns()[0].kind.format(&columns[0].value(row));
        LeaderboardEntry {
            station,
            day,
            cell: columns[1].values[row],
            flags: read_flags(batch, row),
        }
    }

    /// Builds the leaderboard, with station metadata for both `entries` and `extra_entries`.
    pub fn into_leaderboard(
        self,
        entries: Vec<LeaderboardEntry>,
        extra_entries: &[LeaderboardEntry],
    ) -> Result<Leaderboard> {
        let ids = entries.iter().chain(extra_entries).map(|entry| entry.station.as_str());
        let stations = stations::read_details(self.snapshot, KeyFilter::of(ids))?;
        let schema = self.table.schema();
        Ok(Leaderboard {
            column: schema.columns()[self.column].clone(),
            flags: get_flag_indices(schema).map(|index| schema.columns()[index].clone()).collect(),
            entries,
            stations,
            countries: self.countries,
            country: self.country,
            revision: self.snapshot.id(),
            day_note: None,
        })
    }
}

/// Returns the flags of a row that was read with [`RankingQuery::scan_query`].
pub(crate) fn read_flags(batch: &Batch, row: usize) -> Vec<Value<'static>> {
    batch.rows.columns[2..].iter().map(|cells| cells.value(row).into_owned()).collect()
}
