//! `labels`, `commonLabels` and `commonAnnotations`.

use std::sync::Arc;

use super::Stage;
use crate::error::Result;
use crate::kustomize::field::Field;
use crate::kustomize::resource::Type;
use crate::kustomize::specs::{self, Config, Leaf, Section, Spec, Specs};
use crate::kustomize::tree;
use crate::yaml::Value;

/// The fields that one entry of `labels` reaches.
pub fn specs_for(entry: Field, config: &Config) -> Result<Specs> {
    entry.of(&["pairs", "includeSelectors", "includeTemplates", "fields"])?;
    let mut all = Spec::read_all(entry.get("fields"))?;
    let mut add =
        |more: &[Arc<Spec>]| specs::extend(&mut all, more).map_err(|error| error.at(entry.at));
    add(config.get(Section::Labels))?;
    let (selectors, templates) = (
        entry.get("includeSelectors").flag()?,
        entry.get("includeTemplates").flag()?,
    );
    if selectors {
        add(config.get(Section::CommonLabels))?;
    } else {
        if templates {
            add(config.get(Section::TemplateLabels))?;
        }
        add(&[Arc::new(Spec::new(
            Type::default(),
            "metadata/labels",
            true,
        ))])?;
    }
    Ok(all)
}

pub fn add(stage: &mut Stage, what: &str, setting: Field, specs: &Specs) -> Result<()> {
    let (pairs, session) = (setting.pairs()?, stage.session);
    if pairs.is_empty() {
        return Ok(());
    }
    stage
        .resources
        .edit_all(stage.cause(what, setting.at), |resource| {
            for (key, value, at) in &pairs {
                let mut added = Vec::new();
                for spec in specs {
                    spec.apply(resource, session, Leaf::Map, &mut |slot, type_check| {
                        match &mut slot.value {
                            Value::Map(map) => {
                                if tree::set(map, key, tree::string(value, at)) {
                                    added.extend(map.0.last().cloned());
                                }
                            }
                            Value::Scalar(scalar) if scalar.is_null() => {}
                            _ => return type_check.mismatch(slot, "a map"),
                        }
                        Ok(())
                    })?;
                }
                if resource.aliased_labels.has(key) {
                    resource.aliased_labels.sync_copies(&mut resource.node);
                }
                if added.len() > 1 {
                    resource.aliased_labels.add(added.swap_remove(0));
                }
            }
            Ok(())
        })
}
