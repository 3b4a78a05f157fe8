//! Picks one set of candidates that belong together, and gives a reason for each of the others.
//!
//! The candidate that suits a dev loop best comes first. The rest follow in the same order, each
//! unless it repeats what is chosen or has nothing to do with it. Nothing here does I/O.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

use super::candidate::{Candidate, Form, State};
use super::names::{self, Purpose};
use super::{images, paths};
use crate::manifest::{Object, ObjectId};
use crate::plan;

/// Why something is not deployed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Copy,
    Included,
    OtherEnvironment,
    PartOfCopy,
    Broken,
    Untried,
    NeedsCrd,
    AddOn,
    Unrelated,
    Unlisted,
    Template,
    Sample,
    Compose,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Copy => "another form of the same objects",
            Self::Included => "a base or a subchart",
            Self::OtherEnvironment => "for another environment, or a release",
            Self::PartOfCopy => "part of a set that was passed over",
            Self::Broken => "does not render",
            Self::Untried => "needs a download or a missing program to render",
            Self::NeedsCrd => "needs a CRD that the project lacks",
            Self::AddOn => "an add-on",
            Self::Unrelated => "not used by what is deployed",
            Self::Unlisted => "not listed by the kustomization beside it",
            Self::Template => "a template with placeholders",
            Self::Sample => "tests, examples or documents",
            Self::Compose => "there are manifests already",
        }
    }
}

#[derive(Default)]
pub struct Choice {
    /// Each with the reason for it. The first decided on the others.
    pub chosen: Vec<(Candidate, String)>,
    /// The best come first.
    pub passed_over: Vec<(Candidate, Reason)>,
}

/// `is_named` gives those that the user asked for, and `is_built` the images with a Dockerfile.
pub fn choose(
    candidates: Vec<Candidate>,
    is_named: &dyn Fn(&Candidate) -> bool,
    is_built: &dyn Fn(&str) -> bool,
) -> Choice {
    let ranked = ranked(candidates, is_named, is_built);
    let mut chooser = Chooser {
        chosen: Vec::new(),
        repeats: vec![None; ranked.len()],
        ranked: &ranked,
    };
    for (index, entry) in ranked.iter().enumerate() {
        if entry.is_named && chooser.repeats[index].is_none() {
            chooser.take(index, "you named it".into());
        }
    }
    let mut reasons = vec![Reason::Unrelated; ranked.len()];
    // What is taken may need what was passed over before it.
    let mut count = None;
    while count.replace(chooser.chosen.len()) != Some(chooser.chosen.len()) {
        let mut needs = chooser.needs();
        for (index, reason) in reasons.iter_mut().enumerate() {
            if chooser.chosen.iter().any(|(chosen, _)| *chosen == index) {
                continue;
            }
            match chooser.judge(index, &needs) {
                Ok(why) => {
                    chooser.take(index, why);
                    needs = chooser.needs();
                }
                Err(why_not) => *reason = why_not,
            }
        }
    }
    let chosen = chooser.chosen;
    let mut left: Vec<_> = ranked.into_iter().map(|it| Some(it.candidate)).collect();
    let take = |(index, why): (usize, String)| Some((left[index].take()?, why));
    Choice {
        chosen: chosen.into_iter().filter_map(take).collect(),
        passed_over: (left.into_iter().zip(reasons))
            .filter_map(|(candidate, reason)| Some((candidate?, reason)))
            .collect(),
    }
}

struct Entry {
    candidate: Candidate,
    is_named: bool,
    /// Its images that a Dockerfile here builds, without their registries.
    built: BTreeSet<String>,
    /// Another candidate includes it, and is the better one to deploy.
    gives_way: bool,
}

