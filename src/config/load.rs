//! Follows `requires` from the first file to a list of modules in dependency order.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use indexmap::IndexMap;

use super::document::Document;
use super::model::{Config, Located, Requirement, Text};
use super::profiles::{self, Situation};
use super::source::Source;
use super::version::Version;
use super::{Module, Project, Selection, de, defaults, rules, validate};
use crate::error::{Error, Result};
use crate::location::{Location, absolute};
use crate::report::Reporter;
use crate::yaml::Node;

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
    };
    (loader.project().await, loader.tried)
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
    /// Faults that do not keep the config from being printed.
    problems: Vec<Error>,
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
    /// What its paths start from.
    dir: PathBuf,
    remote: bool,
    profiles: Vec<String>,
    /// A wanted module requires it, so `-m` need not name it.
    wanted: bool,
    /// The entry of `requires`; unknown for the first file.
    at: Location,
}

impl Loader<'_> {
    async fn project(&mut self) -> Result<Project> {
        let selection = self.selection;
        let source = match &selection.flux {
            Some(entry) => Source::for_flux(entry, &self.dir, &mut self.tried),
            None => Source::find(selection.file.as_deref(), &self.dir, &mut self.tried)?,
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
            partial: modules.len() < reached.len(),
            modules,
        })
    }

    /// Switching tools must not deploy files that were never deployed before.
    fn settle_pipeline(&self, module: &mut Module, lone: bool) {
        defaults::imply_pipeline(&mut module.config, lone, module.native);
        let deploys = ["run", "dev", "deploy"].contains(&&*self.selection.command);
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
        let documents: Arc<[Document]> =
            Document::parse_all(&text, &Location::of_file(request.source.name()))?.into();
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

    /// The module with its profiles applied and its defaults filled in.
    fn resolve(&mut self, request: &Request, document: &Document, key: Key) -> Result<Module> {
        let selection = self.selection;
        let context = || self.context.get_or_init(|| selection.context()).clone();
        let all = &document.written.profiles;
        let candidates = if selection.no_auto_activation {
            &[]
        } else {
            &all[..]
        };
        let automatic = profiles::activated(
            candidates,
            &Situation {
                command: &selection.command,
                context: &context,
            },
        )?;
        let on = profiles::choose(
            all,
            automatic.iter().map(|(profile, _)| *profile).collect(),
            &request.profiles,
        );
        let tree = profiles::apply(document, &on)?;
        let problems = RefCell::new(Vec::new());
        let section = |name: &str, node: &Node| {
            problems.borrow_mut().extend(rules::problem(name, node));
            rules::check_version(name, node, document.version)
        };
        let is_new = key.wanted && !self.visits.contains_key(&key);
        // Only a patch can have added one, and Skaffold passes over those.
        let unknown_field = |error: Error| {
            if document.version == Version::native() {
                return Err(error);
            }
            if is_new {
                self.reporter
                    .warn(error.note("a profile's patch adds it, to no effect"));
            }
            Ok(())
        };
        let mut config: Config = de::from_node(
            &tree,
            de::Checks {
                section: &section,
                unknown_field: &unknown_field,
            },
        )?;
        defaults::fill(&mut config, &tree);
        let by_context = automatic
            .iter()
            .filter(|(profile, _)| on.contains(profile))
            .flat_map(|(_, held)| held);
        if let Some(rule) = by_context
            .filter_map(|entry| entry.kube_context.as_ref())
            .next()
            && let (Some(target), None) = (&config.deploy.kube_context, &selection.kube_context)
            && **target != context()?
        {
            let message = format!(
                "the context `{}` switches this profile on, but `deploy.kubeContext` is `{target}`",
                context()?
            );
            problems.borrow_mut().push(
                Error::new(message)
                    .at(&rule.at)
                    .hint("choose one with --kube-context"),
            );
        }
        if is_new {
            self.problems.extend(problems.into_inner());
        }
        Ok(Module {
            name: document.name().map(str::to_owned),
            file: request.source.name(),
            document: key.document,
            dir: request.dir.clone(),
            requires: Vec::new(),
            profiles: on.iter().map(|profile| profile.name.clone()).collect(),
            native: document.version == Version::native(),
            remote: request.remote,
            config,
            tree,
        })
    }

    /// Where a requirement leads, and with which profiles.
    async fn request(
        &mut self,
        from: &Request,
        key: Key,
        requirement: &Located<Requirement>,
        active: &[Text],
    ) -> Result<Request> {
        if requirement.google_cloud_storage.is_some()
            || requirement.google_cloud_build_repo_v2.is_some()
        {
            return Err(
                Error::new("devloop does not fetch configs from Google Cloud")
                    .at(&requirement.at)
                    .hint("use `git`, or copy the files and use `path`"),
            );
        }
        let base = from.source.folder().unwrap_or(&self.dir).to_owned();
        let source = match (&requirement.git, &requirement.path) {
            (Some(git), _) => {
                let top = self
                    .selection
                    .remote_cache
                    .checkout(git, &base, self.reporter)
                    .await?;
                let path = git
                    .path
                    .as_ref()
                    .map_or(".", |path| path.trim_start_matches('/'));
                Source::find(Some(&top.join(path)), &top, &mut self.tried)
                    .map_err(|error| error.at(&requirement.at))?
            }
            (None, Some(path)) => Source::find(Some(Path::new(&**path)), &base, &mut self.tried)
                .map_err(|error| error.at(&path.at))?,
            (None, None) => from.source.clone(),
        };
        let due = requirement.active_profiles.iter().filter(|profile| {
            profile.activated_by.is_empty()
                || profile
                    .activated_by
                    .iter()
                    .any(|name| active.contains(name))
        });
        let passed_on = self
            .selection
            .profiles
            .iter()
            .filter(|_| !self.selection.no_propagation);
        let is_first = self.files.get_index_of(&source.identity()) == Some(0);
        Ok(Request {
            dir: source
                .folder()
                .filter(|_| !is_first)
                .unwrap_or(&self.dir)
                .to_owned(),
            remote: from.remote || requirement.git.is_some() || matches!(source, Source::Url(_)),
            profiles: due
                .map(|profile| profile.name.to_string())
                .chain(passed_on.cloned())
                .collect(),
            wanted: key.wanted,
            at: requirement.at.clone(),
            source,
        })
    }

    async fn require(
        &mut self,
        request: &Request,
        from: Key,
        requirement: &Requirement,
    ) -> Result<Vec<usize>> {
        let (file, documents) = self.read(request).await?;
        if file == from.file && documents.len() == 1 && requirement.path.is_some() {
            let label = self.chain.last().map_or("", |(_, label)| label);
            return Err(Error::new(format!("the module `{label}` requires itself"))
                .at(&request.at)
                .hint("remove this entry, or lead it to another file"));
        }
        let names = || documents.iter().filter_map(Document::name);
        if let Some(unknown) = requirement
            .configs
            .iter()
            .find(|name| names().all(|known| known != ***name))
        {
            let place = Location::of_file(request.source.name());
            return Err(super::selection::unknown("module", unknown, names())
                .note(format!("looked in {place}"))
                .at(&unknown.at));
        }
        let chosen =
            documents.iter().enumerate().filter(
                |(index, document)| match &requirement.configs[..] {
                    [] => (file, *index) != (from.file, from.document),
                    configs => configs.iter().any(|name| Some(&***name) == document.name()),
                },
            );
        let chosen: Vec<_> = chosen.collect();
        let profiles = || {
            chosen
                .iter()
                .flat_map(|(_, document)| &document.written.profiles)
                .map(|profile| profile.name.as_str())
        };
        for name in requirement
            .active_profiles
            .iter()
            .map(|profile| &profile.name)
            .filter(|_| from.wanted)
        {
            if profiles().all(|known| known != name.trim_start_matches('-')) {
                self.reporter
                    .warn(super::selection::unknown("profile", name, profiles()).at(&name.at));
            }
        }
        let mut modules = Vec::new();
        for (document, _) in &chosen {
            modules.extend(self.visit(request, file, *document).await?);
        }
        Ok(modules)
    }
}
