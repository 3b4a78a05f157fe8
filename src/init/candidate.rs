//! One thing that could be deployed, and how it relates to another.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::names::{self, Purpose};
use super::{images, paths};
use crate::error::Error;
use crate::image::Reference;
use crate::location::Location;
use crate::manifest::{Object, ObjectId};
use crate::transform::Selector;

/// A chart, a kustomization, or the manifests of one folder.
#[derive(Clone)]
pub struct Candidate {
    pub form: Form,
    /// Its folder, or its only file.
    pub path: String,
    pub folder: String,
    pub purpose: Purpose,
    pub state: State,
    pub objects: Vec<Object>,
    pub workloads: Vec<Workload>,
    /// The bases, subcharts and files that it is made from, at any depth.
    pub includes: BTreeSet<String>,
}

#[derive(Clone)]
pub enum Form {
    Kustomization {
        /// What it needs of `kustomize build`'s flags.
        build_args: Vec<String>,
    },
    /// The entries for `rawYaml`.
    Manifests(Vec<String>),
    Chart {
        name: String,
        values_file: Option<String>,
    },
}

/// Unless it is rendered, its objects and images are only what its files show.
#[derive(Clone)]
pub enum State {
    Rendered,
    /// Rendering needs a download or a program that is missing.
    Untried(Error),
    Broken(Error),
}

/// An object that runs images.
#[derive(Clone)]
pub struct Workload {
    name: String,
    namespace: String,
    at: Location,
    /// Never empty. The main container's comes first.
    images: Vec<Reference>,
}

impl Candidate {
    pub fn new(form: Form, path: &str, objects: Vec<Object>) -> Self {
        let selector = Selector::default();
        let workload = |object: &Object| Workload {
            name: object.id.name.clone(),
            namespace: object.id.namespace.clone(),
            at: object.at.clone(),
            images: images::used_by(object, &selector),
        };
        let workloads = objects.iter().map(workload);
        let workloads: Vec<_> = workloads.filter(|it| !it.images.is_empty()).collect();
        // The folder of a service called `release-notes` says nothing about a purpose.
        let is_a_service = |part: &&str| {
            let name = part.split('.').next().unwrap_or_default();
            workloads.iter().any(|it| it.program() == name)
        };
        let parts = paths::parts(path).filter(|part| !is_a_service(part));
        let is_file = std::path::Path::new(path).is_file();
        Self {
            form,
            path: path.to_owned(),
            folder: if is_file { paths::parent(path) } else { path }.to_owned(),
            purpose: parts
                .filter_map(Purpose::of)
                .max()
                .unwrap_or(Purpose::Unnamed),
            state: State::Rendered,
            objects,
            workloads,
            includes: BTreeSet::new(),
        }
    }

    /// Adds images for which no object is known.
    pub fn add_images(&mut self, images: impl IntoIterator<Item = Reference>) {
        for image in images {
            if self.images().all(|known| known.name != image.name) {
                self.workloads.push(Workload {
                    name: paths::last(&image.name).to_owned(),
                    namespace: String::new(),
                    at: Location::default(),
                    images: vec![image],
                });
            }
        }
    }

    pub fn images(&self) -> impl Iterator<Item = &Reference> {
        self.workloads.iter().flat_map(|it| &it.images)
    }

    /// The names of the images that a build can replace, which one with a digest is not.
    pub fn replaceable_images(&self) -> BTreeSet<&str> {
        let unpinned = self.images().filter(|image| image.digest.is_none());
        unpinned.map(|image| &*image.name).collect()
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.state, State::Broken(_))
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.form, Form::Manifests(_))
    }

    pub fn is_kustomization(&self) -> bool {
        matches!(self.form, Form::Kustomization { .. })
    }

    /// Whether the two are forms of one thing, of which only one should be deployed.
    pub fn repeats(&self, other: &Self) -> bool {
        if let (Form::Chart { name: a, .. }, Form::Chart { name: b, .. }) =
            (&self.form, &other.form)
            && a == b
        {
            return true;
        }
        if self.workloads.is_empty() || other.workloads.is_empty() {
            let mut own = self.objects.iter().filter(|it| !it.id.is_namespace());
            return own.any(|it| other.has(&it.id));
        }
        // In `k8s/web` and `k8s/worker`, one image runs as two services.
        let are_parallel = discriminant(&self.form) == discriminant(&other.form)
            && (paths::shared_depth(&self.path, &other.path) > 0
                || paths::parent(&self.path) == paths::parent(&other.path) && self.is_plain()
                || paths::last(&self.path) == paths::last(&other.path));
        let mut sets = [&self.workloads, &other.workloads];
        sets.sort_by_key(|set| set.len());
        let is_repeated = |a: &&Workload| sets[1].iter().any(|b| a.is_same(b, are_parallel));
        let repeated: Vec<_> = sets[0].iter().filter(is_repeated).collect();
        // Two services may each bring a Redis, and be no copies of one another.
        let is_own = |it: &Workload| !images::is_well_known(it.program());
        repeated.iter().any(|it| is_own(it)) || !repeated.is_empty() && !sets[0].iter().any(is_own)
    }

    /// Whether it declares the object. One that names no namespace may land in any.
    pub fn has(&self, id: &ObjectId) -> bool {
        self.objects.iter().map(|it| &it.id).any(|own| {
            (&own.name, &own.kind, &own.group) == (&id.name, &id.kind, &id.group)
                && may_share_namespace(&own.namespace, &id.namespace)
        })
    }

    /// Whether it is monitoring, a mesh or the like. A name that the project builds must say just that.
    pub fn is_add_on(&self, is_built_here: bool) -> bool {
        paths::parts(&self.path).map(names::words).any(|words| {
            words.iter().any(|word| names::is_add_on(word)) && (words.len() == 1 || !is_built_here)
        })
    }
}

impl Workload {
    /// The last part of its main image's name.
    fn program(&self) -> &str {
        paths::last(&self.images[0].name)
    }

    fn is_same(&self, other: &Self, are_parallel: bool) -> bool {
        let is_same_program = self.program() == other.program();
        if self.name == other.name {
            return is_same_program || may_share_namespace(&self.namespace, &other.namespace);
        }
        let has_same_source = self.at.is_known() && self.at == other.at;
        is_same_program
            && (has_same_source || !are_parallel && !images::is_well_known(self.program()))
    }
}

fn may_share_namespace(a: &str, b: &str) -> bool {
    a == b || a.is_empty() || b.is_empty()
}
