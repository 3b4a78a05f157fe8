//! A release's values, in the order of strength that Skaffold gives them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::config::home_or;
use super::program::Call;
use crate::config::Module;
use crate::config::model::{FlatValues, Release};
use crate::error::{Error, Result};
use crate::image::{Images, Reference};
use crate::template::{self, Vars};
use crate::transform::Substitutions;
use crate::{text, yaml};

/// A value under a key with one of these words in it is kept out of errors.
const SECRET_WORDS: [&str; 8] = [
    "pass",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "cert",
    "dsn",
];
/// Shorter texts would mask ordinary words.
const SHORTEST_SECRET: usize = 4;

#[derive(Clone, Default)]
pub struct Values {
    files: Vec<ValuesFile>,
    overrides: serde_json::Map<String, Value>,
    /// Weakest first. The values are in the syntax of Helm's `--set`.
    set: Vec<(String, String)>,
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
        for (key, value) in sorted(&written.set_values) {
            values.set.push((key.clone(), value.value.clone()));
        }
        for (key, value) in sorted(&written.set_value_templates) {
            let key = template::expand(key, &variables).map_err(|error| error.at(&value.at))?;
            let value = value.expand(&variables)?;
            // `{{.IMAGE_TAG}}@{{.IMAGE_DIGEST}}` for an image that was not pushed.
            let value = value.strip_suffix('@').unwrap_or(&value);
            values.set.push((key, value.to_owned()));
        }
        values.set.extend(substitutions.setters.0.clone());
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
        let mut digest =
            Sha256::new_with_prefix(json!([self.overrides, self.set, keys, urls]).to_string());
        for file in self.local_files() {
            digest.update(Sha256::digest(text::read_bytes(file)?));
        }
        Ok(hex::encode(digest.finalize()))
    }

    /// Adds the flags. A file that they need goes into `scratch`.
    pub fn add_to(&self, call: &mut Call, scratch: &Path) -> Result<()> {
        let overrides = scratch.join("overrides.yaml");
        let overrides = (!self.overrides.is_empty()).then_some(overrides);
        if let Some(file) = &overrides {
            fs_err::write(file, yaml::emit(&self.overrides.clone().into()))?;
        }
        for file in self.files.iter().chain(&overrides.map(ValuesFile::Local)) {
            let name = match file {
                ValuesFile::Local(path) => path.to_string_lossy().into_owned(),
                ValuesFile::Url(url) => url.clone(),
            };
            call.flag("--values", as_csv_field(name));
        }
        for (key, value) in &self.set {
            call.flag("--set", format!("{key}={value}"));
        }
        for (key, path) in &self.set_files {
            let path = path
                .to_string_lossy()
                .replace('\\', r"\\")
                .replace(',', r"\,");
            call.flag("--set-file", format!("{key}={path}"));
        }
        call.secrets.extend(self.secrets());
        Ok(())
    }

    fn urls(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter_map(|file| match file {
            ValuesFile::Url(url) => Some(url),
            ValuesFile::Local(_) => None,
        })
    }

    /// Helm quotes values in its errors, and also the pieces into which a comma cuts one.
    fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for (key, value) in &self.set {
            let pieces = value.split([',', '=', '.']).chain([value.as_str()]);
            secrets.extend(pieces.filter(|_| is_secret(key)).map(str::to_owned));
        }
        collect_secrets(&self.overrides.clone().into(), false, &mut secrets);
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    SECRET_WORDS.iter().any(|word| key.contains(word))
}

fn collect_secrets(value: &Value, is_under_secret: bool, secrets: &mut Vec<String>) {
    match value {
        Value::String(text) if is_under_secret => secrets.push(text.clone()),
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect_secrets(item, is_under_secret, secrets)),
        Value::Object(fields) => {
            for (key, value) in fields {
                collect_secrets(value, is_under_secret || is_secret(key), secrets);
            }
        }
        _ => {}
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

fn sorted(values: &FlatValues) -> Vec<(&String, &crate::config::model::Text)> {
    let mut pairs: Vec<_> = values.iter().collect();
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
