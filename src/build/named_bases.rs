//! Finds the artifacts that start from another artifact's image by its name, without `requires`.
//!
//! Built side by side, such an artifact would start from whichever image had the name last.

use super::artifact::Artifact;
use super::builders::Job;
use super::store::{Lookups, Stores};
use super::{Builder, Options};
use crate::image::Reference;

impl Builder {
    pub(super) fn find_named_bases(&mut self) {
        if self.artifacts.len() < 2 {
            return;
        }
        let lookups = Lookups::new(&[]);
        let stores = Stores::new(&self.engine, &self.cache, &lookups);
        let names = built_names(&self.artifacts, &self.options);
        for index in 0..self.artifacts.len() {
            let images =
                Job::untagged(&self.artifacts[index], &self.options, &stores).named_images();
            let images = images.iter().filter_map(|it| Reference::parse(it).ok());
            for image in images.filter(|image| image.digest.is_none()) {
                let is_named = |name: &Option<String>| name.as_deref() == Some(short_name(&image));
                if let Some(base) = names.iter().position(is_named)
                    && !self.artifacts[index].built_from().any(|it| it == base)
                    && !leads_to(&self.artifacts, base, index)
                {
                    self.artifacts[index].named_bases.push(base);
                }
            }
        }
    }
}

fn built_names(artifacts: &[Artifact], options: &Options) -> Vec<Option<String>> {
    let name = |artifact: &Artifact| {
        let image = options.repo.apply(&artifact.reference).ok()?;
        Some(short_name(&image).to_owned())
    };
    artifacts.iter().map(name).collect()
}

/// The engine takes `app` and `docker.io/library/app` for one name.
fn short_name(image: &Reference) -> &str {
    let name = image.name.strip_prefix("docker.io/").unwrap_or(&image.name);
    name.strip_prefix("library/").unwrap_or(name)
}

/// Whether `from` is `to` or is built from it, so that `to` must not wait for it.
fn leads_to(artifacts: &[Artifact], from: usize, to: usize) -> bool {
    let mut seen = vec![false; artifacts.len()];
    let mut pending = vec![from];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut seen[index], true) {
            pending.extend(artifacts[index].built_from());
        }
    }
    seen[to]
}
