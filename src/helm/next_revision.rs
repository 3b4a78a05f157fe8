//! Has `helm` render the revision that an install or upgrade would store, and nothing more.
//!
//! It is a dry run with Helm's in-memory storage. With that storage Helm sends no request for any
//! object, but still reads the cluster's capabilities and serves `lookup`. A stub of the last
//! revision makes it an upgrade with the right number.

use std::path::Path;

use serde_json::{Value, json};

use super::history::History;
use super::lookups::Lookups;
use super::output::{self, documents};
use super::program::{Call, Helm};
use super::relay::{CONTEXT, Relay};
use super::release::Release;
use super::revision::{DEPLOYED, Revision};
use super::{capabilities, filter, secret_values};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::manifest::{Object, ObjectId};
use crate::transform::Substitutions;

/// Renders one release for one cluster.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub release: &'a Release,
    pub id: &'a ObjectId,
    pub helm: &'a Helm,
    pub cluster: &'a Cluster,
}

impl Renderer<'_> {
    /// The revision that follows `history`, without built images and labels. Its status is pending.
    pub async fn next_revision(&self, history: &History) -> Result<Revision> {
        let (release, base) = (self.release, history.upgrade_base());
        let verb = base.map_or("install", |_| "upgrade");
        let flags = release.flags_for(base.is_some());
        let (mut call, scratch) = release.call(verb, flags, self.helm).await?;
        call.flag("--output", "json");
        let mut stored = Vec::new();
        if let Some(base) = base {
            stored.push(self.stub(base, history));
            if let Some(values) = release.inherited_values(base) {
                call.flag("--values", "-");
                secret_values::collect("", values, &mut call.secrets);
                call.input = Some(values.to_string().into());
            }
        }
        let expected = base.map_or(Vec::new(), |base| base.details.lookups.paths());
        let dry_run = self.dry_run(call, scratch.path(), &stored, &expected);
        let (printed, lookups) = dry_run.await?;
        let mut revision = Revision::printed(&printed)?;
        revision.body["version"] = history.next_number().into();
        revision.details.lookups = Lookups::new(lookups, self.id, &revision);
        revision.details.apis = capabilities::asked_by(&revision.body["chart"], self.cluster).await;
        Ok(revision)
    }

    /// What the `crds/` folders of the chart and of its enabled subcharts hold.
    pub async fn crds(&self, revision: &Revision) -> Result<Vec<Object>> {
        let (release, chart) = (self.release, &revision.body["chart"]);
        let files = chart["files"].as_array().into_iter().flatten();
        let mut names = files.filter_map(|file| file["name"].as_str());
        // A revision does not hold its subcharts, so only another render finds their CRDs.
        let may_have_subcharts = chart["metadata"]["dependencies"].is_array()
            || (release.chart_path())
                .is_none_or(|path| path.is_file() || path.join("charts").exists());
        if !may_have_subcharts && !names.any(|name| name.starts_with("crds/")) {
            return Ok(Vec::new());
        }
        let flags = release.flags_for(false);
        let (mut call, scratch) = release.call("template", flags, self.helm).await?;
        call.switch("--include-crds", true);
        // Without this flag, Helm 3's `template` does not ask for the cluster's capabilities.
        call.switch("--validate", revision.body["apply_method"].is_null());
        let (printed, _) = self.dry_run(call, scratch.path(), &[], &[]).await?;
        output::placed(&crd_documents(&printed), release.chart_path(), "")
    }

    /// The same without a render, and so also those of subcharts that are switched off.
    pub async fn all_crds(&self) -> Result<Vec<Object>> {
        let release = self.release;
        let (chart, _scratch) = release.chart_argument(self.helm).await?;
        let mut call = release.plain_call(&["show", "crds", &chart]);
        if release.chart_path().is_none() {
            call.optional("--repo", &release.spec.repo);
            call.optional("--version", &release.spec.version);
        }
        call.secrets = release.secrets();
        output::placed(&self.helm.run(call).await?, None, "")
    }

    /// What Helm printed, and what `lookup` read.
    async fn dry_run(
        &self,
        mut call: Call,
        scratch: &Path,
        stored: &[Value],
        expected_lookups: &[&str],
    ) -> Result<(String, Vec<(String, Value)>)> {
        filter::attach(&mut call, &Substitutions::default(), self.helm, scratch).await?;
        let relay = Relay::open(self.cluster).await?;
        let kubeconfig = scratch.join("relay.json");
        fs_err::write(&kubeconfig, relay.kubeconfig()?)?;
        call.use_memory_storage(scratch, &json!(stored).to_string())?;
        // No folder can be made below a file, so Helm writes no discovery cache for the relay.
        call.variables.push(("KUBECACHEDIR", kubeconfig.clone()));
        call.flag("--namespace", &self.id.namespace);
        call.switch("--dry-run=server", true);
        let helm = self.helm.through(kubeconfig, CONTEXT);
        let printed = tokio::select! {
            printed = helm.run(call) => printed,
            never = relay.serve(expected_lookups) => match never {},
        };
        let lookups = relay.into_lookups()?;
        if printed.is_err() {
            // A Helm that is too old fails with a message about a flag.
            self.helm.major_version().await?;
        }
        Ok((printed?, lookups))
    }

    /// All that an upgrade reads of earlier revisions. It holds no values, as it is written to disk.
    fn stub(&self, base: &Revision, history: &History) -> Value {
        let latest = history.latest().map_or(base, |latest| latest);
        json!({
            "name": self.id.name,
            "namespace": self.id.namespace,
            "version": latest.number(),
            "info": {"status": DEPLOYED, "first_deployed": base.body["info"]["first_deployed"]},
            "chart": {"metadata": {}},
            "apply_method": latest.body["apply_method"],
        })
    }
}

impl Revision {
    /// Reads what `--output json` printed. Plugins and downloads may print around it.
    pub(super) fn printed(printed: &str) -> Result<Self> {
        let mut lines = printed.lines().rev();
        let body = lines.find_map(|line| serde_json::from_str(line).ok().filter(Value::is_object));
        Ok(Self {
            body: body.ok_or_else(|| Error::new("`helm` did not print the release as JSON"))?,
            ..Self::default()
        })
    }
}

/// Helm names the source only above the first document of a file in `crds/`.
fn crd_documents(printed: &str) -> String {
    let mut is_in_crds = false;
    let is_crd = |document: &&str| {
        if let Some(source) = output::source_of(document) {
            let mut folders = source.split('/').skip(1).step_by(2);
            is_in_crds = folders.find(|folder| *folder != "charts") == Some("crds");
        }
        is_in_crds
    };
    documents(printed).filter(is_crd).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_crds_folder_of_a_chart_or_subchart_counts() {
        let cases = [
            ("shop/crds/a.yaml", true),
            ("shop/charts/crds/crds/a.yaml", true),
            ("shop/charts/crds/templates/a.yaml", false),
            ("crds/templates/crds/a.yaml", false),
        ];
        for (source, counts) in cases {
            let printed = format!("---\n# Source: {source}\na: 1\n---\nb: 2\n");
            let expected = if counts { printed.as_str() } else { "" };
            assert_eq!(super::crd_documents(&printed), expected, "{source}");
        }
    }
}
