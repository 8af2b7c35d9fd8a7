//! The types of ISD's optional groups: their widths, and what they contain.

use crate::noaa::hourly::Unsupported;

/// A type of group that has a stored value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    /// AA1 to AA4.
    Precipitation,
    /// GA1 to GA6.
    Layer,
    /// GD1 to GD6.
    Summation,
    /// GF1.
    SkyCondition,
    /// MA1.
    Pressure,
    /// OC1.
    Gust,
}

impl Group {
    /// The widths of its parts.
    pub const fn get_part_widths(self) -> &'static [usize] {
        match self {
            Group::Precipitation => &[2, 4, 1, 1],
            Group::Layer => &[2, 1, 6, 1, 2, 1],
            Group::Summation => &[1, 2, 1, 6, 1, 1],
            Group::SkyCondition => &[2, 2, 1, 2, 1, 2, 1, 5, 1, 2, 1, 2, 1],
            Group::Pressure => &[5, 1, 5, 1],
            Group::Gust => &[4, 1],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct GroupType {
    /// The bytes after its name in a raw line.
    pub width: u8,
    pub stored: Option<Group>,
    /// The bits of the [`Unsupported`] kinds that it contains.
    pub unsupported: u16,
}

/// The first two letters of each group's name and its width, from NOAA's format document.
const UNSUPPORTED_TYPES: [(Unsupported, &str); 9] = [
    (
        Unsupported::OtherPrecipitation,
        "AB07 AC03 AD19 AE12 AG04 AH15 AI15 AO08 AP06 BA08 CB10 CG08 CX26",
    ),
    (Unsupported::Snow, "AJ14 AK12 AL07 AM18 AN09"),
    (Unsupported::WeatherCodes, "AT09 AU08 AW03 AX06 AY05 AZ05 MV03 MW03"),
    (Unsupported::CloudDetails, "GA13 GD12 GE19 GF23 GG15"),
    (Unsupported::Radiation, "GH28 GJ05 GK04 GL06 GM30 GN28 GO19 GP31 GQ14 GR14"),
    (Unsupported::OtherTemperatures, "CT07 CU13 CV26 IB27 KA10 KB10 KC14 KD09 KE12 KF06 KG11 ST17"),
    (Unsupported::PressureChange, "MD11"),
    (Unsupported::Marine, "SA05 UA10 UG09 WA06 WD20 WG11 WJ19"),
    (
        Unsupported::OtherGroups,
        "CF06 CH15 CI28 CN18 CO08 CR07 CW14 ED08 HL04 IA03 IC25 ME06 MF12 MG12 MH12 MK24 OA08 \
         OB28 OD11 OE16 RH09",
    ),
];

const STORED_TYPES: [(&[u8; 2], Group, u8); 6] = [
    (b"AA", Group::Precipitation, 8),
    (b"GA", Group::Layer, 13),
    (b"GD", Group::Summation, 12),
    (b"GF", Group::SkyCondition, 23),
    (b"MA", Group::Pressure, 12),
    (b"OC", Group::Gust, 5),
];

const LETTER_COUNT: usize = 26;

const fn get_index(first: u8, second: u8) -> usize {
    (first - b'A') as usize * LETTER_COUNT + (second - b'A') as usize
}

/// By the first two letters of the name. An unknown type has the width 0.
static TYPES: [GroupType; LETTER_COUNT * LETTER_COUNT] = {
    let mut types = [GroupType { width: 0, stored: None, unsupported: 0 }; _];
    let mut index = 0;
    while index < UNSUPPORTED_TYPES.len() {
        let (kind, entries) = UNSUPPORTED_TYPES[index];
        let mut entries = entries.as_bytes();
        while let [first, second, tens, ones, rest @ ..] = entries {
            let entry = &mut types[get_index(*first, *second)];
            entry.width = (*tens - b'0') * 10 + (*ones - b'0');
            entry.unsupported = kind.to_bit();
            entries = rest.trim_ascii_start();
        }
        index += 1;
    }
    index = 0;
    while index < STORED_TYPES.len() {
        let (name, group, width) = STORED_TYPES[index];
        let entry = &mut types[get_index(name[0], name[1])];
        (entry.width, entry.stored) = (width, Some(group));
        index += 1;
    }
    types
};

impl GroupType {
    /// The type of the group called `name`, such as `AA1`.
    #[inline]
    pub fn find(name: &[u8; 3]) -> Option<GroupType> {
        let &[first @ b'A'..=b'Z', second @ b'A'..=b'Z', b'1'..=b'9'] = name else { return None };
        let group_type = TYPES[get_index(first, second)];
        let width = match name {
            b"CN3" => 16,
            b"CN4" => 19,
            b"CO1" => 5,
            b"IA2" => 9,
            b"IB2" => 13,
            _ => group_type.width,
        };
        (width > 0).then_some(GroupType { width, ..group_type })
    }
}
