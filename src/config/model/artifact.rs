//! One image: its builder and its file sync.

use super::*;

/// Values are templates. One without a value takes it from the environment.
pub type BuildArgs = IndexMap<String, Option<Text>>;

/// How `dev` takes an edit to an artifact's containers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum LiveMode {
    /// Copies the changed files, and restarts the program in place
    Restart,
    /// Copies the changed files, for a program that reloads by itself
    Reload,
    /// Rolls out a new image
    Rollout,
}

sections! {
    /// An image to build, with at most one builder.
    struct Artifact {
        /// The image's name as the manifests spell it.
        image: Text,
        /// The folder that holds its sources. Default: `.`.
        context: Text,
        /// Files to copy into running containers in place of a rebuild.
        sync: Option<Located<FileSync>>,
        /// How `dev` takes an edit to the containers. Default: `rollout`, or with `--live`, `restart`. Only in `devloop/v1`.
        live: Option<LiveMode>,
        /// Builds a Dockerfile. The default.
        docker: Option<DockerBuild>,
        /// Builds with Bazel.
        bazel: Option<BazelBuild>,
        /// Builds a Go program with ko.
        ko: Option<KoBuild>,
        /// Builds with Jib, through Maven or Gradle.
        jib: Option<JibBuild>,
        /// A Dockerfile meant for kaniko. devloop builds it with BuildKit.
        kaniko: Option<KanikoBuild>,
        /// Builds with Cloud Native Buildpacks.
        buildpacks: Option<BuildpacksBuild>,
        /// Builds with a command of your own.
        custom: Option<CustomBuild>,
        /// Artifacts to build first.
        requires: Vec<RequiredArtifact>,
        /// Commands to run around this image's build.
        hooks: Hooks<HostHook>,
        /// Platforms to build for, in place of `build.platforms`.
        platforms: Vec<Text>,
        /// The language, for `debug`: go, jvm, nodejs, python or netcore.
        runtime_type: Option<Text>,
    }

    /// An artifact that another is built from.
    struct RequiredArtifact {
        /// Its `image`.
        image: Text,
        /// The build argument or variable that gets its built name. Default: its `image`.
        alias: String,
    }

    /// Files to copy into running containers. With no rule, everything is inferred.
    struct FileSync {
        /// Rules that say where each file goes.
        manual: Vec<SyncRule>,
        /// Globs of files that go where the Dockerfile copies them.
        infer: Vec<Text>,
        /// Lets Jib or Buildpacks choose the files.
        auto: Option<bool>,
        /// Commands to run in each container after certain files have been copied.
        run: Vec<SyncCommand>,
        /// Restarts the container's program, in place, after each sync.
        restart: bool,
        /// Files that the container writes and that belong on this machine, such as lock files.
        copy_back: Vec<CopyBackRule>,
        /// Commands to run around each sync.
        hooks: Hooks<SyncHook>,
    }

    /// A command that follows the sync of certain files.
    struct SyncCommand {
        /// The program and its arguments. No shell reads them.
        command: Located<Vec<String>>,
        /// Globs of the files that call for it, relative to the context. Default: every file.
        when: Vec<Text>,
    }

    /// A file or folder to copy from the container to this machine.
    struct CopyBackRule {
        /// Its path in the container. A relative one starts at the container's working directory.
        src: Text,
        /// Its path on this machine, relative to the context. Default: `src`, if that is relative.
        dest: Option<Text>,
    }

    /// Where some files go in the container.
    struct SyncRule {
        /// A glob, relative to the context.
        src: Text,
        /// A folder in the container. A relative one starts at the image's `WORKDIR`.
        dest: Text,
        /// Leading folders to take off each file's path.
        strip: String,
    }

    /// Builds a Dockerfile.
    struct DockerBuild {
        /// Relative to the context. Default: `Dockerfile`.
        dockerfile: Text,
        /// The stage to build.
        target: Option<String>,
        /// Values for `ARG`, as templates. One without a value takes it from the environment.
        build_args: BuildArgs,
        /// The network for `RUN` steps.
        network: Option<Text>,
        /// Extra `host:ip` entries.
        add_host: Vec<String>,
        /// Images to take cached layers from.
        cache_from: Vec<Text>,
        /// More arguments for `docker build`.
        cli_flags: Vec<Text>,
        /// Pulls base images even when they are present.
        pull_parent: bool,
        /// Builds every layer afresh.
        no_cache: bool,
        /// Squashes the new layers into one.
        squash: bool,
        /// Secrets for `RUN --mount=type=secret`.
        secrets: Vec<DockerSecret>,
        /// The value of `docker build --ssh`.
        ssh: Option<Text>,
    }

    /// A secret for one build.
    struct DockerSecret {
        /// Its id in the Dockerfile.
        id: Text,
        /// The file that holds it.
        src: Option<Text>,
        /// The variable that holds it.
        env: Option<Text>,
    }

    /// Builds with Bazel.
    struct BazelBuild {
        /// A target that makes an image tarball.
        target: Text,
        /// More arguments for `bazel build`.
        args: Vec<String>,
        /// Bazel's name for each platform.
        platforms: Vec<BazelPlatform>,
    }

    /// Bazel's name for a platform.
    struct BazelPlatform {
        /// Such as `linux/arm64`.
        platform: String,
        /// The value for `--platforms`.
        target: String,
    }

    /// Builds a Go program with ko.
    struct KoBuild {
        /// The base image.
        from_image: Option<Text>,
        /// Files whose change rebuilds the image. Default: `**/*.go`.
        dependencies: Option<PathDependencies>,
        /// Where `go` runs, relative to the context.
        dir: Option<Text>,
        /// `NAME=value` templates for the Go build.
        env: Vec<Text>,
        /// Templates of arguments for `go build`.
        flags: Vec<Text>,
        /// Image labels, as templates.
        labels: IndexMap<String, Text>,
        /// Templates of linker flags.
        ldflags: Vec<Text>,
        /// The main package. Default: `.`.
        main: Option<Text>,
    }

    /// The files that a build reads.
    struct PathDependencies {
        /// Files, folders or globs, relative to the context.
        paths: Vec<Text>,
        /// Patterns to leave out of `paths`.
        ignore: Vec<Text>,
    }

    /// Builds with Jib.
    struct JibBuild {
        /// The Maven module or Gradle sub-project.
        project: Option<String>,
        /// More arguments for Maven or Gradle.
        args: Vec<String>,
        /// `maven` or `gradle`. Default: whichever the context has.
        r#type: Option<Text>,
        /// The base image.
        from_image: Option<Text>,
    }

    /// Builds with Cloud Native Buildpacks.
    struct BuildpacksBuild {
        /// The builder image.
        builder: Option<Text>,
        /// The base of the finished image.
        run_image: Option<Text>,
        /// `NAME=value` templates for the build.
        env: Vec<Text>,
        /// Buildpacks to use in place of the builder's own.
        buildpacks: Vec<String>,
        /// Gives the builder your registry credentials.
        trust_builder: bool,
        /// Empties the build cache first.
        clear_cache: bool,
        /// Default: `project.toml`.
        project_descriptor: Text,
        /// Files whose change rebuilds the image. Default: the whole context.
        dependencies: Option<PathDependencies>,
        /// Folders to mount during the build.
        volumes: Vec<BuildpacksVolume>,
        /// More arguments for `pack build`.
        build_args: Vec<String>,
    }

    /// A folder mounted during a Buildpacks build.
    struct BuildpacksVolume {
        /// The folder on this machine.
        host: Text,
        /// Where it appears.
        target: String,
        /// Mount options, such as `rw`.
        options: Option<String>,
    }

    /// Builds with a command of your own.
    struct CustomBuild {
        /// A line of shell, run in the context, that builds `$IMAGE`.
        build_command: Text,
        /// Files whose change rebuilds the image. Default: the whole context.
        dependencies: Option<CustomDependencies>,
    }

    /// The files that a custom build reads.
    struct CustomDependencies {
        /// Whatever this Dockerfile copies.
        dockerfile: Option<DockerfileDependency>,
        /// A line of shell that prints the paths as a JSON list.
        command: Option<Text>,
        /// Files, folders or globs, relative to the context.
        paths: Vec<Text>,
        /// Patterns to leave out of `paths`.
        ignore: Vec<Text>,
    }

    /// A Dockerfile that is read only for what it copies.
    struct DockerfileDependency {
        /// Relative to the context.
        path: Text,
        /// Values for `ARG`, as templates.
        build_args: BuildArgs,
    }
}
