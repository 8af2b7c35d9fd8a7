//! Updates `station_details` and `stations` after an import's days are written.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_store::{
    Changes, Day, DayRange, KeyFilter, Kind, NULL, Row, Rows, Transaction, Value, cell_to_float,
    float_to_cell,
};

use super::spans::{SpanQuery, cover_ranges, find_spans};
use super::stations::metadata::{MetadataRecord, MetadataSource, StationMetadata};
use super::stations::{Details, ParsedIsdId, StationId};
use super::tables::own_stations::{adopt_stations_table, keep_own_columns};
use super::tables::{
    FIRST_REPORT, LAST_REPORT, NAME_IN_DETAILS, STATION_CODES, STATION_DETAILS, STATIONS,
    details_schema, is_noaa_reference, station_codes_schema, stations_schema,
};
use super::writer::Writer;
use crate::Result;
use crate::ingest::input::decode_text;

const MINUTE: i64 = 60_000_000;

fn to_detail_values(details: &Details) -> [Value<'_>; 6] {
    let number = |number: Option<f64>| number.map(float_to_cell).into();
    let (latitude, longitude) = details.position.unzip();
    [
        details.name.as_deref().into(),
        number(latitude),
        number(longitude),
        number(details.elevation),
        details.country.as_deref().into(),
        details.state.as_deref().into(),
    ]
}

fn read_metadata_record(rows: &Rows, row: usize) -> MetadataRecord {
    let cell = |column: usize| Some(rows.columns[column].values[row]).filter(|&cell| cell != NULL);
    let text = |detail: usize| rows.columns[NAME_IN_DETAILS + detail].text(row).map(String::from);
    let number = |detail: usize| cell(NAME_IN_DETAILS + detail).map(cell_to_float);
    let details = Details {
        name: text(0),
        position: number(1).zip(number(2)),
        elevation: number(3),
        country: text(4),
        state: text(5),
        ..Details::default()
    };
    MetadataRecord {
        minute: cell(NAME_IN_DETAILS - 1).map(|time| time / MINUTE),
        details: Arc::new(details),
    }
}

/// The station, the source and the record of each row of `station_details`.
fn iter_metadata_records(
    rows: &Rows,
) -> impl Iterator<Item = (&str, MetadataSource, MetadataRecord)> {
    (0..rows.len()).filter_map(|row| {
        let [id, label] = [0, 1].map(|column| rows.columns[column].text(row).unwrap_or_default());
        let source = MetadataSource::ALL.into_iter().find(|source| source.label() == label)?;
        Some((id, source, read_metadata_record(rows, row)))
    })
}

/// For each valid id among `ids`: the columns of `stations` before its span, as `station_details`
/// implies them, and whether that table has a row for it.
pub(super) fn derive_details<'a>(
    transaction: &Transaction,
    ids: impl Iterator<Item = &'a str>,
) -> Result<BTreeMap<&'a str, (Row, bool)>> {
    let mut metadata_by_id: BTreeMap<&str, StationMetadata> =
        ids.map(|id| (id, StationMetadata::default())).collect();
    if transaction.find_table(STATION_DETAILS)?.is_some_and(|table| is_noaa_reference(&table)) {
        let partition =
            transaction.source_table(STATION_DETAILS, DayRange::ALL)?.reference_partition();
        let stored = partition.rows(&KeyFilter::of(metadata_by_id.keys().copied()))?;
        for (id, source, record) in iter_metadata_records(&stored) {
            if let Some(metadata) = metadata_by_id.get_mut(id) {
                metadata.0[source as usize] = Some(record);
            }
        }
    }
    let derive = |(id, metadata): (&'a str, StationMetadata)| {
        let details = metadata.resolve_details(
            StationId::isd(ParsedIsdId::normalize(id).as_bytes())
                .or(StationId::ghcn(id.as_bytes()))?,
        );
        let row = [id.into()].into_iter().chain(to_detail_values(&details)).map(Value::into_owned);
        Some((id, (row.collect(), metadata.iter_records().next().is_some())))
    };
    Ok(metadata_by_id.into_iter().filter_map(derive).collect())
}

