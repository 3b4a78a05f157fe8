//! What the user's own Helm flags bring into a render: values, files and a post-renderer.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::flags::take_values;
use super::secret_values;
use crate::config::model::HelmFlags;
use crate::location::absolute;
use crate::manifest::Secrets;
use crate::text;

const SET_FLAGS: [&str; 4] = ["--set", "--set-string", "--set-json", "--set-literal"];

#[derive(Clone, Default)]
pub struct FlagInputs {
    values_files: Vec<PathBuf>,
    /// Each `KEY=VALUE` argument, which may hold several pairs.
    set: Vec<String>,
    set_files: Vec<(String, PathBuf)>,
    /// The post-renderer if it is given by its path, and those of its arguments that are files.
    post_renderer_files: Vec<PathBuf>,
    /// Values come from a URL, or a post-renderer runs, which may read anything.
    pub can_change_unseen: bool,
}

impl FlagInputs {
    /// Paths start from `work_dir`, where `helm` runs.
    pub fn new(flags: &HelmFlags, work_dir: &Path) -> Self {
        let mut flags = [
            &*flags.global,
            &flags.install,
            &flags.upgrade,
            &flags.template,
        ]
        .concat();
        let mut take = |name: &str| take_values(&mut flags, name);
        let path = |name: &str| absolute(work_dir.join(name));
        let mut inputs = Self {
            set: SET_FLAGS.map(&mut take).concat(),
            ..Self::default()
        };
        for list in [take("-f"), take("--values")].concat() {
            inputs.can_change_unseen |= list.contains("://");
            let names = fields(&list).filter(|name| !name.contains("://"));
            inputs.values_files.extend(names.map(path));
        }
        for list in take("--set-file") {
            inputs.can_change_unseen |= list.contains("://");
            let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
            let local = pairs.filter(|(_, name)| !name.contains("://"));
            (inputs.set_files).extend(local.map(|(key, name)| (key.to_owned(), path(name))));
        }
        let programs = take("--post-renderer");
        inputs.can_change_unseen |= !programs.is_empty();
        let named = [programs, take("--post-renderer-args")].concat();
        let files = named.iter().map(|name| path(name));
        inputs.post_renderer_files = files.filter(|file| file.is_file()).collect();
        inputs
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let set_files = self.set_files.iter().map(|(_, file)| file);
        (self.values_files.iter().chain(set_files)).chain(&self.post_renderer_files)
    }

    /// None if the flags name no file. One that is missing matters only to the command that has
    /// the flag, so that is left for Helm to report.
    pub fn digest(&self) -> Option<String> {
        self.files().next()?;
        let mut digest = Sha256::new();
        for file in self.files() {
            digest.update(Sha256::digest(text::read_bytes(file).unwrap_or_default()));
        }
        Some(hex::encode(digest.finalize()))
    }

    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        for file in &self.values_files {
            secret_values::collect_file(file, secrets);
        }
        for (key, file) in &self.set_files {
            secret_values::collect_text_file(key, file, secrets);
        }
        for pairs in &self.set {
            // What follows a secret may be the rest of it.
            let mut keys = pairs.match_indices('=').map(|(at, _)| pairs.split_at(at));
            if let Some((_, rest)) = keys.find(|(key, _)| secret_values::is_secret(key)) {
                secrets.add(&rest[1..]);
            }
        }
    }
}

/// Helm reads `--values` as a row of CSV.
fn fields(row: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let ends_field = move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    row.split(ends_field).map(|field| field.trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(flags: &[&str]) -> FlagInputs {
        let flags = HelmFlags {
            upgrade: flags.iter().map(|flag| (*flag).to_owned()).collect(),
            ..HelmFlags::default()
        };
        FlagInputs::new(&flags, Path::new("/shop"))
    }

    #[test]
    fn files_are_found_in_every_spelling() {
        let inputs = read(&["-f", "a", r#"--values=b,"c,d""#, "--set-file", "x=e,y=f"]);
        let names = inputs.files().filter_map(|file| file.file_name());
        assert_eq!(Vec::from_iter(names), ["a", "b", "c,d", "e", "f"]);
        assert!(!inputs.can_change_unseen);
    }

    #[test]
    fn a_url_or_a_post_renderer_can_change_unseen() {
        for flag in ["-f=https://a.test/v.yaml", "--post-renderer=kustomize"] {
            assert!(read(&[flag]).can_change_unseen, "{flag}");
        }
    }
}
