//! Rows in memory, and the schemas that give them meaning.

mod derive;
mod keys;
mod parse_day;
mod rows;
mod schema;
mod search;
mod strings;
mod value;

pub use self::derive::{Derivation, Function};
pub use self::keys::KeyFilter;
pub use self::rows::{ColumnVector, Row, Rows};
pub use self::schema::{Cadence, Column, Schema};
pub(crate) use self::search::{is_strictly_ascending, partition_point};
pub(crate) use self::strings::Interner;
pub use self::strings::StringDictionary;
pub use self::value::{Kind, NULL, Value, cell_to_float, float_to_cell};
