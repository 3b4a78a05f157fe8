//! From flags to the loop that `run`, `dev`, `deploy` and `apply` share.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use indexmap::IndexSet;

use super::connect::{check_reachable, connect};
use super::contexts::{self, Group};
use super::flags::build::{BuildFlags, NameFlags};
use super::flags::cluster::ClusterFlags;
use super::flags::deploy::DeployFlags;
use super::flags::observe::ObserveFlags;
use super::flags::project::ProjectFlags;
use super::flags::render::RenderFlags;
use super::stop::Stop;
use crate::config::{Mode, Project};
use crate::deploy::Options;
use crate::dev::{self, ImageSource, Loaded, Manifests, Message, Stages};
use crate::error::{Code, Error, Result};
use crate::event::{Detail, Reporter};
use crate::image::Images;
use crate::observe::Observer;
use crate::render::{self, Renderer};
use crate::sandbox::Sandbox;
use crate::transform::debug;

#[derive(clap::Args, Clone)]
pub struct PipelineFlags {
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub deploy: DeployFlags,
    #[command(flatten)]
    observe: ObserveFlags,
    #[arg(skip)]
    default_repo: Option<String>,
    /// The manifests' images are deployed as they are written.
    #[arg(skip)]
    pub builds_nothing: bool,
    #[arg(skip)]
    pub debug: Option<super::debug::Setup>,
    /// Each context has its own, as it has its own settings.
    #[arg(skip)]
    debug_session: Option<Arc<debug::Session>>,
}

/// The stages of one command, connected to their cluster.
pub struct Pipeline {
    pub flags: PipelineFlags,
    pub stages: Stages,
    /// Lives as long as the command.
    sandbox: Option<Sandbox>,
}

impl PipelineFlags {
    /// The command line that deletes what these flags deploy. It names the active profiles, since
    /// some may have been switched on by the command.
    pub fn delete_command(&self, project: &Project) -> String {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let list =
            |names: IndexSet<&str>| (!names.is_empty()).then(|| Vec::from_iter(names).join(","));
        let modules = self.project.module.iter().map(String::as_str);
        let profiles = project.modules.iter().flat_map(|module| &module.profiles);
        let flags = [
            ("-f", path(&self.project.filename)),
            ("-m", list(modules.collect())),
            ("-p", list(profiles.map(|name| name.as_str()).collect())),
            ("-n", self.cluster.namespace.clone()),
            ("--kube-context", self.cluster.kube_context.clone()),
            ("--kubeconfig", path(&self.cluster.kubeconfig)),
            ("--project-id", self.deploy.owner.project_id.clone()),
        ];
        let given = flags.iter().filter_map(|(flag, value)| {
            let quoted = shlex::try_quote(value.as_ref()?).ok()?;
            Some(format!(" {flag} {quoted}"))
        });
        format!("devloop delete{}", given.collect::<String>())
    }

    /// Whether these are the flags of `dev` or of `debug`.
    pub fn watching_mode(&self) -> Mode {
        self.debug.as_ref().map_or(Mode::Dev, |_| Mode::Debug)
    }

    pub fn tails_in_dev(&self) -> bool {
        self.observe.follow(Mode::Dev).logs
    }

    /// Hooks are told the default repo, which is a flag of the build.
    pub fn naming(self, names: &NameFlags) -> Self {
        Self {
            default_repo: names.default_repo.clone(),
            ..self
        }
    }

    /// The flags that the config must be loaded with.
    pub fn resolved(mut self, reporter: &Reporter) -> Self {
        if self.deploy.sandbox {
            self.cluster.choose_sandbox(reporter);
        }
        self
    }

    /// The project's modules by context, each part with flags that lead there. Fails if one of the
    /// contexts is not allowed.
    pub fn by_context(
        self,
        mode: Mode,
        project: Project,
        reporter: &Reporter,
    ) -> Result<Vec<(Self, Project)>> {
        if self.deploy.sandbox {
            return Ok(vec![(self, project)]);
        }
        let groups = contexts::split_allowed(mode, &project, &self.project, &self.cluster)?;
        if mode != Mode::Apply {
            contexts::explain_split(&groups, reporter);
        }
        let part = |Group { project, cluster }| {
            (
                Self {
                    cluster,
                    ..self.clone()
                },
                project,
            )
        };
        Ok(groups.into_iter().map(part).collect())
    }

    /// The project's own manifests, rendered as `render` says.
    pub fn manifests(&self, render: &RenderFlags) -> Manifests {
        Manifests::Files(Box::new(Renderer::new(render::Options {
            default_repo: self.default_repo.clone(),
            debug: self.debug_session.clone(),
            ..render.options(&self.cluster)
        })))
    }
}

