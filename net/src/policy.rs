//! Timeouts and retries.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crate::{Environment, Error, ErrorKind, Result};

/// The timeout and retry settings of a client.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The maximum time without receiving data. A slow transfer that keeps moving never times out.
    pub read_timeout: Duration,
    /// The maximum number of retries of a request.
    pub retries: u32,
    /// The delay before the first retry. It doubles with each retry.
    pub initial_backoff: Duration,
    /// The maximum delay. A request fails if `Retry-After` exceeds it.
    pub max_backoff: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            read_timeout: Duration::from_secs(30),
            retries: 5,
            initial_backoff: Duration::from_millis(250),
            max_backoff: Duration::from_secs(300),
        }
    }
}

impl Policy {
    /// The defaults, changed by `DAYBOOK_NET_TIMEOUT` (seconds) and `DAYBOOK_NET_RETRIES`.
    pub fn from_environment(environment: &Environment) -> Result<Self> {
        let invalid = |name, form| Error::new(name, ErrorKind::Invalid(format!("must be {form}")));
        let mut policy = Self::default();
        if let Some(text) = environment.get("DAYBOOK_NET_TIMEOUT") {
            let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
            policy.read_timeout = seconds
                .map(Duration::from_secs_f64)
                .ok_or_else(|| invalid("DAYBOOK_NET_TIMEOUT", "from 0.001 to 86400 seconds"))?;
        }
        if let Some(text) = environment.get("DAYBOOK_NET_RETRIES") {
            policy.retries =
                text.parse().map_err(|_| invalid("DAYBOOK_NET_RETRIES", "a whole number"))?;
        }
        Ok(policy)
    }

    /// The delay after `failure_count` failed attempts, with jitter to desynchronize threads.
    pub(crate) fn get_backoff(&self, failure_count: u32) -> Duration {
        let jitter = 1.0 + f64::from(RandomState::new().hash_one(failure_count) as u8) / 1024.0;
        let doubled = self.initial_backoff.saturating_mul(1 << failure_count.min(20));
        doubled.mul_f64(jitter).min(self.max_backoff)
    }
}
