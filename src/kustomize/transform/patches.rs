//! `patches`, `patchesStrategicMerge` and `patchesJson6902`: reads them and finds their targets.

use super::Stage;
use crate::error::{Error, Result};
use crate::kustomize::documents::{check, is_inline};
use crate::kustomize::field::{Field, Rules};
use crate::kustomize::patch::{AllowedRenames, JsonPatch, PatchOrderCheck, merge_into};
use crate::kustomize::resource::{Id, Resource};
use crate::kustomize::selector::Selector;
use crate::kustomize::session::{Session, SourceText};
use crate::kustomize::tree;
use crate::location::Location;
use crate::yaml::{Dialect, Node};

/// `patchesStrategicMerge`. Each patch names its own target.
pub fn strategic(
    stage: &mut Stage,
    paths: Field,
    inline: Option<Field>,
    mut watch: Option<&mut PatchOrderCheck>,
) -> Result<()> {
    let mut count = 0;
    for entry in paths.items()?.into_iter().chain(inline) {
        let text = entry.text()?;
        let source = if is_inline(&text) {
            SourceText {
                text,
                start: entry.at.clone(),
            }
        } else {
            stage.read(entry)?
        };
        let outcome = source
            .objects(Dialect::Patch, stage.session)
            .and_then(|patches| {
                for patch in patches {
                    count += 1;
                    if let Some(watch) = &mut watch {
                        watch.note(&patch);
                    }
                    let target = named_target(stage, &patch)?;
                    let how = Merge {
                        what: "patchesStrategicMerge",
                        renames: AllowedRenames::default(),
                        watch: None,
                    };
                    how.apply(stage, target, for_any_target(patch))?;
                }
                Ok(())
            });
        outcome.map_err(|error| listed_at(error, entry.at))?;
    }
    if count == 0 {
        return Err(paths.error("these strategic-merge patches are all empty"));
    }
    Ok(())
}

/// One entry of `patches`, which holds either kind of patch.
pub fn either(stage: &mut Stage, entry: Field, watch: Option<&PatchOrderCheck>) -> Result<()> {
    entry.of(&["path", "patch", "target", "options"])?;
    let options = entry
        .get("options")
        .of(&["allowNameChange", "allowKindChange"])?;
    let renames = AllowedRenames {
        name: options.get("allowNameChange").flag()?,
        kind: options.get("allowKindChange").flag()?,
    };
    let source = source(stage, entry, "patch", true)?;
    apply_either(
        stage,
        &source,
        entry.get("target"),
        &Merge {
            what: "patches",
            renames,
            watch,
        },
    )
    .map_err(|error| listed_at(error, entry.at))
}

/// Applies a patch file that no kustomization lists. Each document is a strategic-merge patch, or
/// has the form of an entry of `patches`.
pub fn local(stage: &mut Stage, source: &SourceText) -> Result<()> {
    let how = Merge {
        what: "a local patch",
        renames: AllowedRenames::default(),
        watch: None,
    };
    for document in source.documents(Dialect::Kustomize, stage.session)? {
        if document.get("kind").is_none() && document.get("patch").is_some() {
            either(
                stage,
                Field::root(&document, "patch", Rules::Kustomization),
                None,
            )?;
        } else {
            check(&document)?;
            how.apply(stage, named_target(stage, &document)?, document)?;
        }
    }
    Ok(())
}

fn apply_either(stage: &mut Stage, source: &SourceText, target: Field, how: &Merge) -> Result<()> {
    let first = source.parse(Dialect::Kustomization)?.into_iter().next();
    if first
        .as_ref()
        .and_then(Node::as_list)
        .is_some_and(|operations| !operations.is_empty())
    {
        return json(stage, source, target, "patches", how.watch);
    }
    let patches = source.objects(Dialect::Patch, stage.session)?;
    if !target.is_set() {
        return patches
            .into_iter()
            .try_for_each(|patch| how.apply(stage, named_target(stage, &patch)?, patch));
    }
    match &patches[..] {
        [] => Selector::read(target).map(drop),
        [patch] => {
            let patch = for_any_target(patch.clone());
            select(stage, target)?.into_iter().try_for_each(|position| how.apply(stage, position, patch.clone()))
        }
        [_, second, ..] => Err(target
            .error(format!("a patch with a `target` must be one document, but a second starts at {}", second.at))
            .hint("give each document its own entry in `patches`, or remove `target` so that each names its own object")),
    }
}

/// One entry of `patchesJson6902`, whose inline text is under `key`.
pub fn json_6902(stage: &mut Stage, entry: Field, key: &str) -> Result<()> {
    entry.of(&["path", "patch", "target", "options"])?;
    if entry.get("target").get("name").text()?.is_empty() {
        return Err(entry.error("this patch needs a `target` with a `name`"));
    }
    let source = source(stage, entry, key, false)?;
    json(stage, &source, entry.get("target"), "patchesJson6902", None)
        .map_err(|error| listed_at(error, entry.at))
}

