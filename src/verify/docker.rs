//! Runs containers on the Docker engine, in one network.

use std::io::Write;

use super::Variables;
use super::group::Member;
use crate::build::{Engine, output};
use crate::error::{Error, Result};
use crate::event::{Progress, RunningTask};
use crate::image::{Images, Reference};
use crate::program::{Program, Removal};

/// On Docker's own networks, containers cannot find each other by name.
const BUILT_IN_NETWORKS: [&str; 4] = ["bridge", "default", "host", "none"];

pub struct Containers<'a> {
    engine: &'a Engine,
    images: &'a Images,
    run_name: String,
    network: String,
    _network_removal: Removal,
}

impl<'a> Containers<'a> {
    /// Without `network` it makes one, which is removed when this is dropped.
    pub async fn new(
        engine: &'a Engine,
        images: &'a Images,
        network: Option<&str>,
    ) -> Result<Self> {
        let run_name = format!("devloop-{:012x}", fastrand::u64(..1 << 48));
        let mut removal = Removal(None);
        if network.is_none() {
            removal.0 = Some(engine.docker().await.args(["network", "rm", &run_name]));
            run_uncancelled(engine.docker().await.args(["network", "create", &run_name]))?;
        }
        Ok(Self {
            engine,
            images,
            network: network.unwrap_or(&run_name).to_owned(),
            run_name,
            _network_removal: removal,
        })
    }

    /// `index` tells the members of a group apart.
    pub async fn run(
        &self,
        member: &Member<'_>,
        index: usize,
        shared: &Variables,
        task: &RunningTask,
    ) -> Result<()> {
        let container = member.container;
        let (name, network) = (&format!("{}-{index}", self.run_name), &*self.network);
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
        let local = member.mode.local.as_ref();
        if built.is_some() || local.is_some_and(|it| it.use_local_images) {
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
