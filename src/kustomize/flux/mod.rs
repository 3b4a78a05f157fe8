//! Renders a Flux `Kustomization` as kustomize-controller does: its settings are written into the
//! kustomization at its path, that is built, and variables and common metadata follow.

mod envsubst;
mod overlay;
mod post_build;
mod scan;

use std::path::{Path, PathBuf};

use super::field::{Field, Rules};
use super::kustomization::{FILE_NAMES, Kustomization};
use super::options::Flags;
use super::resource::Resource;
use super::resources::Resources;
use super::session::{Session, SourceText};
use super::transform::{Stage, patches};
use super::tree::{self, text_at};
use super::{FluxEntry, Lookup, binary, native};
use crate::error::{Error, Result};
use crate::location::{Location, absolute, shown};
use crate::yaml::{self, Dialect, Node};

/// The fields that affect the render, then those that only affect the controller's apply.
const SPEC_FIELDS: &[&str] = &[
    "path",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "patches",
    "images",
    "components",
    "ignoreMissingComponents",
    "buildMetadata",
    "commonMetadata",
    "postBuild",
    "decryption",
    "patchesStrategicMerge",
    "patchesJson6902",
    "sourceRef",
    "interval",
    "retryInterval",
    "timeout",
    "prune",
    "deletionPolicy",
    "dependsOn",
    "healthChecks",
    "healthCheckExprs",
    "wait",
    "force",
    "suspend",
    "kubeConfig",
    "serviceAccountName",
    "ignore",
    "validation",
];

pub fn render(entry: &FluxEntry, lookup: Lookup, session: &mut Session) -> Result<Vec<Resource>> {
    let object = choose(entry, session)?;
    let root = match &entry.root {
        Some(root) => super::real_folder(root, session)?,
        None => repository_of(&entry.file)?,
    };
    session.boundary = Some(root.clone());
    session.flags.set(Flags {
        unrestricted: true,
        keep_order: true,
        managed_by_label: false,
    });
    session.schema.borrow().keep_built_in();
    let session = &*session;

    let settings = Field::root(&object, "Kustomization", Rules::Kustomization);
    let spec = settings.get("spec").of(SPEC_FIELDS)?;
    let path = spec.get("path");
    let (dir, metadata) = session
        .locate(&root, path.text()?.trim_start_matches('/'))
        .map_err(|error| {
            error
                .at(path.at)
                .note(format!("`path` starts from {}", shown(&root).display()))
                .hint("if the source is another repository, give its checkout as `root`")
        })?;
    if !metadata.is_dir() {
        return Err(path.error("`path` must be a folder"));
    }
    let built = build(&root, &dir, spec, session).map_err(|error| {
        error.note(format!(
            "rendered for the Flux Kustomization at {}",
            object.at
        ))
    })?;
    if session.options.skip_post_build {
        return Ok(built);
    }

    let mut resources = Resources::default();
    built
        .into_iter()
        .try_for_each(|resource| resources.push(resource))?;
    let mut stage = Stage {
        session,
        dir: &dir,
        resources: &mut resources,
    };
    post_build::substitute(&mut stage, settings, lookup)?;
    post_build::add_common_metadata(&mut stage, spec.get("commonMetadata"))?;
    for file in &entry.patches {
        patches::local(&mut stage, &read(file, session)?)?;
    }
    let mut kept = Vec::new();
    for mut resource in resources.into_all() {
        if spec.get("decryption").is_set()
            && resource
                .node
                .get("sops")
                .is_some_and(|sops| sops.get("mac").is_some())
        {
            let warning = Error::new(format!(
                "{} is left out, because devloop does not decrypt SOPS",
                resource.id
            ));
            session.warn(
                warning
                    .at(&resource.at)
                    .hint("give it local values in a local patch that also sets `sops: null`"),
            );
        } else if resource.id.of.group != "kustomize.config.k8s.io" {
            tree::stringify_metadata(&mut resource.node, "annotations");
            kept.push(resource);
        }
    }
    Ok(kept)
}

fn read(file: &Path, session: &Session) -> Result<SourceText> {
    session.watch(&absolute(file));
    let start = Location::of_file(absolute(file));
    SourceText::decode((crate::text::read_bytes(file)?, start))
}

