//! A seeded random number generator, and the stochastic processes for synthetic weather.

use std::f64::consts::TAU;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// One stream of random numbers.
pub struct SeededRng(SmallRng);

impl SeededRng {
    /// Derives a stream from `seed_parts`, such as a seed, a purpose id and a station index.
    pub fn new(seed_parts: &[u64]) -> Self {
        let mix_seed = |state: u64, seed: &u64| SmallRng::seed_from_u64(state ^ seed).random();
        Self(SmallRng::seed_from_u64(seed_parts.iter().fold(0, mix_seed)))
    }

    pub fn sample_bool(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    pub fn sample_uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    pub fn sample_below(&mut self, limit: u32) -> u32 {
        self.0.random_range(0..limit)
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    /// Samples a standard normal variate with the Box-Muller transform.
    pub fn sample_normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.0.random::<f32>()).ln()).sqrt();
        f64::from(radius * (std::f32::consts::TAU * self.0.random::<f32>()).cos())
    }
}

/// A first-order autoregressive process with a standard normal marginal distribution.
pub struct Ar1Process {
    autocorrelation: f64,
    value: f64,
}

impl Ar1Process {
    /// `autocorrelation` is the correlation of consecutive steps.
    pub fn new(autocorrelation: f64, rng: &mut SeededRng) -> Self {
        Self { autocorrelation, value: rng.sample_normal() }
    }

    pub fn step(&mut self, rng: &mut SeededRng) -> f64 {
        let noise_scale = (1.0 - self.autocorrelation * self.autocorrelation).sqrt();
        self.value = self.autocorrelation * self.value + noise_scale * rng.sample_normal();
        self.value
    }
}

/// Mixes two standard normal variates; `regional` contributes `fraction` of the variance.
pub fn mix_normals(regional: f64, local: f64, fraction: f64) -> f64 {
    fraction.sqrt() * regional + (1.0 - fraction).sqrt() * local
}

/// A two-state Markov chain that generates runs of missing observations.
pub struct OutageProcess {
    failure_probability: f64,
    repair_probability: f64,
    is_down: bool,
}

impl OutageProcess {
    /// The process is down for `fraction` of all steps, in runs that average `mean_length` steps.
    pub fn new(fraction: f64, mean_length: f64, rng: &mut SeededRng) -> Self {
        let repair_probability = 1.0 / mean_length;
        Self {
            failure_probability: repair_probability * fraction / (1.0 - fraction),
            repair_probability,
            is_down: rng.sample_bool(fraction),
        }
    }

    /// Advances one step, and returns whether the process is down.
    pub fn step(&mut self, rng: &mut SeededRng) -> bool {
        self.is_down ^= rng.sample_bool(if self.is_down {
            self.repair_probability
        } else {
            self.failure_probability
        });
        self.is_down
    }
}

/// Returns the mean temperature in °C at `latitude` on `day_of_year`.
pub fn compute_seasonal_temperature(latitude: f64, day_of_year: f64) -> f64 {
    let seasonal_factor = (TAU * (day_of_year - 200.0) / 365.25).cos();
    28.0 - 0.0085 * latitude * latitude + 0.27 * latitude * seasonal_factor
}

/// Rounds `celsius` to whole °F, and returns tenths of °C.
pub fn quantize_fahrenheit(celsius: f64) -> i32 {
    (((celsius * 1.8).round() / 1.8) * 10.0).round() as i32
}

/// Rounds `value` to a multiple of `step`, then to an integer.
pub fn quantize(value: f64, step: f64) -> i32 {
    ((value / step).round() * step).round() as i32
}
