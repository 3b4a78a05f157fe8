//! What the command line and the cluster decide about a build.

use std::path::PathBuf;
use std::sync::Arc;

use super::{BuiltImages, LocalCluster, LocalRegistry, Nodes, Platform};
use crate::config::Mode;
use crate::hooks::HookEnv;
use crate::image::DefaultRepo;
use crate::transform::debug;

#[derive(Default)]
pub struct Options {
    pub mode: Mode,
    pub working_dir: PathBuf,
    /// Only the artifacts whose names contain one of these, and those that they require.
    pub only: Vec<String>,
    /// Replaces every tag policy.
    pub tag: Option<String>,
    pub repo: DefaultRepo,
    /// Overrides the config.
    pub push: Option<bool>,
    /// For modules that do not say.
    pub pushes_by_default: bool,
    pub local_cluster: Option<LocalCluster>,
    pub local_registry: Option<LocalRegistry>,
    /// Images that are not pushed go into the local cluster's nodes.
    pub loads: bool,
    pub nodes: Nodes,
    /// Overrides each module's `build.platforms`.
    pub platforms: Vec<Platform>,
    pub one_platform: bool,
    /// A buildx builder to use in place of the engine's own.
    pub buildx_builder: Option<String>,
    /// Overrides the config; 0 is no limit.
    pub concurrency: Option<usize>,
    pub uses_cache: bool,
    pub cache_file: Option<PathBuf>,
    /// Looks in Skaffold's cache first.
    pub adopts: bool,
    pub insecure_registries: Vec<String>,
    /// Where to note each image that is built.
    pub built_images: Option<BuiltImages>,
    /// The project's `test` section applies.
    pub tests: bool,
    /// Passed on to builders that run tests of their own.
    pub skip_tests: bool,
    pub hook_env: HookEnv,
    /// For `debug`, which must know what is in each image.
    pub debug: Option<Arc<debug::Session>>,
}

/// How many builds run at once unless the user says. Builds often wait for downloads, so a small
/// machine gets more than it has processors.
pub fn default_concurrency() -> usize {
    std::thread::available_parallelism()
        .map_or(0, usize::from)
        .clamp(8, 16)
}
