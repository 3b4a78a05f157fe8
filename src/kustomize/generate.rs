//! Runs ConfigMap and Secret generators, and merges their output with existing objects.

use std::collections::BTreeMap;

use base64::Engine;
use indexmap::IndexMap;

use super::field::{Field, Pair};
use super::provenance::{self, ORIGIN};
use super::resource::Resource;
use super::transform::Stage;
use super::tree;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::text::misread_by;
use crate::yaml::{Entry, Map, Node, Style, Value};

const FIELDS: [&str; 9] = [
    "name",
    "namespace",
    "behavior",
    "literals",
    "files",
    "envs",
    "env",
    "options",
    "type",
];
pub const OPTIONS: [&str; 4] = [
    "labels",
    "annotations",
    "disableNameSuffixHash",
    "immutable",
];
const BASE64_LINE: usize = 70;

pub struct Generator<'a> {
    pub kind: &'a str,
    pub settings: Field<'a>,
    /// `generatorOptions`, if the generator is declared in the kustomization itself.
    pub shared_options: Option<Field<'a>>,
    pub origin: Option<String>,
}

impl Generator<'_> {
    pub fn run(&self, stage: &mut Stage) -> Result<()> {
        let settings = self
            .settings
            .of(&FIELDS[..if self.kind == "Secret" { 9 } else { 8 }])?;
        let at = settings.at;
        let named = |key| match settings.get(key).text()? {
            text if text.is_empty() => settings.get("metadata").get(key).text(),
            text => Ok(text),
        };
        let name = named("name")?;
        if name.is_empty() {
            return Err(settings.error(format!("a generated {} needs a `name`", self.kind)));
        }
        let mut node = object(self.kind, &name, &named("namespace")?, at);
        self.fill(&mut node, stage)?;
        let mut needs_hash = true;
        for options in self
            .shared_options
            .into_iter()
            .chain([settings.get("options")])
        {
            options.of(&OPTIONS)?;
            for field in ["labels", "annotations"] {
                for (key, value, at) in options.get(field).pairs()? {
                    tree::map_at(&mut node, &["metadata", field])
                        .insert(&key, Node::string(value, &at));
                }
            }
            needs_hash &= !options.get("disableNameSuffixHash").flag()?;
            if options.get("immutable").flag()? {
                tree::map_at(&mut node, &[]).insert("immutable", Node::plain("true", at));
            }
        }
        let mut resource = Resource::new(node, &stage.session.schema.borrow());
        resource.history.is_generated = true;
        resource.history.needs_hash = needs_hash;
        absorb(
            resource,
            &settings.get("behavior").text()?,
            self.origin.as_deref(),
            stage,
        )
    }

    fn fill(&self, node: &mut Node, stage: &Stage) -> Result<()> {
        let is_secret = self.kind == "Secret";
        if is_secret {
            let given = self.settings.get("type").text()?;
            let of = tree::string(
                if given.is_empty() { "Opaque" } else { &given },
                self.settings.at,
            );
            tree::map_at(node, &[]).insert("type", of);
            tree::map_at(node, &["data"]);
        }
        for (key, (bytes, at)) in self.data(stage)? {
            let (field, text) = match String::from_utf8(bytes) {
                Ok(text) if is_secret => ("data", base64_lines(text.as_bytes())),
                Ok(text) => ("data", text),
                Err(binary) => (
                    if is_secret { "data" } else { "binaryData" },
                    base64_lines(binary.as_bytes()),
                ),
            };
            tree::map_at(node, &[field])
                .0
                .push(Entry::new(key, data_value(text, &at)));
        }
        Ok(())
    }

    fn data(&self, stage: &Stage) -> Result<BTreeMap<String, (Vec<u8>, Location)>> {
        let mut data = BTreeMap::<_, (Vec<u8>, Location)>::new();
        let mut add = |key: String, value: Vec<u8>, at: Location| match data
            .insert(key.clone(), (value, at.clone()))
        {
            Some((_, first)) => {
                // In a Secret's env file, the key may be a line of a value.
                let name = if self.kind == "Secret" { "***" } else { &key };
                Err(Error::new(format!("the key `{name}` is given twice"))
                    .at(&at)
                    .hint(format!("remove this one or the one at {first}")))
            }
            None => Ok(()),
        };
        let mut env_files = self.settings.get("envs").items()?;
        if self.shared_options.is_some() && !self.settings.get("env").text()?.is_empty() {
            env_files.push(self.settings.get("env"));
        }
        for entry in env_files {
            let source = stage.read(entry)?;
            if let Some(warning) = misread_by("kustomize", source.text.as_bytes(), &source.start) {
                stage.session.warn(warning);
            }
            for (key, value, at) in env_pairs(&source.text, &source.start) {
                add(key, value.into(), at)?;
            }
        }
        for entry in self.settings.get("literals").items()? {
            let text = entry.text()?;
            // The text may be a secret, so the error does not repeat it.
            let (key, value) = text
                .split_once('=')
                .filter(|(key, _)| !key.is_empty())
                .ok_or_else(|| entry.error("a literal must be written as KEY=VALUE"))?;
            let unquoted = ['"', '\'']
                .iter()
                .find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
            add(
                key.into(),
                unquoted.unwrap_or(value).into(),
                entry.at.clone(),
            )?;
        }
        for entry in self.settings.get("files").items()? {
            let text = entry.text()?;
            let (key, path) = text
                .split_once('=')
                .unwrap_or((text.rsplit('/').next().unwrap_or_default(), &text));
            if key.is_empty() || path.is_empty() || path.contains('=') {
                return Err(entry.error("a file must be written as PATH or KEY=PATH"));
            }
            add(
                key.into(),
                stage.session.read_bytes(stage.dir, path, entry.at)?.0,
                entry.at.clone(),
            )?;
        }
        Ok(data)
    }
}

