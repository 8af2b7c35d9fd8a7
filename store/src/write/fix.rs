//! Creating corrections.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::revise::check_editable;
use crate::correct::Layers;
use crate::{
    Adjustment, Correction, Day, DayRange, Error, KeyFilter, Kind, Method, Override,
    OverrideAction, Partition, Query, Result, Row, Schema, Table, Transaction, Value,
};

/// A request to correct some rows of a table.
#[derive(Debug, Clone)]
pub struct Fix {
    /// The days. A reference table ignores them.
    pub days: DayRange,
    /// The key, or its first columns to mean all rows with that prefix.
    pub key: Row,
    /// The change to each row.
    pub action: Action,
    /// Whether [`Action::Set`] may add a row with an unknown key, on a day outside the dataset's
    /// span, or to a reference table. Otherwise that is an error.
    pub may_add: bool,
    /// Whether [`Action::Adjust`] may apply a scale and offset that a row's correction already has.
    /// Otherwise that is [`Error::RepeatedAdjustment`].
    pub force: bool,
    /// Its origin, such as a file and line, used as a prefix for errors.
    pub origin: Option<String>,
}

/// What a [`Fix`] does to each of its rows.
#[derive(Debug, Clone)]
pub enum Action {
    /// Sets columns to these values. For one day and a whole key, it adds the row if there is none.
    Set(BTreeMap<usize, Value<'static>>),
    /// Scales or offsets their present values. The correction keeps the results, which are
    /// recomputed only if the earlier corrections of the row change.
    Adjust(Adjustment),
    /// Removes them.
    Delete,
}

impl Fix {
    /// A fix that adds no unknown row, and has no origin.
    pub fn new(days: DayRange, key: Row, action: Action) -> Fix {
        Fix { days, key, action, may_add: false, force: false, origin: None }
    }

    fn add_origin(&self, cause: Error) -> Error {
        match (&self.origin, cause) {
            (Some(origin), cause @ (Error::InvalidRequest(_) | Error::Unknown { .. })) => {
                Error::InvalidRequest(format!("{origin}: {cause}"))
            }
            (_, cause) => cause,
        }
    }
}

/// A fix that has been checked against its table.
struct ValidatedFix<'a> {
    fix: &'a Fix,
    /// The columns that an adjustment changes.
    columns: Vec<usize>,
    method: Method,
    /// Whether it inserts its row if that is missing.
    inserts_row: bool,
    has_matched: AtomicBool,
}

