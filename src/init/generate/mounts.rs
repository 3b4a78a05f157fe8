//! What each mount becomes, since a pod cannot see this machine's files: a claim, a ConfigMap or
//! Secret, or a part of the image.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};
use walkdir::WalkDir;

use super::claims::Claims;
use super::credentials::{self, regex};
use super::kustomization::{Generators, file_name};
use super::names::{Names, key, label};
use super::service::{Content, Mount, MountSource, Service};
use super::{Output, relative};
use crate::location::absolute;

/// Below the 1 MiB that a ConfigMap holds.
const MAX_CONFIG_BYTES: u64 = 900 << 10;
const MAX_CONFIG_FILES: usize = 20;

static DATA_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^/(var/lib|bitnami)/[^/]+$|^/var/(log|opt)/|^/data/(config)?db$|/(bitnami|(pg)?data|logs?|uploads|storage)$",
    )
});
static SOURCE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^/(app|code|src|project|workspace|usr/src|var/www)(/|$)|/(app|html|htdocs)$")
});
/// A path outside the project that is a file, a setting or a part of the system.
static NOT_STORAGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^/($|(dev|sys|proc|etc|lib|usr|run|tmp|var/run|var/log|var/lib/docker)(/|$))|\.\w+/?$|/\.|^~/?$",
    )
});
static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)secret|passw|credential|token|^id_|^\.env|\.(env|pem|key|p12|pfx|jks)$")
});
/// Folders that a build fills, and that people cover with a volume to save them from a bind mount.
const DEPENDENCIES: [&str; 5] = [
    "node_modules",
    "vendor",
    ".venv",
    "venv",
    "bower_components",
];

#[derive(Default)]
pub struct Mounts<'a> {
    pub volumes: Vec<Json>,
    pub volume_mounts: Vec<Json>,
    pub has_claim: bool,
    pub sources: Vec<Source<'a>>,
}

/// A bind mount that belongs in the image.
pub struct Source<'a> {
    pub path: &'a Path,
    pub target: &'a str,
    /// The service's Dockerfile puts it there already.
    pub is_copied: bool,
}

pub fn place<'a>(
    service: &'a Service,
    claims: &mut Claims,
    generators: &mut Generators,
    output: &mut Output,
) -> Mounts<'a> {
    let mut placer = Placer {
        service,
        claims,
        generators,
        output,
        names: Names::default(),
        volume_names: Vec::new(),
        placed: Mounts::default(),
    };
    for mount in &service.mounts {
        placer.place(mount);
    }
    placer.placed
}

struct Placer<'a, 'b, 'c> {
    service: &'a Service,
    claims: &'b mut Claims,
    generators: &'b mut Generators,
    output: &'b mut Output<'c>,
    names: Names,
    /// The pod's volumes so far, since one may be mounted twice.
    volume_names: Vec<(Json, String)>,
    placed: Mounts<'a>,
}

impl<'a> Placer<'a, '_, '_> {
    fn place(&mut self, mount: &'a Mount) {
        let (service, target) = (self.service, &*mount.target);
        let folder = target.rsplit('/').next().unwrap_or_default();
        match &mount.source {
            MountSource::Anonymous => {}
            MountSource::Volume { name, .. } if DEPENDENCIES.contains(&folder) => {
                let notice = format!(
                    "{}: {target} comes from the image, without the volume {name}",
                    service.name
                );
                self.output.notes.notice(notice);
            }
            MountSource::Volume { name, sub_path } => {
                if service.runtime.fills(target) {
                    let message = format!("the claim hides what the Dockerfile copies to {target}");
                    self.warn(
                        mount,
                        &message,
                        "remove the mount, or fill the claim in an init container",
                    );
                }
                self.claim(mount, name, name, sub_path.as_deref());
            }
            MountSource::Memory(size) => {
                let volume = json!({"emptyDir": {"medium": "Memory", "sizeLimit": size}});
                self.add(mount, folder, volume, None);
            }
            MountSource::Host(path)
                if is_data(mount) || (!mount.read_only && !NOT_STORAGE.is_match(path)) =>
            {
                self.claim_in_place_of(mount, path);
            }
            MountSource::Host(path) => {
                let hint = match path {
                    _ if path.contains("docker.sock") => {
                        "most nodes run no Docker; use a tool that works with Kubernetes"
                    }
                    _ if path.ends_with("/localtime") || path.ends_with("/timezone") => {
                        "set the variable TZ"
                    }
                    _ => {
                        "a pod cannot see this machine; use a claim, a Secret, or on a local cluster a hostPath volume"
                    }
                };
                self.warn(
                    mount,
                    &format!("the mount at {target} is not carried over"),
                    hint,
                );
            }
            MountSource::Bind(path) => self.bind(mount, path),
            MountSource::File {
                name,
                content,
                is_secret,
            } => self.content(mount, name, content, *is_secret),
        }
    }

