//! What `init` tells of its choices, and the preview of its files.

use std::collections::{BTreeMap, BTreeSet};

use super::manifests::Deployed;
use crate::config::model::Artifact;
use crate::init::{self, Candidate, Changes, Form, Reason, State};
use crate::text::printable;

/// How many names a long list shows, and how much room they may take.
const FEW: usize = 3;
const WIDTH: usize = 80;

/// `a, b, c and 4 more`.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names);
    let fits = |count: &usize| names[..*count].iter().map(|it| it.len()).sum::<usize>() <= WIDTH;
    let most = if names.len() > FEW + 1 {
        FEW
    } else {
        names.len()
    };
    let count = (1..=most).rev().find(fits).unwrap_or(most.min(1));
    match names.len() - count {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..count].join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `generated` is the folder of new manifests, with what they are made from.
pub fn choices(
    deployed: &Deployed,
    generated: &[(String, String)],
    artifacts: &[Artifact],
    unused_dockerfiles: &[String],
) -> Vec<String> {
    let chosen = deployed.chosen.iter();
    let chosen = chosen.map(|(it, why)| (it.path.clone(), format!("{}; {why}", described(it))));
    let new = generated.iter().cloned();
    let new = new.map(|(folder, source)| (folder, format!("new manifests, from {source}")));
    let mut lines = table("Deploy", chosen.chain(new).collect());
    let built = artifacts
        .iter()
        .map(|it| (it.image.to_string(), source(it)));
    lines.extend(table("Build", built.collect()));

    let mut by_reason: BTreeMap<Reason, BTreeSet<&str>> = BTreeMap::new();
    for (path, reason) in &deployed.passed_over {
        by_reason.entry(*reason).or_default().insert(path);
    }
    let mut passed = Vec::from_iter(
        by_reason
            .into_iter()
            .map(|(it, paths)| (it.text(), listed(paths))),
    );
    let mut flags = Vec::new();
    if !passed.is_empty() {
        flags.push("--from PATH");
    }
    if deployed.candidates().any(Candidate::is_kustomization) && !passed.is_empty() {
        flags.push("--default-kustomization DIR");
    }
    if deployed
        .passed_over
        .iter()
        .any(|(_, reason)| *reason == Reason::Compose)
    {
        flags.push("--compose-file FILE");
    }
    if !unused_dockerfiles.is_empty() {
        let files = listed(unused_dockerfiles.iter().map(String::as_str));
        passed.push(("builds no image that is deployed", files));
        flags.push("-a DOCKERFILE=IMAGE");
    }
    if !passed.is_empty() {
        lines.push("Passed over".into());
        lines.extend(
            passed
                .iter()
                .map(|(reason, paths)| format!("  {paths}: {reason}")),
        );
        lines.push(format!("To choose otherwise: {}", flags.join(", or ")));
    }
    lines
}

fn table(title: &str, rows: Vec<(String, String)>) -> Vec<String> {
    let Some(width) = rows.iter().map(|(name, _)| name.chars().count()).max() else {
        return Vec::new();
    };
    let rows = rows
        .iter()
        .map(|(name, about)| format!("  {name:width$}  {about}"));
    [title.to_owned()].into_iter().chain(rows).collect()
}

fn described(candidate: &Candidate) -> String {
    let form = match &candidate.form {
        Form::Kustomization { .. } => "kustomization".to_owned(),
        Form::Manifests(_) => "manifests".to_owned(),
        Form::Chart { values_file, .. } => match values_file {
            Some(file) => format!("chart with {}", init::paths::last(file)),
            None => "chart".to_owned(),
        },
    };
    match candidate.state {
        State::Rendered => format!("{form}, {}", counted(candidate.objects.len(), "object")),
        _ => form,
    }
}

fn source(artifact: &Artifact) -> String {
    let context = init::paths::tidy(&artifact.context);
    let Some(mut text) = init::dockerfile_of(artifact) else {
        return context;
    };
    if init::paths::parent(&text) != context {
        text += &format!(", with the context {context}");
    }
    if let Some(stage) = artifact.docker.as_ref().and_then(|it| it.target.as_ref()) {
        text += &format!(", stage {stage}");
    }
    text
}

/// Each file under a comment with its name. A file with secrets is only named.
pub fn preview(changes: &Changes) -> String {
    let shown = changes.files().iter().map(|file| {
        let text = match file.is_secret {
            true => "# It holds secret values, so it is not shown.\n",
            false => &file.text,
        };
        format!("# ==> {} <==\n{text}", file.path)
    });
    printable(&Vec::from_iter(shown).join("\n"))
}
