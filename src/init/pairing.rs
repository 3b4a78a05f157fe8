//! Which Dockerfile builds which image.

use std::collections::{BTreeMap, BTreeSet};

use super::dockerfile::{Dockerfile, Variant};
use super::names::{self, is_in};
use super::{images, paths};
use crate::config::model::Artifact;
use crate::error::Error;
use crate::image::Reference;

/// Words that a folder has and its image lacks, or the other way round.
const NOISE: &str = "service svc srv server app image";
const USUAL_STAGES: &str = "base build builder deps dev development final prod production release \
    runner runtime test app";

/// How well a Dockerfile's name fits an image's, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// One of its stages has the name.
    Stage,
    Loose,
    /// As `cart` fits `shop-cart`, by this many letters.
    Ending(usize),
    Exact,
}

pub struct Dockerfiles {
    files: Vec<Dockerfile>,
    /// Why each of the other files that are named like Dockerfiles is not among them.
    pub unreadable: Vec<Error>,
    project: Vec<String>,
    /// What a Compose file builds, for the images that no name fits.
    pub from_compose: Vec<Artifact>,
}

#[derive(Default)]
pub struct Pairing {
    pub artifacts: Vec<Artifact>,
    /// Those left over, one for each program.
    pub dockerfiles: Vec<Dockerfile>,
    /// Those left over, without the well-known ones.
    pub images: Vec<Reference>,
}

impl Dockerfiles {
    pub fn read(paths: &[String], project: &str) -> Self {
        let (mut files, mut unreadable) = (Vec::new(), Vec::new());
        for path in paths {
            match Dockerfile::read(path, project) {
                Ok(file) => files.push(file),
                Err(error) => unreadable.push(error.note(format!("so {path} is passed over"))),
            }
        }
        Self {
            files,
            unreadable,
            project: names::words(project),
            from_compose: Vec::new(),
        }
    }

    /// The Dockerfiles of tests and examples count only where there are no others.
    pub fn or_samples(self, paths: &[String], project: &str) -> Self {
        match self.is_empty() {
            true => Self::read(paths, project),
            false => self,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_one_for(&self, image: &str) -> bool {
        self.best_for(image).is_some() || self.in_compose(image).is_some()
    }

    /// Pairs by name. The one Dockerfile that is then left builds the one image that is left.
    pub fn pair<'a>(&self, used: impl Iterator<Item = &'a Reference>) -> Pairing {
        let used = used.filter(|image| image.digest.is_none());
        let used: BTreeMap<_, _> = used.map(|image| (&*image.name, image)).collect();
        let fits = used
            .keys()
            .filter_map(|name| Some((*name, self.best_for(name)?)));
        let fits: BTreeMap<_, _> = fits.collect();
        // With `api` and `oauth-api` in use, the folder `api` builds only the first.
        let claim = |name: &str, fit| {
            (
                fit,
                names::words(name).concat().contains(&self.project.concat()),
            )
        };
        let is_outdone = |name: &str, file: &Dockerfile, fit: Fit| {
            let mut rivals = fits
                .iter()
                .filter(|(_, (other, _))| other.path == file.path);
            rivals
                .any(|(other, (_, its))| fit != Fit::Stage && claim(other, *its) > claim(name, fit))
        };
        let mut pairing = Pairing::default();
        for (name, image) in &used {
            let found = fits
                .get(name)
                .filter(|(file, fit)| !is_outdone(name, file, *fit));
            let by_name = found.map(|(file, fit)| {
                let mut artifact = file.artifact(name);
                if *fit == Fit::Stage {
                    artifact.docker.get_or_insert_default().target = stage_for(file, name).cloned();
                }
                artifact
            });
            match by_name.or_else(|| self.in_compose(name)) {
                Some(artifact) => pairing.artifacts.push(artifact),
                None if images::is_well_known(name) => {}
                None => pairing.images.push((*image).clone()),
            }
        }
        pairing.dockerfiles = self.unused(&pairing.artifacts);
        let at_top = pairing.dockerfiles.iter().position(is_main);
        let only = at_top.or((pairing.dockerfiles.len() == 1).then_some(0));
        if let (Some(index), [image]) = (only, &pairing.images[..])
            && (pairing.artifacts.is_empty() || !images::is_published(image))
        {
            let file = pairing.dockerfiles.remove(index);
            pairing.artifacts.push(file.artifact(&image.name));
            pairing.images.clear();
        }
        pairing
    }

    /// The best Dockerfile of each program that none of `artifacts` builds.
    pub fn unused(&self, artifacts: &[Artifact]) -> Vec<Dockerfile> {
        let used: Vec<_> = artifacts.iter().filter_map(|it| self.of(it)).collect();
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|file| file.preference());
        let mut unused: Vec<Dockerfile> = Vec::new();
        for file in files {
            let mut known = used.iter().copied().chain(&unused);
            let is_needless =
                file.variant == Variant::Tool && !(used.is_empty() && unused.is_empty());
            if !is_needless && !known.any(|other| other.builds_same_as(file)) {
                unused.push(file.clone());
            }
        }
        unused.sort_by(|a, b| a.path.cmp(&b.path));
        unused
    }

    /// A warning if the artifact would not build as it is.
    pub fn obstacle(&self, artifact: &Artifact) -> Option<Error> {
        let has_settings = |it: &crate::config::model::DockerBuild| {
            !it.build_args.is_empty() || it.target.is_some()
        };
        let file = self
            .of(artifact)
            .filter(|it| it.context == *artifact.context)?;
        let obstacle = file.obstacle.as_ref();
        let obstacle = obstacle.filter(|_| !artifact.docker.as_ref().is_some_and(has_settings))?;
        let error = Error::new(format!("{} may not build: {obstacle}", file.path));
        Some(error.hint("make what it needs first, or set `context` or `buildArgs` in the config"))
    }

