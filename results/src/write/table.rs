//! Aligned columns, for display.
//!
//! Rows are formatted one page at a time, in bounded memory. On a terminal, a page that is too wide
//! wraps into blocks of columns, each of which repeats the label columns.

use core::fmt::NumBuffer;
use std::io::Write;
use std::iter::repeat_n;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use unicode_width::UnicodeWidthStr;

use super::cells::{Cell, CellReader, get_value_type};
use super::pipeline::{Batches, split_into_parts};
use super::text::escape_control_characters;
use crate::{Result, metadata};

/// The number of digits in an abbreviated commit or revision id.
pub const ID_PREFIX_LENGTH: usize = 12;
const PAGE_ROWS: usize = 2000;
const GAP: usize = 2;
/// A float with more decimals is assumed to be a quotient, and is rounded.
const EXACT_DECIMALS: usize = 6;
const ROUNDED_DECIMALS: usize = 3;

pub(super) fn write(
    schema: &Schema,
    batches: Batches<'_>,
    terminal_width: Option<usize>,
    out: &mut dyn Write,
) -> Result<()> {
    let is_terminal = terminal_width.is_some();
    let mut columns: Vec<_> =
        schema.fields().iter().map(|field| TableColumn::new(field, is_terminal)).collect();
    let mut pages = split_into_parts(batches, PAGE_ROWS);
    let mut page = Some(pages.next().transpose()?.unwrap_or_default());
    let mut has_header = false;
    let mut text = String::new();
    while let Some(batches) = page {
        for (index, column) in columns.iter_mut().enumerate() {
            column.load_page(&batches, index)?;
        }
        let blocks = wrap_columns(&columns, terminal_width.unwrap_or(usize::MAX));
        for block in &blocks {
            if !has_header || blocks.len() > 1 {
                text.extend(has_header.then_some('\n'));
                push_header(&mut text, block);
                has_header = true;
            }
            for row in 0..batches.iter().map(RecordBatch::num_rows).sum() {
                push_line(&mut text, block, |column| column.get_cell(row));
            }
        }
        out.write_all(text.as_bytes())?;
        text.clear();
        page = pages.next().transpose()?;
    }
    Ok(())
}

/// One column of the current page. Its width and decimals never decrease, so that pages align.
struct TableColumn {
    name: String,
    unit: String,
    separator: String,
    is_number: bool,
    is_label: bool,
    is_abbreviated: bool,
    width: usize,
    decimals: usize,
    text: String,
    cell_end_offsets: Vec<usize>,
}

impl TableColumn {
    fn new(field: &Field, is_terminal: bool) -> Self {
        let name = escape_control_characters(field.name()).into_owned();
        let unit =
            escape_control_characters(metadata::get_unit(field).unwrap_or_default()).into_owned();
        Self {
            width: measure_width(&name).max(measure_width(&unit)),
            name,
            unit,
            separator: String::new(),
            is_number: get_value_type(field.data_type()).is_numeric(),
            is_label: metadata::is_label(field),
            is_abbreviated: is_terminal && metadata::is_id(field),
            decimals: 1,
            text: String::new(),
            cell_end_offsets: Vec::new(),
        }
    }

    fn load_page(&mut self, page: &[RecordBatch], index: usize) -> Result<()> {
        self.text.clear();
        self.cell_end_offsets.clear();
        for_each_cell(page, index, |cell| {
            if let Cell::Float(value) = cell {
                self.decimals = self.decimals.max(count_decimals(value));
            }
        })?;
        for_each_cell(page, index, |cell| self.push(cell))?;
        self.separator = "-".repeat(self.width);
        Ok(())
    }

    fn push(&mut self, cell: Cell<'_>) {
        let start = self.text.len();
        match cell {
            Cell::Null => {}
            Cell::Integer(value) => self.text.push_str(value.format_into(&mut NumBuffer::new())),
            Cell::Float(value) => push_fixed(&mut self.text, value, self.decimals),
            Cell::Literal(text) | Cell::Time(text) => self.text.push_str(text),
            Cell::Text(id) if self.is_abbreviated => {
                self.text.extend(escape_control_characters(id).chars().take(ID_PREFIX_LENGTH));
            }
            Cell::Text(text) => self.text.push_str(&escape_control_characters(text)),
        }
        self.width = self.width.max(measure_width(&self.text[start..]));
        self.cell_end_offsets.push(self.text.len());
    }