fn ranked(
    candidates: Vec<Candidate>,
    is_named: &dyn Fn(&Candidate) -> bool,
    is_built: &dyn Fn(&str) -> bool,
) -> Vec<Entry> {
    let includers = |base: &Candidate| {
        let working = candidates.iter().filter(|it| !it.is_broken());
        Vec::from_iter(working.filter(|it| it.includes.contains(&base.path)))
    };
    let roles = candidates.iter().map(|it| (it, includers(it)));
    let roles = roles.map(|(it, above)| (!above.is_empty(), gives_way(it, &above)));
    let roles: Vec<_> = roles.collect();
    let entries = candidates.into_iter().zip(roles).map(|(candidate, role)| {
        let images = candidate.replaceable_images().into_iter();
        let entry = Entry {
            built: images
                .filter(|it| is_built(it))
                .map(|it| paths::last(it).into())
                .collect(),
            is_named: is_named(&candidate),
            gives_way: role.1,
            candidate,
        };
        (entry, role.0)
    });
    let mut entries: Vec<_> = entries.collect();

    // A debugging pod in `dev/` must not beat the set that has every service.
    let family = |it: &Candidate| (discriminant(&it.form), it.purpose);
    let mut built_by_family: HashMap<_, BTreeSet<String>> = HashMap::new();
    for (entry, _) in &entries {
        let images = built_by_family.entry(family(&entry.candidate)).or_default();
        images.extend(entry.built.iter().cloned());
    }
    let most = built_by_family
        .values()
        .map(BTreeSet::len)
        .max()
        .unwrap_or(0);
    entries.sort_by_cached_key(|(entry, is_base)| {
        let it = &entry.candidate;
        let covers_little = built_by_family[&family(it)].len() * 2 <= most;
        let substance = (
            entry.built.is_empty(),
            covers_little && !entry.built.is_empty(),
            it.workloads.is_empty(),
            it.is_add_on(!entry.built.is_empty()),
        );
        let completeness = (
            Reverse(built_by_family[&family(it)].len()),
            Reverse(entry.built.len()),
            unmet_needs(&[it]).len(),
            !is_base,
            Reverse(it.workloads.len()),
        );
        let form = match it.form {
            Form::Kustomization { .. } => 0,
            Form::Manifests(_) if it.path == it.folder => 1,
            Form::Chart { .. } => 2,
            Form::Manifests(_) => 3,
        };
        let is_untried = matches!(it.state, State::Untried(_));
        let suitability = (it.is_broken(), it.purpose, completeness, is_untried, form);
        (
            entry.gives_way,
            substance,
            suitability,
            it.path.len(),
            it.path.clone(),
        )
    });
    entries.into_iter().map(|(entry, _)| entry).collect()
}

/// A base is deployed by itself only if what includes it is for production, or several variants.
fn gives_way(base: &Candidate, includers: &[&Candidate]) -> bool {
    if base.purpose < Purpose::Unnamed {
        return includers.iter().any(|it| it.purpose < base.purpose);
    }
    let suitable = includers.iter().filter(|it| it.purpose <= Purpose::Unnamed);
    let adds_much = |it: &&Candidate| {
        it.purpose < Purpose::Unnamed || it.workloads.len() >= 2 * base.workloads.len()
    };
    suitable.clone().count() == 1 || suitable.copied().any(|it| adds_much(&it))
}

struct Chooser<'a> {
    ranked: &'a [Entry],
    /// Indexes into `ranked`, each with the reason for it.
    chosen: Vec<(usize, String)>,
    /// For each entry, how it repeats what is chosen.
    repeats: Vec<Option<Reason>>,
}

impl<'a> Chooser<'a> {
    fn take(&mut self, index: usize, why: String) {
        let taken = &self.ranked[index].candidate;
        for (other, entry) in self.ranked.iter().enumerate() {
            let it = &entry.candidate;
            if taken.includes.contains(&it.path) {
                self.repeats[other] = Some(Reason::Included);
            } else if self.repeats[other].is_none()
                && other != index
                && (it.includes.contains(&taken.path) || it.repeats(taken))
            {
                self.repeats[other] = Some(Reason::Copy);
            }
        }
        self.chosen.push((index, why));
    }

