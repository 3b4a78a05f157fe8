//! A release with its templates filled in, and what it depends on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::chart::{Charts, LocalChart};
use super::declared::is_exact_version;
use super::flag_inputs::FlagInputs;
use super::values::Values;
use crate::config::model::HelmFlags;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::manifest::{ObjectId, Secrets};
use crate::transform::Substitutions;
use crate::watch::Input;

const MAX_NAME_LENGTH: usize = 53;

#[derive(Clone)]
pub struct Release {
    pub name: String,
    /// From `--namespace` or the config.
    pub namespace: Option<String>,
    pub at: Location,
    /// Other releases of the module, by their place in its list.
    pub depends_on: Vec<usize>,
    /// How many of the module's releases may install at once.
    pub(super) concurrency: Option<usize>,
    /// Whether a release that exists is upgraded.
    pub(super) upgrades: bool,
    pub(super) spec: Spec,
    /// Where `helm` runs, which is what paths in the user's own flags start from.
    pub(super) work_dir: PathBuf,
    pub(super) substitutions: Arc<Substitutions>,
    pub(super) charts: Charts,
}

/// All that decides what Helm is asked to do.
#[derive(Clone, serde::Serialize)]
pub(super) struct Spec {
    pub chart: Chart,
    pub version: Option<String>,
    pub repo: Option<String>,
    pub packaged: Option<Packaged>,
    /// Paths are left out of the fingerprint, so that any checkout gives the same one.
    #[serde(skip)]
    pub values: Values,
    pub flags: HelmFlags,
    #[serde(skip)]
    pub flag_inputs: FlagInputs,
    pub create_namespace: bool,
    pub wait: bool,
    pub recreate_pods: bool,
    pub build_dependencies: bool,
    pub skip_tests: bool,
    pub use_secrets: bool,
}

#[derive(Clone, serde::Serialize)]
pub(super) enum Chart {
    Local(#[serde(skip)] PathBuf),
    Remote(String),
}

#[derive(Clone, serde::Serialize)]
pub(super) struct Packaged {
    pub version: Option<String>,
    pub app_version: Option<String>,
}

impl Release {
    /// What stands for the release in the inventory and in output.
    pub fn id(&self, default_namespace: &str) -> ObjectId {
        let namespace = self.namespace.as_deref().unwrap_or(default_namespace);
        ObjectId::release(namespace, &self.name)
    }

    pub fn creates_namespace(&self) -> bool {
        self.spec.create_namespace
    }

    pub fn inputs(&self) -> Vec<Input> {
        let mut inputs = match self.local_chart() {
            Ok(Some(chart)) => chart.inputs.clone(),
            _ => Vec::from_iter(self.chart_path().map(|root| Input::Tree {
                root: root.to_owned(),
                filter: Arc::new(|_, _| true),
                follows_links: true,
            })),
        };
        let in_flags = self.spec.flag_inputs.files().map(PathBuf::as_path);
        let files = self.spec.values.local_files().chain(in_flags);
        inputs.extend(files.map(|file| Input::File(file.to_owned())));
        inputs
    }

    /// A digest of the chart, values, settings and the files that flags name. Of the built images it covers the names but not
    /// the tags, so that a new build of an image that the chart does not use changes nothing.
    pub fn fingerprint(&self) -> Result<String> {
        let chart = self.local_chart().map_err(|error| self.blame(error))?;
        let images = self.substitutions.images.iter();
        let images: Vec<_> = images
            .map(|(artifact, image)| (artifact, &image.name))
            .collect();
        let everything = json!([
            self.name,
            self.namespace,
            self.spec,
            chart.as_ref().map(|chart| &chart.digest),
            self.spec
                .values
                .digest()
                .map_err(|error| self.blame(error))?,
            self.substitutions,
            images,
        ]);
        let in_flags = self.spec.flag_inputs.digest().unwrap_or_default();
        Ok(hex::encode(Sha256::digest(
            everything.to_string() + &in_flags,
        )))
    }

    /// The values that no error may show. It reads the values files.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.spec.values.collect_secrets(&mut secrets);
        self.spec.flag_inputs.collect_secrets(&mut secrets);
        let password = self.spec.repo.as_deref().and_then(password_in);
        secrets.add(password.unwrap_or_default());
        secrets
    }

    pub fn chart_warnings(&self) -> Vec<Error> {
        let chart = self.local_chart().ok().flatten();
        chart.map(|it| it.warnings.clone()).unwrap_or_default()
    }

    /// For a release under `deploy.helm` that `manifests.helm` leaves out.
    pub fn displaced_warning(&self) -> Error {
        let name = &self.name;
        Error::new(format!("the release `{name}` is not deployed: those under `manifests.helm` take the place of those under `deploy.helm`"))
            .at(&self.at)
            .hint("list all of the releases in one of the two")
    }

    /// Whether the same fingerprint always means the same manifests.
    pub fn is_repeatable(&self) -> bool {
        let is_pinned = match self.local_chart() {
            Ok(Some(chart)) => !chart.has_unpinned_dependency,
            _ => self.spec.version.as_deref().is_some_and(is_exact_version),
        };
        is_pinned && self.spec.values.are_local() && !self.spec.flag_inputs.can_change_unseen
    }

    pub(super) fn chart_path(&self) -> Option<&Path> {
        match &self.spec.chart {
            Chart::Local(path) => Some(path),
            Chart::Remote(_) => None,
        }
    }

    pub(super) fn local_chart(&self) -> Result<Option<Arc<LocalChart>>> {
        let read = |path| self.charts.read(path, self.spec.build_dependencies);
        self.chart_path().map(read).transpose()
    }

    pub fn blame(&self, error: Error) -> Error {
        let error = self.spec.values.locate_fault(error);
        error.about(format!("release `{}`", self.name)).at(&self.at)
    }
}

fn password_in(url: &str) -> Option<&str> {
    let (login, _) = url.split_once("://")?.1.split_once('@')?;
    Some(login.split_once(':')?.1)
}

/// Helm's own rule, which also keeps a name from being read as a flag.
pub fn check_name(name: &str) -> Result<()> {
    let is_label = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !part.is_empty() && part.chars().all(is_allowed) && part.trim_matches('-') == part
    };
    if name.len() <= MAX_NAME_LENGTH && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(Error::new(format!("`{name}` is not a valid release name"))
        .hint("use at most 53 lower-case letters, digits, `-` and `.`, with a letter or digit at each end"))
}
