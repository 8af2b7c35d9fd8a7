//! Country lookup by name or FIPS code. NOAA uses FIPS codes, which often differ from ISO codes.

use std::collections::BTreeMap;
use std::fmt;

use crate::Result;

/// One line per FIPS 10-4 code: the code, a space, and its names separated by `|`.
const FIPS_NAMES: &str = include_str!("fips.txt");

/// A country resolved by [`Countries::find`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Country {
    /// The two-letter FIPS code: `AU` is Austria.
    pub code: String,
    /// The display name.
    pub name: String,
}

impl fmt::Display for Country {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (FIPS code {})", self.name, self.code)
    }
}

/// Maps FIPS codes to names. Names from NOAA's country list take precedence over built-in ones.
#[derive(Debug, Clone, Default)]
pub struct Countries {
    names_by_code: BTreeMap<String, String>,
}

impl Countries {
    /// Creates the mapping from `names_by_code`, with the built-in names as the fallback.
    pub fn from_names(names_by_code: BTreeMap<String, String>) -> Self {
        Self { names_by_code }
    }

    /// Returns the name for `code`, or `code` itself if it is unknown.
    pub fn get_name<'a>(&'a self, code: &'a str) -> &'a str {
        let find_built_in =
            || iter_built_in_names().find(|(other, _)| *other == code).map(|(_, name)| name);
        self.names_by_code.get(code).map(String::as_str).or_else(find_built_in).unwrap_or(code)
    }

    /// Looks up a country by name or code, ignoring case and accents.
    pub fn find(&self, name_or_code: &str) -> Result<Country> {
        let normalize = |text: &str| deunicode::deunicode(text.trim()).to_lowercase();
        let requested = normalize(name_or_code);
        let is_match = |text: &str| normalize(text) == requested;
        let found = self.iter_names().find(|&(code, name)| {
            is_match(code) || is_match(name) || is_match(strip_sovereign(name))
        });
        let Some((code, _)) = found else {
            let mut names: Vec<_> =
                self.iter_names().map(|(_, name)| strip_sovereign(name)).collect();
            names.sort_unstable();
            names.dedup();
            return Err(daybook_store::Error::unknown("country", name_or_code, names).into());
        };
        Ok(Country { code: code.to_owned(), name: self.get_name(code).to_owned() })
    }

    /// Like [`Countries::find`], but also accepts an unnamed code that occurs in `station_codes`.
    pub(crate) fn find_or_accept_code<'a>(
        &self,
        name_or_code: &str,
        mut station_codes: impl Iterator<Item = &'a str>,
    ) -> Result<Country> {
        self.find(name_or_code).or_else(|error| {
            let code = name_or_code.trim().to_uppercase();
            station_codes
                .any(|station_code| station_code == code)
                .then(|| Country { name: code.clone(), code })
                .ok_or(error)
        })
    }

    fn iter_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names_by_code
            .iter()
            .map(|(code, name)| (code.as_str(), name.as_str()))
            .chain(iter_built_in_names())
    }
}

fn iter_built_in_names<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    let lines = FIPS_NAMES.lines().filter_map(|line| line.split_once(' '));
    lines.flat_map(|(code, names)| names.split('|').map(move |name| (code, name)))
}

/// Removes the suffix from a name such as `New Caledonia [France]`.
fn strip_sovereign(name: &str) -> &str {
    name.split_once(" [").map_or(name, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_accepts_fips_codes_and_names_in_any_case() {
        let countries =
            Countries::from_names([("NC".into(), "New Caledonia [France]".into())].into());
        let find = |text| countries.find(text).map(|country| country.to_string());
        assert_eq!(find("au").unwrap(), "Austria (FIPS code AU)");
        assert_eq!(find(" AUSTRALIA").unwrap(), "Australia (FIPS code AS)");
        assert_eq!(find("usa").unwrap(), "United States (FIPS code US)");
        assert_eq!(find("new caledonia").unwrap(), "New Caledonia [France] (FIPS code NC)");
        assert!(find("Germny").unwrap_err().to_string().contains("nearest: Germany"));
    }

    #[test]
    fn built_in_codes_match_noaa_country_list() {
        let Some(list_path) = daybook_testkit::find_test_data("ghcn/meta/ghcnd-countries.txt")
        else {
            return;
        };
        let codes_with_other_names = ["FK", "MC", "VQ"];
        for line in std::fs::read_to_string(list_path).unwrap().lines() {
            let (code, name) = line.split_once(' ').unwrap();
            let name_or_code = if codes_with_other_names.contains(&code) { code } else { name };
            assert_eq!(
                Countries::default().find(strip_sovereign(name_or_code)).unwrap().code,
                code
            );
        }
    }
}
