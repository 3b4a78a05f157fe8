//! What a Dockerfile says about running its image. Base images are not looked into.

use super::stage::{Scope, Stage};
use super::syntax::{Instruction, words};
use super::{CopySource, Dockerfile, UNKNOWN, Variables, Write, position};
use crate::build::files::clean;

#[derive(Debug, Default)]
pub struct Runtime {
    /// The image that the stage and its ancestors start from.
    pub base: String,
    /// The words of `EXPOSE`, such as `53/udp`.
    pub exposed: Vec<String>,
    pub volumes: Vec<String>,
    pub healthcheck: Option<Healthcheck>,
    pub user: Option<String>,
    pub workdir: String,
    copies: Vec<CopySource>,
    /// Where `COPY` and `ADD` write.
    written: Vec<String>,
}

#[derive(Debug)]
pub struct Healthcheck {
    /// Such as `interval` and `5s`.
    pub flags: Vec<(String, String)>,
    /// Empty for `NONE`.
    pub command: Vec<String>,
}

impl Dockerfile {
    /// `None` if there is no such stage.
    pub fn runtime(&self, arguments: &Variables, target: Option<&str>) -> Option<Runtime> {
        let scope = self.scope(arguments);
        let sections = self.sections(&scope);
        let last = match target {
            Some(name) => position(&sections, name)?,
            None => sections.len().checked_sub(1)?,
        };
        let parent = |index: &usize| position(&sections[..*index], &sections[*index].base);
        let mut lineage = Vec::from_iter(std::iter::successors(Some(last), parent));
        lineage.reverse();
        let mut runtime = Runtime {
            base: sections[lineage[0]].base.clone(),
            ..Runtime::default()
        };
        let mut stage = Stage::default();
        let mut shell = vec!["/bin/sh".to_owned(), "-c".to_owned()];
        for instruction in lineage.iter().flat_map(|index| sections[*index].body) {
            stage.follow(instruction, &scope);
            let expand = |word: &str| scope.expand(word, &stage.variables);
            match instruction.keyword.as_str() {
                "EXPOSE" => {
                    for ports in words(&instruction.rest, scope.escape).map(expand) {
                        (runtime.exposed).extend(ports.split_whitespace().map(str::to_owned));
                    }
                }
                "VOLUME" => {
                    (runtime.volumes).extend(instruction.paths().iter().map(|it| expand(it)))
                }
                "USER" => runtime.user = Some(expand(&instruction.rest)),
                "SHELL" => shell = instruction.paths(),
                "HEALTHCHECK" => {
                    runtime.healthcheck = Some(healthcheck(instruction, &shell, &scope))
                }
                _ => {}
            }
        }
        runtime.user.take_if(|user| user.contains(UNKNOWN));
        runtime.volumes.retain(|path| !path.contains(UNKNOWN));
        runtime.written = written(&stage);
        runtime.workdir = stage.workdir;
        runtime.copies = stage.sources;
        Some(runtime)
    }
}

fn healthcheck(instruction: &Instruction, shell: &[String], scope: &Scope) -> Healthcheck {
    let inner = Instruction::parse(&instruction.rest, scope.escape);
    let command = match inner.keyword.as_str() {
        "CMD" => serde_json::from_str(&inner.rest)
            .unwrap_or_else(|_| [shell, std::slice::from_ref(&inner.rest)].concat()),
        _ => Vec::new(),
    };
    Healthcheck {
        flags: instruction.flags.clone(),
        command,
    }
}

fn written(stage: &Stage) -> Vec<String> {
    let paths = stage.writes.iter().filter_map(|write| match write {
        Write::Copy(index) => Some(stage.sources[*index].destination.as_ref()?.path.clone()),
        Write::Below(path) => Some(path.clone()),
        Write::Run => None,
    });
    paths.collect()
}

impl Runtime {
    /// Whether the context's file or folder `name` is copied to `target` as it is.
    pub fn copies_to(&self, name: &str, is_file: bool, target: &str) -> bool {
        let landing = |source: &CopySource| {
            let destination = source.destination.as_ref()?;
            let matched = source.to_pattern().covering(name)?;
            let rest = match matched == name && is_file && destination.is_folder {
                true => name.rsplit('/').next()?,
                false => &name[matched.len()..],
            };
            Some(clean(&format!("{}/{rest}", destination.path)))
        };
        let mut landings = self.copies.iter().filter_map(landing);
        landings.any(|path| path == clean(target))
    }

    /// Whether the context's `name` is copied anywhere, unless an ignore file leaves it out.
    pub fn copies(&self, name: &str) -> bool {
        let mut copies = self.copies.iter().filter(|source| !source.is_mount);
        copies.any(|source| source.to_pattern().covers(name))
    }

    /// Whether something is copied to this folder of the image, or below it.
    pub fn fills(&self, folder: &str) -> bool {
        let mut written = self.written.iter().map(std::path::Path::new);
        written.any(|path| path.starts_with(folder))
    }
}
