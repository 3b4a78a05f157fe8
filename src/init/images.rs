//! Finds the images that objects and settings name.

use serde_json::Value;

use super::{names, paths};
use crate::image::Reference;
use crate::manifest::Object;
use crate::transform::Selector;
use crate::yaml::{self, Node};

/// Programs that projects run beside their own, and seldom build.
const WELL_KNOWN: &str = "alpine bash busybox caddy cassandra consul curl debian elasticsearch \
    envoy etcd grafana haproxy httpd kafka keycloak kube-rbac-proxy kubectl localstack mailhog \
    mariadb memcached minio mongo mongodb mysql nats nginx postgres postgresql prometheus \
    rabbitmq redis traefik ubuntu valkey vault zookeeper";

pub fn is_well_known(image: &str) -> bool {
    names::is_in(WELL_KNOWN, paths::last(image))
}

/// Whether it looks like a release in a registry, which runs without a build.
pub fn is_published(image: &Reference) -> bool {
    let has_version = image.digest.is_some() || image.tag_or_latest() != "latest";
    is_well_known(&image.name) || image.name.contains('/') && has_version
}

/// The images in the fields that a build would fill, with those of `containers` first.
pub fn used_by(object: &Object, selector: &Selector) -> Vec<Reference> {
    let Some(rule) = selector.rule(&object.id) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    visit(&object.body, "", &mut |path, text| {
        let key = path.rsplit('.').next().unwrap_or_default();
        if rule.takes_image(path, key)
            && let Ok(image) = Reference::parse(text)
        {
            found.push((!path.ends_with(".containers.image"), image));
        }
    });
    found.sort_by_key(|(is_helper, _)| *is_helper);
    found.into_iter().map(|(_, image)| image).collect()
}

/// Calls `see` with each text and its path, such as `.spec.containers.image`.
pub fn visit(value: &Value, path: &str, see: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::String(text) => see(path, text),
        Value::Array(items) => items.iter().for_each(|item| visit(item, path, see)),
        Value::Object(fields) => {
            for (key, value) in fields {
                visit(value, &format!("{path}.{key}"), see);
            }
        }
        _ => {}
    }
}

/// What looks like an image in a chart's values, a kustomization or a manifest, without rendering.
pub fn written_in(documents: &[Node]) -> Vec<Reference> {
    let in_node = |node: &Node| {
        let text = |node: &Node, key| Some(node.get(key)?.as_str()?.to_owned());
        let in_parts = || {
            let image = node.get("image")?;
            let repository = text(image, "repository")?;
            match text(image, "registry").filter(|it| !it.is_empty()) {
                Some(registry) => Some(format!("{registry}/{repository}")),
                None => Some(repository),
            }
        };
        let image = text(node, "image").or_else(in_parts);
        Reference::parse(&image.or_else(|| text(node, "newName"))?).ok()
    };
    nodes(documents).filter_map(in_node).collect()
}

/// The same for a file that is no valid YAML.
pub fn on_lines(text: &str) -> impl Iterator<Item = Reference> {
    text.lines().filter_map(|line| {
        let value = line
            .trim_start_matches([' ', '\t', '-'])
            .strip_prefix("image:")?;
        Reference::parse(value.split_whitespace().next()?.trim_matches(['"', '\''])).ok()
    })
}

/// Every node, at any depth.
pub fn nodes(documents: &[Node]) -> impl Iterator<Item = &Node> {
    let mut open = Vec::from_iter(documents.iter().rev());
    std::iter::from_fn(move || {
        let node = open.pop()?;
        match &node.value {
            yaml::Value::Scalar(_) => {}
            yaml::Value::List(items) => open.extend(items.iter().rev()),
            yaml::Value::Map(map) => open.extend(map.0.iter().rev().map(|it| &it.value)),
        }
        Some(node)
    })
}
