//! Exit codes. Their doc comments are published in `docs/reference/json.md`.

#[derive(Debug, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Exit {
    /// Success. Also `dev`, `--tail` or `--port-forward` ended by Ctrl-C.
    Success = 0,
    /// A failure. From `diff` and `kustomize --compare`, differences; from `plan`, something that
    /// would fail on an empty cluster.
    Failure = 1,
    /// From `diff` and `kustomize --compare`, a failure.
    NotCompared = 2,
    /// An unknown command or flag, or a bad value for one.
    Usage = 127,
    /// Interrupted, or a second Ctrl-C during cleanup.
    Interrupted = 130,
}
