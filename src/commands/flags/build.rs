//! How images are built and named.

use std::path::PathBuf;

use super::cluster::ClusterFlags;
use super::images::artifacts;
use super::project::ProjectFlags;
use crate::build::{Builder, BuiltImages, LocalCluster, LocalRegistry, Nodes, Options, Platform};
use crate::cluster::Cluster;
use crate::config::Mode;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::hooks::HookEnv;
use crate::image::{DefaultRepo, Images};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct NameFlags {
    /// Registry, with any path, to put every image under
    #[arg(short, long, value_name = "REPO")]
    pub default_repo: Option<String>,
    /// Tag for every image, in place of the tag policy
    #[arg(short, long)]
    tag: Option<String>,
    /// Treat a context that is named after a minikube profile as local [default: true]
    #[arg(long)]
    detect_minikube: Option<bool>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Images")]
pub struct BuildFlags {
    #[command(flatten)]
    pub names: NameFlags,
    /// Only the artifacts whose names contain this, and those that they require
    #[arg(short, long, value_name = "TEXT", value_delimiter = ',')]
    build_image: Vec<String>,
    /// Push images [default: unless the cluster is local]
    #[arg(long)]
    push: Option<bool>,
    /// Platforms to build for, such as linux/arm64
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',')]
    platform: Vec<Platform>,
    /// Build only for the platforms of the cluster's nodes [default: true for run and dev]
    #[arg(long)]
    check_cluster_node_platforms: Option<bool>,
    /// Build for one platform, this machine's if it is wanted [default: true for dev]
    #[arg(long)]
    disable_multi_platform_build: Option<bool>,
    /// buildx builder for Dockerfiles [default: $BUILDX_BUILDER, or the engine's own]
    #[arg(long, value_name = "NAME")]
    builder: Option<String>,
    /// How many images to build at once; 0 is no limit [default: as configured, or 8 to 16]
    #[arg(long, value_name = "COUNT")]
    build_concurrency: Option<isize>,
    /// Reuse an image whose inputs have not changed [default: true]
    #[arg(long)]
    cache_artifacts: Option<bool>,
    /// Where to record what was built [default: in ~/.cache/devloop]
    #[arg(long, value_name = "FILE")]
    cache_file: Option<PathBuf>,
    /// Registries to reach without verified TLS
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    insecure_registry: Vec<String>,
    /// Leave out the `test` section, and ask builders to skip their own tests
    #[arg(long)]
    skip_tests: bool,
    /// Build for this minikube profile, whatever the context is called
    #[arg(long, value_name = "NAME")]
    minikube_profile: Option<String>,
    /// Set by a command that removes its images when it ends.
    #[arg(skip)]
    pub built_images: Option<BuiltImages>,
}

impl NameFlags {
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref().filter(|tag| !tag.is_empty())
    }
}

impl BuildFlags {
    pub fn uses_cache(&self) -> bool {
        self.cache_artifacts.unwrap_or(true)
    }

    pub fn skips_tests(&self) -> bool {
        self.skip_tests
    }

    pub fn may_push(&self) -> bool {
        self.push != Some(false)
    }

    /// A script may pass the names of all changed folders, of which only some are artifacts.
    pub fn warn_of_unmatched_names(&self, project: &Project, reporter: &Reporter) {
        for part in &self.build_image {
            if !artifacts(project).any(|name| name.contains(part)) {
                let warning = Error::new(format!("no artifact's name contains `{part}`"));
                reporter.warn(warning.suggest(part, artifacts(project)));
            }
        }
    }

    /// `cluster` is where the images will be deployed. With it, they are built for its nodes,
    /// tested, and loaded into it if it is local. It is not asked anything if there are no artifacts.
    pub async fn builder(
        &self,
        mode: Mode,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
        cluster: Option<&Cluster>,
        reporter: &Reporter,
    ) -> Result<Builder> {
        if project
            .modules
            .iter()
            .all(|module| module.config.build.artifacts.is_empty())
        {
            return Builder::new(project, Options::default(), reporter);
        }
        // Having no context is fine for a build, but a fault in the file would go unnoticed.
        if let Err(error) = cluster_flags.target(None)
            && error.location().is_some()
        {
            reporter.warn(error.note("images are named and pushed as if there were no kubeconfig"));
        }
        let mut options = self.options(mode, project, project_flags, cluster_flags)?;
        options.tests = cluster.is_some() && !self.skip_tests;
        options.loads &= cluster.is_some();
        let checks_nodes = self
            .check_cluster_node_platforms
            .unwrap_or(cluster.is_some());
        let connect = async || {
            let context = project.kube_context().map(|name| name.as_str());
            Cluster::connect(&cluster_flags.target(context)?).await
        };
        // Only the nodes can say whether this kind of cluster needs a push.
        let is_undecided = options.local_cluster == Some(LocalCluster::DesktopVm)
            && (cluster.is_some() || mode == Mode::Build);
        let connected = match cluster {
            None if checks_nodes => Some(connect().await?),
            None if is_undecided && self.push.is_none() => connect().await.ok(),
            given => given.cloned(),
        };
        if let Some(cluster) = &connected {
            self.ask_cluster(cluster, checks_nodes, &mut options, reporter)
                .await;
        }
        if is_undecided && options.nodes.run_docker != Some(true) {
            options.local_cluster = None;
            options.pushes_by_default = true;
        }
        Builder::new(project, options, reporter)
    }

