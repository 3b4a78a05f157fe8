//! `profiles`.

use serde::{Deserialize, Serialize};

use super::*;

/// What a patch does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PatchOp {
    Add,
    Remove,
    #[default]
    Replace,
    Move,
    Copy,
    Test,
}

sections! {
    /// A variation of a module. Its sections overlay the module's, and then its patches apply.
    struct Profile {
        /// What `-p` calls it.
        name: Text,
        /// Switches it on when any entry holds.
        activation: Vec<Activation>,
        /// Needs every entry of `activation` to hold.
        requires_all_activations: bool,
        /// JSON patches on the module.
        patches: Vec<Patch>,
        /// Overlays `build`.
        build: Build,
        /// Replaces `test`.
        test: Vec<Test>,
        /// Overlays `manifests`.
        manifests: Manifests,
        /// Overlays `deploy`.
        deploy: Deploy,
        /// Replaces `portForward`.
        port_forward: Vec<Located<PortForward>>,
        /// Overlays `resourceSelector`.
        resource_selector: ResourceSelector,
        /// Replaces `verify`.
        verify: Vec<Verify>,
        /// Replaces `customActions`.
        custom_actions: Vec<Action>,
    }

    /// Conditions that must all hold. Each is an unanchored regex, and a leading `!` negates it.
    struct Activation {
        /// `NAME=regex`. `NAME=` holds when the variable is empty or unset.
        env: Option<Text>,
        /// The context's name.
        kube_context: Option<Text>,
        /// The command, such as `dev`.
        command: Option<Text>,
    }

    /// One JSON Patch operation.
    struct Patch {
        /// Default: `replace`.
        op: PatchOp,
        /// Such as `/build/artifacts/0/docker/target`.
        path: Text,
        /// The source of `move` and `copy`.
        from: Option<Text>,
        /// The value for `add`, `replace` and `test`.
        value: Option<Raw>,
    }
}
