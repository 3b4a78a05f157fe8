//! `helm install` and `helm upgrade`, for a release that devloop does not apply itself.

use std::collections::BTreeMap;

use serde_json::Value;

use super::filter;
use super::history::History;
use super::next_revision::Renderer;
use super::revision::Revision;
use crate::error::{Error, Result};

/// What Helm or the API server says when something that another release may provide is missing.
const TOO_EARLY: [&str; 4] = [
    "no matches for kind",
    "failed calling webhook",
    "\" not found",
    "could not find the requested resource",
];

/// How `helm` is to install or upgrade.
#[derive(Default)]
pub struct HelmUpgrade {
    pub labels: BTreeMap<String, String>,
    pub force: bool,
    pub dry_run: bool,
    /// The Secrets that it is going to apply, whose values its errors must not show.
    pub secrets: Vec<Value>,
}

impl Renderer<'_> {
    /// Gives the revision that Helm printed, without its labels.
    pub async fn run_helm(&self, history: &History, how: &HelmUpgrade) -> Result<Revision> {
        let (release, helm, base) = (self.release, self.helm, history.upgrade_base());
        let verb = base.map_or("install", |_| "upgrade");
        let flags = release.flags_for(base.is_some());
        let (mut call, scratch) = release.call(verb, flags, helm).await?;
        filter::attach(&mut call, &release.substitutions, helm, scratch.path()).await?;
        call.flag("--namespace", &self.id.namespace);
        call.flag("--output", "json");
        call.switch("--wait", release.spec.wait);
        call.switch("--dry-run=server", how.dry_run);
        for (key, value) in &how.labels {
            call.flag("--labels", format!("{key}={value}"));
        }
        for secret in &how.secrets {
            call.secrets.add_object(secret);
        }
        let is_helm_4 = helm.major_version().await? >= 4;
        if let Some(base) = base {
            let resets = base.has_config_values() && !release.reuses_values();
            call.switch("--reset-values", resets);
            call.switch("--recreate-pods", release.spec.recreate_pods && !is_helm_4);
            let is_chosen =
                |arg: &String| arg.starts_with("--force") || arg.starts_with("--server-side");
            if how.force && is_helm_4 {
                call.switch("--force-replace", true);
                call.switch("--server-side=false", true);
            } else if how.force {
                call.switch("--force", true);
            } else if is_helm_4 && history.latest().is_some_and(|it| it.is_server_side()) {
                // An edit by hand is undone, as Helm 3 undoes it, unless the user's flags have a say.
                call.switch("--force-conflicts", !call.args.iter().any(is_chosen));
            }
        } else {
            call.switch("--create-namespace", release.spec.create_namespace);
            call.switch("--replace", history.latest().is_some());
        }
        let printed = helm.run(call).await;
        Revision::printed(&printed.map_err(|error| self.explain(error))?)
    }

    /// A warning, if the release has a setting that this Helm no longer has.
    pub async fn obsolete_setting(&self) -> Result<Option<Error>> {
        if !self.release.spec.recreate_pods || self.helm.major_version().await? < 4 {
            return Ok(None);
        }
        let warning = Error::new("`recreatePods` has no effect: Helm 4 has dropped it")
            .hint("put a checksum of the settings in an annotation of the pod template");
        Ok(Some(warning.at(&self.release.at)))
    }

    /// Adds the next step to an error of Helm or of the API server.
    pub fn explain(&self, error: Error) -> Error {
        let (name, namespace) = (&self.id.name, &self.id.namespace);
        let says = |words: &str| error.message().contains(words);
        let hint = if says("another operation") || says("name that is still in use") {
            format!(
                "if nothing else is deploying it, run `helm rollback {name} -n {namespace}`, or `helm uninstall` if it never installed"
            )
        } else if says(&format!("namespaces \"{namespace}\" not found")) {
            "set `createNamespace: true` on the release".into()
        } else if says("invalid ownership metadata") {
            TAKE_OWNERSHIP_HINT.into()
        } else if says("field is immutable") {
            "Helm cannot change this field, even with --force: delete the object and run again"
                .into()
        } else {
            return error;
        };
        error.hint(hint)
    }
}

pub const TAKE_OWNERSHIP_HINT: &str = "delete that object or its release, or add --take-ownership to Helm's `flags.install` and `flags.upgrade`";

/// Whether the release may succeed once the releases declared before it are there.
pub fn came_too_early(error: &Error) -> bool {
    let said = format!("{error:#}");
    TOO_EARLY.iter().any(|words| said.contains(words))
}
