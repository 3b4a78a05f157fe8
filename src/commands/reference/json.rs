//! `docs/reference/json.md`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::schema::{self, Shape};
use super::{code, link, publish, table};
use crate::commands::exit::Exit;
use crate::error::Code;
use crate::image::BuildsFile;
use crate::report::json::shapes::{JsonEvent, Position};
use crate::report::table::JsonLogLine;
use crate::report::view::Overview;
use crate::review::diff::json::JsonDiff;

const START: &str = "\
# JSON reference

What devloop prints for programs. Later versions may add events and fields, but those here keep their names and
meaning. Texts meant for people, such as `message` and `detail`, may be reworded. An optional field is left out where it
does not apply. The JSON of `inspect` is [Skaffold's](../ides.md).

## Events

With `--events json`, every command reports its progress as one JSON object a line. They go to stdout, or to stderr if
the command prints data there, as `render`, `diff` and `plan` do. The field `event` names the event, and each also has these:

";

#[test]
fn the_published_json_reference_is_current() {
    let documents = [
        (
            "Status",
            "`devloop status -o json` prints one document. `devloop schema status` prints its JSON Schema.",
            fields_of::<Overview>(),
        ),
        (
            "Logs",
            "`devloop logs --events json` prints one object a line.",
            fields_of::<JsonLogLine>(),
        ),
        (
            "Diff",
            "`devloop diff -o json` prints one document.",
            fields_of::<JsonDiff>(),
        ),
        (
            "Built images",
            "`devloop build --quiet` prints this document, `--file-output` writes it, and `--build-artifacts` reads it.",
            fields_of::<BuildsFile>(),
        ),
        (
            "Error codes",
            "The `code` of an error, a warning or a failed task.",
            error_codes(),
        ),
        (
            "Exit codes",
            "`devloop sandbox` exits with its command's code. Every other command exits with one of these.",
            exit_codes(),
        ),
    ];
    let mut page = format!("{START}{}{}", fields_of::<Position>(), events());
    for (heading, introduction, table) in documents {
        page += &format!("## {heading}\n\n{introduction}\n\n{table}");
    }
    publish("json.md", &page);
}

#[test]
fn the_status_schema_has_the_fields_of_the_types() {
    let published = include_str!("../../../schemas/status-v1.json");
    let documents = [
        serde_json::from_str(published).unwrap(),
        output::<Overview>(),
    ];
    let [published, derived] = documents.map(|document| {
        let rows = rows(Shape::root(&document), "").into_iter();
        BTreeSet::from_iter(rows.map(|[path, ..]| path))
    });
    assert_eq!(published, derived);
}

fn output<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    schema::of::<T>(settings.with(|it| it.inline_subschemas = true))
}

fn fields_of<T: JsonSchema>() -> String {
    fields_table(rows(Shape::root(&output::<T>()), ""))
}

fn fields_table(rows: Vec<[String; 3]>) -> String {
    table(["Field", "Type", "Description"], rows)
}

/// A row for each field, and for each field inside those.
fn rows(shape: Shape, prefix: &str) -> Vec<[String; 3]> {
    let mut all = Vec::new();
    for (name, field) in shape.fields() {
        let mut kind = field.type_name(&|_| "object".into());
        if !shape.requires(name) {
            kind += ", optional";
        } else if field.is_nullable() {
            kind += " or null";
        }
        let path = format!("{prefix}{name}");
        all.push([code(&path), kind, field.description()]);
        all.extend(match field.item() {
            Some(item) => rows(item, &format!("{path}[].")),
            None => rows(field, &format!("{path}.")),
        });
    }
    all
}

fn events() -> String {
    let document = output::<JsonEvent>();
    let mut text = String::new();
    let mut earlier: Vec<(String, _)> = Vec::new();
    for event in Shape::root(&document).variants() {
        let fields = event.fields();
        let (_, tag) = fields.iter().find(|(name, _)| *name == "event").unwrap();
        let name = code(tag.words()[0].0);
        let mut own = rows(event, "");
        own.retain(|[path, ..]| *path != code("event"));
        text += &format!("### {name}\n\n{}", event.description());
        match earlier.iter().find(|(_, fields)| *fields == own) {
            Some((same, _)) => text += &format!(" It has the fields of {}.\n\n", link(same, same)),
            None => text += &format!("\n\n{}", fields_table(own.clone())),
        }
        earlier.push((name, own));
    }
    text
}

fn error_codes() -> String {
    let document = output::<Code>();
    let words = Shape::root(&document).words();
    let rows = words.into_iter().map(|(name, meaning)| {
        let known = [Code::named(name), Code::Usage, Code::Cancelled];
        assert!(known.map(Code::name).contains(&name), "{name}");
        [code(name), meaning]
    });
    table(["Code", "Meaning"], rows)
}

fn exit_codes() -> String {
    use Exit::*;
    let document = output::<Exit>();
    let words = Shape::root(&document).words();
    let rows = words.into_iter().map(|(name, meaning)| {
        let mut all = [Success, Failure, NotCompared, Usage, Interrupted].into_iter();
        let exit = all.find(|exit| format!("{exit:?}") == name).expect(name);
        [(exit as u8).to_string(), meaning]
    });
    table(["Code", "Meaning"], rows)
}
