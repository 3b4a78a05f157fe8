//! An object while it is rendered, with what kustomize remembers about it.

use std::fmt;

use super::aliased_labels::AliasedLabels;
use super::field::Field;
use super::schema::Schema;
use super::tree::{self, text_at};
use crate::error::Result;
use crate::location::Location;
use crate::manifest::ObjectId;
use crate::manifest::Step;
use crate::yaml::{Map, Node};

/// Stands for the namespace of an object that can have none. A selector's pattern can match it.
pub const NO_NAMESPACE: &str = "_non_namespaceable_";

/// The prefix of kustomize's internal annotations.
pub const INTERNAL: &str = "internal.config.kubernetes.io/";

/// Group, version and kind. As a filter, an empty part matches anything.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Type {
    pub group: String,
    pub version: String,
    pub kind: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Id {
    pub of: Type,
    pub name: String,
    pub namespace: String,
    pub is_cluster_wide: bool,
}

/// One of the names that an object has or had. Its group and version are always the current ones.
#[derive(Clone, Copy)]
pub struct Alias<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// As [`Id::scope`] gives it.
    pub scope: &'a str,
}

#[derive(Clone)]
pub struct Resource {
    pub node: Node,
    pub id: Id,
    pub at: Location,
    pub history: NameHistory,
    pub aliased_labels: AliasedLabels,
    /// The `vars` that take their value from it.
    pub vars: Vec<String>,
    pub steps: Vec<Step>,
}

/// An object's earlier names. kustomize keeps these in annotations, so patches can affect them.
#[derive(Clone, Default, PartialEq)]
pub struct NameHistory {
    /// Kind, name and scope before each step that could change them.
    pub ids: Vec<[String; 3]>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub is_generated: bool,
    pub needs_hash: bool,
}

impl Type {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
        }
    }

    pub fn read(field: Field) -> Result<Self> {
        Ok(Self {
            group: field.get("group").text()?,
            version: field.get("version").text()?,
            kind: field.get("kind").text()?,
        })
    }

    pub fn api_version(&self) -> String {
        match &*self.group {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub fn selects(&self, other: &Self) -> bool {
        self.selects_as(other, &other.kind)
    }

    /// Whether it would select `other` if that had this kind.
    pub fn selects_as(&self, other: &Self, kind: &str) -> bool {
        let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        fits(&self.kind, kind)
            && fits(&self.group, &other.group)
            && fits(&self.version, &other.version)
    }
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() {
        "default"
    } else {
        namespace
    }
}

fn written_id(node: &Node) -> [&str; 4] {
    let metadata = |key| {
        node.get("metadata")
            .map_or("", |metadata| text_at(metadata, key))
    };
    [
        text_at(node, "apiVersion"),
        text_at(node, "kind"),
        metadata("name"),
        metadata("namespace"),
    ]
}

impl Id {
    pub fn of(node: &Node, schema: &Schema) -> Self {
        let [api_version, kind, name, namespace] = written_id(node);
        Self {
            of: Type::new(api_version, kind),
            name: name.into(),
            namespace: namespace.into(),
            is_cluster_wide: schema.is_cluster_wide(api_version, kind),
        }
    }

    pub fn describes(&self, node: &Node) -> bool {
        let [api_version, kind, name, namespace] = written_id(node);
        let version = api_version.split_once('/').unwrap_or(("", api_version));
        name == self.name
            && namespace == self.namespace
            && kind == self.of.kind
            && version == (&*self.of.group, &*self.of.version)
    }

    /// The namespace as kustomize compares it.
    pub fn scope(&self) -> &str {
        if self.is_cluster_wide {
            NO_NAMESPACE
        } else {
            or_default(&self.namespace)
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.of == other.of && self.scope() == other.scope()
    }

    pub fn object_id(&self) -> ObjectId {
        ObjectId::new(&self.of.group, &self.of.kind, &self.namespace, &self.name)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.object_id())
    }
}

impl Resource {
    pub fn new(node: Node, schema: &Schema) -> Self {
        let mut resource = Self {
            id: Id::of(&node, schema),
            at: node.at.clone(),
            node,
            history: NameHistory::default(),
            aliased_labels: AliasedLabels::default(),
            vars: Vec::new(),
            steps: Vec::new(),
        };
        // Output of other tools that are built on kustomize may still have its internal
        // annotations.
        if resource.metadata("annotations").is_some() {
            let note = |name: &str| resource.annotation(&format!("{INTERNAL}{name}"));
            let list = |name| note(name).into_iter().flat_map(|list| list.split(','));
            let ids = list("previousKinds")
                .zip(list("previousNames"))
                .zip(list("previousNamespaces"));
            resource.history = NameHistory {
                ids: ids
                    .map(|((kind, name), scope)| [kind, name, scope].map(String::from))
                    .collect(),
                needs_hash: note("needsHashSuffix") == Some("enabled"),
                ..NameHistory::default()
            };
        }
        resource
    }

    pub fn current(&self) -> Alias<'_> {
        Alias {
            kind: &self.id.of.kind,
            name: &self.id.name,
            scope: self.id.scope(),
        }
    }

    pub fn earlier(&self) -> impl DoubleEndedIterator<Item = Alias<'_>> {
        self.history
            .ids
            .iter()
            .map(|[kind, name, scope]| Alias { kind, name, scope })
    }

    pub fn original(&self) -> Alias<'_> {
        self.earlier().next().unwrap_or_else(|| self.current())
    }

    pub fn aliases(&self) -> impl DoubleEndedIterator<Item = Alias<'_>> {
        self.earlier().chain([self.current()])
    }

    pub fn remember_id(&mut self) {
        let Alias { kind, name, scope } = self.current();
        let id = [kind, name, scope].map(String::from);
        self.history.ids.push(id);
    }

    pub fn metadata(&self, field: &str) -> Option<&Map> {
        self.node.get("metadata")?.get(field)?.as_map()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata("annotations")?.get(key).map(tree::spelling)
    }

    pub fn annotations_mut(&mut self) -> &mut Map {
        tree::map_at(&mut self.node, &["metadata", "annotations"])
    }

    pub fn set_metadata(&mut self, key: &str, text: &str) {
        let metadata = tree::map_at(&mut self.node, &["metadata"]);
        if text.is_empty() {
            metadata.remove(key);
        } else if metadata.get(key).and_then(Node::as_str) != Some(text) {
            tree::set(metadata, key, tree::untyped(text, &self.at));
        }
    }

    /// Adds a step to the trace, if the object has changed.
    pub fn record(&mut self, what: &str, at: &Location) {
        let body = tree::to_json(&self.node).unwrap_or_default();
        if self.steps.last().is_none_or(|last| last.body != body) {
            let (what, at) = (what.into(), at.clone());
            self.steps.push(Step { what, at, body });
        }
    }
}