    fn bind(&mut self, mount: &'a Mount, path: &'a Path) {
        let (target, shown) = (&*mount.target, self.output.relative(path));
        let is_copied = self.is_copied(path, target);
        let source = Source {
            path,
            target,
            is_copied,
        };
        if !path.exists() && path.extension().is_some() && !is_data(mount) {
            let message = format!("{shown} does not exist, so it is not mounted");
            return self.warn(mount, &message, "create it, and run init again");
        }
        if is_copied && path.exists() {
            return self.placed.sources.push(source);
        }
        if !path.is_file() && (is_data(mount) || is_empty(path)) {
            return self.claim_in_place_of(mount, &shown);
        }
        let is_below =
            |other: &Mount| other.target != target && Path::new(&other.target).starts_with(target);
        let workdirs = [
            self.service.container["workingDir"].as_str(),
            Some(self.service.runtime.workdir.as_str()),
        ];
        // A program may write beside its source, and nothing can be mounted below a ConfigMap.
        let needs_image = SOURCE_FOLDER.is_match(target)
            || workdirs.contains(&Some(target))
            || self.service.mounts.iter().any(is_below);
        let kind = match small_files(path) {
            Some(_) if path.is_file() => self.file(mount, &file_name(path), path, false),
            Some(files) if !needs_image => self.folder(mount, path, &files),
            _ => return self.placed.sources.push(source),
        };
        let name = &self.service.name;
        (self.output.notes).notice(format!(
            "{name}: {shown} is mounted read-only, from a {kind}"
        ));
    }

    fn is_copied(&self, path: &Path, target: &str) -> bool {
        self.service.build.as_ref().is_some_and(|build| {
            let context = absolute(self.output.context.root.join(&*build.context));
            let name = crate::build::relative(path, &context);
            path.starts_with(&context)
                && self
                    .service
                    .runtime
                    .copies_to(&name, path.is_file(), target)
        })
    }

    fn content(&mut self, mount: &'a Mount, name: &str, content: &'a Content, is_secret: bool) {
        let value = match content {
            Content::Path(path) if !is_secret && (path.is_dir() || small_files(path).is_none()) => {
                return self.bind(mount, path);
            }
            Content::Path(path) => {
                if is_secret {
                    self.output.secrets.read_in_place(path);
                }
                self.file(mount, name, path, is_secret);
                return;
            }
            Content::Text(value) => value,
        };
        let (path, is_secret) = self.output.add_text(self.service, name, value, is_secret);
        let (object, key) = self.generators.file(name, &path, is_secret);
        let volume = projection(&object, is_secret, value.text.starts_with("#!"), Json::Null);
        self.add(mount, name, volume, Some(&key));
    }

