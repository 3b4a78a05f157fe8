//! `vars`: replaces `$(NAME)` with the final value of a field of some object.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value as Json;

use super::field::Field;
use super::field_path::{self, FieldPath, Part};
use super::resource::Type;
use super::resources::Resources;
use super::specs::{Leaf, Specs};
use super::transform::Stage;
use super::tree;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{Dialect, Node, Style, Value};

/// By name: the field's path, and where the var is declared.
#[derive(Default)]
pub struct Vars(BTreeMap<String, (String, Location)>);

impl Vars {
    /// Binds each var to its object now, before a later transformer renames that object.
    pub fn declare(&mut self, list: Field, resources: &mut Resources) -> Result<()> {
        for entry in list.items()? {
            entry.of(&["name", "objref", "fieldref"])?;
            let name = entry.get("name").text()?;
            if let Some(owner) = owner(entry.get("objref"), resources)?
                .and_then(|position| resources.get_mut(position))
            {
                owner.vars.push(name.clone());
            }
            let path = Some(
                entry
                    .get("fieldref")
                    .of(&["fieldPath"])?
                    .get("fieldPath")
                    .text()?,
            )
            .filter(|path| !path.is_empty());
            self.add(name, path.unwrap_or("metadata.name".into()), entry.at)?;
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: Self) -> Result<()> {
        other
            .0
            .into_iter()
            .try_for_each(|(name, (path, at))| self.add(name, path, &at))
    }

    fn add(&mut self, name: String, path: String, at: &Location) -> Result<()> {
        match self.0.insert(name.clone(), (path, at.clone())) {
            Some((_, first)) => Err(Error::new(format!("the var `{name}` is declared twice"))
                .at(at)
                .note(format!("it is also declared at {first}"))
                .hint("a var's name must be unique in the whole render; `replacements` have no such limit")),
            None => Ok(()),
        }
    }

    pub fn expand(&self, stage: &mut Stage, specs: &Specs) -> Result<()> {
        let Some((_, first)) = self.0.values().next() else {
            return Ok(());
        };
        let session = stage.session;
        let mut values = Values {
            known: self.values(stage.resources)?,
            used: HashSet::new(),
        };
        stage
            .resources
            .edit_all(stage.cause("vars", first), |resource| {
                for spec in specs {
                    let mut changed = false;
                    spec.apply(resource, session, Leaf::Nothing, &mut |slot, type_check| {
                        let mut expand = |node: &mut Node| {
                            changed |= tree::spelling(node).contains('$');
                            session.spend(values.expand(node))
                        };
                        match &mut slot.value {
                            Value::Scalar(_) => expand(slot),
                            Value::Map(map) => map
                                .0
                                .iter_mut()
                                .try_for_each(|entry| expand(&mut entry.value)),
                            Value::List(items) => items.iter_mut().try_for_each(|item| {
                                if tree::is_string(item) {
                                    expand(item)
                                } else {
                                    type_check.mismatch(item, "text")
                                }
                            }),
                        }
                    })?;
                    if changed {
                        resource.aliased_labels.sync_copies(&mut resource.node);
                    }
                }
                Ok(())
            })?;
        for (name, (_, at)) in self
            .0
            .iter()
            .filter(|(name, _)| !values.used.contains(*name))
        {
            session.warn(Error::new(format!("the var `{name}` is never used")).at(at));
        }
        Ok(())
    }

    fn values(&self, resources: &Resources) -> Result<HashMap<String, Json>> {
        let owners: HashMap<_, _> = resources
            .iter()
            .flat_map(|(_, one)| one.vars.iter().map(move |name| (name, one)))
            .collect();
        let mut values = HashMap::new();
        for (name, (path, at)) in &self.0 {
            let owner = owners.get(name).ok_or_else(|| {
                Error::new(format!(
                    "the `objref` of the var `{name}` matches no object"
                ))
                .at(at)
                .hint("its `apiVersion`, `kind` and `name` must all match")
            })?;
            let node = field_path::get(&owner.node, &with_indexes(path)).ok_or_else(|| {
                Error::new(format!("{} has no `{path}` for the var `{name}`", owner.id)).at(at)
            })?;
            // A list or map cannot be substituted, so `$(NAME)` stays as it is.
            if let Some(scalar) = tree::as_scalar(node) {
                let typed = scalar
                    .resolve(Dialect::Kustomize)
                    .ok()
                    .filter(|value| !tree::is_string(node) && !value.is_null());
                values.insert(
                    name.clone(),
                    typed.unwrap_or_else(|| scalar.text.clone().into()),
                );
            }
        }
        Ok(values)
    }
}

fn owner(objref: Field, resources: &Resources) -> Result<Option<usize>> {
    objref.of(&[
        "apiVersion",
        "group",
        "version",
        "kind",
        "name",
        "namespace",
    ])?;
    let (mut of, name, namespace) = (
        Type::read(objref)?,
        objref.get("name").text()?,
        objref.get("namespace").text()?,
    );
    match objref.get("apiVersion").text()? {
        version if version.contains('/') => of = Type::new(&version, &of.kind),
        version if !version.is_empty() => of.version = version,
        _ => {}
    }
    let mut found = resources.maybe_named(&name, None).filter(|(_, one)| {
        (&one.id.of.group, &one.id.of.version) == (&of.group, &of.version)
            && one.aliases().any(|alias| {
                alias.name == name
                    && alias.kind == of.kind
                    && (namespace.is_empty() || alias.scope == namespace)
            })
    });
    match (found.next(), found.next()) {
        (Some((_, one)), Some((_, other))) => Err(objref
            .error(format!(
                "this `objref` matches both {} and {}",
                one.id, other.id
            ))
            .hint("add a `namespace`")),
        (first, _) => Ok(first.map(|(position, _)| position)),
    }
}

/// A var's path may also write an index as `ports[0]`.
fn with_indexes(path: &str) -> Vec<Part> {
    let parts = FieldPath::parse(path).0.into_iter().flat_map(|part| {
        let Part::Key(text) = &part else {
            return vec![part];
        };
        let split = text
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once('['));
        match split.and_then(|(key, index)| Some((key, index.parse().ok()?))) {
            Some(("", index)) => vec![Part::Index(index)],
            Some((key, index)) => vec![Part::Key(key.into()), Part::Index(index)],
            None => vec![part],
        }
    });
    parts.collect()
}

