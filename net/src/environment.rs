//! A snapshot of the environment variables that configure the clients.

use std::collections::BTreeMap;

const SIGNING_SETTINGS: [&str; 2] = ["AWS_SKIP_SIGNATURE", "GOOGLE_SKIP_SIGNATURE"];

/// Environment variables. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// This process's variables.
    pub fn current() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// The variables that enable a cloud machine's own role. They hold no secret, so
    /// a task can carry them to workers whose environment cannot be set.
    pub fn list_signing_settings(&self) -> Vec<(String, String)> {
        let settings = SIGNING_SETTINGS.iter().filter_map(|name| self.0.get_key_value(*name));
        settings.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Adds those of `defaults` that are not set.
    pub fn with_defaults(self, defaults: Vec<(String, String)>) -> Self {
        defaults.into_iter().chain(self.0).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn iter_settings<K: std::str::FromStr>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = (K, &String)> {
        self.0
            .iter()
            .filter(move |(name, _)| name.starts_with(prefix))
            .filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(variables.filter(|(_, value): &(String, String)| !value.is_empty()).collect())
    }
}
