//! The `images` transformer. It applies all entries in one pass, with the same result as one pass
//! each.

use std::collections::HashMap;

use regex::Regex;

use super::Stage;
use crate::error::Result;
use crate::kustomize::field::Field;
use crate::kustomize::resource::Resource;
use crate::kustomize::session::Session;
use crate::kustomize::specs::{Leaf, Specs, TypeCheck};
use crate::kustomize::{pattern, tree};
use crate::location::Location;
use crate::yaml::{Node, Value};

struct Rule {
    name: String,
    /// Set only if the name has special characters other than `.`.
    regex: Option<Regex>,
    new_name: String,
    new_tag: String,
    tag_suffix: String,
    digest: String,
    at: Location,
}

#[derive(Default)]
struct Rules {
    all: Vec<Rule>,
    by_name: HashMap<Vec<u8>, Vec<usize>>,
    /// For each name length, the positions of the dots, which match any character.
    dots: HashMap<usize, Vec<Vec<usize>>>,
    with_regex: Vec<usize>,
}

pub fn set(stage: &mut Stage, entries: &[Field], specs: &Specs) -> Result<()> {
    let Some(first) = entries.first() else {
        return Ok(());
    };
    let (rules, session) = (Rules::read(entries)?, stage.session);
    stage
        .resources
        .edit_all(stage.cause("images", first.at), |resource| {
            if resource.id.of.kind == "CustomResourceDefinition" {
                return Ok(());
            }
            if !session.is_tracing() {
                return visit_images(resource, specs, session, &mut |image, times| {
                    drop(rules.apply(image, times))
                });
            }
            let mut used = Vec::new();
            visit_images(resource, specs, session, &mut |image, times| {
                used.extend(rules.apply(&mut image.clone(), times))
            })?;
            used.sort_unstable();
            used.dedup();
            for rule in used.into_iter().map(|index| &rules.all[index]) {
                visit_images(resource, specs, session, &mut |image, times| {
                    rule.apply(image, times);
                })?;
                resource.record("images", &rule.at);
            }
            Ok(())
        })
}

