//! A release's values, in the order of strength that Skaffold gives them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::config::home_or;
use super::program::Call;
use super::secret_values;
use super::set_value::{Flag, SetValue, escaped};
use crate::config::Module;
use crate::config::model::{FlatValues, Release, Text};
use crate::error::{Error, Result};
use crate::image::{Images, Reference};
use crate::manifest::Secrets;
use crate::template::{self, Vars};
use crate::transform::Substitutions;
use crate::yaml::Dialect;
use crate::{text, yaml};

#[derive(Clone, Default)]
pub struct Values {
    files: Vec<ValuesFile>,
    overrides: serde_json::Map<String, Value>,
    /// Weakest first.
    set: Vec<SetValue>,
    set_files: Vec<(String, PathBuf)>,
}

#[derive(Clone)]
enum ValuesFile {
    Local(PathBuf),
    /// For Helm or one of its plugins to fetch.
    Url(String),
}

impl Values {
    pub fn new(written: &Release, module: &Module, substitutions: &Substitutions) -> Result<Self> {
        let variables = image_variables(&substitutions.images);
        let mut values = Self {
            overrides: written.overrides.clone(),
            ..Self::default()
        };
        for file in &written.values_files {
            let name = file.expand(&variables)?;
            values.files.push(match name.split_once("://") {
                None => ValuesFile::Local(home_or(module, &name)),
                Some(("gs", _)) => {
                    return Err(Error::new("devloop does not download from `gs://`")
                        .at(&file.at)
                        .hint("use an https:// URL, or copy the file in a `manifests.hooks.before` hook"));
                }
                Some(_) => ValuesFile::Url(name),
            });
        }
        values.set_empty(&written.set_values);
        for (key, value) in sorted(&written.set_values) {
            values.set(SetValue::text(key, value, false));
        }
        values.set_empty(&written.set_value_templates);
        for (key, written) in sorted(&written.set_value_templates) {
            let key = template::expand(key, &variables).map_err(|error| error.at(&written.at))?;
            let value = written.expand(&variables)?;
            let names_image = written.contains(".IMAGE_") || written.contains(".DIGEST");
            // `{{.IMAGE_TAG}}@{{.IMAGE_DIGEST}}` for an image that was not pushed.
            let shortened = value.strip_suffix('@').filter(|_| names_image);
            values.set(SetValue::text(
                &key,
                shortened.unwrap_or(&value),
                names_image,
            ));
        }
        for (key, value) in &substitutions.setters.0 {
            values.set(SetValue::text(key, value, false));
        }
        for (key, file) in &written.set_files {
            values.set_files.push((key.clone(), home_or(module, file)));
        }
        Ok(values)
    }

    pub fn local_files(&self) -> impl Iterator<Item = &Path> {
        let files = self.files.iter().filter_map(|file| match file {
            ValuesFile::Local(path) => Some(path.as_path()),
            ValuesFile::Url(_) => None,
        });
        files.chain(self.set_files.iter().map(|(_, path)| path.as_path()))
    }

    /// Helm names a values file that does not parse, but gives no column and often no line.
    pub fn locate_fault(&self, error: Error) -> Error {
        let fault = self.files.iter().find_map(|file| match file {
            ValuesFile::Local(path) if error.message().contains(path.file_name()?.to_str()?) => {
                yaml::read(path, Dialect::Kubectl).err()
            }
            _ => None,
        });
        match fault.as_ref().and_then(Error::location) {
            Some(at) if at.text().is_some() => error.caused_at(at),
            _ => error,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self.overrides.is_empty()
            && self.set.is_empty()
            && self.set_files.is_empty()
    }

    pub fn are_local(&self) -> bool {
        self.urls().next().is_none()
    }

    pub fn digest(&self) -> Result<String> {
        let keys: Vec<_> = self.set_files.iter().map(|(key, _)| key).collect();
        let urls: Vec<_> = self.urls().collect();
        // A plain entry keeps the digest that earlier versions of devloop gave it.
        let entry = |set: &SetValue| match set.flag {
            Flag::Set => json!([set.key, set.value]),
            flag => json!([set.key, set.value, flag]),
        };
        let set: Vec<_> = self.set.iter().map(entry).collect();
        let mut digest =
            Sha256::new_with_prefix(json!([self.overrides, set, keys, urls]).to_string());
        for file in self.local_files() {
            digest.update(Sha256::digest(text::read_bytes(file)?));
        }
        Ok(hex::encode(digest.finalize()))
    }

    /// Adds the flags. `overrides` may hold secrets, so they go to standard input and not to a file.
    /// A plugin that wraps Helm takes only real files, and gets them as flags.
    pub fn add_to(&self, call: &mut Call, is_wrapped: bool) {
        for file in &self.files {
            let name = match file {
                ValuesFile::Local(path) => path.to_string_lossy().into_owned(),
                ValuesFile::Url(url) => url.clone(),
            };
            call.flag("--values", as_csv_field(name));
        }
        let overrides = Value::from(self.overrides.clone());
        let mut from_overrides = Vec::new();
        if is_wrapped && !self.overrides.is_empty() {
            from_overrides = SetValue::leaves("", &overrides);
        } else if !self.overrides.is_empty() {
            call.flag("--values", "-");
            call.input = Some(yaml::emit(&overrides).into());
        }
        for set in from_overrides.iter().chain(&self.set) {
            call.flag(set.flag.name(), format!("{}={}", set.key, set.value));
        }
        for (key, path) in &self.set_files {
            let path = escaped(&path.to_string_lossy(), r"\,");
            call.flag("--set-file", format!("{key}={path}"));
        }
    }

    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        for file in &self.files {
            if let ValuesFile::Local(path) = file {
                secret_values::collect_file(path, secrets);
            }
        }
        secret_values::collect("", &self.overrides.clone().into(), secrets);
        for set in &self.set {
            let value = serde_json::from_str(&set.value).unwrap_or_else(|_| json!(set.value));
            secret_values::collect(&set.key, &value, secrets);
        }
        for (key, file) in &self.set_files {
            secret_values::collect_text_file(key, file, secrets);
        }
    }

