//! Which custom resources the status check covers: the file of `--status-check-selectors`.

use std::path::Path;

use regex::Regex;
use serde::Deserialize;

use super::rollout::Kind;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::manifest::ObjectId;

/// Without a file, every custom resource that reports conditions is covered.
#[derive(Debug, Clone, Default)]
pub struct Selectors(Option<Vec<[Regex; 2]>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    selectors: Vec<Entry>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    group: String,
    kind: String,
}

impl Selectors {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&crate::text::read(path)?, &Location::of_file(path))
    }

    fn parse(text: &str, at: &Location) -> Result<Self> {
        let file: File = serde_json::from_str(text).map_err(|error| {
            Error::new(error.to_string())
                .at(&at.with_text(text).moved_to(error.line(), error.column()))
                .hint(r#"write JSON such as {"selectors": [{"group": "example.com", "kind": "Widget"}]}"#)
        })?;
        let pattern = |text: &str| {
            Regex::new(text).map_err(|error| {
                Error::new(format!("`{text}` is not a regular expression"))
                    .at(at)
                    .note(error.to_string().lines().last().unwrap_or_default())
            })
        };
        let entries = (file.selectors.iter())
            .map(|entry| Ok([pattern(&entry.group)?, pattern(&entry.kind)?]));
        Ok(Self(Some(entries.collect::<Result<_>>()?)))
    }

    /// How the object is judged, if at all.
    pub fn kind_of(&self, id: &ObjectId) -> Option<Kind> {
        if id.is_built_in() {
            return Kind::of_workload(id);
        }
        let named =
            |[group, kind]: &[Regex; 2]| group.is_match(&id.group) && kind.is_match(&id.kind);
        // Every Config Connector resource reports `Ready`.
        let awaited =
            self.0.iter().flatten().any(named) || id.group.ends_with(".cnrm.cloud.google.com");
        (awaited || self.0.is_none()).then_some(Kind::Custom { awaited })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_narrows_the_custom_kinds_and_makes_them_awaited() {
        let id = |kind| ObjectId::new("example.com", kind, "", "a");
        let chosen =
            Selectors::parse(r#"{"selectors": [{"kind": "^Wid"}]}"#, &Location::default()).unwrap();
        assert_eq!(
            chosen.kind_of(&id("Widget")),
            Some(Kind::Custom { awaited: true })
        );
        assert_eq!(chosen.kind_of(&id("Deployment")), None);
        assert_eq!(
            Selectors::default().kind_of(&id("Deployment")),
            Some(Kind::Custom { awaited: false })
        );
    }

    #[test]
    fn a_bad_file_is_refused_with_its_name() {
        let cases = [
            (
                "{\n\"selector\": []}",
                "s.json:2:10: unknown field `selector`",
            ),
            (
                r#"{"selectors": [{"kind": "("}]}"#,
                "s.json: `(` is not a regular expression",
            ),
        ];
        for (text, expected) in cases {
            let error = Selectors::parse(text, &Location::of_file("s.json")).unwrap_err();
            assert!(error.to_string().starts_with(expected), "{error}");
        }
    }
}
