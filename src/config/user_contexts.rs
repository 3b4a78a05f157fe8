//! The user's own list of allowed contexts, and the clusters that they have agreed to use.
//!
//! These are not in Skaffold's settings file: Skaffold drops what it does not know when it rewrites
//! that file, and a guard must not vanish.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::location::Location;

const FORMAT: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct UserContexts {
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_contexts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirmed_contexts: Vec<Confirmed>,
}

/// The answer holds for the pair, since a context's name can come to mean another server.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmed {
    pub context: String,
    pub server: String,
}

impl UserContexts {
    pub fn path() -> Option<PathBuf> {
        let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let folder = chosen.filter(|folder| folder.is_absolute());
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".config")))?;
        Some(folder.join("devloop").join("contexts.yaml"))
    }

    /// A file that does not exist is empty. One that cannot be read is an error, as it may hold a guard.
    pub fn read() -> Result<Self> {
        let Some(path) = Self::path().filter(|path| path.exists()) else {
            return Ok(Self::default());
        };
        Self::parse(&crate::text::read(&path)?, &Location::of_file(&path))
    }

    fn parse(text: &str, file: &Location) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        if let Ok(Header { format }) = serde_yaml::from_str(text)
            && format != FORMAT
        {
            let error = Error::new(format!("this devloop cannot read format {format}"));
            return Err(error.at(file).hint("upgrade devloop"));
        }
        let stored: Option<Self> = serde_yaml::from_str(text).map_err(|error| {
            let (line, column) = error
                .location()
                .map_or((0, 0), |at| (at.line(), at.column()));
            Error::new(format!("not a valid list of contexts: {error}"))
                .at(&file.with_text(text).moved_to(line, column))
                .hint("correct the file, or delete it")
        })?;
        Ok(Self {
            format: None,
            ..stored.unwrap_or_default()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.allowed_contexts.is_empty() && self.confirmed_contexts.is_empty()
    }

    pub fn write(mut self) -> Result<()> {
        let path = Self::path().ok_or_else(|| {
            Error::new("there is no home folder for the settings").hint("set XDG_CONFIG_HOME")
        })?;
        self.format = Some(FORMAT);
        crate::text::replace_file(&path, &super::global::to_text(&self)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_or_a_mistyped_field_is_refused() {
        let parse = |text| UserContexts::parse(text, &Location::default());
        let stored = parse("format: 1\nallowed-contexts: [dev]").unwrap();
        assert_eq!(stored.allowed_contexts, ["dev"]);
        assert!(parse("").unwrap().is_empty());
        for (text, expected) in [
            ("format: 2\nrules: {}", "cannot read format 2"),
            ("format: 1\nallowed-context: [dev]", "unknown field"),
        ] {
            assert!(
                parse(text).unwrap_err().message().contains(expected),
                "{text}"
            );
        }
    }
}
