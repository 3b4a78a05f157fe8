//! The command line and the environment to flags, by the rules of Skaffold's Go parser.
//!
//! Commands declare plain clap flags. Here each gains its variables, each boolean takes
//! `=false`, and each command takes the flags of Skaffold's that it does not declare.

mod skaffold;
mod variables;
mod words;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use super::Cli;
use super::flags::api::ApiFlags;
use crate::config::env_file;
use crate::error::{Code, Error, Result};
use crate::report;

const VARIABLES_HELP: &str = "Every flag can be set by a variable too: --default-repo by \
    DEVLOOP_DEFAULT_REPO or SKAFFOLD_DEFAULT_REPO. skaffold.env is read first.";

/// The flags, and warnings about them. Runs before any thread starts.
pub fn command_line() -> Result<(Cli, Vec<Error>)> {
    let mut warnings = Vec::from_iter(load_env_file(Path::new("skaffold.env")).err());
    let words = std::env::args_os().skip(1).collect();
    let cli = parse(words, &|name| std::env::var_os(name), &mut warnings)?;
    Ok((cli, warnings))
}

/// Whether devloop was started through a link or a copy with Skaffold's name.
pub fn is_called_skaffold() -> bool {
    let program = std::env::args_os().next().unwrap_or_default();
    Path::new(&program).file_stem() == Some("skaffold".as_ref())
}

/// Every command and flag, as help and completion show them.
pub fn grammar() -> Command {
    in_go_style(Cli::command().mut_subcommands(ApiFlags::add_to))
        .bin_name("devloop")
        .args_override_self(true)
        .after_help(VARIABLES_HELP)
}

fn load_env_file(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let pairs =
        env_file::read(path).map_err(|error| error.note("none of the file's variables is set"))?;
    for (name, value) in pairs {
        if std::env::var_os(&name).is_none() {
            // SAFETY: no other thread has started.
            unsafe { std::env::set_var(name, value) };
        }
    }
    Ok(())
}

fn parse(
    words: Vec<OsString>,
    lookup: variables::Lookup,
    warnings: &mut Vec<Error>,
) -> Result<Cli> {
    let root = grammar();
    let (path, rest) = words::split(&root, words)?;
    let (mut root, stand_ins) = skaffold::add_missing_flags(root, &path);
    let flags = words::flags_of(&root, &path);
    let from_variables = variables::flags(&mut root, &path, &flags, lookup, warnings)?;
    let names = ["devloop"]
        .into_iter()
        .chain(path.iter().map(String::as_str));
    let words = names
        .map(OsString::from)
        .chain(from_variables)
        .chain(words::without_empty_flags(&flags, rest));
    let matches = root
        .try_get_matches_from_mut(words)
        .map_err(|error| explain(&error, &path))?;
    let innermost =
        std::iter::successors(Some(&matches), |outer| Some(outer.subcommand()?.1)).last();
    skaffold::judge(&stand_ins, innermost.unwrap_or(&matches), warnings)?;
    let read = || {
        let api = ApiFlags::of(&matches)?;
        Cli::from_arg_matches(&matches).map(|cli| Cli { api, ..cli })
    };
    read().map_err(|error| explain(&error, &path))
}

fn in_go_style(command: Command) -> Command {
    command.mut_subcommands(in_go_style).mut_args(|flag| {
        if flag.is_positional() {
            flag
        } else if is_boolean(&flag) {
            boolean(flag)
        } else if flag.get_action().takes_values() {
            flag.allow_negative_numbers(true)
        } else {
            flag
        }
    })
}

fn is_boolean(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == TypeId::of::<bool>()
}

/// `--flag`, `--flag=true` or `--flag=false`; never `--flag false`.
fn boolean(mut flag: Arg) -> Arg {
    if matches!(flag.get_action(), ArgAction::SetTrue) && flag.get_default_values().is_empty() {
        flag = flag.default_value("false").hide_default_value(true);
    }
    flag.action(ArgAction::Set)
        .value_parser(go_boolean)
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
}

pub fn go_boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// Prints what was asked for, such as help, or else words the fault as every other error.
fn explain(error: &clap::Error, path: &[String]) -> Error {
    let text = error.render();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let text = if console::colors_enabled() {
            text.ansi().to_string()
        } else {
            text.to_string()
        };
        let printed = report::data(&text);
        return printed
            .err()
            .unwrap_or(Error::of(Code::Exit(0), "help was shown"));
    }
    let mut usage = Error::of(Code::Usage, first_paragraph(error));
    let context = |kind| error.get(kind).map(ToString::to_string);
    let nearest = [
        ContextKind::SuggestedArg,
        ContextKind::SuggestedSubcommand,
        ContextKind::SuggestedValue,
    ];
    if let Some(name) = nearest.into_iter().find_map(context) {
        usage = usage.hint(format!("did you mean `{name}`?"));
    }
    if context(ContextKind::InvalidArg).is_some_and(|word| go_boolean(&word).is_ok()) {
        usage = usage.hint("a switch takes its value after `=`, as in --cleanup=false");
    }
    let command: String = path.iter().flat_map(|name| [name, " "]).collect();
    usage.hint(format!("see `devloop {command}--help`"))
}

fn first_paragraph(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    lines
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_command_is_well_formed_with_skaffolds_flags_added() {
        for command in grammar().get_subcommands() {
            let path = [command.get_name().to_owned()];
            skaffold::add_missing_flags(grammar(), &path)
                .0
                .debug_assert();
        }
    }

    #[test]
    fn no_flag_is_negated_because_false_would_read_as_true() {
        for command in Cli::command().get_subcommands() {
            let negated = |flag: &&Arg| matches!(flag.get_action(), ArgAction::SetFalse);
            assert_eq!(command.get_arguments().find(negated), None);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(60))]

        #[test]
        fn any_command_line_parses_or_is_a_usage_error(
            command in "run|build|fix|config set|sandbox",
            words in prop::collection::vec("-{0,2}(|=|p|n|v|é|dev|tail|toot|profile|false)(=[a-c,-]{0,3})?", 0..6),
        ) {
            let words = command.split(' ').map(OsString::from).chain(words.into_iter().map(OsString::from));
            if let Err(error) = parse(words.collect(), &|_| None, &mut Vec::new()) {
                prop_assert_eq!(error.code(), Code::Usage);
            }
        }
    }
}
