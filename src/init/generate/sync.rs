//! Sync rules, in place of bind mounts of source and of `develop.watch`.

use std::collections::BTreeSet;
use std::path::Path;

use super::kustomization::file_name;
use super::mounts::Source;
use super::service::{Service, Watch};
use super::{Output, relative};
use crate::config::model::{Artifact, SyncCommand, SyncRule};
use crate::location::absolute;

pub fn add_rules(
    mut artifact: Option<&mut Artifact>,
    service: &Service,
    sources: &[Source],
    output: &mut Output,
) {
    let rebuilds = service.watches.iter().filter(|it| it.target.is_none());
    let rebuilds = Vec::from_iter(rebuilds.map(|watch| &*watch.path));
    let mounted = Vec::from_iter(sources.iter().map(|source| Watch {
        path: source.path.to_owned(),
        target: Some(source.target.to_owned()),
        restart: false,
        command: Vec::new(),
    }));
    for watch in mounted.iter().chain(&service.watches) {
        let Some(target) = &watch.target else {
            continue;
        };
        let path = output.relative(&watch.path);
        let mut warn = |message: String, hint| {
            output
                .notes
                .warn(&service.name, &service.at, &message, hint)
        };
        let Some(artifact) = &mut artifact else {
            warn(
                format!("{path} is not watched"),
                "only an image that is built can be synced; give the service a `build`",
            );
            continue;
        };
        let context = absolute(output.context.root.join(&*artifact.context));
        if !watch.path.starts_with(&context) {
            warn(
                format!("{path} is not watched"),
                "move it into the build context",
            );
            continue;
        }
        let rules = rules(&watch.path, target, &context, &rebuilds);
        let needs_native = watch.restart || !watch.command.is_empty();
        if rules.is_empty() || (needs_native && !output.context.native) {
            let notice = format!("{}: an edit to {path} rebuilds the image", service.name);
            output.notes.notice(notice);
            continue;
        }
        let sync = artifact.sync.get_or_insert_default();
        sync.restart |= watch.restart;
        if !watch.command.is_empty() {
            sync.run.push(SyncCommand {
                command: watch.command.clone().into(),
                when: rules.iter().map(|rule| rule.src.clone()).collect(),
            });
        }
        for rule in rules {
            if !sync.manual.contains(&rule) {
                sync.manual.push(rule);
            }
        }
        let notice = format!(
            "{}: `dev` copies edits from {path} to {target}",
            service.name
        );
        output.notes.notice(notice);
    }
}

/// Rules that put `path` at `target`, and match none of `rebuilds`. A change that matches no rule
/// rebuilds the image, so leaving a file out is safe.
fn rules(path: &Path, target: &str, context: &Path, rebuilds: &[&Path]) -> Vec<SyncRule> {
    let name = relative(path, context);
    if rebuilds.contains(&path) || name.contains(['*', '?', '[', ']', '{', '}', '\\']) {
        return Vec::new();
    }
    let rule = |folder: &Path, glob: &str, dest: &str| {
        let strip = match folder == context {
            true => String::new(),
            false => format!("{}/", relative(folder, context)),
        };
        SyncRule {
            src: format!("{strip}{glob}").into(),
            dest: dest.into(),
            strip,
        }
    };
    if path.is_file() {
        let name = file_name(path);
        // A rule cannot rename a file.
        let dest = target.strip_suffix(&name).filter(|it| it.ends_with('/'));
        let places = path.parent().zip(dest);
        return Vec::from_iter(places.map(|(folder, dest)| rule(folder, &name, dest)));
    }
    if !rebuilds.iter().any(|rebuild| rebuild.starts_with(path)) {
        return vec![rule(path, "**", target)];
    }
    // No rule can make an exception, so there is one for each folder and each other file ending.
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let entries = BTreeSet::from_iter(entries.map(|entry| entry.path()));
    let mut found = Vec::new();
    for entry in entries.iter().filter(|it| !file_name(it).starts_with('.')) {
        let ending = entry.extension().and_then(|ending| ending.to_str());
        let ending = ending.filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
        let is_rebuilt = rebuilds
            .iter()
            .any(|it| it.extension() == entry.extension());
        if entry.is_dir() {
            let target = format!("{}/{}", target.trim_end_matches('/'), file_name(entry));
            found.extend(rules(entry, &target, context, rebuilds));
        } else if let Some(ending) = ending.filter(|_| !is_rebuilt) {
            let rule = rule(path, &format!("*.{ending}"), target);
            if !found.contains(&rule) {
                found.push(rule);
            }
        }
    }
    found
}