/// The pending update of one station in the input.
struct StationUpdate {
    id: StationId,
    metadata: StationMetadata,
    /// From its first to its last day with a row.
    span: Option<DayRange>,
    /// Its index among the stored rows of `stations` that the import has read.
    stored_index: Option<usize>,
}

/// Updates both tables for every station in the input.
pub(crate) fn update(writer: &Writer) -> Result<()> {
    let dictionary = writer.dictionary;
    let mut ids: Vec<_> = dictionary.stations.iter().map(|station| station.id).collect();
    ids.extend(dictionary.metadata.0.keys());
    ids.sort();
    ids.dedup();
    let entry = |id| StationUpdate {
        id,
        metadata: StationMetadata::default(),
        span: None,
        stored_index: None,
    };
    let mut entries: Vec<StationUpdate> = ids.into_iter().map(entry).collect();
    let keys = KeyFilter::of(entries.iter().map(|entry| entry.id.as_str()));

    update_details(writer, &mut entries, &keys)?;
    update_codes(writer, &entries)?;
    let schema = adopt_stations_table(writer.transaction)?;
    let stored = writer.read_reference_rows(STATIONS, &schema, &keys)?;
    update_spans(writer, &mut entries, &stored)?;

    let with_data = || entries.iter().filter_map(|entry| Some((entry, entry.span?)));
    let resolved_details: Vec<_> =
        with_data().map(|(entry, _)| entry.metadata.resolve_details(entry.id)).collect();
    let mut upserts = Vec::with_capacity(resolved_details.len());
    for ((entry, span), details) in with_data().zip(&resolved_details) {
        let row = [entry.id.as_str().into()].into_iter().chain(to_detail_values(details));
        let mut row: Vec<Value> = match entry.stored_index {
            // After a revert or a merge, `stations` may be the only table with the details.
            Some(index) if entry.metadata.iter_records().next().is_none() => stored.row(index),
            _ => row.collect(),
        };
        row.truncate(FIRST_REPORT);
        row.extend([span.from, span.to].map(Value::from));
        upserts.push(row);
    }
    // A stored row without a span is the user's.
    let had_span = |index: usize| stored.columns[FIRST_REPORT].values[index] != NULL;
    let removed = entries
        .iter()
        .filter(|entry| entry.stored_index.is_some_and(had_span) && entry.span.is_none());
    let removals: Vec<[Value; 1]> = removed.map(|entry| [entry.id.as_str().into()]).collect();
    let changes = Changes {
        upserts: stations_schema()?.rows(&upserts),
        removals: Rows::from_values([Kind::Text], &removals),
    };
    writer.edit_reference(STATIONS, &schema, keep_own_columns(writer.transaction, changes)?)
}

fn find_entry<'a>(entries: &'a mut [StationUpdate], id: &str) -> Option<&'a mut StationUpdate> {
    let found = entries.binary_search_by(|entry| entry.id.as_str().cmp(id));
    found.ok().map(|index| &mut entries[index])
}

