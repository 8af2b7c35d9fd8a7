//! The identity of the user who runs the process.

use std::env;
use std::process::Command;

/// Returns git's user as `Name <address>`, or else the login name.
pub fn find_current_user() -> Option<String> {
    let read_variable = |name| env::var(name).ok().filter(|text| !text.trim().is_empty());
    read_git_user().or_else(|| ["LOGNAME", "USER", "USERNAME"].into_iter().find_map(read_variable))
}

fn read_git_user() -> Option<String> {
    let output =
        Command::new("git").args(["config", "--get-regexp", r"^user\.(name|email)$"]).output();
    let listing = String::from_utf8(output.ok()?.stdout).ok()?;
    let find_last = |key| listing.lines().rev().find_map(|line| line.strip_prefix(key));
    Some(format!("{} <{}>", find_last("user.name ")?, find_last("user.email ").unwrap_or_default()))
}
