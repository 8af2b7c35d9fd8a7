//! Columns that replace the default inputs of derived variables.

use std::str::FromStr;

use super::definitions::Input;
use super::units::Unit;
use crate::validation::parse_choice;
use crate::{Error, Result};

/// Parses from `INPUT=TABLE.COLUMN`, such as `tmin=roof.low`. A suffix such as `:F` gives the unit
/// of a column that has none.
#[derive(Debug, Clone)]
pub struct InputColumn {
    pub(super) input: Input,
    pub(super) column: String,
    pub(super) unit: Option<Unit>,
}

impl FromStr for InputColumn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (input, column) = text.split_once('=').ok_or_else(|| {
            Error::InvalidArgument(format!("{text:?} is not of the form tmin=TABLE.COLUMN"))
        })?;
        let choices: [(_, &[_]); 4] = [
            (Input::Tmax, &["tmax"]),
            (Input::Tmin, &["tmin"]),
            (Input::Tmean, &["tmean"]),
            (Input::Prcp, &["prcp"]),
        ];
        let (name, unit) = column.split_once(':').unzip();
        Ok(InputColumn {
            input: parse_choice(input, &choices)?,
            column: name.unwrap_or(column).trim().to_owned(),
            unit: unit.map(Unit::parse).transpose()?,
        })
    }
}
