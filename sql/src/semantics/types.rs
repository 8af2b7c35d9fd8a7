//! The types that `CAST` accepts.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{DataType as SqlType, ExactNumberInfo, TimezoneInfo};

use super::{TIMESTAMP, get_utc_timestamp_type};
use crate::Error;

const MAX_DECIMAL_PRECISION: u64 = 38;

#[derive(Debug)]
pub struct DaybookTypePlanner;

impl TypePlanner for DaybookTypePlanner {
    /// Returns `None` for the types that DataFusion maps correctly.
    fn plan_type_field(&self, sql_type: &SqlType) -> Result<Option<FieldRef>> {
        use SqlType::*;
        use TimezoneInfo::{Tz, WithTimeZone, WithoutTimeZone};
        let data_type = match sql_type {
            Text | Varchar(None) | Char(None) | CharacterVarying(None) | String(None) => {
                DataType::Utf8
            }
            Float(ExactNumberInfo::None) | Real | Double(ExactNumberInfo::None) => {
                DataType::Float64
            }
            Float8 | DoublePrecision => DataType::Float64,
            Signed | SignedInteger => DataType::Int64,
            Timestamp(None | Some(6), TimezoneInfo::None | WithoutTimeZone) | Datetime(None) => {
                TIMESTAMP
            }
            Timestamp(None | Some(6), Tz | WithTimeZone) => get_utc_timestamp_type(),
            Boolean | Bool | Date | Time(None, TimezoneInfo::None) => return Ok(None),
            TinyInt(None) | SmallInt(None) | Int(None) | Integer(None) | BigInt(None) => {
                return Ok(None);
            }
            Int2(None) | Int4(None) | Int8(None) => return Ok(None),
            Interval { fields: None, precision: None } => return Ok(None),
            Decimal(digits) | Numeric(digits)
                if matches!(
                    digits,
                    ExactNumberInfo::None
                        | ExactNumberInfo::Precision(..=MAX_DECIMAL_PRECISION)
                        | ExactNumberInfo::PrecisionAndScale(..=MAX_DECIMAL_PRECISION, 0..)
                ) =>
            {
                return Ok(None);
            }
            other => {
                let alternative =
                    Some("use BOOLEAN, BIGINT, DOUBLE, DECIMAL(p, s), TEXT, DATE or TIMESTAMP");
                let construct = format!("the type {other}");
                return Err(Error::Unsupported { construct, alternative }.into());
            }
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
