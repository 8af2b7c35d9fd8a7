//! Tests the manual: runs its commands, parses those that cannot run, and checks its links.
//! `tests/manual/README.md` describes the block directives.

mod page;
mod shell;
mod syntax;

use std::collections::BTreeSet;

use self::page::Page;
use crate::harness::project_path;

#[track_caller]
fn assert_no_errors(errors: impl IntoIterator<Item = String>) {
    let errors = Vec::from_iter(errors);
    assert!(errors.is_empty(), "\n{}\n", errors.join("\n\n"));
}

/// `PAGE=sql` runs only the pages whose names contain `sql`.
#[test]
#[cfg(feature = "sql")]
fn every_page_runs_from_top_to_bottom() {
    use rayon::prelude::*;

    let Some(_) = daybook_testkit::find_program("bash") else { return };
    let name_filter = std::env::var("PAGE").unwrap_or_default();
    let mut pages = Page::read_manual();
    pages.retain(|page| page.name.contains(&name_filter));
    assert!(pages.iter().any(|page| !page.blocks.is_empty()));
    assert_no_errors(
        pages.par_iter().filter_map(|page| shell::run(page).err()).collect::<Vec<_>>(),
    );
}

#[test]
#[cfg(feature = "sql")]
fn every_command_on_a_page_parses() {
    assert_no_errors(Page::read_manual().iter().flat_map(syntax::find_errors));
}

#[test]
fn every_command_has_examples_that_parse() {
    let mut errors = Vec::new();
    let mut pending = vec![daybook::command()];
    while let Some(command) = pending.pop() {
        let name = command.get_name().to_owned();
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = help.lines().filter(|line| line.starts_with("  "));
        let lines = syntax::extract_commands(&Vec::from_iter(examples).join("\n"));
        if !lines.iter().any(|words| words.contains(&name)) {
            errors.push(format!("the help of {name} has no example of it"));
        }
        errors.extend(lines.iter().filter_map(|words| syntax::parse(words).err()));
        pending.extend(command.get_subcommands().cloned());
    }
    assert_no_errors(errors);
}

#[test]
fn command_list_is_complete() {
    let page = Page::read("docs/commands.md");
    let listed: BTreeSet<_> =
        page.code.iter().filter_map(|code| code.text.split(' ').next()).collect();
    let names = daybook::command()
        .get_subcommands()
        .map(|command| command.get_name().to_owned())
        .collect::<Vec<_>>();
    let missing = names.iter().filter(|name| !listed.contains(name.as_str()));
    assert_no_errors(missing.map(|name| format!("{} does not list `{name}`", page.name)));
}

#[test]
fn links_resolve_to_files_and_headings() {
    let pages = Page::read_manual().into_iter().chain(Page::read_directory("spec"));
    assert_no_errors(
        pages.chain([Page::read("bench/README.md")]).flat_map(|page| find_broken_links(&page)),
    );
}

#[test]
fn readme_links_to_every_page() {
    let readme = Page::read("README.md");
    let is_linked = |page: &Page| readme.links.iter().any(|link| link.text.starts_with(&page.name));
    let unlinked = Page::read_directory("docs").into_iter().filter(|page| !is_linked(page));
    assert_no_errors(unlinked.map(|page| format!("README.md has no link to {}", page.name)));
}

fn find_broken_links(page: &Page) -> Vec<String> {
    let is_resolvable = |target: &str| {
        let (file, heading) = target.split_once('#').unwrap_or((target, ""));
        let has_heading = |page: &Page| page.anchors.iter().any(|anchor| anchor == heading);
        if file.is_empty() {
            return has_heading(page);
        }
        let directory = page.name.rsplit_once('/').map_or(".", |(directory, _)| directory);
        let name = format!("{directory}/{file}");
        project_path(&name).exists() && (heading.is_empty() || has_heading(&Page::read(&name)))
    };
    let local = page.links.iter().filter(|link| !link.text.contains("://"));
    let broken = local.filter(|link| !is_resolvable(&link.text));
    broken
        .map(|link| format!("{}:{}: broken link to {}", page.name, link.line, link.text))
        .collect()
}

#[test]
fn checks_detect_errors_in_invalid_pages() {
    let page = |text: &str| Page::parse("docs/made-up.md", text);
    let links = page("# A `b`, c\n[1](#a-b-c) [2](sql.md#as-of) [3](sql.md#none) [4](none.md)");
    assert_eq!(find_broken_links(&links).len(), 2);
    for text in [
        "<!-- not run: it is a test -->\n```sh\ntrue && daybook log \\\n --newest | cat\n```",
        "Try `daybook shew`.",
        "```\ndaybook log\n```",
    ] {
        assert_eq!(syntax::find_errors(&page(text)).len(), 1, "{text}");
    }

    let Some(_) = daybook_testkit::find_program("bash") else { return };
    let run = |text: &str| shell::run(&page(text));
    run("```console\n$ echo one two; echo 3; echo 4\none …\n…\n$ daybook log\nerror: …\n…\n```")
        .unwrap();
    for (text, expected) in [
        ("```sh\nfalse\ntrue\n```", "failed"),
        ("```sh\ndaybook log && true\ntrue\n```", "failed"),
        ("```sh\nexit 0\n```", "failed"),
        ("```sh\necho 12\n```\n```text\n2\n```", "prints"),
        ("```console\n$ echo 1; echo 2\n2\n```", "prints"),
        ("```console\n$ echo error: no\nerror: no\n```", "should fail"),
    ] {
        assert!(run(text).unwrap_err().contains(expected), "{text}");
    }
}