    fn get_cell(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |previous| self.cell_end_offsets[previous]);
        &self.text[start..self.cell_end_offsets[row]]
    }
}

fn for_each_cell(page: &[RecordBatch], column: usize, mut visit: impl FnMut(Cell)) -> Result<()> {
    for batch in page {
        let mut cells = CellReader::new(batch.column(column))?;
        for row in 0..batch.num_rows() {
            visit(cells.get(row)?);
        }
    }
    Ok(())
}

fn measure_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Returns `abs(value) * 10^decimals`, if that is an integer.
fn to_scaled_integer(value: f64, decimals: usize) -> Option<u64> {
    let power = 10_u64.pow(decimals as u32) as f64;
    let scaled = (value.abs() * power + 0.5) as u64;
    (scaled < 1 << 50 && scaled as f64 / power == value.abs()).then_some(scaled)
}

fn needs_exponent(value: f64) -> bool {
    !(0.01..1e15).contains(&value.abs()) && to_scaled_integer(value, EXACT_DECIMALS).is_none()
}

fn count_decimals(value: f64) -> usize {
    let exact = (0..=EXACT_DECIMALS).find(|&decimals| to_scaled_integer(value, decimals).is_some());
    exact.unwrap_or(if needs_exponent(value) { 0 } else { ROUNDED_DECIMALS })
}

fn push_fixed(text: &mut String, value: f64, decimals: usize) {
    match to_scaled_integer(value, decimals) {
        Some(scaled) => {
            let mut digits = NumBuffer::new();
            let digits = scaled.format_into(&mut digits);
            text.extend((value < 0.0).then_some('-'));
            text.extend(repeat_n('0', (decimals + 1).saturating_sub(digits.len())));
            text.push_str(digits);
            text.insert(text.len() - decimals, '.');
        }
        // A small value is rounded like the others, unless that would display zero.
        None if needs_exponent(value)
            && !(0.1_f64.powi(decimals as i32)..1.0).contains(&value.abs()) =>
        {
            text.push_str(&format!("{value:.ROUNDED_DECIMALS$e}"))
        }
        None => text.push_str(&format!("{value:.decimals$}")),
    }
}

/// Splits the columns into blocks no wider than `max_width`, unless a single column is.
fn wrap_columns(columns: &[TableColumn], max_width: usize) -> Vec<Vec<&TableColumn>> {
    let measure_block = |block: &[&TableColumn]| {
        block.iter().map(|column| column.width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    let all: Vec<_> = columns.iter().collect();
    if measure_block(&all) <= max_width {
        return vec![all];
    }
    let (mut labels, mut others): (Vec<_>, Vec<_>) = all.iter().partition(|column| column.is_label);
    if labels.is_empty() {
        labels.push(others.remove(0));
    }
    if others.is_empty() || measure_block(&labels) > max_width * 2 / 3 {
        (labels, others) = (Vec::new(), all);
    }
    let mut blocks: Vec<Vec<&TableColumn>> = Vec::new();
    for column in others {
        match blocks.last_mut() {
            Some(block) if measure_block(block) + GAP + column.width <= max_width => {
                block.push(column)
            }
            _ => blocks.push([labels.as_slice(), &[column]].concat()),
        }
    }
    blocks
}

fn push_header(text: &mut String, block: &[&TableColumn]) {
    push_line(text, block, |column| &column.name);
    if block.iter().any(|column| !column.unit.is_empty()) {
        push_line(text, block, |column| &column.unit);
    }
    push_line(text, block, |column| &column.separator);
}

fn push_line(text: &mut String, block: &[&TableColumn], get_text: impl Fn(&TableColumn) -> &str) {
    // Padding is deferred until text follows, so that no line has trailing spaces.
    let mut pending_spaces = 0;
    for column in block {
        let cell = get_text(column);
        let padding = column.width - measure_width(cell);
        let (before, after) = if column.is_number { (padding, 0) } else { (0, padding) };
        pending_spaces += before;
        if !cell.is_empty() {
            text.extend(repeat_n(' ', std::mem::take(&mut pending_spaces)));
            text.push_str(cell);
        }
        pending_spaces += after + GAP;
    }
    text.push('\n');
}
