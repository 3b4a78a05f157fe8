//! Commands that run before and after a stage.

use serde::{Deserialize, Serialize};

use super::*;

/// Commands to run around a stage. A failure stops the stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(test, schemars(rename = "{T}s"))]
pub struct Hooks<T: Default> {
    /// Run first, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<T>,
    /// Run afterwards, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<T>,
}

sections! {
    /// A command on this machine.
    struct HostHook {
        /// The program and its arguments. No shell reads them.
        command: Located<Vec<String>>,
        /// Only on these systems: `linux`, `darwin`, `windows`. Default: all.
        os: Vec<String>,
        /// The folder to run in. Default: the working directory.
        dir: Option<Text>,
        /// Takes the command's output as the new manifests. Only under `manifests.hooks.after`.
        with_change: bool,
    }

    /// A command around rendering. Those that come after read the manifests on stdin.
    struct RenderHook {
        /// A command on this machine.
        host: Option<HostHook>,
    }

    /// A command around a file sync.
    struct SyncHook {
        /// A command on this machine.
        host: Option<HostHook>,
        /// A command in each container that gets the files.
        container: Option<ContainerHook>,
    }

    /// A command in a container.
    struct ContainerHook {
        /// The program and its arguments. No shell reads them.
        command: Located<Vec<String>>,
    }

    /// A command around a deploy.
    struct DeployHook {
        /// A command on this machine.
        host: Option<HostHook>,
        /// A command in deployed containers.
        container: Option<NamedContainerHook>,
    }

    /// A command in the containers that match.
    struct NamedContainerHook {
        /// The program and its arguments. No shell reads them.
        command: Located<Vec<String>>,
        /// A glob of pod names.
        pod_name: Text,
        /// A glob of container names. Default: all.
        container_name: Option<Text>,
    }
}
