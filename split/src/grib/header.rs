//! Reads the integers stored in a field's sections, by their ecCodes key names.

use super::definitions::{KeyLayout, KeyLocation, MISSING, RepeatedBlock};
use super::scan::GribField;
use crate::value::read_be_uint;

const ECMWF: i64 = 98;

/// The types of GRIB 1 level that store a top and a bottom in place of one value.
const GRIB1_LAYER_TYPES: [i64; 12] = [101, 104, 106, 108, 110, 112, 114, 116, 120, 121, 128, 141];

#[derive(Clone, Copy)]
pub(super) struct HeaderReader<'a> {
    pub field: &'a GribField<'a>,
    /// The layout of the GRIB 2 product template, or of the local part of GRIB 1 section 1.
    pub layout: Option<&'static KeyLayout>,
}

impl<'a> HeaderReader<'a> {
    /// For a key in a repeated block, returns the last value.
    pub fn get(&self, key: &str) -> Option<i64> {
        match self.field.edition {
            1 => self.get_fixed_grib1(key),
            _ => self.get_fixed_grib2(key),
        }
        .or_else(|| {
            let location = self.layout?.get(key)?;
            let count =
                location.parent_block.map_or(Some(1), |block| self.get_item_count(block))?;
            self.read_item(location, count.checked_sub(1)?)
        })
    }

    /// Returns every value of a key in a repeated block.
    pub fn get_all(&self, key: &str) -> Option<Vec<i64>> {
        let location = self.layout?.get(key)?;
        (0..self.get_item_count(location.parent_block?)?)
            .map(|i| self.read_item(location, i))
            .collect()
    }

    pub fn is_ecmwf(&self) -> bool {
        [self.get("centre"), self.get("subCentre")].contains(&Some(ECMWF))
    }

    /// Whether GRIB 2's section 4 has `len` bytes before its vertical coordinates.
    pub fn has_product_len(&self, len: i64) -> bool {
        self.get("NV").is_some_and(|count| self.field.sections[4].len() as i64 == len + 4 * count)
    }

