//! A config's text in a newer schema, with its comments.

use super::document::Document;
use super::version::Version;
use super::write::{self, Comments};
use super::{defaults, tree, upgrade};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{self, Dialect, Node, Value};

/// The new text, and warnings about dropped fields. No module is taken back to an older schema.
///
/// A module in which nothing moves keeps its text but for `apiVersion`. Another is written anew.
pub fn fix(text: &str, file: &Location, target: Version) -> Result<(String, Vec<Error>)> {
    // YAML also ends a line at a lone carriage return.
    let text = &text
        .split("\r\n")
        .map(|part| part.replace('\r', "\n"))
        .collect::<Vec<_>>()
        .join("\r\n");
    let documents = Document::parse_all(text, file)?;
    let lone = documents.len() == 1 && documents[0].written.requires.is_empty();
    let olds = yaml::parse(text, file, Dialect::Kustomize)?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let (mut fixed, mut done, mut warnings, mut news) = (String::new(), 0, Vec::new(), Vec::new());
    for (old, document) in olds.iter().zip(&documents) {
        let mut new = old.clone();
        if document.version < target {
            warnings.extend(upgrade::upgrade(&mut new, document.version, target)?);
            if target == Version::native() {
                keep_meaning(&mut new, document, lone)?;
            }
            let (start, end) = extent(&lines, old);
            fixed.extend(lines.get(done..start).unwrap_or_default().iter().copied());
            let own = lines.get(start..end).unwrap_or_default().concat();
            let is_same = new == *old;
            if let Some(name) = new.get_mut("apiVersion") {
                *name = Node::string(target.to_string(), &name.at);
            }
            fixed += &match renamed(&own, document.version, target).filter(|_| is_same) {
                Some(text) => text,
                None => {
                    // Aliases are written out, so the keys that only held their anchors go.
                    new.as_map_mut()
                        .into_iter()
                        .for_each(|map| map.0.retain(|entry| !entry.key.text.starts_with('.')));
                    rewritten(&new, &own, start)
                }
            };
            done = end;
        }
        news.push(new);
    }
    fixed.extend(lines.iter().skip(done).copied());
    let data = |trees: &[Node]| {
        trees
            .iter()
            .map(|tree| tree.to_json(Dialect::Kustomize).ok())
            .collect::<Vec<_>>()
    };
    if !yaml::parse(&fixed, file, Dialect::Kustomize)
        .is_ok_and(|reread| data(&reread) == data(&news))
    {
        return Err(Error::new("devloop cannot rewrite this file faithfully")
            .at(file)
            .hint("it loads as it is; `devloop diagnose --yaml-only` prints it upgraded"));
    }
    Ok((fixed, warnings))
}

/// The lines between the `---` above a document and the one below, as indexes.
pub(super) fn extent(lines: &[&str], document: &Node) -> (usize, usize) {
    let is_marker = |line: &&str| {
        let rest = line.strip_prefix("---").or(line.strip_prefix("..."));
        rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
    };
    let first = (document.at.line as usize).min(lines.len());
    let start = lines[..first]
        .iter()
        .rposition(is_marker)
        .map_or(0, |index| index + 1);
    let end = lines[first..]
        .iter()
        .position(is_marker)
        .map_or(lines.len(), |index| first + index);
    (start, end)
}

fn renamed(text: &str, old: Version, new: Version) -> Option<String> {
    let field = regex::Regex::new(&format!(
        r#"(?m)^([ {{]*["']?apiVersion["']?\s*:\s*["']?){old}\b"#
    ))
    .ok()?;
    field
        .is_match(text)
        .then(|| field.replace(text, format!("${{1}}{new}")).into_owned())
}

pub(super) fn rewritten(new: &Node, old_text: &str, lines_above: usize) -> String {
    let first_line = u32::try_from(lines_above + 1).unwrap_or(u32::MAX);
    let text = write::to_text(new, Comments::of(old_text, first_line));
    if old_text.contains("\r\n") {
        text.replace('\n', "\r\n")
    } else {
        text
    }
}

/// `devloop/v1` reads two things differently, and must not deploy what was never deployed.
fn keep_meaning(module: &mut Node, document: &Document, lone: bool) -> Result<()> {
    let applies = |native| {
        let mut config = document.written.clone();
        defaults::imply_pipeline(&mut config, lone, native);
        config.deploy.kubectl.is_some()
    };
    let chosen_by_profile = document
        .written
        .profiles
        .iter()
        .any(|profile| profile.deploy.kubectl.is_some());
    if applies(true) && !applies(false) && !chosen_by_profile {
        return Err(Error::new(format!(
            "Skaffold has no deployer for these manifests, but {} would deploy them",
            Version::native()
        ))
        .at(&module.get("manifests").unwrap_or(module).at)
        .hint("add `deploy.kubectl: {}` if they should be deployed, or else remove them"));
    }
    for globs in ["manifests.rawYaml", "profiles.*.manifests.rawYaml"] {
        tree::select(module, &tree::steps(globs))
            .into_iter()
            .for_each(single_stars);
    }
    for patch in tree::select(module, &["profiles", "*", "patches", "*"]) {
        let globs: &[&str] = match patch.get("path").and_then(Node::as_str) {
            Some("/manifests") => &["value", "rawYaml"],
            Some(path) if path.starts_with("/manifests/rawYaml") => &["value"],
            _ => continue,
        };
        tree::select(patch, globs)
            .into_iter()
            .for_each(single_stars);
    }
    Ok(())
}

/// Rewrites `**` as `*`, which is what it means to Skaffold.
fn single_stars(globs: &mut Node) {
    match &mut globs.value {
        Value::List(items) => items.iter_mut().for_each(single_stars),
        Value::Scalar(glob) => {
            while glob.text.contains("**") {
                glob.text = glob.text.replace("**", "*");
            }
        }
        Value::Map(_) => {}
    }
}
