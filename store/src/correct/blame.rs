//! The history of one row.

use crate::{
    Day, DayRange, Error, KeyFilter, Override, Partition, Rename, Repository, Result, Row, Schema,
    Snapshot, Table, Value,
};

/// One state of a row, and the revision that set it.
#[derive(Debug, Clone)]
pub struct Version {
    /// The revision.
    pub snapshot: Snapshot,
    /// The row, in the columns that the table has in the requested revision, or `None` if this
    /// revision removed it.
    pub row: Option<Row>,
    /// The correction that set this state, if its revision is older than the local history.
    /// `snapshot` is then the oldest local revision with the state.
    pub correction: Option<Override>,
}

impl Repository {
    /// Every state that a row has had up to `snapshot`, newest first. A reference table ignores
    /// `day`. A state that a merge brought in is attributed to the revision that first had it.
    /// A renamed table is followed to its earlier names.
    pub fn blame(
        &self,
        snapshot: &Snapshot,
        table: &str,
        day: Day,
        key: &Row,
    ) -> Result<Vec<Version>> {
        let table = snapshot.table(table)?;
        table.check_stored()?;
        // The table's name in the revision of `current`.
        let mut name = table.name().to_owned();
        let mut versions = Vec::new();
        let mut partition = Some(table.on(day)?);
        let mut current = Version {
            snapshot: snapshot.clone(),
            row: read_row(partition.as_ref(), key, table.schema())?,
            correction: None,
        };
        while let Some(revision) = current.snapshot.revision() {
            let others = revision.parents.iter().skip(1).map(|&id| self.snapshot(id));
            let (mut parents, mut is_shallow) = (Vec::<(Version, Option<Partition>)>::new(), false);
            for snapshot in [current.snapshot.parent()].into_iter().chain(others) {
                let mut snapshot = match snapshot {
                    // At a shallow boundary, the oldest local revision represents all earlier ones.
                    Err(Error::RevisionNotFetched { .. }) => {
                        is_shallow = true;
                        Snapshot::load(self.packs(), None)?
                    }
                    snapshot => snapshot?,
                };
                let read_state = |stored: Option<Table>| -> Result<_> {
                    let earlier = stored.map(|table| table.on(day)).transpose()?;
                    let is_shared =
                        earlier.as_ref().zip(partition.as_ref()).is_some_and(|(a, b)| {
                            a.has_rows_of(b) && a.table().schema() == b.table().schema()
                        });
                    let row = match is_shared {
                        true => current.row.clone(),
                        false => read_row(earlier.as_ref(), key, table.schema())?,
                    };
                    Ok((row, earlier))
                };
                let (mut row, mut earlier) = read_state(snapshot.find_table(&name))?;
                // The search for a rename reads the history, so it runs only if it can matter.
                // Only a merge can give the table a name that another has in its parent.
                if (partition.is_some() != earlier.is_some()
                    || (revision.parents.len() > 1 && row != current.row))
                    && parents.iter().all(|(it, _)| it.row != current.row)
                    && let Some(rename) = current.snapshot.find_rename(&name, &snapshot)?
                {
                    (row, earlier) = match rename {
                        Rename::From(former) if former.is_local() => read_state(Some(former))?,
                        // The earlier rows under `name` are another table's, so the history ends.
                        _ => {
                            snapshot = Snapshot::load(self.packs(), None)?;
                            (None, None)
                        }
                    };
                }
                parents.push((Version { snapshot, row, correction: None }, earlier));
            }
            let inherited = parents.iter().position(|(parent, _)| parent.row == current.row);
            // A row that a correction has deleted is absent from the empty state too.
            if is_shallow && inherited.is_none_or(|index| parents[index].0.snapshot.id().is_none())
            {
                current.correction = find_last_override(&current.snapshot, &name, day, key)?;
            }
            if inherited.is_none() || current.correction.is_some() {
                versions.push(current);
            }
            (current, partition) = parents.swap_remove(inherited.unwrap_or(0));
            if let Some(partition) = &partition {
                partition.table().name().clone_into(&mut name);
            }
        }
        Ok(versions)
    }
}

/// The latest override in force of one row.
fn find_last_override(
    snapshot: &Snapshot,
    table: &str,
    day: Day,
    key: &Row,
) -> Result<Option<Override>> {
    let Some(table) = snapshot.find_table(table) else { return Ok(None) };
    let days = if table.is_daily() { DayRange::only(day) } else { DayRange::ALL };
    let mut corrections = snapshot.select_corrections(&table, days, &KeyFilter::all())?.into_iter();
    let correction = corrections.find(|it| it.key == *key && !it.is_pending);
    Ok(correction.and_then(|mut correction| correction.overrides.pop()))
}

/// The row under `key` in the columns of `schema`, which the partition may not have had yet.
fn read_row(partition: Option<&Partition>, key: &Row, schema: &Schema) -> Result<Option<Row>> {
    let Some(partition) = partition else { return Ok(None) };
    let own = partition.table().schema();
    let Some((_, row)) = partition.find_rows([key].into_iter())?.pop_first() else {
        return Ok(None);
    };
    let value = |column: &crate::Column| {
        let index = own.column(&column.name).ok()?;
        match own.columns()[index].kind {
            kind if kind == column.kind => Some(row[index].clone()),
            kind => column.kind.parse(&kind.format(&row[index])).ok(),
        }
    };
    Ok(Some(schema.columns().iter().map(|column| value(column).unwrap_or(Value::Null)).collect()))
}
