//! The observing networks of GHCN-Daily, whose reporting conventions determine compressibility.
//!
//! The parameters are based on the stations that reported temperatures in October 2017.

/// The units that an observer reads, before NOAA converts them to tenths of °C and of mm.
#[derive(Clone, Copy)]
pub enum Units {
    /// Whole °F and hundredths of an inch.
    Customary,
    /// Tenths of °C, and rain in multiples of `rain_step` tenths of a mm.
    Metric { rain_step: f64 },
    /// Multiples of 0.5 °C and 0.5 mm.
    HalfSteps,
}

pub struct Network {
    /// The station id prefix: a FIPS country code and a network code.
    pub prefix: &'static str,
    pub country: &'static str,
    pub station_percent: usize,
    pub latitudes: (f64, f64),
    pub longitudes: (f64, f64),
    pub units: Units,
    pub source_flag: &'static str,
    /// The fraction of stations that report an observation time.
    pub observation_time_fraction: f64,
    /// The fraction of stations with many missing days.
    pub sparse_fraction: f64,
    /// The fraction of days with rain.
    pub wet_day_fraction: f64,
    pub rain_flag: &'static str,
    pub temperature_flag: &'static str,
}

const METRIC: Network = Network {
    prefix: "",
    country: "",
    station_percent: 0,
    latitudes: (0.0, 0.0),
    longitudes: (0.0, 0.0),
    units: Units::Metric { rain_step: 1.0 },
    source_flag: "E",
    observation_time_fraction: 0.0,
    sparse_fraction: 0.02,
    wet_day_fraction: 0.5,
    rain_flag: "",
    temperature_flag: "",
};

const AMERICAN: Network = Network {
    country: "United States",
    latitudes: (26.0, 49.0),
    longitudes: (-123.0, -70.0),
    units: Units::Customary,
    sparse_fraction: 0.08,
    wet_day_fraction: 0.27,
    ..METRIC
};

/// Sorted by prefix.
pub const NETWORKS: [Network; 12] = [
    Network {
        prefix: "ASN",
        country: "Australia",
        station_percent: 10,
        latitudes: (-40.0, -13.0),
        longitudes: (115.0, 153.0),
        units: Units::Metric { rain_step: 2.0 },
        source_flag: "a",
        sparse_fraction: 0.08,
        wet_day_fraction: 0.29,
        ..METRIC
    },
    Network {
        prefix: "CAN",
        country: "Canada",
        station_percent: 7,
        latitudes: (44.0, 62.0),
        longitudes: (-130.0, -60.0),
        units: Units::HalfSteps,
        source_flag: "C",
        sparse_fraction: 0.12,
        wet_day_fraction: 0.4,
        ..METRIC
    },
    Network {
        prefix: "GME",
        country: "Germany",
        station_percent: 5,
        latitudes: (47.5, 54.5),
        longitudes: (6.5, 14.5),
        ..METRIC
    },
    Network {
        prefix: "IN0",
        country: "India",
        station_percent: 4,
        latitudes: (9.0, 30.0),
        longitudes: (72.0, 88.0),
        source_flag: "S",
        sparse_fraction: 0.7,
        wet_day_fraction: 0.35,
        ..METRIC
    },
    Network {
        prefix: "RSM",
        country: "Russia",
        station_percent: 5,
        latitudes: (45.0, 68.0),
        longitudes: (30.0, 160.0),
        source_flag: "S",
        sparse_fraction: 0.25,
        rain_flag: "B",
        ..METRIC
    },
    Network {
        prefix: "SPE",
        country: "Spain",
        station_percent: 2,
        latitudes: (36.5, 43.0),
        longitudes: (-8.5, 2.5),
        wet_day_fraction: 0.2,
        ..METRIC
    },
    Network {
        prefix: "SWE",
        country: "Sweden",
        station_percent: 4,
        latitudes: (55.5, 68.0),
        longitudes: (12.0, 22.0),
        ..METRIC
    },
    Network {
        prefix: "US1",
        station_percent: 8,
        source_flag: "N",
        sparse_fraction: 0.55,
        ..AMERICAN
    },
    Network {
        prefix: "USC",
        station_percent: 34,
        source_flag: "7",
        observation_time_fraction: 0.97,
        ..AMERICAN
    },
    Network {
        prefix: "USR",
        station_percent: 8,
        source_flag: "U",
        temperature_flag: "H",
        ..AMERICAN
    },
    Network {
        prefix: "USS",
        station_percent: 5,
        units: Units::Metric { rain_step: 25.4 },
        source_flag: "T",
        sparse_fraction: 0.0,
        ..AMERICAN
    },
    Network {
        prefix: "USW",
        station_percent: 8,
        source_flag: "W",
        observation_time_fraction: 0.52,
        sparse_fraction: 0.01,
        ..AMERICAN
    },
];