    /// Reads the kubeconfig and the stored settings, and uses no network.
    pub fn options(
        &self,
        mode: Mode,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
    ) -> Result<Options> {
        let configured = project.kube_context().map(|name| name.as_str());
        let target = cluster_flags.target(configured).ok();
        // A machine that only builds may lack the context, whose name and settings still count.
        let context = match (&target, &cluster_flags.destination) {
            (Some(target), _) => Some(&*target.context),
            (None, Some(destination)) => Some(&*destination.context),
            (None, None) => cluster_flags.kube_context.as_deref().or(configured),
        };
        let context = context.unwrap_or_default();
        let settings = match &cluster_flags.destination {
            Some(destination) => destination.settings.clone()?,
            None => project_flags.settings(context)?,
        };
        let detected = || {
            LocalCluster::detect(
                context,
                target.as_ref().map_or(context, |target| &target.cluster),
                settings.local_cluster,
                self.names.detect_minikube.unwrap_or(true),
            )
        };
        let repo = self.names.default_repo.clone().or(settings.default_repo);
        let has_repo = repo.as_ref().is_some_and(|repo| !repo.is_empty());
        let local_cluster = self
            .minikube_profile
            .clone()
            .map(LocalCluster::Minikube)
            .or_else(detected)
            .filter(|cluster| !(has_repo && *cluster == LocalCluster::DesktopVm));
        let loads = match local_cluster {
            Some(LocalCluster::Kind(_)) => settings.kind_disable_load != Some(true),
            Some(LocalCluster::K3d(_)) => settings.k3d_disable_load != Some(true),
            Some(_) => true,
            None => false,
        };
        let buildx_builder = self
            .builder
            .clone()
            .or_else(|| std::env::var("BUILDX_BUILDER").ok());
        Ok(Options {
            mode,
            working_dir: project.dir.clone(),
            only: self.build_image.clone(),
            tag: self.names.tag().map(str::to_owned),
            hook_env: (HookEnv::new(&project.dir)
                .with_kubeconfig(cluster_flags.access().kubeconfig.as_deref()))
            .with_optional("DEFAULT_REPO", repo.as_ref())
            .with_optional("MULTI_LEVEL_REPO", settings.multi_level_repo),
            repo: DefaultRepo {
                repo: repo.unwrap_or_default(),
                multi_level: settings.multi_level_repo == Some(true),
            },
            push: self.push,
            pushes_by_default: !loads,
            local_cluster,
            local_registry: None,
            loads,
            nodes: Nodes::default(),
            platforms: self.platform.clone(),
            one_platform: self.disable_multi_platform_build.unwrap_or(mode.watches()),
            buildx_builder: buildx_builder.filter(|name| !name.is_empty()),
            concurrency: self
                .build_concurrency
                .and_then(|count| count.try_into().ok()),
            uses_cache: self.uses_cache(),
            cache_file: self.cache_file.clone(),
            adopts: false,
            insecure_registries: [self.insecure_registry.clone(), settings.insecure_registries]
                .concat(),
            built_images: self.built_images.clone(),
            debug: None,
            tests: false,
            skip_tests: self.skip_tests,
        })
    }

    /// The same images, with the platforms that their registries give.
    pub async fn with_platforms(
        &self,
        images: &Images,
        project: &Project,
        project_flags: &ProjectFlags,
        cluster_flags: &ClusterFlags,
        reporter: &Reporter,
    ) -> Result<Images> {
        let options = self.options(Mode::Render, project, project_flags, cluster_flags)?;
        let builder = Builder::new(project, options, reporter)?;
        Ok(builder.with_platforms(images).await)
    }

    async fn ask_cluster(
        &self,
        cluster: &Cluster,
        checks_nodes: bool,
        options: &mut Options,
        reporter: &Reporter,
    ) {
        let registry = async {
            options.local_cluster.as_ref()?;
            LocalRegistry::read(cluster).await
        };
        let needs_runtime = options.local_cluster == Some(LocalCluster::DesktopVm);
        let nodes = async {
            if checks_nodes || needs_runtime {
                Nodes::read(cluster, options.loads || needs_runtime).await
            } else {
                Nodes::default()
            }
        };
        let (registry, nodes) = tokio::join!(registry, nodes);
        options.nodes = nodes;
        if !checks_nodes {
            options.nodes.platforms.clear();
        }
        let has_no_repo = options.repo.repo.is_empty() && self.names.default_repo.is_none();
        if let Some(LocalRegistry { host, .. }) = registry.as_ref().filter(|_| has_no_repo) {
            reporter.notice(format!("Using the cluster's own registry, {host}"));
            (options.repo.repo, options.pushes_by_default) = (host.clone(), true);
        }
        options.local_registry = registry;
    }
}

impl From<NameFlags> for BuildFlags {
    fn from(names: NameFlags) -> Self {
        Self {
            names,
            ..Self::default()
        }
    }
}
