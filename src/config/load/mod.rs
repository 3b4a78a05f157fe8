//! Follows `requires` from the first file to a list of modules in dependency order.

mod requires;
mod resolve;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use indexmap::IndexMap;

use super::document::Document;
use super::source::Source;
use super::{Module, Project, Selection, defaults, validate};
use crate::error::{Error, Result};
use crate::event::{Detail, Reporter};
use crate::location::{Location, absolute};

/// How long a chain of `requires` may be. Real ones are under ten.
const MAX_DEPTH: usize = 64;
/// How many config files a project may have.
const MAX_FILES: usize = 5000;

/// The project, and the local files that decide it: those read or looked for, even after a failure.
pub async fn load(selection: &Selection, reporter: &Reporter) -> (Result<Project>, Vec<PathBuf>) {
    let mut loader = Loader {
        selection,
        reporter,
        dir: absolute(&selection.dir),
        context: OnceLock::new(),
        tried: Vec::new(),
        files: IndexMap::new(),
        visits: HashMap::new(),
        chain: Vec::new(),
        modules: Vec::new(),
        problems: Vec::new(),
        allowed_contexts: Vec::new(),
    };
    let project = loader.project().await;
    if let Ok(project) = &project {
        reporter.detail(Detail::Project(Arc::new(project.summary())));
    }
    (project, loader.tried)
}

struct Loader<'a> {
    selection: &'a Selection,
    reporter: &'a Reporter,
    dir: PathBuf,
    context: OnceLock<Result<String>>,
    tried: Vec<PathBuf>,
    files: IndexMap<Source, Arc<[Document]>>,
    visits: HashMap<Key, Visit>,
    /// The modules whose requirements are being loaded, outermost first.
    chain: Vec<(Key, String)>,
    modules: Vec<Module>,
    /// Errors that do not keep the config from being printed.
    problems: Vec<Error>,
    allowed_contexts: Vec<super::model::Text>,
}

/// A module is visited once while `-m` is looked for, and again if it turns out to be wanted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    file: usize,
    document: usize,
    wanted: bool,
}

struct Visit {
    profiles: BTreeSet<String>,
    /// Its index in `modules`, once it is there.
    module: Option<usize>,
}

/// How a file was reached.
struct Request {
    source: Source,
    /// The folder that its relative paths start from.
    dir: PathBuf,
    remote: bool,
    profiles: Vec<String>,
    /// A wanted module requires it, so `-m` need not name it.
    wanted: bool,
    /// The location of the `requires` entry, which is unknown for the first file.
    at: Location,
}

