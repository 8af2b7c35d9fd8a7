//! The dataset root: every table and the days, as one revision has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::bytes::{
    INVALID_RECORD, Parsed, decode_fields, decode_record_prefix, encode_record, measure_record,
};
use crate::node::{Layout, Link};
use crate::objects::Packs;
use crate::tree::{PackWriter, Tree};
use crate::{Address, Cadence, DayRange, Error, Result, Schema};

/// The name of the reference table that contains the corrections of all other tables.
pub const CORRECTIONS: &str = "corrections";
const TAG: u8 = b'D';
const SCHEMA_TAG: u8 = b'S';

#[derive(Debug, Clone, Default)]
pub(crate) struct Dataset {
    pub days: Option<Link>,
    /// The number of days with rows.
    pub day_count: u64,
    pub tables: BTreeMap<String, Arc<TableState>>,
}

#[derive(Debug, Clone)]
pub(crate) struct TableState {
    pub name: String,
    pub cadence: Cadence,
    pub schema: Schema,
    /// The timeline of a daily table, or the rows of a reference table.
    pub root: Option<Link>,
    pub rows: u64,
    /// The first and last day with rows.
    pub days: Option<DayRange>,
}

impl TableState {
    pub fn empty(name: &str, cadence: Cadence, schema: &Schema) -> Arc<TableState> {
        let (name, schema) = (name.to_owned(), schema.clone());
        Arc::new(TableState { name, cadence, schema, root: None, rows: 0, days: None })
    }

    /// The tree that its root belongs to.
    fn open_root_tree(&self, packs: &Arc<Packs>) -> Tree {
        let rows = Layout::for_rows(&self.schema, self.cadence);
        let layout = if self.cadence == Cadence::Daily { rows.timeline() } else { rows };
        Tree::new(packs, layout, Some(&self.name))
    }
}

#[derive(Serialize, Deserialize)]
struct DatasetRecord {
    days: Option<RootRecord>,
    day_count: u64,
    tables: BTreeMap<String, TableRecord>,
}

#[derive(Serialize, Deserialize)]
struct TableRecord {
    cadence: Cadence,
    schema: Schema,
    root: Option<RootRecord>,
    rows: u64,
    days: Option<DayRange>,
}

#[derive(Serialize, Deserialize)]
struct RootRecord {
    address: Address,
    level: u8,
}

impl RootRecord {
    fn from_link(link: &Link) -> Self {
        RootRecord { address: link.address(), level: link.level() }
    }

    fn into_link(self) -> Link {
        Link::Stored { address: self.address, level: self.level, hint: None }
    }
}

impl Schema {
    /// The hash that identifies this schema in a day's digest.
    pub fn id(&self) -> Address {
        Address::compute(&encode_record(SCHEMA_TAG, self))
    }
}

impl Dataset {
    pub fn load(packs: &Packs, address: &Address) -> Result<Dataset> {
        DatasetReader::default().load(packs, address)
    }

    /// The roots of its tables, and then that of its days tree.
    pub fn iter_roots(&self) -> impl Iterator<Item = &Link> {
        self.tables.values().filter_map(|table| table.root.as_ref()).chain(&self.days)
    }

    /// The days tree and the number of days of the dataset at `address`. It parses no table.
    pub fn load_days(packs: &Packs, address: &Address) -> Result<(Option<Link>, u64)> {
        let (days, day_count): (Option<RootRecord>, u64) =
            packs.decode_record_with(address, |bytes| Ok(decode_record_prefix(TAG, bytes)?.0))?;
        Ok((days.map(RootRecord::into_link), day_count))
    }

    /// Stores the dirty nodes of every tree, and then the record.
    pub fn store(&self, packs: &Arc<Packs>, writer: &PackWriter) -> Result<Address> {
        let put = |tree: &Tree, root: &Option<Link>| {
            root.iter().try_for_each(|root| writer.put_version(tree, root))
        };
        let is_dirty = |table: &&Arc<TableState>| matches!(table.root, Some(Link::Dirty(_)));
        let tables: Vec<_> = self.tables.values().filter(is_dirty).collect();
        tables
            .into_par_iter()
            .try_for_each(|state| put(&state.open_root_tree(packs), &state.root))?;
        put(&days_tree(packs), &self.days)?;
        writer.put_record(&self.to_bytes())
    }

    /// The length of the dataset record at the start of `bytes`, if one is there.
    pub fn measure_record(bytes: &[u8]) -> Option<usize> {
        bytes.starts_with(&[TAG]).then(|| measure_record::<DatasetRecord>(bytes))?
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let table = |table: &Arc<TableState>| {
            let TableState { name, cadence, schema, root, rows, days } = TableState::clone(table);
            (
                name,
                TableRecord {
                    cadence,
                    schema,
                    root: root.as_ref().map(RootRecord::from_link),
                    rows,
                    days,
                },
            )
        };
        let record = DatasetRecord {
            days: self.days.as_ref().map(RootRecord::from_link),
            day_count: self.day_count,
            tables: self.tables.values().map(table).collect(),
        };
        encode_record(TAG, &record)
    }
}

/// Loads the datasets of many revisions. Each record lists every table, so it parses only those
/// whose bytes have changed, and the others share their [`TableState`].
#[derive(Default)]
pub(crate) struct DatasetReader {
    /// The last version of each table, and the bytes of its [`TableRecord`].
    tables: FxHashMap<String, (Vec<u8>, Arc<TableState>)>,
}

impl DatasetReader {
    pub fn load(&mut self, packs: &Packs, address: &Address) -> Result<Dataset> {
        packs.decode_record_with(address, |bytes| self.parse(bytes))?
    }

    /// Parses a [`DatasetRecord`]. The inner error is an invalid table name or schema.
    fn parse(&mut self, bytes: &[u8]) -> Parsed<Result<Dataset>> {
        let ((days, day_count, table_count), mut rest) =
            decode_record_prefix::<(Option<RootRecord>, u64, u64)>(TAG, bytes)?;
        let mut tables = Vec::new();
        for _ in 0..table_count {
            let (name, bytes) = decode_fields::<String>(rest)?;
            if let Some((known_bytes, state)) = self.tables.get(&name)
                && let Some(after) = bytes.strip_prefix(&known_bytes[..])
            {
                tables.push((name, state.clone()));
                rest = after;
                continue;
            }
            let (TableRecord { cadence, schema, root, rows, days }, after) = decode_fields(bytes)?;
            let validity =
                check_table_name(&name).and(schema.check().map_err(Error::InvalidSchema));
            if let Err(error) = validity {
                return Ok(Err(error));
            }
            let root = root.map(RootRecord::into_link);
            let state =
                Arc::new(TableState { name: name.clone(), cadence, schema, root, rows, days });
            let own_bytes = bytes[..bytes.len() - after.len()].to_vec();
            self.tables.insert(name.clone(), (own_bytes, state.clone()));
            tables.push((name, state));
            rest = after;
        }
        let (days, tables) = (days.map(RootRecord::into_link), tables.into_iter().collect());
        rest.is_empty().then_some(Ok(Dataset { days, day_count, tables })).ok_or(INVALID_RECORD)
    }
}

/// Table names become file names, so names from a remote are validated too.
pub(crate) fn check_table_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if !(1..=64).contains(&name.len()) || !name.chars().all(is_allowed) {
        return Err(Error::invalid_value(name, "a table name of up to 64 of a-z, 0-9 and _"));
    }
    Ok(())
}

pub(crate) fn days_tree(packs: &Arc<Packs>) -> Tree {
    Tree::new(packs, Layout::days(), None)
}