impl Pipeline {
    /// `manifests` gets the flags once they name the cluster, which a sandbox does only now.
    pub async fn open(
        mode: Mode,
        mut flags: PipelineFlags,
        project: &Project,
        manifests: Box<dyn FnOnce(&PipelineFlags) -> Manifests + '_>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let is_dev = mode.watches();
        let follow = flags.observe.follow(mode);
        let sandbox = if flags.deploy.sandbox {
            Some(flags.cluster.start_sandbox(reporter).await?)
        } else {
            None
        };
        let options = Options {
            dev_run_id: is_dev.then(|| format!("{:016x}", fastrand::u64(..))),
            default_repo: flags.default_repo.clone(),
            ..flags.deploy.options()
        };
        let owner = &flags.deploy.owner;
        let target = connect(Some(project), &flags.cluster, owner, options, reporter).await?;
        if let Some(setup) = &flags.debug {
            let stored = flags.project.settings(&target.options.context)?;
            let session = debug::Session::new(setup.flags.settings(&stored), reporter);
            flags.debug_session = Some(Arc::new(session));
        }
        let observer = Observer::new(&target.cluster, follow, reporter);
        let waits_between_modules = flags.observe.iterative_status_check;
        Ok(Self {
            stages: Stages::new(target, observer, manifests(&flags), waits_between_modules),
            flags,
            sandbox,
        })
    }

    /// One for each part of [`PipelineFlags::by_context`], to deploy the project's own manifests.
    pub async fn open_each(
        mode: Mode,
        parts: Vec<(PipelineFlags, Project)>,
        render: &RenderFlags,
        reporter: &Reporter,
    ) -> Result<Vec<(Self, Project)>> {
        let checks_first = mode.watches() || parts.len() > 1;
        let mut opened = Vec::new();
        for (flags, project) in parts {
            let manifests = Box::new(|flags: &PipelineFlags| flags.manifests(render));
            let pipeline = Self::open(mode, flags, &project, manifests, reporter).await?;
            if checks_first {
                check_reachable(&pipeline.stages.target).await?;
            }
            opened.push((pipeline, project));
        }
        Ok(opened)
    }

    pub fn is_sandbox(&self) -> bool {
        self.sandbox.is_some()
    }

    /// A project whose images are to be built.
    pub async fn with_builder(
        &self,
        mode: Mode,
        project: Project,
        build: &BuildFlags,
    ) -> Result<Loaded> {
        let (flags, target) = (&self.flags, &self.stages.target);
        if flags.builds_nothing {
            return self.with_images(project, ImageSource::Given(Images::default()));
        }
        let cluster = (!self.is_sandbox()).then_some(&target.cluster);
        let reporter = &target.reporter;
        let mut builder = build
            .builder(
                mode,
                &project,
                &flags.project,
                &flags.cluster,
                cluster,
                reporter,
            )
            .await?;
        if flags.deploy.owner.adopt && matches!(mode, Mode::Run | Mode::Dev) {
            builder.adopt_skaffolds_images();
        }
        builder.debug_with(flags.debug_session.clone());
        if let Some(setup) = &flags.debug {
            setup.note_sources(&project);
        }
        if !self.is_sandbox() {
            return self.with_images(project, ImageSource::Builder(Box::new(builder)));
        }
        if builder.names().next().is_some() {
            reporter.notice("Images are named but not built: the sandbox cannot run them.");
        }
        self.with_images(project, ImageSource::Given(builder.tags().await?))
    }

    pub fn with_images(&self, project: Project, images: ImageSource) -> Result<Loaded> {
        let can_roll_out = !self.stages.target.options.has_no_nodes;
        let is_local = self.flags.cluster.is_local();
        let mut rollouts = Vec::new();
        for module in &project.modules {
            let status = self.flags.observe.status(&module.config.deploy, is_local)?;
            rollouts.push(status.filter(|_| can_roll_out).map(Arc::new));
        }
        Ok(Loaded {
            project,
            images,
            rollouts,
        })
    }

    /// Runs the loop with no watcher. An unreachable cluster cuts the builds short.
    async fn deploy(&self, loaded: Loaded, stop: &Stop) -> Result<()> {
        let outage = Cell::new(None);
        let stopped = async {
            tokio::select! {
                Err(error) = check_reachable(&self.stages.target) => outage.set(Some(error)),
                () = stop.requested() => {}
            }
            Message::Stop
        };
        let commands = stopped.into_stream().boxed_local();
        match dev::run(&self.stages, loaded, None, commands).await {
            Err(error) if error.code() == Code::Cancelled => {
                Err(outage.take().unwrap_or_else(interrupted))
            }
            outcome => outcome,
        }
    }
}

/// Deploys what `prepare` gives, one context after another, then stays for logs and forwards if
/// there are any. Ending those is no failure.
pub async fn deploy_once(
    prepare: futures::future::LocalBoxFuture<'_, Result<Vec<(Pipeline, Loaded)>>>,
    reporter: &Reporter,
) -> Result<()> {
    let stop = Stop::listen(reporter)?;
    let prepared = tokio::select! {
        prepared = prepare => prepared?,
        () = stop.requested() => return Err(interrupted()),
    };
    let mut deployed = Vec::new();
    for (pipeline, loaded) in prepared {
        pipeline.deploy(loaded, &stop).await?;
        deployed.push(pipeline);
    }
    if deployed.iter().any(|it| it.stages.observer.is_following()) {
        reporter.detail(Detail::Following);
        reporter.notice("Press Ctrl-C to leave. The deployment stays.");
        stop.requested().await;
    }
    Ok(())
}

fn interrupted() -> Error {
    Error::cancelled().hint("run it again to finish, or `devloop delete` to undo it")
}