impl Transaction {
    /// Corrects rows of a table, in the order of `fixes`, and returns the number of corrected rows.
    /// The corrections carry this transaction's author and time, and survive imports. A fix that
    /// finds no row is an error. One that changes nothing is recorded only if it sets a cell that
    /// no earlier [`Action::Set`] protects.
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let (_dir, repo) = doc_example()?;
    /// let tenth = Adjustment { scale: "0.1".parse()?, offset: Ratio::ZERO, columns: vec![] };
    /// let fix = Fix::new(DayRange::period("1950")?, vec!["ROOF".into()], Action::Adjust(tenth));
    /// let tx = repo.begin()?;
    /// assert_eq!(tx.correct("rain", &[fix], "The gauge gave tenths")?, 3);
    /// assert_eq!(tx.commit("The gauge gave tenths")?.replay.replayed, 3);
    ///
    /// let head = repo.head()?;
    /// let rain = head.table("rain")?;
    /// let first = &head.corrections(&rain)?[0];
    /// let show = |row: Option<Row>| rain.schema().format_cells(&row.unwrap(), |_| true);
    /// assert_eq!(show(first.source.clone()), "value=125.0");
    /// assert_eq!(show(first.corrected(rain.schema())), "value=12.5");
    ///
    /// let versions = repo.blame(&head, "rain", "1950-06-01".parse()?, &first.key)?;
    /// assert_eq!(versions[1].snapshot.revision().unwrap().message, "Read the gauge");
    #[doc = include_str!("example.md")]
    /// ```
    pub fn correct(&self, table: &str, fixes: &[Fix], message: &str) -> Result<u64> {
        check_editable(table)?;
        let table = self.table(table)?;
        let validate =
            |fix| ValidatedFix::new(&table, fix).map_err(|cause| Fix::add_origin(fix, cause));
        let requests = fixes.iter().map(validate).collect::<Result<Vec<_>>>()?;
        let by_day = self.group_by_day(&table, &requests)?;

        let template = Override {
            time: self.time(),
            author: self.author().to_string(),
            message: message.to_owned(),
            action: OverrideAction::Delete,
            method: Method::Literal,
            ordinal: 0,
        };
        let changed = AtomicU64::new(0);
        self.revise(table.name(), by_day.keys().copied(), |layers| {
            changed.fetch_add(
                apply_corrections(layers, &by_day[&layers.source.day()], &template)?,
                Relaxed,
            );
            Ok(())
        })?;

        let is_accepted =
            |it: &ValidatedFix| it.has_matched.load(Relaxed) || it.inserts_row && it.fix.may_add;
        let unmatched = Vec::from_iter(requests.iter().filter(|request| !is_accepted(request)));
        let key_tables = self.list_key_tables(&table);
        let unknown_keys = find_unknown_keys(
            &key_tables,
            unmatched.iter().map(|it| it.fix.key[0].clone()).collect(),
        )?;
        let span = self.base().span();
        for ValidatedFix { fix, inserts_row, .. } in unmatched {
            let result = match unknown_keys.contains(&fix.key[0]) {
                true => reject_key(&table, &key_tables, &fix.key[0]),
                false => check_unmatched(&table, fix, span.filter(|_| *inserts_row)),
            };
            result.map_err(|cause| fix.add_origin(cause))?;
        }
        Ok(changed.into_inner())
    }

    /// Groups `requests` by the partitions that they affect.
    fn group_by_day<'a>(
        &self,
        table: &Table,
        requests: &'a [ValidatedFix<'a>],
    ) -> Result<BTreeMap<Option<Day>, Vec<&'a ValidatedFix<'a>>>> {
        let mut by_day = BTreeMap::<_, Vec<_>>::new();
        for request in requests {
            let span = request.fix.days;
            let days = if !table.is_daily() || span.from == span.to {
                BTreeSet::from([table.is_daily().then_some(span.from)])
            } else {
                let mut days = self.read_corrections(table.name(), Some(span))?.days();
                days.extend(table.partitions(span)?.iter().map(Partition::day));
                days
            };
            days.into_iter().for_each(|day| by_day.entry(day).or_default().push(request));
        }
        Ok(by_day)
    }

    /// The reference tables with the same first column as `table`, and then `table`.
    fn list_key_tables(&self, table: &Table) -> Vec<Table> {
        let first = &table.schema().columns()[0];
        let mut tables = self.base().tables();
        tables.retain(|other| {
            let column = &other.schema().columns()[0];
            !other.is_daily() && (&column.name, column.kind) == (&first.name, first.kind)
        });
        tables.push(table.clone());
        tables
    }
}

/// Accepts a fix that matched no row only if it fills a missing day among `fillable_days`.
fn check_unmatched(table: &Table, fix: &Fix, fillable_days: Option<DayRange>) -> Result<()> {
    if table.is_daily() && fillable_days.is_some_and(|days| days.contains(fix.days.from)) {
        return Ok(());
    }
    let when = match fix.days {
        days if days == DayRange::ALL || !table.is_daily() => String::new(),
        days if days.from == days.to => format!(" on {days}"),
        DayRange { from, to: Day::MAX } => format!(" from {from} on"),
        DayRange { from: Day::MIN, to } => format!(" up to {to}"),
        days => format!(" from {days}"),
    };
    let (name, key) = (table.name(), table.schema().format_key(&fix.key));
    let (target, origin) = (format!("{key}{when}"), fix.origin.as_ref().map(ToString::to_string));
    Err(Error::NoRow { table: name.to_owned(), target, origin })
}

