//! Builds a chart's dependencies outside the project.
//!
//! `helm dependency build` writes new archives and a lock file each time. In the project, those
//! would set off another build or deploy. So Helm gets a temporary chart of links to the real files,
//! which also leaves no copy of a values file behind after a kill.

use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use super::chart::{LocalChart, is_archive};
use super::declared::{DECLARATIONS, LOCKS};
use super::program::Helm;
use super::release::Release;
use crate::error::Result;
use crate::platform::{self, private_folder};

/// The archives that one build made.
pub struct Built {
    /// The [`LocalChart::dependencies`] that were built.
    dependencies: String,
    archives: Vec<PathBuf>,
    _folder: TempDir,
}

impl Release {
    /// The chart at `path` with its dependencies in place, which is made in `scratch` if need be.
    /// They are built once for as long as they stay the same.
    pub(super) async fn with_dependencies(
        &self,
        path: &Path,
        helm: &Helm,
        scratch: &Path,
    ) -> Result<PathBuf> {
        let chart = self.charts.read(path, self.spec.build_dependencies)?;
        let Some(dependencies) = &chart.dependencies else {
            return Ok(path.to_owned());
        };
        let slot = self.charts.built(path);
        let mut slot = slot.lock().await;
        let built = match slot.take().filter(|it| it.dependencies == *dependencies) {
            Some(built) => built,
            None => self.build(&chart, path, helm).await?,
        };
        let built = slot.insert(built);
        link_files(&chart, scratch)?;
        let linked = inside(scratch, path);
        fs_err::create_dir_all(linked.join("charts"))?;
        // A later build removes these archives, perhaps before Helm has read them.
        for archive in &built.archives {
            let name = archive.file_name().unwrap_or_default();
            fs_err::copy(archive, linked.join("charts").join(name))?;
        }
        Ok(linked)
    }

    async fn build(&self, chart: &LocalChart, path: &Path, helm: &Helm) -> Result<Built> {
        let folder = private_folder()?;
        link_files(chart, folder.path())?;
        for member in &chart.build_order {
            let linked = inside(folder.path(), member);
            let mut call = self.plain_call(&["dependency", "build", &linked.to_string_lossy()]);
            call.args.extend_from_slice(&self.spec.flags.dep_build);
            helm.run(call).await.map_err(|error| {
                let name = crate::location::shown(member).display();
                let error = error.about(format!("cannot build the dependencies of {name}"));
                error.hint("if they are in `charts/` already, set `skipBuildDependencies: true`")
            })?;
        }
        let made = std::fs::read_dir(inside(folder.path(), path).join("charts"));
        let made = made.into_iter().flatten().flatten().map(|it| it.path());
        Ok(Built {
            dependencies: chart.dependencies.clone().unwrap_or_default(),
            archives: made.filter(|file| is_archive(file)).collect(),
            _folder: folder,
        })
    }
}

/// The whole path is kept, so that `file://../lib` still leads to the dependency.
fn inside(folder: &Path, path: &Path) -> PathBuf {
    let names = path.components();
    let names = names.filter(|part| matches!(part, Component::Normal(_)));
    folder.join(names.collect::<PathBuf>())
}

fn link_files(chart: &LocalChart, folder: &Path) -> Result<()> {
    for file in &chart.files {
        let link = inside(folder, file);
        if file.is_dir() {
            fs_err::create_dir_all(link)?;
        } else if link.exists() || !file.is_file() {
            continue;
        } else if is_rewritten(file) || cfg!(windows) {
            // On Windows a link needs a privilege.
            fs_err::copy(file, link)?;
        } else {
            platform::link_dir(file, &link)?;
        }
    }
    Ok(())
}

/// Whether a build may write to the file, which through a link would change the project.
fn is_rewritten(file: &Path) -> bool {
    let mut names = DECLARATIONS.iter().chain(&LOCKS);
    is_archive(file) || names.any(|name| file.ends_with(name))
}
