//! The JSON Schema of the config file, made from its types and rules.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value as Json, json};

use super::model::Config;
use super::rules::{self, EXCLUSIVE, NATIVE_ONLY, REQUIRED};
use super::version::Version;
use crate::error::{Error, Result};

pub fn text(version: Version) -> Result<String> {
    let (native, newest) = (Version::native(), Version::newest_skaffold());
    if version < newest {
        return Err(Error::new(format!(
            "devloop reads {version}, but has a JSON Schema only for {newest} and {native}"
        ))
        .hint("`devloop fix` upgrades a config"));
    }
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
        if let Some(fields) = section
            .get_mut("properties")
            .and_then(Json::as_object_mut)
            .filter(|_| version != native)
        {
            fields.retain(|field, _| !rules::fields(NATIVE_ONLY, name).contains(&&**field));
        }
    }
    Ok(format!("{schema:#}\n"))
}

/// The reader takes any scalar as text, and an empty section or list as none.
fn loosen(schema: &mut schemars::Schema) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_current() {
        let published = fs_err::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/schemas/devloop-v1.json"
        ))
        .unwrap();
        let is_current = published == text(Version::native()).unwrap();
        assert!(
            is_current,
            "run `cargo run -- schema > schemas/devloop-v1.json`"
        );
    }

    #[test]
    fn every_rule_names_a_real_field() {
        let schema: Json = serde_json::from_str(&text(Version::native()).unwrap()).unwrap();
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
}
