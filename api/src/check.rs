//! Quality control.

use daybook_climate::check::{CheckQuery, check_tables};
use serde::Deserialize;

use crate::parameters::{ByteSize, Period, parse_option, resolve_days};
use crate::summary::{format_count, format_number};
use crate::{Result, Rows, Session};

const DEFAULT_MEMORY: usize = 1 << 30;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckRequest {
    pub tables: Vec<String>,
    pub stations: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    #[serde(deserialize_with = "parse_option")]
    pub memory: Option<ByteSize>,
}

impl Session {
    /// Lists the values that are probably wrong. A note counts them by check.
    pub fn check(&self, request: CheckRequest) -> Result<Rows> {
        let stations = self.resolve_stations(request.stations, &request.tables)?;
        let query = CheckQuery {
            tables: request.tables,
            stations,
            days: resolve_days(request.from, request.to)?,
            memory: request.memory.map_or(DEFAULT_MEMORY, |size| size.0),
            cancellation: self.context.cancellation(),
        };
        let findings = check_tables(&self.get_snapshot()?, &query)?;
        let counts = findings.count_by_check();
        let parts =
            counts.iter().map(|(check, &count)| format!("{} {check}", format_number(count)));
        let note = match counts.values().sum() {
            0 => "No findings".to_owned(),
            total => {
                format!("{}: {}", format_count(total, "finding"), Vec::from_iter(parts).join(", "))
            }
        };
        Ok(Rows { notes: vec![note], ..findings.into_results()?.into() })
    }
}
