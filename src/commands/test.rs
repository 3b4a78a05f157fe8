//! `devloop test`.

use super::flags::cluster::ClusterFlags;
use super::flags::images::BuiltImageFlags;
use super::flags::project::ProjectFlags;
use crate::build::{Builder, Options};
use crate::config::Mode;
use crate::error::Result;
use crate::event::Reporter;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    images: BuiltImageFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let project = args
        .project
        .load(Mode::Test, &args.cluster, reporter)
        .await?;
    let tests = || {
        project
            .modules
            .iter()
            .flat_map(|module| &module.config.test)
    };
    if tests().next().is_none() {
        reporter.notice("The project has no `test` section");
        return Ok(());
    }
    let is_tested = |artifact: &str| tests().any(|test| test.image.as_str() == artifact);
    let (images, options) = args.images.resolve(
        Mode::Test,
        &project,
        &args.project,
        &args.cluster,
        is_tested,
    )?;
    Builder::new(
        &project,
        Options {
            tests: true,
            ..options
        },
        reporter,
    )?
    .test(&images)
    .await
}
