//! The command line and the environment to flags, by the rules of Skaffold's Go parser.
//!
//! Commands declare plain clap flags. Here each gains its variables, each boolean takes
//! `=false`, and each command takes the flags of Skaffold's that it does not declare.

mod skaffold;
mod usage;
pub mod variables;
mod words;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use super::Cli;
use super::flags::api::ApiFlags;
use crate::config::env_file;
use crate::error::{Error, Result};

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

/// Every command and flag, as they are parsed and completed.
pub fn grammar() -> Command {
    in_go_style(declared(), |_| true).args_override_self(true)
}

/// The same for people to read: a switch that is off by default does not show its `=false`.
pub fn grammar_for_help() -> Command {
    in_go_style(declared(), |flag| {
        flag.get_action().takes_values() || !flag.get_default_values().is_empty()
    })
}

fn declared() -> Command {
    let root = Cli::command().mut_subcommands(ApiFlags::add_to);
    root.bin_name("devloop")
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

pub(super) fn parse(
    words: Vec<OsString>,
    lookup: variables::Lookup,
    warnings: &mut Vec<Error>,
) -> Result<Cli> {
    let root = grammar();
    let (path, rest) = words::split(&root, words)?;
    let typed = rest.clone();
    let explain = |error| usage::explain(&error, &path, &typed);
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
    let matches = root.try_get_matches_from_mut(words).map_err(explain)?;
    let innermost =
        std::iter::successors(Some(&matches), |outer| Some(outer.subcommand()?.1)).last();
    skaffold::judge(&stand_ins, innermost.unwrap_or(&matches), warnings)?;
    let read = || {
        let api = ApiFlags::of(&matches)?;
        Cli::from_arg_matches(&matches).map(|cli| Cli { api, ..cli })
    };
    read().map_err(explain)
}

/// `takes_value` chooses the switches that get `=true` and `=false`.
fn in_go_style(command: Command, takes_value: fn(&Arg) -> bool) -> Command {
    let command = command.mut_subcommands(|inner| in_go_style(inner, takes_value));
    command.mut_args(|flag| {
        if flag.is_positional() {
            flag
        } else if is_boolean(&flag) && takes_value(&flag) {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::error::Code;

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
