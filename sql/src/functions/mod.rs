//! The functions that Daybook adds to DataFusion's, or replaces.

mod accumulators;
mod arithmetic;
mod cast;
mod frequencies;
mod moments;
mod statistics;
mod sums;

use std::sync::{Arc, LazyLock};

use datafusion::logical_expr::{AggregateUDF, ScalarUDF};

pub use self::arithmetic::Operation;
pub use self::cast::{CAST, Cast, TRY_CAST, format_sql_type};
pub use self::frequencies::SINGLE_VALUE;
pub use self::statistics::{MEAN_OF_SUMS, SUM};
pub use self::sums::DecimalSum;

pub static SCALAR_FUNCTIONS: LazyLock<Vec<Arc<ScalarUDF>>> =
    LazyLock::new(|| Cast::create_placeholders().map(Arc::new).into());

pub static AGGREGATE_FUNCTIONS: LazyLock<Vec<Arc<AggregateUDF>>> = LazyLock::new(|| {
    let functions = statistics::create_functions().chain(frequencies::create_functions());
    functions.map(Arc::new).collect()
});
