//! One key of a Compose project, with the value that each file gives it.
//!
//! The files are merged only as a key is read. So each value keeps its own file's folder and
//! variables, and an error names the line that it came from.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use indexmap::IndexMap;

use super::variables::Variables;
use crate::error::{Error, Result};
use crate::init::generate::value::{Origin, Value, Variable};
use crate::location::{Location, absolute};
use crate::yaml::{self, Entry, Map, Node};

/// One document of a Compose file.
pub struct Source {
    pub document: Node,
    /// Where its relative paths start.
    pub folder: PathBuf,
    pub variables: Variables,
    pub tags: HashMap<(usize, usize), String>,
}

#[derive(Clone)]
pub struct Layer {
    node: Node,
    pub source: Rc<Source>,
}

/// A key that is not set has no layers. Later layers override earlier ones.
#[derive(Clone, Default)]
pub struct Field {
    /// The keys that lead here, for messages.
    pub path: String,
    pub layers: Vec<Layer>,
}

/// A map whose keys are taken out as they are read, so that the rest can be named.
#[derive(Default)]
pub struct Section(IndexMap<String, Field>);

impl Layer {
    pub fn of(source: Rc<Source>) -> Self {
        let node = source.document.clone();
        Self { node, source }
    }

    fn with(&self, node: &Node) -> Self {
        let (node, source) = (node.clone(), self.source.clone());
        Self { node, source }
    }

    fn tag(&self) -> Option<&str> {
        let at = &self.node.at;
        let tag = self
            .source
            .tags
            .get(&(at.line as usize, at.column as usize));
        tag.map(String::as_str)
    }
}

impl Field {
    fn push(&mut self, layer: Layer) {
        if matches!(layer.tag(), Some("reset" | "override")) {
            self.layers.clear();
        }
        if layer.tag() != Some("reset") {
            self.layers.push(layer);
        }
    }

    /// The same key with these layers.
    pub fn with(&self, layers: Vec<Layer>) -> Self {
        let path = self.path.clone();
        Self { path, layers }
    }

    fn last(&self) -> Option<&Layer> {
        self.layers.last().filter(|layer| !layer.node.is_null())
    }

