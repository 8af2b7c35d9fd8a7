//! The definitions of the derived variables: the ETCCDI core indices, mean temperature and degree
//! days. Each maps one or two inputs to a daily value, and reduces those values over a period.

use daybook_results::{Results, metadata};
use daybook_store::{Column, Kind, Value};

use super::threshold::{Comparison, Condition};
use super::units::Unit;
use crate::{Result, Statistic};

/// The daily quantity from which a variable is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    Tmax,
    Tmin,
    /// The mean of `Tmax` and `Tmin`, unless the user names a column for it.
    Tmean,
    /// `Tmax` minus `Tmin`.
    TemperatureRange,
    Prcp,
}

impl Input {
    pub fn unit(self) -> Unit {
        if self == Input::Prcp { Unit::MILLIMETER } else { Unit::CELSIUS }
    }

    /// The daily tables that it is read from by default.
    pub fn table_names(self) -> &'static str {
        match self {
            Input::Tmax => "tmax",
            Input::Tmin => "tmin",
            Input::Tmean | Input::TemperatureRange => "tmax,tmin",
            Input::Prcp => "prcp",
        }
    }
}

/// Maps the input to the daily value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Transform {
    Identity,
    /// The degrees by which the input is below the base temperature, which defaults to this in °C.
    DegreesBelow(f64),
    DegreesAbove(f64),
    /// The input on a wet day, and otherwise this value. NaN excludes the day from a mean.
    WetDayAmount(f64),
    /// The total of the day and the two days on each side.
    FiveDayTotal,
    /// 100 if the input is above the calendar day's 90th percentile, or for a `sign` of -1 below
    /// its 10th, and otherwise 0. In the base period, `is_bootstrapped` gives a percentage.
    Exceedance {
        sign: f32,
        is_bootstrapped: bool,
    },
    /// The input if it is above this quantile of the base period's wet days, and otherwise 0.
    AboveWetDayQuantile(f64),
}

/// Reduces the daily values of a period to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    /// The statistic of the months' statistics.
    Statistic(Statistic),
    /// The mean of all daily values, with the completeness rules of a count.
    DayMean,
    /// The longest run of days that meet the condition.
    LongestRun,
    /// The days in runs of at least [`MIN_SPELL_DAYS`].
    SpellDays,
    /// From the first such run in the first half of the year to the first run of days that fail
    /// the condition in the second half.
    GrowingSeason,
}

pub(super) const MIN_SPELL_DAYS: u32 = 6;
pub(super) const WET_DAY_MILLIMETERS: f64 = 1.0;

#[derive(Debug)]
pub(super) struct Definition {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub input: Input,
    pub transform: Transform,
    /// On the daily value, in °C or mm.
    pub condition: Option<Condition>,
    pub reduction: Reduction,
}

