//! Builds a Bazel target that makes an image archive, and loads that.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Job, Plan};
use crate::build::Platform;
use crate::build::files::FileSet;
use crate::build::output;
use crate::build::store::Record;
use crate::config::model::BazelBuild;
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::program::Program;

const WORKSPACE_FILES: [&str; 3] = ["WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel"];
const SETTINGS_FILES: [&str; 3] = [".bazelrc", ".bazelversion", "MODULE.bazel.lock"];

pub async fn plan(bazel: &BazelBuild, job: &Job<'_>) -> Result<Plan> {
    let target = &bazel.target;
    if !target.ends_with(".tar") || target.contains('\'') || target.starts_with('-') {
        return Err(
            Error::new(format!("`{target}` is not the label of an image archive"))
                .at(&target.at)
                .hint("name a target that ends with .tar"),
        );
    }
    let query = format!("kind('source file', deps('{target}')) union buildfiles(deps('{target}'))");
    let workspace = path_from(program(job).args(["info", "workspace"])).await?;
    let labels = program(job)
        .args([
            "query",
            &query,
            "--noimplicit_deps",
            "--order_output=no",
            "--output=label",
        ])
        .text()
        .await?;
    let files = labels
        .lines()
        .filter_map(|label| file_of(label, &workspace))
        .chain(WORKSPACE_FILES.map(|name| workspace.join(name)));
    let mut plan = Plan::of(FileSet::named(files, &[]), json!(bazel));
    plan.files
        .files
        .extend(SETTINGS_FILES.map(|name| workspace.join(name)));
    Ok(plan)
}

pub async fn build(bazel: &BazelBuild, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
    job.refuse_many_platforms("Bazel")?;
    let is_wanted = |name: &str| {
        name.parse().is_ok_and(|named: Platform| {
            job.artifact
                .platforms
                .iter()
                .any(|wanted| wanted.suits(&named))
        })
    };
    let platform = bazel
        .platforms
        .iter()
        .find(|mapping| is_wanted(&mapping.platform))
        .map(|mapping| format!("--platforms={}", mapping.target));
    let on_target = |verb| {
        program(job)
            .arg(verb)
            .args(&bazel.args)
            .args(&platform)
            .arg(bazel.target.as_str())
    };
    output::run_quietly(task, on_target("build").arg("--color=no")).await?;
    let archive = path_from(on_target("cquery").args([
        "--output=starlark",
        "--starlark:expr=target.files.to_list()[0].path",
    ]))
    .await?;
    let root = path_from(program(job).args(["info", "execution_root"])).await?;
    job.in_engine(&job.stores.engine.load(&root.join(archive)).await?)
        .await
}

fn program(job: &Job) -> Program {
    Program::new("bazel").dir(&job.artifact.context)
}

async fn path_from(program: Program) -> Result<PathBuf> {
    Ok(program.text().await?.trim().into())
}

/// `None` for a label in another repository.
fn file_of(label: &str, workspace: &Path) -> Option<PathBuf> {
    let (package, name) = label
        .trim_start_matches('@')
        .strip_prefix("//")?
        .split_once(':')?;
    (package != "external").then(|| workspace.join(package).join(name))
}
