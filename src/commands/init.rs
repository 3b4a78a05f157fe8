//! `devloop init`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::parse::is_called_skaffold;
use crate::config::init::{self, FoundFiles, Pairing};
use crate::config::model::Artifact;
use crate::config::{USUAL_NAMES, Version};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::location::absolute;
use crate::report;

// Skaffold's exit codes.
const NO_BUILDER: u8 = 101;
const NO_MANIFEST: u8 = 102;
const CONFIG_EXISTS: u8 = 103;
const AMBIGUOUS: u8 = 104;

#[derive(clap::Args, Default)]
pub struct Args {
    /// The file to write, or - for stdout; any name but devloop.yaml gets Skaffold's schema
    /// [default: the config that is there, or devloop.yaml]
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// Ask nothing, and write a config even where there is one
    #[arg(long)]
    force: bool,
    /// Ask nothing
    #[arg(long)]
    assume_yes: bool,
    /// Ask questions on a terminal
    #[arg(long, default_value_t = true)]
    interactive: bool,
    /// An image to build, in place of those found
    #[arg(short, long, value_name = "DOCKERFILE=IMAGE")]
    artifact: Vec<String>,
    /// A file or glob of manifests, in place of those found
    #[arg(short, long, value_name = "PATH")]
    kubernetes_manifest: Vec<String>,
    /// The kustomization to deploy, where several are found
    #[arg(long, value_name = "DIR")]
    default_kustomization: Option<String>,
    /// Build no images
    #[arg(long)]
    skip_build: bool,
    /// Deploy nothing
    #[arg(long)]
    skip_deploy: bool,
    /// Pass over folders that cannot be read
    #[arg(long)]
    skip_unreachable_dirs: bool,
    /// Print the Dockerfiles and images found, as JSON, and write nothing
    #[arg(long)]
    analyze: bool,
    /// With --analyze, give each image as an object [default: when called as `skaffold`]
    #[arg(long = "XXenableNewInitFormat", hide = true)]
    images_as_objects: Option<bool>,
}

pub async fn run(args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    write_config(args, reporter).await
}

/// `init` with no flags, for a command that has found no config.
pub async fn write_first_config(assume_yes: bool, reporter: &Reporter) -> Result<()> {
    let args = Args {
        assume_yes,
        interactive: true,
        ..Args::default()
    };
    write_config(args, reporter).await
}

async fn write_config(args: Args, reporter: &Reporter) -> Result<()> {
    let root = absolute(".");
    let project = root.file_name().unwrap_or_default().to_string_lossy();
    let mut found = FoundFiles::of(&root, |error| {
        if args.skip_unreachable_dirs {
            Ok(())
        } else {
            Err(error.hint("--skip-unreachable-dirs passes over it"))
        }
    })?;
    if args.analyze {
        let as_objects = args.images_as_objects.unwrap_or_else(is_called_skaffold);
        return report::data(&format!("{}\n", analysis(&found, as_objects)));
    }
    let file = args.filename.clone().unwrap_or_else(default_file);
    let can_ask = args.interactive
        && !args.force
        && !args.assume_yes
        && std::io::stdin().is_terminal()
        && std::io::stderr().is_terminal();
    let guide = Guide {
        args: &args,
        reporter,
        can_ask,
    };
    guide.refuse_existing(&file)?;
    guide.choose_manifests(&mut found).await?;
    let artifacts = guide.choose_artifacts(&found, &project).await?;
    let text = init::config(&project, Version::for_file(&file), artifacts, &found)?;
    let name = file.display();
    if file == Path::new("-") {
        return report::data(&text);
    }
    if can_ask {
        report::data(&text)?;
        if guide
            .ask(&format!("Write this to {name}?"), &["yes", "no"])
            .await?
            == 1
        {
            return Ok(());
        }
    }
    if file.is_file() {
        let backup = super::fix::back_up(&file, "bak")?;
        reporter.notice(format!("kept the old file as {}", backup.display()));
    }
    crate::text::replace_file(&file, &text)?;
    reporter.notice(format!(
        "wrote {name}; `devloop dev` deploys it and follows your edits"
    ));
    warn_of_hidden_config(&file, reporter);
    Ok(())
}

/// The config that commands read here, so that a new one replaces it and does not hide it.
fn default_file() -> PathBuf {
    let present = USUAL_NAMES.iter().find(|name| Path::new(name).exists());
    let new = match is_called_skaffold() {
        true => "skaffold.yaml",
        false => "devloop.yaml",
    };
    present.unwrap_or(&new).into()
}

fn warn_of_hidden_config(written: &Path, reporter: &Reporter) {
    let mut present = USUAL_NAMES.iter().filter(|name| Path::new(name).exists());
    if let (Some(read), Some(hidden)) = (present.next(), present.next())
        && [read, hidden]
            .iter()
            .any(|it| absolute(it) == absolute(written))
    {
        let warning = Error::new(format!("devloop reads {read}, and not {hidden}"));
        reporter.warn(warning.hint(format!("remove one, or pass `-f {hidden}`")));
    }
}

/// Skaffold's older format and its newer one in one document. Only `images` cannot serve both.
fn analysis(found: &FoundFiles, images_as_objects: bool) -> Value {
    let builder = |path| json!({"name": "Docker", "payload": {"path": path}});
    // A match is an image that a builder's own file names, which no Dockerfile does.
    let image = |name| match images_as_objects {
        true => json!({"name": name, "foundMatch": false}),
        false => json!(name),
    };
    json!({
        "dockerfiles": found.dockerfiles,
        "images": Value::from_iter(found.images.iter().map(image)),
        "builders": Value::from_iter(found.dockerfiles.iter().map(builder)),
    })
}

