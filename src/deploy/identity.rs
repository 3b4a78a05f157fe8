//! Gives a project the same id in every checkout, and a different one from every other project.
//!
//! A false match would delete someone's objects, while a missed one only leaves objects behind,
//! so doubt goes towards different.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::digest::short_hash;
use crate::config::{Module, Project};
use crate::error::{Error, Result};

const STANDARD_FILES: [&str; 4] = [
    "devloop.yaml",
    "devloop.yml",
    "skaffold.yaml",
    "skaffold.yml",
];

/// Valid as a label value and as part of an object's name.
#[derive(Debug, Clone, Default)]
pub struct ProjectId {
    /// The one that was chosen, or that follows from the config as it is now.
    current: String,
    /// The one that the cluster turned out to know the project by. It is set before any write.
    recognised: Arc<OnceLock<String>>,
    /// For a derived id, a hash of where the config is.
    origin: Option<String>,
    /// The ids that the project would have if another of its modules came first.
    aliases: Vec<String>,
}

impl ProjectId {
    pub fn chosen(id: &str) -> Result<Self> {
        if id.is_empty() || slug(id, 63) != id {
            return Err(Error::new(format!("`{id}` cannot be a project id")).hint(
                "use up to 63 lower-case letters and digits, with single hyphens between them",
            ));
        }
        Ok(Self {
            current: id.into(),
            ..Self::default()
        })
    }

    pub fn of(project: &Project) -> Result<Self> {
        if let Some(id) = &project.id {
            return Self::chosen(id).map_err(|error| error.at(&id.at));
        }
        let (dir, file) = split(&project.file, &project.dir);
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let mut id = Self::derived(project.name.as_deref().unwrap_or_default(), &dir, &file);
        let modules = project
            .modules
            .iter()
            .filter(|module| module.file == project.file);
        let names = modules
            .filter_map(|module| module.name.as_deref())
            .chain([""]);
        id.aliases = names
            .map(|name| Self::derived(name, &dir, &file).current)
            .collect();
        id.aliases.retain(|alias| *alias != id.current);
        Ok(id)
    }

    fn derived(name: &str, dir: &Path, file: &str) -> Self {
        let root = dir.ancestors().find(|folder| folder.join(".git").exists());
        let within = root
            .and_then(|root| dir.strip_prefix(root).ok())
            .map(portable)
            .unwrap_or_default();
        let (source, is_remote) = match source_of(root.unwrap_or(dir), 8) {
            IdSource::Remote(remote) => (remote, true),
            IdSource::Folder(folder) => (portable(&folder), false),
        };
        let origin = short_hash(&[&source, &within, file]);
        let source = if is_remote || name.is_empty() {
            source
        } else {
            String::new()
        };
        let hash = short_hash(&[name, &source, &within, file]);
        let folder = [within.as_str(), &source]
            .into_iter()
            .filter_map(|path| path.rsplit('/').next());
        let readable = std::iter::once(name)
            .chain(folder)
            .map(|text| slug(text, 30))
            .find(|slug| !slug.is_empty());
        Self {
            current: format!(
                "{}-{}",
                readable.as_deref().unwrap_or("project"),
                &hash[..10]
            ),
            origin: Some(origin),
            ..Self::default()
        }
    }

    pub fn as_str(&self) -> &str {
        self.recognised.get().unwrap_or(&self.current)
    }

    /// The id before the cluster was asked, for what is worked out while it is being asked.
    pub(super) fn provisional(&self) -> &str {
        &self.current
    }

    pub(super) fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// The origin and the aliases, unless the id is settled.
    pub(super) fn clues(&self) -> Option<(&str, &[String])> {
        let origin = self.origin().filter(|_| self.recognised.get().is_none())?;
        Some((origin, &self.aliases))
    }

    /// Settles the id for all clones. Only the first call counts.
    pub(super) fn recognise_as(&self, id: String) {
        self.recognised.get_or_init(|| id);
    }

    /// One for each project: under a shared name, one's apply would erase the other's label.
    pub fn field_manager(&self) -> String {
        format!("devloop-{self}")
    }
}

/// Two configs name the same project, whatever the cluster turned out to know it by.
impl PartialEq for ProjectId {
    fn eq(&self, other: &Self) -> bool {
        self.current == other.current || (self.origin.is_some() && self.origin == other.origin)
    }
}

impl fmt::Display for ProjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Tells a project's modules apart, the same way in every checkout.
pub fn module_key(project: &Project, module: &Module) -> String {
    if let Some(name) = &module.name {
        return name.clone();
    }
    let (dir, file) = split(&module.file, &project.dir);
    let from_root =
        pathdiff::diff_paths(dir, split(&project.file, &project.dir).0).unwrap_or_default();
    let place = if module.remote {
        dir.file_name().map(PathBuf::from).unwrap_or_default()
    } else {
        from_root
    };
    let path = portable(&place.join(file));
    match module.document {
        0 => path,
        index => format!("{path}#{}", index + 1),
    }
}

