//! Glob patterns with Apache Beam's semantics, and their expansion to files.
//!
//! `globset` lacks them: its `**` crosses directories only as a whole path component, so `a/**.nc`
//! does not, and it cannot tell whether a directory may contain a match.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use daybook_net::Address;

use crate::storage::{self, SplitStorage};
use crate::{Error, Result};

/// A pattern that a whole path must match.
pub(crate) struct GlobPattern {
    text: String,
    tokens: Vec<Token>,
}

#[derive(PartialEq)]
enum Token {
    Literal(char),
    /// `?`, which also matches a slash.
    AnyCharacter,
    Class {
        is_negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    /// `*`
    Star,
    /// `**`
    DoubleStar,
}

impl GlobPattern {
    pub fn new(text: &str) -> Self {
        let text = if text.ends_with('/') { format!("{text}*") } else { text.to_owned() };
        let characters: Vec<char> = text.chars().collect();
        let (mut rest, mut tokens) = (&characters[..], Vec::new());
        while let Some(&first) = rest.first() {
            let (token, len) = match rest {
                ['*', '*', ..] => (Token::DoubleStar, 2),
                ['*', ..] => (Token::Star, 1),
                ['?', ..] => (Token::AnyCharacter, 1),
                _ => parse_class(rest).unwrap_or((Token::Literal(first), 1)),
            };
            tokens.push(token);
            rest = &rest[len..];
        }
        Self { text, tokens }
    }

    /// Returns the literal directory prefix with its trailing slash, or `""` if there is none.
    pub fn base_directory(&self) -> &str {
        let literal = self.text.split(['*', '?', '[']).next().unwrap_or_default();
        &literal[..literal.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// Returns the length of the path prefix that an output directory replaces: the parent of
    /// [`Self::base_directory`].
    pub fn base_len(&self) -> usize {
        self.base_directory().trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1)
    }

    /// Returns the matching files, sorted. As in Beam, an empty result is an error only if the
    /// pattern has no `*`.
    pub fn find_files(&self, storage: &SplitStorage) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        if self.tokens.iter().all(|token| matches!(token, Token::Literal(_))) {
            paths.extend(storage.stat(&self.text)?.map(|_| self.text.clone()));
        } else if let Some(address) = Address::parse(self.base_directory()) {
            self.list_bucket(storage, &address, &mut paths)?;
        } else if Address::parse(&self.text).is_some() {
            return Err(Error::Usage("a bucket name cannot contain a wildcard".into()));
        } else {
            self.walk_directory(self.base_directory(), &mut paths)?;
        }
        if paths.is_empty() && !self.text.contains('*') {
            return Err(Error::NoMatch(self.text.clone()));
        }
        paths.sort();
        Ok(paths)
    }

    fn list_bucket(
        &self,
        storage: &SplitStorage,
        directory: &Address,
        paths: &mut Vec<String>,
    ) -> Result<()> {
        let bucket = storage.get_bucket(directory)?;
        let objects = if self.tokens.contains(&Token::DoubleStar) {
            bucket.list(&directory.key)?
        } else {
            let listing = bucket.list_children(&directory.key)?;
            for key in listing.directories.into_iter().filter(|key| key.len() > directory.key.len())
            {
                let subdirectory = Address { key: format!("{key}/"), ..directory.clone() };
                if self.may_match_below(&subdirectory.to_string()) {
                    self.list_bucket(storage, &subdirectory, paths)?;
                }
            }
            listing.objects
        };
        // Cloud consoles create empty objects as directory markers.
        let urls =
            objects.iter().filter(|object| object.len > 0).map(|object| bucket.url(&object.key));
        paths.extend(urls.filter(|url| self.matches(url)));
        Ok(())
    }

    fn walk_directory(&self, directory: &str, paths: &mut Vec<String>) -> Result<()> {
        let directory_path = if directory.is_empty() { "." } else { directory };
        for entry in fs::read_dir(directory_path).map_err(Error::with_path(directory_path))? {
            let entry = entry.map_err(Error::with_path(directory_path))?;
            let name = entry.file_name();
            let path = format!("{directory}{}", name.display());
            // `file_type` does not follow symlinks, so symlinked directories are not traversed.
            if entry.file_type().map_err(Error::with_path(&path))?.is_dir() {
                let subdirectory = format!("{path}/");
                if self.may_match_below(&subdirectory) {
                    self.walk_directory(&subdirectory, paths)?;
                }
            } else if self.matches(&path)
                && !Path::new(&path).is_dir()
                && !storage::is_temp_file(&name)
            {
                paths.push(path);
            }
        }
        Ok(())
    }

    fn matches(&self, path: &str) -> bool {
        self.compute_nfa_states(path)[self.tokens.len()]
    }

    fn may_match_below(&self, directory: &str) -> bool {
        self.compute_nfa_states(directory)[..self.tokens.len()].contains(&true)
    }

    /// Returns, for each token index, whether it is reachable after consuming `path`. Simulates an
    /// NFA, so there is no backtracking.
    fn compute_nfa_states(&self, path: &str) -> Vec<bool> {
        let add_empty_transitions = |states: &mut [bool]| {
            for (i, token) in self.tokens.iter().enumerate() {
                states[i + 1] |= states[i] && matches!(token, Token::Star | Token::DoubleStar);
            }
        };
        let mut states = vec![false; self.tokens.len() + 1];
        states[0] = true;
        add_empty_transitions(&mut states);
        for character in path.chars() {
            for (i, token) in self.tokens.iter().enumerate().rev() {
                let (stays, advances) = match token {
                    Token::Literal(literal) => (false, character == *literal),
                    Token::AnyCharacter => (false, true),
                    Token::Class { is_negated, ranges } => (
                        false,
                        ranges.iter().any(|range| range.contains(&character)) != *is_negated,
                    ),
                    Token::Star => (!['/', '\\'].contains(&character), false),
                    Token::DoubleStar => (true, false),
                };
                if i + 1 == self.tokens.len() {
                    states[i + 1] = false;
                }
                states[i + 1] |= states[i] && advances;
                states[i] &= stays;
            }
            add_empty_transitions(&mut states);
        }
        states
    }
}

/// Parses the character class at the start of `text`, and returns it with its length. A leading `]`
/// is a member.
fn parse_class(text: &[char]) -> Option<(Token, usize)> {
    let (is_negated, start) = match text {
        ['[', '!', ..] => (true, 2),
        ['[', ..] => (false, 1),
        _ => return None,
    };
    let end = start + 1 + text.get(start + 1..)?.iter().position(|&c| c == ']')?;
    let (mut members, mut ranges) = (&text[start..end], Vec::new());
    while let Some(&first) = members.first() {
        let (last, len) = if let [_, '-', last, ..] = members { (*last, 3) } else { (first, 1) };
        ranges.push(first..=last);
        members = &members[len..];
    }
    Some((Token::Class { is_negated, ranges }, end + 1))
}
