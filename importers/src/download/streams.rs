//! Lists local and remote files as inputs, for readers that need no repository.

use std::path::Path;
use std::sync::Arc;

use daybook_net::Http;

use super::site::{RemoteYear, Site, find_first};
use super::transfer::map_concurrently;
use super::{Address, DownloadOptions, Error, Result, Years};
use crate::ingest::input::remote::{create_url_input, is_url};
use crate::{Input, Progress, Source};

/// The inputs for `locations`, which are files, directories, or HTTP and HTTPS URLs.
pub fn list_inputs(locations: &[impl AsRef<Path>], progress: &Arc<Progress>) -> Result<Vec<Input>> {
    let (mut inputs, mut client) = (Vec::new(), None);
    for location in locations.iter().map(AsRef::as_ref) {
        if let Some(url) = location.to_str().filter(|text| is_url(text)) {
            let http: Http = client.take().map_or_else(Http::from_env, Ok)?;
            inputs.push(create_url_input(client.insert(http), url, progress));
        } else {
            inputs.extend(Input::from_paths(&[location])?);
        }
    }
    Ok(inputs)
}

/// GHCN-Daily's by-year files for those of `years` that the server has, and its lists.
pub fn list_daily_inputs(
    address: Option<Address>,
    years: Years,
    download_options: &DownloadOptions,
    progress: &Arc<Progress>,
) -> Result<Vec<Input>> {
    let source = Source::GhcnDaily;
    let addresses = download_options.mirrors.list_addresses(source, address.as_ref());
    let found = find_first(&addresses, |address| {
        let site = Site::new(source, address.clone(), &download_options.http);
        list_daily_urls(&site, years, download_options)
    })?;
    let urls = found.ok_or_else(|| Error::NothingFound {
        address: addresses[0].to_string(),
        archive: source,
        subject: years.to_string(),
    })?;
    Ok(urls.iter().map(|url| create_url_input(&download_options.http, url, progress)).collect())
}

/// Returns `None` if `site` has none of `years`.
fn list_daily_urls(
    site: &Site,
    years: Years,
    download_options: &DownloadOptions,
) -> Result<Option<Vec<String>>> {
    let requested: Vec<i32> = years.to_range(download_options.now).collect();
    let find = |&year: &i32| site.find(year, &[]);
    let mut urls = map_concurrently(&requested, download_options.connections, find, |found| {
        let url = |found| if let RemoteYear::YearFile(url) = found { Some(url) } else { None };
        found.filter_map(|(_, found)| found.map(url).transpose()).collect::<Result<Vec<_>>>()
    })?;
    if urls.is_empty() {
        return Ok(None);
    }
    urls.sort();
    for candidates in site.locate_lists() {
        urls.extend(find_first(candidates, |list| {
            Ok(site.exists(&list.url)?.then_some(list.url))
        })?);
    }
    Ok(Some(urls))
}