    /// Adds an entry that is stronger than all before it.
    fn set(&mut self, entry: SetValue) {
        self.set.retain(|weaker| !entry.would_lose_to(weaker));
        self.set.push(entry);
    }

    fn set_empty(&mut self, written: &FlatValues) {
        for (key, value) in &written.empty {
            self.set(SetValue::json(key, value));
        }
    }

    fn urls(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter_map(|file| match file {
            ValuesFile::Url(url) => Some(url),
            ValuesFile::Local(_) => None,
        })
    }
}

/// Helm reads `--values` as a row of CSV.
fn as_csv_field(text: String) -> String {
    if text.contains([',', '"']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn sorted(values: &FlatValues) -> Vec<(&String, &Text)> {
    let mut pairs: Vec<_> = values.texts.iter().collect();
    pairs.sort_by_key(|(key, _)| *key);
    pairs
}

/// Each variable twice: by position (`IMAGE_TAG`, `IMAGE_TAG2`) and by name (`IMAGE_TAG_my_app`).
fn image_variables(images: &Images) -> Vars {
    let mut variables = Vars::new();
    for (position, (artifact, image)) in (1..).zip(images.iter()) {
        let by_position = if position == 1 {
            String::new()
        } else {
            position.to_string()
        };
        let by_name = artifact.replace(['.', '/', '-', ':'], "_");
        for (name, value) in parts(artifact, image) {
            variables.insert(format!("{name}{by_position}"), value.clone());
            variables.insert(format!("{name}_{by_name}"), value);
        }
    }
    variables
}

fn parts(artifact: &str, image: &Reference) -> [(&'static str, String); 10] {
    let whole = image.to_string();
    // Despite their names, these two are whatever stands either side of the first colon.
    let (algorithm, hex) = whole.split_once(':').unwrap_or(("", &whole));
    [
        ("IMAGE_NAME", artifact),
        ("IMAGE_FULLY_QUALIFIED", &whole),
        ("IMAGE_REPO", &image.name),
        ("IMAGE_DOMAIN", image.domain()),
        ("IMAGE_REPO_NO_DOMAIN", image.path()),
        ("IMAGE_TAG", image.tag.as_deref().unwrap_or_default()),
        ("IMAGE_DIGEST", image.digest.as_deref().unwrap_or_default()),
        ("DIGEST", &whole),
        ("DIGEST_ALGO", algorithm),
        ("DIGEST_HEX", hex),
    ]
    .map(|(name, value)| (name, value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_named_by_position_and_by_name() {
        let digest = format!("sha256:{}", "b".repeat(64));
        let images = [
            ("api", "api:1".to_owned()),
            ("shop/web-ui", format!("r.test/ui:2@{digest}")),
        ];
        let images =
            images.map(|(name, image)| (name.to_owned(), Reference::parse(&image).unwrap()));
        let variables = image_variables(&images.into_iter().collect());
        let expected = [
            ("IMAGE_TAG", "1"),
            ("IMAGE_DIGEST_api", ""),
            ("IMAGE_NAME2", "shop/web-ui"),
            ("IMAGE_DOMAIN2", "r.test"),
            ("IMAGE_REPO_shop_web_ui", "r.test/ui"),
            ("IMAGE_REPO_NO_DOMAIN_shop_web_ui", "ui"),
            ("IMAGE_DIGEST_shop_web_ui", &digest),
            ("DIGEST_HEX2", &format!("2@{digest}")),
        ];
        for (name, value) in expected {
            assert_eq!(variables[name], value, "{name}");
        }
    }
}
