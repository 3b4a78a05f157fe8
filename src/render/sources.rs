//! Lists what a project's config names, in declared order, without reading any of it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::glob::{DoubleStar, Pattern};
use super::{Kustomization, Options};
use crate::config::model::{self, Text};
use crate::config::{Module, Project};
use crate::download::is_url;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::helm::{self, Charts, Release, TemplateUse};
use crate::location::{Location, shown};
use crate::template::Vars;
use crate::transform::Substitutions;
use crate::watch::Input;

/// More edits than this, as after a checkout, may add and remove files, so all are listed again.
const FEW_EDITS: usize = 16;
const MISSED_FILES_SHOWN: usize = 10;

/// One thing to read: a file, a URL, a kustomization or a chart.
pub struct ManifestSource {
    pub key: SourceKey,
    pub module: usize,
    /// The config entry that names it.
    pub at: Location,
    pub origin: Origin,
}

/// Sources with equal keys give equal objects, for as long as their files stay the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceKey {
    pub entry: usize,
    identity: OsString,
}

pub enum Origin {
    File(PathBuf),
    Url(String),
    Kustomization(Box<Kustomization>),
    Chart(Box<Release>, TemplateUse),
}

#[derive(Default)]
pub struct Listing {
    pub sources: Vec<ManifestSource>,
    /// For each module, its real releases.
    pub releases: Vec<Vec<Release>>,
}

impl Listing {
    /// Whether a new listing would be the same, given that only these paths changed.
    pub fn holds_after(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let origins = || self.sources.iter().map(|source| &source.origin);
        let is_listed = |path: &PathBuf| {
            origins().any(|origin| matches!(origin, Origin::File(file) if file.as_os_str() == path.as_os_str()))
        };
        // A chart's key is a digest of files, which these could be among.
        (1..=FEW_EDITS).contains(&changed.len())
            && changed.iter().all(|path| path.is_file() && is_listed(path))
            && !origins().any(|origin| matches!(origin, Origin::Chart(..)))
    }
}

/// Lists the project's sources, and keeps its patterns and charts from one listing to the next.
#[derive(Default)]
pub struct Lister {
    /// Where each entry is written.
    pub entries: Vec<Location>,
    /// The name of the release, by entry, for those that are charts.
    pub release_names: HashMap<usize, String>,
    inputs: Vec<Input>,
    charts: Charts,
    patterns: HashMap<(PathBuf, String, DoubleStar), Pattern>,
    warned: HashSet<String>,
    /// Whether the implicit `k8s/*.yaml` has ever matched.
    default_has_matched: bool,
}

/// Adds one module's sources to a listing.
struct ModuleLister<'a> {
    lister: &'a mut Lister,
    listing: &'a mut Listing,
    module: &'a Module,
    /// The module's place in the project.
    index: usize,
    options: &'a Options,
    reporter: &'a Reporter,
    files: HashSet<PathBuf>,
    failure: Option<Error>,
}

impl Lister {
    /// Goes on after a failure, so that the inputs are complete, and then gives the first.
    pub fn list(
        &mut self,
        project: &Project,
        options: &Options,
        substitutions: &Arc<Substitutions>,
        reporter: &Reporter,
    ) -> Result<Listing> {
        self.inputs.clear();
        self.entries.clear();
        self.release_names.clear();
        let (mut listing, mut failure) = (Listing::default(), None);
        for (index, module) in project.modules.iter().enumerate() {
            let resolver = helm::ReleaseResolver {
                module,
                work_dir: &project.dir,
                namespace: options.namespace.as_deref(),
                substitutions,
                charts: self.charts.clone(),
            };
            let mut module_lister = ModuleLister {
                lister: self,
                listing: &mut listing,
                index,
                module,
                options,
                reporter,
                files: HashSet::new(),
                failure: None,
            };
            module_lister.run(&resolver);
            failure = failure.or(module_lister.failure);
        }
        failure.map_or(Ok(listing), Err)
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }
}

