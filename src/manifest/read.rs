//! Reads manifests the way kubectl does.

use std::path::Path;

use super::Object;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{self, Dialect, Node};

pub fn read(path: &Path) -> Result<Vec<Object>> {
    parse(&crate::text::read(path)?, &Location::of_file(path))
}

pub fn parse(text: &str, file: &Location) -> Result<Vec<Object>> {
    objects_in(&yaml::parse(text, file, Dialect::Kubectl)?)
}

/// The objects of these documents in order, with lists unpacked.
pub fn objects_in(documents: &[Node]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for document in documents {
        unpack(document, &mut objects)?;
    }
    Ok(objects)
}

fn unpack(document: &Node, objects: &mut Vec<Object>) -> Result<()> {
    if document.as_map().is_none() {
        let found = document.shape();
        return Err(
            Error::new(format!("expected a Kubernetes object, found {found}")).at(&document.at),
        );
    }
    let Some(items) = document.get("items") else {
        objects.push(Object::new(
            document.to_json(Dialect::Kubectl)?,
            &document.at,
        )?);
        return Ok(());
    };
    for item in items.as_list().unwrap_or_default() {
        unpack(item, objects)?;
    }
    Ok(())
}
