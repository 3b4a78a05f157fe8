//! The changes that are more than a move. A value of the wrong shape is passed on as it is, so
//! that the typed reader reports it.

use crate::config::tree::{self, get, set, take};
use crate::error::{Error, Result};
use crate::yaml::{Dialect, Entry, Map, Node, Value};

/// Takes the row's scope, and the old field's value, which has been removed from that scope.
pub type Reshape = fn(&mut Node, Node) -> Result<()>;

fn map_of<const N: usize>(fields: [(&str, Node); N], like: &Node) -> Node {
    let entries = fields
        .into_iter()
        .filter(|(_, value)| !tree::is_blank(value));
    Node::new(
        Value::Map(Map(entries
            .map(|(key, value)| Entry::new(key, value))
            .collect())),
        &like.at,
    )
}

fn boolean(name: &str, node: &Node) -> Result<bool> {
    let value = node.to_json(Dialect::Kubectl)?.as_bool();
    value.ok_or_else(|| Error::new(format!("`{name}` must be true or false")).at(&node.at))
}

pub fn tag_policy(build: &mut Node, old: Node) -> Result<()> {
    let policy = match old.as_str() {
        Some(name) => map_of([(name, Node::empty_map(&old.at))], &old),
        None => old,
    };
    set(build, "tagPolicy", policy);
    Ok(())
}

pub fn manifest_groups(kubectl: &mut Node, mut old: Node) -> Result<()> {
    if let Some(groups) = old.as_list_mut() {
        let paths = |group: Node| match group.get("paths").and_then(Node::as_list) {
            Some(paths) => paths.to_vec(),
            None => vec![group],
        };
        *groups = std::mem::take(groups).into_iter().flat_map(paths).collect();
    }
    set(kubectl, "manifests", old);
    Ok(())
}

pub fn skip_push(local: &mut Node, old: Node) -> Result<()> {
    set(
        local,
        "push",
        Node::plain((!boolean("skipPush", &old)?).to_string(), &old.at),
    );
    Ok(())
}

/// Moves the settings of one image to each artifact, and the rest to `cluster`.
pub fn kaniko(build: &mut Node, mut old: Node) -> Result<()> {
    let own = ["buildContext", "cache", "flags", "image"].map(|key| take(&mut old, key));
    let own = Node::new(
        Value::Map(Map(own
            .into_iter()
            .flatten()
            .map(|(_, entry)| entry)
            .collect())),
        &old.at,
    );
    for artifact in tree::select(build, &["artifacts", "*"]) {
        let mut kaniko = own.clone();
        let docker = take(artifact, "docker").map(|(_, entry)| entry.value);
        for key in ["dockerfile", "target", "buildArgs"] {
            if let Some(value) = docker.as_ref().and_then(|docker| docker.get(key)) {
                set(&mut kaniko, key, value.clone());
            }
        }
        set(artifact, "kaniko", kaniko);
    }
    set(build, "cluster", old);
    Ok(())
}

/// `{name: x, properties: y}` becomes `x: y`.
pub fn plugin(scope: &mut Node, old: Node) -> Result<()> {
    let (Some(name), Some(map)) = (old.get("name").and_then(Node::as_str), scope.as_map_mut())
    else {
        return Err(Error::new("this needs a `name`").at(&old.at));
    };
    map.insert(
        name,
        get(&old, "properties")
            .cloned()
            .unwrap_or_else(|| Node::empty_map(&old.at)),
    );
    Ok(())
}

pub fn sync_map(artifact: &mut Node, old: Node) -> Result<()> {
    match old.as_map() {
        Some(map) if map.0.is_empty() => {}
        Some(map) => {
            let mut entries = Vec::from_iter(&map.0);
            entries.sort_by_key(|entry| &entry.key.text);
            let rules = entries.into_iter().map(sync_rule).collect();
            set(artifact, "sync.manual", Node::list(rules, &old.at));
        }
        None => set(artifact, "sync", old),
    }
    Ok(())
}

/// The old form dropped a pattern's leading folders, which the new one has to `strip`.
fn sync_rule(old: &Entry) -> Node {
    let pattern = &*old.key.text;
    let (folders, name) = pattern.split_at(pattern.rfind('/').map_or(0, |slash| slash + 1));
    let mut strip = match pattern.split_once("***") {
        _ if !folders.contains('*') && name.matches('*').count() <= 1 => folders,
        Some((before, _)) => before,
        None => "",
    };
    let mut dest = old.value.clone();
    let folder = format!(
        "{}/",
        old.value.as_str().unwrap_or_default().trim_end_matches('/')
    );
    if let Some(rest) = folder.strip_suffix(strip).filter(|_| strip.len() > 1) {
        dest = Node::string(if rest.is_empty() { "." } else { rest }, &dest.at);
        strip = "";
    }
    let text = |text: &str| Node::string(text, &old.key_at);
    let src = text(&pattern.replace("***", "**"));
    map_of(
        [("src", src.clone()), ("dest", dest), ("strip", text(strip))],
        &src,
    )
}