fn update_details(writer: &Writer, entries: &mut [StationUpdate], keys: &KeyFilter) -> Result<()> {
    let dictionary = writer.dictionary;
    let schema = details_schema()?;
    let stored = writer.read_reference_rows(STATION_DETAILS, &schema, keys)?;
    for (id, source, record) in iter_metadata_records(&stored) {
        if let Some(entry) = find_entry(entries, id) {
            entry.metadata.0[source as usize] = Some(record);
        }
    }

    let (mut upserts, mut removals) = (Vec::new(), Vec::new());
    for StationUpdate { id, metadata, .. } in entries {
        let Some(input_metadata) = dictionary.metadata.0.get(id) else { continue };
        let replaced =
            dictionary.ids.find(id.as_str()).map(|rank| dictionary.stations[rank].replaced);
        let is_replaced = |old: &mut MetadataRecord| {
            let hour = old.minute.map(|minute| (minute + 30).div_euclid(60));
            replaced.zip(hour).is_some_and(|(replaced, hour)| replaced.contains(hour))
        };
        // A replaced report is discarded, but a raw file never removes a name.
        if metadata.0[MetadataSource::UnnamedReport as usize].take_if(is_replaced).is_some() {
            removals.push(
                [StationId::as_str(id), MetadataSource::UnnamedReport.label()].map(Value::from),
            );
        }
        for (source, record) in input_metadata.iter_records() {
            metadata.0[source as usize]
                .take_if(|old| source == MetadataSource::List || is_replaced(old));
            metadata.add_record(source, record.minute, &record.details);
        }
        for (source, record) in StationMetadata::iter_records(metadata) {
            let reported = record.minute.map(|minute| minute * MINUTE);
            let key = [StationId::as_str(id).into(), source.label().into(), reported.into()];
            upserts.push(
                key.into_iter().chain(to_detail_values(&record.details)).collect::<Vec<Value>>(),
            );
        }
    }
    let removals = Rows::from_values([Kind::Text; 2], &removals);
    let changes = Changes { upserts: schema.rows(&upserts), removals };
    writer.edit_reference(STATION_DETAILS, &schema, changes)
}

/// Stores the codes of the input's lists. A list without codes removes none.
fn update_codes(writer: &Writer, entries: &[StationUpdate]) -> Result<()> {
    let build_row = |entry: &StationUpdate| {
        let metadata = writer.dictionary.metadata.0.get(&entry.id)?;
        let Details { icao, wmo, .. } =
            *metadata.0[MetadataSource::List as usize].as_ref()?.details;
        let icao = icao.map(|code| decode_text(&code).into_owned());
        let cells = [Some(entry.id.to_string()), icao, wmo.map(|number| format!("{number:05}"))];
        (cells[1..] != [None, None]).then(|| cells.map(Value::from))
    };
    let schema = station_codes_schema()?;
    let upserts = schema.rows(&Vec::from_iter(entries.iter().filter_map(build_row)));
    let stored = writer.transaction.find_table(STATION_CODES)?;
    // A user's table of that name is left alone.
    if stored.is_some_and(|table| !is_noaa_reference(&table)) {
        return Ok(());
    }
    writer.edit_reference(STATION_CODES, &schema, Changes::upsert(upserts))
}

fn update_spans(writer: &Writer, entries: &mut [StationUpdate], stored: &Rows) -> Result<()> {
    for row in 0..stored.len() {
        let day = |column: usize| Day::from_number(stored.columns[column].values[row]);
        if let Some(entry) = find_entry(entries, stored.columns[0].text(row).unwrap_or_default()) {
            entry.span =
                day(FIRST_REPORT).zip(day(LAST_REPORT)).map(|(from, to)| DayRange { from, to });
            entry.stored_index = Some(row);
        }
    }

    let losses = writer.losses.lock().clone();
    let (mut changed_entries, mut queries) = (Vec::new(), Vec::new());
    let mut remaining = entries.iter_mut();
    for (rank, station) in (0..).zip(&writer.dictionary.stations) {
        let Some(entry) = remaining.find(|entry| entry.id == station.id) else { break };
        let written = station.stored_hours.days();
        let is_intact = |&end: &Day| !losses.get(&rank).is_some_and(|lost| lost.contains(end));
        let ends = entry.span.into_iter().chain(written).flat_map(|span| [span.from, span.to]);
        queries.push(SpanQuery {
            station: station.id.as_str(),
            bounds: cover_ranges(entry.span.into_iter().chain(written)),
            known: cover_ranges(ends.filter(is_intact).map(DayRange::only)),
        });
        changed_entries.push(entry);
    }
    let spans = find_spans(writer.transaction, queries)?;
    changed_entries.into_iter().zip(spans).for_each(|(entry, span)| entry.span = span);
    Ok(())
}
