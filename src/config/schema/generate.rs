//! Makes the JSON Schema from the config's types and rules. Only tests compile this.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value as Json, json};

use super::text;
use crate::config::model::{Config, FlatValues, Located};
use crate::config::rules::{self, EXCLUSIVE, NATIVE_ONLY, REQUIRED};
use crate::config::version::Version;

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl JsonSchema for FlatValues {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "FlatValues".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object"})
    }
}

fn generate() -> String {
    let version = Version::native();
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(loosen));
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<Config>()
        .to_value();
    schema["title"] = json!(version.to_string());
    schema["required"] = json!(["apiVersion"]);
    schema["properties"]["apiVersion"]["const"] = json!(version.to_string());
    schema["properties"]["kind"]["const"] = json!("Config");
    // Top-level keys that start with a dot hold anchors.
    schema["patternProperties"] = json!({"^\\.": true});
    for (name, section) in schema["definitions"].as_object_mut().into_iter().flatten() {
        add_rules(name, section);
    }
    format!("{schema:#}\n")
}

/// The reader takes any scalar as text, and an empty section or list as none.
fn loosen(schema: &mut Schema) {
    schema.remove("default");
    if schema.get("enum").or(schema.get("const")).is_some() {
        return;
    }
    if let Some(kind) = schema.get_mut("type") {
        match kind.get(0).unwrap_or(kind).as_str() {
            Some("string") => *kind = json!(["string", "number", "boolean", "null"]),
            Some(shape @ ("object" | "array")) => *kind = json!([shape, "null"]),
            _ => {}
        }
    }
}

fn add_rules(name: &str, section: &mut Json) {
    let required = rules::fields(REQUIRED, name);
    if !required.is_empty() {
        section["required"] = json!(required);
    }
    let has = |field: &&str| section["properties"].get(field).is_some();
    let exclusive: Vec<_> = rules::fields(EXCLUSIVE, name)
        .iter()
        .copied()
        .filter(has)
        .collect();
    for field in &exclusive {
        let others = exclusive
            .iter()
            .filter(|other| *other != field)
            .map(|other| ((*other).to_owned(), json!({"type": "null"})));
        section["dependencies"][field] = json!({"anyOf": [
            {"properties": {*field: {"type": "null"}}},
            {"properties": Json::Object(others.collect())},
        ]});
    }
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/devloop-v1.json");
    let schema = generate();
    if std::env::var_os("DEVLOOP_TEST_RECORD").is_some() {
        return fs_err::write(path, schema).unwrap();
    }
    assert!(
        text(Version::native()).unwrap() == schema,
        "run `DEVLOOP_TEST_RECORD=1 cargo test --bin devloop the_published_schema`"
    );
}

#[test]
fn every_rule_names_a_real_field() {
    let schema: Json = serde_json::from_str(&generate()).unwrap();
    for (name, fields) in [REQUIRED, EXCLUSIVE, NATIVE_ONLY].concat() {
        for field in fields
            .iter()
            .filter(|field| (name, **field) != ("TagComponent", "customTemplate"))
        {
            assert!(
                schema["definitions"][name]["properties"]
                    .get(field)
                    .is_some(),
                "{name}.{field}"
            );
        }
    }
}