pub fn jib_maven(artifact: &mut Node, mut old: Node) -> Result<()> {
    if let Some((_, profile)) = take(&mut old, "profile") {
        let mut args = get(&old, "args")
            .and_then(Node::as_list)
            .unwrap_or_default()
            .to_vec();
        args.extend([
            Node::string("--activate-profiles", &profile.key_at),
            profile.value,
        ]);
        set(&mut old, "args", Node::list(args, &profile.key_at));
    }
    jib(artifact, old, "maven")
}

pub fn jib_gradle(artifact: &mut Node, old: Node) -> Result<()> {
    jib(artifact, old, "gradle")
}

fn jib(artifact: &mut Node, mut old: Node, tool: &str) -> Result<()> {
    let tool = Node::string(tool, &old.at);
    set(&mut old, "type", tool);
    set(artifact, "jib", old);
    Ok(())
}

pub fn kaniko_context(artifact: &mut Node, old: Node) -> Result<()> {
    if let Some(image) = get(&old, "localDir.initImage") {
        set(artifact, "kaniko.initImage", image.clone());
    }
    Ok(())
}

pub fn auto_sync(artifact: &mut Node, old: Node) -> Result<()> {
    let on = old.as_map().map(|_| Node::plain("true", &old.at));
    set(artifact, "sync.auto", on.unwrap_or(old));
    Ok(())
}

pub fn remote_chart(release: &mut Node, old: Node) -> Result<()> {
    if boolean("remote", &old)?
        && let Some((_, chart)) = take(release, "chartPath")
    {
        set(release, "remoteChart", chart.value);
    }
    Ok(())
}

/// The kustomize deployer is the kustomize renderer and the kubectl deployer.
pub fn kustomize(pipeline: &mut Node, mut old: Node) -> Result<()> {
    if old.get("paths").is_none_or(tree::is_blank) {
        let here = Node::list(vec![Node::string(".", &old.at)], &old.at);
        set(&mut old, "paths", here);
    }
    set(pipeline, "manifests.kustomize", old);
    tree::section(pipeline, &["deploy", "kubectl"]);
    Ok(())
}

pub fn artifact_overrides(release: &mut Node, old: Node) -> Result<()> {
    if old.as_map().is_none() {
        return Err(
            Error::new("this must be a map from a chart's values to image names").at(&old.at),
        );
    }
    for (key, template) in image_templates(&old, Some(release)) {
        if let Some(map) = tree::section(release, &["setValueTemplates"]).and_then(Node::as_map_mut)
        {
            map.insert(&key, template);
        }
    }
    Ok(())
}

/// The `setValueTemplates` that mean the same as `overrides` under the release's `imageStrategy`.
pub fn image_templates(overrides: &Node, release: Option<&Node>) -> Vec<(String, Node)> {
    const TAG: (&str, &str) = (".tag", "{{.IMAGE_TAG_%}}@{{.IMAGE_DIGEST_%}}");
    let convention = release.and_then(|release| get(release, "imageStrategy.helm"));
    let explicit = convention.and_then(|helm| get(helm, "explicitRegistry"));
    let parts: &[(&str, &str)] = match convention {
        None => &[("", "{{.IMAGE_FULLY_QUALIFIED_%}}")],
        Some(_) if explicit.is_some_and(|node| boolean("", node).unwrap_or_default()) => &[
            (".registry", "{{.IMAGE_DOMAIN_%}}"),
            (".repository", "{{.IMAGE_REPO_NO_DOMAIN_%}}"),
            TAG,
        ],
        Some(_) => &[(".repository", "{{.IMAGE_REPO_%}}"), TAG],
    };
    let mut templates = Vec::new();
    for (key, image) in tree::flatten(overrides) {
        let name = image
            .as_str()
            .unwrap_or_default()
            .replace(['.', '/', '-', ':'], "_");
        for (suffix, template) in parts {
            templates.push((
                format!("{key}{suffix}"),
                Node::string(template.replace('%', &name), &image.at),
            ));
        }
    }
    templates
}

pub fn remote_manifests(pipeline: &mut Node, old: Node) -> Result<()> {
    let Some(names) = old.as_list() else {
        return Err(Error::new("`remoteManifests` must be a list").at(&old.at));
    };
    let context = get(pipeline, "deploy.kubeContext")
        .cloned()
        .unwrap_or_else(|| Node::plain("", &old.at));
    let mut all = get(pipeline, "manifests.remoteManifests")
        .and_then(Node::as_list)
        .unwrap_or_default()
        .to_vec();
    all.extend(names.iter().map(|name| {
        map_of(
            [("manifest", name.clone()), ("kubeContext", context.clone())],
            name,
        )
    }));
    set(
        pipeline,
        "manifests.remoteManifests",
        Node::list(all, &old.at),
    );
    Ok(())
}

/// Releases used to be rendered too, so they stand in both sections.
pub fn copy_helm(pipeline: &mut Node) {
    if let Some(mut helm) = get(pipeline, "deploy.helm").cloned() {
        take(&mut helm, "hooks");
        set(pipeline, "manifests.helm", helm);
    }
}