/// The config's path in its repository, and the working folder as seen from the config's.
pub fn config_and_folder(project: &Project) -> (String, String) {
    let (dir, file) = split(&project.file, &project.dir);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = real(dir);
    let root = dir.ancestors().find(|folder| folder.join(".git").exists());
    let within = root
        .and_then(|root| dir.strip_prefix(root).ok())
        .unwrap_or(Path::new(""));
    let folder = pathdiff::diff_paths(real(&project.dir), &dir).unwrap_or_default();
    (portable(&within.join(file)), portable(&folder))
}

/// A config's folder and name. The usual names count as none, so moving to devloop.yaml keeps the id.
fn split<'a>(file: &'a Path, working_dir: &'a Path) -> (&'a Path, String) {
    match (
        file.parent(),
        file.file_name().map(|name| name.to_string_lossy()),
    ) {
        (Some(dir), Some(name)) if file.is_absolute() => (
            dir,
            if STANDARD_FILES.contains(&&*name) {
                String::new()
            } else {
                name.into_owned()
            },
        ),
        _ => (working_dir, short_hash(&[&file.to_string_lossy()])),
    }
}

enum IdSource {
    Remote(String),
    Folder(PathBuf),
}

/// Where a checkout came from, following clones of local folders.
fn source_of(root: &Path, hops: u8) -> IdSource {
    let Some(url) = remote_url(root) else {
        return IdSource::Folder(root.to_owned());
    };
    match root
        .join(url.strip_prefix("file://").unwrap_or(&url))
        .canonicalize()
    {
        Ok(folder) if hops > 0 && folder.join(".git").exists() => source_of(&folder, hops - 1),
        Ok(bare) => IdSource::Remote(portable(&bare)),
        Err(_) => IdSource::Remote(normalised(&url)),
    }
}

/// `origin`, or else the first remote. Read from the file, so that the id does not depend on
/// whether git is installed.
fn remote_url(root: &Path) -> Option<String> {
    let read = |path: PathBuf| std::fs::read_to_string(path).ok();
    let mut git_dir = root.join(".git");
    if let Some(link) = read(git_dir.clone()) {
        git_dir = root.join(link.strip_prefix("gitdir:")?.trim());
    }
    if let Some(common) = read(git_dir.join("commondir")) {
        git_dir = git_dir.join(common.trim());
    }
    let config = read(git_dir.join("config"))?;
    let mut section = "";
    let mut urls = Vec::new();
    for line in config.lines().map(str::trim) {
        match line.split_once('=') {
            _ if line.starts_with('[') => section = line,
            Some((key, url)) if key.trim() == "url" && section.starts_with("[remote ") => {
                urls.push((
                    section != "[remote \"origin\"]",
                    url.trim().trim_matches('"'),
                ));
            }
            _ => {}
        }
    }
    urls.into_iter()
        .min_by_key(|(is_other, _)| *is_other)
        .map(|(_, url)| url.to_owned())
}

/// `host/owner/name`, whichever protocol, login and port the URL has.
fn normalised(url: &str) -> String {
    let (address, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = address
        .rsplit('@')
        .next()
        .and_then(|host| host.split(':').next())
        .unwrap_or_default();
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

fn portable(path: &Path) -> String {
    path.to_string_lossy()
        .replace('\\', "/")
        .trim_end_matches('/')
        .to_owned()
}

fn slug(text: &str, most: usize) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").to_lowercase().chars().take(most).collect();
    slug.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkout(remote: &str) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join(".git")).unwrap();
        let config = format!(
            "[remote \"fork\"]\n\turl = elsewhere:x\n[remote \"origin\"]\n\turl = {remote}\n"
        );
        std::fs::write(dir.path().join(".git/config"), config).unwrap();
        dir
    }

    fn id(remote: &str, folder: &str) -> String {
        ProjectId::derived("", &checkout(remote).path().join(folder), "").current
    }

    /// Stored in clusters, so the value itself must never change.
    #[test]
    fn every_spelling_of_a_remote_gives_the_same_id() {
        for remote in [
            "git@example.com:Acme/shop.git",
            "https://me:pw@example.com/acme/shop/",
            "ssh://git@example.com:22/acme/shop",
        ] {
            assert_eq!(id(remote, ""), "shop-3318aab0a9", "{remote}");
        }
    }

    #[test]
    fn other_repositories_and_folders_get_other_ids() {
        let shop = id("example.com:acme/shop", "api");
        assert!(shop.starts_with("api-"));
        assert_ne!(shop, id("example.com:acme/blog", "api"));
        assert_ne!(shop, id("example.com:acme/shop", "v2/api"));
    }
}
