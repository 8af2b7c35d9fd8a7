//! Compares the command's output with that of the independent reader.

use std::collections::HashSet;

use super::reader::{
    Address, Coverage, ExpectedField, Reflog, Repository, State, Table, format_day, hex,
};
use crate::harness::Sandbox;

/// Compares the names, revisions, commits and all table versions of the repository in `directory`.
pub fn assert_matches(sandbox: &Sandbox, directory: &str, coverage: &mut Coverage) -> Repository {
    let repository = Repository::read(&sandbox.path(directory).join(".daybook"), coverage);
    let checker = Checker { sandbox, directory };
    for (name, id) in repository.root.branches.iter().chain(&repository.root.tags) {
        checker.check_revision(name, id, &repository.states[id]);
    }
    for (name, reflog) in &repository.root.features.reflogs {
        checker.check_reflog(name, reflog);
    }
    let mut compared = HashSet::new();
    for (id, state) in &repository.states {
        checker.check_revision(&hex(id), id, state);
        checker.check_log(id, state);
        for (name, table) in &state.tables {
            if compared.insert((table.schema.id, table.root.map(|root| root.address))) {
                checker.check_table(id, state, name, table);
            }
        }
    }
    repository
}

struct Checker<'a> {
    sandbox: &'a Sandbox,
    directory: &'a str,
}

impl Checker<'_> {
    /// Runs `line` at `revision`, and returns the CSV header and rows.
    fn read_csv(&self, line: &str, revision: &str) -> Vec<Vec<String>> {
        let line = format!("-C {} {line} --at {revision} -r csv --verbatim", self.directory);
        let outcome = self.sandbox.run(&line);
        let output = outcome.assert_ok().stdout.as_bytes();
        let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(output);
        reader.into_deserialize().map(Result::unwrap).collect()
    }

    fn check_revision(&self, name: &str, id: &Address, State { revision, .. }: &State) {
        let [printed_id, _time, author, message, head, days_changed] =
            &self.read_csv("revisions -n 1", name)[1][..]
        else {
            panic!("unexpected columns in `revisions`");
        };
        assert_eq!((printed_id, message), (&hex(id), &revision.message));
        assert!(
            author.starts_with(&revision.author_name) && author.contains(&revision.author_email)
        );
        assert_eq!(*head, revision.head.map(|(_, id)| hex(&id)).unwrap_or_default());
        assert_eq!(*days_changed, revision.days_changed.to_string());
    }

    fn check_reflog(&self, name: &str, reflog: &Reflog) {
        let entries = &reflog.entries[reflog.inherited_count..];
        let printed = self.sandbox.run(&format!("-C {} reflog {name} -r csv", self.directory));
        let (revisions, operations): (Vec<_>, Vec<_>) = entries
            .iter()
            .rev()
            .map(|entry| (hex(&entry.revision), entry.operation.clone()))
            .unzip();
        assert_eq!(
            (printed.parse_column("revision"), printed.parse_column("operation")),
            (revisions, operations)
        );
    }

    fn check_log(&self, id: &Address, state: &State) {
        let commits = state.commits.iter().rev();
        let expected =
            commits.map(|(&day, it)| vec![hex(&it.id), format_day(day), it.rows.to_string()]);
        assert_eq!(self.read_csv("log", &hex(id))[1..], Vec::from_iter(expected));
    }

    fn check_table(&self, id: &Address, state: &State, name: &str, table: &Table) {
        let subcommand = if table.is_daily { "history" } else { "show" };
        let mut printed = self.read_csv(&format!("{subcommand} {name}"), &hex(id)).into_iter();
        let names = Vec::from_iter(table.schema.columns.iter().map(|column| column.name.clone()));
        assert!(printed.next().unwrap().starts_with(&names), "the columns of {name}");
        for (day, (_, rows)) in &table.trees {
            let commit = day.map(|day| [hex(&state.commits[&day].id), format_day(day)]);
            for row in rows {
                let mut expected = table.schema.format_row(row);
                expected.extend(commit.clone().into_iter().flatten().map(ExpectedField::Text));
                assert_eq!(expected, printed.next().unwrap(), "a row of {name}");
            }
        }
        assert_eq!(printed.next(), None, "{name} has an extra row");
    }
}