impl ModuleLister<'_> {
    fn run(&mut self, resolver: &helm::ReleaseResolver) {
        let module = self.module;
        let manifests = &module.config.manifests;
        let charts = resolver.releases().map_err(|error| self.fail(error));
        let charts = charts.unwrap_or_default();
        self.add_chart_inputs(&charts);
        if self.options.template_releases {
            // They deploy before anything under `manifests`.
            let both = charts.installed.into_iter().chain(charts.displaced);
            both.for_each(|release| self.chart(release, TemplateUse::Release));
            self.listing.releases.push(Vec::new());
        } else {
            charts
                .displaced
                .iter()
                .for_each(|release| self.warn(release.displaced_warning()));
            self.listing.releases.push(charts.installed);
        }
        let usage = TemplateUse::Manifests {
            asks_cluster: !self.options.offline && !self.options.template_releases,
        };
        let mut templated = charts.templated.into_iter();
        for section in &manifests.order {
            match section {
                model::Source::RawYaml => manifests
                    .raw_yaml
                    .iter()
                    .for_each(|entry| self.entry(&entry.at, |lister| lister.plain(entry))),
                model::Source::Kustomize => self.kustomizations(),
                model::Source::Flux => self.flux(),
                model::Source::Helm => {
                    for release in templated.by_ref() {
                        self.chart(release, usage);
                    }
                }
                model::Source::RemoteManifests => self.refuse_remote_manifests(),
            }
        }
        let mut filters = module.config.resource_selector.allow.iter();
        if let Some(filter) = filters.find(|filter| !filter.pod_spec.is_empty()) {
            let warning =
                Error::new("`podSpec` has no effect: devloop adds no node affinity or debugger");
            self.warn(warning.at(&filter.group_kind.at));
        }
    }

    /// Adds what `list` finds as the next entry.
    fn entry(
        &mut self,
        at: &Location,
        list: impl FnOnce(&mut Self) -> Result<Vec<(OsString, Origin)>>,
    ) {
        let (entry, module) = (self.lister.entries.len(), self.index);
        self.lister.entries.push(at.clone());
        let found = list(self).map_err(|error| self.fail(error.at(at)));
        let sources = found
            .into_iter()
            .flatten()
            .map(|(identity, origin)| ManifestSource {
                key: SourceKey { entry, identity },
                module,
                at: at.clone(),
                origin,
            });
        self.listing.sources.extend(sources);
    }

    fn plain(&mut self, entry: &Text) -> Result<Vec<(OsString, Origin)>> {
        let text = entry.expand(&Vars::new())?;
        if is_url(&text) {
            return Ok(vec![(text.clone().into(), Origin::Url(text))]);
        }
        if let Some((scheme, _)) = text.split_once("://") {
            return Err(
                Error::new(format!("devloop does not download from `{scheme}://`")).hint(
                    "use an https:// URL, or copy the file in a `manifests.hooks.before` hook",
                ),
            );
        }
        let double_star = if self.module.native {
            DoubleStar::AnyDepth
        } else {
            DoubleStar::OneLevel
        };
        let pattern = self.pattern(&text, double_star)?;
        self.lister.inputs.push(pattern.input());
        let mut files = pattern.files()?;
        let missed = self.missed(&text, &files)?;
        let is_default = !entry.at.is_known();
        if files.is_empty() && (!is_default || self.lister.default_has_matched) {
            let error = missed.unwrap_or_else(|| pattern.nothing_found(&text));
            return Err(self.with_other_folder(error, &text, double_star));
        }
        self.lister.default_has_matched |= is_default && !files.is_empty();
        missed
            .into_iter()
            .for_each(|warning| self.warn(warning.at(&entry.at)));
        files.retain(|file| self.files.insert(file.clone()));
        let source = |file: PathBuf| (file.clone().into(), Origin::File(file));
        Ok(files.into_iter().map(source).collect())
    }

    /// With `-f`, people expect paths to start from that file.
    fn with_other_folder(&self, error: Error, text: &str, double_star: DoubleStar) -> Error {
        let has_files = |folder: &&Path| {
            let files = Pattern::new(folder, text, double_star).and_then(|found| found.files());
            files.is_ok_and(|files| !files.is_empty())
        };
        match self.module.file.parent().filter(has_files) {
            Some(folder) => error.note(format!(
                "paths start from the working directory; run devloop in {}",
                shown(folder).display()
            )),
            None => error,
        }
    }

    /// Names the files that `**` would match in a `devloop.yaml` but not here.
    fn missed(&mut self, text: &str, files: &[PathBuf]) -> Result<Option<Error>> {
        if self.module.native || !text.contains("**") {
            return Ok(None);
        }
        let matched: HashSet<_> = files.iter().collect();
        let mut missed = self.pattern(text, DoubleStar::AnyDepth)?.files()?;
        missed.retain(|file| !matched.contains(file) && !self.files.contains(file));
        if missed.is_empty() {
            return Ok(None);
        }
        let names = missed.iter().take(MISSED_FILES_SHOWN);
        let mut names: Vec<_> = names
            .map(|file| shown(file).display().to_string())
            .collect();
        if missed.len() > names.len() {
            names.push(format!("and {} more", missed.len() - names.len()));
        }
        let message = format!(
            "in Skaffold's config `**` is one folder deep, so `{text}` leaves out {}",
            names.join(", ")
        );
        Ok(Some(Error::new(message).hint(
            "add entries for them, or move to devloop.yaml, where `**` is any depth",
        )))
    }

    fn pattern(&mut self, text: &str, double_star: DoubleStar) -> Result<Pattern> {
        let key = (self.module.dir.clone(), text.to_owned(), double_star);
        if let Some(pattern) = self.lister.patterns.get(&key) {
            return Ok(pattern.clone());
        }
        let pattern = Pattern::new(&self.module.dir, text, double_star)?;
        self.lister.patterns.insert(key, pattern.clone());
        Ok(pattern)
    }

    fn kustomizations(&mut self) {
        let (module, options) = (self.module, self.options);
        let section = module.config.manifests.kustomize.iter();
        for path in section.flat_map(|section| &section.paths) {
            self.entry(&path.at, |_| {
                Kustomization::folder(path, module, options).map(kustomization_source)
            });
        }
    }

    fn flux(&mut self) {
        let (module, options) = (self.module, self.options);
        for entry in &module.config.manifests.flux {
            self.entry(&entry.at, |_| {
                Ok(kustomization_source(Kustomization::flux(
                    entry, module, options,
                )))
            });
        }
    }

    fn chart(&mut self, release: Release, usage: TemplateUse) {
        let entry = self.lister.entries.len();
        self.lister
            .release_names
            .insert(entry, release.name.clone());
        self.entry(&release.at.clone(), |_| {
            let identity = release.fingerprint()?.into();
            Ok(vec![(identity, Origin::Chart(Box::new(release), usage))])
        });
    }

    fn add_chart_inputs(&mut self, charts: &helm::ModuleReleases) {
        for release in charts.installed.iter().chain(&charts.templated) {
            self.lister.inputs.extend(release.inputs());
            for warning in release.chart_warnings() {
                self.warn(warning);
            }
            // A missing file stops the render, before anything is deployed.
            if let Err(error) = release.fingerprint() {
                self.fail(error);
            }
        }
    }

    fn refuse_remote_manifests(&mut self) {
        if let Some(first) = self.module.config.manifests.remote_manifests.first() {
            let error = Error::new("devloop does not implement `manifests.remoteManifests`")
                .hint("save the object with `kubectl get -o yaml` and list the file under `manifests.rawYaml`");
            self.fail(error.at(&first.at));
        }
    }

    fn warn(&mut self, warning: Error) {
        if self.lister.warned.insert(warning_key(&warning)) {
            self.reporter.warn(warning);
        }
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}

fn kustomization_source(kustomization: Kustomization) -> Vec<(OsString, Origin)> {
    let identity = kustomization.identity().into();
    vec![(identity, Origin::Kustomization(Box::new(kustomization)))]
}

/// An edit that moves a line does not make its warning new.
fn warning_key(warning: &Error) -> String {
    let file = warning.location().and_then(Location::file);
    format!("{file:?} {}", warning.message())
}
