//! Runs a group of containers to their ends.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use futures::future::{join_all, try_join_all};

use super::group::{Group, Member};
use crate::build::Engine;
use crate::build::output;
use crate::config::env_file;
use crate::error::{Error, Result};
use crate::event::{Event, Reporter};
use crate::event::{Progress, RunningTask};
use crate::image::{Images, Reference};
use crate::program::Program;

/// On Docker's own networks, containers cannot find each other by name.
const BUILT_IN_NETWORKS: [&str; 4] = ["bridge", "default", "host", "none"];

type Variables = BTreeMap<String, String>;

pub struct Runner<'a> {
    pub engine: Engine,
    pub images: Images,
    pub env_file: Option<&'a Path>,
    pub network: Option<&'a str>,
    pub reporter: &'a Reporter,
}

/// A `docker` command that removes something. It runs when dropped, so also after Ctrl-C.
struct Removal(Option<Program>);

impl Drop for Removal {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(Program::text_blocking) {
            tracing::info!("{error:#}");
        }
    }
}

impl Runner<'_> {
    pub async fn run(&self, group: &Group<'_>) -> Result<()> {
        let variables = self
            .env_file
            .map(env_file::read)
            .transpose()?
            .unwrap_or_default();
        let variables = Variables::from_iter(variables);
        let run_name = format!("devloop-{:012x}", fastrand::u64(..1 << 48));
        let mut network_removal = Removal(None);
        if self.network.is_none() {
            network_removal.0 = Some(
                self.engine
                    .docker()
                    .await
                    .args(["network", "rm", &run_name]),
            );
            run_uncancelled(
                self.engine
                    .docker()
                    .await
                    .args(["network", "create", &run_name]),
            )?;
        }
        let (network, run_name, variables) =
            (self.network.unwrap_or(&run_name), &run_name, &variables);
        let runs = group
            .members
            .iter()
            .enumerate()
            .map(|(index, member)| async move {
                let task = self.reporter.start((group.task)(member.name.to_string()));
                let outcome = self
                    .run_one(
                        member,
                        &format!("{run_name}-{index}"),
                        network,
                        variables,
                        &task,
                    )
                    .await;
                task.finish(outcome)
                    .map_err(|error| error.about(member.name).at(&member.container.name.at))
            });
        if group.fails_fast {
            return try_join_all(runs).await.map(drop);
        }
        let mut failures: Vec<_> = join_all(runs)
            .await
            .into_iter()
            .filter_map(Result::err)
            .collect();
        let last = failures.pop();
        failures
            .into_iter()
            .for_each(|error| self.reporter.send(Event::Error(error)));
        last.map_or(Ok(()), Err)
    }

    async fn run_one(
        &self,
        member: &Member<'_>,
        name: &str,
        network: &str,
        shared: &Variables,
        task: &RunningTask,
    ) -> Result<()> {
        let container = member.container;
        task.progress(Progress::Starting);
        let image = self.fetch(member).await?;
        let own = container
            .env
            .iter()
            .map(|variable| (variable.name.clone(), variable.value.clone()));
        let variables: Variables = own.chain(shared.clone()).collect();
        // A file keeps values out of the list of processes, but cannot hold a line break.
        let (in_flags, in_file): (Vec<_>, Vec<_>) = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .partition(|pair| pair.contains(['\n', '\r']));
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(in_file.join("\n").as_bytes())?;

        let has_names = !BUILT_IN_NETWORKS.contains(&network) && !network.starts_with("container:");
        let create = (self.engine.docker().await)
            .args([
                "create",
                "--pull=never",
                &format!("--name={name}"),
                &format!("--network={network}"),
            ])
            .args(has_names.then(|| format!("--network-alias={}", container.name)))
            .args(
                container
                    .command
                    .first()
                    .map(|program| format!("--entrypoint={program}")),
            )
            .args(in_flags.iter().map(|pair| format!("--env={pair}")))
            .arg("--env-file")
            .arg(file.path())
            .args(["--", &image])
            .args(container.command.iter().skip(1).chain(&container.args));
        let _removal = Removal(Some(self.engine.docker().await.args([
            "rm",
            "--force",
            "--volumes",
            name,
        ])));
        run_uncancelled(create)?;
        task.progress(Progress::Running);
        let start = self.engine.docker().await.args(["start", "--attach", name]);
        let ran = async {
            output::run_logged(task, start)
                .await
                .map_err(|error| Error::new(error.message().replace("`docker`", "the container")))
        };
        output::within(member.timeout, ran).await
    }

    async fn fetch(&self, member: &Member<'_>) -> Result<String> {
        let written = &member.container.image;
        let built = self.images.get(written);
        let image = built
            .cloned()
            .map_or_else(|| Reference::parse(written), Ok)
            .map_err(|error| error.at(&written.at))?
            .to_string();
        if built.is_some() || member.uses_local_images {
            self.engine.ensure(&image).await?;
        } else {
            let pulled = self.engine.pull(&image).await;
            pulled.map_err(|error| error.hint("to run an image that only Docker has, set `executionMode.local.useLocalImages`"))?;
        }
        Ok(image)
    }
}

/// Creates a container or network. It blocks, since after a cancel the engine could create the
/// object after its removal.
fn run_uncancelled(program: Program) -> Result<()> {
    program.text_blocking().map(drop)
}
