//! `replacements`: copies a value from one object into fields of others.

use std::mem::discriminant;

use super::{Stage, embedded};
use crate::error::{Error, Result};
use crate::kustomize::field::{Field, Rules};
use crate::kustomize::field_path::{self, FieldPath, Search};
use crate::kustomize::resource::{Resource, Type, or_default};
use crate::kustomize::selector::Selector;
use crate::kustomize::session::Session;
use crate::kustomize::tree;
use crate::location::Location;
use crate::yaml::{Dialect, Node, Scalar, Style, Value};

const DEFAULT_PATH: &str = "metadata.name";

#[derive(Default)]
struct Options {
    delimiter: String,
    index: i64,
    create: bool,
}

impl Options {
    fn read(field: Field) -> Result<Self> {
        field.of(&["delimiter", "index", "create", "encoding"])?;
        Ok(Self {
            delimiter: field.get("delimiter").text()?,
            index: field.get("index").number()?,
            create: field.get("create").flag()?,
        })
    }

    fn pieces<'a>(&self, node: &'a Node) -> Result<Vec<&'a str>> {
        match tree::as_scalar(node) {
            Some(scalar) => Ok(scalar.text.split(&*self.delimiter).collect()),
            None => Err(Error::new(format!(
                "`delimiter` needs a single value, but the field is {}",
                node.shape()
            ))),
        }
    }
}

pub fn run(stage: &mut Stage, list: Field) -> Result<()> {
    for entry in list.items()? {
        entry.of(&["path", "source", "sourceValue", "targets"])?;
        let path = entry.get("path");
        if path.text()?.is_empty() {
            replace(stage, entry)?;
            continue;
        }
        if entry.get("source").is_set() || !entry.get("targets").items()?.is_empty() {
            return Err(
                entry.error("a replacement takes `path`, or `source` and `targets`, not both")
            );
        }
        let file = stage.read(path)?.settings()?;
        let root = Field::root(&file, "replacements", Rules::Loose);
        let entries = if file.as_list().is_some() {
            root.items()?
        } else {
            vec![root]
        };
        for entry in entries {
            replace(stage, entry)
                .map_err(|error| error.note(format!("included from {}", path.at)))?;
        }
    }
    Ok(())
}

fn replace(stage: &mut Stage, entry: Field) -> Result<()> {
    let (source, given) = (entry.get("source"), entry.get("sourceValue"));
    if source.is_set() == given.is_set() || !entry.get("targets").is_set() {
        return Err(
            entry.error("a replacement needs `targets`, and one of `source` and `sourceValue`")
        );
    }
    let session = stage.session;
    let from = source
        .is_set()
        .then(|| find_source(stage, source))
        .transpose()?;
    let read = |stage: &Stage| match from.and_then(|position| stage.resources.get(position)) {
        Some(resource) => source_value(resource, source),
        None => Ok(tree::untyped(given.text()?, given.at)),
    };
    let mut value = read(stage)?;
    let follows_source = source.get("options").get("delimiter").text()?.is_empty();
    for target in entry.get("targets").items()? {
        target.of(&["select", "reject", "fieldPaths", "options"])?;
        if !target.get("select").is_set() {
            return Err(target.error("a replacement's target needs `select`"));
        }
        let rejects: Result<Vec<_>> = target
            .get("reject")
            .items()?
            .into_iter()
            .map(Selector::read)
            .collect();
        let options = Options::read(target.get("options"))?;
        let mut paths = target.get("fieldPaths").texts()?;
        if paths.is_empty() {
            paths.push(DEFAULT_PATH.into());
        }
        for position in
            Selector::read(target.get("select"))?.select_by_any_id(stage.resources, &rejects?)
        {
            for path in &paths {
                stage.resources.edit(
                    position,
                    stage.cause("a replacement", target.at),
                    |resource| {
                        let writer = Writer {
                            value: &value,
                            at: target.at,
                            session,
                        };
                        writer
                            .copy_to(resource, path, &options)
                            .map_err(|error| error.about(format_args!("`{path}`")))
                    },
                )?;
                // A target can be the source itself, and later targets then get the new value.
                if from == Some(position) && follows_source {
                    value = read(stage).unwrap_or(value);
                }
            }
        }
    }
    Ok(())
}

