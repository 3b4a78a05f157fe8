//! Writes a Flux Kustomization's settings into the kustomization at its path. They are not a
//! separate overlay: `namePrefix` replaces the file's own, and `patches` run before the file's
//! prefix and labels.

use std::path::Path;

use crate::error::Result;
use crate::kustomize::accumulate::is_remote;
use crate::kustomize::field::Field;
use crate::kustomize::kustomization::Kustomization;
use crate::kustomize::session::Session;
use crate::kustomize::tree::{self, text_at};
use crate::location::absolute;
use crate::yaml::{self, Dialect, Node};

pub fn apply(kustomization: &mut Kustomization, spec: Field, session: &Session) -> Result<()> {
    // With no `resources`, Flux asks for origins, so that kustomize does not find the file empty.
    if kustomization.node.at.file() != spec.at.file()
        && kustomization.get("resources").items()?.is_empty()
    {
        let origins = Node::list(vec![Node::string("originAnnotations", spec.at)], spec.at);
        set(kustomization, "buildMetadata", origins);
    }
    for (from, to) in [
        ("targetNamespace", "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
    ] {
        if let Some(value) = spec
            .get(from)
            .node
            .filter(|value| value.as_str() != Some(""))
        {
            set(kustomization, to, value.clone());
        }
    }
    if let Some(list) = spec
        .get("buildMetadata")
        .node
        .filter(|list| !tree::is_empty(list))
    {
        set(kustomization, "buildMetadata", list.clone());
    }
    for entry in spec.get("patches").items()? {
        append(
            kustomization,
            "patches",
            entry.of(&["patch", "target"])?.node.cloned(),
        )?;
    }
    let as_text = |node: &Node| {
        Result::<_>::Ok(Node::string(
            yaml::emit(&node.to_json(Dialect::Kubectl)?),
            &node.at,
        ))
    };
    for entry in spec.get("patchesStrategicMerge").items()? {
        append(
            kustomization,
            "patchesStrategicMerge",
            entry.node.map(as_text).transpose()?,
        )?;
    }
    for mut entry in spec
        .get("patchesJson6902")
        .items()?
        .into_iter()
        .filter_map(|entry| entry.node.cloned())
    {
        if let Some(operations) = entry.get_mut("patch") {
            *operations = as_text(operations)?;
        }
        append(kustomization, "patchesJson6902", Some(entry))?;
    }
    for entry in spec.get("components").items()? {
        let name = entry.text()?;
        if is_remote(&name) || Path::new(&name).is_absolute() {
            return Err(entry.error("a component's path must be local and relative"));
        }
        let path = absolute(kustomization.dir.join(name));
        if spec.get("ignoreMissingComponents").flag()? && !path.exists() {
            session.watch(&path);
        } else {
            append(kustomization, "components", entry.node.cloned())?;
        }
    }
    spec.get("images")
        .items()?
        .into_iter()
        .try_for_each(|entry| merge_image(kustomization, entry))
}

fn set(kustomization: &mut Kustomization, key: &str, value: Node) {
    let map = tree::map_at(&mut kustomization.node, &[]);
    map.0
        .retain(|entry| !entry.key.text.eq_ignore_ascii_case(key));
    map.insert(key, value);
}

fn edit_list(
    kustomization: &mut Kustomization,
    key: &str,
    change: impl FnOnce(&mut Vec<Node>),
) -> Result<()> {
    let field = kustomization.get(key);
    let mut items: Vec<_> = field
        .items()?
        .into_iter()
        .filter_map(|item| item.node.cloned())
        .collect();
    change(&mut items);
    // A list that comes only from Flux's file has no order relative to the kustomization's fields.
    let first = items.first().filter(|_| !field.is_set());
    let at = first.map_or(field.at, |item| &item.at).clone();
    let list = Node::list(items, &at);
    set(kustomization, key, list);
    Ok(())
}

fn append(kustomization: &mut Kustomization, key: &str, item: Option<Node>) -> Result<()> {
    edit_list(kustomization, key, |items| items.extend(item))
}

/// Updates the entry for the same image, or adds one. The tag and digest are replaced together.
fn merge_image(kustomization: &mut Kustomization, entry: Field) -> Result<()> {
    let Some(new) = entry.of(&["name", "newName", "newTag", "digest"])?.node else {
        return Ok(());
    };
    edit_list(kustomization, "images", |items| {
        let Some(old) = items
            .iter_mut()
            .find(|old| text_at(old, "name") == text_at(new, "name"))
        else {
            return items.push(new.clone());
        };
        old.at = new.at.clone();
        for keys in [&["newName"][..], &["newTag", "digest"]] {
            for key in keys
                .iter()
                .filter(|_| keys.iter().any(|key| !text_at(new, key).is_empty()))
            {
                tree::map_at(old, &[]).insert(
                    key,
                    new.get(key)
                        .cloned()
                        .unwrap_or_else(|| Node::string("", &new.at)),
                );
            }
        }
    })
}
