//! Walks a tree of kustomizations. For each, it collects the resources, then runs the generators
//! and transformers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::documents::is_inline;
use super::field::Field;
use super::generate::Generator;
use super::kustomization::Kustomization;
use super::provenance::{self, ORIGIN, Origin};
use super::resource::Resource;
use super::resources::Resources;
use super::schema::Schema;
use super::session::{Session, SourceText};
use super::specs::Config;
use super::transform::{self, Stage};
use super::vars::Vars;
use super::{configs, parallel, tree};
use crate::error::{Error, Result};
use crate::location::shown;
use crate::yaml::{Dialect, Node};

const MAX_INCLUDE_DEPTH: usize = 64;
/// Limits includes, which grow exponentially when each base includes the next one twice.
const MAX_INCLUDES: usize = 30_000;

/// How many files are parsed in parallel. They count against the size limit only afterwards.
const FILES_AT_ONCE: usize = 8;
const SMALL_BYTES: usize = 32 << 10;

enum Opened {
    Folder(PathBuf),
    File(SourceText),
}

/// The result of a kustomization, as its parent receives it.
#[derive(Default)]
pub struct Accumulated {
    pub resources: Resources,
    pub config: Option<Arc<Config>>,
    pub vars: Vars,
}

/// A kustomization and the chain of parents that include it.
pub struct Level<'a> {
    pub session: &'a Session<'a>,
    pub kustomization: &'a Kustomization,
    pub origin: Origin,
    pub parent: Option<&'a Level<'a>>,
}

