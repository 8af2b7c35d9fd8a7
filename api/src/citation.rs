//! How to cite a revision and the archives that its data come from.

use daybook_climate::list_sources;
use daybook_importers::Source;
use daybook_store::{CORRECTIONS, DayRange, ORIGIN, Snapshot, Table};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Session};

const PUBLISHER: &str = "NOAA National Centers for Environmental Information";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CiteRequest {
    pub bibtex: bool,
}

#[derive(Serialize)]
pub struct Citation {
    pub sources: Vec<CitedSource>,
    /// The location of the repository if it is remote, and otherwise of its default remote.
    pub url: Option<String>,
    pub revision: String,
    /// The date of the revision, in UTC.
    pub date: String,
    /// All of the above, as references or as BibTeX.
    pub text: String,
}

#[derive(Serialize)]
pub struct CitedSource {
    pub name: &'static str,
    /// Each as `Family, Initials`. A final `others` stands for further authors.
    pub authors: &'static [&'static str],
    pub year: u32,
    pub title: &'static str,
    pub publisher: &'static str,
    pub doi: &'static str,
    /// The date of the latest import, in UTC.
    pub accessed: String,
}

impl CitedSource {
    fn new(source: Source, accessed: String) -> Self {
        let (authors, year, title, publisher, doi): (&[_], _, _, _, _) = match source {
            Source::GhcnDaily => (
                &["Menne, M. J.", "Durre, I.", "others"],
                2012,
                "Global Historical Climatology Network - Daily (GHCN-Daily), Version 3",
                PUBLISHER,
                "10.7289/V5D21VHZ",
            ),
            Source::Ghcnh => (
                &["Menne, M. J.", "others"],
                2023,
                "Global Historical Climatology Network - Hourly (GHCNh), Version 1",
                PUBLISHER,
                "10.25921/jp3d-3v19",
            ),
            // This is the DOI of the article that describes the archive.
            Source::Isd => (
                &["Smith, A.", "Lott, N.", "Vose, R."],
                2011,
                "The Integrated Surface Database: Recent Developments and Partnerships",
                "Bulletin of the American Meteorological Society, 92, 704-708",
                "10.1175/2011BAMS3015.1",
            ),
        };
        CitedSource { name: source.name(), authors, year, title, publisher, doi, accessed }
    }
}

impl Citation {
    fn format_references(&self) -> String {
        let format_source = |source: &CitedSource| {
            let CitedSource { name, year, title, publisher, doi, accessed, .. } = source;
            let authors = source.authors.join(", ").replace("others", "et al.");
            format!(
                "{authors} ({year}). {title}. {publisher}. https://doi.org/{doi}. \
                 {name} data accessed {accessed}.\n\n"
            )
        };
        let sources: String = self.sources.iter().map(format_source).collect();
        let url = self.url.as_ref().map(|url| format!(" {url}")).unwrap_or_default();
        format!("{sources}Daybook revision {} of {}.{url}", self.revision, self.date)
    }

    fn format_bibtex(&self) -> String {
        let format_entry = |key: &str, fields: &[(&str, &str)]| {
            let fields = fields.iter().filter(|(_, value)| !value.is_empty());
            let lines: String =
                fields.map(|(name, value)| format!("  {name} = {{{value}}},\n")).collect();
            format!("@misc{{{key},\n{lines}}}")
        };
        let format_source = |source: &CitedSource| {
            let fields = [
                ("author", &*source.authors.join(" and ")),
                ("title", &format!("{{{}}}", source.title)),
                ("year", &source.year.to_string()),
                ("howpublished", source.publisher),
                ("doi", source.doi),
                ("note", &format!("Data accessed {}", source.accessed)),
            ];
            format_entry(&source.name.to_lowercase(), &fields)
        };
        // These characters would end the field or start a command.
        let url =
            ['{', '}', '\\'].into_iter().fold(self.url.clone().unwrap_or_default(), |url, c| {
                url.replace(c, &format!("%{:02X}", c as u8))
            });
        let fields = [
            ("title", &*format!("{{Daybook revision {}}}", self.revision)),
            ("year", &self.date[..4]),
            ("url", &url),
            ("note", &format!("Revision of {}", self.date)),
        ];
        let repository = format_entry(&format!("daybook-{}", &self.revision[..12]), &fields);
        Vec::from_iter(self.sources.iter().map(format_source).chain([repository])).join("\n\n")
    }
}

impl Session {
    pub fn cite(&self, request: CiteRequest) -> Result<Citation> {
        let snapshot = self.get_snapshot()?;
        let no_revision = || Error::failed_precondition("the repository has no revision to cite");
        let revision = snapshot.id().ok_or_else(no_revision)?.to_string();
        let mut sources = Vec::new();
        for (source, tables) in list_sources(&snapshot)? {
            let import = self.find_last_import(&snapshot, source, &tables)?;
            sources.push(CitedSource::new(source, format_date(&import)));
        }
        let mut remotes = self.list_remotes()?;
        let only_remote = remotes.values().next().filter(|_| remotes.len() == 1).cloned();
        let url = match self.repository.path() {
            _ if self.context.hides_locations => None,
            Some(_) => remotes.remove(ORIGIN).or(only_remote),
            None => Some(self.repository.location()),
        };
        let date = format_date(&snapshot);
        let citation = Citation { sources, url, revision, date, text: String::new() };
        let text =
            if request.bibtex { citation.format_bibtex() } else { citation.format_references() };
        Ok(Citation { text, ..citation })
    }

    /// Returns the latest revision that has an import's default message for `source`, or that has a
    /// custom message and changes `tables` without a correction. Failing that, returns the oldest.
    fn find_last_import(
        &self,
        head: &Snapshot,
        source: Source,
        tables: &[Table],
    ) -> Result<Snapshot> {
        let mut snapshot = head.clone();
        for entry in head.ancestry() {
            let (id, revision) = entry?;
            snapshot = self.repository.snapshot(id)?;
            let mut words = revision.message.split(' ');
            let verb = words.next().filter(|verb| ["Import", "Download", "Update"].contains(verb));
            let named = words.next().filter(|_| verb.is_some());
            let is_import = match Source::ALL.into_iter().find(|it| Some(it.name()) == named) {
                Some(named) => named == source,
                None if revision.parents.len() != 1 => false,
                None => snapshot.parent().ok().is_some_and(|parent| {
                    let differs = |name: &str| has_changed(name, &parent, &snapshot);
                    !differs(CORRECTIONS) && tables.iter().any(|table| differs(table.name()))
                }),
            };
            if is_import {
                break;
            }
        }
        Ok(snapshot)
    }
}

fn has_changed(table: &str, old: &Snapshot, new: &Snapshot) -> bool {
    match (old.find_table(table), new.find_table(table)) {
        (Some(old), Some(new)) => {
            old.row_count() != new.row_count()
                || old.changed_partitions(&new, DayRange::ALL).is_ok_and(|it| !it.is_empty())
        }
        (old, new) => old.is_some() != new.is_some(),
    }
}

fn format_date(snapshot: &Snapshot) -> String {
    snapshot.revision().map(|it| it.date_time().format("%F").to_string()).unwrap_or_default()
}
