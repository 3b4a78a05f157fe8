//! What a project is loaded for.

/// The job that a command does. Stages decide by this, never by a command's name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    Dev,
    Debug,
    Run,
    Deploy,
    Apply,
    Delete,
    Build,
    Test,
    Verify,
    Exec,
    Render,
    Diff,
    Diagnose,
    /// The config is read for its own sake, and no profile is activated by a command.
    #[default]
    Inspect,
}

impl Mode {
    /// What `activation.command` is matched against, and what a build gets as `SKAFFOLD_RUN_MODE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dev => "dev",
            Self::Debug => "debug",
            Self::Run => "run",
            Self::Deploy => "deploy",
            Self::Apply => "apply",
            Self::Delete => "delete",
            Self::Build => "build",
            Self::Test => "test",
            Self::Verify => "verify",
            Self::Exec => "exec",
            Self::Render => "render",
            Self::Diff => "diff",
            Self::Diagnose => "diagnose",
            Self::Inspect => "",
        }
    }

    /// Whether it keeps running, and follows edits.
    pub fn watches(self) -> bool {
        matches!(self, Self::Dev | Self::Debug)
    }

    /// Whether it renders the project and deploys the result.
    pub fn deploys(self) -> bool {
        matches!(self, Self::Dev | Self::Debug | Self::Run | Self::Deploy)
    }
}
