//! The values of `apiVersion`, oldest first.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::yaml::Node;

/// Each series of Skaffold's schema and how many numbered versions it has.
const SERIES: [(&str, u8); 8] = [
    ("v1alpha", 5),
    ("v1beta", 17),
    ("v1", 0),
    ("v2alpha", 4),
    ("v2beta", 29),
    ("v3alpha", 1),
    ("v3", 0),
    ("v4beta", 14),
];

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let skaffold = SERIES.iter().flat_map(|&(series, count)| match count {
        0 => vec![format!("skaffold/{series}")],
        _ => (1..=count)
            .map(|number| format!("skaffold/{series}{number}"))
            .collect(),
    });
    skaffold.chain(["devloop/v1".to_owned()]).collect()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(usize);

impl Version {
    pub fn native() -> Self {
        Self(NAMES.len() - 1)
    }

    pub fn newest_skaffold() -> Self {
        Self(NAMES.len() - 2)
    }

    /// What a new file of this name is written in: Skaffold must be able to read any but devloop's.
    pub fn for_file(path: &Path) -> Self {
        match path.file_name() {
            Some(name) if name.as_encoded_bytes().starts_with(b"devloop.") => Self::native(),
            _ => Self::newest_skaffold(),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(Self)
    }

    pub fn named(name: &str) -> Result<Self> {
        NAMES
            .iter()
            .position(|known| known == name)
            .map(Self)
            .ok_or_else(|| {
                let range = format!("{} to {}", Self(0), Self::newest_skaffold());
                Error::new(format!("unknown apiVersion `{name}`"))
                    .note(format!("devloop reads {}, and {range}", Self::native()))
                    .suggest(name, NAMES.iter())
            })
    }

    /// The version that a document declares.
    pub fn of(document: &Node) -> Result<Self> {
        match document
            .get("apiVersion")
            .and_then(|node| Some((node.as_str()?, &node.at)))
        {
            Some((name, at)) => Self::named(name).map_err(|error| error.at(at)),
            None => {
                let error = Error::new("this is not a config: it has no `apiVersion`");
                let keys = document.as_map().into_iter().flat_map(|map| map.iter());
                let misspelt = keys.map(|(key, _)| key).filter(|key| *key != "apiVersion");
                let error = misspelt.fold(error, |error, key| error.suggest(key, ["apiVersion"]));
                Err(error.at(&document.at).hint(format!(
                    "start it with `apiVersion: {}` and `kind: Config`",
                    Self::native()
                )))
            }
        }
    }

    /// Whether this is Skaffold's schema `last`, such as `v2beta29`, or an older one.
    pub fn is_at_most(self, last: &str) -> bool {
        NAMES[self.0..]
            .iter()
            .any(|name| name.strip_prefix("skaffold/") == Some(last))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&NAMES[self.0])
    }
}
