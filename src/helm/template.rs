//! A chart as plain objects, by `helm template`.

use std::path::Path;

use serde_json::json;

use super::program::{Call, Helm};
use super::release::Release;
use super::{filter, output};
use crate::error::Result;
use crate::kustomize::is_built_in_cluster_wide;
use crate::manifest::Object;
use crate::transform::Substitutions;

/// With one of these in `flags.template`, the user has chosen what the chart sees of a cluster.
const CLUSTER_FLAGS: [&str; 5] = [
    "--kube-version",
    "--api-versions",
    "-a",
    "--dry-run",
    "--validate",
];
const CRD_FLAGS: [&str; 2] = ["--include-crds", "--skip-crds"];

/// What a chart's objects are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum TemplateUse {
    /// To show a real release, as a bare `helm template` prints it.
    Release,
    /// To be applied like other manifests. They include `crds/`, are in the release's namespace,
    /// and lack the hooks that run only on an uninstall or a rollback.
    Manifests { asks_cluster: bool },
}

impl Release {
    /// The chart's objects, before images and labels.
    pub async fn template(&self, helm: &Helm, usage: TemplateUse) -> Result<Vec<Object>> {
        let printed = self.run_template(helm, usage).await;
        let parse = |text: &str, at: &_| self.substitutions.parse(text, at);
        let objects = printed.and_then(|text| output::objects(&text, self.chart_path(), parse));
        let mut objects = objects.map_err(|error| self.blame(error))?;
        if !self.substitutions.images.is_empty() {
            objects.iter_mut().for_each(output::as_if_post_rendered);
        }
        if usage == TemplateUse::Release {
            return Ok(objects);
        }
        objects.retain(|object| !is_removal_hook(object));
        let Some(namespace) = &self.namespace else {
            return Ok(objects);
        };
        for object in objects.iter_mut().filter(|object| lacks_namespace(object)) {
            object.set_namespace(namespace);
        }
        if self.spec.create_namespace {
            let metadata = json!({"name": namespace});
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            objects.insert(0, Object::new(body, &self.at)?);
        }
        Ok(objects)
    }

    async fn run_template(&self, helm: &Helm, usage: TemplateUse) -> Result<String> {
        let flags = &self.spec.flags.template;
        let has_any = |names: &[&str]| {
            let mut given = flags.iter().filter_map(|flag| flag.split('=').next());
            given.any(|name| names.contains(&name))
        };
        let (mut call, scratch) = self.call("template", flags, helm).await?;
        if has_any(&["--post-renderer"]) {
            filter::attach(&mut call, &Substitutions::default(), helm, scratch.path()).await?;
        }
        call.optional("--namespace", &self.namespace);
        call.switch("--skip-tests", self.spec.skip_tests);
        if let TemplateUse::Manifests { asks_cluster } = usage {
            call.switch("--include-crds", !has_any(&CRD_FLAGS));
            let may_read_cluster = self.local_chart()?.is_none_or(|it| it.may_read_cluster);
            if asks_cluster && may_read_cluster && !has_any(&CLUSTER_FLAGS) {
                call.use_memory_storage(scratch.path(), "[]")?;
                call.switch("--dry-run=server", true);
                // Without this flag, Helm 3 serves `lookup` but makes up the capabilities.
                call.switch("--validate", helm.major_version().await? < 4);
            }
        }
        helm.run(call).await
    }
}

impl Call {
    /// With this storage Helm still reads the cluster's capabilities and serves `lookup`, but sends
    /// no request for the chart's objects. `releases` is the JSON list of what it holds.
    pub(super) fn use_memory_storage(&mut self, scratch: &Path, releases: &str) -> Result<()> {
        let mut file = scratch.join("releases.json");
        fs_err::write(&file, releases)?;
        // Helm splits this variable at colons, also after a drive letter.
        if file.to_string_lossy().contains(':') {
            let from = crate::location::absolute(&self.dir);
            file = pathdiff::diff_paths(&file, from).unwrap_or(file);
        }
        self.variables.extend([
            ("HELM_DRIVER", "memory".into()),
            ("HELM_MEMORY_DRIVER_DATA", file),
        ]);
        Ok(())
    }
}

/// A cluster-wide custom resource gets a namespace too, which the deploy takes off again.
fn lacks_namespace(object: &Object) -> bool {
    let api_version = object.body["apiVersion"].as_str().unwrap_or_default();
    object.id.namespace.is_empty()
        && !object.id.is_crd()
        && !is_built_in_cluster_wide(api_version, &object.id.kind)
}

fn is_removal_hook(object: &Object) -> bool {
    let is_removal = |event: &str| {
        let event = event.trim().to_lowercase();
        event.ends_with("-delete") || event.ends_with("-rollback")
    };
    let events = object.body["metadata"]["annotations"]["helm.sh/hook"].as_str();
    events.is_some_and(|events| events.split(',').all(is_removal))
}
