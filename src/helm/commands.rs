//! The `helm` commands that take a chart: template, install and upgrade.

use std::path::Path;

use tempfile::TempDir;

use super::program::{Call, Helm};
use super::release::{Chart, Release};
use super::state::State;
use super::{filter, output};
use crate::error::{Error, Result};
use crate::manifest::Object;
use crate::platform::private_folder;

impl Release {
    /// The objects that a first install would make, its CRDs included. Needs none of them to exist.
    pub(super) async fn first_objects(&self, helm: &Helm, namespace: &str) -> Result<Vec<Object>> {
        let (mut call, scratch) = self
            .call("template", &self.spec.flags.install, helm)
            .await?;
        filter::attach(&mut call, &self.substitutions, helm, scratch.path()).await?;
        call.flag("--namespace", namespace);
        call.switch("--no-hooks", true);
        call.switch(
            "--include-crds",
            !call.args.iter().any(|arg| arg == "--skip-crds"),
        );
        self.objects_in(&helm.run(call).await?, namespace)
    }

    /// The install, or the upgrade if `existing`. The folder must last until it has run.
    pub(super) async fn deploy_call(
        &self,
        helm: &Helm,
        namespace: &str,
        existing: Option<&State>,
    ) -> Result<(Call, TempDir)> {
        let spec = &self.spec;
        let upgraded = existing.filter(|state| !state.is_uninstalled());
        let (verb, flags) = match upgraded {
            Some(_) => ("upgrade", &spec.flags.upgrade),
            None => ("install", &spec.flags.install),
        };
        let (mut call, scratch) = self.call(verb, flags, helm).await?;
        filter::attach(&mut call, &self.substitutions, helm, scratch.path()).await?;
        call.flag("--namespace", namespace);
        call.flag("--output", "json");
        call.switch("--wait", spec.wait);
        if let Some(state) = upgraded {
            // Given no values, Helm keeps the last ones. That is right for those that someone set
            // by hand, but removing the config's last value would do nothing.
            let reuses = flags.iter().any(|flag| flag.contains("reuse-values"));
            call.switch("--reset-values", !reuses && state.has_our_values);
            call.switch(
                "--recreate-pods",
                spec.recreate_pods && helm.major_version().await? < 4,
            );
        } else {
            call.switch("--create-namespace", spec.create_namespace);
            call.switch("--replace", existing.is_some());
        }
        Ok((call, scratch))
    }

    /// The objects in what a [`Self::deploy_call`] printed.
    pub(super) fn objects_reported(&self, printed: &str, namespace: &str) -> Result<Vec<Object>> {
        #[derive(serde::Deserialize)]
        struct Report {
            #[serde(default)]
            manifest: String,
        }
        // Plugins and downloads may print around it.
        let mut lines = printed.lines().rev();
        let report = lines.find_map(|line| serde_json::from_str::<Report>(line).ok());
        let report =
            report.ok_or_else(|| Error::new("`helm` did not print the release as JSON"))?;
        self.objects_in(&report.manifest, namespace)
    }

    pub(super) fn objects_in(&self, manifest: &str, namespace: &str) -> Result<Vec<Object>> {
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
        let scratch = private_folder()?;
        let chart = match &spec.chart {
            Chart::Local(path) => {
                let path = self.with_dependencies(path, helm, scratch.path()).await?;
                self.packaged(&path, helm, scratch.path()).await?
            }
            Chart::Remote(name) => name.clone(),
        };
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
