//! GHCN-Daily's elements: their codes, units and table schemas.

use std::fmt;

use daybook_store::{Column, Kind, Schema};

use crate::Result;

/// The mean number of rows in a leaf of an element's table. It is part of the commit ids.
const LEAF_SIZE: usize = 1024;

/// The decimals and unit of each group of elements, from NOAA's readme.
const UNITS: &[(u8, &str, &str)] = &[
    (1, "mm", "PRCP MDPR EVAP MDEV WESD WESF THIC"),
    (0, "mm", "SNOW SNWD MDSF"),
    (1, "°C", "TMAX TMIN TAVG TAXN TOBS MDTN MDTX MNPN MXPN ADPT AWBT"),
    (1, "hPa", "ASLP ASTP"),
    (1, "m/s", "AWND WSF1 WSF2 WSF5 WSFG WSFI WSFM"),
    (0, "°", "AWDR WDF1 WDF2 WDF5 WDFG WDFI WDFM"),
    (0, "km", "WDMV MDWM"),
    (0, "cm", "FRGB FRGT FRTH GAHT"),
    (0, "%", "ACMC ACMH ACSC ACSH PSUN RHAV RHMN RHMX"),
    (0, "min", "TSUN"),
    (0, "days", "DAEV DAPR DASF DATN DATX DAWM DWPR"),
    (0, "HHMM", "FMTM PGTM"),
];

/// Maps letters to upper case, digits to themselves, and other bytes to 0. Used for every row.
const IN_CODE: [u8; 256] = {
    let (mut capitals, mut byte) = ([0; 256], 0u8);
    while byte.is_ascii() {
        if byte.is_ascii_alphanumeric() {
            capitals[byte as usize] = byte.to_ascii_uppercase();
        }
        byte += 1;
    }
    capitals
};

/// An element code of four upper-case letters or digits, such as `PRCP`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Element([u8; 4]);

impl Element {
    /// Precipitation, in tenths of a millimetre.
    pub const PRCP: Element = Element(*b"PRCP");

    /// The element with this code, in any letter case.
    #[inline(always)]
    pub fn new(code: &[u8]) -> Option<Element> {
        let &[a, b, c, d] = code else { return None };
        let code =
            [IN_CODE[a as usize], IN_CODE[b as usize], IN_CODE[c as usize], IN_CODE[d as usize]];
        let is_valid = (code[0] > b'9') & (code[1] != 0) & (code[2] != 0) & (code[3] != 0);
        is_valid.then_some(Element(code))
    }

    /// The code.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("the constructor checks for ASCII")
    }

    /// The name of its table.
    pub fn table(self) -> String {
        self.as_str().to_ascii_lowercase()
    }

    /// The number of decimals and the unit. Weather types have no unit, and an unknown element is
    /// not scaled.
    pub fn scale_and_unit(self) -> (u8, Option<&'static str>) {
        // The lowest and highest soil temperature, by ground cover and depth.
        if let [b'S', b'N' | b'X', b'0'..=b'8', b'1'..=b'7'] = self.0 {
            return (1, Some("°C"));
        }
        let group =
            UNITS.iter().find(|(.., codes)| codes.split(' ').any(|code| code == self.as_str()));
        group.map_or((0, None), |&(scale, unit, _)| (scale, Some(unit)))
    }

    /// The schema of its table.
    pub fn schema(self) -> Result<Schema> {
        let (scale, unit) = self.scale_and_unit();
        let kind = if scale == 0 { Kind::Integer } else { Kind::Decimal { scale } };
        let measure = |name| Column { unit: unit.map(String::from), ..Column::new(name, kind) };
        // A corrected value has failed no check, so it clears `flagged_value` and `qflag`.
        let value = measure("value").summarised().clearing([2, 4]);
        let mut columns = vec![Column::new("station", Kind::Text), value, measure("flagged_value")];
        columns.extend(
            ["mflag", "qflag", "sflag", "obs_time"].map(|name| Column::new(name, Kind::Text)),
        );
        Ok(Schema::new(columns, 1, LEAF_SIZE)?)
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u32 {
        u32::from_ne_bytes(self.0)
    }

    /// The reverse of [`Element::to_bits`].
    pub(crate) fn from_bits(bits: u32) -> Element {
        Element(bits.to_ne_bytes())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
