//! `deploy` and `portForward`.

use serde::{Deserialize, Serialize};

use super::*;

/// The order in which objects are sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ApplyMode {
    /// Namespaces and CRDs first, then the rest at once where order cannot matter
    #[default]
    Batch,
    /// Entry by entry, exactly as declared
    Sequential,
}

/// What stands before each log line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum LogPrefix {
    /// The container's name.
    #[default]
    Container,
    /// The pod's and the container's names.
    PodAndContainer,
    /// Both names, or one where they are the same.
    Auto,
    /// Nothing.
    None,
}

/// A port's number or name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = "expected a port's name, or a number up to 65535"
)]
pub enum Port {
    Number(u16),
    Name(String),
}

impl Port {
    /// The number, even if it was written in quotes.
    pub fn number(&self) -> Option<u16> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(name) => name.parse().ok(),
        }
    }
}

impl Default for Port {
    fn default() -> Self {
        Self::Number(0)
    }
}

sections! {
    /// How objects reach the cluster.
    struct Deploy {
        /// Runs images on the Docker engine. Not implemented.
        docker: Option<Located<DockerDeploy>>,
        /// Installs charts as real releases.
        helm: Option<HelmDeploy>,
        /// Deploys through kpt. Not implemented.
        kpt: Option<Located<KptDeploy>>,
        /// Applies the objects from `manifests`. No kubectl is needed.
        kubectl: Option<KubectlDeploy>,
        /// Deploys to Cloud Run. Not implemented.
        cloudrun: Option<Located<CloudRunDeploy>>,
        /// The order in which objects are sent. Default: `batch`. Only in `devloop/v1`.
        apply_mode: Option<ApplyMode>,
        /// Applies the other objects after one fails. Only in `devloop/v1`.
        continue_on_error: Option<bool>,
        /// Whether to wait for workloads to roll out. Default: true.
        status_check: Option<bool>,
        /// How long to wait for them. Default: 600.
        status_check_deadline_seconds: Option<u64>,
        /// Keeps waiting when a container fails, until the deadline.
        tolerate_failures_until_deadline: bool,
        /// The context to deploy to, unless `--kube-context` names another.
        kube_context: Option<Text>,
        /// Regexes of the only contexts that may be changed. Only in `devloop/v1`.
        allowed_contexts: Vec<Text>,
        /// How containers' logs are shown.
        logs: Logs,
    }

    /// Applies the objects from `manifests`.
    struct KubectlDeploy {
        /// kubectl's flags. Those with a meaning in devloop get it; others are named in a warning.
        flags: KubectlFlags,
        /// The old place of `manifests.remoteManifests`. No effect.
        remote_manifests: Vec<Text>,
        /// The namespace for objects that name none, unless `-n` gives one. A template.
        default_namespace: Option<Text>,
        /// Commands to run around the apply.
        hooks: Hooks<DeployHook>,
    }

    /// kubectl's flags.
    struct KubectlFlags {
        /// For every command.
        global: Vec<Text>,
        /// For `kubectl apply`.
        apply: Vec<Text>,
        /// For `kubectl delete`.
        delete: Vec<Text>,
        /// Lets objects with unknown fields through.
        disable_validation: bool,
    }

    /// How containers' logs are shown.
    struct Logs {
        /// What stands before each line. Default: `container`.
        prefix: Option<LogPrefix>,
        /// Shortens lines that are JSON.
        json_parse: JsonParse,
    }

    /// Shortens log lines that are JSON.
    struct JsonParse {
        /// The top-level fields to show.
        fields: Vec<String>,
    }

    /// A local port that leads to the cluster.
    struct PortForward {
        /// `service`, `pod`, `deployment` or another workload's kind.
        resource_type: Text,
        /// Its name, as a template.
        resource_name: Text,
        /// Its namespace, as a template. Default: the one deployed to.
        namespace: Option<Text>,
        /// Its port, by number or name.
        port: Port,
        /// The local address to listen on. Default: `127.0.0.1`.
        address: Text,
        /// The local port. Default: the same as `port`. A busy one is replaced by a free one.
        local_port: Option<u16>,
    }

    /// Skaffold's Docker deployer. Not implemented.
    struct DockerDeploy {
        use_compose: bool,
        images: Vec<String>,
    }

    /// Skaffold's kpt deployer. Not implemented.
    struct KptDeploy {
        dir: Option<Text>,
        apply_flags: Vec<String>,
        flags: Vec<String>,
        name: String,
        #[serde(rename = "inventoryID")]
        inventory_id: String,
        namespace: String,
        force: bool,
        default_namespace: Option<String>,
    }

    /// Skaffold's Cloud Run deployer. Not implemented.
    struct CloudRunDeploy {
        projectid: String,
        region: String,
        hooks: Hooks<HostHook>,
    }
}
