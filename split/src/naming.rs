//! Output name templates. [`NameTemplate::format_name`] formats every output name: for writes,
//! up-to-date checks and dry runs.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::value::KeyValue;
use crate::{Error, Result};

/// The extensions that outputs inherit. Any other stays part of the stem.
const EXTENSIONS: [&str; 7] = [".grib", ".grb", ".grb2", ".grib2", ".gb", ".nc", ".cd"];

/// Specifies the output paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Destination {
    /// An output directory, under which the inputs' directory structure is reproduced.
    Directory(String),
    /// A template in which `{0}` is the input's stem, `{1}` its parent directory and so on upwards,
    /// and `{key}` is a GRIB key or a NetCDF dimension to split by.
    Template(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFormat {
    Grib,
    NetCdf,
}

/// The parsed template for the output names of one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NameTemplate(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Segment {
    Text(String),
    Field(String),
    /// The format-specific fields that apply when the template has no named field.
    DefaultFields,
}

impl NameTemplate {
    /// Builds the template for `input`. An output directory replaces its first `base_len` bytes.
    pub fn new(
        destination: &Destination,
        formatting: &str,
        input: &str,
        base_len: usize,
    ) -> Result<Self> {
        let (stem, extension) = split_extension(input);
        let mut name_template = Self(Vec::new());
        match destination {
            Destination::Template(template) => {
                name_template.parse_template(template, stem)?;
                if name_template.has_named_fields() {
                    return Ok(name_template);
                }
            }
            Destination::Directory(directory) => {
                name_template.push_text(directory.trim_end_matches('/'));
                for component in
                    stem[base_len..].split('/').filter(|component| is_normal_component(component))
                {
                    name_template.push_text(&format!("/{component}"));
                }
                name_template.push_text(if formatting.is_empty() { "_" } else { "" });
            }
        }
        name_template.parse_template(formatting, stem)?;
        if !name_template.has_named_fields() {
            name_template.0.push(Segment::DefaultFields);
        }
        name_template.push_text(extension);
        Ok(name_template)
    }

    /// Returns whether `template` has named fields, in which case nothing is appended to it.
    pub fn is_complete_name(template: &str) -> bool {
        let mut name_template = Self(Vec::new());
        name_template.parse_template(template, &"directory/".repeat(100)).is_ok()
            && name_template.has_named_fields()
    }

    /// Returns the keys or dimensions to split by.
    pub fn list_fields(&self, format: FileFormat) -> Vec<&str> {
        let mut fields = Vec::new();
        for segment in &self.0 {
            match segment {
                Segment::Text(_) => {}
                Segment::Field(field) => fields.push(field.as_str()),
                Segment::DefaultFields => fields.extend(get_default_fields(format)),
            }
        }
        fields
    }

    /// Formats an output name, calling `get_value` for each field.
    pub fn format_name(
        &self,
        format: FileFormat,
        mut get_value: impl FnMut(&str) -> Result<KeyValue>,
    ) -> Result<String> {
        let mut name = String::with_capacity(128);
        for segment in &self.0 {
            match segment {
                Segment::Text(text) => name.push_str(text),
                Segment::Field(field) => push_value(&mut name, field, &get_value(field)?.text)?,
                Segment::DefaultFields => {
                    for (i, field) in get_default_fields(format).iter().enumerate() {
                        name.push_str(if i > 0 { "_" } else { "" });
                        push_value(&mut name, field, &get_value(field)?.text)?;
                    }
                }
            }
        }
        Ok(name)
    }

    /// Returns the literal prefix of every output name.
    pub fn prefix(&self) -> &str {
        if let Some(Segment::Text(text)) = self.0.first() { text } else { "" }
    }

    /// Returns the literal suffix of every output name.
    pub fn suffix(&self) -> &str {
        if let Some(Segment::Text(text)) = self.0.last() { text } else { "" }
    }

    /// Prepends `text` to every output name.
    pub fn prepend(&mut self, text: &str) {
        match self.0.first_mut() {
            Some(Segment::Text(first)) => first.insert_str(0, text),
            _ => self.0.insert(0, Segment::Text(text.to_owned())),
        }
    }

    fn has_named_fields(&self) -> bool {
        self.0.iter().any(|segment| matches!(segment, Segment::Field(_)))
    }

    fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Segment::Text(last)) => last.push_str(text),
            _ => self.0.push(Segment::Text(text.to_owned())),
        }
    }

    /// Parses `template` and appends its segments, substituting numbered fields from `stem`.
    fn parse_template(&mut self, template: &str, stem: &str) -> Result<()> {
        let usage_error = |cause: String| Error::Usage(format!("in {template:?}: {cause}"));
        let mut rest = template;
        while let Some(brace) = rest.find(['{', '}']) {
            self.push_text(&rest[..brace]);
            rest = &rest[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                self.push_text(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let Some((field, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))
            else {
                return Err(usage_error(
                    "unmatched brace; use {{ or }} for a literal brace".into(),
                ));
            };
            if field.is_empty() || field.contains(['{', ':', '!', '/']) {
                return Err(usage_error(format!("{{{field}}} is not a plain number or name")));
            }
            match field.parse() {
                Err(_) => self.0.push(Segment::Field(field.to_owned())),
                Ok(depth) => {
                    let path = stem.split_once("://").map_or(stem, |(_, path)| path);
                    let component = path
                        .rsplit('/')
                        .filter(|component| is_normal_component(component))
                        .nth(depth);
                    let out_of_range =
                        || usage_error(format!("{stem} has no path component for {{{field}}}"));
                    self.push_text(component.ok_or_else(out_of_range)?);
                }
            }
            rest = after;
        }
        self.push_text(rest);
        Ok(())
    }
}

fn get_default_fields(format: FileFormat) -> &'static [&'static str] {
    match format {
        FileFormat::Grib => &["typeOfLevel", "shortName"],
        FileFormat::NetCdf => &["variable"],
    }
}

fn is_normal_component(component: &str) -> bool {
    !["", ".", ".."].contains(&component)
}

fn split_extension(path: &str) -> (&str, &str) {
    let extension =
        EXTENSIONS.into_iter().find(|extension| path.ends_with(extension)).unwrap_or_default();
    let stem = &path[..path.len() - extension.len()];
    if stem.is_empty() || stem.ends_with('/') { (path, "") } else { (stem, extension) }
}

/// Appends a `value` read from the input. Rejects path traversal, and percent-encodes separators
/// and control characters.
fn push_value(name: &mut String, key: &str, value: &str) -> Result<()> {
    let is_separator = |character| character == '/' || character == '\\';
    let is_only_dots = value.bytes().all(|byte| byte == b'.');
    if is_only_dots
        || value.starts_with(is_separator)
        || value.split(is_separator).any(|p| p == "..")
    {
        return Err(Error::UnsafeName { key: key.to_owned(), value: value.to_owned() });
    }
    for character in value.chars() {
        if is_separator(character) || character.is_control() {
            let _ = write!(name, "%{:02X}", u32::from(character));
        } else {
            name.push(character);
        }
    }
    Ok(())
}
