//! How each module is deployed, from the command line and its config.

use std::collections::BTreeSet;
use std::time::Duration;

use super::apply::{ApplyOptions, Manager};
use super::identity::module_key;
use super::kubectl_flags::KubectlMeaning;
use crate::config::model::{ApplyMode, HelmApplier};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::helm::Access;
use crate::template::Vars;

/// The settings that apply to every module.
#[derive(Clone, Default)]
pub struct Options {
    pub context: String,
    /// The API server's URL, to show.
    pub server: String,
    /// For Helm and hooks.
    pub access: Access,
    /// For hooks.
    pub default_repo: Option<String>,
    /// That of `-n`, or else the context's.
    pub namespace: String,
    /// Whether it is from `-n`, which beats the config.
    pub namespace_is_chosen: bool,
    pub mode: Option<ApplyMode>,
    pub continue_on_error: Option<bool>,
    pub force: bool,
    pub deletion_wait: Option<Duration>,
    pub deletion_poll: Option<Duration>,
    pub helm_applier: Option<HelmApplier>,
    pub adopt: bool,
    /// Set by `dev`, to tell its deployment from one that someone else has made since.
    pub dev_run_id: Option<String>,
    /// No pod will ever run, so nothing that needs one is waited for.
    pub has_no_nodes: bool,
}

impl Options {
    /// How long a write waits for an object, or its namespace, that is being deleted.
    pub(super) fn deletion_limit(&self) -> Duration {
        self.deletion_wait.unwrap_or(Duration::from_secs(120))
    }
}

pub struct Settings {
    /// The module's name on a record.
    pub(super) module: String,
    /// Those that are active.
    pub(super) profiles: BTreeSet<String>,
    namespace: String,
    pub(super) apply_options: ApplyOptions,
    pub mode: ApplyMode,
    pub(super) continue_on_error: bool,
    pub(super) grace_period: Option<u64>,
    pub(super) warnings: Vec<Error>,
}

impl Settings {
    /// One for each module.
    pub fn of(project: &Project, options: &Options) -> Result<Vec<Self>> {
        project
            .modules
            .iter()
            .map(|module| Self::of_module(project, module, options))
            .collect()
    }

    fn of_module(project: &Project, module: &Module, options: &Options) -> Result<Self> {
        let kubectl = module.config.deploy.kubectl.as_ref();
        let flags = kubectl
            .map(|kubectl| KubectlMeaning::of(&kubectl.flags, &options.context))
            .transpose()?
            .unwrap_or_default();
        let configured = kubectl.and_then(|kubectl| kubectl.default_namespace.as_ref());
        let configured = configured
            .map(|template| template.expand_strict(&Vars::new()))
            .transpose()?;
        let configured = flags
            .namespace
            .or(configured)
            .filter(|name| !name.is_empty() && !options.namespace_is_chosen);
        // A module that says nothing follows the first file.
        let first_file = project
            .modules
            .iter()
            .filter(|other| other.file == project.file && module.file != project.file);
        let sections = || {
            std::iter::once(module)
                .chain(first_file.clone())
                .map(|module| &module.config.deploy)
        };
        Ok(Self {
            module: module_key(project, module),
            profiles: module.profiles.iter().map(|it| it.value.clone()).collect(),
            namespace: configured.unwrap_or_else(|| options.namespace.clone()),
            apply_options: ApplyOptions {
                manager: Manager::Project,
                deletion_wait: options.deletion_limit(),
                force: options.force || flags.force,
                validate: !flags.skips_validation,
            },
            mode: options
                .mode
                .or_else(|| sections().find_map(|deploy| deploy.apply_mode))
                .unwrap_or_default(),
            continue_on_error: options
                .continue_on_error
                .or_else(|| sections().find_map(|deploy| deploy.continue_on_error))
                .unwrap_or_default(),
            grace_period: flags.grace_period,
            warnings: flags.warnings,
        })
    }

    /// Where objects that name no namespace go.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }
}
