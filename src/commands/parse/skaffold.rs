//! Skaffold's commands and flags that devloop's own commands do not declare.
//!
//! A script that passes such a flag still runs, with a warning. Where passing over the flag would
//! do something else than was asked, the command stops.

use std::ffi::OsStr;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::{boolean, words};
use crate::error::{Code, Error, Result};

/// Each with what to do instead.
#[rustfmt::skip]
const MISSING_COMMANDS: &[(&str, &str)] = &[
    ("lint", "`devloop diagnose` checks the config, and `devloop plan` the manifests"),
    ("lsp", "point your editor's YAML language server at the output of `devloop schema`"),
    ("find-configs", "use `git ls-files '*skaffold*.y*ml' '*devloop*.y*ml'`"),
    ("generate-pipeline", "call `devloop build --file-output` and `devloop deploy --build-artifacts` from your pipeline"),
    ("options", "`devloop COMMAND --help` lists every flag"),
    ("credits", "Cargo.lock in devloop's source lists every library"),
    ("survey", "devloop collects no feedback or metrics"),
];

pub fn refuse_missing_command(word: &OsStr) -> Result<()> {
    match MISSING_COMMANDS.iter().find(|(name, _)| word == *name) {
        Some((name, instead)) => {
            Err(Error::of(Code::Usage, format!("devloop has no `{name}` command")).hint(*instead))
        }
        None => Ok(()),
    }
}

pub struct Flag {
    /// `name`, or `name,n` with a short form. A final `=` means that it takes a value.
    spelling: &'static str,
    /// Those of Skaffold's commands that take it; `*` is all.
    commands: &'static str,
    verdict: Verdict,
}

#[derive(Clone, Copy)]
enum Verdict {
    /// It works in the commands that have a use for it.
    Elsewhere,
    /// devloop always acts as with this value. Another gets a warning, with this reason.
    Always(&'static str, &'static str),
    /// It is about questions, and the command asks none, so every value holds.
    NoQuestions,
    /// It stops the command, with this hint.
    Refused(&'static str),
}

use Verdict::{Always, Elsewhere, NoQuestions, Refused};

const fn flag(spelling: &'static str, commands: &'static str, verdict: Verdict) -> Flag {
    Flag {
        spelling,
        commands,
        verdict,
    }
}

const ON_PROJECT: &str =
    "dev run deploy render build delete diagnose apply test verify exec fix init filter";
const NO_RUN: &str = "devloop does not deploy to Cloud Run";
const NO_KPT: &str = "devloop does not run kpt";
const NO_PRUNE: &str = "only `dev` removes images, and only those that it has built";
const NO_GUESS: &str = "`init` finds only Dockerfiles; add other builders with --artifact";

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("update-check", "*", Always("false", "devloop never looks for updates")),
    flag("interactive", "*", NoQuestions),
    flag("assume-yes", ON_PROJECT, NoQuestions),
    flag("user,u=", ON_PROJECT, Always("", "devloop collects no metrics")),
    flag("no-prune", "run", Always("true", NO_PRUNE)),
    flag("no-prune-children", "run", Always("true", NO_PRUNE)),
    flag("wait-for-deletions", "dev run deploy", Always("true", "a write to an object that is being deleted would be lost; shorten the wait with --wait-for-deletions-max")),
    flag("hydration-dir=", "dev run deploy render", Always("", NO_KPT)),
    flag("inventory-id=", "apply", Always("", NO_KPT)),
    flag("inventory-name=", "apply", Always("", NO_KPT)),
    flag("inventory-namespace=", "apply", Always("", NO_KPT)),
    flag("cloud-run-project=", "dev run deploy apply delete", Always("", NO_RUN)),
    flag("cloud-run-location=", "dev run deploy apply delete", Always("", NO_RUN)),
    flag("XXenableJibInit", "init", Always("false", NO_GUESS)),
    flag("XXenableJibGradleInit", "init", Always("false", NO_GUESS)),
    flag("XXenableKoInit", "init", Always("false", NO_GUESS)),
    flag("XXenableBuildpacksInit", "init", Always("false", NO_GUESS)),
    flag("XXdefaultBuildpacksBuilder=", "init", Always("", NO_GUESS)),
    flag("render-only", "dev", Refused("use `devloop render`, or `devloop run --render-only`")),
    flag("filename,f=", ON_PROJECT, Elsewhere),
    flag("module,m=", ON_PROJECT, Elsewhere),
    flag("remote-cache-dir=", ON_PROJECT, Elsewhere),
    flag("sync-remote-cache=", ON_PROJECT, Elsewhere),
    flag("profile,p=", "apply", Elsewhere),
    flag("config,c=", "apply", Elsewhere),
    flag("namespace,n=", "build", Elsewhere),
    flag("default-repo,d=", "dev run deploy render build delete verify exec", Elsewhere),
    flag("cache-artifacts", "dev run build render", Elsewhere),
    flag("cache-file=", "dev run build", Elsewhere),
    flag("insecure-registry=", "dev run build", Elsewhere),
    flag("label,l=", "dev run deploy render apply", Elsewhere),
    flag("tail", "dev run deploy apply", Elsewhere),
    flag("force", "dev run deploy apply", Elsewhere),
    flag("skip-tests", "dev run build", Elsewhere),
    flag("cleanup", "run", Elsewhere),
    flag("port-forward", "dev run deploy verify exec", Elsewhere),
    flag("status-check", "dev run deploy apply verify", Elsewhere),
    flag("iterative-status-check", "dev run deploy apply", Elsewhere),
    flag("tolerate-failures-until-deadline", "dev run deploy apply", Elsewhere),
    flag("fast-fail-status-check", "dev run deploy apply", Elsewhere),
    flag("status-check-selectors=", "dev run deploy apply", Elsewhere),
    flag("tag,t=", "dev run deploy render build", Elsewhere),
    flag("platform=", "dev run render build", Elsewhere),
    flag("minikube-profile=", "dev run build", Elsewhere),
    flag("detect-minikube", "dev run deploy build delete", Elsewhere),
    flag("trigger=", "dev", Elsewhere),
    flag("auto-build", "dev", Elsewhere),
    flag("auto-sync", "dev", Elsewhere),
    flag("auto-deploy", "dev", Elsewhere),
    flag("watch-image,w=", "dev", Elsewhere),
    flag("watch-poll-interval,i=", "dev", Elsewhere),
    flag("env-file=", "verify exec", Elsewhere),
    flag("docker-network=", "verify exec", Elsewhere),
    flag("build-image,b=", "run build", Elsewhere),
    flag("build-artifacts,a=", "deploy render test verify exec", Elsewhere),
    flag("images,i=", "deploy render test", Elsewhere),
    flag("build-concurrency=", "dev run deploy build", Elsewhere),
    flag("digest-source=", "dev run render", Elsewhere),
    flag("load-images", "deploy", Elsewhere),
    flag("resource-selector-rules-file=", "dev run deploy render", Elsewhere),
    flag("set=", "render delete filter", Elsewhere),
    flag("set-value-file=", "render delete", Elsewhere),
];