    /// Gives the kind of the object that holds the file.
    fn file(&mut self, mount: &Mount, subject: &str, path: &Path, is_secret: bool) -> &'static str {
        let (looks_secret, is_script) = inspect(path);
        let is_secret = is_secret || looks_secret;
        let (object, key) = self.generators.file(subject, path, is_secret);
        let volume = projection(&object, is_secret, is_script, Json::Null);
        self.add(mount, subject, volume, Some(&key));
        kind(is_secret)
    }

    fn folder(&mut self, mount: &Mount, folder: &Path, files: &[PathBuf]) -> &'static str {
        let (mut keys, mut entries, mut items) = (Names::default(), Vec::new(), Vec::new());
        let (mut is_secret, mut has_script, mut is_flat) = (false, false, true);
        for file in files {
            let name = relative(file, folder);
            let key = keys.unique(&key(&name));
            let (looks_secret, is_script) = inspect(file);
            is_secret |= looks_secret;
            has_script |= is_script;
            is_flat &= key == name;
            items.push(json!({"key": key, "path": name}));
            entries.push((key, file.clone()));
        }
        let subject = file_name(folder);
        let object = self.generators.files(&subject, entries, is_secret);
        let items = json!((!is_flat).then_some(items));
        let volume = projection(&object, is_secret, has_script, items);
        self.add(mount, &subject, volume, None);
        kind(is_secret)
    }

    fn claim_in_place_of(&mut self, mount: &Mount, path: &str) {
        let (name, target) = (&self.service.name, &mount.target);
        let notice = format!("{name}: {target} is a claim, and shares no files with this machine");
        self.output.notes.notice(notice);
        let folder = path
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let subject = format!("{}-{folder}", self.service.label);
        self.claim(mount, &format!("/{path}"), &subject, None);
    }

    fn claim(&mut self, mount: &Mount, id: &str, subject: &str, sub_path: Option<&str>) {
        // A claim outlives its project, so another project's `data` must not find it.
        let name = label(&format!("{}-{subject}", self.output.project));
        let name = self.claims.add(id, &name, &self.service.name, &mount.at);
        let volume = json!({"persistentVolumeClaim": {"claimName": name}});
        // The top of a disk has `lost+found`, and databases refuse a folder that is not empty.
        let sub_path = sub_path.map_or("data".to_owned(), |path| format!("data/{path}"));
        self.add(mount, subject, volume, Some(&sub_path));
        self.placed.has_claim = true;
    }

    fn add(&mut self, mount: &Mount, subject: &str, source: Json, sub_path: Option<&str>) {
        let is_same =
            |(known, _): &&(Json, String)| *known == source && source["emptyDir"].is_null();
        let name = match self.volume_names.iter().find(is_same) {
            Some((_, name)) => name.clone(),
            None => {
                let name = self.names.unique(&label(subject));
                let volume = super::workload::joined([json!({"name": name}), source.clone()]);
                self.placed.volumes.push(volume);
                self.volume_names.push((source, name.clone()));
                name
            }
        };
        self.placed.volume_mounts.push(json!({
            "name": name,
            "mountPath": mount.target,
            "subPath": sub_path,
            "readOnly": mount.read_only.then_some(true),
        }));
    }

    fn warn(&mut self, mount: &Mount, message: &str, hint: &str) {
        (self.output.notes).warn(&self.service.name, &mount.at, message, hint);
    }
}

fn kind(is_secret: bool) -> &'static str {
    if is_secret { "Secret" } else { "ConfigMap" }
}

fn projection(object: &str, is_secret: bool, has_script: bool, items: Json) -> Json {
    let mode = has_script.then_some(0o755);
    match is_secret {
        true => json!({"secret": {"secretName": object, "defaultMode": mode, "items": items}}),
        false => json!({"configMap": {"name": object, "defaultMode": mode, "items": items}}),
    }
}

fn is_data(mount: &Mount) -> bool {
    !mount.read_only && DATA_FOLDER.is_match(&mount.target)
}

/// These only keep a folder in git.
fn is_placeholder(name: &std::ffi::OsStr) -> bool {
    [".gitkeep", ".keep", ".gitignore", ".DS_Store"]
        .iter()
        .any(|it| name == *it)
}

/// Also true of a folder that is missing, which Docker would create.
fn is_empty(folder: &Path) -> bool {
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.all(|entry| is_placeholder(&entry.file_name()))
}

/// The files at or below `path`, if a ConfigMap can hold them.
fn small_files(path: &Path) -> Option<Vec<PathBuf>> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry.ok()?;
        if entry.file_type().is_file() && (entry.depth() == 0 || !is_placeholder(entry.file_name()))
        {
            bytes += entry.metadata().ok()?.len();
            // kustomize splits `KEY=PATH` at any `=`.
            let is_nameable = !entry.file_name().to_str()?.contains('=');
            files.push(entry.into_path());
            if files.len() > MAX_CONFIG_FILES || bytes > MAX_CONFIG_BYTES || !is_nameable {
                return None;
            }
        }
    }
    (!files.is_empty()).then_some(files)
}

/// Whether a file seems to hold a secret, and whether it is a script.
fn inspect(path: &Path) -> (bool, bool) {
    let text = crate::text::lossy(&crate::text::read_bytes(path).unwrap_or_default());
    let is_secret = SECRET_FILE.is_match(&file_name(path)) || !credentials::find(&text).is_empty();
    (is_secret, text.starts_with("#!"))
}
