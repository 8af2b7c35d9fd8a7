//! Daily values in memory, as a dense array for each station.

use daybook_store::Day;

use super::day_sink::{DailyValue, DayCell, DaySink, StationRun};
use super::station_index::StationMap;
use crate::dense_series::DenseSeries;

/// One station's days. A step is a day's number.
#[derive(Debug, Default)]
pub(super) struct StationDays {
    pub cells: DenseSeries<DayCell>,
    /// Empty unless the days were aggregated from hours.
    pub hour_counts: DenseSeries<u16>,
}

pub(super) type DayGrid = StationMap<StationDays>;

impl DaySink for DayGrid {
    fn push_day(&mut self, day: Day, values: impl Iterator<Item = DailyValue>) {
        for daily in values {
            let station = self.get_or_default(daily.station_index);
            station.cells.set(day.into(), daily.to_cell());
            if daily.hour_count > 0 {
                station.hour_counts.set(day.into(), daily.hour_count);
            }
        }
    }

    fn push_run(&mut self, run: StationRun) {
        self.get_or_default(run.station_index).cells.append(run.first_day.into(), run.cells);
    }
}