impl Level<'_> {
    /// Adds this kustomization to `all`, which holds the parent's objects for a component and is
    /// otherwise empty.
    pub fn gather(&self, all: &mut Accumulated) -> Result<()> {
        let (kustomization, session) = (self.kustomization, self.session);
        kustomization.check(session)?;
        Schema::choose(kustomization, session)?;
        if session.schema.borrow().is_custom() {
            all.resources
                .positions()
                .for_each(|position| all.resources.identify(position, session));
        }
        self.add_entries(&kustomization.joined("resources", "bases")?, all)?;
        all.config = Some(Config::add_own(all.config.take(), kustomization, session)?);
        self.generate(&mut all.resources)?;
        for entry in kustomization.get("components").items()? {
            self.add_component(entry, all)?;
        }
        let config = all.config.clone().unwrap_or_default();
        let mut stage = self.stage(&mut all.resources);
        transform::run_fields(
            &mut stage,
            kustomization,
            &config,
            &self.origin.join(kustomization.file_name),
        )?;
        for config in self.configs("transformers")? {
            configs::transform(&config, &mut stage)?;
            provenance::note_transformer(stage.resources, provenance::of_config(&config), session);
        }
        for config in self.configs("validators")? {
            let bodies = |stage: &Stage| {
                stage
                    .resources
                    .iter()
                    .map(|(_, one)| tree::to_json(&one.node))
                    .collect::<Result<Vec<_>>>()
            };
            let before = bodies(&stage)?;
            configs::transform(&config, &mut stage)?;
            if bodies(&stage)? != before {
                return Err(Error::new("a validator must not change any object")
                    .at(&config.at)
                    .hint("list it under `transformers`"));
            }
        }
        all.vars
            .declare(kustomization.get("vars"), &mut all.resources)
    }

    fn stage<'a>(&'a self, resources: &'a mut Resources) -> Stage<'a> {
        Stage {
            session: self.session,
            dir: &self.kustomization.dir,
            resources,
        }
    }

    fn generate(&self, resources: &mut Resources) -> Result<()> {
        let kustomization = self.kustomization;
        let mut stage = self.stage(resources);
        let origin = self.origin.join(kustomization.file_name);
        for (key, kind) in [
            ("configMapGenerator", "ConfigMap"),
            ("secretGenerator", "Secret"),
        ] {
            for settings in kustomization.get(key).items()? {
                let generator = Generator {
                    kind,
                    settings,
                    shared_options: Some(kustomization.get("generatorOptions")),
                    origin: origin.of_built_in(&format!("{kind}Generator")),
                };
                generator.run(&mut stage)?;
            }
        }
        self.configs("generators")?
            .iter()
            .try_for_each(|config| configs::generate(config, &mut stage))
    }

    /// Loads the configs listed under `generators` or `transformers`, inline ones first.
    fn configs(&self, key: &str) -> Result<Vec<Resource>> {
        let mut all = Accumulated::default();
        let mut paths = Vec::new();
        for entry in self.kustomization.get(key).items()? {
            let text = entry.text()?;
            if is_inline(&text) {
                let source = SourceText {
                    text,
                    start: entry.at.clone(),
                };
                let objects = source.objects(Dialect::Kustomize, self.session)?;
                self.add_objects(objects, self.kustomization.file_name, &mut all.resources)?;
            } else {
                paths.push(entry);
            }
        }
        self.add_entries(&paths, &mut all)?;
        Ok(all.resources.into_all().collect())
    }

    fn add_entries(&self, entries: &[Field], all: &mut Accumulated) -> Result<()> {
        for batch in entries.chunks(FILES_AT_ONCE) {
            let opened: Vec<_> = batch.iter().map(|entry| self.open(*entry)).collect();
            let sources = opened.iter().map(|one| match one {
                Ok(Opened::File(source)) => Some(source),
                _ => None,
            });
            let is_small = sources
                .clone()
                .flatten()
                .map(|source| source.text.len())
                .sum::<usize>()
                < SMALL_BYTES;
            let parsed = parallel::map(sources.collect(), is_small, |source| {
                source.map_or(Ok(Vec::new()), |source| source.parse(Dialect::Kustomize))
            });
            for ((entry, opened), documents) in batch.iter().zip(opened).zip(parsed) {
                match opened? {
                    Opened::Folder(path) => self.add_base(*entry, &path, all)?,
                    Opened::File(source) => documents
                        .and_then(|documents| source.objects_in(documents, self.session))
                        .and_then(|objects| {
                            self.add_objects(objects, &entry.text()?, &mut all.resources)
                        })
                        .map_err(|error| included(error, *entry))?,
                }
            }
        }
        Ok(())
    }

    fn open(&self, entry: Field) -> Result<Opened> {
        let (path, metadata) = self.locate(&entry.text()?, entry)?;
        if metadata.is_dir() {
            return Ok(Opened::Folder(path));
        }
        let file = self
            .session
            .read_located(&self.kustomization.dir, &path, &metadata);
        file.and_then(SourceText::decode)
            .map(Opened::File)
            .map_err(|error| included(error, entry))
    }

    fn add_base(&self, entry: Field, path: &Path, all: &mut Accumulated) -> Result<()> {
        let included = |error| included(error, entry);
        let mut base = Accumulated::default();
        self.enter(entry, path, false, &mut base)?;
        for resource in base.resources.into_all() {
            all.resources.push(resource).map_err(included)?;
        }
        if let Some(config) = base.config {
            all.config = Some(
                Config::merge(all.config.take(), &config).map_err(|error| error.at(entry.at))?,
            );
        }
        all.vars.absorb(base.vars).map_err(included)
    }

    fn add_component(&self, entry: Field, all: &mut Accumulated) -> Result<()> {
        let (path, metadata) = self.locate(&entry.text()?, entry)?;
        if !metadata.is_dir() {
            return Err(entry
                .error("a component must be a folder")
                .hint("list a file under `resources`"));
        }
        self.enter(entry, &path, true, all)?;
        all.config = all
            .config
            .as_ref()
            .map(|config| Config::merge(None, config))
            .transpose()?;
        Ok(())
    }

    fn add_objects(&self, objects: Vec<Node>, name: &str, resources: &mut Resources) -> Result<()> {
        let origin = self.origin.join(name).of_file();
        for node in objects {
            let mut resource = Resource::new(node, &self.session.schema.borrow());
            if self.session.is_tracing() {
                resource.record("declared", &resource.at.clone());
            }
            if let Some(origin) = &origin {
                provenance::annotate(&mut resource, ORIGIN, origin);
            }
            resources.push(resource)?;
        }
        Ok(())
    }

    fn locate(&self, name: &str, entry: Field) -> Result<(PathBuf, std::fs::Metadata)> {
        if name.is_empty() {
            return Err(entry.error("this entry is empty"));
        }
        if is_remote(name) && !self.kustomization.dir.join(name).is_file() {
            return Err(self.session.needs_binary(entry.at, "a remote base"));
        }
        self.session
            .locate(&self.kustomization.dir, name)
            .map_err(|error| error.at(entry.at))
    }

    fn enter(
        &self,
        entry: Field,
        dir: &Path,
        as_component: bool,
        all: &mut Accumulated,
    ) -> Result<()> {
        let name = entry.text()?;
        let chain = || std::iter::successors(Some(self), |level| level.parent);
        if Path::new(&name).is_absolute() {
            return Err(entry.error("the path to a folder must be relative"));
        }
        if let Some(inner) = chain()
            .map(|level| &level.kustomization.dir)
            .find(|inner| inner.starts_with(dir))
        {
            let (outer, shown_inner) = (shown(dir).display(), shown(inner).display());
            return Err(if inner == dir {
                entry.error(format!("a cycle: {outer} includes itself"))
            } else {
                entry
                    .error(format!(
                        "a cycle: {shown_inner} includes {outer}, a folder that holds it"
                    ))
                    .hint("move the base into a folder of its own")
            });
        }
        if chain().count() >= MAX_INCLUDE_DEPTH {
            return Err(entry.error(format!(
                "kustomizations nest more than {MAX_INCLUDE_DEPTH} deep"
            )));
        }
        self.session.includes.update(|count| count + 1);
        if self.session.includes.get() > MAX_INCLUDES {
            return Err(entry.error(format!(
                "kustomizations are included more than {MAX_INCLUDES} times"
            )));
        }
        let included = |error| included(error, entry);
        let kustomization = Kustomization::load(dir, self.session).map_err(included)?;
        if kustomization.is_component() != as_component {
            let (is, list) = if as_component {
                ("is not", "resources")
            } else {
                ("is", "components")
            };
            return Err(entry
                .error(format!("{name} {is} a Component"))
                .hint(format!("list it under `{list}`")));
        }
        let level = Level {
            session: self.session,
            kustomization: &kustomization,
            origin: self.origin.join(&name),
            parent: Some(self),
        };
        level.gather(all).map_err(included)
    }
}

fn included(error: Error, entry: Field) -> Error {
    match error.location() {
        Some(_) => error.note(format!("included from {}", entry.at)),
        None => error.at(entry.at),
    }
}

/// Whether the entry is a URL, or a git repository in one of its short forms.
pub fn is_remote(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_prefix("git::").unwrap_or(&name);
    let has_user = name.split_once('@').is_some_and(|(user, rest)| {
        user.starts_with(|c: char| c.is_ascii_alphabetic())
            && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && rest
                .split_once([':', '/'])
                .is_some_and(|(_, path)| path.contains('/') || path.contains(".git"))
    });
    has_user
        || [
            "http://",
            "https://",
            "ssh://",
            "file://",
            "github.com/",
            "github.com:",
        ]
        .iter()
        .any(|start| name.starts_with(start))
}
