//! What is added to names: `namePrefix`, `nameSuffix` and the hash of generated content.

use super::Stage;
use crate::error::Result;
use crate::kustomize::field::Field;
use crate::kustomize::specs::{Leaf, Specs};
use crate::kustomize::{generate, tree};

#[derive(Clone, Copy)]
pub enum Side {
    Prefix,
    Suffix,
}

pub fn add(stage: &mut Stage, side: Side, setting: Field, specs: &Specs) -> Result<()> {
    let (affix, session) = (setting.text()?, stage.session);
    let (what, prefix, suffix) = match side {
        Side::Prefix => ("namePrefix", &*affix, ""),
        Side::Suffix => ("nameSuffix", "", &*affix),
    };
    stage
        .resources
        .edit_all(stage.cause(what, setting.at), |resource| {
            let kind = resource.original().kind.to_owned();
            // These kinds are not renamed, because their names have a meaning to the cluster.
            if matches!(&*kind, "CustomResourceDefinition" | "Namespace")
                || (kind == "APIService" && resource.id.of.group == "apiregistration.k8s.io")
            {
                return Ok(());
            }
            for spec in specs {
                if !spec.of.selects_as(&resource.id.of, &kind) {
                    continue;
                }
                if spec.path == "metadata/name" && !affix.is_empty() {
                    resource.remember_id();
                    match side {
                        Side::Prefix => resource.history.prefixes.push(affix.clone()),
                        Side::Suffix => resource.history.suffixes.push(affix.clone()),
                    }
                }
                spec.apply(resource, session, Leaf::Scalar, &mut |slot, type_check| {
                    let text = format!("{prefix}{}{suffix}", tree::spelling(slot));
                    type_check.set_scalar(slot, tree::untyped(text, setting.at))
                })?;
            }
            Ok(())
        })
}

pub fn hash(stage: &mut Stage) -> Result<()> {
    let wanting = stage
        .resources
        .iter()
        .filter(|(_, resource)| resource.history.needs_hash);
    let wanting: Vec<_> = wanting
        .map(|(position, resource)| (position, resource.at.clone()))
        .collect();
    for (position, at) in wanting {
        stage.resources.edit(
            position,
            stage.cause("the hash of its content", &at),
            |resource| {
                let name = format!("{}-{}", resource.id.name, generate::hash(&resource.node)?);
                resource.remember_id();
                resource.set_metadata("name", &name);
                Ok(())
            },
        )?;
    }
    Ok(())
}
