//! Reads the values of ISD's optional groups, from raw lines and from CSV cells.

use super::group_types::{Group, GroupType};
use super::is_flagged;
use crate::Cause;
use crate::ingest::csv::{Cells, Layout, is_blank, parse_digits};
use crate::ingest::error::quote_bytes;
use crate::noaa::hourly::{
    ALTIMETER, CLOUD_COVER, PRECIPITATION, Reading, Readings, STATION_PRESSURE, Unsupported,
    WIND_GUST, decode_cover, merge_layers, prefers_total,
};
use crate::noaa::separators::for_each_byte_offset;

/// The values of one report's groups.
#[derive(Clone, Copy)]
pub(super) struct GroupValues {
    precipitation: Reading,
    gust: Reading,
    altimeter: Reading,
    station_pressure: Reading,
    total_cover: Reading,
    layer_cover: Reading,
    /// The bits of the [`Unsupported`] kinds in the report.
    pub unsupported: u16,
}

impl GroupValues {
    const fn filled_with(reading: Reading) -> GroupValues {
        GroupValues {
            precipitation: reading,
            gust: reading,
            altimeter: reading,
            station_pressure: reading,
            total_cover: reading,
            layer_cover: reading,
            unsupported: 0,
        }
    }

    /// Walks the groups in `text`, the part of a raw line after its fixed fields. A search for
    /// their names would also match the remarks.
    #[inline]
    pub fn from_raw(text: &[u8]) -> Result<GroupValues, Cause> {
        let mut values = GroupValues::filled_with(Reading::Missing);
        let mut rest = text.strip_prefix(b"ADD").unwrap_or_default();
        while let Some((name, body)) = rest.split_first_chunk() {
            let Some(GroupType { width, stored, unsupported }) = GroupType::find(name) else {
                if !matches!(name, b"REM" | b"EQD" | b"QNN" | b"   ") {
                    values.unsupported |= Unsupported::UnknownGroups.to_bit();
                }
                break;
            };
            let fields;
            // Editors strip trailing spaces, so the last group may be short.
            (fields, rest) = body.split_at(body.len().min(width.into()));
            values.unsupported |= unsupported;
            if stored.is_some_and(|group| values.add::<0>(group, fields).is_none()) {
                let (name, fields) = (quote_bytes(name), quote_bytes(fields));
                return Err(format!("the group {name} is {fields}, which is not valid"));
            }
        }
        Ok(values)
    }

    /// Adds a group whose parts are `GAP` bytes apart. Returns `None` if it is malformed.
    #[inline(always)]
    fn add<const GAP: usize>(&mut self, group: Group, text: &[u8]) -> Option<()> {
        // `start` is the offset in a raw line, and `part` the number of parts before it.
        let get_byte = |part: usize, start: usize| text[start + part * GAP];
        let parse_number = |part: usize, start: usize, width: usize| {
            parse_digits(&text[start + part * GAP..][..width])
        };
        let has_width = |width: usize| {
            (text.len() == width + GAP * (group.get_part_widths().len() - 1)).then_some(())
        };
        match group {
            Group::Precipitation => {
                has_width(8)?;
                if !text.starts_with(b"01") {
                    let has_depth = parse_number(1, 2, 4) != Some(9999);
                    self.unsupported |=
                        u16::from(has_depth) * Unsupported::OtherPrecipitation.to_bit();
                } else if !matches!(self.precipitation, Reading::Value(_) | Reading::Negligible) {
                    let depth = Some(parse_number(1, 2, 4)? as i32).filter(|&depth| depth != 9999);
                    self.precipitation =
                        to_reading(depth, get_byte(3, 7)).with_condition(get_byte(2, 6));
                }
            }
            Group::Layer => {
                has_width(13)?;
                let layer = to_reading(decode_cover(parse_number(0, 0, 2)?), get_byte(1, 2));
                self.layer_cover = merge_layers(self.layer_cover, layer);
            }
            Group::Summation => {
                /// The oktas of clear, FEW, SCT, BKN, OVC and obscured.
                const CLASS_COVER: [i32; 6] = [0, 2, 4, 7, 8, 8];
                has_width(12)?;
                let class_cover = CLASS_COVER.get(parse_number(0, 0, 1)? as usize).copied();
                let cover = decode_cover(parse_number(1, 1, 2)?).or(class_cover);
                self.layer_cover =
                    merge_layers(self.layer_cover, to_reading(cover, get_byte(2, 3)));
            }
            Group::SkyCondition => {
                has_width(23)?;
                self.total_cover = to_reading(decode_cover(parse_number(0, 0, 2)?), get_byte(2, 4));
            }
            Group::Pressure => {
                has_width(12)?;
                let to_pressure = |number: u32| (number != 99_999).then_some(number as i32);
                self.altimeter = to_reading(to_pressure(parse_number(0, 0, 5)?), get_byte(1, 5));
                self.station_pressure =
                    to_reading(to_pressure(parse_number(2, 6, 5)?), get_byte(3, 11));
            }
            Group::Gust => {
                has_width(5)?;
                let speed = Some(parse_number(0, 0, 4)? as i32).filter(|&speed| speed != 9999);
                self.gust = to_reading(speed, get_byte(1, 4));
            }
        }
        Some(())
    }

