//! Aggregates stored rows into hours, days and months for series, normals and trends.
//!
//! A [`Variable`] is one column of one table, or is derived from such columns by one of the
//! `definitions`. A [`VariableReader`] splits its date range into
//! chunks of whole months, reads the chunks in parallel, and yields the results in time order.
//! Many stations' periods are read from the station index instead, a range of stations at a time.

mod day_grid;
mod day_sink;
mod days;
mod decoder;
mod definitions;
mod hours;
mod inputs;
mod interval;
mod key_order;
mod months;
mod options;
mod percentiles;
mod periods;
mod reader;
mod resolve;
mod station_index;
mod threshold;
mod transform;
mod units;
mod variable;

pub(crate) use self::decoder::Decoder;
pub use self::definitions::list_variables;
pub use self::inputs::InputColumn;
pub use self::options::{CompletenessRules, SamplingOptions};
pub(crate) use self::reader::VariableReader;
pub use self::resolve::list_multi_day_tables;
pub(crate) use self::station_index::{StationIndexer, StationMap};
pub use self::threshold::{Comparison, Threshold};
pub(crate) use self::units::Unit;
pub use self::units::{Quantity, Units};
pub(crate) use self::variable::Variable;