fn build_key_query(keys: KeyFilter) -> Query {
    Query { keys, columns: Some(vec![0]), ..Query::default() }
}

/// Those of `keys` that are in the first column of none of `tables`. Each is scanned at most once.
fn find_unknown_keys(
    tables: &[Table],
    mut keys: BTreeSet<Value<'static>>,
) -> Result<BTreeSet<Value<'static>>> {
    for table in tables {
        let mut parts = table.parts(&build_key_query(KeyFilter::of(keys.iter().cloned())))?;
        while !keys.is_empty()
            && let Some(part) = parts.next()
        {
            for batch in part?.read()? {
                let cells = &batch.rows.columns[0];
                (0..batch.len).for_each(|row| _ = keys.remove(&cells.value(row).into_owned()));
            }
        }
    }
    Ok(keys)
}

/// Returns the error for a `key` of `table` that `key_tables` lack, with their nearest keys.
fn reject_key(table: &Table, key_tables: &[Table], key: &Value) -> Result<()> {
    let (first, mut names) = (&table.schema().columns()[0], BTreeSet::new());
    for table in key_tables {
        let latest = table.on(table.span().map_or(Day::MIN, |span| span.to))?;
        let keys = latest.read(&build_key_query(KeyFilter::all()))?;
        names.extend((0..keys.len()).map(|row| first.kind.format(&keys.columns[0].value(row))));
    }
    let what = if first.name == "station" { "station" } else { "key" };
    Err(Error::unknown(what, &first.kind.format(key), names))
}