fn find_source(stage: &Stage, source: Field) -> Result<usize> {
    source.of(&[
        "group",
        "version",
        "kind",
        "name",
        "namespace",
        "fieldPath",
        "options",
    ])?;
    let (of, name, namespace) = (
        Type::read(source)?,
        source.get("name").text()?,
        source.get("namespace").text()?,
    );
    let is_source = |(_, resource): &(usize, &Resource)| {
        let mut current = resource.current();
        current.scope = or_default(&resource.id.namespace);
        resource.earlier().chain([current]).any(|alias| {
            (name.is_empty() || alias.name == name)
                && (namespace.is_empty() || alias.scope == namespace)
                && of.selects_as(&resource.id.of, alias.kind)
        })
    };
    let found: Vec<_> = match &*name {
        "" => stage.resources.iter().filter(is_source).collect(),
        name => stage
            .resources
            .maybe_named(name, None)
            .filter(is_source)
            .collect(),
    };
    match found[..] {
        [(position, _)] => Ok(position),
        [] => {
            let of_type = stage
                .resources
                .iter()
                .filter(|(_, one)| of.selects(&one.id.of));
            Err(source
                .error("this replacement's source matches no object")
                .suggest(&name, of_type.map(|(_, one)| one.original().name)))
        }
        [(_, one), (_, other), ..] => Err(source
            .error(format!(
                "this replacement's source matches both {} and {}",
                one.id, other.id
            ))
            .hint("add a `kind`, `name` or `namespace` that tells them apart")),
    }
}

fn source_value(resource: &Resource, source: Field) -> Result<Node> {
    let path = Some(source.get("fieldPath").text()?)
        .filter(|path| !path.is_empty())
        .unwrap_or(DEFAULT_PATH.into());
    let found = field_path::get(&resource.node, &FieldPath::parse(&path).0)
        .filter(|node| !tree::is_empty(node));
    let value = found.ok_or_else(|| {
        source
            .get("fieldPath")
            .error(format!("{} has no value at `{path}`", resource.id))
    })?;
    let options = Options::read(source.get("options"))?;
    if options.delimiter.is_empty() {
        return Ok(value.clone());
    }
    let pieces = options.pieces(value).map_err(|error| error.at(source.at))?;
    match usize::try_from(options.index)
        .ok()
        .and_then(|index| pieces.get(index))
    {
        Some(piece) => Ok(tree::string(*piece, source.at)),
        None => Err(source.get("options").error(format!(
            "there is no part {} in `{path}`, which has {}",
            options.index,
            pieces.len()
        ))),
    }
}

struct Writer<'a> {
    value: &'a Node,
    at: &'a Location,
    session: &'a Session<'a>,
}

impl Writer<'_> {
    fn copy_to(&self, resource: &mut Resource, path: &str, options: &Options) -> Result<()> {
        let FieldPath(parts) = FieldPath::parse(path);
        let weight = tree::estimate_size(self.value, parts.len())?;
        let blank = options.create.then(|| match self.value.value {
            Value::Scalar(_) => tree::untyped("", self.at),
            _ => Node::empty_map(self.at),
        });
        // Inside a string, kustomize ignores `delimiter`.
        let mut write_whole = |slot: &mut Node| {
            self.session.spend(weight)?;
            self.write(slot, &Options::default(), true, &Location::default())
        };
        if !embedded::replace(&mut resource.node, &parts, blank.as_ref(), &mut write_whole)? {
            // Annotations all become strings in the end, whatever their type was.
            let is_typed = !path.starts_with("metadata.annotations.");
            let count = field_path::visit(
                &mut resource.node,
                &parts,
                Search::All,
                blank.as_ref(),
                &mut |slot| {
                    self.session.spend(weight)?;
                    self.write(slot, options, is_typed, self.at)
                },
            )?;
            if count == 0 {
                return Err(Error::new("there is no such field")
                    .hint("check the path, or set `options.create: true`"));
            }
        }
        resource.aliased_labels.sync_copies(&mut resource.node);
        Ok(())
    }

    fn write(
        &self,
        slot: &mut Node,
        options: &Options,
        is_typed: bool,
        from: &Location,
    ) -> Result<()> {
        let mut text = tree::spelling(self.value).to_owned();
        if !options.delimiter.is_empty() {
            let mut pieces = options.pieces(slot)?;
            match usize::try_from(options.index) {
                Err(_) => pieces.insert(0, &text),
                Ok(index) if index < pieces.len() => pieces[index] = &text,
                Ok(_) => pieces.push(&text),
            }
            text = pieces.join(&options.delimiter);
        }
        let was_string = tree::is_string(slot);
        let Value::Scalar(old) = &mut slot.value else {
            slot.clone_from(self.value);
            tree::relocate(slot, from);
            return Ok(());
        };
        // A single value keeps its type: a number written over a string is a string.
        let style = match old.style {
            Style::Plain if was_string => Style::Bare,
            Style::Gap => Style::Plain,
            kept => kept,
        };
        let new = Scalar { text, style };
        let type_of = |scalar: &Scalar| {
            scalar
                .resolve(Dialect::Kustomize)
                .ok()
                .as_ref()
                .map(discriminant)
        };
        if is_typed && style == Style::Plain && type_of(old) != type_of(&new) {
            self.session.kustomize_would_refuse(
                self.at,
                "it cannot write a value of another type over a number, a boolean or null",
            );
        }
        *old = new;
        Ok(())
    }
}
