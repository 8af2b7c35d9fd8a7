//! Axes with ticks at round numbers or calendar boundaries.

use std::ops::Range;

use chrono::DateTime;
use daybook_store::Day;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::Zone;
use crate::month::Month;

/// The maximum number of ticks on the x axis.
const MAX_X_TICKS: f64 = 9.0;
const MONTH_NAMES: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// A range of numbers with labelled ticks.
#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub title: String,
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

/// Returns the smallest number of the form 1, 2 or 5 times a power of ten that is at least
/// `min_step`.
pub(crate) fn round_up_step(min_step: f64) -> f64 {
    if !min_step.is_normal() {
        return 1.0;
    }
    let power = 10_f64.powf(min_step.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|&step| step >= min_step)
        .unwrap_or(10.0 * power)
}

/// Formats `value` with the precision of `step` and a Unicode minus sign.
pub(crate) fn format_number(value: f64, step: f64) -> String {
    let text = if (1e-6..1e8).contains(&step) {
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        format!("{:.decimals$}", value + 0.0)
    } else {
        format!("{:.1e}", value + 0.0)
    };
    text.replace('-', "−")
}

fn iter_multiples(range: &Range<f64>, step: f64) -> impl Iterator<Item = f64> + use<> {
    let (first, last) = ((range.start / step).ceil() as i64, (range.end / step).floor() as i64);
    // The limit bounds the iteration if the range is infinite.
    (first..=last).take(64).map(move |multiplier| multiplier as f64 * step)
}

impl Axis {
    fn with_tick_step(range: Range<f64>, step: f64, title: String) -> Self {
        let ticks =
            iter_multiples(&range, step).map(|tick| (tick, format_number(tick, step))).collect();
        Self { title, range, ticks }
    }

    pub fn for_numbers(range: Range<f64>, title: String) -> Self {
        let step = round_up_step((range.end - range.start) / MAX_X_TICKS);
        Self::with_tick_step(range, step, title)
    }

    /// Creates a y axis whose ticks are at least `min_step` apart.
    pub(super) fn for_values(range: Range<f64>, min_step: f64, title: String) -> Self {
        let step = round_up_step(((range.end - range.start) / 8.0).max(min_step));
        Self::with_tick_step(range, step, title)
    }

    pub(super) fn for_directions(title: String) -> Self {
        let points = ["N", "E", "S", "W", "N"].iter().zip((0..).step_by(90));
        let ticks = points.map(|(name, degrees)| (f64::from(degrees), format!("{degrees} {name}")));
        Self { title, range: -12.0..372.0, ticks: ticks.collect() }
    }

    pub fn for_years(range: Range<f64>) -> Self {
        let step = round_up_step(((range.end - range.start) / (MAX_X_TICKS + 4.0)).max(1.0));
        Self::with_tick_step(range, step, "Year".to_owned())
    }

    /// Creates an axis of the months 1 to 12.
    pub fn for_calendar_months() -> Self {
        let ticks = (1..).zip(MONTH_NAMES).map(|(month, name)| (f64::from(month), name.to_owned()));
        Self { title: "Month".to_owned(), range: 0.5..12.5, ticks: ticks.collect() }
    }

    /// Creates an axis of the 366 days of a leap year, with a tick at the start of each month.
    pub fn for_calendar_days() -> Self {
        let get_start = |month: i32| f64::from(Month(2000 * 12 + month).first_day().number());
        let ticks = (0..).zip(MONTH_NAMES);
        let ticks =
            ticks.map(|(month, name)| (get_start(month) - get_start(0), format!("1 {name}")));
        Self { title: "Date".to_owned(), range: 0.0..366.0, ticks: ticks.collect() }
    }

    /// Creates a date axis for `range`, in days since the Unix epoch. Ticks are at day, month or
    /// year boundaries, at least `min_days` apart.
    pub fn for_dates(range: Range<f64>, min_days: u32) -> Self {
        let days_per_tick = ((range.end - range.start) / MAX_X_TICKS).max(min_days.into());
        let to_day = |number: f64| Day::MIN.plus(number as i32 - Day::MIN.number());
        let (first, last) = (to_day(range.start.ceil()), to_day(range.end.floor()));
        let make_tick = |day: Day, label: String| (f64::from(day.number()), label);
        let (title, ticks) = match [1, 2, 4, 7, 14]
            .into_iter()
            .find(|&step| f64::from(step) >= days_per_tick)
        {
            Some(step) => {
                let days = iter_multiples(&(0.0..range.end - range.start.ceil()), step.into());
                let days = days.map(|day_offset| first.plus(day_offset as i32));
                (
                    "Date",
                    days.map(|day| make_tick(day, day.date().format("%-d %b %Y").to_string()))
                        .collect(),
                )
            }
            None => {
                let years_per_tick = round_up_step((days_per_tick / 365.25 * 0.7).max(1.0)) as i32;
                let step = [1, 2, 3, 6]
                    .into_iter()
                    .find(|&months| f64::from(months) * 30.5 >= days_per_tick);
                let months = (Month::from_day(first).0..=Month::from_day(last).0).map(Month);
                let months = months.filter(|month| {
                    month.0 % step.unwrap_or(12 * years_per_tick) == 0 && month.first_day() >= first
                });
                let format_label = |month: Month| match step {
                    Some(_) => format!("{} {}", MONTH_NAMES[month.index_in_year()], month.year()),
                    None => month.year().to_string(),
                };
                (
                    step.map_or("Year", |_| "Date"),
                    months.map(|month| make_tick(month.first_day(), format_label(month))).collect(),
                )
            }
        };
        Self { title: title.to_owned(), range, ticks }
    }

    /// Creates a time axis for `range`, in UTC days since the Unix epoch, with ticks in the local
    /// time of `zone`.
    pub fn for_hours(range: Range<f64>, zone: Zone) -> Self {
        let get_offset_days =
            |days: f64| zone.get_offset_seconds((days * 24.0).floor() as i64) as f64 / 86_400.0;
        let local =
            range.start + get_offset_days(range.start)..range.end + get_offset_days(range.end);
        let hours_per_tick = (range.end - range.start) * 24.0 / MAX_X_TICKS;
        let mut title = format!("Time ({})", zone.display_name());
        let ticks = match [1.0, 3.0, 6.0, 12.0].into_iter().find(|&step| step >= hours_per_tick) {
            None => Self::for_dates(local, 1).ticks,
            Some(step) => {
                let format_hour = |hour: f64, pattern| {
                    let time = DateTime::from_timestamp(hour as i64 * 3600, 0).unwrap_or_default();
                    time.format(pattern).to_string()
                };
                title += &format_hour(local.start * 24.0 + 1.0, ", from %-d %b %Y");
                let format_label = |hour: f64| {
                    format_hour(hour, if hour % 24.0 == 0.0 { "%-d %b" } else { "%H:%M" })
                };
                let hours = iter_multiples(&(local.start * 24.0..local.end * 24.0), step);
                hours.map(|hour| (hour / 24.0, format_label(hour))).collect()
            }
        };
        // A local time that a DST transition skips gets no tick.
        let to_utc = |(local, label): (f64, String)| {
            let time = local - get_offset_days(local - get_offset_days(local) + 1e-6);
            ((time + get_offset_days(time + 1e-6) - local).abs() < 1e-6).then_some((time, label))
        };
        Self { title, range, ticks: ticks.into_iter().filter_map(to_utc).collect() }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let fraction = (value - self.range.start) / (self.range.end - self.range.start);
        from + (fraction.clamp(-1.0, 2.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(tick, _)| tick);
        ticks.filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}
