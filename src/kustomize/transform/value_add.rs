//! The `ValueAddTransformer`, which writes one value, by default the folder's name, to many fields.

use super::{Stage, namespace};
use crate::error::{Error, Result};
use crate::kustomize::field::{Field, Rules};
use crate::kustomize::field_path::{self, FieldPath};
use crate::kustomize::selector::Selector;
use crate::kustomize::tree;
use crate::yaml::Node;

pub fn run(stage: &mut Stage, settings: Field) -> Result<()> {
    let value = match settings.get("value").text()?.trim() {
        "" => stage
            .dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        given => given.to_owned(),
    };
    let path = settings.get("targetFilePath");
    let file = (!path.text()?.is_empty())
        .then(|| stage.read(path)?.settings())
        .transpose()?;
    let mut targets = settings.get("targets").items()?;
    if let Some(file) = &file {
        targets.extend(
            Field::root(file, "targetFilePath", Rules::Loose)
                .get("targets")
                .items()?,
        );
    }
    if targets.is_empty() {
        return Err(settings.error("a ValueAddTransformer needs `targets`"));
    }
    targets
        .into_iter()
        .try_for_each(|target| add(stage, &value, target))
}

fn add(stage: &mut Stage, value: &str, target: Field) -> Result<()> {
    let (written, session) = (target.get("fieldPath").text()?, stage.session);
    let position = usize::try_from(target.get("filePathPosition").number()?)
        .map_err(|_| target.error("`filePathPosition` cannot be negative"))?;
    if written.is_empty() {
        return Err(target.error("a target needs a `fieldPath`"));
    }
    let path = FieldPath::of(tree::split_path(&written, '/'));
    for selected in Selector::read(target.get("selector"))?.select(stage.resources) {
        stage.resources.edit(
            selected,
            stage.cause("ValueAddTransformer", target.at),
            |resource| {
                if written == "metadata/namespace" {
                    let name = tree::string(value, target.at);
                    return namespace::move_into(
                        resource,
                        &name,
                        &namespace::Mode::default(),
                        &Vec::new(),
                        session,
                    );
                }
                let blank = tree::untyped("", target.at);
                field_path::visit(
                    &mut resource.node,
                    &path.0,
                    field_path::Search::First,
                    Some(&blank),
                    &mut |slot: &mut Node| {
                        if tree::as_scalar(slot).is_none() {
                            return Err(Error::new(format!(
                                "`{written}` is {}, not a single value",
                                slot.shape()
                            )));
                        }
                        let text = if position == 0 {
                            value.into()
                        } else {
                            insert_part(tree::spelling(slot), position - 1, value)
                        };
                        tree::overwrite(slot, tree::untyped(text, target.at));
                        Ok(())
                    },
                )?;
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn insert_part(path: &str, index: usize, part: &str) -> String {
    let mut parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.insert(index.min(parts.len()), part);
    format!(
        "{}{}",
        if path.starts_with('/') { "/" } else { "" },
        parts.join("/")
    )
}