    fn chosen(&self) -> impl Iterator<Item = &'a Candidate> {
        (self.chosen.iter()).map(|(index, _)| &self.ranked[*index].candidate)
    }

    fn needs(&self) -> Vec<ObjectId> {
        unmet_needs(&Vec::from_iter(self.chosen()))
    }

    fn judge(&self, index: usize, needs: &[ObjectId]) -> Result<String, Reason> {
        let entry = &self.ranked[index];
        let it = &entry.candidate;
        let is_built_here = !entry.built.is_empty();
        let Some(first) = self.chosen().next() else {
            return Ok(why_first(entry, self.ranked.len()).into());
        };
        if let Some(reason) = self.repeats[index] {
            return Err(reason);
        }
        if it.is_broken() && !is_built_here {
            return Err(Reason::Broken);
        }
        // It could be a copy, for all that its files show.
        if matches!(it.state, State::Untried(_)) && !is_built_here {
            return Err(Reason::Untried);
        }
        if names::sample(&it.folder).is_some_and(|own| Some(own) != names::sample(&first.folder)) {
            return Err(Reason::Sample);
        }
        let is_for_elsewhere = it.purpose > first.purpose.max(Purpose::Unnamed)
            || it.purpose != first.purpose
                && first.purpose > Purpose::Unnamed
                && it.purpose != Purpose::Unnamed;
        if is_for_elsewhere {
            return Err(Reason::OtherEnvironment);
        }
        if let Some(need) = needs.iter().find(|need| provides(it, need)) {
            return Ok(format!("the others need its {}", need.kind));
        }
        if entry.gives_way {
            return Err(Reason::Included);
        }
        if self.is_nearer_to_a_copy(it) {
            return Err(Reason::PartOfCopy);
        }
        if it.is_add_on(is_built_here) || self.chosen().any(|chosen| is_variant(it, chosen)) {
            return Err(Reason::AddOn);
        }
        if is_built_here {
            return Ok(why_first(entry, 0).into());
        }
        let is_undefined =
            |need: &ObjectId| need.is_crd() && !self.chosen().any(|chosen| provides(chosen, need));
        if unmet_needs(&[it]).iter().any(is_undefined) {
            return Err(Reason::NeedsCrd);
        }
        if let Some(service) = self.called_service(it) {
            return Ok(format!("the others call its {service}"));
        }
        // Loose files beside a chart or an overlay are there to be applied by hand.
        let is_loose = it.is_plain() && !self.chosen().any(Candidate::is_plain);
        let is_in_place = paths::parts(&it.folder).any(names::is_for_deployment)
            || it.folder == "."
            || self.chosen().any(|chosen| chosen.folder == it.folder);
        match is_in_place && !is_loose {
            true => Ok("it adds to the others".into()),
            false => Err(Reason::Unrelated),
        }
    }

    /// As `deploy/v1/common` is, when `deploy/v1/web` has lost to `deploy/v2/web`.
    fn is_nearer_to_a_copy(&self, it: &Candidate) -> bool {
        let nearness = |other: &Candidate| {
            let depth = paths::shared_depth(&it.folder, &other.folder);
            (depth, it.folder == other.folder)
        };
        let copies = self.ranked.iter().zip(&self.repeats);
        let copies = copies.filter(|(_, reason)| **reason == Some(Reason::Copy));
        let copies = copies.filter(|(entry, _)| !entry.candidate.workloads.is_empty());
        copies.map(|(entry, _)| nearness(&entry.candidate)).max()
            > self.chosen().map(nearness).max()
    }

    /// One of its Services whose name is in a setting of what is chosen.
    fn called_service<'c>(&self, it: &'c Candidate) -> Option<&'c ObjectId> {
        let ids = it.objects.iter().map(|object| &object.id);
        let services: Vec<_> = ids.filter(|id| id.is("", "Service")).collect();
        let mut called = None;
        let objects = self.chosen().flat_map(|chosen| &chosen.objects);
        for object in objects.filter(|_| !services.is_empty()) {
            images::visit(&object.body, "", &mut |path, text| {
                let is_setting = path.ends_with(".env.value")
                    || path.starts_with(".data.")
                    || path.starts_with(".stringData.");
                let hosts = text.split(|c: char| !c.is_alphanumeric() && c != '-');
                for host in hosts.filter(|_| is_setting) {
                    called = called.or(services.iter().copied().find(|id| id.name == host));
                }
            });
        }
        called
    }
}

fn why_first(entry: &Entry, of_how_many: usize) -> &'static str {
    match entry.candidate.purpose {
        _ if of_how_many == 1 => "there is no other",
        Purpose::Development => "it is for development",
        Purpose::Default => "it is the default",
        _ if entry.built.is_empty() => "it is the most complete",
        _ => "it runs what is built here",
    }
}

/// Such as `manifests-policy` beside `manifests`.
fn is_variant(it: &Candidate, chosen: &Candidate) -> bool {
    let rest = it.folder.strip_prefix(&chosen.folder);
    names::is_for_deployment(paths::last(&chosen.folder))
        && rest.is_some_and(|rest| rest.starts_with(['-', '_']))
}

/// The Namespaces, settings, accounts and CRDs that the set uses and does not declare. A CRD is
/// named `Kind.group`.
fn unmet_needs(set: &[&Candidate]) -> Vec<ObjectId> {
    let needs_of = |object: &Object| {
        let id = &object.id;
        let named = plan::references(id, &object.body).into_iter();
        let named = named.filter(|it| !it.is_optional).map(|it| it.id);
        let namespace = ObjectId::new("", "Namespace", "", &id.namespace);
        let is_given = id.namespace.is_empty() || plan::is_built_in_namespace(&namespace);
        let kind = format!("{}.{}", id.kind, id.group);
        let crd = ObjectId::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "",
            &kind,
        );
        named
            .filter(|it| !(it.kind == "ServiceAccount" && it.name == "default"))
            .chain((!is_given).then_some(namespace))
            .chain((!id.is_built_in()).then_some(crd))
    };
    let objects = set.iter().flat_map(|it| &it.objects);
    let needs: BTreeSet<_> = objects.flat_map(needs_of).collect();
    let is_unmet = |need: &ObjectId| !set.iter().any(|it| provides(it, need));
    needs.into_iter().filter(is_unmet).collect()
}

fn provides(candidate: &Candidate, need: &ObjectId) -> bool {
    if !need.is_crd() {
        return candidate.has(need);
    }
    let (kind, group) = need.name.split_once('.').unwrap_or_default();
    let crds = candidate.objects.iter().filter(|it| it.id.is_crd());
    crds.map(|crd| &crd.body["spec"])
        .any(|spec| spec["group"] == group && spec["names"]["kind"] == kind)
}
