//! Precipitation aggregated by country and decade.

use std::collections::BTreeMap;

/// The minimum number of observations for a country to be ranked in a decade.
const MIN_DAY_COUNT: i64 = 1000;
/// The minimum number of station-years for a country to be ranked in a decade.
const MIN_STATION_YEARS: i64 = 3;

/// The precipitation totals of one country's stations in one decade.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CountryDecade {
    /// The FIPS code, which is the prefix of its stations' ids.
    pub country: String,
    /// The first year, such as 1970.
    pub decade: i32,
    /// The sum, in tenths of a millimetre.
    pub tenths_mm: i64,
    /// The number of values in the sum, including zeros.
    pub day_count: i64,
    /// The number of distinct (station, year) pairs.
    pub station_years: i64,
}

impl CountryDecade {
    /// The unrounded mean per station-day.
    pub fn mean_mm(&self) -> f64 {
        self.tenths_mm as f64 / 10.0 / self.day_count as f64
    }
}

/// Returns the driest and the rainiest country of each decade, among those with enough
/// observations.
pub(super) fn find_extremes(rows: &[CountryDecade]) -> (Vec<&CountryDecade>, Vec<&CountryDecade>) {
    let mut extremes = BTreeMap::new();
    for row in rows {
        if row.day_count >= MIN_DAY_COUNT && row.station_years >= MIN_STATION_YEARS {
            let (driest, rainiest) = extremes.entry(row.decade).or_insert((row, row));
            if row.mean_mm() < driest.mean_mm() {
                *driest = row;
            }
            if row.mean_mm() > rainiest.mean_mm() {
                *rainiest = row;
            }
        }
    }
    extremes.into_values().unzip()
}

/// Aggregates station-years by country and decade.
#[derive(Default)]
pub(super) struct DecadeAggregator(BTreeMap<([char; 2], i32), CountryDecade>);

impl DecadeAggregator {
    pub fn add_station_year(&mut self, station: &str, year: i32, tenths_mm: i64, day_count: i64) {
        let mut letters = station.chars();
        let country = [(); 2].map(|()| letters.next().unwrap_or(' '));
        let decade = year / 10 * 10;
        let row = self.0.entry((country, decade)).or_insert_with(|| CountryDecade {
            country: country.iter().collect(),
            decade,
            ..CountryDecade::default()
        });
        row.tenths_mm = row.tenths_mm.saturating_add(tenths_mm);
        row.day_count += day_count;
        row.station_years += 1;
    }

    /// Returns the rows sorted by country, then by decade.
    pub fn finish(self) -> Vec<CountryDecade> {
        self.0.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_extremes_ignores_countries_with_too_few_observations() {
        let make_row = |country: &str, tenths_mm, day_count, station_years| CountryDecade {
            country: country.to_owned(),
            decade: 1970,
            tenths_mm,
            day_count,
            station_years,
        };
        let rows = [
            make_row("AA", 0, 999, 3),
            make_row("BB", 100, 1000, 3),
            make_row("CC", 900, 2000, 9),
            make_row("DD", 9000, 1000, 2),
        ];
        assert_eq!(find_extremes(&rows), (vec![&rows[1]], vec![&rows[2]]));
    }
}
