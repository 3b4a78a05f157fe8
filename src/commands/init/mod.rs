//! `devloop init`: chooses what to deploy and build, shows the result, and writes it.

mod artifacts;
mod ask;
mod draft;
mod flags;
mod manifests;
mod summary;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use draft::Draft;
pub use flags::Args;

use super::parse::is_called_skaffold;
use crate::config::{Project, USUAL_NAMES, Version};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Reporter};
use crate::init::generate::NewFile;
use crate::init::{self, Changes, Dockerfiles, Found, Reach, Reason, check};
use crate::location::absolute;
use crate::report;

// Skaffold's exit codes.
const NO_BUILDER: u8 = 101;
const NO_MANIFEST: u8 = 102;
const FILE_EXISTS: u8 = 103;
const AMBIGUOUS: u8 = 104;

/// How many of the things that a cluster would lack are named.
const MAX_OBSTACLES: usize = 5;

pub async fn run(mut args: Args, reporter: &Reporter) -> Result<()> {
    report::reserve_stdout();
    for warning in args.drop_overruled() {
        reporter.warn(warning);
    }
    if args.analyze {
        let found = search(&args, Reach::Ignored).await?;
        let as_objects = args.images_as_objects.unwrap_or_else(is_called_skaffold);
        return report::data(&format!("{}\n", init::analysis(&found, as_objects)));
    }
    let file = args.filename.clone().unwrap_or_else(default_file);
    if Init::new(&args, reporter).await?.write(&file).await? {
        reporter.notice(next_step(&args, &file));
    }
    Ok(())
}

/// `init` with no flags, for a command that has found no config.
pub async fn write_first_config(assume_yes: bool, reporter: &Reporter) -> Result<()> {
    let args = Args {
        assume_yes,
        interactive: true,
        ..Args::default()
    };
    let init = Init::new(&args, reporter).await?;
    init.write(&default_file()).await.map(drop)
}

/// The flags and the files that every choice rests on.
struct Init<'a> {
    args: &'a Args,
    reporter: &'a Reporter,
    can_ask: bool,
    root: PathBuf,
    /// The folder's name as a DNS label. It may be empty.
    project: String,
    found: Found,
    /// What is in folders of tests and examples.
    samples: Found,
    compose_files: Vec<PathBuf>,
    dockerfiles: Dockerfiles,
    /// False if `dockerfiles` are only those of tests and examples.
    has_own_dockerfile: bool,
}

impl<'a> Init<'a> {
    async fn new(args: &'a Args, reporter: &'a Reporter) -> Result<Self> {
        let root = absolute(".");
        let project = init::label(&root.file_name().unwrap_or_default().to_string_lossy());
        let mut found = search(args, Reach::Sources).await?;
        let samples = found.take_samples(".");
        let own = Dockerfiles::read(&found.dockerfiles, &project);
        for error in own.unreadable.iter().filter(|_| !args.skip_build) {
            reporter.warn(error.clone());
        }
        let has_own_dockerfile = !own.is_empty();
        let mut init = Self {
            args,
            reporter,
            can_ask: args.interactive
                && !(args.force || args.assume_yes || args.dry_run)
                && std::io::stdin().is_terminal()
                && std::io::stderr().is_terminal(),
            compose_files: found.compose_files(),
            dockerfiles: own.or_samples(&samples.dockerfiles, &project),
            has_own_dockerfile,
            root,
            project,
            found,
            samples,
        };
        init.dockerfiles.from_compose = init.built_by_compose();
        Ok(init)
    }

    /// Returns whether files were written.
    async fn write(&self, file: &Path) -> Result<bool> {
        let (args, reporter) = (self.args, self.reporter);
        if !args.dry_run {
            self.refuse_existing(file)?;
        }
        let draft = self.draft(Version::for_file(file)).await?;
        let project = check::load(file, &draft.config).await?;
        // New manifests can be rendered only once they are written.
        let is_checked_later = !draft.manifests.is_empty();
        let can_render = draft.can_render && !args.skip_deploy;
        if can_render && !is_checked_later {
            self.warn_of_obstacles(&project).await;
        }
        if file == Path::new("-") {
            if is_checked_later {
                let warning = Error::new("with `-f -`, the new manifests are not written");
                reporter.warn(warning.hint("--dry-run prints them too"));
            }
            return report::data(&draft.config).map(|()| false);
        }
        let changes = changes(draft, file)?;
        if !self.may_write(&changes).await? {
            return Ok(false);
        }
        // Ctrl-C gets its turn here, and not between two files.
        tokio::task::yield_now().await;
        for backup in changes.write(args.force)? {
            reporter.notice(format!("kept the old file as {}", backup.display()));
        }
        let written = changes.files().iter().map(|file| &*file.path);
        reporter.notice(format!("wrote {}", Vec::from_iter(written).join(", ")));
        warn_of_hidden_config(file, reporter);
        if can_render && is_checked_later {
            self.warn_of_obstacles(&project).await;
        }
        Ok(true)
    }