fn json(
    stage: &mut Stage,
    source: &SourceText,
    target: Field,
    what: &str,
    watch: Option<&PatchOrderCheck>,
) -> Result<()> {
    let session = stage.session;
    let patch = JsonPatch::read(source, session)?;
    if !target.is_set() {
        return Err(target.error("a JSON patch needs a `target`"));
    }
    for position in select(stage, target)? {
        stage
            .resources
            .edit(position, stage.cause(what, &patch.at), |resource| {
                if what == "patches" {
                    resource.remember_id();
                }
                watched(resource, watch, &patch.at, stage.session, |resource| {
                    patch.apply(resource, session)
                })
            })?;
    }
    Ok(())
}

struct Merge<'a> {
    what: &'a str,
    renames: AllowedRenames,
    watch: Option<&'a PatchOrderCheck>,
}

impl Merge<'_> {
    fn apply(&self, stage: &mut Stage, position: usize, patch: Node) -> Result<()> {
        let (at, session) = (patch.at.clone(), stage.session);
        session.spend(tree::estimate_size(&patch, 0)?)?;
        let mut survives = true;
        stage
            .resources
            .edit(position, stage.cause(self.what, &at), |resource| {
                watched(resource, self.watch, &at, session, |resource| {
                    survives = merge_into(resource, patch, self.renames, session)?;
                    Ok(())
                })
            })?;
        if !survives {
            stage.resources.remove(position);
        }
        Ok(())
    }
}

fn watched(
    resource: &mut Resource,
    watch: Option<&PatchOrderCheck>,
    at: &Location,
    session: &Session,
    change: impl FnOnce(&mut Resource) -> Result<()>,
) -> Result<()> {
    let before = watch.map(|watch| watch.values_in(resource));
    change(resource)?;
    if let Some((watch, before)) = watch.zip(before) {
        watch
            .overwritten(before, resource, at)
            .for_each(|warning| session.warn(warning));
    }
    Ok(())
}

fn source(stage: &Stage, entry: Field, key: &str, trim: bool) -> Result<SourceText> {
    let inline = entry.get(key);
    let whole = inline.text()?;
    let text = if trim { whole.trim() } else { &whole };
    match (text.is_empty(), entry.get("path").text()?.is_empty()) {
        (true, false) => stage.read(entry.get("path")),
        (false, true) => Ok(SourceText {
            text: text.into(),
            start: inline.at.clone(),
        }),
        _ => Err(entry.error(format!("a patch needs exactly one of `path` and `{key}`"))),
    }
}

fn listed_at(error: Error, at: &Location) -> Error {
    match error.location() {
        Some(place) if place.file() != at.file() => {
            error.note(format!("the patch is listed at {at}"))
        }
        _ => error.at(at),
    }
}

fn select(stage: &Stage, target: Field) -> Result<Vec<usize>> {
    let selected = Selector::read(target)?.select(stage.resources);
    if selected.is_empty() {
        stage
            .session
            .warn(target.error("this patch's target matches no object, so the patch does nothing"));
    }
    Ok(selected)
}

/// Converts a patch's labels and annotations to strings, as kustomize does for a patch with a
/// `target`. A `null` among them then sets the string "null" and removes nothing.
fn for_any_target(mut patch: Node) -> Node {
    tree::stringify_metadata(&mut patch, "labels");
    tree::stringify_metadata(&mut patch, "annotations");
    let version = tree::untyped("", &patch.at);
    tree::map_at(&mut patch, &[]).insert("apiVersion", version);
    patch
}

fn named_target(stage: &Stage, patch: &Node) -> Result<usize> {
    let id = Id::of(patch, &stage.session.schema.borrow());
    let error = match stage.resources.ever_identified_as(&id)[..] {
        [(position, _)] => return Ok(position),
        [(_, one), (_, other), ..] => Error::new(format!(
            "the patch for {id} matches both {} and {}",
            one.id, other.id
        ))
        .hint("use the current name of one of them, or add a `target`"),
        [] => {
            let error = Error::new(format!("the patch for {id} matches no object"));
            let mut of_kind = stage
                .resources
                .iter()
                .map(|(_, one)| one)
                .filter(|one| one.id.of.kind == id.of.kind);
            let all: Vec<_> = of_kind.by_ref().collect();
            match all.iter().find(|one| one.aliases().any(|alias| alias.name == id.name)) {
                Some(near) => error.hint(format!(
                    "`apiVersion` and `namespace` must match too: there is {} with apiVersion {} at {}",
                    near.id, near.id.of.api_version(), near.at
                )),
                None => error.suggest(&id.name, all.iter().map(|one| one.original().name)),
            }
        }
    };
    Err(error.at(&patch.at))
}