    /// Returns the bytes of ECMWF's MARS labels: class, type, stream and experiment version.
    pub fn get_mars_labels(&self) -> Option<&'a [u8]> {
        match self.field.edition {
            _ if !self.is_ecmwf() => None,
            1 => self.field.sections[1].get(41..49),
            // Some projects use the local section for other data.
            _ if matches!(self.read_uint(1, 19, 1)?, 4 | 5 | 8..=17) => None,
            _ => self.field.sections[2].get(7..17),
        }
    }

    /// Whether it is a GRIB 1 field of a month or a day in no particular year.
    pub fn is_climatology(&self) -> bool {
        self.field.edition == 1
            && self.read_uint(1, 12, 1) == Some(max_uint(1))
            && matches!(self.get("month"), Some(1..=12))
    }

    fn is_grib1_layer(&self) -> bool {
        self.read_uint(1, 9, 1).is_some_and(|level_type| GRIB1_LAYER_TYPES.contains(&level_type))
    }

    fn get_fixed_grib1(&self, key: &str) -> Option<i64> {
        let (section, offset, width) = match key {
            "edition" | "editionNumber" => (0, 7, 1),
            "table2Version" => (1, 3, 1),
            "centre" => (1, 4, 1),
            "generatingProcessIdentifier" => (1, 5, 1),
            "gridDefinition" => (1, 6, 1),
            "indicatorOfParameter" => (1, 8, 1),
            "indicatorOfTypeOfLevel" => (1, 9, 1),
            "level" | "topLevel" if self.is_grib1_layer() => return self.read_level(10, 1),
            "bottomLevel" if self.is_grib1_layer() => return self.read_level(11, 1),
            "level" | "topLevel" | "bottomLevel" => return self.read_level(10, 2),
            "year" if self.is_climatology() => return Some(0),
            "year" => {
                return Some((self.read_uint(1, 24, 1)? - 1) * 100 + self.read_uint(1, 12, 1)?);
            }
            "month" => (1, 13, 1),
            "day" => (1, 14, 1),
            "hour" => (1, 15, 1),
            "minute" => (1, 16, 1),
            "unitOfTimeRange" | "indicatorOfUnitOfTimeRange" => (1, 17, 1),
            "P1" => (1, 18, 1),
            "P2" => (1, 19, 1),
            "timeRangeIndicator" => (1, 20, 1),
            "subCentre" => (1, 25, 1),
            "localDefinitionNumber" => (1, 40, 1),
            "marsClass" => return Some(self.get_mars_labels()?[0].into()),
            "marsType" => return Some(self.get_mars_labels()?[1].into()),
            "marsStream" => return Some(read_be_uint(&self.get_mars_labels()?[2..4]) as i64),
            "NV" => (2, 3, 1),
            "dataRepresentationType" => (2, 5, 1),
            "PLPresent" => {
                // The lengths of a reduced grid's rows follow the vertical coordinates.
                let lists_start = self
                    .read_uint(2, 4, 1)
                    .map(|octet| if octet == 255 { 32 } else { octet - 1 })?;
                let available_len =
                    self.field.sections[2].len() as i64 - lists_start - 4 * self.get("NV")?;
                return Some(
                    (available_len > 0 && available_len >= 2 * self.read_uint(2, 8, 2)?).into(),
                );
            }
            _ => return None,
        };
        self.read_uint(section, offset, width)
    }

    fn get_fixed_grib2(&self, key: &str) -> Option<i64> {
        let (section, offset, width) = match key {
            "discipline" => (0, 6, 1),
            "edition" | "editionNumber" => (0, 7, 1),
            "centre" => (1, 5, 2),
            "subCentre" => (1, 7, 2),
            "tablesVersion" => (1, 9, 1),
            "localTablesVersion" => (1, 10, 1),
            "significanceOfReferenceTime" => (1, 11, 1),
            "year" => (1, 12, 2),
            "month" => (1, 14, 1),
            "day" => (1, 15, 1),
            "hour" => (1, 16, 1),
            "minute" => (1, 17, 1),
            "second" => (1, 18, 1),
            "productionStatusOfProcessedData" => (1, 19, 1),
            "typeOfProcessedData" => (1, 20, 1),
            "marsClass" => return Some(read_be_uint(&self.get_mars_labels()?[0..2]) as i64),
            "marsType" => return Some(read_be_uint(&self.get_mars_labels()?[2..4]) as i64),
            "marsStream" => return Some(read_be_uint(&self.get_mars_labels()?[4..6]) as i64),
            "numberOfDataPoints" => (3, 6, 4),
            "PLPresent" => return Some((self.read_uint(3, 10, 1)? != 0).into()),
            "gridDefinitionTemplateNumber" => (3, 12, 2),
            "numberOfGridInReference" if self.read_uint(3, 12, 2)? == 101 => (3, 18, 1),
            "NV" => (4, 5, 2),
            "productDefinitionTemplateNumber" => (4, 7, 2),
            // Every product template starts with these keys, including those with no known layout.
            "parameterCategory" => (4, 9, 1),
            "parameterNumber" => (4, 10, 1),
            "dataRepresentationTemplateNumber" => (5, 9, 2),
            _ => return None,
        };
        self.read_uint(section, offset, width)
    }

    fn read_level(&self, offset: usize, width: usize) -> Option<i64> {
        let level = self.read_uint(1, offset, width)?;
        Some(if level == max_uint(width) { MISSING } else { level })
    }

    fn get_item_count(&self, block: RepeatedBlock) -> Option<usize> {
        self.get(block.count_key).filter(|&count| count != MISSING)?.try_into().ok()
    }

    fn read_item(&self, location: &KeyLocation, index: usize) -> Option<i64> {
        let mut offset =
            location.offset + index * location.parent_block.map_or(0, |block| block.item_len);
        for &block in &location.preceding_blocks {
            offset += self.get_item_count(block)? * block.item_len;
        }
        let bits =
            self.read_uint(if self.field.edition == 1 { 1 } else { 4 }, offset, location.width)?;
        let magnitude = bits & (max_uint(location.width) >> 1);
        Some(match bits {
            _ if location.can_be_missing && bits == max_uint(location.width) => MISSING,
            _ if location.is_signed && bits != magnitude => -magnitude,
            _ => bits,
        })
    }

    fn read_uint(&self, section: usize, offset: usize, width: usize) -> Option<i64> {
        Some(read_be_uint(self.field.sections[section].get(offset..offset + width)?) as i64)
    }
}

fn max_uint(width: usize) -> i64 {
    (1 << (8 * width)) - 1
}
