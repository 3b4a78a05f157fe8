//! Answers a command line that does not parse: with help if it asks for that, or with the fault
//! and what was probably meant.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command};

use super::{go_boolean, grammar, words};
use crate::commands::help;
use crate::error::{Code, Error, nearest};
use crate::report;

/// What other tools call a command.
const SYNONYMS: [(&str, &str); 7] = [
    ("up", "dev"),
    ("start", "dev"),
    ("watch", "dev"),
    ("down", "delete"),
    ("destroy", "delete"),
    ("ps", "status"),
    ("doctor", "diagnose"),
];

/// `path` names the command, and `typed` holds the other words.
pub fn explain(error: &clap::Error, path: &[String], typed: &[OsString]) -> Error {
    let typed = Vec::from_iter(typed.iter().filter_map(|word| word.to_str()));
    // `devloop help config set` is about the command that it names.
    let after_help = typed.iter().skip_while(|word| **word != "help").skip(1);
    let about = Vec::from_iter(path.iter().map(String::as_str).chain(after_help.copied()));
    let text = match error.kind() {
        ErrorKind::DisplayVersion => error.render(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let request = (typed.iter()).find(|word| matches!(**word, "-h" | "--help" | "help"));
            help::text(&about, request.is_some_and(|word| *word != "-h"))
        }
        _ => {
            let usage = advise(error, path, &about, &typed);
            let command: String = path.iter().flat_map(|name| [name, " "]).collect();
            return usage.hint(format!("see `devloop {command}--help`"));
        }
    };
    let text = match report::data_has_colour() {
        true => text.ansi().to_string(),
        false => text.to_string(),
    };
    let printed = report::data(&text);
    (printed.err()).unwrap_or(Error::of(Code::Exit(0), "help was shown"))
}

/// clap's own suggestions miss slips in short words, and include flags that have no effect.
fn advise(error: &clap::Error, path: &[String], about: &[&str], typed: &[&str]) -> Error {
    let usage = Error::of(Code::Usage, first_paragraph(error));
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let root = grammar();
    match (error.kind(), error.get(ContextKind::ValidValue)) {
        (ErrorKind::InvalidSubcommand, _) => {
            let typed = context(ContextKind::InvalidSubcommand);
            let parent = help::find(&root, about);
            let names = Vec::from_iter(help::commands_of(parent).map(Command::get_name));
            let synonym = (SYNONYMS.iter()).find(|it| it.0 == typed && names.contains(&it.1));
            usage.suggest(synonym.map_or(&typed, |it| it.1), &names)
        }
        (ErrorKind::InvalidValue, Some(ContextValue::Strings(values))) => {
            usage.suggest(&context(ContextKind::InvalidValue), values)
        }
        (ErrorKind::UnknownArgument, _) => {
            let flags = words::flags_of(&root, path);
            let is_long = |word: &&str| flags.iter().any(|flag| shown(flag) == Some(word));
            // With one dash, a long flag is read as a short one and its value.
            let mut undashed = typed.iter().filter_map(|word| word.strip_prefix('-'));
            let usage = match undashed.find(is_long) {
                Some(long) => usage.hint(format!("did you mean `--{long}`?")),
                None => usage,
            };
            // Flags may come first, and are unknown if the command after them is misspelt.
            let command = typed
                .last()
                .filter(|it| path.is_empty() && !it.starts_with('-'));
            let names = help::commands_of(&root).map(Command::get_name);
            let usage = usage.suggest(command.unwrap_or(&""), names);
            advise_on_argument(usage, &context(ContextKind::InvalidArg), &root, &flags)
        }
        _ => usage,
    }
}

fn advise_on_argument(usage: Error, typed: &str, root: &Command, flags: &[Arg]) -> Error {
    if go_boolean(typed).is_ok() {
        return usage.hint("a switch takes its value after `=`, as in --cleanup=false");
    }
    let Some(long) = typed.strip_prefix("--") else {
        return usage;
    };
    let has_it = |command: &&Command| command.get_arguments().any(|it| shown(it) == Some(long));
    let others = Vec::from_iter(
        help::commands_of(root)
            .filter(has_it)
            .map(Command::get_name),
    );
    if !others.is_empty() {
        return usage.note(format!("it is a flag of {}", others.join(", ")));
    }
    match nearest(long, flags.iter().filter_map(shown).chain(["help"])) {
        Some(long) => usage.hint(format!("did you mean `--{long}`?")),
        None => usage,
    }
}

fn shown(flag: &Arg) -> Option<&str> {
    flag.get_long().filter(|_| !flag.is_hide_set())
}

pub fn first_paragraph(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    lines
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
