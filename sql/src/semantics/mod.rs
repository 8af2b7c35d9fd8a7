//! Rewrites of DataFusion's expressions where its default result differs from DuckDB's.
//!
//! A rewrite that changes an expression's type is in `planner`, which runs while the schemas are
//! derived. `comparisons` runs before DataFusion's type coercion, and `coerced` after it.

mod coerced;
mod comparisons;
mod planner;
mod types;

use datafusion::arrow::datatypes::{DataType, TimeUnit};

pub use self::coerced::CoercedExprRule;
pub use self::comparisons::ComparisonRewrite;
pub use self::planner::DaybookExprPlanner;
pub use self::types::DaybookTypePlanner;

/// Microseconds span the whole calendar. DataFusion's nanoseconds span only 1677 to 2262.
const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

fn get_utc_timestamp_type() -> DataType {
    daybook_results::arrays::to_data_type(daybook_store::Kind::Timestamp)
}
