//! Chooses the value of each hour among one station's reports of one day.

use daybook_store::NULL;

use super::collect::{ABSENT, NEGLIGIBLE, Packed, REJECTED};
use super::{ELEMENTS, Quantity};

/// Keeps a value positive, so that it can break ties in the low 24 bits of a sort key.
const BIAS: i32 = 1 << 20;
const VALUE_MASK: u32 = 0xff_ffff;
const NO_KEY: u32 = u32::MAX;

/// One element at one station on one day.
pub(super) struct StationDay {
    pub hours: [i64; 24],
    pub min: i64,
    pub max: i64,
    /// The hours that the input covers, with hour 0 as the lowest bit.
    pub covered: u32,
    /// Whether some report has an accepted value, even if no hour uses it.
    pub has_candidates: bool,
}

impl StationDay {
    pub fn from_reports(reports: &[Packed], element: usize) -> StationDay {
        let by_precedence = |report: &Packed, value: i32| {
            u32::from(report.precedence.0) << 24 | (value + BIAS) as u32
        };
        let to_value = |key: u32| Some((key & VALUE_MASK) as i32 - BIAS);
        let to_negated = |key: u32| Some(BIAS - (key & VALUE_MASK) as i32);
        match ELEMENTS[element].quantity {
            Quantity::Level => Self::select(reports, element, by_precedence, to_value),
            Quantity::Direction => Self::select(reports, element, by_precedence, |key| {
                to_value(key).filter(|&value| value != NEGLIGIBLE)
            }),
            Quantity::Peak => {
                Self::select(reports, element, |_, value| (BIAS - value) as u32, to_negated)
            }
            Quantity::Amount => {
                let period_ends = find_period_ends(reports, element);
                let get_key = |report: &Packed, value: i32| {
                    rank_amount(report, value, period_ends[usize::from(report.hour)])
                };
                let day = Self::select(reports, element, get_key, to_negated);
                // A running total that no hour uses is no extreme.
                StationDay { max: day.hours.into_iter().fold(NULL, i64::max), ..day }
            }
        }
    }

    /// Gives each hour the accepted value with the lowest `get_key`, which `decode_key` inverts.
    #[inline(always)]
    fn select(
        reports: &[Packed],
        element: usize,
        get_key: impl Fn(&Packed, i32) -> u32,
        decode_key: impl Fn(u32) -> Option<i32>,
    ) -> StationDay {
        let unlimited = ELEMENTS[element].unlimited;
        let mut keys = [NO_KEY; 24];
        let (mut min, mut max, mut covered, mut has_candidates) = (i32::MAX, i32::MIN, 0, false);
        for report in reports {
            let value = report.value(element);
            covered |= u32::from(value != ABSENT) << report.hour;
            if value > REJECTED {
                let key = &mut keys[usize::from(report.hour)];
                (*key, has_candidates) = ((*key).min(get_key(report, value)), true);
                if Some(value) != unlimited {
                    (min, max) = (min.min(value), max.max(value));
                }
            }
        }
        let to_cell = |key| decode_key(key).filter(|_| key != NO_KEY).map_or(NULL, i64::from);
        let (min, max) = if min <= max { (min.into(), max.into()) } else { (NULL, NULL) };
        StationDay { hours: keys.map(to_cell), min, max, covered, has_candidates }
    }
}

/// For each hour, how many minutes before it the gauge's period ends: at the last routine report
/// other than FM-12 in the half hour up to it.
fn find_period_ends(reports: &[Packed], element: usize) -> [Option<u8>; 24] {
    let mut period_ends = [None; 24];
    for report in reports {
        let precedence = report.precedence;
        if precedence.is_routine() && !precedence.is_after_hour() && report.value(element) != ABSENT
        {
            let end = &mut period_ends[usize::from(report.hour)];
            *end = Some(precedence.distance().min(end.unwrap_or(u8::MAX)));
        }
    }
    period_ends
}

/// The sort key of a one-hour amount, or [`NO_KEY`] if it is part of the next hour's total.
///
/// Reports between two routine ones repeat a running total, so amounts are never added.
fn rank_amount(report: &Packed, value: i32, period_end: Option<u8>) -> u32 {
    let (precedence, distance) = (report.precedence, report.precedence.distance());
    let class = match (precedence.is_special(), precedence.is_after_hour()) {
        (false, false) => 0,
        (true, false) if period_end.is_some_and(|end| distance >= end) => 1,
        // The station's routine report comes shortly after the hour.
        (false, true) if period_end.is_none() => 2,
        _ => return NO_KEY,
    };
    // Stations that report every 20 minutes give a trace after a measured amount.
    let is_trace = u32::from(value == NEGLIGIBLE);
    class << 30 | is_trace << 29 | u32::from(distance) << 24 | (BIAS - value.max(0)) as u32
}
