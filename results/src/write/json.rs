//! JSON: an array of objects, one per line.
//!
//! `arrow-json` cannot produce these bytes: it writes NaN and infinities as `null`, and does not
//! escape C1 controls or bidirectional overrides.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Schema};

use super::cells::{Cell, CellReader, is_alphanumeric_column, push_float, push_integer};
use super::pipeline::{Batches, encode_in_order, get_rows_per_text_part};
use super::text::is_terminal_control;
use crate::Result;

pub(super) fn write(schema: &Schema, batches: Batches<'_>, out: &mut dyn Write) -> Result<()> {
    let encode = |index, part: &[RecordBatch]| {
        let mut bytes = Vec::new();
        for batch in part {
            let rows = StructArray::from(batch.clone());
            let mut objects = JsonEncoder::new(&rows)?;
            for row in 0..rows.len() {
                let is_first_row = index == 0 && bytes.is_empty();
                bytes.extend_from_slice(if is_first_row { b"[\n" } else { b",\n" });
                objects.push(row, &mut bytes)?;
            }
        }
        Ok(bytes)
    };
    let mut trailer: &[u8] = b"[]\n";
    encode_in_order(batches, get_rows_per_text_part(schema.fields().len()), encode, |bytes| {
        trailer = b"\n]\n";
        Ok(out.write_all(&bytes)?)
    })?;
    Ok(out.write_all(trailer)?)
}

/// Encodes a column's values as JSON.
enum JsonEncoder<'a> {
    Scalars { cells: CellReader<'a>, is_alphanumeric: bool },
    Objects { array: &'a dyn Array, members: Vec<(Vec<u8>, JsonEncoder<'a>)> },
    Lists { array: &'a dyn Array, offsets: Vec<usize>, items: Box<JsonEncoder<'a>> },
}

impl<'a> JsonEncoder<'a> {
    fn new(array: &'a dyn Array) -> Result<Self> {
        let build_list_encoder = |offsets, items: &'a dyn Array| {
            Ok(Self::Lists { array, offsets, items: Box::new(Self::new(items)?) })
        };
        match array.data_type() {
            DataType::Struct(fields) => {
                let members =
                    fields.iter().zip(array.as_struct().columns()).map(|(field, column)| {
                        let mut name = Vec::new();
                        push_string(&mut name, field.name());
                        name.push(b':');
                        Ok((name, Self::new(column)?))
                    });
                Ok(Self::Objects { array, members: members.collect::<Result<_>>()? })
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                build_list_encoder(
                    list.offsets().iter().map(|&offset| offset as usize).collect(),
                    list.values(),
                )
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                build_list_encoder(
                    list.offsets().iter().map(|&offset| offset as usize).collect(),
                    list.values(),
                )
            }
            &DataType::FixedSizeList(_, size) => {
                let offsets = (0..=array.len()).map(|row| row * size as usize);
                build_list_encoder(offsets.collect(), array.as_fixed_size_list().values())
            }
            _ => Ok(Self::Scalars {
                cells: CellReader::new(array)?,
                is_alphanumeric: is_alphanumeric_column(array),
            }),
        }
    }

    fn push(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Scalars { cells, is_alphanumeric } => {
                push_scalar(out, cells.get(row)?, *is_alphanumeric)
            }
            Self::Objects { array, .. } | Self::Lists { array, .. } if array.is_null(row) => {
                out.extend_from_slice(b"null");
            }
            Self::Objects { members, .. } => {
                out.push(b'{');
                for (name, values) in members {
                    out.extend_from_slice(name);
                    values.push(row, out)?;
                    out.push(b',');
                }
                close_container(out, b'}');
            }
            Self::Lists { offsets, items, .. } => {
                out.push(b'[');
                for item in offsets[row]..offsets[row + 1] {
                    items.push(item, out)?;
                    out.push(b',');
                }
                close_container(out, b']');
            }
        }
        Ok(())
    }
}

fn close_container(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

#[inline]
fn push_scalar(out: &mut Vec<u8>, cell: Cell<'_>, is_alphanumeric: bool) {
    match cell {
        Cell::Null => out.extend_from_slice(b"null"),
        Cell::Integer(value) => push_integer(out, value),
        Cell::Float(value) if value.is_finite() => push_float(out, value),
        // JSON has no non-finite numbers, and `null` would mean a missing value.
        Cell::Float(value) => push_string(out, &value.to_string()),
        Cell::Literal(text @ ("NaN" | "inf" | "-inf")) => push_string(out, text),
        Cell::Literal(text) => out.extend_from_slice(text.as_bytes()),
        Cell::Text(text) if !is_alphanumeric => push_string(out, text),
        Cell::Text(text) | Cell::Time(text) => {
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
    }
}

/// Also escapes terminal control characters, which JSON does not require.
fn push_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut copied_len = 0;
    for (offset, special) in text.match_indices(|c| c == '"' || c == '\\' || is_terminal_control(c))
    {
        out.extend_from_slice(&text.as_bytes()[copied_len..offset]);
        copied_len = offset + special.len();
        match special {
            "\"" => out.extend_from_slice(b"\\\""),
            "\\" => out.extend_from_slice(b"\\\\"),
            "\n" => out.extend_from_slice(b"\\n"),
            _ => {
                out.extend(special.encode_utf16().flat_map(|c| format!("\\u{c:04x}").into_bytes()))
            }
        }
    }
    out.extend_from_slice(&text.as_bytes()[copied_len..]);
    out.push(b'"');
}
