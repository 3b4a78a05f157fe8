//! The flags of `init`.

use std::mem::take;
use std::path::PathBuf;

use crate::error::Error;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Print the files, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Ask nothing, and replace files, keeping each as FILE.bak
    #[arg(long)]
    pub force: bool,
    /// Ask nothing
    #[arg(long)]
    pub assume_yes: bool,
    /// Ask questions on a terminal
    #[arg(long, default_value_t = true)]
    pub interactive: bool,
    /// The config to write, or - for stdout
    ///
    /// Any name but devloop.yaml gets Skaffold's schema. The default is the config that is there,
    /// or else devloop.yaml.
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// The chart, kustomization or manifests to deploy
    ///
    /// In any other folder, init chooses among what is below it. Repeat the flag to deploy several.
    #[arg(long, value_name = "PATH")]
    pub from: Vec<String>,
    /// An image to build, in place of those found
    #[arg(short, long, value_name = "DOCKERFILE=IMAGE")]
    pub artifact: Vec<String>,
    /// Write manifests from this Compose file
    ///
    /// Repeat the flag to merge files, as `docker compose -f` does.
    #[arg(long, value_name = "FILE")]
    pub compose_file: Vec<PathBuf>,
    /// Write manifests for the Dockerfiles that have none
    #[arg(long)]
    pub generate_manifests: bool,
    /// A file or glob of manifests, in place of those found
    #[arg(short, long, value_name = "PATH")]
    pub kubernetes_manifest: Vec<String>,
    /// The kustomization to deploy, by its path or its last folder
    #[arg(long, value_name = "DIR")]
    pub default_kustomization: Option<String>,
    /// Build no images
    #[arg(long)]
    pub skip_build: bool,
    /// Deploy nothing
    #[arg(long)]
    pub skip_deploy: bool,
    /// Pass over folders that cannot be read
    #[arg(long)]
    pub skip_unreachable_dirs: bool,
    /// Print the Dockerfiles and images found, as JSON, and write nothing
    #[arg(long)]
    pub analyze: bool,
    /// With --analyze, give each image as an object [default: when called as `skaffold`]
    #[arg(long = "XXenableNewInitFormat", hide = true)]
    pub images_as_objects: Option<bool>,
}

impl Args {
    /// Whether flags say what to deploy, so that there is nothing to search for.
    pub fn names_manifests(&self) -> bool {
        !(self.from.is_empty()
            && self.kubernetes_manifest.is_empty()
            && self.compose_file.is_empty())
    }

    /// Takes out each flag that another overrules, with a warning.
    pub fn drop_overruled(&mut self) -> Vec<Error> {
        let mut warnings = Vec::new();
        let mut warn = |was_given: bool, flag: &str, other: &str| {
            if was_given {
                warnings.push(Error::new(format!("`--{flag}` has no effect {other}")));
            }
        };
        let first = |flags: [(bool, &'static str); 2]| flags.into_iter().find(|(is_on, _)| *is_on);
        let analyze = (self.analyze, "with --analyze");
        if let Some((_, other)) = first([analyze, (self.skip_deploy, "with --skip-deploy")]) {
            warn(!take(&mut self.from).is_empty(), "from", other);
            let entries = take(&mut self.kubernetes_manifest);
            warn(!entries.is_empty(), "kubernetes-manifest", other);
            warn(
                !take(&mut self.compose_file).is_empty(),
                "compose-file",
                other,
            );
            warn(
                take(&mut self.generate_manifests),
                "generate-manifests",
                other,
            );
            let folder = self.default_kustomization.take();
            warn(folder.is_some(), "default-kustomization", other);
        }
        if let Some((_, other)) = first([analyze, (self.skip_build, "with --skip-build")]) {
            warn(!take(&mut self.artifact).is_empty(), "artifact", other);
        }
        if self.names_manifests() {
            let other = "with --from, --kubernetes-manifest or --compose-file";
            let folder = self.default_kustomization.take();
            warn(folder.is_some(), "default-kustomization", other);
        }
        if self.analyze {
            warn(self.filename.is_some(), "filename", analyze.1);
            warn(self.skip_build, "skip-build", analyze.1);
            warn(self.skip_deploy, "skip-deploy", analyze.1);
        } else {
            let is_given = self.images_as_objects.is_some();
            warn(is_given, "XXenableNewInitFormat", "without --analyze");
        }
        warnings
    }
}
