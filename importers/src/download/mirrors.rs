//! The default addresses of each archive.

use std::collections::BTreeMap;

use super::site::Address;
use crate::Source;

/// The default addresses of one archive.
#[derive(Clone, Debug)]
pub struct MirrorList {
    /// The address that is recorded, and tried first.
    pub primary: Address,
    /// Tried in order for a year that the primary fails to deliver.
    pub fallbacks: Vec<Address>,
    /// Former defaults. An address at or below one of them is replaced with the primary.
    pub retired: Vec<Address>,
}

/// The default addresses of all archives. The default value has NOAA's.
#[derive(Clone, Debug)]
pub struct Mirrors(BTreeMap<Source, MirrorList>);

impl Default for Mirrors {
    fn default() -> Self {
        let parse_urls = |urls: &[&str]| -> Vec<Address> {
            urls.iter().map(|url| url.parse().expect("the default URLs are valid")).collect()
        };
        Mirrors::from_fn(|source| {
            let server = &source.info().server;
            let mut fallbacks = parse_urls(server.mirrors);
            let primary = fallbacks.remove(0);
            MirrorList { primary, fallbacks, retired: parse_urls(server.retired_urls) }
        })
    }
}

impl Mirrors {
    /// The lists that `get_list` returns for each archive.
    pub fn from_fn(get_list: impl Fn(Source) -> MirrorList) -> Mirrors {
        Mirrors(Source::ALL.into_iter().map(|source| (source, get_list(source))).collect())
    }

    /// The address to record for a `requested` one.
    pub(super) fn resolve_address(&self, source: Source, requested: Option<&Address>) -> Address {
        let MirrorList { primary, retired, .. } = &self.0[&source];
        let is_retired = |address: &Address| retired.iter().any(|base| address.is_below(base));
        requested.filter(|address| !is_retired(address)).unwrap_or(primary).clone()
    }

    pub(super) fn is_default(&self, source: Source, address: &Address) -> bool {
        let list = &self.0[&source];
        list.primary == *address || list.fallbacks.contains(address)
    }

    /// The addresses to try, in order. One that is not a default has no fallback.
    pub(super) fn list_addresses(
        &self,
        source: Source,
        requested: Option<&Address>,
    ) -> Vec<Address> {
        let (first, list) = (self.resolve_address(source, requested), &self.0[&source]);
        let defaults = [&list.primary].into_iter().chain(&list.fallbacks);
        let others = defaults.filter(|&other| *other != first && self.is_default(source, &first));
        [&first].into_iter().chain(others).cloned().collect()
    }
}