/// Generates a ServiceAccount that is bound to a Google Cloud service account.
pub fn iam_policy(settings: Field, origin: Option<&str>, stage: &mut Stage) -> Result<()> {
    if settings.get("cloud").text()? != "gke" {
        return Err(settings.get("cloud").error("`cloud` must be `gke`"));
    }
    let (service, account) = (
        settings.get("kubernetesService"),
        settings.get("serviceAccount"),
    );
    let mut node = object(
        "ServiceAccount",
        &service.get("name").text()?,
        &service.get("namespace").text()?,
        settings.at,
    );
    let address = format!(
        "{}@{}.iam.gserviceaccount.com",
        account.get("name").text()?,
        account.get("projectId").text()?
    );
    tree::map_at(&mut node, &["metadata", "annotations"]).insert(
        "iam.gke.io/gcp-service-account",
        tree::string(address, settings.at),
    );
    let resource = Resource::new(node, &stage.session.schema.borrow());
    absorb(resource, "", origin, stage)
}

fn object(kind: &str, name: &str, namespace: &str, at: &Location) -> Node {
    let mut node = Node::empty_map(at);
    for (path, key, value) in [
        (&[][..], "apiVersion", "v1"),
        (&[], "kind", kind),
        (&["metadata"], "name", name),
        (&["metadata"], "namespace", namespace),
    ] {
        if !value.is_empty() {
            tree::set(tree::map_at(&mut node, path), key, tree::string(value, at));
        }
    }
    node
}

fn data_value(text: String, at: &Location) -> Node {
    let style = if text.contains('\n') {
        Style::Text
    } else {
        Style::Bare
    };
    let mut node = tree::scalar(text, style, at);
    tree::protect(&mut node);
    node
}

fn base64_lines(bytes: &[u8]) -> String {
    let text = base64::engine::general_purpose::STANDARD.encode(bytes);
    if text.len() < BASE64_LINE {
        return text;
    }
    let lines = text
        .as_bytes()
        .chunks(BASE64_LINE)
        .flat_map(|line| line.iter().chain(b"\n"));
    lines.map(|byte| char::from(*byte)).collect()
}

/// Unlike in a shell, quotes and trailing spaces belong to the value.
fn env_pairs<'a>(text: &'a str, file: &'a Location) -> impl Iterator<Item = Pair> + 'a {
    text.split('\n').enumerate().filter_map(|(index, line)| {
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        (!key.is_empty() && !key.starts_with('#'))
            .then(|| (key.into(), value.into(), file.moved_to(index + 1, 1)))
    })
}