struct Values {
    known: HashMap<String, Json>,
    used: HashSet<String>,
}

impl Values {
    /// Substitutes the vars, and returns how many bytes it wrote.
    fn expand(&mut self, node: &mut Node) -> usize {
        let mut rest = tree::spelling(node);
        let is_folded = tree::as_scalar(node).is_some_and(|scalar| scalar.style == Style::Folded);
        if !(rest.contains('$') || is_folded) || !tree::is_string(node) {
            return 0;
        }
        let (whole, mut text) = (rest, String::new());
        while let Some((before, after)) = rest
            .split_once('$')
            .filter(|_| text.len() <= crate::text::MAX_FILE_BYTES as usize)
        {
            text += before;
            let Some((name, tail)) = after
                .strip_prefix('(')
                .and_then(|inner| inner.split_once(')'))
            else {
                text.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            rest = tail;
            let Some(value) = self.known.get(name) else {
                text += &format!("$({name})");
                continue;
            };
            self.used.insert(name.into());
            match value {
                Json::String(value) => text += value,
                // A var that is the whole text keeps its type.
                typed if whole.len() == name.len() + "$()".len() => {
                    *node = Node::plain(typed.to_string(), &node.at);
                    return 0;
                }
                typed => text += &typed.to_string(),
            }
        }
        text += rest;
        let written = if text.len() > crate::text::MAX_FILE_BYTES as usize {
            usize::MAX
        } else {
            text.len()
        };
        *node = tree::string(text, &node.at);
        written
    }
}
