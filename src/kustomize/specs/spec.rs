//! One field spec: a path into objects of some type, and the walk along it.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::kustomize::field::Field;
use crate::kustomize::resource::{Id, Resource, Type};
use crate::kustomize::session::Session;
use crate::kustomize::tree;
use crate::yaml::{Entry, Map, Node, Value};

pub type Specs = Vec<Arc<Spec>>;

pub struct Spec {
    pub of: Type,
    pub path: String,
    pub create: bool,
    /// Whether the spec is one of kustomize's defaults rather than the user's.
    pub is_default: bool,
    parts: Vec<String>,
}

/// What the walk makes at the end of a path whose spec says `create`.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaf {
    Nothing,
    Map,
    Scalar,
}

/// Handles a value whose type is not the one that a transformer expects.
pub struct TypeCheck<'a> {
    session: &'a Session<'a>,
    id: &'a Id,
    is_guess: bool,
}

pub type Visit<'a> = &'a mut dyn FnMut(&mut Node, &TypeCheck) -> Result<()>;

impl<'a> TypeCheck<'a> {
    pub fn new(session: &'a Session, id: &'a Id, is_guess: bool) -> Self {
        Self {
            session,
            id,
            is_guess,
        }
    }

    /// A custom resource may use a well-known path in its own way, and is then left as it is.
    pub fn mismatch(&self, node: &Node, wanted: &str) -> Result<()> {
        let fault = format!("expected {wanted} here, found {}", node.shape());
        if !self.is_guess || self.id.object_id().is_built_in() {
            return Err(Error::new(fault).at(&node.at));
        }
        let why = format_args!("it expects {wanted} at this place in {}", self.id);
        self.session.kustomize_would_refuse(&node.at, why);
        Ok(())
    }

    /// Replaces a scalar or null with a scalar.
    pub fn set_scalar(&self, slot: &mut Node, value: Node) -> Result<()> {
        if tree::as_scalar(slot).is_none() {
            return self.mismatch(slot, "a single value");
        }
        tree::overwrite(slot, value);
        Ok(())
    }
}

impl Spec {
    pub fn new(of: Type, path: &str, create: bool) -> Self {
        Self {
            of,
            path: path.into(),
            create,
            is_default: false,
            parts: tree::split_path(path, '/'),
        }
    }

    pub fn read_all(list: Field) -> Result<Specs> {
        let specs = list.items()?.into_iter().map(|item| {
            item.of(&["path", "create", "group", "version", "kind"])?;
            let spec = Self::new(
                Type::read(item)?,
                &item.get("path").text()?,
                item.get("create").flag()?,
            );
            tree::estimate_size(&Node::plain("", item.at), spec.parts.len())
                .map_err(|error| error.at(item.at))?;
            Ok(Arc::new(spec))
        });
        specs.collect()
    }

    /// Visits the values at the path, if the object is of the spec's type.
    pub fn apply(
        &self,
        resource: &mut Resource,
        session: &Session,
        leaf: Leaf,
        visit: Visit,
    ) -> Result<()> {
        if !self.of.selects(&resource.id.of) {
            return Ok(());
        }
        self.visit(&mut resource.node, &resource.id, session, leaf, visit)
    }

    pub fn visit(
        &self,
        object: &mut Node,
        id: &Id,
        session: &Session,
        leaf: Leaf,
        visit: Visit,
    ) -> Result<()> {
        let type_check =
            TypeCheck::new(session, id, self.is_default && self.parts[0] != "metadata");
        let leaf = if self.create { leaf } else { Leaf::Nothing };
        walk(object, &self.parts, leaf, &type_check, visit)
            .map_err(|error| error.about(format_args!("`{}`", self.path)))
    }
}

/// Follows the path, descending into every item of each list on the way.
fn walk(
    node: &mut Node,
    parts: &[String],
    leaf: Leaf,
    type_check: &TypeCheck,
    visit: Visit,
) -> Result<()> {
    let Some((part, rest)) = parts.split_first() else {
        return visit(node, type_check);
    };
    let map = match &mut node.value {
        Value::Map(map) => map,
        Value::List(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| walk(item, parts, leaf, type_check, visit));
        }
        Value::Scalar(scalar) if scalar.is_null() => return Ok(()),
        Value::Scalar(_) => return type_check.mismatch(node, "a map or a list"),
    };
    let (key, is_list) = part
        .strip_suffix("[]")
        .map_or((&**part, false), |key| (key, true));
    if key.is_empty()
        || key == "*"
        || key.parse::<i64>().is_ok()
        || (key.starts_with('[') && key.ends_with(']'))
    {
        return Err(
            Error::new("each part of a field spec's path must be a field's name")
                .hint("leave out indexes and filters: the path enters every item of a list"),
        );
    }
    let blank = match leaf {
        _ if is_list => Some(Value::List(Vec::new())),
        Leaf::Nothing => None,
        Leaf::Scalar if rest.is_empty() => Some(tree::string("", &node.at).value),
        _ => Some(Value::Map(Map::default())),
    };
    match (map.get_mut(key), blank) {
        (Some(child), Some(blank)) if child.is_null() => child.value = blank,
        (None, Some(blank)) if !is_list => map.0.push(Entry::new(key, Node::new(blank, &node.at))),
        _ => {}
    }
    map.get_mut(key)
        .map_or(Ok(()), |child| walk(child, rest, leaf, type_check, visit))
}

/// Adds each spec, unless the list has one for its path and for a type that it would select.
pub fn extend(list: &mut Specs, more: &[Arc<Spec>]) -> Result<()> {
    for spec in more {
        match list
            .iter()
            .find(|known| known.path == spec.path && spec.of.selects(&known.of))
        {
            None => list.push(spec.clone()),
            Some(known) if known.create == spec.create => {}
            Some(_) => {
                return Err(Error::new(format!(
                    "two field specs for `{}` disagree about `create`",
                    spec.path
                ))
                .hint("give both the same `create`; the other may be a built-in one"));
            }
        }
    }
    Ok(())
}
