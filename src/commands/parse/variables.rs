//! `DEVLOOP_*` and `SKAFFOLD_*` variables, as flags that come before the command line's own.
//!
//! So the command line wins, and a list such as `--profile` adds to its variable.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, Command};

use super::usage::first_paragraph;
use super::{skaffold, words};
use crate::error::{Code, Error, Result};

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub fn flags(
    root: &mut Command,
    path: &[String],
    flags: &[Arg],
    lookup: Lookup,
    warnings: &mut Vec<Error>,
) -> Result<Vec<OsString>> {
    let mut found = Vec::new();
    // A profile or a namespace that is exported for deploys must not be written into a config.
    if path.first().is_some_and(|name| name == "inspect") {
        return Ok(found);
    }
    for flag in flags
        .iter()
        .filter(|flag| !skaffold::is_for_other_commands(flag))
    {
        let Some(long) = flag.get_long() else {
            continue;
        };
        let is_set = |value: &OsString| !value.is_empty() || words::may_be_empty(flag);
        let set = |name: String| lookup(&name).filter(is_set).map(|value| (name, value));
        let Some((name, value)) = names(long).find_map(set) else {
            continue;
        };
        let mut word = OsString::from(format!("--{long}="));
        word.push(value);
        match fault(root, path, &word) {
            None => found.push(word),
            Some(fault) if name.starts_with("DEVLOOP_") => {
                return Err(Error::of(Code::Usage, fault).about(name));
            }
            // Skaffold passes over a bad value, so a script may have lived with one for years.
            Some(fault) => warnings.push(Error::new(fault).about(format!("{name} is ignored"))),
        }
    }
    Ok(found)
}

/// Strongest first.
pub fn names(long: &str) -> impl Iterator<Item = String> {
    let name = long.to_uppercase().replace('-', "_");
    let old = (long == "namespace").then(|| "SKAFFOLD_DEPLOY_NAMESPACE".to_owned());
    [format!("DEVLOOP_{name}"), format!("SKAFFOLD_{name}")]
        .into_iter()
        .chain(old)
}

fn fault(root: &mut Command, path: &[String], word: &OsString) -> Option<String> {
    let names = ["devloop"]
        .into_iter()
        .chain(path.iter().map(String::as_str));
    let error = root
        .try_get_matches_from_mut(names.map(OsString::from).chain([word.clone()]))
        .err()?;
    let of_value = [
        ErrorKind::InvalidValue,
        ErrorKind::ValueValidation,
        ErrorKind::InvalidUtf8,
    ];
    of_value
        .contains(&error.kind())
        .then(|| first_paragraph(&error))
}
