//! The `helm` commands that take a chart: template, install and upgrade.

use std::path::Path;

use tempfile::TempDir;

use super::output;
use super::program::{Call, Helm};
use super::release::{Chart, Release};
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::platform::private_folder;

impl Release {
    pub fn objects_in(&self, manifest: &str, namespace: &str) -> Result<Vec<Object>> {
        output::placed(manifest, self.chart_path(), namespace)
    }

    /// A `helm` command with the release's chart and values. The folder must last until it has run.
    pub(super) async fn call(
        &self,
        verb: &str,
        flags: &[String],
        helm: &Helm,
    ) -> Result<(Call, TempDir)> {
        let spec = &self.spec;
        let (chart, scratch) = self.chart_argument(helm).await?;
        let mut call = self.plain_call(&[verb, &self.name, &chart]);
        if spec.use_secrets {
            call.args.insert(0, "secrets".into());
        }
        call.args.extend_from_slice(flags);
        call.optional("--repo", &spec.repo);
        if spec.packaged.is_none() {
            call.optional("--version", &spec.version);
        }
        spec.values.add_to(&mut call, spec.use_secrets);
        call.secrets = self.secrets();
        Ok((call, scratch))
    }

    /// How a command names the chart. The folder must last until it has run.
    pub(super) async fn chart_argument(&self, helm: &Helm) -> Result<(String, TempDir)> {
        let scratch = private_folder()?;
        let chart = match &self.spec.chart {
            Chart::Local(path) => {
                let path = self.with_dependencies(path, helm, scratch.path()).await?;
                self.packaged(&path, helm, scratch.path()).await?
            }
            Chart::Remote(name) => name.clone(),
        };
        Ok((chart, scratch))
    }

    /// The chart to hand to Helm: `path`, or an archive of it in `scratch`.
    async fn packaged(&self, path: &Path, helm: &Helm, scratch: &Path) -> Result<String> {
        let path = path.to_string_lossy();
        let Some(packaged) = &self.spec.packaged else {
            return Ok(path.into_owned());
        };
        let folder = scratch.join("package");
        let mut call = self.plain_call(&["package", &path]);
        call.flag("--destination", folder.to_string_lossy());
        call.optional("--version", &packaged.version);
        call.optional("--app-version", &packaged.app_version);
        helm.run(call).await?;
        let mut made = fs_err::read_dir(folder)?
            .flatten()
            .map(|found| found.path());
        let archive = made.find(|path| path.extension().is_some_and(|found| found == "tgz"));
        let archive = archive.ok_or_else(|| Error::new("`helm package` made no archive"))?;
        Ok(archive.to_string_lossy().into_owned())
    }

    pub(super) fn plain_call(&self, args: &[&str]) -> Call {
        let mut call = Call::new(args);
        call.args.extend_from_slice(&self.spec.flags.global);
        call.dir.clone_from(&self.work_dir);
        call
    }
}
