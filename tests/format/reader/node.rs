//! `spec/identity.md`, "Cells" and "Canonical bytes".

use std::collections::BTreeSet;
use std::rc::Rc;

use super::bytes::{Input, write_signed, write_varint};
use super::records::Link;

pub const NULL: i64 = i64::MIN;

/// A cell with its text resolved. Values of one column sort as the specification requires.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Cell(i64),
    Text(Rc<str>),
}

impl Value {
    pub fn new(cell: i64, strings: Option<&[Rc<str>]>) -> Self {
        match strings {
            Some(strings) if cell != NULL => Self::Text(strings[cell as usize].clone()),
            _ => Self::Cell(cell),
        }
    }

    pub fn cell(&self) -> i64 {
        match self {
            Self::Cell(cell) => *cell,
            Self::Text(text) => panic!("the text {text:?} in a column of numbers"),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Cell(_) => None,
        }
    }
}

pub type Row = Vec<Value>;

#[derive(Default)]
pub struct Columns {
    pub is_text: Vec<bool>,
    pub rows: Vec<Row>,
}

impl Columns {
    pub fn with_row_count(count: usize) -> Self {
        Self { is_text: Vec::new(), rows: vec![Vec::new(); count] }
    }

    pub fn push(&mut self, cells: &[i64], strings: Option<&[Rc<str>]>) {
        assert_eq!(cells.len(), self.rows.len());
        self.is_text.push(strings.is_some());
        for (row, &cell) in self.rows.iter_mut().zip(cells) {
            row.push(Value::new(cell, strings));
        }
    }

    pub fn read(input: &mut Input) -> Self {
        let mut columns = Self::with_row_count(input.size());
        for _ in 0..input.size() {
            let strings = input.option(read_strings);
            columns.push(&read_packed(input, columns.rows.len()), strings.as_deref());
        }
        columns
    }

    pub fn write(&self, output: &mut Vec<u8>) {
        write_varint(output, self.rows.len() as u64);
        write_varint(output, self.is_text.len() as u64);
        for (column, &is_text) in self.is_text.iter().enumerate() {
            output.push(is_text.into());
            let values = self.rows.iter().map(|row| &row[column]);
            let strings =
                Vec::from_iter(BTreeSet::from_iter(values.clone().filter_map(Value::text)));
            if is_text {
                write_varint(output, strings.len() as u64);
                write_packed(output, strings.iter().map(|text| text.len() as i64).collect());
                output.extend(strings.concat().bytes());
            }
            let cell = |value: &Value| match value {
                Value::Text(text) => strings.binary_search(&&**text).unwrap() as i64,
                Value::Cell(cell) => *cell,
            };
            write_packed(output, values.map(cell).collect());
        }
    }
}

pub fn read_strings(input: &mut Input) -> Vec<Rc<str>> {
    let count = input.size();
    let lengths = read_packed(input, count);
    let strings = Vec::from_iter(lengths.iter().map(|&length| input.utf8(length as usize).into()));
    assert!(strings.is_sorted_by(|a, b| a < b), "strings are not sorted");
    strings
}

pub fn read_packed(input: &mut Input, count: usize) -> Vec<i64> {
    let (header, minimum) = (input.byte(), input.signed());
    let (has_null, width) = (header >= 16, usize::from(header % 16));
    assert!(header < 32 && [0, 1, 2, 4, 8].contains(&width), "invalid header {header}");
    let cell = |code: u64| match code {
        0 if has_null => NULL,
        _ => minimum.wrapping_add_unsigned(code - u64::from(has_null)),
    };
    (0..count).map(|_| cell(input.fixed(width))).collect()
}

fn write_packed(output: &mut Vec<u8>, cells: Vec<i64>) {
    let has_null = cells.contains(&NULL);
    let minimum = cells.iter().copied().filter(|&cell| cell != NULL).min().unwrap_or(0);
    let code = |&cell: &i64| match cell {
        NULL => 0,
        _ => cell.abs_diff(minimum) + u64::from(has_null),
    };
    let max_code = u128::from(cells.iter().map(code).max().unwrap_or(0));
    let width = [0, 1, 2, 4, 8].into_iter().find(|width| max_code >> (8 * width) == 0).unwrap();
    output.push(width + 16 * u8::from(has_null));
    write_signed(output, minimum);
    for cell in &cells {
        output.extend(&code(cell).to_le_bytes()[..width.into()]);
    }
}

pub struct Node {
    pub level: u8,
    pub columns: Columns,
    /// One for each entry, or none.
    pub links: Vec<Link>,
}

impl Node {
    pub fn leaf(columns: Columns) -> Self {
        Self { level: 0, columns, links: Vec::new() }
    }

    pub fn canonical_bytes(&self) -> Vec<u8> {
        let mut output = vec![b'N', self.level, u8::from(!self.links.is_empty())];
        self.columns.write(&mut output);
        for link in &self.links {
            output.extend(link.address);
            output.push(link.level);
        }
        output
    }
}
