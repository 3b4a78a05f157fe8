//! The JSON Schema of the config file.
//!
//! The binary holds the published file, which a test keeps equal to the config's types. Deriving
//! it in the binary would make every build slower.

#[cfg(test)]
mod generate;

use serde_json::{Value as Json, json};

use super::rules::{self, NATIVE_ONLY};
use super::version::Version;
use crate::error::{Error, Result};

const PUBLISHED: &str = include_str!("../../../schemas/devloop-v1.json");

pub fn text(version: Version) -> Result<String> {
    let (native, newest) = (Version::native(), Version::newest_skaffold());
    if version < newest {
        return Err(Error::new(format!(
            "devloop reads {version}, but has a JSON Schema only for {newest} and {native}"
        ))
        .hint("`devloop fix` upgrades a config"));
    }
    let mut schema: Json = serde_json::from_str(PUBLISHED).expect("a test reads the same file");
    if version != native {
        schema["title"] = json!(version.to_string());
        schema["properties"]["apiVersion"]["const"] = json!(version.to_string());
        for (name, section) in schema["definitions"].as_object_mut().into_iter().flatten() {
            if let Some(fields) = section.get_mut("properties").and_then(Json::as_object_mut) {
                fields.retain(|field, _| !rules::fields(NATIVE_ONLY, name).contains(&&**field));
            }
        }
    }
    Ok(format!("{schema:#}\n"))
}
