//! `manifests` and `resourceSelector`.

use serde::{Deserialize, Serialize};

use super::*;

/// A section of `manifests` that yields objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    RawYaml,
    RemoteManifests,
    Kustomize,
    Flux,
    Helm,
}

impl Source {
    pub const ALL: [Self; 5] = [
        Self::RawYaml,
        Self::RemoteManifests,
        Self::Kustomize,
        Self::Flux,
        Self::Helm,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::RawYaml => "rawYaml",
            Self::RemoteManifests => "remoteManifests",
            Self::Kustomize => "kustomize",
            Self::Flux => "flux",
            Self::Helm => "helm",
        }
    }
}

/// What builds a kustomization.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum KustomizeRenderer {
    /// devloop itself
    #[default]
    Native,
    /// The kustomize program
    Binary,
}

sections! {
    /// Where objects come from. Sections deploy in the order in which they are written.
    struct Manifests {
        /// Files, folders, globs or URLs of plain YAML or JSON, in order. Each is a template.
        raw_yaml: Vec<Text>,
        /// Objects read from a cluster.
        remote_manifests: Vec<Located<RemoteManifest>>,
        /// Kustomizations.
        kustomize: Option<Kustomize>,
        /// Flux Kustomizations, built as Flux would. Only in `devloop/v1`.
        flux: Vec<Located<Flux>>,
        /// Charts, rendered to plain objects. For real releases use `deploy.helm`.
        helm: Option<HelmManifests>,
        /// kpt packages. Not implemented.
        kpt: Vec<Text>,
        /// Commands to run around rendering.
        hooks: Hooks<RenderHook>,
        /// kpt functions that change objects. Not implemented.
        transform: Vec<KptFunction>,
        /// kpt functions that check objects. Not implemented.
        validate: Vec<KptFunction>,
        /// Where kpt writes. No effect in devloop.
        output: Option<Text>,
        /// Each [`Source`] once, those written first and in that order.
        #[serde(skip)]
        order: Vec<Source>,
    }

    /// An object that is read from a cluster.
    struct RemoteManifest {
        /// `[namespace:]kind/name`.
        manifest: Text,
        /// The context to read it from. Default: the one deployed to.
        kube_context: Option<String>,
    }

    /// Kustomizations.
    struct Kustomize {
        /// Their folders or URLs, in order. Each is a template. Default: `.`.
        paths: Vec<Text>,
        /// Arguments of `kustomize build`.
        build_args: Vec<Text>,
        /// What builds them. Default: `native`. Only in `devloop/v1`.
        renderer: Option<KustomizeRenderer>,
        /// The program to run in place of the `kustomize` on `PATH`. Only in `devloop/v1`.
        binary: Option<Text>,
    }

    /// A Flux Kustomization.
    struct Flux {
        /// The file that holds it.
        file: Text,
        /// Its name, where the file holds several.
        name: Option<Text>,
        /// The folder that its `spec.path` starts from. Default: the top of the git repository.
        root: Option<Text>,
        /// Files of patches for local use only, applied last.
        patches: Vec<Text>,
    }

    /// A kpt function.
    struct KptFunction {
        /// Its name.
        name: Text,
        /// Its `key:value` arguments.
        config_map: Vec<String>,
    }

    /// Which kinds and fields get image names and labels.
    struct ResourceSelector {
        /// Rules that add a kind, or replace its built-in rule.
        allow: Vec<ResourceFilter>,
        /// Rules that leave fields alone.
        deny: Vec<ResourceFilter>,
    }

    /// Fields of one kind. Paths look like `.spec.image`, and `.*` is every path.
    struct ResourceFilter {
        /// `Kind.group`, such as `Deployment.apps`.
        group_kind: Text,
        /// Paths of image names.
        image: Vec<String>,
        /// Paths of labels.
        labels: Vec<String>,
        /// Paths of pod specs.
        pod_spec: Vec<String>,
    }
}
