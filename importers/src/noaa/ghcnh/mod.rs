//! GHCNh, the successor of ISD. Its reports, in every header version, follow the same `hourly`
//! rules as ISD's.

mod columns;
mod parquet;
mod quality;
mod variables;

pub(crate) use self::columns::{
    Columns, describe_missing_columns, find_time_columns, has_variable,
};
pub(crate) use self::parquet::convert_parquet;
