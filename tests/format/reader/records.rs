//! The records of `spec/identity.md`, and the types that the other records share.

use std::ops::{Range, RangeInclusive};

use super::bytes::Input;
use super::hash;

pub type Address = [u8; 32];
pub type PackId = [u8; 16];
/// The start of an address.
pub type Prefix = [u8; 16];
pub type Day = i64;

/// The `u32` of a pack's header.
pub const PACK_VERSION: [u8; 4] = 1_u32.to_le_bytes();

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub address: Address,
    pub level: u8,
}

impl Link {
    pub fn read(input: &mut Input) -> Self {
        Self { address: input.array(), level: input.byte() }
    }
}

pub fn read_span(input: &mut Input) -> RangeInclusive<Day> {
    input.int()..=input.int()
}

pub fn read_record<T>(bytes: &[u8], tag: u8, fields: impl FnOnce(&mut Input) -> T) -> T {
    let mut input = Input(bytes);
    input.expect(&[tag]);
    let record = fields(&mut input);
    input.end();
    record
}

pub struct ListedPack {
    pub id: PackId,
    pub size: usize,
    pub objects: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Integer,
    Decimal(u8),
    Float,
    Boolean,
    Date,
    Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Mean,
    Median,
    Count,
    Lowest,
    Highest,
    Sum,
    CircularMean,
}

pub struct Derived {
    pub function: Function,
    pub inputs: Range<usize>,
    pub excluded: Option<i64>,
}

pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub unit: Option<String>,
    pub summarised: bool,
    pub derived: Option<Derived>,
    pub clears: Vec<usize>,
}

impl Column {
    fn read(input: &mut Input) -> Self {
        use Function::{CircularMean, Count, Highest, Lowest, Mean, Median, Sum};
        Self {
            name: input.text(),
            kind: match input.uint() {
                0 => Kind::Text,
                1 => Kind::Integer,
                2 => Kind::Decimal(input.byte()),
                3 => Kind::Float,
                4 => Kind::Boolean,
                5 => Kind::Date,
                6 => Kind::Timestamp,
                other => panic!("unknown column type {other}"),
            },
            unit: input.option(Input::text),
            summarised: input.flag(),
            derived: input.option(|input| Derived {
                function: [Mean, Median, Count, Lowest, Highest, Sum, CircularMean][input.uint()],
                inputs: input.uint()..input.uint(),
                excluded: input.option(Input::int),
            }),
            clears: input.list(Input::uint),
        }
    }

    /// The derivation of a column that trees do not store.
    pub fn computed(&self) -> Option<&Derived> {
        self.derived
            .as_ref()
            .filter(|derived| !matches!(derived.function, Function::Lowest | Function::Highest))
    }
}

pub struct Schema {
    pub id: Address,
    pub columns: Vec<Column>,
    pub key_length: usize,
    pub leaf_size: usize,
}

impl Schema {
    fn read(input: &mut Input) -> Self {
        let start = input.0;
        let (columns, key_length, leaf_size) =
            (input.list(Column::read), input.uint(), input.uint());
        let fields = &start[..start.len() - input.0.len()];
        Self { id: hash(&[b"S", fields].concat()), columns, key_length, leaf_size }
    }
}

pub struct Dataset {
    pub days: Option<Link>,
    pub day_count: usize,
    pub tables: Vec<(String, TableRecord)>,
}

pub struct TableRecord {
    pub is_daily: bool,
    pub schema: Schema,
    pub root: Option<Link>,
    pub rows: usize,
    pub span: Option<RangeInclusive<Day>>,
}

impl Dataset {
    pub fn read(bytes: &[u8]) -> Self {
        read_record(bytes, b'D', |input| Self {
            days: input.option(Link::read),
            day_count: input.uint(),
            tables: input.map(|input| TableRecord {
                is_daily: [true, false][input.uint()],
                schema: Schema::read(input),
                root: input.option(Link::read),
                rows: input.uint(),
                span: input.option(read_span),
            }),
        })
    }
}

pub struct Revision {
    pub parents: Vec<Address>,
    pub dataset: Address,
    pub head: Option<(Day, Address)>,
    pub days_changed: usize,
    pub author_name: String,
    pub author_email: String,
    pub time: i64,
    pub message: String,
}

impl Revision {
    pub fn read(bytes: &[u8]) -> Self {
        read_record(bytes, b'R', |input| Self {
            parents: input.list(Input::array),
            dataset: input.array(),
            head: input.option(|input| (input.int(), input.array())),
            days_changed: input.uint(),
            author_name: input.text(),
            author_email: input.text(),
            time: input.int(),
            message: input.text(),
        })
    }
}
