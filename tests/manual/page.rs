//! Parses the blocks, inline code, links and anchors of a Markdown page.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::harness::project_path;

#[derive(Default)]
pub struct Page {
    /// The path relative to the project root.
    pub name: String,
    pub blocks: Vec<Block>,
    /// Inline code spans.
    pub code: Vec<Snippet>,
    pub links: Vec<Snippet>,
    /// The anchors of its headings.
    pub anchors: Vec<String>,
}

pub struct Snippet {
    pub line: usize,
    pub text: String,
}

/// A fenced block, or the commands of a `<!-- setup: ... -->`.
pub struct Block {
    pub line: usize,
    pub language: String,
    pub text: String,
    pub directive: Option<Directive>,
    /// The `text` block that immediately follows it.
    pub output: Option<String>,
}

/// The HTML comment that precedes a block.
#[derive(Clone, PartialEq)]
pub enum Directive {
    /// `<!-- not run: REASON -->`, or `<!-- not run below: REASON -->` anywhere above it
    NotRun,
    /// `<!-- file: NAME -->`
    File(String),
}

/// A script and its documented output.
pub struct Step {
    pub line: usize,
    pub script: String,
    pub output: Option<String>,
    /// Whether `output` is the complete output, rather than a suffix.
    pub is_complete: bool,
}

impl Page {
    /// The pages whose commands must work.
    pub fn read_manual() -> Vec<Page> {
        let readmes = ["README.md", "examples/README.md"].map(Page::read);
        readmes.into_iter().chain(Page::read_directory("docs")).collect()
    }

    pub fn read_directory(directory: &str) -> Vec<Page> {
        let names =
            fs::read_dir(project_path(directory)).unwrap().map(|file| file.unwrap().file_name());
        let mut names: Vec<_> =
            names.map(|name| format!("{directory}/{}", name.display())).collect();
        names.sort();
        names.iter().filter(|name| name.ends_with(".md")).map(|name| Page::read(name)).collect()
    }

    pub fn read(name: &str) -> Page {
        Page::parse(name, &fs::read_to_string(project_path(name)).unwrap())
    }

    pub fn parse(name: &str, source: &str) -> Page {
        let mut page = Page { name: name.to_owned(), ..Page::default() };
        // The text of the current heading or block, and the end offset of the last block.
        let (mut text, mut directive, mut block_end) = (String::new(), None, 0);
        let (mut language, mut page_directive) = (String::new(), None);
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let line = source[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Snippet { line, text: dest_url.into_string() });
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Start(Tag::Heading { .. } | Tag::HtmlBlock | Tag::Paragraph) => {
                    text.clear();
                    directive = None;
                }
                Event::Text(part) | Event::Html(part) => text += &part,
                Event::Code(code) => {
                    text += &code;
                    page.code.push(Snippet { line, text: code.into_string() });
                }
                Event::End(TagEnd::Heading(_)) => page.anchors.push(slugify(&text)),
                Event::End(TagEnd::HtmlBlock) => match parse_comment(&text) {
                    Some(("not run", reason)) if !reason.is_empty() => {
                        directive = Some(Directive::NotRun)
                    }
                    Some(("not run below", reason)) if !reason.is_empty() => {
                        page_directive = Some(Directive::NotRun)
                    }
                    Some(("file", name)) => directive = Some(Directive::File(name.to_owned())),
                    Some(("setup", script)) => {
                        let (language, text) = ("sh".to_owned(), script.to_owned());
                        page.blocks.push(Block {
                            line,
                            language,
                            text,
                            directive: None,
                            output: None,
                        });
                    }
                    _ => {}
                },
                Event::End(TagEnd::CodeBlock) => {
                    let (language, text) = (language.clone(), text.clone());
                    let is_output =
                        language == "text" && source[block_end..range.start].trim().is_empty();
                    match page.blocks.last_mut().filter(|_| is_output) {
                        Some(block) => block.output = Some(text),
                        None => page.blocks.push(Block {
                            line,
                            language,
                            text,
                            directive: directive.take().or(page_directive.clone()),
                            output: None,
                        }),
                    }
                    block_end = range.end;
                }
                _ => {}
            }
        }
        page
    }
}

impl Block {
    /// Converts the block to shell steps. Most languages have none.
    pub fn steps(&self) -> Vec<Step> {
        let quoted = |text| shlex::try_quote(text).unwrap();
        let script = match (self.language.as_str(), &self.directive) {
            (_, Some(Directive::File(name))) => {
                format!("printf %s {} > {}", quoted(&self.text), quoted(name))
            }
            ("sh" | "bash" | "shell", _) => self.text.clone(),
            ("sql", _) => format!("daybook sql -q {}", quoted(&self.text)),
            ("console", _) => return self.parse_session(),
            _ => return Vec::new(),
        };
        vec![Step { line: self.line, script, output: self.output.clone(), is_complete: false }]
    }

    /// Parses the commands after `$ `, each with any output below it.
    fn parse_session(&self) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for (text, line) in self.text.split_inclusive('\n').zip(self.line + 1..) {
            match (steps.last_mut(), text.strip_prefix("$ ")) {
                (Some(step), _) if is_incomplete(&step.script) => step.script += text,
                (_, Some(script)) => {
                    steps.push(Step {
                        line,
                        script: script.to_owned(),
                        output: None,
                        is_complete: true,
                    });
                }
                (Some(_), None) if text.trim().is_empty() => {}
                (Some(step), None) => step.output.get_or_insert_default().push_str(text),
                (None, None) => {
                    panic!("the session at line {} does not begin with `$ `", self.line)
                }
            }
        }
        steps
    }
}

/// Whether `command` ends in a backslash or inside quotes.
pub fn is_incomplete(command: &str) -> bool {
    shlex::split(command.trim_end()).is_none()
}

/// Splits `<!-- KEYWORD: TEXT -->` into its keyword and text.
fn parse_comment(html: &str) -> Option<(&str, &str)> {
    let (keyword, text) = html.trim().strip_circumfix("<!--", "-->")?.split_once(':')?;
    Some((keyword.trim(), text.trim()))
}

/// Converts a heading to its anchor, as GitHub does.
fn slugify(heading: &str) -> String {
    let is_kept = |character: &char| character.is_alphanumeric() || "-_".contains(*character);
    heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()
}