fn choose(entry: &FluxEntry, session: &Session) -> Result<Node> {
    let source = read(&entry.file, session)?;
    let mut all = source.parse(Dialect::Kubectl)?;
    all.retain(|one| {
        text_at(one, "kind") == "Kustomization"
            && text_at(one, "apiVersion").starts_with("kustomize.toolkit.fluxcd.io/")
    });
    let name_of = |one: &Node| {
        one.get("metadata")
            .map_or("", |metadata| text_at(metadata, "name"))
            .to_owned()
    };
    let names = all.iter().map(name_of).collect::<Vec<_>>().join(", ");
    let is_empty = all.is_empty();
    all.retain(|one| entry.name.as_ref().is_none_or(|name| *name == name_of(one)));
    let error = match (all.pop(), &entry.name) {
        (Some(only), _) if all.is_empty() => return Ok(only),
        _ if is_empty => Error::new("this file holds no Flux Kustomization")
            .hint("one has `apiVersion: kustomize.toolkit.fluxcd.io/v1`"),
        (None, Some(name)) => Error::new(format!(
            "this file holds no Flux Kustomization called `{name}`"
        ))
        .note(format!("it holds {names}")),
        _ => Error::new(format!(
            "this file holds several Flux Kustomizations: {names}"
        ))
        .hint("choose one by its name"),
    };
    Err(error.at(&source.start))
}

fn repository_of(file: &Path) -> Result<PathBuf> {
    let file = fs_err::canonicalize(file)?;
    let found = file.ancestors().find(|dir| dir.join(".git").exists());
    found.map(PathBuf::from).ok_or_else(|| {
        Error::new(
            "this file is in no git repository, so devloop cannot tell where `spec.path` starts",
        )
        .at(&Location::of_file(&file))
        .hint("give that folder as `root`")
    })
}

fn build(root: &Path, dir: &Path, spec: Field, session: &Session) -> Result<Vec<Resource>> {
    let mut kustomization = match Kustomization::find(dir, session)? {
        Some(found) => found,
        None => {
            let mut node = Node::empty_map(spec.get("path").at);
            let entries = scan::resources(root, dir, session)?
                .into_iter()
                .map(|name| Node::string(name, &node.at));
            let list = Node::list(entries.collect(), &node.at);
            tree::map_at(&mut node, &[]).insert("resources", list);
            Kustomization {
                dir: dir.into(),
                file_name: FILE_NAMES[0],
                node,
            }
        }
    };
    overlay::apply(&mut kustomization, spec, session)?;
    if let Some(resources) =
        binary::unless_needed(session, || native::render(&kustomization, session))?
    {
        return Ok(resources);
    }
    binary::watch_tree(dir, session);
    for component in spec.get("components").texts()? {
        binary::watch_tree(&absolute(dir.join(component)), session);
    }
    let scratch = tempfile::tempdir()?;
    let copy = mirror(root, dir, scratch.path())?;
    let text = yaml::emit(&kustomization.node.to_json(Dialect::Kustomization)?);
    fs_err::write(copy.join(kustomization.file_name), text)?;
    let flags = ["--load-restrictor=LoadRestrictionsNone", "--reorder=none"];
    binary::read(binary::run(&copy, flags, session)?, dir, session)
}

/// Recreates the folders from `root` down to `dir` in `scratch`, with links to their other entries.
/// The binary needs the edited kustomization on disk, and the checkout must not change.
fn mirror(root: &Path, dir: &Path, scratch: &Path) -> Result<PathBuf> {
    let mut copy = scratch.join("source");
    let mut from = root.to_owned();
    loop {
        fs_err::create_dir(&copy)?;
        let mut next = None;
        for entry in fs_err::read_dir(&from)? {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name());
            if dir.starts_with(&path) {
                next = Some(name);
            } else if path.is_dir() {
                crate::platform::link_dir(&path, &copy.join(name))?;
            } else if path.is_file()
                && !(from == dir && FILE_NAMES.iter().any(|known| name == *known))
            {
                fs_err::copy(&path, copy.join(name))?;
            }
        }
        let Some(name) = next else {
            return Ok(copy);
        };
        copy.push(&name);
        from.push(&name);
    }
}