impl Loader<'_> {
    async fn project(&mut self) -> Result<Project> {
        let selection = self.selection;
        let unwritten = selection.file.as_ref().zip(selection.text.clone());
        let source = match (&selection.flux, unwritten) {
            (Some(entry), _) => Source::for_flux(entry, &self.dir, &mut self.tried),
            (None, Some((file, text))) => Source::Implied(self.dir.join(file), text),
            (None, None) => Source::find(selection.file.as_deref(), &self.dir, &mut self.tried)?,
        };
        let request = Request {
            remote: matches!(source, Source::Url(_)),
            source,
            dir: self.dir.clone(),
            profiles: selection.profiles.clone(),
            wanted: selection.modules.is_empty(),
            at: Location::default(),
        };
        let (file, documents) = self.read(&request).await?;
        for document in 0..documents.len() {
            self.visit(&request, file, document).await?;
        }
        let all: Vec<_> = self
            .files
            .values()
            .flat_map(|documents| documents.iter())
            .collect();
        selection.check_names(&all)?;
        let ids = || {
            documents
                .iter()
                .filter_map(|document| document.written.metadata.project_id.as_ref())
        };
        self.problems
            .extend(validate::disagreement("metadata.projectId", ids()));
        self.problems.extend(validate::problems(&self.modules));
        let mut modules = std::mem::take(&mut self.modules);
        let copy_back = |module| super::copy_back::problem(module, &self.dir);
        self.problems.extend(modules.iter().filter_map(copy_back));
        if modules.is_empty() {
            return Err(Error::new(format!(
                "nothing requires the module `{}`",
                selection.modules.join("`, `")
            ))
            .hint("name its file with -f"));
        }
        let lone = modules.len() == 1;
        if selection.as_written {
            self.problems
                .drain(..)
                .for_each(|problem| self.reporter.warn(problem));
        } else if let Some(problem) = self.problems.drain(..).next() {
            return Err(problem);
        } else {
            modules
                .iter_mut()
                .for_each(|module| self.settle_pipeline(module, lone));
        }
        let reached: BTreeSet<_> = self
            .visits
            .keys()
            .map(|key| (key.file, key.document))
            .collect();
        // A profile's patch may have changed it.
        let own = modules
            .iter()
            .filter(|module| module.file == request.source.name());
        let id = own
            .filter_map(|module| module.config.metadata.project_id.as_ref())
            .chain(ids())
            .next()
            .cloned();
        Ok(Project {
            name: documents[0].name().map(str::to_owned),
            file: request.source.name(),
            dir: self.dir.clone(),
            id,
            allowed_contexts: std::mem::take(&mut self.allowed_contexts),
            partial: modules.len() < reached.len(),
            chosen_profiles: (selection.profiles.iter())
                .filter(|name| !name.starts_with('-'))
                .cloned()
                .collect(),
            modules,
        })
    }

    /// Switching tools must not deploy files that were never deployed before.
    fn settle_pipeline(&self, module: &mut Module, lone: bool) {
        defaults::imply_pipeline(&mut module.config, lone, module.native);
        let deploys = self.selection.mode.deploys();
        if deploys && defaults::drop_undeployed(&mut module.config) {
            let warning = Error::new(
                "these manifests are not deployed: their module has no `deploy.kubectl`",
            )
            .hint("add `deploy: {kubectl: {}}` to deploy them");
            self.reporter.warn(warning.at(module.place_of("manifests")));
        }
    }

    async fn read(&mut self, request: &Request) -> Result<(usize, Arc<[Document]>)> {
        if let Some((index, _, documents)) = self.files.get_full(&request.source.identity()) {
            return Ok((index, documents.clone()));
        }
        if self.files.len() == MAX_FILES {
            return Err(Error::new(format!(
                "the project has more than {MAX_FILES} config files"
            ))
            .at(&request.at));
        }
        let text = request
            .source
            .read()
            .await
            .map_err(|error| error.at(&request.at))?;
        let mut file = Location::of_file(request.source.name());
        if !matches!(request.source, Source::Implied(..)) {
            file = file.with_text(&text);
        }
        let documents: Arc<[Document]> = Document::parse_all(&text, &file)?.into();
        for warning in documents.iter().flat_map(|document| &document.warnings) {
            self.reporter.warn(warning.clone());
        }
        let (index, _) = self
            .files
            .insert_full(request.source.identity(), documents.clone());
        let names = self.files.values().flat_map(|documents| documents.iter());
        match validate::repeated(
            "module",
            names.filter_map(|document| document.written.metadata.name.as_ref()),
        ) {
            Some(error) => Err(error),
            None => Ok((index, documents)),
        }
    }

    /// Adds the module after those that it requires, if it is wanted, and gives its index.
    fn visit<'a>(
        &'a mut self,
        request: &'a Request,
        file: usize,
        document: usize,
    ) -> BoxFuture<'a, Result<Option<usize>>> {
        Box::pin(async move {
            let documents = self.files[file].clone();
            let named = self
                .selection
                .modules
                .iter()
                .any(|name| Some(&**name) == documents[document].name());
            let key = Key {
                file,
                document,
                wanted: request.wanted || named,
            };
            let mut module = self.resolve(request, &documents[document], key)?;
            let profiles = module
                .profiles
                .iter()
                .map(|name| name.to_string())
                .collect();
            if let Some(visit) = self.visits.get(&key) {
                return self
                    .revisit(key, visit, &profiles, &module)
                    .map_err(|error| error.at(&request.at).at(&module.tree.at));
            }
            if self.chain.len() == MAX_DEPTH {
                return Err(
                    Error::new(format!("`requires` nests more than {MAX_DEPTH} deep"))
                        .at(&request.at),
                );
            }
            self.visits.insert(
                key,
                Visit {
                    profiles,
                    module: None,
                },
            );
            self.chain.push((key, module.label()));
            for requirement in &module.config.requires {
                let next = self
                    .request(request, key, requirement, &module.profiles)
                    .await?;
                module
                    .requires
                    .extend(self.require(&next, key, requirement).await?);
            }
            self.chain.pop();
            if file == 0 {
                let allowed = &module.config.deploy.allowed_contexts;
                self.allowed_contexts.extend_from_slice(allowed);
            }
            if !key.wanted {
                return Ok(None);
            }
            let index = Some(self.modules.len());
            self.modules.push(module);
            self.visits
                .entry(key)
                .and_modify(|visit| visit.module = index);
            Ok(index)
        })
    }

    fn revisit(
        &self,
        key: Key,
        visit: &Visit,
        profiles: &BTreeSet<String>,
        module: &Module,
    ) -> Result<Option<usize>> {
        if !key.wanted {
            return Ok(None);
        }
        let label = module.label();
        if let Some(start) = self.chain.iter().position(|(open, _)| *open == key) {
            let cycle: Vec<_> = self.chain[start..]
                .iter()
                .map(|(_, label)| &**label)
                .chain([&*label])
                .collect();
            return Err(Error::new(format!(
                "the module `{label}` requires itself, in a cycle: {}",
                cycle.join(" -> ")
            ))
            .hint(
                "remove one of these `requires`, or move what they share to a module of its own",
            ));
        }
        if visit.profiles != *profiles {
            let list =
                |names: &BTreeSet<String>| names.iter().cloned().collect::<Vec<_>>().join(", ");
            let sets = format!("[{}] and [{}]", list(&visit.profiles), list(profiles));
            return Err(Error::new(format!(
                "the module `{label}` is reached with different profiles: {sets}"
            ))
            .hint("give it the same `activeProfiles` wherever it is required"));
        }
        Ok(visit.module)
    }
}
