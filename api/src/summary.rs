//! The summary of a write, and the number formats that all front ends use.

use daybook_results::escape_control_characters;
use daybook_store::{CommitId, Counts, Day, Outcome, RevisionId};
use serde::{Serialize, Serializer};

use crate::{Message, Term, Text};

/// Labelled lines. It is serialized as text.
#[derive(Default)]
pub struct Summary(Vec<(&'static str, Message)>);

impl Summary {
    pub fn push(&mut self, label: &'static str, text: impl Into<Message>) {
        self.0.push((label, text.into()));
    }

    /// Adds a line with `label` for each of `texts`.
    pub fn push_all(&mut self, label: &'static str, texts: impl IntoIterator<Item: Into<Message>>) {
        texts.into_iter().for_each(|text| self.push(label, text));
    }

    /// Returns the lines, with the labels in a column and control characters escaped.
    pub fn format(&self, format_term: fn(&Term) -> String) -> String {
        let width = self.0.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let lines = self
            .0
            .iter()
            .map(|(label, text)| format!("{label:width$}  {}", text.format(format_term)));
        let text = Vec::from_iter(lines).join("\n");
        Vec::from_iter(text.split('\n').map(escape_control_characters)).join("\n")
    }

    /// Adds the `Head` and `Revision` lines.
    pub(crate) fn push_head(
        &mut self,
        head: Option<(Day, CommitId)>,
        revisions: &[RevisionId],
        is_dry_run: bool,
    ) {
        self.push_all("Head", head.map(|(day, commit)| format!("{commit} ({day})")));
        let revision = match revisions {
            [] if is_dry_run => "none: this was a dry run".into(),
            [] => "none: nothing changed".into(),
            [only] => only.short(),
            [.., last] => format!("{}, the last of {}", last.short(), revisions.len()),
        };
        self.push("Revision", revision);
    }
}

impl FromIterator<(&'static str, String)> for Summary {
    fn from_iter<I: IntoIterator<Item = (&'static str, String)>>(lines: I) -> Summary {
        Summary(lines.into_iter().map(|(label, text)| (label, text.into())).collect())
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.format(Term::to_string))
    }
}

/// A revision and its latest commit.
#[derive(Serialize)]
pub struct Head {
    pub revision: Option<Text<RevisionId>>,
    pub head_day: Option<Text<Day>>,
    pub head_commit: Option<Text<CommitId>>,
}

impl Head {
    pub(crate) fn new(revision: Option<RevisionId>, head: Option<(Day, CommitId)>) -> Head {
        let (head_day, head_commit) = head.map(|(day, commit)| (Text(day), Text(commit))).unzip();
        Head { revision: revision.map(Text), head_day, head_commit }
    }
}

/// What a write did, or in a dry run would do.
#[derive(Serialize)]
pub struct WriteOutcome {
    /// Its `revision` is `None` if nothing changed, and in a dry run.
    #[serde(flatten)]
    pub head: Head,
    pub days: Counts,
    pub summary: Summary,
}

impl WriteOutcome {
    /// Appends the commits, the head and the revision of `outcome` to `summary`.
    pub(crate) fn new(mut summary: Summary, outcome: &Outcome, is_dry_run: bool) -> WriteOutcome {
        let Outcome { revision, head, replay } = *outcome;
        if !replay.days.is_empty() {
            let mut text = format_changes(replay.days);
            if let Some(day) = replay.first_day.filter(|_| replay.replayed > 0) {
                text += &format!("; {} replayed from {day}", format_number(replay.replayed));
            }
            summary.push("Commits", text);
        }
        summary.push_head(head, revision.as_slice(), is_dry_run);
        WriteOutcome { head: Head::new(revision, head), days: replay.days, summary }
    }
}

/// The note for a revision that has removed `day`, which was checked out.
pub fn describe_lost_checkout(day: Text<Day>) -> String {
    format!("{} was checked out and is gone; HEAD is the latest day again", day.0)
}

/// `3 added, 1 changed, 0 removed`.
pub(crate) fn format_changes(Counts { added, changed, removed }: Counts) -> String {
    let [added, changed, removed] = [added, changed, removed].map(format_number);
    format!("{added} added, {changed} changed, {removed} removed")
}

/// `2,942,648`.
pub fn format_number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 row`, `1,937 rows`.
pub fn format_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_number(count), if count == 1 { "" } else { "s" })
}

/// `3.41 MB`.
pub fn format_size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
