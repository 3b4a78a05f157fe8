//! What kustomize knows about kinds: which are cluster-wide, and which lists merge by which keys.

mod openapi;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::kustomization::Kustomization;
use super::session::Session;
use crate::error::Result;

const BUILT_IN_VERSION: &str = "v1.21.2";
const TABLE: &str = include_str!("kubernetes.txt");
const OWN_KINDS: &str = "\
kind kustomize.config.k8s.io/v1beta1 Kustomization Kustomization
list Kustomization configMapGenerator name -
list Kustomization secretGenerator name -";

#[derive(Default)]
pub struct Shape {
    /// The name of the definition that a `$ref` points to.
    refers_to: Option<String>,
    fields: HashMap<String, Shape>,
    other_fields: Option<Box<Shape>>,
    items: Option<Box<Shape>>,
    /// For a list that merges: the keys of its items, or none if they are single values.
    pub merge_keys: Option<Vec<String>>,
}

/// An API version and a kind.
type TypeName = (String, String);

#[derive(Default)]
struct Catalogue {
    definitions: HashMap<String, Shape>,
    kinds: HashMap<TypeName, String>,
    cluster_wide: HashSet<TypeName>,
}

/// Whether Kubernetes itself has the kind, and keeps it outside any namespace.
pub fn is_built_in_cluster_wide(api_version: &str, kind: &str) -> bool {
    (BUILT_IN.cluster_wide).contains(&(api_version.to_owned(), kind.to_owned()))
}

static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue = Catalogue::default();
    let reference = |name: &str| Shape {
        refers_to: Some(name.into()),
        ..Shape::default()
    };
    for line in TABLE.lines().chain(OWN_KINDS.lines()) {
        let (owner, field, shape) = match line.split(' ').collect::<Vec<_>>()[..] {
            ["cluster", version, kind] => {
                catalogue.cluster_wide.insert((version.into(), kind.into()));
                continue;
            }
            ["kind", version, kind, name] => {
                catalogue
                    .kinds
                    .insert((version.into(), kind.into()), name.into());
                continue;
            }
            ["field", owner, field, name] => (owner, field, reference(name)),
            ["list", owner, field, keys, item] => {
                let list = Shape {
                    items: Some(Box::new(reference(item))),
                    merge_keys: Some(
                        keys.split(',')
                            .filter(|key| *key != "-")
                            .map(String::from)
                            .collect(),
                    ),
                    ..Shape::default()
                };
                (owner, field, list)
            }
            _ => continue,
        };
        catalogue
            .definitions
            .entry(owner.into())
            .or_default()
            .fields
            .insert(field.into(), shape);
    }
    catalogue
});

#[derive(Default)]
pub struct Schema {
    /// The first kustomization that has an `openapi` field decides for the whole render.
    is_chosen: bool,
    custom: Option<Catalogue>,
    /// A custom schema replaces the built-in one, unless that was needed before it was read.
    built_in_was_needed: Cell<bool>,
}

impl Schema {
    pub fn choose(kustomization: &Kustomization, session: &Session) -> Result<()> {
        let field = kustomization.get("openapi");
        field.pairs()?;
        let (path, version) = (field.get("path"), field.get("version"));
        let source = path
            .is_set()
            .then(|| session.read(&kustomization.dir, &path.text()?, path.at))
            .transpose()?;
        let mut schema = session.schema.borrow_mut();
        match (source, &*version.text()?) {
            _ if schema.is_chosen => return Ok(()),
            (None, "") => return Ok(()),
            (None, BUILT_IN_VERSION) => {}
            (None, other) => {
                return Err(version
                    .error(format!("the schema of Kubernetes {other} is not built in"))
                    .hint(format!(
                        "use {BUILT_IN_VERSION}, or give a schema file as `path`"
                    )));
            }
            (Some(_), _) if version.is_set() => {
                return Err(field.error("`openapi` takes `path` or `version`, not both"));
            }
            (Some(source), _) => schema.custom = Some(openapi::read(&source)?),
        }
        schema.is_chosen = true;
        Ok(())
    }

    /// Keeps the built-in schema beside any custom one.
    pub fn keep_built_in(&self) {
        self.built_in_was_needed.set(true);
    }

    pub fn is_custom(&self) -> bool {
        self.custom.is_some()
    }

    pub fn is_cluster_wide(&self, api_version: &str, kind: &str) -> bool {
        let name = (api_version.to_owned(), kind.to_owned());
        if BUILT_IN.kinds.contains_key(&name) {
            return BUILT_IN.cluster_wide.contains(&name);
        }
        self.catalogues()
            .any(|catalogue| catalogue.cluster_wide.contains(&name))
    }

    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Shape> {
        let name = (api_version.to_owned(), kind.to_owned());
        self.catalogues()
            .find_map(|catalogue| catalogue.definitions.get(catalogue.kinds.get(&name)?))
    }

    pub fn of_field<'a>(&'a self, parent: &'a Shape, key: &str) -> Option<&'a Shape> {
        self.follow(parent.fields.get(key).or(parent.other_fields.as_deref())?)
    }

    pub fn of_items<'a>(&'a self, list: &'a Shape) -> Option<&'a Shape> {
        self.follow(list.items.as_deref()?)
    }

    fn follow<'a>(&'a self, mut shape: &'a Shape) -> Option<&'a Shape> {
        // The limit stops a cycle of references.
        for _ in 0..32 {
            let Some(name) = &shape.refers_to else {
                return Some(shape);
            };
            shape = self
                .catalogues()
                .find_map(|catalogue| catalogue.definitions.get(name))?;
        }
        None
    }

    fn catalogues(&self) -> impl Iterator<Item = &Catalogue> {
        if self.custom.is_none() {
            self.keep_built_in();
        }
        self.custom
            .iter()
            .chain(self.built_in_was_needed.get().then_some(&*BUILT_IN))
    }
}
