//! Updates fields that refer to a renamed object.

use std::collections::HashSet;

use super::resource::{NO_NAMESPACE, Resource, Type};
use super::resources::Resources;
use super::specs::{Config, Leaf, TypeCheck};
use super::transform::Stage;
use super::tree::{self, text_at};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{Node, Value};

/// Each object's original namespace, paired with its current one as compared and as written.
#[derive(Default)]
struct NamespaceMoves {
    from: HashSet<String>,
    to_scope: HashSet<(String, String)>,
    to_written: HashSet<(String, String)>,
}

pub fn follow(stage: &mut Stage, config: &Config) -> Result<()> {
    let mut moves = NamespaceMoves::default();
    for (_, resource) in stage
        .resources
        .iter()
        .filter(|(_, one)| one.original().scope != NO_NAMESPACE)
    {
        let first = resource.original().scope.to_owned();
        moves
            .to_scope
            .insert((first.clone(), resource.id.scope().into()));
        moves
            .to_written
            .insert((first.clone(), resource.id.namespace.clone()));
        moves.from.insert(first);
    }
    for position in stage.resources.positions() {
        let Some(resource) = stage.resources.get_mut(position) else {
            continue;
        };
        // The tree is taken out of `resources`, which must stay readable while the tree changes.
        let mut node = std::mem::replace(&mut resource.node, Node::plain("", &resource.at));
        let mut at = resource.at.clone();
        let outcome = follow_in(&mut node, position, stage, config, &moves, &mut at);
        stage.resources.edit(
            position,
            stage.cause("the new name of an object that it refers to", &at),
            |resource| {
                resource.node = node;
                outcome
            },
        )?;
    }
    Ok(())
}

fn follow_in(
    node: &mut Node,
    position: usize,
    stage: &Stage,
    config: &Config,
    moves: &NamespaceMoves,
    last_target: &mut Location,
) -> Result<()> {
    let Some(referrer) = stage.resources.get(position) else {
        return Ok(());
    };
    let kind = referrer.original().kind;
    let role = node.get("roleRef").and_then(|role| {
        let (group, kind) = (
            tree::spelling(role.get("apiGroup")?),
            tree::spelling(role.get("kind")?),
        );
        Some(Type {
            group: group.into(),
            version: String::new(),
            kind: kind.into(),
        })
    });
    let mut subject_namespaces = None;
    for (target, specs) in &config.references {
        for spec in specs
            .iter()
            .filter(|spec| spec.of.selects_as(&referrer.id.of, kind))
        {
            if subject_namespaces.is_none() {
                subject_namespaces = Some(namespaces_of_subjects(referrer, node)?);
            }
            let search = Search {
                resources: stage.resources,
                moves,
                referrer,
                target,
                role: role
                    .as_ref()
                    .filter(|_| spec.path.ends_with("roleRef/name")),
                subject_namespaces: subject_namespaces.as_deref().unwrap_or_default(),
            };
            spec.visit(
                node,
                &referrer.id,
                stage.session,
                Leaf::Nothing,
                &mut |slot, type_check| match &mut slot.value {
                    Value::List(items) => items
                        .iter_mut()
                        .try_for_each(|item| search.update(item, type_check, last_target)),
                    _ => search.update(slot, type_check, last_target),
                },
            )?;
        }
    }
    Ok(())
}

/// The namespaces of a RoleBinding's service accounts, whose objects it may refer to.
fn namespaces_of_subjects(referrer: &Resource, node: &Node) -> Result<Vec<String>> {
    let subjects = node
        .get("subjects")
        .and_then(Node::as_list)
        .filter(|_| referrer.id.of.kind == "RoleBinding");
    let accounts = subjects
        .into_iter()
        .flatten()
        .filter(|subject| text_at(subject, "kind") == "ServiceAccount");
    let namespaces = accounts
        .filter_map(|account| account.get("namespace"))
        .map(|namespace| {
            if !tree::is_string(namespace) {
                return Err(Error::new("a subject's `namespace` must be text")
                    .at(&namespace.at)
                    .hint("give it a value, or remove the line"));
            }
            Ok(tree::spelling(namespace).to_owned())
        });
    namespaces.collect()
}

struct Search<'a> {
    resources: &'a Resources,
    moves: &'a NamespaceMoves,
    referrer: &'a Resource,
    target: &'a Type,
    role: Option<&'a Type>,
    subject_namespaces: &'a [String],
}

