//! A Markdown file, reduced to the parts that the tests check.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

#[derive(Default)]
pub struct Page {
    /// The path from the top of the repository.
    pub name: String,
    pub path: PathBuf,
    /// Where its links and images lead, as written.
    pub links: Vec<String>,
    pub anchors: BTreeSet<String>,
    /// The code spans in its headings.
    pub heading_codes: BTreeSet<String>,
    /// The code spans everywhere else.
    pub spans: Vec<String>,
    pub blocks: Vec<Block>,
}

/// A fenced block of code.
pub struct Block {
    pub language: String,
    pub text: String,
}

impl Page {
    /// The pages at the top of the repository, in `docs` and in `examples`.
    pub fn all() -> Vec<Self> {
        let folders = [("", 1), ("docs", usize::MAX), ("examples", usize::MAX)];
        let mut pages = Vec::new();
        for (folder, depth) in folders {
            for entry in WalkDir::new(repository().join(folder)).max_depth(depth) {
                let path = entry.unwrap().into_path();
                if path.extension().is_some_and(|extension| extension == "md") {
                    let name = path.strip_prefix(repository()).unwrap();
                    pages.push(Self::read(name.to_str().unwrap()));
                }
            }
        }
        pages
    }

    pub fn read(name: &str) -> Self {
        let path = fs_err::canonicalize(repository().join(name)).unwrap();
        let text = fs_err::read_to_string(&path).unwrap();
        let html_link = Regex::new(r#"(?:src|href)="([^"]+)""#).unwrap();
        let mut page = Self {
            name: name.to_owned(),
            path,
            ..Self::default()
        };
        // The text of the heading or block that is open.
        let mut open: Option<String> = None;
        let mut language = String::new();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    let links = html_link.captures_iter(&html);
                    page.links.extend(links.map(|link| link[1].to_owned()));
                }
                Event::Start(Tag::Heading { .. }) => open = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&open.take().unwrap()),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    language = info.to_string();
                    open = Some(String::new());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.extend(open.take().map(|text| {
                    let language = language.clone();
                    Block { language, text }
                })),
                Event::Text(text) => {
                    if let Some(open) = &mut open {
                        open.push_str(&text);
                    }
                }
                Event::Code(code) => match &mut open {
                    Some(heading) => {
                        heading.push_str(&code);
                        page.heading_codes.insert(code.to_string());
                    }
                    None => page.spans.push(code.to_string()),
                },
                _ => {}
            }
        }
        page
    }

    /// The file or folder that a relative link leads to, if it exists.
    pub fn target_of(&self, link: &str) -> Option<PathBuf> {
        match link.split('#').next().unwrap() {
            "" => Some(self.path.clone()),
            file => self.path.parent()?.join(file).canonicalize().ok(),
        }
    }

    /// Names the heading as GitHub does, which numbers those that repeat.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let numbered = (1..).map(|number| format!("{name}-{number}"));
        let mut names = std::iter::once(name.clone()).chain(numbered);
        let free = names.find(|name| !self.anchors.contains(name));
        self.anchors.extend(free);
    }
}
