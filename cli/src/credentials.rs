//! Rejects credentials in the arguments that would print or store them, before any command runs.

use std::error::Error as _;
use std::ffi::{OsStr, OsString};

use clap::{ArgMatches, Command, ValueHint};
use daybook_api::{Error, Result};
use daybook_net::{check_address, check_no_credentials, contains_userinfo, redact, redact_message};

/// The ids of the arguments whose value may be an HTTP address with credentials.
const ADDRESS_IDS: [&str; 6] = ["location", "url", "remote", "source", "locations", "scan"];
/// The ids of the other locations that are not parsed as a `PathBuf`.
const LOCATION_IDS: [&str; 5] =
    ["input_pattern", "output_dir", "output_template", "scheduler", "shared"];
/// The ids of the arguments that hold the user's data, or another program's options.
const DATA_IDS: [&str; 6] = ["query", "set", "key", "station", "ids", "pipeline_options"];

/// Checks each value in `matches`, and in those of its subcommand.
pub fn check_arguments(command: &Command, matches: &ArgMatches) -> Result<()> {
    for argument in command.get_arguments() {
        let id = argument.get_id().as_str();
        let values = Vec::from_iter(matches.try_get_raw(id).ok().flatten().into_iter().flatten());
        let is_path = argument.get_value_hint() == ValueHint::AnyPath;
        // A delimiter may have split a password.
        let result = match argument.get_value_delimiter() {
            Some(delimiter) => {
                check_value(id, is_path, &values.join(OsStr::new(&delimiter.to_string())))
            }
            None => values.into_iter().try_for_each(|value| check_value(id, is_path, value)),
        };
        result.map_err(|cause| {
            let name = argument.get_long().map(|long| format!("--{long}"));
            let name = name.or(argument.get_short().map(|short| format!("-{short}")));
            Error::usage(name.map_or(cause.clone(), |name| format!("{name}: {cause}")))
        })?;
    }
    let subcommand = matches
        .subcommand()
        .and_then(|(name, matches)| Some((command.find_subcommand(name)?, matches)));
    subcommand.map_or(Ok(()), |(command, matches)| check_arguments(command, matches))
}

fn check_value(id: &str, is_path: bool, value: &OsStr) -> Result<(), String> {
    let text = value.to_string_lossy();
    let is_single_url =
        text.split_whitespace().next().is_some_and(|argument| argument.contains("://"));
    let result = match id {
        // An address that is not UTF-8 would be opened as a path.
        _ if ADDRESS_IDS.contains(&id) && value.to_str().is_some() => check_address(&text),
        _ if is_path || LOCATION_IDS.contains(&id) => check_no_credentials(&text),
        _ if DATA_IDS.contains(&id) => Ok(()),
        _ if is_single_url && id != "message" => check_no_credentials(&text),
        _ if contains_userinfo(&text) => {
            return Err("the text contains an address with a user or a password".to_owned());
        }
        _ => Ok(()),
    };
    result.map_err(|error| error.to_string())
}

/// clap quotes the argument that it rejects. This returns the error for the redacted `arguments`.
pub fn redact_usage_error(error: clap::Error, arguments: &[OsString]) -> clap::Error {
    let arguments = Vec::from_iter(arguments.iter().map(|argument| argument.to_string_lossy()));
    let redacted_arguments =
        Vec::from_iter(arguments.iter().map(|argument| redact_argument(argument)));
    if arguments == redacted_arguments {
        return error;
    }
    let mut command = crate::command();
    command.try_get_matches_from_mut(redacted_arguments).err().unwrap_or_else(|| {
        // The rejected text was among the credentials, as a query in `--source` is.
        let cause = error.source().map_or(error.kind().to_string(), ToString::to_string);
        command.error(error.kind(), redact_message(&cause))
    })
}

/// Keeps the option in `--name=VALUE` and `-xVALUE`.
fn redact_argument(argument: &str) -> String {
    let is_option_character = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let option_len = match argument.as_bytes() {
        [b'-', b'-', ..] => match argument.split_once('=') {
            Some((name, _)) if name.chars().all(is_option_character) => name.len() + 1,
            _ => 0,
        },
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => 2,
        _ => 0,
    };
    let (option, value) = argument.split_at(option_len);
    // Without a scheme, text such as `note=12:00@home` is more likely than credentials, but hiding
    // it in a usage error does no harm.
    format!("{option}{}", redact(value))
}
