//! The modules of one file, upgraded and checked for unknown fields and wrong types.

use super::model::Config;
use super::upgrade::Original;
use super::version::Version;
use super::{de, rules, upgrade};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{self, Dialect, Node};

pub struct Document {
    /// The version that it declares.
    pub version: Version,
    /// The document, upgraded to the newest schema.
    pub tree: Node,
    /// The document before that, for errors.
    pub original: Original,
    /// The config before profiles and defaults are applied.
    pub written: Config,
    /// Warnings about fields that the upgrade dropped.
    pub warnings: Vec<Error>,
}

impl Document {
    /// Parses a file's modules. The result is never empty.
    pub fn parse_all(text: &str, file: &Location) -> Result<Vec<Self>> {
        let trees = yaml::parse(text, file, Dialect::Kustomize)?;
        if trees.is_empty() {
            return Err(Error::new("this file holds no config")
                .at(file)
                .hint("`devloop init --force` writes one"));
        }
        trees.into_iter().map(Self::new).collect()
    }

    pub fn new(mut tree: Node) -> Result<Self> {
        let version = Version::of(&tree)?;
        if let Some(map) = tree.as_map_mut() {
            // These only hold anchors.
            map.0.retain(|entry| !entry.key.text.starts_with('.'));
        }
        let original = Original(tree.clone());
        let warnings = upgrade::upgrade(&mut tree, version, Version::native())?;
        let section = |name: &str, node: &Node| rules::check_version(name, node, version);
        let written = de::from_node(
            &tree,
            de::FieldChecks {
                section: &section,
                unknown_field: &Err,
            },
        )
        .map_err(|error| original.reword_field(error, &tree))?;
        Ok(Self {
            version,
            tree,
            original,
            written,
            warnings,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.written.metadata.name.as_ref().map(AsRef::as_ref)
    }
}
