//! JSON patches (RFC 6902), with kustomize's extensions: an index may count from the end, and
//! `replace` adds a key that is missing.

use crate::error::{Error, Result};
use crate::kustomize::aliased_labels::AliasedLabels;
use crate::kustomize::resource::{NameHistory, Resource};
use crate::kustomize::session::{Session, SourceText};
use crate::kustomize::tree::{self, text_at};
use crate::location::Location;
use crate::yaml::{Dialect, Node, Value};

pub struct JsonPatch {
    operations: Vec<Node>,
    pub at: Location,
}

impl JsonPatch {
    pub fn read(source: &SourceText, session: &Session) -> Result<Self> {
        let first = source
            .documents(Dialect::Kustomization, session)?
            .into_iter()
            .next();
        let mut list = first.ok_or_else(|| Error::new("this patch is empty").at(&source.start))?;
        tree::through_json(&mut list, Dialect::Kustomization, false)?;
        if source.text.starts_with('[')
            && serde_json::from_str::<serde::de::IgnoredAny>(&source.text).is_err()
        {
            session.kustomize_would_refuse(
                &list.at,
                "a patch that starts with `[` must be strict JSON",
            );
        }
        match list.value {
            Value::List(operations)
                if !operations.is_empty()
                    && operations.iter().all(|one| one.as_map().is_some()) =>
            {
                Ok(Self {
                    operations,
                    at: list.at,
                })
            }
            _ => Err(Error::new(
                "a JSON patch must be a list of operations, each with an `op` and a `path`",
            )
            .at(&list.at)),
        }
    }

    pub fn apply(&self, resource: &mut Resource, session: &Session) -> Result<()> {
        if resource.history != NameHistory::default() {
            // kustomize's own annotations are there, so a patch can add one without making the map.
            resource.annotations_mut();
        }
        tree::through_json(&mut resource.node, Dialect::Kustomize, false)?;
        for operation in &self.operations {
            perform(&mut resource.node, operation, session).map_err(|error| {
                error
                    .about(format_args!(
                        "{} `{}`",
                        text_at(operation, "op"),
                        text_at(operation, "path")
                    ))
                    .at(&operation.at)
            })?;
        }
        tree::stringify_metadata(&mut resource.node, "annotations");
        resource.aliased_labels = AliasedLabels::default();
        Ok(())
    }
}

fn perform(root: &mut Node, operation: &Node, session: &Session) -> Result<()> {
    let pointer = |key| {
        operation
            .get(key)
            .and_then(Node::as_str)
            .ok_or_else(|| Error::new(format!("the operation has no `{key}`")))
    };
    let (path, null) = (pointer("path")?, Node::plain("null", &operation.at));
    let given = operation.get("value").unwrap_or(&null);
    let copy = |value: &Node| {
        session
            .spend(tree::estimate_size(value, path.matches('/').count())?)
            .map(|()| value.clone())
    };
    match text_at(operation, "op") {
        "add" => Slot::find(root, path)?.add(copy(given)?),
        "remove" => Slot::find(root, path)?.remove().map(drop),
        "replace" if path.is_empty() && given.as_map().is_some() => {
            copy(given).map(|whole| *root = whole)
        }
        "replace" => Slot::find(root, path)?.replace(copy(given)?),
        "move" => {
            let value = Slot::find(root, pointer("from")?)?.remove()?;
            Slot::find(root, path)?.add(copy(&value)?)
        }
        "copy" => {
            let value = copy(
                Slot::find(root, pointer("from")?)?
                    .get()?
                    .map_or(&null, |found| found),
            )?;
            Slot::find(root, path)?.add(value)
        }
        "test" => {
            let found = if path.is_empty() {
                tree::to_json(root)?
            } else {
                tree::to_json(Slot::find(root, path)?.get()?.map_or(&null, |found| found))?
            };
            if found == tree::to_json(given)? {
                Ok(())
            } else {
                Err(Error::new("the object has another value there"))
            }
        }
        _ => Err(Error::new(
            "`op` must be add, remove, replace, move, copy or test",
        )),
    }
}

/// The map or list that holds a pointer's target, and the pointer's last segment.
struct Slot<'a> {
    parent: &'a mut Node,
    key: String,
}

impl<'a> Slot<'a> {
    fn find(root: &'a mut Node, pointer: &str) -> Result<Self> {
        // kustomize ignores any text before the first slash.
        let mut keys = pointer
            .split('/')
            .skip(1)
            .map(|key| key.replace("~1", "/").replace("~0", "~"));
        let key = keys
            .next()
            .ok_or_else(|| Error::new("a path must start with `/`"))?;
        keys.try_fold(Self { parent: root, key }, |slot, key| {
            let name = slot.key.clone();
            match slot.get()? {
                Some(parent) if tree::as_scalar(parent).is_none() => Ok(Self { parent, key }),
                Some(other) => Err(Error::new(format!(
                    "`{name}` holds {}, not a map or a list",
                    other.shape()
                ))),
                None => Err(
                    Error::new(format!("the object has no `{name}` on that path"))
                        .hint("add the missing map or list first"),
                ),
            }
        })
    }

    /// Parses the segment as an index below `places`. A negative one counts back from `length`.
    fn index(&self, places: usize, length: usize) -> Result<usize> {
        let index = match self.key.parse::<isize>() {
            Ok(index) if index < 0 => places.checked_add_signed(index),
            Ok(index) => Some(index.unsigned_abs()).filter(|index| *index < places),
            Err(_) => None,
        };
        index.ok_or_else(|| {
            Error::new(format!(
                "there is no item `{}` in a list of {length}",
                self.key
            ))
        })
    }

    fn get(self) -> Result<Option<&'a mut Node>> {
        let index = self
            .parent
            .as_list()
            .map(|items| self.index(items.len(), items.len()))
            .transpose()?;
        Ok(match index {
            Some(index) => self.parent.as_list_mut().map(|items| &mut items[index]),
            None => self.parent.get_mut(&self.key),
        })
    }

    fn add(self, value: Node) -> Result<()> {
        let Some(length) = self.parent.as_list().map(<[Node]>::len) else {
            return self.replace(value);
        };
        let index = if self.key == "-" {
            length
        } else {
            self.index(length + 1, length)?
        };
        if let Some(items) = self.parent.as_list_mut() {
            items.insert(index, value);
        }
        Ok(())
    }

    fn replace(self, value: Node) -> Result<()> {
        if let Some(map) = self.parent.as_map_mut() {
            map.insert(&self.key, value);
        } else if let Some(item) = self.get()? {
            *item = value;
        }
        Ok(())
    }

    fn remove(self) -> Result<Node> {
        let index = self
            .parent
            .as_list()
            .map(|items| self.index(items.len(), items.len()))
            .transpose()?;
        let removed = match index {
            Some(index) => self.parent.as_list_mut().map(|items| items.remove(index)),
            None => self
                .parent
                .as_map_mut()
                .and_then(|map| map.remove(&self.key)),
        };
        removed.ok_or_else(|| Error::new(format!("the object has no `{}` there", self.key)))
    }
}