    fn of(&self, artifact: &Artifact) -> Option<&Dockerfile> {
        let path = dockerfile_of(artifact)?;
        self.files.iter().find(|file| file.path == path)
    }

    fn in_compose(&self, image: &str) -> Option<Artifact> {
        let is_same = |it: &&Artifact| paths::last(&it.image) == paths::last(image);
        let found = self.from_compose.iter().find(is_same);
        let found = found.filter(|_| !images::is_well_known(image))?;
        Some(Artifact {
            image: image.into(),
            context: found.context.clone(),
            docker: found.docker.clone(),
            ..Artifact::default()
        })
    }

    /// `None` also if two programs fit equally well.
    fn best_for(&self, image: &str) -> Option<(&Dockerfile, Fit)> {
        let words = BTreeSet::from_iter(names::words(image));
        let scored = self.files.iter().filter_map(|file| {
            // `shop/api` fits `services/shop/api` better than `services/billing/api`.
            let folders = BTreeSet::from_iter(names::words(paths::parent(&file.path)));
            let shared = folders.intersection(&words).count();
            Some((file, (fit(file, image)?, shared)))
        });
        let scored: Vec<_> = scored.collect();
        let best = scored.iter().map(|(_, score)| *score).max()?;
        let files = scored.iter().filter(|(_, score)| *score == best);
        let files = files.map(|(file, _)| *file);
        let chosen = files.clone().min_by_key(|file| file.preference())?;
        let is_clear = { files }.all(|file| file.builds_same_as(chosen));
        is_clear.then_some((chosen, best.0))
    }
}

impl Pairing {
    /// Whether something here is likely to build one of the images that are left.
    pub fn is_open(&self) -> bool {
        let mut files = self.dockerfiles.iter().filter(|it| it.obstacle.is_none());
        let published = self.images.iter().filter(|it| images::is_published(it));
        let (published, all) = (published.count(), self.images.len());
        if !self.artifacts.is_empty() {
            return published < all && !self.dockerfiles.is_empty();
        }
        // A repository that deploys many released images has its Dockerfiles for tools.
        let are_built_elsewhere = published * 2 > all && all > self.dockerfiles.len();
        match are_built_elsewhere {
            true => files.any(is_main),
            false => all > 0 && !self.dockerfiles.is_empty(),
        }
    }

    /// Makes an artifact of each Dockerfile that is left, under a name that is not taken.
    pub fn name_the_rest(&mut self) -> Vec<Artifact> {
        let taken = self.artifacts.iter().map(|it| it.image.as_str());
        let taken = taken.chain(self.images.iter().map(|it| &*it.name));
        let mut taken: BTreeSet<_> = taken.map(|it| paths::last(it).to_owned()).collect();
        let mut named = Vec::new();
        for file in std::mem::take(&mut self.dockerfiles) {
            let own = names::label(&file.name().join("-"));
            let with_path = names::label(&format!(
                "{}-{}",
                paths::parent(&file.path),
                file.own_name.join("-")
            ));
            let numbered = (2..).map(|number| format!("app-{number}"));
            let mut choices = [own, with_path, "app".into()].into_iter().chain(numbered);
            let name = choices.find(|it| !it.is_empty() && taken.insert(it.clone()));
            named.extend(name.map(|name| file.artifact(&name)));
        }
        named
    }
}

/// `None` for the other builders that `--artifact` can name.
pub fn dockerfile_of(artifact: &Artifact) -> Option<String> {
    let is_other = artifact.jib.is_some() || artifact.ko.is_some() || artifact.buildpacks.is_some();
    let name = artifact.docker.as_ref().map(|it| it.dockerfile.as_str());
    let name = name.filter(|it| !it.is_empty()).unwrap_or("Dockerfile");
    (!is_other).then(|| paths::join(&artifact.context, name))
}

/// Whether it is the Dockerfile of the project as a whole.
fn is_main(file: &Dockerfile) -> bool {
    file.context == "." && file.own_name.is_empty()
}

fn fit(file: &Dockerfile, image: &str) -> Option<Fit> {
    // `redis/Dockerfile` starts from `redis`, and does not build it.
    if file.bases.contains(image) && images::is_well_known(image) {
        return None;
    }
    let words = names::words(paths::last(image));
    let name = file.name();
    let in_full = [&file.folder_name[..], &file.own_name[..]].concat();
    let quiet =
        |words: &[String]| Vec::from_iter(words.iter().filter(|it| !is_in(NOISE, it)).cloned());
    let ends_with = |long: &[String], short: &[String]| !short.is_empty() && long.ends_with(short);
    if [name, &in_full]
        .iter()
        .any(|it| it.concat() == words.concat())
    {
        Some(Fit::Exact)
    } else if images::is_well_known(image) {
        None
    } else if let Some(it) = [&in_full[..], name].iter().find(|it| ends_with(&words, it)) {
        Some(Fit::Ending(it.concat().len()))
    } else if ends_with(&quiet(&words), &quiet(name))
        || ends_with(&quiet(name), &quiet(&words))
        || file.folder_name == words
    {
        Some(Fit::Loose)
    } else {
        stage_for(file, image).map(|_| Fit::Stage)
    }
}

fn stage_for<'a>(file: &'a Dockerfile, image: &str) -> Option<&'a String> {
    let words = names::words(paths::last(image));
    file.stages.iter().find(|stage| {
        let own = names::words(stage);
        !own.is_empty() && !is_in(USUAL_STAGES, &own.concat()) && words.ends_with(&own)
    })
}