impl Search<'_> {
    /// A reference is a name, or a map with a name and perhaps a namespace.
    fn update(
        &self,
        slot: &mut Node,
        type_check: &TypeCheck,
        last_target: &mut Location,
    ) -> Result<()> {
        let is_map = slot.as_map().is_some();
        let name = match (&slot.value, slot.get("name")) {
            _ if slot.is_null() => return Ok(()),
            (Value::Scalar(scalar), _) => &scalar.text,
            (_, Some(name)) => tree::spelling(name),
            _ => return type_check.mismatch(slot, "a name, or a map with a `name`"),
        };
        let found = self.find(name, slot.get("namespace").map(tree::spelling), is_map);
        let Some(Resource { id, at, .. }) = found.map_err(|error| error.at(&slot.at))? else {
            return Ok(());
        };
        if id.name != name {
            last_target.clone_from(at);
        }
        let Some(map) = slot.as_map_mut() else {
            if id.name != tree::spelling(slot) {
                tree::overwrite(slot, tree::untyped(&id.name, at));
            }
            return Ok(());
        };
        tree::set(map, "name", tree::untyped(&id.name, at));
        if !id.namespace.is_empty() {
            tree::set(map, "namespace", tree::untyped(&id.namespace, at));
        }
        Ok(())
    }

    fn find(&self, name: &str, namespace: Option<&str>, is_map: bool) -> Result<Option<&Resource>> {
        let was_a = |resource: &Resource, of: &Type| {
            resource
                .earlier()
                .any(|alias| of.selects_as(&resource.id.of, alias.kind))
        };
        let by_first_namespace =
            namespace.is_some_and(|namespace| self.can_refer_to_one_from(namespace));
        let named = self
            .resources
            .maybe_named(name, None)
            .map(|(_, resource)| resource);
        let mut found: Vec<_> = named
            .filter(|one| {
                self.can_name(one)
                    && was_a(one, self.target)
                    && self.role.is_none_or(|role| was_a(one, role))
            })
            .filter(|one| one.earlier().any(|alias| alias.name == name))
            .filter(|one| {
                namespace.is_none_or(|wanted| {
                    wanted
                        == if by_first_namespace {
                            one.original().scope
                        } else {
                            one.id.scope()
                        }
                })
            })
            .collect();
        // Several copies of one base are told apart by the prefixes and suffixes that they were given.
        for allow_none in [true, false] {
            if found.len() > 1 {
                let (ours, agree) = (&self.referrer.history, |a, b| end_alike(a, b, allow_none));
                found.retain(|one| {
                    agree(&one.history.prefixes, &ours.prefixes)
                        && agree(&one.history.suffixes, &ours.suffixes)
                });
            }
        }
        let Some(first) = found.first() else {
            return Ok(None);
        };
        match found.iter().find(|one| {
            one.id.name != first.id.name || (is_map && one.id.namespace != first.id.namespace)
        }) {
            Some(other) => Err(Error::new(format!(
                "`{name}` could mean either {} or {}",
                first.id, other.id
            ))
            .hint("use the final name of one of them")),
            None => Ok(Some(first)),
        }
    }

    fn can_name(&self, other: &Resource) -> bool {
        let (ours, theirs) = (&self.referrer.id, &other.id);
        ours.is_cluster_wide
            || theirs.is_cluster_wide
            || ours.scope() == theirs.scope()
            || (theirs.of.kind == "ServiceAccount"
                && self.subject_namespaces.contains(&theirs.namespace))
    }

    /// Whether an object that the referrer may refer to was originally in this namespace.
    fn can_refer_to_one_from(&self, first: &str) -> bool {
        let ours = &self.referrer.id;
        if ours.is_cluster_wide {
            return self.moves.from.contains(first);
        }
        let pair = |now: &str| (first.to_owned(), now.to_owned());
        self.moves.to_scope.contains(&pair(ours.scope()))
            || self
                .subject_namespaces
                .iter()
                .any(|now| self.moves.to_written.contains(&pair(now)))
    }
}

fn end_alike(a: &[String], b: &[String], allow_none: bool) -> bool {
    if a.is_empty() || b.is_empty() {
        return allow_none || a == b;
    }
    a.ends_with(b) || b.ends_with(a)
}