    fn refuse_existing(&self, wanted: &Path) -> Result<()> {
        let usual = USUAL_NAMES.map(Path::new);
        let is_usual = usual.iter().any(|name| absolute(name) == absolute(wanted));
        // A new devloop.yaml would hide a skaffold.yaml.
        let rivals = usual.into_iter().filter(|_| is_usual);
        match rivals.chain([wanted]).find(|path| path.exists()) {
            Some(path) if !self.args.force => {
                let error = Error::new(format!("{} exists already", path.display()));
                let hint = "devloop reads it as it is; --force writes a new config";
                Err(self.stop(FILE_EXISTS, error.hint(hint)))
            }
            _ => Ok(()),
        }
    }

    /// Shows the files, for a dry run or a question.
    async fn may_write(&self, changes: &Changes) -> Result<bool> {
        let replaced = changes.replaced();
        let in_the_way = (!replaced.is_empty() && !self.args.force).then(|| {
            let verb = if replaced.len() == 1 {
                "exists"
            } else {
                "exist"
            };
            Error::new(format!("{} {verb} already", summary::listed(replaced)))
                .hint("--force replaces files, and keeps each as FILE.bak")
        });
        let count = summary::counted(changes.files().len(), "file");
        if self.args.dry_run {
            report::data(&summary::preview(changes))?;
            in_the_way.into_iter().for_each(|it| self.reporter.warn(it));
            (self.reporter).notice(format!(
                "nothing was written; without --dry-run, init writes {count}"
            ));
            return Ok(false);
        }
        if let Some(error) = in_the_way {
            return Err(self.stop(FILE_EXISTS, error));
        }
        if !self.can_ask {
            return Ok(true);
        }
        report::data(&format!("\n{}\n", summary::preview(changes)))?;
        let is_wanted = match changes.files() {
            [only] => ask::yes_or_no(&format!("Write {}?", only.path)).await?,
            _ => ask::yes_or_no(&format!("Write these {count}?")).await?,
        };
        if !is_wanted {
            self.reporter.notice("nothing was written");
        }
        Ok(is_wanted)
    }

    async fn warn_of_obstacles(&self, project: &Project) {
        let mut found = match check::render(project).await {
            Ok(objects) => check::obstacles(project, &objects),
            Err(error) => vec![error.note("the project does not render until this is mended")],
        };
        if found.len() > MAX_OBSTACLES + 1 {
            let more = found.split_off(MAX_OBSTACLES).len();
            let warning = Error::new(format!("{more} more things would fail on an empty cluster"));
            found.push(warning.hint("`devloop plan` lists what is missing"));
        }
        found.into_iter().for_each(|it| self.reporter.warn(it));
    }

    fn stop(&self, code: u8, error: Error) -> Error {
        self.reporter.send(Event::Error(error));
        Error::of(Code::Exit(code), "no config was written")
    }
}

async fn search(args: &Args, reach: Reach) -> Result<Found> {
    let found = Found::below(".", reach).await?;
    match found.unreadable.first() {
        Some(error) if !args.skip_unreachable_dirs => {
            Err(error.clone().hint("--skip-unreachable-dirs passes over it"))
        }
        _ => Ok(found),
    }
}

fn changes(draft: Draft, file: &Path) -> Result<Changes> {
    let path = file
        .to_str()
        .ok_or_else(|| Error::new("the config's name is not UTF-8 text"))?;
    let config = NewFile {
        path: path.to_owned(),
        text: draft.config,
        is_secret: false,
    };
    Changes::new(draft.manifests, config)
}

fn nothing_to_deploy(place: &str, passed_over: &[(String, Reason)]) -> Error {
    let error = Error::new(format!(
        "there is no manifest, kustomization or chart in {place}"
    ));
    let templates = passed_over
        .iter()
        .filter(|(_, reason)| *reason == Reason::Template);
    match summary::listed(templates.map(|(path, _)| &**path)) {
        none if none.is_empty() => error.hint(
            "add a Dockerfile or a Compose file, name manifests with -k, or only build with --skip-deploy",
        ),
        templates => error
            .note(format!("there are placeholders in {templates}"))
            .hint("fill them in, or name the files with -k to take them as they are"),
    }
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

fn next_step(args: &Args, file: &Path) -> String {
    let name = file.to_string_lossy();
    let flag = match absolute(file) == absolute(default_file()) {
        true => String::new(),
        false => format!(" -f {}", shlex::try_quote(&name).unwrap_or_default()),
    };
    match args.skip_deploy {
        true => format!("Next, build the images: devloop build{flag}"),
        false => format!("Next, deploy it and follow your edits: devloop dev{flag}"),
    }
}
