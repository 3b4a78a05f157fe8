//! The transformers, and the fixed order in which a kustomization's fields run them.

pub mod affix;
mod embedded;
pub mod images;
pub mod labels;
pub mod namespace;
pub mod patches;
pub mod replacements;
pub mod replicas;
pub mod value_add;

use std::path::Path;

use super::field::Field;
use super::kustomization::Kustomization;
use super::patch::PatchOrderCheck;
use super::provenance::{Origin, note_transformer};
use super::resources::{Cause, Resources};
use super::session::{Session, SourceText};
use super::specs::{Config, Section};
use crate::error::Result;
use crate::location::Location;

/// What a generator or transformer works on.
pub struct Stage<'a> {
    pub session: &'a Session<'a>,
    /// The folder of the kustomization that runs it.
    pub dir: &'a Path,
    pub resources: &'a mut Resources,
}

impl<'a> Stage<'a> {
    pub fn cause<'b>(&self, what: &'b str, at: &'b Location) -> Cause<'b>
    where
        'a: 'b,
    {
        Cause {
            session: self.session,
            what,
            at,
        }
    }

    /// The file that a setting names.
    pub fn read(&self, path: Field) -> Result<SourceText> {
        self.session.read(self.dir, &path.text()?, path.at)
    }
}

pub fn run_fields(
    stage: &mut Stage,
    kustomization: &Kustomization,
    config: &Config,
    origin: &Origin,
) -> Result<()> {
    let field = |key| kustomization.get(key);
    let done = |stage: &mut Stage, kind: &str| {
        note_transformer(
            stage.resources,
            origin.of_built_in(&format!("{kind}Transformer")),
            stage.session,
        );
    };
    let mut watch = PatchOrderCheck::of(kustomization);
    if !field("patchesStrategicMerge").items()?.is_empty() {
        patches::strategic(stage, field("patchesStrategicMerge"), None, watch.as_mut())?;
        done(stage, "PatchStrategicMerge");
    }
    for entry in field("patches").items()? {
        patches::either(stage, entry, watch.as_ref())?;
        done(stage, "Patch");
    }
    if !field("namespace").text()?.is_empty() {
        namespace::set(
            stage,
            field("namespace"),
            &namespace::Mode::default(),
            config.get(Section::Namespace),
        )?;
        done(stage, "Namespace");
    }
    for (key, side, section, kind) in [
        ("namePrefix", affix::Side::Prefix, Section::Prefix, "Prefix"),
        ("nameSuffix", affix::Side::Suffix, Section::Suffix, "Suffix"),
    ] {
        if !field(key).text()?.is_empty() {
            affix::add(stage, side, field(key), config.get(section))?;
            done(stage, kind);
        }
    }
    let entries = field("labels").items()?;
    for entry in &entries {
        labels::add(
            stage,
            "labels",
            entry.get("pairs"),
            &labels::specs_for(*entry, config)?,
        )?;
        done(stage, "Label");
    }
    if !field("commonLabels").pairs()?.is_empty() || !entries.is_empty() {
        labels::add(
            stage,
            "commonLabels",
            field("commonLabels"),
            config.get(Section::CommonLabels),
        )?;
        done(stage, "Label");
    }
    if !field("commonAnnotations").pairs()?.is_empty() {
        labels::add(
            stage,
            "commonAnnotations",
            field("commonAnnotations"),
            config.get(Section::Annotations),
        )?;
        done(stage, "Annotations");
    }
    for entry in field("patchesJson6902").items()? {
        patches::json_6902(stage, entry, "patch")?;
        done(stage, "PatchJson6902");
    }
    for entry in field("replicas").items()? {
        replicas::set(stage, entry, config.get(Section::Replicas))?;
        done(stage, "ReplicaCount");
    }
    let entries = kustomization.joined("images", "imageTags")?;
    images::set(stage, &entries, config.get(Section::Images))?;
    entries.iter().for_each(|_| done(stage, "ImageTag"));
    if !field("replacements").items()?.is_empty() {
        replacements::run(stage, field("replacements"))?;
        done(stage, "Replacement");
    }
    Ok(())
}