const fn define(
    [name, title, description]: [&'static str; 3],
    input: Input,
    statistic: Statistic,
) -> Definition {
    let (transform, reduction) = (Transform::Identity, Reduction::Statistic(statistic));
    Definition { name, title, description, input, transform, condition: None, reduction }
}

const fn define_count(
    labels: [&'static str; 3],
    input: Input,
    comparison: Comparison,
    limit: f64,
) -> Definition {
    let condition = Some(Condition::new(comparison, limit));
    Definition { condition, ..define(labels, input, Statistic::Count) }
}

const fn define_total(labels: [&'static str; 3], input: Input, transform: Transform) -> Definition {
    Definition { transform, ..define(labels, input, Statistic::Sum) }
}

const fn define_percentage(labels: [&'static str; 3], input: Input, sign: f32) -> Definition {
    let transform = Transform::Exceedance { sign, is_bootstrapped: true };
    define_total(labels, input, transform).with_reduction(Reduction::DayMean)
}

const fn define_spell(labels: [&'static str; 3], input: Input, sign: f32) -> Definition {
    let transform = Transform::Exceedance { sign, is_bootstrapped: false };
    let count = define_count(labels, input, Comparison::Above, 0.0);
    Definition { transform, reduction: Reduction::SpellDays, ..count }
}

#[rustfmt::skip]
pub(super) static DEFINITIONS: [Definition; 30] = {
    use Comparison::{Above, AtLeast, Below};
    use Input::{Prcp, TemperatureRange, Tmax, Tmean, Tmin};
    use Reduction::{DayMean, GrowingSeason, LongestRun};
    use Statistic::{Max, Mean, Min};
    use Transform::{AboveWetDayQuantile, DegreesAbove, DegreesBelow, FiveDayTotal, WetDayAmount};
    [
        define(["tmean", "Mean temperature", "(tmax + tmin) / 2"], Tmean, Mean),
        define_total(["heating_degree_days", "Heating degree days", "sum of the degrees by which tmean is below the base temperature"], Tmean, DegreesBelow(18.0)),
        define_total(["cooling_degree_days", "Cooling degree days", "sum of the degrees by which tmean is above the base temperature"], Tmean, DegreesAbove(18.0)),
        define_total(["growing_degree_days", "Growing degree days", "sum of the degrees by which tmean is above the base temperature"], Tmean, DegreesAbove(10.0)),
        define_count(["frost_days", "Frost days", "days with tmin < 0 °C"], Tmin, Below, 0.0),
        define_count(["ice_days", "Ice days", "days with tmax < 0 °C"], Tmax, Below, 0.0),
        define_count(["summer_days", "Summer days", "days with tmax > 25 °C"], Tmax, Above, 25.0),
        define_count(["tropical_nights", "Tropical nights", "days with tmin > 20 °C"], Tmin, Above, 20.0),
        define_count(["growing_season_length", "Growing season length", "days from the first 6 with tmean ≥ 5 °C to the first 6 colder ones after mid-year; south of the equator, years start in July"], Tmean, AtLeast, 5.0).with_reduction(GrowingSeason),
        define(["txx", "Hottest day", "highest tmax"], Tmax, Max),
        define(["txn", "Coldest day", "lowest tmax"], Tmax, Min),
        define(["tnx", "Warmest night", "highest tmin"], Tmin, Max),
        define(["tnn", "Coldest night", "lowest tmin"], Tmin, Min),
        define(["dtr", "Diurnal temperature range", "tmax - tmin"], TemperatureRange, Mean),
        define_percentage(["tx10p", "Cool days", "share of days with tmax below the calendar day's 10th percentile"], Tmax, -1.0),
        define_percentage(["tx90p", "Warm days", "share of days with tmax above the calendar day's 90th percentile"], Tmax, 1.0),
        define_percentage(["tn10p", "Cool nights", "share of days with tmin below the calendar day's 10th percentile"], Tmin, -1.0),
        define_percentage(["tn90p", "Warm nights", "share of days with tmin above the calendar day's 90th percentile"], Tmin, 1.0),
        define_spell(["wsdi", "Warm spell duration", "days in runs of 6 or more with tmax above the calendar day's 90th percentile"], Tmax, 1.0),
        define_spell(["csdi", "Cold spell duration", "days in runs of 6 or more with tmin below the calendar day's 10th percentile"], Tmin, -1.0),
        define(["rx1day", "Wettest day", "highest prcp"], Prcp, Max),
        define_total(["rx5day", "Wettest five days", "highest total of 5 consecutive days whose middle is in the period"], Prcp, FiveDayTotal).with_reduction(Reduction::Statistic(Max)),
        define_total(["sdii", "Precipitation intensity", "mean prcp of the days with 1 mm or more"], Prcp, WetDayAmount(f64::NAN)).with_reduction(DayMean),
        define_count(["r10mm", "Heavy precipitation days", "days with prcp ≥ 10 mm"], Prcp, AtLeast, 10.0),
        define_count(["r20mm", "Very heavy precipitation days", "days with prcp ≥ 20 mm"], Prcp, AtLeast, 20.0),
        define_total(["prcptot", "Wet-day precipitation", "total prcp of the days with 1 mm or more"], Prcp, WetDayAmount(0.0)),
        define_total(["r95p", "Precipitation on very wet days", "total prcp of the days above the 95th percentile of days with 1 mm or more"], Prcp, AboveWetDayQuantile(0.95)),
        define_total(["r99p", "Precipitation on extremely wet days", "total prcp of the days above the 99th percentile of days with 1 mm or more"], Prcp, AboveWetDayQuantile(0.99)),
        define_count(["consecutive_dry_days", "Longest dry spell", "longest run of days with prcp < 1 mm within the period"], Prcp, Below, WET_DAY_MILLIMETERS).with_reduction(LongestRun),
        define_count(["consecutive_wet_days", "Longest wet spell", "longest run of days with prcp ≥ 1 mm within the period"], Prcp, AtLeast, WET_DAY_MILLIMETERS).with_reduction(LongestRun),
    ]
};

impl Definition {
    const fn with_reduction(self, reduction: Reduction) -> Self {
        Definition { reduction, ..self }
    }

    pub fn find(name: &str) -> Option<&'static Definition> {
        DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
    }

    pub fn get_default_base(&self) -> Option<f64> {
        match self.transform {
            Transform::DegreesBelow(base) | Transform::DegreesAbove(base) => Some(base),
            _ => None,
        }
    }

    pub fn has_base_period(&self) -> bool {
        matches!(self.transform, Transform::Exceedance { .. } | Transform::AboveWetDayQuantile(_))
    }

    /// Whether a single day has a meaningful value.
    pub fn has_daily_values(&self) -> bool {
        self.reduction == Reduction::Statistic(Statistic::Mean) || self.get_default_base().is_some()
    }

    /// Whether its unit is days or percent, whatever the unit of its input.
    pub fn is_count(&self) -> bool {
        self.condition.is_some() || matches!(self.transform, Transform::Exceedance { .. })
    }

    pub fn format_unit(&self, input_unit: Unit) -> String {
        match self.reduction {
            _ if self.condition.is_some() => "days".to_owned(),
            _ if self.is_count() => "%".to_owned(),
            _ if self.get_default_base().is_some() => format!("{}·days", input_unit.name()),
            Reduction::DayMean => format!("{}/day", input_unit.name()),
            _ => input_unit.name().to_owned(),
        }
    }
}

/// Lists the derived variables, with the columns `name`, `unit`, `inputs` and `definition`.
pub fn list_variables() -> Result<Results> {
    let columns =
        ["name", "unit", "inputs", "definition"].map(|name| Column::new(name, Kind::Text));
    let rows = DEFINITIONS.iter().map(|definition| -> [Value; 4] {
        let Definition { name, description, input, .. } = *definition;
        let base = definition.get_default_base().map(|base| format!(" ({base} °C)"));
        [
            name.into(),
            definition.format_unit(input.unit()).into(),
            input.table_names().into(),
            format!("{description}{}", base.unwrap_or_default()).into(),
        ]
    });
    let results = Results::from_values(&columns, &Vec::from_iter(rows))?;
    Ok(results.map_fields(&["name"], metadata::as_label))
}
