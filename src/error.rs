//! The one error type: where it happened, what went wrong and what to do next.
//!
//! `report` renders it. Callers decide by [`Code`], never by the text.

use std::fmt;

use crate::location::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers, the exit code and scripts. A released name never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(rename_all = "kebab-case")
)]
pub enum Code {
    /// Nothing more exact is known.
    Failed,
    /// The command line makes no sense.
    Usage,
    /// Stopped by a signal or by a newer edit.
    Cancelled,
    /// The user has been told already; only the exit code is left.
    #[cfg_attr(test, schemars(skip))]
    Exit(u8),
    /// The config could not be loaded.
    Config,
    /// An image could not be built, tagged, pushed or loaded.
    Build,
    /// A test of an image failed.
    Test,
    /// Files could not be copied into a running container.
    Sync,
    /// A hook's command failed.
    Hook,
    /// Manifests, a kustomization or a chart could not be turned into objects.
    Render,
    /// Objects could not be applied.
    Deploy,
    /// A Helm release could not be installed or upgraded.
    Helm,
    /// A workload did not become ready.
    Rollout,
    /// What was deployed could not be removed.
    #[cfg_attr(test, schemars(rename = "cleanup"))]
    CleanUp,
    /// A program such as `docker` or `helm` is not installed.
    ProgramMissing,
    /// The cluster did not answer.
    Unreachable,
    /// The cluster did not accept the credentials.
    Unauthorized,
    /// The cluster denied the request.
    Forbidden,
    /// The API server or an admission webhook refused an object.
    Rejected,
    /// The context is not on the list of allowed ones.
    ContextNotAllowed,
    /// `dev` was being set off by files that its own work wrote.
    RebuildLoop,
    /// No `dev` runs for the project.
    NotRunning,
    /// An edit is not deployed until someone resumes its service or presses Enter.
    Held,
    /// The time that was allowed is up.
    Timeout,
}

impl Code {
    /// The code that another devloop process has reported. Only failures are passed on.
    pub fn named(name: &str) -> Self {
        use Code::*;
        #[rustfmt::skip]
        let failures = [
            Config, Build, Test, Sync, Hook, Render, Deploy, Helm, Rollout, CleanUp, ProgramMissing,
            Unreachable, Unauthorized, Forbidden, Rejected, ContextNotAllowed, RebuildLoop,
            NotRunning, Held, Timeout,
        ];
        let found = failures.into_iter().find(|code| code.name() == name);
        found.unwrap_or(Failed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Failed | Self::Exit(_) => "failed",
            Self::Usage => "usage",
            Self::Cancelled => "cancelled",
            Self::Config => "config",
            Self::Build => "build",
            Self::Test => "test",
            Self::Sync => "sync",
            Self::Hook => "hook",
            Self::Render => "render",
            Self::Deploy => "deploy",
            Self::Helm => "helm",
            Self::Rollout => "rollout",
            Self::CleanUp => "cleanup",
            Self::ProgramMissing => "program-missing",
            Self::Unreachable => "unreachable",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden => "forbidden",
            Self::Rejected => "rejected",
            Self::ContextNotAllowed => "context-not-allowed",
            Self::RebuildLoop => "rebuild-loop",
            Self::NotRunning => "not-running",
            Self::Held => "held",
            Self::Timeout => "timeout",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    code: Code,
    message: String,
    at: Option<Location>,
    cause_at: Option<Location>,
    notes: Vec<String>,
    hint: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(Code::Failed, message)
    }

    pub fn of(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            message: message.into(),
            at: None,
            cause_at: None,
            notes: Vec::new(),
            hint: None,
        }))
    }

    pub fn cancelled() -> Self {
        Self::of(Code::Cancelled, "interrupted")
    }

    /// Names the place at fault. The first place given is the most exact, so it stays.
    #[must_use]
    pub fn at(mut self, at: &Location) -> Self {
        if self.0.at.is_none() && at.is_known() {
            self.0.at = Some(at.clone());
        }
        self
    }

    /// Names a place in another file whose line says more than that of [`Self::at`].
    #[must_use]
    pub fn caused_at(mut self, at: &Location) -> Self {
        self.0.cause_at = Some(at.clone());
        self
    }

    /// Says what sort of error it is. The first code given is the most exact, so it stays.
    #[must_use]
    pub fn with_code(mut self, code: Code) -> Self {
        if self.0.code == Code::Failed {
            self.0.code = code;
        }
        self
    }

    /// Puts `subject: ` before the message.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Calls something in the message by the name that the user knows.
    #[must_use]
    pub fn reworded(mut self, from: &str, to: &str) -> Self {
        self.0.message = self.0.message.replace(from, to);
        self
    }

    /// Adds a line of background, such as the file that included this one.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Says what to do next. The first hint given stays.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Hints at the known name nearest to `typed`, if one is near.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        match nearest(typed, known) {
            Some(name) => self.hint(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    /// Whether work went wrong, as opposed to a usage error, an interruption or a bare exit code.
    pub fn is_failure(&self) -> bool {
        !matches!(self.code(), Code::Usage | Code::Cancelled | Code::Exit(_))
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn location(&self) -> Option<&Location> {
        self.0.at.as_ref()
    }

    pub fn cause_location(&self) -> Option<&Location> {
        self.0.cause_at.as_ref()
    }

    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    pub fn next_step(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

/// The known name that `typed` most likely stands for, if one is near.
pub fn nearest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.trim().to_lowercase();
    let scored = known.into_iter().map(|name| {
        let lowercase = name.as_ref().to_lowercase();
        // Jaro's measure alone misses a slip in a short name, such as `rnu`.
        let is_slip = typed.len() > 2
            && typed.len().abs_diff(lowercase.len()) <= 1
            && strsim::osa_distance(&typed, &lowercase) <= 1;
        let likeness = strsim::jaro(&typed, &lowercase);
        (likeness + f64::from(u8::from(is_slip)), name)
    });
    let near = scored.filter(|(score, _)| *score > 0.75);
    let best = near.max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| name)
}

/// The place and message; with `{:#}`, the notes and hint too.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(at) = self.location() {
            write!(f, "{at}: ")?;
        }
        f.write_str(self.message())?;
        if f.alternate() {
            for note in self.notes() {
                write!(f, "\n note: {note}")?;
            }
            if let Some(hint) = self.next_step() {
                write!(f, "\n hint: {hint}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Use `fs_err` for files, so that the message names the path.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// An error and all its causes on one line.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_suggested_only_when_it_is_near() {
        let known = [
            "run",
            "dev",
            "delete",
            "production",
            "staging",
            "rawYaml",
            "b",
        ];
        let cases = [
            ("rnu", Some("run")),
            ("dve", Some("dev")),
            ("prod", Some("production")),
            ("stagign", Some("staging")),
            ("RAWYAML", Some("rawYaml")),
            (" b", Some("b")),
            ("a", None),
            ("kubectl", None),
        ];
        for (typed, expected) in cases {
            assert_eq!(nearest(typed, known), expected, "{typed}");
        }
    }
}
