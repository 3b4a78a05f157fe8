//! Works out which files of the context a Dockerfile reads, and where they land in the image.
//!
//! Judging the file is left to the builder. Whatever is unclear here widens the answer, up to the
//! whole context: a needless rebuild costs seconds, and a missed input ships old code.

mod copies;
mod expand;
mod runtime;
mod stage;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

pub use copies::{Copies, Write};
pub use expand::{UNKNOWN, Variables};
pub use runtime::Runtime;
use stage::{Scope, Stage};
pub use syntax::is_keyword;
use syntax::{Instruction, Syntax, words};

use super::files::{Dialect, Pattern, clean};
use super::image_config::ImageConfig;

/// The builder sets these for each platform.
const PLATFORM_ARGUMENTS: [&str; 11] = [
    "BUILDPLATFORM",
    "BUILDOS",
    "BUILDOSVERSION",
    "BUILDARCH",
    "BUILDVARIANT",
    "TARGETPLATFORM",
    "TARGETOS",
    "TARGETOSVERSION",
    "TARGETARCH",
    "TARGETVARIANT",
    "TARGETSTAGE",
];

/// A path or pattern in the context. The empty one is the whole context.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CopySource {
    pub pattern: String,
    /// `**` in the pattern crosses folders.
    pub any_depth: bool,
    /// The source is somewhere in the folder that the pattern names.
    pub is_vague: bool,
    pub is_mount: bool,
    /// `None` unless the files land there just as they are.
    pub destination: Option<Destination>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Destination {
    pub path: String,
    pub is_folder: bool,
    /// The value of `--chown`, with variables expanded.
    pub owner: Option<String>,
    /// The value of `--chmod`, likewise.
    pub mode: Option<String>,
}

impl CopySource {
    /// A malformed pattern is left to the builder to refuse, and stands for the whole context.
    pub fn to_pattern(&self) -> Pattern {
        let dialect = if self.any_depth {
            Dialect::Ignore
        } else {
            Dialect::Copy
        };
        Pattern::new(&self.pattern, dialect).unwrap_or_else(|_| Pattern::literal(""))
    }

    /// All that the source may name. That matters for links, which count only where they are named.
    pub fn to_patterns(&self) -> impl Iterator<Item = Pattern> + use<> {
        let pattern = self.to_pattern();
        let contents = self.is_vague.then(|| pattern.contents());
        contents.into_iter().chain([pattern])
    }

    /// An input that is not known to be copied.
    pub fn whole_context() -> Self {
        Self {
            is_mount: true,
            ..Self::default()
        }
    }

    /// A path with an unknown part stands for the folder above that part. A backslash counts as
    /// unknown, since it separates folders in a build for Windows.
    fn at(path: &str) -> Self {
        let known = match path.split_once([UNKNOWN, '\\']) {
            Some((_, after)) if after.contains("..") => "",
            Some((before, _)) => before.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => path,
        };
        Self {
            pattern: clean(known),
            is_vague: known != path,
            ..Self::default()
        }
    }
}

/// What one build of a Dockerfile reads.
#[derive(Debug, Default)]
pub struct Reading {
    /// By the target and every stage that it needs.
    pub sources: Vec<CopySource>,
    /// Those that end up in the image itself, in order.
    pub in_image: Vec<CopySource>,
    pub copies: Copies,
    /// By `COPY` and `ADD` in any stage, needed or not.
    pub copied_anywhere: Vec<CopySource>,
    /// The images that the needed stages start from or copy from.
    pub images: BTreeSet<String>,
    /// A needed stage starts from, or copies from, something whose name is not known.
    pub has_unknown_base: bool,
}

/// The classic builder starts each stage without the `ARG`s of the stage that it comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Frontend {
    BuildKit,
    Classic,
}

pub struct Dockerfile(Syntax);

/// A stage as written.
struct Section<'a> {
    base: String,
    name: Option<String>,
    body: &'a [Instruction],
}

impl Dockerfile {
    pub fn parse(text: &str) -> Self {
        Self(syntax::parse(text))
    }

    pub fn declares(&self, argument: &str) -> bool {
        let declarations = self
            .0
            .instructions
            .iter()
            .filter(|instruction| instruction.keyword == "ARG");
        declarations
            .flat_map(|instruction| words(&instruction.rest, self.0.escape))
            .any(|word| word.split('=').next() == Some(argument))
    }

    /// What each `FROM` calls its stage.
    pub fn stage_names(&self) -> Vec<Option<String>> {
        let sections = self.sections(&self.scope(&Variables::new()));
        sections.into_iter().map(|section| section.name).collect()
    }

    /// The images that stages start from. Their configs can add inputs, with `ONBUILD` and `ENV`.
    pub fn bases(&self, arguments: &Variables) -> BTreeSet<String> {
        let sections = self.sections(&self.scope(arguments));
        let outside = sections
            .iter()
            .enumerate()
            .filter(|(index, section)| position(&sections[..*index], &section.base).is_none());
        outside
            .map(|(_, section)| section.base.clone())
            .filter(|base| is_image(base))
            .collect()
    }

