//! Geographic positions and great-circle distances.

use std::str::FromStr;

use crate::{Error, Result};

const MEAN_RADIUS_KM: f64 = 6371.0088;

/// A latitude and longitude. Parses from `-33.9,151.2` or `33.9S,151.2E`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    latitude: f64,
    longitude: f64,
}

impl Position {
    /// Creates a position from degrees north and east. `longitude` can range from -180 to 360.
    pub fn new(latitude: f64, longitude: f64) -> Result<Self> {
        let message = if !(-90.0..=90.0).contains(&latitude) {
            format!("latitude (the first coordinate) must be from -90 to 90, not {latitude}")
        } else if !(-180.0..=360.0).contains(&longitude) {
            format!("longitude must be from -180 to 360, not {longitude}")
        } else {
            return Ok(Self { latitude, longitude });
        };
        Err(Error::InvalidArgument(message))
    }

    pub(crate) fn distance_km_to(self, other: (f64, f64)) -> f64 {
        haversine_km((self.latitude, self.longitude), other)
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{},{}", self.latitude, self.longitude)
    }
}

/// Returns the great-circle distance by the haversine formula, which is numerically stable for
/// short distances.
pub(super) fn haversine_km(
    (latitude, longitude): (f64, f64),
    (other_latitude, other_longitude): (f64, f64),
) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let cosine_product = latitude.to_radians().cos() * other_latitude.to_radians().cos();
    let central_haversine = haversine(other_latitude - latitude)
        + cosine_product * haversine(other_longitude - longitude);
    2.0 * MEAN_RADIUS_KM * central_haversine.clamp(0.0, 1.0).sqrt().asin()
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Text copied from web pages can contain the Unicode minus sign.
        let normalized = text.to_uppercase().replace('−', "-").replace('°', "");
        let coordinates = normalized.split_once(',').and_then(|(latitude, longitude)| {
            parse_degrees(latitude, ['N', 'S']).zip(parse_degrees(longitude, ['E', 'W']))
        });
        let make_error =
            || Error::InvalidArgument("expected LAT,LON in degrees, such as -33.9,151.2".into());
        coordinates
            .ok_or_else(make_error)
            .and_then(|(latitude, longitude)| Self::new(latitude, longitude))
    }
}

/// Parses a signed number, or an unsigned number followed by one of `hemispheres`, of which the
/// first is positive.
fn parse_degrees(text: &str, hemispheres: [char; 2]) -> Option<f64> {
    let text = text.trim();
    let Some(number) = text.strip_suffix(hemispheres) else { return text.parse().ok() };
    let number = number.trim_end().parse().ok().filter(|number: &f64| number.is_sign_positive())?;
    Some(if text.ends_with(hemispheres[0]) { number } else { -number })
}
