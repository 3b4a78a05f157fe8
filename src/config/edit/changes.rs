//! The changes that IDEs make to a module's document. A builder is one of `BUILDERS`.

use serde_json::{Value, json};

use crate::config::profiles::BUILDERS;
use crate::config::tree;
use crate::location::Location;
use crate::yaml::Node;

pub fn has_profile(document: &Node, name: &str) -> bool {
    profile(document, name).is_some()
}

/// Those of the profile, or with none those of the module itself.
pub fn builder_settings<'a>(
    document: &'a Node,
    profile_name: Option<&str>,
    builder: &str,
) -> Option<&'a Node> {
    let holder = profile_name.map_or(Some(document), |name| profile(document, name))?;
    tree::get(holder, &format!("build.{builder}"))
}

/// Chooses the builder in place of any other, and adds to its settings. The profile is made if it
/// is missing.
pub fn set_builder(document: &mut Node, profile: Option<&str>, builder: &str, settings: &Value) {
    let holder = match profile {
        Some(name) => named_item(document, "profiles", name),
        None => Some(document),
    };
    let Some(build) = holder.and_then(|it| tree::section(it, &["build"])) else {
        return;
    };
    for other in BUILDERS.into_iter().filter(|other| *other != builder) {
        tree::take(build, other);
    }
    tree::section(build, &[builder]);
    for (path, value) in settings.as_object().into_iter().flatten() {
        tree::set(build, &format!("{builder}.{path}"), node(value));
    }
}

/// Makes the profile switch on the one of the same name in each required local module.
pub fn pass_profile_on(document: &mut Node, name: &str) {
    for requirement in tree::select(document, &["requires", "*"]) {
        let path = requirement.get("path").and_then(Node::as_str);
        if requirement.get("git").is_some() || path.is_some_and(crate::download::is_url) {
            continue;
        }
        let is_new = find_named(requirement.get("activeProfiles"), name).is_none();
        let Some(entry) = named_item(requirement, "activeProfiles", name) else {
            continue;
        };
        // An entry with no `activatedBy` is on always, and must stay so.
        if (is_new
            || entry
                .get("activatedBy")
                .is_some_and(|it| !tree::is_blank(it)))
            && let Some(names) = list(entry, "activatedBy")
            && names.iter().all(|it| it.as_str() != Some(name))
        {
            names.push(node(&json!(name)));
        }
    }
}

pub fn add_requirements(document: &mut Node, requirements: &[Value]) {
    for requirement in requirements {
        if let Some(all) = list(document, "requires") {
            all.push(node(requirement));
        }
    }
}

fn node(value: &Value) -> Node {
    Node::from_json(value, &Location::default())
}

fn profile<'a>(document: &'a Node, name: &str) -> Option<&'a Node> {
    let all = document.get("profiles");
    all?.as_list()?.get(find_named(all, name)?)
}

/// Of two with one name, the last counts.
fn find_named(list: Option<&Node>, name: &str) -> Option<usize> {
    let mut items = list?.as_list()?.iter();
    items.rposition(|item| item.get("name").and_then(Node::as_str) == Some(name))
}

/// The item with this `name` in the list under `key`. Either is made if it is missing.
fn named_item<'a>(holder: &'a mut Node, key: &str, name: &str) -> Option<&'a mut Node> {
    let found = find_named(holder.get(key), name);
    let items = list(holder, key)?;
    let index = found.unwrap_or_else(|| {
        items.push(node(&json!({"name": name})));
        items.len() - 1
    });
    items.get_mut(index)
}

fn list<'a>(holder: &'a mut Node, key: &str) -> Option<&'a mut Vec<Node>> {
    if holder.get(key).is_none_or(tree::is_blank) {
        holder.as_map_mut()?.insert(key, node(&json!([])));
    }
    holder.get_mut(key)?.as_list_mut()
}
