//! Finds the `daybook` command lines in shell text, and parses them without running them.

use clap::error::{ContextKind, ErrorKind};

use super::page::{Page, is_incomplete};

/// Returns the syntax errors of the commands in a page's blocks and inline code.
pub fn find_errors(page: &Page) -> Vec<String> {
    let mut page_errors = Vec::new();
    for block in &page.blocks {
        if block.language.is_empty() {
            page_errors.push((block.line, "the block does not name its language".to_owned()));
        }
        // A block that runs may use the shell's variables and patterns, and is parsed by running.
        for step in block.steps().iter().filter(|_| block.directive.is_some()) {
            let lines = extract_commands(&step.script);
            page_errors
                .extend(lines.iter().filter_map(|words| Some((step.line, parse(words).err()?))));
        }
    }
    for code in &page.code {
        let lines = extract_commands(&code.text);
        let errors =
            lines.iter().filter_map(|words| daybook::command().try_get_matches_from(words).err());
        page_errors
            .extend(errors.filter(is_unknown_name).map(|error| (code.line, error.to_string())));
    }
    page_errors.into_iter().map(|(line, error)| format!("{}:{line}: {error}", page.name)).collect()
}

/// Inline code may omit arguments or use placeholders, but its commands and options must exist.
fn is_unknown_name(error: &clap::Error) -> bool {
    let get_context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            get_context(ContextKind::InvalidSubcommand).chars().all(char::is_lowercase)
        }
        ErrorKind::UnknownArgument => get_context(ContextKind::InvalidArg).starts_with('-'),
        _ => false,
    }
}

pub fn parse(words: &[String]) -> Result<(), String> {
    let arguments = daybook::cluster::separate_pipeline_options(words);
    match daybook::command().try_get_matches_from(arguments) {
        Err(error) if error.use_stderr() => Err(format!("{}\n{error}", words.join(" "))),
        _ => Ok(()),
    }
}

/// Returns the words of each `daybook` invocation in any list, pipeline or substitution.
pub fn extract_commands(script: &str) -> Vec<Vec<String>> {
    let (mut calls, mut command) = (Vec::new(), String::new());
    for line in script.split_inclusive('\n') {
        command += line;
        if is_incomplete(&command) {
            continue;
        }
        // shlex would parse a line continuation as an empty word.
        let joined = std::mem::take(&mut command).replace("\\\n", "");
        let mut words = shlex::split(&joined).unwrap().into_iter();
        let mut is_first = true;
        while let Some(word) = words.next() {
            let is_substitution = word.ends_with("(daybook");
            let is_call =
                is_substitution || (is_first && word.rsplit('/').next() == Some("daybook"));
            if !is_call {
                is_first =
                    is_operator(&word) || (is_first && (word == "time" || word.contains('=')));
                continue;
            }
            let mut call = vec!["daybook".to_owned()];
            for word in words.by_ref().take_while(|word| !is_operator(word)) {
                let last = word.strip_suffix(if is_substitution { ')' } else { ';' });
                call.push(last.unwrap_or(&word).to_owned());
                if last.is_some() {
                    break;
                }
            }
            calls.push(call);
        }
    }
    calls
}

fn is_operator(word: &str) -> bool {
    ["|", "||", "&&", ";", "&", "do", "then"].contains(&word)
        || word.trim_start_matches('2').starts_with(['<', '>'])
}