    fn filled(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| !layer.node.is_null())
    }

    pub fn is_set(&self) -> bool {
        self.last().is_some()
    }

    pub fn is_single(&self) -> bool {
        self.last().is_some_and(|it| it.node.as_str().is_some())
    }

    /// Whether it is unset, false or empty, which is every key's default.
    pub fn is_blank(&self) -> bool {
        self.filled().all(|layer| match &layer.node.value {
            yaml::Value::Scalar(scalar) => matches!(&*scalar.text, "" | "false"),
            yaml::Value::List(items) => items.is_empty(),
            yaml::Value::Map(map) => map.0.is_empty(),
        })
    }

    pub fn at(&self) -> Location {
        let last = self.layers.last();
        last.map(|it| it.node.at.clone()).unwrap_or_default()
    }

    /// The value is not quoted, since it may come from a secret variable.
    pub fn needs(&self, what: &str) -> Error {
        let subject = match &*self.path {
            "" => "this".to_owned(),
            path => format!("`{path}`"),
        };
        Error::new(format!("{subject} needs {what}")).at(&self.at())
    }

    /// The keys of all layers.
    pub fn section(&self) -> Result<Section> {
        let mut fields = IndexMap::<String, Field>::new();
        for layer in self.filled() {
            let wrong = || self.with(vec![layer.clone()]).needs("a map");
            for (key, node) in layer.node.as_map().ok_or_else(wrong)?.iter() {
                let field = fields.entry(key.to_owned()).or_insert_with(|| Self {
                    path: format!("{}.{key}", self.path)
                        .trim_start_matches('.')
                        .to_owned(),
                    layers: Vec::new(),
                });
                field.push(layer.with(node));
            }
        }
        fields.retain(|_, field| !field.layers.is_empty());
        Ok(Section(fields))
    }

    /// For a key whose short form is the value of `key` in its long form.
    pub fn long_form(&self, key: &str) -> Result<Section> {
        let lengthen = |layer: &Layer| match layer.node.as_map() {
            Some(_) => layer.clone(),
            None => layer.with(&map_of(
                vec![Entry::new(key, layer.node.clone())],
                &layer.node,
            )),
        };
        self.with(self.filled().map(lengthen).collect()).section()
    }

    /// For a map that may be written as a list of its keys.
    pub fn named(&self) -> Result<Section> {
        let mut layers = Vec::new();
        for layer in self.filled() {
            if layer.node.as_map().is_some() {
                layers.push(layer.clone());
                continue;
            }
            let mut entries = Vec::new();
            for item in self.with(vec![layer.clone()]).items() {
                entries.push(Entry::new(item.required()?, Node::plain("", &item.at())));
            }
            layers.push(layer.with(&map_of(entries, &layer.node)));
        }
        self.with(layers).section()
    }

    /// The items of all layers. A value that is no list counts as one item.
    pub fn items(&self) -> Vec<Self> {
        let mut items = Vec::new();
        for layer in self.filled() {
            let nodes = layer
                .node
                .as_list()
                .unwrap_or(std::slice::from_ref(&layer.node));
            let nodes = nodes.iter().filter(|node| !node.is_null());
            items.extend(nodes.map(|node| self.with(vec![layer.with(node)])));
        }
        items
    }

    /// For a list that a later file replaces, and does not add to.
    pub fn latest(&self) -> Self {
        self.with(Vec::from_iter(self.last().cloned()))
    }

    /// A map, or a list of `NAME=value`. A name alone gives the variable of that name, if it is set.
    pub fn pairs(&self) -> Result<IndexMap<String, Option<Value>>> {
        let mut pairs = IndexMap::new();
        for layer in self.filled() {
            let inherited = |name: &str| layer.source.variables.get(name).map(Value::from);
            for (name, node) in layer.node.as_map().into_iter().flat_map(Map::iter) {
                let entry = layer.with(node);
                if entry.tag() == Some("reset") {
                    pairs.shift_remove(name);
                    continue;
                }
                let value = self.with(vec![entry]).value()?;
                pairs.insert(name.to_owned(), value.or_else(|| inherited(name)));
            }
            let list = Vec::from_iter(layer.node.as_map().is_none().then(|| layer.clone()));
            for item in self.with(list).items() {
                let wrong = || item.needs("`NAME=value` in each item, or a map with no `-`");
                let pair = item.is_single().then(|| item.value()).ok_or_else(wrong)??;
                let (name, value) = split_pair(pair.unwrap_or_default());
                let value = value.or_else(|| inherited(&name));
                pairs.insert(name, value);
            }
        }
        pairs.shift_remove("");
        Ok(pairs)
    }

    /// The text, with its variables marked.
    pub fn value(&self) -> Result<Option<Value>> {
        let Some(layer) = self.last() else {
            return Ok(None);
        };
        let text = layer
            .node
            .as_str()
            .ok_or_else(|| self.needs("a single value"))?;
        let value = layer.source.variables.interpolate(text);
        value.map(Some).map_err(|error| error.at(&layer.node.at))
    }

    /// Fills in the variables of one of this key's values, and records that it did.
    pub fn fill_in(&self, value: &Value) -> String {
        if let Some(layer) = self.layers.last() {
            let names = value.variables.iter();
            let names = names.map(|it| (it.name.clone(), it.origin != Origin::Unset));
            layer.source.variables.filled_in.borrow_mut().extend(names);
        }
        value.resolved()
    }

    /// The text with its variables filled in, unless it is empty.
    pub fn text(&self) -> Result<Option<String>> {
        let text = self.value()?.map(|value| self.fill_in(&value));
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub fn required(&self) -> Result<String> {
        self.text()?.ok_or_else(|| self.needs("a value"))
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        let texts = self.items().into_iter().map(|item| item.text());
        texts.filter_map(Result::transpose).collect()
    }

    /// `what` describes the texts that `parse` takes.
    pub fn parsed<T>(&self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let parsed = self
            .text()?
            .map(|text| parse(text.trim()).ok_or_else(|| self.needs(what)));
        parsed.transpose()
    }

    pub fn flag(&self) -> Result<Option<bool>> {
        self.parsed("true or false", |text| match &*text.to_lowercase() {
            "true" | "yes" | "y" | "on" => Some(true),
            "false" | "no" | "n" | "off" => Some(false),
            _ => None,
        })
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(self.flag()? == Some(true))
    }

    pub fn count(&self) -> Result<Option<u32>> {
        self.parsed("a whole number", |text| {
            text.parse().ok().filter(|it| *it <= i32::MAX as u32)
        })
    }

    /// A path that this key's file gives, as an absolute one.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let folder = self.layers.last().map(|layer| layer.source.folder.clone());
        let path = path.replace('\\', "/");
        match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => absolute(home.join(rest)),
            _ => absolute(folder.unwrap_or_default().join(&path)),
        }
    }

    pub fn file(&self) -> Result<Option<PathBuf>> {
        Ok(self.text()?.map(|path| self.resolve(&path)))
    }
}

fn map_of(entries: Vec<Entry>, like: &Node) -> Node {
    Node::new(yaml::Value::Map(Map(entries)), &like.at)
}

fn split_pair(pair: Value) -> (String, Option<Value>) {
    if let Some(offset) = pair.text.find('=') {
        let value = pair.slice(offset + 1..pair.text.len());
        return (pair.slice(0..offset).resolved(), Some(value));
    }
    // The `=` may be in a variable.
    let text = pair.resolved();
    let Some((name, value)) = text.split_once('=') else {
        return (text, None);
    };
    let variable = Variable {
        name: name.to_owned(),
        value: value.to_owned(),
        origin: Origin::Other("a variable of the Compose file".to_owned()),
    };
    (name.to_owned(), Some(variable.into()))
}

impl Section {
    pub fn take(&mut self, key: &str) -> Field {
        self.0.shift_remove(key).unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&Field> {
        self.0.get(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// For keys that mean nothing in Kubernetes, and whose loss changes nothing.
    pub fn skip(&mut self, keys: &[&str]) {
        self.0.retain(|key, _| !keys.contains(&&**key));
    }

    /// The keys that have not been taken.
    pub fn rest(self) -> impl Iterator<Item = (String, Field)> {
        self.0.into_iter()
    }
}