/// Starts the id of a flag that is judged `Elsewhere`.
const ELSEWHERE: &str = "elsewhere:";

impl Flag {
    fn names(&self) -> (&'static str, Option<char>) {
        let names = self.spelling.trim_end_matches('=');
        names
            .split_once(',')
            .map_or((names, None), |(long, short)| (long, short.chars().next()))
    }

    fn id(&self) -> String {
        let prefix = if matches!(self.verdict, Elsewhere) {
            ELSEWHERE
        } else {
            "skaffold:"
        };
        format!("{prefix}{}", self.names().0)
    }

    fn argument(&self, declared: &[Arg]) -> Arg {
        let (long, short) = self.names();
        let short =
            short.filter(|short| declared.iter().all(|flag| flag.get_short() != Some(*short)));
        let argument = Arg::new(self.id())
            .long(long)
            .short(short)
            .hide(true)
            .action(ArgAction::Set);
        match self.verdict {
            _ if self.spelling.ends_with('=') => {
                argument.value_name("VALUE").allow_hyphen_values(true)
            }
            // `--port-forward` is a switch that also takes a list.
            Elsewhere => boolean(argument).value_parser(clap::value_parser!(String)),
            _ => boolean(argument),
        }
    }

    fn given(&self, matches: &ArgMatches) -> Option<String> {
        let id = self.id();
        match matches.try_get_one::<bool>(&id) {
            Ok(switch) => switch.map(bool::to_string),
            Err(_) => matches.try_get_one::<String>(&id).ok()?.cloned(),
        }
    }
}

/// A variable such as `SKAFFOLD_DEFAULT_REPO` is exported for a whole session, so a command that
/// has no use for it is not the place to warn.
pub fn is_for_other_commands(flag: &Arg) -> bool {
    flag.get_id().as_str().starts_with(ELSEWHERE)
}

/// Lets the command at `path` take every flag that Skaffold's does, and lists those added.
pub fn add_missing_flags(root: Command, path: &[String]) -> (Command, Vec<&'static Flag>) {
    let Some(name) = path.first() else {
        return (root, Vec::new());
    };
    let name = if name == "debug" { "dev" } else { name };
    let declared = words::flags_of(&root, path);
    let is_missing = |flag: &&Flag| {
        flag.commands
            .split(' ')
            .any(|command| command == name || command == "*")
            && declared
                .iter()
                .all(|own| own.get_long() != Some(flag.names().0))
    };
    let missing: Vec<_> = FLAGS.iter().filter(is_missing).collect();
    let arguments = missing
        .iter()
        .map(|flag| flag.argument(&declared))
        .collect();
    (add_at(root, path, arguments), missing)
}

fn add_at(command: Command, path: &[String], arguments: Vec<Arg>) -> Command {
    match path.split_first() {
        Some((name, rest)) => command.mut_subcommand(name, |inner| add_at(inner, rest, arguments)),
        None => command.args(arguments),
    }
}

/// Warns about each of the added flags that was given and asks for what devloop does not do.
pub fn judge(added: &[&Flag], matches: &ArgMatches, warnings: &mut Vec<Error>) -> Result<()> {
    for flag in added {
        let Some(value) = flag.given(matches) else {
            continue;
        };
        let long = flag.names().0;
        match flag.verdict {
            Elsewhere => warnings.push(Error::new(format!(
                "`--{long}` has no effect on this command"
            ))),
            NoQuestions => {}
            Always(same, _) if value == same => {}
            Always(_, reason) => warnings
                .push(Error::new(format!("`--{long}` has no effect in devloop")).hint(reason)),
            Refused(_) if value == "false" => {}
            Refused(instead) => {
                return Err(Error::of(
                    Code::Usage,
                    format!("devloop does not implement `--{long}`"),
                )
                .hint(instead));
            }
        }
    }
    Ok(())
}
