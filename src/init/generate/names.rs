//! Names that Kubernetes accepts.

use std::collections::HashSet;

/// Leaves room below the limit of 63 for a suffix, and for the hash in a pod's name.
const MAX_LABEL: usize = 52;

/// The nearest name that a Service may have.
pub fn label(name: &str) -> String {
    let mut name = crate::init::label(name);
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        name.insert_str(0, "app-");
    }
    name.truncate(MAX_LABEL);
    name.trim_end_matches('-').to_owned()
}

/// Whether a Service can answer to this host name. Letter case means nothing to DNS.
pub fn is_label(name: &str) -> bool {
    label(name).eq_ignore_ascii_case(name)
}

/// The nearest key that a ConfigMap or Secret may have.
pub fn key(name: &str) -> String {
    let mut key = name
        .replace(|c| !is_key_character(c), "_")
        .replace("..", "_");
    key.truncate(200);
    match &*key {
        "" | "." => "_".to_owned(),
        _ => key,
    }
}

fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-._".contains(c)
}

/// Gives out each name once.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// Takes the name if it is free.
    pub fn take(&mut self, name: &str) -> bool {
        self.0.insert(name.to_owned())
    }

    /// `name`, or else `name-2` and so on.
    pub fn unique(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        let mut number = 1;
        while !self.take(&candidate) {
            number += 1;
            candidate = format!("{name}-{number}");
        }
        candidate
    }
}
