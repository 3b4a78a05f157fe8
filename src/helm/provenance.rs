//! Marks a revision with what went into it, so that an unchanged release is left alone.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::filter::substitute;
use super::release::Release;
use super::revision::{INPUTS_LABEL, Revision, VALUES_LABEL};
use crate::error::Result;
use crate::image::Images;

impl Release {
    pub fn images(&self) -> &Images {
        &self.substitutions.images
    }

    /// Puts built images and labels into the manifest and the hooks. Gives the first hook that changed.
    pub fn substitute_in(&self, revision: &mut Revision) -> Result<Option<String>> {
        let mut changed_hook = None;
        if self.substitutions.is_empty() {
            return Ok(changed_hook);
        }
        revision.body["manifest"] = substitute(revision.manifest(), &self.substitutions)?.into();
        for index in 0..revision.hooks().len() {
            let hook = &mut revision.body["hooks"][index];
            let written = hook["manifest"].as_str().unwrap_or_default();
            let edited = substitute(written, &self.substitutions)?;
            if edited == written {
                continue;
            }
            if self.images_in([edited.as_str()]) != self.images_in([written]) {
                changed_hook = changed_hook.or(hook["name"].as_str().map(str::to_owned));
            }
            hook["manifest"] = edited.trim_start_matches("---\n").into();
        }
        Ok(changed_hook)
    }

    /// The built images that the texts name.
    pub fn images_in<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let texts = Vec::from_iter(texts);
        let built = (self.substitutions.images.iter()).map(|(_, image)| image.to_string());
        let is_named = |image: &String| texts.iter().any(|text| text.contains(image));
        built.filter(is_named).collect()
    }

    /// The labels for revision `number`, if it is rendered from inputs with this fingerprint.
    pub fn input_labels(&self, fingerprint: &str, number: u64) -> BTreeMap<String, String> {
        let has_values = !self.spec.values.is_empty();
        BTreeMap::from([
            (INPUTS_LABEL.into(), inputs_label(fingerprint, number)),
            (VALUES_LABEL.into(), has_values.to_string()),
        ])
    }

    /// Whether devloop made the revision from these inputs and images. Its lookups are not checked.
    pub fn is_source_of(&self, revision: &Revision, fingerprint: &str) -> bool {
        let images = &self.substitutions.images;
        let is_built = |name: &String| images.iter().any(|(_, image)| image.to_string() == *name);
        revision.label(INPUTS_LABEL) == inputs_label(fingerprint, revision.number())
            && match &revision.details.images {
                Some(named) => named.iter().all(is_built),
                None => !revision.texts().any(|text| has_old_images(text, images)),
            }
    }

    /// Given no values, Helm keeps the last ones. That is right for those that someone set by hand,
    /// but removing the config's last value would then do nothing.
    pub(super) fn inherited_values<'a>(&self, base: &'a Revision) -> Option<&'a Value> {
        let inherits = self.spec.values.is_empty()
            && !self.upgrade_options(true).replaces_values
            && !base.has_config_values();
        base.body.get("config").filter(|_| inherits)
    }
}

/// Helm copies labels to later revisions, so the number is part of it: an upgrade or rollback by
/// hand then shows as a change.
fn inputs_label(fingerprint: &str, number: u64) -> String {
    let digest = Sha256::digest(format!("{fingerprint} {number}"));
    format!("v1-{}", hex::encode(&digest[..16]))
}

/// Whether the text names a built image's repository with another tag or digest. This guess serves
/// for a revision that does not list its images.
fn has_old_images(text: &str, images: &Images) -> bool {
    let is_old = |word: &str, line: &str| {
        let mut built = images.iter().map(|(_, image)| image);
        let is_other_version = |name: &str| match word.strip_prefix(name) {
            Some(rest) if rest.len() > 1 && rest.starts_with([':', '@']) => {
                let port = rest[1..].split('/').next().unwrap_or_default();
                port.parse::<u16>().is_err() || line.contains("image")
            }
            _ => false,
        };
        // A chart that was given the tag alone has no digest.
        let is_current = |whole: String| {
            (whole.strip_prefix(word)).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        built.any(|image| is_other_version(&image.name))
            && !images
                .iter()
                .any(|(_, image)| is_current(image.to_string()))
    };
    let ends_reference = |c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c);
    (text.lines()).any(|line| line.split(ends_reference).any(|word| is_old(word, line)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Reference;

    #[test]
    fn an_address_is_not_an_old_image() {
        let built = ("web".to_owned(), Reference::parse("web:2").unwrap());
        let images = [built].into_iter().collect();
        let cases = [
            ("image: web:2", false),
            ("image: web:1", true),
            ("from: \"web:old\"", true),
            ("value: web:8080", false),
            ("web: on", false),
        ];
        for (text, expected) in cases {
            assert_eq!(has_old_images(text, &images), expected, "{text}");
        }
    }
}
