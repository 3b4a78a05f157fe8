//! Rearranges the words of a command line, where Go's parser takes more than clap does.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};

use super::skaffold;
use crate::error::Result;

/// The command's names, such as `config set`, and the other words. Flags may come before them.
pub fn split(root: &Command, words: Vec<OsString>) -> Result<(Vec<String>, Vec<OsString>)> {
    let (mut path, mut rest) = (Vec::new(), Vec::new());
    let mut command = root;
    let mut words = words.into_iter().peekable();
    while command.has_subcommands()
        && let Some(word) = words.next_if(|word| word != "--")
    {
        if let Some(inner) = command.find_subcommand(&word) {
            path.push(inner.get_name().to_owned());
            command = inner;
            continue;
        }
        if !word.as_encoded_bytes().starts_with(b"-") {
            if path.is_empty() {
                skaffold::refuse_missing_command(&word)?;
            }
            rest.push(word);
            break;
        }
        let value = words.next_if(|next| takes(root, &word, next));
        rest.push(word);
        rest.extend(value);
    }
    rest.extend(words);
    Ok((path, rest))
}

/// Whether `next` is the value of the flag `word`, in a command that is not known yet.
fn takes(command: &Command, word: &OsStr, next: &OsStr) -> bool {
    let mut own = command.get_arguments().filter(|flag| is_named(flag, word));
    own.any(|flag| match flag.get_num_args() {
        _ if flag.is_require_equals_set() => false,
        Some(count) if count.min_values() == 0 => {
            let next = next.to_string_lossy();
            flag.get_possible_values()
                .iter()
                .any(|value| value.matches(&next, true))
        }
        _ => flag.get_action().takes_values(),
    }) || command
        .get_subcommands()
        .any(|inner| takes(inner, word, next))
}

fn is_named(flag: &Arg, word: &OsStr) -> bool {
    let word = word.to_string_lossy();
    match word.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag
            .get_short()
            .is_some_and(|short| word.chars().eq(['-', short])),
    }
}

/// The arguments of the command at `path`, and those that every command has.
pub fn flags_of(root: &Command, path: &[String]) -> Vec<Arg> {
    let (mut flags, mut command) = (Vec::new(), root);
    for inner in path {
        flags.extend(
            command
                .get_arguments()
                .filter(|flag| flag.is_global_set())
                .cloned(),
        );
        command = command.find_subcommand(inner).unwrap_or(command);
    }
    flags.extend(command.get_arguments().cloned());
    flags
}

/// An empty default repo switches off the one in the settings. Any other empty value is no value.
pub fn may_be_empty(flag: &Arg) -> bool {
    flag.get_long() == Some("default-repo")
}

/// Scripts pass `--kubeconfig "$FILE"` with nothing in it.
pub fn without_empty_flags(flags: &[Arg], words: Vec<OsString>) -> Vec<OsString> {
    if flags.iter().any(Arg::is_trailing_var_arg_set) {
        return words;
    }
    let needs_value = |word: &OsStr| {
        let mut named = flags.iter().filter(|flag| is_named(flag, word));
        named.any(|flag| !flag.is_require_equals_set() && !may_be_empty(flag))
    };
    let mut kept = Vec::new();
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next_if(|word| word != "--") {
        let is_empty = match word.to_str().and_then(|word| word.strip_suffix('=')) {
            Some(name) => needs_value(name.as_ref()),
            None => needs_value(&word) && words.next_if(|value| value.is_empty()).is_some(),
        };
        if !is_empty {
            kept.push(word);
        }
    }
    kept.extend(words);
    kept
}