impl<'a> ValidatedFix<'a> {
    fn new(table: &Table, fix: &'a Fix) -> Result<ValidatedFix<'a>> {
        let schema = table.schema();
        let is_valid_key = (1..=schema.key_len()).contains(&fix.key.len())
            && fix.key[0] != Value::Null
            && schema.kinds().zip(&fix.key).all(|(kind, value)| has_kind(value, kind));
        if !is_valid_key {
            let (name, key) = (table.name(), schema.key_names());
            return Err(Error::InvalidRequest(format!("a row of {name} is named by its {key}")));
        }
        let (mut columns, mut method, mut inserts_row) = (Vec::new(), Method::Literal, false);
        match &fix.action {
            Action::Set(cells) => {
                cells.iter().try_for_each(|(&column, value)| check_cell(schema, column, value))?;
                let is_one_partition = !table.is_daily() || fix.days.from == fix.days.to;
                inserts_row = is_one_partition && fix.key.len() == schema.key_len();
            }
            Action::Adjust(adjustment) => {
                columns = adjustment.resolve_columns(schema)?;
                method = Method::Adjusted(Arc::new(adjustment.clone()));
            }
            Action::Delete => {}
        }
        Ok(ValidatedFix { fix, columns, method, inserts_row, has_matched: AtomicBool::new(false) })
    }

    /// Rejects an adjustment that `correction` already has, unless it is forced.
    fn check_not_repeated(
        &self,
        table: &Table,
        correction: &Correction,
        message: &str,
    ) -> Result<()> {
        let earlier = match &self.fix.action {
            Action::Adjust(adjustment) if !self.fix.force => {
                correction.find_equal_adjustment(table.schema(), adjustment, &self.columns, message)
            }
            _ => None,
        };
        earlier.map_or(Ok(()), |earlier| {
            Err(Error::RepeatedAdjustment {
                table: table.name().to_owned(),
                day: correction.day,
                key: table.schema().format_key(&correction.key),
                message: earlier.message.clone(),
            })
        })
    }

    /// The action for the current `row`, if any.
    fn to_action(&self, schema: &Schema, row: Option<&Row>) -> Result<Option<OverrideAction>> {
        Ok(match (&self.fix.action, row) {
            (Action::Set(cells), _) if row.is_some() || self.inserts_row => {
                Some(OverrideAction::Set(cells.clone()))
            }
            (Action::Adjust(adjustment), Some(row)) => {
                Some(OverrideAction::Set(adjustment.compute_cells(schema, &self.columns, row)?))
            }
            (Action::Delete, Some(_)) => Some(OverrideAction::Delete),
            _ => None,
        })
    }
}

fn has_kind(value: &Value, kind: Kind) -> bool {
    match value {
        Value::Null => true,
        Value::Text(_) => kind == Kind::Text,
        Value::Number(cell) => kind != Kind::Text && kind.admits(*cell),
    }
}

fn check_cell(schema: &Schema, index: usize, value: &Value) -> Result<()> {
    let Some(column) = schema.columns().get(index) else {
        return Err(Error::InvalidRequest(format!("the table has no column {index}")));
    };
    let problem = if index < schema.key_len() {
        "is part of the key: delete the row and add another"
    } else if column.is_computed() {
        "is computed from other columns: correct those"
    } else if !has_kind(value, column.kind) {
        "has another type"
    } else {
        return Ok(());
    };
    Err(Error::InvalidRequest(format!("{} {problem}", column.name)))
}

/// Applies `requests` to one partition, and returns the number of rows that gain an override.
fn apply_corrections(
    layers: &mut Layers,
    requests: &[&ValidatedFix],
    template: &Override,
) -> Result<u64> {
    let Layers { source, corrections } = layers;
    let schema = source.table().schema();
    let keys = KeyFilter::of(requests.iter().map(|request| request.fix.key[0].clone()));
    let keyed = |row: Row| (row[..schema.key_len()].to_vec(), Some(row));
    let mut rows: BTreeMap<Row, _> =
        source.rows(&keys)?.to_values().into_iter().map(keyed).collect();
    for (key, correction) in corrections.iter().filter(|(_, correction)| !correction.is_pending) {
        rows.insert(key.clone(), correction.corrected(schema));
    }

    // The row and the correction that each key had before its first new override.
    let mut originals = BTreeMap::new();
    for request in requests {
        let start = &request.fix.key;
        if rows.range(start.clone()..).next().is_some_and(|(key, _)| key.starts_with(start)) {
            request.has_matched.store(true, Relaxed);
        } else if request.inserts_row {
            rows.insert(start.clone(), None);
        }
        for (key, row) in
            rows.range_mut(start.clone()..).take_while(|(key, _)| key.starts_with(start))
        {
            let action = request
                .to_action(schema, row.as_ref())
                .map_err(|cause| request.fix.add_origin(cause))?;
            let Some(action) = action else { continue };
            if let Some(correction) = corrections.get(key) {
                request.check_not_repeated(source.table(), correction, &template.message)?;
            }
            let corrected = action.apply(schema, key, row.clone());
            // A literal that equals the present value still protects it from imports.
            if corrected == *row && (row.is_none() || request.method != Method::Literal) {
                continue;
            }
            originals
                .entry(key.clone())
                .or_insert_with(|| (row.clone(), corrections.get(key).cloned()));
            let correction = corrections.entry(key.clone()).or_insert_with(|| Correction {
                day: source.day(),
                key: key.clone(),
                source: row.clone(),
                overrides: Vec::new(),
                is_pending: false,
            });
            let entry = Override { action, method: request.method.clone(), ..template.clone() };
            entry.append_to(&mut correction.overrides);
            correction.is_pending = false;
            *row = corrected;
        }
    }

    // Overrides that together change no value and pin no further cell are a repeat.
    let mut row_count = 0;
    for (key, (original_row, original)) in originals {
        let list_pinned = |correction: Option<&Correction>| {
            correction.map(|it| it.list_pinned_cells(schema)).unwrap_or_default()
        };
        if rows[&key] != original_row
            || list_pinned(corrections.get(&key)) != list_pinned(original.as_ref())
        {
            row_count += 1;
        } else if let Some(original) = original {
            corrections.insert(key, original);
        } else {
            corrections.remove(&key);
        }
    }
    Ok(row_count)
}
