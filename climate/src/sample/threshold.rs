//! Conditions on daily values.

use std::fmt;

use super::units::Quantity;

/// How a value is compared with a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names describe the variants")]
pub enum Comparison {
    Above,
    Below,
    AtLeast,
    AtMost,
}

/// Selects the days to count. Values are converted to the limit's unit before the comparison.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Threshold {
    /// The comparison operator.
    pub comparison: Comparison,
    /// Without a unit, it is in the unit that the values would be shown in.
    pub limit: Quantity,
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = self.limit;
        match self.comparison {
            Comparison::Above => write!(f, "above {limit}"),
            Comparison::Below => write!(f, "below {limit}"),
            Comparison::AtLeast => write!(f, "of {limit} or more"),
            Comparison::AtMost => write!(f, "of {limit} or less"),
        }
    }
}

/// A comparison with a limit that ignores floating-point rounding error.
#[derive(Debug, Clone, Copy)]
pub(super) struct Condition {
    sign: f64,
    signed_limit: f64,
}

impl Condition {
    pub const fn new(comparison: Comparison, limit: f64) -> Self {
        const TOLERANCE: f64 = 1e-9;
        let (sign, margin) = match comparison {
            Comparison::Above => (1.0, TOLERANCE),
            Comparison::Below => (-1.0, TOLERANCE),
            Comparison::AtLeast => (1.0, -TOLERANCE),
            Comparison::AtMost => (-1.0, -TOLERANCE),
        };
        Condition { sign, signed_limit: sign * limit + margin * limit.abs().max(1.0) }
    }

    /// False for NaN.
    #[inline]
    pub fn is_met(self, value: f64) -> bool {
        self.sign * value >= self.signed_limit
    }
}
