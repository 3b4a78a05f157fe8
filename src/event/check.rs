//! What `diagnose` has found out about one thing that a project needs.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::error::{Error, Result};

/// One finding of `devloop diagnose`. Several may have the same name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    /// What was checked: `config`, `docker`, `buildx`, `programs`, `sources`, `registry`, `helm`,
    /// `manifests`, `cluster`, `permissions` or `watches`.
    pub name: &'static str,
    /// How it went.
    pub status: CheckStatus,
    /// What was found, or the cause of the problem.
    pub message: String,
    /// The cure for a problem.
    pub hint: Option<String>,
    /// The error code of a problem.
    pub code: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// Nothing is wrong.
    Ok,
    /// A deploy can work, but something will be missing or could not be settled.
    Warning,
    /// `run` would fail.
    Failed,
    /// It was not checked.
    Skipped,
}

impl Check {
    pub fn ok(name: &'static str, message: impl AsRef<str>) -> Self {
        Self {
            name,
            status: CheckStatus::Ok,
            message: one_line(message.as_ref()),
            hint: None,
            code: None,
        }
    }

    pub fn skipped(name: &'static str, reason: &str) -> Self {
        Self {
            status: CheckStatus::Skipped,
            ..Self::ok(name, reason)
        }
    }

    pub fn failed(name: &'static str, error: &Error) -> Self {
        let message = match error.notes().first() {
            Some(note) => format!("{error} ({note})"),
            None => error.to_string(),
        };
        Self {
            status: CheckStatus::Failed,
            hint: error.next_step().map(str::to_owned),
            code: Some(error.code().name()),
            ..Self::ok(name, message)
        }
    }

    pub fn warning(name: &'static str, error: &Error) -> Self {
        Self::failed(name, error).at_most_a_warning()
    }

    pub fn of(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(found) => Self::ok(name, found),
            Err(error) => Self::failed(name, &error),
        }
    }

    #[must_use]
    pub fn at_most_a_warning(mut self) -> Self {
        if self.status == CheckStatus::Failed {
            self.status = CheckStatus::Warning;
        }
        self
    }

    /// Adds to the hint that the error came with.
    #[must_use]
    pub fn also_hint(mut self, more: &str) -> Self {
        self.hint = Some(match self.hint {
            Some(first) => format!("{first}; {more}"),
            None => more.to_owned(),
        });
        self
    }
}

/// People paste this report into bug trackers, and other programs' errors may quote a URL's login.
fn one_line(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("a fixed pattern"));
    let lines = Vec::from_iter(text.lines().map(str::trim));
    LOGIN.replace_all(&lines.join(" "), "://").into_owned()
}
