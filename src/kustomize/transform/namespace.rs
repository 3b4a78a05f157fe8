//! The `namespace` transformer.

use super::Stage;
use crate::error::Result;
use crate::kustomize::field::Field;
use crate::kustomize::resource::Resource;
use crate::kustomize::session::Session;
use crate::kustomize::specs::{Leaf, Specs, TypeCheck};
use crate::kustomize::tree::{self, text_at};
use crate::yaml::{Node, Value};

pub struct Mode {
    /// Leaves a namespace that is already set.
    unset_only: bool,
    /// The field and value that select the role binding subjects whose namespace changes too.
    subjects: Option<(&'static str, &'static str)>,
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            unset_only: false,
            subjects: Some(("name", "default")),
        }
    }
}

impl Mode {
    pub fn read(settings: Field) -> Result<Self> {
        let choice = settings.get("setRoleBindingSubjects");
        Ok(Self {
            unset_only: settings.get("unsetOnly").flag()?,
            subjects: match &*choice.text()? {
                "" | "defaultOnly" => Self::default().subjects,
                "allServiceAccounts" => Some(("kind", "ServiceAccount")),
                "none" => None,
                _ => return Err(choice.error("`setRoleBindingSubjects` must be `defaultOnly`, `allServiceAccounts` or `none`")),
            },
        })
    }
}

pub fn set(stage: &mut Stage, setting: Field, mode: &Mode, specs: &Specs) -> Result<()> {
    let (name, session) = (setting.text()?, stage.session);
    if name.is_empty() {
        return Ok(());
    }
    let namespace = tree::string(&name, setting.at);
    for position in stage.resources.positions() {
        stage
            .resources
            .edit(position, stage.cause("namespace", setting.at), |resource| {
                if resource.annotation("internal.config.kubernetes.io/helm-generated")
                    == Some("true")
                {
                    return Ok(());
                }
                resource.remember_id();
                move_into(resource, &namespace, mode, specs, session)
            })?;
        let clash = stage.resources.check_unique(position);
        clash.map_err(|error| {
            error.note(format!("both end up in `{name}` because of {}", setting.at))
        })?;
    }
    Ok(())
}

pub fn move_into(
    resource: &mut Resource,
    namespace: &Node,
    mode: &Mode,
    specs: &Specs,
    session: &Session,
) -> Result<()> {
    let mut put = |slot: &mut Node, type_check: &TypeCheck| {
        if mode.unset_only && slot.as_str().is_some_and(|text| !text.is_empty()) {
            return Ok(());
        }
        type_check.set_scalar(slot, namespace.clone())
    };
    let put_in = |parent: &mut Node, type_check: &TypeCheck| {
        let map = tree::map_at(parent, &[]);
        if map.get("namespace").is_none() {
            map.insert("namespace", Node::plain("", &namespace.at));
        }
        map.get_mut("namespace")
            .map_or(Ok(()), |slot| put(slot, type_check))
    };
    let is_binding = |kind: &str| matches!(kind, "RoleBinding" | "ClusterRoleBinding");
    let id = &resource.id;
    if let Some(metadata) = resource
        .node
        .get_mut("metadata")
        .filter(|_| !id.is_cluster_wide)
    {
        put_in(metadata, &TypeCheck::new(session, id, false))?;
    }
    if let Some((key, wanted)) = mode.subjects.filter(|_| is_binding(&id.of.kind))
        && let Some(subjects) = resource
            .node
            .get_mut("subjects")
            .filter(|subjects| !subjects.is_null())
    {
        let type_check = TypeCheck::new(session, id, true);
        match &mut subjects.value {
            Value::List(items) => {
                for subject in items {
                    if text_at(subject, key) == wanted {
                        put_in(subject, &type_check)?;
                    } else if subject.as_map().is_none() && !subject.is_null() {
                        type_check.mismatch(subject, "a map")?;
                    }
                }
            }
            _ => type_check.mismatch(subjects, "a list")?,
        }
    }
    for spec in specs {
        let of = &resource.id.of;
        let is_settled = match &*spec.path {
            "metadata/namespace" => true,
            // Only the core kind called Namespace is renamed.
            "metadata/name" => of.api_version() != "v1",
            "subjects/namespace" => is_binding(&of.kind) && is_binding(&spec.of.kind),
            _ => false,
        };
        if !is_settled {
            spec.apply(resource, session, Leaf::Scalar, &mut put)?;
        }
    }
    Ok(())
}
