//! Finding the credentials in an address, so that they are neither shown nor stored.
//!
//! A password may contain any character, and an unescaped `/`, `?` or `#` ends the authority early:
//! `http://me:12/34@host` also parses as a path on the server `me`. Such an address is *ambiguous*.
//! `check_address` rejects it before any request, and [`redact`] shows none of it.

use std::net::Ipv4Addr;

const PLACEHOLDER: &str = "***";
/// URL parsers treat a backslash as a slash.
const AUTHORITY_DELIMITERS: [char; 4] = ['/', '\\', '?', '#'];

pub(crate) enum Parsed<'a> {
    /// It has no credentials.
    Public,
    /// `scheme`, which includes its separator, and `location` are all that may be shown.
    Separable { scheme: &'a str, location: &'a str },
    /// Nothing after `scheme` may be shown.
    Ambiguous { scheme: &'a str },
}

fn is_scheme_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+-.".contains(character)
}

pub(crate) fn parse(text: &str) -> Parsed<'_> {
    let name_len = text.find(|c| !is_scheme_character(c)).unwrap_or(text.len());
    if name_len > 0 && text[name_len..].starts_with("://") {
        return parse_url(text, name_len + 3);
    }
    if has_bare_userinfo(text) {
        return Parsed::Ambiguous { scheme: "" };
    }
    // Normalizing a URL as a path leaves one slash, and joining it to a directory adds a prefix.
    let is_normalized = ["http:/", "https:/"].iter().any(|scheme| text.starts_with(scheme));
    match text.find("://") {
        _ if is_normalized => parse_url(text, name_len + 2),
        Some(index) => parse_url(text, index + 3),
        None => Parsed::Public,
    }
}

fn parse_url(text: &str, scheme_len: usize) -> Parsed<'_> {
    let (scheme, rest) = text.split_at(scheme_len);
    let first_segment = rest.split('/').next().unwrap_or(rest);
    // These have no credentials and no query: `@`, `?` and `#` are ordinary in their paths.
    if ["s3://", "gs://", "file://"].contains(&scheme) {
        let has_userinfo = first_segment.contains([':', '@']) && !has_drive_letter(rest);
        return if has_userinfo { Parsed::Ambiguous { scheme } } else { Parsed::Public };
    }
    let (authority, path) = rest.split_at(rest.find(AUTHORITY_DELIMITERS).unwrap_or(rest.len()));
    let host_start = authority.rfind('@').map_or(0, |index| index + 1);
    let host = &authority[host_start..];
    let after_ipv6 = host.strip_prefix('[').and_then(|host| host.split_once(']'));
    let port = after_ipv6.map_or(host, |(_, rest)| rest).split_once(':').map(|(_, port)| port);
    // An invalid port is the start of a password.
    if path.contains('@')
        || port.is_some_and(|port| !port.is_empty() && port.parse::<u16>().is_err())
    {
        return Parsed::Ambiguous { scheme };
    }
    let location = rest[host_start..].split(['?', '#']).next().unwrap_or_default();
    if location.len() == rest.len() {
        Parsed::Public
    } else {
        Parsed::Separable { scheme, location }
    }
}

/// Whether `text` has the form `user:password@host`, as an address with a mistyped scheme has.
fn has_bare_userinfo(text: &str) -> bool {
    // `{level:03}` is a field of an output template.
    let is_user = |name: &str| !name.contains(['/', '\\', '{']);
    text.split_once(':').is_some_and(|(name, rest)| is_user(name) && rest.contains('@'))
        && !has_drive_letter(text)
}

fn has_drive_letter(path: &str) -> bool {
    cfg!(windows) && matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..])
}

/// Whether the text before the port is an IP address, `localhost` or redacted, and so no user name.
fn has_host_literal(authority: &str) -> bool {
    let name = authority.split(':').next().unwrap_or_default();
    name.starts_with('[')
        || ["localhost", PLACEHOLDER].contains(&name)
        || name.parse::<Ipv4Addr>().is_ok()
}

/// A URL or path as it may be shown or stored: without a user, a password, a query or a fragment.
/// Of an ambiguous address only the scheme remains.
pub fn redact(location: &str) -> String {
    match parse(location) {
        Parsed::Public => location.to_owned(),
        Parsed::Separable { scheme, location } => format!("{scheme}{location}"),
        Parsed::Ambiguous { scheme } => format!("{scheme}{PLACEHOLDER}"),
    }
}

/// `message` with each URL in it redacted, for text that may quote a user's input.
///
/// A URL ends at whitespace, unless it may have credentials or a query: then it extends past the
/// last `@`, since a password may contain `?` and whitespace, and may start like a port.
pub fn redact_message(message: &str) -> String {
    let (mut output, mut rest) = (String::new(), message);
    let first_quote = message.find(['"', '\'', '`']);
    while let Some(separator) = rest.find("://") {
        let start = rest[..separator].trim_end_matches(is_scheme_character).len();
        let find_end = |from: usize| {
            let word = rest[from..].split(char::is_whitespace).next().unwrap_or_default();
            from + word.trim_end_matches(['"', '\'', '`', ':', ',', ';', '.', ')']).len()
        };
        let mut end = find_end(separator + 3);
        // The libraries write `URL: cause` and `URL, line N` for a URL that they have redacted. With
        // a host name, the first form is also that of `http://user:12: rest@host`.
        let is_unquoted =
            first_quote.is_none_or(|index| index > message.len() - rest.len() + start);
        let is_error_location = is_unquoted
            && (rest[end..].starts_with(", line ")
                || rest[end..].starts_with([':', ',']) && has_host_literal(&rest[separator + 3..]));
        let has_colon = rest[separator + 3..].split('/').next().is_some_and(|s| s.contains(':'));
        if has_colon && !is_error_location || !matches!(parse(&rest[start..end]), Parsed::Public) {
            end = rest.rfind('@').map_or(end, |index| find_end(index + 1).max(end));
        }
        output += &rest[..start];
        output += &redact(&rest[start..end]);
        rest = &rest[end..];
    }
    output + rest
}

/// Whether prose contains a URL with a user or a password. Unlike `check_address`, it accepts a
/// query, and an `@` in the path of a URL without a port.
pub fn contains_userinfo(text: &str) -> bool {
    text.match_indices("://").any(|(index, _)| {
        let rest = &text[index + 3..];
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        let authority = word.split(AUTHORITY_DELIMITERS).next().unwrap_or_default();
        // Digits before whitespace may be the start of a password.
        let is_port = |after_colon: &str| {
            let port = after_colon.trim_end_matches([':', ',', ';', '.', ')']);
            port.parse::<u16>().is_ok()
                && !word.ends_with(&format!(":{port}"))
                && (word != authority || has_host_literal(authority))
        };
        authority.contains('@')
            || authority.split_once(':').is_some_and(|(_, after_colon)| {
                if is_port(after_colon) { word } else { rest }.contains('@')
            })
    })
}
