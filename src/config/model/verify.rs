//! `verify` and `customActions`.

use super::*;

sections! {
    /// A container that checks a deployment.
    struct Verify {
        /// The check's name.
        name: Text,
        /// How many seconds it may run. Default: no limit.
        timeout: Option<u64>,
        /// What to run.
        container: Container,
        /// Where to run it. Default: `local`.
        execution_mode: ExecutionMode,
    }

    /// Containers that run together on request.
    struct Action {
        /// What `devloop exec` calls it.
        name: Text,
        /// Stops the other containers when one fails. Default: true.
        fail_fast: Option<bool>,
        /// How many seconds it may run. Default: no limit.
        timeout: Option<u64>,
        /// Where to run it. Default: `local`.
        execution_mode: ExecutionMode,
        /// What to run.
        containers: Vec<Container>,
    }

    /// A container that runs to its end.
    struct Container {
        /// Its name in logs.
        name: Text,
        /// An artifact's `image`, or any other image.
        image: Text,
        /// Replaces the image's entrypoint.
        command: Vec<String>,
        /// Replaces the image's arguments.
        args: Vec<String>,
        /// Variables to set.
        env: Vec<EnvVar>,
    }

    /// A variable in a container.
    struct EnvVar {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
    }

    /// Where containers run.
    struct ExecutionMode {
        /// On this machine's Docker engine.
        local: Option<LocalExecution>,
        /// As a Job in the cluster.
        kubernetes_cluster: Option<Located<ClusterExecution>>,
    }

    /// Runs on this machine's Docker engine.
    struct LocalExecution {
        /// Does not pull an image that the engine has.
        use_local_images: bool,
    }

    /// Runs as a Job.
    struct ClusterExecution {
        /// JSON to merge into the Job.
        overrides: Option<Text>,
        /// A Job manifest to start from.
        job_manifest_path: Option<Text>,
    }
}
