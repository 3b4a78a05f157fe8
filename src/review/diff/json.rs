//! `diff -o json`. The doc comments are published in `docs/reference/json.md`.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::compare::{Action, Comparison};
use crate::error::Error;
use crate::location::shown;
use crate::manifest::ObjectId;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JsonDiff<'a> {
    /// Always 1.
    version: u32,
    /// How many objects there are for each `action`.
    summary: IndexMap<&'static str, usize>,
    /// Each object that is not unchanged.
    objects: Vec<Difference<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Difference<'a> {
    /// What a deploy would do with it.
    action: Action,
    #[serde(flatten)]
    id: &'a ObjectId,
    /// The Helm release that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<&'a str>,
    /// The file that declares it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    /// Why it is replaced or kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    /// The object as it is. A Secret's values are masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a Value>,
    /// The object as it would be.
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<&'a Value>,
}

impl<'a> JsonDiff<'a> {
    pub fn new(
        summary: IndexMap<&'static str, usize>,
        listed: impl Iterator<Item = &'a Comparison>,
    ) -> Self {
        let difference = |it: &'a Comparison| Difference {
            action: it.action,
            id: &it.id,
            release: it.release.as_deref(),
            file: (it.at.file()).map(|file| shown(file).to_string_lossy().into()),
            line: (it.at.line > 0).then_some(it.at.line),
            reason: it.reason.as_deref(),
            error: it.error.as_ref().map(Error::message),
            before: it.before.as_ref(),
            after: it.after.as_ref(),
        };
        Self {
            version: 1,
            summary,
            objects: listed.map(difference).collect(),
        }
    }
}
