//! Which profiles are on, and what they do to a module.

use regex::Regex;

use super::document::Document;
use super::model::{Activation, Profile};
use super::{patch, tree};
use crate::error::{Error, Result};
use crate::yaml::Node;

/// What `activation` is matched against.
pub struct ActivationContext<'a> {
    pub command: &'a str,
    /// Returns the kube context. It is called only when needed, because it reads the kubeconfig.
    pub context: &'a dyn Fn() -> Result<String>,
}

/// Skaffold's match: the same text or an unanchored regex, and a leading `!` negates it.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (wanted, pattern) = pattern
        .strip_prefix('!')
        .map_or((true, pattern), |rest| (false, rest));
    wanted == (pattern == text || Regex::new(pattern).is_ok_and(|regex| regex.is_match(text)))
}

/// The profiles that switch themselves on, in file order, each with the entries that did it.
pub fn activated<'a>(
    profiles: &'a [Profile],
    situation: &ActivationContext,
) -> Result<Vec<(&'a Profile, Vec<&'a Activation>)>> {
    let mut on = Vec::new();
    for profile in profiles {
        let mut held = Vec::new();
        for entry in &profile.activation {
            if holds(entry, situation)? {
                held.push(entry);
            }
        }
        let needed = if profile.requires_all_activations {
            profile.activation.len().max(1)
        } else {
            1
        };
        if held.len() >= needed {
            held.truncate(needed);
            on.push((profile, held));
        }
    }
    Ok(on)
}

fn holds(entry: &Activation, situation: &ActivationContext) -> Result<bool> {
    if let Some(rule) = &entry.env {
        let Some((name, pattern)) = rule.split_once('=') else {
            return Err(Error::new("`env` must look like NAME=value")
                .at(&rule.at)
                .hint(format!("`{rule}=.+` holds when it is set")));
        };
        let value = std::env::var_os(name).unwrap_or_default();
        if !matches(
            if pattern.is_empty() { "^$" } else { pattern },
            &value.to_string_lossy(),
        ) {
            return Ok(false);
        }
    }
    if entry
        .command
        .as_ref()
        .is_some_and(|pattern| !matches(pattern, situation.command))
    {
        return Ok(false);
    }
    match &entry.kube_context {
        Some(pattern) => Ok(matches(
            pattern,
            &(situation.context)().map_err(|error| error.at(&pattern.at))?,
        )),
        None => Ok(true),
    }
}

/// Adds the named profiles that the module has, in order, and takes away each `-name`.
pub fn choose<'a>(
    profiles: &'a [Profile],
    mut on: Vec<&'a Profile>,
    named: &[String],
) -> Vec<&'a Profile> {
    for name in named {
        if let Some(name) = name.strip_prefix('-') {
            on.retain(|profile| *profile.name != name);
        } else if on.iter().all(|profile| *profile.name != *name) {
            on.extend(profiles.iter().rfind(|profile| *profile.name == *name));
        }
    }
    on
}

/// The document's tree with these profiles applied, and without `profiles`.
pub fn apply(document: &Document, on: &[&Profile]) -> Result<Node> {
    let mut config = document.tree.clone();
    let written = tree::take(&mut config, "profiles").map(|(_, entry)| entry.value);
    let written = written.as_ref().and_then(Node::as_list).unwrap_or_default();
    for profile in on {
        let name = |node: &Node| {
            node.get("name")
                .is_some_and(|name| name.as_str() == Some(&profile.name))
        };
        if let Some(sections) = written.iter().rfind(|node| name(node)) {
            overlay(&mut config, sections, "");
        }
        for one in &profile.patches {
            if let Err(mut error) = patch::apply(&mut config, one) {
                for pointer in one.from.iter().chain([&one.path]) {
                    error = document.original.reword_pointer(error, pointer, &config);
                }
                return Err(error.note(format!("in the profile `{}`", profile.name)));
            }
        }
    }
    Ok(config)
}

/// The sections that are overlaid field by field. Anything else is replaced whole.
const MERGED: [&str; 8] = [
    ".build",
    ".build.hooks",
    ".manifests",
    ".manifests.hooks",
    ".deploy",
    ".deploy.logs",
    ".deploy.logs.jsonParse",
    ".resourceSelector",
];
pub const BUILDERS: [&str; 3] = ["local", "googleCloudBuild", "cluster"];

fn overlay(base: &mut Node, profile: &Node, above: &str) {
    for (key, value) in profile.as_map().into_iter().flat_map(|map| map.iter()) {
        let path = format!("{above}.{key}");
        if overrides_nothing(&path, value) {
            continue;
        }
        if MERGED.contains(&&*path) {
            if let Some(section) = tree::section(base, &[key]) {
                overlay(section, value, &path);
            }
        } else if let Some(map) = base.as_map_mut() {
            if above == ".build" && BUILDERS.contains(&key) {
                map.0.retain(|entry| !BUILDERS.contains(&&*entry.key.text));
            }
            map.insert(key, value.clone());
        }
    }
}

/// Skaffold cannot tell most zero values from absent ones.
fn overrides_nothing(path: &str, value: &Node) -> bool {
    match path {
        ".name" | ".activation" | ".requiresAllActivations" | ".patches" => true,
        ".manifests.transform" | ".manifests.validate" => value.is_null(),
        ".build.tagPolicy" => value
            .as_map()
            .is_none_or(|map| map.iter().all(|(_, tagger)| tagger.is_null())),
        ".deploy.statusCheckDeadlineSeconds" if value.as_str() == Some("0") => true,
        ".deploy.tolerateFailuresUntilDeadline" if value.as_str() == Some("false") => true,
        _ => tree::is_blank(value),
    }
}