fn absorb(
    mut new: Resource,
    behavior: &str,
    origin: Option<&str>,
    stage: &mut Stage,
) -> Result<()> {
    if let Some(origin) = origin.filter(|_| new.annotation(ORIGIN).is_none()) {
        provenance::annotate(&mut new, ORIGIN, origin);
    }
    let (id, at) = (new.id.clone(), new.at.clone());
    let joins = matches!(behavior, "merge" | "replace");
    let position = match stage.resources.ever_identified_as(&id)[..] {
        [] if joins => {
            return Err(Error::new(format!("there is no {id} to {behavior}"))
                .at(&at)
                .hint("check the name and the namespace against the base, or remove `behavior`"));
        }
        [] => {
            if stage.session.is_tracing() {
                new.record("generated", &at);
            }
            return stage.resources.push(new);
        }
        [(position, _)] if joins => position,
        [(_, old)] => {
            let hint = match behavior {
                "" | "create" => "set `behavior: merge` or `behavior: replace`".to_owned(),
                other => format!("`behavior` must be `merge` or `replace`, not `{other}`"),
            };
            return Err(Error::new(format!("{id} is already defined at {}", old.at))
                .at(&at)
                .hint(hint));
        }
        [(_, one), (_, other), ..] => {
            return Err(
                Error::new(format!("{id} could be either {} or {}", one.id, other.id))
                    .at(&at)
                    .hint("use the current name of one of them"),
            );
        }
    };
    let cause = stage.cause(
        if behavior == "merge" {
            "a generator's merge"
        } else {
            "a generator's replace"
        },
        &at,
    );
    stage.resources.edit(position, cause, |old| {
        let kept_origin = old
            .annotation(ORIGIN)
            .filter(|_| behavior == "merge")
            .map(String::from);
        let mut previous = std::mem::replace(&mut old.node, new.node);
        for field in ["labels", "annotations"] {
            combine(&mut previous, &mut old.node, &["metadata", field]);
            tree::stringify_metadata(&mut old.node, field);
        }
        for field in ["data", "binaryData"]
            .into_iter()
            .filter(|_| behavior == "merge")
        {
            combine(&mut previous, &mut old.node, &[field]);
            let data = tree::map_at(&mut old.node, &[field]);
            for entry in &mut data.0 {
                entry.key.style = Style::Text;
                entry.value = data_value(
                    entry.value.as_str().unwrap_or_default().into(),
                    &entry.value.at,
                );
            }
            if data.0.is_empty() {
                tree::map_at(&mut old.node, &[]).remove(field);
            }
        }
        let id = old.id.clone();
        old.set_metadata("name", &id.name);
        old.set_metadata("namespace", &id.namespace);
        old.history.needs_hash &= new.history.needs_hash;
        if let Some(origin) = kept_origin {
            provenance::annotate(old, ORIGIN, &origin);
        }
        Ok(())
    })
}

/// Merges the old object's entries at `path` into the new object. The new object's values win.
fn combine(old: &mut Node, new: &mut Node, path: &[&str]) {
    let entries = |node: &mut Node| std::mem::take(&mut tree::map_at(node, path).0);
    let both = entries(old).into_iter().chain(entries(new));
    let by_key: IndexMap<_, _> = both.map(|entry| (entry.key.text.clone(), entry)).collect();
    *tree::map_at(new, path) = Map(by_key.into_values().collect());
}

/// The suffix of a generated name, which changes with the content.
pub fn hash(object: &Node) -> Result<String> {
    use sha2::Digest;

    let field = |key| match object.get(key) {
        Some(node) if !matches!(node.value, Value::Scalar(_)) => tree::to_json(node),
        other => Ok(other.map_or("", tree::spelling).into()),
    };
    let kind = tree::text_at(object, "kind");
    // kustomize means to hash the name too, but always finds it empty.
    let mut content = serde_json::json!({"kind": kind, "name": "", "data": field("data")?});
    let extra = if kind == "Secret" {
        "stringData"
    } else {
        "binaryData"
    };
    if object.get(extra).and_then(Node::as_map).is_some() {
        content[extra] = field(extra)?;
    }
    match kind {
        "ConfigMap" => {}
        "Secret" => content["type"] = field("type")?,
        _ => content = tree::to_json(object)?,
    }
    let digest = hex::encode(&sha2::Sha256::digest(tree::go_json(content, false))[..5]);
    // Without vowels, or digits that look like them, the suffix spells no word.
    let letters = digest
        .chars()
        .map(|c| "013ae".find(c).map_or(c, |at| char::from(b"ghkmt"[at])));
    Ok(letters.collect())
}