    /// A base that is missing from `bases` could read anything.
    pub fn read(
        &self,
        arguments: &Variables,
        target: Option<&str>,
        bases: &HashMap<String, ImageConfig>,
        frontend: Frontend,
    ) -> Reading {
        let scope = self.scope(arguments);
        let sections = self.sections(&scope);
        let parents: Vec<_> = sections
            .iter()
            .enumerate()
            .map(|(index, section)| position(&sections[..index], &section.base))
            .collect();
        let mut stages: Vec<Stage> = Vec::new();
        for (section, parent) in sections.iter().zip(&parents) {
            let (mut stage, triggers) =
                begin(parent.map(|parent| &stages[parent]), &section.base, bases);
            if frontend == Frontend::Classic {
                stage.variables.clone_from(&stage.environment);
            }
            let triggers: Vec<_> = triggers
                .iter()
                .map(|line| Instruction::parse(line, scope.escape))
                .collect();
            triggers
                .iter()
                .chain(section.body)
                .for_each(|instruction| stage.follow(instruction, &scope));
            stages.push(stage);
        }
        let Some(target) = target.map_or(sections.len().checked_sub(1), |name| {
            position(&sections, name)
        }) else {
            return Reading {
                sources: vec![CopySource::default()],
                ..Reading::default()
            };
        };
        let (needed, mut images) = needed(target, &sections, &stages, &parents);
        let has_unknown_base = images.iter().any(|name| name.contains(UNKNOWN));
        images.retain(|name| is_image(name));
        let lineage = Vec::from_iter(std::iter::successors(Some(target), |it| parents[*it]));
        let lenders = lineage.iter().flat_map(|index| &stages[*index].borrows);
        let lenders = lenders.filter_map(|name| stage_named(&sections, name));
        let borrowed = lenders.flat_map(|it| self::needed(it, &sections, &stages, &parents).0);
        let copies = match self.0.is_understood && !has_unknown_base {
            true => Copies::of(&stages, &lineage, &Vec::from_iter(borrowed)),
            false => Copies::default(),
        };
        let sources_of = |indexes: BTreeSet<usize>| {
            indexes
                .into_iter()
                .flat_map(|index| stages[index].sources.clone())
        };
        Reading {
            sources: if self.0.is_understood {
                sources_of(needed).collect()
            } else {
                vec![CopySource::whole_context()]
            },
            copies,
            in_image: sources_of(lineage.into_iter().collect())
                .filter(|source| !source.is_mount)
                .collect(),
            copied_anywhere: sources_of((0..stages.len()).collect())
                .filter(|source| !source.is_mount)
                .collect(),
            images,
            has_unknown_base,
        }
    }

    fn scope<'a>(&self, given: &'a Variables) -> Scope<'a> {
        let value = |name| given.get(name).cloned().unwrap_or(UNKNOWN.to_string());
        let global = PLATFORM_ARGUMENTS
            .map(|name| (name.to_owned(), value(name)))
            .into();
        let mut scope = Scope {
            escape: self.0.escape,
            given,
            global,
        };
        for instruction in self
            .0
            .instructions
            .iter()
            .take_while(|instruction| instruction.keyword == "ARG")
        {
            for word in words(&instruction.rest, scope.escape) {
                let argument = scope.argument(word, &scope.global);
                scope.global.extend(argument);
            }
        }
        scope
    }

    fn sections(&self, scope: &Scope) -> Vec<Section<'_>> {
        let chunks = self
            .0
            .instructions
            .chunk_by(|_, next| next.keyword != "FROM");
        let stages = chunks
            .filter_map(<[_]>::split_first)
            .filter(|(first, _)| first.keyword == "FROM");
        let section = stages.map(|(from, body)| {
            let mut words = from.rest.split_whitespace();
            let base = scope.expand(words.next().unwrap_or_default(), &scope.global);
            Section {
                base,
                name: words.nth(1).map(str::to_owned),
                body,
            }
        });
        section.collect()
    }
}

/// A stage as its base leaves it, and the `ONBUILD` lines that it must run first.
fn begin(
    parent: Option<&Stage>,
    base: &str,
    bases: &HashMap<String, ImageConfig>,
) -> (Stage, Vec<String>) {
    let mut stage = Stage::default();
    let triggers = if let Some(parent) = parent {
        (stage.variables, stage.environment) =
            (parent.variables.clone(), parent.environment.clone());
        stage.workdir.clone_from(&parent.workdir);
        parent.triggers.clone()
    } else if let Some(config) = bases.get(base) {
        let pairs = config.env.iter().filter_map(|entry| entry.split_once('='));
        stage.environment = pairs
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        stage.variables.clone_from(&stage.environment);
        stage.workdir.clone_from(&config.working_dir);
        config.on_build.clone()
    } else {
        if base != "scratch" {
            stage.sources.push(CopySource::whole_context());
            stage.workdir = UNKNOWN.to_string();
        }
        Vec::new()
    };
    (stage, triggers)
}

/// The stages that `target` is made from, and the names that are no stage's.
fn needed(
    target: usize,
    sections: &[Section],
    stages: &[Stage],
    parents: &[Option<usize>],
) -> (BTreeSet<usize>, BTreeSet<String>) {
    let (mut needed, mut images, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![target]);
    while let Some(index) = pending.pop() {
        if !needed.insert(index) {
            continue;
        }
        let borrowed = stages[index]
            .borrows
            .iter()
            .map(|name| (name, stage_named(sections, name)));
        for (name, stage) in borrowed.chain([(&sections[index].base, parents[index])]) {
            if name.contains(UNKNOWN) {
                pending.extend(0..index);
            }
            match stage {
                Some(stage) => pending.push(stage),
                None => drop(images.insert(name.clone())),
            }
        }
    }
    (needed, images)
}

/// The stage that a `from` means, by its number or its name.
fn stage_named(sections: &[Section], name: &str) -> Option<usize> {
    let numbered = name.parse().ok().filter(|it| *it < sections.len());
    numbered.or_else(|| position(sections, name))
}

fn position(sections: &[Section], name: &str) -> Option<usize> {
    sections.iter().rposition(|section| {
        section
            .name
            .as_ref()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    })
}

fn is_image(name: &str) -> bool {
    !(name.is_empty() || name == "scratch" || name.contains(UNKNOWN))
}