/// Settles each choice by a flag, or else by a question where one can be asked.
struct Guide<'a> {
    args: &'a Args,
    reporter: &'a Reporter,
    can_ask: bool,
}

impl Guide<'_> {
    fn refuse_existing(&self, wanted: &Path) -> Result<()> {
        let usual = USUAL_NAMES.map(Path::new);
        // A new devloop.yaml would hide a skaffold.yaml.
        let rivals = usual.into_iter().filter(|_| usual.contains(&wanted));
        match rivals.chain([wanted]).find(|path| path.exists()) {
            Some(path) if !self.args.force => {
                let error = Error::new(format!("{} exists already", path.display()));
                Err(self.stop(
                    CONFIG_EXISTS,
                    error.hint("devloop reads it as it is; --force writes a new config"),
                ))
            }
            _ => Ok(()),
        }
    }

    async fn choose_manifests(&self, found: &mut FoundFiles) -> Result<()> {
        let args = self.args;
        if args.skip_deploy || !args.kubernetes_manifest.is_empty() {
            found.manifests.clone_from(&args.kubernetes_manifest);
            found.kustomizations.clear();
            found.charts.clear();
            return Ok(());
        }
        if let Some(folder) = &args.default_kustomization {
            let is_named = |path: &&String| Path::new(path).ends_with(folder);
            let chosen = found
                .kustomizations
                .iter()
                .find(is_named)
                .or(Path::new(folder).is_dir().then_some(folder));
            let missing = || {
                Error::new(format!("there is no kustomization `{folder}`"))
                    .suggest(folder, &found.kustomizations)
            };
            found.kustomizations = vec![chosen.ok_or_else(missing)?.clone()];
        } else if found.kustomizations.len() > 1 {
            // They are most likely overlays of one base, which would collide.
            let all = &found.kustomizations;
            let mut chosen = all
                .iter()
                .position(|path| Path::new(path).ends_with("dev"))
                .unwrap_or(0);
            if self.can_ask {
                chosen = self
                    .ask("Which kustomization should be deployed?", all)
                    .await?;
            } else {
                let warning = Error::new(format!(
                    "of {}, only {} is deployed",
                    all.join(", "),
                    all[chosen]
                ));
                self.reporter
                    .warn(warning.hint("choose another with --default-kustomization"));
            }
            found.kustomizations = vec![all[chosen].clone()];
        }
        if found.manifests.is_empty() && found.kustomizations.is_empty() && found.charts.is_empty()
        {
            let error = Error::new("there is no manifest, kustomization or chart in this folder");
            return Err(self.stop(
                NO_MANIFEST,
                error.hint("name manifests with -k, or only build with --skip-deploy"),
            ));
        }
        Ok(())
    }

    async fn choose_artifacts(&self, found: &FoundFiles, project: &str) -> Result<Vec<Artifact>> {
        let args = self.args;
        if args.skip_build {
            return Ok(Vec::new());
        }
        if !args.artifact.is_empty() {
            return args
                .artifact
                .iter()
                .map(|text| init::from_flag(text))
                .collect();
        }
        let Pairing {
            mut artifacts,
            dockerfiles,
            mut images,
        } = init::pair_up(&found.dockerfiles, &found.images, project);
        let hint = "pair them with -a DOCKERFILE=IMAGE, or build nothing with --skip-build";
        let is_unclear = artifacts.is_empty() && !dockerfiles.is_empty() && !images.is_empty();
        if is_unclear && !self.can_ask {
            let message = format!(
                "cannot tell which of {} is built by {}",
                images.join(", "),
                dockerfiles.join(", ")
            );
            return Err(self.stop(AMBIGUOUS, Error::new(message).hint(hint)));
        }
        for file in dockerfiles {
            if !self.can_ask || images.is_empty() {
                self.reporter.warn(
                    Error::new(format!(
                        "{file} is left out: no image in the manifests has its name"
                    ))
                    .hint(hint),
                );
                continue;
            }
            let choices = [&images[..], &["none".to_owned()]].concat();
            let chosen = self
                .ask(&format!("Which image does {file} build?"), &choices)
                .await?;
            artifacts.extend(
                (chosen < images.len())
                    .then(|| init::with_dockerfile(&images.remove(chosen), &file)),
            );
        }
        if artifacts.is_empty() && args.skip_deploy {
            return Err(self.stop(
                NO_BUILDER,
                Error::new("there is no image to build").hint("name one with -a DOCKERFILE=IMAGE"),
            ));
        }
        Ok(artifacts)
    }

    /// The index of the answer. Enter alone takes the first.
    async fn ask(&self, question: &str, choices: &[impl AsRef<str>]) -> Result<usize> {
        loop {
            self.reporter.notice(question);
            for (index, choice) in choices.iter().enumerate() {
                self.reporter
                    .notice(format!("  {}. {}", index + 1, choice.as_ref()));
            }
            let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
            let line = line.ok().flatten().ok_or_else(Error::cancelled)??;
            let by_number = line
                .trim()
                .parse::<usize>()
                .ok()
                .and_then(|number| number.checked_sub(1));
            let by_name = || {
                choices
                    .iter()
                    .position(|choice| choice.as_ref().starts_with(line.trim()))
            };
            if let Some(index) = by_number
                .filter(|index| *index < choices.len())
                .or_else(by_name)
            {
                return Ok(index);
            }
        }
    }

    fn stop(&self, code: u8, error: Error) -> Error {
        self.reporter.send(Event::Error(error));
        Error::of(Code::Exit(code), "no config was written")
    }
}
