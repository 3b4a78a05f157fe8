//! How to render: the flags of `kustomize build`, and which renderer does the work.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::manifest::Trace;
use crate::yaml::Node;

#[derive(Clone, Default)]
pub struct Options {
    /// Flags for `kustomize build`, as in Skaffold's `buildArgs`: one entry may hold several words.
    pub build_args: Vec<String>,
    /// Sends every kustomization to the binary.
    pub always_binary: bool,
    /// Fails with `Code::ProgramMissing` where the binary would render, since that may download.
    pub never_binary: bool,
    /// The binary to run, in place of `kustomize` or `kubectl kustomize` from PATH.
    pub binary: Option<PathBuf>,
    /// Skips Flux's `postBuild` and `commonMetadata`.
    pub skip_post_build: bool,
    pub trace: Trace,
    pub on_parse: Option<OnParse>,
}

/// A callback that receives the text and documents of each YAML file, and may edit the documents.
pub type OnParse = Arc<dyn Fn(&str, &mut [Node]) -> Result<()> + Send + Sync>;

/// What the native renderer takes from the flags.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    /// Files may lie outside their kustomization's folder.
    pub unrestricted: bool,
    pub managed_by_label: bool,
    pub keep_order: bool,
}

/// Flags that only matter to plugins and Helm, which go to the binary anyway.
const BINARY_SWITCHES: &[&str] = &[
    "--enable-alpha-plugins",
    "--enable-exec",
    "--enable-helm",
    "--helm-debug",
    "--network",
    "--as-current-user",
    "--stack-trace",
];
const BINARY_SETTINGS: &[&str] = &[
    "--helm-command",
    "--helm-api-versions",
    "--helm-kube-version",
    "--network-name",
    "--mount",
    "--env",
    "-e",
];

impl Options {
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.build_args
            .iter()
            .flat_map(|arg| arg.split_whitespace())
    }

    pub(super) fn flags(&self) -> Result<Flags> {
        let mut flags = Flags::default();
        let mut words = self.words();
        while let Some(word) = words.next() {
            let (name, given) = word
                .split_once('=')
                .map_or((word, None), |(name, value)| (name, Some(value)));
            let mut value = || given.or_else(|| words.next()).unwrap_or_default();
            match &*name.replace('_', "-") {
                "--load-restrictor" => {
                    flags.unrestricted = is_first(
                        name,
                        value(),
                        ["LoadRestrictionsNone", "LoadRestrictionsRootOnly"],
                    )?;
                }
                "--reorder" => flags.keep_order = is_first(name, value(), ["none", "legacy"])?,
                "--enable-managedby-label" => flags.managed_by_label = given != Some("false"),
                name if BINARY_SWITCHES.contains(&name) => {}
                name if BINARY_SETTINGS.contains(&name) => _ = value(),
                _ => {
                    let known = ["--load-restrictor", "--reorder", "--enable-managedby-label"];
                    return Err(Error::new(format!(
                        "devloop does not know the kustomize flag `{name}`"
                    ))
                    .suggest(
                        name,
                        known.iter().chain(BINARY_SWITCHES).chain(BINARY_SETTINGS),
                    )
                    .hint("remove it, or set the kustomize renderer to `binary`"));
                }
            }
        }
        Ok(flags)
    }
}

fn is_first(flag: &str, value: &str, [first, second]: [&str; 2]) -> Result<bool> {
    // kustomize also takes the short form of `LoadRestrictionsNone`.
    if value == first || value == "none" {
        Ok(true)
    } else if value == second {
        Ok(false)
    } else {
        Err(Error::new(format!(
            "`{flag}` must be `{first}` or `{second}`, not `{value}`"
        )))
    }
}
