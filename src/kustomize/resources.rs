//! The objects of a kustomization in order, indexed by every name that they have had.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::resource::{Id, Resource};
use super::session::Session;
use crate::error::{Error, Result};
use crate::location::Location;

/// An ordered list of objects. Positions never change, because a deleted object leaves a gap.
#[derive(Default)]
pub struct Resources {
    slots: Vec<Option<Resource>>,
    /// Maps the hash of a name, with and without its scope, to the objects that may have had it.
    index: HashMap<u64, Vec<usize>>,
    touched: Vec<usize>,
}

/// The transformer that is changing objects, for traces and errors.
#[derive(Clone, Copy)]
pub struct Cause<'a> {
    pub session: &'a Session<'a>,
    pub what: &'a str,
    pub at: &'a Location,
}

fn key(name: &str, scope: Option<&str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (name, scope).hash(&mut hasher);
    hasher.finish()
}

impl Resources {
    pub fn push(&mut self, resource: Resource) -> Result<()> {
        self.slots.push(Some(resource));
        let position = self.slots.len() - 1;
        self.touched.push(position);
        self.enter(position, usize::MAX);
        self.check_unique(position)
    }

    pub fn get(&self, position: usize) -> Option<&Resource> {
        self.slots.get(position)?.as_ref()
    }

    /// Gives access for changes that do not affect the object's id.
    pub fn get_mut(&mut self, position: usize) -> Option<&mut Resource> {
        self.slots.get_mut(position)?.as_mut()
    }

    pub fn remove(&mut self, position: usize) -> Option<Resource> {
        self.slots.get_mut(position)?.take()
    }

    pub fn positions(&self) -> std::ops::Range<usize> {
        0..self.slots.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.positions()
            .filter_map(|position| Some((position, self.get(position)?)))
    }

    pub fn into_all(self) -> impl Iterator<Item = Resource> {
        self.slots.into_iter().flatten()
    }

    /// Every object that has or had this name, and perhaps others.
    pub fn maybe_named(
        &self,
        name: &str,
        scope: Option<&str>,
    ) -> impl Iterator<Item = (usize, &Resource)> + use<'_> {
        let positions = self.index.get(&key(name, scope)).into_iter().flatten();
        positions.filter_map(|position| Some((*position, self.get(*position)?)))
    }

    /// The objects that have or had this id.
    pub fn ever_identified_as(&self, id: &Id) -> Vec<(usize, &Resource)> {
        let found = self
            .maybe_named(&id.name, Some(id.scope()))
            .filter(|(_, resource)| {
                let of = &resource.id.of;
                (&of.group, &of.version) == (&id.of.group, &id.of.version)
                    && resource.aliases().any(|alias| {
                        alias.name == id.name
                            && alias.kind == id.of.kind
                            && alias.scope == id.scope()
                    })
            });
        found.collect()
    }

    pub fn check_unique(&self, position: usize) -> Result<()> {
        let Some(Resource { id, at, .. }) = self.get(position) else {
            return Ok(());
        };
        let mut namesakes = self.maybe_named(&id.name, Some(id.scope()));
        let Some((_, first)) =
            namesakes.find(|(other, found)| *other != position && found.id.is_same(id))
        else {
            return Ok(());
        };
        let hint = if first.at == *at {
            "it is included twice: include it once, or give each copy its own prefix or namespace"
                .into()
        } else {
            format!("rename it, or remove the one at {}", first.at)
        };
        Err(Error::new(format!("{id} is defined twice"))
            .at(at)
            .hint(hint))
    }

    /// Changes one object, if it is still there.
    pub fn edit(
        &mut self,
        position: usize,
        cause: Cause,
        change: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        let Some(resource) = self.get_mut(position) else {
            return Ok(());
        };
        change(resource).map_err(|error| {
            let error = error.about(&resource.id).at(cause.at);
            match error.location() {
                Some(at) if at.file() == resource.at.file() && at != cause.at => {
                    error.note(format!("while applying {} at {}", cause.what, cause.at))
                }
                _ => error.note(format!("the object is declared at {}", resource.at)),
            }
        })?;
        if cause.session.is_tracing() {
            resource.record(cause.what, cause.at);
        }
        if !resource.id.describes(&resource.node) {
            self.identify(position, cause.session);
        }
        self.touched.push(position);
        Ok(())
    }

    pub fn edit_all(
        &mut self,
        cause: Cause,
        mut change: impl FnMut(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        self.positions()
            .try_for_each(|position| self.edit(position, cause, &mut change))
    }

    /// The objects that were added or edited since the last call.
    pub fn take_touched(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.touched)
    }

    /// Reads an object's id again from its tree.
    pub fn identify(&mut self, position: usize, session: &Session) {
        if let Some(resource) = self.get_mut(position) {
            resource.id = Id::of(&resource.node, &session.schema.borrow());
            self.enter(position, 1);
        }
    }

    /// Indexes an object's last `count` names.
    fn enter(&mut self, position: usize, count: usize) {
        for alias in self.slots[position]
            .iter()
            .flat_map(Resource::aliases)
            .rev()
            .take(count)
        {
            for scope in [None, Some(alias.scope)] {
                let positions = self.index.entry(key(alias.name, scope)).or_default();
                if let Err(at) = positions.binary_search(&position) {
                    positions.insert(at, position);
                }
            }
        }
    }
}
