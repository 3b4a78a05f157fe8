//! The stages that `run`, `dev`, `deploy` and `apply` share.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use tokio_util::sync::CancellationToken;

use super::connect::{check_reachable, connect};
use super::flags::build::{BuildFlags, NameFlags};
use super::flags::cluster::ClusterFlags;
use super::flags::deploy::DeployFlags;
use super::flags::observe::ObserveFlags;
use super::flags::project::ProjectFlags;
use super::stop::Stop;
use crate::build::Builder;
use crate::config::Mode;
use crate::config::Project;
use crate::deploy::{DeployRequest as Job, DeployTarget, Deployer, Options, Results};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::image::Images;
use crate::observe::Observer;
use crate::render::Rendered;
use crate::sandbox::Sandbox;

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
}

/// All that follows rendering.
pub struct Pipeline {
    pub flags: PipelineFlags,
    pub deployer: Deployer,
    pub observer: Observer,
    /// Lives as long as the command.
    sandbox: Option<Sandbox>,
    rollouts: Vec<(
        Arc<crate::manifest::Object>,
        Arc<crate::observe::status::Options>,
    )>,
}

static NONE: std::sync::LazyLock<std::collections::HashSet<crate::manifest::ObjectId>> =
    std::sync::LazyLock::new(Default::default);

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
}

impl Pipeline {
    /// `holder` is given by `dev` alone.
    pub async fn open(
        mut flags: PipelineFlags,
        project: &Project,
        holder: Option<String>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let follow = flags.observe.follow(holder.is_some())?;
        let sandbox = if flags.deploy.sandbox {
            Some(flags.cluster.start_sandbox(reporter).await?)
        } else {
            None
        };
        let options = Options {
            holder,
            default_repo: flags.default_repo.clone(),
            ..flags.deploy.options()
        };
        let site = connect(
            Some(project),
            &flags.cluster,
            &flags.deploy.owner,
            options,
            reporter,
        )
        .await?;
        Ok(Self {
            observer: Observer::new(&site.cluster, follow, reporter),
            deployer: Deployer::new(site),
            flags,
            sandbox,
            rollouts: Vec::new(),
        })
    }

    pub fn target(&self) -> &DeployTarget {
        self.deployer.target()
    }

    pub fn is_sandbox(&self) -> bool {
        self.sandbox.is_some()
    }

    pub async fn builder(
        &self,
        mode: Mode,
        project: &Project,
        flags: &BuildFlags,
    ) -> Result<Builder> {
        let site = self.target();
        if self.is_sandbox()
            && project
                .modules
                .iter()
                .any(|module| !module.config.build.artifacts.is_empty())
        {
            site.reporter
                .notice("Images are named but not built: the sandbox cannot run them.");
        }
        let cluster = (!self.is_sandbox()).then_some(&site.cluster);
        flags
            .builder(
                mode,
                project,
                &self.flags.project,
                &self.flags.cluster,
                cluster,
                &site.reporter,
            )
            .await
    }

    pub async fn images(&self, builder: &Builder) -> Result<Images> {
        if self.is_sandbox() {
            builder.tags().await
        } else {
            builder.build().await
        }
    }

    pub fn job<'a>(&self, project: &'a Project, rendered: &'a Rendered) -> Result<Job<'a>> {
        let can_roll_out = !self.target().options.has_no_nodes;
        let rollouts = project.modules.iter().map(|module| {
            Ok(self
                .flags
                .observe
                .status(&module.config.deploy)?
                .filter(|_| can_roll_out)
                .map(Arc::new))
        });
        Ok(Job {
            project,
            rendered,
            rollouts: rollouts.collect::<Result<_>>()?,
            waits_between_modules: self.flags.observe.iterative_status_check,
            prunes: true,
            defers_pruning: false,
            held_images: &[],
            rolling_out: &NONE,
            failed_rollouts: &NONE,
            interrupt: CancellationToken::new(),
        })
    }

    async fn deploy_to_the_end(&mut self, job: &Job<'_>, results: &mut Results) -> Result<()> {
        self.deployer.retry_failed();
        loop {
            let (deployed, outcome) = self.deployer.deploy(job, results).await;
            self.rollouts.retain(|(old, _)| {
                !deployed.removed.contains(&old.id)
                    && deployed.rollouts.iter().all(|(new, _)| new.id != old.id)
            });
            self.rollouts.extend(deployed.rollouts);
            outcome?;
            let waited = match deployed.resume {
                _ if deployed.awaits => {
                    job.interrupt
                        .run_until_cancelled(self.await_rollouts())
                        .await
                }
                Some(resume) => job.interrupt.run_until_cancelled(resume).await.map(Ok),
                None => return Ok(()),
            };
            waited.unwrap_or_else(|| Err(Error::cancelled()))?;
        }
    }

    pub fn has_rollouts(&self) -> bool {
        !self.rollouts.is_empty()
    }

    pub async fn await_rollouts(&mut self) -> Result<()> {
        let target = self.deployer.target();
        let modules = self
            .rollouts
            .chunk_by(|one, other| Arc::ptr_eq(&one.1, &other.1));
        let waits = modules.map(|module| {
            let objects = module.iter().map(|(object, _)| &**object);
            crate::observe::status::wait(&target.cluster, objects, &module[0].1, &target.reporter)
        });
        let outcome = futures::future::try_join_all(waits).await;
        self.rollouts.clear();
        outcome.map(drop)
    }

    /// Logs and forwards follow what did go out, even if the rest failed.
    pub async fn deploy(
        &mut self,
        job: &Job<'_>,
        images: &Images,
        results: &mut Results,
    ) -> Result<()> {
        let deployed = self.deploy_to_the_end(job, results).await;
        let followed = self
            .observer
            .update(
                job.project,
                self.deployer.objects(),
                images,
                self.deployer.namespace(),
            )
            .await;
        deployed.and(followed)
    }

    /// Deploys what `prepare` gives and waits for it. An unreachable cluster cuts `prepare` short.
    pub async fn deploy_once(
        &mut self,
        project: &Project,
        prunes: bool,
        prepare: impl AsyncFnOnce(&Self) -> Result<(Images, Rendered)>,
    ) -> Result<()> {
        let mut results = Results::new(&self.target().reporter);
        let (images, rendered) = tokio::select! {
            biased;
            Err(error) = check_reachable(self.target()) => return Err(error),
            prepared = prepare(self) => prepared?,
        };
        let job = Job {
            prunes,
            ..self.job(project, &rendered)?
        };
        let mut outcome = self.deploy(&job, &images, &mut results).await;
        if outcome.is_ok() {
            outcome = self.await_rollouts().await;
        }
        if outcome.is_ok() || !results.is_empty() {
            results.summarise();
        }
        outcome
    }
}

/// Runs a deploy, then stays for logs and forwards if there are any. Ending those is no failure.
pub async fn until_stopped(
    deploy: impl Future<Output = Result<Pipeline>>,
    reporter: &Reporter,
) -> Result<()> {
    let stop = Stop::listen(reporter)?;
    let pipeline = tokio::select! {
        pipeline = deploy => pipeline?,
        () = stop.requested() => return Err(Error::cancelled().hint("run it again to finish, or `devloop delete` to undo it")),
    };
    if pipeline.observer.is_following() {
        reporter.notice("Press Ctrl-C to leave. The deployment stays.");
        stop.requested().await;
    }
    Ok(())
}
