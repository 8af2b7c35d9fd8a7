//! The `sources` table, which records each download so that any clone can update it.

use daybook_store::{
    Cadence, Changes, Day, DayRange, KeyFilter, Rows, Schema, Snapshot, Transaction, Value,
};

use super::{Address, Error, Mirrors, Result, Years};
use crate::Source;
use crate::ingest::schema::has_columns;
use crate::noaa::stations::StationId;
use crate::noaa::tables::{SOURCES, SOURCES_KEY_LEN, sources_schema};

const ALL_STATIONS: &str = "all";
/// A download of more stations is split over several rows, which bounds the size of a cell.
const MAX_STATIONS_PER_ROW: usize = 100;

/// A requested or recorded download.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub(super) source: Source,
    /// `None` selects the default mirrors.
    pub(super) address: Option<Address>,
    pub(super) years: Years,
    /// Sorted. Empty selects all stations.
    pub(super) stations: Vec<StationId>,
    /// Restricts `years` to these days.
    pub(super) days: DayRange,
}

impl Subscription {
    /// Selects `days` of `years`. Empty `stations` selects all, and `address` defaults to NOAA's.
    pub fn new(
        source: Source,
        address: Option<Address>,
        years: Years,
        stations: &[impl AsRef<str>],
        days: DayRange,
    ) -> Result<Subscription> {
        if years.days().intersect(days).is_empty() {
            return Err(Error::NoDays { years, days });
        }
        stations.iter().try_for_each(|id| source.definition().check_requested_id(id.as_ref()))?;
        let station = |id: &str| {
            let example = source.info().example_id;
            let expected = format!("a station id of {}, like {example}", source.name());
            source
                .parse_station_id(id)
                .ok_or(daybook_store::Error::InvalidValue { text: id.to_owned(), expected })
        };
        let mut stations: Vec<_> =
            stations.iter().map(|id| station(id.as_ref())).collect::<Result<_, _>>()?;
        stations.sort();
        stations.dedup();
        Ok(Subscription { source, address, years, stations, days })
    }

    /// Replaces an absent or a retired address with the primary mirror.
    pub(super) fn with_resolved_address(self, mirrors: &Mirrors) -> Subscription {
        let address = mirrors.resolve_address(self.source, self.address.as_ref());
        Subscription { address: Some(address), ..self }
    }

    /// Whether this subscription has the key of the recorded `row`.
    fn replaces(&self, row: &Subscription) -> bool {
        (row.source, row.years) == (self.source, self.years)
            && (row.stations == self.stations
                || self.stations.chunks(MAX_STATIONS_PER_ROW).any(|ids| ids == row.stations))
    }

    /// A copy whose days also cover those of the `recorded` rows that it replaces.
    fn with_recorded_days(&self, recorded: &[Subscription]) -> Subscription {
        let days = recorded.iter().filter(|row| self.replaces(row)).map(|row| row.days);
        Subscription { days: days.fold(self.days, DayRange::cover), ..self.clone() }
    }

    fn to_rows(&self) -> Vec<Vec<Value<'static>>> {
        let list =
            |ids: &[StationId]| ids.iter().map(StationId::as_str).collect::<Vec<_>>().join(",");
        let mut lists: Vec<String> = self.stations.chunks(MAX_STATIONS_PER_ROW).map(list).collect();
        lists.extend(self.stations.is_empty().then(|| ALL_STATIONS.to_owned()));
        let bound = |day: Day| Some(day).filter(|day| ![Day::MIN, Day::MAX].contains(day)).into();
        let row = |stations: String| {
            let texts = [
                self.source.keyword().to_owned(),
                self.years.to_string(),
                stations,
                self.address.as_ref().map(Address::to_string).unwrap_or_default(),
            ];
            texts
                .into_iter()
                .map(Value::from)
                .chain([self.days.from, self.days.to].map(bound))
                .collect()
        };
        lists.into_iter().map(row).collect()
    }

    fn from_row(rows: &Rows, row: usize) -> Result<Subscription> {
        let [kind, years, stations, address] =
            [0, 1, 2, 3].map(|column| rows.columns[column].text(row).unwrap_or_default());
        let bound = |column: usize, open| {
            Day::from_number(rows.columns[column].values[row]).unwrap_or(open)
        };
        let read = || -> Result<Subscription, Box<dyn std::error::Error>> {
            let stations: Vec<&str> =
                stations.split(',').filter(|&id| id != ALL_STATIONS).collect();
            let days = DayRange { from: bound(4, Day::MIN), to: bound(5, Day::MAX) };
            let source = Source::from_keyword(kind).ok_or("the archive is unknown")?;
            Ok(Subscription::new(source, Some(address.parse()?), years.parse()?, &stations, days)?)
        };
        read().map_err(|cause| Error::BadRecord {
            kind: kind.into(),
            years: years.into(),
            cause: cause.to_string(),
        })
    }
}

fn check_schema(stored: &Schema) -> Result<()> {
    if has_columns(stored, &sources_schema()?) {
        Ok(())
    } else {
        Err(crate::Error::SchemaMismatch(SOURCES.into()).into())
    }
}

/// Every download that `snapshot` records.
pub(super) fn read_subscriptions(snapshot: &Snapshot) -> Result<Vec<Subscription>> {
    let Some(table) = snapshot.find_table(SOURCES) else { return Ok(Vec::new()) };
    check_schema(table.schema())?;
    let rows = table.reference_partition().rows(&KeyFilter::all())?;
    (0..rows.len()).map(|row| Subscription::from_row(&rows, row)).collect()
}

/// Replaces `previous` with `current`. A recorded download of the same years and stations is
/// replaced too, and its days stay subscribed.
pub(super) fn record_subscriptions(
    transaction: &Transaction,
    previous: &[Subscription],
    current: &[Subscription],
) -> Result<()> {
    let schema = sources_schema()?;
    check_schema(&transaction.ensure_table(SOURCES, Cadence::Reference, &schema)?)?;
    let recorded_before = read_subscriptions(transaction.base())?;
    let current: Vec<_> =
        current.iter().map(|item| item.with_recorded_days(&recorded_before)).collect();
    let mut upserts: Vec<_> = current.iter().flat_map(Subscription::to_rows).collect();
    upserts.sort_by(|a, b| a[..SOURCES_KEY_LEN].cmp(&b[..SOURCES_KEY_LEN]));
    upserts.dedup_by(|a, b| a[..SOURCES_KEY_LEN] == b[..SOURCES_KEY_LEN]);
    transaction.edit_reference(SOURCES, |partition| {
        // Rows are compared once parsed, as a stored key may have a station's former id.
        let rows = partition.rows(&KeyFilter::all())?;
        let is_replaced = |&row: &usize| {
            Subscription::from_row(&rows, row)
                .is_ok_and(|row| previous.iter().chain(&current).any(|item| item.replaces(&row)))
        };
        let removals = rows.take(&Vec::from_iter((0..rows.len()).filter(is_replaced)));
        Ok::<_, Error>(Changes { upserts: schema.rows(&upserts), removals })
    })?;
    Ok(())
}