/// Visits each image once, with the number of times that kustomize would. kustomize searches every
/// `containers` list and then each spec's path, so it can apply a `tagSuffix` several times.
fn visit_images(
    resource: &mut Resource,
    specs: &Specs,
    session: &Session,
    visit: &mut dyn FnMut(&mut Node, usize),
) -> Result<()> {
    let mut by_specs = HashMap::<*const Node, usize>::new();
    for spec in specs {
        spec.apply(
            resource,
            session,
            Leaf::Nothing,
            &mut |image, type_check| {
                if tree::as_scalar(image).is_none() {
                    return type_check.mismatch(image, "an image's name");
                }
                *by_specs.entry(std::ptr::from_ref(image)).or_default() += 1;
                Ok(())
            },
        )?;
    }
    in_containers(
        &mut resource.node,
        &TypeCheck::new(session, &resource.id, true),
        &mut |image| {
            let times = by_specs.remove(&std::ptr::from_ref(image)).unwrap_or(0);
            visit(image, times + 1);
        },
    )?;
    for spec in specs {
        if by_specs.is_empty() {
            break;
        }
        spec.apply(resource, session, Leaf::Nothing, &mut |image, _| {
            if let Some(times) = by_specs.remove(&std::ptr::from_ref(image)) {
                visit(image, times);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn in_containers(
    node: &mut Node,
    type_check: &TypeCheck,
    visit: &mut dyn FnMut(&mut Node),
) -> Result<()> {
    let map = match &mut node.value {
        Value::Scalar(_) => return Ok(()),
        Value::List(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| in_containers(item, type_check, visit));
        }
        Value::Map(map) => map,
    };
    for entry in &mut map.0 {
        in_containers(&mut entry.value, type_check, visit)?;
        let holds_containers = matches!(&*entry.key.text, "containers" | "initContainers");
        for container in entry
            .value
            .as_list_mut()
            .filter(|_| holds_containers)
            .into_iter()
            .flatten()
        {
            if container.as_map().is_none() && !container.is_null() {
                type_check.mismatch(container, "a container")?;
            }
            match container.get_mut("image") {
                Some(image) if tree::as_scalar(image).is_some() => visit(image),
                Some(image) => type_check.mismatch(image, "an image's name")?,
                None => {}
            }
        }
    }
    Ok(())
}

/// The image itself, and what is left of it without its digest and without its tag.
fn names(image: &str) -> impl Iterator<Item = &str> {
    fn before<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
        let (name, rest) = text.rsplit_once(mark)?;
        rest.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.{}-".contains(c))
            .then_some(name)
    }
    let undigested = before(image, "@sha256:");
    [
        Some(image),
        before(image, ":"),
        undigested,
        undigested.and_then(|rest| before(rest, ":")),
    ]
    .into_iter()
    .flatten()
}

impl Rules {
    fn read(entries: &[Field]) -> Result<Self> {
        let mut rules = Self::default();
        for (index, entry) in entries.iter().enumerate() {
            let rule = Rule::read(*entry)?;
            if rule.regex.is_some() {
                rules.with_regex.push(index);
            } else {
                let dots = rule.name.match_indices('.').map(|(at, _)| at).collect();
                let known = rules.dots.entry(rule.name.len()).or_default();
                if !known.contains(&dots) {
                    known.push(dots);
                }
                rules
                    .by_name
                    .entry(rule.name.clone().into())
                    .or_default()
                    .push(index);
            }
            rules.all.push(rule);
        }
        Ok(rules)
    }

    /// Applies each rule in turn, and returns those that matched.
    fn apply(&self, image: &mut Node, times: usize) -> Vec<usize> {
        let mut used = Vec::new();
        while let Some(index) = self.next_match(
            tree::spelling(image),
            used.last().map_or(0, |last: &usize| last + 1),
        ) {
            self.all[index].apply(image, times);
            used.push(index);
        }
        used
    }

    fn next_match(&self, image: &str, from: usize) -> Option<usize> {
        let mut candidates = self.with_regex.clone();
        for name in names(image) {
            for dots in self.dots.get(&name.len()).into_iter().flatten() {
                let mut masked = name.as_bytes().to_vec();
                dots.iter().for_each(|at| masked[*at] = b'.');
                candidates.extend(self.by_name.get(&masked).into_iter().flatten());
            }
        }
        candidates
            .into_iter()
            .filter(|index| *index >= from && self.all[*index].matches(image))
            .min()
    }
}

impl Rule {
    fn read(entry: Field) -> Result<Self> {
        entry.of(&["name", "newName", "newTag", "tagSuffix", "digest"])?;
        let name = entry.get("name").text()?;
        let regex = (!pattern::is_simple(&name)).then(|| {
            pattern::compile(&format!(
                "^{name}(:[a-zA-Z0-9_.{{}}-]*)?(@sha256:[a-zA-Z0-9_.{{}}-]*)?$"
            ))
        });
        Ok(Self {
            regex: regex
                .transpose()
                .map_err(|error| error.at(entry.get("name").at))?,
            name,
            new_name: entry.get("newName").text()?,
            new_tag: entry.get("newTag").text()?,
            tag_suffix: entry.get("tagSuffix").text()?,
            digest: entry.get("digest").text()?,
            at: entry.at.clone(),
        })
    }

    fn matches(&self, image: &str) -> bool {
        match &self.regex {
            Some(regex) => regex.is_match(image),
            None => names(image).any(|name| pattern::simple_matches(&self.name, name)),
        }
    }

    fn apply(&self, image: &mut Node, times: usize) {
        for _ in 0..times {
            if self.matches(tree::spelling(image)) {
                let text = self.rewrite(tree::spelling(image));
                tree::overwrite(image, tree::untyped(text, &self.at));
            }
        }
    }

    fn rewrite(&self, image: &str) -> String {
        // A colon before the first slash belongs to the registry's port.
        let host = image.find('/').unwrap_or(0);
        let cut = |text: &'_ str, mark| {
            text[host..]
                .find(mark)
                .map_or((text.len(), text.len()), |at| (host + at, host + at + 1))
        };
        let (end, digest_start) = cut(image, '@');
        let (name_end, tag_start) = cut(&image[..end], ':');
        let (tag, digest) = if !self.new_tag.is_empty() || !self.digest.is_empty() {
            (self.new_tag.clone(), &*self.digest)
        } else if !self.tag_suffix.is_empty() {
            (image[tag_start..end].to_owned() + &self.tag_suffix, "")
        } else {
            (image[tag_start..end].to_owned(), &image[digest_start..])
        };
        let mut text = if self.new_name.is_empty() {
            &image[..name_end]
        } else {
            &self.new_name
        }
        .to_owned();
        for (mark, part) in [(':', &*tag), ('@', digest)] {
            if !part.is_empty() {
                text.push(mark);
                text += part;
            }
        }
        text
    }
}
