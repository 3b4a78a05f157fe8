//! Turns text into the documents that kustomize sees in it.

use std::collections::VecDeque;

use serde_json::Value as Json;

use super::session::{Session, SourceText};
use super::tree::{self, text_at};
use crate::error::{Error, Result};
use crate::yaml::{self, Dialect, Node};

impl SourceText {
    /// Parses a settings file and returns its first document, or null.
    pub fn settings(&self) -> Result<Node> {
        let first = self.parse(Dialect::Kustomization)?.into_iter().next();
        Ok(first.unwrap_or_else(|| Node::plain("", &self.start)))
    }

    pub fn json(&self) -> Result<Json> {
        serde_json::from_str(&self.text)
            .or_else(|_| self.settings()?.to_json(Dialect::Kustomization))
    }

    pub fn parse(&self, dialect: Dialect) -> Result<Vec<Node>> {
        yaml::parse(&self.text, &self.start, dialect).or_else(|error| {
            // Some JSON is not valid YAML, such as a surrogate pair escape.
            match serde_json::from_str::<Json>(&self.text) {
                Ok(json) if error.message().starts_with("not valid YAML") => {
                    Ok(vec![Node::from_json(&json, &self.start)])
                }
                _ => Err(error),
            }
        })
    }

    /// Parses the documents and passes them to the `on_parse` callback.
    pub fn documents(&self, dialect: Dialect, session: &Session) -> Result<Vec<Node>> {
        self.hooked(self.parse(dialect)?, session)
    }

    fn hooked(&self, mut documents: Vec<Node>, session: &Session) -> Result<Vec<Node>> {
        if let Some(hook) = &session.options.on_parse {
            hook(&self.text, &mut documents)?;
        }
        Ok(documents)
    }

    /// The objects, or patches of objects, with lists unpacked.
    pub fn objects(&self, dialect: Dialect, session: &Session) -> Result<Vec<Node>> {
        self.objects_in(self.parse(dialect)?, session)
    }

    /// Like [`Self::objects`], for documents that are already parsed.
    pub fn objects_in(&self, documents: Vec<Node>, session: &Session) -> Result<Vec<Node>> {
        let documents = self.hooked(documents, session)?;
        for document in &documents {
            session.spend(tree::estimate_size(document, 0)?)?;
        }
        self.unpack(documents)
    }

    fn unpack(&self, mut documents: Vec<Node>) -> Result<Vec<Node>> {
        // A `List` alone in its file keeps its formatting. kustomize converts other lists to JSON
        // and back, and moves their items to the end.
        if let [only] = &mut documents[..]
            && matches!(text_at(only, "kind"), "List" | "ResourceList")
            && !self.text.contains("\n---")
            && let Some(items) = only.get_mut("items")
        {
            documents = items.as_list_mut().map(std::mem::take).unwrap_or_default();
        }
        let mut queue = VecDeque::from(documents);
        let mut objects = Vec::with_capacity(queue.len());
        while let Some(mut document) = queue.pop_front() {
            if tree::is_empty(&document) {
                continue;
            }
            check(&document)?;
            let is_list = text_at(&document, "kind").ends_with("List");
            match document.get_mut("items").filter(|_| is_list) {
                None => objects.push(document),
                Some(items) if items.is_null() => {}
                Some(items) => {
                    tree::through_json(items, Dialect::Kustomize, true)?;
                    let wrong = Error::new("`items` must be a list").at(&items.at);
                    queue.extend(std::mem::take(items.as_list_mut().ok_or(wrong)?));
                }
            }
        }
        Ok(objects)
    }
}

/// Checks that a document has the fields that kustomize requires.
pub fn check(document: &Node) -> Result<()> {
    let kind = text_at(document, "kind");
    let name = document
        .get("metadata")
        .map_or("", |metadata| text_at(metadata, "name"));
    let fault = if document.as_map().is_none() {
        format!("expected a Kubernetes object, found {}", document.shape())
    } else if kind.is_empty() {
        "this document has no `kind`".into()
    } else if name.is_empty() && !kind.ends_with("List") {
        format!("this {kind} has no `metadata.name`")
    } else {
        return Ok(());
    };
    Err(Error::new(fault).at(&document.at))
}

/// Whether an entry holds inline YAML rather than a path.
pub fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.is_empty() || entry.starts_with('{')
}
