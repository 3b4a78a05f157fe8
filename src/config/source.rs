//! Where a config's text comes from: a file, a URL or stdin.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::location::{Location, absolute, shown};
use crate::text::{self, MAX_FILE_BYTES};

/// The names of a config file, in the order tried.
pub const USUAL_NAMES: [&str; 4] = [
    "devloop.yaml",
    "devloop.yml",
    "skaffold.yaml",
    "skaffold.yml",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    File(PathBuf),
    Url(String),
    Stdin,
    /// A config made from flags, under the name of the file that they give.
    Implied(PathBuf, String),
}

impl Source {
    /// Resolves `written` from `dir`, and adds every candidate file to `tried`.
    pub fn find(written: Option<&Path>, dir: &Path, tried: &mut Vec<PathBuf>) -> Result<Self> {
        match written.and_then(Path::to_str) {
            Some("-") => return Ok(Self::Stdin),
            Some(url) if crate::download::is_url(url) => {
                return Ok(Self::Url(url.to_owned()));
            }
            _ => {}
        }
        let path = absolute(dir.join(written.unwrap_or(Path::new("."))));
        let is_dir = path.is_dir();
        let candidates = match path.file_name() {
            _ if is_dir => USUAL_NAMES.map(|name| path.join(name)).to_vec(),
            Some(name) if name == "skaffold.yaml" => vec![path.clone(), path.with_extension("yml")],
            _ => vec![path.clone()],
        };
        for candidate in candidates {
            if !tried.contains(&candidate) {
                tried.push(candidate.clone());
            }
            if candidate.symlink_metadata().is_ok() {
                return Ok(Self::File(candidate));
            }
        }
        let place = shown(&path).display();
        Err(match written {
            None => Error::new("there is no devloop.yaml or skaffold.yaml here")
                .hint("run `devloop init` to write one, or name one with -f"),
            Some(_) if is_dir => Error::new(format!(
                "there is no devloop.yaml or skaffold.yaml in {place}"
            )),
            Some(_) => Error::new(format!("the config {place} does not exist")),
        })
    }

    /// A config with this one entry of `manifests.flux`.
    pub fn for_flux(entry: &serde_json::Value, dir: &Path, tried: &mut Vec<PathBuf>) -> Self {
        let file = absolute(dir.join(entry["file"].as_str().unwrap_or_default()));
        tried.push(file.clone());
        let config = serde_json::json!({
            "apiVersion": "devloop/v1",
            "kind": "Config",
            "manifests": {"flux": [entry]},
        });
        Self::Implied(file, config.to_string())
    }

    /// The name to show, which holds no password or token.
    pub fn name(&self) -> PathBuf {
        match self {
            Self::File(path) | Self::Implied(path, _) => path.clone(),
            Self::Url(url) => without_secrets(url).into(),
            Self::Stdin => "-".into(),
        }
    }

    /// Resolves links in the folder, so that two paths to one file compare equal. A link to the
    /// file itself is a separate config, because its relative paths start beside the link.
    pub fn identity(&self) -> Self {
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        match self {
            Self::File(path) => real(path).map_or_else(|| self.clone(), Self::File),
            _ => self.clone(),
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::File(path) => path.parent(),
            _ => None,
        }
    }

    pub async fn read(&self) -> Result<String> {
        let place = Location::of_file(self.name());
        let bytes = match self {
            Self::File(path) => return text::read(path),
            Self::Implied(_, text) => return Ok(text.clone()),
            Self::Stdin => tokio::task::spawn_blocking(stdin)
                .await
                .map_err(|_| Error::cancelled())?,
            Self::Url(url) => return Ok(crate::download::text(url).await?.0),
        };
        let bytes = bytes.map_err(|error| error.at(&place))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::new(format!(
                "the config is larger than {} MiB",
                MAX_FILE_BYTES >> 20
            ))
            .at(&place));
        }
        text::decode(&bytes, &place)
    }
}

pub fn without_secrets(address: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(address) else {
        return address.to_owned();
    };
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.into()
}

/// Read once, because `dev` loads the config again.
fn stdin() -> Result<Vec<u8>> {
    static BYTES: OnceLock<Result<Vec<u8>>> = OnceLock::new();
    let read = || {
        let mut bytes = Vec::new();
        std::io::stdin()
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    BYTES.get_or_init(read).clone()
}
