//! Puts the choices together into a config and manifests, which are not written yet.

use std::path::{Path, PathBuf};

use super::manifests::Deployed;
use super::{Init, NO_BUILDER, NO_MANIFEST, summary};
use crate::config::Version;
use crate::config::model::{Artifact, Config};
use crate::error::{Error, Result};
use crate::init::generate::{self, Context, Generated, NewFile};
use crate::init::{self, State, config_text};
use crate::location::{absolute, shown};

pub struct Draft {
    pub config: String,
    pub manifests: Vec<NewFile>,
    /// False if a render would need a download or a missing program.
    pub can_render: bool,
}

impl Init<'_> {
    /// Makes every choice, and reports each.
    pub(super) async fn draft(&self, version: Version) -> Result<Draft> {
        let args = self.args;
        let mut deployed = self.choose_manifests().await?;
        let has_none = deployed.chosen.is_empty();
        let compose_files: Vec<PathBuf> = match args.compose_file.is_empty() {
            true if has_none && args.artifact.is_empty() && !args.skip_deploy => {
                self.compose_files.clone()
            }
            _ => args.compose_file.iter().map(absolute).collect(),
        };
        if !has_none && !args.names_manifests() {
            let unused = self
                .compose_files
                .first()
                .and_then(|it| init::paths::relative(it, "."));
            deployed
                .passed_over
                .extend(unused.map(|it| (it, init::Reason::Compose)));
        }
        let mut parts = Parts::default();
        if !compose_files.is_empty() {
            // A file that is named is converted again into the same place.
            let folder = if args.compose_file.is_empty() {
                free_folder()
            } else {
                "k8s".into()
            };
            let context = self.context(&folder, version);
            let names = compose_files
                .iter()
                .map(|it| shown(it).display().to_string());
            let source = Vec::from_iter(names).join(" and ");
            parts.add(
                generate::from_compose(&compose_files, &context)?,
                &folder,
                source,
            );
        }
        let is_all_from_compose = has_none && !compose_files.is_empty();
        let takes_all = args.generate_manifests && compose_files.is_empty()
            || has_none && compose_files.is_empty() && !args.skip_build;
        let mut built = match is_all_from_compose && args.artifact.is_empty() {
            true => Default::default(),
            false => self.choose_artifacts(&deployed, takes_all).await?,
        };
        if args.skip_deploy {
            deployed = Deployed::default();
            built.artifacts.append(&mut built.without_manifests);
        } else if !built.without_manifests.is_empty() {
            let (folder, artifacts) = (free_folder(), &built.without_manifests);
            let files: Vec<_> = artifacts.iter().filter_map(init::dockerfile_of).collect();
            let source = match files.is_empty() {
                true => "--artifact".into(),
                false => summary::listed(files.iter().map(String::as_str)),
            };
            let generated = generate::from_artifacts(artifacts, &self.context(&folder, version))?;
            parts.add(generated, &folder, source);
        } else if args.generate_manifests && parts.modules.is_empty() && !has_none {
            self.reporter
                .notice("no manifests are generated: every Dockerfile has one");
        }
        if has_none && parts.modules.is_empty() && !args.skip_deploy {
            let error = super::nothing_to_deploy("this folder", &deployed.passed_over);
            return Err(self.stop(NO_MANIFEST, error));
        }

        let mut modules = parts.modules;
        if modules.is_empty() {
            modules.push(config_text::empty(&self.project, version));
        }
        let first = &mut modules[0];
        add_artifacts(first, built.artifacts);
        if args.skip_build {
            first.build = Default::default();
        }
        let artifacts = first.build.artifacts.clone();
        if artifacts.is_empty() && args.skip_deploy {
            let error = Error::new("there is no image to build");
            return Err(self.stop(NO_BUILDER, error.hint("name one with -a DOCKERFILE=IMAGE")));
        }
        let mut in_order = Vec::from_iter(deployed.candidates());
        if !args.names_manifests() {
            in_order.sort_by_key(|it| &it.path);
        }
        in_order
            .into_iter()
            .for_each(|it| config_text::add(first, it));

        let unused = &built.unused_dockerfiles;
        let lines = summary::choices(&deployed, &parts.sources, &artifacts, unused);
        for line in lines.into_iter().chain(parts.notices) {
            self.reporter.notice(line);
        }
        let untried: Vec<_> = deployed.candidates().filter_map(why_untried).collect();
        let can_render = untried.is_empty();
        let obstacles = artifacts
            .iter()
            .filter_map(|it| self.dockerfiles.obstacle(it));
        let warnings = [parts.notes, deployed.warnings, built.warnings, untried];
        for warning in warnings.into_iter().flatten().chain(obstacles) {
            self.reporter.warn(warning);
        }
        Ok(Draft {
            config: config_text::of(&modules)?,
            manifests: parts.files,
            can_render,
        })
    }

    fn context<'a>(&'a self, folder: &'a str, version: Version) -> Context<'a> {
        Context {
            root: &self.root,
            project: if self.project.is_empty() {
                "app"
            } else {
                &self.project
            },
            folder,
            native: version == Version::native(),
        }
    }

    /// What the Compose files build. A file that cannot be converted gives nothing.
    pub(super) fn built_by_compose(&self) -> Vec<Artifact> {
        if self.compose_files.is_empty() {
            return Vec::new();
        }
        let context = self.context("k8s", Version::native());
        let converted = generate::from_compose(&self.compose_files, &context).into_iter();
        let modules = converted.flat_map(|it| it.modules);
        modules.flat_map(|it| it.build.artifacts).collect()
    }
}

/// All that was generated.
#[derive(Default)]
struct Parts {
    modules: Vec<Config>,
    files: Vec<NewFile>,
    notes: Vec<Error>,
    notices: Vec<String>,
    /// Each folder, and what its files are made from.
    sources: Vec<(String, String)>,
}

impl Parts {
    fn add(&mut self, generated: Generated, folder: &str, source: String) {
        self.modules.extend(generated.modules);
        self.files.extend(generated.files);
        self.notes.extend(generated.notes);
        self.notices.extend(generated.notices);
        self.sources.push((folder.to_owned(), source));
    }
}

/// An artifact takes the place of one with the same image.
fn add_artifacts(config: &mut Config, artifacts: Vec<Artifact>) {
    let known = &mut config.build.artifacts;
    known.retain(|old| artifacts.iter().all(|new| new.image != old.image));
    known.extend(artifacts);
}

/// `k8s`, unless that holds files of the user's.
fn free_folder() -> String {
    let is_free = |path: &&str| match std::fs::read_dir(path) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => Path::new(path).symlink_metadata().is_err(),
    };
    Some("k8s").filter(is_free).unwrap_or("k8s-dev").into()
}

fn why_untried(candidate: &init::Candidate) -> Option<Error> {
    let State::Untried(error) = &candidate.state else {
        return None;
    };
    let message = format!("{} was not rendered: {}", candidate.path, error.message());
    let warning = Error::new(message).note("its images were read from its files");
    Some(warning.hint(error.next_step().unwrap_or("`devloop render` tries it")))
}
