//! GHCNh's variables, and the decoding of their cells.

use super::quality::Quality;
use crate::Cause;
use crate::ingest::csv::{is_blank, parse_digits, strip_zero_fraction};
use crate::noaa::hourly::{
    ALTIMETER, CLOUD_COVER, PRECIPITATION, Reading, STATION_PRESSURE, Unsupported, VISIBILITY,
    WIND_DIRECTION, WIND_GUST, WIND_SPEED, decode_cover,
};

/// A column of values, which is followed by columns of codes.
pub(super) struct Variable {
    pub name: &'static str,
    /// An index into [`crate::hourly::ELEMENTS`].
    pub element: usize,
    /// How many of the file's decimals the stored integer has.
    pub decimals: u32,
    /// Whether NOAA's own checks cover it.
    is_checked: bool,
}

/// The variable with the total cloud cover. The others of its element are layers.
pub(super) const SKY_CONDITION: &str = "sky_condition";

pub(super) static VARIABLES: [Variable; 23] = [
    Variable::checked("temperature", 0, 1),
    Variable::checked("dew_point_temperature", 1, 1),
    Variable::checked("sea_level_pressure", 2, 1),
    Variable::checked("wind_speed", WIND_SPEED, 1),
    Variable::new("ceiling_height", 4, 0),
    // In kilometres; the table stores metres.
    Variable::new("visibility", VISIBILITY, 3),
    Variable::new("precipitation", PRECIPITATION, 1),
    Variable::checked("wind_direction", WIND_DIRECTION, 0),
    Variable::new("wind_gust", WIND_GUST, 1),
    Variable::checked("station_level_pressure", STATION_PRESSURE, 1),
    Variable::new("altimeter", ALTIMETER, 1),
    Variable::new(SKY_CONDITION, CLOUD_COVER, 0),
    Variable::new("sky_cover_1", CLOUD_COVER, 0),
    Variable::new("sky_cover_2", CLOUD_COVER, 0),
    Variable::new("sky_cover_3", CLOUD_COVER, 0),
    Variable::new("sky_cover_layer_1", CLOUD_COVER, 0),
    Variable::new("sky_cover_layer_2", CLOUD_COVER, 0),
    Variable::new("sky_cover_layer_3", CLOUD_COVER, 0),
    Variable::new("sky_cover_layer_4", CLOUD_COVER, 0),
    Variable::new("sky_cover_summation_1", CLOUD_COVER, 0),
    Variable::new("sky_cover_summation_2", CLOUD_COVER, 0),
    Variable::new("sky_cover_summation_3", CLOUD_COVER, 0),
    Variable::new("sky_cover_summation_4", CLOUD_COVER, 0),
];

/// The kind of the variable that the column `name` belongs to, if no table stores it.
pub(super) fn find_unsupported(name: &str) -> Option<Unsupported> {
    let kinds = [
        ("_hour", Unsupported::OtherPrecipitation),
        ("_minute", Unsupported::OtherPrecipitation),
        ("snow_depth", Unsupported::Snow),
        ("pres_wx", Unsupported::WeatherCodes),
        ("baseht", Unsupported::CloudDetails),
        ("wet_bulb", Unsupported::OtherTemperatures),
        ("pressure_3hr", Unsupported::PressureChange),
    ];
    kinds.into_iter().find(|(part, _)| name.contains(part)).map(|(_, kind)| kind)
}

/// One variable's cells in one line.
pub(super) struct VariableCells<'a> {
    pub value: &'a [u8],
    pub measurement: &'a [u8],
    pub quality: &'a [u8],
    pub report_type: &'a [u8],
    pub source: &'a [u8],
}

impl Variable {
    const fn new(name: &'static str, element: usize, decimals: u32) -> Variable {
        Variable { name, element, decimals, is_checked: false }
    }

    const fn checked(name: &'static str, element: usize, decimals: u32) -> Variable {
        Variable { is_checked: true, ..Variable::new(name, element, decimals) }
    }

    /// `parse_number` returns a cell's value times ten to the power of `self.decimals`.
    #[inline]
    pub fn decode(
        &self,
        cells: &VariableCells,
        quality: Quality,
        parse_number: impl Fn(&[u8], &Variable) -> Result<Option<i32>, Cause>,
    ) -> Result<Reading, Cause> {
        let mut code = cells.quality;
        let value = match (self.element, cells.value) {
            (_, b"" | b"None" | b"-None") | (WIND_DIRECTION, b"VRB") => None,
            (CLOUD_COVER, text) => {
                code = get_first_part(code);
                parse_cover(get_first_part(text))
            }
            (WIND_DIRECTION, text) => parse_number(text, self)?.filter(|it| ![0, 999].contains(it)),
            (PRECIPITATION, text) => parse_number(text, self)?.filter(|&depth| depth != -99_990),
            (_, text) => parse_number(text, self)?,
        };
        let Some(value) = value else { return Ok(Reading::Missing) };
        Ok(match self.element {
            _ if quality.is_bad(code, cells.source, self.is_checked) => Reading::Flagged,
            PRECIPITATION if is_bad_amount(code, cells.source) => Reading::Flagged,
            PRECIPITATION => {
                let condition = cells.measurement.first().copied().unwrap_or(b'9');
                Reading::Value(value).with_condition(condition)
            }
            _ => Reading::Value(value),
        })
    }
}

/// Source 382 has quality letters of its own, and source 412 mixes totals of days or weeks into
/// the hourly column.
fn is_bad_amount(code: &[u8], source: &[u8]) -> bool {
    match source {
        b"382" => !is_blank(code) && code.iter().any(|byte| b"XNYKGOZQRDMqA".contains(byte)),
        _ => source == b"412",
    }
}

fn get_first_part(cell: &[u8]) -> &[u8] {
    cell.split(|&byte| byte == b';').next().unwrap_or_default()
}

/// The oktas of `07`, `BKN:07` or `BKN`.
fn parse_cover(text: &[u8]) -> Option<i32> {
    let mut words = text.split(|&byte| byte == b':');
    let (word, code) = (words.next()?, words.next().unwrap_or(text));
    parse_digits(strip_zero_fraction(code)).and_then(decode_cover).or(match word {
        b"CLR" | b"SKC" => Some(0),
        b"FEW" => Some(2),
        b"SCT" => Some(4),
        b"BKN" => Some(7),
        b"OVC" | b"VV" => Some(8),
        _ => None,
    })
}
