//! The one typed config: Skaffold's newest schema plus devloop's own settings.
//!
//! Doc comments here are the descriptions in the JSON Schema. Paths stay as written:
//! [`Module::path`](super::Module::path) resolves them. An empty string counts as unset.

/// Declares config sections. Every field is public and optional, and is left out of printed
/// configs while it has its default. `rules` says which are required or exclude each other.
macro_rules! sections {
    ($(
        $(#[$about:meta])*
        struct $name:ident { $($(#[$field_about:meta])* $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$about])*
        #[derive(Debug, Clone, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {$(
            $(#[$field_about])*
            #[serde(skip_serializing_if = "crate::config::model::is_default")]
            pub $field: $type,
        )*}
    )*};
}

mod artifact;
mod build;
mod deploy;
mod helm;
mod hooks;
mod manifests;
mod profile;
mod remote_build;
mod values;
mod verify;

pub use artifact::*;
pub use build::*;
pub use deploy::*;
pub use helm::*;
pub use hooks::*;
use indexmap::IndexMap;
pub use manifests::*;
pub use profile::*;
pub use remote_build::*;
pub use values::*;
pub use verify::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

sections! {
    /// One module of a project. A file may hold several, separated by `---`.
    struct Config {
        /// `devloop/v1`, or any version of Skaffold's schema.
        api_version: String,
        /// Always `Config`.
        kind: String,
        /// Names this module and the project.
        metadata: Metadata,
        /// Other modules, which are built and deployed before this one.
        requires: Vec<Located<Requirement>>,
        /// The images to build.
        build: Build,
        /// Tests of built images. A failure blocks the deploy.
        test: Vec<Test>,
        /// Where the Kubernetes objects come from.
        manifests: Manifests,
        /// How the objects reach the cluster.
        deploy: Deploy,
        /// Local ports that lead to the cluster.
        port_forward: Vec<Located<PortForward>>,
        /// Which kinds and fields get image names and labels.
        resource_selector: ResourceSelector,
        /// Containers that `devloop verify` runs.
        verify: Vec<Verify>,
        /// Containers that `devloop exec NAME` runs.
        custom_actions: Vec<Action>,
        /// Variations of this module, switched on by `-p` or by their `activation`.
        profiles: Vec<Profile>,
    }

    /// Names a module and its project.
    struct Metadata {
        /// What `-m` and `requires.configs` call this module.
        name: Option<Text>,
        /// Tells this project's objects from other projects' in a cluster. Only in `devloop/v1`.
        project_id: Option<Text>,
        /// Notes for other tools. They are not put on any object.
        labels: IndexMap<String, String>,
        /// Notes for other tools. They are not put on any object.
        annotations: IndexMap<String, String>,
    }

    /// Modules that this one needs.
    struct Requirement {
        /// The names of the modules to take. Default: all in the file.
        configs: Vec<Text>,
        /// A config file, its folder or a URL, relative to this file. Default: this file.
        path: Option<Text>,
        /// A config in a git repository.
        git: Option<GitSource>,
        /// A config in a Cloud Storage bucket. Not implemented.
        google_cloud_storage: Option<BucketSource>,
        /// A config in a repository linked to Cloud Build. Not implemented.
        google_cloud_build_repo_v2: Option<LinkedRepoSource>,
        /// Profiles to switch on in the required modules.
        active_profiles: Vec<RequiredProfile>,
    }

    /// A config in a git repository, which is cloned into a cache.
    struct GitSource {
        /// What to pass to `git clone`.
        repo: Text,
        /// The config file or its folder, from the top of the repository.
        path: Option<Text>,
        /// A branch, tag or commit. Default: the repository's default branch.
        r#ref: Option<Text>,
        /// Whether to fetch on every run. Default: true.
        sync: Option<bool>,
    }

    /// A config in a Cloud Storage bucket.
    struct BucketSource {
        /// The objects to copy.
        source: Option<String>,
        /// The config file among them.
        path: Option<String>,
        /// Whether to copy them on every run.
        sync: Option<bool>,
    }

    /// A config in a repository linked to Cloud Build.
    struct LinkedRepoSource {
        /// The Google Cloud project.
        #[serde(rename = "projectID")]
        project_id: String,
        /// The connection's region.
        region: String,
        /// The connection's name.
        connection: String,
        /// The repository's name.
        repo: String,
        /// The config file in the repository.
        path: Option<String>,
        /// A branch, tag or commit.
        r#ref: Option<String>,
        /// Whether to fetch on every run.
        sync: Option<bool>,
    }

    /// A profile to switch on in a required module.
    struct RequiredProfile {
        /// The profile's name in the required module.
        name: Text,
        /// Only while one of these profiles of this module is on. Default: always.
        activated_by: Vec<Text>,
    }
}
