//! What the cluster holds of a release, and its removal.

use super::program::{Access, Call, Helm};
use crate::error::Result;
use crate::manifest::{Object, ObjectId};

/// On a release that devloop installed or adopted: the project's id.
pub const OWNER_LABEL: &str = "devloop.dev/project";
/// On each revision that devloop made: a digest of its number and of all that went into it.
pub const INPUTS_LABEL: &str = "devloop.dev/inputs";

/// On each revision that devloop made: whether the config gave it any values.
pub const VALUES_LABEL: &str = "devloop.dev/has-values";

const HOOKS_FOLLOW: &str = "\n# devloop: hooks follow\n";

pub struct State {
    pub revision: u64,
    pub status: String,
    pub owner: String,
    pub inputs: String,
    pub has_our_values: bool,
    /// Whether Helm 4 applies its objects on the server.
    pub is_server_side: bool,
    pub manifest: String,
    pub hooks: String,
}

impl State {
    /// `None` if there is no such release.
    pub async fn read(helm: &Helm, id: &ObjectId, global_flags: &[String]) -> Result<Option<Self>> {
        let label = |name| format!("{{{{index .Release.Labels \"{name}\"}}}}");
        let is_helm_4 = helm.major_version().await? >= 4;
        let template = [
            "{{.Release.Version}}",
            "{{.Release.Info.Status}}",
            &label(OWNER_LABEL),
            &label(INPUTS_LABEL),
            &label(VALUES_LABEL),
            if is_helm_4 {
                "{{.Release.ApplyMethod}}"
            } else {
                ""
            },
            "{{.Release.Manifest}}",
        ];
        let hooks = "{{range .Release.Hooks}}{{.Manifest}}\n{{end}}";
        let mut call = Call::new(&["get", "all", &id.name, "--namespace", &id.namespace]);
        call.flag("--template", template.join("\n") + HOOKS_FOLLOW + hooks);
        call.args.extend_from_slice(global_flags);
        let printed = match helm.run(call).await {
            Err(error) if error.message().ends_with("release: not found") => return Ok(None),
            printed => printed?,
        };
        let (printed, hooks) = printed.rsplit_once(HOOKS_FOLLOW).unwrap_or((&printed, ""));
        let mut lines = printed.splitn(template.len(), '\n');
        let mut next = || lines.next().unwrap_or_default().to_owned();
        Ok(Some(Self {
            revision: next().parse().unwrap_or_default(),
            status: next(),
            owner: next(),
            inputs: next(),
            has_our_values: next() == "true",
            is_server_side: next() == "ssa",
            manifest: next(),
            hooks: hooks.to_owned(),
        }))
    }

    /// For a release that is known only from the inventory, which anyone may have edited.
    pub async fn of_recorded(helm: &Helm, id: &ObjectId) -> Result<Option<Self>> {
        super::release::check_name(&id.name)?;
        let state = Self::read(helm, id, &[]).await;
        state.map_err(|error| error.about(id))
    }

    pub fn is_deployed(&self) -> bool {
        self.status == "deployed"
    }

    /// Only its history is left.
    pub fn is_uninstalled(&self) -> bool {
        self.status == "uninstalled"
    }
}

/// The project that owns the release, and its objects. None if there is no such release.
pub async fn installed(access: &Access, id: &ObjectId) -> Result<Option<(String, Vec<Object>)>> {
    let Some(state) = State::of_recorded(&Helm::new(access.clone()), id).await? else {
        return Ok(None);
    };
    let manifest = if state.is_uninstalled() {
        ""
    } else {
        &state.manifest
    };
    let objects = super::output::placed(manifest, None, &id.namespace)?;
    Ok(Some((state.owner, objects)))
}

pub async fn uninstall(access: &Access, id: &ObjectId) -> Result<()> {
    let call = Call::new(&["uninstall", &id.name, "--namespace", &id.namespace]);
    Helm::new(access.clone()).run(call).await.map(drop)
}
