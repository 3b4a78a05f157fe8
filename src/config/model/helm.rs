//! `manifests.helm` and `deploy.helm`.

use serde::{Deserialize, Serialize};

use super::*;

/// What applies the objects of a Helm release. `helm` renders them either way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum HelmApplier {
    /// devloop, unless the release needs something that only `helm` can do
    #[default]
    Devloop,
    /// Always `helm install` or `helm upgrade`
    Helm,
}

sections! {
    /// Charts that are rendered with `helm template`.
    struct HelmManifests {
        /// More arguments for `helm`.
        flags: HelmFlags,
        /// The charts, in order.
        releases: Vec<Release>,
    }

    /// Charts that are installed as real releases.
    struct HelmDeploy {
        /// What applies the releases' objects. Default: `devloop`.
        apply_with: Option<HelmApplier>,
        /// How many releases to install at once; 0 is no limit.
        concurrency: Option<usize>,
        /// The releases. Those under `manifests.helm` take their place, if there are any.
        releases: Vec<Release>,
        /// More arguments for `helm`.
        flags: HelmFlags,
        /// Commands to run around the installs.
        hooks: Hooks<DeployHook>,
    }

    /// More arguments for `helm`.
    struct HelmFlags {
        /// For every command.
        global: Vec<String>,
        /// For `helm install`.
        install: Vec<String>,
        /// For `helm upgrade`.
        upgrade: Vec<String>,
        /// For `helm dependency build`.
        dep_build: Vec<String>,
        /// For `helm template`.
        template: Vec<String>,
    }

    /// A chart and its values.
    struct Release {
        /// The release's name, as a template.
        name: Text,
        /// A local chart, as a template.
        chart_path: Option<Text>,
        /// A chart in a repository or registry, or its URL.
        remote_chart: Option<Text>,
        /// Values files, weakest first, as templates.
        values_files: Vec<Text>,
        /// The release's namespace, as a template.
        namespace: Option<Text>,
        /// The chart's version, as a template.
        version: Option<Text>,
        /// Values for `--set`.
        set_values: FlatValues,
        /// Values for `--set`. Keys and values are templates, which also see the built images.
        set_value_templates: FlatValues,
        /// Values for `--set-file`.
        set_files: IndexMap<String, Text>,
        /// Creates the namespace if it is missing.
        create_namespace: Option<bool>,
        /// Counts the release as deployed only once its objects are ready.
        wait: bool,
        /// Passes Helm 2's `--recreate-pods`.
        recreate_pods: bool,
        /// Does not run `helm dependency build`.
        skip_build_dependencies: bool,
        /// Leaves the chart's tests out of rendered objects.
        skip_tests: bool,
        /// Runs Helm through the `secrets` plugin.
        use_helm_secrets: bool,
        /// The URL of the repository that has `remoteChart`, as a template.
        repo: Option<Text>,
        /// Whether to upgrade a release that exists. Default: only for a local chart.
        upgrade_on_change: Option<bool>,
        /// Values that beat `valuesFiles`.
        overrides: serde_json::Map<String, serde_json::Value>,
        /// Packages the chart before it is installed.
        packaged: Option<Packaged>,
        /// Releases to install first.
        depends_on: Vec<Text>,
    }

    /// Arguments of `helm package`.
    struct Packaged {
        /// The chart's version, as a template.
        version: Option<Text>,
        /// The application's version, as a template.
        app_version: Option<Text>,
    }
}