    #[inline]
    pub fn write_to(&self, readings: &mut Readings) {
        readings[PRECIPITATION] = self.precipitation;
        readings[WIND_GUST] = self.gust;
        readings[STATION_PRESSURE] = self.station_pressure;
        readings[ALTIMETER] = self.altimeter;
        let is_total = prefers_total(self.total_cover, self.layer_cover);
        readings[CLOUD_COVER] = if is_total { self.total_cover } else { self.layer_cover };
    }
}

#[inline(always)]
fn to_reading(value: Option<i32>, quality: u8) -> Reading {
    match value {
        None => Reading::Missing,
        Some(_) if is_flagged(quality) => Reading::Flagged,
        Some(value) => Reading::Value(value),
    }
}

/// The columns of a CSV file that contain groups.
pub(super) struct GroupColumns {
    /// The group of each column of the file.
    groups: Vec<Option<Group>>,
    /// The values of a line whose groups are all empty.
    blank_values: GroupValues,
}

impl GroupColumns {
    pub fn find(layout: &Layout) -> GroupColumns {
        let mut values = GroupValues::filled_with(Reading::Absent);
        if layout.names().iter().any(String::is_empty) {
            values.unsupported |= Unsupported::UnnamedColumns.to_bit();
        }
        let find_group = |name: &String| {
            let name = name.to_ascii_uppercase();
            let group_type = GroupType::find(name.as_bytes().try_into().ok()?)?;
            values.unsupported |= group_type.unsupported;
            match group_type.stored? {
                Group::Precipitation => values.precipitation = Reading::Missing,
                Group::Gust => values.gust = Reading::Missing,
                Group::Pressure => {
                    (values.altimeter, values.station_pressure) =
                        (Reading::Missing, Reading::Missing)
                }
                _ => values.total_cover = Reading::Missing,
            }
            group_type.stored
        };
        let groups = layout.names().iter().map(find_group).collect();
        GroupColumns { groups, blank_values: values }
    }

    pub fn has_groups(&self) -> bool {
        self.groups.iter().any(Option::is_some)
    }

    /// The fast path, for the `text` from the comma after column `last_column` to the end of the
    /// line. NOAA quotes every cell that is not empty, so the bytes between two cells are commas.
    #[inline]
    pub fn parse_canonical(&self, text: &[u8], last_column: usize) -> Option<GroupValues> {
        let (mut values, mut is_valid) = (self.blank_values, true);
        let (mut column, mut cell_start, mut cell_end) = (last_column, None, 0);
        for_each_byte_offset(text, b'"', |offset| match cell_start.take() {
            None => (column, cell_start) = (column + offset - cell_end, Some(offset + 1)),
            Some(start) => {
                cell_end = offset + 1;
                if let Some(&Some(group)) = self.groups.get(column) {
                    is_valid &= values.add::<1>(group, &text[start..offset]).is_some();
                }
            }
        });
        // An unquoted cell makes the count too high.
        let column_count = column + text.len() - cell_end + 1;
        (is_valid && cell_start.is_none() && column_count == self.groups.len()).then_some(values)
    }

    /// Parses any line. A part may have lost its leading zeros.
    pub fn parse(&self, layout: &Layout, cells: &Cells) -> Result<GroupValues, Cause> {
        let mut values = self.blank_values;
        for (column, group) in self.groups.iter().enumerate() {
            let cell = cells.get(column);
            let Some(group) = group.filter(|_| !is_blank(cell)) else { continue };
            let (widths, mut fields) = (group.get_part_widths(), [b'0'; 23]);
            let parts = || cell.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
            let copy_part = |start: usize, (part, &width): (&[u8], &usize)| {
                let padding = width.checked_sub(part.len()).filter(|_| !part.is_empty())?;
                fields[start + padding..start + width].copy_from_slice(part);
                Some(start + width)
            };
            let len = parts().zip(widths).try_fold(0, copy_part);
            let len = len.filter(|_| parts().count() == widths.len());
            if len.and_then(|len| values.add::<0>(group, &fields[..len])).is_none() {
                let (name, cell) = (&layout.names()[column], quote_bytes(cell));
                return Err(format!("{name} is {cell}, not NOAA's {} parts", widths.len()));
            }
        }
        Ok(values)
    }
}
