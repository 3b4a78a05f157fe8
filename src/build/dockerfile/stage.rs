//! Follows one stage's instructions to learn what it takes from the context and from other stages.

use std::path::Path;

use super::expand::{UNKNOWN, Variables, expand};
use super::syntax::{Instruction, words};
use super::{CopySource, Destination, Write};
use crate::build::files::clean;

/// What stays the same through the whole file.
pub struct Scope<'a> {
    pub escape: char,
    /// The build arguments.
    pub given: &'a Variables,
    /// The `ARG`s above the first `FROM`.
    pub global: Variables,
}

impl Scope<'_> {
    pub fn expand(&self, word: &str, variables: &Variables) -> String {
        expand(word, variables, self.escape)
    }

    /// The name and value, if it has one, of one word of an `ARG`.
    pub fn argument(&self, word: &str, variables: &Variables) -> Option<(String, String)> {
        let (name, default) = word
            .split_once('=')
            .map_or((word, None), |(name, default)| (name, Some(default)));
        let value = (self.given.get(name).cloned())
            .or_else(|| default.map(|default| self.expand(default, variables)))
            .or_else(|| self.global.get(name).cloned());
        Some((name.to_owned(), value?))
    }
}

#[derive(Default)]
pub struct Stage {
    pub variables: Variables,
    /// The variables that `ENV` set.
    pub environment: Variables,
    pub workdir: String,
    pub sources: Vec<CopySource>,
    /// In order. A copy has the index of its source.
    pub writes: Vec<Write<usize>>,
    /// The stages and images that it names with `from`.
    pub borrows: Vec<String>,
    pub triggers: Vec<String>,
}

impl Stage {
    pub fn follow(&mut self, instruction: &Instruction, scope: &Scope) {
        match instruction.keyword.as_str() {
            "ARG" => self.declare(&instruction.rest, scope),
            "ENV" => self.set(&instruction.rest, scope),
            "WORKDIR" => {
                self.workdir = self.resolve(&scope.expand(&instruction.rest, &self.variables))
            }
            "COPY" | "ADD" => {
                let first = self.sources.len();
                self.copy(instruction, scope);
                self.note_writes(instruction, first, scope);
            }
            "RUN" => {
                for mount in instruction.flag_values("mount") {
                    self.mount(mount, scope);
                }
                self.writes.push(Write::Run);
            }
            "ONBUILD" => self.triggers.push(instruction.rest.clone()),
            _ => {}
        }
    }

    fn declare(&mut self, text: &str, scope: &Scope) {
        let before = self.variables.clone();
        for word in words(text, scope.escape) {
            if let Some((name, value)) = scope.argument(word, &self.variables) {
                // Builders disagree on whether an `ARG` overrides an earlier `ENV`, and on whether
                // it sees the others on its line.
                let disputed = self.environment.get(&name).is_some_and(|set| *set != value)
                    || scope
                        .argument(word, &before)
                        .is_none_or(|(_, it)| it != value);
                self.variables
                    .insert(name, if disputed { UNKNOWN.to_string() } else { value });
            }
        }
    }

    fn set(&mut self, text: &str, scope: &Scope) {
        let pairs: Vec<_> = match text.split_once(char::is_whitespace) {
            Some((name, value)) if !name.contains('=') => vec![(name, value.trim())],
            _ => words(text, scope.escape)
                .filter_map(|word| word.split_once('='))
                .collect(),
        };
        let expanded = |word| scope.expand(word, &self.variables);
        let pairs: Vec<_> = pairs
            .into_iter()
            .map(|(name, value)| (expanded(name), expanded(value)))
            .collect();
        self.environment.extend(pairs.clone());
        self.variables.extend(pairs);
    }

    fn copy(&mut self, instruction: &Instruction, scope: &Scope) {
        if let Some(from) = instruction.flag_values("from").find(|it| !it.is_empty()) {
            return self.borrows.push(scope.expand(from, &self.variables));
        }
        let paths = instruction.paths();
        let Some((destination, sources)) = paths.split_last() else {
            return;
        };
        let destination = scope.expand(destination, &self.variables);
        let is_folder = matches!(destination.rsplit('/').next(), Some("" | "." | ".."));
        let path = self.resolve(&destination);
        let is_folder =
            is_folder || sources.len() > 1 || Path::new(&self.workdir).starts_with(&path);
        let has = |flag| instruction.flag_values(flag).next().is_some();
        let [owner, mode] = ["chown", "chmod"].map(|flag| {
            let value = instruction.flag_values(flag).last()?;
            Some(scope.expand(value, &self.variables)).filter(|value| !value.is_empty())
        });
        let mut values = owner.iter().chain(&mode).chain([&path]);
        let is_plain = !(has("parents") || has("exclude") || values.any(|it| it.contains(UNKNOWN)));
        for written in sources.iter().filter(|written| !written.starts_with("<<")) {
            let source = scope.expand(written, &self.variables);
            let is_add = instruction.keyword == "ADD";
            if is_add && (source.contains("://") || source.starts_with("git@")) {
                continue;
            }
            let stays_as_it_is =
                is_plain && !source.contains(UNKNOWN) && !(is_add && is_archive(&source));
            self.sources.push(CopySource {
                any_depth: has("parents"),
                destination: stays_as_it_is.then(|| Destination {
                    path: path.clone(),
                    is_folder,
                    owner: owner.clone(),
                    mode: mode.clone(),
                }),
                ..CopySource::at(&source)
            });
        }
    }

    /// The instruction has added the sources from `first` on.
    fn note_writes(&mut self, instruction: &Instruction, first: usize, scope: &Scope) {
        let mut paths = instruction.paths();
        let destination = scope.expand(&paths.pop().unwrap_or_default(), &self.variables);
        let added = &self.sources[first..];
        if added.len() == paths.len() && added.iter().all(|it| it.destination.is_some()) {
            (self.writes).extend((first..self.sources.len()).map(Write::Copy));
        } else {
            self.writes.push(Write::below(self.resolve(&destination)));
        }
    }

    fn mount(&mut self, mount: &str, scope: &Scope) {
        // The value is a line of CSV, where quotes would hide commas.
        if mount.contains('"') {
            self.borrows.push(UNKNOWN.to_string());
            return self.sources.push(CopySource::whole_context());
        }
        let field = |names: &[&str]| {
            let mut fields = mount.split(',').filter_map(|field| field.split_once('='));
            fields
                .rfind(|(name, _)| names.contains(&name.to_ascii_lowercase().as_str()))
                .map(|(_, value)| scope.expand(value, &self.variables))
        };
        if let Some(from) = field(&["from"]).filter(|from| !from.is_empty()) {
            self.borrows.push(from);
        } else if field(&["type"])
            .is_none_or(|kind| kind.eq_ignore_ascii_case("bind") || kind.contains(UNKNOWN))
        {
            self.sources.push(CopySource {
                is_mount: true,
                ..CopySource::at(&field(&["source", "src"]).unwrap_or_default())
            });
        }
    }

    fn resolve(&self, path: &str) -> String {
        let start = if path.starts_with('/') {
            ""
        } else {
            &self.workdir
        };
        format!("/{}", clean(&format!("{start}/{path}")))
    }
}

/// `ADD` unpacks these.
fn is_archive(path: &str) -> bool {
    [
        ".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst",
    ]
    .iter()
    .any(|ending| path.ends_with(ending))
}
