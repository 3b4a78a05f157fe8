//! Settles what to build: by flags, by names, or by a question.

use std::collections::BTreeSet;

use super::manifests::Deployed;
use super::summary::listed;
use super::{AMBIGUOUS, Init, ask};
use crate::config::model::Artifact;
use crate::error::{Error, Result};
use crate::init::{self, Pairing};

const HOW_TO_PAIR: &str = "pair them with -a DOCKERFILE=IMAGE, or build nothing with --skip-build";

#[derive(Default)]
pub struct Built {
    /// Those whose images the chosen manifests use, or that the user named.
    pub artifacts: Vec<Artifact>,
    /// Those to write manifests for.
    pub without_manifests: Vec<Artifact>,
    pub unused_dockerfiles: Vec<String>,
    pub warnings: Vec<Error>,
}

impl Init<'_> {
    /// With `takes_all`, a Dockerfile is built even if no manifest uses it.
    pub(super) async fn choose_artifacts(
        &self,
        deployed: &Deployed,
        takes_all: bool,
    ) -> Result<Built> {
        let used = || deployed.candidates().flat_map(|it| it.images());
        let mut built = Built::default();
        if !self.args.artifact.is_empty() {
            for text in &self.args.artifact {
                let artifact = init::from_flag(text)?;
                let is_used = used().any(|image| image.name == *artifact.image);
                match takes_all && !is_used {
                    true => built.without_manifests.push(artifact),
                    false => built.artifacts.push(artifact),
                }
            }
            return Ok(built);
        }
        let mut pairing = self.dockerfiles.pair(used());
        if pairing.is_open() && !self.args.skip_build {
            if self.can_ask {
                ask_for_images(&mut pairing).await?;
            } else if pairing.artifacts.is_empty() && !self.args.generate_manifests {
                let images = listed(pairing.images.iter().map(|it| &*it.name));
                let files = listed(pairing.dockerfiles.iter().map(|it| &*it.path));
                let error =
                    Error::new(format!("cannot tell which of {images} is built by {files}"));
                return Err(self.stop(AMBIGUOUS, error.hint(HOW_TO_PAIR)));
            }
        }
        if takes_all {
            built.without_manifests = pairing.name_the_rest();
        }
        if self.args.skip_build {
            return Ok(built);
        }
        let local = pairing
            .images
            .iter()
            .filter(|it| !it.name.contains('/') && it.tag.is_none());
        let local: Vec<_> = local.map(|it| &*it.name).collect();
        if !local.is_empty() {
            let error = Error::new(format!("no Dockerfile was found for {}", listed(local)));
            built.warnings.push(error.hint(
                "unless the cluster can pull such an image, add it to `build.artifacts` in the config",
            ));
        }
        let pinned =
            used().filter(|it| it.digest.is_some() && self.dockerfiles.has_one_for(&it.name));
        let pinned: BTreeSet<_> = pinned.map(|it| &*it.name).collect();
        if !pinned.is_empty() {
            let error = Error::new(format!("a build cannot replace {}", listed(pinned)));
            (built.warnings).push(error.hint("take the `@sha256:` digest off it in the manifests"));
        }
        if pairing.artifacts.is_empty() && !pairing.dockerfiles.is_empty() {
            let error =
                Error::new("nothing is built: no image in the manifests has a Dockerfile's name");
            built.warnings.push(
                error.hint("pair them with -a DOCKERFILE=IMAGE, or add --generate-manifests"),
            );
        }
        built.unused_dockerfiles = pairing.dockerfiles.into_iter().map(|it| it.path).collect();
        built.artifacts = pairing.artifacts;
        Ok(built)
    }
}

async fn ask_for_images(pairing: &mut Pairing) -> Result<()> {
    for file in std::mem::take(&mut pairing.dockerfiles) {
        let count = pairing.images.len();
        let names = pairing.images.iter().map(|it| it.name.clone());
        let choices: Vec<_> = names.chain(["none".to_owned()]).collect();
        let question = format!("Which image does {} build?", file.path);
        let answer = match count {
            0 => count,
            _ => ask::one_of(&question, &choices, count).await?,
        };
        match answer < count {
            true => (pairing.artifacts).push(file.artifact(&pairing.images.remove(answer).name)),
            false => pairing.dockerfiles.push(file),
        }
    }
    Ok(())
}
