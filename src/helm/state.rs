//! Reads and removes a release through `helm`, for records that devloop cannot use itself.

use std::sync::Arc;

use serde_json::json;

use super::history::History;
use super::program::{Call, Helm};
use super::revision::{INPUTS_LABEL, OWNER_LABEL, Revision, VALUES_LABEL};
use crate::error::Result;
use crate::manifest::ObjectId;

const HOOK_FOLLOWS: &str = "\n# devloop: a hook follows\n";
const LABELS: [&str; 3] = [OWNER_LABEL, INPUTS_LABEL, VALUES_LABEL];

impl Helm {
    /// The newest revision alone, and of that only the manifests and what devloop decides by.
    pub async fn history(&self, id: &ObjectId, flags: &[String], why: String) -> Result<History> {
        let mut lines = vec![
            "{{.Release.Version}}".to_owned(),
            "{{.Release.Info.Status}}".into(),
            match self.major_version().await? {
                ..4 => String::new(),
                _ => "{{.Release.ApplyMethod}}".into(),
            },
        ];
        lines.extend(LABELS.map(|name| format!("{{{{index .Release.Labels \"{name}\"}}}}")));
        lines.push("{{.Release.Manifest}}".into());
        let hooks = [
            "{{range .Release.Hooks}}",
            HOOK_FOLLOWS,
            "{{.Manifest}}{{end}}",
        ];
        let mut call = Call::new(&["get", "all", &id.name, "--namespace", &id.namespace]);
        call.flag("--template", lines.join("\n") + &hooks.concat());
        call.args.extend_from_slice(flags);
        let mut history = History {
            unreadable: Some(why),
            ..History::default()
        };
        let printed = match self.run(call).await {
            Err(error) if error.message().ends_with("release: not found") => return Ok(history),
            printed => printed?,
        };
        let mut texts = printed.split(HOOK_FOLLOWS);
        let mut fields = texts.next().unwrap_or_default().splitn(lines.len(), '\n');
        let mut next = || fields.next().unwrap_or_default().to_owned();
        let mut revision = Revision {
            body: json!({
                "version": next().parse::<u64>().unwrap_or_default(),
                "info": {"status": next()},
                "apply_method": next(),
                "hooks": Vec::from_iter(texts.map(|text| json!({"manifest": text}))),
            }),
            labels: LABELS.map(|name| (name.to_owned(), next())).into(),
            ..Revision::default()
        };
        revision.body["manifest"] = next().into();
        history.revisions.push(Arc::new(revision));
        Ok(history)
    }

    pub async fn uninstall(&self, id: &ObjectId) -> Result<()> {
        let call = Call::new(&["uninstall", &id.name, "--namespace", &id.namespace]);
        self.run(call).await.map(drop)
    }
}
