//! `build` and `test`.

use super::*;

sections! {
    /// The images of a module, and how they are built and named.
    struct Build {
        /// Commands to run around the whole build.
        hooks: Hooks<HostHook>,
        /// The images to build.
        artifacts: Vec<Artifact>,
        /// Registries to reach without verified TLS.
        insecure_registries: Vec<String>,
        /// How images are tagged. Default: `gitCommit`.
        tag_policy: TagPolicy,
        /// Platforms to build for, such as `linux/arm64`.
        platforms: Vec<Text>,
        /// Builds on this machine's Docker engine. The default.
        local: Option<LocalBuild>,
        /// Meant for Cloud Build. devloop builds locally instead.
        google_cloud_build: Option<Located<CloudBuild>>,
        /// Meant for kaniko in the cluster. devloop builds locally instead.
        cluster: Option<Located<ClusterBuild>>,
    }

    /// Builds on this machine's Docker engine.
    struct LocalBuild {
        /// Whether to push images. Default: only when the cluster is not local.
        push: Option<bool>,
        /// Pulls an image that already has the wanted tag in place of building it.
        try_import_missing: bool,
        /// Builds through the `docker` program, which devloop always does.
        #[serde(rename = "useDockerCLI")]
        use_docker_cli: bool,
        /// Whether to build with BuildKit.
        use_buildkit: Option<bool>,
        /// How many images to build at once; 0 is no limit.
        concurrency: Option<usize>,
    }

    /// How images are tagged. Choose one.
    struct TagPolicy {
        /// From the git commit, with `-dirty` if the context has changes.
        git_commit: Option<GitTagger>,
        /// `latest`, or the tag in the image's name. The deployed name is pinned by digest.
        sha256: Option<Chosen>,
        /// From a template over the environment.
        env_template: Option<EnvTagger>,
        /// From the time of the build.
        date_time: Option<DateTagger>,
        /// From a template over other policies.
        custom_template: Option<CustomTagger>,
        /// From a hash of the files that the build reads.
        input_digest: Option<Chosen>,
    }

    /// A choice that has no settings. Write `{}`.
    struct Chosen {}

    /// Tags from git.
    struct GitTagger {
        /// `Tags` (default), `CommitSha`, `AbbrevCommitSha`, `TreeSha`, `AbbrevTreeSha` or `Branches`.
        variant: Option<Text>,
        /// Text to put before the tag.
        prefix: String,
        /// Leaves `-dirty` off.
        ignore_changes: bool,
    }

    /// Tags from the environment.
    struct EnvTagger {
        /// A Go template, which also sees `IMAGE_NAME`.
        template: Text,
    }

    /// Tags from the clock.
    struct DateTagger {
        /// A Go time layout. Default: `2006-01-02_15-04-05.999_MST`.
        format: Option<Text>,
        /// A zone such as `Europe/Paris`. Default: the local one.
        timezone: Option<Text>,
    }

    /// Tags put together from other policies.
    struct CustomTagger {
        /// A Go template over the components and `GIT`, `DATE`, `SHA` and `INPUT_DIGEST`.
        template: Text,
        /// Named policies for the template.
        components: Vec<TagComponent>,
    }

    /// A tag policy under a name.
    struct TagComponent {
        /// The variable in the template.
        name: Text,
        /// From the git commit.
        git_commit: Option<GitTagger>,
        /// `latest`, or the tag in the image's name.
        sha256: Option<Chosen>,
        /// From a template over the environment.
        env_template: Option<EnvTagger>,
        /// From the time of the build.
        date_time: Option<DateTagger>,
        /// From a hash of the files that the build reads.
        input_digest: Option<Chosen>,
    }

    /// Tests of one image.
    struct Test {
        /// The artifact to test.
        image: Text,
        /// The folder that the tests run in. Default: `.`.
        context: Text,
        /// Commands, which get the image as `IMAGE`.
        custom: Vec<CustomTest>,
        /// Files or globs for `container-structure-test`.
        structure_tests: Vec<Text>,
        /// More arguments for `container-structure-test`.
        structure_tests_args: Vec<String>,
    }

    /// A command that tests an image.
    struct CustomTest {
        /// A line of shell.
        command: Text,
        /// How long it may run. Default: no limit.
        timeout_seconds: Option<u64>,
        /// Files whose change runs the test again.
        dependencies: Option<TestDependencies>,
    }

    /// The files that a test reads.
    struct TestDependencies {
        /// A line of shell that prints the paths as a JSON list.
        command: Option<Text>,
        /// Files, folders or globs.
        paths: Vec<Text>,
        /// Patterns to leave out of `paths`.
        ignore: Vec<Text>,
    }
}

impl TagComponent {
    pub fn policy(&self) -> TagPolicy {
        TagPolicy {
            git_commit: self.git_commit.clone(),
            sha256: self.sha256.clone(),
            env_template: self.env_template.clone(),
            date_time: self.date_time.clone(),
            custom_template: None,
            input_digest: self.input_digest.clone(),
        }
    }
}
